"""Convert OTLP protobuf and the Collector's length-prefixed files to OTLP/JSON, one request at a time."""

import base64
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from traceloupe.errors import InputError
from traceloupe.parsing.json import encode
from traceloupe.traces.containers.limits import ExpansionLimit
from traceloupe.traces.containers.signatures import ZSTD
from traceloupe.traces.options import MAX_RECORD_BYTES, MEGABYTE

_MAX_VARINT_BYTES = 5
_CUT_OFF = "The file is damaged or cut off at message {:,}. Everything before that point was read."
_TOO_LARGE = f"A message is over the limit of {MAX_RECORD_BYTES // MEGABYTE} MB. Export smaller batches."


def iter_protobuf_requests(stream: BinaryIO, on_notice: Callable[[str], None]) -> Iterator[bytes]:
    """Yield OTLP/JSON for one request, or for several that were concatenated.

    A request is a repetition of field 1, so each repetition is a valid request and is decoded separately.
    """
    message_number = 0
    while header := stream.read(2):
        message_number += 1
        while header[-1] & 0x80 and len(header) <= _MAX_VARINT_BYTES and (byte := stream.read(1)):
            header += byte
        size = sum((byte & 0x7F) << 7 * index for index, byte in enumerate(header[1:]))
        if header[0] != 0x0A or len(header) < 2 or (content := _read_message(stream, size)) is None:
            on_notice(_CUT_OFF.format(message_number))
            return
        yield from _convert_request(header + content, message_number, on_notice)


def iter_prefixed_requests(
    stream: BinaryIO, limit: ExpansionLimit, on_notice: Callable[[str], None]
) -> Iterator[bytes]:
    """Yield OTLP/JSON for messages that each follow a 4-byte length. A message is JSON or protobuf, raw or in zstd."""
    message_number = 0
    while prefix := stream.read(4):
        message_number += 1
        if len(prefix) < 4 or (content := _read_message(stream, int.from_bytes(prefix))) is None:
            on_notice(_CUT_OFF.format(message_number))
            return
        if content.startswith(ZSTD) and (content := _decompress_frame(content, limit)) is None:
            on_notice(f"Skipped message {message_number:,}: its zstd frame is damaged.")
        elif content.startswith(b"{"):
            yield content
        elif content:
            yield from _convert_request(content, message_number, on_notice)


def _read_message(stream: BinaryIO, size: int) -> bytes | None:
    """Return the next `size` bytes, or None if the stream ends before them."""
    if size > MAX_RECORD_BYTES:
        raise InputError(_TOO_LARGE)
    return content if len(content := stream.read(size)) == size else None


def _decompress_frame(frame: bytes, limit: ExpansionLimit) -> bytes | None:
    from compression.zstd import ZstdDecompressor, ZstdError

    decompressor = ZstdDecompressor()
    try:
        content = decompressor.decompress(frame, min(MAX_RECORD_BYTES, limit.remaining_bytes) + 1)
    except ZstdError:
        return None
    limit.add_output(len(content))
    if len(content) > MAX_RECORD_BYTES:
        raise InputError(_TOO_LARGE)
    return content if decompressor.eof else None


def _convert_request(content: bytes, message_number: int, on_notice: Callable[[str], None]) -> Iterator[bytes]:
    """Yield the OTLP/JSON of `content`, unless it holds nothing. Protobuf does not name its type, so both are tried."""
    from google.protobuf.json_format import MessageToDict
    from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    if (request := _parse_message(TracesData, content)) is not None:
        spans = [span for resource in request.resource_spans for scope in resource.scope_spans for span in scope.spans]
        if not spans and request.resource_spans:
            return
        if spans and all(span.span_id and span.start_time_unix_nano for span in spans):
            yield encode(_convert_ids_to_hex(MessageToDict(request, use_integers_for_enums=True)))
            return
    if (request := _parse_message(LogsData, content)) is not None and any(
        record.time_unix_nano or record.observed_time_unix_nano
        for resource in request.resource_logs
        for scope in resource.scope_logs
        for record in scope.log_records
    ):
        yield encode(_convert_ids_to_hex(MessageToDict(request, use_integers_for_enums=True)))
    else:
        on_notice(f"Skipped message {message_number:,}: it is damaged, or is protobuf other than OTLP traces or logs.")


def _parse_message(message_class: Any, content: bytes) -> Any:
    from google.protobuf.message import DecodeError

    try:
        return message_class.FromString(content)
    except DecodeError, UnicodeDecodeError, RecursionError:
        return None


def _convert_ids_to_hex(message: dict[str, Any]) -> dict[str, Any]:
    """OTLP/JSON writes ids in hex, where protobuf's JSON mapping writes base64."""
    for key, value in message.items():
        if key in ("traceId", "spanId", "parentSpanId"):
            message[key] = base64.b64decode(value).hex()
        elif type(value) is list and key not in ("attributes", "entityRefs"):
            for item in value:
                _convert_ids_to_hex(item)
    return message
