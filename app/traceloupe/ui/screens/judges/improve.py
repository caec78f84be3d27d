"""The “Improve prompt” action: asks for a call budget, runs the improvement and reports the result."""

import htpy as h
from htpy import Node

from traceloupe.errors import InputError
from traceloupe.formatting import format_count
from traceloupe.judges.validation import JudgeValidator
from traceloupe.services.judging.runs import estimate_improvement, execute_improvement, plan_improvement
from traceloupe.ui.components.dialogs import request_form
from traceloupe.ui.components.elements import render_button, render_field, render_icon
from traceloupe.ui.components.runs.confirmation import confirm_run
from traceloupe.ui.framework.actions import action, on_click
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.judges.state import is_running, prepare_validator, track_run


def render_improve_button(app: App, validator: JudgeValidator) -> Node:
    if validator.version.kind == "check":
        return None
    validated = validator.get_metrics("dev") is not None
    return render_button(
        [render_icon("sparkles"), "Improve prompt"],
        on_click(start_improvement, validator.category.id),
        small=True,
        disabled=not validated or is_running(app, validator),
        title=None if validated else "Validate on the labeled set first",
    )


@action
async def start_improvement(app: App, category_id: str) -> None:
    validator = await prepare_validator(app, category_id)
    cost = estimate_improvement(validator)
    budget_input = h.input(
        name="budget", type="number", min=cost.per_proposal, value=cost.suggested_budget, required=True
    )
    body = [
        h.p[
            "The model rewrites the prompt from the judge's mistakes on the train and dev splits, and each proposal "
            "is scored on dev. It never sees the held-out split. You choose whether to use a proposal."
        ],
        render_field(
            "Most calls",
            budget_input,
            f"Each proposal takes {cost.per_proposal:,}, and finding train mistakes {cost.train:,}.",
        ),
    ]
    if (form := await request_form(app, "Improve prompt", body, "Continue")) is None:
        return
    if not form["budget"].isdecimal():
        raise InputError("The number of calls must be a whole number, such as 100. Nothing was sent.")
    plan = await plan_improvement(validator, int(form["budget"]))
    note = f"At most {format_count(plan.max_calls, 'call')}; fewer if a proposal leaves no mistakes."
    if not (run := await confirm_run(app, "Improve prompt", plan.calls, total=plan.max_calls, note=note)):
        return
    with track_run(app, run, category_id):
        result = await execute_improvement(run.runtime, plan, run.report_progress)
    if result.proposals:
        app.navigate("judges", category_id, "versions")
    summary = f"{format_count(len(result.proposals), 'proposal')} from {format_count(result.call_count, 'call')}."
    if best := result.best:
        version, best_score = best
        tie_count = sum(score.balanced_accuracy == best_score.balanced_accuracy for _, score in result.proposals)
        rank = "ties for best" if tie_count > 1 else "does best"
        app.notify(f"{summary} Version {version.number} {rank} on dev. Compare it, then use it if you agree.", "good")
    else:
        app.notify(
            f"{summary} {'None beats the current version. ' if result.proposals else ''}{result.stop_reason}", "warn"
        )
