"""The charts and summary sentences of one category, for the Monitor screen and the exported report."""

from collections.abc import Callable, Sequence

import htpy as h
from htpy import Node

from traceloupe.audits.rates import FailureRate, RateMethod
from traceloupe.formatting import format_count, format_percent, truncate
from traceloupe.monitoring.periods import format_period_title, get_period_index
from traceloupe.monitoring.report import CategoryRates, Rate, format_interval
from traceloupe.reports.charts import ActionAttributes, Bar, Line, Point, render_bars, render_line_chart
from traceloupe.stats.gaps import Group, find_significant_gap
from traceloupe.stats.proportions import Estimate

ActionFactory = Callable[[Rate], ActionAttributes]

MAX_TICKS = 7
MAX_DOTS = 120
NO_LABELS_NOTE = (
    "no labels of their own: the correction assumes that the judge does as well there as where it was validated."
)
METHOD_TITLES: dict[RateMethod, str] = {
    "count": "Counted",
    "audit": "Audited",
    "post_stratified": "Labels and judge",
    "labels": "Labels",
    "corrected": "Corrected",
}


def has_estimates(rates: Sequence[Rate]) -> bool:
    return any(rate.estimate for rate in rates)


def get_metric_title(rates: Sequence[Rate]) -> str:
    return "Failure rate" if has_estimates(rates) else "Flagged share"


def describe_interval(estimate: Estimate) -> str:
    if estimate.low == estimate.high:
        return "No margin of error"
    return f"95% interval: {format_interval(estimate)}"


def describe_method(rate: Rate) -> str:
    if not (estimate := rate.estimate):
        return "Flagged share, not corrected"
    title = METHOD_TITLES[rate.failure_rate.method if rate.failure_rate else "corrected"]
    return title if title == METHOD_TITLES["count"] else f"{title}: {format_interval(estimate)}"


def is_corrected_without_labels(rate: Rate) -> bool:
    return bool(rate.corrected) and not (rate.labels or rate.is_from_labels)


def format_counts(rate: Rate) -> str:
    errors = f", {format_count(rate.errors, 'error')}" if rate.errors else ""
    return f"flagged {rate.flagged:,} of {rate.judged:,}{errors}"


def _render_bar_text(value: str, details: str) -> Node:
    return [h.strong[value], h.span(".hint", style="min-width:min(32ch,38vw);white-space:normal")[details]]


def build_rate_bar(label: Node, rate: Rate, action: ActionAttributes = None, *, is_headline: bool = False) -> Bar:
    estimate = rate.best
    is_exact = rate.is_from_labels and estimate and estimate.low == estimate.high
    details = " · ".join(filter(None, ("counted" if is_exact else format_interval(estimate), format_counts(rate))))
    text = _render_bar_text(
        format_percent(estimate.value) if estimate and not is_headline else rate.format_headline(), details
    )
    return Bar(label, estimate, text, action, color="accent" if rate.estimate else "muted")


def render_slice_bars(slices: Sequence[Rate], get_action: ActionFactory = lambda _: None) -> Node:
    has_marked_slices = any(map(is_corrected_without_labels, slices))
    is_failure_rate = has_estimates(slices)

    def build_bar(rate: Rate) -> Bar:
        label = [truncate(rate.value, 60), " ○" if is_corrected_without_labels(rate) else None]
        if is_failure_rate and not rate.estimate:  # A flagged share among failure rates would be read as one.
            return Bar(label, None, _render_bar_text("—", f"too few labels · {format_counts(rate)}"), get_action(rate))
        return build_rate_bar(label, rate, get_action(rate))

    items = list(map(build_bar, slices))
    return [render_bars(items), h.p(".hint")[f"Groups marked ○ have {NO_LABELS_NOTE}"] if has_marked_slices else None]


