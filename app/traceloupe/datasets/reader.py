"""Reads a dataset in Genkit's, Phoenix's, Traceloupe's or a plain format, from JSON or from a table."""

import io
import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any, BinaryIO

from traceloupe.datasets.examples import Dataset, Example
from traceloupe.datasets.repository import Version, require_unique_ids
from traceloupe.datasets.rows import Notify, from_json_rows, from_table_rows, has_input_column
from traceloupe.errors import InputError
from traceloupe.parsing.json import decode
from traceloupe.parsing.lenient_json import parse_rows, strip_code_fence
from traceloupe.parsing.text import decode_text
from traceloupe.records import Document, read_document
from traceloupe.traces.containers.signatures import PARQUET, ZIP
from traceloupe.traces.containers.tables import read_table

MAX_BYTES = 200_000_000
_LIST_ITEM = re.compile(r'"((?:[^"]|"")*+)"(?=[\r\n]|\Z)|([^\r\n]+)')

PHOENIX_ARRAYS = {
    "inputs": "input",
    "outputs": "output",
    "metadata": "metadata",
    "splits": "splits",
    "span_ids": "span_id",
    "example_ids": "example_id",
}


class DatasetFile(Document):
    """The only file format that also holds a dataset's type and schemas."""

    format: str = "traceloupe.dataset"
    dataset: Dataset
    history: tuple[Version, ...] = ()


def read_dataset(content: bytes, name: str, notify: Notify = lambda notice: None) -> Dataset:
    """Parse `content` of the file `name`. `notify` receives a notice for each assumption made."""
    check_file_size(len(content), name)
    content, path = strip_code_fence(content), PurePath(name)
    settings: dict[str, Any] = {"name": path.stem}
    if is_table(content, path):
        examples = from_table_rows(_read_table_or_list(content, name, notify), name, notify)
    else:
        value = _parse_content(content, name)
        if isinstance(value, dict) and str(value.get("format")).startswith("traceloupe."):
            return _validate_dataset(read_document(DatasetFile, content, name).dataset, name)
        if _is_phoenix_upload(value):
            settings |= {key: value[key] for key in ("name", "description") if isinstance(value.get(key), str)}
        examples = from_json_rows(_extract_rows(value, name), name, notify)
    if examples and all(map(_is_request, examples)):
        settings["type"] = "model"
    return _validate_dataset(Dataset(**settings, examples=tuple(examples)), name)


