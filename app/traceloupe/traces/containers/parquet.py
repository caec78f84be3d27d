"""Read a Parquet file by row group. A library decodes it: pyarrow under CPython, and hyparquet in the page."""

import base64
import math
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import date, datetime
from decimal import Decimal
from typing import Any, BinaryIO

from traceloupe.errors import InputError
from traceloupe.parsing.json import encode
from traceloupe.traces.containers.limits import ExpansionLimit
from traceloupe.traces.containers.parquet_decoder import MAX_ROW_GROUP_BYTES, MAX_ROW_GROUP_VALUES, Decoder, RowGroup
from traceloupe.traces.options import MAX_RECORD_BYTES, MEGABYTE

_CODECS = ("UNCOMPRESSED", "SNAPPY", "ZSTD", "GZIP")
_DECODING_ERRORS = (ValueError, OSError, OverflowError, NotImplementedError, RecursionError)


def _open_with_pyarrow(stream: BinaryIO) -> Decoder:
    from traceloupe.traces.containers.parquet_arrow import ArrowDecoder

    return ArrowDecoder(stream)


_open_decoder: Callable[[BinaryIO], Decoder] = _open_with_pyarrow


def register_decoder(open_decoder: Callable[[BinaryIO], Decoder]) -> None:
    """Use `open_decoder` instead of pyarrow."""
    global _open_decoder
    _open_decoder = open_decoder


def iter_parquet_rows(stream: BinaryIO, limit: ExpansionLimit, on_notice: Callable[[str], None]) -> Iterator[bytes]:
    """Yield each row of the seekable `stream` as a JSON object. An invalid row group goes to `on_notice`."""
    try:
        decoder = _open_decoder(stream)
    except _DECODING_ERRORS as error:
        raise InputError("This Parquet file is damaged, cut off or encrypted. Download or export it again.") from error
    with closing(decoder):
        for index, group in enumerate(decoder.row_groups):
            _validate_row_group(group, limit)
            read_count = 0
            try:
                for row in decoder.iter_rows(index) if group.row_count else ():
                    document = encode({name: _convert_to_json(value) for name, value in row.items()})
                    # Dictionary and run-length encoding expand beyond the uncompressed size in the footer.
                    limit.add_output(len(document))
                    read_count += 1
                    if len(document) <= MAX_RECORD_BYTES:
                        yield document
                    else:
                        on_notice(f"Skipped a row: it is over the limit of {MAX_RECORD_BYTES // MEGABYTE} MB.")
            except _DECODING_ERRORS:
                pass  # Reported below, like a row group that ends early without an error.
            if read_count < group.row_count:
                on_notice(f"Skipped {group.row_count - read_count:,} rows of row group {index + 1}: it is damaged.")


def _validate_row_group(group: RowGroup, limit: ExpansionLimit) -> None:
    if codec := next((column.codec for column in group.columns if column.codec not in _CODECS), None):
        raise InputError(f"This Parquet file is compressed with {codec}. Export it with snappy, zstd or gzip.")
    value_count = max(group.row_count, sum(column.value_count for column in group.columns))
    if group.uncompressed_bytes > MAX_ROW_GROUP_BYTES or value_count > MAX_ROW_GROUP_VALUES:
        raise InputError(
            f"A row group is over the limit of {MAX_ROW_GROUP_BYTES // MEGABYTE:,} MB or {MAX_ROW_GROUP_VALUES:,} "
            "values. Export the file with smaller row groups."
        )
    limit.check_output(max(group.uncompressed_bytes, value_count))


def _convert_to_json(value: Any) -> Any:
    """Return `value` in JSON's types. Both decoders must give equal results, since ids are hashes of the content."""
    if value is None or type(value) in (str, int, bool):
        return value
    if type(value) is dict:
        return {str(_convert_to_json(key)): _convert_to_json(item) for key, item in value.items()}
    if type(value) is list:
        return [_convert_to_json(item) for item in value]
    if isinstance(value, float | Decimal):
        number = float(value)
        return (
            None if not math.isfinite(number) else int(number) if number.is_integer() and abs(number) < 1e21 else number
        )
    if isinstance(value, date):
        return value.isoformat() + ("Z" if isinstance(value, datetime) else "")
    if type(value) is bytes:
        try:
            return value.decode()  # ClickHouse and Impala write text without the string annotation.
        except UnicodeDecodeError:
            return base64.b64encode(value).decode()
    return str(value)
