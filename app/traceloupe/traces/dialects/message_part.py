"""The normalized form of every dialect, before calls are paired with results and repeated history is removed."""

from typing import Any, Literal

from msgspec import Struct

from traceloupe.traces.conversation import Media, Passage
from traceloupe.traces.values import (
    Json,
    coerce_identifier,
    coerce_text,
    compact_json,
    get_first_present,
    parse_embedded_json,
)

PartKind = Literal["system", "user", "assistant", "reasoning", "call", "result", "retrieval", "record"]

_CALL_ID_KEYS = ("call_id", "tool_call_id", "toolCallId", "toolUseId", "tool_use_id", "callId", "callID", "tool_id")
_RESULT_ID_KEYS = (*_CALL_ID_KEYS, "source_call_id", "id", "ref", "request_id")
_TOOL_NAME_KEYS = (
    "name",
    "toolName",
    "tool_name",
    "function_name",
    "functionName",
    "function",
    "tool",
    "api_name",
    "recipient_name",
)
_ARGUMENT_KEYS = (
    *("arguments", "args", "input", "parameters", "tool_input", "tool_args", "tool_kwargs", "kwargs", "params"),
    *("input_parameters", "inputParameters", "params_as_json", "arguments_json", "args_json", "toolInput"),
    *("action", "server_tool_call", "queries", "code"),
)
_ERROR_PREFIXES = (
    '{"error"',
    '{\n  "error"',
    "Error:",
    "Error executing",
    "<tool_use_error>",
    "Traceback (most recent call",
)


class MessagePart(Struct, gc=False):
    kind: PartKind
    text: str = ""
    """For a call, its arguments."""
    name: str | None = None
    call_id: str | None = None
    error: str | None = None
    media: tuple[Media, ...] = ()
    passages: tuple[Passage, ...] = ()
    model: str | None = None
    started_at: float | None = None
    is_fallback: bool = False
    """No message was found in the value, so `text` is its JSON."""


def build_record_part(value: Any, name: str | None = None) -> MessagePart:
    return MessagePart("record", coerce_text(value), name)


def build_call_part(call: Json) -> MessagePart:
    """Parse a tool call whose name and arguments are at the top level or under `function`."""
    inner = call.get("function") or call.get("custom")
    function = inner if type(inner) is dict else call
    call_id = get_first_present(call, _RESULT_ID_KEYS)
    return MessagePart(
        "call",
        compact_json(get_first_present(function, _ARGUMENT_KEYS)),
        get_tool_name(function),
        coerce_identifier(call_id),
    )


def get_tool_name(container: Json) -> str | None:
    return coerce_identifier(get_first_present(container, _TOOL_NAME_KEYS))


def get_call_id(container: Json) -> str | None:
    return coerce_identifier(get_first_present(container, _RESULT_ID_KEYS))


def extract_error_text(error: Any) -> str | None:
    if type(error) is dict:
        error = get_first_present(error, ("message", "detail", "error")) or error
    return coerce_text(error) if error and error is not True else None


def detect_tool_error(result: str) -> str | None:
    """Return the error if `result` is clearly an error message. Most formats have no error flag for tools."""
    if not result.startswith(_ERROR_PREFIXES):
        return None
    if type(value := parse_embedded_json(result)) is not dict:
        return result if result[0] != "{" else None
    return extract_error_text(value.get("error")) if value.keys() <= {"error", "message", "code", "status"} else None


def unescape_json(text: str) -> str:
    """Decode the Unicode escapes in JSON `text`. Return other text unchanged."""
    return coerce_text(parse_embedded_json(text)) if "\\u" in text or text[:1] == '"' else text
