"""Starting and resuming a run in the page: the dialogs between `plan_run` and `execute_run`."""

from contextlib import nullcontext
from dataclasses import replace

import htpy as h

from traceloupe.errors import InputError
from traceloupe.experiments.runs import RUNS
from traceloupe.experiments.settings import RunSettings
from traceloupe.experiments.worker_executor import WorkerExecutor, score_in_worker
from traceloupe.services.experiments.config import RunConfig
from traceloupe.services.experiments.extraction import extract_rows, find_extractor_programs
from traceloupe.services.experiments.runs import RunPlan, execute_run, plan_run
from traceloupe.services.experiments.settings import add_resumed_rows, add_stored_rows, create_config, remove_secrets
from traceloupe.services.experiments.tables import ProjectRunStore
from traceloupe.ui.components.dialogs import request_form
from traceloupe.ui.components.elements import render_field as form_field
from traceloupe.ui.components.runs.confirmation import confirm_run
from traceloupe.ui.components.runs.run import ConfirmedRun as ConfirmedRun
from traceloupe.ui.components.runs.runtime import PageRuntime
from traceloupe.ui.framework.actions import action
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.experiments.choices import get_selected_keys
from traceloupe.ui.screens.experiments.code_consent import request_consent
from traceloupe.ui.screens.experiments.credentials import render_credential_fields
from traceloupe.ui.screens.experiments.draft import (
    Credentials,
    RunDraft,
    get_current_setup,
    get_run_rows,
    load_saved_setup,
)
from traceloupe.ui.screens.settings.provider import get_provider_settings


async def start_run(app: App) -> None:
    draft = app.get_state(RunDraft)
    if draft.is_starting:  # a second click while the traces are being read
        return
    draft.is_starting = True
    try:
        plan = await _plan_new_run(app, draft)
        confirmed = await _confirm_plan(app, plan) if plan else None
    finally:
        draft.is_starting = False
    if plan and confirmed:
        await _execute_plan(app, plan, confirmed)


@action
async def resume_run(app: App, run_id: str) -> None:
    run, draft = app.project[RUNS][run_id], app.get_state(RunDraft)
    setup, credentials = load_saved_setup(run), Credentials()
    if setup.kind == "endpoint" and any(row.waiting or row.error for row in get_run_rows(app, run)):
        # The run may come from another user's backup, so the URL is shown before anything is sent to it.
        url, credentials = draft.credentials_by_url.get(setup.endpoint.url, (setup.endpoint.url, credentials))
        url_field = form_field("Address", h.input(name="url", value=url, required=True, autocomplete="off"))
        note = h.p(".hint")["Headers, auth context and the address's query are never saved. Enter any that it needs."]
        if not (
            form := await request_form(
                app, "Resume", [url_field, note, render_credential_fields(credentials)], "Resume"
            )
        ):
            return
        credentials = Credentials(form["headers"], form["auth"])
        setup = setup.replace(endpoint=setup.endpoint.replace(url=form["url"]))
    config = add_resumed_rows(app.project, run, await _create_config(app, setup, credentials))
    plan = await plan_run(PageRuntime(app), config)
    _cache_credentials(app, setup, credentials)
    if (confirmed := await _confirm_plan(app, plan)) and run_id not in draft.running_ids:
        await _execute_plan(app, plan, confirmed)


async def _plan_new_run(app: App, draft: RunDraft) -> RunPlan | None:
    """Return the plan, or None if the user declines to run an extractor's code."""
    if draft.errors:
        raise InputError("Some settings are not valid. Correct the fields marked in red.")
    setup = get_current_setup(app).replace(evaluators=tuple(get_selected_keys(app)))
    config = await _create_config(app, setup, draft.credentials)
    if setup.kind == "traces":
        if not await request_consent(app, programs := find_extractor_programs(app.project, setup)):
            return None
        with app.track_job("Reading traces") as job:
            rows = await extract_rows(
                app.project, setup, programs, WorkerExecutor(app.host.run_in_worker), job.report_and_yield
            )
        config = replace(config, rows=rows)
    else:
        config = add_stored_rows(app.project, setup, config)
    plan = await plan_run(PageRuntime(app), config)
    plan.run = plan.run.replace(setup=remove_secrets(setup).model_dump_json())
    _cache_credentials(app, setup, draft.credentials)
    return plan


async def _create_config(app: App, setup: RunSettings, credentials: Credentials) -> RunConfig:
    return await create_config(app.project, setup, get_provider_settings(app), credentials.headers, credentials.auth)


def _cache_credentials(app: App, setup: RunSettings, credentials: Credentials) -> None:
    """Keep what the stored setup leaves out, for as long as the tab is open."""
    if setup.kind == "endpoint":
        app.get_state(RunDraft).credentials_by_url[remove_secrets(setup).endpoint.url] = setup.endpoint.url, credentials


async def _confirm_plan(app: App, plan: RunPlan) -> ConfirmedRun | None:
    """Ask for consent to any code that came in a file, and then to the cost."""
    if not await request_consent(app, plan.programs):
        return None
    calls, call_count = plan.sample_calls()
    is_rough = plan.experiment.target and any(evaluator.list_calls for evaluator in plan.experiment.evaluators)
    note = "The outputs do not exist yet, so scoring them will cost more if they are long." if is_rough else None
    return await confirm_run(app, "Run experiment", calls, total=call_count, note=note)


async def _execute_plan(app: App, plan: RunPlan, confirmed: ConfirmedRun) -> None:
    run, running_ids = plan.run, app.get_state(RunDraft).running_ids
    store = ProjectRunStore(app.project, run, app.request_render)
    confirmed.resume_hint = f"Its finished rows are kept. Open “{run.name}” under Experiments and choose Resume."
    running_ids.add(run.id)
    app.navigate("experiments", "run", run.id)
    if plan.worker_tasks:
        app.host.start_idle_worker(score_in_worker)
    try:
        with confirmed:
            await execute_run(
                confirmed.runtime,
                plan,
                store=store,
                executor=WorkerExecutor(app.host.run_in_worker),
                open_progress=lambda _: nullcontext(confirmed.report_progress),
            )
    finally:
        running_ids.discard(run.id)
        store.flush()
    if app.route.parts[:2] != ("run", run.id):
        app.notify(f"“{run.name}” has finished. It is under Experiments.", "good")
