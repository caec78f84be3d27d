"""OpenAI's Responses API, which its current models require for tool calls."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from traceloupe.llm.calls import ToolCall
from traceloupe.llm.failures import CallError
from traceloupe.llm.providers.base import Completion, Prompt, build_refusal_error, build_truncation_error
from traceloupe.llm.providers.openai_parsing import parse_arguments, parse_usage


def convert_chat_body(chat_body: Mapping[str, Any]) -> dict[str, Any]:
    """Translate a Chat Completions body that has `tools`. This API has no `stop`."""
    body = {name: chat_body[name] for name in ("model", "temperature", "top_p") if name in chat_body}
    body["input"] = [item for message in chat_body["messages"] for item in _convert_message(message)]
    # `strict` defaults to true here, which would make a recorded tool's optional parameters required.
    body["tools"] = [{"type": "function", **tool["function"], "strict": False} for tool in chat_body["tools"]]
    body["store"] = False
    if limit := chat_body.get("max_completion_tokens") or chat_body.get("max_tokens"):
        body["max_output_tokens"] = limit
    if effort := chat_body.get("reasoning_effort"):
        body["reasoning"] = {"effort": effort}
    if response_format := chat_body.get("response_format"):
        body["text"] = {"format": {"type": response_format["type"], **response_format.get("json_schema", {})}}
    return body


def _convert_message(message: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    if message["role"] == "tool":
        yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": message["content"]}
        return
    tool_calls = message.get("tool_calls", ())
    if message["content"] or not tool_calls:
        yield {"role": message["role"], "content": message["content"]}
    for call in tool_calls:
        yield {"type": "function_call", "call_id": call["id"], **call["function"]}


def parse_response(reply: Any, prompt: Prompt) -> Completion:
    items = reply["output"]
    parts = [part for item in items if item["type"] == "message" for part in item["content"]]
    refusals = [part["refusal"] for part in parts if part["type"] == "refusal"]
    status, reason = reply.get("status", "completed"), (reply.get("incomplete_details") or {}).get("reason")
    failure = None
    if refusals or reason == "content_filter":
        failure = build_refusal_error(" ".join(refusals) or "content filter")
    elif reason == "max_output_tokens":
        failure = build_truncation_error(prompt)
    elif status != "completed":
        failure = CallError("server", f"The response has status {json.dumps(status)}. Run again to retry.")
    return Completion(
        "".join(part["text"] for part in parts if part["type"] == "output_text"),
        [
            ToolCall(item["call_id"], item["name"], parse_arguments(item.get("arguments")))
            for item in items
            if item["type"] == "function_call"
        ],
        parse_usage(reply.get("usage"), "input_tokens", "output_tokens"),
        failure,
    )
