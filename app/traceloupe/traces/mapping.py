"""User-defined mappings that locate the messages, input, output, context and id in records of unknown shape."""

from collections.abc import Iterable
from itertools import islice
from typing import Any, Literal, Self

from pydantic import Field, field_serializer, model_validator

from traceloupe.parsing.json import decode
from traceloupe.records import Document, Record
from traceloupe.traces.conversation import Conversation
from traceloupe.traces.dialects.message_part import MessagePart
from traceloupe.traces.dialects.passages import parse_passages
from traceloupe.traces.dialects.payloads import read_payload
from traceloupe.traces.envelopes.records import apply_record_metadata
from traceloupe.traces.field_paths import format_field_value, resolve_path
from traceloupe.traces.identity import build_conversation
from traceloupe.traces.mapped_messages import (
    FieldPath,
    MessageMapping,
    MessageReader,
    coerce_items,
    resolve_item_path,
)
from traceloupe.traces.spans.conventions import ExtraKeys
from traceloupe.traces.timeline import Timeline
from traceloupe.traces.unmapped.extra_steps import ExtraStepKind
from traceloupe.traces.values import (
    Json,
    add_metadata,
    coerce_float,
    coerce_identifier,
    normalize_key,
    parse_timestamp,
)

MAPPED_FORMAT = "Mapped records"
LABEL_KEY = "label"
"""The metadata key of the field that a mapping names as the existing label."""

_MAX_SAMPLED_MESSAGES = 20

Purpose = Literal[
    "input", "output", "system", "documents", "tool", "arguments", "result", "model", "agent", "thread", "metadata"
]


def _is_empty(value: Any) -> bool:
    return not value


class Mapping(Record):
    """Each path is a column name or a JMESPath expression; an empty one is not mapped."""

    name: str = ""
    input: FieldPath = ""
    output: FieldPath = ""
    context: FieldPath = ""
    id: FieldPath = ""
    label: FieldPath = ""
    keys: tuple[str, ...] = ()
    """The top-level fields of the records for which it was made. See `matches_record`."""
    messages: FieldPath = Field(default="", exclude_if=_is_empty)
    """The record's list of messages."""
    message: MessageMapping | None = Field(default=None, exclude_if=_is_empty)
    """The paths within each item of `messages`, or within the record if `messages` is empty."""
    group_by: FieldPath = Field(default="", exclude_if=_is_empty)
    """Records with the same value form one conversation."""
    order_by: FieldPath = Field(default="", exclude_if=_is_empty)
    """A number or time that sorts the records of a group, or else the items of `messages`."""

    @model_validator(mode="after")
    def _validate_message(self) -> Self:
        if self.message and not self.messages and not self.message.content_paths:
            raise ValueError("message needs text, calls, tool, arguments or result when messages is empty")
        return self

    @property
    def format_version(self) -> int:
        return 2 if self.messages or self.message or self.group_by or self.order_by else 1

    def has_keys(self, record: Json) -> bool:
        return set(map(normalize_key, self.keys)) <= set(map(normalize_key, record))

    def matches_record(self, record: Json) -> bool:
        """Whether `record` has the fields that the mapping uses, or looks like the records for which it was made."""
        has_fields = [resolve_path(path, record) is not None for path in (self.input, self.output) if path]
        if self.messages or self.message:
            has_fields.append(self._has_messages(record))
        if self.group_by:
            evidence = any(has_fields), bool(self.get_group_id(record)), bool(self.keys) and self.has_keys(record)
            return sum(evidence) > 1
        if not (self.keys and any(has_fields)):
            return any(has_fields) and all(has_fields)
        # Known keys identify a record whose model gave no answer.
        if self.has_keys(record) or set(map(normalize_key, record)) <= set(map(normalize_key, self.keys)):
            return True
        # One field alone is too common to identify a record: the rest of an unrelated file would be hidden.
        has_fields += [resolve_path(path, record) is not None for path in (self.context, self.id) if path]
        return len(has_fields) > 1 and all(has_fields)

    def _has_messages(self, record: Json) -> bool:
        messages = self.list_messages(record)
        if not (self.message and self.message.content_paths):
            return bool(messages)
        return any(map(self.message.has_content, islice(self.message.iter_messages(messages), _MAX_SAMPLED_MESSAGES)))

    def list_messages(self, record: Json) -> list[Any]:
        """Return the top-level messages of `record`, in file order."""
        return coerce_items(resolve_path(self.messages, record)) if self.messages else [record] if self.message else []

    def get_group_id(self, record: Json) -> str:
        return format_field_value(resolve_path(self.group_by, record))

    def read(self, record: Json) -> Conversation:
        """Return the conversation in `record`, with the record's id if the mapping names one."""
        return self.read_group([record])

    def read_group(self, records: list[Json]) -> Conversation:
        """Return the conversation in `records`, which have the same `group_by` value."""
        timeline, reader = Timeline(), MessageReader(self.message or MessageMapping())
        order = self._sort_indexes(records)
        for timeline.source in order:
            self._add_record(records[timeline.source], timeline, reader)
        first = records[order[0]]
        group_id = self.get_group_id(first)
        source_id = group_id or coerce_identifier(resolve_path(self.id, first)) or ""
        conversation = build_conversation(
            source_id, timeline.steps, MAPPED_FORMAT, made_of="turns" if group_id else "record"
        )
        used_keys = {self.input, self.output, self.context, self.messages}
        if self.message and not self.messages:
            used_keys |= {self.message.role, self.message.replies, *self.message.content_paths}
        varying_keys = {key for key in first if any(record.get(key) != first[key] for record in records[1:])}
        apply_record_metadata(conversation, first, used_keys | varying_keys)
        for path in used_keys:
            conversation.metadata.pop(path, None)
        add_metadata(conversation.metadata, "speakers", sorted(reader.role_names))
        labels = (resolve_item_path(self.label, records[index]) for index in reversed(order))
        add_metadata(conversation.metadata, LABEL_KEY, next((label for label in labels if label is not None), None))
        return conversation

    def _add_record(self, record: Json, timeline: Timeline, reader: MessageReader) -> None:
        question, answer = resolve_path(self.input, record), resolve_path(self.output, record)
        timeline.add_new(read_payload(question, "user", include_other_fields=True, is_encoded=False))
        messages = self.list_messages(record)
        if not self.group_by:
            messages = [messages[index] for index in self._sort_indexes(messages)]
        parts = reader.read_messages(messages)
        if passages := parse_passages(resolve_path(self.context, record)):
            is_answered = answer is None and bool(parts) and parts[-1].kind == "assistant"
            parts.insert(len(parts) - is_answered, MessagePart("retrieval", passages=passages))
        timeline.add_new(parts)
        timeline.add_reply(read_payload(answer, "assistant", include_other_fields=True, is_encoded=False))

    def _sort_indexes(self, items: list[Any]) -> list[int]:
        """Return the indexes of `items` by `order_by`. An item without a value stays after its predecessor."""
        if not self.order_by:
            return list(range(len(items)))
        keys, key = [], float("-inf")
        for item in items:
            value = resolve_item_path(self.order_by, item)
            number = coerce_float(value)
            keys.append(key := (parse_timestamp(value) or key) if number is None else number)
        return sorted(range(len(items)), key=keys.__getitem__)


