"""Experiments through the page, the command and the Python API."""

import asyncio
import json
import signal
import stat
import subprocess
import sys
import threading
from contextlib import nullcontext
from pathlib import Path

import pytest
from click.testing import CliRunner

import traceloupe
from tests.support.host import MemoryHost, open_shell
from tests.support.provider import FakeProvider, FakeResponse
from tests.support.retrieval import serve_endpoint
from traceloupe.cli.main import main
from traceloupe.coding.taxonomy import CATEGORIES, Category
from traceloupe.errors import InputError
from traceloupe.experiments.runs import ROWS, RUNS
from traceloupe.experiments.settings import RunSettings
from traceloupe.judges.versions import get_current_version
from traceloupe.native.files import OutputError
from traceloupe.native.http import HttpTransport
from traceloupe.native.options import parse_price
from traceloupe.native.runtime import create_runtime
from traceloupe.services.datasets import get_repository
from traceloupe.services.experiments.config import JudgeProvider, RunConfig
from traceloupe.services.experiments.runs import execute_run, plan_run
from traceloupe.ui.components.dialogs import submit_prompt
from traceloupe.ui.screens.experiments.draft import open_run_form
from traceloupe.ui.screens.experiments.launcher import start_run
from traceloupe.ui.screens.settings.provider import save_provider_settings

EMAIL = "ada@example.com"
EXAMPLES = [
    {"id": "a", "input": f"Mail {EMAIL}", "reference": "ok", "output": "ok", "splits": ["dev"]},
    {"id": "b", "input": "Say no", "reference": "no", "output": "ok", "splits": ["dev"], "metadata": {"by": EMAIL}},
    {"id": "c", "input": "Held out", "reference": "ok", "output": "ok", "splits": ["test"]},
]
VERDICT = {"explanation": "Polite.", "steps": [], "verdict": "absent"}
JUDGES_FILE = Path(__file__).parents[2] / "test-files" / "demo-100-judges.json"


@pytest.fixture(autouse=True)
def examples_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("examples.json").write_text(json.dumps(EXAMPLES))


@pytest.fixture
def provider():
    with FakeProvider() as provider:
        provider.answer = lambda request: VERDICT if "verdict" in json.dumps(request.body) else "ok"
        yield provider


