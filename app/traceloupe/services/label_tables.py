"""Importing a table of labels that Traceloupe did not write."""

from datetime import datetime

from traceloupe.errors import InputError
from traceloupe.exchange.feedback import Feedback
from traceloupe.exchange.labels_csv import COLUMNS, VERDICTS
from traceloupe.exchange.labels_table import (
    ID_FIELD,
    JoinResult,
    LabelsTable,
    index_conversations,
    normalize_join_key,
    read_labels_tables,
)
from traceloupe.project.project import Project
from traceloupe.project.summaries import ConversationSummary
from traceloupe.review.editing import EMPTY_LABEL, replace_codes
from traceloupe.review.labels import LABELS
from traceloupe.services.feedback import ImportPlan
from traceloupe.traces.own_formats import HEAD_BYTES, detect_own_format, detect_own_record
from traceloupe.traces.values import normalize_key

_OWN_COLUMNS = frozenset(map(normalize_key, COLUMNS))


def read_foreign_tables(project: Project, content: bytes, name: str) -> dict[str, LabelsTable]:
    """Return the tables in `content`, or {} for a feedback file or labels CSV, which `feedback.plan_import` reads."""
    if detect_own_format(content[:HEAD_BYTES]):
        return {}
    tables = read_labels_tables(content, name)
    if not tables:
        raise InputError(f"{name} has no rows of labels. Choose a table with a header and a row for each conversation.")
    if any(_is_own_table(project, table) for table in tables.values()):
        return {}
    if not project.conversations.rows:
        raise InputError(f"Load the traces first, so that the rows of {name} can be matched to them.")
    return tables


def _is_own_table(project: Project, table: LabelsTable) -> bool:
    """Return whether `table` is an export, or is written like one and uses Traceloupe's ids and verdicts."""
    if kind := detect_own_record(table.rows[0]):
        return table.is_text or kind not in ("labels", "verdicts")
    if not table.is_text:
        return False
    columns = {normalize_key(column): column for row in table.rows for column in row}
    id_column, rows = columns.get("conversationid"), project.conversations.all_rows
    if id_column is None or (rows and not columns.keys() <= _OWN_COLUMNS):
        return False
    index = index_conversations(rows.values(), ID_FIELD)
    has_source_ids = any(key not in rows and normalize_join_key(key) in index for key in table.count_values(id_column))
    verdicts = table.count_values(columns.get("verdict", ""))
    return not has_source_ids and (not rows or all(value.lower() in VERDICTS for value in verdicts))


def list_joinable_conversations(project: Project) -> list[ConversationSummary]:
    """Return the summaries that Review lists, since a label on a joined thread's member would be hidden."""
    return list(project.conversations.rows.values())


def plan_table_import(project: Project, result: JoinResult, reviewer: str, now: datetime) -> ImportPlan:
    """Combine the labels of `result` with the project's, without writing. An empty cell keeps the project's value."""
    if not result.labels:
        raise InputError("No row gives a conversation a verdict, a comment or a code. Check the columns.")
    incoming, conflicting_ids = Feedback(), set()
    for key, label in result.labels.items():
        old = project[LABELS].get(key, EMPTY_LABEL)
        new = replace_codes(old, label.codes or old.codes).replace(
            verdict=label.verdict or old.verdict, comment=label.comment or old.comment
        )
        if new != old:
            new = new.replace(
                reviewer=reviewer,
                reviewed_at=now,
                picked_by=old.picked_by if old.verdict else "imported",
                digest=project.conversations.all_rows[key].digest if label.verdict else old.digest,
                deferred=old.deferred and not label.verdict,
            )
        incoming.labels[key] = new
        if any(
            getattr(old, name) not in (None, "", (), getattr(new, name)) for name in ("verdict", "comment", "codes")
        ):
            conflicting_ids.add(key)
    conflicts = Feedback({key: label for key, label in incoming.labels.items() if key in conflicting_ids})
    return ImportPlan(incoming, conflicts, is_csv=False, repeated_codes=[])
