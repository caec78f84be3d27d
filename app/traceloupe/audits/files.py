"""The audit file, which carries an audit and its answers between projects, reviewers and the command."""

from collections.abc import Iterable
from typing import Literal, Self

from pydantic import model_validator

from traceloupe.audits.audit import Audit, AuditAnswer, resolve_answers, select_newer_answers
from traceloupe.errors import InputError
from traceloupe.records import Document


class AuditFile(Document):
    """It holds conversation ids and categories, and no conversation text."""

    format: Literal["traceloupe.audit"] = "traceloupe.audit"
    reviewer: str = ""
    """The reviewer for whom this copy was made, if the audit is split."""
    audit: Audit
    answers: tuple[AuditAnswer, ...] = ()

    @model_validator(mode="after")
    def _validate_answers(self) -> Self:
        conversation_ids = set(self.audit.conversation_ids)
        category_ids = {category.id for category in self.audit.categories}
        if not all(
            answer.audit_id == self.audit.id
            and answer.conversation_id in conversation_ids
            and answer.category_id in category_ids
            for answer in self.answers
        ):
            raise ValueError("each answer must refer to an item and a category of the audit")
        return self

    def resolve_answers(self) -> dict[str, dict[str, bool | None]]:
        return resolve_answers(self.audit, self.answers)

    def add_answers(self, answers: Iterable[AuditAnswer]) -> Self:
        existing = {answer.key: answer for answer in self.answers}
        return self.replace(answers=tuple((existing | select_newer_answers(existing, answers)).values()))

    def merge(self, other: AuditFile) -> Self:
        return self.replace(audit=merge_audits(self.audit, other.audit), reviewer="").add_answers(other.answers)


def merge_audits(first: Audit, second: Audit) -> Audit:
    """Return the copy with the larger sample. Extension is deterministic, so it contains the other sample."""
    if (first.id, first.seed, first.strata) != (second.id, second.seed, second.strata):
        raise InputError(f"Audit “{second.id}” is not a copy of audit “{first.id}”, so they cannot be merged.")
    larger, smaller = sorted((first, second), key=lambda audit: (-len(audit.items), not audit.reviewers))
    if not set(larger.conversation_ids).issuperset(smaller.conversation_ids):
        raise InputError(f"Two copies of audit “{first.id}” have different samples. Export them again.")
    return larger
