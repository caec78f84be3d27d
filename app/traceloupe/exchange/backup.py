"""A project as one zip file of a manifest, tables and conversations.

It never includes API keys or provider settings.
"""

import io
import zipfile
import zlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from datetime import datetime
from typing import BinaryIO

import msgspec
from msgspec import Raw, Struct
from pydantic import ValidationError

from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.errors import InputError
from traceloupe.project.batches import BATCH_BYTES, ConversationBatch
from traceloupe.project.conversation_store import ImportChanges
from traceloupe.project.import_job import ImportChunk, decode_chunk, encode_chunk
from traceloupe.project.project import REDACTION, Project
from traceloupe.project.tables import count_segment_records
from traceloupe.records import Document, read_document
from traceloupe.review.labels import LABELS
from traceloupe.traces.conversation import Conversation

MANIFEST_NAME = "traceloupe-backup.json"
MAX_MEMBER_BYTES = 512 << 20


class Manifest(Document):
    format: str = "traceloupe.backup"
    note: str = "Not redacted: this file exists to restore work, so it holds every trace and comment whole."
    name: str
    saved_at: datetime


class _Page(Struct):
    conversations: list[Raw] = []
    members: dict[str, tuple[str, ...]] = {}
    """Member conversation ids by the id of the joined thread."""


class _ChunkBuffer(io.RawIOBase):
    """Buffers the output of `zipfile`, so that it can be streamed in chunks."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def write(self, chunk: bytes) -> int:  # type: ignore[override]
        self._chunks.append(bytes(chunk))
        return len(chunk)

    def drain(self) -> bytes:
        chunks, self._chunks = self._chunks, []
        return b"".join(chunks)


async def iter_backup_chunks(
    project: Project, now: datetime, advance: Callable[[float, float], Awaitable[None]]
) -> AsyncIterator[bytes]:
    buffer, rows = _ChunkBuffer(), list(project.conversations.all_rows.values())
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(MANIFEST_NAME, Manifest(name=project.info.name, saved_at=now).to_json())
        for name, records in (await project.create_snapshot()).items():
            archive.writestr(f"tables/{name}.json", records)
            yield buffer.drain()
        page, size = _Page(), 0
        for row_count, row in enumerate(rows, 1):
            page.conversations.append(Raw(body := await project.conversations.read_body(row)))
            if row.members:
                page.members[row.id] = row.members
            if (size := size + len(body)) >= BATCH_BYTES or row_count == len(rows):
                archive.writestr(f"conversations/{row_count:09d}.json", msgspec.json.encode(page))
                page, size = _Page(), 0
                yield buffer.drain()
                await advance(row_count, len(rows))
    yield buffer.drain()


def unpack_backup(_: bytes, files: list[tuple[str, BinaryIO]]) -> Iterator[bytes]:
    """Worker job that yields the project's name, then its tables, then one encoded chunk per page of conversations."""
    name, stream = files[0]
    try:
        with zipfile.ZipFile(stream) as archive:
            members = archive.infolist()
            if any(member.file_size > MAX_MEMBER_BYTES for member in members):
                raise InputError(f"{name} has a part of over {MAX_MEMBER_BYTES >> 20} MB, which no backup has.")
            yield read_document(Manifest, archive.read(MANIFEST_NAME), name).name.encode()
            tables = {
                member.filename.removeprefix("tables/").removesuffix(".json"): archive.read(member)
                for member in members
                if member.filename.startswith("tables/") and not member.is_dir()
            }
            _validate_tables(tables)
            yield msgspec.msgpack.encode(tables)
            for member in sorted(members, key=lambda entry: entry.filename):
                if member.filename.startswith("conversations/") and not member.is_dir():
                    yield encode_chunk(ImportChunk(_decode_batch(archive.read(member)), [], member.header_offset))
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, msgspec.MsgspecError, ValidationError) as error:
        raise InputError(
            f"{name} is not a Traceloupe backup, or it is damaged or cut off. Nothing was changed. Choose another copy."
        ) from error


def _validate_tables(tables: dict[str, bytes]) -> None:
    for records in tables.values():
        count_segment_records([records])
    # Every screen reads these tables, so a project with an invalid one could not even be opened to be deleted.
    for table in (LABELS, CATEGORIES, REDACTION):
        table.decode(tables.get(table.name, b"{}"))


def _decode_batch(content: bytes) -> ConversationBatch:
    page, batch = msgspec.json.decode(content, type=_Page), ConversationBatch()
    for body in page.conversations:
        conversation = msgspec.json.decode(body, type=Conversation)
        batch.add(conversation, page.members.get(conversation.id, ()))
    return batch


async def restore_backup_data(
    project: Project, chunks: AsyncIterator[bytes], on_progress: Callable[[int], None]
) -> None:
    """Write `chunks`, the output of `unpack_backup` after the name, into the empty `project`."""
    for name, records in msgspec.msgpack.decode(await anext(chunks), type=dict[str, bytes]).items():
        project.restore(name, records)
    import_result = ImportChanges()
    async for chunk in chunks:
        import_chunk = decode_chunk(chunk)
        await project.conversations.add_batch(import_chunk.batch, import_result)
        on_progress(import_chunk.bytes_read)
    await project.conversations.commit()
    await project.save()