def check_file_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{name} is over {MAX_BYTES // 10**6} MB, the limit for a dataset. Split it.")


def read_dataset_job(payload: bytes, files: list[tuple[str, BinaryIO]]) -> Iterator[bytes]:
    """Worker job: yield each notice, then the dataset as JSON."""
    [(name, stream)] = files
    notices: list[str] = []
    dataset = read_dataset(stream.read(), name, notices.append)
    yield from map(str.encode, notices)
    yield dataset.model_dump_json(exclude_unset=True).encode()


def read_rows(content: bytes, name: str) -> list[Any]:
    """Return the raw rows of a JSON, JSON Lines or CSV file."""
    content = strip_code_fence(content)
    if is_table(content, PurePath(name)):
        return list(read_table(name, io.BytesIO(content)))
    return _extract_rows(_parse_content(content, name), name)


def _read_table_or_list(content: bytes, name: str, notify: Notify) -> list[dict[str, str]]:
    """Return the rows of a table, or an `input` row for each line of a list.

    A list may have commas and needs no header.
    """
    problems: list[str] = []
    rows = list(read_table(name, io.BytesIO(content), problems.append, has_input_column))
    if not (rows and has_input_column(rows[0])):
        lines = _list_single_column(rows) if content.startswith(ZIP) else _split_lines(decode_text(content, name))
        header_index = next((index for index, line in enumerate(lines[:3]) if _is_list_header(line)), None)
        if header_index is not None:
            if header_index:
                notify(f"“{lines[header_index]}” was taken as the header of {name}, and the text above it as a title.")
            return [{"input": line} for line in lines[header_index + 1 :]]
        is_one_column = len(rows[0]) == 1 if rows else not any(re.search(r"\w[,;\t]\w", line) for line in lines[:1])
        if lines and (is_one_column or PurePath(name).suffix.lower() == ".txt"):
            notify(f"{name} has no header, so every line is an input. If line 1 is a header, rename it to “input”.")
            return [{"input": line} for line in lines]
    if problems:
        raise InputError(f"{name}: {problems[0]}")
    return rows


def _list_single_column(rows: list[dict[str, str]]) -> list[str]:
    """Return the header and the cells of a sheet with one column, and nothing for a wider sheet."""
    if not rows or any(len(row) > 1 for row in rows):
        return []
    return [*rows[0], *(cell for row in rows for cell in row.values())]


def _split_lines(text: str) -> list[str]:
    """Return the non-empty lines. A cell that a spreadsheet quoted is unquoted, and may span lines."""
    lines = (match[2] or match[1].replace('""', '"') for match in _LIST_ITEM.finditer(text.replace("\r\n", "\n")))
    return [line.strip(" ") for line in lines if line.strip()]


def _is_list_header(line: str) -> bool:
    word = line.strip().lower()
    return word.replace(" ", "_").isidentifier() and (
        has_input_column([word]) or has_input_column([re.sub("ies$", "y", word).removesuffix("s")])
    )


def _parse_content(content: bytes, name: str) -> Any:
    if content.startswith(PARQUET):
        return _read_parquet_rows(content, name)
    text = decode_text(content, name)
    return parse_rows(text, name) if text.strip() else []


def _read_parquet_rows(content: bytes, name: str) -> list[Any]:
    from traceloupe.traces.containers.limits import ExpansionLimit
    from traceloupe.traces.containers.parquet import iter_parquet_rows

    def raise_input_error(problem: str) -> None:
        raise InputError(f"{name}: {problem}")

    rows, size = [], 0
    for row in iter_parquet_rows(io.BytesIO(content), ExpansionLimit(len(content)), raise_input_error):
        check_file_size(size := size + len(row), name)
        rows.append(decode(row))
    return rows


def _validate_dataset(dataset: Dataset, name: str) -> Dataset:
    if not dataset.examples:
        raise InputError(f"{name} holds no examples. Add rows with an “input” to it.")
    require_unique_ids(dataset.examples)
    return dataset


def is_table(content: bytes, path: PurePath) -> bool:
    suffix = path.suffix.lower()
    if content.startswith((*PARQUET, *ZIP)):
        return content.startswith(ZIP)
    if suffix in (".json", ".json5", ".jsonc", ".jsonl", ".ndjson"):
        return False
    return suffix in (".csv", ".tsv") or not content[:4096].lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"[", b"{"))


def _is_phoenix_upload(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("inputs"), list)


def _extract_rows(value: Any, name: str) -> list[Any]:
    """Return the list of rows in `value`, unwrapping any container object."""
    if isinstance(value, list):
        return value
    if _is_phoenix_upload(value):
        columns = {field: value[key] for key, field in PHOENIX_ARRAYS.items() if value.get(key)}
        if any(not isinstance(column, list) or len(column) != len(value["inputs"]) for column in columns.values()):
            raise InputError(f"The lists in {name} differ in length. Give each as many items as “inputs”.")
        return [
            {"example_id": None, **dict(zip(columns, row, strict=True))} for row in zip(*columns.values(), strict=True)
        ]
    if isinstance(value, dict) and "input" not in value:
        for key in ("examples", "samples", "results", "data", "rows", "tests"):
            inner = value.get(key)
            if isinstance(inner, list) or (isinstance(inner, dict) and "examples" in inner):
                return _extract_rows(inner, name)
    return [value]


def _is_request(example: Example) -> bool:
    """Return whether the input is a generate request.

    A flow may take `messages` too, so `config` or `tools` is required.
    """
    value = example.input
    return isinstance(value, dict) and "messages" in value and bool(value.keys() & {"config", "tools"})
