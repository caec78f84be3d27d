"""Endpoints, headers, prompt caching and prices that are particular to one vendor."""

import asyncio
import json
from dataclasses import replace

import pytest

from tests.support.provider import FakeProvider, FakeResponse, build_completion
from traceloupe.errors import InputError
from traceloupe.llm.calls import Call, Config, Fixed, Tool, ToolCall, Usage
from traceloupe.llm.client import LLMClient
from traceloupe.llm.cost import calculate_cost
from traceloupe.llm.failures import CallError, FatalError
from traceloupe.llm.providers.openai import OpenAI
from traceloupe.llm.settings import Price, ProviderSettings
from traceloupe.native.environment import apply_environment

SCHEMA = {"type": "object", "properties": {"verdict": {"type": "string"}}, "required": ["verdict"]}
CALLS = {
    "medium": Call("Judge", system=Fixed("A rule. " * 300), schema=SCHEMA),
    "long": Call("Judge", system=Fixed("A rule. " * 1000), schema=SCHEMA),
    "tools": Call("Hi", system="Help.", tools=[Tool("find")], config=Config(stop=["END"], temperature=0)),
}


def send_call(server, call, provider, **settings):
    async def run():
        async with server.open_client(server.build_settings(provider, **settings)) as client:
            return await client.ask(call), client.spent

    return asyncio.run(run())


def build_body(call, **settings):
    return LLMClient(ProviderSettings(**settings), transport=None).preview(call).body


@pytest.fixture
def openai_server():
    with FakeProvider(dialect="openai") as server:
        yield server


@pytest.mark.parametrize(
    ("provider", "name", "key"),
    [
        ("anthropic", "medium", "a184ce187eb051cbef7d696ea598e2c9"),
        ("anthropic", "long", "6f52997fa3c86318ecfae55e5450e571"),
        ("anthropic", "tools", "90ba7d3ed2911c5b3d3773187ede3cd7"),
        ("openai", "medium", "e63da79a9d0f617388c55652e061ac11"),
        ("openai", "long", "c9a9aec1d9daae00e5cc02fb3a3c7ec0"),
        ("openai", "tools", "14579a3caae10d26a11d421196caee99"),
    ],
)
def test_answer_cached_by_first_release_is_found(provider, name, key):
    cache = {key: json.dumps(['{"verdict": "present"}', {"input_tokens": 9, "output_tokens": 3}, []])}
    client = LLMClient(ProviderSettings(provider=provider), transport=None, cache=cache)
    assert asyncio.run(client.ask(CALLS[name])).cached


def test_tools_on_default_openai_model_use_responses_api(openai_server):
    openai_server.enqueue(FakeResponse.build_tool_call("find", {"id": 7}))
    reply, _ = send_call(openai_server, CALLS["tools"], "openai", model="")
    assert [request.path for request in openai_server.requests] == ["/v1/responses"]
    assert openai_server.requests[0].body["store"] is False
    assert reply.tool_calls == [ToolCall("call_1", "find", {"id": 7})]
    assert [note.split()[0] for note in reply.notes] == ["temperature", "stop"]


@pytest.mark.parametrize(
    ("fault", "kind"), [(FakeResponse.build_refusal(), "refusal"), (FakeResponse.build_truncated(), "cut_off")]
)
def test_unfinished_response_raises_call_error(openai_server, fault, kind):
    openai_server.enqueue(fault)
    with pytest.raises(CallError) as raised:
        send_call(openai_server, CALLS["tools"], "openai", model="")
    assert raised.value.kind == kind


def test_compatible_server_that_requires_responses_api_gets_it(openai_server):
    send_call(openai_server, Call("Hi", tools=[Tool("find")]), "compatible", model="gpt-6.2-sol")
    assert openai_server.requests[-1].path == "/v1/responses"


def test_gateway_without_responses_api_gets_chat_completions():
    with FakeProvider() as server:
        send_call(server, CALLS["tools"], "openai")
    assert [request.path for request in server.requests] == ["/v1/responses", "/v1/chat/completions"]


def test_openai_cache_breakpoint_is_on_system_prompt_only():
    first, second = (build_body(replace(CALLS["long"], user=text), provider="openai") for text in "AB")
    system, user = first["messages"]
    assert first["prompt_cache_options"] == system["content"][0]["prompt_cache_breakpoint"] == {"mode": "explicit"}
    assert user["content"] == "A"
    assert first["prompt_cache_key"] == second["prompt_cache_key"]


@pytest.mark.parametrize("model", ["gpt-5.5", "gpt-5", "gpt-5-mini", "gpt-4.1", "o3"])
def test_older_openai_model_gets_no_caching_fields(model):
    assert "prompt_cache" not in json.dumps(build_body(CALLS["long"], provider="openai", model=model))


