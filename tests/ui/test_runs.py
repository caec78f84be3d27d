"""Confirming, watching and cancelling a run, and working with no key."""

import asyncio
import json
from contextlib import asynccontextmanager

import pytest
from pydantic import BaseModel

from tests.support.host import MemoryHost, open_shell
from tests.support.provider import FakeProvider, FakeResponse
from traceloupe.llm.calls import Call
from traceloupe.llm.settings import ApiKey, Price
from traceloupe.native.http import HttpTransport
from traceloupe.ui.components.runs.confirmation import confirm_run
from traceloupe.ui.components.runs.paste import copy_prompt
from traceloupe.ui.components.runs.run import ConfirmedRun
from traceloupe.ui.framework.app import ActionableError
from traceloupe.ui.screens.settings.limits import set_limit
from traceloupe.ui.screens.settings.provider import (
    ProviderPreferences,
    create_project_client,
    save_api_key,
    save_provider_settings,
)

KEY = "sk-test-0123456789abcdef"
EMAIL = "ada.lovelace@mailbox.org"
CALLS = [Call(f"Message {number} from {EMAIL}") for number in range(12)]


@pytest.fixture
def server():
    with FakeProvider(key=KEY) as server:
        yield server


@asynccontextmanager
async def open_configured_shell(server, **changes):
    async with HttpTransport() as transport:
        shell = await open_shell(MemoryHost(transport=transport), "#/settings")
        settings = server.build_settings(prices={"test-model": Price(input=100, output=100)}, **changes)
        save_provider_settings(shell.app, settings)
        save_api_key(shell.app, ApiKey(KEY, settings.address), is_persistent=True)
        yield shell


async def wait_until(condition):
    async with asyncio.timeout(10):
        while not condition():
            await asyncio.sleep(0.002)


async def start_run(shell, replies, **options):
    """Start a run as a screen would, and return its dialog's HTML."""

    async def confirm_and_run():
        if run := await confirm_run(shell.app, "Ask", CALLS, **options):
            with run:
                async for reply in run.run_batch(CALLS, run.client.ask):
                    replies.append(reply)

    shell.app.spawn_task(confirm_and_run())
    await wait_until(lambda: shell.app.dialog)
    shell.render()
    return shell.app.host.slots["dialog"]


def submit_dialog(shell, **form):
    shell.dispatch('["components.dialogs:submit_prompt"]', form)


def test_nothing_is_sent_before_confirmation(server):
    async def run_scenario():
        async with open_configured_shell(server) as shell:
            dialog = await start_run(shell, [], total=1200)
            assert "1,200" in dialog and "≈ $48.86" in dialog and "[EMAIL_1]" in dialog and EMAIL not in dialog
            shell.app.close_dialog()
            await shell.app.wait_until_idle()

    asyncio.run(run_scenario())
    assert not server.all_requests


def test_dialog_links_to_settings_without_provider():
    async def run_scenario():
        return await start_run(await open_shell(fragment="#/settings"), [])

    dialog = asyncio.run(run_scenario())
    assert "no API key" in dialog and 'href="#/settings"' in dialog


def test_cancelled_run_resumes_after_reload_and_backup_omits_key(server):
    server.delay = 0.03

    async def run_scenario():
        async with open_configured_shell(server, concurrency=1) as shell:
            app, first, second = shell.app, [], []
            await start_run(shell, first)
            submit_dialog(shell, cap="")
            await wait_until(lambda: len(first) >= 3)
            (job,) = app.jobs.values()
            assert "of 12" in job.detail and "left" in job.detail and "$" in job.detail
            shell.dispatch(json.dumps(["layout.frame:cancel_job", job.id]))
            await app.wait_until_idle()
            assert not app.jobs and len(first) < 12

            shell = await open_shell(MemoryHost(app.host.store, app.host.journal, app.host.transport), "#/settings")
            assert f"{len(first)} more are answered already" in await start_run(shell, second)
            submit_dialog(shell, cap="")
            await shell.app.wait_until_idle()
            assert (len(second), sum(reply.cached for reply in second)) == (12, len(first))
            return str(await shell.app.project.create_snapshot())

    backup = asyncio.run(run_scenario())
    assert "Sample text" in backup and KEY not in backup and server.origin not in backup


def test_cap_from_dialog_stops_run(server):
    async def run_scenario():
        async with open_configured_shell(server) as shell:
            await start_run(shell, [])
            submit_dialog(shell, cap="0.045")
            await shell.app.wait_until_idle()
            return shell.app.toast.content

    assert "spending cap of $0.045" in asyncio.run(run_scenario())
    assert 0 < len(server.requests) < 12


@pytest.mark.parametrize(
    ("fault", "expected_text"),
    [(FakeResponse.build_invalid_key(), "API key"), (FakeResponse.build_refusal(), "or choose another model")],
)
def test_failed_run_shows_advice_and_settings_link(server, fault, expected_text):
    async def run_scenario():
        async with open_configured_shell(server) as shell:
            await start_run(shell, [])
            shell.dispatch('["components.dialogs:submit_prompt"]', {})
            await shell.app.wait_until_idle()
            shell.render()
            return shell.app.host.slots["toast"]

    server.answer = lambda _: fault
    toast = asyncio.run(run_scenario())
    assert expected_text in toast and 'href="#/settings"' in toast


def test_invalid_pasted_answer_keeps_dialog_open():
    class Summary(BaseModel):
        sender: str

    async def run_scenario():
        shell = await open_shell(fragment="#/settings")
        call = Call(f"From {EMAIL}", reply=Summary, restore=True)
        pasted = asyncio.ensure_future(copy_prompt(shell.app, "Summarise", call))
        await wait_until(lambda: shell.app.dialog)
        shell.dispatch('["components.runs.paste:copy_to_clipboard"]')
        await shell.app.wait_until_idle()
        assert shell.app.host.clipboard.startswith("From [EMAIL_1]") and '"sender"' in shell.app.host.clipboard
        shell.dispatch('["components.runs.paste:submit_answer"]', {"answer": '{"sender": "[EMA'})
        assert "stops before its end" in shell.app.dialog.error
        shell.dispatch(
            '["components.runs.paste:submit_answer"]', {"answer": 'Sure!\n```json\n{"sender": "[EMAIL_1]"}\n```'}
        )
        assert shell.app.dialog is None
        return await pasted

    assert asyncio.run(run_scenario()).sender == EMAIL


def test_short_run_whose_calls_all_fail_raises_with_settings_button(server):
    async def run_calls():
        async with open_configured_shell(server) as shell:
            with ConfirmedRun(shell.app, "Ask", create_project_client(shell.app)) as run:
                await asyncio.gather(*map(run.client.ask, CALLS[:3]), return_exceptions=True)

    server.answer = lambda request: FakeResponse.build_error(400, "Unsupported region")
    with pytest.raises(ActionableError) as raised:
        asyncio.run(run_calls())
    assert raised.value.__cause__.kind == "repeated"


def test_timeout_from_settings_applies_to_calls(server):
    async def run_call():
        async with open_configured_shell(server) as shell:
            set_limit(shell.app, "45", "timeout")
            return create_project_client(shell.app).settings.timeout

    assert asyncio.run(run_call()) == 45


def test_selected_provider_keeps_its_stored_field_name():
    preferences = ProviderPreferences.model_validate_json('{"chosen": "openai"}')
    assert json.loads(preferences.replace(selected="compatible").model_dump_json())["chosen"] == "compatible"
    assert preferences.selected == "openai"
