"""Reading traces without a project, for the command and the API. Importing this does not import pydantic."""

import io
import json
from collections.abc import Iterator, Mapping
from os import PathLike
from typing import Any

from traceloupe.errors import InputError
from traceloupe.traces.conversation import Conversation
from traceloupe.traces.options import ReadOptions
from traceloupe.traces.paths import OnReport, merge_in_memory
from traceloupe.traces.reader import read_files
from traceloupe.traces.side_scores import ScoreIndex


def parse_read_options(mappings_content: bytes, name: str) -> ReadOptions:
    """Return the options for reading with the mappings file `name`."""
    from traceloupe.records import read_document
    from traceloupe.traces.mapping import Mappings

    return ReadOptions(read_document(Mappings, mappings_content, name))


def read_records(records: Any, options: ReadOptions, on_report: OnReport) -> list[Conversation]:
    """Read in-memory spans, rows or chats as one JSON Lines file. Raise `InputError` if it cannot be read."""
    lines = "".join(json.dumps(record, default=str) + "\n" for record in _list_records(records))
    scores = ScoreIndex(options)

    def iter_updates() -> Iterator[Conversation]:
        for item in read_files([("records", io.BytesIO(lines.encode()))] if lines else [], options):
            if isinstance(item, Conversation):
                yield item
            elif item.error:
                raise InputError(item.error)
            else:
                scores.add_report(item)
                on_report(item)

    return merge_in_memory(iter_updates(), options, on_report, scores)


def _list_records(records: Any) -> Any:
    """Return `records` as an iterable of records. A data frame is recognized by its methods, without its library."""
    if isinstance(records, str | bytes | bytearray | PathLike):
        raise InputError(
            f"`records` is a {type(records).__name__}, not a list of records. "
            "Decode JSON text with `json.loads` first, or pass a file's path to `traceloupe.read`."
        )
    if isinstance(records, Mapping):
        return [records]
    if hasattr(records, "reset_index") and hasattr(records, "columns"):  # pandas
        # Phoenix keeps span ids in the index.
        index_names = [name for name in records.index.names if name is not None and name not in records.columns]
        frame = records.reset_index(index_names) if index_names else records
        return json.loads(
            frame.to_json(orient="records", date_format="iso", date_unit="us", double_precision=15, default_handler=str)
        )
    if hasattr(records, "to_dicts"):  # Polars
        return records.to_dicts()
    return records.to_pylist() if hasattr(records, "to_pylist") else records
