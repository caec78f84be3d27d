"""The field mapping dialog, with a live preview of a mapped record."""

import asyncio
from functools import partial

import htpy as h
from htpy import Node

from traceloupe.errors import InputError
from traceloupe.formatting import format_count
from traceloupe.project.files import list_conversation_ids
from traceloupe.project.mappings import MAPPINGS, get_mappings
from traceloupe.records import read_document
from traceloupe.review.editing import EditMetadata
from traceloupe.review.labels import Verdict
from traceloupe.review.verdict_names import guess_verdicts
from traceloupe.services.mappings import (
    apply_mappings,
    group_ids_by_value,
    import_verdicts,
    reread_unmapped_files,
    save_mappings,
)
from traceloupe.traces.envelopes.records import UNKNOWN_FORMAT
from traceloupe.traces.mapping import Mappings
from traceloupe.ui.components.dialogs import render_dialog_buttons
from traceloupe.ui.components.elements import (
    render_button,
    render_callout,
    render_checkbox,
    render_file_button,
    render_icon,
)
from traceloupe.ui.components.verdict_table import MAX_VERDICT_VALUES, render_verdict_table
from traceloupe.ui.framework.actions import Form, action, on_click, on_files, on_submit, on_toggle
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.host import UserFile
from traceloupe.ui.framework.routes import Route
from traceloupe.ui.layout.shortcuts import notify_undoable
from traceloupe.ui.screens.mapping.draft import MAX_SAMPLED_ROWS, MAX_SAMPLES, MappingDraft
from traceloupe.ui.screens.mapping.fields import (
    render_datalists,
    render_path_field,
    render_path_fields,
    render_unmapped_fields,
)
from traceloupe.ui.screens.mapping.preview import render_preview

MAX_SAMPLED_BYTES = 2_000_000


@action
async def open_mapping(app: App, file_name: str) -> None:
    rows = app.project.conversations.all_rows
    # Sort unrecognized records first, then those with unmapped fields.
    ids = sorted(
        list_conversation_ids(app.project, file_name),
        key=lambda key: (rows[key].format != UNKNOWN_FORMAT and rows[key].has_text, not rows[key].has_unmapped_fields),
    )
    samples, byte_count = [], 0
    async for conversation in app.project.conversations.iter_conversations(ids[:MAX_SAMPLED_ROWS]):
        samples.append(conversation)
        byte_count += sum(map(len, conversation.sources))
        if len(samples) >= MAX_SAMPLES and (byte_count > MAX_SAMPLED_BYTES or conversation.made_of != "record"):
            break
    if not samples:
        raise InputError(f"{file_name} has no conversations in this project. Load it again.")
    samples = [sample for sample in samples if sample.made_of == samples[0].made_of]
    app.get_state(MappingDraft).reset(file_name, samples, app.project[MAPPINGS].get(file_name))
    _show_dialog(app)


def _show_dialog(app: App) -> None:
    app.show_dialog(f"Map the fields of {app.get_state(MappingDraft).file}", _render_dialog, wide=True)


@action
async def change_guessed_columns(app: App, file_name: str, columns: dict[str, str]) -> None:
    """Open the dialog with `columns`, a report's `guessed_columns`, filled in."""
    await open_mapping(app, file_name)
    app.get_state(MappingDraft).set_paths(app.get_state(MappingDraft).paths | columns, {})


def _render_dialog(app: App) -> Node:
    draft = app.get_state(MappingDraft)
    key = draft.samples, draft.build_mappings(), "group_by" in draft.entered_paths
    previews = app.get_cached("mapping preview", key, draft.build_previews)
    return h.form(".stack", on_submit(submit_mapping), data_testid="mapping")[
        h.div(".mapping")[
            h.div(".stack")[
                h.div(".row")[
                    render_button([render_icon("sparkles"), "Suggest a mapping"], on_click(suggest_mapping, True)),
                    render_button([render_icon("copy"), "Copy prompt"], on_click(suggest_mapping, False)),
                ],
                render_callout("A model suggested these fields. Check the preview before you apply them.")
                if draft.is_suggested
                else None,
                render_path_fields(app, draft),
                render_unmapped_fields(draft, previews),
                render_path_field(app, draft, "label"),
                _render_verdict_table(app, draft) if draft.label_path else None,
            ],
            render_preview(app, draft, previews),
        ],
        render_datalists(app, draft),
        render_dialog_buttons(
            render_file_button("Import…", on_files(import_mapping), accept=".json", data_testid="import-mapping"),
            render_button(
                "Export", on_click(export_mappings), title="For another project, or for --mapping in the command"
            ),
            render_button("Apply", kind="primary", type="submit"),
        ),
    ]


def _render_verdict_table(app: App, draft: MappingDraft) -> Node:
    choice = render_checkbox("Use this field as verdicts", draft.uses_verdicts, on_toggle(set_uses_verdicts))
    if not draft.uses_verdicts:
        return [choice, h.p(".hint")["Otherwise it is only something to filter by."]]
    key = draft.file, draft.label_path, app.project.conversations.revision
    by_value = app.get_cached_async("mapping labels", key, lambda: _count_labels(app, draft))
    if not by_value:
        return [choice, h.p(".hint")["Counting…" if by_value is None else "No conversation has a value here."]]
    table = render_verdict_table(
        {value: len(ids) for value, ids in by_value.items()},
        _select_verdicts(draft, by_value),
        lambda value, verdict: on_click(set_verdict, value, verdict),
    )
    return [choice, table, h.p(".hint")["Your own verdicts stay as they are."]]


