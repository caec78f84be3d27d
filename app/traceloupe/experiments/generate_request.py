"""Parses a generate request, in Genkit's or OpenAI's format, into the fields of a `Call`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from traceloupe.datasets.examples import to_text
from traceloupe.experiments.runs import RowError
from traceloupe.llm.calls import Config, Message, Tool, ToolCall
from traceloupe.parsing.json import loads
from traceloupe.traces.request_settings import read_sampling_parameters, read_tool_definitions


@dataclass(frozen=True)
class GenerateRequest:
    system: str
    messages: list[Message]
    config: Config
    tools: list[Tool]
    schema: dict[str, Any] | None


def is_request(input: Any) -> bool:
    return isinstance(input, dict) and isinstance(input.get("messages"), list)


def read_request(input: dict[str, Any]) -> GenerateRequest:
    try:
        system = [_join_text(_get_content_parts({"content": input["system"]}))] if input.get("system") else []
        messages = []
        for message in input["messages"]:
            if message["role"] in ("system", "developer"):
                system.append(_join_text(_get_content_parts(message)))
            else:
                messages += _parse_messages(message)
        tools = [tool for value in input.get("tools") or input.get("functions") or () for tool in _read_tools(value)]
        schema = (input.get("output") or {}).get("schema")
        return GenerateRequest(
            "\n\n".join(system), messages, _parse_config(input | (input.get("config") or {})), tools, schema
        )
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise RowError(
            f"The request cannot be read ({type(error).__name__}: {error}). "
            "Give each message a “role” and a “content”, and each tool a “name”."
        ) from error


def serialize_messages(system: str, messages: Sequence[Message]) -> list[dict[str, Any]]:
    """Return OpenAI messages for the trace reader."""
    serialized: list[dict[str, Any]] = [{"role": "system", "content": system}] if system else []
    for message in messages:
        calls = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": to_text(call.arguments)}}
            for call in message.tool_calls
        ]
        optional = {"tool_calls": calls, "tool_call_id": message.tool_call_id}
        serialized.append(
            {"role": message.role, "content": str(message.text)} | {key: item for key, item in optional.items() if item}
        )
    return serialized


def _get_content_parts(message: dict[str, Any]) -> list[dict[str, Any]]:
    content = message.get("content") or []
    parts = [{"text": content}] if isinstance(content, str) else content
    for part in parts:
        if not part.keys() & {"text", "reasoning", "toolRequest", "toolResponse"}:
            kind = part.get("type") or next(iter(part), "empty")
            raise RowError(
                f"A message has a part of the kind “{kind}”. A prompt target sends only text and tool calls."
            )
    return parts


def _join_text(parts: list[dict[str, Any]]) -> str:
    return "".join(part.get("text", "") for part in parts)


def _parse_messages(message: dict[str, Any]) -> list[Message]:
    parts = _get_content_parts(message)
    if results := [part["toolResponse"] for part in parts if "toolResponse" in part]:
        return [Message("tool", to_text(result.get("output")), tool_call_id=_get_call_id(result)) for result in results]
    if message["role"] == "tool":
        return [Message("tool", _join_text(parts), tool_call_id=message["tool_call_id"])]
    tool_requests = [part["toolRequest"] for part in parts if "toolRequest" in part]
    calls = [ToolCall(_get_call_id(request), request["name"], request.get("input") or {}) for request in tool_requests]
    for call in message.get("tool_calls") or ():
        arguments = call["function"].get("arguments") or {}
        parsed = loads(arguments) if isinstance(arguments, str) else arguments
        calls.append(ToolCall(call["id"], call["function"]["name"], parsed))
    return [Message("user" if message["role"] == "user" else "assistant", _join_text(parts), calls)]


def _get_call_id(part: dict[str, Any]) -> str:
    return str(part.get("ref") or part["name"])


def _read_tools(value: Any) -> list[Tool]:
    if isinstance(value, str):
        return [Tool(value)]
    definitions = read_tool_definitions(value).values()
    return [Tool(**definition) for definition in definitions] or [Tool(value.get("function", value)["name"])]


def _parse_config(fields: dict[str, Any]) -> Config:
    parameters = read_sampling_parameters(fields)
    return Config(
        temperature=parameters.get("temperature"),
        top_p=parameters.get("top_p"),
        stop=parameters.get("stop", ()),
        effort=parameters.get("reasoning_effort", ""),
        max_output_tokens=parameters.get("max_tokens"),
    )
