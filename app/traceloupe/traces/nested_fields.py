"""Fields of a conversation's source records that its flat metadata cannot hold, addressed by dotted path."""

from collections.abc import Iterator
from typing import Any

from traceloupe.parsing.json import decode
from traceloupe.traces.conversation import Conversation
from traceloupe.traces.envelopes.operations import parse_operation
from traceloupe.traces.envelopes.records import find_message_list_keys, get_record_layout
from traceloupe.traces.values import Json, parse_embedded_json

_MAX_DEPTH = 8
"""An object at this depth is listed as one value."""


def find_field(conversation: Conversation, path: str) -> Any:
    """Return the value at `path`, such as `info.task.actions`, from metadata, sources or unmapped fields."""
    if path in conversation.metadata:
        return conversation.metadata[path]
    values = (_resolve_path(record, path) for record in _iter_records(conversation))
    if (value := next((value for value in values if value is not None), None)) is not None:
        return value
    return "\n".join(field.text for field in conversation.unmapped_fields if field.path == path) or None


def list_nested_fields(conversation: Conversation) -> Json:
    """Return, by path, the lists, deep values and long texts that are neither in the metadata nor in the steps."""
    step_texts = {text.strip() for step in conversation.steps for text in (step.text, step.input)}
    fields: Json = {}
    for record in _iter_records(conversation):
        for key in _select_metadata_keys(conversation, record):
            for path, value in _flatten_value(key, record[key]):
                is_listed = path in conversation.metadata or (
                    # Readers omit the prefix of a metadata object from the names of its fields.
                    "metadata." in path and path.partition("metadata.")[2] in conversation.metadata
                )
                if value is not None and not is_listed and not (type(value) is str and value.strip() in step_texts):
                    fields.setdefault(path, value)
    for field in conversation.unmapped_fields:
        if field.path not in fields and field.path.partition("[")[0] not in fields:
            fields[field.path] = find_field(conversation, field.path)
    return fields


def _iter_records(conversation: Conversation) -> Iterator[Json]:
    for source in conversation.sources:
        if type(record := decode(source)) is dict:
            if conversation.made_of == "spans":
                yield parse_operation(record).attributes
            yield record


def _select_metadata_keys(conversation: Conversation, record: Json) -> list[str]:
    if conversation.made_of != "record":
        return [key for key in record if "metadata" in key.split(".")]
    layout = get_record_layout(tuple(record))
    content_keys = {*find_message_list_keys(record), *layout.lists, *layout.answers, *layout.questions, *layout.usages}
    # A short top-level scalar that the metadata lacks is the id, the model or a time.
    return [
        key
        for key, value in record.items()
        if key not in content_keys and (type(value) in (dict, list) or len(str(value)) > 200)
    ]


def _flatten_value(path: str, value: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    value = parse_embedded_json(value)
    if type(value) is dict and depth < _MAX_DEPTH:
        for key, item in value.items():
            yield from _flatten_value(f"{path}.{key}", item, depth + 1)
    else:
        yield path, value


def _resolve_path(value: Any, path: str) -> Any:
    """Keys may contain dots, as span attributes do. A list is indexed by number."""
    value = parse_embedded_json(value)
    if type(value) is list:
        value = {str(index): item for index, item in enumerate(value)}
    if type(value) is not dict:
        return None
    if path in value:
        return parse_embedded_json(value[path])
    matches = (_resolve_path(item, path[len(key) + 1 :]) for key, item in value.items() if path.startswith(f"{key}."))
    return next((match for match in matches if match is not None), None)
