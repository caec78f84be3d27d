"""Resolve and list the paths of a record's fields: column names and JMESPath expressions."""

from functools import lru_cache
from itertools import islice
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from traceloupe.traces.values import Json, coerce_text, normalize_key, parse_embedded_json

_MAX_PATHS = 200
_PATH_DEPTH = 4


def resolve_path(path: str, record: Any) -> Any:
    """Return the value at `path`, a column name in any case or a JMESPath expression.

    JSON inside strings is searched too.
    """
    if not path:
        return None
    if type(record) is dict and path in record:
        return record[path]
    if expression := _compile_path(path):
        try:
            if (result := expression.search(record)) is None:
                result = expression.search(_parse_nested_json(record))
        except JMESPathError, TypeError, ValueError:
            result = None
        if result is not None:
            return result
    fields = record.items() if type(record) is dict else ()
    return next((value for key, value in fields if normalize_key(key) == normalize_key(path)), None)


def format_field_value(value: Any) -> str:
    """Return `value` as trimmed text, with 7.0 as "7"."""
    return coerce_text(int(value) if type(value) is float and value.is_integer() else value).strip()


def list_field_paths(record: Json, prefix: str = "", depth: int = 0) -> dict[str, Any]:
    """Return the selectable paths in `record`, with their values."""
    paths: dict[str, Any] = {}
    for key, value in islice(record.items(), _MAX_PATHS):
        segment = key if key.isascii() and key.isidentifier() else coerce_text([key])[1:-1]
        paths[f"{prefix}{segment}" if prefix else key] = value
        inner = parse_embedded_json(value)
        if depth < _PATH_DEPTH and type(inner) is dict:
            paths |= list_field_paths(inner, f"{prefix}{segment}.", depth + 1)
        elif depth < _PATH_DEPTH and type(inner) is list and inner and type(inner[0]) is dict:
            for index in ("0", "-1", "*") if len(inner) > 1 else ("0", "*"):
                paths |= list_field_paths(inner[-1 if index == "-1" else 0], f"{prefix}{segment}[{index}].", depth + 2)
    return dict(islice(paths.items(), _MAX_PATHS))


def _parse_nested_json(value: Any, depth: int = 0) -> Any:
    """Return `value` with the JSON inside its strings parsed."""
    inner = parse_embedded_json(value)
    if type(inner) is dict and depth <= _PATH_DEPTH:
        return {key: _parse_nested_json(item, depth + 1) for key, item in inner.items()}
    return (
        [_parse_nested_json(item, depth + 1) for item in inner]
        if type(inner) is list and depth <= _PATH_DEPTH
        else value
    )


@lru_cache(maxsize=256)
def _compile_path(path: str) -> Any:
    try:
        return jmespath.compile(path)
    except JMESPathError, RecursionError:
        return None
