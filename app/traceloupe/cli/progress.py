"""Progress on standard error: a progress bar in a terminal, an occasional line in a log."""

import sys
from collections.abc import Callable, Generator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from time import monotonic

from traceloupe.llm.batch import Progress
from traceloupe.llm.client import LLMClient

_LOG_INTERVAL_SECONDS = 10

type Renderer = Callable[[Progress, str], None]


@contextmanager
def report_progress(title: str, client: LLMClient | None = None) -> Generator[Callable[[Progress], None]]:
    """Yield a function for `run_batch`'s `on_progress`. The last count is printed however the run ends.

    Raises FatalError at the end if every call of `client` failed, so that the command exits with status 2.
    """
    latest, is_status_logged = Progress(), False

    def format_progress(progress: Progress, status: str | None = None) -> str:
        spent = client.spent if client and (client.spent.calls or client.spent.cached) else None
        return " · ".join(str(part) for part in (f"{title}: {progress}", spent, status) if part)

    is_terminal, logged_at = sys.stderr.isatty(), monotonic()

    def update(progress: Progress) -> None:
        nonlocal latest, logged_at, is_status_logged
        latest, status = progress, client.delay_status if client else None
        # No row finishes during a rate limit or a stall, so the first such status is logged at once.
        if is_terminal or monotonic() - logged_at >= _LOG_INTERVAL_SECONDS or (status and not is_status_logged):
            logged_at, is_status_logged = monotonic(), bool(status)
            render(progress, format_progress(progress, status))

    try:
        with _open_bar(title) if is_terminal else _open_log() as render:
            if client:
                previous_listener, client.on_change = client.on_change, lambda: update(latest)
            try:
                yield update
            finally:
                if client:
                    client.on_change = previous_listener
    finally:
        if latest.done:
            print(format_progress(Progress(latest.done, latest.errors, latest.total)), file=sys.stderr)
    if client:
        client.raise_if_all_failed(min_count=1)


@contextmanager
def _open_log() -> Generator[Renderer]:
    yield lambda _, text: print(text, file=sys.stderr, flush=True)


@contextmanager
def _open_bar(title: str) -> Generator[Renderer]:
    from rich import console, file_proxy, progress, table

    class LineProxy(file_proxy.FileProxy):
        """Prints lines above the bar. Click would bypass a stream that declares no encoding."""

        encoding = "utf-8"

    bar = progress.Progress(
        progress.BarColumn(bar_width=20),
        progress.TextColumn("{task.description}", markup=False, table_column=table.Column(no_wrap=False)),
        console=console.Console(file=sys.stderr, soft_wrap=True),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    task = bar.add_task(title, total=None)
    # Output for a pipe or a file must stay on standard output.
    stdout = LineProxy(bar.console, sys.stdout) if sys.stdout.isatty() else sys.stdout
    with bar, redirect_stdout(stdout), redirect_stderr(LineProxy(bar.console, sys.stderr)):
        yield lambda state, text: bar.update(task, completed=state.done, total=state.total, description=text)
