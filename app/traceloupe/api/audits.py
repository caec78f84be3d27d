"""Audits: a failure rate from a small stratified sample that a person labels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from traceloupe.api.common import File, log_notice, read_file, write_file
from traceloupe.api.judging import to_judge_list
from traceloupe.audits.audit import AuditAnswer, AuditItem
from traceloupe.audits.estimation import TARGET_MARGIN, count_answers
from traceloupe.audits.files import AuditFile
from traceloupe.audits.rates import FailureRate, build_audit_rate
from traceloupe.audits.sampling import assign_reviewers
from traceloupe.audits.summary import AuditSummary, summarize_category
from traceloupe.errors import InputError
from traceloupe.monitoring.sampling import Sampling
from traceloupe.native.event_loop import run_sync
from traceloupe.native.judges import BoundJudge, plan_stream_run
from traceloupe.records import read_document
from traceloupe.services.audits.streams import draw_audit, extend_audit_file
from traceloupe.traces.conversation import Conversation

type Labels = Mapping[str, bool | None]


@dataclass(frozen=True, repr=False)
class Audit:
    """An immutable audit. Its methods take `labels`, which map an id to True for a failure, False, or None for a skip.

    They add to the answers that the audit holds, and ids outside the sample are ignored. `category` is a name, and is
    required only when the audit has several.
    """

    file: AuditFile

    def __repr__(self) -> str:
        return f"<Audit of {len(self.items):,} of {self.file.audit.population_size:,} conversations>"

    @property
    def conversation_ids(self) -> list[str]:
        """The sample in reading order. You may stop anywhere, but an id that you pass over counts as skipped."""
        return self.file.audit.conversation_ids

    @property
    def items(self) -> tuple[AuditItem, ...]:
        """The sample, with each conversation's selection `probability` and assigned `reviewer`."""
        return self.file.audit.items

    def estimate_rate(self, labels: Labels | None = None, *, category: str | None = None) -> FailureRate:
        """Return the failure rate as `value`, with its 95% interval from `low` to `high`."""
        return build_audit_rate([count_answers(self.file.audit, *self._resolve_labels(labels, category))])

    def summarize(
        self, labels: Labels | None = None, *, category: str | None = None, margin: float = TARGET_MARGIN
    ) -> AuditSummary:
        """Return the rate, the forecast of further labels for ±`margin`, and the judge's TPR, TNR and drift."""
        return summarize_category(self.file.audit, *self._resolve_labels(labels, category), margin)

    def add_labels(self, labels: Labels, *, category: str | None = None, reviewer: str = "") -> Audit:
        """Return a copy that holds `labels` as answers."""
        audit, now = self.file.audit, datetime.now(UTC)
        category_id = audit.categories[audit.get_judge_index(category)].id
        answers = (
            AuditAnswer(
                audit_id=audit.id,
                category_id=category_id,
                conversation_id=key,
                present=present,
                reviewer=reviewer,
                answered_at=now,
            )
            for key, present in self._select_sampled(labels).items()
        )
        return Audit(self.file.add_answers(answers))

    def extend(self, count: int | None = None) -> Audit:
        """Return a copy with `count` more conversations: by default, as many as ±5 points need."""
        return Audit(extend_audit_file(self.file, count))

    def split(self, reviewers: Sequence[str]) -> Audit:
        """Return a copy whose unread conversations are assigned to `reviewers`."""
        names = [reviewers] if isinstance(reviewers, str) else reviewers
        audit = assign_reviewers(self.file.audit, names, self.file.resolve_answers().values())
        return Audit(self.file.replace(audit=audit))

    def merge(self, other: Audit) -> Audit:
        """Return a copy with the answers of `other`, which is another copy of this audit."""
        return Audit(self.file.merge(other.file))

    def save(self, file: File) -> None:
        write_file(file, self.file.to_json())

    def _resolve_labels(self, labels: Labels | None, category: str | None) -> tuple[int, dict[str, bool | None]]:
        index = self.file.audit.get_judge_index(category)
        stored = self.file.resolve_answers()[self.file.audit.categories[index].id]
        return index, stored | self._select_sampled(labels or {})

    def _select_sampled(self, labels: Labels) -> dict[str, bool | None]:
        selected = {key: labels[key] for key in self.conversation_ids if key in labels}
        if labels and not selected:
            raise InputError("No key of labels is in the audit's conversation_ids.")
        for key, value in selected.items():
            if value not in (True, False, None):
                raise InputError(f"labels[{key!r}] is {value!r}, but must be True for a failure, False or None.")
        return {key: None if value is None else bool(value) for key, value in selected.items()}


def sample_audit(
    judge: BoundJudge | Sequence[BoundJudge],
    conversations: Iterable[Conversation],
    *,
    count: int | None = None,
    seed: int = 0,
    sample: int | float | str | None = None,
) -> Audit:
    """Run `judge` over `conversations`, and draw `count` of them for a person to label, stratified by its verdicts.

    By default `count` is enough for ±5 points. `sample`, a count or a share, limits how many the judge sees.
    """
    runtime, plan = plan_stream_run(to_judge_list(judge))
    audit = run_sync(draw_audit(runtime, plan, conversations, count, Sampling.from_amount(sample, seed), log_notice))
    return Audit(AuditFile(audit=audit))


def load_audit(file: File) -> Audit:
    """Return the audit that the page, the command or `Audit.save` wrote to `file`."""
    return Audit(read_document(AuditFile, *read_file(file)))
