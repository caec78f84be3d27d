"""Open an input file as its members: those of gzip, zstd and zip archives, the sheets of a workbook, or itself."""

import codecs
import io
import re
import zlib
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple

from traceloupe.errors import InputError
from traceloupe.parsing.json import encode
from traceloupe.traces import options
from traceloupe.traces.containers import signatures, workbooks
from traceloupe.traces.containers.limits import ExpansionError, ExpansionLimit
from traceloupe.traces.containers.signatures import GZIP, ZIP, ZSTD
from traceloupe.traces.containers.tables import iter_sheet_rows
from traceloupe.traces.own_formats import BACKUP_MANIFEST, OwnFormatError

HEAD_BYTES = 1 << 16
_DIGITS = re.compile(r"(\d{1,30})")


class DecodedMember(NamedTuple):
    """A member in a binary format."""

    documents: Iterator[bytes]
    """Each row or request as JSON."""
    is_table: bool = False


type Members = Iterator[tuple[str, io.BufferedReader | DecodedMember]]


class _CallbackStream(io.RawIOBase):
    """Adapts a `read` callback to a raw stream, so that `BufferedReader` can peek into it."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read
        self._remainder = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        chunk = self._remainder or memoryview(self._read(len(target)))
        size = min(len(chunk), len(target))
        target[:size], self._remainder = chunk[:size], chunk[size:]
        return size


def _build_buffered_reader(read: Callable[[int], bytes]) -> io.BufferedReader:
    return io.BufferedReader(_CallbackStream(read), HEAD_BYTES)


class Archive:
    """One input file. All of its members, at any depth, share one decompression limit."""

    def __init__(self, stream: BinaryIO, on_notice: Callable[[str], None]) -> None:
        self._stream = stream
        self._on_notice = on_notice
        self._limit = ExpansionLimit()

    def iter_members(self) -> Members:
        """Yield each member's path, and its UTF-8 stream or documents. The input itself has the path ""."""
        read = getattr(self._stream, "read1", self._stream.read)

        def read_and_count(size: int) -> bytes:
            chunk: bytes = read(size)
            self._limit.input_bytes += len(chunk)
            return chunk

        return self._open_stream("", _build_buffered_reader(read_and_count), 0)

    def _open_stream(self, path: str, stream: io.BufferedReader, depth: int) -> Members:
        head = stream.peek(4)
        if not head.startswith((GZIP, ZSTD, *ZIP)):
            yield path, self._decode_binary(path, stream, head, depth) or _convert_to_utf8(stream, head)
        elif depth >= options.MAX_ARCHIVE_DEPTH:
            raise InputError(f"Archives are nested more than {options.MAX_ARCHIVE_DEPTH} deep. Unpack it first.")
        elif head.startswith(ZIP):
            yield from self._open_zip(path, stream, depth)
        elif head.startswith(GZIP):
            from gzip import GzipFile

            yield from self._open_stream(path, self._build_decompressing_reader(GzipFile(fileobj=stream)), depth + 1)
        else:
            from compression.zstd import ZstdFile

            yield from self._open_stream(path, self._build_decompressing_reader(ZstdFile(stream)), depth + 1)

    def _decode_binary(self, path: str, stream: io.BufferedReader, head: bytes, depth: int) -> DecodedMember | None:
        on_notice = prefix_notices(path, self._on_notice)
        if head.startswith(signatures.PARQUET):
            return DecodedMember(self._iter_parquet_rows(stream, depth, on_notice))
        if signatures.is_length_prefixed(head):
            from traceloupe.traces.containers.otlp_protobuf import iter_prefixed_requests

            return DecodedMember(iter_prefixed_requests(stream, self._limit, on_notice))
        if signatures.is_protobuf(head):
            from traceloupe.traces.containers.otlp_protobuf import iter_protobuf_requests

            return DecodedMember(iter_protobuf_requests(stream, on_notice))
        return None

    def _iter_parquet_rows(
        self, stream: io.BufferedReader, depth: int, on_notice: Callable[[str], None]
    ) -> Iterator[bytes]:
        from traceloupe.traces.containers.parquet import iter_parquet_rows

        yield from iter_parquet_rows(self._open_seekable(stream, depth), self._limit, on_notice)

    def _open_seekable(self, stream: io.BufferedReader, depth: int) -> BinaryIO:
        """Return the content of `stream` with random access, for a format whose index is at its end."""
        if depth == 0 and self._stream.seekable():
            self._limit.input_bytes = self._stream.seek(0, io.SEEK_END)
            return self._stream
        content = stream.read(options.MAX_RECORD_BYTES)
        if stream.read(1):
            raise InputError(
                "A zip or Parquet file in an archive or on standard input is over the limit of "
                f"{options.MAX_RECORD_BYTES // options.MEGABYTE} MB. Load it as a file of its own."
            )
        return io.BytesIO(content)

    def _open_workbook(self, path: str, source: BinaryIO, archive: Any) -> Members:
        def iter_documents(cells: Iterator[list[str]] | None) -> Iterator[bytes]:
            if cells is None:
                raise workbooks.IgnoredSheetError("Left out a hidden sheet. Unhide it to read it.")
            yield from map(encode, iter_sheet_rows(cells))

        sheets = workbooks.list_sheets(source, archive, self._limit)
        for name, cells in sheets:
            sheet_path = path if len(sheets) == 1 else f"{path} sheet “{name}”".lstrip()
            yield sheet_path, DecodedMember(iter_documents(cells), is_table=True)

    def _open_zip(self, path: str, stream: io.BufferedReader, depth: int) -> Members:
        import zipfile

        source = self._open_seekable(stream, depth)
        try:
            archive = zipfile.ZipFile(source)
        except (zipfile.BadZipFile, ValueError, OSError, NotImplementedError) as error:
            raise InputError("This zip file is damaged or cut off. Download or export it again.") from error
        members = [member for member in archive.infolist() if is_data_file(member.filename)]
        names = {member.filename for member in members}
        if manifest := next((name for name in names if name.rpartition("/")[2] == BACKUP_MANIFEST), None):
            if depth == 0:
                raise OwnFormatError("backup")
            self._on_notice(f"Skipped the archive that holds {manifest}: it is a Traceloupe backup.")
            return
        if workbooks.is_office_document(archive):
            try:
                yield from self._open_workbook(path, source, archive)
            except InputError as error:
                if not path or isinstance(error, ExpansionError):
                    raise
                self._on_notice(f"{path}: {error}")
            return
        if len(members) > options.MAX_ARCHIVE_MEMBERS:
            raise InputError(f"This zip holds over {options.MAX_ARCHIVE_MEMBERS:,} files. Split it.")
        if names & {"header.json", "_journal/start.json"} and any(name.startswith("samples/") for name in names):
            # An Inspect log: the other entries summarise the samples.
            members = [member for member in members if member.filename.startswith("samples/")]
        for member in sorted(members, key=lambda member: build_natural_sort_key(member.filename)):
            try:
                content = archive.open(member)
            except zipfile.BadZipFile, RuntimeError, ValueError, OSError:
                self._on_notice(f"Skipped {member.filename}: it is encrypted or damaged. Unpack the zip first.")
                continue
            yield from self._open_stream(member.filename, self._build_decompressing_reader(content), depth + 1)

    def _build_decompressing_reader(self, content: Any) -> io.BufferedReader:
        is_damaged = False

        def read(size: int) -> bytes:
            nonlocal is_damaged
            try:
                chunk: bytes = b"" if is_damaged else content.read1(size)
            except Exception as error:
                # Each codec has an error class of its own, and importing them all would slow every read.
                if not isinstance(error, EOFError | OSError | zlib.error) and not _is_codec_error(error):
                    raise
                self._on_notice("The archive is damaged or cut off. Everything before that point was read.")
                chunk, is_damaged = b"", True
            self._limit.add_output(len(chunk))
            return chunk

        return _build_buffered_reader(read)


def prefix_notices(path: str, on_notice: Callable[[str], None]) -> Callable[[str], None]:
    """Return a callback that passes the notices of the member `path` to `on_notice`."""
    return lambda message: on_notice(f"{path}: {message}" if path else message)


def _is_codec_error(error: Exception) -> bool:
    return type(error).__name__ in ("BadZipFile", "ZstdError", "LZMAError")


def _convert_to_utf8(stream: io.BufferedReader, head: bytes) -> io.BufferedReader:
    if (encoding := signatures.detect_wide_encoding(head)) is None:
        return stream
    text = codecs.getreader(encoding)(stream)
    return _build_buffered_reader(lambda size: text.read(size).encode())


def is_data_file(path: str) -> bool:
    """Return False for directories and for hidden files, such as those that operating systems create."""
    *directories, name = path.split("/")
    return name[:1] not in ("", ".") and {".git", ".traceloupe", "__MACOSX"}.isdisjoint(directories)


def build_natural_sort_key(path: str) -> list[int | str]:
    """Return a sort key that orders `2.json` before `10.json`."""
    return [int(part) if index % 2 else part for index, part in enumerate(_DIGITS.split(path))]