def test_rejected_caching_fields_are_dropped(openai_server):
    openai_server.enqueue(FakeResponse.build_error(400, "Unknown parameter: 'prompt_cache_options'."))
    send_call(openai_server, CALLS["long"], "openai")
    assert "prompt_cache" not in openai_server.requests[-1].raw


@pytest.mark.parametrize("name", ["long", "tools"])
def test_openai_cache_reads_and_writes_are_priced(openai_server, name):
    answer = build_completion('{"verdict": "present"}')
    details = {"cached_tokens": 4000, "cache_write_tokens": 2000}
    answer.openai["usage"] = {"prompt_tokens": 7000, "completion_tokens": 100, "prompt_tokens_details": details}
    openai_server.enqueue(answer)
    _, spent = send_call(openai_server, CALLS[name], "openai", model="")
    assert spent.cost == pytest.approx(((1000 + 4000 * 0.05 + 2000 * 1.25) * 2 + 100 * 10) / 1e6)


def test_thinking_tokens_reported_only_in_total_count_as_output():
    answer = build_completion("Hi")
    answer.openai["usage"] = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 1120}
    with FakeProvider(lambda request: answer) as server:
        _, spent = send_call(server, Call("Hi"), "compatible", prices={"test-model": Price(input=2, output=12)})
    assert spent.cost == pytest.approx((100 * 2 + 1020 * 12) / 1e6)


@pytest.mark.parametrize(
    ("model", "usage", "expected"),
    [
        ("claude-haiku-5-5", Usage(100_000, 10_000), 0.015),
        ("claude-haiku-5-5", Usage(200_000, 10_000), 0.125),
        ("claude-haiku-4-5-20251001", Usage(100_000, 10_000), 0.15),
        ("claude-opus-5", Usage(100_000, 10_000), 0.75),
        ("claude-fable-5-2", Usage(100_000, 10_000, cache_read_tokens=100_000), 0.42),
        ("gpt-6.2-sol", Usage(100_000, 10_000), 0.3),
        ("text-embedding-3-small", Usage(100_000), 0.002),
        ("claude-haiku-9", Usage(100_000), None),
    ],
)
def test_cost_follows_list_price(model, usage, expected):
    assert calculate_cost(usage, ProviderSettings(), model) == pytest.approx(expected)


def test_anthropic_caches_rubric_from_512_tokens():
    assert build_body(CALLS["medium"])["system"][0]["cache_control"] == {"type": "ephemeral"}


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("You have reached your specified API usage limits. You will regain access on 2027-02-01.", "quota"),
        ("This request must include the anthropic-workspace-id header.", "setup"),
    ],
)
def test_anthropic_account_error_is_fatal(message, kind):
    with (
        FakeProvider(lambda request: FakeResponse.build_error(400, message)) as server,
        pytest.raises(FatalError) as raised,
    ):
        send_call(server, Call("Hi"), "anthropic")
    assert raised.value.kind == kind


def test_schema_enforcement_failure_is_resent_and_paid_for():
    with FakeProvider() as server:
        server.enqueue(build_completion('{"verd', "schema_enforcement_failed"), {"verdict": "present"})
        reply, spent = send_call(server, CALLS["medium"], "anthropic")
    assert (reply.value, spent.calls) == ({"verdict": "present"}, 2)


def test_workspace_id_from_environment_is_sent():
    settings = apply_environment(ProviderSettings(), {"ANTHROPIC_WORKSPACE_ID": "wrkspc_01 "})
    with FakeProvider() as server:
        send_call(server, Call("Hi"), "anthropic", workspace_id=settings.workspace_id)
    assert server.requests[0].headers["anthropic-workspace-id"] == "wrkspc_01"


def test_workspace_id_with_line_break_is_rejected():
    with pytest.raises(InputError):
        ProviderSettings(workspace_id="a\nb")


@pytest.mark.parametrize(
    ("base_url", "key", "header"),
    [
        ("https://team.openai.azure.com/openai/v1", "0123abcd", "api-key"),
        ("https://gateway.test/openai/deployments/judge?api-version=2026-01-01", "0123abcd", "api-key"),
        ("https://team.openai.azure.com/openai/v1", "eyJhbGciOi.e30.c2ln", "authorization"),
        ("https://openrouter.ai/api/v1", "0123abcd", "authorization"),
    ],
)
def test_key_header_depends_on_server(base_url, key, header):
    headers = OpenAI(ProviderSettings(provider="compatible", base_url=base_url)).build_headers(key)
    assert headers.keys() == {"content-type", header}
