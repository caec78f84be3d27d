"""The interface and limits that the two Parquet decoders share."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

from traceloupe.traces.options import MEGABYTE

MAX_ROW_GROUP_BYTES = 1024 * MEGABYTE
"""The maximum uncompressed size of one row group, which is decoded as a whole."""
MAX_ROW_GROUP_VALUES = 100_000_000


class ColumnChunk(NamedTuple):
    codec: str
    uncompressed_bytes: int
    value_count: int


class RowGroup(NamedTuple):
    row_count: int
    columns: list[ColumnChunk]

    @property
    def uncompressed_bytes(self) -> int:
        return sum(column.uncompressed_bytes for column in self.columns)


class Decoder(Protocol):
    """One open file. Invalid content raises `ValueError` or `OSError`."""

    row_groups: list[RowGroup]

    def iter_rows(self, index: int) -> Iterator[dict[str, Any]]:
        """Yield the rows of row group `index`, with maps as dicts and timestamps as naive UTC."""

    def close(self) -> None: ...
