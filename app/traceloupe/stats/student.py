"""Student's t distribution, which the standard library lacks and SciPy is too large to bring for."""

from functools import cache

from traceloupe.stats.beta import compute_incomplete_beta


def compute_two_sided_p_value(t: float, degrees_of_freedom: int) -> float:
    """Return the probability of a statistic at least as far from zero as `t`."""
    return compute_incomplete_beta(degrees_of_freedom / 2, 0.5, degrees_of_freedom / (degrees_of_freedom + t * t))


@cache
def compute_critical_t(degrees_of_freedom: int) -> float:
    """Return the critical value of a two-sided 95% interval."""
    low, high = 1.9, 13.0
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if compute_two_sided_p_value(middle, degrees_of_freedom) > 0.05 else (low, middle)
    return (low + high) / 2
