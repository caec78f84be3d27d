"""The pinned values are SciPy's (`t`, `ttest_rel`, `permutation_test`) and statsmodels' (clustered OLS, `mcnemar`)."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from traceloupe.stats.means import estimate_clustered_mean, estimate_paired_difference
from traceloupe.stats.student import compute_critical_t, compute_two_sided_p_value


def build_single_score_pairs(before, after):
    return [([old], [new]) for old, new in zip(before, after, strict=True)]


@pytest.mark.parametrize(
    ("degrees", "critical", "p_at_2_5"),
    [(1, 12.7062047, 0.2422379), (9, 2.2621572, 0.0338618), (30, 2.0422725, 0.0181156), (99999, 1.9599877, 0.0124209)],
)
def test_t_distribution_matches_reference_values(degrees, critical, p_at_2_5):
    assert compute_critical_t(degrees) == approx(critical, abs=1e-6)
    assert compute_two_sided_p_value(2.5, degrees) == approx(p_at_2_5, abs=1e-6)


def test_graded_scores_get_the_cluster_robust_interval():
    groups = [[0.2, 0.3, 0.25], [0.5, 0.6, 0.4], [0.9, 0.8, 0.85], [0.4, 0.4, 0.5], [0.7, 0.6, 0.9], [0.3, 0.5, 0.1]]
    assert estimate_clustered_mean(groups).interval == approx((0.26137711, 0.76084511))


@pytest.mark.parametrize("repetitions", [1, 5])
def test_identical_repetitions_do_not_narrow_the_interval(repetitions):
    mean = estimate_clustered_mean([[1] * repetitions] * 18 + [[0] * repetitions] * 2)
    assert (mean.value, *mean.interval) == approx((0.9, 0.698966, 0.972134), abs=1e-6)


def test_clustered_mean_interval_has_width_when_all_scores_pass():
    assert estimate_clustered_mean([[1, 1, 1]] * 10).interval == approx((0.7225, 1), abs=1e-4)


def test_clusters_have_equal_weight():
    assert estimate_clustered_mean([[1, 1, 1], [0]]).value == 0.5


def test_insufficient_data_gives_none():
    assert estimate_clustered_mean([[]]) is None
    assert estimate_clustered_mean([[3, 5]]).interval is None
    assert estimate_paired_difference([([1], [])]) is None


def test_interval_covers_the_true_mean_with_correlated_repetitions():
    rng = random.Random(7)
    covered_count = 0
    for _ in range(500):
        pass_probabilities = [rng.betavariate(0.8, 0.2) for _ in range(30)]
        low, high = estimate_clustered_mean(
            [[rng.random() < probability for _ in range(5)] for probability in pass_probabilities]
        ).interval
        covered_count += low <= 0.8 <= high
    assert 0.92 <= covered_count / 500 <= 0.98


def test_pass_and_fail_get_mcnemars_exact_test():
    difference = estimate_paired_difference([([0], [1])] * 9 + [([1], [0])] * 2 + [([1], [1])] * 19)
    assert difference.p_value == approx(0.0654296875)
    assert difference.is_noise
    assert difference.interval == approx((0, 0.4455478))


def test_few_graded_scores_get_the_permutation_test():
    pairs = build_single_score_pairs(
        [0.2, 0.5, 0.4, 0.9, 0.3, 0.6, 0.7, 0.1], [0.4, 0.55, 0.7, 0.85, 0.6, 0.9, 0.8, 0.35]
    )
    difference = estimate_paired_difference(pairs)
    assert (difference.p_value, *difference.interval) == approx((0.0234375, 0.06967174, 0.29282826))


def test_many_graded_scores_get_the_t_test():
    rng = random.Random(1)
    before = [rng.random() for _ in range(60)]
    difference = estimate_paired_difference(
        build_single_score_pairs(before, [score + rng.random() - 0.42 for score in before])
    )
    assert (difference.p_value, *difference.interval) == approx((0.00118695139, 0.04781045, 0.18385907))


def test_repetitions_cannot_make_three_examples_significant():
    assert estimate_paired_difference([([0] * 50, [1] * 50)] * 3).p_value == 0.25


SCORES = st.lists(st.sampled_from([0, 0.25, 1 / 3, 1, 7.5]), min_size=1, max_size=3)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(SCORES, SCORES), min_size=1, max_size=10))
def test_swapping_runs_negates_the_difference(pairs):
    forward, backward = estimate_paired_difference(pairs), estimate_paired_difference([pair[::-1] for pair in pairs])
    assert (forward.value, forward.p_value) == approx((-backward.value, backward.p_value))
    mean = estimate_clustered_mean([before for before, _ in pairs])
    assert mean.interval is None or mean.interval[0] <= mean.value <= mean.interval[1]
