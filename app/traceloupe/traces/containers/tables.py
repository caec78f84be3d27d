"""Read CSV, TSV and .xlsx tables with any separator, title rows above the header, and blank rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import BinaryIO

from traceloupe.errors import InputError
from traceloupe.parsing.text import decode_text
from traceloupe.traces.containers import signatures, workbooks
from traceloupe.traces.containers.limits import ExpansionLimit
from traceloupe.traces.options import MAX_RECORD_BYTES

_SEPARATORS = ",\t;|"
_SAMPLE_LINES = 400
_SAMPLE_ROWS = 30
_SINGLE_COLUMN_SEPARATOR = "\x1f"
_COLUMN_NAME = re.compile(r"[^\W\d][\w./()%#-]*(?: [\w./()%#-]+){0,3}(?<!\.)")
_TITLE_CELL = re.compile(r"^\s*#\s|\d{4}-\d\d-\d\d|\d[./]\d\d?[./]\d{4}")
"""Matches a cell of a title row such as "Exported,2026-03-01", which is as wide as a narrow table's header."""


def read_table(
    name: str,
    stream: BinaryIO,
    on_notice: Callable[[str], None] | None = None,
    has_expected_columns: Callable[[list[str]], bool] = bool,
) -> Iterator[dict[str, str]]:
    """Yield each row of a CSV, TSV or .xlsx file as a dict of trimmed cells by header.

    An invalid row goes to `on_notice`, or else raises `InputError`. Of a workbook, the sheets whose header satisfies
    `has_expected_columns` are read, or else the first sheet.
    """
    content = stream.read()
    if content.startswith(signatures.ZIP):
        yield from _select_sheet_rows(name, read_workbook(name, content), has_expected_columns)
        return
    head = content[: signatures.HEAD_BYTES]
    if not signatures.detect_wide_encoding(head) and signatures.describe_unreadable_binary(head):
        raise InputError(f"{name} is a binary file. Save the table as CSV, or as .xlsx without a password.")
    text = io.StringIO(decode_text(content, name), newline="")

    def raise_input_error(problem: str) -> None:
        raise InputError(f"{name}: {problem}")

    yield from iter_table_rows(text, on_notice or raise_input_error)


def read_workbook(name: str, content: bytes) -> dict[str, list[dict[str, str]]]:
    """Return the rows of each visible sheet that has any, by the sheet's name."""
    import zipfile

    stream = io.BytesIO(content)
    try:
        sheets = workbooks.list_sheets(stream, zipfile.ZipFile(stream), ExpansionLimit(len(content)))
        return {title: rows for title, cells in sheets if (rows := list(iter_sheet_rows(cells or ())))}
    except (zipfile.BadZipFile, ValueError, OSError, NotImplementedError) as error:
        raise InputError(f"{name} is damaged or cut off. Download or export it again.") from error
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def _select_sheet_rows(
    name: str, sheets: dict[str, list[dict[str, str]]], has_expected_columns: Callable[[list[str]], bool]
) -> Iterator[dict[str, str]]:
    titles = [title for title, rows in sheets.items() if has_expected_columns(list(rows[0]))] or list(sheets)[:1]
    if len({frozenset(sheets[title][0]) for title in titles}) > 1:
        raise InputError(
            f"{name} has sheets with different columns ({', '.join(titles)}). Hide the sheets that are not to be read."
        )
    return chain.from_iterable(sheets[title] for title in titles)


def iter_sheet_rows(cells: Iterable[list[str]]) -> Iterator[dict[str, str]]:
    """Yield the rows of a sheet as `iter_table_rows` yields those of the sheet saved as CSV."""
    rows = filter(_has_content, cells)
    if not (sample := list(islice(rows, _SAMPLE_ROWS))):
        return
    header_index = _find_header_index(sample)
    header = sample[header_index]
    names = _build_column_names(header)
    for row in chain(sample[header_index + 1 :], rows):
        if len(row) > len(header):  # A sheet omits trailing empty cells, including those of the header.
            header = header + [""] * (len(row) - len(header))
            names = _build_column_names(header)
        if row != header[: len(row)] or any(header[len(row) :]):
            yield _build_record(names, header, row)


def _build_record(names: list[str], header: list[str], row: list[str]) -> dict[str, str]:
    cells = zip(names, chain(row, [""] * (len(names) - len(row))), header, strict=False)
    return {name: cell.strip(" ") for name, cell, title in cells if title or cell}


