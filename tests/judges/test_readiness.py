import re

import pytest

from tests.support.judging import NOW
from traceloupe.judges.metrics import SplitMetrics
from traceloupe.judges.readiness import determine_readiness, estimate_readiness
from traceloupe.stats.confusion import Confusion


def compute_readiness(tp, fn, fp, tn, **attributes):
    return determine_readiness(SplitMetrics(counts=Confusion(tp=tp, fn=fn, fp=fp, tn=tn), scored_at=NOW, **attributes))


@pytest.mark.parametrize(
    ("counts", "state", "expected_missing"),
    [
        ((16, 0, 0, 16), "ready", (0, 0)),
        ((15, 0, 0, 40), "needs_labels", (3, 0)),
        ((40, 0, 0, 6), "needs_labels", (0, 24)),
        ((0, 0, 0, 40), "needs_labels", (38, 0)),
        ((18, 2, 0, 40), "needs_labels", (99, 0)),
        ((63, 7, 2, 98), "ready", (0, 0)),
        ((80, 20, 0, 100), "not_ready", (0, 0)),
        ((4, 0, 20, 20), "not_ready", (29, 0)),
    ],
)
def test_ready_requires_both_lower_bounds_above_80_percent(counts, state, expected_missing):
    result = compute_readiness(*counts)
    requested = {kind: int(count) for count, kind in re.findall(r"(\d+) more (failure|clean)", str(result.reasons))}
    assert (result.state, (requested.get("failure", 0), requested.get("clean", 0))) == (state, expected_missing)


@pytest.mark.parametrize(
    ("positives", "negatives", "expected_count"), [(5, 37, 219), (40, 6, 184), (0, 40, 1558), (0, 0, 76), (16, 16, 0)]
)
def test_missing_labels_are_converted_to_conversations_by_class_frequency(positives, negatives, expected_count):
    assert estimate_readiness(positives, negatives, 0).reading_count == expected_count


def test_a_split_with_no_verdicts_is_not_scored():
    score = SplitMetrics(
        counts=Confusion(tp=0, fn=0, fp=0, tn=0), errors_on_failures=5, errors_on_clean=9, scored_at=NOW
    )
    assert determine_readiness(score).state == estimate_readiness(20, 20, 0, score).state == "no_verdicts"


def test_unknown_test_labels_prevent_readiness():
    assert compute_readiness(50, 0, 0, 50, unknown=1).state == "needs_labels"


def test_errors_count_against_the_judge():
    assert compute_readiness(20, 0, 0, 50, errors_on_failures=6).state == "not_ready"
    assert compute_readiness(200, 0, 0, 200, errors_on_clean=1).state == "ready"


def test_readiness_is_estimated_without_scoring_the_test_split():
    assert "too small for “ready”" in estimate_readiness(4, 38, 0).reasons[0]
    assert estimate_readiness(16, 16, 0).state == "untested"
    assert (
        estimate_readiness(16, 16, 0, SplitMetrics(counts=Confusion(tp=1, fn=3, tn=9), scored_at=NOW)).state
        == "not_ready"
    )
