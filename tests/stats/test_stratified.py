import random
from collections import Counter
from itertools import islice

import pytest

from traceloupe.stats.stratified import (
    StratumCounts,
    compute_jeffreys_bounds,
    estimate_stratified_rate,
    iter_allocation,
)


@pytest.mark.parametrize(
    ("failures", "total", "expected"), [(0, 10, (0, 0.2172)), (1, 10, (0.0110, 0.3813)), (5, 10, (0.2235, 0.7765))]
)
def test_jeffreys_bounds_match_beta_quantiles(failures, total, expected):
    assert compute_jeffreys_bounds(failures, total) == pytest.approx(expected, abs=1e-4)


def test_estimate_weights_strata_by_size():
    assert estimate_stratified_rate([StratumCounts(100, 50, 40), StratumCounts(900, 50, 1)]).value == pytest.approx(
        0.098
    )


def test_estimated_weights_widen_the_interval():
    strata = [StratumCounts(2000, 50, 45), StratumCounts(8000, 50, 1)]
    exact, estimated = estimate_stratified_rate(strata), estimate_stratified_rate(strata, 200)
    assert estimated.low < exact.low < exact.high < estimated.high


def test_interval_is_ordered_and_consistent_with_the_labels():
    rng = random.Random(0)
    for _ in range(500):
        strata = []
        for _ in range(rng.randint(1, 4)):
            sampled = rng.randint(0, size := rng.randint(1, 60))
            failures = rng.randint(0, sampled)
            strata.append(StratumCounts(size, sampled, failures, rng.randint(0, sampled - failures)))
        rate = estimate_stratified_rate(strata)
        assert sum(s.failures for s in strata) / sum(s.size for s in strata) <= rate.low <= rate.value <= rate.high <= 1


def test_allocation_is_proportional_to_size_times_deviation():
    assert Counter(islice(iter_allocation([1000, 9000, 1], [0.45, 0.1, 0.5], [0, 0, 0]), 91)) == {0: 30, 1: 60, 2: 1}
