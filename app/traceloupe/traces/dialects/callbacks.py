"""Convert a session's log of LangChain callbacks (`chain_start`, `llm_end`, `tool_start`) to messages."""

import re
from typing import Any

from traceloupe.traces.dialects.message_part import PartKind
from traceloupe.traces.dialects.payloads import read_payload
from traceloupe.traces.values import Json, coerce_identifier, get_first_present

_EVENT_NAME = re.compile(r"(?:on_)?(chain|llm|chat_model|tool)_(start|end|error)")
_INPUT_KEYS = ("inputs", "input", "input_str", "prompts", "messages")
_OUTPUT_KEYS = ("outputs", "output", "response")


def parse_callback_name(line: Any) -> tuple[str, str] | None:
    """Return the component and the phase that `line` logs, or None if it is not a callback of a session."""
    if type(line) is not dict or type(name := line.get("event")) is not str or "session_id" not in line:
        return None
    match = _EVENT_NAME.fullmatch(name)
    return (match[1], match[2]) if match else None


def convert_callbacks(lines: list[Any]) -> list[Any]:
    """Return `lines` with each callback replaced by a message, or by None if it adds no step.

    The outermost chain or model call supplies the question and the answer.
    """
    messages = list(lines)
    depth = 0
    reasoning_index: int | None = None
    for index, line in enumerate(lines):
        if (name := parse_callback_name(line)) is None:
            continue
        component, phase = name
        messages[index] = None
        if component == "tool":
            messages[index] = _convert_tool_callback(line, phase)
        elif phase == "start":
            if depth == 0:
                messages[index], reasoning_index = {"role": "user", "content": _extract_text(line, "user")}, None
            depth += 1
        else:
            depth = max(depth - 1, 0)
            text = _extract_text(line, "assistant")
            if depth == 0:
                if reasoning_index is not None and messages[reasoning_index]["content"] == text:
                    messages[reasoning_index] = None
                messages[index] = {"role": "assistant", "content": text, "error": line.get("error")}
                reasoning_index = None
            elif component != "chain":
                messages[index], reasoning_index = {"role": "reasoning", "content": text}, index
    return messages


def _convert_tool_callback(line: Json, phase: str) -> Json:
    call_id = coerce_identifier(line.get("run_id"))
    if phase != "start":
        result = get_first_present(line, _OUTPUT_KEYS)
        return {"role": "tool", "content": result, "tool_call_id": call_id, "error": line.get("error")}
    name = coerce_identifier(get_first_present(line, ("tool", "tool_name", "name")))
    call = {"id": call_id, "name": name, "arguments": get_first_present(line, _INPUT_KEYS)}
    return {"role": "assistant", "tool_calls": [call]}


def _extract_text(line: Json, kind: PartKind) -> str:
    """Return the last message of `kind` in the callback's input or output."""
    parts = read_payload(get_first_present(line, _INPUT_KEYS if kind == "user" else _OUTPUT_KEYS), kind)
    return next((part.text for part in reversed(parts) if part.kind == kind), "")
