import json
import signal
import subprocess
import sys
import threading
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from tests.support.provider import FakeProvider, FakeResponse
from tests.support.retrieval import QUESTIONS, serve_endpoint, serve_retrieval_app
from traceloupe.cli.main import main


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def app(tmp_path):
    with serve_retrieval_app(tmp_path / "traces") as url:
        yield url


def run_eval(*arguments, exit_code=0, **options):
    result = CliRunner().invoke(main, ["eval", *map(str, arguments)], catch_exceptions=False, **options)
    assert result.exit_code == exit_code, result.output
    return result


def read_result_rows(name):
    return json.loads(Path(name).read_text())["results"]


def write_fixture(name, value):
    Path(name).write_text(value if isinstance(value, str) else json.dumps(value))
    return name


def test_threshold_fails_before_fix_and_comparison_reports_improvement(app):
    common = ["--input", QUESTIONS, "--evaluators", "genkitEval/regex", "--threshold", "regex=0.9"]
    before = run_eval(
        "flow", f"{app}/answer", *common, "--output", "before.json", "--junit", "out/junit.xml", exit_code=1
    )
    assert "54%" in before.stdout and "MISSED" in before.stdout and "24 of 24" in before.stderr
    assert ElementTree.parse("out/junit.xml").getroot().get("failures") == "12"
    run_eval("flow", f"{app}/answerV2", *common, "--repetitions", 2, "--output", "after.json")
    assert len(read_result_rows("after.json")) == 48
    assert "Better, beyond noise" in run_eval("compare", "before.json", "after.json", "--fail-if-worse").stdout
    worse = json.loads(
        run_eval("compare", "after.json", "before.json", "--fail-if-worse", "--json", exit_code=1).stdout
    )
    assert (worse["metrics"][0]["verdict"], worse["metrics"][0]["examples"]) == ("worse", 24)
    assert "tidy   12    92%" in run_eval("slice", "before.json", "style").stdout


@pytest.mark.parametrize("source", ["directory", "server"])
def test_faithfulness_and_output_of_on_a_live_flow(app, source):
    write_fixture("one.json", ["Does my tent come with a warranty?"])
    with FakeProvider() as provider:
        provider.enqueue({"claims": ["c"]}, {"verdicts": [{"reason": "r", "supported": True}]})
        traces = [
            "--traces",
            "traces" if source == "directory" else app,
            "--extractors",
            "{context: {outputOf: 'pickArticle'}}",
        ]
        result = run_eval(
            "flow",
            f"{app}/answerV2",
            "--input",
            "one.json",
            "-e",
            "faithfulness",
            "--json",
            *traces,
            *provider.build_cli_options(),
        )
    (row,) = json.loads(result.stdout)["results"]
    assert row["context"] == [row["output"]] and row["metrics"][0]["score"] == 1
    assert "3 year warranty" in provider.requests[1].user


def test_batch_then_extract_then_run(app):
    write_fixture("other.json", ["A question from another batch"])
    run_eval("batch", f"{app}/answerV2", "other.json", "--label", "other")
    run_eval("batch", f"{app}/answerV2", QUESTIONS, "--label", "nightly")
    run_eval("extract", "traces", "--label", "nightly", "--output", "rows.json")
    rows = json.loads(Path("rows.json").read_text())
    assert len(rows) == 24 and rows[0]["testCaseId"] == "return-window" and "30 days" in rows[0]["context"][0]
    run_eval("run", "rows.json", "-e", "regex", "--threshold", "0.9")
    run_eval("run", "-", "-e", "regex", "--threshold", "0.9", input=run_eval("extract", "--label", "nightly").stdout)
    assert "nightly, other" in run_eval("extract", "traces", "--label", "weekly", exit_code=2).stderr


def test_extracted_rows_are_scored_as_written_and_exported_redacted():
    write_fixture(
        "chat.json",
        [{"messages": [{"role": "user", "content": "Who?"}, {"role": "assistant", "content": "ada@example.com"}]}],
    )
    rows = run_eval("extract", "chat.json").stdout
    check = ["--check", '{"name": "has mail", "kind": "regex", "value": "@example"}']
    result = run_eval("run", "-", *check, "--output", "out.json", "--junit", "out.xml", input=rows)
    assert read_result_rows("out.json")[0]["metrics"][0]["status"] == "PASS"
    assert "ada@" not in result.output + Path("out.json").read_text() + Path("out.xml").read_text()
    assert "--whole" in run_eval("run", "out.json", *check, exit_code=2).stderr
    run_eval("run", "-", *check, "--output", "whole.json", "--whole", input=rows)
    run_eval("run", "whole.json", *check, "--threshold", "has mail=1")


