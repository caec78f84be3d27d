"""Stores tables as append-only segments, so that no write from any tab overwrites another."""

from contextlib import suppress

from traceloupe.errors import StorageError
from traceloupe.project.storage import Storage
from traceloupe.project.tables import merge_segments

MAX_JOURNAL_SEGMENT_BYTES = 200_000
"""The journal's quota is five million characters, so a larger segment is written only to the store."""
COMPACTION_THRESHOLD = 8


class TableLog:
    def __init__(self, storage: Storage, prefix: str) -> None:
        self.prefix = prefix
        self._storage = storage
        self._unsaved: dict[str, dict[str, bytes]] = {}
        self._journaled: set[str] = set()
        self._unconfirmed: set[str] = set()

    @property
    def is_saved(self) -> bool:
        return not self._unsaved

    @property
    def is_journaled(self) -> bool:
        return self._unconfirmed <= self._journaled

    async def open(self) -> dict[str, list[bytes]]:
        """Return each table's segments, oldest first, including any that a closed tab left in the journal."""
        journaled = {key: text.encode() for key, text in self._storage.journal.scan(self.prefix).items()}
        self._journaled.update(journaled)
        self._storage.buffer.pending_writes.update(journaled)
        tables = await self._scan()
        for segments in tables.values():
            self._storage.observe_sequence_key(max(segments))
            if len(segments) > COMPACTION_THRESHOLD:
                recent = _select_segments_to_compact(segments)
                self._storage.buffer.pending_writes.update(dict.fromkeys(recent))
                self._enqueue(recent)
        return {table: list(segments.values()) for table, segments in tables.items()}

    async def create_snapshot(self) -> dict[str, bytes]:
        """Return each table as one JSON object, by table name."""
        await self.save()
        return {table: merge_segments(segments.values()) for table, segments in (await self._scan()).items()}

    def append(self, table: str, segment: bytes) -> None:
        key = f"{self.prefix}{table}/{self._storage.generate_sequence_key()}"
        self._unsaved.setdefault(table, {})[key] = segment
        self._unconfirmed.add(key)
        if len(segment) <= MAX_JOURNAL_SEGMENT_BYTES:
            # The write to the store follows shortly, and reports its own failure.
            with suppress(StorageError):
                self._storage.journal.set(key, segment.decode())
                self._journaled.add(key)
        self._storage.broadcast(key, segment)

    def receive(self, key: str, segment: bytes) -> str:
        """Register a segment written by another tab, and return its table name."""
        self._storage.observe_sequence_key(key)
        table = self._parse_table_name(key)
        if table in self._unsaved:
            # Merging this tab's earlier and later segments must include this one, to preserve the order.
            self._unsaved[table][key] = segment
        return table

    async def save(self) -> None:
        unsaved, self._unsaved = self._unsaved, {}
        journaled, unconfirmed = set(self._journaled), set(self._unconfirmed)
        for segments in unsaved.values():
            self._enqueue(segments)
        if await self._storage.buffer.flush():
            self._journaled -= journaled
            self._unconfirmed -= unconfirmed
            for key in journaled:
                self._storage.journal.remove(key)

    def _enqueue(self, segments: dict[str, bytes]) -> None:
        last_key = max(segments)
        merged = merge_segments(segments[key] for key in sorted(segments)) if len(segments) > 1 else segments[last_key]
        self._storage.buffer.pending_writes[f"{last_key}+{self._storage.tab_id}"] = merged

    async def _scan(self) -> dict[str, dict[str, bytes]]:
        tables: dict[str, dict[str, bytes]] = {}
        for key, segment in (await self._storage.buffer.scan(self.prefix)).items():
            tables.setdefault(self._parse_table_name(key), {})[key] = segment
        return tables

    def _parse_table_name(self, key: str) -> str:
        return key.removeprefix(self.prefix).rpartition("/")[0]


def _select_segments_to_compact(segments: dict[str, bytes]) -> dict[str, bytes]:
    """Return the segments after the last one much larger than its successors, so a few edits never rewrite a large
    table.
    """
    recent: dict[str, bytes] = {}
    size = 0
    for key in sorted(segments, reverse=True):
        if (
            recent
            and len(segments[key]) > max(4 * size, MAX_JOURNAL_SEGMENT_BYTES)
            and len(segments) - len(recent) < COMPACTION_THRESHOLD
        ):
            break
        recent[key] = segments[key]
        size += len(segments[key])
    return recent
