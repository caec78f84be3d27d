"""A project's conversations: one summary each in memory, and the bodies in stored pages."""

from collections import OrderedDict
from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from dataclasses import dataclass, field

import msgspec

from traceloupe.errors import StorageError
from traceloupe.project.batches import ConversationBatch, decode_conversation, encode_search_text, iter_batches
from traceloupe.project.storage import Storage
from traceloupe.project.summaries import ConversationSummary
from traceloupe.scheduling import iter_cooperatively
from traceloupe.traces.conversation import Conversation
from traceloupe.traces.options import ReadOptions

MAX_CACHED_PAGES = 16
MAX_PENDING_WRITES = 24
"""An import flushes this many writes per transaction, which also bounds its memory use."""
MAX_DEFERRED_BYTES = 32_000_000
"""Updates are deferred up to this size and then merged page by page, so that each page is read once."""
MAX_SYNC_SEARCH_BYTES = 60_000_000
"""Up to this size a search is fast enough to run without yielding to the event loop."""
MAX_CACHED_TEXT_BYTES = 200_000_000
"""Search keeps this much text in memory, and reads the rest from the store each time."""

_row_decoder = msgspec.json.Decoder(list[ConversationSummary])
_blob_decoder = msgspec.msgpack.Decoder(list[bytes])


@dataclass
class ImportChanges:
    """The conversation ids of one import, grouped by outcome."""

    added: dict[str, None] = field(default_factory=dict)
    updated: set[str] = field(default_factory=set)
    seen: set[str] = field(default_factory=set)
    options: ReadOptions | None = None
    """The import's read options, which reassembling a merged trace also needs."""
    files: dict[str, set[str]] = field(default_factory=dict)
    """By id, the files that hold a conversation that was merged."""
    renamed: dict[tuple[str, str], str] = field(default_factory=dict)
    """By id and digest, the new id of a conversation whose own id belongs to a different one."""

    def record_id(self, conversation_id: str, is_new: bool) -> None:
        if is_new:
            self.added[conversation_id] = None
        elif conversation_id not in self.added:
            self.updated.add(conversation_id)

    @property
    def unchanged_count(self) -> int:
        return len(self.seen) - len(self.added) - len(self.updated)