def test_headers_and_auth_context_are_sent_and_never_saved():
    received = []

    def handle_request(body, headers):
        received.append((body["context"], headers["X-Api-Key"]))
        return {"result": "fine"} if body["data"] == "a" else (403, {"message": f"{received[-1]} may not"})

    with serve_endpoint(handle_request) as url:
        secrets = ["--context", '{"auth": {"uid": "customer-77"}}', "-H", "X-Api-Key: open-sesame"]
        result = run_eval(
            "flow",
            f"{url}/f?key=in-the-query",
            "--input",
            write_fixture("in.json", ["a", "b"]),
            *secrets,
            "-o",
            "out.json",
            "--no-redact",
        )
    assert "only auth.apiKey reaches it" in result.stderr
    assert received[0] == ({"auth": {"uid": "customer-77"}}, "open-sesame")
    assert [row.get("error", "")[:8] for row in read_result_rows("out.json")] == ["", "HTTP 403"]
    assert not any(
        secret in Path("out.json").read_text() + result.output for secret in ("customer-77", "sesame", "in-the-query")
    )


def test_a_function_with_evaluators_from_a_file_and_an_entry_point(tmp_path):
    write_fixture("shouting.py", "def shout(text):\n    return text.upper()\n")
    write_fixture("my_checks.py", "def _size(text): return len(text)\ndef short(output): return _size(output) < 3\n")
    (tmp_path / "plug-1.dist-info").mkdir()
    write_fixture("plug-1.dist-info/METADATA", "Name: plug\nVersion: 1\n")
    write_fixture("plug-1.dist-info/entry_points.txt", "[traceloupe.evaluators]\nsize = my_checks:_size\n")
    sys.path.insert(0, str(tmp_path))
    write_fixture("in.csv", "input,reference\nhi,HI\nhello,hello\n")
    run_eval("flow", "shouting.py:shout", "--input", "in.csv", "-e", "deep_equal,my_checks.py,size", "-o", "out.json")
    assert [[metric["score"] for metric in row["metrics"]] for row in read_result_rows("out.json")] == [
        [True, True, 2],
        [False, False, 5],
    ]


def test_default_evaluators_are_all_applicable_ones():
    write_fixture("rows.json", [{"input": "q", "output": "a", "reference": {"a": 1}}])
    assert "Evaluators: deep_equal\n" in run_eval("run", "rows.json").stderr
    judges = QUESTIONS.parents[1] / "demo-100-judges.json"
    with FakeProvider() as provider:
        run_eval("run", "rows.json", "--judges", judges, "-o", "out.json", *provider.build_cli_options())
    names = [metric["evaluator"].removeprefix("genkitEval/") for metric in read_result_rows("out.json")[0]["metrics"]]
    assert (
        names[:4] == ["deep_equal", "answer_relevancy_judged", "maliciousness", "answer_accuracy"] and len(names) == 9
    )


def test_a_run_that_the_provider_stops_resumes_without_paying_twice():
    write_fixture("prompt.txt", "Answer briefly: {{input}}\n")
    write_fixture("in.json", [{"input": f"q{n}", "reference": "ok"} for n in range(4)])
    with FakeProvider() as provider:
        arguments = [
            "flow",
            "prompt:prompt.txt",
            "--input",
            "in.json",
            "-e",
            "regex",
            "-o",
            "out.json",
            "--max-concurrency",
            1,
            *provider.build_cli_options(),
        ]
        provider.enqueue("ok", "ok", FakeResponse.build_quota_error())
        assert "--resume" in run_eval(*arguments, exit_code=2).stderr
        provider.answer = lambda request: "ok"
        run_eval(*arguments, "--resume", "--threshold", "1")
        assert [request.user[-2:] for request in provider.requests] == ["q0", "q1", "q2", "q2", "q3"]
        write_fixture("prompt.txt", "Answer at length: {{input}}")
        assert "another target" in run_eval(*arguments, "--resume", exit_code=2).stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_sigterm_saves_finished_rows():
    reached, released = threading.Event(), threading.Event()

    def handle_request(body, _):
        if body["data"] == "slow":
            reached.set()
            released.wait(30)
        return {"result": "x"}

    with serve_endpoint(handle_request) as url:
        start = [sys.executable, "-c", "from traceloupe.cli.main import main; main()", "eval", "flow", url]
        options = ["--input", write_fixture("in.json", ["quick", "slow"]), "-o", "out.json", "--max-concurrency", "1"]
        with subprocess.Popen([*start, *options], stderr=subprocess.DEVNULL) as process:
            assert reached.wait(30)
            process.send_signal(signal.SIGTERM)
        released.set()
    assert process.returncode == 130
    assert [row["input"] for row in read_result_rows("out.json")] == ["quick"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["{app}/nothing"], "Every row failed"),
        (["{app}/answer", "-e", "faithfulnes"], "Did you mean faithfulness"),
        (["{app}/answer", "-e", "maliciousness"], "ANTHROPIC_API_KEY"),
        (["{app}/answer", "-e", "answer_relevancy"], "answer_relevancy_judged"),
        (["{app}/answer", "--threshold", "tone=1"], "fits none"),
        (["{app}/answer", "--extractors", '{{"context": "search"}}'], "--traces"),
        (["{app}/answer", "--temperature", "0"], "does not apply"),
        (["qaFlow"], "is not a target"),
        (["missing.py:answer"], "no file missing.py"),
    ],
)
def test_a_broken_job_exits_with_2(app, arguments, message):
    assert (
        message
        in run_eval(
            "flow", *(argument.format(app=app) for argument in arguments), "--input", QUESTIONS, exit_code=2
        ).stderr
    )


