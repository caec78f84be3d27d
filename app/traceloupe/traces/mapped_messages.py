"""Read messages of unknown shape through user-defined paths to their role, text, tool calls and replies."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints

from traceloupe.parsing.json import encode
from traceloupe.records import Record
from traceloupe.traces.dialects.message_part import MessagePart, PartKind, build_record_part
from traceloupe.traces.dialects.messages import add_item, get_role_kind
from traceloupe.traces.dialects.parts import add_content, build_result_part
from traceloupe.traces.dialects.passages import parse_passages
from traceloupe.traces.field_paths import format_field_value, resolve_path
from traceloupe.traces.values import EMPTY_VALUES, compact_json, parse_embedded_json

FieldPath = Annotated[str, StringConstraints(strip_whitespace=True)]
Role = Literal["user", "assistant", "system", "reasoning", "tool", "retrieval", "record"]


class MessageMapping(Record):
    """Paths within one message. `tool`, `arguments`, `result` and `call_id` also apply to each item of `calls`."""

    role: FieldPath = ""
    text: FieldPath = ""
    calls: FieldPath = ""
    tool: FieldPath = ""
    arguments: FieldPath = ""
    result: FieldPath = ""
    call_id: FieldPath = ""
    replies: FieldPath = ""
    roles: dict[str, Role] = Field(default_factory=dict)
    """By the value of `role`, in any letter case."""

    @property
    def content_paths(self) -> list[str]:
        return [path for path in (self.text, self.calls, self.tool, self.arguments, self.result) if path]

    def has_content(self, message: Any) -> bool:
        return any(resolve_item_path(path, message) is not None for path in self.content_paths)

    def get_role(self, role_name: str) -> Role | None:
        """Return the role for `role_name`, or None if it is neither in `roles` nor a standard name."""
        folded_name = role_name.casefold()
        if role := self.roles.get(role_name) or next(
            (role for name, role in self.roles.items() if name.strip().casefold() == folded_name), None
        ):
            return role
        kind = get_role_kind(role_name)
        return "tool" if kind == "call" or kind == "result" else kind

    def iter_messages(self, messages: list[Any]) -> Iterator[Any]:
        """Yield each of `messages`, followed by its nested replies, depth first."""
        stack = [(message, 0) for message in reversed(messages)]
        while stack:
            message, parent_size = stack.pop()
            # An expression such as `@` returns no nested value, and would recurse without end.
            size = len(encode(message)) if self.replies else 0
            if not parent_size or size < parent_size:
                yield message
                stack += ((reply, size) for reply in reversed(coerce_items(resolve_path(self.replies, message))))


def resolve_item_path(path: str, item: Any) -> Any:
    """Return the value at `path` in `item`, which may be a list or a scalar, or None if it is missing or ""."""
    value = resolve_path(path, item)
    return None if value == "" else value


def coerce_items(value: Any) -> list[Any]:
    """Return the list in `value`, which may be JSON text. An object is a list of one item."""
    value = parse_embedded_json(value)
    return value if type(value) is list else [value] if type(value) is dict and value else []


class MessageReader:
    """Converts the messages of one conversation to parts. A tool's result may be in a later message than its call."""

    def __init__(self, mapping: MessageMapping) -> None:
        self._mapping = mapping
        self.role_names: dict[str, None] = {}
        """The non-standard role names that were read."""
        self._message_count = 0
        self._call_count = 0
        self._open_calls: dict[tuple[str, str, str], list[str]] = {}
        """The ids of the calls without a result, by recorded id, tool name and arguments."""

    def read_messages(self, messages: list[Any]) -> list[MessagePart]:
        parts: list[MessagePart] = []
        for message in self._mapping.iter_messages(messages):
            if self._mapping.content_paths:
                self._add_message(message, parts)
            else:
                add_item(message, "user", parts)
            self._message_count += 1
        return parts

    def _add_message(self, message: Any, parts: list[MessagePart]) -> None:
        mapping = self._mapping
        role_name = format_field_value(resolve_item_path(mapping.role, message))
        if role_name and not get_role_kind(role_name):
            self.role_names[role_name] = None
        # Without a path to the role, the speakers alternate.
        role = mapping.get_role(role_name) if mapping.role else "assistant" if self._message_count % 2 else "user"
        text = resolve_item_path(mapping.text, message)
        calls = coerce_items(resolve_item_path(mapping.calls, message))
        if role == "tool" and not calls:
            self._add_call(message, parts, text, get_role_kind(role_name) or "result")
            return
        if text not in EMPTY_VALUES:
            _add_text(text, role, role_name or None, parts)
        for call in calls:
            self._add_call(call, parts)
        # With `calls`, a name at the message's own level is as likely the speaker's as a tool's.
        has_own_call = not mapping.calls or any(
            resolve_item_path(path, message) is not None for path in (mapping.arguments, mapping.result)
        )
        if not calls and has_own_call:
            self._add_call(message, parts)

    def _add_call(self, item: Any, parts: list[MessagePart], text: Any = None, text_kind: PartKind = "result") -> None:
        """Append the call and the result in `item`. `text` is its `text_kind` if that has no field of its own."""
        mapping = self._mapping
        name, call_id = (format_field_value(resolve_item_path(path, item)) for path in (mapping.tool, mapping.call_id))
        arguments, result = resolve_item_path(mapping.arguments, item), resolve_item_path(mapping.result, item)
        if text_kind == "call":
            arguments = text if arguments is None else arguments
        elif result is None:
            result = text
        key = call_id, name, compact_json(arguments)
        if result is not None and self._open_calls.get(key):  # the result's message repeats the call
            call_id = self._open_calls[key].pop(0)
        elif arguments is not None or (name and result is None):
            self._call_count += 1
            call_id = call_id or f"call {self._call_count}"
            parts.append(MessagePart("call", key[2], name or None, call_id))
            if result is None:
                self._open_calls.setdefault(key, []).append(call_id)
        elif result is not None:
            self._close_call(call_id, name)
        if result is not None:
            parts.append(build_result_part(result, item if type(item) is dict else {}, name or None, call_id or None))

    def _close_call(self, call_id: str, name: str) -> None:
        for key, ids in self._open_calls.items():
            if ids and call_id in ("", key[0]) and name in ("", key[1]):
                if len(ids) > 1:
                    ids.pop(0)
                else:
                    del self._open_calls[key]
                return


def _add_text(text: Any, role: Role | None, role_name: str | None, parts: list[MessagePart]) -> None:
    if role == "retrieval" and (passages := parse_passages(text)):
        parts.append(MessagePart("retrieval", passages=passages))
    elif role == "user" or role == "assistant" or role == "system" or role == "reasoning":
        add_content(text, role, None, parts)
    elif role is None and role_name:  # another speaker appears under its name, never as the user
        add_content(text, "assistant", role_name, parts)
    else:
        parts.append(build_record_part(text, role_name))
