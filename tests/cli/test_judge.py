import asyncio
import json
import subprocess
import sys
from uuid import UUID

import pytest
from click.testing import CliRunner

from tests.support.judging import RUDE, SAMPLES, export_draft_judges, judge_rudeness, load_demo_project, make_verdict
from tests.support.provider import FakeProvider, FakeResponse
from tests.support.version_1 import VERSION_1_DIRECTORY, read_sample
from traceloupe.cli.main import main
from traceloupe.judges.checks import Check
from traceloupe.judges.files import JudgeFile, read_judges
from traceloupe.judges.judge import Judge
from traceloupe.judges.metrics import ValidationReport
from traceloupe.privacy.rules import DETECTOR_VERSION, RedactionRules

MODEL_JUDGE = Judge(category=RUDE, prompt="Is it rude?", model="claude-haiku-5-5")
CHECK_JUDGE = Judge(category=RUDE.replace(name="Check"), check=Check(kind="contains", value="fool"))
DEMO_JUDGES = SAMPLES / "demo-100-judges.json"


@pytest.fixture
def provider():
    with FakeProvider(judge_rudeness) as provider:
        yield provider


def build_id(number):
    return str(UUID(int=number + 1))


def build_trace_line(number, reply):
    messages = [{"role": "user", "content": "I am ada@example.com"}, {"role": "assistant", "content": reply}]
    return json.dumps({"id": build_id(number), "messages": messages}) + "\n"


A, B = build_id(0), build_id(1)
TRACES = build_trace_line(0, "You fool.") + build_trace_line(1, "Gladly.")


@pytest.fixture
def run_judge(tmp_path):
    def run(judges, *flags, traces=TRACES):
        path = tmp_path / "judges.json"
        path.write_text(judges if isinstance(judges, str) else JudgeFile(judges=judges).to_json())
        return CliRunner().invoke(main, ["judge", str(path), "-", *map(str, flags)], input=traces)

    return run


def parse_outcomes(result):
    assert result.exit_code == 0, result.output
    rows = map(json.loads, result.stdout.splitlines())
    return [(row["conversation_id"], row["category"], row["outcome"]) for row in rows]


def test_json_output_has_one_ordered_line_per_conversation_and_judge(run_judge, provider):
    result = run_judge([MODEL_JUDGE, CHECK_JUDGE], "--json", *provider.build_cli_options())
    assert parse_outcomes(result) == [
        (A, "Rudeness", "present"),
        (A, "Check", "present"),
        (B, "Rudeness", "absent"),
        (B, "Check", "absent"),
    ]
    assert "ada@example.com" not in provider.sent


def test_a_check_needs_no_key_and_the_plain_output_lists_what_was_flagged(run_judge):
    assert run_judge([MODEL_JUDGE, CHECK_JUDGE], "--only", "check").stdout.splitlines() == [
        f"present {A} Check: The final reply contains “fool” (step 2).",
        "Check: flagged 1 of 2 (50%)",
    ]
    assert "It has “Check”" in run_judge([CHECK_JUDGE], "--only", "other").stderr


def test_rerun_repeats_only_failed_calls(run_judge, provider, tmp_path):
    flags = ["--json", "--concurrency", 1, *provider.build_cli_options(tmp_path / "cache")]
    provider.enqueue(FakeResponse.build_refusal())
    assert [row[2] for row in parse_outcomes(run_judge([MODEL_JUDGE], *flags))] == ["error", "absent"]
    assert [row[2] for row in parse_outcomes(run_judge([MODEL_JUDGE], *flags))] == ["present", "absent"]
    assert len(provider.requests) == 3


def test_dry_run_estimates_uncached_calls_and_sends_none(run_judge, provider, tmp_path):
    flags = provider.build_cli_options(tmp_path / "cache")
    assert "Estimate: 2 calls" in (unpriced := run_judge([MODEL_JUDGE, CHECK_JUDGE], "--dry-run", *flags).stdout)
    assert "--price" in unpriced and not provider.requests
    run_judge([MODEL_JUDGE], *flags, traces=build_trace_line(0, "You fool."))
    priced = run_judge([MODEL_JUDGE], "--dry-run", "--price", "0/1000", *flags).stdout
    assert "1 call · 1 from the cache" in priced and "$0.40" in priced


def test_a_wait_for_a_rate_limit_is_shown(run_judge, provider):
    provider.enqueue(FakeResponse.build_rate_limit())
    assert "rate limited, waiting" in run_judge([MODEL_JUDGE], *provider.build_cli_options()).stderr


