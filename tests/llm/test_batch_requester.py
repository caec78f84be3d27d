"""The journal of submitted requests, when a run fails."""

import asyncio
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from tests.support.judging import run_async
from traceloupe.llm import batch_requester
from traceloupe.llm.failures import FatalError
from traceloupe.llm.providers.batches import AnthropicBatches
from traceloupe.llm.requester import RetryPolicy
from traceloupe.llm.settings import ProviderSettings
from traceloupe.llm.transport import HttpResponse


@run_async
async def test_failure_of_one_batch_keeps_the_other_in_the_journal(monkeypatch):
    has_failed = asyncio.Event()
    batch_ids = iter(["failing", "succeeding"])

    async def create_batch(*_):
        return next(batch_ids)

    async def fetch_results(_, batch_id):
        if batch_id == "failing":
            raise FatalError("unreachable", "The connection was reset.")
        await has_failed.wait()
        return {"b": HttpResponse(200, body=b"{}")}

    monkeypatch.setattr(batch_requester, "IDLE_SECONDS", 0)
    monkeypatch.setattr(AnthropicBatches, "max_request_count", 1)
    monkeypatch.setattr(AnthropicBatches, "create_batch", create_batch)
    monkeypatch.setattr(AnthropicBatches, "fetch_results", fetch_results)
    settings, journal = ProviderSettings(provider="anthropic"), {}
    requester = batch_requester.BatchRequester(settings, Mock(), RetryPolicy(), journal, Mock())
    with pytest.raises(FatalError):
        await asyncio.gather(*(requester.post(key, "m", lambda: SimpleNamespace(url="", body={})) for key in "ab"))
    has_failed.set()
    for _ in range(10):
        await asyncio.sleep(0)
    assert batch_requester.BatchRequester(settings, Mock(), RetryPolicy(), journal, Mock()).is_submitted("b")
