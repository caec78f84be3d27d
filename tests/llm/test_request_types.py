"""Request bodies, checked against the request types of the vendors' own SDKs."""

import json
import types
from collections.abc import Iterable
from typing import Annotated, Literal, Union, get_args, get_origin, get_type_hints

import pytest
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming
from pydantic import BaseModel, TypeAdapter, ValidationError
from typing_extensions import is_typeddict

from traceloupe.llm.calls import Call, Config, Fixed, Message, Tool, ToolCall
from traceloupe.llm.client import LLMClient
from traceloupe.llm.settings import ProviderSettings

SDK_TYPES = {
    "messages": MessageCreateParamsNonStreaming,
    "completions": CompletionCreateParamsNonStreaming,
    "responses": ResponseCreateParamsNonStreaming,
}


class Verdict(BaseModel):
    explanation: str
    verdict: Literal["present", "absent"]


TOOL_TURNS = [
    Message("user", "Where is order 7?"),
    Message("assistant", "Looking.", [ToolCall("call_1", "find_order", {"id": 7})]),
    Message("tool", "Shipped", tool_call_id="call_1"),
]
TOOLS = [Tool("find_order", "Finds an order", {"type": "object", "properties": {"id": {"type": "integer"}}})]
OPTIONS = Config(temperature=0.2, top_p=0.9, stop=["END"], effort="low")
CALLS = {
    "text": Call("Hi"),
    "options": Call("Hi", system="Be brief.", config=OPTIONS),
    "cached rubric": Call("Judge this.", system=Fixed("A rule. " * 1000), reply=Verdict),
    "open schema": Call("List them.", schema={"type": "object", "additionalProperties": {"type": "string"}}),
    "tools": Call(system="Help.", messages=TOOL_TURNS, tools=TOOLS, config=OPTIONS),
    "tools and schema": Call(messages=TOOL_TURNS, tools=TOOLS, reply=Verdict),
}


def matches_type(value, hint):
    """Pydantic ignores unknown keys of these TypedDicts and validates their `Iterable` fields only lazily."""
    origin, arguments = get_origin(hint), get_args(hint)
    if hasattr(hint, "__value__"):
        return matches_type(value, hint.__value__)
    if origin is Annotated or getattr(origin, "_name", None) in ("Required", "NotRequired"):
        return matches_type(value, arguments[0])
    if origin in (Union, types.UnionType):
        return any(matches_type(value, member) for member in arguments)
    if is_typeddict(hint):
        if not isinstance(value, dict):
            return False
        fields = get_type_hints(hint, include_extras=True)
        required = {
            name for name, field_type in fields.items() if getattr(get_origin(field_type), "_name", None) == "Required"
        }
        return required <= value.keys() <= fields.keys() and all(matches_type(value[k], fields[k]) for k in value)
    if origin is not dict and isinstance(origin, type) and issubclass(origin, Iterable):
        return isinstance(value, list) and all(matches_type(item, arguments[0]) for item in value)
    try:
        TypeAdapter(hint).validate_python(value, strict=True)
    except ValidationError:
        return False
    return True


def build_request(call, **settings):
    preview = LLMClient(ProviderSettings(**settings), transport=None).preview(call)
    return SDK_TYPES[preview.url.rpartition("/")[2]], json.loads(json.dumps(preview.body))


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(
    "settings",
    [
        {"provider": "anthropic"},
        {"provider": "openai"},
        {"provider": "openai", "model": "gpt-5.4"},
        {"provider": "compatible", "base_url": "http://localhost:8080/v1", "model": "local"},
    ],
    ids=["anthropic", "openai", "older openai", "compatible"],
)
def test_request_body_matches_sdk_type(settings, name):
    sdk_type, body = build_request(CALLS[name], **settings)
    assert matches_type(body, sdk_type), body


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
@pytest.mark.parametrize(
    "change", [{"unknown": 1}, {"model": 7}, {"tools": [{"type": "function"}]}, {"tools": [{"name": "a", "x": 1}]}]
)
def test_type_check_rejects_invalid_body(provider, change):
    sdk_type, body = build_request(CALLS["tools"], provider=provider)
    assert not matches_type(body | change, sdk_type)
