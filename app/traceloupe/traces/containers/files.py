"""Read a file's documents. The format is detected from the content, never from the extension."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from typing import BinaryIO

from traceloupe.errors import InputError
from traceloupe.parsing.json import encode
from traceloupe.traces.containers import node_console
from traceloupe.traces.containers.archives import HEAD_BYTES, Archive, DecodedMember, prefix_notices
from traceloupe.traces.containers.gemini_stream import group_gemini_chunks
from traceloupe.traces.containers.json_stream import LOG_PREFIX, JsonStream, SlicePredicate
from traceloupe.traces.containers.limits import ExpansionError
from traceloupe.traces.containers.signatures import describe_unreadable_binary
from traceloupe.traces.containers.tables import iter_table_rows
from traceloupe.traces.containers.workbooks import IgnoredSheetError
from traceloupe.traces.options import MAX_RECORD_BYTES, MEGABYTE
from traceloupe.traces.own_formats import OwnFormatError, detect_own_format

_JSON_START = re.compile(rb'\s*(?:\x1e?\{|\[\s*(?:[{\["\]]|\Z)|"[{\[][^\n]*\\")')
_JSON_LINE = re.compile(rb'^(?:\[\s*|%b)?\{\s*"[^"\n]+"\s*:' % LOG_PREFIX, re.MULTILINE)
_TABLE_HEADER = re.compile(rb'(?:["\w .-]{0,60}+[,;\t|])++["\w .-]{1,60}+\r?\n')
_TRANSCRIPT = re.compile(rb"\s*(?:system|user|human|customer|assistant) ?: ", re.IGNORECASE)
_EVENT_STREAM = re.compile(rb"(?:(?:(?:event|id|retry)?:[^\r\n]*+)?\r?\n)*+data: ?\{")
_PLAIN_TEXT_ERROR = (
    "This is not JSON, JSON Lines, CSV or a chat transcript. Load an export of your traces in one of those."
)
_NOTES_SHEET_ERROR = "Left out a sheet with one column and no header such as “question”."


class DocumentReader:
    """Detects the format of one uncompressed file. Iterating yields each document as JSON bytes."""

    def __init__(
        self, content: io.BufferedReader | DecodedMember, on_notice: Callable[[str], None], is_sliceable: SlicePredicate
    ) -> None:
        self._decoded = content if isinstance(content, DecodedMember) else None
        self._stream = io.BufferedReader(io.BytesIO()) if isinstance(content, DecodedMember) else content
        self._on_notice = on_notice
        self._json = JsonStream(self._stream, on_notice, is_sliceable)
        self._event_line: int | None = None
        self.is_table = isinstance(content, DecodedMember) and content.is_table
        self.own_format: str | None = None
        """Set by the consumer when a document is part of one of Traceloupe's exports, which ends the file."""
        self.is_plain_text = False
        """Set by the consumer when a table's only column is not trace data, which ends the file."""
        self.document = b""
        """The latest document."""

    def __iter__(self) -> Iterator[bytes]:
        """Yield each document's JSON. A table's rows become objects, and a transcript becomes one string."""
        if self._decoded:
            yield from self._decoded.documents
            return
        head = self._stream.peek(HEAD_BYTES).removeprefix(codecs.BOM_UTF8)
        if not head:
            raise InputError("This file is empty. Export it again.")
        if kind := detect_own_format(head):
            raise OwnFormatError(kind)
        if head.startswith(b"<"):
            raise InputError(
                "This is HTML or XML, perhaps a sign-in or error page. Download the export again as JSON or CSV."
            )
        if node_console.START.search(head):
            yield from node_console.iter_console_objects(self._iter_lines(), self._on_notice)
        elif _EVENT_STREAM.match(head):
            yield from group_gemini_chunks(self._iter_event_data())
        elif _JSON_START.match(head) or not head.strip():
            yield from self._iter_json_documents()
        elif message := describe_unreadable_binary(head):
            raise InputError(message)
        elif _TRANSCRIPT.match(head):
            yield encode("".join(self._iter_lines()))
        elif _JSON_LINE.search(head) and not _TABLE_HEADER.match(head):
            yield from self._iter_json_documents()
        else:
            self.is_table = True
            yield from map(encode, iter_table_rows(self._iter_lines(), self._on_notice))

    def _iter_json_documents(self) -> Iterator[bytes]:
        yield from group_gemini_chunks(self._json)
        if (line_count := self._json.text_line_count) == 1:
            self._on_notice(f"Skipped line {self._json.first_text_line:,}: it is not JSON.")
        elif line_count:
            self._on_notice(
                f"Skipped {line_count:,} lines that are not JSON, from line {self._json.first_text_line:,} on."
            )

    def _iter_event_data(self) -> Iterator[bytes]:
        """Yield the value of each `data` line of server-sent events, except the `[DONE]` terminator."""
        for line_number, line in enumerate(self._iter_lines(), 1):
            if line.startswith("data:"):
                self._event_line = line_number
                if (data := line.removeprefix("data:").strip()) not in ("", "[DONE]"):
                    yield data.encode()
            elif line.strip() and not line.startswith(("event:", "id:", "retry:", ":")):
                self._on_notice(f"Skipped line {line_number:,}: it is not a server-sent event field.")

    def _iter_lines(self) -> Iterator[str]:
        text = io.TextIOWrapper(self._stream, "utf-8-sig", newline="")
        while line := text.readline(MAX_RECORD_BYTES):
            if len(line) == MAX_RECORD_BYTES:
                raise InputError(f"A line is over the limit of {MAX_RECORD_BYTES // MEGABYTE} MB. Split it or trim it.")
            yield line

    def report_skipped(self, error: Exception) -> None:
        """Report that the latest document could not be read."""
        if isinstance(error, RecursionError):
            reason = "it is nested too deeply"
        elif self.document.decode(errors="ignore").encode() != self.document:
            reason = "it is not UTF-8 text"
        else:
            reason = f"it cannot be read ({error})"
        line = self._event_line or self._json.line
        location = "a row" if self.is_table else "a record" if self._decoded else f"the record at line {line:,}"
        self._on_notice(f"Skipped {location}: {reason}.")


def iter_documents(
    stream: BinaryIO,
    on_notice: Callable[[str], None],
    is_sliceable: SlicePredicate,
    on_ignored: Callable[[str], None],
) -> Iterator[tuple[DocumentReader, bytes]]:
    """Yield every document in `stream`. An invalid archive member goes to `on_notice`; an invalid file raises.

    One of Traceloupe's exports, a hidden sheet or a sheet of notes is not an error, and goes to `on_ignored` instead.
    """
    for path, content in Archive(stream, on_notice).iter_members():
        report_notice = prefix_notices(path, on_notice)
        reader = DocumentReader(content, report_notice, is_sliceable)
        try:
            try:
                for document in reader:
                    reader.document = document
                    yield reader, document
                    if reader.own_format:
                        raise OwnFormatError(reader.own_format)
                    if reader.is_plain_text:
                        is_sheet = isinstance(content, DecodedMember)
                        raise IgnoredSheetError(_NOTES_SHEET_ERROR) if is_sheet else InputError(_PLAIN_TEXT_ERROR)
            except UnicodeError as error:
                raise InputError("This is not UTF-8 text. Save it as UTF-8 (in Excel, “CSV UTF-8”).") from error
        except InputError as error:
            if not path or isinstance(error, ExpansionError):
                raise
            if isinstance(error, OwnFormatError | IgnoredSheetError):
                on_ignored(f"{path}: {error}")
            else:
                report_notice(str(error))
