"""Plain-text tables for the command's output."""

from collections.abc import Container, Sequence

from traceloupe.cli.output import to_single_line

_UNLIMITED_WIDTH = 10_000


def format_table(rows: Sequence[Sequence[str]], right_aligned: Container[int] = ()) -> list[str]:
    """Return one line per row, aligned by display width. Cells are untrusted text, never markup.

    `right_aligned` holds column indexes. A column whose cells are all empty is left out.
    """
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    indexes = [index for index, column in enumerate(zip(*rows, strict=True)) if any(column)]
    table = Table.grid(padding=(0, 2))
    for index in indexes:
        table.add_column(justify="right" if index in right_aligned else "left", no_wrap=True)
    for row in rows:
        table.add_row(*(Text(to_single_line(row[index])) for index in indexes))
    lines = Console(width=_UNLIMITED_WIDTH).render_lines(table, pad=False)
    return ["".join(segment.text for segment in line).rstrip() for line in lines]
