"""Runs that stop early: repeated failures, repeated timeouts and a stalled server."""

import asyncio
import json
from contextlib import suppress

import pytest

from tests.support.provider import FakeProvider, FakeResponse, build_completion
from traceloupe.cli.progress import report_progress
from traceloupe.llm.batch import run_batch
from traceloupe.llm.calls import Call
from traceloupe.llm.client import LLMClient
from traceloupe.llm.failures import CallError, FatalError
from traceloupe.llm.requester import RetryPolicy
from traceloupe.llm.settings import ProviderSettings
from traceloupe.llm.transport import HttpResponse, TimedOutError
from traceloupe.native.options import ProviderOptions

SETTINGS = ProviderSettings(provider="compatible", base_url="http://127.0.0.1/v1", model="m", concurrency=64)
ANSWER = HttpResponse(200, {}, json.dumps(build_completion("Hi").openai).encode())
REJECTION = HttpResponse(400, {}, b'{"error": "Unsupported region"}')


class StubTransport:
    def __init__(self, send):
        self.send = send


async def skip_sleep(seconds):
    pass


async def run_rows(client, row_count, concurrency=8):
    """Return how many rows succeeded."""

    async def run_row(index):
        with suppress(CallError):
            return await client.ask(Call(f"Row {index}"))

    return sum([reply is not None async for reply in run_batch(range(row_count), run_row, concurrency=concurrency)])


def run_on_server(server, row_count, **options):
    async def run():
        async with server.open_client(**options) as client:
            return await run_rows(client, row_count)

    return asyncio.run(run())


@pytest.mark.parametrize(
    "fault",
    [
        FakeResponse.build_error(400, "Unsupported region"),
        FakeResponse.build_error_in_200(),
        FakeResponse.build_truncated(),
        FakeResponse.build_context_overflow(),
    ],
)
def test_run_whose_calls_all_fail_stops_early(fault):
    with FakeProvider(lambda request: fault) as server, pytest.raises(FatalError) as raised:
        run_on_server(server, 500)
    assert raised.value.kind == "repeated"
    assert len(server.requests) < 250


def test_outage_in_mid_run_stops_run():
    provider = FakeProvider(lambda request: "Hi" if request.number < 5 else FakeResponse.build_error_in_200())
    with provider as server, pytest.raises(FatalError) as raised:
        run_on_server(server, 500)
    assert raised.value.kind == "repeated"


def test_repeated_run_that_retries_only_failed_rows_completes():
    cache = {}
    with FakeProvider(
        lambda request: "Hi" if request.user.endswith("0") else FakeResponse.build_context_overflow()
    ) as server:
        assert [run_on_server(server, 60, cache=cache) for _ in range(2)] == [6, 6]


def test_fast_failures_before_first_slow_answer_do_not_stop_run():
    async def run():
        all_sent = asyncio.Event()

        async def send(request):
            if b'"Row 0"' in request.body:
                await all_sent.wait()
                return ANSWER
            if b'"Row 49"' in request.body:
                all_sent.set()
            return REJECTION

        return await run_rows(LLMClient(SETTINGS, StubTransport(send)), 50)

    assert asyncio.run(run()) == 1


def test_short_api_run_whose_calls_all_fail_raises_with_cause():
    async def run(server):
        async with ProviderOptions(base_url=server.url, model="m", no_cache=True).open_client() as client:
            await run_rows(client, 3)

    provider = FakeProvider(lambda request: FakeResponse.build_error(400, "Unsupported \x1b[2Jregion"))
    with provider as server, pytest.raises(FatalError) as raised:
        asyncio.run(run(server))
    assert "Unsupported [2Jregion" in raised.value.message


def test_command_whose_only_call_fails_raises():
    async def send(request):
        return REJECTION

    client = LLMClient(SETTINGS, StubTransport(send))
    with pytest.raises(FatalError) as raised, report_progress("Judging", client):
        asyncio.run(run_rows(client, 1))
    assert raised.value.kind == "repeated"


@pytest.mark.parametrize("concurrency", [1, 8])
def test_repeated_timeouts_stop_run(concurrency):
    timeouts = []

    async def send(request):
        timeouts.append(request.timeout)
        await asyncio.sleep(0)
        raise TimedOutError(request)

    client = LLMClient(SETTINGS.replace(timeout=45), StubTransport(send), retry_policy=RetryPolicy(sleep=skip_sleep))
    with pytest.raises(FatalError) as raised:
        asyncio.run(run_rows(client, 500, concurrency))
    assert (raised.value.kind, set(timeouts)) == ("timeout", {45})
    assert len(timeouts) <= 3 * concurrency


def test_stall_is_reported_until_server_responds():
    async def run():
        reported, statuses = asyncio.Event(), []

        async def send(request):
            await reported.wait()
            return ANSWER

        def record_status():
            statuses.append(client.delay_status)
            reported.set()

        client = LLMClient(SETTINGS, StubTransport(send), retry_policy=RetryPolicy(stall_interval=0.01))
        client.on_change = record_status
        await client.ask(Call("Hi"))
        return statuses

    statuses = asyncio.run(run())
    assert "http://127.0.0.1" in statuses[0]
    assert statuses[-1] is None
