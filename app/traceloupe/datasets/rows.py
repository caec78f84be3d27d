"""Converts the rows of a dataset file to examples, for any supported column naming."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

import pydantic_core
from pydantic import ValidationError

from traceloupe.datasets.examples import Example, Generated, Source, compute_content_id, to_list, to_text
from traceloupe.errors import InputError
from traceloupe.formatting import format_count
from traceloupe.records import format_validation_error

Notify = Callable[[str], None]


class RecordedOutputNotice(str):
    """The notice that an output field was not taken as the reference."""

    __slots__ = ()


PHOENIX_METADATA_KEY = "traceloupe"
"""The Phoenix metadata key that holds the `Example` fields with no Phoenix equivalent."""

FIELD_ALIASES = {
    "id": ("testcaseid", "exampleid", "id"),
    "input": ("input", "inputs", "question", "query", "prompt", "userinput", "usermessage", "message", "text"),
    "reference": (
        "reference",
        "referenceoutput",
        "referenceanswer",
        "expected",
        "expectedoutput",
        "expectedanswer",
        "groundtruth",
        "ideal",
        "target",
        "answer",
    ),
    "output": ("output", "outputs", "response"),
    "context": ("context", "contexts", "retrievedcontexts"),
    "metadata": ("metadata",),
    "splits": ("splits", "split"),
    "traces": ("traceids", "traceid"),
    "span": ("spanid",),
    "node": ("nodeid",),
}
"""The accepted keys for each field in order of priority, lowercased and without punctuation."""

NESTED_COLUMN = re.compile(r"(input|output|reference|metadata)[._](.+)", re.IGNORECASE)
NUMBER_OR_BOOLEAN = re.compile(r"-?\d+(\.\d+)?|true|false", re.IGNORECASE)


@lru_cache(maxsize=64)
def _map_fields(keys: tuple[str, ...]) -> dict[str, str]:
    """Map each field to the member of `keys` that holds it."""
    normalized_keys = {re.sub(r"[\W_]", "", key).lower(): key for key in keys}
    matches = {
        field: next((normalized_keys[name] for name in names if name in normalized_keys), None)
        for field, names in FIELD_ALIASES.items()
    }
    return {field: key for field, key in matches.items() if key is not None}


def from_json_rows(rows: list[Any], name: str, notify: Notify) -> list[Example]:
    if not any(isinstance(row, dict) and _is_example(row) for row in rows):
        if any(isinstance(row, dict) for row in rows):
            notify(f"No row of {name} has an “input”, so each whole row was taken as one input.")
        rows = [{"input": row} for row in rows]
    return _build_examples((row if isinstance(row, dict) else {"input": row} for row in rows), name, notify)


def _is_example(row: dict[str, Any]) -> bool:
    """Return whether `row` is an example.

    `{"question": …}` alone is a flow's input; with an answer it is an example.
    """
    fields = _map_fields(tuple(row))
    named_input = fields.get("input", "").strip().lower() in ("input", "inputs")
    return named_input or "reference" in fields or "output" in fields or "testCaseId" in row


def from_table_rows(rows: Iterable[dict[str, str]], name: str, notify: Notify) -> list[Example]:
    unflattened = list(map(_unflatten, rows))
    examples = _build_examples(unflattened, name, notify)
    if skipped := [str(number) for number, row in enumerate(unflattened, 1) if row is None]:
        numbers = ", ".join(skipped[:10]) + (", …" if skipped[10:] else "")
        notify(
            f"Skipped {format_count(len(skipped), 'row')} of {name} with an empty input (below the header: {numbers})."
        )
    inputs = (example.input for example in examples if isinstance(example.input, dict))
    cells = ((key, value) for input_object in inputs for key, value in input_object.items() if isinstance(value, str))
    if key := next((key for key, value in cells if NUMBER_OR_BOOLEAN.fullmatch(value)), None):
        notify(f"Cells are text, so the input's “{key}” is too. Where numbers or booleans matter, import JSON.")
    return examples


def has_input_column(columns: Iterable[str]) -> bool:
    row = _unflatten(dict.fromkeys(columns, "text")) or {}
    return "input" in _map_fields(tuple(row))


def _unflatten(cells: dict[str, str]) -> dict[str, Any] | None:
    """Nest columns such as `input.city` or Phoenix's `input_city`. Return None if `input` is empty."""
    fields = _map_fields(tuple(cells))
    row: dict[str, Any] = {}
    for column, text in cells.items():
        nested = NESTED_COLUMN.fullmatch(column.strip())
        if nested and (field := nested[1].lower()) not in fields and column not in fields.values():
            if text.strip():
                # Phoenix's `input_input` and `output_output` hold a span's text, even where that looks like JSON.
                _set_nested(row, [field, *nested[2].split(".")], text if nested[2] == field else _parse_cell(text))
            elif field == "input":
                row.setdefault(field, {})
        elif text.strip():
            # Surrounding whitespace would create a separate slice. An input keeps it, since it may be under test.
            row[column] = _parse_cell(text if column == fields.get("input") else text.strip())
        elif column == fields.get("input"):
            return None
    return row


def _set_nested(target: dict[str, Any], path: list[str], value: Any) -> None:
    if len(path) > 1 and isinstance(inner := target.setdefault(path[0], {}), dict):
        _set_nested(inner, path[1:], value)
    else:
        target[".".join(path)] = value


