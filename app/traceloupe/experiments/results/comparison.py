"""Compares two runs by example, and tests whether each difference is statistically significant."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from statistics import fmean
from typing import Any, Literal

from traceloupe.datasets.examples import compute_content_id
from traceloupe.errors import InputError
from traceloupe.experiments.results.summary import format_score, group_scores_by_example
from traceloupe.experiments.runs import Metric, Row, Run
from traceloupe.formatting import format_count
from traceloupe.privacy.redactor import pseudonymize_id
from traceloupe.stats.means import Difference, estimate_paired_difference

Verdict = Literal["better", "worse", "noise", "same"]
Movement = Literal["better", "worse", "mixed", "same"]

ANSWERED = Metric(name="answered", title="Answered", description="The target gave an output and not an error.")
SCORED = Metric(name="scored", title="Could be scored", description="No evaluator had an error on the output.")
"""`ANSWERED` and `SCORED` are compared too. Otherwise a version that crashes on hard examples would look better."""


@dataclass(frozen=True)
class MetricChange:
    """One metric over the examples that it scored in both runs."""

    metric: Metric
    before: float
    after: float
    difference: Difference
    better: int
    worse: int
    is_rate: bool

    @property
    def verdict(self) -> Verdict:
        if not (self.better or self.worse):
            return "same"
        if self.difference.is_noise:
            return "noise"
        return "better" if (self.difference.value > 0) == self.metric.higher_is_better else "worse"

    def format(self, value: float) -> str:
        return format_score(value, self.is_rate)

    def format_row(self, value: float) -> str:
        """Format one example's score. A rate of exactly 0 or 1 becomes "pass" or "fail"."""
        if self.is_rate and value in (0, 1):
            return "pass" if bool(value) == self.metric.higher_is_better else "fail"
        return self.format(value)

    def format_change(self, value: float) -> str:
        if not self.is_rate:
            return f"{value:+.2f}" if abs(value) >= 0.005 else f"{value:+.1g}"
        return f"{value * 100:+.{0 if abs(value) >= 0.01 or not value else 1}f} points"

    @property
    def p_value_text(self) -> str:
        return "p < 0.001" if self.difference.p_value < 0.001 else f"p = {self.difference.p_value:.3f}"

    @property
    def sentence(self) -> str:
        if self.verdict == "same":
            return f"No change in any of {format_count(self.difference.pairs, 'example')}."
        counts = f"{self.better:,} better and {self.worse:,} worse of {self.difference.pairs:,} examples"
        if self.verdict == "noise":
            return f"Could be noise: {counts} ({self.p_value_text}). More examples would tell."
        return f"{self.verdict.capitalize()}, beyond noise: {counts} ({self.p_value_text})."


@dataclass(frozen=True)
class ExamplePair:
    """One example in both runs, with all its repetitions."""

    before: list[Row]
    after: list[Row]
    scores: dict[str, tuple[float, float]]
    """By metric: the mean before and after."""
    gains: dict[str, float]
    """The difference by metric name, signed so that a positive value is an improvement."""

    @property
    def movement(self) -> Movement:
        better, worse = any(gain > 0 for gain in self.gains.values()), any(gain < 0 for gain in self.gains.values())
        return "mixed" if better and worse else "better" if better else "worse" if worse else "same"

    @property
    def output_changed(self) -> bool:
        return _collect_output_digests(self.before) != _collect_output_digests(self.after)

    @property
    def representative_rows(self) -> tuple[Row, Row]:
        """One repetition from each run, with different scores if such a pair exists."""
        score_values = {id(row): [score.value for score in row.scores] for row in (*self.before, *self.after)}
        pairs = (
            (old, new) for old in self.before for new in self.after if score_values[id(old)] != score_values[id(new)]
        )
        return next(pairs, (self.before[0], self.after[0]))


@dataclass(frozen=True)
class Comparison:
    baseline: Run
    candidate: Run
    changes: list[MetricChange]
    pairs: list[ExamplePair]
    notes: list[str]
    """Descriptions of the excluded examples and metrics, each with its reason."""

    def as_json(self) -> dict[str, Any]:
        metrics = [
            {"evaluator": change.metric.name, "verdict": change.verdict, "before": change.before, "after": change.after}
            | {"change": change.difference.value, "interval": change.difference.interval}
            | {"pValue": change.difference.p_value, "examples": change.difference.pairs}
            | {"better": change.better, "worse": change.worse}
            for change in self.changes
        ]
        examples = [
            {"testCaseId": pair.after[0].example_id, "movement": pair.movement, "scores": pair.scores}
            for pair in self.pairs
        ]
        runs = {"baseline": self.baseline, "candidate": self.candidate}
        return {
            "format": "traceloupe.comparison",
            "version": 1,
            **{side: {"evalRunId": run.id, "name": run.name, "label": run.label} for side, run in runs.items()},
            "metrics": metrics,
            "examples": examples,
            "notes": self.notes,
        }


