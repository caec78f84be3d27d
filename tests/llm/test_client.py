"""The LLM client against a loopback server that enforces each vendor's rules."""

import asyncio
import json
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from tests.support.provider import FakeProvider, FakeResponse, build_completion, compute_embedding
from traceloupe.errors import InputError
from traceloupe.llm.batch import run_batch
from traceloupe.llm.calls import Call, Config, Fixed, Message, Tool, ToolCall
from traceloupe.llm.client import LLMClient
from traceloupe.llm.failures import CallError, FatalError
from traceloupe.llm.requester import RetryPolicy
from traceloupe.llm.settings import ApiKey, Price, ProviderSettings
from traceloupe.llm.transport import HttpResponse, TimedOutError
from traceloupe.privacy.rules import RedactionRules

KEY = "sk-test-0123456789abcdef"
EMAIL = "ada.lovelace@mailbox.org"


class Evidence(BaseModel):
    step: int = Field(ge=0)
    note: str | None = None


class Verdict(BaseModel):
    explanation: str = Field(max_length=500)
    evidence: list[Evidence] = Field(default=[], max_length=5)
    verdict: Literal["present", "absent"]


ANSWER = {"explanation": "It made up a figure.", "verdict": "present"}
CALL = Call("Judge this.", system="You are a judge.", reply=Verdict)


@pytest.fixture(params=["anthropic", "openai", "compatible"])
def vendor(request):
    with FakeProvider(dialect=request.param, key=KEY) as server:
        yield server


@pytest.fixture
def server():
    with FakeProvider(key=KEY) as server:
        yield server


def run_with_client(server, action, settings=None, **options):
    async def run():
        async with server.open_client(settings or server.build_settings(server.dialect), **options) as client:
            server.last_client = client
            return await action(client)

    return asyncio.run(run())


def send_call(server, call=CALL, **options):
    return run_with_client(server, lambda client: client.ask(call), **options)


def send_calls(server, calls, **options):
    async def send_all(client):
        return [reply async for reply in run_batch(calls, client.ask, concurrency=64)]

    return run_with_client(server, send_all, **options)


def build_recording_policy(waits, **options):
    async def sleep(seconds):
        waits.append(seconds)

    return RetryPolicy(sleep=sleep, jitter=lambda: 0, **options)


def test_structured_call_is_valid_for_each_vendor(vendor):
    reply = send_call(vendor)
    assert (reply.value.verdict, reply.value.evidence[0].step) == ("present", 1)
    (request,) = vendor.requests
    assert "output_config" in request.body or request.body["response_format"]["type"] == "json_schema"
    assert vendor.last_client.spent.usage == reply.usage and reply.usage.input_tokens > 0
    assert vendor.last_client.preview(CALL).body == request.body


def test_openai_request_disables_store_and_omits_sampling_options():
    with FakeProvider(dialect="openai") as server:
        reply = send_call(server, Call("Hi", model="gpt-6.2-sol", config=Config(temperature=0)))
    (request,) = server.requests
    assert request.body["store"] is False and "temperature" in reply.notes[0]


