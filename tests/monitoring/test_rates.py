import csv
import io
import random
import weakref
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.judging import RUDE, make_judged_chat
from tests.support.monitoring import CHECK, DAY_SECONDS, MONDAY, make_validated_judge
from traceloupe.errors import InputError
from traceloupe.formatting import format_percent
from traceloupe.judges.checks import Check
from traceloupe.judges.runs.stream import Judged
from traceloupe.judges.verdicts import Verdict
from traceloupe.monitoring.amounts import parse_count_or_fraction, parse_fraction
from traceloupe.monitoring.counts import OutcomeCounts
from traceloupe.monitoring.periods import PERIODS, format_period_key, get_period_index, select_period
from traceloupe.monitoring.sampling import Sampling
from traceloupe.monitoring.stream_monitor import StreamMonitor
from traceloupe.monitoring.thresholds import Limits
from traceloupe.reports.monitor.category import describe_slices
from traceloupe.reports.monitor.document import render_report_html
from traceloupe.review.labels import Label
from traceloupe.stats.confusion import Confusion
from traceloupe.traces.conversation import Conversation, Step

PERFECT = make_validated_judge(tp=500, fn=0, fp=0, tn=500)


def build_traffic(present, absent, errors=0, prefix="", **fields):
    outcomes = ["present"] * present + ["absent"] * absent + ["error"] * errors
    return [make_judged_chat(f"{prefix}{number}:{outcome}", **fields) for number, outcome in enumerate(outcomes)]


def build_report(conversations, judge=PERFECT, **options):
    monitor = StreamMonitor([judge], **options)
    for conversation in monitor.sample_conversations(conversations):
        verdict = Verdict(
            conversation_id=conversation.id, digest="", fingerprint="", outcome=conversation.id.partition(":")[2]
        )
        monitor.add_result(Judged(conversation, judge, verdict))
    return monitor.build_report()


def compute_rates(*arguments, **options):
    return build_report(*arguments, **options).categories[0]


def test_report_matches_reference_rate_and_counts_traces_without_text():
    report = build_report(
        [*build_traffic(400, 600), Conversation("empty", "test", [])],
        make_validated_judge(tp=180, fn=20, tn=140, fp=60),
    )
    rate = report.categories[0].overall.corrected
    assert (rate.value, rate.low, rate.high) == pytest.approx((0.166667, 0.056351, 0.262733), abs=1e-6)
    assert report.traffic.sentence == "All 1,000 conversations. Left out: 1 trace with no captured text."


@given(st.integers(0, 300), st.integers(1, 300), st.integers(0, 300))
def test_intervals_cover_errors_as_either_outcome(present, absent, errors):
    rate = OutcomeCounts(present, absent, errors).compute_rate(Confusion(tp=50, tn=50))
    for estimate in (rate.flagged_share, rate.corrected):
        assert 0 <= estimate.low <= present / rate.total + 1e-9
        assert (present + errors) / rate.total - 1e-9 <= estimate.high <= 1


@pytest.mark.parametrize(
    ("judge", "reason"),
    [
        (CHECK, "not been scored"),
        (
            make_validated_judge().replace(check=Check(kind="contains", value="idiot")),
            "than the one that was validated",
        ),
        (make_validated_judge(tp=5, fn=5, fp=5, tn=5), "no better than chance"),
        (make_validated_judge(tp=0, fn=0), "takes both kinds"),
    ],
)
def test_unusable_validation_gives_only_the_flagged_rate(judge, reason):
    rates = compute_rates(build_traffic(2, 8, started_at=MONDAY), judge, fields=["model"])
    assert reason in rates.uncorrected
    assert {(rate.flagged_share.value, rate.corrected) for _, rate in rates.rows()} == {(0.2, None)}
    with pytest.raises(InputError, match=f"cannot be checked.*{reason}"):
        StreamMonitor([judge], limits=Limits({"": 0.9}))
    assert build_report(build_traffic(2, 8), judge, limits=Limits({"": 0.2}, "flagged")).passed


