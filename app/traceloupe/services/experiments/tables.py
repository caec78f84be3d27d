"""Every write to a project's experiment tables: runs, rows, checks and programs."""

import asyncio
from collections.abc import Callable, Sequence

from traceloupe.datasets.examples import compute_content_id
from traceloupe.errors import InputError
from traceloupe.experiments.runs import ROWS, RUNS, Metric, Row, Run, format_row_key, list_run_rows
from traceloupe.experiments.settings import CHECKS, NamedCheck
from traceloupe.experiments.user_code import USER_CODE, UserCode
from traceloupe.judges.checks import Check
from traceloupe.project.project import Project

_MIN_FLUSH_INTERVAL = 0.3


class ProjectRunStore:
    """A `RunStore` that batches rows, since each write is saved, sent to other tabs and drawn."""

    def __init__(self, project: Project, run: Run, on_flush: Callable[[], object]) -> None:
        self._project, self._run, self._on_flush = project, run, on_flush
        self._pending: dict[str, Row | None] = {}
        self._timer: asyncio.TimerHandle | None = None

    def start_run(self, run: Run, rows: Sequence[Row]) -> None:
        save_run(self._project, run, rows)

    def save_row(self, index: int, row: Row) -> None:
        self._pending[format_row_key(self._run.id, index)] = row
        delay = max(_MIN_FLUSH_INTERVAL, min(self._run.size / 3000, 5))  # Drawing sums over every row.
        self._timer = self._timer or asyncio.get_running_loop().call_later(delay, self.flush)

    def save_metric(self, metric: Metric) -> None:
        if run := self._project[RUNS].get(self._run.id):
            metrics = tuple(metric if existing.name == metric.name else existing for existing in run.metrics)
            self._project[RUNS].put(run.id, run.replace(metrics=metrics))

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._run.id in self._project[RUNS]:  # Another tab may have deleted it.
            self._project[ROWS].write(self._pending)
        self._pending, self._timer = {}, None
        self._on_flush()


def save_run(project: Project, run: Run, rows: Sequence[Row]) -> None:
    project[ROWS].write({format_row_key(run.id, index): row for index, row in enumerate(rows)})
    project[RUNS].put(run.id, run)


def import_run(project: Project, run: Run, rows: list[Row]) -> Run:
    """Add a run from a results file, and return it as stored. It never replaces a run that the project has."""
    existing = project[RUNS].get(run.id)
    if existing and existing.setup:
        return existing
    if (
        existing and list_run_rows(existing, project[ROWS]) != rows
    ):  # A resumed run, or a redacted copy of an unredacted one.
        run = run.replace(id=f"{run.id}-{compute_content_id([row.model_dump() for row in rows])}")
    if run.id not in project[RUNS]:
        save_run(project, run, rows)
    return project[RUNS][run.id]


def rename_run(project: Project, run_id: str, name: str) -> None:
    project[RUNS].put(run_id, project[RUNS][run_id].replace(name=name))


def delete_run(project: Project, run: Run) -> None:
    with project.record_change("Delete run"):
        project[ROWS].delete(*(format_row_key(run.id, index) for index in range(run.size)))
        project[RUNS].delete(run.id)


def save_named_check(project: Project, name: str, check: Check, previous_name: str = "") -> None:
    if not name or (name != previous_name and name in project[CHECKS]):
        raise InputError("Give the check a name that no other check has.")
    check.verify()
    project[CHECKS].write({previous_name: None} | {name: NamedCheck(check=check)})


def store_program(project: Project, key: str, program: UserCode) -> None:
    """Save `program` under `key`. A new key is not created for a program that the project already has."""
    if key in project[USER_CODE] or program not in project[USER_CODE].values():
        project[USER_CODE].put(key, program)


def delete_code(project: Project, kind: str, key: str) -> None:
    """`kind` is "check", or a program's role."""
    with project.record_change(f"Delete {kind}"):
        (project[CHECKS] if kind == "check" else project[USER_CODE]).delete(key)
