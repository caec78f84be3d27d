"""Labelled batches, kept on disk between `eval batch` and `eval extract`.

A deployed flow cannot be told to label its traces, so the label is kept here, with each reply's trace id.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import quote, unquote

from traceloupe.experiments.results.serialization import read_results, serialize_results
from traceloupe.experiments.runs import Row, Run
from traceloupe.native.files import PRIVATE_DIRECTORY, write_file

BATCH_DIRECTORY = PRIVATE_DIRECTORY / "batches"


def get_batch_path(label: str) -> Path:
    return BATCH_DIRECTORY / f"{quote(label, safe=' ')}.json"


def list_batch_labels() -> list[str]:
    return sorted(unquote(file.stem) for file in BATCH_DIRECTORY.glob("*.json"))


def save_batch(run: Run, rows: Sequence[Row]) -> None:
    """Write the batch unredacted, since it will be scored."""
    write_file(get_batch_path(run.label), serialize_results(run, rows))


def load_batch(label: str) -> list[Row] | None:
    file = get_batch_path(label)
    return read_results(file.read_bytes(), str(file))[1] if file.exists() else None


def join_traces(batch: Sequence[Row], extracted: Iterable[Row]) -> list[Row]:
    """Return the extracted row for each row of `batch`, with the example's id, reference and metadata."""
    by_trace = {row.trace_ids[0]: row for row in extracted}
    rows = []
    for row in batch:
        if trace_row := by_trace.get(row.trace_ids[0] if row.trace_ids else ""):
            example_fields = {
                "example_id": row.example_id,
                "reference": row.reference,
                "metadata": trace_row.metadata | row.metadata,
            }
            rows.append(trace_row.replace(**example_fields))
        else:
            rows.append(row.replace(error=row.error or "Its trace is not among the traces given."))
    return rows
