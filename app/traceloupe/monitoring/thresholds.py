"""Thresholds and error limits for CI. A limit that cannot be checked never passes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

from traceloupe.audits.rates import MIN_LABEL_COUNT, FailureRate
from traceloupe.errors import InputError
from traceloupe.formatting import format_count, format_percent
from traceloupe.judges.judge import Judge
from traceloupe.monitoring.amounts import parse_fraction
from traceloupe.monitoring.counts import explain_missing_correction
from traceloupe.monitoring.report import CategoryRates, LimitOutcome
from traceloupe.stats.proportions import Estimate

ThresholdMetric = Literal["rate", "corrected", "low", "high", "flagged"]
METRIC_TITLES: dict[ThresholdMetric, str] = {
    "rate": "The failure rate",
    "corrected": "The corrected rate",
    "low": "The low end of the failure rate",
    "high": "The high end of the failure rate",
    "flagged": "The flagged share",
}
ALL_CATEGORIES = ""
MAX_ERRORS = 0.05


@dataclass(frozen=True)
class Limits:
    thresholds: Mapping[str, float] = field(default_factory=dict)
    """Keyed by category name. The `ALL_CATEGORIES` entry is the default."""
    metric: ThresholdMetric = "rate"
    max_errors: int | float = MAX_ERRORS
    """The limit per judge: a count, or a fraction of the sample."""

    def get_threshold(self, category: str) -> float | None:
        limits = {_normalize_name(name): limit for name, limit in self.thresholds.items()}
        return limits.get(_normalize_name(category), limits.get(ALL_CATEGORIES))

    def verify_names(self, category_names: Sequence[str]) -> None:
        """Raise `InputError` for an invalid metric or threshold, or one that matches none of `category_names`."""
        if self.metric not in METRIC_TITLES:
            raise InputError(f"gate_on is {self.metric!r}, but must be one of: {', '.join(get_args(ThresholdMetric))}.")
        names = set(map(_normalize_name, category_names)) | {ALL_CATEGORIES}
        for name, limit in self.thresholds.items():
            if _normalize_name(name) not in names:
                available_names = ", ".join(f"“{category_name}”" for category_name in category_names)
                raise InputError(
                    f"There is a threshold for “{name}”, but no such judge runs. These do: {available_names}."
                )
            if not 0 <= limit <= 1:
                raise InputError(f"A threshold of {limit} is not a share. Give one from 0 to 1, such as 0.05.")

    def verify(self, judges: Sequence[Judge], *, has_labels: bool = False) -> None:
        """Raise `InputError` for limits that could not be checked for `judges`, before any call is made."""
        self.verify_names([judge.category.name for judge in judges])
        needs_correction = self.metric == "corrected" or not (has_labels or self.metric == "flagged")
        for judge in judges:
            has_threshold = self.get_threshold(judge.category.name) is not None
            if needs_correction and has_threshold and (reason := explain_missing_correction(judge)):
                raise InputError(
                    f"The threshold for “{judge.category.name}” cannot be checked, as there will be no corrected "
                    f"rate. {reason} Validate it and export it again, or gate on the flagged share (--gate-on flagged)."
                )

    def check(self, rates: CategoryRates, unread_file_count: int = 0) -> Iterator[LimitOutcome]:
        rate, allowed = rates.overall, self.max_errors
        if not rate.judged:
            yield LimitOutcome(category=rates.category, status="unchecked", sentence="No conversation got a verdict.")
            return
        if unread_file_count:
            sentence = (
                f"{format_count(unread_file_count, 'input file')} could not be read in full, so the rate covers only "
                "part of the traffic. Export again, or remove what cannot be read."
            )
            yield LimitOutcome(category=rates.category, status="unchecked", sentence=sentence)
        elif (limit := self.get_threshold(rates.category)) is not None:
            yield self._check_threshold(rates, limit)
        if rate.errors > (allowed if isinstance(allowed, int) else round(allowed * rate.total, 6)):
            sentence = (
                f"Too many errors: {rate.errors:,} of {format_count(rate.total, 'conversation')} got no verdict, and "
                f"the limit is {f'{allowed:,}' if isinstance(allowed, int) else format_percent(allowed)}. Run again to "
                "retry them."
            )
            yield LimitOutcome(category=rates.category, status="unchecked", sentence=sentence)

    def _check_threshold(self, rates: CategoryRates, limit: float) -> LimitOutcome:
        rate = rates.overall
        if rate.failure_rate and rate.is_from_labels and self.metric not in ("flagged", "corrected"):
            return self.check_labelled_rate(rates.category, rate.failure_rate, limit)
        estimate = rate.flagged_share if self.metric == "flagged" else rate.corrected
        if estimate is None:
            return LimitOutcome(category=rates.category, status="unchecked", sentence=rates.uncorrected)
        if self.metric in ("rate", "corrected") and limit < 1 and (estimate.low, estimate.high) == (0, 1):
            sentence = "The corrected rate could be anywhere from 0% to 100%. Validate the judge on more labels."
            return LimitOutcome(category=rates.category, status="unchecked", sentence=sentence)
        if self.metric in ("low", "high"):
            value = lower_bound = upper_bound = estimate.low if self.metric == "low" else estimate.high
        else:
            error_fraction = rate.errors / rate.total
            value, lower_bound = estimate.value, estimate.value * (1 - error_fraction)
            upper_bound = lower_bound + error_fraction
        cause = f"the {format_count(rate.errors, 'conversation')} with no verdict. Run again to retry them."
        return self._compare(rates.category, Estimate(value, lower_bound, upper_bound), limit, cause)

    def check_labelled_rate(self, category: str, rate: FailureRate, limit: float) -> LimitOutcome:
        """Check a rate that comes from labels or an audit, and is therefore unaffected by the judge's errors."""
        if rate.method != "count" and rate.label_count < MIN_LABEL_COUNT and rate.low < rate.high:
            sentence = f"The rate rests on {rate.label_count} labels, and a threshold needs {MIN_LABEL_COUNT}."
            return LimitOutcome(category=category, status="unchecked", sentence=sentence)
        value = {"low": rate.low, "high": rate.high}.get(self.metric, rate.value)
        bounds = rate.value_range if self.metric == "rate" else (value, value)
        return self._compare(category, Estimate(value, *bounds), limit, "the skipped or unknown labels. Answer them.")

    def _compare(self, category: str, estimate: Estimate, limit: float, cause: str) -> LimitOutcome:
        """Compare with `limit`. The bounds of `estimate` are the values that the missing data, `cause`, could give."""
        value, lower_bound, upper_bound = estimate.value, estimate.low, estimate.high
        value_text, threshold_text = (
            f"{METRIC_TITLES[self.metric]}, {_format_distinct_percent(value, limit)},",
            f"the threshold of {limit * 100:g}%",
        )
        if round(lower_bound, 9) > limit:
            return LimitOutcome(
                category=category, status="exceeded", sentence=f"{value_text} is above {threshold_text}."
            )
        if round(upper_bound, 9) <= limit:
            return LimitOutcome(category=category, status="met", sentence=f"{value_text} is within {threshold_text}.")
        sentence = f"{value_text} could lie on either side of {threshold_text}, depending on {cause}"
        return LimitOutcome(category=category, status="unchecked", sentence=sentence)


def parse_thresholds(texts: Sequence[str]) -> dict[str, float]:
    """Parse `texts` of the form "5%" or "Category=5%" into thresholds by category name."""
    parts = (text.rpartition("=") for text in texts)
    return {name.strip(): parse_fraction(fraction, "a threshold") for name, _, fraction in parts}


def _normalize_name(name: str) -> str:
    return " ".join(name.split()).casefold()


def _format_distinct_percent(value: float, limit: float) -> str:
    """Format `value` as a percentage with enough digits to distinguish it from `limit`."""
    digits = next((n for n in range(1, 6) if f"{value:.{n}%}" != f"{limit:.{n}%}"), 1)
    return f"{value:.{digits}%}"
