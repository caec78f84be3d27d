"""Servers that reject system messages."""

import pytest

from tests.support.judging import run_async
from tests.support.provider import FakeProvider, FakeResponse
from traceloupe.llm.calls import Call
from traceloupe.llm.failures import CallError


def reject_system_role(status, message):
    return lambda request: FakeResponse.build_error(status, message) if request.system else "Yes."


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "System role not supported"),
        (400, "Unsupported value: 'messages[0].role' does not support 'system' with this model."),
        (400, "Developer instruction is not enabled for models/gemma-3-27b-it"),
        (400, "This model doesn't support system messages."),
        (422, "messages.0.role: Input should be 'user' or 'assistant'"),
        (424, "Conversation roles must alternate user/assistant/user/assistant/..."),
        (500, "Only user, assistant and tool roles are supported, got system"),
    ],
)
@run_async
async def test_rejected_system_prompt_is_prepended_to_the_user_message(status, message):
    with FakeProvider(reject_system_role(status, message)) as provider:
        async with provider.open_client() as client:
            replies = [await client.ask(Call(system="Be brief.", user=text)) for text in ("One?", "Two?")]
    assert [reply.text for reply in replies] == ["Yes.", "Yes."]
    assert [request.user for request in provider.requests] == ["One?", "Be brief.\n\nOne?", "Be brief.\n\nTwo?"]


@run_async
async def test_answer_obtained_without_system_role_is_cached_for_the_next_run():
    cache = {}
    with FakeProvider(reject_system_role(400, "System role not supported")) as provider:
        for _ in range(2):
            async with provider.open_client(cache=cache) as client:
                reply = await client.ask(Call(system="Be brief.", user="One?"))
    assert (reply.cached, len(provider.requests)) == (True, 2)


@run_async
async def test_unrelated_rejection_keeps_the_system_message():
    with FakeProvider(reject_system_role(400, "The system is under maintenance.")) as provider:
        async with provider.open_client() as client:
            with pytest.raises(CallError):
                await client.ask(Call(system="Be brief.", user="One?"))
    assert len(provider.requests) == 1
