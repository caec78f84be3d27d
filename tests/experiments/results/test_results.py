import json
from datetime import UTC, datetime
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from traceloupe.errors import InputError, NewerVersionError
from traceloupe.experiments.results.comparison import compare_runs, compute_text_diff
from traceloupe.experiments.results.junit import format_run_junit
from traceloupe.experiments.results.redaction import redact_row
from traceloupe.experiments.results.serialization import read_results, serialize_results
from traceloupe.experiments.results.summary import group_by_field, summarize_run
from traceloupe.experiments.results.thresholds import parse_thresholds
from traceloupe.experiments.rows import is_results_file, read_rows_to_score
from traceloupe.experiments.runs import Metric, Row, Run, Score, hash_example
from traceloupe.privacy.rules import RedactionRules

REGEX, HARM = Metric(name="regex", title="Regex"), Metric(name="harm", title="Harm", higher_is_better=False)


def build_run(passes, metric=REGEX, **fields):
    """None stands for a row whose target failed."""
    rows = [
        Row(example_id=f"e{index}", input=index, digest=hash_example(index, None), error="crashed")
        if passed is None
        else Row(
            **{"example_id": f"e{index}", "input": index, "digest": hash_example(index, None), "output": "o"} | fields,
            scores=(Score(evaluator=metric.name, score=bool(passed), status="PASS" if passed else "FAIL"),),
        )
        for index, passed in enumerate(passes)
    ]
    return Run(id="r", name="run", created_at=datetime(2027, 1, 1, tzinfo=UTC), metrics=(metric,), size=len(rows)), rows


def round_trip_results(run, rows):
    return read_results(serialize_results(run, rows).encode(), "results.json")


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(JSON, JSON, JSON)
def test_results_round_trip_through_json(input, output, reference):
    run, rows = build_run([1, None, 0], input=input, output=output, reference=reference, metadata={"m": input})
    assert round_trip_results(run, rows) == (run, rows)
    assert is_results_file(json.dumps(json.loads(serialize_results(run, rows)), sort_keys=True).encode())


def test_the_file_has_genkits_shape_with_no_nulls():
    file = json.loads(serialize_results(*build_run([1, None, 0, 1])))
    assert file["results"][0]["metrics"] == [{"evaluator": "genkitEval/regex", "status": "PASS", "score": True}]
    assert file["results"][1].keys() == {"testCaseId", "input", "error", "context", "traceIds", "metrics", "digest"}
    assert file["key"]["metricSummaries"][0]["scoreDistribution"] == {"true": 2, "false": 1}
    assert None not in file["key"].values()


def test_read_results_accepts_genkit_file():
    metrics = [
        {"evaluator": "genkitEval/maliciousness", "score": 0},
        {"evaluator": "x/tone", "scoreId": "a", "score": "ok"},
    ]
    file = {
        "key": {"evalRunId": "1", "createdAt": "2026-05-01T10:00:00.000Z", "actionRef": "/flow/qa", "actionConfig": {}},
        "results": [{"testCaseId": "t", "input": "i", "output": "o", "traceIds": [], "metrics": metrics}],
    }
    run, _ = read_results(json.dumps(file).encode(), "f")
    assert [(metric.name, metric.higher_is_better) for metric in run.metrics] == [
        ("maliciousness", False),
        ("x/tone/a", True),
    ]


def test_newer_results_version_is_rejected():
    file = json.loads(serialize_results(*build_run([1])))
    with pytest.raises(NewerVersionError):
        read_results(json.dumps(file | {"version": 2}).encode(), "f")


