"""Comparison of two judge versions or models on the dev split."""

from dataclasses import dataclass
from datetime import datetime

from traceloupe.judges.ground_truth import SplitLabels
from traceloupe.judges.metrics import SplitMetrics
from traceloupe.judges.validation import Validation, get_stored_verdicts
from traceloupe.judges.verdicts import Verdict
from traceloupe.project.project import Project


@dataclass(frozen=True)
class VerdictChange:
    present: bool
    before: Verdict
    after: Verdict

    @property
    def is_fix(self) -> bool:
        return self.after.agrees(self.present)

    @property
    def is_regression(self) -> bool:
        return self.before.agrees(self.present)


@dataclass(frozen=True)
class JudgeComparison:
    """Metrics on the conversations that both judges evaluated, against the current labels."""

    before: SplitMetrics
    after: SplitMetrics
    verdict_changes: list[VerdictChange]


def compare_validations(
    project: Project, dev_labels: SplitLabels, before: Validation, after: Validation
) -> JudgeComparison:
    old, new = (
        get_stored_verdicts(project, validation.fingerprint, list(dev_labels.present)) for validation in (before, after)
    )
    common_ids = [conversation_id for conversation_id in old if conversation_id in new]

    def compute_metrics(verdicts: dict[str, Verdict], scored_at: datetime) -> SplitMetrics:
        return SplitMetrics.from_verdicts(
            ((dev_labels.present[conversation_id], verdicts[conversation_id]) for conversation_id in common_ids),
            len(dev_labels.unknown_ids),
            scored_at,
        )

    verdict_changes = [
        VerdictChange(dev_labels.present[conversation_id], old[conversation_id], new[conversation_id])
        for conversation_id in common_ids
        if old[conversation_id].outcome != new[conversation_id].outcome
    ]
    return JudgeComparison(
        compute_metrics(old, before.score.scored_at),
        compute_metrics(new, after.score.scored_at),
        sorted(verdict_changes, key=lambda change: not change.is_regression),
    )
