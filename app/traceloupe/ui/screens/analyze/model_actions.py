"""Actions that call a model, by API or by copy and paste. Imported lazily, since they load the redaction detectors."""

from traceloupe.coding.suggestions import NOTES_PER_REQUEST
from traceloupe.formatting import format_count
from traceloupe.services import clustering
from traceloupe.services.clustering import SuggestionPlan, SuggestionResult
from traceloupe.ui.components.runs.confirmation import PASTE_HINT, confirm_run
from traceloupe.ui.components.runs.paste import copy_prompt
from traceloupe.ui.framework.actions import action
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.analyze.state import AnalyzeState

NOTES_PER_PASTE = 3 * NOTES_PER_REQUEST


@action
async def cluster_codes(app: App, with_api: bool) -> None:
    project = app.project
    with app.track_job("Gathering codes and notes") as job:
        plan = await clustering.plan_clustering(
            project,
            representative_only=app.get_state(AnalyzeState).representative_only,
            pause=lambda: job.report_and_yield(0, 0),
        )
    result = None
    if not with_api:
        if answer := await copy_prompt(app, "Cluster codes", plan.call):
            result = clustering.apply_clustering(project, plan, answer)
    elif run := await confirm_run(app, "Cluster codes", [plan.call], no_key_hint=PASTE_HINT):
        with run:
            result = await clustering.execute_clustering(run.runtime, project, plan)
    if result and result.created_count:
        created = format_count(result.created_count, "category", "categories")
        app.notify(f"Made {created}. Check them: they are a model's draft.", "good")
    elif result and not result.proposed_count:
        app.notify("The model proposes no changes to your categories.")


@action
async def suggest_codes(app: App, with_api: bool) -> None:
    with app.track_job("Gathering notes") as job:
        plan = await clustering.plan_suggestions(
            app.project,
            batch_size=NOTES_PER_REQUEST if with_api else NOTES_PER_PASTE,
            representative_only=app.get_state(AnalyzeState).representative_only,
            pause=lambda: job.report_and_yield(0, 0),
        )
    result = await (_suggest_by_api if with_api else _suggest_by_paste)(app, plan)
    summary = f"Got suggestions for {result.tagged_count:,} of {format_count(plan.note_count, 'note')}."
    if result.error_message:
        app.notify(f"{summary} {result.error_message}", "bad")
    elif result.tagged_count:
        app.notify(summary + (" Run it again for the rest." if result.tagged_count < plan.note_count else ""), "good")


async def _suggest_by_paste(app: App, plan: SuggestionPlan) -> SuggestionResult:
    answer = await copy_prompt(app, "Suggest codes", plan.first_request.call)
    return SuggestionResult(clustering.apply_suggestions(app.project, plan.first_request, answer) if answer else 0)


async def _suggest_by_api(app: App, plan: SuggestionPlan) -> SuggestionResult:
    note = "Only notes and codes are sent, not the conversations."
    result = SuggestionResult(0)
    if run := await confirm_run(app, "Suggest codes", [plan.first_request.call], total=len(plan.batches), note=note):
        with run:
            result = await clustering.execute_suggestions(run.runtime, app.project, plan)
    return result