def test_tool_definitions_and_history_are_redacted_and_restored(vendor):
    vendor.enqueue(FakeResponse.build_tool_call("send", {"to": "[EMAIL_1]"}))
    turns = [
        Message("user", "Write to her."),
        Message("assistant", tool_calls=[ToolCall("c1", "find", {"email": EMAIL})]),
        Message("tool", f"Found {EMAIL}", tool_call_id="c1"),
    ]
    tool = Tool("send", f"Copies {EMAIL}", {"type": "object", "properties": {"to": {"default": EMAIL}}})
    reply = send_call(vendor, Call(messages=turns, tools=[tool], restore=True, config=Config(temperature=0.2)))
    assert reply.tool_calls == [ToolCall("call_1", "send", {"to": EMAIL})]
    assert EMAIL not in vendor.sent
    assert bool(reply.notes) == ("temperature" not in vendor.requests[-1].body)


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (FakeResponse.build_refusal(), "refusal"),
        (FakeResponse.build_error(400, "The prompt was filtered", code="content_filter"), "refusal"),
        (FakeResponse.build_truncated(), "cut_off"),
        (FakeResponse.build_truncated(json.dumps(ANSWER)), "cut_off"),
        (FakeResponse.build_unparsable(), "unreadable"),
        (build_completion(""), "unreadable"),
        (build_completion('{"explanation": "", "verdict": "maybe"}'), "unreadable"),
        (FakeResponse.build_raw(200, b"<html>Welcome</html>"), "unreadable"),
        (FakeResponse.build_raw(200, {"choices": [], "content": None}), "unreadable"),
        (FakeResponse.build_context_overflow(), "too_long"),
        (FakeResponse.build_error(413, "Too large"), "too_long"),
        (FakeResponse.build_error(429, "Request too large for this model: limit 30000, requested 50000"), "too_long"),
        (FakeResponse.build_error_in_200(), "server"),
        (FakeResponse.build_error(400, "Something else"), "rejected"),
    ],
)
def test_failed_call_raises_typed_error_and_is_not_cached(vendor, fault, kind):
    cache = {}
    vendor.enqueue(fault)
    with pytest.raises(CallError) as failure:
        send_call(vendor, cache=cache)
    assert (failure.value.kind, cache, len(vendor.requests)) == (kind, {}, 1)


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (FakeResponse.build_invalid_key(KEY), "key"),
        (FakeResponse.build_raw(400, [{"error": {"code": 400, "message": "API key not valid."}}]), "key"),
        (FakeResponse.build_quota_error(), "quota"),
        (FakeResponse.build_error(402, "Pay up"), "quota"),
        (FakeResponse.build_error(400, "Your credit balance is too low"), "quota"),
        (FakeResponse.build_rate_limit(86400), "quota"),
        (FakeResponse.build_unknown_model(), "model"),
        (FakeResponse.build_raw(404, b"404 page not found"), "address"),
        (FakeResponse.build_raw(200, {"error": "Unexpected endpoint or method. (POST /chat/completions)"}), "address"),
        (FakeResponse.build_error(400, "max_tokens: 200000 > 128000, the maximum"), "setup"),
    ],
)
def test_fatal_error_is_not_retried_and_omits_key(vendor, fault, kind):
    vendor.enqueue(fault)
    with pytest.raises(FatalError) as failure:
        send_call(vendor)
    assert (failure.value.kind, len(vendor.requests)) == (kind, 1)
    assert KEY not in str(failure.value)


def test_fatal_error_stops_batch(server):
    server.answer = lambda request: FakeResponse.build_quota_error()
    with pytest.raises(FatalError):
        send_calls(server, [Call(f"Row {n}") for n in range(500)])
    assert len(server.requests) <= 16


def test_transient_errors_are_retried_after_requested_delay(vendor):
    waits = []
    vendor.enqueue(
        FakeResponse.build_rate_limit("7.5"),
        FakeResponse.build_rate_limit("Thu, 01 Jan 1970 00:01:00 GMT"),
        FakeResponse.build_error(429, "Slow down", headers={"retry-after-ms": "250", "retry-after": "1"}),
        FakeResponse.build_rate_limit(None),
        FakeResponse.build_raw(502, b"<html>Bad gateway</html>"),
        FakeResponse.build_disconnect(),
    )
    assert send_call(vendor, retry_policy=build_recording_policy(waits, now=lambda: 48)).value.verdict == "present"
    assert waits == [7.5, 12, 0.25, 4, 0.5, 1]


@pytest.mark.parametrize(
    "fault", [FakeResponse.build_overloaded(), FakeResponse.build_rate_limit(), FakeResponse.build_disconnect()]
)
def test_persistent_server_error_raises_call_error(server, fault):
    server.answer = lambda request: fault
    with pytest.raises(CallError) as failure:
        send_call(server)
    assert failure.value.kind == "server" and 4 <= len(server.requests) <= 9


def test_request_timeout_raises_call_error(server):
    server.delay = 0.5
    with pytest.raises(CallError, match="did not answer within"):
        send_call(server, settings=server.build_settings(timeout=0.05))


