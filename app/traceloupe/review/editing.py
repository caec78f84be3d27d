"""Label edits, and the metadata that every edit records."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime

from traceloupe.project.project import Project
from traceloupe.review.labels import LABELS, Label, SamplingMethod, Verdict

EMPTY_LABEL = Label.model_construct()
LabelEdit = Callable[[Label], Label]


@dataclass(frozen=True)
class EditMetadata:
    reviewer: str
    time: datetime
    picked_by: SamplingMethod


def edit_labels(project: Project, conversation_ids: Iterable[str], edit: LabelEdit, metadata: EditMetadata) -> int:
    """Apply `edit` to the labels of `conversation_ids` and record `metadata` on each that changed.

    Returns the number changed.
    """
    labels, rows = project[LABELS], project.conversations.all_rows
    changes: dict[str, Label | None] = {}
    for conversation_id in conversation_ids:
        old = labels.get(conversation_id) or EMPTY_LABEL
        if (new := edit(old)) == old:
            continue
        is_first_verdict = new.verdict and not old.verdict
        changes[conversation_id] = new.replace(
            reviewer=metadata.reviewer,
            reviewed_at=metadata.time,
            # A conversation that a judge flagged stays out of the test split, however it is sampled later.
            picked_by=metadata.picked_by if is_first_verdict and old.picked_by != "judge" else old.picked_by,
            digest=new.digest or (rows[conversation_id].digest if new.verdict and conversation_id in rows else ""),
        )
    labels.write(changes)
    return len(changes)


def build_verdict_edit(verdict: Verdict | None) -> LabelEdit:
    # An empty digest is recomputed by `edit_labels`, which also clears "changed since review".
    return lambda label: label.replace(verdict=verdict, deferred=False, digest="")


def replace_codes(label: Label, codes: tuple[str, ...]) -> Label:
    """Removing the last code clears `fully_coded`, or the failure would count as free of every category."""
    return label.replace(codes=codes, fully_coded=label.fully_coded and (bool(codes) or not label.codes))


def build_add_code_edit(code: str) -> LabelEdit:
    """Return an edit that adds `code`. A code names a failure, so the edit also fails an ungraded conversation."""
    return lambda label: label.replace(
        codes=tuple(dict.fromkeys((*label.codes, code))),
        suggested_codes=tuple(other for other in label.suggested_codes if other != code),
        verdict=label.verdict or "fail",
        deferred=False,
    )


def build_remove_code_edit(code: str) -> LabelEdit:
    def edit(label: Label) -> Label:
        pins = (pin.replace(code="") if pin.code == code else pin for pin in label.pins)
        return replace_codes(label, tuple(other for other in label.codes if other != code)).replace(
            suggested_codes=tuple(other for other in label.suggested_codes if other != code),
            pins=tuple(pin for pin in pins if pin.note or pin.code),
        )

    return edit


def match_existing_code(text: str, existing_codes: Iterable[str]) -> str:
    """Return the one of `existing_codes` that differs from `text` only in case or spacing, or else `text` with
    normalized spacing.
    """
    code = " ".join(text.split())
    return next((other for other in existing_codes if other.casefold() == code.casefold()), code)
