"""Importing trace files into a project, and removing them."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, BinaryIO

from msgspec.structs import replace

from traceloupe.project.batches import ConversationBatch, decode_conversation
from traceloupe.project.conversation_store import ImportChanges
from traceloupe.project.files import (
    ID_ALIASES,
    SHARED_CONVERSATIONS,
    get_shared_ids,
    list_conversation_ids,
    record_shared_conversations,
)
from traceloupe.project.import_job import decode_chunk, decode_read_options, read_import_chunks
from traceloupe.project.project import Project
from traceloupe.project.summaries import READER_VERSION, ConversationSummary
from traceloupe.project.tables import Table
from traceloupe.project.threads import has_joined_threads
from traceloupe.records import Record
from traceloupe.review.labels import LABELS
from traceloupe.services.side_scores import attach_side_scores
from traceloupe.services.threads import join_threads, suspend_threads
from traceloupe.traces.options import FileReport

if TYPE_CHECKING:
    from traceloupe.traces.occurrences import IdResolver

BATCH_SIZE = 500

type ReadJob = Callable[[bytes, list[tuple[str, BinaryIO]]], Iterator[bytes]]
type JobRunner = Callable[[ReadJob, bytes], AsyncGenerator[bytes]]
"""Calls a job with its payload and the files to import, in this process or a worker, and yields its chunks."""


class RemovedConversation(Record):
    digest: str
    time: int | str | None
    model: str | None


REMOVED_CONVERSATIONS = Table("removed_conversations", RemovedConversation)
"""By id, labelled conversations whose file was removed.

The id stays reserved, so no other conversation gets the label.
"""


@dataclass
class ImportResult:
    changes: ImportChanges
    reports: list[FileReport] = field(default_factory=list)
    bytes_read: int = 0


async def import_traces(
    project: Project, run_job: JobRunner, on_progress: Callable[[ImportResult], None] = lambda _: None
) -> ImportResult:
    """Read files with the project's mappings and store their conversations. Cancellation keeps what was read."""
    mappings_json = _serialize_mappings(project)
    result = ImportResult(ImportChanges(options=decode_read_options(mappings_json)))
    resolver = create_id_resolver(project)
    outdated_rows = {
        key: row
        for key, row in project.conversations.all_rows.items()
        if row.reader_version < READER_VERSION and not (row.members or row.redacted)
    }
    try:
        async with aclosing(run_job(read_import_chunks, mappings_json)) as chunks:
            async for chunk in chunks:
                import_chunk = decode_chunk(chunk)
                result.reports += import_chunk.reports
                result.bytes_read = import_chunk.bytes_read
                await project.conversations.add_batch(_resolve_ids(import_chunk.batch, resolver), result.changes)
                on_progress(result)
    finally:
        await asyncio.shield(_finish_import(project, result, outdated_rows))
    return result


async def _finish_import(project: Project, result: ImportResult, outdated_rows: dict[str, ConversationSummary]) -> None:
    changes = result.changes
    await project.conversations.commit()
    if outdated_rows:
        from traceloupe.services.reader_upgrade import upgrade_conversations

        await upgrade_conversations(project, outdated_rows, changes, result.reports)
    await attach_side_scores(project, result.reports, changes)
    record_shared_conversations(project, changes.files)
    removed = project[REMOVED_CONVERSATIONS]
    removed.delete(*(removed.keys() & changes.seen))
    if has_joined_threads(project.conversations):
        await join_threads(project)


def _serialize_mappings(project: Project) -> bytes:
    if not project.count_records("mappings"):
        return b""
    # Imported lazily, because opening a project does not need the readers.
    from traceloupe.project.mappings import get_mappings

    return get_mappings(project).to_json().encode()


def create_id_resolver(project: Project) -> IdResolver:
    """Return a resolver that knows the project's conversations, and the removed ones that have labels."""
    from traceloupe.traces.occurrences import IdResolver, Occurrence, get_occurrence, has_ambiguous_id

    aliases = {key: alias.stored_id for key, alias in project[ID_ALIASES].items()}
    reader_ids = {stored_id: key for key, stored_id in aliases.items()}
    resolver, rows = IdResolver(aliases), project.conversations.all_rows
    for stored_row in rows.values():
        row = replace(stored_row, id=reader_ids[stored_row.id]) if stored_row.id in reader_ids else stored_row
        if not row.members and has_ambiguous_id(row):
            # A redacted copy may have placeholders for its time and model, and its original must replace it.
            resolver.register(row.id, row.digest, Occurrence(None, None) if row.redacted else get_occurrence(row))
    for conversation_id, removed in project[REMOVED_CONVERSATIONS].items():
        if conversation_id not in rows:
            occurrence = Occurrence(removed.time, removed.model)
            resolver.register(reader_ids.get(conversation_id, conversation_id), removed.digest, occurrence)
    return resolver


def _resolve_ids(batch: ConversationBatch, resolver: IdResolver) -> ConversationBatch:
    resolved = ConversationBatch()
    for row, body, text in zip(batch.rows, batch.bodies, batch.texts, strict=True):
        if (conversation_id := resolver.resolve_id(row)) == row.id:
            resolved.append(row, body, text)
        else:
            resolved.add(replace(decode_conversation(body), id=conversation_id))
    return resolved


@dataclass(frozen=True)
class RemovalPlan:
    file: str
    removed_ids: list[str]
    replacement_files: dict[str, str]
    """By id, another loaded file that holds the conversation."""


def plan_removal(project: Project, file: str) -> RemovalPlan:
    ids = list_conversation_ids(project, file)
    other_files = {
        key: name for name in project[SHARED_CONVERSATIONS] if name != file for key in get_shared_ids(project, name)
    }
    rows = project.conversations.all_rows
    other_files |= {key: rows[key].file for key in ids if rows[key].file != file}
    replacement_files = {key: other_files[key] for key in ids if key in other_files}
    return RemovalPlan(file, [key for key in ids if key not in replacement_files], replacement_files)


async def execute_removal(project: Project, plan: RemovalPlan) -> None:
    """Remove the conversations that only `plan.file` holds. Their labels stay, and return with the file."""
    store = project.conversations
    async with suspend_threads(project):
        _reserve_labelled_ids(project, plan.removed_ids)
        rows = store.all_rows
        moved_ids = [key for key in plan.replacement_files if key in rows and rows[key].file == plan.file]
        for start in range(0, len(moved_ids), BATCH_SIZE):
            conversations = store.iter_conversations(moved_ids[start : start + BATCH_SIZE])
            await store.replace(
                [
                    replace(conversation, file=plan.replacement_files[conversation.id])
                    async for conversation in conversations
                ]
            )
        await store.remove(plan.removed_ids)
        project[SHARED_CONVERSATIONS].delete(plan.file)


def _reserve_labelled_ids(project: Project, ids: list[str]) -> None:
    from traceloupe.traces.occurrences import get_occurrence, has_ambiguous_id

    rows = (project.conversations.all_rows.get(key) for key in ids if key in project[LABELS])
    project[REMOVED_CONVERSATIONS].write(
        {
            row.id: RemovedConversation(digest=row.digest, **get_occurrence(row)._asdict())
            for row in rows
            if row and has_ambiguous_id(row)
        }
    )
