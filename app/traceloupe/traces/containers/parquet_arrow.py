"""Decodes Parquet with pyarrow, for the command and the API."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import pyarrow as pa
from pyarrow import parquet, types

from traceloupe.traces.containers.parquet_decoder import MAX_ROW_GROUP_BYTES, ColumnChunk, RowGroup

_MAX_BATCH_ROWS = 256


class ArrowDecoder:
    def __init__(self, stream: BinaryIO) -> None:
        try:
            self._file = parquet.ParquetFile(
                stream, coerce_int96_timestamp_unit="us", pre_buffer=False, buffer_size=1 << 16
            )
            self._schema = pa.schema(map(_simplify_field, self._file.schema_arrow))
            self.row_groups = [self._describe_row_group(index) for index in range(self._file.num_row_groups)]
        except pa.ArrowException as error:
            raise ValueError(str(error)) from error

    def _describe_row_group(self, index: int) -> RowGroup:
        group = self._file.metadata.row_group(index)
        try:
            # Invalid column metadata aborts the process in `group.column`, whereas a read of zero rows raises.
            next(self._file.reader.iter_batches(0, [index], use_threads=False), None)
        except pa.ArrowException, OSError:
            return RowGroup(group.num_rows, [])
        columns = map(group.column, range(group.num_columns))
        return RowGroup(
            group.num_rows,
            [ColumnChunk(column.compression, column.total_uncompressed_size, column.num_values) for column in columns],
        )

    def iter_rows(self, index: int) -> Iterator[dict[str, Any]]:
        # Every row of a batch may expand to the row group's largest dictionary entry.
        batch_size = min(_MAX_BATCH_ROWS, MAX_ROW_GROUP_BYTES // max(1, self.row_groups[index].uncompressed_bytes))
        try:
            for batch in self._file.iter_batches(batch_size, [index], use_threads=False):
                batch.validate(full=True)
                yield from batch.cast(self._schema, safe=False).to_pylist(maps_as_pydicts="lossy")
        except pa.ArrowException as error:
            raise ValueError(str(error)) from error

    def close(self) -> None:
        self._file.close()


def _simplify_field(field: Any) -> Any:
    """Return `field` with types that convert to Python without pandas or a time zone database."""
    data_type = field.type
    if types.is_timestamp(data_type):
        data_type = pa.timestamp("us")
    elif types.is_duration(data_type) or types.is_time(data_type):
        data_type = pa.int32() if types.is_time32(data_type) else pa.int64()
    elif types.is_struct(data_type):
        data_type = pa.struct(map(_simplify_field, data_type))
    elif types.is_map(data_type):
        data_type = pa.map_(data_type.key_field, _simplify_field(data_type.item_field))
    elif types.is_list(data_type) or types.is_large_list(data_type):
        data_type = pa.large_list(_simplify_field(data_type.value_field))
    return field.with_type(data_type)
