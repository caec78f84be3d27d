"""The Models section: agreement against cost for several models, on the dev split."""

import htpy as h
from htpy import Node

from traceloupe.formatting import format_count
from traceloupe.judges.model_selection import ModelComparison, ModelResult, compare_models
from traceloupe.judges.validation import VALIDATIONS, JudgeValidator
from traceloupe.llm.cost import format_dollars
from traceloupe.services.judging.runs import execute_run, plan_model_comparison
from traceloupe.services.judging.versions import set_model
from traceloupe.ui.components.elements import render_badge, render_button, render_callout, render_field, render_table
from traceloupe.ui.components.runs.confirmation import confirm_run
from traceloupe.ui.components.runs.runtime import PageRuntime
from traceloupe.ui.framework.actions import Form, action, on_click, on_submit
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import build_href
from traceloupe.ui.screens.judges.metrics import format_metric, format_metric_interval
from traceloupe.ui.screens.judges.state import ensure_saved_version, is_running, prepare_validator, track_run


def render_models(app: App, validator: JudgeValidator) -> Node:
    if validator.version.kind == "check":
        return h.p(".muted")["A code check uses no model and costs nothing."]
    category_id = validator.category.id
    key = category_id, validator.get_input_hashes("dev"), validator.settings, app.project[VALIDATIONS].revision
    comparison = app.get_cached("model comparison", key, lambda: compare_models(validator))
    head: list[Node] = ["Model", "Caught", "Cleared", "Kappa", "Cost per 1,000", h.span(".visually-hidden")["Use"]]
    rows = [_render_row(validator, result, result == comparison.recommended) for result in comparison.results]
    return [
        h.form(".stack.tight", on_submit(validate_models, category_id))[
            render_field(
                "Models to compare with the judge's own",
                h.input(name="models", id="compared-models", autocomplete="off", spellcheck="false", required=True),
                "Names from the provider in Settings, separated by commas. Only the dev split is used.",
            ),
            h.div[render_button("Compare models", type="submit", kind="primary", disabled=is_running(app, validator))],
        ],
        _render_recommendation(validator, comparison) if len(rows) > 1 else None,
        h.div(data_testid="models")[render_table(head, rows, numeric=(1, 2, 3, 4, 5))] if rows else None,
    ]


def _render_row(validator: JudgeValidator, result: ModelResult, is_recommended: bool) -> list[Node]:
    counts, error_count, cost = result.metrics.counts, result.metrics.errors, result.cost_per_thousand
    is_current = result.model == validator.version.apply_model(validator.settings).chosen_model
    return [
        h.div(".row")[
            h.strong[result.model],
            render_badge("recommended", "good") if is_recommended else None,
            render_badge("clearly worse", "bad") if result.is_clearly_worse else None,
            render_badge(format_count(error_count, "error"), "warn") if error_count else None,
        ],
        format_metric("tpr", counts.tpr),
        format_metric("tnr", counts.tnr),
        [
            format_metric("kappa", counts.kappa),
            h.div(".hint")[format_metric_interval("kappa", counts.kappa)] if counts.kappa else None,
        ],
        "unknown" if cost is None else format_dollars(cost),
        render_badge("Current", "info")
        if is_current
        else render_button("Use", on_click(use_model, validator.category.id, result.model), small=True),
    ]


def _render_recommendation(validator: JudgeValidator, comparison: ModelComparison) -> Node:
    dev, sentences = validator.truth["dev"], list[Node]()
    if recommended := comparison.recommended:
        sentences += [
            h.strong[recommended.model],
            " is the cheapest that is not clearly worse than the best, on ",
            f"{format_count(dev.positives, 'failure')} and {format_count(dev.negatives, 'clean conversation')}. ",
            "With few labels, only a large difference is clear. ",
        ]
    elif all(result.is_clearly_worse for result in comparison.results):
        sentences.append("No model does better than chance. Improve the prompt first. ")
    unpriced = [result.model for result in comparison.results if not validator.settings.price(result.model)]
    if unpriced:
        settings = h.a(href=build_href("settings"))["Settings"]
        sentences += [f"To compare the cost of {', '.join(unpriced)}, enter prices in ", settings, "."]
    return h.div(data_testid="recommendation")[render_callout(sentences, "info")] if sentences else None


@action
async def validate_models(app: App, form: Form, category_id: str) -> None:
    validator = await prepare_validator(app, category_id)
    with app.track_job("Preparing the requests", resume_hint=None):
        plans = await plan_model_comparison(PageRuntime(app), validator, form["models"].replace(",", " ").split())
    calls = [call for plan in plans for call in plan.calls]
    total = sum(len(plan.conversation_ids) for plan in plans if plan.calls)
    if run := await confirm_run(app, f"Compare {len(plans)} models on the dev split", calls, total=total):
        with track_run(app, run, category_id):
            for plan in plans:
                await execute_run(run.runtime, plan, run.report_progress)


@action
def use_model(app: App, category_id: str, model: str) -> None:
    set_model(PageRuntime(app), app.project, ensure_saved_version(app, category_id), model)
