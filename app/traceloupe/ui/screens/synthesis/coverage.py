"""The heat map of two dimensions, for a run being written and for a saved dataset."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import htpy as h
from htpy import Node

from traceloupe.datasets.examples import to_text
from traceloupe.experiments.runs import Metric, Row
from traceloupe.formatting import format_count
from traceloupe.reports import charts
from traceloupe.synthesis.coverage import MAX_AXIS_VALUES, Cell, build_cells
from traceloupe.synthesis.dimensions import Dimension, DimensionSpec
from traceloupe.ui.components.elements import render_field, render_select
from traceloupe.ui.framework.actions import action, on_change
from traceloupe.ui.framework.app import App

NO_COLUMNS = ""


@dataclass
class _Axes:
    rows: str = ""
    columns: str | None = None


def get_selected_axes(app: App, spec: DimensionSpec) -> list[Dimension]:
    """Return the one or two dimensions that the heat map displays."""
    state, dimensions_by_name = app.get_state(_Axes), _index_chartable_dimensions(spec)
    if not dimensions_by_name:
        return []
    rows = dimensions_by_name.pop(state.rows if state.rows in dimensions_by_name else next(iter(dimensions_by_name)))
    if not dimensions_by_name or state.columns == NO_COLUMNS:
        return [rows]
    return [rows, dimensions_by_name.get(state.columns or "") or next(iter(dimensions_by_name.values()))]


def _index_chartable_dimensions(spec: DimensionSpec) -> dict[str, Dimension]:
    return {dimension.name: dimension for dimension in spec.dimensions if len(dimension.values) <= MAX_AXIS_VALUES}


def render_axis_selectors(app: App, spec: DimensionSpec) -> Node:
    names, axes = (
        list(_index_chartable_dimensions(spec)),
        [dimension.name for dimension in get_selected_axes(app, spec)],
    )
    if len(names) < 2:
        return None
    others = {name: name for name in names if name != axes[0]} | {NO_COLUMNS: "None"}
    return [
        render_field("Rows", render_select(names, axes[0], on_change(select_rows))),
        render_field("Columns", render_select(others, axes[1] if axes[1:] else NO_COLUMNS, on_change(select_columns))),
    ]


def build_visible_cells(
    app: App,
    spec: DimensionSpec,
    metadata: Iterable[Mapping[str, Any]],
    rows: Sequence[Row] = (),
    metric: Metric | None = None,
) -> list[Cell]:
    axes = get_selected_axes(app, spec)
    return build_cells(spec, axes, metadata, rows, metric) if axes else []


def render_coverage_map(
    app: App,
    spec: DimensionSpec,
    cells: Sequence[Cell],
    caption: str,
    minimum_count: int = 1,
    link: Callable[[Cell], str] | None = None,
) -> Node:
    """Render scores if any cell has one, and counts otherwise."""
    if not (axes := get_selected_axes(app, spec)):
        return h.p(".muted")[f"No dimension has {MAX_AXIS_VALUES} values or fewer, so there is no map to draw."]
    max_count = max(cell.count for cell in cells) or 1
    is_scored = any(cell.score for cell in cells)
    chart_cells = {}
    for cell in cells:
        row, column, *_ = *map(to_text, cell.values.values()), "all"
        if cell.is_possible or cell.count:
            text, heat, ink = (
                _format_score_cell(cell) if is_scored else _format_count_cell(cell, max_count, minimum_count)
            )
            target = {"href": link(cell)} if link and cell.count else None
            chart_cells[row, column] = charts.Cell(text, heat, _describe_cell(cell), target, ink)
    labels = [list(map(to_text, axis.values)) for axis in axes]
    column_title = axes[1].name if axes[1:] else ""
    ruled_out = " A blank cell is ruled out." if len(chart_cells) < len(cells) else ""
    return h.div(".coverage.stack.tight", data_testid="coverage")[
        charts.render_heat_map(labels[0], labels[1] if axes[1:] else ["all"], chart_cells, axes[0].name, column_title),
        h.p(".hint")[caption, ".", ruled_out],
    ]


def _format_count_cell(cell: Cell, max_count: int, minimum_count: int) -> tuple[str, float, charts.Color]:
    return (
        (f"{cell.count:,}", 0.4, "warn")
        if cell.count < minimum_count
        else (f"{cell.count:,}", 0.6 * cell.count / max_count, "accent")
    )


def _format_score_cell(cell: Cell) -> tuple[str, float, charts.Color]:
    score = cell.score
    figure = score.format(score.mean.value) if score and score.mean else "errors" if cell.is_failing else "—"
    text = f"{figure} · {cell.count:,}"
    if cell.is_failing:
        return text, 0.15 + 0.5 * cell.failure_rate, "bad"
    return (text, 0.35 * (1 - cell.failure_rate), "good") if score and score.mean else (text, 0, "muted")


def _describe_cell(cell: Cell) -> str:
    description = f"{cell.title}: {format_count(cell.count, 'example')}"
    if (score := cell.score) and score.mean:
        description += f", scoring {score.format(score.mean.value)}"
        description += f" (95% interval {score.interval_text})" if score.interval_text else ""
    return description


@action
def select_rows(app: App, name: str) -> None:
    app.get_state(_Axes).rows = name


@action
def select_columns(app: App, name: str) -> None:
    app.get_state(_Axes).columns = name
