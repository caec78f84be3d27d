"""Bar charts, line charts and heat maps as plain HTML, for the page and for script-free reports.

The styles are in `charts.css`. A mark with an action, such as `on_click(...)` or `{"href": ...}`, is clickable and
focusable.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import ceil, floor, log10
from typing import Literal

import htpy as h
from htpy import Node

from traceloupe.formatting import format_percent
from traceloupe.stats.proportions import Estimate, clip

ActionAttributes = Mapping[str, str] | None
Color = Literal["accent", "good", "warn", "bad", "muted"]
ValueFormatter = Callable[[float], str]


@dataclass(frozen=True)
class Bar:
    label: Node
    value: float | Estimate | None
    """An estimate is drawn with its interval."""
    text: Node
    """The text shown after the bar."""
    action: ActionAttributes = None
    upper_bound: float | None = None
    """The value if all unknown cases counted. The range up to it is hatched."""
    color: Color = "accent"


@dataclass(frozen=True)
class Point:
    x: float
    y: float | Estimate | None
    """None leaves a gap. Estimates are drawn with a band."""
    title: str = ""
    """The tooltip. A point without one has no dot."""
    action: ActionAttributes = None
    hollow: bool = False
    """Marks a less reliable value."""


@dataclass(frozen=True)
class Line:
    name: str
    points: Sequence[Point]
    color: Color = "accent"
    dashed: bool = False


@dataclass(frozen=True)
class Cell:
    text: str
    intensity: float
    """From 0 to 1."""
    title: str = ""
    action: ActionAttributes = None
    color: Color = "accent"


def render_bar(
    value: float | Estimate | None,
    max_value: float = 1,
    *,
    upper_bound: float | None = None,
    goal: float | None = None,
    color: Color = "accent",
) -> Node:
    """Render a bar on a scale from 0 to `max_value`. It is hidden from screen readers, so show `value` as text too."""
    point_estimate = _get_point_estimate(value) if value is not None else 0
    # A background track implies a scale of 100%, so other scales have none.
    return h.span(class_=["bar", f"ink-{color}", max_value == 1 and "whole"], aria_hidden="true")[
        h.span(".bar-fill", style=f"width:{_format_offset(point_estimate, max_value)}") if point_estimate else None,
        h.span(".bar-unknown", style=_format_range_style(point_estimate, upper_bound, max_value))
        if upper_bound and upper_bound > point_estimate
        else None,
        h.span(".bar-interval", style=_format_range_style(value.low, value.high, max_value))
        if isinstance(value, Estimate)
        else None,
        h.span(".bar-goal", style=f"left:{_format_offset(goal, max_value)}") if goal is not None else None,
    ]


def render_bars(items: Sequence[Bar], *, max_value: float | None = None, goal: float | None = None) -> Node:
    """Render labelled bars on one scale. `max_value` defaults to the largest value."""
    scale = max_value or compute_scale_max(
        [*(item.value for item in items), *(item.upper_bound for item in items), goal]
    )
    return h.div(".bars")[
        [
            render_mark(
                "bars-row",
                item.action,
                h.span(".bars-label", dir="auto")[item.label],
                render_bar(item.value, scale, upper_bound=item.upper_bound, goal=goal, color=item.color),
                h.span(".bars-text")[item.text],
            )
            for item in items
        ]
    ]


def render_bar_legend(*, unknown: bool = False) -> Node:
    interval = h.span[h.span(".bar.legend-bar")[h.span(".bar-interval", style="inset-inline:0")], "95% interval"]
    hatched = h.span[h.span(".bar.legend-bar.ink-accent")[h.span(".bar-unknown", style="inset-inline:0")], "unknown"]
    return h.div(".legend")[interval, hatched if unknown else None]


def render_line_chart(
    label: str,
    lines: Sequence[Line],
    x_ticks: Mapping[float, str],
    *,
    max_value: float | None = None,
    y_format: ValueFormatter = format_percent,
    x_title: str = "",
    goal: float | None = None,
    shade: tuple[float, float] | None = None,
) -> Node:
    """Render `lines` on a y axis from 0. `goal` adds a horizontal reference line, and `shade` highlights an x range."""
    points = [point for line in lines for point in line.points]
    y_ticks = compute_ticks(max_value or compute_scale_max([*(point.y for point in points), goal]))
    xs = [*x_ticks, *(point.x for point in points)] or [0]
    scale = _PlotScale(min(xs), max(xs), y_ticks[-1])
    plot = h.div(".plot")[
        h.span(".plot-shade", style=f"left:{scale.scale_x(shade[0])}%;right:{100 - scale.scale_x(shade[1])}%")
        if shade
        else None,
        [h.span(".plot-level", style=f"top:{scale.scale_y(level)}%")[h.span[y_format(level)]] for level in y_ticks],
        h.span(".plot-goal", style=f"top:{scale.scale_y(goal)}%") if goal is not None else None,
        [h.span(".plot-tick", style=f"left:{scale.scale_x(x)}%")[text] for x, text in x_ticks.items()],
        h.svg(viewBox="0 0 100 100", preserveAspectRatio="none", aria_hidden="true")[
            [scale.render_paths(line) for line in lines]
        ],
        [scale.render_dot(point, line.color) for line in lines for point in line.points if point.title],
    ]
    legend_entries = [
        h.span[h.span(class_=["legend-line", f"ink-{line.color}", line.dashed and "dashed"]), line.name]
        for line in lines
    ]
    return h.figure(".line-chart", role="group", aria_label=label)[
        plot, x_title and h.div(".plot-title")[x_title], h.div(".legend")[legend_entries] if len(lines) > 1 else None
    ]


def render_heat_map(
    rows: Sequence[str],
    columns: Sequence[str],
    cells: Mapping[tuple[str, str], Cell],
    row_title: str,
    column_title: str,
) -> Node:
    """Render `cells`, keyed by `(row, column)`. Missing cells are blank."""

    def render_cell(row: str, column: str) -> Node:
        if (cell := cells.get((row, column))) is None:
            return h.td
        title = cell.title or f"{row}, {column}: {cell.text}"
        return h.td[
            render_mark(
                f"heat-cell ink-{cell.color}",
                cell.action,
                cell.text,
                title=title,
                style=f"--heat:{clip(cell.intensity):.2f}",
            )
        ]

    return h.div(".heat-frame", tabindex=0)[
        h.table(".heat-map")[
            h.thead[
                h.tr[
                    h.th(".heat-title", rowspan=2, scope="col")[row_title],
                    h.th(".heat-title", colspan=len(columns))[column_title],
                ],
                h.tr[[h.th(scope="col", dir="auto")[column] for column in columns]],
            ],
            h.tbody[
                [
                    h.tr[h.th(scope="row", dir="auto")[row], [render_cell(row, column) for column in columns]]
                    for row in rows
                ]
            ],
        ]
    ]


def render_mark(
    classes: str, action: ActionAttributes, *content: Node, title: str | None = None, style: str | None = None
) -> Node:
    """Render a chart element as a link, a button or a span, depending on `action`."""
    if not action:
        return h.span(class_=classes, title=title, style=style)[content]
    tag = h.a if "href" in action else h.button
    kind = {} if "href" in action else {"type": "button"}
    return tag(action, kind, class_=f"{classes} chart-mark", title=title, aria_label=title, style=style)[content]


def compute_scale_max(values: Sequence[float | Estimate | None]) -> float:
    """Return the smallest axis maximum that includes `values` and their intervals."""
    return max((value.high if isinstance(value, Estimate) else value or 0 for value in values), default=0) or 1


def compute_ticks(max_value: float, count: int = 4) -> list[float]:
    """Return about `count` round steps from 0 to at least `max_value`. They are integers if `max_value >= count`."""
    unit = 10.0 ** floor(log10(max_value / count))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor * (count + 1) >= max_value)
    return [round(step * index, 10) for index in range(ceil(round(max_value / step, 6)) + 1)]


@dataclass(frozen=True)
class _PlotScale:
    """Converts data coordinates to percentages of the plot, so that text size is independent of the chart's width."""

    left: float
    right: float
    max_value: float

    def scale_x(self, value: float) -> float:
        return round(100 * (value - self.left) / (self.right - self.left), 2) if self.right > self.left else 50

    def scale_y(self, value: float) -> float:
        return round(100 - 100 * clip(value / self.max_value), 2)

    def render_paths(self, line: Line) -> Node:
        shapes = []
        for has_value, run in groupby(line.points, key=lambda point: point.y is not None):
            if not has_value:
                continue
            points = [(point.x, point.y) for point in run if point.y is not None]
            estimates = [(x, y) for x, y in points if isinstance(y, Estimate)]
            if estimates:
                outline = [(x, y.high) for x, y in estimates] + [(x, y.low) for x, y in reversed(estimates)]
                shapes.append(
                    h.polygon(
                        class_=["plot-band", len(estimates) == 1 and "alone"], points=self._format_points(outline)
                    )
                )
            line_points = self._format_points([(x, _get_point_estimate(y)) for x, y in points])
            shapes.append(h.polyline(class_=["plot-line", line.dashed and "dashed"], points=line_points))
        return h.g(class_=f"ink-{line.color}")[shapes]

    def render_dot(self, point: Point, color: Color) -> Node:
        if point.y is None:
            return None
        position_style = f"left:{self.scale_x(point.x)}%;top:{self.scale_y(_get_point_estimate(point.y))}%"
        return render_mark(
            f"plot-dot ink-{color}{' hollow' * point.hollow}", point.action, title=point.title, style=position_style
        )

    def _format_points(self, points: Sequence[tuple[float, float]]) -> str:
        return " ".join(f"{self.scale_x(x)},{self.scale_y(y)}" for x, y in points)


def _get_point_estimate(value: float | Estimate) -> float:
    return value.value if isinstance(value, Estimate) else value


def _format_offset(value: float, max_value: float) -> str:
    return f"{clip(value / max_value):.1%}"


def _format_range_style(low: float, high: float, max_value: float) -> str:
    return f"left:{_format_offset(low, max_value)};right:{_format_offset(max_value - high, max_value)}"
