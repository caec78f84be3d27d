"""Charts and summary sentences shared by the Analyze screen and the exported report."""

from collections.abc import Callable, Sequence

import htpy as h
from htpy import Node

from traceloupe.coding.analysis import FailureAnalysis, FailureCount
from traceloupe.coding.saturation import SATURATION_WINDOW_SIZE, CodeDiscovery, Saturation
from traceloupe.coding.slices import Slice
from traceloupe.coding.transitions import TransitionMatrix
from traceloupe.formatting import format_count, format_percent
from traceloupe.reports.charts import (
    ActionAttributes,
    Bar,
    Cell,
    Line,
    Point,
    compute_ticks,
    render_bar_legend,
    render_bars,
    render_heat_map,
    render_line_chart,
)
from traceloupe.stats.gaps import Group, find_significant_gap
from traceloupe.stats.stratified import StratumCounts, estimate_stratified_rate

MAX_MARKERS = 60


def format_headline(analysis: FailureAnalysis) -> str:
    """Summarize failures of any kind, with the interval that a category's rate gets from the same labels."""
    failures = analysis.failures
    population_size = sum(row.has_text for row in analysis.rows.values())
    estimate = estimate_stratified_rate(
        [StratumCounts(population_size, failures.total, len(failures.present), len(failures.unknown))]
    )
    interval = f", likely {format_percent(estimate.low)} to {format_percent(estimate.high)}"
    return (
        f"{len(failures.present):,} of {format_count(failures.total, 'reviewed conversation')} failed: "
        f"{format_percent(len(failures.present) / failures.total)}{interval * (estimate.low < estimate.high)}."
    )


def describe_sample(analysis: FailureAnalysis) -> str:
    exclusions = [
        (len(analysis.failures.unknown), "Disputed, and so unknown"),
        (analysis.without_text_count, "Left out for having no captured text"),
        (analysis.not_loaded_count, "Left out until their traces are loaded"),
    ]
    return " ".join(
        [analysis.sampling_description, *(f"{reason}: {count:,}." for count, reason in exclusions if count)]
    )


def format_interval(failure_count: FailureCount) -> str:
    return (
        f"{format_percent(failure_count.estimate.low)} to {format_percent(failure_count.estimate.high)}"
        if failure_count.estimate
        else ""
    )


def render_failure_count(failure_count: FailureCount) -> Node:
    return [
        h.strong[format_percent(failure_count.estimate.value if failure_count.estimate else None)],
        h.span(".hint")[
            f" {len(failure_count.present):,} of {failure_count.total:,} · {format_interval(failure_count)}"
        ],
        h.div(".hint")[f" up to {format_percent(failure_count.max_rate)} with {len(failure_count.unknown):,} unknown"]
        if failure_count.unknown
        else None,
    ]


def render_failure_bars(items: Sequence[tuple[Node, FailureCount, ActionAttributes]]) -> Node:
    bar_items = [
        Bar(label, failure_count.estimate, render_failure_count(failure_count), action, failure_count.max_rate)
        for label, failure_count, action in items
    ]
    return [
        render_bars(bar_items),
        render_bar_legend(unknown=any(failure_count.unknown for _, failure_count, _ in items)),
    ]


def describe_slices(slices: Sequence[Slice], format_name: Callable[[str], str] = str) -> str:
    if len(slices) < 2:
        return "Every reviewed conversation has the same value here, so there is nothing to compare."
    groups = [
        Group(len(slice_.failure_count.present), len(slice_.failure_count.unknown), slice_.failure_count.total)
        for slice_ in slices
    ]
    if not (pair := find_significant_gap(groups)):
        return "No clear difference: the gaps between these bars could be chance."
    worst, best = (format_name(slices[index].value) for index in pair)
    high, low = (format_percent(groups[index].hits / groups[index].total) for index in pair)
    return f"“{worst}” fails more often than “{best}”: {high} against {low}, which is beyond chance."


def render_saturation_chart(
    curve: Saturation, build_marker: Callable[[CodeDiscovery], tuple[str, ActionAttributes]]
) -> Node:
    """Render `curve`. `build_marker` returns the title and action of each discovery."""
    points = [Point(0, 0)]
    first_marker_position = curve.discoveries[-MAX_MARKERS].position if len(curve.discoveries) > MAX_MARKERS else 0
    for discovery in curve.discoveries:
        title, action = build_marker(discovery) if discovery.position >= first_marker_position else ("", None)
        points += (
            Point(discovery.position, discovery.total_code_count - len(discovery.codes)),
            Point(discovery.position, discovery.total_code_count, title, action),
        )
    total = curve.discoveries[-1].total_code_count if curve.discoveries else 0
    points.append(Point(curve.reviewed_count, total))
    return render_line_chart(
        "Different codes found, by conversations read",
        [Line("Codes", points)],
        {x: f"{x:,.0f}" for x in compute_ticks(max(curve.reviewed_count, 5), 5) if x <= curve.reviewed_count},
        max_value=max(total, 4),
        y_format="{:,.0f}".format,
        x_title=f"Conversations read, in order. "
        f"The last {min(SATURATION_WINDOW_SIZE, curve.reviewed_count)} are shaded.",
        shade=(max(0, curve.reviewed_count - SATURATION_WINDOW_SIZE), curve.reviewed_count),
    )


def describe_matrix(matrix: TransitionMatrix, format_name: Callable[[str], str] = str) -> str:
    (good, bad), *tied = matrix.most_frequent_cells
    marked = sum(map(len, matrix.cells.values()))
    if tied:
        return (
            f"No single place stands out: {len(tied) + 1:,} pairs of steps are tied, "
            f"each with {len(matrix.cells[good, bad]):,} of {format_count(marked, 'marked failure')}."
        )
    return (
        f"Things most often go wrong at “{format_name(bad)}”, straight after “{format_name(good)}”: "
        f"{len(matrix.cells[good, bad]):,} of {format_count(marked, 'marked failure')}."
    )


def render_matrix_chart(
    matrix: TransitionMatrix, max_stages: int, action: Callable[[str, str], ActionAttributes]
) -> Node:
    rows, columns = matrix.rows[:max_stages], matrix.columns[:max_stages]
    max_count = max(map(len, matrix.cells.values()))
    cells = {
        (good, bad): Cell(
            f"{len(keys):,}",
            len(keys) / max_count,
            f"{good}, then {bad}: {format_count(len(keys), 'failure')}",
            action(good, bad),
            "bad",
        )
        for (good, bad), keys in matrix.cells.items()
        if good in rows and bad in columns
    }
    omitted_count = sum(len(keys) for cell, keys in matrix.cells.items() if cell not in cells)
    return [
        render_heat_map(rows, columns, cells, "Last good step", "First failing step"),
        h.p(".hint")[f"Not shown: {format_count(omitted_count, 'failure')} at rarer steps."] if omitted_count else None,
    ]
