"""The dialogs that start and extend an audit, with the expected reading effort."""

from dataclasses import dataclass, field

import htpy as h
from htpy import Node

from traceloupe.audits.audit import Audit, get_answers, list_audits
from traceloupe.audits.estimation import TARGET_MARGIN
from traceloupe.errors import InputError
from traceloupe.formatting import format_count
from traceloupe.monitoring.project_monitor import SampleVerdicts, list_population
from traceloupe.monitoring.report import format_interval
from traceloupe.reports.monitor.audit import format_margin, get_margin, render_margin_chart
from traceloupe.services.audits import projects
from traceloupe.services.audits.preview import forecast_item_count
from traceloupe.services.audits.sampling import suggest_item_count
from traceloupe.services.monitoring import samples
from traceloupe.ui.components.dialogs import request_form
from traceloupe.ui.components.elements import render_callout, render_checkbox, render_field, render_segmented_control
from traceloupe.ui.components.runs.runtime import PageRuntime
from traceloupe.ui.framework.actions import action, on_click, on_toggle
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.judges.state import prepare_validator
from traceloupe.ui.screens.monitor.audits.progress import select_least_precise
from traceloupe.ui.screens.monitor.audits.state import build_audit_route, get_summaries, require_audit
from traceloupe.ui.screens.monitor.runs import run_monitor
from traceloupe.ui.screens.monitor.state import get_latest_sample, list_validators

MARGINS = (0.1, TARGET_MARGIN, 0.03, 0.02, 0.01)


@dataclass
class _PlanForm:
    margin: float = TARGET_MARGIN
    category_ids: set[str] = field(default_factory=set)


@action
async def tighten_rate(app: App, category_id: str) -> None:
    """Continue or extend the audit that covers the measured traffic. Without one, plan a new audit."""
    sample = get_latest_sample(app)
    ids = {row.id for row in list_population(app.project, sample.file if sample else "") if row.has_text}
    audit = next((audit for audit in list_audits(app.project, category_id) if _has_population(audit, ids)), None)
    if audit is None:
        await plan_new_audit(app, category_id)
    elif not any(summary.pending_count for summary in get_summaries(app, audit)):
        await extend_audit(app, audit.id)
    elif audit.reviewers:
        app.navigate("monitor", category_id)
        app.notify("The audit is split. Choose your part, or merge the answers that have come back.")
    else:
        app.set_route(build_audit_route(audit.id))


def _has_population(audit: Audit, ids: set[str]) -> bool:
    return ids == {*audit.known, *audit.unjudged_ids, *(key for stratum in audit.strata for key in stratum.list_ids())}


@action
async def plan_new_audit(app: App, category_id: str) -> None:
    if (verdict_sets := await _ensure_verdicts(app, category_id)) is None:
        return
    rate = verdict_sets[category_id].compute_rates().overall.estimate
    form = app.get_state(_PlanForm)
    form.category_ids, form.margin = {category_id}, _suggest_margin(get_margin(rate) if rate else 1)
    plans: dict[frozenset[str], Audit] = {}

    def get_plan() -> Audit:
        if (key := frozenset(form.category_ids)) not in plans:
            selected = sorted(key, key=lambda other_id: (other_id != category_id, other_id))
            plans[key] = projects.plan_audit(PageRuntime(app), [verdict_sets[other_id] for other_id in selected])
        return plans[key].replace(margin=form.margin)

    def render_dialog(app: App) -> Node:
        others = [
            render_checkbox(verdicts.category.name, key in form.category_ids, on_toggle(toggle_category, key))
            for key, verdicts in verdict_sets.items()
            if key != category_id
        ]
        return [
            h.p[
                f"Now: {format_interval(rate)}. " if rate else None,
                "You answer yes or no on a random sample, without seeing what the judge said. The result holds "
                "however good the judge is, and needs no further model calls.",
            ],
            h.fieldset(".monitor-judges")[h.legend(".field-label")["Ask about these too"], others] if others else None,
            _render_forecast(app, get_plan()),
            h.p(".hint")["The audit has a range of its own, which starts wider than the present one."]
            if rate
            else None,
        ]

    get_plan()  # Raises before the dialog opens if there is nothing to audit.
    app.focus("dialog-submit")
    title = f"Audit “{verdict_sets[category_id].category.name}”"
    if (values := await request_form(app, title, render_dialog, "Start reading")) is not None:
        audit = projects.start_audit(app.project, get_plan(), _parse_count(values["count"]))
        app.set_route(build_audit_route(audit.id))


