"""A run's files under CPython: its checkpoint, and the results that it resumes from."""

from collections.abc import Sequence
from pathlib import Path

from traceloupe.experiments.results.serialization import read_results
from traceloupe.experiments.runs import Metric, Row, Run
from traceloupe.native.checkpoints import Checkpoint

_RUN_KEY = "run"


class CheckpointRunStore:
    """A `RunStore` that appends each unredacted row to the private checkpoint of the results file `output`."""

    def __init__(self, output: Path) -> None:
        self._output = output
        self._checkpoint = Checkpoint("experiment", output)

    def load_previous_run(self) -> tuple[Run, list[Row]] | None:
        """A checkpoint takes precedence: it exists only if the last run was interrupted, and it is not redacted."""
        values = self._checkpoint.load()
        if (run := values.pop(_RUN_KEY, None)) and values:
            return Run.model_validate(run), [Row.model_validate(row) for row in values.values()]
        if self._output.is_file():
            return read_results(self._output.read_bytes(), self._output.name)
        return None

    def start_run(self, run: Run, rows: Sequence[Row]) -> None:
        self._checkpoint.delete()
        for index, row in enumerate(rows):
            if row.scores or (run.target and not row.waiting):
                self.save_row(index, row)
        # Written last, so that a checkpoint that lacks resumed rows is ignored in favor of the results file.
        self._checkpoint.append(_RUN_KEY, run.model_dump(mode="json"))

    def save_row(self, index: int, row: Row) -> None:
        self._checkpoint.append(str(index), row.model_dump(mode="json", exclude_defaults=True))

    def save_metric(self, metric: Metric) -> None:
        """Metrics change only in the page's worker."""

    def delete(self) -> None:
        self._checkpoint.delete()
