"""Proportions with Wilson 95% intervals."""

from dataclasses import dataclass
from math import ceil, sqrt

Z = 1.959964
"""The normal quantile of a two-sided 95% interval."""


@dataclass(frozen=True, slots=True)
class Estimate:
    """A point estimate and its 95% interval."""

    value: float
    low: float
    high: float


def clip(value: float, low: float = 0.0, high: float = 1.0) -> float:
    return min(max(value, low), high)


def estimate_proportion(successes: int, total: int) -> Estimate | None:
    """Return `successes / total` with its Wilson interval, or None if `total` is 0."""
    if not 0 <= successes <= total:
        raise ValueError(f"{successes} successes is outside the range from 0 to total ({total}).")
    if not total:
        return None
    proportion = successes / total
    return Estimate(proportion, *compute_wilson_bounds(proportion, total))


def compute_wilson_bounds(proportion: float, total: float) -> tuple[float, float]:
    """Return the Wilson interval of `proportion`. `total` may be an effective sample size."""
    centre = proportion + Z**2 / (2 * total)
    margin = Z * sqrt(proportion * (1 - proportion) / total + Z**2 / (4 * total**2))
    scale = 1 + Z**2 / total
    # Rounding could put a proportion of 0 or 1 just outside its interval.
    return clip((centre - margin) / scale, high=proportion), clip((centre + margin) / scale, low=proportion)


def compute_required_sample_size(proportion: float, min_lower_bound: float) -> int | None:
    """Return the smallest sample size at which the lower bound of `proportion` exceeds `min_lower_bound`, or None."""
    if proportion <= min_lower_bound:
        return None
    # Wilson's interval inverts the score test, so solve for the size at which that test rejects `min_lower_bound`.
    return ceil(Z**2 * min_lower_bound * (1 - min_lower_bound) / (proportion - min_lower_bound) ** 2)
