"""Cancels a long run on a signal, so that it can save its finished work."""

import asyncio
import contextlib
import signal
from collections.abc import Awaitable


def run_until_stopped[T](work: Awaitable[T]) -> T:
    """SIGINT, SIGTERM (a CI timeout) or SIGHUP (a closed terminal) cancels `work`, which can still write results."""

    async def run() -> T:
        if task := asyncio.current_task():
            with contextlib.suppress(NotImplementedError, RuntimeError):  # Windows; or not the main thread
                asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
                if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it
                    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, task.cancel)
        return await work

    try:
        return asyncio.run(run())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None
