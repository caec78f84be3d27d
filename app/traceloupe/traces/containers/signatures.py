"""Recognize binary formats from a file's first bytes. This module is cheap to import."""

import json
import re

GZIP, ZSTD, ZIP = b"\x1f\x8b", b"\x28\xb5\x2f\xfd", (b"PK\x03\x04", b"PK\x05\x06")
PARQUET = (b"PAR1\x15", b"PARE")
"""The magic number is followed by a Thrift field header, which tells it from a text that starts with `PAR1`."""

BINARY_READERS_PACKAGE = "binary-readers"
"""The libraries that the page must install before it reads a file for which `is_binary` holds."""
HEAD_BYTES = 1024

_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1a]")
_OTLP_MESSAGE = rb"\n[\x80-\xff]{0,4}[\x00-\x7f](?:\x12|\n[\x80-\xff]{0,4}[\x00-\x7f][\n\x10\x12\x1a])"
"""Field 1 of an OTLP request, which starts with its list of scopes or with its resource."""
_PROTOBUF = re.compile(_OTLP_MESSAGE)
_LENGTH_PREFIXED = re.compile(rb'[\x00-\x08]...(?:%b|%b|\{"resource)' % (re.escape(ZSTD), _OTLP_MESSAGE), re.DOTALL)

_OTHER_FORMATS = {
    b"%PDF": "a PDF",
    b"SQLite format": "a SQLite database",
    b"ARROW1": "an Arrow file",
    b"\xff\xff\xff\xff": "an Arrow stream",
    b"Obj\x01": "an Avro file",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"\xfd7zXZ": "an xz archive",
    b"7z\xbc\xaf": "a 7z archive",
    b"Rar!\x1a": "a RAR archive",
    **{b"BZh%d1AY" % level: "a bzip2 archive" for level in range(1, 10)},
    **{bytes((0x80, protocol, 0x95)): "a Python pickle" for protocol in (4, 5)},
}
_SUPPORTED_FORMATS = "Load JSON, JSON Lines, CSV, .xlsx, Parquet or OTLP protobuf."


def is_binary(head: bytes) -> bool:
    """Return whether the file that starts with `head` may be, or contain, Parquet, a workbook or protobuf."""
    return head.startswith((GZIP, ZSTD, *PARQUET)) or _CONTROL_BYTE.search(head) is not None or is_protobuf(head)


def is_protobuf(head: bytes) -> bool:
    # Text can match the pattern, but never has 0x12, the tag of every attribute's value and of the list of scopes.
    return _PROTOBUF.match(head) is not None and b"\x12" in head[:HEAD_BYTES]


def is_length_prefixed(head: bytes) -> bool:
    return _LENGTH_PREFIXED.match(head) is not None


def detect_wide_encoding(head: bytes) -> str | None:
    """Return the encoding of UTF-16 or UTF-32 text. A binary header with zero bytes does not count."""
    if (encoding := json.detect_encoding(head)).startswith("utf-8"):
        return None
    text = head[:HEAD_BYTES].decode(encoding, errors="replace")
    is_text = encoding in ("utf-16", "utf-32") or not re.search("[\x00-\x08\ufffd]", text[:-1])
    return encoding if is_text else None


def describe_unreadable_binary(head: bytes) -> str | None:
    """Return the error message for a file that starts with `head`, or None if it is text in some encoding."""
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        return "This is an old .xls or a password-protected Office file. Save the sheet as .xlsx without a password."
    if name := next((name for magic, name in _OTHER_FORMATS.items() if head.startswith(magic)), None):
        return f"This is {name}, which cannot be read. {_SUPPORTED_FORMATS}"
    first_line = head.partition(b"\n")[0]
    if re.search(rb"[\x00-\x08]", first_line) or len(_CONTROL_BYTE.findall(head)) > len(head) / 50:
        return f"This is a binary file of an unknown format. {_SUPPORTED_FORMATS}"
    return None
