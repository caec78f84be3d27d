"""List the text values of a JSON value with their paths, at any depth and inside embedded JSON."""

from collections.abc import Container
from typing import Any

from traceloupe.traces.values import coerce_text, parse_embedded_object

type Path = tuple[Path, str | None] | None
"""A linked list of (parent, key), which is cheap to extend. The key of a list item is None."""
type PathText = tuple[Path, str]

_EMBEDDED_STARTS = ("{", "[", '"', "\n", " ")
_VALUE_WRAPPERS = frozenset(
    ("stringValue", "string_value", "arrayValue", "array_value", "kvlistValue", "kvlist_value", "values")
)
"""The keys of OTLP's `AnyValue`, which are not part of a path."""


def list_texts(root: Any, excluded_texts: Container[str] = (), root_path: Path = None) -> list[PathText]:
    """Return the non-empty strings in `root` that are not in `excluded_texts`, in document order."""
    texts: list[PathText] = []
    _collect_texts(root, root_path, excluded_texts, texts)
    return texts


def _collect_texts(value: Any, path: Path, excluded_texts: Container[str], texts: list[PathText]) -> None:
    if type(value) is dict:
        for key, item in value.items():
            if type(item) is str:
                if item and item not in excluded_texts:
                    _collect_string(item, path if key in _VALUE_WRAPPERS else (path, key), excluded_texts, texts)
            elif item and (type(item) is dict or type(item) is list):
                _collect_texts(item, path if key in _VALUE_WRAPPERS else (path, key), excluded_texts, texts)
    elif type(value) is list:
        item_path = path, None
        for item in value:
            if type(item) is dict and "value" in item and type(name := item.get("key")) is str and _is_name(name):
                # An attribute of OTLP or Jaeger: its name is the key of its value.
                inner = item["value"]
                if type(inner) is dict and len(inner) == 1:
                    inner = inner.get("stringValue", inner)
                if type(inner) is not str or inner not in excluded_texts:
                    _collect_texts(inner, (path, name), excluded_texts, texts)
                if len(item) > 2:
                    _collect_texts(item | {"key": None, "value": None}, item_path, excluded_texts, texts)
            else:
                _collect_texts(item, item_path, excluded_texts, texts)
    elif type(value) is str and value and value not in excluded_texts:
        _collect_string(value, path, excluded_texts, texts)


def _is_name(key: str) -> bool:
    return " " not in key and key.isascii()


def _collect_string(text: str, path: Path, excluded_texts: Container[str], texts: list[PathText]) -> None:
    if (text.startswith(_EMBEDDED_STARTS) or text[-1] in ")'") and (inner := parse_embedded_object(text)) != text:
        try:
            return _collect_texts(inner, path, excluded_texts, texts)
        except RecursionError:
            pass  # the whole string is then one text
    return texts.append((path, text))


def get_last_key(path: Path) -> str | None:
    while path and path[1] is None:
        path = path[0]
    return path[1] if path else None


def _list_keys(path: Path) -> list[str | None]:
    keys = []
    while path:
        path, key = path
        keys.append(key)
    return keys[::-1]


def format_path(path: Path) -> str:
    """Return `path` as in `calls[*].text`. Keys with other characters than a dotted name's are quoted."""
    segments = (
        "[*]" if key is None else f".{key if key.replace('.', '_').isidentifier() else coerce_text([key])[1:-1]}"
        for key in _list_keys(path)
    )
    return "".join(segments).removeprefix(".") or "@"
