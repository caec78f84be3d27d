"""Exporting labels as CSV, and importing a feedback file or a labels CSV under a conflict policy."""

from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.errors import InputError
from traceloupe.exchange.feedback import (
    Feedback,
    apply_feedback,
    deduplicate_codes,
    find_conflicts,
    match_categories,
    read_feedback,
)
from traceloupe.project.project import Project
from traceloupe.review.labels import LABELS, Label
from traceloupe.spreadsheets import to_csv

MAX_FEEDBACK_BYTES = 200 << 20

ConflictPolicy = Literal["theirs", "mine", "newer"]
"""Which side wins a conflict. "newer" compares the labels' times, and keeps the project's categories."""
ProgressCallback = Callable[[float, float], Awaitable[None]]


@dataclass(frozen=True)
class CsvExport:
    text: str
    label_count: int


@dataclass(frozen=True)
class ImportPlan:
    incoming: Feedback
    conflicts: Feedback
    """The part of `incoming` that differs from the project."""
    is_csv: bool
    repeated_codes: list[str]
    """Codes that the file lists in several categories. Each stays in the first."""

    @property
    def conflict_count(self) -> int:
        return len(self.conflicts.labels) + len(self.conflicts.categories)


@dataclass(frozen=True)
class ImportResult:
    label_count: int
    category_count: int
    pending_count: int
    """Imported labels whose conversation is not loaded."""


async def export_csv(project: Project, advance: ProgressCallback | None = None) -> CsvExport:
    from traceloupe.exchange.labels_csv import COLUMNS, build_csv_rows, list_labelled_ids  # JSON needs no detectors.

    rows = await build_csv_rows(project, list_labelled_ids(project), advance)
    return CsvExport(to_csv([COLUMNS, *rows]), len(rows))


def validate_file_size(file_name: str, size: int) -> None:
    if size > MAX_FEEDBACK_BYTES:
        raise InputError(
            f"{file_name} is over {MAX_FEEDBACK_BYTES >> 20} MB, too large for labels. Is it a trace file?"
        )


async def plan_import(
    project: Project,
    content: bytes,
    file_name: str,
    reviewer: str,
    now: datetime,
    advance: ProgressCallback | None = None,
) -> ImportPlan:
    """Read `content` and find its conflicts, without writing.

    `reviewer` and `now` are recorded on labels that a CSV changes.
    """
    is_csv = not (file_name.lower().endswith(".json") or content[:200].lstrip().startswith(b"{"))
    if is_csv:
        from traceloupe.exchange.labels_csv import read_labels_csv

        incoming = await read_labels_csv(project, content, file_name, reviewer, now, advance)
    else:
        incoming = match_categories(project, read_feedback(content, file_name))
    code_counts = Counter(code for category in incoming.categories.values() for code in dict.fromkeys(category.codes))
    incoming.categories = deduplicate_codes(incoming.categories.values())
    repeated_codes = [code for code, count in code_counts.items() if count > 1]
    return ImportPlan(incoming, find_conflicts(project, incoming), is_csv, repeated_codes)


def execute_import(project: Project, plan: ImportPlan, policy: ConflictPolicy = "theirs") -> ImportResult:
    """Apply `plan` as one undo step, resolving conflicts by `policy`."""
    rejected = _select_rejected(project, plan.conflicts, policy)
    category_ids = [
        key for key in plan.incoming.categories if not (key in rejected.categories and key in project[CATEGORIES])
    ]
    apply_feedback(project, plan.incoming, rejected)
    label_ids = [key for key in plan.incoming.labels if key not in rejected.labels]
    pending_count = sum(key not in project.conversations.all_rows for key in label_ids)
    return ImportResult(len(label_ids), len(category_ids), pending_count)


def _select_rejected(project: Project, conflicts: Feedback, policy: ConflictPolicy) -> Feedback:
    if policy != "newer":
        return conflicts if policy == "mine" else Feedback()
    existing = project[LABELS]
    older = {
        key: label
        for key, label in conflicts.labels.items()
        if key in existing and _get_timestamp(label) <= _get_timestamp(existing[key])
    }
    return Feedback(older, conflicts.categories)


def _get_timestamp(label: Label) -> float:
    return label.reviewed_at.timestamp() if label.reviewed_at else 0
