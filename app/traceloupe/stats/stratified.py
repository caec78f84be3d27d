"""The failure rate of a finite population, from a random sample within each stratum.

The estimate is the weighted mean of the strata's failure fractions. The interval adds the margins of their Jeffreys
intervals in quadrature (MOVER), each with a finite-population correction.
"""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil, floor, sqrt

from traceloupe.stats.beta import compute_beta_quantile
from traceloupe.stats.proportions import Estimate, Z, clip

TAIL_PROBABILITY = 0.025


@dataclass(frozen=True, slots=True)
class StratumCounts:
    """The counts are fractional in a forecast, and `size` is when it is scaled up from a sample."""

    size: float
    sampled: float = 0
    failures: float = 0
    unknown: float = 0
    """Sampled but unlabelled. The lower bound counts them as negatives, and the upper bound as failures."""
    default_rate: float = 0.5
    """The point estimate while the stratum has no label. It does not affect the bounds."""

    @property
    def rate(self) -> float:
        labelled_count = self.sampled - self.unknown
        return self.failures / labelled_count if labelled_count else self.default_rate


def compute_jeffreys_bounds(failures: float, total: float) -> tuple[float, float]:
    a, b = failures + 0.5, total - failures + 0.5
    proportion = failures / total
    return (
        min(compute_beta_quantile(a, b, TAIL_PROBABILITY), proportion),
        max(compute_beta_quantile(a, b, 1 - TAIL_PROBABILITY), proportion),
    )


def compute_value_range(strata: Sequence[StratumCounts]) -> tuple[float, float]:
    """Return the point estimate with all unknown labels and unsampled strata as negatives, and as failures."""
    low = high = 0.0
    for stratum in strata:
        low += stratum.size * (stratum.failures / stratum.sampled if stratum.sampled else 0)
        high += stratum.size * ((stratum.failures + stratum.unknown) / stratum.sampled if stratum.sampled else 1)
    population_size = sum(stratum.size for stratum in strata)
    return low / population_size, high / population_size


def estimate_stratified_rate(strata: Sequence[StratumCounts], stratified_count: float | None = None) -> Estimate:
    """Return the rate over `strata`, whose sizes must not all be 0.

    `stratified_count` is the size of the sample from which the strata's sizes were estimated, if they are not exact.
    """
    population_size = sum(stratum.size for stratum in strata)
    value = sum(stratum.size * stratum.rate for stratum in strata) / population_size
    low, high = compute_value_range(strata)
    low_variance = high_variance = 0.0
    for stratum in strata:
        weight, count = stratum.size / population_size, stratum.sampled
        min_failures, max_failures = stratum.failures, stratum.failures + stratum.unknown
        if 0 < count < stratum.size:
            scale = weight**2 * (1 - count / stratum.size)
            low_variance += scale * (min_failures / count - compute_jeffreys_bounds(min_failures, count)[0]) ** 2
            high_variance += scale * (compute_jeffreys_bounds(max_failures, count)[1] - max_failures / count) ** 2
    if stratified_count and stratified_count < population_size:
        between_variance = sum(stratum.size * (stratum.rate - value) ** 2 for stratum in strata) / population_size
        weight_variance = Z**2 * between_variance * (1 / stratified_count - 1 / population_size)
        low_variance, high_variance = low_variance + weight_variance, high_variance + weight_variance
    # The true number of failures is an integer, and lies within what the labels already prove.
    low_count = max(
        floor(round((low - sqrt(low_variance)) * population_size, 6)), sum(stratum.failures for stratum in strata)
    )
    high_count = min(
        ceil(round((high + sqrt(high_variance)) * population_size, 6)),
        population_size - sum(stratum.sampled - stratum.unknown - stratum.failures for stratum in strata),
    )
    low, high = clip(low_count / population_size), clip(high_count / population_size)
    return Estimate(clip(value, low, high), low, high)


def iter_allocation(sizes: Sequence[int], deviations: Sequence[float], drawn_counts: Sequence[int]) -> Iterator[int]:
    """Yield the index of the stratum in which one more label reduces the variance most, until all are exhausted.

    Every prefix is a Neyman allocation for the standard `deviations`, with at least one label per stratum.
    """

    def build_entry(index: int, count: int) -> tuple[bool, float, int, int]:
        return bool(count), -sizes[index] * deviations[index] / sqrt(count * (count + 1) or 1), index, count

    heap = [build_entry(index, count) for index, count in enumerate(drawn_counts) if count < sizes[index]]
    heapq.heapify(heap)
    while heap:
        *_, index, count = heapq.heappop(heap)
        yield index
        if count + 1 < sizes[index]:
            heapq.heappush(heap, build_entry(index, count + 1))
