"""The cards that show audits in Monitor: the progress of the latest, and the results of earlier ones."""

from collections.abc import Sequence

import htpy as h
from htpy import Node

from traceloupe.audits.audit import Audit, list_audits
from traceloupe.audits.summary import AuditSummary
from traceloupe.formatting import format_count, format_datetime
from traceloupe.services.audits import projects
from traceloupe.ui.components.elements import (
    render_button,
    render_callout,
    render_card,
    render_icon,
    render_menu,
    render_menu_item,
    render_table,
)
from traceloupe.ui.framework.actions import action, on_click
from traceloupe.ui.framework.app import App
from traceloupe.ui.layout.shortcuts import notify_undoable
from traceloupe.ui.screens.monitor.audits import progress
from traceloupe.ui.screens.monitor.audits.planning import extend_audit, plan_new_audit
from traceloupe.ui.screens.monitor.audits.state import build_audit_route, get_summaries, require_audit
from traceloupe.ui.screens.monitor.audits.team import download_audit, render_reviewers, split_audit

MAX_EARLIER_AUDITS = 12


def render_audit_card(app: App, category_id: str) -> Node:
    if not (audits := list_audits(app.project, category_id)):
        return None
    audit, *earlier = audits
    summary = _get_summary(app, audit, category_id)
    counts = [f"{summary.answered_count:,} answered"]
    counts += [f"{summary.skipped_count:,} skipped"] * bool(summary.skipped_count)
    counts += [f"{summary.pending_count:,} to read"] * bool(summary.pending_count)
    others = [f"“{other.category}”" for other in get_summaries(app, audit) if other is not summary]
    source = f" in {audit.file}" if audit.file else ""
    return render_card(
        f"Audit of {format_datetime(audit.created_at)}",
        h.div(".columns")[
            h.div(".stack")[
                progress.render_interval(summary),
                h.p[progress.describe_forecast(summary)],
                render_callout(summary.drift, "warn") if summary.drift else None,
                h.p(".hint")[f"It also asks about {', '.join(others)}."] if others else None,
            ],
            progress.render_chart(app, audit, summary),
        ],
        render_reviewers(app, audit),
        _render_earlier_audits(app, earlier[:MAX_EARLIER_AUDITS], category_id) if earlier else None,
        subtitle=f"Stands for {format_count(audit.population_size, 'conversation')}{source}: {', '.join(counts)}.",
        actions=_render_actions(audit, summary),
        data_testid="audit",
    )


def _get_summary(app: App, audit: Audit, category_id: str) -> AuditSummary:
    return get_summaries(app, audit)[audit.get_judge_index(category_id)]


def _render_actions(audit: Audit, summary: AuditSummary) -> Node:
    href = build_audit_route(audit.id).fragment
    return [
        render_button("Continue reading" if summary.pending_count else "Open", href=href)
        if not (audit.reviewers and summary.pending_count)
        else None,
        render_button([render_icon("users"), "Split"], on_click(split_audit, audit.id))
        if summary.pending_count > 1
        else None,
        render_menu(
            f"audit-menu-{hash((audit.id, summary.category_id))}",
            render_icon("ellipsis"),
            render_menu_item(
                [render_icon("plus"), "Extend"],
                on_click(extend_audit, audit.id),
                disabled=len(audit.items) == audit.frame_size,
            ),
            render_menu_item([render_icon("repeat"), "New audit"], on_click(plan_new_audit, summary.category_id)),
            render_menu_item([render_icon("download"), "Download"], on_click(download_audit, audit.id)),
            render_menu_item([render_icon("trash-2"), "Delete"], on_click(delete_audit, audit.id)),
            aria_label="More for this audit",
        ),
    ]


def _render_earlier_audits(app: App, audits: Sequence[Audit], category_id: str) -> Node:
    def render_row(audit: Audit) -> list[Node]:
        summary = _get_summary(app, audit, category_id)
        return [
            h.a(href=build_audit_route(audit.id).fragment)[format_datetime(audit.created_at)],
            h.bdi[audit.file or "All files"],
            f"{summary.answered_count:,} of {audit.population_size:,}",
            progress.render_interval(summary),
        ]

    return h.div(data_testid="earlier-audits")[
        render_table(["Earlier audit", "Traces", "Read", "Failure rate then"], map(render_row, audits))
    ]


def render_unmeasured_audits(app: App) -> Node:
    """Render the latest audit of each category, for a project whose judges have not run, such as a reviewer's."""
    latest = {audit.categories[0].id: audit for audit in reversed(list_audits(app.project))}
    return [
        [h.h2(dir="auto")[_get_summary(app, audit, category_id).category], render_audit_card(app, category_id)]
        for category_id, audit in latest.items()
    ]


@action
def delete_audit(app: App, audit_id: str) -> None:
    projects.delete_audit(app.project, require_audit(app, audit_id))
    notify_undoable(app, "Deleted the audit and its answers.")
