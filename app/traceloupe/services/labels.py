"""Editing labels, and storing the lists of conversations that other screens open in Review."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from traceloupe.project.project import Project
from traceloupe.review.counts import get_label_counts
from traceloupe.review.editing import (
    EditMetadata,
    LabelEdit,
    build_add_code_edit,
    build_remove_code_edit,
    build_verdict_edit,
    edit_labels,
    match_existing_code,
)
from traceloupe.review.labels import Label, SamplingMethod
from traceloupe.review.queue import SELECTIONS, Selection

MAX_SELECTIONS = 30

BulkVerdict = Literal["", "pass", "fail", "clear"]


@dataclass(frozen=True)
class BulkEdit:
    """What to change in many labels. Each default leaves its field unchanged."""

    verdict: BulkVerdict = ""
    code_to_add: str = ""
    code_to_remove: str = ""
    mark_fully_coded: bool = False


def update_label(
    project: Project,
    conversation_id: str,
    edit: LabelEdit,
    metadata: EditMetadata,
    description: str,
    *,
    continues: bool = False,
) -> None:
    """Apply `edit` as one undo step named `description`.

    `continues` joins it to the previous step of that name, as for typing.
    """
    with project.record_change(description, subject=conversation_id, coalesce=continues):
        edit_labels(project, [conversation_id], edit, metadata)


def update_labels(
    project: Project, conversation_ids: Iterable[str], bulk_edit: BulkEdit, metadata: EditMetadata
) -> int:
    """Apply `bulk_edit` as one undo step. Returns the number of changed labels."""
    existing_codes = get_label_counts(project).codes
    added, removed = (
        match_existing_code(code, existing_codes) for code in (bulk_edit.code_to_add, bulk_edit.code_to_remove)
    )

    def apply_edit(label: Label) -> Label:
        if bulk_edit.verdict:
            label = build_verdict_edit(None if bulk_edit.verdict == "clear" else bulk_edit.verdict)(label)
        # Add first: replacing a label's only code must not clear `fully_coded`.
        if added:
            label = build_add_code_edit(added)(label)
        if removed and removed != added:
            label = build_remove_code_edit(removed)(label)
        return label.replace(fully_coded=True) if bulk_edit.mark_fully_coded else label

    with project.record_change("Label all"):
        return edit_labels(project, conversation_ids, apply_edit, metadata)


def save_selection(project: Project, name: str, conversation_ids: Iterable[str], picked_by: SamplingMethod) -> str:
    """Store the list and return its key. Lists older than the last `MAX_SELECTIONS` are deleted."""
    selection = Selection(name=name, ids=tuple(conversation_ids), picked_by=picked_by)
    key = hashlib.sha256(selection.model_dump_json().encode()).hexdigest()[:10]
    selections = project[SELECTIONS]
    selections.delete(*[other for other in list(selections)[:-MAX_SELECTIONS] if other != key])
    selections.put(key, selection)
    return key
