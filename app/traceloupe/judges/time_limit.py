"""A CPU time limit that interrupts catastrophic regex backtracking."""

import signal
import sys
import threading
from collections.abc import Generator
from contextlib import contextmanager


@contextmanager
def limit_cpu_time(seconds: float) -> Generator[None]:
    """Raise `TimeoutError` in the block after `seconds` of CPU time.

    Only a signal interrupts a regular expression, so the limit applies only in the main thread of a Unix process. The
    page has no signals, and terminates a worker instead.
    """
    if sys.platform in ("win32", "emscripten") or threading.current_thread() is not threading.main_thread():
        yield
        return

    def raise_timeout(*_: object) -> None:
        raise TimeoutError

    previous_handler = signal.signal(signal.SIGVTALRM, raise_timeout)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous_handler)
