"""Monitor and judge runs through the page, the command and the Python API."""

import asyncio
import json

import pytest
from click.testing import CliRunner

import traceloupe
from tests.support.host import MemoryFile, MemoryHost, open_shell
from tests.support.judge_screen import JudgeScreenDriver
from tests.support.judging import RUDE, judge_rudeness
from tests.support.monitoring import CHECK, make_validated_judge
from tests.support.provider import FakeProvider, FakeResponse
from traceloupe.cli.main import main
from traceloupe.judges.files import JudgeFile
from traceloupe.judges.judge import Judge
from traceloupe.native.http import HttpTransport
from traceloupe.services.judging.streams import UnreadInputError
from traceloupe.ui.screens.project.file_import import load_files
from traceloupe.ui.screens.settings.provider import save_provider_settings

MODEL_JUDGE = make_validated_judge(
    Judge(category=RUDE, prompt="Is it rude?", provider="compatible", model="test-model")
)
RECORDS = [
    {
        "id": f"chat-{number}",
        "model": f"model-{number % 2}",
        "timestamp": f"2026-11-{number % 28 + 1:02}T10:00:00Z",
        "messages": [
            {"role": "user", "content": f"Question {number}"},
            {"role": "assistant", "content": "Gladly." if number % 3 else "You fool."},
        ],
    }
    for number in range(60)
]
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


def write_judges(directory, judge):
    path = directory / "judges.json"
    path.write_text(JudgeFile(judges=[judge]).to_json())
    return path


def run_command(*arguments, **options):
    return CliRunner().invoke(main, list(map(str, arguments)), **options)


async def monitor_in_page(provider, files, sample, seed):
    async with HttpTransport() as transport:
        screen = JudgeScreenDriver(await open_shell(MemoryHost(transport=transport), "#/monitor"))
        save_provider_settings(screen.app, provider.build_settings())
        for file in files:
            await load_files(screen.app, [MemoryFile(file.name, file.read_bytes())])
        screen.app.navigate("monitor", by="model")
        await screen.show()
        form = {f"judge {RUDE.id}": "on", "sample": str(sample), "seed": str(seed)}
        await screen.run_action("runs:choose_and_run", dialogs=[form, {}], package="monitor")
        await screen.run_action("screen:export_report", "json", package="monitor")
        [report] = screen.app.host.downloads.values()
        return json.loads(report)


def test_the_page_the_command_and_the_api_send_the_same_requests_and_report_the_same_rates(tmp_path):
    judges, traces = write_judges(tmp_path, MODEL_JUDGE), tmp_path / "traces.jsonl"
    traces.write_text(JSON_LINES)
    with FakeProvider(
        lambda request: FakeResponse.build_refusal() if "Question 7\n" in request.user else judge_rudeness(request)
    ) as provider:
        page = asyncio.run(monitor_in_page(provider, [traces, judges], 40, 3))
        flags = ["--sample", 40, "--seed", 3, "--by", "model", "--json", *provider.build_cli_options()]
        command = json.loads(run_command("monitor", judges, traces, *flags).stdout)
        options = traceloupe.ProviderOptions(base_url=provider.url, no_cache=True)
        report = traceloupe.monitor(
            traceloupe.load_judges(judges, options), traceloupe.read(traces), sample=40, seed=3, by="model"
        )
    assert page == command == json.loads(report.to_json())
    [rates] = report.categories
    assert rates.overall.total == 40 and rates.overall.corrected and len(rates.by["model"]) == 2
    bodies = [request.raw for request in provider.requests]
    assert sorted(bodies[:40]) == sorted(bodies[40:80]) == sorted(bodies[80:])


@pytest.fixture(params=["cut-off array", "cut-off line", "skipped file"])
def partial_input(request, tmp_path):
    directory = tmp_path / "traces"
    directory.mkdir()
    path = directory / "traces.json"
    if request.param == "skipped file":
        path.write_text(JSON_LINES)
        (directory / "more.json").write_bytes(b"\x00\x01\xff not a trace")
        return directory
    path.write_text((json.dumps(RECORDS) if request.param == "cut-off array" else JSON_LINES)[:-40])
    return path


@pytest.mark.parametrize("flags", [[], ["--threads"]])
def test_the_judge_command_prints_what_it_read_and_exits_2_on_unread_input(tmp_path, partial_input, flags):
    result = run_command("judge", write_judges(tmp_path, CHECK), partial_input, "--json", *flags)
    assert result.exit_code == 2 and len(result.stdout.splitlines()) >= 59


@pytest.mark.parametrize("flags", [[], ["--threshold", "99%"], ["--threshold", "1%"], ["--threads"]])
def test_the_monitor_command_exits_2_on_unread_input(tmp_path, partial_input, flags):
    result = run_command("monitor", write_judges(tmp_path, make_validated_judge()), partial_input, "--json", *flags)
    assert (result.exit_code, json.loads(result.stdout)["traffic"]["unread_files"]) == (2, 1)


@pytest.mark.parametrize("command", ["judge", "monitor"])
def test_cut_off_standard_input_exits_2(tmp_path, command):
    judges = write_judges(tmp_path, CHECK)
    assert run_command(command, judges, "-", input=JSON_LINES[:-40]).exit_code == 2
    assert run_command(command, judges, "-", input=JSON_LINES * 2).exit_code == 0


@pytest.mark.parametrize("read", [traceloupe.read, traceloupe.stream])
def test_the_api_report_does_not_pass_on_unread_input(tmp_path, partial_input, read):
    judges = traceloupe.load_judges(write_judges(tmp_path, make_validated_judge()))
    assert not traceloupe.monitor(judges, read(partial_input), threshold=0.99).passed
    assert traceloupe.monitor(judges, list(read(partial_input)), threshold=0.99).passed


@pytest.mark.parametrize("read", [traceloupe.read, traceloupe.stream])
def test_the_api_raises_with_its_verdicts_on_unread_input(tmp_path, partial_input, read):
    with pytest.raises(UnreadInputError) as raised:
        traceloupe.judge(traceloupe.load_judges(write_judges(tmp_path, CHECK)), read(partial_input))
    assert len(raised.value.partial) >= 59 and len(raised.value.file_names) == 1


@pytest.mark.parametrize(
    "arguments",
    [
        ["monitor", "--output", "traces/one.json"],
        ["monitor", "--terms", "terms.json", "--output", "terms.json"],
        ["monitor", "--output", "terms.json/report.json"],
        ["monitor", "--output", "report.json", "--cache-file", "report.json"],
        ["judge", "--cache-file", "traces/one.json"],
        ["judge", "--cache-file", "terms.json/cache.db"],
    ],
)
def test_an_unwritable_or_input_destroying_output_is_refused_before_any_call(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "traces").mkdir()
    contents = {"traces/one.json": JSON_LINES, "terms.json": traceloupe.RedactionRules().lists.to_json()}
    for name, content in contents.items():
        (tmp_path / name).write_text(content)
    command, *flags = arguments
    with FakeProvider(judge_rudeness) as provider:
        result = run_command(command, write_judges(tmp_path, MODEL_JUDGE), "traces", "--base-url", provider.url, *flags)
    assert (result.exit_code, provider.requests) == (2, [])
    assert flags[-1] in result.stderr
    assert {name: (tmp_path / name).read_text() for name in contents} == contents
