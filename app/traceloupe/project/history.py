"""Undo and redo, for any change to any table."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from traceloupe.errors import TraceloupeError
from traceloupe.project.tables import Table
from traceloupe.records import Record

MAX_UNDO_STEPS = 200


class UndoConflictError(TraceloupeError):
    """A write outside this tab's history has replaced a value that the change set."""

    def __init__(self, description: str) -> None:
        super().__init__(
            f"“{description}” cannot be reversed: its data has changed since, for example in another tab or by a new "
            "field mapping. Nothing was changed."
        )


@dataclass(eq=False)
class Change:
    description: str
    subject: str | None = None
    """The id of the affected conversation, to which undo navigates."""
    before: dict[Table[Any], dict[str, Any]] = field(default_factory=dict)
    after: dict[Table[Any], dict[str, Any]] = field(default_factory=dict)

    def record_write(self, table: Table[Any], old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
        # Undo restores the earliest old value of each record.
        old_values = self.before.setdefault(table, {})
        old_values.update({key: value for key, value in old.items() if key not in old_values})
        self.after.setdefault(table, {}).update(new)

    def compute_reversal(self, table: Table[Any], current: Mapping[str, Any]) -> dict[str, Any]:
        """Return the writes to `table` that reverse this change and preserve later edits of other fields."""
        return {
            key: self._revert_record(before, self.after[table][key], current.get(key))
            for key, before in self.before[table].items()
        }

    def _revert_record(self, before: Record | None, after: Record | None, current: Record | None) -> Record | None:
        if current is after or current == after:
            return before
        if before is None or after is None or current is None:
            raise UndoConflictError(self.description)
        old_values = {name: value for name, value in before if value != getattr(after, name)}
        if any(getattr(current, name) != getattr(after, name) for name in old_values):
            raise UndoConflictError(self.description)
        return current.replace(**old_values)


@dataclass
class History:
    undo_stack: deque[Change] = field(default_factory=lambda: deque(maxlen=MAX_UNDO_STEPS))
    redo_stack: deque[Change] = field(default_factory=deque)
    latest: Change | None = None
    """The step of the last `Project.record_change`. None if it wrote nothing, and after an undo or redo."""

    def record_change(self, change: Change, coalesce: bool) -> None:
        if not change.before:
            self.latest = None
            return
        previous = self.undo_stack[-1] if coalesce and self.undo_stack and not self.redo_stack else None
        if previous and _is_continuation(change, previous):
            for table, old in change.before.items():
                previous.record_write(table, old, change.after[table])
        else:
            self.undo_stack.append(change)
        self.latest = self.undo_stack[-1]
        self.redo_stack.clear()


def _is_continuation(change: Change, previous: Change) -> bool:
    """Return whether `change` repeats `previous`, with no other write to the same records in between."""
    return (previous.description, previous.subject) == (change.description, change.subject) and all(
        previous.after.get(table, {}).get(key, value) == value
        for table, old in change.before.items()
        for key, value in old.items()
    )
