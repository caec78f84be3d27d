"""Renders a judge's metrics, its confusion matrix and a guide to them."""

from collections.abc import Mapping

import htpy as h
from htpy import Node

from traceloupe.formatting import format_percent
from traceloupe.judges.metrics import METRICS, Metric, SplitMetrics
from traceloupe.judges.readiness import MIN_RATE, TARGET_RATE
from traceloupe.reports.charts import render_bar
from traceloupe.stats.kappa import describe_kappa
from traceloupe.stats.proportions import Estimate
from traceloupe.ui.components.elements import render_collapsible, render_stat, render_table

METRIC_TITLES: dict[Metric, tuple[str, str]] = {
    "tpr": ("Failures caught", "TPR"),
    "tnr": ("Clean traces cleared", "TNR"),
    "precision": ("Flags that were right", "Precision"),
    "f1": ("Caught and right, combined", "F1"),
    "accuracy": ("Verdicts that match", "Accuracy"),
    "kappa": ("Agreement beyond chance", "Cohen's kappa"),
}


def format_metric(metric: Metric, value: Estimate | float | None) -> str:
    if value is None:
        return "undefined"
    value = value.value if isinstance(value, Estimate) else value
    return f"{round(value, 2) + 0:.2f}".replace("-", "−") if metric in ("kappa", "f1") else format_percent(value)


def format_metric_interval(metric: Metric, estimate: Estimate) -> str:
    return f"{format_metric(metric, estimate.low)} to {format_metric(metric, estimate.high)}"


def render_headline(score: SplitMetrics, split: str) -> Node:
    counts, kappa = score.counts, score.counts.kappa
    return h.div(".stats", data_testid="headline")[
        render_stat(
            f"Kappa, {split}",
            format_metric("kappa", kappa),
            f"{describe_kappa(kappa.value).capitalize()}; {format_metric_interval('kappa', kappa)}"
            if kappa
            else "Needs both kinds of case",
        ),
        render_stat("Failures caught", format_metric("tpr", counts.tpr), f"{counts.tp:,} of {counts.positives:,}"),
        render_stat(
            "Clean traces cleared",
            format_metric("tnr", counts.tnr),
            f"{counts.tn:,} of {counts.negatives:,}",
        ),
        render_stat("No verdict", f"{score.errors:,}", f"of {counts.total + score.errors:,}") if score.errors else None,
    ]


def render_metrics_table(scores: Mapping[str, SplitMetrics]) -> Node:
    """Render one column per entry of `scores`, with its key as the title."""
    rows: list[list[Node]] = [
        [
            [METRIC_TITLES[metric][0], " ", h.span(".hint")[METRIC_TITLES[metric][1]]],
            *(render_estimate(metric, getattr(score.counts, metric)) for score in scores.values()),
        ]
        for metric in METRICS
    ]
    return h.div(".judge-metrics", data_testid="metrics")[render_table(["With 95% intervals", *scores], rows)]


def render_estimate(metric: Metric, estimate: Estimate | None) -> Node:
    if estimate is None:
        return h.span(".muted")["undefined"]
    return h.div(".judge-estimate", data_metric=metric)[
        h.span[
            h.strong[format_metric(metric, estimate)], " ", h.span(".hint")[format_metric_interval(metric, estimate)]
        ],
        render_bar(estimate, goal=MIN_RATE if metric in ("tpr", "tnr") else None),
    ]


def render_confusion_matrix(title: str, score: SplitMetrics) -> Node:
    counts = score.counts

    def render_cell(count: int, label: str, abbreviation: str, color: str) -> Node:
        return h.td(class_=color if count else None, data_cell=abbreviation.lower())[
            h.strong[f"{count:,}", abbreviation and h.small[f" {abbreviation}"]], label
        ]

    def render_error_cell(count: int) -> Node:
        return render_cell(count, "errors", "", "warn") if score.errors else None

    return h.table(".judge-matrix", data_testid="confusion")[
        h.caption[title],
        h.tr[
            h.td,
            [h.th(scope="col")[text] for text in ("Flagged", "Not flagged")],
            h.th(scope="col")["No verdict"] if score.errors else None,
        ],
        h.tr[
            h.th(scope="row")["You: present"],
            render_cell(counts.tp, "caught", "TP", "good"),
            render_cell(counts.fn, "missed", "FN", "bad"),
            render_error_cell(score.errors_on_failures),
        ],
        h.tr[
            h.th(scope="row")["You: absent"],
            render_cell(counts.fp, "false alarm", "FP", "bad"),
            render_cell(counts.tn, "cleared", "TN", "good"),
            render_error_cell(score.errors_on_clean),
        ],
    ]


GUIDE = {
    "Failures caught (TPR)": "Of the conversations that you say have this failure, the share that the judge flagged. "
    "“Positive” always means that the failure is present.",
    "Clean traces cleared (TNR)": f"Of those without it, the share that it let through. Aim for both above "
    f"{TARGET_RATE:.0%}; {MIN_RATE:.0%}, the dashed line on their bars, is the minimum.",
    "Precision and F1": "Precision is how often a flag is right. F1 combines it with failures caught. Both fall as a "
    "failure gets rarer, even for the same judge.",
    "Accuracy": "It flatters: when one conversation in ten fails, a judge that never flags is 90% accurate.",
    "Cohen's kappa": "Agreement with you beyond luck: 0 is guessing and 1 is perfect. Below 0.4 is weak, up to 0.6 "
    "moderate, up to 0.8 substantial, and above that near perfect.",
    "Intervals": "The range in which the true figure very likely lies. Few labels make it wide. A judge is ready when "
    f"the low ends of both rates are above {MIN_RATE:.0%} on the held-out split.",
    "Dev and held-out": "You tune on dev, so its figures grow optimistic. Held-out labels are kept from the judge and "
    "give the honest figure. Each look spends a little of that, so look when you are done.",
    "Errors": "A refusal, or a reply that was cut off or unreadable, is no verdict. It stays out of these figures, and "
    "counts as a mistake in deciding whether the judge is ready.",
}


def render_guide() -> Node:
    return render_collapsible(
        "How to read these numbers", h.dl(".judge-guide")[[[h.dt[term], h.dd[text]] for term, text in GUIDE.items()]]
    )
