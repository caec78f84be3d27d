"""Builds a regression set from a project's conversations: `plan_regression_set`, then `save_regression_set`."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any

from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.datasets.examples import Dataset, Example
from traceloupe.datasets.inferred_tools import get_inferred_tools
from traceloupe.datasets.regression import (
    InputForm,
    add_entity_hints,
    build_example,
    merge_saved_edits,
    needs_failing_step,
    select_input_form,
)
from traceloupe.datasets.repository import DATASETS, Version
from traceloupe.errors import InputError
from traceloupe.project.project import Project
from traceloupe.review.editing import EditMetadata, edit_labels
from traceloupe.review.labels import LABELS, Label
from traceloupe.services.datasets import DatasetChange, execute_project_change, get_repository
from traceloupe.services.judging.references import read_judged_fields
from traceloupe.traces.conversation import Step
from traceloupe.traces.request_settings import infer_tool_definitions, read_request_settings, read_tool_definitions
from traceloupe.traces.values import Json

MAX_CONVERSATIONS = 20_000
FORM_SAMPLE_SIZE = 50
INFERENCE_SAMPLE_SIZE = 200
"""How many conversations of a file are read to infer its tool definitions, besides one for each further tool."""

type AgentKey = tuple[str, str | None]
"""A file and an agent's name. Its conversations are taken to share their tools."""


@dataclass
class RegressionPlan:
    name: str
    form: InputForm
    examples: list[Example] = field(default_factory=list)
    unmarked_ids: list[str] = field(default_factory=list)
    """Left out until a first failing step is marked, since any of several turns could be the failing one."""
    without_input_count: int = 0
    """Left out because they have no input of `form`."""

    @property
    def has_inferred_tools(self) -> bool:
        return any(map(get_inferred_tools, self.examples))


def select_conversations(project: Project, conversation_ids: Sequence[str]) -> list[str]:
    """Return the ids that are loaded. Raises `InputError` for none, or for more than `MAX_CONVERSATIONS`."""
    ids = [conversation_id for conversation_id in conversation_ids if conversation_id in project.conversations.all_rows]
    if not ids:
        raise InputError("None of these conversations is loaded. Load their trace files first.")
    if len(ids) > MAX_CONVERSATIONS:
        raise InputError(f"A regression set takes up to {MAX_CONVERSATIONS:,} conversations. Filter the queue first.")
    return ids


async def choose_input_form(project: Project, conversation_ids: Sequence[str]) -> InputForm:
    rows = project.conversations.all_rows
    # A conversation with tool calls needs the richest form, so the sample starts with those.
    sample = sorted(
        conversation_ids, key=lambda conversation_id: (not rows[conversation_id].tools, -rows[conversation_id].steps)
    )[:FORM_SAMPLE_SIZE]
    return select_input_form([conversation async for conversation in project.conversations.iter_conversations(sample)])


async def plan_regression_set(
    project: Project,
    conversation_ids: Sequence[str],
    name: str,
    form: InputForm,
    on_progress: Callable[[int, int], Awaitable[object]] | None = None,
) -> RegressionPlan:
    """Builds the examples and writes nothing."""
    plan = RegressionPlan(name.strip(), form)
    labels, categories = project[LABELS], list(project[CATEGORIES].values())
    saved = _load_examples(project, plan.name)
    inferred = await _infer_tools(project, conversation_ids) if form == "history" else {}
    done_count = 0
    async for conversation in project.conversations.iter_conversations(conversation_ids):
        label, tools = labels.get(conversation.id), inferred.get((conversation.file, conversation.agent))
        if needs_failing_step(conversation, label, form):
            plan.unmarked_ids.append(conversation.id)
        elif example := build_example(conversation, label, form, categories, tools):
            example = example.replace(metadata=read_judged_fields(project, conversation) | example.metadata)
            plan.examples.append(
                add_entity_hints(merge_saved_edits(example, saved.get(example.id)), conversation, plan.name)
            )
        else:
            plan.without_input_count += 1
        done_count += 1
        if on_progress:
            await on_progress(done_count, len(conversation_ids))
    return plan


