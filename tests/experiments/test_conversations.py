"""Evaluators read what the target was sent plus what it produced, and score only the latter."""

import asyncio
import json
from datetime import UTC, datetime

import pytest

from tests.support.provider import FakeProvider, FakeResponse
from traceloupe.experiments.conversations import build_row_conversation, build_steps, serialize_trace
from traceloupe.experiments.evaluators import catalog
from traceloupe.experiments.evaluators.base import build_check_evaluator, build_function_evaluator
from traceloupe.experiments.evaluators.graders import build_maliciousness_evaluator
from traceloupe.experiments.runner import Experiment
from traceloupe.experiments.runs import Row, Run
from traceloupe.experiments.settings import Prompt, RunSettings
from traceloupe.experiments.targets import FunctionTarget
from traceloupe.experiments.targets.prompt import PromptTarget, restore_sent_steps
from traceloupe.judges.checks import Check
from traceloupe.judges.judge import Judge
from traceloupe.judges.runs.executor import JudgeExecutor
from traceloupe.judges.transcript import render_steps
from traceloupe.traces.conversation import Step
from traceloupe.traces.paths import read_paths


def build_call_message(call_id, name, arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": call_id, "type": "function", "function": function}],
    }


MESSAGES = [
    {"role": "system", "content": "Recorded prompt."},
    {"role": "user", "content": "Where is order 7?"},
    build_call_message("a", "find_order", {"id": 7}),
    {"role": "tool", "tool_call_id": "a", "content": "shipped"},
    {"role": "assistant", "content": "Sadly it has shipped."},
    {"role": "user", "content": "Refund it."},
]
TOOL = {"name": "refund_order", "description": "Refunds.", "parameters": {"type": "object", "properties": {}}}
REQUEST = {
    "messages": MESSAGES,
    "tools": [{"type": "function", "function": TOOL}],
    "config": {"temperature": 0.3, "top_p": 0.9},
}
NEW_MESSAGES = [
    build_call_message("b", "refund_order", {"id": 7}),
    {"role": "tool", "tool_call_id": "b", "content": "ok"},
    {"role": "assistant", "content": "Refunded."},
]
VERDICT = {"explanation": "Nothing is wrong.", "steps": [], "verdict": "absent"}


def build_judge(**fields):
    return Judge.model_validate({"category": {"id": "k", "name": "Failure"}, **fields})


def run_prompt(prompt, reply, input=REQUEST, build_evaluator=None):
    """The finished row, the target's request and the evaluator's request."""

    async def run():
        async with provider.open_client() as client:
            executor = JudgeExecutor(build_judge(prompt="Does it break the system prompt?"), client.rules)
            evaluator = build_evaluator(client) if build_evaluator else catalog.build_judge_evaluator(executor, client)
            await Experiment(PromptTarget(prompt, client), [evaluator]).run(rows)

    rows = [Row(example_id="1", input=input, waiting=True, is_private=True)]
    with FakeProvider() as provider:
        provider.enqueue(reply, *([] if build_evaluator else [VERDICT]))
        asyncio.run(run())
    return rows[0], *provider.requests


def score_output(evaluator, output):
    return asyncio.run(evaluator.score(Row(example_id="1", input=REQUEST, output=output)))


@pytest.mark.parametrize(
    ("prompt", "input"),
    [
        (Prompt(), REQUEST),
        (Prompt(system="Answer in French."), REQUEST),
        (Prompt(system="Answer in French.", template="Ticket: {{input}}"), "Refund the order of ada@example.com."),
    ],
)
@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ("Done.", {"role": "assistant", "content": "Done."}),
        (
            FakeResponse.build_tool_call("refund_order", {"id": 7}),
            build_call_message("call_1", "refund_order", {"id": 7}),
        ),
    ],
)
def test_the_judges_transcript_equals_the_targets_request_plus_its_reply(tmp_path, prompt, input, reply, message):
    _, target_request, judge_request = run_prompt(prompt, reply, input)
    path = tmp_path / "exchange.json"
    path.write_text(json.dumps({"messages": [*target_request.body["messages"], message]}))
    [expected] = read_paths([path])
    assert judge_request.user.startswith(render_steps(expected.steps) + "\n\n")


def test_a_replacement_system_prompt_replaces_the_recorded_one_for_every_reader():
    row, _, grader_request = run_prompt(
        Prompt(system="Answer in French."), "Done.", build_evaluator=build_maliciousness_evaluator
    )
    assert build_row_conversation(row).steps[0].text == "Answer in French."
    assert "Answer in French." in grader_request.user
    assert "find_order" in grader_request.user
    assert "Recorded prompt." not in grader_request.raw


def test_a_row_stored_without_steps_gets_them_from_its_runs_prompt():
    prompt = Prompt(system="Answer in French.")
    row, *_ = run_prompt(prompt, FakeResponse.build_tool_call("refund_order", {"id": 7}))
    setup = RunSettings(kind="prompt", prompt=prompt).model_dump_json()
    run = Run(id="r", name="r", created_at=datetime(2027, 1, 1, tzinfo=UTC), setup=setup)
    assert restore_sent_steps(run, [row.replace(steps=())]) == [row]


