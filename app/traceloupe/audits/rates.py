"""The one failure rate of a set of conversations. The sampling design selects the estimator, never the result."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from pydantic import Field

from traceloupe.audits.audit import Answers, Audit
from traceloupe.audits.estimation import AuditCounts, count_answers
from traceloupe.coding.analysis import REPRESENTATIVE_METHODS
from traceloupe.coding.taxonomy import Category, get_category_label
from traceloupe.formatting import format_count, format_percent
from traceloupe.records import Record
from traceloupe.review.labels import Label
from traceloupe.stats.proportions import Estimate, clip
from traceloupe.stats.stratified import StratumCounts, compute_value_range, estimate_stratified_rate

MIN_LABEL_COUNT = 20
"""With fewer labels, a design is used only if no later one applies."""
MAX_UNAUDITED_FRACTION = 0.05
"""Audits still give the rate if this fraction of the traffic was added later. The interval counts it both ways."""

RateMethod = Literal["count", "audit", "post_stratified", "labels", "corrected"]


class FailureRate(Record):
    """A failure rate with its 95% interval."""

    value: float
    low: float
    high: float
    method: RateMethod
    label_count: int = Field(description="The labels of these conversations that the estimate uses.")
    basis: str = Field(description="A sentence on what the rate rests on.")
    value_range: tuple[float, float] = Field(
        description="The estimate with every skipped or unknown label as clean, and as a failure."
    )

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.value, self.low, self.high)

    @property
    def sentence(self) -> str:
        value, low, high = map(format_percent, (self.value, self.low, self.high))
        if self.low == self.high:
            return f"{value} of these conversations have this failure. {self.basis}"
        return f"About {value} of conversations have this failure: very likely between {low} and {high}. {self.basis}"


@dataclass(frozen=True)
class RateEvidence:
    """What is known about one category, by conversation id."""

    category: Category
    labels: Mapping[str, Label] = field(default_factory=dict)
    audits: Sequence[tuple[Audit, Answers]] = ()
    """Newest first, each with its answers for `category`."""
    outcomes: Mapping[str, str] = field(default_factory=dict)
    """The judge's outcomes on the labelled conversations that it was not tuned on."""

    @property
    def is_empty(self) -> bool:
        return not (self.labels or self.audits)


@dataclass(frozen=True)
class JudgedSample:
    """A judge's results on a random sample of the conversations, or on all."""

    outcome_counts: Mapping[str, int]
    corrected: Estimate | None
    held_out_count: int = 0


def estimate_failure_rate(
    evidence: RateEvidence, conversation_ids: Collection[str], judged: JudgedSample | None = None
) -> FailureRate | None:
    """Return the rate among `conversation_ids`, or None if nothing supports one.

    The order of preference is a count, audits, post-stratified random labels, random labels alone, and Rogan-Gladen.
    """
    scope = set(conversation_ids)
    labels = {key: label for key in scope if (label := evidence.labels.get(key)) and (label.verdict or label.disputed)}
    truth = {key: get_category_label(label, evidence.category) for key, label in labels.items()}
    random_truth = {key: truth[key] for key, label in labels.items() if label.picked_by in REPRESENTATIVE_METHODS}
    for _, answers in reversed(evidence.audits):
        truth |= {key: present for key, present in answers.items() if present is not None and key in scope}
    totals = Counter(truth.values())
    audited = _estimate_from_audits(evidence, scope, truth)
    if scope and len(truth) == len(scope) and not (totals[None] and audited):
        return _count_failures(totals)

    caveat = " Labels given in queue order count as random." * any(
        labels[key].picked_by == "queue" for key in random_truth
    )
    post_stratified = judged and _post_stratify(random_truth, evidence.outcomes, judged, len(scope), caveat)
    candidates = [
        rate for rate in (audited, post_stratified, _estimate_from_labels(random_truth, len(scope), caveat)) if rate
    ]
    rate = (
        next((rate for rate in candidates if rate.label_count >= MIN_LABEL_COUNT), None)
        or (judged and build_corrected_rate(judged))
        or max(candidates, key=lambda rate: rate.label_count, default=None)
    )
    if not rate or not scope:
        return None
    # However they were selected, the labels prove bounds that no estimate may contradict.
    bounds = (totals[True] / len(scope), 1 - totals[False] / len(scope))
    value, low, high, *value_range = (clip(x, *bounds) for x in (rate.value, rate.low, rate.high, *rate.value_range))
    return rate.replace(value=value, low=low, high=high, value_range=tuple(value_range))


def build_corrected_rate(judged: JudgedSample) -> FailureRate | None:
    if not judged.corrected:
        return None
    basis = (
        f"It rests on the judge's verdicts, corrected with {format_count(judged.held_out_count, 'held-out label')}, "
        "and assumes that the judge does as well on these conversations."
    )
    return _build_rate(judged.corrected, "corrected", 0, basis)