def test_weak_or_implausible_validations_get_a_caution():
    assert not compute_rates(build_traffic(20, 80)).cautions
    assert "not ready" in compute_rates(build_traffic(20, 80), make_validated_judge(tp=4, fn=0, fp=0, tn=9)).cautions[0]
    assert (
        "may not carry over"
        in compute_rates(build_traffic(0, 900), make_validated_judge(tp=460, fn=40, fp=60, tn=440)).cautions[0]
    )


def test_periods_and_slices_count_their_verdicts_and_labels():
    old = build_traffic(1, 9, prefix="a", started_at=MONDAY + 7 * DAY_SECONDS - 1, model="old")
    new = build_traffic(6, 5, prefix="b", started_at=MONDAY + 7 * DAY_SECONDS, model="new")
    undated = build_traffic(0, 1, prefix="c", started_at=0) + build_traffic(0, 1, prefix="d", started_at=1e18)
    labels = {
        old[0].id: Label(verdict="fail", codes=RUDE.codes),
        new[0].id: Label(verdict="fail", codes=RUDE.codes, picked_by="judge"),
        new[1].id: Label(verdict="fail"),
    }
    rates = compute_rates(new + undated + old, fields=["Model"], period="week", labels=labels)
    assert [(r.value, r.flagged, r.judged, r.labels) for r in rates.over_time] == [
        ("2026-11-02", 1, 10, 1),
        ("2026-11-09", 6, 11, 0),
    ]
    assert [(r.value, r.judged, r.labels) for r in rates.by["model"]] == [
        ("new", 11, 0),
        ("old", 10, 1),
        ("(none)", 2, 0),
    ]
    assert (rates.overall.judged, rates.undated) == (23, 2)


@given(st.integers(0, 600_000), st.sampled_from(PERIODS))
def test_period_indexes_are_consecutive(hour, period):
    this, following = format_period_key(hour, period), format_period_key(hour + 1, period)
    assert get_period_index(following, period) - get_period_index(this, period) == (this != following)


@pytest.mark.parametrize(
    ("hours", "hourly_count", "period"), [(20, 50, "hour"), (240, 9, "day"), (1300, 1, "week"), (9000, 1, "month")]
)
def test_select_period_depends_on_time_span_and_volume(hours, hourly_count, period):
    assert select_period({500_000 + hour: hourly_count for hour in range(hours)}) == period


def test_slice_comparison_controls_false_positives():
    rng = random.Random(0)

    def simulate_group(fraction):
        flagged = sum(rng.random() < fraction for _ in range(60))
        return OutcomeCounts(flagged, 60 - flagged).compute_rate(None)

    assert sum("Clearly" in describe_slices([simulate_group(0.2) for _ in range(30)]) for _ in range(200)) <= 10
    groups = [simulate_group(0.7), *(simulate_group(0.2) for _ in range(29))]
    assert f"Clearly higher for “” ({format_percent(groups[0].best.value)})" in describe_slices(groups)


@pytest.mark.parametrize(
    ("counts", "limits", "statuses"),
    [
        ((10, 90), Limits({"": 0.1}), ["met"]),
        ((11, 89), Limits({"": 0.1}), ["exceeded"]),
        ((11, 89), Limits({"": 0.1, " RUDENESS": 0.2}), ["met"]),
        ((11, 89), Limits({"": 0.1}, "low"), ["met"]),
        ((9, 91), Limits({"": 0.1}, "high"), ["exceeded"]),
        ((8, 89, 3), Limits({"": 0.1}), ["unchecked"]),
        ((0, 95, 5), Limits(), []),
        ((0, 94, 6), Limits(), ["unchecked"]),
        ((0, 99, 1), Limits(max_errors=0), ["unchecked"]),
        ((50, 0, 50), Limits({"": 0.1}), ["exceeded", "unchecked"]),
        ((0, 0, 5), Limits({"": 0.1}, max_errors=1.0), ["unchecked"]),
    ],
)
def test_limits_determine_outcome_statuses(counts, limits, statuses):
    report = build_report(build_traffic(*counts), limits=limits)
    assert [outcome.status for outcome in report.outcomes] == statuses
    assert report.passed == (set(statuses) <= {"met"})