def _parse_cell(text: str) -> Any:
    # Numbers stay text: "007" and "1.10" are not 7 and 1.1.
    if text.lstrip().startswith(("{", "[")):
        try:
            return pydantic_core.from_json(text, allow_inf_nan=False)
        except ValueError:
            pass
    return text


def _build_examples(rows: Iterable[dict[str, Any] | None], name: str, notify: Notify) -> list[Example]:
    examples = []
    notices: dict[str, None] = {}
    id_counts: Counter[str] = Counter()
    rows = list(rows)
    has_outputs = any("output" in _map_fields(tuple(row)) for row in rows if row)
    for number, row in enumerate(rows, 1):
        if row is None:
            continue
        fields = _map_fields(tuple(row))
        if "input" not in fields:
            key_summary = f"It has {', '.join(f'“{key}”' for key in list(row)[:8])}. " if row else ""
            raise InputError(f"Example {number} of {name} has no input. {key_summary}Put it under the name “input”.")
        try:
            values = _extract_values(row, fields, has_outputs)
            if values["id"] in (None, ""):
                # The id is derived from the input, so that importing a corrected reference updates the example.
                id_counts[generated_id := compute_content_id(values["input"])] += 1
                values["id"] = (
                    generated_id if id_counts[generated_id] == 1 else f"{generated_id}-{id_counts[generated_id]}"
                )
            examples.append(Example.model_validate(values | {"id": to_text(values["id"]).strip()}))
        except ValidationError as error:
            raise InputError(
                f"Example {number} of {name} cannot be used: {format_validation_error(error)}. Correct it."
            ) from error
        notices.update(dict.fromkeys(_iter_notices(examples[-1], fields)))
    for notice in notices:
        notify(notice)
    return examples


def _iter_notices(example: Example, fields: dict[str, str]) -> Iterator[str]:
    for field in ("input", "reference"):
        if fields.get(field, field).lower() != field:
            yield f"“{fields[field]}” was taken as the {field}."
    if example.redacted:
        yield "Some examples were redacted on export, so they hold placeholders and will not replace their originals."
    if example.output is not None and example.reference is None and not fields.keys() & {"context", "traces"}:
        key = fields.get("output", "output")
        message = f"“{key}” was kept as a recorded output. If it is the expected one, name it “reference”."
        yield RecordedOutputNotice(message)


def _extract_values(row: dict[str, Any], fields: dict[str, str], has_outputs: bool) -> dict[str, Any]:
    field_values = {field: row[key] for field, key in fields.items()}
    other_values = {key: value for key, value in row.items() if key not in fields.values()}
    values = {field: field_values.get(field) for field in ("id", "input", "reference", "output")}
    if "node" in fields:  # Phoenix's internal fields
        other_values.pop("updated_at", None)
        if isinstance(link := other_values.pop("source", None), dict):
            values["source"] = {"span_id": link.get("span_id")}
    for field, model in (("source", Source), ("generated", Generated)):
        if isinstance(value := other_values.get(field), dict) and value.keys() <= model.model_fields.keys():
            values[field] = other_values.pop(field)
    # In a file with outputs, Genkit's “error” marks a failed run. Otherwise it is ordinary metadata.
    if has_outputs and (error := other_values.pop("error", None)):
        values["error"] = to_text(error)
    if isinstance(other_values.get("redacted"), bool):
        values["redacted"] = other_values.pop("redacted")
    if (traces := to_list(field_values.get("traces"))) or field_values.get("span"):
        span = to_text(field_values["span"]) if field_values.get("span") else None
        values.setdefault("source", Source(conversation_id=to_text(traces[0]) if traces else "", span_id=span))

    metadata = field_values.get("metadata")
    values["metadata"] = other_values | (
        metadata if isinstance(metadata, dict) else {"metadata": metadata} if metadata else {}
    )
    values["context"] = to_list(field_values.get("context"))
    splits = field_values.get("splits")
    splits = splits.split(",") if isinstance(splits, str) else to_list(splits)
    values["splits"] = [name for split in splits if (name := to_text(split).strip())]

    if _is_phoenix(fields, values):
        _convert_phoenix_values(values)
    # A field that the row lacks stays unset, so that an import keeps its saved value.
    unset = {field for field in ("context", "splits") if not values[field]} | {
        field for field in ("reference", "output") if values[field] is None
    }
    return {field: value for field, value in values.items() if field in fields or field not in unset}


def _is_phoenix(fields: dict[str, str], values: dict[str, Any]) -> bool:
    has_phoenix_key = "node" in fields or fields.get("id") == "example_id" or PHOENIX_METADATA_KEY in values["metadata"]
    has_objects = isinstance(values["input"], dict) and isinstance(values["output"], dict | None)
    return has_phoenix_key and has_objects and "reference" not in fields


def _convert_phoenix_values(values: dict[str, Any]) -> None:
    """Convert `values` in place. Phoenix names the reference “output”, and stores only objects."""
    values["reference"], values["output"] = values["output"] or None, None
    if "span_kind" in values["metadata"]:
        values.setdefault("source", Source())
    if isinstance(extra_fields := values["metadata"].get(PHOENIX_METADATA_KEY), dict):
        del values["metadata"][PHOENIX_METADATA_KEY]
        for field in ("input", "reference"):
            if field in to_list(extra_fields.get("wrapped")) and values[field]:
                values[field] = values[field].get(field, values[field])
        restored_fields = ("id", "source", "generated", "context", "output", "error", "redacted")
        values.update({key: extra_fields[key] for key in restored_fields if key in extra_fields})
