"""Long-running tasks, displayed in the status bar with progress and a Cancel button."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from traceloupe.scheduling import SLICE_SECONDS

RESUME_HINT = "What was finished is kept. Start it again to complete it."
CHECKPOINT_INTERVAL = 0.5


@dataclass
class Job:
    id: str
    title: str
    task: asyncio.Task[Any] | None
    request_render: Callable[[], None]
    save_progress: Callable[[str], None]
    """Receives `detail`, at most once per `CHECKPOINT_INTERVAL` seconds."""
    done: float = 0
    total: float = 0
    """Zero while it is not known."""
    detail: str = ""
    _slice_start: float = field(default_factory=time.monotonic)
    _next_checkpoint: float = 0

    def report_progress(self, done: float, total: float, detail: str = "") -> None:
        self.done, self.total, self.detail = done, total, detail
        if done and (now := time.monotonic()) >= self._next_checkpoint:
            self._next_checkpoint = now + CHECKPOINT_INTERVAL
            self.save_progress(detail)
        self.request_render()

    async def report_and_yield(self, done: float, total: float, detail: str = "") -> None:
        """Report progress and yield to the event loop, at most once per `SLICE_SECONDS`.

        Cheap enough to call per item.
        """
        if time.monotonic() - self._slice_start > SLICE_SECONDS:
            self.report_progress(done, total, detail)
            await asyncio.sleep(0)
            self._slice_start = time.monotonic()