def test_redaction_changes_no_score_and_a_redacted_run_still_compares():
    private = {"input": "I am ada@example.com", "output": "Hi ada@example.com", "metadata": {"by": "bob@example.com"}}
    run, rows = build_run([1, 0], **private)
    rows[0] = (
        rows[0]
        .replace(example_id="eve@example.com")
        .with_scores([rows[0].scores[0].replace(explanation="ada@example.com")])
    )
    text = serialize_results(run, [redact_row(row, RedactionRules()) for row in rows])
    assert "@example.com" not in text
    exported = read_results(text.encode(), "f")
    assert summarize_run(*exported) == summarize_run(run, rows)
    comparison = compare_runs(run, rows, *exported)
    assert (len(comparison.pairs), comparison.notes) == (2, [])
    assert not any(pair.output_changed for pair in comparison.pairs)
    with pytest.raises(InputError, match="new scores would be wrong"):
        read_rows_to_score(text.encode(), "f")


@pytest.mark.parametrize(
    ("metric", "before", "after", "verdict"),
    [
        (REGEX, [0] * 6 + [1] * 4, [1] * 10, "better"),
        (HARM, [0] * 6 + [1] * 4, [1] * 10, "worse"),
        (REGEX, [0] * 5 + [1] * 5, [1] * 10, "noise"),
        (REGEX, [0, 1], [0, 1], "same"),
    ],
)
def test_comparison_verdict_follows_significance_and_direction(metric, before, after, verdict):
    assert [
        change.verdict for change in compare_runs(*build_run(before, metric), *build_run(after, metric)).changes
    ] == [verdict]


def test_crashing_on_the_hard_examples_is_worse_and_misses_the_threshold():
    run, rows = build_run([1] * 4 + [None] * 6)
    comparison = compare_runs(*build_run([1] * 4 + [0] * 6), run, rows)
    assert {change.metric.name: change.verdict for change in comparison.changes} == {
        "regex": "same",
        "answered": "worse",
    }
    outcome = parse_thresholds(["genkitEval/regex=90%"], run.metrics)[0].check(rows)
    assert (outcome.is_met, outcome.sentence) == (False, "The mean is 0.4, counting 6 without a score as 0.")


def test_outputs_that_can_no_longer_be_scored_are_worse():
    run, rows = build_run([1] * 8)
    broken = [row.with_scores([Score(evaluator="regex", error="no context")]) for row in rows[:6]] + rows[6:]
    changes = compare_runs(run, rows, run, broken).changes
    assert {change.metric.name: change.verdict for change in changes} == {"regex": "same", "scored": "worse"}


def test_a_threshold_follows_the_metrics_direction():
    run, rows = build_run([1, 0, 0, 0], HARM)
    thresholds = parse_thresholds(["harm=0.25", "harm=0.2", "harm>=.2"], run.metrics)
    assert [threshold.check(rows).is_met for threshold in thresholds] == [True, False, True]
    for text in ("regex=0.5", "harm=high", "0.9"):
        with pytest.raises(InputError):
            parse_thresholds([text], run.metrics)


def test_comparison_notes_excluded_edited_and_unshared_examples():
    run, rows = build_run([1, 1, 1])
    comparison = compare_runs(*build_run([1, 1]), run, [rows[0].replace(digest="other"), *rows[1:]])
    assert len(comparison.pairs) == 1 and len(comparison.notes) == 2
    with pytest.raises(InputError, match="share no example"):
        compare_runs(run, rows[:1], run, rows[1:])


def test_group_by_field_counts_list_items_and_missing_values():
    rows = [
        Row(example_id="a", metadata=metadata) for metadata in ({"tag": ["x", "y"]}, {"tag": "x"}, {}, {"tag": False})
    ]
    assert {value: len(members) for value, members in group_by_field(rows, "tag").items()} == {
        "x": 2,
        "y": 1,
        "(none)": 1,
        "false": 1,
    }


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.text("ab 天\n."), st.text("ab 天\n."))
def test_diff_segments_reconstruct_both_texts(before, after):
    segments = compute_text_diff(before, after)
    assert "".join(text for kind, text in segments if kind != "added") == before
    assert "".join(text for kind, text in segments if kind != "removed") == after


def test_junit_is_well_formed_whatever_the_output():
    root = ElementTree.fromstring(format_run_junit(*build_run([1, 0, None], output="</failure>\x00\x1b&"), []).encode())
    assert [root.get(name) for name in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert "</failure>" in root.find(".//failure").text
