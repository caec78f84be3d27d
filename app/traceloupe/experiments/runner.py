"""Runs an experiment: calls the target for each row, and scores the output with each evaluator."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from traceloupe.datasets.examples import Dataset
from traceloupe.errors import InputError
from traceloupe.experiments.evaluators.base import Evaluator
from traceloupe.experiments.runs import Row, RowError, Run, Score
from traceloupe.experiments.settings import DEFAULT_CONCURRENCY, DEFAULT_TIMEOUT
from traceloupe.experiments.targets import Target
from traceloupe.judges.checks import CheckError
from traceloupe.llm.batch import Progress, run_batch
from traceloupe.llm.failures import CallError

if TYPE_CHECKING:
    from traceloupe.experiments.extraction.trace_join import TraceJoin

# Rows that wait for their trace use neither the target nor a model, so they get additional concurrency.
_TRACE_JOIN_CONCURRENCY = 32
_YIELD_INTERVAL_SECONDS = 0.03


@dataclass
class Experiment:
    """With no target, the rows' own outputs are scored."""

    target: Target | None
    evaluators: Sequence[Evaluator]
    traces: TraceJoin | None = None
    max_concurrency: int = DEFAULT_CONCURRENCY
    timeout: float = DEFAULT_TIMEOUT
    """Seconds allowed for the target's answer, and for an evaluator that calls no model."""
    clock: Callable[[], float] = time.monotonic

    def __post_init__(self) -> None:
        names = [evaluator.metric.name for evaluator in self.evaluators]
        if duplicate_name := next((name for name in names if names.count(name) > 1), None):
            raise InputError(f"Two evaluators are called “{duplicate_name}”. Rename one, or leave it out.")
        if self.max_concurrency < 1 or not self.timeout > 0:
            raise InputError(
                f"max_concurrency and timeout must be above zero, got {self.max_concurrency} and {self.timeout}."
            )

    def create_run(self, dataset: Dataset, rows: Sequence[Row], **fields: Any) -> Run:
        """Return the record of a new run. `fields` has `id`, `created_at`, and optionally `name` and `label`."""
        return Run(
            **fields | {"name": fields.get("name") or f"{dataset.name} {fields['created_at']:%Y-%m-%d %H:%M}"},
            target=self.target.description if self.target else "",
            fingerprint=self.target.fingerprint if self.target else "",
            dataset_name=dataset.name,
            dataset_version=dataset.version or None,
            metrics=tuple(evaluator.metric for evaluator in self.evaluators),
            repetitions=max((row.repetition for row in rows), default=0) + 1,
            size=len(rows),
        )

    def has_work(self, row: Row) -> bool:
        return self._needs_output(row) or any(row.needs(evaluator.metric.name) for evaluator in self.evaluators)

    async def run(
        self,
        rows: list[Row],
        on_row: Callable[[int, Row], object] = lambda index, row: None,
        on_progress: Callable[[Progress], object] = lambda progress: None,
    ) -> None:
        """Complete `rows` in place. To cancel, cancel the task; to resume, pass the same rows again.

        `on_row` is called after every change, so that no paid result is lost.
        """
        target_semaphore, scoring_semaphore = (
            asyncio.Semaphore(self.max_concurrency),
            asyncio.Semaphore(self.max_concurrency),
        )
        yielded_at = self.clock()

        def update_row(index: int, row: Row) -> Row:
            rows[index] = row
            on_row(index, row)
            return row

        async def process_row(index: int) -> Row:
            nonlocal yielded_at
            row = rows[index]
            if self.target and self._needs_output(row):
                row = update_row(index, await self._call_target(self.target, row, target_semaphore))
            async with scoring_semaphore:
                for evaluator in self.evaluators:
                    if row.needs(evaluator.metric.name):
                        row = update_row(index, row.with_scores([await score_row(evaluator, row, self.timeout)]))
            if (
                self.clock() - yielded_at > _YIELD_INTERVAL_SECONDS
            ):  # Code evaluators never await, and the page must still render.
                yielded_at = self.clock()
                await asyncio.sleep(0.001)
            return row

        stage_count = bool(self.target) + any(evaluator.list_calls for evaluator in self.evaluators)
        batch = run_batch(
            [index for index, row in enumerate(rows) if self.has_work(row)],
            process_row,
            concurrency=self.max_concurrency * max(stage_count, 1) + (_TRACE_JOIN_CONCURRENCY if self.traces else 0),
            is_error=lambda row: row.has_error,
            on_progress=on_progress,
        )
        async with aclosing(batch):
            async for _ in batch:
                pass

    def _needs_output(self, row: Row) -> bool:
        return self.target is not None and (row.waiting or row.error is not None)

    async def _call_target(self, target: Target, row: Row, semaphore: asyncio.Semaphore) -> Row:
        row = row.replace(waiting=False, error=None, output=None, steps=(), scores=())
        try:
            async with semaphore:
                started_at = self.clock()
                answer = await _run_with_timeout(self.timeout, target.answer(row))
            trace_ids = (answer.trace_id,) if answer.trace_id else ()
            row = row.replace(duration=round(self.clock() - started_at, 4), trace_ids=trace_ids)
            row = row.replace(request_redacted=answer.request_redacted, steps=tuple(answer.steps))
            answered_row = row.replace(
                output=answer.output, context=tuple(answer.context or ()), found_nothing=answer.context == []
            )
            if self.traces:
                answered_row = await self.traces.join(answered_row)
        except (RowError, CallError) as error:
            return row.replace(error=target.secrets.mask_error(str(error)))
        fields = ("output", "context", "steps", *(["input"] if answered_row.input is not row.input else []))
        return answered_row.replace(
            **{field: target.secrets.mask_value(getattr(answered_row, field)) for field in fields}
        )


async def score_row(evaluator: Evaluator, row: Row, timeout: float = DEFAULT_TIMEOUT) -> Score:
    """Score `row`. This is the only function that converts an evaluator's exception to a score with an error."""
    if not (score := evaluator.check_preconditions(row)):
        try:
            # A model call has the client's own timeout, which excludes the wait for a rate limit.
            score = await (
                evaluator.score(row) if evaluator.list_calls else _run_with_timeout(timeout, evaluator.score(row))
            )
        except (RowError, CallError, CheckError) as error:
            score = Score(error=str(error))
    return score.replace(evaluator=evaluator.metric.name)


async def _run_with_timeout(timeout: float, awaitable: Awaitable[Any]) -> Any:
    try:
        async with asyncio.timeout(timeout):
            return await awaitable
    except TimeoutError:
        raise RowError(f"No answer within {timeout:g} seconds.") from None
