"""Counts one judge's verdicts overall, by hour and by field.

Without labels or audits, memory is proportional to the number of groups.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from dataclasses import field as dataclass_field

from traceloupe.audits.rates import (
    MIN_LABEL_COUNT,
    JudgedSample,
    RateEvidence,
    build_corrected_rate,
    estimate_failure_rate,
)
from traceloupe.coding.taxonomy import Category, get_category_label
from traceloupe.formatting import format_count
from traceloupe.judges.judge import Judge
from traceloupe.judges.readiness import determine_readiness
from traceloupe.judges.verdicts import Verdict
from traceloupe.monitoring.periods import Period, format_period_key, select_period, to_epoch_hour
from traceloupe.monitoring.report import CategoryRates, Rate
from traceloupe.project.summaries import ConversationSummary, create_field_getter, format_field_title
from traceloupe.review.labels import Label
from traceloupe.stats.confusion import Confusion
from traceloupe.stats.correction import UncorrectableError, estimate_corrected_rate, estimate_rate_with_errors
from traceloupe.stats.proportions import Estimate, compute_wilson_bounds

NOT_VALIDATED_MESSAGE = "The judge has not been scored on held-out labels."
JUDGE_CHANGED_MESSAGE = (
    "The judge runs with another model, provider, redaction or prompt than the one that was validated."
)


@dataclass(slots=True)
class OutcomeCounts:
    present: int = 0
    absent: int = 0
    errors: int = 0
    labels: int = 0
    ids: list[str] = dataclass_field(default_factory=list)
    """The group's conversations, sampled or not. Empty when there are no labels or audits."""

    @property
    def total(self) -> int:
        return self.present + self.absent + self.errors

    def add(self, other: OutcomeCounts) -> None:
        self.present += other.present
        self.absent += other.absent
        self.errors += other.errors
        self.labels += other.labels
        self.ids += other.ids

    def compute_rate(self, held_out: Confusion | None, value: str = "", evidence: RateEvidence | None = None) -> Rate:
        judged, flagged_fraction = self.present + self.absent, None
        if judged:
            low = compute_wilson_bounds(self.present / self.total, self.total)[0]
            high = compute_wilson_bounds((self.present + self.errors) / self.total, self.total)[1]
            flagged_fraction = Estimate(self.present / judged, low, high)
        corrected = estimate_rate_with_errors(self.present, judged, self.errors, held_out) if held_out else None
        sample = JudgedSample(
            {"present": self.present, "absent": self.absent, "error": self.errors},
            corrected,
            held_out.total if held_out else 0,
        )
        return Rate(
            value=value,
            judged=judged,
            flagged=self.present,
            errors=self.errors,
            labels=self.labels,
            flagged_share=flagged_fraction,
            corrected=corrected,
            failure_rate=estimate_failure_rate(evidence, self.ids, sample)
            if evidence and self.ids
            else build_corrected_rate(sample),
        )


_OUTCOME_INCREMENTS = {
    "present": OutcomeCounts(present=1),
    "absent": OutcomeCounts(absent=1),
    "error": OutcomeCounts(errors=1),
}


def explain_missing_correction(judge: Judge) -> str:
    """Return why the flagged rate of `judge` cannot be corrected, or "" if it can."""
    if judge.held_out is None:
        return JUDGE_CHANGED_MESSAGE if judge.validation and judge.validation.test else NOT_VALIDATED_MESSAGE
    try:
        estimate_corrected_rate(0, 0, judge.held_out.counts)
    except UncorrectableError as error:
        return str(error)
    return ""


def list_field_texts(row: ConversationSummary, fields: Iterable[str]) -> list[str]:
    """Return the text that a report by `fields` would quote from `row`."""
    return [f"{format_field_title(field)}\n{value}" for field in fields for value in create_field_getter(field)(row)]


def select_unbiased_label_ids(labels: Mapping[str, Label], category: Category) -> set[str]:
    """Return the ids with ground truth for `category`, except judge-picked ones, which hide false negatives."""
    return {
        key
        for key, label in labels.items()
        if label.picked_by != "judge" and get_category_label(label, category) is not None
    }