class Mappings(Document):
    MAX_VERSION = 2

    format: str = "traceloupe.mappings"
    mappings: tuple[Mapping, ...] = ()
    attributes: dict[Purpose, tuple[str, ...]] = Field(default_factory=dict)
    """User-defined span attribute keys, by purpose."""
    extra_steps: dict[str, ExtraStepKind] = Field(default_factory=dict, exclude_if=_is_empty)
    """By the path of an unmapped field, the kind of step that it becomes."""

    @field_serializer("version")
    def _serialize_version(self, _: int) -> int:
        return 2 if self.extra_steps else max((mapping.format_version for mapping in self.mappings), default=1)

    @property
    def is_empty(self) -> bool:
        return not (self.mappings or self.attributes or self.extra_steps)

    @classmethod
    def merge_all(cls, documents: Iterable[Mappings]) -> Mappings:
        """Merge `documents` into one. Earlier ones take precedence."""
        mappings: list[Mapping] = []
        attributes: dict[Purpose, tuple[str, ...]] = {}
        extra_steps: dict[str, ExtraStepKind] = {}
        for document in documents:
            mappings += (mapping for mapping in document.mappings if mapping not in mappings)
            extra_steps = document.extra_steps | extra_steps
            for purpose, keys in document.attributes.items():
                attributes[purpose] = tuple(dict.fromkeys(attributes.get(purpose, ()) + keys))
        return cls(mappings=tuple(mappings), attributes=attributes, extra_steps=extra_steps)

    def matches_record(self, record: Json) -> bool:
        return any(mapping.matches_record(record) for mapping in self.mappings)

    def find_mapping(self, record: Any) -> Mapping | None:
        """Return the first mapping that matches `record`. One whose `keys` it has takes precedence."""
        matching = [mapping for mapping in self.mappings if type(record) is dict and mapping.matches_record(record)]
        if len(matching) > 1:
            matching.sort(key=lambda mapping: not mapping.has_keys(record))
        return matching[0] if matching else None

    def read(self, record: Any) -> Conversation | None:
        """Read `record` with `find_mapping`, or return None."""
        return mapping.read(record) if (mapping := self.find_mapping(record)) else None

    def get_extra_keys(self) -> ExtraKeys:
        return tuple(self.attributes.items())


def list_source_records(conversation: Conversation, limit: int | None = None) -> list[Json]:
    """Return the objects that a mapping would read from the first `limit` sources, or none if they are spans."""
    values = map(decode, conversation.sources[:limit] if conversation.made_of != "spans" else ())
    return [item for value in values for item in (value if type(value) is list else [value]) if type(item) is dict]


def get_existing_label(conversation: Conversation, path: str) -> str:
    """Return the value at `path` as text, from the metadata or else from the last source record that has one."""
    if not path or path in conversation.metadata:
        return format_field_value(conversation.metadata.get(path))
    values = (format_field_value(resolve_path(path, record)) for record in reversed(list_source_records(conversation)))
    return next(filter(None, values), "")
