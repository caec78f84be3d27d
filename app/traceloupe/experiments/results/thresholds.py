"""Thresholds that a run must meet for CI to pass."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from traceloupe.errors import InputError
from traceloupe.experiments.evaluators.catalog import normalize_evaluator_name
from traceloupe.experiments.runs import Metric, Row
from traceloupe.stats.means import estimate_clustered_mean

_THRESHOLD_PATTERN = re.compile(r"(?:(.+?)\s*(>=|<=|=))?\s*(-?\d*\.?\d+)\s*(%?)")


@dataclass(frozen=True)
class ThresholdOutcome:
    name: str
    is_met: bool
    sentence: str


@dataclass(frozen=True)
class Threshold:
    metric: Metric
    limit: float
    is_minimum: bool

    def check(self, rows: Sequence[Row]) -> ThresholdOutcome:
        """A row with an error counts as the worst score. Otherwise an app could pass by crashing on hard examples."""
        clusters: dict[str, list[float | None]] = {}
        for row in rows:
            score = row.score_by(self.metric.name)
            if not (score and score.skipped):
                clusters.setdefault(row.example_id, []).append(score.value if score else None)
        values = [value for cluster in clusters.values() for value in cluster]
        scored_values = [value for value in values if value is not None]
        worst = min([0.0, *scored_values]) if self.is_minimum else max([1.0, *scored_values])
        mean = estimate_clustered_mean(
            [[worst if value is None else value for value in cluster] for cluster in clusters.values()]
        )
        name = f"{self.metric.name} {'>=' if self.is_minimum else '<='} {self.limit:g}"
        if mean is None or not scored_values:
            return ThresholdOutcome(name, False, "No row was scored.")
        value, missing_count = round(mean.value, 9), len(values) - len(scored_values)
        missing_note = f", counting {missing_count:,} without a score as {worst:g}" if missing_count else ""
        is_met = value >= self.limit if self.is_minimum else value <= self.limit
        return ThresholdOutcome(name, is_met, f"The mean is {value:.4g}{missing_note}.")


def parse_thresholds(texts: Sequence[str], metrics: Sequence[Metric]) -> list[Threshold]:
    """Parse `texts`. `regex=0.9` means "no worse than 0.9". A bare number applies to every higher-is-better metric."""
    thresholds = []
    for text in texts:
        if not (parts := _THRESHOLD_PATTERN.fullmatch(text.strip())):
            raise InputError(f"“{text}” is not a threshold. Write one such as regex=0.9 or faithfulness=80%.")
        name, sign, number, percent = parts.groups()
        selected_metrics = [
            metric
            for metric in metrics
            if (
                normalize_evaluator_name(metric.name) == normalize_evaluator_name(name)
                if name
                else metric.higher_is_better
            )
        ]
        if not selected_metrics:
            names = ", ".join(metric.name for metric in metrics) or "none"
            raise InputError(f"The threshold “{text}” fits none of this run's evaluators, which are: {names}.")
        limit = float(number) / (100 if percent else 1)
        thresholds += [
            Threshold(metric, limit, {">=": True, "<=": False}.get(sign, metric.higher_is_better))
            for metric in selected_metrics
        ]
    return thresholds


def check_errors(rows: Sequence[Row], max_errors: int) -> ThresholdOutcome:
    count = sum(row.has_error for row in rows)
    return ThresholdOutcome(
        f"errors <= {max_errors}", count <= max_errors, f"{count:,} of {len(rows):,} rows have an error."
    )
