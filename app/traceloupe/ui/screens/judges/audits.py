"""A judge's weighted agreement with its audits, and its drift."""

import htpy as h
from htpy import Node

from traceloupe.audits.audit import Audit, list_audits
from traceloupe.formatting import format_datetime
from traceloupe.judges.validation import JudgeValidator
from traceloupe.ui.components.elements import render_button, render_callout, render_icon, render_table
from traceloupe.ui.framework.actions import on_click_lazy
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.judges.metrics import METRIC_TITLES, render_estimate
from traceloupe.ui.screens.judges.state import get_built_judge
from traceloupe.ui.screens.monitor.audits.state import build_audit_route, get_summaries

MAX_AUDITS = 5


def render_audits(app: App, validator: JudgeValidator) -> Node:
    category_id = validator.category.id
    audits = list_audits(app.project, category_id)[:MAX_AUDITS]
    summaries = {audit.id: get_summaries(app, audit)[audit.get_judge_index(category_id)] for audit in audits}
    if not (audits := [audit for audit in audits if summaries[audit.id].answered_count]):
        return None
    judge = get_built_judge(app, validator)

    def is_current(audit: Audit) -> bool:
        return judge is None or audit.judges[audit.get_judge_index(category_id)].fingerprint == judge.fingerprint

    def render_row(audit: Audit) -> list[Node]:
        summary, version = summaries[audit.id], audit.judges[audit.get_judge_index(category_id)].version
        origin = [
            h.a(href=build_audit_route(audit.id).fragment)[format_datetime(audit.created_at)],
            h.div(".hint")[
                f"{summary.answered_count:,} read, version {version}",
                None if is_current(audit) else ", before the judge changed",
            ],
        ]
        return [origin, render_estimate("tpr", summary.tpr), render_estimate("tnr", summary.tnr)]

    drift = summaries[audits[0].id].drift if is_current(audits[0]) else ""
    return h.div(".stack.tight", data_testid="judge-audits")[
        h.div(data_testid="drift")[render_callout(drift, "warn")] if drift else None,
        h.div(".judge-metrics")[
            render_table(["Audit", METRIC_TITLES["tpr"][0], METRIC_TITLES["tnr"][0]], map(render_row, audits))
        ],
        h.p(".hint")[
            "Each answer is weighted by its chance of being drawn. Audit answers are held out: they never tune a judge."
        ],
    ]


def render_audit_button(app: App, validator: JudgeValidator) -> Node:
    return render_button(
        [render_icon("crosshair"), "Audit the failure rate"],
        on_click_lazy("screens.monitor.audits.planning:tighten_rate", validator.category.id),
        small=True,
        disabled=bool(app.jobs),
    )
