"""A run that the user has confirmed, shown on the job bar."""

from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Iterable
from contextlib import ExitStack
from typing import Self

from traceloupe.llm.batch import Progress, run_batch
from traceloupe.llm.client import LLMClient
from traceloupe.llm.failures import CallError, FatalError
from traceloupe.ui.components.elements import render_button
from traceloupe.ui.components.runs.runtime import PageRuntime
from traceloupe.ui.framework.app import ActionableError, App
from traceloupe.ui.framework.jobs import RESUME_HINT, Job
from traceloupe.ui.framework.routes import build_href


class ConfirmedRun:
    """Do the work inside `with run:`. Cancel raises CancelledError at the block's next await."""

    def __init__(self, app: App, title: str, client: LLMClient) -> None:
        self.client = client
        self.runtime = PageRuntime(app, client)
        """For a service's `execute_` step: it applies this run's spending cap and reports to its job bar."""
        self.resume_hint = RESUME_HINT
        """The next step in the notice that an interrupted run leaves."""
        self._app = app
        self._title = title
        self._job: Job | None = None
        self._progress: Progress | None = None
        self._exit_stack = ExitStack()

    def __enter__(self) -> Self:
        self._job = self._exit_stack.enter_context(self._app.track_job(self._title, resume_hint=self.resume_hint))
        self._progress = None
        if self._app.toast and self._app.toast.tone == "bad":
            self._app.toast = None  # It would read as this run's failure.
        self.client.on_change = self._update_job
        self._update_job()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._job = None
        self._exit_stack.close()
        if error is None:
            try:
                self.client.raise_if_all_failed()
            except FatalError as fatal_error:
                error = fatal_error
        settings = render_button("Open Settings", href=build_href("settings"), small=True)
        if isinstance(error, CallError):
            raise ActionableError(f"{error} Run it again, or choose another model.", settings) from error
        if isinstance(error, FatalError):
            raise ActionableError(str(error), settings) from error

    def report_progress(self, progress: Progress) -> None:
        """For `run_batch`'s `on_progress`."""
        self._progress = progress
        self._update_job()

    def run_batch[Item, Result](
        self,
        items: Iterable[Item] | AsyncIterable[Item],
        work: Callable[[Item], Awaitable[Result]],
        *,
        ordered: bool = False,
        total: int | None = None,
        concurrency: int | None = None,
        is_error: Callable[[Result], bool] = lambda _: False,
    ) -> AsyncGenerator[Result]:
        """`run_batch`, with the provider's concurrency and with progress on the job bar."""
        return run_batch(
            items,
            work,
            concurrency=concurrency or self.client.settings.concurrency,
            ordered=ordered,
            total=total,
            is_error=is_error,
            on_progress=self.report_progress,
        )

    def _update_job(self) -> None:
        if not self._job:
            return
        progress, spent = self._progress or Progress(), self.client.spent
        parts = [self._progress, self.client.delay_status]
        if spent.calls or spent.cached:
            parts.append(str(spent))
        self._job.report_progress(
            progress.done, progress.total or 0, " · ".join(map(str, filter(None, parts))) or "Starting…"
        )
