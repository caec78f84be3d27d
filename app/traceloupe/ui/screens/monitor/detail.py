"""One category: its rate, its trend and its slices, each of which opens its conversations."""

from collections.abc import Callable
from dataclasses import dataclass

import htpy as h
from htpy import Node

from traceloupe.formatting import format_percent
from traceloupe.monitoring.periods import PERIODS, format_period_key, format_period_title, to_epoch_hour
from traceloupe.monitoring.project_monitor import SampleVerdicts
from traceloupe.monitoring.report import CategoryRates, Rate, redact_rates
from traceloupe.project.summaries import ConversationSummary, create_field_getter, format_field_title
from traceloupe.reports.monitor import category as figures
from traceloupe.ui.components.elements import (
    render_button,
    render_callout,
    render_card,
    render_icon,
    render_segmented_control,
    render_select,
    render_stat,
)
from traceloupe.ui.components.route_options import set_route_option
from traceloupe.ui.framework.actions import action, on_change, on_click
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import build_href
from traceloupe.ui.redaction.switch import get_display_rules
from traceloupe.ui.screens.monitor.audits.card import render_audit_card
from traceloupe.ui.screens.monitor.audits.planning import tighten_rate
from traceloupe.ui.screens.monitor.runs import run_on_sample
from traceloupe.ui.screens.monitor.state import (
    get_detailed_rates,
    get_sample_verdicts,
    get_selected_category,
    get_selected_field,
    list_fields,
)
from traceloupe.ui.screens.review.links import open_queue

PAGE_SIZE = 12


@dataclass
class _DetailState:
    bar_count: int = PAGE_SIZE


def render_detail(app: App, verdict_set: SampleVerdicts) -> Node:
    rates = get_detailed_rates(app, verdict_set)
    return [
        _render_headline(app, verdict_set, rates),
        render_audit_card(app, verdict_set.category.id),
        _render_trend(rates),
        _render_slices(app, verdict_set, rates),
    ]


def _render_headline(app: App, verdict_set: SampleVerdicts, rates: CategoryRates) -> Node:
    rate, key = rates.overall, verdict_set.category.id
    flagged_text = format_percent(rate.flagged_share.value) if rate.flagged_share else "—"
    validate = h.a(href=build_href("judges", key))["Open the judge"]
    errors: Node = [
        h.button(".link", on_click(open_errors), type="button")["Read them"],
        " or ",
        h.button(".link", on_click(run_on_sample, key), type="button")["retry"],
    ]
    return render_card(
        verdict_set.category.name,
        h.div(".stats")[
            render_stat("Failure rate", rate.format_headline(), figures.describe_interval(rate.estimate))
            if rate.estimate
            else render_stat(
                "Failure rate", "—", "No verdicts" if rates.held_out else "Needs an audit or a validated judge"
            ),
            render_stat("Flagged by the judge", flagged_text, f"{rate.flagged:,} of {rate.judged:,}"),
            render_stat("Errors", f"{rate.errors:,}", errors if rate.errors else "Every conversation got a verdict"),
        ],
        render_callout([f"Flagged share only. {rates.uncorrected} ", validate], "warn")
        if rates.uncorrected and not rate.is_from_labels
        else None,
        [render_callout(text, "warn") for text in (*rates.cautions, rates.error_sentence) if text],
        h.p(".hint")[
            figures.describe_validation(rates),
            " None of this traffic is labelled, so the correction assumes that it does as well here."
            if figures.is_corrected_without_labels(rate)
            else None,
        ],
        subtitle=rates.sentence,
        actions=[
            render_button(f"Review {rate.flagged:,} flagged", on_click(open_flagged)) if rate.flagged else None,
            None
            if rate.failure_rate and rate.failure_rate.low == rate.failure_rate.high and rate.is_from_labels
            else render_tighten_button(app, key),
        ],
        data_testid="monitor-rate",
    )


def render_tighten_button(app: App, category_id: str) -> Node:
    content = [render_icon("crosshair"), "Tighten this rate", h.kbd["t"]]
    return render_button(
        content, on_click(tighten_rate, category_id), kind="primary", disabled=bool(app.jobs), data_testid="tighten"
    )


