"""The monitor report that the page, the command and the Python API all present."""

from collections.abc import Iterator, Sequence
from itertools import starmap
from typing import Literal, Self

from pydantic import Field

from traceloupe.audits.rates import FailureRate
from traceloupe.formatting import format_count, format_percent
from traceloupe.monitoring.periods import Period
from traceloupe.monitoring.sampling import Sampling
from traceloupe.privacy.redactor import Redactor
from traceloupe.privacy.rules import RedactionRules
from traceloupe.project.summaries import METADATA_PREFIX, NO_VALUE
from traceloupe.records import Document, Record
from traceloupe.spreadsheets import to_csv
from traceloupe.stats.confusion import Confusion
from traceloupe.stats.proportions import Estimate

MAX_INTERVAL_WIDTH = 0.5
"""The point estimate of a wider interval is too uncertain to show as the headline."""


class Rate(Record):
    """The counts and estimates for all judged traffic, one period, or one value of a field."""

    value: str = Field(default="", description="The field's value, or the period's start in UTC.")
    judged: int = Field(description="Conversations with a verdict.")
    flagged: int
    errors: int = Field(description="Further conversations, which got no verdict. The intervals count them both ways.")
    labels: int = Field(description="With none, nothing shows that the judge does as well here as in its validation.")
    flagged_share: Estimate | None
    corrected: Estimate | None = Field(description="The failure rate, allowing for the judge's mistakes.")
    failure_rate: FailureRate | None = Field(
        default=None, description="The rate to quote: from these conversations' own labels, or else `corrected`."
    )

    @property
    def total(self) -> int:
        return self.judged + self.errors

    @property
    def best(self) -> Estimate | None:
        """The failure rate if there is one, and otherwise the flagged share."""
        return self.estimate or self.flagged_share

    @property
    def estimate(self) -> Estimate | None:
        """The failure rate, or None if there is only a flagged share."""
        return self.failure_rate.estimate if self.failure_rate else self.corrected

    @property
    def is_from_labels(self) -> bool:
        """Whether the failure rate comes from labels of these conversations, and not from the judge's validation."""
        return bool(self.failure_rate and self.failure_rate.method != "corrected")

    @property
    def is_inconclusive(self) -> bool:
        """Whether the failure rate's interval is wider than `MAX_INTERVAL_WIDTH`."""
        return bool(self.estimate and self.estimate.high - self.estimate.low > MAX_INTERVAL_WIDTH)

    def format_headline(self) -> str:
        if self.is_inconclusive:
            return "Unclear"
        return format_percent(self.best.value) if self.best else "—"


class CategoryRates(Record):
    category: str
    judge: str = Field(description="Its version, and its model or kind of check.")
    held_out: Confusion | None = Field(description="The counts behind the correction.")
    uncorrected: str = Field(default="", description="Why there are no corrected rates, if there are none.")
    cautions: tuple[str, ...] = ()
    overall: Rate
    error_kinds: dict[str, int] = Field(default_factory=dict)
    period: Period
    over_time: tuple[Rate, ...] = ()
    undated: int = Field(default=0, description="In `overall`, but in no period.")
    by: dict[str, tuple[Rate, ...]] = Field(default_factory=dict, description="By field, the largest group first.")

    @property
    def sentence(self) -> str:
        rate = self.overall
        if rate.failure_rate and rate.is_from_labels and not rate.is_inconclusive:
            return rate.failure_rate.sentence
        if not rate.flagged_share:
            return "No conversation got a verdict."
        flagged = f"flagged {rate.flagged:,} of {rate.judged:,} ({format_percent(rate.flagged_share.value)})"
        if not rate.estimate:
            return f"The judge {flagged}. That is not yet a failure rate, since it includes the judge's mistakes."
        if rate.is_inconclusive:
            return (
                f"The failure rate is not known yet: it could be anywhere from {format_interval(rate.estimate)}. The "
                f"judge {flagged}. To narrow that, audit a sample of these conversations."
            )
        return (
            f"About {format_percent(rate.estimate.value)} of conversations have this failure: very likely between "
            f"{format_percent(rate.estimate.low)} and {format_percent(rate.estimate.high)}. The judge {flagged}, and "
            "the rate allows for its mistakes. " + (rate.failure_rate.basis if rate.failure_rate else "")
        )

    @property
    def error_sentence(self) -> str:
        if not self.overall.errors:
            return ""
        kinds = ", ".join(f"{kind.replace('_', ' ')}: {count:,}" for kind, count in self.error_kinds.items())
        effect = (
            "The overall rate comes from labels, and includes them."
            if self.overall.is_from_labels
            else "Each interval's low end takes them as clean, and its high end as failures."
        )
        return f"{format_count(self.overall.errors, 'conversation')} got no verdict ({kinds}). {effect}"

    def rows(self) -> Iterator[tuple[str, Rate]]:
        """Yield each rate with the name of its breakdown."""
        yield "all", self.overall
        yield from ((self.period, rate) for rate in self.over_time)
        yield from ((field, rate) for field, rates in self.by.items() for rate in rates)


