import asyncio
import json

import pytest
from click.testing import CliRunner

from tests.support.judging import RUDE, SAMPLES, judge_rudeness
from tests.support.monitoring import CHECK, DEMO_JUDGES, DEMO_TRACES, export_demo_judges, make_validated_judge
from tests.support.provider import FakeProvider, FakeResponse
from traceloupe.cli.main import main
from traceloupe.judges.files import JudgeFile
from traceloupe.judges.judge import Judge
from traceloupe.privacy.rules import RedactionRules

MODEL_JUDGE = make_validated_judge(
    Judge(category=RUDE, prompt="Is it rude?", provider="compatible", model="test-model")
)


def build_trace_line(number):
    reply = "You fool." if number % 4 == 0 else "Gladly."
    messages = [{"role": "user", "content": f"Question {number}"}, {"role": "assistant", "content": reply}]
    return json.dumps({"messages": messages, "metadata": {"customer": "ada@example.com"}}) + "\n"


TRACES = "".join(map(build_trace_line, range(40)))


@pytest.fixture
def provider():
    with FakeProvider(judge_rudeness) as provider:
        yield provider


@pytest.fixture
def run_monitor(tmp_path):
    def run(judges, *flags, traces=TRACES):
        path = tmp_path / "judges.json"
        path.write_text(JudgeFile(judges=judges).to_json())
        return CliRunner().invoke(main, ["monitor", str(path), "-", *map(str, flags)], input=traces)

    return run


def test_large_demo_runs_without_key_and_reports_its_peak_weeks(tmp_path):
    assert DEMO_JUDGES.read_text("utf-8") == asyncio.run(export_demo_judges()).to_json(), (
        "Run `python test-files/generate/validated_judge.py`."
    )
    outputs = [flag for kind in ("html", "CSV", "json") for flag in ("-o", tmp_path / "new" / f"report.{kind}")]
    flags = ["--by", "model", "--labels", SAMPLES / "demo-large-feedback.json", "--threshold", "50%", *outputs]
    result = CliRunner().invoke(main, list(map(str, ["monitor", DEMO_JUDGES, DEMO_TRACES, *flags])))
    assert result.exit_code == 0, result.output
    assert "is within the threshold of 50%" in result.stdout and "*" not in result.stdout
    [rates] = json.loads((tmp_path / "new" / "report.json").read_bytes())["categories"]
    weeks = [rate["corrected"]["value"] for rate in rates["over_time"]]
    assert len(weeks) == 8 and sorted(weeks)[-2:] == sorted(weeks[4:6])
    assert "<svg" in (tmp_path / "new" / "report.html").read_text("utf-8")
    assert len((tmp_path / "new" / "report.CSV").read_bytes().splitlines()) == 1 + 1 + 8 + 3


def test_only_sampled_conversations_are_judged_and_counted_per_judge(run_monitor, provider):
    never = CHECK.replace(check=CHECK.check.replace(value="idiot"))
    result = run_monitor([MODEL_JUDGE, never, CHECK], "--json", "--sample", 12, *provider.build_cli_options())
    assert result.exit_code == 0, result.output
    prompted, none, checked = (rates["overall"] for rates in json.loads(result.stdout)["categories"])
    assert len(provider.requests) == prompted["judged"] == 12
    assert prompted["flagged"] == checked["flagged"] > none["flagged"] == 0
    assert prompted["corrected"] and not checked["corrected"]


@pytest.mark.parametrize("override", [("--model", "other"), ("--no-redact",), ("--keep", "email")])
def test_override_invalidates_correction_and_rejects_threshold_before_any_call(run_monitor, provider, override):
    with_threshold = run_monitor([MODEL_JUDGE], "--threshold", "99%", *provider.build_cli_options(), *override)
    assert (with_threshold.exit_code, provider.requests) == (2, [])
    assert "cannot be checked" in with_threshold.stderr
    [rates] = json.loads(run_monitor([MODEL_JUDGE], "--json", *provider.build_cli_options(), *override).stdout)[
        "categories"
    ]
    assert (rates["overall"]["flagged"], rates["overall"]["corrected"]) == (10, None)
    assert "than the one that was validated" in rates["uncorrected"]


def test_exceeded_threshold_exits_1(run_monitor, provider):
    assert run_monitor([MODEL_JUDGE], "--threshold", "rudeness=10%", *provider.build_cli_options()).exit_code == 1


def test_more_errors_than_max_errors_exits_2(run_monitor, provider):
    provider.answer = lambda request: (
        FakeResponse.build_refusal() if "Question 3" in request.user else judge_rudeness(request)
    )
    broken = run_monitor([MODEL_JUDGE], "--json", *provider.build_cli_options())
    assert broken.exit_code == 2 and "Too many errors: 11 of 40" in broken.stderr
    assert json.loads(broken.stdout)["categories"][0]["error_kinds"] == {"refusal": 11}
    assert run_monitor([MODEL_JUDGE], "--max-errors", 11, *provider.build_cli_options()).exit_code == 0


def test_field_values_are_redacted_by_default(run_monitor):
    assert "[EMAIL_1]" in run_monitor([CHECK], "--by", "customer").stdout
    assert "ada@example.com" in run_monitor([CHECK], "--by", "customer", "--whole").stdout


def test_unknown_field_gives_a_warning(run_monitor):
    assert "no judged conversation has the field “costumer”" in run_monitor([CHECK], "--by", "costumer").stderr.lower()


def test_breakdown_by_field_requires_the_judges_redaction_lists(run_monitor):
    with_terms = CHECK.replace(redaction=RedactionRules().hiding("Falcon").portable)
    assert run_monitor([with_terms]).exit_code == 0
    assert "--terms" in run_monitor([with_terms], "--by", "customer").stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--threshold", "5"), "not a share"),
        (("--threshold", "Rudness=5%"), "no such judge"),
        (("--sample", "0"), "cannot be drawn"),
        (("--sample", "0.00001%"), "drew none of the 40"),
        (("--max-errors", "few"), "Write a count"),
        (("--output", "report.pdf"), "End it in .html"),
    ],
)
def test_invalid_option_exits_2_with_its_cause(run_monitor, flags, message):
    result = run_monitor([make_validated_judge()], *flags)
    assert result.exit_code == 2 and message in result.stderr


def test_a_report_never_replaces_an_input(run_monitor, tmp_path):
    result = run_monitor([CHECK], "--output", tmp_path / "judges.json")
    assert result.exit_code == 2 and "is an input" in result.stderr
