"""Read the sheets of an Excel workbook (.xlsx) as rows of text."""

import re
import warnings
from collections.abc import Iterator
from datetime import date, datetime, time
from typing import TYPE_CHECKING, Any, BinaryIO

from traceloupe.errors import InputError
from traceloupe.traces.containers.limits import ExpansionLimit
from traceloupe.traces.options import MEGABYTE

if TYPE_CHECKING:
    from zipfile import ZipFile

MAX_WORKBOOK_BYTES = 512 * MEGABYTE
"""The maximum uncompressed size, since the shared strings of a workbook are held in memory."""
_MAX_SHEET_ROWS = 1 << 20
"""Excel's own limit."""
_CHARACTER_ESCAPE = re.compile(r"_x(00[01][0-9A-Fa-f])_")
_DAMAGED = "This workbook is damaged. Open it in a spreadsheet program and save it again."


class IgnoredSheetError(InputError):
    """The sheet is not meant as data, so leaving it out does not make the workbook incomplete."""


def is_office_document(archive: ZipFile) -> bool:
    return not {"[Content_Types].xml", "META-INF/manifest.xml", "Index/Document.iwa"}.isdisjoint(archive.namelist())


def list_sheets(
    stream: BinaryIO, archive: ZipFile, limit: ExpansionLimit
) -> list[tuple[str, Iterator[list[str]] | None]]:
    """Return the name and rows of each sheet. A hidden sheet has None. `archive` is the zip file in `stream`."""
    if not any(name.startswith("xl/") and name.endswith("workbook.xml") for name in archive.namelist()):
        raise InputError("This is an office document other than an .xlsx workbook. Save the table as .xlsx or CSV.")
    # `zipfile` stops at a member's declared size, so these sizes are an upper bound.
    size = sum(member.file_size for member in archive.infolist())
    limit.add_output(size)
    if size > MAX_WORKBOOK_BYTES:
        raise InputError(f"This workbook unpacks to over {MAX_WORKBOOK_BYTES // MEGABYTE} MB. Save it as CSV.")
    return [
        (sheet.title, _iter_rows(stream, sheet, limit) if sheet.sheet_state == "visible" else None)
        for sheet in _load_sheets(stream, data_only=True)
    ]


def _load_sheets(stream: BinaryIO, *, data_only: bool) -> list[Any]:
    from openpyxl import load_workbook

    try:
        with warnings.catch_warnings(action="ignore"):  # They concern styles and extensions, which are not read.
            sheets: list[Any] = load_workbook(stream, read_only=True, data_only=data_only, keep_links=False).worksheets
    except Exception as error:  # The errors of openpyxl, zipfile and the XML parser have no common base class.
        raise InputError(_DAMAGED) from error
    for sheet in sheets:
        sheet.reset_dimensions()  # Some writers declare a wrong range, which would truncate the sheet.
    return sheets


def _iter_rows(stream: BinaryIO, sheet: Any, limit: ExpansionLimit) -> Iterator[list[str]]:
    from openpyxl.cell.read_only import EMPTY_CELL

    formula_rows: Iterator[tuple[int, Any]] | None = None
    for row_index, cells in enumerate(_iter_cells(sheet, limit)):
        values = [cell.value for cell in cells]
        blank_indexes = [
            index
            for index, cell in enumerate(cells)
            if cell is not EMPTY_CELL and cell.value is None and cell.data_type == "n"
        ]
        if blank_indexes:
            # pandas and openpyxl store text that starts with "=" as a formula without a result.
            if formula_rows is None:
                twin = next(other for other in _load_sheets(stream, data_only=False) if other.title == sheet.title)
                formula_rows = enumerate(_iter_cells(twin, limit))
            formulas = next(row for index, row in formula_rows if index == row_index)
            for index in blank_indexes:
                values[index] = getattr(formulas[index].value, "text", formulas[index].value)
        yield [_format_cell(value) for value in values]


def _iter_cells(sheet: Any, limit: ExpansionLimit) -> Iterator[tuple[Any, ...]]:
    rows = sheet.iter_rows()
    for _ in range(_MAX_SHEET_ROWS + 1):
        try:
            with warnings.catch_warnings(action="ignore"):
                cells = next(rows, None)
        except Exception as error:
            raise InputError(_DAMAGED) from error
        if cells is None:
            return
        # Omitted cells and references to shared strings expand beyond the size of the XML.
        limit.add_output(8 * len(cells) + sum(len(cell.value) for cell in cells if type(cell.value) is str))
        yield cells
    raise InputError(_DAMAGED)


def _format_cell(value: Any) -> str:
    if type(value) is str:
        return _CHARACTER_ESCAPE.sub(lambda match: chr(int(match[1], 16)), value)
    if type(value) is bool:
        return str(value).upper()
    if type(value) is float:
        return f"{value:.15g}"  # Excel's precision
    if type(value) is datetime and value.time() == time():
        value = value.date()
    return "" if value is None else value.isoformat() if isinstance(value, date | time) else str(value)
