import json
from collections import Counter

import pytest
from click.testing import CliRunner

import traceloupe
from tests.support.judging import RUDE, make_judged_chat
from tests.support.monitoring import CHECK, make_validated_judge
from traceloupe.cli.main import main
from traceloupe.errors import InputError
from traceloupe.judges.checks import Check
from traceloupe.judges.files import JudgeFile

SIZE = 500
CONVERSATIONS = [make_judged_chat(str(index), rude=index % 5 == 0) for index in range(SIZE)]
TRUTH = {str(index): (index % 5 == 0) != (index % 25 in (0, 1)) for index in range(SIZE)}
TRUE_RATE = 0.2


def load_judges(directory, *judges):
    (directory / "judges.json").write_text(JudgeFile(judges=judges or [make_validated_judge()]).to_json())
    return traceloupe.load_judges(directory / "judges.json")


@pytest.fixture
def judge(tmp_path):
    return load_judges(tmp_path)[0]


@pytest.fixture
def audit(judge):
    return traceloupe.sample_audit(judge, CONVERSATIONS, count=100, seed=1)


def test_interval_covers_the_true_rate(audit):
    rate = audit.estimate_rate(TRUTH)
    assert rate.low < TRUE_RATE < rate.high < rate.low + 0.12


def test_sample_depends_on_the_seed_and_not_on_input_order(judge, audit):
    assert traceloupe.sample_audit(judge, CONVERSATIONS[::-1], count=100, seed=1).items == audit.items
    assert traceloupe.sample_audit(judge, CONVERSATIONS, count=100, seed=2).items != audit.items


def test_inverse_probabilities_sum_to_the_population_after_extension(audit):
    extended = audit.extend(30)
    assert extended.conversation_ids[:100] == audit.conversation_ids and len(set(extended.conversation_ids)) == 130
    assert sum(1 / item.probability for item in extended.items) == pytest.approx(SIZE)


def test_audit_of_everything_is_exact(audit):
    rate = audit.extend(SIZE).estimate_rate(TRUTH)
    assert (rate.low, rate.value, rate.high) == pytest.approx((TRUE_RATE,) * 3)


def test_omitted_failures_stay_within_the_interval(audit):
    labels = {key: False for key in audit.conversation_ids if not TRUTH[key]}
    rate = audit.estimate_rate(labels)
    assert rate.value == 0 and rate.high > TRUE_RATE


def test_stopping_early_skips_nothing(audit):
    summary = audit.summarize({key: TRUTH[key] for key in audit.conversation_ids[:30]})
    assert (summary.answered_count, summary.skipped_count, summary.pending_count) == (30, 0, 70)


def test_default_count_gives_about_five_points(judge):
    rate = traceloupe.sample_audit(judge, CONVERSATIONS).estimate_rate(TRUTH)
    assert rate.high - rate.low == pytest.approx(0.1, abs=0.03)


def test_split_audit_merges_to_the_same_rate(audit, tmp_path):
    merged = split = audit.split(["a", "b"])
    for reviewer in ("a", "b"):
        labels = {
            item.conversation_id: TRUTH[item.conversation_id] for item in split.items if item.reviewer == reviewer
        }
        split.add_labels(labels, reviewer=reviewer).save(tmp_path / "part.json")
        merged = merged.merge(traceloupe.load_audit(tmp_path / "part.json"))
        assert merged.summarize().skipped_count == 0
    assert merged.estimate_rate() == audit.estimate_rate(TRUTH)


def test_disagreement_counts_as_skipped(audit):
    key = audit.conversation_ids[0]
    assert (
        audit.add_labels({key: True}, reviewer="a").add_labels({key: False}, reviewer="b").summarize().skipped_count
        == 1
    )


def test_drift_is_reported_only_when_the_judge_differs(audit):
    assert not audit.summarize(TRUTH).drift
    missed_truth = {key: int(key) % 5 in (0, 1, 2) for key in TRUTH}
    summary = audit.summarize(missed_truth)
    assert summary.drift and summary.tpr.low < 1 / 3 < summary.tpr.high


def test_one_audit_serves_several_categories(tmp_path):
    other = CHECK.replace(category=RUDE.replace(id="other", name="Other"), check=Check(kind="contains", value="Gladly"))
    audit = traceloupe.sample_audit(load_judges(tmp_path, CHECK, other), CONVERSATIONS, count=100)
    assert audit.estimate_rate({key: int(key) % 5 != 0 for key in TRUTH}, category="other").value == pytest.approx(0.8)
    with pytest.raises(InputError):
        audit.estimate_rate(TRUTH)


