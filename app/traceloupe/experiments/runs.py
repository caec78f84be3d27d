"""The stored records of an experiment: a run, its rows and their scores."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from traceloupe.datasets.examples import compute_content_id
from traceloupe.errors import TraceloupeError
from traceloupe.project.tables import Table
from traceloupe.records import Record

Status = Literal["PASS", "FAIL", "UNKNOWN"]


class RowError(TraceloupeError):
    """An error that affects only one row's output or one score. The run continues."""


class Score(Record):
    """One evaluator's result for one row. An error is neither a pass nor a fail."""

    evaluator: str = ""
    score: bool | float | str | None = None
    status: Status = "UNKNOWN"
    label: str = ""
    explanation: str = ""
    error: str | None = None
    skipped: bool = False
    """The evaluator does not apply to this row, through no fault of the target. `error` says why."""

    @property
    def is_final(self) -> bool:
        return self.error is None or self.skipped

    @property
    def value(self) -> float | None:
        """The numeric value for means. A text score is 1 or 0 according to its status."""
        if self.error is not None:
            return None
        if isinstance(self.score, int | float):
            return float(self.score)
        return None if self.status == "UNKNOWN" else float(self.status == "PASS")


class Row(Record):
    """One repetition of one example."""

    example_id: str
    repetition: int = 0
    waiting: bool = False
    """The target has not been called yet."""
    input: Any = None
    reference: Any = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    is_private: bool = False
    """The example may contain personal data, so it is redacted before it is sent to a model."""
    request_redacted: bool = False
    """The target's model received placeholders for part of this example, which may have changed its output."""
    clues: tuple[dict[str, str], ...] = ()
    """For redaction: the entities in the example that were detected in its source conversation."""
    output: Any = None
    context: tuple[Any, ...] = ()
    found_nothing: bool = False
    """The context is empty because the retriever found nothing, and not because it is unknown."""
    trace_ids: tuple[str, ...] = ()
    steps: tuple[dict[str, Any], ...] = ()
    """The conversation that produced the output, if known, so that judges also read the tool calls."""
    error: str | None = None
    """Why there is no output. Such a row is never scored."""
    duration: float | None = None
    scores: tuple[Score, ...] = ()
    redacted: bool = False
    """Read from an export in which some of its text was replaced, so it cannot be scored again."""
    digest: str = ""
    """Hash of the original input and reference, to detect an edited example even after redaction."""
    output_digest: str = ""
    """Hash of a redacted row's original output, to detect whether two runs gave the same answer."""

    def score_by(self, evaluator: str) -> Score | None:
        return next((score for score in self.scores if score.evaluator == evaluator), None)

    def needs(self, evaluator: str) -> bool:
        """Return whether the row has an output that `evaluator` has not scored, or scored with an error."""
        score = self.score_by(evaluator)
        return not self.waiting and self.error is None and not (score and score.is_final)

    @property
    def has_error(self) -> bool:
        return self.error is not None or not all(score.is_final for score in self.scores)

    def with_scores(self, scores: Iterable[Score]) -> Row:
        return self.replace(scores=tuple({score.evaluator: score for score in (*self.scores, *scores)}.values()))


class Metric(Record):
    """An evaluator's metadata, as stored with a run."""

    name: str
    title: str = ""
    description: str = ""
    higher_is_better: bool = True
    graded: bool = False
    """Scores are continuous, even in a run where they are all 0 or 1."""
    version: str = ""
    """Changes with the evaluator's prompt, model or code; scores of different versions may not be comparable."""


class Run(Record):
    id: str
    name: str
    created_at: datetime
    label: str = ""
    target: str = ""
    """The target's description, without secrets. Empty when the outputs already existed."""
    fingerprint: str = ""
    """Hash of the target's settings, so that a resumed run never mixes the outputs of two targets."""
    dataset_name: str = ""
    dataset_version: int | None = None
    metrics: tuple[Metric, ...] = ()
    repetitions: int = 1
    size: int = 0
    """The row count, including unfinished rows."""
    unfinished: int = 0
    """For a run read from a file: the number of rows missing because it was interrupted."""
    setup: str = ""
    """For a run made in the page: its `RunSettings` as JSON, for resuming and repeating it. It is never exported."""

    def is_row_complete(self, row: Row) -> bool:
        """Return whether a resumed run has no work left for `row`."""
        if row.waiting or (row.error is not None and self.target):
            return False
        return not any(row.needs(metric.name) for metric in self.metrics)


RUNS = Table("experiments", Run)
"""By run id."""

ROWS = Table("experiment_rows", Row, sparse=True)
"""Keyed by `format_row_key`."""


def format_row_key(run_id: str, index: int) -> str:
    return f"{run_id}/{index}"


def list_run_rows(run: Run, rows: Mapping[str, Row]) -> list[Row]:
    """Return the rows of `run` in order. `rows` is the `ROWS` table."""
    return [rows[key] for index in range(run.size) if (key := format_row_key(run.id, index)) in rows]


def hash_example(input: Any, reference: Any) -> str:
    return compute_content_id([input, reference])