async def _ensure_verdicts(app: App, category_id: str) -> dict[str, SampleVerdicts] | None:
    """Return the verdicts on the current traffic, running the judge if necessary. None if the user declines the run."""
    runtime, project, previous = PageRuntime(app), app.project, get_latest_sample(app)
    validator, file = await prepare_validator(app, category_id), previous.file if previous else ""
    sampling = samples.suggest_sampling([validator], len(list_population(project, file)), previous)
    sample = samples.plan_monitor(runtime, project, [validator], sampling, file).sample
    verdict_sets = await samples.load_sample_verdicts(list_validators(app), previous) if previous else {}
    if previous and category_id in verdict_sets and (previous.ids, previous.traffic) == (sample.ids, sample.traffic):
        return verdict_sets
    if not (count := await forecast_item_count(runtime, validator, sample)):
        raise InputError("There is nothing to audit: every conversation in the sample has a label already.")
    note = (
        f"First the judge reads the traffic. Then you read about {format_count(count, 'conversation')} "
        f"for {format_margin(TARGET_MARGIN)} points, which costs no further calls."
    )
    category_ids = (
        samples.select_rerun_categories(runtime, project, previous, list(verdict_sets), category_id)
        if previous
        else [category_id]
    )
    if not await run_monitor(app, category_ids, sampling, file, note):
        return None
    return await samples.load_sample_verdicts(list_validators(app), sample)


@action
async def extend_audit(app: App, audit_id: str) -> None:
    audit, form = require_audit(app, audit_id), app.get_state(_PlanForm)
    if len(audit.items) == audit.frame_size:
        raise InputError("This audit includes every conversation that the judge read. Measure more traffic to go on.")
    margin = max(get_margin(summary.rate.estimate) for summary in get_summaries(app, audit))
    form.margin = audit.margin if margin > audit.margin else _suggest_margin(margin)

    def render_dialog(app: App) -> Node:
        return [
            h.p[f"Now: {format_margin(margin)} points. Your answers so far still count, and no model is called."],
            _render_forecast(app, audit.replace(margin=form.margin)),
        ]

    app.focus("dialog-submit")
    if (values := await request_form(app, "Extend the audit", render_dialog, "Start reading")) is not None:
        extended = require_audit(app, audit_id).replace(margin=form.margin)
        projects.extend_audit(app.project, extended, _parse_count(values["count"]))
        app.set_route(build_audit_route(audit_id, reviewer=app.route.query.get("reviewer", "")))


def _suggest_margin(current_margin: float) -> float:
    """Return the default target, or the widest one that is below `current_margin`."""
    if current_margin > TARGET_MARGIN:
        return TARGET_MARGIN
    return next((margin for margin in MARGINS if margin < current_margin), MARGINS[-1])


def _render_forecast(app: App, audit: Audit) -> Node:
    def build_forecast() -> Node:
        answers, available_count = get_answers(app.project, audit), audit.frame_size - len(audit.items)
        summary = select_least_precise(projects.summarize_audit(app.project, audit, audit.margin))
        count = max(suggest_item_count(audit, answers, audit.margin), 1)
        sentence = (
            summary.forecast_sentence
            if summary.required_count is None
            else f"About {format_count(summary.pending_count + count, 'more conversation')} "
            f"for {format_margin(audit.margin)} points."
        )
        known = f"The {len(audit.known):,} that you have labelled count without being read again. "
        is_unvalidated = not audit.items and not all(judge.dev or judge.test for judge in audit.judges)
        caveat = "The judge is not validated, and a weak one takes more reading." if is_unvalidated else None
        targets = [(format_margin(margin), on_click(set_margin, margin), margin == audit.margin) for margin in MARGINS]
        chart = render_margin_chart(
            audit,
            audit.get_judge_index(summary.category_id),
            answers[summary.category_id],
            summary.pending_count + count,
        )
        return [
            h.div(".row.audit-plan")[
                h.div(".stack.tight")[
                    h.div(".field-label")["Target, in points"], render_segmented_control("Target", targets)
                ],
                render_field(
                    "Conversations to draw",
                    h.input(name="count", type="number", value=count, min=1, max=available_count, required=True),
                ),
            ],
            h.div(data_testid="audit-forecast", data_count=count)[
                render_callout(
                    [h.strong[sentence], " You can stop at any time. ", known if audit.known else None, caveat],
                    "warn" if summary.required_count is None else "info",
                )
            ],
            h.div(".audit-chart")[chart],
        ]

    return app.get_cached(
        "audit forecast", (app.dialog and app.dialog.instance_id, audit.id, audit.margin), build_forecast
    )


def _parse_count(text: str) -> int:
    if not text.strip().isdecimal():
        raise InputError(f"“{text}” is not a number of conversations. Write a whole number, such as 40.")
    return int(text)


@action
def set_margin(app: App, margin: float) -> None:
    app.get_state(_PlanForm).margin = margin


@action
def toggle_category(app: App, is_selected: bool, category_id: str) -> None:
    category_ids = app.get_state(_PlanForm).category_ids
    (category_ids.add if is_selected else category_ids.discard)(category_id)