class ConversationStore:
    def __init__(self, storage: Storage, prefix: str) -> None:
        self.prefix = prefix
        self.rows: dict[str, ConversationSummary] = {}
        """Summaries by id, in insertion order. A joined thread replaces its members."""
        self.all_rows: dict[str, ConversationSummary] = {}
        self.revision = 0
        self.appended_rows: list[ConversationSummary] = []
        """Extended while rows are only appended. Any other change replaces it with a new list."""
        self._storage = storage
        # Pages are never changed by an update: a later page's row for the same id wins.
        self._pages: dict[str, list[ConversationSummary]] = {}
        self._bodies: OrderedDict[str, list[bytes]] = OrderedDict()
        self._texts: dict[str, list[bytes]] = {}
        self._text_bytes = 0
        self._deferred_updates: list[tuple[str, bytes, ImportChanges]] = []
        self._deferred_bytes = 0
        self._has_threads = False

    async def open(self) -> None:
        stored = await self._storage.buffer.scan(f"{self.prefix}rows/")
        self._pages = {key.rpartition("/")[2]: _row_decoder.decode(value) for key, value in stored.items()}
        if stored:
            self._storage.observe_sequence_key(max(stored))
        self._bodies.clear()
        self._texts, self._text_bytes = {}, 0
        self._rebuild_index()

    def get_cached(self, conversation_id: str) -> Conversation | None:
        """Return the conversation if its page is cached, else None."""
        row = self.all_rows.get(conversation_id)
        return decode_conversation(self._bodies[row.page][row.slot]) if row and row.page in self._bodies else None

    async def get(self, conversation_id: str) -> Conversation:
        return decode_conversation(await self.read_body(self.all_rows[conversation_id]))

    async def iter_conversations(self, conversation_ids: Iterable[str]) -> AsyncIterator[Conversation]:
        """Yield the conversations in the order of `conversation_ids`, skipping unknown ids. Stored order is fastest."""
        for conversation_id in list(conversation_ids):
            if conversation_id in self.all_rows:
                yield await self.get(conversation_id)

    async def read_body(self, row: ConversationSummary) -> bytes:
        if row.page not in self._bodies:
            self._cache_bodies(row.page, await self._read_page_part("bodies", row.page))
        self._bodies.move_to_end(row.page)
        return self._bodies[row.page][row.slot]

    async def add(self, conversations: Iterable[Conversation]) -> ImportChanges:
        changes = ImportChanges()
        for batch in iter_batches(conversations):
            await self.add_batch(batch, changes)
        await self.commit()
        return changes

    async def add_batch(self, batch: ConversationBatch, changes: ImportChanges) -> None:
        """Store the new conversations of `batch` and queue the existing ones for merging.

        Call `commit` after the last.
        """
        new_batch, new_ids = ConversationBatch(), set()
        for row, body, text in zip(batch.rows, batch.bodies, batch.texts, strict=True):
            changes.seen.add(row.id)
            existing = self.all_rows.get(row.id)
            if row.id not in new_ids and (existing is None or (row.members and existing.checksum != row.checksum)):
                new_batch.append(row, body, text)
                new_ids.add(row.id)
                changes.record_id(row.id, is_new=existing is None)
            elif existing is None or existing.checksum != row.checksum:
                self._deferred_updates.append((row.id, body, changes))
                self._deferred_bytes += len(body)
        await self._append_page(new_batch)
        if self._deferred_bytes >= MAX_DEFERRED_BYTES:
            await self._merge_deferred_updates()

    async def replace(self, conversations: Iterable[Conversation]) -> None:
        """Store `conversations` in place of those with the same ids, without merging."""
        for batch in iter_batches(conversations):
            await self._append_page(batch)
        await self.commit()

    async def commit(self) -> None:
        await self._merge_deferred_updates()
        if self._has_threads:
            self._rebuild_index()
        if await self._storage.buffer.flush():
            self._storage.broadcast(self.prefix, b"")
        self._storage.on_change()

    async def remove(self, conversation_ids: Collection[str]) -> None:
        """Delete conversations and their earlier versions. Their labels remain, in case they are imported again."""
        removed_ids = set(conversation_ids)
        for page, rows in list(self._pages.items()):
            if removed_ids.isdisjoint(row.id for row in rows):
                continue
            remaining = ConversationBatch()
            if any(row.id not in removed_ids for row in rows):
                stored = zip(
                    rows,
                    await self._read_page_part("bodies", page),
                    await self._read_page_part("texts", page),
                    strict=True,
                )
                for row, body, text in stored:
                    if row.id not in removed_ids:
                        remaining.append(row, body, text)
            self._write_page(page, remaining)
            await self._storage.buffer.flush()
        self._rebuild_index()
        await self.commit()

    async def search(self, terms: Sequence[str]) -> set[str]:
        """Return the ids of the conversations that contain all `terms`, ignoring case."""
        encoded_terms = [encode_search_text(term) for term in terms]
        matches: set[str] = set()
        async for rows, texts in self.iter_page_texts():
            matches.update(self._find_matching_ids(rows, texts, encoded_terms))
        return matches

    def search_sync(self, terms: Sequence[str]) -> set[str] | None:
        """Return the result of `search`, or None if the text is not cached or too large to search synchronously."""
        if len(self._texts) < len(self._pages) or self._text_bytes > MAX_SYNC_SEARCH_BYTES:
            return None
        encoded_terms = [encode_search_text(term) for term in terms]
        return {
            key
            for page, rows in self._pages.items()
            for key in self._find_matching_ids(rows, self._texts[page], encoded_terms)
        }

    async def cache_search_text(self) -> None:
        """Cache the search text, a few pages at a time so that the page stays responsive."""
        uncached_pages = [page for page in self._pages if page not in self._texts]
        for start in range(0, len(uncached_pages), 8):
            if self._text_bytes < MAX_CACHED_TEXT_BYTES:
                await self._load_page_texts(uncached_pages[start : start + 8])

    async def iter_page_texts(self) -> AsyncIterator[tuple[list[ConversationSummary], list[bytes]]]:
        """Yield each page's rows, including superseded ones, with their lowercase text."""
        pages = list(self._pages)
        async for start in iter_cooperatively(range(0, len(pages), 32)):
            for rows, texts in await self._load_page_texts(pages[start : start + 32]):
                yield rows, texts

    async def _load_page_texts(self, pages: list[str]) -> list[tuple[list[ConversationSummary], list[bytes]]]:
        """Return the rows and texts of `pages`, omitting any page that is rewritten or removed during the read."""
        rows = {page: self._pages[page] for page in pages if page in self._pages}
        stored: dict[str, bytes | None] = {}
        if uncached_pages := [page for page in rows if page not in self._texts]:
            values = await self._storage.buffer.get_many([f"{self.prefix}texts/{page}" for page in uncached_pages])
            stored = dict(zip(uncached_pages, values, strict=True))
        page_texts = []
        for page in rows:
            if self._pages.get(page) != rows[page]:
                continue
            if (texts := self._texts.get(page)) is None:
                texts = _decode_blobs(stored[page]) if page in stored else await self._read_page_part("texts", page)
                self._cache_texts(page, texts)
            page_texts.append((self._pages[page], texts))
        return page_texts

    def _find_matching_ids(
        self, rows: list[ConversationSummary], texts: list[bytes], encoded_terms: list[bytes]
    ) -> list[str]:
        slots: Iterable[int] = range(len(texts))
        for term in encoded_terms:
            slots = [slot for slot in slots if term in texts[slot]]
        get_latest_row = self.all_rows.get
        return [row.id for slot in slots if get_latest_row((row := rows[slot]).id) is row]

    async def _merge_deferred_updates(self) -> None:
        if not self._deferred_updates:
            return
        # Imported lazily, because opening a project does not need the readers.
        from traceloupe.traces.merge import merge_conversations

        deferred_updates, self._deferred_updates, self._deferred_bytes = self._deferred_updates, [], 0
        updates: dict[str, list[tuple[bytes, ImportChanges]]] = {}
        for key, body, changes in deferred_updates:
            if key in self.all_rows:
                updates.setdefault(key, []).append((body, changes))
        batch = ConversationBatch()
        async for existing in iter_cooperatively(
            sorted((self.all_rows[key] for key in updates), key=lambda row: (row.page, row.slot))
        ):
            merged = stored = decode_conversation(await self.read_body(existing))
            for body, changes in updates[existing.id]:
                update = decode_conversation(body)
                result = merge_conversations(merged, update, changes.options)
                stored_as = merged if result.id == existing.id else self.all_rows.get(result.id, result)
                # A file of scores alone does not hold the conversation that it scores.
                source_files = (
                    version.file for version in (stored_as, update) if version.has_text or not result.has_text
                )
                changes.files.setdefault(result.id, set()).update(source_files)
                if result.id != existing.id:  # a different conversation with the same id
                    changes.seen.add(result.id)
                    changes.renamed[update.id, update.digest] = result.id
                    if result.id not in self.all_rows:
                        batch.add(result)
                        changes.record_id(result.id, is_new=True)
                elif result is not merged:
                    merged = result
                    changes.record_id(existing.id, is_new=False)
            if merged is not stored:
                batch.add(merged, existing.members)
            if batch.is_full:
                await self._append_page(batch)
                batch = ConversationBatch()
        await self._append_page(batch)

    async def _append_page(self, batch: ConversationBatch) -> None:
        if not batch.rows:
            return
        self._write_page(self._storage.generate_sequence_key(), batch)
        rows = {row.id: row for row in batch.rows}
        if self.all_rows.keys().isdisjoint(rows):
            self.appended_rows += rows.values()
        else:
            self.appended_rows = []
        # `commit` replaces members with their threads, because that requires a pass over all rows.
        self._has_threads = self._has_threads or any(row.members for row in batch.rows)
        if self.rows is not self.all_rows:
            self.rows.update({key: row for key, row in rows.items() if key in self.rows or key not in self.all_rows})
        self.all_rows.update(rows)
        self.revision += 1
        buffer = self._storage.buffer
        if len(buffer.pending_writes) >= MAX_PENDING_WRITES and not buffer.failure:
            await buffer.flush()

    def _write_page(self, page: str, batch: ConversationBatch) -> None:
        for slot, row in enumerate(batch.rows):
            row.page, row.slot = page, slot
        parts = {
            "rows": msgspec.json.encode(batch.rows),
            "bodies": msgspec.msgpack.encode(batch.bodies),
            "texts": msgspec.msgpack.encode(batch.texts),
        }
        for part, value in parts.items():
            self._storage.buffer.pending_writes[f"{self.prefix}{part}/{page}"] = value if batch.rows else None
        self._pages[page] = batch.rows
        if not batch.rows:
            del self._pages[page]
        self._text_bytes -= sum(map(len, self._texts.pop(page, ())))
        if batch.rows:
            self._cache_texts(page, batch.texts)
        self._cache_bodies(page, batch.bodies)

    def _rebuild_index(self) -> None:
        self.rows = self.all_rows = {row.id: row for rows in self._pages.values() for row in rows}
        thread_by_member = {member: row for row in self.all_rows.values() if row.members for member in row.members}
        if thread_by_member:
            visible_rows = (thread_by_member.get(row.id, row) for row in self.all_rows.values())
            self.rows = {row.id: row for row in visible_rows}
        self._has_threads, self.appended_rows = bool(thread_by_member), []
        self.revision += 1

    def _cache_texts(self, page: str, texts: list[bytes]) -> None:
        if self._text_bytes < MAX_CACHED_TEXT_BYTES:
            self._texts[page] = texts
            self._text_bytes += sum(map(len, texts))

    def _cache_bodies(self, page: str, bodies: list[bytes]) -> None:
        self._bodies[page] = bodies
        self._bodies.move_to_end(page)
        while len(self._bodies) > MAX_CACHED_PAGES:
            self._bodies.popitem(last=False)

    async def _read_page_part(self, part: str, page: str) -> list[bytes]:
        return _decode_blobs(await self._storage.buffer.get(f"{self.prefix}{part}/{page}"))


def _decode_blobs(value: bytes | None) -> list[bytes]:
    if value is None:
        raise StorageError("The browser no longer has this trace. Load its file again, or restore a backup.")
    return _blob_decoder.decode(value)
