"""Runs generation tasks: one call each, repeated while the response is rejected."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

from traceloupe.datasets.examples import Example, to_text
from traceloupe.errors import InputError
from traceloupe.formatting import truncate
from traceloupe.llm.batch import Progress, run_batch
from traceloupe.llm.calls import Call
from traceloupe.llm.client import LLMClient
from traceloupe.llm.cost import UsageTotals
from traceloupe.llm.failures import CallError, FatalError
from traceloupe.llm.prompts import PreparedCall, prepare_call
from traceloupe.privacy.rules import RedactionRules
from traceloupe.synthesis.duplicates import EmbeddingIndex, JaccardIndex, Match
from traceloupe.synthesis.prompts import Answer, build_attempt, build_batch_call, build_task_call
from traceloupe.synthesis.tasks import Attempt, GenerationConfig, GenerationTask, list_accepted_examples

MAX_ATTEMPTS = 8
PREVIEW_SIZE = 5
TASKS_PER_PASTE = 10
PASTED_MODEL_NAME = "unknown (pasted)"
JACCARD_DESCRIPTION = "wording (words and word pairs in common)"


@dataclass(frozen=True)
class GenerationReport:
    written: int
    planned: int
    rejected: int
    failed_tasks: Sequence[GenerationTask]
    """The tasks that were attempted and have no accepted example."""

    @classmethod
    def from_tasks(cls, tasks: Sequence[GenerationTask]) -> GenerationReport:
        return cls(
            written=sum(task.is_complete for task in tasks),
            planned=len(tasks),
            rejected=sum(attempt.fault is not None for task in tasks for attempt in task.attempts),
            failed_tasks=[task for task in tasks if not task.is_complete and (task.attempts or task.error)],
        )


def describe_failure(task: GenerationTask) -> str:
    return task.error or f"{len(task.attempts)} rejected, the last as {task.attempts[-1].fault}"


def prepare_manual_call(call: Call[Any], rules: RedactionRules) -> PreparedCall[Any]:
    return prepare_call(call, PASTED_MODEL_NAME, 1, rules)


class ExampleGenerator:
    """Generates examples that do not duplicate `existing`. `on_change` receives each task as it changes."""

    def __init__(
        self,
        config: GenerationConfig,
        tasks: Iterable[GenerationTask],
        existing: Iterable[Example] = (),
        on_change: Callable[[GenerationTask], object] = lambda task: None,
    ) -> None:
        self.config = config
        self.tasks = {task.number: task for task in tasks}
        self.measure = JACCARD_DESCRIPTION
        self._embeddings_failed = False
        self._on_change = on_change
        self._messages = list(dict.fromkeys(map(self._extract_message, (*existing, *self.examples))))
        self._indexed_count = 0
        self._jaccard_index = JaccardIndex()
        self._embedding_index: EmbeddingIndex | None = None

    @property
    def examples(self) -> list[Example]:
        return list_accepted_examples(self.tasks.values())

    @property
    def report(self) -> GenerationReport:
        return GenerationReport.from_tasks(list(self.tasks.values()))

    @property
    def pending_tasks(self) -> list[GenerationTask]:
        return [task for task in self.tasks.values() if not task.is_complete]

    def estimate(self, client: LLMClient) -> UsageTotals:
        """Return the cost of one attempt at each pending task."""
        tasks = self.pending_tasks
        sample = tasks[:: max(1, len(tasks) // 20)]
        return client.estimate(build_task_call(task, self.config) for task in sample).scale_by(
            len(tasks) / max(1, len(sample))
        )

    async def generate(
        self,
        client: LLMClient,
        limit: int | None = None,
        on_progress: Callable[[Progress], object] = lambda progress: None,
    ) -> list[Example]:
        """Run the pending tasks, or the first `limit` of them.

        Finished tasks are kept after an error or a cancellation.
        """
        while self._index_messages(200):
            await asyncio.sleep(0)
        if client.can_embed:
            self._embedding_index = EmbeddingIndex()
            self._embeddings_failed = False
            self.measure = f"embedding similarity ({client.settings.chosen_embedding_model}) and by wording"
            for start in range(0, len(self._messages), 256):
                texts = self._messages[start : start + 256]
                for text, vector in zip(texts, await self._embed(client, texts), strict=False):
                    self._embedding_index.add(text, vector)
        batch = run_batch(
            self.pending_tasks[:limit],
            lambda task: self._run_task(task, client),
            concurrency=client.settings.concurrency,
            is_error=lambda task: not task.is_complete,
            on_progress=on_progress,
        )
        async with aclosing(batch):
            async for _ in batch:
                pass
        return self.examples

    def add_answer(self, number: int, answer: Answer) -> GenerationTask:
        """Validate and record a pasted `answer` for the task `number`."""
        self._index_messages(len(self._messages))
        task = self.tasks[number]
        return self._record_attempt(
            task, build_attempt(answer, task, self.config, build_task_call(task, self.config), PASTED_MODEL_NAME), None
        )

    def build_manual_prompt(self, rules: RedactionRules) -> str:
        """Return a prompt for the next `TASKS_PER_PASTE` pending tasks, to copy into any chat."""
        return self._prepare_manual_batch(rules).text

    def add_manual_reply(self, reply: str, rules: RedactionRules) -> None:
        """Validate and record the `reply` to `build_manual_prompt`."""
        tasks = self.pending_tasks
        for answer in self._prepare_manual_batch(rules).parse_reply(reply).answers:
            self.add_answer(tasks[answer.task - 1].number, answer)

    def _prepare_manual_batch(self, rules: RedactionRules) -> PreparedCall[Any]:
        if not (tasks := self.pending_tasks[:TASKS_PER_PASTE]):
            raise InputError("Every planned example has been written. Plan more, or use these.")
        return prepare_manual_call(build_batch_call(tasks, self.config), rules)

    async def _run_task(self, task: GenerationTask, client: LLMClient) -> GenerationTask:
        for _ in range(MAX_ATTEMPTS):
            call = build_task_call(task, self.config)
            try:
                reply = await client.ask(call)
            except CallError as error:
                task = self._store_task(task.replace(error=error.message))
                if error.kind in ("unreadable", "cut_off", "refusal"):
                    continue
                break  # The client has already retried transient errors.
            attempt = build_attempt(reply.value, task, self.config, call, reply.model)
            vectors = [] if attempt.fault else await self._embed(client, [attempt.message])
            task = self._record_attempt(task, attempt, vectors[0] if vectors else None)
            if task.is_complete:
                break
        return task

    def _record_attempt(self, task: GenerationTask, attempt: Attempt, vector: list[float] | None) -> GenerationTask:
        # No await between the duplicate check and the index update, so concurrent duplicates cannot both pass.
        if not attempt.fault:
            attempt = attempt.replace(fault=self._find_duplicate(attempt.message, vector))
        if not attempt.fault:
            self._messages.append(attempt.message)
            self._index_messages(1)
            if self._embedding_index and vector:
                self._embedding_index.add(attempt.message, vector)
        return self._store_task(task.replace(attempts=(*task.attempts, attempt), error=None))

    def _find_duplicate(self, message: str, vector: list[float] | None) -> str | None:
        if match := self._jaccard_index.find_nearest(message):
            return _describe_duplicate(match, "wording")
        if self._embedding_index and vector and (match := self._embedding_index.find_nearest(vector)):
            return _describe_duplicate(match, "meaning")
        return None

    def _store_task(self, task: GenerationTask) -> GenerationTask:
        self.tasks[task.number] = task
        self._on_change(task)
        return task

    def _index_messages(self, count: int) -> bool:
        texts = self._messages[self._indexed_count : self._indexed_count + count]
        for text in texts:
            self._jaccard_index.add(text, text)
        self._indexed_count += len(texts)
        return bool(texts)

    async def _embed(self, client: LLMClient, texts: list[str]) -> list[list[float]]:
        """Return no vectors if embeddings are unavailable, so that a failure does not discard generated messages."""
        if not self._embedding_index or self._embeddings_failed:
            return []
        try:
            return await client.embed_texts(texts)
        except (CallError, FatalError) as error:
            self._embeddings_failed = True
            self.measure = f"{JACCARD_DESCRIPTION}, since embeddings failed: {error.message.rstrip('.')}"
            return []

    def _extract_message(self, example: Example) -> str:
        key = self.config.input_key
        return to_text(example.input.get(key, example.input) if isinstance(example.input, dict) else example.input)


def _describe_duplicate(match: Match, measure: str) -> str:
    return f"near-duplicate: {match.similarity:.0%} alike in {measure} to “{truncate(match.key, 80)}”"
