"""Runs an async function over many items with bounded concurrency, in constant memory."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Iterable, Sized
from dataclasses import dataclass

from traceloupe.formatting import format_count, format_duration

# How many results, per worker, may wait for an earlier one or for the consumer before new work is held back.
_BACKLOG_PER_WORKER = 16


@dataclass(frozen=True)
class Progress:
    done: int = 0
    """Finished items, errors included."""
    errors: int = 0
    total: int | None = None
    elapsed: float = 0
    seconds_left: float | None = None

    def __str__(self) -> str:
        parts = [f"{self.done:,} done" if self.total is None else f"{self.done:,} of {self.total:,}"]
        if self.errors:
            parts.append(format_count(self.errors, "error"))
        if self.seconds_left:
            parts.append(f"about {format_duration(max(1, self.seconds_left))} left")
        return " · ".join(parts)


class _ProgressTracker:
    def __init__(self, total: int | None, concurrency: int, clock: Callable[[], float]) -> None:
        self._total = total
        self._concurrency = concurrency
        self._clock = clock
        self._started = clock()
        self._done = self._errors = 0
        self._mean_seconds = 0.0

    def record_result(self, seconds: float, failed: bool) -> Progress:
        self._done += 1
        self._errors += failed
        # A moving average, so that the cached rows at the start of a resumed run soon stop counting.
        self._mean_seconds += (seconds - self._mean_seconds) / min(self._done, 2 * self._concurrency + 8)
        seconds_left = None
        if self._total is not None:
            seconds_left = max(0, self._total - self._done) * self._mean_seconds / self._concurrency
        return Progress(self._done, self._errors, self._total, self._clock() - self._started, seconds_left)


async def run_batch[Item, Result](
    items: Iterable[Item] | AsyncIterable[Item],
    work: Callable[[Item], Awaitable[Result]],
    *,
    concurrency: int,
    ordered: bool = False,
    total: int | None = None,
    is_error: Callable[[Result], bool] = lambda _: False,
    on_progress: Callable[[Progress], object] = lambda _: None,
    clock: Callable[[], float] = time.monotonic,
) -> AsyncGenerator[Result]:
    """Yield `await work(item)` for each item, as results arrive or in the items' order.

    `work` turns a failed row into a result. Whatever it raises cancels the rest and is raised here. When `items`
    itself raises, the work already started is finished and yielded first, since it is being paid for.
    """
    if concurrency < 1:
        raise ValueError(f"concurrency must be at least 1, got {concurrency}.")
    if total is None and isinstance(items, Sized):
        total = len(items)
    tracker = _ProgressTracker(total, concurrency, clock)
    workers, backlog = asyncio.Semaphore(concurrency), asyncio.Semaphore(concurrency * _BACKLOG_PER_WORKER)
    running: set[asyncio.Task[None]] = set()
    finished: dict[int, Result] = {}
    failures: list[BaseException] = []
    changed = asyncio.Event()
    started_count = completed_count = yielded_count = 0

    async def run_item(index: int, item: Item) -> None:
        nonlocal completed_count
        start_time = clock()
        try:
            result = await work(item)
            finished[index if ordered else completed_count] = result
            completed_count += 1
            on_progress(tracker.record_result(clock() - start_time, is_error(result)))
        except (Exception, asyncio.CancelledError) as error:
            failures.append(error)
        else:
            workers.release()

    async def start_item(item: Item) -> None:
        nonlocal started_count
        await backlog.acquire()
        await workers.acquire()
        task = asyncio.create_task(run_item(started_count, item))
        started_count += 1
        running.add(task)
        task.add_done_callback(on_task_done)

    async def schedule_items() -> None:
        if isinstance(items, AsyncIterable):
            async for item in items:
                await start_item(item)
        else:
            for item in items:
                await start_item(item)

    def on_task_done(task: asyncio.Task[None]) -> None:
        running.discard(task)
        changed.set()

    feeder = asyncio.create_task(schedule_items())
    running.add(feeder)
    feeder.add_done_callback(on_task_done)
    try:
        while True:
            changed.clear()
            if yielded_count in finished:
                yield finished.pop(yielded_count)
                yielded_count += 1
                backlog.release()
            elif failures:
                raise failures[0]
            elif running:
                await changed.wait()
            else:
                feeder.result()
                return
    finally:
        for task in running:
            task.cancel()
        await asyncio.gather(feeder, *running, return_exceptions=True)
