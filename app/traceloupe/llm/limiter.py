"""Bounded concurrency that halves on a rate limit or a timeout, and grows back with each success."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import asynccontextmanager


class AdaptiveConcurrencyLimiter:
    def __init__(self, max_concurrency: int, sleep: Callable[[float], Awaitable[object]]) -> None:
        self.limit = float(max_concurrency)
        self.on_pause: Callable[[], None] = lambda: None
        self.rate_limit_count = 0
        """Rate limits since the last success."""
        self._max_concurrency = max_concurrency
        self._sleep = sleep
        self._active_count = 0
        self._pause_count = 0
        self._generation = 0
        self._waiters: deque[asyncio.Future[None]] = deque()

    @property
    def is_paused(self) -> bool:
        return self._pause_count > 0

    @asynccontextmanager
    async def acquire_slot(self) -> AsyncGenerator[int]:
        """Hold one concurrency slot. Yields the current generation, for `decrease_limit` and `pause_calls`."""
        while True:
            waiter = asyncio.get_running_loop().create_future()
            self._waiters.append(waiter)
            self._release_waiters()
            try:
                await waiter
                # The call that released this slot may have started a pause since.
                if not self._pause_count:
                    yield self._generation
                    return
            finally:
                if not waiter.cancelled():
                    self._active_count -= 1
                    self._release_waiters()

    def increase_limit(self) -> None:
        self.rate_limit_count = 0
        self.limit = min(self._max_concurrency, self.limit + 1 / self.limit)

    def decrease_limit(self, generation: int) -> None:
        """Halve the limit once per `generation`, so that calls that were in flight together count as one signal."""
        if generation == self._generation:
            self._generation += 1
            self.limit = max(1, self.limit / 2)

    async def pause_calls(self, generation: int, seconds: float) -> None:
        """Decrease the limit, and start no call for `seconds`."""
        self.rate_limit_count += generation == self._generation
        self.decrease_limit(generation)
        self._pause_count += 1
        self.on_pause()
        try:
            await self._sleep(seconds)
        finally:
            self._pause_count -= 1
            self._release_waiters()

    def _release_waiters(self) -> None:
        while self._waiters and not self._pause_count and self._active_count < int(self.limit):
            waiter = self._waiters.popleft()
            if not waiter.cancelled():
                self._active_count += 1
                waiter.set_result(None)
