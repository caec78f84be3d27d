"""An audit's failure rate, and the forecast of how further answers will narrow its interval."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import chain, islice

from traceloupe.audits.audit import Answers, Audit
from traceloupe.audits.sampling import iter_next_strata, list_reached_items
from traceloupe.errors import InputError
from traceloupe.stats.proportions import Estimate
from traceloupe.stats.stratified import StratumCounts, estimate_stratified_rate

TARGET_MARGIN = 0.05
MAX_FORECAST_COUNT = 5000
FORECAST_PRIOR_WEIGHT = 20
"""A forecast gives a stratum's expected rate the weight of this many answers."""


@dataclass(frozen=True)
class AuditCounts:
    """One category's counts in an audit. Stratum sizes are scaled up to include the unjudged conversations."""

    strata: list[StratumCounts]
    """The audit's strata, then the conversations that were labelled before the draw."""
    judged_count: int

    @property
    def answered_count(self) -> int:
        return int(sum(stratum.sampled - stratum.unknown for stratum in self.strata[:-1]))

    @property
    def skipped_count(self) -> int:
        return int(sum(stratum.unknown for stratum in self.strata))

    @property
    def known_count(self) -> int:
        return int(self.strata[-1].sampled)

    def estimate_rate(self) -> Estimate:
        return estimate_stratified_rate(self.strata, self.judged_count)


def count_answers(audit: Audit, judge_index: int, answers: Answers, scope: set[str] | None = None) -> AuditCounts:
    """Count `answers` by stratum, over the conversation ids in `scope` or the whole population."""

    def count_in_scope(ids: Iterable[str]) -> int:
        return len(scope.intersection(ids)) if scope is not None else 0

    outcomes = Counter(
        (item.stratum, answers.get(item.conversation_id))
        for item in list_reached_items(audit, answers)
        if scope is None or item.conversation_id in scope
    )
    known = [values[judge_index] for key, values in audit.known.items() if scope is None or key in scope]
    sizes = [stratum.size if scope is None else count_in_scope(stratum.list_ids()) for stratum in audit.strata]
    judged_count = sum(sizes) + len(known)
    unjudged_count = len(audit.unjudged_ids) if scope is None else count_in_scope(audit.unjudged_ids)
    scale = 1 + unjudged_count / judged_count if judged_count else 0
    strata = [
        StratumCounts(
            size=sizes[index] * scale,
            sampled=outcomes[index, True] + outcomes[index, False] + outcomes[index, None],
            failures=outcomes[index, True],
            unknown=outcomes[index, None],
            default_rate=stratum.expected_rates[judge_index],
        )
        for index, stratum in enumerate(audit.strata)
    ]
    return AuditCounts([*strata, StratumCounts(len(known) * scale, len(known), sum(known))], judged_count)


def estimate_audit_rate(audit: Audit, judge_index: int, answers: Answers) -> Estimate:
    return count_answers(audit, judge_index, answers).estimate_rate()


def create_width_forecast(audit: Audit, judge_index: int, answers: Answers) -> tuple[Callable[[int], float], int]:
    """Return the expected interval width as a function of the number of further answers, and that number's maximum."""
    counts = count_answers(audit, judge_index, answers)
    reached_ids = {item.conversation_id for item in list_reached_items(audit, answers)}
    pending_strata = (item.stratum for item in audit.items if item.conversation_id not in reached_ids)
    next_strata = list(islice(chain(pending_strata, iter_next_strata(audit)), MAX_FORECAST_COUNT))

    def add_expected_answers(stratum: StratumCounts, added_count: int) -> StratumCounts:
        rate = (stratum.failures + FORECAST_PRIOR_WEIGHT * stratum.default_rate) / (
            stratum.sampled - stratum.unknown + FORECAST_PRIOR_WEIGHT
        )
        return replace(stratum, sampled=stratum.sampled + added_count, failures=stratum.failures + added_count * rate)

    def estimate_width(answer_count: int) -> float:
        added_counts = Counter(next_strata[:answer_count])
        strata = [add_expected_answers(stratum, added_counts[index]) for index, stratum in enumerate(counts.strata)]
        estimate = estimate_stratified_rate(strata, counts.judged_count)
        return estimate.high - estimate.low

    return estimate_width, len(next_strata)


def forecast_answer_count(
    audit: Audit, judge_index: int, answers: Answers, margin: float = TARGET_MARGIN
) -> int | None:
    """Return about how many more answers give a half-width of `margin`, or None if reading alone cannot."""
    if not 0 < margin < 0.5:
        raise InputError(f"margin is {margin}, but must be between 0 and 0.5, such as 0.05 for ±5 points.")
    estimate_width, max_count = create_width_forecast(audit, judge_index, answers)

    def is_sufficient(count: int) -> bool:
        return round(estimate_width(count), 9) <= 2 * margin

    if is_sufficient(0):
        return 0
    count = bisect_left(range(max_count + 1), True, key=is_sufficient)
    return count if count <= max_count else None


def list_widths(audit: Audit, judge_index: int, answers: Answers, max_points: int = 40) -> list[tuple[int, float]]:
    """Return pairs of the number of conversations read and the interval's width at that point."""
    ids = [item.conversation_id for item in audit.items if item.conversation_id in answers]
    estimates = {
        count: estimate_audit_rate(audit, judge_index, {key: answers[key] for key in ids[:count]})
        for count in (*range(0, len(ids), len(ids) // max_points + 1), len(ids))
    }
    return [(count, estimate.high - estimate.low) for count, estimate in estimates.items()]