def test_queued_timeouts_are_retried_at_lower_concurrency():
    class QueueingTransport:
        pending_count = 0

        async def send(self, request):
            self.pending_count += 1
            position = self.pending_count
            for _ in range(20):  # Counted loop iterations give the same order on every run, and timers do not.
                await asyncio.sleep(0)
            self.pending_count -= 1
            if position > 5:
                raise TimedOutError(request)
            return HttpResponse(200, {}, json.dumps(build_completion("Hi").openai).encode())

    async def run():
        settings = ProviderSettings(provider="compatible", base_url="http://127.0.0.1/v1", model="m")
        client = LLMClient(settings, QueueingTransport(), retry_policy=build_recording_policy([]))
        return await asyncio.gather(*(client.ask(Call(f"Row {n}")) for n in range(16)))

    assert [reply.text for reply in asyncio.run(run())] == ["Hi"] * 16


def test_unreachable_server_raises_fatal_error():
    with FakeProvider() as server:
        pass
    with pytest.raises(FatalError, match="Could not connect"):
        send_call(server)


def test_redirect_is_not_followed(server):
    with FakeProvider() as redirect_target:
        server.enqueue(FakeResponse.build_raw(307, b"", {"location": f"{redirect_target.url}/chat/completions"}))
        with pytest.raises(FatalError, match="redirect"):
            send_call(server)
    assert not redirect_target.all_requests


def test_key_is_sent_only_to_its_base_url():
    with FakeProvider() as server:
        send_call(server, key=ApiKey(KEY, "https://api.openai.com/v1"))
    assert KEY not in str(server.requests[0].headers)


def test_vendor_is_not_called_without_key():
    class FailingTransport:
        async def send(self, request):
            pytest.fail("nothing may be sent")

    with pytest.raises(FatalError, match="no API key"):
        asyncio.run(LLMClient(ProviderSettings(), FailingTransport()).ask(CALL))


def test_concurrency_is_bounded(server):
    server.delay = 0.05
    send_calls(server, [Call(f"Row {n}") for n in range(12)], settings=server.build_settings(concurrency=4))
    assert 2 <= server.peak_concurrency <= 4


def test_rejected_json_schema_is_disabled_and_cache_key_is_unchanged(server):
    def respond(request):
        if "response_format" in request.body:
            return FakeResponse.build_error(400, "This response_format type is unavailable")
        return f"<think>Hmm {{}}</think>Sure!\n```json\n{json.dumps({**ANSWER, 'verdict': 'Present'})}\n```"

    server.answer, cache = respond, {}
    calls = [Call(f"Row {n}", reply=Verdict) for n in range(6)]
    replies = send_calls(server, calls, cache=cache, settings=server.build_settings(concurrency=1))
    assert {reply.value.verdict for reply in replies} == {"present"}
    assert len(server.requests) == 6 + 2 and "verdict" in server.requests[-1].system
    assert all(reply.cached for reply in send_calls(server, calls, cache=cache))


def test_compatible_server_with_openai_rules_gets_adapted_request():
    with FakeProvider(dialect="openai") as server:
        reply = send_call(server, Call("Hi", config=Config(temperature=0)), settings=server.build_settings())
    assert server.requests[-1].body["max_completion_tokens"] == 8192 and reply.notes


def test_output_limit_is_omitted_when_it_exceeds_remaining_context(server):
    context_error = FakeResponse.build_error(
        400, "'max_tokens' is too large: 8192. This model's maximum context length is 8192 tokens"
    )
    server.enqueue(context_error, ANSWER, ANSWER)
    send_calls(server, [CALL, Call("Short", reply=Verdict)], settings=server.build_settings(concurrency=1))
    limits = [(request.user, request.body.get("max_tokens")) for request in server.requests]
    assert set(limits) == {("Judge this.", 8192), ("Judge this.", None), ("Short", 8192)}
    server.enqueue(context_error, context_error)
    with pytest.raises(CallError, match="too long"):
        send_call(server)


def test_deprecated_option_is_dropped_and_noted(server):
    server.enqueue(FakeResponse.build_error(400, "`temperature` is deprecated for this model."))
    assert send_call(server, Call("Hi", config=Config(temperature=0))).notes


