"""Amazon Bedrock AgentCore moves a span's input and output into a log record, formatted as messages."""

from typing import Any

from traceloupe.traces.values import Json, get_nested, parse_embedded_json


def restore_span_attributes(body: Json) -> Json:
    """Return the span attributes that AgentCore moved into the log record's `body`."""
    inputs, outputs = (_get_messages(body, side) for side in ("input", "output"))
    input_payload, result = _parse_last_content(inputs), _parse_last_content(outputs)
    if len(inputs) == 1 and inputs[0].get("role") == "tool" and (call_id := get_nested(input_payload, "id")):
        return body | {
            "tool.id": call_id,
            "tool.arguments": input_payload.get("content"),
            "tool.result": get_nested(result, "message"),
        }
    if get_nested(result, "tool_call_id"):
        return body | {"tool.name": result.get("name"), "tool.arguments": input_payload, "tool.result": result}
    # Strands' events are grouped by role, so the model's earlier answers are listed among the outputs.
    earlier = [
        message for message in outputs if type(message.get("content")) is dict and "content" in message["content"]
    ]
    system_count = sum(message.get("role") == "system" for message in inputs[:1])
    return body | {
        "input": input_payload if _is_serialised(inputs) else inputs[:system_count] + earlier + inputs[system_count:],
        "output": result if _is_serialised(outputs) else outputs[len(earlier) :],
    }


def _get_messages(body: Json, side: str) -> list[Json]:
    messages = get_nested(body, side, "messages")
    return [message for message in messages if type(message) is dict] if type(messages) is list else []


def _parse_last_content(messages: list[Json]) -> Any:
    return parse_embedded_json(messages[-1].get("content")) if messages else None


def _is_serialised(messages: list[Json]) -> bool:
    """Return whether `messages` is one message whose content is a framework's request or result as JSON."""
    return (
        len(messages) == 1
        and type(messages[0].get("content")) is str
        and type(_parse_last_content(messages)) in (dict, list)
    )