class VerdictCounter:
    def __init__(self, judge: Judge, fields: Sequence[str] = ()) -> None:
        self.judge = judge
        self._readers = {field: create_field_getter(field) for field in fields}
        self._hours: defaultdict[int | None, OutcomeCounts] = defaultdict(OutcomeCounts)
        self._groups: dict[str, defaultdict[str, OutcomeCounts]] = {
            field: defaultdict(OutcomeCounts) for field in fields
        }
        self._error_kinds: Counter[str] = Counter()
        self._evidence: RateEvidence | None = None

    def add(self, row: ConversationSummary, verdict: Verdict) -> None:
        self._increment_groups(row, _OUTCOME_INCREMENTS[verdict.outcome])
        if verdict.outcome == "error":
            self._error_kinds[verdict.error or "error"] += 1

    def set_evidence(self, evidence: RateEvidence, population: Iterable[ConversationSummary]) -> None:
        """Use the labels and audits in `evidence` for the groups of `population`, which includes unsampled rows."""
        if evidence.is_empty:
            return
        self._evidence = evidence
        labelled_ids = select_unbiased_label_ids(evidence.labels, evidence.category).union(
            key for _, answers in evidence.audits for key, present in answers.items() if present is not None
        )
        for row in population:
            self._increment_groups(row, OutcomeCounts(labels=int(row.id in labelled_ids), ids=[row.id]))

    def _increment_groups(self, row: ConversationSummary, increment: OutcomeCounts) -> None:
        self._hours[to_epoch_hour(row.started_at)].add(increment)
        for field, read in self._readers.items():
            for value in read(row):
                self._groups[field][value].add(increment)

    def compute_rates(self, period: Period | None = None, stale_reason: str = "") -> CategoryRates:
        """Return the rates. `stale_reason` overrides the generic explanation for missing held-out metrics."""
        judge = self.judge
        uncorrected = (stale_reason if judge.held_out is None else "") or explain_missing_correction(judge)
        held_out = judge.held_out.counts if judge.held_out and not uncorrected else None
        dated = {hour: counts for hour, counts in self._hours.items() if hour is not None}
        period = period or select_period({hour: counts.total for hour, counts in dated.items() if counts.total})
        total_counts = OutcomeCounts()
        for counts in self._hours.values():
            total_counts.add(counts)
        periods: defaultdict[str, OutcomeCounts] = defaultdict(OutcomeCounts)
        for hour in sorted(dated):
            periods[format_period_key(hour, period)].add(dated[hour])

        def list_rates(groups: Iterable[tuple[str, OutcomeCounts]]) -> tuple[Rate, ...]:
            rates = (counts.compute_rate(held_out, value, self._evidence) for value, counts in groups if counts.total)
            return tuple(map(_drop_sparse_estimate, rates))

        overall = total_counts.compute_rate(held_out, evidence=self._evidence)
        return CategoryRates(
            category=judge.category.name,
            judge=f"version {judge.version}, {'a code check' if judge.check else judge.model}",
            held_out=held_out,
            uncorrected=uncorrected,
            cautions=tuple(_iter_cautions(judge, overall)) if held_out and not overall.is_from_labels else (),
            overall=overall,
            error_kinds=dict(self._error_kinds.most_common()),
            period=period,
            over_time=list_rates(periods.items()),
            undated=total_counts.total - sum(counts.total for counts in dated.values()),
            by={
                field: list_rates(sorted(groups.items(), key=lambda group: (-group[1].total, group[0])))
                for field, groups in self._groups.items()
            },
        )


def _drop_sparse_estimate(rate: Rate) -> Rate:
    """Return `rate` without an estimate from a few labels, which would put noise in a chart of groups."""
    estimate = rate.failure_rate
    is_sparse = estimate and estimate.method not in ("count", "corrected") and estimate.label_count < MIN_LABEL_COUNT
    return rate.replace(failure_rate=None) if is_sparse else rate


def _iter_cautions(judge: Judge, overall: Rate) -> Iterable[str]:
    score = judge.held_out
    if score and determine_readiness(score).state != "ready":
        counts = score.counts
        unknown_note = f", and {format_count(score.unknown, 'label')} there cannot say which" if score.unknown else ""
        yield (
            f"This judge is not ready. On held-out labels it caught {counts.tp:,} of "
            f"{format_count(counts.positives, 'failure')} and cleared {counts.tn:,} of "
            f"{format_count(counts.negatives, 'clean trace')}{unknown_note}."
        )
    # The whole interval is outside [0, 1], and clipping it would imply certainty.
    if overall.corrected and overall.corrected.low == overall.corrected.high:
        comparison = (
            "fewer than its false alarms alone would give" if not overall.corrected.high else "more than it can catch"
        )
        yield (
            f"The judge flags {comparison}, so its validation may not carry over. Label some of this traffic to find "
            "out."
        )