def iter_table_rows(text: Iterable[str], on_notice: Callable[[str], None]) -> Iterator[dict[str, str]]:
    csv.field_size_limit(MAX_RECORD_BYTES)
    lines = iter(text)
    sample = list(islice(lines, _SAMPLE_LINES))
    if sample and sample[0].lower().startswith("sep="):  # Excel's own hint
        separator, sample[0] = sample[0][4:5].strip("\r\n") or ",", "\n"
    else:
        separator = max(_SEPARATORS, key=lambda candidate: _score_separator(sample, candidate)[0])
        separator = separator if _score_separator(sample, separator)[0][0] else _SINGLE_COLUMN_SEPARATOR
    title_row_count = _score_separator(sample, separator)[1]
    is_exhausted = False

    def iter_lines() -> Iterator[str]:
        nonlocal is_exhausted
        yield from chain(sample, lines)
        is_exhausted = True

    reader = _build_csv_reader(iter_lines(), separator)
    rows = (row for row in reader if _has_content(row))
    try:
        header: list[str] = next(islice(rows, title_row_count, None), [])
        names = _build_column_names(header)
        for row in rows:
            if is_exhausted:  # the reader looks past a row only while a quote is open
                on_notice(f"The last row (to line {reader.line_num:,}) is cut off or has an unclosed quote.")
            elif "".join(row[len(names) :]).strip():
                on_notice(
                    f"The row at line {reader.line_num:,} has {len(row)} cells under {len(names)} headers. "
                    f"Put quotes around cells that hold “{separator}”."
                )
            elif row != header:
                yield _build_record(names, header, row)
    except csv.Error as error:
        on_notice(f"The table cannot be read past line {reader.line_num:,}: {error}.")


def _has_content(row: list[str]) -> bool:
    """Return False for a blank row, and for the Markdown code fence around a table that was copied from a chat."""
    return "".join(row).strip() not in ("", "```", "```csv", "```tsv")


def _build_csv_reader(lines: Iterable[str], separator: str) -> csv._reader:  # type: ignore[name-defined]
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t")


def _score_separator(sample: list[str], separator: str) -> tuple[tuple[bool, float, int], int]:
    """Return how well `separator` fits `sample`, and the number of title rows above the header."""
    try:
        rows = list(islice((row for row in _build_csv_reader(sample, separator) if _has_content(row)), _SAMPLE_ROWS))
    except csv.Error:
        rows = []
    if not rows:
        return (False, 0, 0), 0
    start = _find_header_index(rows)
    header, body = rows[start], rows[start + 1 :]
    is_header = len(header) > 1 and all(len(cell) < 100 for cell in header) and bool(body or not start)
    matching_fraction = sum(len(row) == len(header) for row in rows[start:]) / len(rows)
    return (is_header and matching_fraction > 0.3, matching_fraction, len(header)), start


def _find_header_index(rows: list[list[str]]) -> int:
    # The header names every column that is usually non-empty, except the index column that pandas writes first.
    filled = [{column for column, cell in enumerate(row) if cell.strip()} for row in rows]
    last_rows = filled[len(filled) // 2 :]
    common_columns = {
        column for column, row_count in Counter(chain(*last_rows)).items() if row_count * 2 > len(last_rows) and column
    }
    min_columns = min(2, max(map(len, filled)))
    candidates = [
        index for index, columns in enumerate(filled) if columns >= common_columns and len(columns) >= min_columns
    ] or [0]
    # An earlier row that names most columns is a header with unnamed columns, if the full row below it reads as data.
    if (first := candidates[0]) and _is_partial_header(rows[first - 1], rows[first:], common_columns):
        return first - 1
    return next((index for index in candidates[:3] if not any(map(_TITLE_CELL.search, rows[index]))), candidates[0])


def _is_partial_header(row: list[str], following_rows: list[list[str]], common_columns: set[int]) -> bool:
    names = [cell.strip() for cell in row if cell.strip()]
    if len(names) < 2 or len(names) * 2 <= len(common_columns) or not all(map(_COLUMN_NAME.fullmatch, names)):
        return False
    candidate, *body = following_rows
    is_repeated = any(
        cell and cell in other[index : index + 1] for index, cell in enumerate(candidate) for other in body
    )
    return is_repeated or not all(_COLUMN_NAME.fullmatch(cell.strip()) for cell in candidate if cell.strip())


def _build_column_names(header: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    names = []
    for position, cell in enumerate(header, 1):
        name = cell.strip().lstrip("\ufeff") or f"column {position}"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} {seen[name]}")
    return names