def test_counts_and_fractions_are_parsed_from_common_notations():
    assert {parse_fraction(text, "it") for text in ("7%", " 7 % ", "0.07", ".07", "0,07", "7.0%")} == {0.07}
    assert [parse_count_or_fraction(text, "it") for text in ("500", "1,000", "1 000", "0,005", "1%")] == [
        500,
        1000,
        1000,
        0.005,
        0.01,
    ]


def test_ambiguous_or_out_of_range_fraction_is_rejected():
    for text in ("5", "1", "101%", "-1%", "nan", ""):
        with pytest.raises(InputError, match="not a share"):
            parse_fraction(text, "it")


@dataclass(eq=False)
class Item:
    id: str


def test_sample_is_seeded_nested_uniform_and_order_independent():
    items = [Item(str(number)) for number in range(4000)]
    small, large = (list(Sampling.from_amount(size).draw(items)) for size in (50, "400"))
    assert (len(small), len(large)) == (50, 400)
    assert set(small) < set(large)
    assert list(Sampling.from_amount(50).draw(reversed(items))) == small[::-1]
    assert list(Sampling.from_amount(50, seed=1).draw(items)) != small
    assert 160 < sum(int(item.id) < 2000 for item in large) < 240
    assert 340 < len(list(Sampling.from_amount("10%").draw(items))) < 460


@pytest.mark.parametrize("amount", [20, "1%"])
def test_sampling_a_stream_holds_only_the_sample(amount):
    alive, peak_count = weakref.WeakSet(), 0

    def stream():
        nonlocal peak_count
        for number in range(5000):
            alive.add(item := Item(str(number)))
            peak_count = max(peak_count, len(alive))
            yield item

    assert sum(1 for _ in Sampling.from_amount(amount).draw(stream())) >= 20
    assert peak_count < 25


def test_reports_redact_pii_and_escape_field_values():
    users = ["ada@example.com", "bob@example.com", "=1+1", "<script>alert(1)</script>"]
    conversations = [
        conversation
        for user in users
        for conversation in build_traffic(
            1, 1, prefix=user, model="claude-haiku-5-5", metadata={"user": user, "first_name": "Zorbal"}
        )
    ]
    report = build_report(conversations, fields=["user", "first_name", "model"])
    html = render_report_html(report)
    for text in (report.to_json(), report.to_csv(), html):
        assert "example.com" not in text and "Zorbal" not in text
        assert "[EMAIL_1]" in text and "[EMAIL_2]" in text and "claude-haiku-5-5" in text
    assert "<script" not in html and "no labels of their own" in html
    rows = list(csv.DictReader(io.StringIO(report.to_csv().lstrip("\ufeff"))))
    assert {"'=1+1"} < {row["value"] for row in rows}
    assert (rows[0]["by"], rows[0]["judged"], rows[0]["corrected"]) == ("all", "8", "0.5")


def test_report_redacts_contextual_name():
    steps = [Step("user", "hi, my name is zorbal and I use the web shop"), Step("assistant", "Hello zorbal.")]
    conversations = [Conversation("a:absent", "test", steps, metadata={"tag": "zorbal", "via zorbal": "web"})]
    by = compute_rates(conversations, fields=["tag", "via zorbal"]).by
    assert [rate.value for rates in by.values() for rate in rates] == ["[TERM_1]", "web"]
    assert "zorbal" not in str(by)


def test_sparse_two_month_sample_is_grouped_by_week():
    assert select_period({int(MONDAY // 3600) + 11 * step: 1 for step in range(120)}) == "week"


def test_an_interval_of_0_to_100_percent_has_no_headline_rate():
    report = build_report(build_traffic(2, 8), make_validated_judge(tp=2, fn=1, fp=1, tn=2))
    [rates] = report.categories
    assert (rates.overall.corrected.low, rates.overall.corrected.high) == (0, 1)
    assert rates.overall.is_inconclusive and "%" not in rates.overall.format_headline()
    assert "About" not in render_report_html(report)


def test_an_interval_of_0_to_100_percent_meets_no_threshold():
    report = build_report(build_traffic(2, 8), make_validated_judge(tp=2, fn=1, fp=1, tn=2), limits=Limits({"": 0.05}))
    assert [outcome.status for outcome in report.outcomes] == ["unchecked"]