def run_eval(*arguments, exit_code=0):
    result = CliRunner().invoke(main, ["eval", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


def create_options(provider, **options):
    settings = provider.build_settings()
    return traceloupe.ProviderOptions(base_url=settings.address, model=settings.chosen_model, **options)


def run_in_page(provider, setup, categories=()):
    async def run_scenario():
        async with HttpTransport() as transport:
            shell = await open_shell(MemoryHost(transport=transport), "#/experiments")
            app = shell.app
            save_provider_settings(app, provider.build_settings())
            get_repository(app.project).save(traceloupe.load_dataset("examples.json"), app.host.now())
            app.project[CATEGORIES].write({category.id: category for category in categories})
            open_run_form(app, setup)
            task = asyncio.ensure_future(start_run(app))
            while not (app.dialog or task.done()):
                await asyncio.sleep(0.002)
            if app.dialog:
                submit_prompt(app, {})
            await task
            return app.project

    return asyncio.run(run_scenario())


def summarize_rows(rows):
    return [(row.example_id, row.repetition, row.output, row.request_redacted, row.scores) for row in rows]


def test_one_experiment_sends_the_same_requests_and_gives_the_same_rows_from_every_entry_point(provider):
    prompt = traceloupe.Prompt(template="Reply to: {{input}}")
    Path("prompt.txt").write_text(prompt.template)

    project = run_in_page(
        provider,
        RunSettings(
            kind="prompt", dataset="examples", prompt=prompt, split="dev", repetitions=2, evaluators=("deep_equal",)
        ),
    )
    options = ["--split", "dev", "--repetitions", 2, "-e", "deep_equal", "-o", "out.json", "--whole"]
    run_eval("flow", "prompt:prompt.txt", "--input", "examples.json", *options, *provider.build_cli_options())
    from_api = traceloupe.evaluate(
        traceloupe.load_dataset("examples.json"),
        prompt,
        split="dev",
        repetitions=2,
        evaluators=["deep_equal"],
        provider=create_options(provider),
    )

    from_command, (page_run,) = traceloupe.load_results("out.json"), project[RUNS].values()
    assert summarize_rows(project[ROWS].values()) == summarize_rows(from_command.rows) == summarize_rows(from_api.rows)
    assert [row.scores[0].status for row in from_api.rows] == ["PASS", "FAIL"] * 2
    assert page_run.fingerprint == from_command.run.fingerprint == from_api.run.fingerprint
    bodies = [json.dumps(request.body) for request in provider.requests]
    assert len(bodies) == 12 and sorted(bodies[:4]) == sorted(bodies[4:8]) == sorted(bodies[8:])


def test_a_split_filters_existing_outputs_in_the_page_and_the_api(provider):
    project = run_in_page(
        provider, RunSettings(kind="outputs", dataset="examples", split="test", evaluators=("deep_equal",))
    )
    results = traceloupe.evaluate(traceloupe.load_dataset("examples.json"), evaluators="deep_equal", split="test")
    assert [row.example_id for row in project[ROWS].values()] == [row.example_id for row in results.rows] == ["c"]


def test_an_unknown_split_is_refused():
    with pytest.raises(InputError, match="dev, test"):
        traceloupe.evaluate(traceloupe.load_dataset("examples.json"), str.upper, split="train")


@pytest.mark.parametrize(
    ("max_concurrency", "concurrency", "expected"),
    [(None, None, (8, 8)), (32, None, (32, 32)), (None, 3, (3, 3)), (32, 3, (32, 3))],
)
def test_row_and_call_concurrency_default_to_each_other(provider, max_concurrency, concurrency, expected):
    runtime, clients = create_runtime(create_options(provider, concurrency=concurrency)), []
    dataset = traceloupe.load_dataset("examples.json")
    plan = asyncio.run(
        plan_run(runtime, RunConfig(dataset=dataset, target=traceloupe.Prompt(), max_concurrency=max_concurrency))
    )
    asyncio.run(execute_run(runtime, plan, open_progress=lambda client: clients.append(client) or nullcontext(print)))
    assert (plan.experiment.max_concurrency, clients[0].settings.concurrency) == expected


def test_a_category_without_a_saved_judge_is_scored_by_its_draft(provider):
    category = Category(id="rude", name="Rude")
    project = run_in_page(provider, RunSettings(kind="outputs", evaluators=("judge:rude",)), [category])
    assert [(score.evaluator, score.status) for row in project[ROWS].values() for score in row.scores] == [
        ("Rude", "PASS")
    ] * 3
    assert get_current_version(project, "rude").origin == "drafted"


def test_a_judge_file_does_not_supply_the_model_of_a_prompt_target(provider):
    Path("prompt.txt").write_text("{{input}}")
    server = ["--provider", "compatible", "--base-url", provider.build_settings().address]
    run_eval("flow", "prompt:prompt.txt", "--input", "examples.json", "--judges", JUDGES_FILE, *server, exit_code=2)
    assert not provider.requests


def test_one_spending_cap_covers_the_target_and_the_judges(provider):
    runtime, clients = create_runtime(create_options(provider, max_cost=5, price=(parse_price("1/1"),))), []
    judge = next(
        candidate
        for candidate in traceloupe.load_judges(JUDGES_FILE, provider=runtime.provider)
        if not candidate.judge.check
    )
    config = RunConfig(
        dataset=traceloupe.load_dataset("examples.json"),
        target=traceloupe.Prompt(),
        evaluators=[judge.assessor],
        judge_provider=JudgeProvider(runtime, judge.settings),
    )
    plan = asyncio.run(plan_run(runtime, config))
    asyncio.run(execute_run(runtime, plan, open_progress=lambda client: clients.append(client) or nullcontext(print)))
    assert clients[0].spent.calls == len(provider.requests) == 6


def test_an_imported_dataset_is_redacted_by_default_and_only_changed_requests_are_marked(provider):
    result = run_eval(
        "flow", "model:m", "--input", "examples.json", "-e", "deep_equal", "--json", *provider.build_cli_options()
    )
    assert EMAIL not in provider.sent
    assert [row.get("requestRedacted", False) for row in json.loads(result.stdout)["results"]] == [True, False, False]


@pytest.mark.parametrize(
    ("options", "expected"), [([], (True, False)), (["--redact"], (False, False)), (["--no-redact"], (True, True))]
)
def test_only_an_explicit_redact_covers_the_system_prompt(provider, options, expected):
    Path("system.txt").write_text("Escalate to boss@example.com.")
    target = ["model:m", "--system", "system.txt"]
    run_eval("flow", *target, "--input", "examples.json", "-e", "deep_equal", *options, *provider.build_cli_options())
    assert ("boss@example.com" in provider.sent, EMAIL in provider.sent) == expected


@pytest.mark.parametrize("output", ["prompt.txt", "system.txt", "check.json", "checks.py"])
def test_an_output_never_replaces_a_file_that_an_option_names(provider, output):
    files = {
        "prompt.txt": "{{input}}",
        "system.txt": "Be brief.",
        "check.json": '{"kind": "contains", "value": "o"}',
        "checks.py": "def is_short(output): return True",
    }
    for name, text in files.items():
        Path(name).write_text(text)
    options = ["--system", "system.txt", "--check", "check.json", "-e", "checks.py:is_short", "-o", output]
    run_eval(
        "flow", "prompt:prompt.txt", "--input", "examples.json", *options, *provider.build_cli_options(), exit_code=2
    )
    assert Path(output).read_text() == files[output]


def test_extract_never_replaces_a_file_in_its_input_directory():
    Path("traces").mkdir()
    Path("traces/t.json").write_text(content := json.dumps({"messages": [{"role": "user", "content": "Hi"}]}))
    run_eval("extract", "traces", "-o", "traces/t.json", exit_code=2)
    assert Path("traces/t.json").read_text() == content


def test_extract_of_a_truncated_file_exits_with_2_and_prints_no_rows():
    record = json.dumps({"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]})
    Path("truncated.jsonl").write_text(f"{record}\n{record[:30]}")
    assert run_eval("extract", "truncated.jsonl", exit_code=2).stdout == ""


def test_an_unwritable_output_is_refused_before_any_call(provider):
    output = "examples.json/out.json"
    run_eval("flow", "model:m", "--input", "examples.json", "-o", output, *provider.build_cli_options(), exit_code=2)
    with pytest.raises(OutputError):
        dataset = traceloupe.load_dataset("examples.json")
        traceloupe.evaluate(dataset, traceloupe.Prompt(), output=output, provider=create_options(provider))
    assert not provider.requests


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("signal_name", ["SIGHUP", "SIGKILL"])
def test_resume_after_a_signal_sends_only_the_unfinished_rows(signal_name):
    inputs, reached, released = [], threading.Event(), threading.Event()

    def handle_request(body, _):
        inputs.append(body["data"])
        if len(inputs) == 2:
            reached.set()
            released.wait(30)
        return {"result": "ok"}

    with serve_endpoint(handle_request) as url:
        arguments = ["flow", url, "--input", "examples.json", "-e", "deep_equal", "-o", "out.json"]
        arguments += ["--max-concurrency", "1"]
        script = (
            "import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL); from traceloupe.cli.main import main; main()"
        )
        with subprocess.Popen([sys.executable, "-c", script, "eval", *arguments], stderr=subprocess.DEVNULL) as process:
            assert reached.wait(30)
            process.send_signal(getattr(signal, signal_name))
        released.set()
        (checkpoint,) = Path(".traceloupe/checkpoints").iterdir()
        assert stat.S_IMODE(checkpoint.stat().st_mode) == 0o600
        run_eval(*arguments, "--resume")
    assert inputs == [f"Mail {EMAIL}", "Say no", "Say no", "Held out"]
    assert len(traceloupe.load_results("out.json").rows) == 3 and not checkpoint.exists()


def test_the_api_resumes_from_the_checkpoint_of_its_output(provider):
    dataset, options = traceloupe.load_dataset("examples.json"), create_options(provider)
    arguments = {"output": "out.json", "max_concurrency": 1, "provider": options}
    provider.enqueue("ok", FakeResponse.build_quota_error())
    with pytest.raises(traceloupe.TraceloupeError):
        traceloupe.evaluate(dataset, traceloupe.Prompt(), **arguments)
    traceloupe.evaluate(dataset, traceloupe.Prompt(), resume=True, **arguments)
    assert len(provider.requests) == 4 and len(traceloupe.load_results("out.json").rows) == 3


@pytest.mark.parametrize("command", [["run"], ["compare", "--fail-if-worse", "out.json"]])
def test_ci_check_on_interrupted_results_exits_with_2(provider, command):
    provider.enqueue("ok", FakeResponse.build_quota_error())
    options = ["-e", "deep_equal", "-o", "out.json", "--whole", "--max-concurrency", 1]
    run_eval("flow", "model:m", "--input", "examples.json", *options, *provider.build_cli_options(), exit_code=2)
    assert "--resume" in run_eval(*command, "out.json", exit_code=2).stderr


@pytest.mark.parametrize(("depth", "exit_code"), [(90, 0), (150, 2)])
def test_eval_run_refuses_an_output_over_the_nesting_limit(depth, exit_code):
    Path("deep.json").write_text(f'[{{"input": "q", "reference": "a", "output": {"[" * depth}1{"]" * depth}}}]')
    run_eval("run", "deep.json", "-e", "deep_equal", exit_code=exit_code)


def test_an_experiment_interrupted_by_a_reload_leaves_a_notice_that_names_it():
    class HangingTransport:
        def __init__(self):
            self.was_called = asyncio.Event()

        async def send(self, request):
            self.was_called.set()
            await asyncio.Event().wait()

    async def run_scenario():
        host = MemoryHost(transport=HangingTransport())
        app = (await open_shell(host, "#/experiments")).app
        get_repository(app.project).save(traceloupe.load_dataset("examples.json"), host.now())
        open_run_form(app, RunSettings(name="Nightly", endpoint=traceloupe.Endpoint(url="http://localhost/flow")))
        app.spawn_task(start_run(app))
        await asyncio.wait_for(host.transport.was_called.wait(), 30)
        reloaded_host = MemoryHost(host.store, host.journal)
        reloaded_host.tab_journal = host.tab_journal
        reloaded = await open_shell(reloaded_host)
        reloaded.render()
        return reloaded_host.slots["banners"]

    assert "Nightly" in asyncio.run(run_scenario())


def test_saved_results_never_replace_the_loaded_dataset():
    results = traceloupe.evaluate(traceloupe.load_dataset("examples.json"), evaluators="deep_equal")
    with pytest.raises(OutputError):
        results.save("examples.json")
    assert json.loads(Path("examples.json").read_text()) == EXAMPLES


def test_a_long_inline_check_is_not_taken_for_an_input_path():
    Path("out.json").write_text("")
    run_eval("run", "examples.json", "--check", json.dumps({"kind": "contains", "value": "x" * 5000}), "-o", "out.json")
    assert len(traceloupe.load_results("out.json").rows) == 3


def test_the_output_never_replaces_a_loaded_trace_file():
    messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    Path("chat.json").write_text(json.dumps({"messages": messages}))
    rows = traceloupe.extract(traceloupe.read("chat.json"))
    with pytest.raises(OutputError):
        traceloupe.evaluate(rows, evaluators=traceloupe.Check(kind="contains", value="H"), output="chat.json")