def _render_trend(rates: CategoryRates) -> Node:
    choices = [
        (period.title(), on_click(set_route_option, period, "period"), period == rates.period) for period in PERIODS
    ]
    return render_card(
        f"{figures.get_metric_title(rates.over_time or [rates.overall])} over time",
        figures.render_trend(rates, lambda rate: on_click(open_period, rate.value)),
        subtitle=f"{figures.describe_trend(rates)} Click a point to read what was flagged."
        if rates.over_time
        else None,
        actions=render_segmented_control("Period, in UTC", choices) if rates.over_time else None,
        data_testid="monitor-trend",
    )


def _render_slices(app: App, verdict_set: SampleVerdicts, rates: CategoryRates) -> Node:
    [(field, slices)] = rates.by.items()
    if (
        displayed := _get_displayed_slices(
            app, verdict_set, rates.replace(by={field: slices[: app.get_state(_DetailState).bar_count]})
        )
    ) is None:
        return h.p(".muted")["Redacting…"]
    # By identity, since two spellings of one value have the same placeholder.
    values = {id(displayed_rate): rate.value for displayed_rate, rate in zip(displayed, slices, strict=False)}
    options = {name: format_field_title(name) for name in list_fields(app)[0]}
    return render_card(
        f"{figures.get_metric_title(displayed)} by {format_field_title(field)}",
        figures.render_slice_bars(displayed, lambda rate: on_click(open_slice, values[id(rate)], rate.value)),
        render_button(f"Show more of the {len(slices):,} groups", on_click(show_more), kind="quiet")
        if len(slices) > len(displayed)
        else None,
        h.p(".hint")["A conversation counts for every tool that it called."] if field == "tool" else None,
        subtitle=f"{figures.describe_slices(displayed)} Click a bar to read what was flagged.",
        actions=[
            h.span(".muted")["by"],
            render_select(options, field, on_change(set_route_option, "by"), aria_label="Field"),
        ],
        data_testid="monitor-slices",
    )


def _get_displayed_slices(app: App, verdict_set: SampleVerdicts, rates: CategoryRates) -> tuple[Rate, ...] | None:
    """Return the slices of `rates`, redacted if on-screen redaction is enabled. None while redaction is pending."""
    [(field, slices)] = rates.by.items()
    if (rules := get_display_rules(app)) is None:
        return slices

    async def redact_slices() -> tuple[Rate, ...]:
        [redacted] = redact_rates([rates], await verdict_set.build_redaction_rules([field], rules))
        return next(iter(redacted.by.values()))

    return app.get_cached_async("monitor slices", (verdict_set, field, len(slices), rules), redact_slices)


@action
def show_more(app: App) -> None:
    app.get_state(_DetailState).bar_count += 4 * PAGE_SIZE


def _get_current_verdicts(app: App) -> SampleVerdicts | None:
    category = get_selected_category(app)
    return (get_sample_verdicts(app) or {}).get(category.id) if category else None


def _open_group(
    app: App, group_title: str, is_in_group: Callable[[ConversationSummary], bool], outcome: str = "present"
) -> None:
    """Open a queue of the group's conversations with `outcome`, or of the whole group if there are none."""
    if (verdict_set := _get_current_verdicts(app)) is None:
        return
    group = [verdict for row, verdict in verdict_set.iter_verdicts() if is_in_group(row)]
    matching = [verdict for verdict in group if verdict.outcome == outcome]
    prefix = ("Flagged as" if outcome == "present" else "No verdict on") if matching else "None flagged as"
    name = f"{prefix} {verdict_set.category.name}" + (f": {group_title}" if group_title else "")
    # Even a group with nothing flagged was chosen for its verdicts, so its labels must stay out of the test split.
    open_queue(app, name, [verdict.conversation_id for verdict in matching or group], "judge")


@action
def open_flagged(app: App) -> None:
    _open_group(app, "", lambda _: True)


@action
def open_errors(app: App) -> None:
    _open_group(app, "", lambda _: True, "error")


@action
def open_period(app: App, name: str) -> None:
    if verdict_set := _get_current_verdicts(app):
        period = get_detailed_rates(app, verdict_set).period

        def is_in_group(row: ConversationSummary) -> bool:
            return (hour := to_epoch_hour(row.started_at)) is not None and format_period_key(hour, period) == name

        _open_group(app, format_period_title(name, period), is_in_group)


@action
def open_slice(app: App, value: str, displayed_value: str) -> None:
    field = get_selected_field(app)
    read = create_field_getter(field)
    _open_group(app, f"{format_field_title(field)} {displayed_value}", lambda row: value in read(row))
