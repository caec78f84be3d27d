"""The report as one HTML file with no scripts."""

import htpy as h
from htpy import Node

from traceloupe.monitoring.report import CategoryRates, MonitorReport
from traceloupe.project.summaries import format_field_title
from traceloupe.reports.charts import render_bar_legend, render_bars
from traceloupe.reports.monitor import category
from traceloupe.reports.printable import render_printable_page

MAX_BARS = 30
STATUS_TITLES = {"met": "Met", "exceeded": "Exceeded", "unchecked": "Not checked"}


def render_report_html(report: MonitorReport) -> str:
    summary = [
        category.build_rate_bar(
            [rates.category, None if rates.overall.estimate else " (flagged only)"], rates.overall, is_headline=True
        )
        for rates in report.categories
    ]
    outcomes = [
        h.p(class_=outcome.status != "met" and "caution")[
            h.strong[f"{STATUS_TITLES[outcome.status]}. "], f"{outcome.category}: {outcome.sentence}"
        ]
        for outcome in report.outcomes
    ]
    privacy = "Personal data is redacted." if report.redacted else "Not redacted."
    return render_printable_page(
        "Failure rates",
        h.p(".muted")[f"{report.traffic.sentence} {privacy} Times are in UTC."],
        outcomes,
        h.section[h.h2["All categories"], render_bars(summary), render_bar_legend()] if len(summary) > 1 else None,
        [_render_category(rates) for rates in report.categories],
    )


def _render_category(rates: CategoryRates) -> Node:
    uncorrected = "" if rates.overall.is_from_labels else rates.uncorrected
    cautions = filter(None, (uncorrected, *rates.cautions, rates.error_sentence))
    return [
        h.h2(dir="auto")[rates.category],
        h.p(".headline")[rates.sentence],
        h.p(".hint")[category.describe_validation(rates)],
        [h.p(".caution")[text] for text in cautions],
        h.section[
            h.h3[f"{category.get_metric_title(rates.over_time)} by {rates.period}"],
            h.p[category.describe_trend(rates)],
            category.render_trend(rates),
        ]
        if rates.over_time
        else None,
        [
            h.section[
                h.h3[f"{category.get_metric_title(slices[:MAX_BARS])} by {format_field_title(field)}"],
                h.p[category.describe_slices(slices[:MAX_BARS])],
                category.render_slice_bars(slices[:MAX_BARS]),
                h.p(".hint")[f"The {MAX_BARS} largest of {len(slices):,} groups. The CSV and JSON have them all."]
                if len(slices) > MAX_BARS
                else None,
            ]
            for field, slices in rates.by.items()
        ],
    ]