def compare_runs(baseline: Run, before: Sequence[Row], candidate: Run, after: Sequence[Row]) -> Comparison:
    old, new = _group_by_example(before), _group_by_example(after)
    shared_ids = [key for key in new if key in old]
    unchanged_ids = [key for key in shared_ids if len({old[key][0].digest, new[key][0].digest} - {""}) < 2]
    if not unchanged_ids:
        cause = "every example that they share was edited in between" if shared_ids else "they share no example id"
        raise InputError(
            f"“{baseline.name}” and “{candidate.name}” cannot be compared: {cause}. Run both on the same dataset."
        )
    old_metrics = {metric.name: metric for metric in baseline.metrics}
    metrics = [metric for metric in candidate.metrics if metric.name in old_metrics]
    notes = [
        f"{count:,} left out: {reason}."
        for count, reason in (
            (len(old) - len(shared_ids), f"only in “{baseline.name}”"),
            (len(new) - len(shared_ids), f"only in “{candidate.name}”"),
            (len(shared_ids) - len(unchanged_ids), "the input or reference was edited between the runs"),
        )
        if count
    ]
    if unshared_metric_names := sorted(old_metrics.keys() ^ {metric.name for metric in candidate.metrics}):
        notes.append(f"Scored in only one run: {', '.join(unshared_metric_names)}.")
    notes += [
        f"{metric.name} was changed between the runs, which may itself move its scores."
        for metric in metrics
        if len({metric.version, old_metrics[metric.name].version} - {""}) > 1
    ]
    pairs = [ExamplePair(old[key], new[key], {}, {}) for key in unchanged_ids]
    if any(row.error is not None for pair in pairs for row in (*pair.before, *pair.after)):
        metrics.append(ANSWERED)
    shared_names = {metric.name for metric in metrics}
    scores = (score for pair in pairs for row in (*pair.before, *pair.after) for score in row.scores)
    if any(not score.is_final and score.evaluator in shared_names for score in scores):
        metrics.append(SCORED)
    changes = []
    for metric in metrics:
        if change := _compare_metric(metric, pairs, shared_names):
            changes.append(change)
        else:
            notes.append(f"{metric.name} scored no example in both runs.")
    return Comparison(baseline, candidate, changes, pairs, notes)


def _compare_metric(metric: Metric, pairs: list[ExamplePair], names: set[str]) -> MetricChange | None:
    """Return the change in `metric`, and record each example's scores and gain in its pair."""
    samples, means, gains = [], [], []
    for pair in pairs:
        before, after = _list_metric_values(pair.before, metric, names), _list_metric_values(pair.after, metric, names)
        if before and after:
            samples.append((before, after))
            means.append((fmean(before), fmean(after)))
            gains.append(round(means[-1][1] - means[-1][0], 9) * (1 if metric.higher_is_better else -1))
            pair.scores[metric.name], pair.gains[metric.name] = means[-1], gains[-1]
    difference = estimate_paired_difference(samples)
    if difference is None:
        return None
    return MetricChange(
        metric,
        fmean(before for before, _ in means),
        fmean(after for _, after in means),
        difference,
        better=sum(gain > 0 for gain in gains),
        worse=sum(gain < 0 for gain in gains),
        is_rate=not metric.graded and all(value in (0, 1) for old, new in samples for value in (*old, *new)),
    )


def _list_metric_values(rows: list[Row], metric: Metric, names: set[str]) -> list[float]:
    if metric is ANSWERED:
        return [float(row.error is None) for row in rows]
    if metric is SCORED:
        answered = (row for row in rows if row.error is None)
        return [float(all(score.is_final for score in row.scores if score.evaluator in names)) for row in answered]
    return group_scores_by_example(rows, metric.name).get(rows[0].example_id, [])


def _group_by_example(rows: Sequence[Row]) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        if not row.waiting:
            groups[_get_pairing_key(row.example_id)].append(row)
    return groups


def _get_pairing_key(example_id: str) -> str:
    """Return the pseudonymized id. Exports pseudonymize ids that hold PII, so this pairs them with unredacted runs."""
    return example_id if example_id.startswith("hidden-") else pseudonymize_id(example_id)


def _collect_output_digests(rows: list[Row]) -> set[str]:
    return {row.output_digest or compute_content_id(row.output) for row in rows}


DiffSegment = tuple[Literal["same", "removed", "added"], str]
_TOKEN = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+\s*|\s+|.", re.DOTALL)
_MAX_DIFF_TOKENS = 1500


def compute_text_diff(before: str, after: str) -> list[DiffSegment]:
    """Diff by word. Long texts are diffed by line, because matching takes quadratic time."""
    old, new = _TOKEN.findall(before), _TOKEN.findall(after)
    if max(len(old), len(new)) > _MAX_DIFF_TOKENS:
        old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    matcher = SequenceMatcher(None, old, new, autojunk=max(len(old), len(new)) > _MAX_DIFF_TOKENS)
    segments: list[DiffSegment] = []
    if matcher.ratio() < 0.4:  # In dissimilar texts, coincidental matches only add noise.
        segments += [("removed", before), ("added", after)]
        return [segment for segment in segments if segment[1]]
    for action, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        removed, added = "".join(old[old_start:old_end]), "".join(new[new_start:new_end])
        segments += [("same", added)] if action == "equal" else [("removed", removed), ("added", added)]
    return [segment for segment in segments if segment[1]]
