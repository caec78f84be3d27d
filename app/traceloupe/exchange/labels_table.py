"""Read anyone's table of labels, and join its rows to conversations on an id or a metadata field."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath
from typing import Any
from unicodedata import normalize

from traceloupe.coding.spelling import normalize_whitespace
from traceloupe.datasets.reader import is_table, read_rows
from traceloupe.exchange.labels_csv import split_names
from traceloupe.project.summaries import ConversationSummary
from traceloupe.review.labels import Label, Verdict
from traceloupe.review.verdict_names import guess_verdict
from traceloupe.spreadsheets import unescape_formula
from traceloupe.traces.containers.signatures import ZIP
from traceloupe.traces.containers.tables import read_workbook
from traceloupe.traces.field_paths import format_field_value, list_field_paths, resolve_path
from traceloupe.traces.own_formats import detect_own_record
from traceloupe.traces.values import EMPTY_VALUES, Json, normalize_key, parse_embedded_json

ID_FIELD = "id"
"""The conversation's id, or the id in its source record."""
THREAD_FIELD = "thread"
METADATA_PREFIX = "metadata."

_SAMPLE_SIZE = 200
_MAX_GUESSED_KEY_LENGTH = 300
_CONTENT_ID = re.compile(r"(.+)-[0-9a-f]{12}(?:-[0-9a-f]{8})?(?:-\d+)?")
_HEX_ID = re.compile(r"[0-9a-f-]{16,}", re.IGNORECASE)
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0{1,2}")
_GROUPED_NUMBER = re.compile(r"[1-9]\d{0,2}(?:[, ]\d{3})+")
_ID_COLUMN = re.compile(r"(?:id|key|ref|index)$")
_VERDICT_COLUMNS = (
    "verdict|passfail",
    "grade|label$|outcome|judge?ment|pass",
    "correct|rating|result|success|score|thumb",
)
_COMMENT_COLUMNS = ("comment|critique", "notes?$|summary", "reason|explanation|rationale|feedback")
_FAILURE_COLUMN = re.compile("fail|error", re.IGNORECASE)
_CODE_COLUMNS = ("codes$", "(?:category|categories|mode|modes|tags)$", "(?:failure|error|issue)types?$")


@dataclass(frozen=True)
class LabelsTable:
    rows: list[Json]
    is_text: bool = False
    """It is a CSV file or a sheet, whose cells are all text."""

    @cached_property
    def columns(self) -> list[str]:
        """The paths that have a value or a list of values in some row. A list of objects gives `items[*].name`."""
        distinct_rows = {tuple(row): row for row in self.rows}.values()
        paths = {
            path: None
            for row in (*self.rows[:_SAMPLE_SIZE], *list(distinct_rows)[:_SAMPLE_SIZE])
            for path, value in list_field_paths(row).items()
            if (path in row or not re.search(r"\[(?:0|-1)\]", path)) and not _has_objects(parse_embedded_json(value))
        }
        return list(paths)

    def count_values(self, column: str) -> Counter[str]:
        """Return the row count of each value in `column`. Spellings that differ in letter case count as the first."""
        spellings: dict[str, str] = {}
        values = filter(None, (_get_text(row, column) for row in self.rows))
        return Counter(spellings.setdefault(value.casefold(), value) for value in values)


@dataclass
class JoinConfig:
    key_column: str = ""
    conversation_field: str = ID_FIELD
    """`ID_FIELD`, `THREAD_FIELD`, or `METADATA_PREFIX` and a metadata key."""
    verdict_column: str = ""
    verdicts: dict[str, Verdict | None] = field(default_factory=dict)
    """By the value in `verdict_column`, in any letter case. Other values give no verdict."""
    default_verdict: Verdict | None = None
    """The verdict of every row, without `verdict_column`."""
    comment_column: str = ""
    codes_column: str = ""
    allows_multiple_matches: bool = False
    """A row whose key is in several conversations labels them all, instead of none."""


