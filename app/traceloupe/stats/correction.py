"""Estimates the true failure rate from an imperfect judge's flagged rate.

The estimator is Rogan and Gladen's. The interval is that of Lee et al. (arXiv 2511.21140), which includes the sampling
error of both the judged traffic and the labels.
"""

from math import sqrt

from traceloupe.errors import TraceloupeError
from traceloupe.stats.confusion import Confusion
from traceloupe.stats.proportions import Estimate, Z, clip


class UncorrectableError(TraceloupeError):
    """The judge's validation cannot support a corrected rate."""


def estimate_corrected_rate(flagged: int, judged: int, validation: Confusion) -> Estimate | None:
    """Return the failure rate if a judge with `validation` flags `flagged` of `judged`, or None if `judged` is 0."""
    if not 0 <= flagged <= judged:
        raise ValueError(f"flagged must be between 0 and judged ({judged}), got {flagged}.")
    positives, negatives = validation.positives, validation.negatives
    if not (positives and negatives):
        raise UncorrectableError(
            f"The judge was validated on {positives} failures and {negatives} clean traces, and correcting a rate "
            "takes both kinds. Label more conversations and validate it again."
        )
    # Compared as integers, so that a judge exactly at chance is never let through by rounding.
    if not (_is_better_than_chance(validation, 0) and _is_better_than_chance(validation, 1)):
        raise UncorrectableError(
            f"The judge caught {validation.tp} of {positives} failures and cleared {validation.tn} of {negatives} "
            "clean traces, which is no better than chance. Improve it and validate it again."
        )
    if not judged:
        return None
    tpr, tnr = validation.tp / positives, validation.tn / negatives
    value = clip((flagged / judged + tnr - 1) / (tpr + tnr - 1))

    proportion, proportion_variance = _estimate_smoothed_proportion(flagged, judged, Z**2 / 2)
    tpr, tpr_variance = _estimate_smoothed_proportion(validation.tp, positives, 1)
    tnr, tnr_variance = _estimate_smoothed_proportion(validation.tn, negatives, 1)
    rate = (proportion + tnr - 1) / (tpr + tnr - 1)
    centre = rate + 2 * Z**2 * (rate * tpr_variance - (1 - rate) * tnr_variance)
    margin = Z * sqrt(proportion_variance + (1 - rate) ** 2 * tnr_variance + rate**2 * tpr_variance) / (tpr + tnr - 1)
    # The interval is centred on smoothed counts, so on very few labels it could miss the plain estimate.
    return Estimate(value, clip(centre - margin, high=value), clip(centre + margin, low=value))


def estimate_rate_with_errors(flagged: int, judged: int, errors: int, validation: Confusion) -> Estimate | None:
    """Return `estimate_corrected_rate`, widened for `errors` further traces that got no verdict.

    Errors are not random, since long conversations fail more. The lower bound counts them all as negatives and the
    upper bound as positives.
    """
    rate = estimate_corrected_rate(flagged, judged, validation)
    if rate is None:
        return None
    error_fraction = errors / (judged + errors)
    return Estimate(rate.value, rate.low * (1 - error_fraction), clip(rate.high + (1 - rate.high) * error_fraction))


def _is_better_than_chance(validation: Confusion, pseudocount: int) -> bool:
    """Return whether TPR + TNR > 1 after adding `pseudocount` to each cell."""
    return (validation.tp + pseudocount) * (validation.tn + pseudocount) > (validation.fn + pseudocount) * (
        validation.fp + pseudocount
    )


def _estimate_smoothed_proportion(successes: int, total: int, pseudocount: float) -> tuple[float, float]:
    """Return the proportion and its variance after adding `pseudocount` successes and as many failures."""
    size = total + 2 * pseudocount
    proportion = (successes + pseudocount) / size
    return proportion, proportion * (1 - proportion) / size
