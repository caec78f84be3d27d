"""The synthesis steps that call a model, and resuming them from a checkpoint."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

from pydantic import JsonValue

from traceloupe.datasets.examples import Example, compute_content_id
from traceloupe.llm.batch import Progress
from traceloupe.llm.client import LLMClient
from traceloupe.llm.cost import UsageTotals
from traceloupe.privacy.rules import RedactionRules
from traceloupe.services.runtime import Runtime
from traceloupe.services.synthesis.planning import SynthesisPlan
from traceloupe.synthesis.dimensions import DimensionSpec
from traceloupe.synthesis.generator import ExampleGenerator
from traceloupe.synthesis.suggestions import build_proposal_call, build_proposed_spec
from traceloupe.synthesis.tasks import GenerationTask

type ProgressCallback = Callable[[Progress], object]


class TaskCheckpoint(Protocol):
    def load(self) -> Mapping[str, JsonValue]: ...

    def append(self, key: str, value: JsonValue) -> None: ...


def create_generator(
    plan: SynthesisPlan, existing: Iterable[Example] = (), checkpoint: TaskCheckpoint | None = None
) -> ExampleGenerator:
    """Return a generator that avoids duplicates of `existing`.

    Tasks are restored from `checkpoint`, and appended as they change.
    """
    if checkpoint is None:
        return ExampleGenerator(plan.config, plan.tasks, existing)
    stored = checkpoint.load()
    tasks = [GenerationTask.model_validate(stored.get(_get_task_key(task), task)) for task in plan.tasks]
    return ExampleGenerator(
        plan.config, tasks, existing, lambda task: checkpoint.append(_get_task_key(task), task.model_dump(mode="json"))
    )


def _get_task_key(task: GenerationTask) -> str:
    return compute_content_id(task.model_dump(mode="json", include={"number", "values", "chunk"}))


async def estimate_synthesis(
    runtime: Runtime, generator: ExampleGenerator, rules: RedactionRules | None = None
) -> UsageTotals:
    """Return the cost of one attempt at each pending task. No request is sent."""
    async with runtime.open_client(rules=rules) as client:
        return generator.estimate(client)


async def execute_synthesis(
    runtime: Runtime,
    generator: ExampleGenerator,
    rules: RedactionRules | None = None,
    limit: int | None = None,
    open_progress: Callable[[LLMClient], AbstractContextManager[ProgressCallback]] = lambda _: nullcontext(
        lambda _: None
    ),
) -> None:
    """Run the first `limit` pending tasks. `generator` keeps the finished ones after an error or a cancellation."""
    async with runtime.open_client(rules=rules) as client:
        with open_progress(client) as on_progress:
            await generator.generate(client, limit, on_progress)


async def propose_spec(runtime: Runtime, description: str, rules: RedactionRules | None = None) -> DimensionSpec:
    async with runtime.open_client(rules=rules) as client:
        return build_proposed_spec(description, (await client.ask(build_proposal_call(description))).value)