@dataclass
class JoinResult:
    labels: dict[str, Label] = field(default_factory=dict)
    """By conversation id, with only the verdict, comment and codes."""
    matched_count: int = 0
    unmatched_keys: list[str] = field(default_factory=list)
    """One for each row that matches no conversation."""
    ambiguous_count: int = 0
    """Rows that match several conversations."""
    contradiction_count: int = 0
    """Conversations that get no verdict because their rows have different ones."""


def read_labels_tables(content: bytes, name: str) -> dict[str, LabelsTable]:
    """Return the non-empty tables of a CSV, .xlsx, JSON or JSON Lines file, by sheet name or `name`."""
    if content.startswith(ZIP):
        return {title: LabelsTable(rows, is_text=True) for title, rows in read_workbook(name, content).items()}
    rows, is_text = read_rows(content, name), is_table(content, PurePath(name))
    rows = [row for row in (rows if is_text else _unwrap_rows(rows)) if type(row) is dict]
    return {name: LabelsTable(rows, is_text)} if rows else {}


def _unwrap_rows(rows: list[Any]) -> list[Any]:
    """Return the rows inside a single object: its only list of objects, or its values by id."""
    if len(rows) != 1 or type(document := rows[0]) is not dict:
        return rows
    lists = [value for value in document.values() if type(value) is list and _has_objects(value)]
    if detect_own_record(document):
        return rows
    if len(lists) == 1 and not any(_ID_COLUMN.search(normalize_key(key)) for key in document):
        return lists[0]
    if document and all(type(value) is dict for value in document.values()):
        return [{"key": key} | value for key, value in document.items()]
    return rows


def _has_objects(value: Any) -> bool:
    return type(value) is dict or (type(value) is list and any(type(item) is dict for item in value))


def _get_text(row: Json, column: str) -> str:
    value = resolve_path(column, row)
    items = value if type(value) is list else [value]
    texts = dict.fromkeys(format_field_value(item) for item in items if item not in EMPTY_VALUES)
    return unescape_formula("\n".join(texts).replace("\r\n", "\n"))


def _get_codes(row: Json, column: str) -> tuple[str, ...]:
    value = parse_embedded_json(resolve_path(column, row))
    if type(value) is not list:
        return split_names(_get_text(row, column))
    return tuple(dict.fromkeys(filter(None, (normalize_whitespace(format_field_value(item)) for item in value))))


def normalize_join_key(value: Any) -> str:
    """Return one spelling for `7`, `7.0` and `"7"`, and for a UUID in either case, with or without hyphens."""
    text = normalize("NFKC", format_field_value(value))
    if _GROUPED_NUMBER.fullmatch(text):
        return re.sub("[, ]", "", text)
    if match := _WHOLE_NUMBER.fullmatch(text):
        return match[1]
    return text.lower().replace("-", "") if len(text) >= 32 and _HEX_ID.fullmatch(text) else text


def _iter_field_values(summary: ConversationSummary) -> Iterator[tuple[str, Any]]:
    yield ID_FIELD, summary.id
    if match := _CONTENT_ID.fullmatch(summary.id):
        yield ID_FIELD, match[1]
    yield THREAD_FIELD, summary.thread_id
    for key, value in summary.metadata.items():
        yield METADATA_PREFIX + key, value


def list_conversation_fields(summaries: Iterable[ConversationSummary]) -> list[str]:
    keys = {key for summary in summaries for key in summary.metadata}
    return [ID_FIELD, THREAD_FIELD, *(METADATA_PREFIX + key for key in sorted(keys))]


def index_conversations(summaries: Iterable[ConversationSummary], field_name: str) -> dict[str, list[str]]:
    """Return the conversation ids for each normalized value of the field `field_name`."""
    index: dict[str, list[str]] = {}
    for summary in summaries:
        for name, value in _iter_field_values(summary):
            if name == field_name and (key := normalize_join_key(value)):
                index.setdefault(key, []).append(summary.id)
    return index


