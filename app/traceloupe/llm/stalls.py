"""Detects a server that accepts requests and does not respond."""

import asyncio
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager


class StallMonitor:
    """Calls `on_stall` every `interval` seconds while requests are in flight and no response arrives."""

    def __init__(self, interval: float) -> None:
        self.on_stall: Callable[[], None] = lambda: None
        self.stalled_seconds: float | None = None
        """The time without a response, as of the last `on_stall`. None when the server is not stalled."""
        self._interval = interval
        self._in_flight_count = 0
        self._unanswered_since: float | None = None
        self._timer: asyncio.TimerHandle | None = None

    @contextmanager
    def track_request(self) -> Generator[None]:
        """Wrap one HTTP exchange. Leaving the block without an exception counts as a response."""
        self._in_flight_count += 1
        self._start_timer()
        try:
            yield
            self._unanswered_since = self.stalled_seconds = None
            self._stop_timer()
        finally:
            self._in_flight_count -= 1
            if self._in_flight_count:
                self._start_timer()
            else:
                self._stop_timer()

    def _start_timer(self) -> None:
        if self._timer is None:
            now = time.monotonic()
            # The time without a response carries over from requests that timed out.
            since = self._unanswered_since = self._unanswered_since or now
            delay = self._interval - (now - since) % self._interval
            self._timer = asyncio.get_running_loop().call_later(delay, self._report_stall, since)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _report_stall(self, since: float) -> None:
        self.stalled_seconds = time.monotonic() - since
        self._timer = asyncio.get_running_loop().call_later(self._interval, self._report_stall, since)
        self.on_stall()