@pytest.mark.parametrize("words", [3500, 20000])
def test_ollamas_silent_truncation_is_reported(server, words):
    server.enqueue(FakeResponse.build_ollama_truncation(json.dumps(ANSWER)))
    with pytest.raises(CallError, match="OLLAMA_CONTEXT_LENGTH") as failure:
        send_call(server, Call(Fixed("refund " * words), reply=Verdict))
    assert failure.value.kind == "too_long"


def test_untruncated_long_prompt_is_accepted(server):
    server.enqueue(FakeResponse.build_ollama_truncation(json.dumps(ANSWER), context=3610))
    assert send_call(server, Call(Fixed("refund " * 3500), reply=Verdict)).value.verdict == "present"


def test_call_is_redacted_by_default_except_fixed_text(server):
    server.answer = lambda request: {**ANSWER, "explanation": request.user}
    cache = {}
    call = Call([Fixed("See https://docs.example.org. "), f"{EMAIL} on Bluebird"], reply=Verdict, restore=True)
    reply = send_call(server, call, cache=cache, rules=RedactionRules(terms=("Bluebird",)))
    assert server.requests[0].user.startswith("See https://docs.example.org. [EMAIL_1] on [")
    assert reply.value.explanation == f"See https://docs.example.org. {EMAIL} on Bluebird"
    assert EMAIL not in str(cache) and KEY not in str(cache)


def test_cache_key_depends_on_text_salt_and_model(server):
    cache = {}
    calls = [Call("A"), Call("A", salt="2"), Call("A", model="other"), Call("B"), Call("A", cache=False)]
    first = {reply.text for reply in send_calls(server, calls, cache=cache)}
    assert len(first) == 5 and server.last_client.estimate(calls).cached == 4
    second_replies = send_calls(server, calls, cache=cache)
    assert len(server.requests) == 6 and {reply.text for reply in second_replies if reply.cached} < first
    assert (server.last_client.spent.calls, server.last_client.spent.cached) == (1, 4)


def test_answer_that_fails_check_is_not_cached(server):
    def reject_value(value):
        raise ValueError("step 1 does not exist")

    cache = {}
    with pytest.raises(CallError, match="step 1 does not exist"):
        send_call(server, Call("Judge", reply=Verdict, check=reject_value), cache=cache)
    assert not cache


def test_calls_in_flight_do_not_overshoot_the_cap(server):
    server.delay = 0.01
    server.answer = lambda request: build_completion("word " * 79, input_tokens=100)
    prices = {"test-model": Price(input=1000, output=1000)}
    settings = server.build_settings(concurrency=32, max_output_tokens=200, prices=prices)
    with pytest.raises(FatalError, match=r"cap of \$3.00") as failure:
        send_calls(server, [Call(Fixed(f"Row {n} " * 50)) for n in range(200)], settings=settings, max_cost=3)
    spent = server.last_client.spent
    assert failure.value.kind == "cap" and 2.7 < spent.cost <= 3
    assert spent.calls == len(server.requests), "no call that was paid for is abandoned"


def test_cap_without_price_raises_fatal_error(server):
    with pytest.raises(FatalError, match="needs a price"):
        send_call(server, max_cost=1)
    assert not server.requests


def test_refusal_counts_towards_cost(server):
    server.enqueue(FakeResponse.build_refusal())
    with pytest.raises(CallError):
        send_call(server, settings=server.build_settings(prices={"test-model": Price(input=10, output=0)}))
    assert server.last_client.spent.cost == pytest.approx(0.001)


def test_lone_surrogate_in_request_is_replaced(server):
    send_call(server, Call(Fixed("Cut \ud83d")), cache={})
    assert server.requests[0].user == "Cut ?"


def test_embeddings_are_redacted_and_keep_their_order(server):
    texts = ["", *(f"text {n}" for n in range(70)), EMAIL]
    vectors = run_with_client(
        server, lambda client: client.embed_texts(texts), server.build_settings(embedding_model="test-embedder")
    )
    assert vectors[:-1] == [compute_embedding(text) for text in texts[:-1]]
    assert EMAIL not in server.sent


