"""Determines whether a judge is ready for use, with reasons for the user."""

from dataclasses import dataclass, replace
from math import ceil
from typing import Literal

from traceloupe.formatting import format_count, format_percent
from traceloupe.judges.metrics import SplitMetrics
from traceloupe.judges.splits import SPLIT_FRACTIONS
from traceloupe.stats.proportions import Estimate, compute_required_sample_size

MIN_RATE = 0.8
"""The lower confidence bounds of both TPR and TNR must exceed this value."""
TARGET_RATE = 0.9
MIN_CLASS_SIZE = compute_required_sample_size(1, MIN_RATE) or 0
"""The positives, and the negatives, that a perfect judge needs in the test split to exceed `MIN_RATE`."""

ReadinessState = Literal["ready", "not_ready", "needs_labels", "untested", "no_verdicts"]
STATE_TITLES: dict[ReadinessState, str] = {
    "ready": "Ready",
    "not_ready": "Not ready",
    "needs_labels": "Not ready: more labels needed",
    "untested": "Not yet tested",
    "no_verdicts": "Not scored: no verdicts",
}


@dataclass(frozen=True)
class Readiness:
    state: ReadinessState
    reasons: tuple[str, ...]
    reading_count: int = 0
    """The estimated number of randomly sampled conversations to label until the test split is large enough."""

    @property
    def title(self) -> str:
        return STATE_TITLES[self.state]


def estimate_readiness(positives: int, negatives: int, unknown: int, dev: SplitMetrics | None = None) -> Readiness:
    """Return the readiness from the test split's label counts and the `dev` metrics, without scoring the test split."""
    if dev and dev.errors and not dev.has_verdicts:
        return _report_no_verdicts(dev, "dev")
    shortage = _check_label_counts(
        positives, MIN_CLASS_SIZE, negatives, MIN_CLASS_SIZE, unknown, "Even a perfect judge needs"
    )
    if dev and (low_rate_message := _describe_low_rates(dev, "dev")):
        return _build_not_ready(low_rate_message, shortage)
    return shortage or Readiness("untested", ("There are enough held-out labels to prove a good judge.",))


def determine_readiness(test: SplitMetrics | None) -> Readiness:
    if test is None:
        return Readiness("untested", ("The judge has not been scored on held-out labels.",))
    if test.errors and not test.has_verdicts:
        return _report_no_verdicts(test, "held-out")
    counts = test.worst_case
    if low_rate_message := _describe_low_rates(test, "held-out"):
        sizes = estimate_readiness(counts.positives, counts.negatives, test.unknown)
        return _build_not_ready(low_rate_message, sizes if sizes.state == "needs_labels" else None)
    class_sizes = (
        counts.positives,
        _compute_required_count(counts.tpr),
        counts.negatives,
        _compute_required_count(counts.tnr),
    )
    if shortage := _check_label_counts(*class_sizes, test.unknown, "At its present rates this judge needs"):
        return replace(shortage, reasons=(*shortage.reasons, *_describe_errors(test)))
    rates = _describe_rates(test)
    summary = (
        f"On the held-out split it {' and '.join(rates)}. Allowing for chance, both rates are above {MIN_RATE:.0%}."
    )
    target_notes = (
        [f"It is still short of the {TARGET_RATE:.0%} to aim for."] if min(rates.values()) <= TARGET_RATE else []
    )
    return Readiness("ready", (" ".join([summary, *_describe_errors(test), *target_notes]),))


def _report_no_verdicts(score: SplitMetrics, split: str) -> Readiness:
    reason = (
        f"The judge gave no verdict on the {split} split ({format_count(score.errors, 'error')}), so there is nothing "
        "to score. Retry, or choose another model."
    )
    return Readiness("no_verdicts", (reason,))


def _describe_rates(score: SplitMetrics) -> dict[str, float]:
    """Return TPR and TNR keyed by their description, counting errors as mistakes."""
    counts = score.worst_case
    caught = f"caught {counts.tp:,} of" if score.counts.positives else "gave no verdict on"
    cleared = f"cleared {counts.tn:,} of" if score.counts.negatives else "gave no verdict on"
    rates = {
        f"{caught} {format_count(counts.positives, 'failure')}": counts.tpr,
        f"{cleared} {format_count(counts.negatives, 'clean trace')}": counts.tnr,
    }
    return {description: rate.value for description, rate in rates.items() if rate}


def _describe_errors(score: SplitMetrics) -> list[str]:
    return [f"{format_count(score.errors, 'error')} counted against it here."] if score.errors else []


def _describe_low_rates(score: SplitMetrics, split: str) -> str:
    low_rates = [
        f"{description} ({format_percent(rate)})"
        for description, rate in _describe_rates(score).items()
        if rate <= MIN_RATE
    ]
    advice = f"Both rates must be above {MIN_RATE:.0%}: improve it on the dev split's disagreements."
    return (
        " ".join([f"On the {split} split it {' and '.join(low_rates)}.", *_describe_errors(score), advice])
        if low_rates
        else ""
    )


def _build_not_ready(low_rate_message: str, shortage: Readiness | None) -> Readiness:
    if shortage:
        return replace(shortage, state="not_ready", reasons=(low_rate_message, *shortage.reasons))
    return Readiness("not_ready", (low_rate_message,))


def _compute_required_count(rate: Estimate | None) -> int:
    return (compute_required_sample_size(rate.value, MIN_RATE) or 0) if rate else MIN_CLASS_SIZE


def _check_label_counts(
    positives: int, positives_needed: int, negatives: int, negatives_needed: int, unknown: int, subject: str
) -> Readiness | None:
    classes = ((positives, positives_needed, "failure"), (negatives, negatives_needed, "clean trace"))
    missing_counts = [ceil(max(0, required - actual) / SPLIT_FRACTIONS["test"]) for actual, required, _ in classes]
    deficits = [
        (*kind, missing_count) for kind, missing_count in zip(classes, missing_counts, strict=True) if missing_count
    ]
    reasons, reading_count = [], 0
    if deficits:
        # A class with no labels is counted as having one, which makes `reading_count` a lower bound.
        label_count = max(positives, 1) + max(negatives, 1)
        reading_count = max(
            ceil(missing_count * label_count / max(actual, 1)) for actual, *_, missing_count in deficits
        )
        qualifier = "about" if all(actual for actual, *_ in deficits) else "at least"
        actual_text = " and ".join(format_count(actual, noun) for actual, _, noun, _ in deficits)
        required_text = " and ".join(f"{required:,}" for _, required, _, _ in deficits)
        if len(deficits) == 2 and positives_needed == negatives_needed:
            required_text = f"{positives_needed:,} of each"
        missing_text = " and ".join(
            format_count(missing_count, f"more {noun}") for _, _, noun, missing_count in deficits
        )
        reasons.append(
            f"The held-out split is too small for “ready”: it has {actual_text}. {subject} {required_text} to prove "
            f"that it is above {MIN_RATE:.0%}. Read {qualifier} {format_count(reading_count, 'more conversation')} to "
            f"find {missing_text}, since only some are held out. You need not wait for that to get a failure rate: "
            "an audit in Monitor works with any judge."
        )
    if unknown:
        reasons.append(
            f"The held-out split has {format_count(unknown, 'conversation')} whose label does not say whether this "
            "failure is present. Until those are settled, “clean traces cleared” rests on passes alone."
        )
    return Readiness("needs_labels", tuple(reasons), reading_count) if reasons else None
