"""The Analyze screen's layout: the headline, the sampling notice and the tabs."""

import htpy as h
from htpy import Node

from traceloupe.audits.audit import AUDITS
from traceloupe.coding.analysis import FailureAnalysis
from traceloupe.formatting import format_count
from traceloupe.reports.analysis.figures import describe_sample, format_headline
from traceloupe.ui.components.elements import (
    render_button,
    render_callout,
    render_checkbox,
    render_empty_state,
    render_icon,
    render_page_layout,
    render_tabs,
)
from traceloupe.ui.framework.actions import action, on_click_lazy, on_toggle
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import build_href
from traceloupe.ui.framework.screens import Panes, Screen
from traceloupe.ui.screens.analyze import results
from traceloupe.ui.screens.analyze.categories import render_categories_card
from traceloupe.ui.screens.analyze.codes import render_codes_card
from traceloupe.ui.screens.analyze.pending_decisions import render_pending_decisions
from traceloupe.ui.screens.analyze.questions import KEYS, render_questions
from traceloupe.ui.screens.analyze.state import AnalyzeState, get_analysis
from traceloupe.ui.screens.project.file_import import render_load_prompt


def render_screen(app: App) -> Panes | Node:
    if app.route.get_part(0) == "settle":
        return render_questions(app)
    analysis = get_analysis(app)
    if not analysis.reviewed and not analysis.non_representative_count:
        return _render_audited_rates(app) if app.project[AUDITS] else _render_empty_state(app, analysis)
    if not analysis.reviewed:
        app.get_state(AnalyzeState).representative_only = False
        analysis = get_analysis(app)
    current = app.route.get_part(0) if app.route.get_part(0) in TABS else ""
    links = [
        (title, build_href("analyze", *filter(None, [name])), name == current) for name, (title, _) in TABS.items()
    ]
    return render_page_layout(
        "Analyze fails",
        _render_sample_notice(app, analysis),
        render_tabs("Analysis", links),
        TABS[current][1](app),
        subtitle=[
            h.strong(".analyze-headline", data_testid="failure-rate")[format_headline(analysis)],
            " ",
            describe_sample(analysis),
            None if analysis.non_representative_count else f" {analysis.bias_warning}",
        ],
        actions=_render_export_button(),
        key=f"analyze-{current}",
    )


def _render_audited_rates(app: App) -> Node:
    """Render a project that has an audit but no labels, as after importing a judge."""
    subtitle = "Grade some conversations in Review to find other kinds of failure."
    return render_page_layout(
        "Analyze fails", render_categories_card(app), subtitle=subtitle, actions=_render_export_button(), key="analyze-"
    )


def _render_export_button() -> Node:
    return render_button(
        [render_icon("file-text"), "Export report"], on_click_lazy("screens.analyze.report:export_report")
    )


def _render_taxonomy(app: App) -> Node:
    return [
        render_pending_decisions(app),
        h.div(".analyze-columns")[render_categories_card(app), render_codes_card(app)],
    ]


def _render_sample_notice(app: App, analysis: FailureAnalysis) -> Node:
    representative_only = app.get_state(AnalyzeState).representative_only
    switch = None
    if analysis.non_representative_count and (
        representative_only or analysis.non_representative_count < len(analysis.reviewed)
    ):
        switch = render_checkbox(
            f"Leave out the {analysis.non_representative_count:,} not picked at random or in order",
            representative_only,
            on_toggle(set_representative_only),
        )
    if not analysis.non_representative_count:
        return None
    return (
        render_callout([analysis.bias_warning, switch], "plain" if representative_only else "warn")
        if switch or analysis.bias_warning
        else None
    )


def _render_empty_state(app: App, analysis: FailureAnalysis) -> Node:
    text = "Grade some conversations and give each failure a short code. Here they become ranked failure categories."
    if analysis.not_loaded_count:
        text = (
            f"{format_count(analysis.not_loaded_count, 'label')} came without traces. "
            f"Load the trace export that they belong to."
        )
    return render_empty_state(render_icon("chart-bar"), "Nothing to analyze yet", text, render_load_prompt(app))


@action
def set_representative_only(app: App, representative_only: bool) -> None:
    app.get_state(AnalyzeState).representative_only = representative_only


TABS = {
    "": ("Categories and codes", _render_taxonomy),
    "breakdown": ("Breakdown", results.render_breakdown),
    "transitions": ("Where it goes wrong", results.render_transitions),
    "saturation": ("Read enough?", results.render_saturation_card),
}
SCREEN = Screen(render_screen, KEYS)
