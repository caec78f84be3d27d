"""Decodes Parquet with hyparquet (`web/parquet.js`), because Arrow's WebAssembly builds are too large for the page."""

import io
import json
import zlib
from collections.abc import Iterator
from compression import zstd
from datetime import date, datetime, timedelta
from typing import Any, BinaryIO

import msgspec
from pyodide.ffi import JsException, create_proxy, to_js

from traceloupe.traces.containers.parquet_decoder import MAX_ROW_GROUP_BYTES, RowGroup

_PARSERS_BY_TAG: dict[str, Any] = {
    "microseconds": lambda count: datetime(1970, 1, 1) + timedelta(microseconds=count),
    "days": lambda count: date(1970, 1, 1) + timedelta(days=count),
    "int": int,
    "bytes": bytes.fromhex,
}


class HyparquetDecoder:
    def __init__(self, module: Any, stream: BinaryIO) -> None:
        self._stream = stream
        self._file_size = stream.seek(-8, io.SEEK_END) + 8
        self._remaining_bytes = 0
        footer_size = int.from_bytes(stream.read(4), "little") + 8
        footer = self._read_bytes(self._file_size - footer_size, footer_size)
        self._callbacks = [create_proxy(callback) for callback in (self._read_bytes, _decompress, self._count_page)]
        try:
            self._file = module.openFile(footer, *self._callbacks)
            self.row_groups = msgspec.json.decode(self._file.rowGroups, type=list[RowGroup])
        except (JsException, ValueError) as error:
            self.close()
            raise ValueError(str(error)) from error

    def iter_rows(self, index: int) -> Iterator[dict[str, Any]]:
        self._remaining_bytes = MAX_ROW_GROUP_BYTES
        try:
            for row in self._file.readRows(index):
                yield dict(json.loads(row, object_hook=_parse_tagged_value))
        except (JsException, TypeError, zlib.error, zstd.ZstdError) as error:
            raise ValueError(str(error)) from error

    def close(self) -> None:
        for callback in self._callbacks:
            callback.destroy()

    def _read_bytes(self, offset: int, size: int) -> Any:
        if not 0 <= offset <= offset + size <= self._file_size:
            raise ValueError(f"{size} bytes at offset {offset} are outside the file")
        self._stream.seek(offset)
        return to_js(self._stream.read(size))

    def _count_page(self, size: int) -> None:
        self._remaining_bytes -= size
        if size < 0 or self._remaining_bytes < 0:
            raise ValueError("the pages are larger than the footer declares")


def _decompress(codec: str, page: Any, size: int) -> Any:
    content, output = page.to_bytes(), bytearray()
    while content and len(output) < size:  # A page may hold several frames.
        decompressor = zstd.ZstdDecompressor() if codec == "ZSTD" else zlib.decompressobj(zlib.MAX_WBITS | 32)
        output += decompressor.decompress(content, size - len(output))
        content = decompressor.unused_data
    return to_js(output)


def _parse_tagged_value(value: dict[str, Any]) -> Any:
    match value:
        case {"\0": [str(tag), content]} if tag in _PARSERS_BY_TAG:
            return _PARSERS_BY_TAG[tag](content)
    return value