def render_trend(rates: CategoryRates, get_action: ActionFactory = lambda _: None) -> Node:
    period, periods = rates.period, rates.over_time
    if not periods:
        return h.p(".muted")["These conversations carry no time, so there is no trend to draw."]
    period_indexes = [get_period_index(rate.value, period) for rate in periods]
    is_failure_rate, metric_title = has_estimates(periods), get_metric_title(periods)
    rate_points: list[Point] = []
    flagged_points: list[Point] = []
    for x, rate in zip(period_indexes, periods, strict=True):
        if rate_points and x > rate_points[-1].x + 1:
            rate_points.append(Point(x - 1, None))
            flagged_points.append(rate_points[-1])
        title = _format_point_title(rates, rate) if len(periods) <= MAX_DOTS else ""
        # A flagged share is not a failure rate, so one line never mixes the two.
        y = rate.estimate if is_failure_rate else rate.flagged_share
        rate_points.append(Point(x, y, title, get_action(rate), hollow=is_corrected_without_labels(rate)))
        flagged_y = rate.flagged_share.value if rate.flagged_share else None
        flagged_points.append(Point(x, flagged_y, "" if y else title, get_action(rate)))
    lines = [Line(f"{metric_title}, with its 95% interval", rate_points, "accent" if is_failure_rate else "muted")]
    if is_failure_rate:
        lines.insert(0, Line("Flagged by the judge", flagged_points, "muted", dashed=True))
    ticks: dict[float, str] = {}
    for x, rate in zip(period_indexes, periods, strict=True):
        if not ticks or x - max(ticks) >= (period_indexes[-1] - period_indexes[0]) / MAX_TICKS:
            ticks[x] = format_period_title(rate.value, period, short=True)
    notes = [
        f"Hollow points have {NO_LABELS_NOTE}" if any(map(is_corrected_without_labels, periods)) else "",
        f"A {period} with too few labels of its own shows only what the judge flagged."
        if rates.overall.estimate and not all(rate.estimate for rate in periods)
        else "",
        f"Not drawn: {format_count(rates.undated, 'conversation')} with no time." if rates.undated else "",
        "Choose a longer period to see each point." if len(periods) > MAX_DOTS else "",
    ]
    return [
        render_line_chart(f"{metric_title} of {rates.category} by {period}", lines, ticks),
        h.p(".hint")[" ".join(filter(None, notes))] if any(notes) else None,
    ]


def _format_point_title(rates: CategoryRates, rate: Rate) -> str:
    estimate = f"{format_percent(rate.best.value)} ({format_interval(rate.best)}); " if rate.best else ""
    assumed = "; no labels of its own" if is_corrected_without_labels(rate) else ""
    return f"{format_period_title(rate.value, rates.period)}: {estimate}{format_counts(rate)}{assumed}"


def describe_largest_gap(rates: Sequence[Rate], format_name: Callable[[Rate], str], kind: str) -> str:
    if len(rates) < 2:
        return ""
    is_failure_rate = has_estimates(rates)
    estimates = [(rate, best) for rate in rates if (best := rate.estimate if is_failure_rate else rate.flagged_share)]
    is_counted = all(rate.failure_rate and rate.failure_rate.method == "count" for rate, _ in estimates)
    groups = [
        _build_counted_group(rate.failure_rate)
        if is_counted and rate.failure_rate
        else Group(rate.flagged, rate.errors, rate.total)
        for rate, _ in estimates
    ]
    if pair := find_significant_gap(groups):
        (top, high), (bottom, low) = (estimates[index] for index in pair)
        # Labels may contradict the judge, and two corrected rates may both be clipped to 0% or 100%.
        if high.low > low.high if top.is_from_labels or bottom.is_from_labels else high.value > low.value:
            lower = f"{format_name(bottom)} ({format_percent(low.value)})"
            return f"Clearly higher for {format_name(top)} ({format_percent(high.value)}) than for {lower}."
    return f"No {kind} clearly differs from another."


def _build_counted_group(rate: FailureRate) -> Group:
    size = rate.label_count
    return Group(round(rate.low * size), round((rate.high - rate.low) * size), size)


def describe_trend(rates: CategoryRates) -> str:
    article = "the " * (rates.period == "week")
    return describe_largest_gap(
        rates.over_time, lambda rate: article + format_period_title(rate.value, rates.period), rates.period
    )


def describe_slices(slices: Sequence[Rate]) -> str:
    return describe_largest_gap(slices, lambda rate: f"“{truncate(rate.value, 60)}”", "group")


def describe_validation(rates: CategoryRates) -> str:
    if not (counts := rates.held_out):
        return f"Judge: {rates.judge}."
    return (
        f"Judge: {rates.judge}. On held-out labels it caught {counts.tp:,} of "
        f"{format_count(counts.positives, 'failure')} and cleared {counts.tn:,} of "
        f"{format_count(counts.negatives, 'clean trace')}."
    )