def guess_join_config(table: LabelsTable, summaries: Collection[ConversationSummary]) -> JoinConfig:
    """Return the columns to offer first: the pair with the most matching keys, and the others by their names."""
    columns_by_key: dict[str, set[str]] = {}
    for column in table.columns:
        for row in table.rows[:_SAMPLE_SIZE]:
            if 0 < len(key := normalize_join_key(_get_text(row, column))) <= _MAX_GUESSED_KEY_LENGTH:
                columns_by_key.setdefault(key, set()).add(column)
    matched_keys = {
        (name, key)
        for summary in summaries
        for name, value in _iter_field_values(summary)
        if (key := normalize_join_key(value)) in columns_by_key
    }
    match_counts = Counter((column, name) for name, key in matched_keys for column in columns_by_key[key])

    def rank_pair(pair: tuple[str, str]) -> tuple[object, ...]:
        column, name = normalize_key(pair[0]), normalize_key(pair[1].removeprefix(METADATA_PREFIX))
        is_id_column = _ID_COLUMN.search(column) is not None
        return (
            match_counts[pair],
            column == name,
            is_id_column,
            pair[1] == ID_FIELD,
            -table.columns.index(pair[0]),
            pair,
        )

    default_column = _find_column(table.columns, (_ID_COLUMN.pattern, ""))
    key_column, field_name = max(match_counts, key=rank_pair, default=(default_column, ID_FIELD))
    columns = [column for column in table.columns if column != key_column]
    verdict_columns = [
        column
        for column in columns
        if _find_column([column], _VERDICT_COLUMNS) and any(map(guess_verdict, table.count_values(column)))
    ]
    verdict_column = _find_column(verdict_columns, _VERDICT_COLUMNS)
    columns = [column for column in columns if column != verdict_column]
    codes_column = _find_column(columns, _CODE_COLUMNS)
    # A table that names a failure category in every row, and has no verdicts, lists failures.
    lists_failures = bool(_FAILURE_COLUMN.search(codes_column)) and all(
        _get_codes(row, codes_column) for row in table.rows
    )
    return JoinConfig(
        key_column,
        field_name,
        verdict_column,
        default_verdict="fail" if lists_failures and not verdict_column else None,
        comment_column=_find_column(columns, _COMMENT_COLUMNS),
        codes_column=codes_column,
    )


def _find_column(columns: list[str], patterns: Iterable[str]) -> str:
    return next((column for pattern in patterns for column in columns if re.search(pattern, normalize_key(column))), "")


def join_labels(table: LabelsTable, summaries: Iterable[ConversationSummary], config: JoinConfig) -> JoinResult:
    """Match each row of `table`. The rows of one conversation combine their comments and codes."""
    index, result = index_conversations(summaries, config.conversation_field), JoinResult()
    rows_by_id: dict[str, list[Json]] = {}
    for row in table.rows:
        ids = index.get(normalize_join_key(key := _get_text(row, config.key_column)), ())
        result.ambiguous_count += len(ids) > 1
        if not ids:
            result.unmatched_keys.append(key)
        elif len(ids) == 1 or config.allows_multiple_matches:
            result.matched_count += 1
            for conversation_id in ids:
                rows_by_id.setdefault(conversation_id, []).append(row)
    verdicts_by_value = {value.casefold(): verdict for value, verdict in config.verdicts.items()}
    for conversation_id, rows in rows_by_id.items():
        verdicts = {config.default_verdict}
        if config.verdict_column:
            verdicts = {verdicts_by_value.get(_get_text(row, config.verdict_column).casefold()) for row in rows}
        verdicts.discard(None)
        result.contradiction_count += len(verdicts) > 1
        label = Label(
            verdict=verdicts.pop() if len(verdicts) == 1 else None,
            comment="\n".join(dict.fromkeys(filter(None, (_get_text(row, config.comment_column) for row in rows)))),
            codes=tuple(dict.fromkeys(code for row in rows for code in _get_codes(row, config.codes_column))),
        )
        if label.verdict or label.comment or label.codes:
            result.labels[conversation_id] = label
    return result
