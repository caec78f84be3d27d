"""The steps that audits of a project and of files share."""

from collections.abc import Mapping

from traceloupe.audits.audit import Answers, Audit, AuditedJudge
from traceloupe.audits.estimation import TARGET_MARGIN, forecast_answer_count
from traceloupe.audits.rates import MIN_LABEL_COUNT
from traceloupe.audits.sampling import list_reached_items
from traceloupe.judges.judge import Judge

FALLBACK_COUNT = 100
"""Suggested when no number of answers reaches the margin."""


def freeze_judge(judge: Judge) -> AuditedJudge:
    report = judge.validation if judge.validation and judge.validation.fingerprint == judge.fingerprint else None
    return AuditedJudge(
        category=judge.category,
        version=judge.version,
        model="" if judge.check else judge.model,
        fingerprint=judge.fingerprint,
        dev=report.dev.counts if report and report.dev else None,
        test=report.test.counts if report and report.test else None,
    )


def suggest_item_count(
    audit: Audit, answers: Mapping[str, Answers] | None = None, margin: float = TARGET_MARGIN
) -> int:
    """Return how many items to add, so that every category is expected to reach `margin`."""
    shortfalls = [MIN_LABEL_COUNT - len(audit.items), 0]
    for index, category in enumerate(audit.categories):
        category_answers = (answers or {}).get(category.id, {})
        required_count = forecast_answer_count(audit, index, category_answers, margin)
        pending_count = len(audit.items) - len(list_reached_items(audit, category_answers))
        shortfalls.append((FALLBACK_COUNT if required_count is None else required_count) - pending_count)
    return min(max(shortfalls), audit.frame_size - len(audit.items))