def _select_verdicts(draft: MappingDraft, ids_by_value: dict[str, list[str]]) -> dict[str, Verdict | None]:
    guesses = guess_verdicts(list(ids_by_value)[:MAX_VERDICT_VALUES], draft.label_path)
    return {value: draft.verdicts.get(value, guess) for value, guess in guesses.items()}


async def _count_labels(app: App, draft: MappingDraft) -> dict[str, list[str]]:
    with app.track_job("Reading labels", resume_hint=None) as job:
        return await group_ids_by_value(app.project, draft.file, draft.label_path, job.report_and_yield)


@action
async def suggest_mapping(app: App, with_api: bool) -> None:
    """Fill in the fields from a model's answer. The mapping is saved only when the user applies it."""
    from traceloupe.services.mapping_suggestions import execute_mapping_suggestion, plan_mapping_suggestion
    from traceloupe.ui.components.runs.confirmation import PASTE_HINT, confirm_run
    from traceloupe.ui.components.runs.paste import copy_prompt

    draft, title, answer = app.get_state(MappingDraft), "Suggest a mapping", None
    plan = plan_mapping_suggestion(draft.records, app.project.redaction, are_span_attributes=draft.layout == "spans")
    try:
        if not with_api:
            answer = (pasted := await copy_prompt(app, title, plan.call)) and plan.restore_answer(pasted)
        elif run := await confirm_run(app, title, [plan.call], no_key_hint=PASTE_HINT):
            with run:
                answer = await execute_mapping_suggestion(run.runtime, plan)
    finally:
        if answer:
            draft.set_paths(vars(answer), {entry.name: entry.role for entry in answer.roles})
            draft.is_suggested = True
        if app.dialog is None:
            _show_dialog(app)
        else:  # the notice that no model is set up
            app.dialog.on_close = app.dialog.on_close or partial(_reopen_dialog, app, app.route)


def _reopen_dialog(app: App, route: Route) -> None:
    def reopen_on_same_route() -> None:
        if app.route == route and app.dialog is None:
            _show_dialog(app)
            app.request_render()

    # A link closes the dialog before it changes the route.
    asyncio.get_running_loop().call_soon(reopen_on_same_route)


@action
def set_uses_verdicts(app: App, checked: bool) -> None:
    app.get_state(MappingDraft).uses_verdicts = checked


@action
def set_verdict(app: App, value: str, verdict: Verdict | None) -> None:
    app.get_state(MappingDraft).verdicts[value] = verdict


@action
async def submit_mapping(app: App, form: Form) -> None:
    draft = app.get_state(MappingDraft)
    mappings = draft.build_mappings()
    imports_verdicts = draft.uses_verdicts and bool(draft.label_path)
    is_saved = draft.file in app.project[MAPPINGS]
    is_incomplete = bool(draft.entered_paths) and not (mappings.mappings or mappings.attributes)
    if is_incomplete or (mappings.is_empty and not (imports_verdicts or is_saved)):
        raise InputError(f"Pick {draft.get_missing_fields() or 'a field'}.")
    for name in ("input", "output", "messages", "group_by", "role", "text"):
        if name in draft.entered_paths and not draft.has_path(name):
            raise InputError(f"“{draft.entered_paths[name]}” is in none of these records. Pick a field from the list.")
    app.close_dialog()
    message = await _apply_mappings(app, draft.file, draft.file, mappings)
    if not imports_verdicts:
        app.notify(message, "good")
        return
    by_value = await _count_labels(app, draft)
    verdicts = _select_verdicts(draft, by_value)
    edit_metadata = EditMetadata(app.preferences.reviewer, app.host.now(), "imported")
    graded_count = import_verdicts(app.project, by_value, verdicts, edit_metadata)
    app.list_revision += 1
    if graded_count:
        notify_undoable(app, f"Took {format_count(graded_count, 'verdict')} from “{draft.label_path}”.")
    else:
        app.notify(f"No verdict was taken from “{draft.label_path}”: each is skipped or already graded.")


async def _apply_mappings(app: App, file: str, name: str, mappings: Mappings) -> str:
    """Save `mappings` under `name`, read `file` again, and return a message that describes the result."""
    with app.track_job(f"Reading {file} again", resume_hint="Apply the mapping again.") as job:
        changed = await apply_mappings(app.project, name, mappings, file, job.report_and_yield)
    app.banners.pop("load", None)
    app.list_revision += 1
    app.navigate("review")
    return (
        f"Read {format_count(changed, 'conversation')} again."
        if changed
        else f"Saved. Nothing in {file} reads differently."
    )


@action
def export_mappings(app: App) -> None:
    mappings = Mappings.merge_all([app.get_state(MappingDraft).build_mappings(), get_mappings(app.project)])
    if mappings.is_empty:
        raise InputError("There is nothing to export yet. Pick an input or an output.")
    app.host.download("traceloupe-mappings.json", mappings.to_json())


@action
async def import_mapping(app: App, files: list[UserFile]) -> None:
    for file in files:
        mappings = read_document(Mappings, await file.read(), file.name)
        app.close_dialog()
        app.notify(await _apply_mappings(app, app.get_state(MappingDraft).file, file.name, mappings), "good")


@action
async def open_mappings(app: App, files: list[UserFile]) -> None:
    """Import mappings files that were dropped on the page."""
    for file in files:
        save_mappings(app.project, file.name, read_document(Mappings, await file.read(), file.name))
    with app.track_job("Reading files again", resume_hint="Open the mappings file again.") as job:
        await reread_unmapped_files(app.project, job.report_and_yield)
    app.banners.pop("load", None)
    app.list_revision += 1
    app.notify("The mappings are saved, and apply to every file that they fit.", "good")