def save_regression_set(project: Project, plan: RegressionPlan, now: datetime) -> Version | None:
    """Save `plan` as one undo step. Return None if no example changed."""
    dataset = Dataset(name=plan.name, examples=tuple(plan.examples))
    if _load_examples(project, plan.name).keys() <= {example.id for example in plan.examples}:
        dataset = dataset.replace(type="model" if plan.form == "history" else "flow")
    return execute_project_change(project, DatasetChange(dataset, "From conversations"), now)


def mark_failing_steps(project: Project, step_indexes: Mapping[str, int], signature: EditMetadata) -> None:
    """Sets `first_failure` by conversation id, as one step of undo. A label with no verdict becomes a failure."""

    def mark_step(index: int, label: Label) -> Label:
        return label.replace(first_failure=index, verdict=label.verdict or "fail")

    with project.record_change("Mark first failures"):
        for conversation_id, index in step_indexes.items():
            edit_labels(project, [conversation_id], partial(mark_step, index), signature)


def list_inferred_tools(dataset: Dataset) -> list[Json]:
    """Each inferred tool definition of the dataset, once."""
    return list(read_tool_definitions([get_inferred_tools(example) for example in dataset.examples]).values())


def replace_inferred_tools(project: Project, name: str, definitions: Any, now: datetime) -> Version | None:
    """Applies an edited copy of `list_inferred_tools`. A new tool goes to every example that has inferred tools."""
    edited = read_tool_definitions(definitions)
    if not isinstance(definitions, list) or len(edited) != len(definitions):
        raise InputError(
            "Tool definitions are a list of objects, each with a unique “name” and a JSON Schema in “parameters”."
        )
    dataset = get_repository(project).load(name)
    original = {tool["name"]: tool for tool in list_inferred_tools(dataset)}
    examples = []
    for example in dataset.examples:
        if example_tools := read_tool_definitions(get_inferred_tools(example)):
            tools = [
                {"type": "function", "function": example_tools[key] if tool == original.get(key) else tool}
                for key, tool in edited.items()
                if key in example_tools or key not in original
            ]
            examples.append(example.replace(input=example.input | {"tools": tools}))
    change = DatasetChange(Dataset(name=name, examples=tuple(examples)), "Edited tool definitions")
    return execute_project_change(project, change, now)


async def _infer_tools(project: Project, conversation_ids: Sequence[str]) -> Mapping[AgentKey, Mapping[str, Json]]:
    """Infer tools from the calls in the entire file, since a failed conversation may omit the required call."""
    rows = project.conversations.all_rows
    names: dict[AgentKey, set[str]] = {
        (rows[conversation_id].file, rows[conversation_id].agent): set() for conversation_id in conversation_ids
    }
    samples: defaultdict[AgentKey, list[str]] = defaultdict(list)
    for conversation_id in dict.fromkeys([*conversation_ids, *project.conversations.rows]):
        row = rows[conversation_id]
        if not row.tools or (key := (row.file, row.agent)) not in names:
            continue
        if len(samples[key]) < INFERENCE_SAMPLE_SIZE or not names[key].issuperset(row.tools):
            samples[key].append(conversation_id)
            names[key].update(row.tools)
    definitions = {}
    for key, sample in samples.items():
        calls: list[Step] = []
        async for conversation in project.conversations.iter_conversations(sample):
            if not read_request_settings(conversation).tools:
                calls += (step for step in conversation.steps if step.kind == "tool")
        definitions[key] = infer_tool_definitions(calls)
    return definitions


def _load_examples(project: Project, name: str) -> dict[str, Example]:
    examples = get_repository(project).load(name).examples if name in project[DATASETS] else ()
    return {example.id: example for example in examples}
