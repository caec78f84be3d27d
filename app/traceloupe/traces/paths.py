"""Read traces from files, directories, and standard input as "-"."""

import os
import sys
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec.structs import replace

from traceloupe.errors import InputError
from traceloupe.traces.containers.archives import build_natural_sort_key, is_data_file
from traceloupe.traces.conversation import Conversation
from traceloupe.traces.merge import merge_conversations, upsert_conversation
from traceloupe.traces.occurrences import IdResolver
from traceloupe.traces.options import DEDUPLICATION_WINDOW_SIZE, FileReport, ReadOptions
from traceloupe.traces.reader import read_files
from traceloupe.traces.side_scores import ScoreIndex

Paths = Iterable[str | PathLike[str]]
OnReport = Callable[[FileReport], None]

STANDARD_INPUT = "-"
_MAX_PENDING_TRACES = 1000
"""The number of traces of a live stream that are buffered for late spans."""


def read_paths(
    paths: Paths, options: ReadOptions | None = None, on_report: OnReport | None = None
) -> list[Conversation]:
    """Return every conversation in `paths`, fully merged and in file order.

    A file that cannot be read raises `InputError`. Inside a directory it is only passed to `on_report`.
    """
    scores = ScoreIndex(options)
    return merge_in_memory(_iter_updates(paths, options, on_report, scores), options, on_report, scores)


def merge_in_memory(
    updates: Iterable[Conversation], options: ReadOptions | None, on_report: OnReport | None, scores: ScoreIndex
) -> list[Conversation]:
    """Merge `updates` by id, and attach `scores`, which iterating over `updates` may fill."""
    conversations: dict[str, Conversation] = {}
    for conversation in updates:
        upsert_conversation(conversations, conversation, options)
    return list(_attach_scores(conversations.values(), scores, on_report))


def stream_paths(
    paths: Paths, options: ReadOptions | None = None, on_report: OnReport | None = None
) -> Iterator[Conversation]:
    """As `read_paths`, one at a time and without holding them in memory."""
    paths = list(paths)
    scores = ScoreIndex(options)
    if paths == [STANDARD_INPUT]:
        options = replace(options or ReadOptions(), is_live=True)
        merged = _merge_live_stream(_iter_updates(paths, options, on_report, scores), options, on_report)
    else:
        merged = _merge_on_disk(_iter_updates(paths, options, on_report, scores), options)
    return _attach_scores(merged, scores, on_report)


def _attach_scores(
    conversations: Iterable[Conversation], scores: ScoreIndex, on_report: OnReport | None
) -> Iterator[Conversation]:
    yield from map(scores.attach_scores, conversations)
    for report in scores.list_unmatched_reports("Pass the traces' export together with this file."):
        if on_report:
            on_report(report)


def _iter_updates(
    paths: Paths, options: ReadOptions | None, on_report: OnReport | None, scores: ScoreIndex
) -> Iterator[Conversation]:
    paths = list(paths)
    # Ids are unique within one file already, and a stream must stay in constant memory.
    resolver = IdResolver() if len(paths) > 1 or any(Path(path).is_dir() for path in paths) else None
    for path in paths:
        is_directory = Path(path).is_dir()
        has_records = False
        for item in read_files(_open_files(path), options):
            if isinstance(item, Conversation):
                has_records = True
                if resolver:
                    item.id = resolver.resolve_id(item)
                yield item
                continue
            scores.add_report(item)
            has_records = has_records or bool(item.side_scores)
            error, item.error = (None, item.error) if is_directory else (item.error, None)
            if on_report:
                on_report(item)
            if error:
                raise InputError(f"{item.name}: {error}")
        if is_directory and not has_records:
            raise InputError(f"{path}: This directory holds no file that can be read. Choose another.")


def _open_files(path: str | PathLike[str]) -> Iterator[tuple[str, BinaryIO]]:
    if path == STANDARD_INPUT:
        yield "standard input", sys.stdin.buffer
        return
    files = [root := Path(path)]
    if root.is_dir():
        files = [file for file in root.rglob("*") if file.is_file() and is_data_file(file.relative_to(root).as_posix())]
    for file in sorted(files, key=lambda file: build_natural_sort_key(str(file))):
        try:
            stream = file.open("rb")
        except OSError as error:
            raise InputError(f"{file}: {error.strerror}. Check the path.") from error
        with stream:
            # In an ASCII locale, or from another system, a file name can hold bytes that JSON cannot encode.
            yield os.fsencode(file).decode(errors="replace"), stream


def _merge_on_disk(updates: Iterator[Conversation], options: ReadOptions | None) -> Iterator[Conversation]:
    """Merge `updates` in a temporary database, since the last line of the last file may belong to the first trace."""
    import sqlite3
    from contextlib import closing

    decode = msgspec.json.Decoder(Conversation).decode
    with closing(sqlite3.connect("", check_same_thread=False)) as spool:
        spool.execute("CREATE TABLE conversations (id TEXT UNIQUE, json BLOB)")
        for update in updates:
            if row := spool.execute("SELECT json FROM conversations WHERE id = ?", (update.id,)).fetchone():
                update = merge_conversations(decode(row[0]), update, options)
            spool.execute(
                "INSERT INTO conversations VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET json = excluded.json",
                (update.id, msgspec.json.encode(update)),
            )
        for (stored,) in spool.execute("SELECT json FROM conversations ORDER BY rowid"):
            yield decode(stored)


def _merge_live_stream(
    updates: Iterator[Conversation], options: ReadOptions | None, on_report: OnReport | None
) -> Iterator[Conversation]:
    """Merge `updates` from an unbounded stream: records are yielded at once, and traces buffered within a window."""
    pending: dict[str, Conversation] = {}
    emitted: OrderedDict[int, int] = OrderedDict()
    late_count = 0
    for update in updates:
        if hash(update.id) in emitted:
            late_count += emitted[hash(update.id)] != hash(update.digest)
            continue
        upsert_conversation(pending, update, options)
        while pending and (len(pending) > _MAX_PENDING_TRACES or next(iter(pending.values())).made_of == "record"):
            oldest = pending.pop(next(iter(pending)))
            emitted[hash(oldest.id)] = hash(oldest.digest)
            if len(emitted) > DEDUPLICATION_WINDOW_SIZE:
                emitted.popitem(last=False)
            yield oldest
    yield from pending.values()
    if late_count and on_report:
        notice = (
            f"Spans came too late for their trace {late_count:,} times. Pass a file, not a stream, to include them."
        )
        on_report(FileReport("standard input", notices=[notice], problem_count=late_count))
