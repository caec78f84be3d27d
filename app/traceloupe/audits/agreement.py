"""The frozen judge's TPR and TNR on an audit's weighted answers, and their drift from its validation."""

from collections import Counter
from dataclasses import dataclass
from math import hypot, inf, sqrt

from traceloupe.audits.audit import CLEAR, FLAGGED, Answers, Audit, get_answers, list_audits
from traceloupe.audits.sampling import list_reached_items
from traceloupe.formatting import format_percent
from traceloupe.project.project import Project
from traceloupe.stats.confusion import Confusion
from traceloupe.stats.proportions import Estimate, Z, compute_required_sample_size
from traceloupe.stats.stratified import StratumCounts, estimate_stratified_rate

DRIFT_Z = 2.241403
"""Two-sided 5%, shared between the tests of TPR and TNR."""


@dataclass(frozen=True)
class AuditAgreement:
    tpr: Estimate | None
    tnr: Estimate | None
    effective_counts: Confusion
    """The unweighted counts that have the same rates and lower bounds, for pooling with the test split."""


def estimate_agreement(audit: Audit, judge_index: int, answers: Answers) -> AuditAgreement:
    """Weight each answer by its stratum. Conversations that the judge was tuned on, and its errors, are excluded."""
    tuning_ids = set(audit.tuning_ids)
    codes_by_id = {
        conversation_id: codes[judge_index]
        for stratum in audit.strata
        for codes, ids in stratum.verdicts.items()
        for conversation_id in ids
    }
    reached = [item for item in list_reached_items(audit, answers) if item.conversation_id not in tuning_ids]
    sampled_counts = Counter(item.stratum for item in reached)
    cells = Counter(
        (item.stratum, codes_by_id[item.conversation_id], answers.get(item.conversation_id)) for item in reached
    )

    def estimate_total(code: str, present: bool) -> Estimate:
        strata = [
            StratumCounts(stratum.size, sampled_counts[i], cells[i, code, present], cells[i, code, None], 0)
            for i, stratum in enumerate(audit.strata)
            if any(codes[judge_index] == code for codes in stratum.verdicts)
        ]
        size = sum(stratum.size for stratum in strata)
        rate = estimate_stratified_rate(strata) if strata else Estimate(0, 0, 0)
        return Estimate(rate.value * size, rate.low * size, rate.high * size)

    def estimate_class(present: bool) -> tuple[Estimate | None, int, int]:
        correct_code, incorrect_code = (FLAGGED, CLEAR) if present else (CLEAR, FLAGGED)
        rate = _estimate_fraction(estimate_total(correct_code, present), estimate_total(incorrect_code, present))
        if rate is None:
            return None, 0, 0
        label_count = sum(
            count for (_, code, answer), count in cells.items() if answer is present and code in (FLAGGED, CLEAR)
        )
        # Invert the bound on the side that has one, so that the effective size never overstates the evidence.
        value, bound = (rate.value, rate.low) if rate.value else (1, 1 - rate.high)
        required_count = compute_required_sample_size(value, bound)
        size = label_count if required_count is None else min(label_count, required_count)
        return rate, round(rate.value * size), size - round(rate.value * size)

    (tpr, tp, fn), (tnr, tn, fp) = estimate_class(True), estimate_class(False)
    return AuditAgreement(tpr, tnr, Confusion(tp=tp, fn=fn, fp=fp, tn=tn))


def _estimate_fraction(part: Estimate, rest: Estimate) -> Estimate | None:
    """Return part / (part + rest) for two independent totals."""
    if not part.value + rest.value:
        return None
    low, high = 1 / (1 + _compute_max_ratio(rest, part)), 1 - 1 / (1 + _compute_max_ratio(part, rest))
    value = part.value / (part.value + rest.value)
    return Estimate(value, min(low, value), max(high, value))


def _compute_max_ratio(numerator: Estimate, denominator: Estimate) -> float:
    """Return the upper bound of the ratio, by Donner and Zou's MOVER for ratios."""
    divisor = denominator.low * (2 * denominator.value - denominator.low)
    if divisor <= 0:
        return inf
    product = numerator.value * denominator.value
    return (
        product + sqrt(max(product**2 - divisor * numerator.high * (2 * numerator.value - numerator.high), 0))
    ) / divisor


def describe_drift(agreement: AuditAgreement, validation: Confusion | None) -> str:
    """Return how the audited TPR and TNR differ from `validation` beyond chance, or "" if they do not."""
    if validation is None:
        return ""
    comparisons = (
        ("catches {} of failures", agreement.tpr, validation.tpr),
        ("clears {} of clean conversations", agreement.tnr, validation.tnr),
    )
    changes = [
        f"{template.format(format_percent(audited.value))} here, against {format_percent(validated.value)} then"
        for template, audited, validated in comparisons
        if audited and validated and (_is_clearly_higher(audited, validated) or _is_clearly_higher(validated, audited))
    ]
    return f"The judge has drifted since its validation: it {', and '.join(changes)}." if changes else ""


def _is_clearly_higher(first: Estimate, second: Estimate) -> bool:
    return first.value - second.value > DRIFT_Z / Z * hypot(first.value - first.low, second.high - second.value)


def pool_audited_counts(project: Project, category_id: str, fingerprint: str) -> Confusion | None:
    """Return the sum of the effective counts over the audits of the judge with `fingerprint`, or None without any."""
    pooled = Confusion()
    for audit in list_audits(project, category_id):
        index = audit.get_judge_index(category_id)
        if audit.judges[index].fingerprint == fingerprint:
            pooled += estimate_agreement(audit, index, get_answers(project, audit)[category_id]).effective_counts
    return pooled if pooled.total else None