@pytest.mark.parametrize("labels", [dict.fromkeys(TRUTH, "pass"), {"unknown": True}])
def test_invalid_labels_are_rejected(audit, labels):
    with pytest.raises(InputError):
        audit.estimate_rate(labels)


def test_monitor_reports_the_audited_rate_and_keeps_corrected(judge, audit, tmp_path):
    audit.add_labels(TRUTH).save(tmp_path / "audit.json")
    overall = traceloupe.monitor(judge, CONVERSATIONS, audits=[tmp_path / "audit.json"]).categories[0].overall
    assert overall.failure_rate == audit.estimate_rate(TRUTH)
    assert overall.corrected == traceloupe.monitor(judge, CONVERSATIONS).categories[0].overall.corrected


def test_audit_of_other_traffic_is_not_used(judge, audit, tmp_path):
    audit.add_labels(TRUTH).save(tmp_path / "audit.json")
    traffic = CONVERSATIONS + [make_judged_chat(f"new{index}") for index in range(200)]
    report = traceloupe.monitor(judge, traffic, audits=[tmp_path / "audit.json"])
    assert report.categories[0].overall.failure_rate.method == "corrected"


def invoke_audit(*arguments):
    return CliRunner().invoke(main, ["audit", *map(str, arguments)])


@pytest.mark.parametrize(
    ("skip_count", "threshold", "expected_code"), [(0, "30%", 0), (0, "10%", 1), (50, "30%", 2), (0, "Typo=30%", 2)]
)
def test_command_gates_on_the_answers_of_a_sheet(audit, tmp_path, skip_count, threshold, expected_code):
    audit.save(path := tmp_path / "audit.json")
    assert invoke_audit("questions", path).stdout.count("\n") == 101
    rows = (
        f"{key};{'Skip' if index < skip_count else 'YES' if TRUTH[key] else 'no'}\n"
        for index, key in enumerate(audit.conversation_ids)
    )
    (tmp_path / "answers.csv").write_text("Conversation ID;Answer\n" + "".join(rows))
    assert invoke_audit("merge", path, tmp_path / "answers.csv").exit_code == 0
    assert invoke_audit("rate", path, "--threshold", threshold).exit_code == expected_code


def test_command_never_overwrites_an_audit(judge, tmp_path):
    lines = ({"messages": [{"role": "assistant", "content": f"{index} fool"}]} for index in range(30))
    (traces := tmp_path / "traces.jsonl").write_text("\n".join(map(json.dumps, lines)))
    arguments = ("sample", tmp_path / "judges.json", traces, "--count", 10, "-o", tmp_path / "audit.json")
    assert [invoke_audit(*arguments).exit_code for _ in range(2)] == [0, 2]
    assert Counter(item.probability for item in traceloupe.load_audit(tmp_path / "audit.json").items) == {1 / 3: 10}


@pytest.mark.parametrize("metric", ["rate", "low", "high"])
def test_threshold_never_passes_without_answers(audit, tmp_path, metric):
    audit.save(path := tmp_path / "audit.json")
    assert invoke_audit("rate", path, "--threshold", "90%", "--gate-on", metric).exit_code == 2


@pytest.mark.parametrize(("split", "expected"), [("test", "post_stratified"), ("dev", "labels"), (None, "labels")])
def test_monitor_post_stratifies_only_test_labels(judge, tmp_path, split, expected):
    entries = [
        {"conversation_id": key, "verdict": "pass", "picked_by": "random", "split": split} for key in list(TRUTH)[:50]
    ]
    (path := tmp_path / "feedback.json").write_text(json.dumps({"format": "traceloupe.feedback", "feedback": entries}))
    assert traceloupe.monitor(judge, CONVERSATIONS, labels=path).categories[0].overall.failure_rate.method == expected


@pytest.mark.parametrize(("answer", "expected_code"), [("yes", 0), ("", 2), ("maybe", 2)])
def test_merge_needs_a_valid_answer(audit, tmp_path, answer, expected_code):
    audit.save(path := tmp_path / "audit.json")
    text = f"conversation_id,category,answer\n{audit.conversation_ids[0]},{RUDE.name.upper()}\xa0,{answer}\n"
    (tmp_path / "answers.csv").write_text(text, "utf-8")
    assert invoke_audit("merge", path, tmp_path / "answers.csv").exit_code == expected_code
