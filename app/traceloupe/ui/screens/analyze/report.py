"""The dialog that exports the analysis as an HTML report."""

from dataclasses import dataclass

import htpy as h
from htpy import Node

from traceloupe.coding.redaction import TaxonomyRedactor
from traceloupe.formatting import build_slug, format_datetime
from traceloupe.privacy.rules import RedactionRules
from traceloupe.reports.analysis.document import render_analysis_report, render_report_quotes
from traceloupe.ui.components.dialogs import request_form
from traceloupe.ui.components.elements import render_checkbox, render_field
from traceloupe.ui.components.markup import render_to_markup
from traceloupe.ui.framework.actions import action, on_toggle
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.analyze.results import get_transition_cache
from traceloupe.ui.screens.analyze.state import get_analysis, load_rates


@dataclass
class _ReportOptions:
    examples: bool = True
    redact: bool = True


def _render_form(app: App) -> Node:
    options = app.get_state(_ReportOptions)
    return [
        render_field("Title", h.input(name="title", value=f"Failure analysis: {app.project.info.name}", required=True)),
        render_checkbox(
            "Quote examples, with your notes", options.examples, on_toggle(set_option, "examples"), name="examples"
        ),
        render_checkbox(
            "Replace personal data with placeholders", options.redact, on_toggle(set_option, "redact"), name="redact"
        ),
        _render_quotes(app, options.redact) if options.examples else None,
        h.p(".hint")["One HTML file with no scripts. Open it in any browser, or print it to PDF."],
    ]


def _render_quotes(app: App, redact: bool) -> Node:
    analysis, rules = get_analysis(app), app.project.redaction.replace(enabled=redact)

    async def render_sections() -> Node:
        taxonomy_redactor = TaxonomyRedactor(app.project.conversations, analysis, rules)
        return render_to_markup(
            await render_report_quotes(taxonomy_redactor, get_transition_cache(app), await load_rates(app))
        )

    quotes = app.get_cached_async(
        "report quotes", (analysis, rules, app.dialog and app.dialog.instance_id), render_sections
    )
    if quotes is None:
        return h.p(".muted")["Preparing the quotes…"]
    if not quotes:
        return h.p(".muted")["The report has no quotes, since there are no failure categories yet."]
    return h.div(".field")[
        h.span(".field-label")["The quotes, as the report shows them. Check them before you share it."],
        h.div(".report-quotes", data_testid="report-quotes", tabindex=0, role="group", aria_label="Quotes")[quotes],
    ]


@action
def set_option(app: App, is_enabled: bool, name: str) -> None:
    setattr(app.get_state(_ReportOptions), name, is_enabled)


@action
async def export_report(app: App) -> None:
    options = app.get_state(_ReportOptions)
    options.examples = options.redact = True
    if (form := await request_form(app, "Export report", _render_form, "Export", wide=True)) is None:
        return
    rules: RedactionRules = app.project.redaction.replace(enabled="redact" in form)
    with app.track_job("Writing the report") as job:
        taxonomy_redactor = TaxonomyRedactor(
            app.project.conversations, get_analysis(app), rules, lambda: job.report_and_yield(0, 0)
        )
        html = await render_analysis_report(
            taxonomy_redactor,
            get_transition_cache(app),
            form["title"],
            format_datetime(app.host.now()),
            examples="examples" in form,
            rates=await load_rates(app),
        )
    app.host.download(f"{build_slug(await taxonomy_redactor.redact_text(form['title']))}.html", html)
