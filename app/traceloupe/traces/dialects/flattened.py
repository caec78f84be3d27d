"""Rebuild lists from indexed keys, such as `llm.input_messages.0.message.role` (OpenInference, OpenLLMetry)."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from traceloupe.traces.values import Json

Template = str | list["Template"] | dict[str, "Template"]
"""The nested structure, with the flat key at the position of each value."""

# OpenInference names each list item's type again, which no other dialect does.
_ITEM_NAMES = {
    "message",
    "tool_call",
    "message_content",
    "document",
    "annotation",
    "evaluation",
    "completion",
    "prompt",
}
_MAX_SEGMENTS = 12


@lru_cache(maxsize=1 << 15)
def _parse_key_path(suffix: str) -> tuple[str | int, ...]:
    path: list[str | int] = []
    segments = suffix.split(".", _MAX_SEGMENTS)
    for position, segment in enumerate(segments, 1):
        if segment.isdecimal() and len(segment) < 10:
            path.append(int(segment))
        elif segment not in _ITEM_NAMES or position == len(segments) or (path and type(path[-1]) is str):
            path.append(segment)
    return tuple(path)


def build_template(keys: Iterable[str], prefix: str = "") -> Template:
    root: dict[Any, Any] = {}
    for key in keys:
        *parents, leaf = _parse_key_path(key[len(prefix) :])
        node = root
        for parent in parents:
            if type(child := node.get(parent)) is not dict:
                child = node[parent] = {}
            node = child
        node.setdefault(leaf, key)
    return _convert_indexes_to_lists(root)


def _convert_indexes_to_lists(node: Any) -> Template:
    if type(node) is str:
        return node
    if indexes := sorted(key for key in node if type(key) is int):
        return [_convert_indexes_to_lists(node[index]) for index in indexes]
    return {key: _convert_indexes_to_lists(child) for key, child in node.items()}


def fill_template(template: Any, values: Json) -> Any:
    if type(template) is dict:
        filled = {}
        for key, child in template.items():
            filled[key] = values[child] if type(child) is str else fill_template(child, values)
        return filled
    return values[template] if type(template) is str else [fill_template(child, values) for child in template]


def unflatten_item(item: Json) -> Json:
    """Normalize a list item from a data frame, which is `{"message.role": …}` or `{"message": {…}}`."""
    if len(item) == 1:
        ((key, inner),) = item.items()
        if key in _ITEM_NAMES and type(inner) is dict:
            return inner
    if next(iter(item), "").partition(".")[0] not in _ITEM_NAMES:
        return item
    filled = fill_template(build_template(item), item)
    return filled if type(filled) is dict else item
