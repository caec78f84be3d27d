import asyncio
import json

import pytest

from tests.support.host import MemoryHost, open_project
from traceloupe.datasets.examples import Dataset
from traceloupe.datasets.repository import DATASETS, VERSIONS, DatasetRepository
from traceloupe.errors import InputError
from traceloupe.review.editing import EditMetadata
from traceloupe.review.labels import LABELS, Label
from traceloupe.services import regression
from traceloupe.traces.conversation import Step
from traceloupe.traces.identity import build_conversation
from traceloupe.traces.paths import read_paths

FAILED = build_conversation(
    "failed",
    [Step("user", "Hi"), Step("assistant", "Hello"), Step("user", "Help"), Step("tool", name="refund", input="{}")],
)
OTHER = build_conversation("other", [Step("user", "Help"), Step("tool", name="escalate", input='{"why": "x"}')])


async def create_project(*conversations):
    project = await open_project(host := MemoryHost())
    await project.conversations.add(conversations)
    return project, host.now()


async def save_set(project, now, conversation_id="failed"):
    plan = await regression.plan_regression_set(project, [conversation_id], "set", "history")
    regression.save_regression_set(project, plan, now)
    return DatasetRepository(project[DATASETS], project[VERSIONS]).load("set")


def test_an_unmarked_failure_is_left_out_until_its_step_is_marked():
    async def run():
        project, now = await create_project(FAILED)
        project[LABELS].put("failed", Label(verdict="fail"))
        plan = await regression.plan_regression_set(project, ["failed"], "set", "history")
        assert (plan.examples, plan.unmarked_ids) == ([], ["failed"])
        regression.mark_failing_steps(project, {"failed": 1}, EditMetadata("", now, "filter"))
        [example] = (await save_set(project, now)).examples
        assert example.input["messages"] == [{"role": "user", "content": "Hi"}]

    asyncio.run(run())


def test_recorded_tools_and_parameters_become_part_of_the_input(tmp_path):
    tool = {"name": "refund", "description": "Refunds.", "parameters": {"type": "object", "properties": {}}}
    record = {"messages": [{"role": "user", "content": "Hi"}], "tools": [tool], "temperature": 0.2}
    (tmp_path / "trace.json").write_text(json.dumps(record))
    [conversation] = read_paths([tmp_path / "trace.json"])

    async def run():
        project, now = await create_project(conversation)
        assert await regression.choose_input_form(project, [conversation.id]) == "history"
        [example] = (await save_set(project, now, conversation.id)).examples
        assert example.input == {
            "messages": record["messages"],
            "tools": [{"type": "function", "function": tool}],
            "config": {"temperature": 0.2},
        }
        assert regression.list_inferred_tools(Dataset(name="set", examples=(example,))) == []

    asyncio.run(run())


def test_tools_are_inferred_from_the_whole_file_and_their_edits_are_kept():
    async def run():
        project, now = await create_project(FAILED, OTHER)
        project[LABELS].put("failed", Label(verdict="fail", first_failure=3))
        tools = regression.list_inferred_tools(await save_set(project, now))
        assert [tool["name"] for tool in tools] == ["escalate", "refund"]
        edited = [tools[1] | {"description": "Refunds an order."}]
        regression.replace_inferred_tools(project, "set", edited, now)
        assert regression.list_inferred_tools(await save_set(project, now)) == edited

    asyncio.run(run())


@pytest.mark.parametrize("definitions", [{}, [{"description": "No name."}], ["refund"]])
def test_malformed_tool_definitions_are_refused(definitions):
    async def run():
        project, now = await create_project(OTHER)
        await save_set(project, now, "other")
        with pytest.raises(InputError):
            regression.replace_inferred_tools(project, "set", definitions, now)

    asyncio.run(run())
