"""One category's results in an audit, as the page, the command and the Python API present them."""

from pydantic import Field

from traceloupe.audits.agreement import describe_drift, estimate_agreement
from traceloupe.audits.audit import Answers, Audit
from traceloupe.audits.estimation import TARGET_MARGIN, count_answers, forecast_answer_count
from traceloupe.audits.rates import FailureRate, build_audit_rate
from traceloupe.records import Record
from traceloupe.stats.proportions import Estimate


class AuditSummary(Record):
    category_id: str
    category: str
    rate: FailureRate
    answered_count: int
    skipped_count: int
    pending_count: int = Field(description="Sampled, and not yet reached.")
    margin: float
    required_count: int | None = Field(description="The forecast of further answers for `margin`; null if none do.")
    tpr: Estimate | None
    tnr: Estimate | None
    drift: str = Field(description="How the judge differs from its validation; empty if it does not.")

    @property
    def forecast_sentence(self) -> str:
        target = f"±{self.margin * 100:g} points"
        if self.required_count is None:
            return f"Reading more will not reach {target}. Answer the skipped ones, or judge more traffic."
        if not self.required_count:
            return f"The interval is within {target}."
        return f"About {self.required_count:,} more for {target}."


def summarize_category(audit: Audit, judge_index: int, answers: Answers, margin: float = TARGET_MARGIN) -> AuditSummary:
    judge, counts = audit.judges[judge_index], count_answers(audit, judge_index, answers)
    agreement = estimate_agreement(audit, judge_index, answers)
    return AuditSummary(
        category_id=judge.category.id,
        category=judge.category.name,
        rate=build_audit_rate([counts]),
        answered_count=counts.answered_count,
        skipped_count=counts.skipped_count,
        pending_count=len(audit.items) - counts.answered_count - counts.skipped_count,
        margin=margin,
        required_count=forecast_answer_count(audit, judge_index, answers, margin),
        tpr=agreement.tpr,
        tnr=agreement.tnr,
        drift=describe_drift(agreement, judge.test),
    )
