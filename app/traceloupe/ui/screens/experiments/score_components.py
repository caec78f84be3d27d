"""Components for scores, means and values, shared by the pages of the Experiments screen."""

from collections.abc import Iterable
from typing import Any

import htpy as h
from htpy import Node

from traceloupe.datasets.examples import to_text
from traceloupe.experiments.results.summary import Summary
from traceloupe.experiments.runs import Metric, Score
from traceloupe.formatting import truncate
from traceloupe.reports.charts import render_bar
from traceloupe.stats.proportions import Estimate
from traceloupe.ui.components.elements import Colour, render_badge

_COLOURS: dict[str, Colour] = {"PASS": "good", "FAIL": "bad"}


def get_metric_title(metric: Metric) -> str:
    return metric.title or metric.name


def get_estimate(summary: Summary) -> float | Estimate | None:
    if (mean := summary.mean) is None:
        return None
    return Estimate(mean.value, *mean.interval) if mean.interval else mean.value


def compute_scale(summaries: Iterable[Summary]) -> float:
    """Return the axis maximum. Most scores are from 0 to 1, but a user's score may be a length or a count."""
    means = [summary.mean for summary in summaries if summary.mean]
    return max([1, *(mean.interval[1] if mean.interval else mean.value for mean in means)])


def render_mean(summary: Summary, maximum: float | None = None) -> Node:
    if not summary.mean:
        return h.span(".hint")["No scores"]
    mean_bar = render_bar(
        get_estimate(summary),
        maximum or compute_scale([summary]),
        color="accent" if summary.metric.higher_is_better else "bad",
    )
    title = f"95% interval: {summary.interval_text}" if summary.interval_text else None
    return h.div(".experiment-mean", title=title)[mean_bar, h.span(".number")[summary.format(summary.mean.value)]]


def render_score_badge(score: Score | None, metric: Metric) -> Node:
    if score is None:
        return None
    if score.error is not None:
        return (
            render_badge("skipped", title=score.error)
            if score.skipped
            else render_badge("error", "warn", title=score.error)
        )
    if isinstance(score.score, float) and (metric.graded or not score.label):
        mark = {"PASS": "✓ ", "FAIL": "✗ "}.get(score.status, "")
        text = f"{mark}{score.score:.2f}" if metric.graded else f"{mark}{score.score:g}"
    elif score.status != "UNKNOWN":
        text = score.status.lower()
    else:
        text = score.label or to_text(score.score)
    return render_badge(
        truncate(text, 30), _COLOURS.get(score.status, "plain"), title=truncate(score.explanation, 400) or None
    )


def render_value(value: Any) -> Node:
    if isinstance(value, str):
        return h.div(".experiment-text.prewrap", dir="auto", tabindex=0)[value or h.span(".hint")["(empty)"]]
    return h.pre(".code", tabindex=0)[to_text(value, indent=2)]
