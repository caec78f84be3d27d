"""Tests for a difference between groups' proportions, corrected for multiple comparisons."""

from collections.abc import Sequence
from math import comb, exp, lgamma
from typing import NamedTuple

from traceloupe.stats.proportions import compute_wilson_bounds

SIGNIFICANCE_LEVEL = 0.05


class Group(NamedTuple):
    hits: int
    unknown: int
    total: int
    """Includes `unknown`, and is at least 1."""


def find_significant_gap(groups: Sequence[Group]) -> tuple[int, int] | None:
    """Return the indexes of the highest and lowest group, or None if their difference is not significant.

    Uses Fisher's exact test with a Bonferroni correction over all pairs. Unknown cases count against the difference.
    """
    if len(groups) < 2:
        return None
    lower_bounds = [compute_wilson_bounds(group.hits / group.total, group.total)[0] for group in groups]
    upper_bounds = [
        compute_wilson_bounds((group.hits + group.unknown) / group.total, group.total)[1] for group in groups
    ]
    top, bottom = lower_bounds.index(max(lower_bounds)), upper_bounds.index(min(upper_bounds))
    high, low = groups[top], groups[bottom]
    if high.hits / high.total <= (low.hits + low.unknown) / low.total:
        return None
    p_value = compute_fisher_upper_tail(high.hits, high.total, low.hits + low.unknown, low.total)
    return (top, bottom) if 2 * p_value * comb(len(groups), 2) < SIGNIFICANCE_LEVEL else None


def compute_fisher_upper_tail(hits: int, total: int, other_hits: int, other_total: int) -> float:
    """Return the one-sided p-value of `hits` or more in the group with the higher proportion."""
    term = exp(
        _log_comb(total, hits) + _log_comb(other_total, other_hits) - _log_comb(total + other_total, hits + other_hits)
    )
    tail = 0.0
    while term > tail * 1e-12:
        tail += term
        term *= (total - hits) * other_hits / ((hits + 1) * (other_total - other_hits + 1))
        hits, other_hits = hits + 1, other_hits - 1
    return tail


def _log_comb(total: int, subset_size: int) -> float:
    return lgamma(total + 1) - lgamma(subset_size + 1) - lgamma(total - subset_size + 1)
