"""A project: its conversations, its tables and their undo history."""

import asyncio
from collections import deque
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from traceloupe.errors import NewerVersionError
from traceloupe.privacy.rules import RedactionRules
from traceloupe.project.conversation_store import ConversationStore
from traceloupe.project.history import Change, History
from traceloupe.project.storage import Storage
from traceloupe.project.table_log import TableLog
from traceloupe.project.tables import Records, Table, count_segment_records
from traceloupe.records import Record

FORMAT_VERSION = 1
"""Covers the storage keys, every table's model, and the conversation summaries and pages."""
REDACTION = Table("redaction", RedactionRules)


class ProjectInfo(Record):
    id: str
    name: str
    created_at: datetime
    version: int = FORMAT_VERSION


class Project:
    def __init__(self, storage: Storage, info: ProjectInfo) -> None:
        self.info = info
        self.conversations = ConversationStore(storage, f"{get_project_prefix(info.id)}library/")
        self.history = History()
        self.revision = 0
        """Incremented by every change to a table."""
        self._storage = storage
        self._log = TableLog(storage, f"{get_project_prefix(info.id)}tables/")
        self._tables: dict[str, Records[Any]] = {}
        # Tables are decoded on first access, so opening a project decodes only what is displayed.
        self._undecoded: dict[str, list[bytes]] = {}
        self._undecoded_counts: dict[str, int] = {}
        self._change: Change | None = None

    @classmethod
    async def open(cls, storage: Storage, info: ProjectInfo) -> Project:
        if info.version > FORMAT_VERSION:
            raise NewerVersionError(f"The project “{info.name}”", info.version)
        project = cls(storage, info)
        project._undecoded, _ = await asyncio.gather(project._log.open(), project.conversations.open())
        return project

    def __getitem__[R: Record](self, table: Table[R]) -> Records[R]:
        if table.name not in self._tables:
            records = Records(table, self._handle_write)
            for segment in self._undecoded.get(table.name, ()):
                records.apply_persisted_changes(table.decode(segment).items())
            self._tables[table.name] = records
            self._undecoded.pop(table.name, None)
        return self._tables[table.name]

    def count_records(self, table_name: str) -> int:
        """Return the record count of `table_name`, without importing its model."""
        if table_name in self._tables:
            return len(self._tables[table_name])
        if table_name not in self._undecoded_counts:
            self._undecoded_counts[table_name] = count_segment_records(self._undecoded.get(table_name, ()))
        return self._undecoded_counts[table_name]

    @property
    def is_empty(self) -> bool:
        return not self.conversations.all_rows and not any(map(self.count_records, {*self._tables, *self._undecoded}))

    @property
    def redaction(self) -> RedactionRules:
        return self[REDACTION].get("rules") or RedactionRules()

    @redaction.setter
    def redaction(self, rules: RedactionRules) -> None:
        self[REDACTION].put("rules", rules)

    @contextmanager
    def record_change(self, description: str, *, subject: str | None = None, coalesce: bool = False) -> Generator[None]:
        """Record the block's writes as one undo step. `coalesce` merges it into an identical previous step, as for
        typing.

        Do not await inside the block: it would also record the writes of other tasks.
        """
        if self._change:
            yield
            return
        with self._record_writes(Change(description, subject)) as change:
            yield
        self.history.record_change(change, coalesce)

    def undo(self) -> Change | None:
        return self._apply_inverse(self.history.undo_stack, self.history.redo_stack)

    def redo(self) -> Change | None:
        return self._apply_inverse(self.history.redo_stack, self.history.undo_stack)

    @property
    def is_saved(self) -> bool:
        return self._log.is_saved and not self._storage.buffer.pending_writes and not self._storage.buffer.failure

    @property
    def is_journaled(self) -> bool:
        """Whether every change to a table would survive the tab closing this instant."""
        return self._log.is_journaled

    async def save(self) -> None:
        await self._log.save()

    async def create_snapshot(self) -> dict[str, bytes]:
        """Return every table as a JSON object, by table name."""
        return await self._log.create_snapshot()

    def restore(self, table_name: str, segment: bytes) -> None:
        """Apply and persist one table of a snapshot."""
        self._apply_segment(table_name, segment)
        self._log.append(table_name, segment)
        self._storage.on_change()

    async def receive(self, key: str, value: bytes) -> None:
        """Apply a change that another tab broadcast."""
        if key.startswith(self._log.prefix):
            self._apply_segment(self._log.receive(key, value), value)
        elif key == self.conversations.prefix:
            await self.conversations.open()

    def _apply_segment(self, table_name: str, segment: bytes) -> None:
        if (records := self._tables.get(table_name)) is not None:
            records.apply_persisted_changes(records.table.decode(segment).items())
        else:
            self._undecoded.setdefault(table_name, []).append(segment)
            self._undecoded_counts.pop(table_name, None)
        self.revision += 1

    def _handle_write(self, table: Table[Any], old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
        if self._change:
            self._change.record_write(table, old, new)
        self._log.append(table.name, table.encode(new))
        self.revision += 1
        self._storage.on_change()

    @contextmanager
    def _record_writes(self, change: Change) -> Generator[Change]:
        self._change = change
        try:
            yield change
        except Exception:
            # Roll back, so that a failed rename or import is not partially applied.
            self._change = None
            self._restore_old_values(change)
            raise
        finally:
            self._change = None

    def _apply_inverse(self, source: deque[Change], target: deque[Change]) -> Change | None:
        if not source:
            return None
        # A conflicting step is dropped, so that it does not block the steps before it.
        change, self.history.latest = source.pop(), None
        writes = {table: change.compute_reversal(table, self[table]) for table in change.before}
        with self._record_writes(Change(change.description, change.subject)) as inverse:
            for table, values in writes.items():
                self[table].write(values)
        target.append(inverse)
        return change

    def _restore_old_values(self, change: Change) -> None:
        for table, old in change.before.items():
            self[table].write(old)


def get_project_prefix(project_id: str) -> str:
    return f"data/{project_id}/"
