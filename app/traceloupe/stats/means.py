"""Means of scores, where the repetitions of one example form a cluster and are not independent observations."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from traceloupe.stats.proportions import compute_wilson_bounds
from traceloupe.stats.student import compute_critical_t, compute_two_sided_p_value

SIGNIFICANCE = 0.05
_MAX_EXACT_TEST_STEPS = 60_000
"""The step limit of the exact test. Data that exceeds it has enough distinct values for the t test."""


@dataclass(frozen=True)
class Mean:
    value: float
    interval: tuple[float, float] | None
    """The 95% interval, or None if the variance cannot be estimated."""
    clusters: int


@dataclass(frozen=True)
class Difference:
    """The mean change from before to after, over the same examples."""

    value: float
    interval: tuple[float, float] | None
    p_value: float
    pairs: int

    @property
    def is_noise(self) -> bool:
        return self.p_value >= SIGNIFICANCE


def estimate_clustered_mean(clusters: Iterable[Sequence[float]]) -> Mean | None:
    """Return the mean of the means of `clusters`, so that each example has equal weight. None without data."""
    groups = [group for group in clusters if group]
    if not groups:
        return None
    means = [fmean(group) for group in groups]
    count, mean = len(means), fmean(means)
    values = [value for group in groups for value in group]
    sum_of_squares = _sum_squared_deviations(means, mean)
    bounded = min(values) >= 0 and max(values) <= 1
    if set(values) <= {0, 1} or (bounded and not sum_of_squares):
        # A t interval has zero width when every row passes. Use Wilson's, with the effective sample size that would
        # give the observed variance between examples.
        effective_size = min(mean * (1 - mean) * count**2 / sum_of_squares, len(values)) if sum_of_squares else count
        return Mean(mean, compute_wilson_bounds(mean, effective_size), count)  # type: ignore[arg-type, unused-ignore]
    if not sum_of_squares:
        return Mean(mean, None, count)
    margin = compute_critical_t(count - 1) * math.sqrt(sum_of_squares / (count - 1) / count)
    low, high = mean - margin, mean + margin
    return Mean(mean, (max(low, 0), min(high, 1)) if bounded else (low, high), count)


def estimate_paired_difference(pairs: Iterable[tuple[Sequence[float], Sequence[float]]]) -> Difference | None:
    """Compare each example's scores before and after. None when no example has both.

    The test flips the signs of the changes in every possible way, which for pass and fail is McNemar's exact test.
    """
    changes = [round(fmean(after) - fmean(before), 12) for before, after in pairs if before and after]
    if not changes:
        return None
    count, mean = len(changes), fmean(changes)
    sum_of_squares = _sum_squared_deviations(changes, mean)
    standard_error = math.sqrt(sum_of_squares / (count - 1) / count) if sum_of_squares else 0.0
    p_value = _compute_sign_flip_p_value(changes)
    if p_value is None:
        p_value = compute_two_sided_p_value(mean / standard_error, count - 1) if standard_error else 0.0
    if not standard_error:
        return Difference(mean, None, p_value, count)
    margin = compute_critical_t(count - 1) * standard_error
    low, high = mean - margin, mean + margin
    if p_value >= SIGNIFICANCE:  # with few changes the t interval is too narrow, and must agree with the test
        low, high = min(low, 0), max(high, 0)
    return Difference(mean, (low, high), p_value, count)


def _compute_sign_flip_p_value(changes: Sequence[float]) -> float | None:
    # A multiple of every small number of repetitions, so that thirds and sevenths add up exactly.
    sizes = [round(change * 2520e6) for change in changes if change]
    probabilities, steps = {0: 1.0}, 0
    for size in sizes:
        steps += len(probabilities)
        if steps > _MAX_EXACT_TEST_STEPS:
            return None
        next_probabilities: dict[int, float] = defaultdict(float)
        for total, probability in probabilities.items():
            next_probabilities[total + size] += probability / 2
            next_probabilities[total - size] += probability / 2
        probabilities = next_probabilities
    observed = abs(sum(sizes))
    return min(1.0, math.fsum(probability for total, probability in probabilities.items() if abs(total) >= observed))


def _sum_squared_deviations(values: Sequence[float], mean: float) -> float:
    return 0.0 if min(values) == max(values) else math.fsum((value - mean) ** 2 for value in values)