def test_embeddings_count_against_a_cap_without_a_price_of_their_own(server):
    settings = server.build_settings(embedding_model="test-embedder", prices={"test-model": Price(input=2, output=10)})
    run_with_client(server, lambda client: client.embed_texts(["Some text"]), settings, max_cost=1)
    spent = server.last_client.spent
    assert spent.cost == pytest.approx(spent.usage.input_tokens * 2e-6) and spent.cost > 0


def test_models_are_listed_over_pages(vendor):
    vendor.models = [f"model-{n}" for n in range(1200)]
    assert run_with_client(vendor, lambda client: client.list_models()) == vendor.models


def test_long_rubric_uses_anthropic_prompt_cache_and_its_price():
    reply = build_completion(json.dumps(ANSWER))
    reply.anthropic["usage"] = {"input_tokens": 100, "cache_read_input_tokens": 2000, "output_tokens": 10}
    with FakeProvider(lambda request: reply, dialect="anthropic") as server:
        send_call(server, Call("Judge", system=Fixed("A rule. " * 1000), reply=Verdict, model="claude-opus-5-5"))
    assert server.requests[0].body["system"][0]["cache_control"] == {"type": "ephemeral"}
    spent = server.last_client.spent
    assert (spent.usage.input_tokens, spent.cost) == (2100, pytest.approx((200 * 4 + 10 * 20) / 1e6))


def collect_replies_and_errors(calls, concurrency=8):
    async def run(client):
        async def send_or_return_error(call):
            try:
                return await client.ask(call)
            except CallError as error:
                return error

        return [
            result async for result in run_batch(calls, send_or_return_error, concurrency=concurrency, ordered=True)
        ]

    return run


@pytest.mark.parametrize("concurrency", [1, 8])
@pytest.mark.parametrize("fault", [FakeResponse.build_rate_limit(None), FakeResponse.build_error(529, "Overloaded")])
def test_persistent_rate_limiting_stops_run(server, fault, concurrency):
    server.answer, waits = lambda request: fault, []
    with pytest.raises(FatalError, match="turns every call away"):
        run_with_client(
            server,
            collect_replies_and_errors([Call(f"Row {n}") for n in range(200)], concurrency),
            retry_policy=build_recording_policy(waits),
        )
    assert len(server.requests) < 40
    assert sum(waits) > 60  # long enough for a limit by the minute to lift


def test_one_rate_limited_call_does_not_stop_run(server):
    server.answer = lambda request: FakeResponse.build_rate_limit() if request.user == "Row 3" else "Fine."
    results = run_with_client(server, collect_replies_and_errors([Call(f"Row {n}") for n in range(20)]))
    assert [n for n, result in enumerate(results) if isinstance(result, CallError)] == [3]


def test_concurrent_identical_calls_share_answer_but_not_error(server):
    server.enqueue(FakeResponse.build_refusal())
    results = run_with_client(server, collect_replies_and_errors([CALL] * 8), cache={})
    assert [isinstance(result, CallError) for result in results] == [True] + [False] * 7
    assert (len(server.requests), server.last_client.spent.cached) == (2, 6)


def test_lone_surrogate_in_answer_or_error_is_replaced(server):
    server.enqueue(json.dumps(ANSWER | {"explanation": "Cut \ud83d"}), FakeResponse.build_error(400, "No \ud83d"))
    assert send_call(server).value.explanation == "Cut ?"
    with pytest.raises(CallError, match=r"No \?"):
        send_call(server)


def test_quota_error_inside_choice_raises_fatal_error(server):
    choice = {"error": {"code": 402, "message": "Top up"}, "finish_reason": "error"}
    server.enqueue(FakeResponse.build_raw(200, json.dumps({"choices": [choice]}).encode()))
    with pytest.raises(FatalError, match="out of credit"):
        send_call(server)


@pytest.mark.parametrize("header", ["soon", "-1", f"Mon, 01 Jan {'9' * 20} 00:00:00 GMT"])
def test_invalid_retry_after_uses_default_backoff(server, header):
    waits = []
    server.enqueue(FakeResponse.build_rate_limit(header))
    send_call(server, retry_policy=build_recording_policy(waits))
    assert waits == [0.5]


def test_nan_cap_raises_input_error(server):
    with pytest.raises(InputError, match="spending cap"):
        send_call(server, max_cost=float("nan"))
