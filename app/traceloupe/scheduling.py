"""Cooperative scheduling for long loops, so that the page can paint and handle input meanwhile."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable

SLICE_SECONDS = 0.025
BACKGROUND_SLICE_SECONDS = 0.004
"""The time slice for background work, which delays a key press by at most this long."""


async def iter_cooperatively[T](items: Iterable[T], slice_seconds: float = SLICE_SECONDS) -> AsyncIterator[T]:
    """Yield `items`, and yield to the event loop whenever producing and consuming them has taken `slice_seconds`."""
    slice_start = time.monotonic()
    for item in items:
        yield item
        if time.monotonic() - slice_start > slice_seconds:
            await asyncio.sleep(0)
            slice_start = time.monotonic()
