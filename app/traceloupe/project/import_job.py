"""The job that reads files into conversation batches. The page runs it in a worker if the files are large."""

from collections.abc import Iterator
from typing import BinaryIO

import msgspec
from msgspec import Struct

from traceloupe.project.batches import ConversationBatch
from traceloupe.traces.options import FileReport, ReadOptions

READER_MODULE = "traceloupe.traces.reader"
"""The module that `read_import_chunks` imports lazily, so that a worker can preload it."""


class ImportChunk(Struct):
    batch: ConversationBatch
    reports: list[FileReport]
    bytes_read: int


def read_import_chunks(mappings_json: bytes, files: list[tuple[str, BinaryIO]]) -> Iterator[bytes]:
    from traceloupe.traces.reader import read_files

    sizes = [stream.seek(0, 2) for _, stream in files]
    for _, stream in files:
        stream.seek(0)
    batch, finished_count = ConversationBatch(), 0
    reports: list[FileReport] = []

    def encode_current_chunk() -> bytes:
        current = files[finished_count][1] if finished_count < len(files) else None
        position = current.tell() if current and not current.closed else 0
        return encode_chunk(ImportChunk(batch, reports, sum(sizes[:finished_count]) + position))

    for item in read_files(files, decode_read_options(mappings_json)):
        if isinstance(item, FileReport):
            reports.append(item)
            finished_count += 1
        else:
            batch.add(item)
        if batch.is_full:
            yield encode_current_chunk()
            batch, reports = ConversationBatch(), []
    yield encode_current_chunk()


def encode_chunk(import_chunk: ImportChunk) -> bytes:
    batch = import_chunk.batch
    # The rows are JSON, because MessagePack cannot encode integers over 64 bits, which metadata may contain.
    header_json = msgspec.json.encode(
        ImportChunk(ConversationBatch(batch.rows), import_chunk.reports, import_chunk.bytes_read)
    )
    return msgspec.msgpack.encode((header_json, batch.bodies, batch.texts))


def decode_chunk(chunk: bytes) -> ImportChunk:
    header_json, bodies, texts = msgspec.msgpack.decode(chunk, type=tuple[bytes, list[bytes], list[bytes]])
    import_chunk = msgspec.json.decode(header_json, type=ImportChunk)
    import_chunk.batch.bodies, import_chunk.batch.texts = bodies, texts
    return import_chunk


def decode_read_options(mappings_json: bytes) -> ReadOptions:
    if not mappings_json:
        return ReadOptions()
    from traceloupe.traces.mapping import Mappings

    return ReadOptions(Mappings.model_validate_json(mappings_json))
