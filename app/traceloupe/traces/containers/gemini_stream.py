"""Group the chunks of a Gemini stream that are separate documents, since each resembles a complete response."""

from collections.abc import Iterable, Iterator

from traceloupe.parsing.json import decode
from traceloupe.traces.dialects.streams import GEMINI_KEYS
from traceloupe.traces.options import MAX_RECORD_BYTES

_HEAD_BYTES = 2_000


def group_gemini_chunks(documents: Iterable[bytes]) -> Iterator[bytes]:
    """Yield `documents`, with each run of chunks that ends in a `finishReason` as one JSON array."""
    pending: list[bytes] = []
    pending_id: object = None
    pending_bytes = 0
    for document in documents:
        chunk = _parse_chunk(document)
        if pending and (chunk is None or chunk[0] != pending_id or pending_bytes > MAX_RECORD_BYTES):
            yield from pending
            pending, pending_bytes = [], 0
        if chunk is None:
            yield document
            continue
        pending_id, is_last = chunk
        pending.append(document)
        pending_bytes += len(document)
        if is_last:
            yield b"[%b]" % b",".join(pending) if len(pending) > 1 else document
            pending, pending_bytes = [], 0
    yield from pending


def _parse_chunk(document: bytes) -> tuple[object, bool] | None:
    """Return the response id and whether the chunk is the last, or None if `document` is not a Gemini chunk."""
    if b'"candidates"' not in bytes(document[:_HEAD_BYTES]):
        return None
    try:
        value = decode(document)
    except ValueError, RecursionError:
        return None  # the consumer reports it
    match value:
        case {"candidates": [{"content": dict()} as candidate]} if value.keys() <= GEMINI_KEYS:
            is_last = bool(candidate.get("finishReason") or candidate.get("finish_reason"))
            return value.get("responseId") or value.get("response_id"), is_last
    return None
