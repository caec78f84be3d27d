"""A run's scores in aggregate: overall, and by any metadata field."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from traceloupe.datasets.examples import to_text
from traceloupe.errors import InputError
from traceloupe.experiments.runs import Metric, Row, Run
from traceloupe.formatting import format_percent
from traceloupe.stats.means import Mean, estimate_clustered_mean

NO_VALUE = "(none)"


@dataclass(frozen=True)
class Summary:
    """One evaluator's aggregate scores over a set of rows."""

    metric: Metric
    mean: Mean | None
    passed: int
    failed: int
    scored: int
    errors: int
    """Rows that the evaluator could not score."""
    skipped: int
    """Rows that it does not apply to."""
    is_rate: bool
    """Every score is 0 or 1, so the mean reads best as a percentage."""

    def format(self, value: float) -> str:
        return format_score(value, self.is_rate)

    @property
    def interval_text(self) -> str:
        return " to ".join(map(self.format, self.mean.interval)) if self.mean and self.mean.interval else ""


def format_score(value: float, is_rate: bool) -> str:
    return format_percent(value) if is_rate else f"{value:.2f}"


def group_scores_by_example(rows: Iterable[Row], evaluator: str) -> dict[str, list[float]]:
    """Return the scores of `evaluator` by example id, one for each scored repetition."""
    scores_by_id = defaultdict(list)
    for row in rows:
        if (score := row.score_by(evaluator)) and (value := score.value) is not None:
            scores_by_id[row.example_id].append(value)
    return dict(scores_by_id)


def summarize_metric(metric: Metric, rows: Sequence[Row]) -> Summary:
    scores = [score for row in rows if (score := row.score_by(metric.name))]
    clusters = group_scores_by_example(rows, metric.name).values()
    errors, skipped = sum(not score.is_final for score in scores), sum(score.skipped for score in scores)
    return Summary(
        metric,
        estimate_clustered_mean(clusters),
        passed=sum(score.status == "PASS" for score in scores),
        failed=sum(score.status == "FAIL" for score in scores),
        scored=len(scores) - errors - skipped,
        errors=errors,
        skipped=skipped,
        is_rate=not metric.graded and all(value in (0, 1) for values in clusters for value in values),
    )


def summarize_run(run: Run, rows: Sequence[Row]) -> list[Summary]:
    return [summarize_metric(metric, rows) for metric in run.metrics]


def list_slice_fields(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(field for row in rows for field in row.metadata))


def require_field(rows: Iterable[Row], field: str) -> None:
    if field not in (fields := list_slice_fields(rows)):
        raise InputError(f"No row has “{field}” in its metadata. The fields are: {', '.join(fields) or 'none'}.")


def list_slice_values(row: Row, field: str) -> list[str]:
    """Return the row's values of the metadata `field`. A list, such as tags or splits, gives one value per item."""
    value = row.metadata.get(field)
    items = value if isinstance(value, list) else [value]
    return list(dict.fromkeys(to_text(item) for item in items if item not in (None, ""))) or [NO_VALUE]


def group_by_field(rows: Iterable[Row], field: str) -> dict[str, list[Row]]:
    """Return the rows for each value of the metadata `field`, the largest group first."""
    groups = defaultdict(list)
    for row in rows:
        for value in list_slice_values(row, field):
            groups[value].append(row)
    return dict(sorted(groups.items(), key=lambda group: (-len(group[1]), group[0])))
