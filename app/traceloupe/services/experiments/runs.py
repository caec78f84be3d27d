"""The two steps of an experiment: `plan_run` validates and sends nothing, and `execute_run` sends."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, aclosing, nullcontext, suppress
from dataclasses import dataclass
from typing import Any, Protocol

from traceloupe.datasets.examples import Dataset
from traceloupe.errors import InputError
from traceloupe.experiments.json_values import MAX_NESTING, exceeds_nesting_limit
from traceloupe.experiments.rows import build_output_rows, build_pending_rows, merge_completed_rows, repeat_rows
from traceloupe.experiments.runner import Experiment
from traceloupe.experiments.runs import Metric, Row, RowError, Run
from traceloupe.experiments.settings import Endpoint
from traceloupe.experiments.targets.http import IGNORED_CONTEXT_WARNING, get_api_key
from traceloupe.experiments.targets.prompt import PromptTarget
from traceloupe.experiments.user_code import UserCode
from traceloupe.experiments.worker_executor import WorkerExecutor, WorkerTask
from traceloupe.llm.batch import Progress
from traceloupe.llm.calls import Call, Message
from traceloupe.llm.client import LLMClient
from traceloupe.services.experiments.assembly import open_assembly
from traceloupe.services.experiments.config import RunConfig
from traceloupe.services.runtime import Runtime

type ProgressCallback = Callable[[Progress], object]

_SAMPLE_SIZE = 40
_PROGRESS_INTERVAL = 0.3
_PENDING_OUTPUT = "(what the target will answer)"


class RunStore(Protocol):
    """Persists a run as it progresses, so that an interrupted one can be resumed."""

    def start_run(self, run: Run, rows: Sequence[Row]) -> None: ...

    def save_row(self, index: int, row: Row) -> None: ...

    def save_metric(self, metric: Metric) -> None: ...


@dataclass
class RunPlan:
    config: RunConfig
    run: Run
    rows: list[Row]
    """`execute_run` updates them in place, so the finished ones are here after an exception too."""
    experiment: Experiment
    """For estimates only: its LLM clients are closed."""
    worker_tasks: list[WorkerTask]
    warnings: list[str]

    @property
    def programs(self) -> list[UserCode]:
        """The code that needs the user's consent before it runs."""
        return [code for task in self.worker_tasks if (code := task.code)]

    @property
    def has_results(self) -> bool:
        return any(row.scores or (self.config.target is not None and not row.waiting) for row in self.rows)

    def sample_calls(self) -> tuple[list[Call[Any]], int]:
        """Return the model calls of a sample of the unfinished rows, and the estimated count for all of them."""
        pending = [row for row in self.rows if self.experiment.has_work(row)]
        sample = pending[:: len(pending) // _SAMPLE_SIZE + 1]
        calls = [call for row in sample for call in _list_calls(self.experiment, row)]
        return calls, round(len(calls) * len(pending) / max(len(sample), 1))


async def plan_run(runtime: Runtime, config: RunConfig) -> RunPlan:
    rows = _select_rows(config)
    async with open_assembly(runtime, config, rows) as assembly:
        if config.target is None and not assembly.metrics:
            raise InputError(
                "No evaluator applies: the rows have no reference, and no model is set up. "
                "Give a provider, --judges, --check or --evaluators."
                if config.add_default_evaluators
                else "There is no target and no evaluator. Choose at least one evaluator to score these outputs with."
            )
    name = config.name or (config.resume[0].name if config.resume else "")
    fields = {"id": runtime.generate_id(), "created_at": runtime.now(), "name": name, "label": config.label}
    run = assembly.experiment.create_run(config.dataset, rows, **fields).replace(metrics=assembly.metrics)
    if config.resume:
        run, rows = _resume_run(run, rows, *config.resume)
    return RunPlan(config, run, rows, assembly.experiment, assembly.worker_tasks, _list_warnings(config))


async def execute_run(
    runtime: Runtime,
    plan: RunPlan,
    *,
    store: RunStore | None = None,
    executor: WorkerExecutor | None = None,
    open_progress: Callable[[LLMClient], AbstractContextManager[ProgressCallback]] | None = None,
) -> None:
    """Complete `plan.rows`. `executor` runs `plan.worker_tasks`. `open_progress` gets the client whose cost to show."""
    async with open_assembly(runtime, plan.config, plan.rows) as assembly:
        assembly.require_model()
        if store:
            store.start_run(plan.run, plan.rows)
        client = assembly.client if assembly.uses_client else assembly.judge_client
        with open_progress(client) if open_progress else nullcontext(_ignore) as on_progress:
            await assembly.experiment.run(plan.rows, store.save_row if store else _ignore, on_progress)
            for task in plan.worker_tasks:
                if executor is None:
                    raise ValueError(f"The evaluator “{task.metric.name}” needs an `executor`.")
                await _score_in_worker(executor, task, plan.rows, store, on_progress)
    if assembly.experiment.traces:
        assembly.experiment.traces.extractors.require_all_matched()


def _ignore(*_: object) -> None:
    pass


def _select_rows(config: RunConfig) -> list[Row]:
    if config.rows is None:
        dataset = _select_split(config.dataset, config.split) if config.split else config.dataset
        rows = build_pending_rows(dataset) if config.target is not None else build_output_rows(dataset)
    elif config.split:
        raise InputError("`split` selects examples of a dataset, and these rows are not one. Leave it out.")
    else:
        rows = list(config.rows)
    for row in rows:
        for field in ("input", "output", "reference", "context", "metadata"):
            if exceeds_nesting_limit(getattr(row, field)):
                raise InputError(
                    f"The {field} of example “{row.example_id}” is nested more than {MAX_NESTING} levels deep, "
                    "the limit for a run. Flatten it, or leave the example out."
                )
    return repeat_rows(rows, config.repetitions)


def _select_split(dataset: Dataset, split: str) -> Dataset:
    if examples := tuple(example for example in dataset.examples if split in example.splits):
        return dataset.replace(examples=examples)
    names = ", ".join(sorted({name for example in dataset.examples for name in example.splits})) or "none"
    raise InputError(f"“{dataset.name}” has no split “{split}”. Its splits are: {names}.")


def _resume_run(run: Run, rows: list[Row], previous: Run, previous_rows: Sequence[Row]) -> tuple[Run, list[Row]]:
    """Take over the finished rows of `previous`, except the scores of evaluators that have changed since."""
    if previous.fingerprint != run.fingerprint:
        raise InputError(
            f"“{previous.name}” comes from another target ({previous.target or 'existing outputs'}, with its settings "
            "then), so its rows cannot be mixed with this run's. Go back to that target, or start a new run."
        )
    previous_metrics = {(metric.name, metric.version): metric for metric in previous.metrics}
    run = run.replace(
        id=previous.id,
        created_at=previous.created_at,
        label=run.label or previous.label,
        metrics=tuple(previous_metrics.get((metric.name, metric.version), metric) for metric in run.metrics),
        setup=previous.setup,
    )
    return run, merge_completed_rows([row.replace(scores=()) for row in rows], previous, previous_rows, run)


def _list_warnings(config: RunConfig) -> list[str]:
    is_genkit = isinstance(config.target, Endpoint) and config.target.protocol == "genkit"
    is_ignored = is_genkit and config.auth and config.auth != {"auth": {"apiKey": get_api_key(config.auth)}}
    return [IGNORED_CONTEXT_WARNING] if is_ignored else []


def _list_calls(experiment: Experiment, row: Row) -> list[Call[Any]]:
    calls = []
    with suppress(RowError):  # It becomes this row's error at execution, and costs nothing.
        if experiment.target and (row.waiting or row.error):
            if isinstance(experiment.target, PromptTarget):
                calls = [experiment.target.build_call(row)]
                row = row.replace(steps=experiment.target.serialize_steps(row, Message("assistant", _PENDING_OUTPUT)))
            row = row.replace(
                waiting=False, error=None, output=_PENDING_OUTPUT, context=row.context or (_PENDING_OUTPUT,)
            )
        for evaluator in experiment.evaluators:
            if evaluator.list_calls and row.needs(evaluator.metric.name) and not evaluator.check_preconditions(row):
                calls += evaluator.list_calls(row)
    return calls


async def _score_in_worker(
    executor: WorkerExecutor, task: WorkerTask, rows: list[Row], store: RunStore | None, on_progress: ProgressCallback
) -> None:
    indexes = [index for index, row in enumerate(rows) if row.needs(task.metric.name)]
    done_count, reported_at = 0, 0.0
    on_progress(Progress(total=len(indexes)))
    scores = executor.score(task, [rows[index] for index in indexes], store.save_metric if store else _ignore)
    async with aclosing(scores):
        async for score in scores:
            index = indexes[done_count]
            rows[index] = rows[index].with_scores([score])
            if store:
                store.save_row(index, rows[index])
            done_count += 1
            if time.monotonic() - reported_at > _PROGRESS_INTERVAL:
                reported_at = time.monotonic()
                on_progress(Progress(done_count, total=len(indexes)))
