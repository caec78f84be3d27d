"""The Experiments screen under CPython: the cases that the browser tests do not cover."""

import asyncio
import json
from contextlib import asynccontextmanager

import pytest

from tests.support.host import MemoryFile, MemoryHost, open_shell
from tests.support.provider import FakeProvider, FakeResponse
from traceloupe.coding.taxonomy import CATEGORIES, Category
from traceloupe.datasets.examples import Dataset, Example, Source
from traceloupe.errors import InputError
from traceloupe.experiments.runs import ROWS, RUNS
from traceloupe.experiments.settings import Endpoint, RunSettings
from traceloupe.judges.versions import JudgeVersion, add_version
from traceloupe.native.http import HttpTransport
from traceloupe.ui.components.dialogs import submit_prompt
from traceloupe.ui.screens.datasets.store import get_app_repository
from traceloupe.ui.screens.experiments import actions
from traceloupe.ui.screens.experiments.draft import Credentials, RunDraft, open_run_form, set_field
from traceloupe.ui.screens.experiments.launcher import resume_run, start_run
from traceloupe.ui.screens.settings.provider import save_provider_settings

EMAIL = "ada@example.com"
SYNTHETIC_EXAMPLE = Example(id="a", input=EMAIL, output="no", reference="yes", metadata={"synthetic_answer": "wrong"})


@pytest.fixture
def provider():
    with FakeProvider() as provider:
        yield provider


@asynccontextmanager
async def open_screen(provider, *examples):
    async with HttpTransport() as transport:
        shell = await open_shell(MemoryHost(transport=transport), "#/experiments")
        save_provider_settings(shell.app, provider.build_settings())
        get_app_repository(shell.app).save(Dataset(name="set", examples=examples), shell.app.host.now())
        yield shell


async def run_and_confirm(app, coroutine):
    app.spawn_task(coroutine)
    async with asyncio.timeout(10):
        while not app.dialog:
            assert not (app.toast and app.toast.tone == "bad"), app.toast.content
            await asyncio.sleep(0.002)
    submit_prompt(app, {})
    await app.wait_until_idle()


def test_resume_retries_a_failed_judge_without_calling_the_target_again(provider):
    example = Example(id="a", input={"messages": [{"role": "user", "content": f"I am {EMAIL}"}]}, source=Source())
    verdict = {"explanation": "Curt.", "steps": [2], "verdict": "present"}
    provider.enqueue("Go away, [EMAIL_1].", FakeResponse.build_unparsable(), verdict)

    async def run_scenario():
        async with open_screen(provider, example) as shell:
            app = shell.app
            app.project[CATEGORIES].put("rude", Category(id="rude", name="Rude"))
            add_version(app.project, JudgeVersion(category_id="rude", prompt="Is it rude?"))
            open_run_form(app, RunSettings(kind="prompt", evaluators=("judge:rude",)))
            await run_and_confirm(app, start_run(app))
            shell.render()
            assert "1 row could not be fully scored" in app.host.html
            await run_and_confirm(app, resume_run(app, *app.project[RUNS]))
            return list(app.project[ROWS].values())

    (row,) = asyncio.run(run_scenario())
    assert row.output == f"Go away, {EMAIL}." and [(score.evaluator, score.status) for score in row.scores] == [
        ("Rude", "FAIL")
    ]
    assert len(provider.requests) == 3 and EMAIL not in provider.sent


def test_importing_a_redacted_export_does_not_replace_its_run(provider):
    async def run_scenario():
        async with open_screen(provider, SYNTHETIC_EXAMPLE) as shell:
            app = shell.app
            open_run_form(app, RunSettings(kind="outputs"))
            await start_run(app)
            (run_id,) = app.project[RUNS]
            await actions.export_run(app, run_id, False)
            (exported,) = app.host.downloads.values()
            assert json.loads(exported)["results"][0]["metrics"][0]["status"] == "FAIL"
            await actions.open_results(app, [MemoryFile("again.json", exported)])
            assert [row.input for row in app.project[ROWS].values()] == [EMAIL]

    asyncio.run(run_scenario())


def test_synthetic_answers_are_not_sent_to_review(provider):
    async def run_scenario():
        async with open_screen(provider, SYNTHETIC_EXAMPLE) as shell:
            app = shell.app
            open_run_form(app, RunSettings(kind="outputs"))
            await start_run(app)
            (run_id,) = app.project[RUNS]
            with pytest.raises(InputError, match="kept out of the review queue"):
                await actions.send_to_review(app, run_id)

    asyncio.run(run_scenario())


def test_undo_restores_a_deleted_run_and_its_rows(provider):
    async def run_scenario():
        async with open_screen(provider, SYNTHETIC_EXAMPLE) as shell:
            app = shell.app
            open_run_form(app, RunSettings(kind="outputs"))
            await start_run(app)
            (run_id,) = app.project[RUNS]
            actions.remove_run(app, run_id)
            assert not app.project[ROWS]
            app.project.undo()
            assert len(app.project[ROWS]) == len(app.project[RUNS]) == 1

    asyncio.run(run_scenario())


def test_credentials_are_cleared_when_the_endpoint_url_changes(provider):
    async def run_scenario():
        async with open_screen(provider, Example(id="a", input="q")) as shell:
            app, draft = shell.app, shell.app.get_state(RunDraft)
            open_run_form(app, RunSettings(endpoint=Endpoint(url="http://localhost/mine")))
            draft.credentials = Credentials(headers="Authorization: secret")
            open_run_form(app, RunSettings(endpoint=Endpoint(url="http://localhost/from-a-backup")))
            assert draft.credentials == Credentials()

    asyncio.run(run_scenario())


def test_invalid_field_shows_an_error_and_blocks_the_run(provider):
    async def run_scenario():
        async with open_screen(provider, Example(id="a", input="q")) as shell:
            app = shell.app
            open_run_form(app, RunSettings(endpoint=Endpoint(url="http://localhost/mine")))
            set_field(app, "0", "repetitions")
            shell.render()
            assert "Must be greater than or equal to 1" in app.host.html
            with pytest.raises(InputError, match="marked in red"):
                await start_run(app)

    asyncio.run(run_scenario())