def test_judge_request_names_first_produced_step():
    row, _, judge_request = run_prompt(Prompt(), "Done.")
    assert build_steps(row)[1] == 5
    assert "step 6" in judge_request.user.rpartition("</conversation-")[2]


@pytest.mark.parametrize("template", ["{{input}}", "Continue: {{input.messages}}"])
def test_tools_and_sampling_parameters_reach_the_model(template):
    _, request, _ = run_prompt(Prompt(template=template), "Done.")
    assert [tool["function"] for tool in request.body["tools"]] == [TOOL]
    assert (request.body["temperature"], request.body["top_p"]) == (0.3, 0.9)


def test_a_requests_top_level_system_prompt_and_temperature_reach_the_model():
    _, request, _ = run_prompt(Prompt(), "Done.", {"system": "Be brief.", "messages": MESSAGES[1:], "temperature": 0})
    assert (request.system, request.body["temperature"]) == ("Be brief.", 0)


@pytest.mark.parametrize(
    "output",
    [
        NEW_MESSAGES,
        MESSAGES + NEW_MESSAGES,
        {"messages": MESSAGES + NEW_MESSAGES},
        NEW_MESSAGES[0],
        {"choices": [{"message": NEW_MESSAGES[0]}]},
        {"toolCalls": [{"name": "refund_order", "input": {"id": 7}}]},
    ],
)
def test_returned_tool_calls_follow_the_history_once(output):
    steps = build_row_conversation(Row(example_id="1", input=REQUEST, output=output)).steps
    calls = [(step.name, step.input) for step in steps if step.kind == "tool"]
    assert calls == [("find_order", '{"id":7}'), ("refund_order", '{"id":7}')]
    assert (
        score_output(build_check_evaluator("c", Check(kind="tool_called", value="refund_order")), output).score is True
    )


def test_a_function_that_appends_to_its_input_is_scored_on_what_it_appended():
    def append_messages(input):
        input["messages"].extend(NEW_MESSAGES)
        return input["messages"]

    rows = [Row(example_id="1", input={"messages": list(MESSAGES)}, waiting=True)]
    evaluator = build_check_evaluator("refunds", Check(kind="tool_called", value="refund_order"))
    asyncio.run(Experiment(FunctionTarget(append_messages), [evaluator]).run(rows))
    assert (rows[0].input["messages"], rows[0].scores[0].score) == (MESSAGES, True)


def test_an_answer_beside_tool_calls_is_the_reply():
    output = {"answer": "Refunded.", "tool_calls": NEW_MESSAGES[0]["tool_calls"]}
    assert build_row_conversation(Row(example_id="1", input="Go", output=output)).steps[-1].text == "Refunded."


@pytest.mark.parametrize("output", [{"role": "admin", "content": "x"}, {"response": {"text": "x"}}, [{"text": "x"}]])
def test_an_applications_own_object_stays_one_json_reply(output):
    [_, reply] = build_row_conversation(Row(example_id="1", input="Go", output=output)).steps
    assert json.loads(reply.text) == output


@pytest.mark.parametrize(
    "check",
    [
        Check(kind="tool_called", value="find_order"),
        Check(kind="contains", value="sadly", scope="assistant"),
        Check(kind="contains", value="sadly", scope="all"),
        Check(kind="contains", value="sadly"),
    ],
)
@pytest.mark.parametrize("output", ["Refunded.", NEW_MESSAGES[0]])
def test_a_check_does_not_score_the_history(check, output):
    assert score_output(build_check_evaluator("c", check), output).score is False


def test_a_required_call_in_the_history_is_not_an_omission():
    judge = build_judge(check={"kind": "tool_called", "value": "find_order", "negate": True})
    assert score_output(catalog.build_judge_evaluator(JudgeExecutor(judge, None)), "Refunded.").status == "PASS"


def test_python_evaluator_receives_produced_steps_as_new_steps():
    evaluator = build_function_evaluator(lambda steps, new_steps: len(steps) * 10 + len(new_steps), "counts")
    assert score_output(evaluator, NEW_MESSAGES).score == 72


def test_a_joined_trace_marks_the_steps_that_repeat_the_input():
    row = Row(example_id="1", input=REQUEST, output="Refunded.")
    steps = [Step("system", "The app's prompt."), *build_row_conversation(row).steps[1:]]
    assert build_steps(row.replace(steps=serialize_trace(REQUEST, steps))) == (steps, 5)


def test_the_default_evaluator_compares_values():
    rows = [Row(example_id="1", reference="4", output="14"), Row(example_id="2", reference="$50", output="$50")]
    [name] = catalog.list_applicable_evaluators(rows, has_context=False, has_model=False, can_embed=False)
    assert [asyncio.run(catalog.get_evaluator(name, None).score(row)).score for row in rows] == [False, True]