def redact_rates(categories: Sequence[CategoryRates], rules: RedactionRules) -> tuple[CategoryRates, ...]:
    """Return `categories` with PII redacted in category names, field names and field values."""
    # Scan each value with its key, since a key such as `customer_name` marks any value as a name.
    entries = [
        {field.removeprefix(METADATA_PREFIX): [rate.value for rate in rates if rate.value != NO_VALUE]}
        for category_rates in categories
        for field, rates in category_rates.by.items()
    ]
    redactor = Redactor.from_values(rules, entries, [category_rates.category for category_rates in categories])

    def redact_breakdown(field: str, rates: tuple[Rate, ...]) -> tuple[str, tuple[Rate, ...]]:
        key = field.removeprefix(METADATA_PREFIX)
        redacted_rates = (
            rate if rate.value == NO_VALUE else rate.replace(value=redactor.redact_text(rate.value, key))
            for rate in rates
        )
        return field.removesuffix(key) + redactor.redact_text(key), tuple(redacted_rates)

    return tuple(
        category_rates.replace(
            category=redactor.redact_text(category_rates.category),
            by=dict(starmap(redact_breakdown, category_rates.by.items())),
        )
        for category_rates in categories
    )


class Traffic(Record):
    """The population and sample that the rates describe."""

    readable: int = Field(description="Conversations with text, from which the sample was drawn.")
    sampled: int
    without_text: int = Field(description="Left out, since there is nothing to judge.")
    sampling: Sampling
    unread_files: int = Field(default=0, description="Input files that were skipped, cut off or partly unreadable.")

    @property
    def sentence(self) -> str:
        population_text = format_count(self.readable, "conversation")
        sample_text = f"A random sample of {self.sampled:,} of {population_text} (seed {self.sampling.seed})."
        excluded_text = f" Left out: {format_count(self.without_text, 'trace')} with no captured text."
        unread = f" Incomplete: {format_count(self.unread_files, 'file')} could not be read in full."
        scope = sample_text if self.sampled < self.readable else f"All {population_text}."
        return scope + excluded_text * bool(self.without_text) + unread * bool(self.unread_files)


class LimitOutcome(Record):
    """The result of checking a threshold, or the error limit, for one category."""

    category: str
    status: Literal["met", "exceeded", "unchecked"]
    sentence: str


class MonitorReport(Document):
    """Every interval is a 95% interval."""

    format: Literal["traceloupe.monitor"] = "traceloupe.monitor"
    positive: Literal["the failure is present"] = "the failure is present"
    redacted: bool = False
    traffic: Traffic
    categories: tuple[CategoryRates, ...]
    outcomes: tuple[LimitOutcome, ...] = ()

    @property
    def passed(self) -> bool:
        """False too when a threshold could not be checked, there were too many errors, or input went unread."""
        return all(outcome.status == "met" for outcome in self.outcomes)

    def hidden(self, rules: RedactionRules) -> Self:
        if self.redacted or not rules.enabled:
            return self
        categories = redact_rates(self.categories, rules)
        names = {old.category: new.category for old, new in zip(self.categories, categories, strict=True)}
        outcomes = tuple(outcome.replace(category=names[outcome.category]) for outcome in self.outcomes)
        return self.replace(redacted=True, categories=categories, outcomes=outcomes)

    def to_csv(self) -> str:
        estimate_columns = [f"{name}{end}" for name in ("flagged_share", "corrected") for end in ("", "_low", "_high")]
        header = ["category", "by", "value", "judged", "flagged", "errors", "labels", *estimate_columns, "note"]
        header += ["failure_rate", "failure_rate_low", "failure_rate_high", "method", "basis"]
        lines: list[list[object]] = [list(header)]
        for category_rates in self.categories:
            for by, rate in category_rates.rows():
                counts = (rate.judged, rate.flagged, rate.errors, rate.labels)
                notes = (
                    [self.traffic.sentence, category_rates.uncorrected, *category_rates.cautions]
                    if rate is category_rates.overall
                    else []
                )
                notes += ["No labels of its own."] if rate.corrected and not rate.labels else []
                note = " ".join(filter(None, notes))
                lines.append(
                    [
                        category_rates.category,
                        by,
                        rate.value,
                        *counts,
                        *_iter_estimate_cells(rate.flagged_share, rate.corrected),
                        note,
                        *_iter_estimate_cells(rate.estimate),
                        *((rate.failure_rate.method, rate.failure_rate.basis) if rate.failure_rate else ("", "")),
                    ]
                )
        return to_csv(lines)


def _iter_estimate_cells(*estimates: Estimate | None) -> Iterator[float | None]:
    for estimate in estimates:
        yield from (
            (round(figure, 6) for figure in (estimate.value, estimate.low, estimate.high)) if estimate else (None,) * 3
        )


def format_interval(estimate: Estimate | None) -> str:
    return f"{format_percent(estimate.low)} to {format_percent(estimate.high)}" if estimate else ""
