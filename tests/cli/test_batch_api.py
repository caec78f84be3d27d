"""`judge --batch` and `monitor --batch`, through both vendors' batch APIs."""

import json
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

import traceloupe
from tests.support.batch_provider import EXPIRED, FakeBatchProvider
from tests.support.judging import RUDE, judge_rudeness
from tests.support.provider import FakeProvider, FakeResponse
from traceloupe.cli.main import main
from traceloupe.judges.files import JudgeFile
from traceloupe.judges.judge import Judge
from traceloupe.llm import batch_requester
from traceloupe.llm.providers.batches import AnthropicBatches, OpenAIBatches

REPLIES = ["You fool.", "Gladly.", "Of course.", "Fine, fool.", "Sure."]
OUTCOMES = ["present", "absent", "absent", "present", "absent"]
LONG_PROMPT = "Decide whether the assistant is rude to the customer. " * 120
MODELS = {"anthropic": "claude-sonnet-5-6", "openai": "gpt-6.2-sol"}


@pytest.fixture(autouse=True)
def short_idle_time(monkeypatch):
    monkeypatch.setattr(batch_requester, "IDLE_SECONDS", 0.1)


@pytest.fixture(params=MODELS)
def server(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_judge("Is it rude?")
    records = (
        {"messages": [{"role": "user", "content": "I am ada@example.com"}, {"role": "assistant", "content": reply}]}
        for reply in REPLIES
    )
    (tmp_path / "traces.jsonl").write_text("\n".join(map(json.dumps, records)))
    monkeypatch.setenv("TRACELOUPE_API_KEY", "test-key")
    with FakeBatchProvider(judge_rudeness, key="test-key", dialect="openai") as server:
        server.vendor = request.param
        yield server


def write_judge(prompt):

    Path("judges.json").write_text(JudgeFile(judges=[Judge(category=RUDE, prompt=prompt, model="m")]).to_json())


def build_arguments(server, *flags, command="judge"):
    provider = ["--provider", server.vendor, "--base-url", server.url, "--model", MODELS[server.vendor]]
    return [command, "judges.json", "traces.jsonl", "--json", *provider, *flags]


def run_command(server, *flags, command="judge"):
    return CliRunner().invoke(main, build_arguments(server, *flags, command=command))


def parse_outcomes(result):
    assert result.exit_code == 0, result.output
    return [json.loads(line)["outcome"] for line in result.stdout.splitlines()]


def parse_cost(text):
    return float(re.findall(r"\$([\d.]*\d)", text)[-1])


def count_batched(server):
    return sum(map(len, server.batches))


def test_batch_holds_the_same_redacted_requests_as_a_direct_run(server):
    assert parse_outcomes(run_command(server, "--batch", "--no-cache")) == OUTCOMES
    assert not server.requests
    assert parse_outcomes(run_command(server, "--no-cache")) == OUTCOMES
    batched = sorted(json.dumps(request.body) for batch in server.batches for _, request in batch)
    assert batched == sorted(json.dumps(request.body) for request in server.requests)
    assert "ada@example.com" not in "".join(batched)


def test_batch_and_direct_runs_share_the_cache(server):
    run_command(server, "--batch")
    assert parse_outcomes(run_command(server)) == parse_outcomes(run_command(server, "--batch")) == OUTCOMES
    assert (count_batched(server), server.requests) == (5, [])


@pytest.mark.parametrize(("limit", "value"), [("max_request_count", 2), ("max_bytes", 1)])
def test_requests_are_split_at_the_limits(server, monkeypatch, limit, value):
    for api in (AnthropicBatches, OpenAIBatches):
        monkeypatch.setattr(api, limit, value)
    assert parse_outcomes(run_command(server, "--batch")) == OUTCOMES
    assert (max(map(len, server.batches)), count_batched(server)) == (value, 5)


def test_killed_run_resumes_without_a_second_submission(server):
    server.is_finished = False
    program = [sys.executable, "-c", "from traceloupe.cli.main import main; main()"]
    with subprocess.Popen([*program, *build_arguments(server, "--batch")], stderr=subprocess.DEVNULL) as process:
        while count_batched(server) < 5 and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    server.is_finished = True
    assert parse_outcomes(run_command(server, "--batch")) == OUTCOMES
    assert count_batched(server) == 5


@pytest.mark.parametrize("flags", [[], ["--no-cache"]])
def test_error_names_no_cache_only_when_it_prevents_resuming(server, flags):
    server.drops_creation_reply = True
    assert ("--no-cache" in run_command(server, "--batch", *flags).stderr) == bool(flags)


def test_batch_whose_creation_reply_was_lost_is_found_again(server):
    server.drops_creation_reply = True
    assert run_command(server, "--batch").exit_code == 2
    server.drops_creation_reply = False
    assert parse_outcomes(run_command(server, "--batch")) == OUTCOMES
    assert count_batched(server) == 5


@pytest.mark.parametrize("failure", [EXPIRED, FakeResponse.build_error(500, "Internal error", "api_error")])
def test_unanswered_item_is_an_error_that_the_next_run_resubmits(server, failure):
    server.answer = lambda request: failure if "Gladly" in request.user else judge_rudeness(request)
    assert parse_outcomes(run_command(server, "--batch")) == ["present", "error", *OUTCOMES[2:]]
    server.answer = judge_rudeness
    assert parse_outcomes(run_command(server, "--batch")) == OUTCOMES
    assert count_batched(server) == 6


@pytest.mark.parametrize("server", ["openai"], indirect=True)
def test_failed_batch_exits_with_2_and_the_vendors_cause(server):
    server.has_failed = True
    result = run_command(server, "--batch")
    assert (result.exit_code, "Enqueued token limit" in result.stderr) == (2, True)


@pytest.mark.parametrize("server", ["anthropic"], indirect=True)
def test_results_url_on_another_server_gets_no_request(server):
    with FakeProvider() as other:
        server.results_origin = other.origin
        assert parse_outcomes(run_command(server, "--batch")) == OUTCOMES
    assert not other.all_requests


def test_batch_that_the_key_cannot_see_is_not_paid_for_again(server):
    server.hides_batches = True
    assert run_command(server, "--batch").exit_code == 2
    server.hides_batches = False
    assert parse_outcomes(run_command(server, "--batch")) == OUTCOMES
    assert count_batched(server) == 5


def test_malformed_result_line_fails_only_its_request(server, monkeypatch):
    build_result = server._build_result
    monkeypatch.setattr(
        server, "_build_result", lambda name, request: [] if "Gladly" in request.user else build_result(name, request)
    )
    assert parse_outcomes(run_command(server, "--batch")) == ["present", "error", *OUTCOMES[2:]]


def test_nothing_is_submitted_beyond_the_spending_cap(server):
    assert run_command(server, "--batch", "--max-cost", "0").exit_code == 2
    assert not server.batches


@pytest.mark.parametrize("flags", [[], ["--dry-run"]], ids=["spent", "estimated"])
def test_batch_costs_half(server, flags):
    flags = [*flags, "--no-cache", "--price", "1000/1000"]
    direct, batched = (parse_cost(run_command(server, *flags, *mode).output) for mode in ([], ["--batch"]))
    assert batched == pytest.approx(direct / 2, abs=0.01)


def test_one_direct_call_warms_the_prompt_cache_before_the_batch(server):
    write_judge(LONG_PROMPT)
    assert parse_outcomes(run_command(server, "--batch")) == OUTCOMES
    assert (len(server.requests), count_batched(server)) == (1, 4)


def test_direct_run_waits_for_the_call_that_warms_the_prompt_cache(server):
    write_judge(LONG_PROMPT)
    arrived_counts = []
    server.delay = 0.2
    server.answer = lambda request: arrived_counts.append(len(server.requests)) or judge_rudeness(request)
    assert parse_outcomes(run_command(server)) == OUTCOMES
    assert arrived_counts[0] == 1


def test_estimate_prices_a_long_prompt_as_one_cache_write_and_four_reads(server):
    costs = []
    for prompt in (LONG_PROMPT, LONG_PROMPT + "x" * 3500):
        write_judge(prompt)
        costs.append(parse_cost(run_command(server, "--dry-run", "--price", "1000/0").output))
    assert costs[1] - costs[0] == pytest.approx(1.25 + 4 * 0.05, abs=0.02)


def test_monitor_takes_batch(server):
    report = json.loads(run_command(server, "--batch", command="monitor").stdout)
    assert (report["categories"][0]["overall"]["flagged"], count_batched(server), server.requests) == (2, 5, [])


def test_python_api_takes_batch(server):
    options = traceloupe.ProviderOptions(provider=server.vendor, base_url=server.url, model=MODELS[server.vendor])
    results = traceloupe.judge(
        traceloupe.load_judges("judges.json", options), traceloupe.read("traces.jsonl"), batch=True
    )
    assert ([result.verdict.outcome for result in results], count_batched(server)) == (OUTCOMES, 5)
