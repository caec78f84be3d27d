"""Split JSON of any size into a stream of small, valid documents.

JSON Lines and concatenated JSON yield one document per value, and a large array one per element. A large object yields
several copies of itself, each with a slice of its records, so later layers do not depend on the file size.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from io import BufferedIOBase

import msgspec

from traceloupe.errors import InputError
from traceloupe.parsing.json import decode, repair_json
from traceloupe.parsing.nesting import MAX_NESTING, is_possibly_too_deep, is_too_deep
from traceloupe.traces.options import MAX_RECORD_BYTES, MEGABYTE

SlicePredicate = Callable[[str, bytes | None, Sequence[str]], bool]
"""Whether the array under a key may be sliced, given its first element (None when that is itself large) and the keys
that precede it in its object.
"""

WINDOW = MEGABYTE
_SLICE_BYTES = MEGABYTE // 4
_MAX_WRAPPERS = 16
_MAX_SIBLING_KEYS = 50
_LOOKAHEAD_BYTES = 1 << 16
_CLOSING_BRACKETS = {ord("{"): b"}", ord("["): b"]"}

_validate_json = msgspec.json.Decoder(msgspec.Raw).decode
_scan_leniently = json.JSONDecoder(strict=False).raw_decode
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"', re.DOTALL)
_SEPARATORS = re.compile(rb"[\s,\x1e]*(?:\xef\xbb\xbf|\\n)?")
LOG_PREFIX = rb'(?:\[?\d{4}-\d\d-\d\d|\[?(?:INFO|DEBUG))[^\n{]{0,200}+(?=\{")'
"""What a logger writes before the JSON on a line."""
_LOG_PREFIX = re.compile(LOG_PREFIX)
_LINE_END = re.compile(rb"\n")
_NEXT_DOCUMENT = re.compile(rb"\n(?=[{\[])")
_OPENING = re.compile(rb'\{\s*"[^"]{1,80}"|\[\s*\{')
_ARRAY_OPENING = re.compile(rb'\[\s*[{\["\]]')


class _MalformedValueError(Exception):
    """The value at the cursor cannot be read, for the reason given."""


def _is_valid_json(content: bytes | memoryview) -> bool:
    try:
        _validate_json(content)
    except ValueError, RecursionError:
        return False
    return True


class JsonStream:
    def __init__(self, stream: BufferedIOBase, on_notice: Callable[[str], None], is_sliceable: SlicePredicate) -> None:
        self._stream = stream
        self._on_notice = on_notice
        self._is_sliceable = is_sliceable
        self._buffer = b""
        self._view = memoryview(b"")
        self._offset = 0
        self._is_at_eof = False
        self._unchecked_until = 0
        """Up to this buffer offset, values may be nested too deeply to be parsed."""
        self._incomplete_start = -1
        """The offset of a value that is known to end past the buffer, so that it is not parsed again."""
        self._line_number = 1
        self._lines_counted_to = 0
        self._start = 0
        self.text_line_count = 0
        """Lines that are not JSON at all, such as a program's other output."""
        self.first_text_line = 0

    @property
    def line(self) -> int:
        """The line on which the latest value starts."""
        self._count_lines(self._start)
        return self._line_number

    def __iter__(self) -> Iterator[bytes]:
        while opening := self._peek_byte():
            self._start = self._offset
            if opening not in b'{["' or (opening == b"[" and self._is_text_in_brackets()):
                self._fill_buffer(256)
                if prefix := _LOG_PREFIX.match(self._buffer, self._offset):
                    self._offset = prefix.end()
                    continue
                if opening != b"`":  # the fence around JSON that was copied from a chat
                    self.text_line_count += 1
                    self.first_text_line = self.first_text_line or self.line
                self._seek_pattern(_LINE_END)
                continue
            try:
                document = self._read_value(WINDOW)
            except _MalformedValueError as error:
                if opening == b'"' or self._is_one_line():
                    self._report_skipped(error)
                    self._seek_pattern(_LINE_END)
                    continue
                document = None
            try:
                if document is not None:
                    yield document
                elif opening == b"[":
                    yield from self._iter_elements(0)
                else:
                    yield from self._iter_slices("", 0)
            except _MalformedValueError as error:
                self._report_skipped(error)
                self._seek_pattern(_NEXT_DOCUMENT)

    def _iter_slices(self, key: str, depth: int, siblings: Sequence[str] = ()) -> Iterator[bytes]:
        """Yield the large or malformed value at the cursor: in slices if it contains records, otherwise unsplit."""
        opening = self._peek_byte()
        if depth < _MAX_WRAPPERS and opening == b"{":
            yield from self._iter_object_slices(depth + 1)
        elif (
            depth < _MAX_WRAPPERS and opening == b"[" and self._is_sliceable(key, self._peek_first_element(), siblings)
        ):
            yield from self._iter_array_slices(depth + 1)
        elif (value := self._read_value(MAX_RECORD_BYTES)) is not None:
            yield value
        else:
            raise self._build_size_error()

    def _iter_object_slices(self, depth: int) -> Iterator[bytes]:
        members: list[bytes] = []
        names: list[str] = []
        size = 0
        # The latest slice is deferred, so that it is emitted with the members that follow it.
        pending_slice: bytes | None = None
        earlier_slice: bytes | None = None
        """The last slice of a previous member, deferred until the current member is known to be sliced too."""
        self._offset += 1
        try:
            while self._peek_byte() != b"}":
                key = self._read_key()
                name = decode(key)
                is_records = self._peek_byte() == b"[" and self._is_sliceable(name, self._peek_first_element(), names)
                value = None if is_records else self._try_read_value()
                if value is None:
                    slice_count, earlier_slice, pending_slice = 0, pending_slice, None
                    for part in self._iter_slices(name, depth, names):
                        for complete_slice in filter(None, (earlier_slice, pending_slice) if slice_count else ()):
                            yield b"{%b}" % b",".join((*members, complete_slice))
                            earlier_slice = None
                        pending_slice, slice_count = b"%b:%b" % (key, part), slice_count + 1
                    if is_records or slice_count > 1 or pending_slice is None:
                        if earlier_slice is not None:
                            yield b"{%b}" % b",".join((*members, earlier_slice))
                            earlier_slice = None
                        continue
                    # A large value without records is an ordinary member.
                    members.append(pending_slice)
                    pending_slice, earlier_slice = earlier_slice, None
                else:
                    members.append(b"%b:%b" % (key, value))
                names += [name] if len(names) < _MAX_SIBLING_KEYS else []
                if (size := size + len(members[-1])) > MAX_RECORD_BYTES:
                    raise self._build_size_error()
            self._offset += 1
        except _MalformedValueError:
            for complete_slice in filter(None, (earlier_slice, pending_slice)):
                yield b"{%b}" % b",".join((*members, complete_slice))
            raise
        yield b"{%b}" % b",".join(members if pending_slice is None else (*members, pending_slice))

    def _read_key(self) -> bytes:
        if (opening := self._peek_byte()) != b'"':
            raise _MalformedValueError("it is not valid JSON" if opening else "the file ends in the middle of it")
        key = self._read_value(WINDOW)
        if key is None or self._peek_byte() != b":":
            raise _MalformedValueError(
                "it is not valid JSON" if self._peek_byte() else "the file ends in the middle of it"
            )
        self._offset += 1
        return key.decode(errors="replace").encode()

    def _iter_array_slices(self, depth: int) -> Iterator[bytes]:
        batch: list[bytes] = []
        size = 0
        try:
            for element in self._iter_elements(depth, in_batches=True):
                if size > _SLICE_BYTES // 2:
                    yield b"[%b]" % b",".join(batch)
                    batch, size = [], 0
                batch.append(element)
                size += len(element)
        except _MalformedValueError:
            if batch:
                yield b"[%b]" % b",".join(batch)
            raise
        yield b"[%b]" % b",".join(batch)

    def _iter_elements(self, depth: int, *, in_batches: bool = False) -> Iterator[bytes]:
        self._offset += 1
        while self._peek_byte() != b"]":
            if in_batches and (element_batch := self._read_element_batch()) is not None:
                yield element_batch
                continue
            in_batches = False
            if (element := self._try_read_value()) is not None:
                yield element
                continue
            sibling = self._build_sibling_pattern()
            try:
                yield from self._iter_slices("", depth + 1)
            except _MalformedValueError as error:
                line = self.line
                if sibling is None or not self._seek_pattern(sibling):
                    self._line_number = line  # report the line of the error, not the line where the search ended
                    raise
                self._report_skipped(error, line)
        self._offset += 1

    def _read_element_batch(self) -> bytes | None:
        """Read many elements at once, up to the likely start of a later one.

        Parsing them as a list confirms the boundary.
        """
        self._fill_buffer(_SLICE_BYTES * 2)
        sibling = self._build_sibling_pattern()
        if not (boundary := sibling and sibling.search(self._buffer, self._offset + _SLICE_BYTES)):
            return None
        element_batch = self._buffer[self._offset : boundary.start()].rstrip(b", \r\n")
        array = b"[%b]" % element_batch
        if self._offset < self._unchecked_until and is_too_deep(array):
            return None
        if not _is_valid_json(array):
            return None
        self._start, self._offset = self._offset, boundary.end()
        return element_batch

    def _build_sibling_pattern(self) -> re.Pattern[bytes] | None:
        """Return a pattern for the start of the next element: the same indentation and first key as the current one."""
        if not (opening := _OPENING.match(self._buffer, self._offset)):
            return None
        before = self._buffer[max(0, self._offset - 200) : self._offset]
        _, newline, indent = before[len(before.rstrip()) :].rpartition(b"\n")
        prefix = b"\n" + indent if newline else rb", ?"
        return re.compile(b"%b(?=%b)" % (prefix, re.escape(opening[0])))

    def _peek_first_element(self) -> bytes | None:
        self._fill_buffer(WINDOW)
        start = _SEPARATORS.match(self._buffer, self._offset + 1).end()  # type: ignore[union-attr]
        try:
            scanned = self._scan_value(start)
        except _MalformedValueError:
            return None
        return scanned[0] if scanned else None

    def _try_read_value(self) -> bytes | None:
        try:
            return self._read_value(WINDOW)
        except _MalformedValueError:
            return None

    def _read_value(self, limit: int) -> bytes | None:
        """Consume and return the value at the cursor, or return None when it is longer than `limit`."""
        self._start = self._offset
        while (scanned := self._scan_value(self._offset)) is None:
            buffered_bytes = len(self._buffer) - self._offset
            if self._is_at_eof:
                raise _MalformedValueError("the file ends in the middle of it")
            if buffered_bytes >= limit:
                return None
            self._fill_buffer(min(buffered_bytes * 2, limit) if buffered_bytes >= WINDOW else buffered_bytes + 1)
        value, self._offset = scanned
        return value

    def _scan_value(self, start: int) -> tuple[bytes, int] | None:
        """Return the value at offset `start` and its end offset, or None when it extends past the buffer."""
        if start == self._incomplete_start:
            return None
        if start < self._unchecked_until and is_too_deep(self._buffer, start):
            raise _MalformedValueError(f"it is nested more than {MAX_NESTING} levels deep")
        if (end := self._estimate_end(start)) > start and _is_valid_json(self._view[start:end]):
            return self._buffer[start:end], end
        if (scanned := self._scan_value_leniently(start)) is None:
            self._incomplete_start = start
        return scanned

    def _estimate_end(self, start: int) -> int:
        """Return the likely end offset of the value at `start`, or 0. msgspec validates fast, but cannot parse a
        prefix.
        """
        buffer = self._buffer
        if start == len(buffer):
            return 0
        if (closing := _CLOSING_BRACKETS.get(buffer[start])) is None:
            return string.end() if (string := _STRING.match(buffer, start)) else 0
        if start == 0 or buffer[start - 1] == ord("\n"):  # JSON Lines
            limit = buffer.find(b"\n", start)
        elif opening := _OPENING.match(buffer, start):  # the next array element has the same first key
            limit = buffer.find(opening[0], start + 1, start + _LOOKAHEAD_BYTES)
        else:
            return 0
        return buffer.rfind(closing, start, limit if limit > 0 else len(buffer)) + 1

    def _scan_value_leniently(self, start: int) -> tuple[bytes, int] | None:
        """As `_scan_value`, with the standard library's parser, which is slower but returns offsets and is lenient."""
        size = 1 << 14
        while True:
            # Latin-1 keeps offsets in characters equal to offsets in bytes.
            text = self._buffer[start : start + size].decode("latin-1")
            try:
                length = _scan_leniently(text)[1]
                # A number near the end of `text` may continue after it.
                if length < len(text) - 2 or text[0] in '{["' or (self._is_at_eof and len(text) < size):
                    value = self._buffer[start : start + length]
                    return (value if _is_valid_json(value) else repair_json(value)), start + length
            except json.JSONDecodeError as error:
                is_open_string = text.startswith('"', error.pos) and not _STRING.match(
                    self._buffer, start + error.pos, start + size
                )
                if not is_open_string and error.pos < len(text) - 10:
                    raise _MalformedValueError(
                        f"it is not valid JSON ({error.msg.lower().removesuffix(' at')})"
                    ) from None
            except RecursionError:
                raise _MalformedValueError("it is nested too deeply") from None
            except ValueError:
                raise _MalformedValueError("it is not valid UTF-8 JSON") from None
            if start + size > len(self._buffer):
                return None
            size *= 64

    def _is_text_in_brackets(self) -> bool:
        self._fill_buffer(64)
        return not _ARRAY_OPENING.match(self._buffer, self._offset)

    def _is_one_line(self) -> bool:
        """Whether the broken value at the cursor is a line of JSON Lines, not the start of a longer document."""
        end = self._buffer.find(b"\n", self._offset)
        line = self._buffer[self._offset : end].rstrip()
        is_open = line.endswith(b"[") or (line.startswith(b"[") and line.endswith(b","))
        following = self._buffer[end : end + 200].lstrip(b"\r\n")[:1]
        return end > 0 and not is_open and following not in b' \t"}]'

    def _peek_byte(self) -> bytes:
        """Advance to the next value and return its first byte, or b"" at the end of the stream."""
        while True:
            self._offset = at = _SEPARATORS.match(self._buffer, self._offset).end()  # type: ignore[union-attr]
            if at < len(self._buffer) or self._is_at_eof:
                return self._buffer[at : at + 1]
            self._fill_buffer(1)

    def _seek_pattern(self, pattern: re.Pattern[bytes]) -> bool:
        while not (match := pattern.search(self._buffer, self._offset)):
            if self._is_at_eof:
                self._offset = len(self._buffer)
                return False
            self._offset = max(self._offset, len(self._buffer) - 512)
            self._fill_buffer(len(self._buffer) - self._offset + 1)
        self._offset = match.end()
        return True

    def _fill_buffer(self, min_bytes: int) -> None:
        size = len(self._buffer) - self._offset
        if size >= min_bytes or self._is_at_eof:
            return
        self._count_lines(self._offset)
        chunks: list[bytes | memoryview] = [self._view[self._offset :]]
        while size < min_bytes and not self._is_at_eof:
            # read1 returns what a pipe has now, so a live stream is read as it arrives.
            chunks.append(chunk := self._stream.read1(max(WINDOW, min_bytes - size)))
            size += len(chunk)
            if is_possibly_too_deep(chunk):
                self._unchecked_until = self._offset + size
            self._is_at_eof = not chunk
        self._buffer = b"".join(chunks)
        self._view = memoryview(self._buffer)
        self._unchecked_until -= self._offset
        self._incomplete_start = -1
        self._offset = self._start = self._lines_counted_to = 0

    def _count_lines(self, end: int) -> None:
        if end > self._lines_counted_to:
            self._line_number += self._buffer.count(b"\n", self._lines_counted_to, end)
            self._lines_counted_to = end

    def _report_skipped(self, reason: Exception, line: int | None = None) -> None:
        self._on_notice(f"Skipped the record at line {line or self.line:,}: {reason}.")

    def _build_size_error(self) -> InputError:
        limit = MAX_RECORD_BYTES // MEGABYTE
        return InputError(f"The record at line {self.line:,} is over the limit of {limit} MB. Split it or trim it.")