def build_audit_rate(audit_counts: Sequence[AuditCounts], unaudited_count: int = 0) -> FailureRate:
    """Return the rate over the disjoint populations of `audit_counts` and `unaudited_count` other conversations."""
    strata = [stratum for counts in audit_counts for stratum in counts.strata]
    size = sum(stratum.size for stratum in strata)
    judged_fraction = min(counts.judged_count / sum(s.size for s in counts.strata) for counts in audit_counts)
    unaudited = StratumCounts(unaudited_count, default_rate=sum(s.size * s.rate for s in strata) / size)
    estimate = estimate_stratified_rate([*strata, unaudited], judged_fraction * (size + unaudited_count))
    answered_count = sum(counts.answered_count for counts in audit_counts)
    basis = f"It rests on an audit: {format_count(answered_count, 'conversation')} drawn at random and read blind"
    if known_count := sum(counts.known_count for counts in audit_counts):
        basis += f", and {format_count(known_count, 'earlier label')}"
    basis += "."
    if skipped_count := sum(counts.skipped_count for counts in audit_counts):
        basis += f" The interval allows for {skipped_count:,} skipped."
    if unaudited_count:
        basis += f" The interval allows for {unaudited_count:,} outside the audit."
    return _build_rate(estimate, "audit", answered_count, basis, compute_value_range([*strata, unaudited]))


def _estimate_from_audits(evidence: RateEvidence, scope: set[str], truth: Answers) -> FailureRate | None:
    """Estimate each conversation's share from the newest audit that covers it, preferring those with enough answers."""
    remaining, audit_counts = set(scope), []
    for audit, answers in sorted(evidence.audits, key=lambda pair: len(pair[1]) < MIN_LABEL_COUNT):
        if remaining.isdisjoint(answers):
            continue
        index = audit.get_judge_index(evidence.category.id)
        # A label that was corrected after the draw replaces the recorded one.
        corrected_labels = {
            key: (bool(truth[key]),) * len(audit.judges) for key in audit.known if truth.get(key) is not None
        }
        counts = count_answers(audit.replace(known=audit.known | corrected_labels), index, answers, remaining)
        if counts.answered_count:
            audit_counts.append(counts)
            remaining.difference_update(audit.known, audit.unjudged_ids, *(s.list_ids() for s in audit.strata))
    if not audit_counts or len(remaining) > MAX_UNAUDITED_FRACTION * len(scope):
        return None
    return build_audit_rate(audit_counts, len(remaining))


def _count_failures(totals: Counter[bool | None]) -> FailureRate:
    size = totals.total()
    estimate = Estimate(totals[True] / size, totals[True] / size, (totals[True] + totals[None]) / size)
    basis = f"It is a count: {totals[True]:,} of {format_count(size, 'conversation')}, all labelled."
    return _build_rate(estimate, "count", size, basis + _describe_unknown(totals[None]), (estimate.low, estimate.high))


def _post_stratify(
    truth: Answers, outcomes: Mapping[str, str], judged: JudgedSample, size: int, caveat: str
) -> FailureRate | None:
    judged_count = sum(judged.outcome_counts.values())
    values = {
        outcome: [present for key, present in truth.items() if outcomes.get(key) == outcome]
        for outcome, count in judged.outcome_counts.items()
        if count
    }
    label_count = sum(map(len, values.values()))
    if not label_count:
        return None
    # A stratum without labels would add its whole weight to the interval, so it is collapsed into the largest one.
    sizes = Counter({outcome: judged.outcome_counts[outcome] for outcome in values if values[outcome]})
    sizes[max(sizes, key=sizes.__getitem__)] += sum(
        judged.outcome_counts[outcome] for outcome in values if not values[outcome]
    )
    strata = [(count * size / judged_count, values[outcome]) for outcome, count in sizes.items()]
    basis = (
        f"It rests on {format_count(label_count, 'random label')} that the judge was not tuned on, weighted by its "
        f"verdicts on {format_count(judged_count, 'conversation')}.{caveat}"
    )
    return _estimate_labelled_strata(strata, judged_count, "post_stratified", basis)


def _estimate_from_labels(truth: Answers, size: int, caveat: str) -> FailureRate | None:
    if not truth:
        return None
    basis = (
        f"It rests on {format_count(len(truth), 'random label')} among {format_count(size, 'conversation')}.{caveat}"
    )
    return _estimate_labelled_strata([(size, list(truth.values()))], None, "labels", basis)


def _estimate_labelled_strata(
    strata: Sequence[tuple[float, list[bool | None]]], judged_count: int | None, method: RateMethod, basis: str
) -> FailureRate:
    """Unknown labels stay in the denominator: they are failures of some kind, so they are not missing at random."""
    counts = [StratumCounts(size, len(values), values.count(True), values.count(None)) for size, values in strata]
    value = estimate_stratified_rate([replace(stratum, unknown=0) for stratum in counts], judged_count).value
    estimate = replace(estimate_stratified_rate(counts, judged_count), value=value)
    basis += _describe_unknown(sum(values.count(None) for _, values in strata))
    return _build_rate(estimate, method, sum(len(values) for _, values in strata), basis, compute_value_range(counts))


def _describe_unknown(count: int) -> str:
    return f" The interval allows for {format_count(count, 'label')} that cannot say." if count else ""


def _build_rate(
    estimate: Estimate, method: RateMethod, label_count: int, basis: str, value_range: tuple[float, float] | None = None
) -> FailureRate:
    return FailureRate(
        value=estimate.value,
        low=estimate.low,
        high=estimate.high,
        method=method,
        label_count=label_count,
        basis=basis,
        value_range=value_range or (estimate.value, estimate.value),
    )
