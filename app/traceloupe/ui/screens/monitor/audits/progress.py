"""An audit's current interval, its forecast and its chart."""

import htpy as h
from htpy import Node

from traceloupe.audits.audit import Audit, get_answers
from traceloupe.audits.rates import MIN_LABEL_COUNT
from traceloupe.audits.summary import AuditSummary
from traceloupe.formatting import format_percent
from traceloupe.monitoring.report import format_interval
from traceloupe.reports.charts import render_bar
from traceloupe.reports.monitor.audit import format_margin, get_margin, render_margin_chart
from traceloupe.ui.components.markup import render_to_markup
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.monitor.audits.state import get_audit_revision


def is_preliminary(summary: AuditSummary) -> bool:
    """Return whether there are too few answers for Monitor to prefer this audit's rate."""
    return summary.answered_count < MIN_LABEL_COUNT and summary.rate.low < summary.rate.high


def describe_forecast(summary: AuditSummary) -> str:
    if is_preliminary(summary) and (summary.required_count or 0) + summary.answered_count < MIN_LABEL_COUNT:
        return f"The audit gives the rate from {MIN_LABEL_COUNT} answers on, or once none is left to read."
    return summary.forecast_sentence


def render_interval(summary: AuditSummary, *, with_name: bool = False) -> Node:
    estimate = summary.rate.estimate
    return h.div(".audit-interval", data_testid="audit-interval", data_margin=f"{get_margin(estimate):.4f}")[
        h.span(".truncate.audit-name", dir="auto")[summary.category] if with_name else None,
        h.span[
            None if is_preliminary(summary) else h.strong[format_percent(estimate.value), " "],
            h.span(".muted")[format_interval(estimate) if estimate.low < estimate.high else "exactly"],
        ],
        h.strong[format_margin(get_margin(estimate)), " points"],
        render_bar(estimate, color="muted" if is_preliminary(summary) else "accent"),
    ]


def render_chart(app: App, audit: Audit, summary: AuditSummary) -> Node:
    def build_chart() -> Node:
        answers = get_answers(app.project, audit)[summary.category_id]
        further_count = max(summary.pending_count, summary.required_count or 0)
        return render_to_markup(
            render_margin_chart(audit, audit.get_judge_index(summary.category_id), answers, further_count)
        )

    chart = app.get_cached("audit chart", (audit.id, summary.category_id, get_audit_revision(app)), build_chart)
    return h.div(".audit-chart", data_testid="audit-chart")[chart]


def select_least_precise(summaries: list[AuditSummary]) -> AuditSummary:
    """Return the summary that needs the most further answers."""
    return max(summaries, key=lambda summary: (summary.required_count is None, summary.required_count))