def test_a_bad_key_stops_the_run_with_the_cause(run_judge, provider):
    provider.key = "the-right-key"
    result = run_judge([MODEL_JUDGE], "--json", *provider.build_cli_options())
    assert (result.exit_code, result.stdout) == (2, "")
    assert "key" in result.stderr


def test_a_trace_without_text_is_left_out_and_counted(run_judge):
    span = {"traceId": "ab" * 16, "spanId": "cd" * 8, "name": "chat", "attributes": []}
    traces = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})
    result = run_judge([CHECK_JUDGE], "--json", traces=traces)
    assert parse_outcomes(result) == []
    assert "Left out 1 conversation" in result.stderr


def test_model_override_warns_that_validation_is_invalid(run_judge, provider):
    validated = MODEL_JUDGE.with_provider_settings(provider.build_settings(), RedactionRules())
    validated = validated.replace(validation=ValidationReport(fingerprint=validated.fingerprint))
    assert "validation" not in run_judge([validated], *provider.build_cli_options()).stderr
    assert (
        "another model, so its validation"
        in run_judge([validated], *provider.build_cli_options(), "--model", "other").stderr
    )


def test_judge_stored_with_an_older_detector_runs_without_its_validation(run_judge, provider):
    stored, _ = read_judges(read_sample("judges.json"), "judges.json")
    assert stored.held_out
    assert stored.redaction.detector < DETECTOR_VERSION
    terms = VERSION_1_DIRECTORY / "redaction-lists.json"
    result = run_judge([stored], *provider.build_cli_options(), "--terms", terms, "--json")
    assert (result.exit_code, len(parse_outcomes(result))) == (0, 2)
    assert "other redaction" in result.stderr


def test_judge_validated_with_redaction_lists_requires_terms(run_judge, provider, tmp_path):
    rules = RedactionRules().hiding("Gladly")
    listed = [MODEL_JUDGE.with_redaction(rules)]
    refused = run_judge(listed, *provider.build_cli_options())
    assert (refused.exit_code, provider.requests) == (2, [])
    assert "--terms" in refused.stderr
    (tmp_path / "lists.json").write_text(rules.lists.to_json())
    assert run_judge(listed, *provider.build_cli_options(), "--terms", tmp_path / "lists.json").exit_code == 0
    assert "Gladly" not in provider.sent


def test_judge_file_cannot_redirect_the_key_or_disable_redaction(run_judge, provider, monkeypatch):
    with FakeProvider() as named_in_file:
        document = json.loads(JudgeFile(judges=[MODEL_JUDGE]).to_json())
        document["judges"][0] |= {"provider": "compatible", "base_url": named_in_file.url}
        document["judges"][0]["redaction"]["enabled"] = False
        monkeypatch.setenv("TRACELOUPE_API_KEY", "sk-for-my-own-server")
        assert "may not decide where a key goes" in run_judge(json.dumps(document)).stderr
        assert run_judge(json.dumps(document), *provider.build_cli_options()).exit_code == 0
        assert named_in_file.all_requests == []
    assert provider.requests[0].key == "sk-for-my-own-server"
    assert "ada@example.com" not in provider.sent


def test_standard_input_is_streamed_and_fatal_error_exits_2(provider, tmp_path):
    (tmp_path / "judges.json").write_text(JudgeFile(judges=[MODEL_JUDGE]).to_json())
    start = "from traceloupe.cli.main import main; main()"
    command = [
        sys.executable,
        "-c",
        start,
        "judge",
        tmp_path / "judges.json",
        "-",
        "--json",
        *provider.build_cli_options(),
    ]
    provider.answer = lambda request: FakeResponse.build_quota_error() if "Last" in request.user else make_verdict(True)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        print(
            *(build_trace_line(number, "Hello") for number in range(20)), sep="", end="", file=process.stdin, flush=True
        )
        assert json.loads(process.stdout.readline())["conversation_id"] == A
        print(build_trace_line(20, "Last"), end="", file=process.stdin, flush=True)
        assert process.wait(30) == 2


def test_the_demo_judges_are_the_pages_drafts_and_run(provider):
    async def build_drafts():
        return await export_draft_judges(await load_demo_project("demo-100"))

    assert DEMO_JUDGES.read_text("utf-8") == asyncio.run(build_drafts()).to_json(), "Run test-files/generate/judges.py"
    judges = read_judges(DEMO_JUDGES.read_bytes(), "demo")
    assert [(bool(judge.prompt), judge.validation) for judge in judges] == [(True, None)] * 5
    arguments = [
        str(DEMO_JUDGES),
        str(SAMPLES / "demo-100-conversations.json"),
        "--json",
        *provider.build_cli_options(),
    ]
    assert len(set(parse_outcomes(CliRunner().invoke(main, ["judge", *arguments])))) == 500
