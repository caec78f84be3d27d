"""Lookups and coercions for the loosely typed values in traces."""

import re
from functools import lru_cache
from typing import Any
from unicodedata import normalize

import msgspec

from traceloupe.parsing.json import decode, encode, repair_json
from traceloupe.parsing.nesting import is_shallow
from traceloupe.traces import literals
from traceloupe.traces.conversation import Scalar
from traceloupe.traces.dates import parse_date

Json = dict[str, Any]

EMPTY_VALUES: tuple[Any, ...] = (None, "", [], {})

_decode_keeping_decimals = msgspec.json.Decoder(float_hook=msgspec.Raw).decode

_JSON_STARTS = frozenset('{["\n ')
_MAX_METADATA_TEXT = 2000
_MAX_METADATA_KEYS = 200
_WORD_BREAKS = re.compile(r"[\W_]+")
_MAX_TIMESTAMP = 253_402_300_799  # the end of the year 9999, past which no date can be shown


def parse_embedded_json(value: Any) -> Any:
    """Parse a string of JSON (encoded any number of times) or a Python literal. Return any other `value` unchanged."""
    while type(value) is str and value[:1] in _JSON_STARTS and is_shallow(value):
        try:
            value = decode(value)
        except ValueError, RecursionError:
            return _parse_leniently(value)
    return value


def _parse_leniently(text: str) -> Any:
    if text.rstrip()[-1:] not in ("}", "]"):
        return text
    return _repair_and_decode(literals.convert_to_json(text) if literals.LITERAL.match(text) else text, text)


def parse_embedded_object(value: Any) -> Any:
    """As `parse_embedded_json`, and also parse an object's repr, such as `AIMessage(content='Hi')`."""
    value = parse_embedded_json(value)
    return (
        _repair_and_decode(literals.convert_to_json(value), value)
        if type(value) is str and literals.OBJECT.match(value)
        else value
    )


def parse_embedded_structure(value: Any) -> Any:
    """As `parse_embedded_object`, but return text unchanged unless an escape sequence shows that it is JSON-encoded.

    Enclosing quotes alone are no evidence: a model may have written them.
    """
    inner = parse_embedded_object(value)
    if inner is value or type(inner) is dict or type(inner) is list:
        return inner
    return inner if "\\" in value or value == '""' else value


def _repair_and_decode(text: str, default: str) -> Any:
    try:
        return decode(repair_json(text))
    except ValueError, RecursionError:
        return default


def coerce_text(value: Any) -> str:
    if type(value) is str:
        return value
    return "" if value is None else encode(value).decode()


def compact_json(value: Any) -> str:
    """Return `value` as text, with the whitespace and escapes of JSON normalized."""
    if type(value) is str and value[:1] in '{["' and is_shallow(value):
        try:
            inner = _decode_keeping_decimals(value)
        except ValueError, RecursionError:
            inner = parse_embedded_json(value)
            return inner if type(inner) is str else coerce_text(inner)
        return compact_json(inner)
    return coerce_text(value)


@lru_cache(maxsize=8192)
def normalize_key(key: str) -> str:
    """Return one form for `traceId`, `trace_id` and `Trace ID`."""
    return _WORD_BREAKS.sub("", normalize("NFKC", key)).lower()


def get_first_present(record: Json, keys: tuple[str, ...]) -> Any:
    """Return the value of the first of `keys` that is neither None nor ""."""
    for key in keys:
        if (value := record.get(key)) is not None and value != "":
            return value
    return None


def get_nested(value: Any, *path: str) -> Any:
    for key in path:
        if type(value) is not dict:
            return None
        value = value.get(key)
    return value


def coerce_identifier(value: Any) -> str | None:
    """Return a name or id as text, without the JSON quotes that MLflow adds."""
    if type(value) is str:
        return (value.strip('"') if value[:1] == '"' else value) or None
    return str(value) if type(value) is int else None


def coerce_float(value: Any) -> float | None:
    try:
        result = float(value)
    except TypeError, ValueError, OverflowError:
        return None
    return result if abs(result) < 1e30 else None


def coerce_count(value: Any) -> int | None:
    result = coerce_float(value)
    return int(result) if result is not None and 0 <= result < 1e15 else None


def parse_timestamp(value: Any) -> float | None:
    """Return seconds since the epoch, from a date or a number in any unit down to nanoseconds."""
    if type(value) is str and len(value) == 19 and value.isdecimal():
        return int(value) / 1e9 or None  # OTLP's nanoseconds, for which `float` is slow
    try:
        timestamp = float(value)
    except TypeError, ValueError, OverflowError:
        if type(value) is list and len(value) == 2:
            return parse_timestamp((coerce_float(value[0]) or 0) + (coerce_float(value[1]) or 0) / 1e9)
        if type(value) is dict:
            return parse_timestamp([value["seconds"], value.get("nanos")] if "seconds" in value else value.get("$date"))
        return parse_date(value) if type(value) is str else None
    timestamp /= 1e9 if timestamp > 1e17 else 1e6 if timestamp > 1e14 else 1e3 if timestamp > 1e11 else 1
    return timestamp if 0 < timestamp < _MAX_TIMESTAMP else None


def compute_duration(start: float | None, end: float | None) -> float | None:
    """Return seconds to microsecond precision.

    `round` converts through decimal digits, which slows a large file's load.
    """
    return int((end - start) * 1e6 + 0.5) / 1e6 if start and end and end >= start else None


def add_metadata(metadata: dict[str, Scalar], key: str, value: Any, depth: int = 0) -> None:
    """Add the filterable content of `value` to `metadata`: scalars, short lists of them, and the scalars of nested
    objects.
    """
    if len(metadata) >= _MAX_METADATA_KEYS:
        return
    if type(value) is dict:
        if depth < 3:
            for inner, item in value.items():
                add_metadata(metadata, f"{key}.{inner}" if key else inner, item, depth + 1)
        return
    if type(value) is list:
        value = ", ".join(map(str, value)) if all(isinstance(item, Scalar) for item in value) else None
    elif type(value) is int and abs(value) > 2**53:
        value = str(value)  # the page's numbers would round it
    if key and value is not None and (type(value) is not str or 0 < len(value) <= _MAX_METADATA_TEXT):
        metadata[key] = value
