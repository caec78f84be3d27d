"""Builds the initial rows of a run."""

from collections.abc import Iterable, Sequence
from pathlib import PurePath

from traceloupe.datasets.examples import Dataset, Example, compute_content_id
from traceloupe.datasets.reader import read_dataset
from traceloupe.datasets.rows import Notify, RecordedOutputNotice
from traceloupe.errors import InputError
from traceloupe.experiments.json_values import parse_json_value
from traceloupe.experiments.results.serialization import read_results
from traceloupe.experiments.runs import Row, Run, hash_example
from traceloupe.privacy.redactor import pseudonymize_id

MAX_ROWS = 200_000


def build_pending_rows(dataset: Dataset) -> list[Row]:
    """Return one pending row per example of `dataset`, for a target to answer."""
    if not dataset.examples:
        raise InputError(f"“{dataset.name}” has no examples. Add some first.")
    return [_build_row(example).replace(waiting=True) for example in dataset.examples]


def build_output_rows(dataset: Dataset) -> list[Row]:
    """Return rows for raw evaluation, from examples that contain their outputs."""
    rows = []
    for example in dataset.examples:
        row = _build_row(example)
        # These are keys of an extracted row. The dataset reader, which does not know them, keeps them as metadata.
        steps = row.metadata.pop("steps", None)
        if not (
            isinstance(steps, list)
            and all(
                isinstance(existing_repetitions, dict) and "kind" in existing_repetitions
                for existing_repetitions in steps
            )
        ):
            row.metadata.update({} if steps is None else {"steps": steps})
            steps = []
        missing_output_error = "This example has no output." if example.output is None else None
        trace_ids = (example.source.conversation_id,) if example.source and example.source.conversation_id else ()
        error = example.error or missing_output_error
        row = row.replace(found_nothing=row.metadata.pop("foundNothing", None) is True)
        rows.append(row.replace(output=example.output, error=error, steps=tuple(steps), trace_ids=trace_ids))
    if all(example.output is None for example in dataset.examples):
        raise InputError(f"No example of “{dataset.name}” has an “output” to score. Run it on a target instead.")
    return rows


def repeat_rows(rows: Sequence[Row], repetitions: int) -> list[Row]:
    """Repeat `rows` in rounds, so that an interrupted run covers as many examples as possible."""
    if not 1 <= repetitions <= MAX_ROWS // max(len(rows), 1):
        raise InputError(
            f"A run takes from 1 to {MAX_ROWS:,} rows, got {len(rows):,} × {repetitions:,} repetitions. Change either."
        )
    existing_repetitions = max((row.repetition for row in rows), default=0) + 1
    repeated_rows = (
        row.replace(repetition=row.repetition + existing_repetitions * round_index)
        for round_index in range(1, repetitions)
        for row in rows
    )
    return [*rows, *repeated_rows]


def _build_row(example: Example) -> Row:
    splits = {"split": list(example.splits)} if example.splits else {}
    return Row(
        example_id=example.id,
        input=example.input,
        reference=example.reference,
        metadata=splits | example.metadata,
        context=example.context,
        # Any example may hold personal data, except one that a model wrote without a document.
        is_private=example.is_private or example.generated is None,
        clues=example.entity_hints,
        digest=hash_example(example.input, example.reference),
    )


def is_results_file(content: bytes) -> bool:
    value = parse_json_value(content, None) if b'"evalRunId"' in content else None
    return isinstance(value, dict) and value.keys() >= {"key", "results"}


def read_rows_to_score(content: bytes, name: str, notify: Notify = lambda notice: None) -> tuple[Dataset, list[Row]]:
    """Read rows from extracted rows, a dataset with outputs, or a previous run's results."""
    if is_results_file(content):
        run, rows = read_results(content, name)
        if run.unfinished:
            raise InputError(
                f"{name} lacks {run.unfinished:,} of its rows: its run was stopped. Finish it with --resume."
            )
        return Dataset(name=run.dataset_name or PurePath(name).stem), reset_scores(rows)
    # Scoring expects recorded outputs, so the notice about them does not apply.
    dataset = read_dataset(content, name, lambda text: None if isinstance(text, RecordedOutputNotice) else notify(text))
    return dataset, build_output_rows(dataset)


def reset_scores(rows: Sequence[Row]) -> list[Row]:
    if count := sum(row.redacted for row in rows):
        raise InputError(
            f"Placeholders stand for personal data in {count:,} of these rows, so new scores would be wrong. "
            "Score results that were written whole (--whole in the command)."
        )
    return [row.replace(scores=()) for row in rows if not row.waiting]


def merge_completed_rows(rows: Sequence[Row], previous_run: Run, previous_rows: Iterable[Row], run: Run) -> list[Row]:
    """Return `rows`, with each one that `previous_run` answered replaced by its result."""
    versions = {(metric.name, metric.version) for metric in previous_run.metrics}
    unchanged = {metric.name for metric in run.metrics if (metric.name, metric.version) in versions}
    completed_rows = {
        (row.example_id, row.repetition, row.digest): row
        for row in previous_rows
        if row.error is None and not row.waiting
    }
    merged = []
    for row in rows:
        previous_row = completed_rows.get((row.example_id, row.repetition, row.digest))
        previous_row = previous_row or completed_rows.get((pseudonymize_id(row.example_id), row.repetition, row.digest))
        if previous_row is None:
            merged.append(row)
            continue
        scores = tuple(score for score in previous_row.scores if score.evaluator in unchanged)
        if not row.waiting:  # Raw evaluation: the unredacted output is available.
            is_same_output = compute_content_id(row.output) == (
                previous_row.output_digest or compute_content_id(previous_row.output)
            )
            merged.append(row.replace(scores=scores) if is_same_output else row)
            continue
        previous_row = previous_row.replace(example_id=row.example_id, scores=scores)
        # Placeholders must never be scored, so a redacted row that lacks a score is run again.
        merged.append(row if previous_row.redacted and not run.is_row_complete(previous_row) else previous_row)
    return merged