@pytest.mark.parametrize("command", [["flow", "app.py:f", "--input"], ["run"], ["extract"]])
def test_an_input_is_never_overwritten(command):
    write_fixture("in.json", rows := [{"input": "a", "output": "a", "reference": "a"}])
    assert "is an input" in run_eval(*command, "in.json", "--output", "./in.json", exit_code=2).output
    assert json.loads(Path("in.json").read_text()) == rows


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        (["plain.py:f", "--context", '{"uid": "u"}'], "a parameter called “context”"),
        (["plain.py:f", "-H", "A: b"], "only to an address"),
        (["model:m", "--context", '{"uid": "u"}'], "no auth context"),
        (["URL", "--body", '{"q": {{input.context}}}', "--context", '{"uid": "u"}'], "never uses the auth context"),
        (["URL", "--evaluators", "genkitEval/jsonata"], "JMESPath"),
    ],
)
def test_unsupported_option_is_rejected_before_any_call(target, cause):
    write_fixture("plain.py", "def f(text): return text")
    with serve_endpoint(lambda *_: pytest.fail("called")) as url:
        arguments = [url if argument == "URL" else argument for argument in target]
        assert cause in run_eval("flow", *arguments, "--input", write_fixture("in.json", ["a"]), exit_code=2).output


def test_what_a_function_prints_stays_out_of_the_json_and_redaction_is_announced():
    write_fixture("noisy.py", "print('loading')\ndef f(text):\n    print('asked')\n    return text")
    rows = [{"input": "to ada@example.com", "reference": r"ada@example\.com"}]
    result = run_eval(
        "flow", "noisy.py:f", "--input", write_fixture("in.json", rows), "--evaluators", "regex", "--json"
    )
    [row] = json.loads(result.stdout)["results"]
    assert (row["output"], row["reference"], row["metrics"][0]["score"]) == ("to [EMAIL_1]", "[EMAIL_1]", True)
    assert "asked" in result.stderr and "replaced in 1 row" in result.stderr


def test_row_with_error_is_not_scored_and_results_can_be_rescored():
    rows = [
        {"input": "a", "output": "a", "reference": "a", "metadata": {"error": "a kind of request"}},
        {"input": "b", "output": "b", "error": "http://localhost:3400 could not mail ada@example.com"},
    ]
    run_eval("run", write_fixture("in.json", rows), "--output", "out.json")
    first, second = read_result_rows("out.json")
    assert (first["metadata"], first["metrics"][0]["score"]) == ({"error": "a kind of request"}, True)
    assert (second["error"], second["metrics"]) == ("http://localhost:3400 could not mail [EMAIL_1]", [])
    run_eval("run", "out.json")


def test_scoring_redacted_extract_prints_warning():
    chat = write_fixture(
        "chat.json",
        [{"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "ada@example.com"}]}],
    )
    assert "ada@example.com" in run_eval("extract", chat).stdout
    run_eval("extract", chat, "--redact", "--output", "rows.json")
    assert "hold placeholders" in run_eval("run", "rows.json", "--check", '{"kind": "contains", "value": "@"}').stderr


@pytest.mark.parametrize("target", ["prompt", "prompt:"])
def test_prompt_target_without_file_reports_expected_syntax(target, tmp_path):
    path = tmp_path / "inputs.jsonl"
    path.write_text('{"input": "Hello"}\n')
    result = CliRunner().invoke(main, ["eval", "flow", target, "--input", str(path)])
    assert (result.exit_code, "prompt:FILE" in result.stderr) == (2, True)
