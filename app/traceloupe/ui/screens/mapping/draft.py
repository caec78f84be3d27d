"""The state of an unsaved mapping, with the sample records for its preview."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal, NamedTuple

from msgspec import Raw
from msgspec.structs import replace

from traceloupe.parsing.json import decode, encode
from traceloupe.review.labels import Verdict
from traceloupe.traces.conversation import Conversation
from traceloupe.traces.field_paths import format_field_value, list_field_paths
from traceloupe.traces.mapped_messages import MessageMapping, Role, coerce_items, resolve_item_path
from traceloupe.traces.mapping import Mapping, Mappings, list_source_records
from traceloupe.traces.rereader import Rereader
from traceloupe.traces.sources import get_span_attributes
from traceloupe.traces.unmapped.extra_steps import ExtraStepKind, list_unmapped_and_extra_fields
from traceloupe.traces.values import EMPTY_VALUES, Json

Layout = Literal["exchange", "messages", "rows", "spans"]
Scope = Literal["record", "message", "call"]

MAX_SAMPLES = 20
MAX_SAMPLED_ROWS = 200
"""The number of rows, spans or messages from which paths, role names and groups are taken."""
_MAX_ROWS_WITH_PATHS = 60


class LayoutFields(NamedTuple):
    main: tuple[str, ...]
    optional: tuple[str, ...] = ()


_CALL_FIELDS = ("tool", "arguments", "result", "call_id")
_MESSAGE_FIELDS = ("role", "text", "calls", "replies", *_CALL_FIELDS)
LAYOUT_FIELDS: dict[Layout, LayoutFields] = {
    "exchange": LayoutFields(("input", "output", "context", "id"), ("group_by", "order_by")),
    "messages": LayoutFields(
        ("messages", "id", "role", "text"),
        (*_CALL_FIELDS, "calls", "replies", "order_by", "context", "input", "output"),
    ),
    "rows": LayoutFields(("group_by", "order_by", "role", "text"), (*_CALL_FIELDS, "calls", "replies", "context")),
    "spans": LayoutFields(("input", "output", "documents", "thread")),
}


@dataclass
class MappingDraft:
    file: str = ""
    samples: list[Conversation] = field(default_factory=list)
    records: list[Json] = field(default_factory=list)
    """The source records of `samples`, or the attributes of their spans."""
    sample_index: int = 0
    layout: Layout = "exchange"
    paths: dict[str, str] = field(default_factory=dict)
    """What the user typed, by field. The existing label is under "label"."""
    roles: dict[str, Role] = field(default_factory=dict)
    extra_steps: dict[str, ExtraStepKind] = field(default_factory=dict)
    unmapped_texts: dict[str, str] = field(default_factory=dict)
    """An example for each path that can become an extra step."""
    is_suggested: bool = False
    uses_verdicts: bool = False
    verdicts: dict[str, Verdict | None] = field(default_factory=dict)
    """The user's own choices, by the label's value."""

    @property
    def label_path(self) -> str:
        return self.paths.get("label", "").strip()

    @property
    def entered_paths(self) -> dict[str, str]:
        """The non-empty paths of the layout's fields."""
        main, optional = LAYOUT_FIELDS[self.layout]
        return {name: path for name in main + optional if (path := self.paths.get(name, "").strip())}

    def reset(self, file: str, samples: list[Conversation], saved: Mappings | None) -> None:
        self.file, self.samples, self.sample_index = file, list(map(_truncate_sources, samples)), 0
        self.uses_verdicts, self.verdicts, self.roles, self.is_suggested = False, {}, {}, False
        self.records = list(islice((row for sample in self.samples for row in _list_rows(sample)), MAX_SAMPLED_ROWS))
        self.unmapped_texts = {
            unmapped.path: unmapped.text for sample in samples for unmapped in list_unmapped_and_extra_fields(sample)
        }
        saved = saved or Mappings()
        self.extra_steps = dict(saved.extra_steps)
        self.paths = {purpose: keys[0] for purpose, keys in saved.attributes.items() if keys}
        self.layout = (
            "spans" if samples[0].made_of == "spans" else "rows" if samples[0].made_of == "turns" else "exchange"
        )
        for mapping in saved.mappings[:1] if self.layout != "spans" else ():
            message = mapping.message or MessageMapping()
            self.set_paths(vars(mapping) | vars(message), message.roles)

    def set_paths(self, values: dict[str, Any], roles: dict[str, Role]) -> None:
        """Replace the paths with the strings in `values`, and select the layout that they use."""
        self.paths = {"label": self.label_path} | {name: path for name, path in values.items() if type(path) is str}
        self.roles, self.sample_index = dict(roles), 0
        if self.layout == "spans":
            self.paths["documents"] = self.paths.get("context", "")
        elif self.paths.get("messages"):
            self.layout = "messages"
        else:
            self.layout = "rows" if any(map(self.paths.get, _MESSAGE_FIELDS)) else "exchange"

    def build_mappings(self) -> Mappings:
        paths: dict[Any, Any] = self.entered_paths
        mappings = Mappings(extra_steps=self.extra_steps)
        if self.layout == "spans":
            return mappings.replace(attributes={purpose: (key,) for purpose, key in paths.items()})
        if not self.records or self.get_missing_fields():
            return mappings
        message = self._build_message_mapping()
        mapping = Mapping(
            name=self.file,
            label=self.label_path,
            keys=tuple(key for key in self.records[0] if all(key in record for record in self.records)),
            message=message if message != MessageMapping() else None,
            **{name: path for name, path in paths.items() if name not in _MESSAGE_FIELDS},
        )
        return mappings.replace(mappings=(mapping,))

    def get_missing_fields(self) -> str | None:
        """Return a description of the fields without which the layout cannot be read, or None."""
        names = self.entered_paths.keys()
        if self.layout == "rows":
            return None if names >= {"group_by", "text"} else "the field to group by and the text"
        if self.layout != "messages":
            return None if names & {"input", "output"} else "an input or an output"
        if "messages" not in names:
            return "the list of messages"
        return "the text" if names & {"role", *_CALL_FIELDS} and "text" not in names else None

    def _build_message_mapping(self) -> MessageMapping:
        paths = {name: path for name, path in self.entered_paths.items() if name in _MESSAGE_FIELDS}
        return MessageMapping(roles=self.roles if "role" in paths else {}, **paths)

    def build_previews(self) -> list[Conversation]:
        """Return the samples as applying the mapping would read them."""
        rereader = Rereader(self.file, self.build_mappings())
        samples = self.samples if "group_by" in self.entered_paths else self.samples[:MAX_SAMPLES]
        results = [*(result for sample in samples for result in rereader.read(sample)), *rereader.finish()]
        return [result.conversation for result in results[:MAX_SAMPLES]] or samples

    def get_scope(self, name: str) -> Scope:
        """Return what the path of the field `name` is relative to."""
        if name in _CALL_FIELDS and "calls" in self.entered_paths:
            return "call"
        return "message" if name in (*_MESSAGE_FIELDS, "order_by") and self.layout != "exchange" else "record"

    def list_items(self, scope: Scope) -> list[Any]:
        if scope == "record":
            return self.records
        paths, items = self.entered_paths, self.records
        if self.layout == "messages":
            items = [
                item for record in items for item in coerce_items(resolve_item_path(paths.get("messages", ""), record))
            ]
        messages = list(islice(self._build_message_mapping().iter_messages(items), MAX_SAMPLED_ROWS))
        if scope == "message":
            return messages
        calls = [call for message in messages for call in coerce_items(resolve_item_path(paths["calls"], message))]
        return calls + messages

    def list_available_paths(self, scope: Scope) -> dict[str, Any]:
        """Return every path or attribute key in the samples, with an example of its value."""
        examples: dict[str, Any] = {}
        for item in _select_distinct_shapes(self.list_items(scope)):
            for path, value in (item if self.layout == "spans" else list_field_paths(item)).items():
                if examples.get(path) in EMPTY_VALUES:
                    examples[path] = value
        return examples

    def has_path(self, name: str) -> bool:
        """Return whether any sample has a value at the path of the field `name`."""
        path = self.paths.get(name, "").strip()
        return any(resolve_item_path(path, item) is not None for item in self.list_items(self.get_scope(name)))

    def count_role_names(self) -> Counter[str]:
        path = self.entered_paths.get("role", "")
        names = (format_field_value(resolve_item_path(path, item)) for item in self.list_items("message"))
        return Counter(filter(None, names))


def _select_distinct_shapes(items: Iterable[Any]) -> list[Json]:
    objects = [item for item in items if type(item) is dict]
    by_shape = {tuple(key for key, value in item.items() if value): item for item in objects}
    return [*objects[:MAX_SAMPLES], *by_shape.values()][:_MAX_ROWS_WITH_PATHS]


def _truncate_sources(conversation: Conversation) -> Conversation:
    """Keep the first rows of a file that was read as one conversation."""
    if conversation.made_of == "turns":
        return replace(conversation, sources=conversation.sources[:MAX_SAMPLED_ROWS])
    if (
        conversation.made_of == "record"
        and conversation.sources
        and type(rows := decode(conversation.sources[0])) is list
    ):
        return replace(conversation, sources=[Raw(encode(rows[:MAX_SAMPLED_ROWS]))])
    return conversation


def _list_rows(conversation: Conversation) -> list[Json]:
    if conversation.made_of != "spans":
        return list_source_records(conversation)
    return [get_span_attributes(conversation, span) for span in conversation.spans[: MAX_SAMPLED_ROWS // 2]]
