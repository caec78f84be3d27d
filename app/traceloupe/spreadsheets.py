"""CSV that is safe to open in a spreadsheet, where a cell that starts like a formula would run as one."""

import csv
import io
import re
from collections.abc import Iterable

# A cell that already looks escaped is escaped again, so that the round trip is exact.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠])")


def to_csv(rows: Iterable[Iterable[object]]) -> str:
    """Return `rows` as CSV with a byte order mark, which Excel needs for UTF-8. Numbers are unquoted, and None is
    empty.
    """
    text = io.StringIO()
    # Quoting all text prevents spreadsheets that also split at semicolons or tabs from splitting a cell.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    rows = iter(rows)
    csv.writer(text).writerow(map(_escape_formula, next(rows, ())))
    writer.writerows([_escape_formula(cell) for cell in row] for row in rows)
    return "\ufeff" + text.getvalue()


def _escape_formula(cell: object) -> object:
    return "'" + cell if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell
