"""Actions on a run: import, export, send to review, rename and delete."""

from traceloupe.errors import InputError
from traceloupe.experiments.runs import RUNS
from traceloupe.formatting import build_slug, format_count
from traceloupe.privacy.rules import RedactionRules
from traceloupe.services.experiments.tables import delete_run, import_run, rename_run
from traceloupe.ui.components.dialogs import request_text
from traceloupe.ui.framework.actions import action
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.host import UserFile
from traceloupe.ui.layout.shortcuts import notify_undoable
from traceloupe.ui.screens.experiments.draft import get_run_rows
from traceloupe.ui.screens.experiments.navigation import get_visible_indexes

MAX_BYTES = 200_000_000

# These actions import lazily: their modules load the detectors and readers, which rendering a run does not need.


@action
async def open_results(app: App, files: list[UserFile]) -> None:
    from traceloupe.experiments.results.serialization import read_results

    for file in files:
        if file.size > MAX_BYTES:
            raise InputError(f"{file.name} is over {MAX_BYTES // 10**6} MB. Use `traceloupe eval compare` on it.")
        run = import_run(app.project, *read_results(await file.read(), file.name))
        if run.setup:
            app.notify(f"“{run.name}” was made in this project, and is kept as it is.")
        app.navigate("experiments", "run", run.id)


@action
async def export_run(app: App, run_id: str, unredacted: bool) -> None:
    from traceloupe.services.experiments.exports import export_results_async

    run, rules = app.project[RUNS][run_id], RedactionRules(enabled=False) if unredacted else app.project.redaction
    with app.track_job("Exporting results") as job:
        results = await export_results_async(run, get_run_rows(app, run), rules, job.report_and_yield)
    app.host.download(f"{build_slug(results.run.name)}-results.json", results.to_json())
    app.notify(
        "Exported with personal data hidden. The scores are unchanged."
        if rules.enabled
        else "Exported whole, with nothing hidden."
    )


@action
async def send_to_review(app: App, run_id: str) -> None:
    from traceloupe.services.experiments.review import add_rows_to_review
    from traceloupe.ui.screens.review.links import open_queue

    run = app.project[RUNS][run_id]
    rows = get_run_rows(app, run)
    with app.track_job("Sending to review") as job:
        ids, skipped_count = await add_rows_to_review(
            app.project, run, rows, get_visible_indexes(app, run), job.report_and_yield
        )
    if skipped_count:
        app.notify(f"Left out {format_count(skipped_count, 'answer')} generated to test evaluators.")
    # Labels on rows that an evaluator picked must stay out of a judge's held-out split.
    by_verdict = app.route.query.get("show") == "failed"
    open_queue(app, f"Outputs of {run.name}", ids, "judge" if by_verdict else "filter")


@action
async def open_rename_dialog(app: App, run_id: str) -> None:
    if name := await request_text(app, "Rename run", "Name", "Rename", app.project[RUNS][run_id].name):
        rename_run(app.project, run_id, name)


@action
def remove_run(app: App, run_id: str) -> None:
    run = app.project[RUNS][run_id]
    delete_run(app.project, run)
    app.navigate("experiments")
    notify_undoable(app, f"Deleted “{run.name}”.")
