"""The chart of an audit's interval against the number of conversations read."""

from htpy import Node

from traceloupe.audits.audit import Answers, Audit
from traceloupe.audits.estimation import create_width_forecast, list_widths
from traceloupe.reports.charts import Line, Point, compute_ticks, render_line_chart
from traceloupe.stats.proportions import Estimate

MAX_POINTS = 12
MAX_MARGIN_FACTOR = 4
"""The y axis ends at this multiple of the target, since the first margins are near 50 points and flatten the rest."""


def format_margin(margin: float) -> str:
    """Format a half-width in percentage points, with a decimal below 10, so that each answer visibly changes it."""
    return f"±{round(margin * 100, 1 if margin < 0.1 else None):g}"


def get_margin(estimate: Estimate) -> float:
    return (estimate.high - estimate.low) / 2


def render_margin_chart(audit: Audit, judge_index: int, answers: Answers, further_count: int) -> Node:
    """Render the margins so far, and their forecast for `further_count` more answers."""
    history = [Point(count, width / 2) for count, width in list_widths(audit, judge_index, answers, MAX_POINTS)]
    forecast_width, max_count = create_width_forecast(audit, judge_index, answers)
    read_count, further_count = history[-1].x, min(further_count, max_count)
    # The steps are quadratic, since the curve is steepest at its start.
    steps = sorted({round(further_count * (index / MAX_POINTS) ** 2) for index in range(MAX_POINTS + 1)})
    forecast = [Point(read_count + count, forecast_width(count) / 2) for count in steps]
    margin, final_margin = forecast_width(0) / 2, forecast_width(further_count) / 2
    y_max = (
        compute_ticks(100 * max(MAX_MARGIN_FACTOR * audit.margin, margin if read_count else 2 * final_margin))[-1] / 100
    )
    history[-1] = Point(read_count, margin, f"Now: {format_margin(margin)} points")

    def select_visible(points: list[Point]) -> list[Point]:
        return [point for point in points if isinstance(point.y, float) and point.y <= y_max]

    lines = [Line("Expected", select_visible(forecast), "muted", dashed=True)] if further_count else []
    lines += [Line("So far", select_visible(history))] if read_count else []
    x_max = max(read_count + further_count, 4)
    return render_line_chart(
        "Margin of the failure rate, by conversations read",
        lines,
        {x: f"{x:,.0f}" for x in compute_ticks(x_max) if x <= x_max},
        max_value=y_max,
        y_format=format_margin,
        x_title=f"{'Margin' if read_count else 'Expected margin'} in points, by conversations read",
        goal=audit.margin,
    )
