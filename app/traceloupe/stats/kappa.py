"""Cohen's kappa: how far two raters agree beyond chance."""

from collections.abc import Sequence
from math import isclose, sqrt

from traceloupe.stats.proportions import Estimate, Z, clip, compute_wilson_bounds


def compute_kappa(table: Sequence[Sequence[float]]) -> Estimate | None:
    """Return the kappa of a square `table` of counts, which may be weighted. Rows and columns are the two raters.

    Returns None if the chance agreement is 1: the table is empty, or both raters always gave the same answer.
    """
    total = sum(map(sum, table))
    rows = [sum(row) for row in table]
    columns = [sum(column) for column in zip(*table, strict=True)]
    chance_pairs = sum(row * column for row, column in zip(rows, columns, strict=True))
    if isclose(chance_pairs, total**2, rel_tol=1e-12):
        return None
    agreement = clip(sum(row[index] for index, row in enumerate(table)) / total)
    chance = chance_pairs / total**2

    def adjust_for_chance(proportion: float) -> float:
        return (proportion - chance) / (1 - chance)

    value = adjust_for_chance(agreement)
    # The Fleiss-Cohen-Everitt variance, written as the variance of each cell's influence on kappa.
    cells = [
        (count / total, (i == j) - (columns[i] + rows[j]) / total * (1 - value))
        for i, row in enumerate(table)
        for j, count in enumerate(row)
    ]
    mean = sum(proportion * influence for proportion, influence in cells)
    variance = sum(proportion * (influence - mean) ** 2 for proportion, influence in cells)
    if variance < 1e-20:
        # With no disagreement, or a constant rater, that variance is zero at any sample size. Use the Wilson interval
        # of the observed agreement instead, which reflects the sample size.
        low, high = map(adjust_for_chance, compute_wilson_bounds(agreement, total))
    else:
        margin = Z * sqrt(variance / total) / (1 - chance)
        low, high = value - margin, value + margin
    return Estimate(value, clip(low, -1, value), clip(high, value, 1))


def describe_kappa(value: float) -> str:
    """Return the conventional label for the kappa `value`."""
    if value < 0.4:
        return "weak"
    if value <= 0.6:
        return "moderate"
    return "substantial" if value <= 0.8 else "near perfect"
