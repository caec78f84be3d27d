"""Actions on a planned run: generate, paste answers, edit and save."""

from collections.abc import Sequence
from contextlib import nullcontext

import htpy as h

from traceloupe.formatting import format_count
from traceloupe.services.synthesis import drafts
from traceloupe.services.synthesis.execution import execute_synthesis
from traceloupe.synthesis.generator import PREVIEW_SIZE, TASKS_PER_PASTE
from traceloupe.synthesis.prompts import build_batch_call, build_task_call
from traceloupe.synthesis.tasks import TASKS, GenerationTask
from traceloupe.ui.components.dialogs import request_form
from traceloupe.ui.components.runs.confirmation import PASTE_HINT, confirm_run
from traceloupe.ui.components.runs.paste import copy_prompt
from traceloupe.ui.framework.actions import action
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.datasets.store import (
    get_app_repository,
    install_schema_validator,
    notify_saved,
    render_name_field,
)
from traceloupe.ui.screens.synthesis.drafts import Activity, list_run_tasks, require_idle

ESTIMATE_SAMPLE_SIZE = 40


@action
async def generate_examples(app: App, preview: bool) -> None:
    require_idle(app)
    config, pending_tasks = drafts.get_run_draft(app.project).recipe, _list_pending_tasks(app)
    tasks = pending_tasks[:PREVIEW_SIZE] if preview else pending_tasks
    calls = [build_task_call(task, config) for task in tasks[:: max(1, len(tasks) // ESTIMATE_SAMPLE_SIZE)]]
    title = f"{'Preview' if preview else 'Write'} {format_count(len(tasks), _get_task_noun(tasks))}"
    note = "A rejected answer is asked for again, up to eight times in all, which adds to the cost."
    if not tasks or not (
        run := await confirm_run(app, title, calls, total=len(tasks), note=note, no_key_hint=PASTE_HINT)
    ):
        return
    run.resume_hint = "What was written is kept. Go on in Synthesize, under “Write and check”."
    activity = app.get_state(Activity)
    activity.is_writing = True
    try:
        with run, drafts.open_generator(app.project) as generator:
            await execute_synthesis(
                run.runtime, generator, None, len(tasks), lambda client: nullcontext(run.report_progress)
            )
    finally:
        activity.is_writing = False


@action
async def paste_answers(app: App, number: int | None) -> None:
    """Copy the prompt and read the reply for the task `number`, or for the next pending tasks if it is None."""
    require_idle(app)
    config = drafts.get_run_draft(app.project).recipe
    tasks = _list_pending_tasks(app)[:TASKS_PER_PASTE] if number is None else [app.project[TASKS][str(number)]]
    title = f"Write {format_count(len(tasks), _get_task_noun(tasks))} in any chat"
    call = build_batch_call(tasks, config) if len(tasks) > 1 else build_task_call(tasks[0], config)
    if (reply := await copy_prompt(app, title, call)) is None:
        return
    answers = [(tasks[answer.task - 1], answer) for answer in reply.answers] if len(tasks) > 1 else [(tasks[0], reply)]
    with drafts.open_generator(app.project) as generator:
        accepted_count = sum(generator.add_answer(task.number, answer).is_complete for task, answer in answers)
    rejected = f", and rejected {len(answers) - accepted_count}" if accepted_count < len(answers) else ""
    app.notify(f"Kept {accepted_count} of {len(tasks)}{rejected}.", "good" if accepted_count == len(tasks) else "warn")


def _get_task_noun(tasks: Sequence[GenerationTask]) -> str:
    return "question" if tasks and tasks[0].chunk else "message"


def _list_pending_tasks(app: App) -> list[GenerationTask]:
    return [task for task in list_run_tasks(app) if not task.is_complete]


@action
def set_value(app: App, text: str, number: int, name: str) -> None:
    require_idle(app)
    drafts.set_task_value(app.project, number, name, text)


@action
def copy_task(app: App, number: int) -> None:
    require_idle(app)
    drafts.copy_task(app.project, number)
    app.notify("Added one more like it, at the end of the list.")


@action
def remove_task(app: App, number: int) -> None:
    require_idle(app)
    drafts.delete_task(app.project, number)


@action
def set_attempt_accepted(app: App, number: int, index: int, is_accepted: bool) -> None:
    require_idle(app)
    drafts.set_attempt_accepted(app.project, number, index, is_accepted)


@action
async def save_examples(app: App) -> None:
    if not (name := drafts.get_run_draft(app.project).dataset):
        chunk = list_run_tasks(app)[0].chunk
        body = render_name_field(app, f"Questions from {chunk.document}" if chunk else "Synthetic messages")
        title = f"Save {format_count(len(drafts.list_unsaved_examples(app.project)), 'example')}"
        if not (form := await request_form(app, title, h.div[body], "Save dataset")):
            return
        name = form["name"].strip()
    await install_schema_validator(app, get_app_repository(app).datasets.get(name))
    version = drafts.save_run(app.project, name, app.host.now())
    app.navigate("datasets", name)
    notify_saved(app, name, version)
