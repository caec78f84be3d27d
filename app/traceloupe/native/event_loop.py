"""Runs a coroutine from synchronous code, in a script or a notebook."""

import asyncio
import contextlib
from collections.abc import Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any


def run_sync[T](coroutine: Coroutine[Any, Any, T]) -> T:
    """Like `asyncio.run`, but also works in a thread with a running loop. An interrupt cancels `coroutine`."""
    return _run_in_thread(coroutine) if _has_running_loop() else asyncio.run(coroutine)


def _has_running_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _run_in_thread[T](coroutine: Coroutine[Any, Any, T]) -> T:
    started: Future[asyncio.Task[T]] = Future()

    async def run() -> T:
        task = asyncio.create_task(coroutine)
        started.set_result(task)
        return await task

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(asyncio.run, run())
        try:
            return future.result()
        except KeyboardInterrupt:
            task = started.result()
            with contextlib.suppress(RuntimeError):  # The loop has already closed.
                task.get_loop().call_soon_threadsafe(task.cancel)
            raise
