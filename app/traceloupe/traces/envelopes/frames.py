"""Tables that were saved as JSON column by column, as pandas and Hugging Face's datasets do by default."""

from traceloupe.traces.envelopes.operations import get_operation_layout
from traceloupe.traces.envelopes.records import get_record_layout
from traceloupe.traces.values import Json, get_nested


def parse_data_frame(frame: Json) -> list[Json] | None:
    """Return the rows of `frame`, or None if it is not a data frame."""
    names, cells = frame.get("columns"), frame.get("data")
    if type(names) is list and type(cells) is list and all(type(row) is list for row in cells):
        return [dict(zip(map(str, names), row, strict=False)) for row in cells]
    if type(names) is list and names and all(type(get_nested(column, "values")) is list for column in names):
        headers = [str(column.get("name")) for column in names]  # Logfire's query results
        rows = zip(*(column["values"] for column in names), strict=False)
        return [dict(zip(headers, row, strict=True)) for row in rows]
    columns = list(frame.values())
    if len(columns) < 2 or type(first_column := columns[0]) not in (dict, list) or not first_column:
        return None
    if not all(type(column) is type(first_column) and len(column) == len(first_column) for column in columns):
        return None
    if type(first_column) is list:
        layout = get_record_layout(tuple(frame))
        is_table = layout.questions and layout.answers and type(frame[layout.questions[0]][0]) is str
        return [dict(zip(frame, row, strict=True)) for row in zip(*columns, strict=True)] if is_table else None
    is_indexed = all(map(str.isdecimal, first_column)) or get_operation_layout(tuple(frame)).role == "span"
    if not is_indexed or any(column.keys() != first_column.keys() for column in columns):
        return None
    return [{name: column[index] for name, column in frame.items()} for index in first_column]
