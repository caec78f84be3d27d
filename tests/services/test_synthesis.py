"""One synthesis through the page, the command and the API, and what a second or a killed run keeps."""

import asyncio
import hashlib
import json
import signal
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
from click.testing import CliRunner

import traceloupe
from tests.support.host import MemoryFile, MemoryHost, open_project, open_shell
from tests.support.provider import FakeProvider
from traceloupe.cli.main import main
from traceloupe.native.http import HttpTransport
from traceloupe.services.datasets import execute_project_change, get_repository, plan_deletion
from traceloupe.services.synthesis import drafts
from traceloupe.services.synthesis.planning import plan_messages
from traceloupe.synthesis.coverage import infer_config
from traceloupe.synthesis.dimensions import parse_spec
from traceloupe.synthesis.tasks import GenerationConfig
from traceloupe.ui.components.dialogs import submit_prompt
from traceloupe.ui.screens.settings.provider import save_provider_settings
from traceloupe.ui.screens.synthesis import actions, dimensions, sources

NOW = datetime(2026, 1, 1, tzinfo=UTC)
DIMENSIONS = {"issue": ["billing", "login"], "mood": ["calm", "angry", "tired"]}


def generate_message(prompt):
    digest = hashlib.sha256(prompt.encode()).hexdigest()
    return " ".join(digest[start : start + 8] for start in range(0, 64, 8))


@pytest.fixture
def provider(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TRACELOUPE_DATASETS", raising=False)
    with FakeProvider(lambda request: generate_message(request.user)) as fake:
        yield fake


def build_arguments(provider, *options):
    return ["synth", json.dumps(DIMENSIONS), "--count", "6", *provider.build_cli_options(), *options]


def run_synth(provider, *options):
    return CliRunner().invoke(main, build_arguments(provider, *options), catch_exceptions=False).exit_code


def pop_requests(provider):
    bodies = sorted(request.raw for request in provider.requests)
    provider.requests.clear()
    return bodies


async def submit_dialog(app, work, **form):
    app.spawn_task(work)
    async with asyncio.timeout(30):
        while not app.dialog:
            await asyncio.sleep(0.002)
    submit_prompt(app, form)
    await app.wait_until_idle()


async def synthesize_in_page(provider):
    async with HttpTransport() as transport:
        app = (await open_shell(MemoryHost(transport=transport), "#/synthesize")).app
        save_provider_settings(app, provider.build_settings())
        await sources.load_spec(app, [MemoryFile("d.json", json.dumps(DIMENSIONS).encode())])
        dimensions.set_number(app, "6")
        await dimensions.create_plan(app)
        await submit_dialog(app, actions.generate_examples(app, False))
        await submit_dialog(app, actions.save_examples(app), name="d")
        return get_repository(app.project).load("d")


def test_page_command_and_api_send_the_same_requests_and_give_the_same_examples(provider):
    page = asyncio.run(synthesize_in_page(provider)).examples, pop_requests(provider)
    assert run_synth(provider, "--save", "d") == 0
    command = traceloupe.load_dataset("d").examples, pop_requests(provider)
    options = traceloupe.ProviderOptions(base_url=provider.url, model="test-model", no_cache=True)
    api = traceloupe.synthesize(DIMENSIONS, 6, provider=options).examples, pop_requests(provider)
    assert (len(page[0]), len(page[1])) == (6, 6)
    assert page == command == api


@pytest.mark.parametrize("stop_signal", [signal.SIGHUP, signal.SIGKILL])
def test_killed_command_resumes_without_repeating_finished_requests(provider, stop_signal):
    def respond_or_kill(request):
        if len(provider.requests) == 5:
            process.send_signal(stop_signal)
            process.wait()
        return generate_message(request.user)

    provider.answer = respond_or_kill
    options = "--concurrency", "1", "--output", "out.jsonl"
    script = "from traceloupe.cli.main import main; main()"
    process = subprocess.Popen([sys.executable, "-c", script, *build_arguments(provider, *options)])
    assert process.wait() != 0
    assert run_synth(provider, *options, "--resume") == 0
    assert (len(traceloupe.load_dataset("out.jsonl").examples), len(provider.requests)) == (6, 7)
    assert [path.name for path in Path().iterdir()] == ["out.jsonl"]


@pytest.mark.parametrize(
    "options",
    [
        ("--preview", "--output", "mine.csv"),
        ("--resume", "--output", "mine.csv"),
        ("--output", "mine.csv/out.jsonl"),
        ("--output", "out.jsonl", "--rejects", "out.jsonl"),
    ],
)
def test_destructive_or_unwritable_output_is_refused_before_any_request(provider, options):
    Path("mine.csv").write_text("input\nMine\n")
    assert run_synth(provider, *options) == 2
    assert (provider.all_requests, Path("mine.csv").read_text()) == ([], "input\nMine\n")


def test_preview_appends_to_an_existing_output(provider):
    existing = '{"input": "Mine", "topic": "x"}\n'
    Path("out.jsonl").write_text(existing)
    assert run_synth(provider, "--preview", "--output", "out.jsonl") == 0
    lines = Path("out.jsonl").read_text().splitlines(keepends=True)
    assert (lines[0], len(lines)) == (existing, 6)


def test_unwritable_dataset_directory_is_refused_before_any_request(provider, monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("TRACELOUPE_DATASETS", "file/datasets")
    assert (run_synth(provider, "--save", "d"), provider.all_requests) == (2, [])


def test_resumed_command_does_not_restore_a_deleted_example(provider):
    run_synth(provider, "--save", "d", "--output", "out.jsonl", "--preview")
    deleted_id = traceloupe.load_dataset("d").examples[0].id
    CliRunner().invoke(main, ["dataset", "delete", "d", deleted_id])
    run_synth(provider, "--save", "d", "--output", "out.jsonl", "--resume")
    ids = [example.id for example in traceloupe.load_dataset("d").examples]
    assert (len(ids), deleted_id in ids) == (5, False)


async def save_runs(*specs):
    project = await open_project()
    for spec in specs:
        drafts.replace_run(project, plan_messages(GenerationConfig(design=parse_spec(spec)), "full"))
        with drafts.open_generator(project) as generator:
            for task in generator.pending_tasks:
                generator.add_answer(task.number, generate_message(task.title))
        drafts.save_run(project, "d", NOW)
    return project


def test_second_run_under_one_name_keeps_the_dimensions_of_the_first():
    project = asyncio.run(save_runs({"issue": ["billing"]}, {"issue": ["login"], "mood": ["calm"]}))
    dataset = get_repository(project).load("d")
    for config in (drafts.get_dataset_config(project, dataset), infer_config(dataset.examples)):
        assert config.design.to_dict()["dimensions"] == {"issue": ["billing", "login"], "mood": ["calm"]}


def test_example_deleted_from_the_dataset_is_not_unsaved():
    project = asyncio.run(save_runs(DIMENSIONS))
    repository = get_repository(project)
    execute_project_change(project, plan_deletion(repository, "d", [repository.load("d").examples[0].id]), NOW)
    assert drafts.list_unsaved_examples(project) == []
