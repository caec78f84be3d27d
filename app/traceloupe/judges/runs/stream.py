"""Judges over a stream of conversations, outside the page."""

import asyncio
import sys
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass

from traceloupe.judges.inputs import JudgeInput
from traceloupe.judges.judge import Judge
from traceloupe.judges.runs.executor import JudgeExecutor
from traceloupe.judges.verdicts import Verdict
from traceloupe.llm.batch import Progress, run_batch
from traceloupe.llm.client import LLMClient
from traceloupe.llm.cost import UsageTotals
from traceloupe.traces.conversation import Conversation

PREFETCH_COUNT = 32


@dataclass(frozen=True)
class Judged:
    conversation: Conversation
    judge: Judge
    verdict: Verdict


async def judge_stream(
    executors: Sequence[JudgeExecutor],
    conversations: Iterable[Conversation],
    client: LLMClient,
    on_progress: Callable[[Progress], object] = lambda _: None,
    on_skip: Callable[[Conversation], object] = lambda _: None,
) -> AsyncGenerator[Judged]:
    """Yield each judge's verdict on each conversation, in order and in constant memory. Skips those without text."""

    async def iter_tasks() -> AsyncIterator[tuple[Conversation, JudgeExecutor, JudgeInput | None]]:
        async for conversation in _iter_in_thread(conversations):
            if not conversation.has_text:
                on_skip(conversation)
                continue
            for executor, judge_input in _attach_inputs(executors, conversation):
                yield conversation, executor, judge_input

    async def run_task(task: tuple[Conversation, JudgeExecutor, JudgeInput | None]) -> Judged:
        conversation, executor, judge_input = task
        return Judged(
            conversation,
            executor.judge,
            await executor.judge_conversation(conversation, client, judge_input=judge_input),
        )

    batch = run_batch(
        iter_tasks(),
        run_task,
        concurrency=client.concurrency,
        ordered=True,
        is_error=lambda judged: judged.verdict.outcome == "error",
        on_progress=on_progress,
    )
    async with aclosing(batch):
        async for judged in batch:
            yield judged


def estimate_stream(
    executors: Sequence[JudgeExecutor], conversations: Iterable[Conversation], client: LLMClient
) -> UsageTotals:
    """Return the estimated usage of `judge_stream`."""
    return client.estimate(
        executor.judge.call(judge_input.text)
        for conversation in conversations
        if conversation.has_text
        for executor, judge_input in _attach_inputs(executors, conversation)
        if judge_input and not judge_input.missing_fields
    )


def _attach_inputs(
    executors: Sequence[JudgeExecutor], conversation: Conversation
) -> Iterator[tuple[JudgeExecutor, JudgeInput | None]]:
    """Yield each executor with its input, built once per redaction and references. It is None for a code check."""
    judge_inputs: dict[object, JudgeInput] = {}
    for executor in executors:
        judge = executor.judge
        key = executor.rules, judge.kept_kinds, judge.reserved_values, judge.references
        if not judge.check and key not in judge_inputs:
            judge_inputs[key] = judge.build_input(conversation, executor.rules)
        yield executor, None if judge.check else judge_inputs[key]


async def _iter_in_thread[T](items: Iterable[T]) -> AsyncIterator[T]:
    """Prefetch `items` in a thread, so that a blocking read of standard input does not stall pending calls."""
    loop, capacity = asyncio.get_running_loop(), threading.Semaphore(PREFETCH_COUNT)
    queue: asyncio.Queue[list[T] | BaseException] = asyncio.Queue()
    stopped = threading.Event()

    def send(message: list[T] | BaseException) -> None:
        with suppress(RuntimeError):  # The run has ended, and its loop is closed.
            loop.call_soon_threadsafe(queue.put_nowait, message)

    def read(_stdin: object) -> None:
        try:
            for item in items:
                send([item])
                capacity.acquire()
                if stopped.is_set():
                    return
        except Exception as error:
            send(error)
        else:
            send([])

    # A daemon thread, so that a blocked read cannot prevent exit. It keeps a reference to standard input: otherwise
    # Python aborts at shutdown when it closes a stream that is being read.
    threading.Thread(target=read, args=[sys.stdin], daemon=True).start()
    try:
        while message := await queue.get():
            if isinstance(message, BaseException):
                raise message
            capacity.release()
            yield message[0]
    finally:
        stopped.set()
        capacity.release()
