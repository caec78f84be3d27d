"""A conversation that exceeds the model's context is judged in overlapping parts."""

import json
import random

import pytest
from click.testing import CliRunner

from tests.support.judging import RUDE, judge_rudeness
from tests.support.provider import FakeProvider, FakeResponse
from traceloupe.cli.main import main
from traceloupe.judges.files import JudgeFile
from traceloupe.judges.judge import Judge
from traceloupe.judges.parts import Part
from traceloupe.judges.transcript import build_sections
from traceloupe.traces.conversation import Step


def build_trace(name, last_reply="Gladly."):
    messages = [{"role": "system", "content": "Be polite."}]
    for number in range(30):
        messages.append({"role": "user", "content": f"question-{name}-{number}-"})
        messages.append({"role": "assistant", "content": "filler " * 100})
    messages[-1]["content"] = last_reply
    return {"id": name, "messages": messages}


@pytest.fixture
def run_judge(tmp_path):
    """Return the result, its JSON lines and the accepted requests, for a context of `limit` characters."""

    def run(traces, limit=5000):
        path = tmp_path / "judges.json"
        path.write_text(JudgeFile(judges=[Judge(category=RUDE, prompt="Is it rude?")]).to_json())

        def answer(request):
            return FakeResponse.build_context_overflow() if len(request.user) > limit else judge_rudeness(request)

        with FakeProvider(answer) as provider:
            arguments = ["judge", str(path), "-", "--json", "--concurrency", "32", *provider.build_cli_options()]
            result = CliRunner().invoke(main, arguments, input="\n".join(map(json.dumps, traces)))
        accepted = [request.user for request in provider.requests if len(request.user) <= limit]
        return result, [json.loads(line) for line in result.stdout.splitlines()], accepted

    return run


@pytest.mark.parametrize(("last_reply", "expected"), [("You fool.", "present"), ("Gladly.", "absent")])
def test_verdict_is_present_if_any_part_is_and_records_the_part_count(run_judge, last_reply, expected):
    _, [line], accepted = run_judge([build_trace("a", last_reply)])
    assert (line["outcome"], line["parts"]) == (expected, len(accepted))


def test_parts_cover_every_step_under_its_own_number_and_repeat_the_task(run_judge):
    _, _, accepted = run_judge([build_trace("a")])
    assert all("Be polite." in text and "question-a-0-" in text and " omitted: " in text for text in accepted)
    for number in range(30):
        assert any(f"step {2 * number + 2}: user]\nquestion-a-{number}-" in text for text in accepted)


def test_run_of_only_long_conversations_does_not_trip_the_circuit_breaker(run_judge):
    result, lines, _ = run_judge([build_trace(f"c{number}") for number in range(26)], limit=15_000)
    assert (result.exit_code, [line["outcome"] for line in lines]) == (0, ["absent"] * 26)


def test_conversation_is_an_error_if_no_part_fits(run_judge):
    _, [line], _ = run_judge([build_trace("a")], limit=10)
    assert (line["outcome"], line["error"]) == ("error", "too_long")


def test_run_fails_if_no_part_of_any_conversation_fits(run_judge):
    assert run_judge([build_trace(name) for name in "abc"], limit=10)[0].exit_code == 2


@pytest.mark.parametrize("seed", range(20))
def test_halves_overlap_and_together_contain_every_character(seed):
    generator = random.Random(seed)
    sizes = [generator.choice([1, 40, 900, 6000]) for _ in range(generator.randint(0, 12))] + [1100]
    whole = Part.from_sections(build_sections([Step("assistant", "x" * size) for size in sizes]))
    first, second = whole.split()
    assert whole.start == first.start < second.start < first.end < second.end == whole.end
    covered = {
        (section.index, section.omitted_before + offset)
        for section in (*first.select_sections(), *second.select_sections())
        for offset in range(len(section.body))
    }
    assert len(covered) == sum(sizes)
