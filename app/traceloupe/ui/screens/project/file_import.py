"""Imports files: traces go to the conversation store, and Traceloupe's own formats to their screen's action."""

from htpy import Node

from traceloupe.formatting import format_count
from traceloupe.services.trace_import import ImportResult, import_traces
from traceloupe.traces.own_formats import HEAD_BYTES, detect_own_format
from traceloupe.ui.components.dialogs import confirm
from traceloupe.ui.components.elements import ButtonKind, render_button, render_file_button, render_icon
from traceloupe.ui.framework.actions import action, find_action, on_click, on_files
from traceloupe.ui.framework.app import App, Notice
from traceloupe.ui.framework.background import run_file_job
from traceloupe.ui.framework.host import UserFile
from traceloupe.ui.framework.routes import build_href
from traceloupe.ui.framework.screens import find_screen
from traceloupe.ui.screens.project.projects import start_project

IMPORT_ACTIONS = {
    "audit": "screens.monitor.audits.team:open_audit_files",
    "backup": "screens.exchange.backup:restore_backup",
    "dataset": "screens.datasets.files:import_file",
    "feedback": "screens.exchange.feedback:import_feedback",
    "judges": "screens.judges.exchange:open_judges",
    "mappings": "screens.mapping.dialog:open_mappings",
    "redaction-lists": "screens.privacy.lists:import_lists",
    "results": "screens.experiments.actions:open_results",
    "reviews": "screens.team.returned_labels:merge_files",
    "share": "screens.share.screen:open_file",
}
"""The name of the action that imports each of Traceloupe's own file formats."""
RESUME_HINT = "Conversations may be missing. Load the same files again; nothing is added twice."


@action
async def load_files(app: App, files: list[UserFile]) -> None:
    action_names = [await detect_import_action(file) for file in files]
    if traces := [file for file, action_name in zip(files, action_names, strict=True) if not action_name]:
        await load_traces(app, traces)
    for file, action_name in zip(files, action_names, strict=True):
        if action_name and (result := find_action(action_name)(app, [file])):
            await result


@action
async def drop_files(app: App, files: list[UserFile]) -> None:
    """Pass the files that the current screen accepts to its drop handler, except Traceloupe's own. Import the rest."""
    drop = find_screen(app.route.screen).drop
    accepted_files = [
        file
        for file in files
        if drop and file.name.lower().endswith(drop.suffixes) and not await detect_import_action(file)
    ]
    if drop and accepted_files:
        await drop.handle_files(app, accepted_files)
    await load_files(app, [file for file in files if file not in accepted_files])


def render_load_prompt(app: App) -> Node:
    """Render the next step for a screen that is empty until conversations are imported and graded."""
    if app.project.conversations.rows:
        return render_button("Go to Review", href=build_href("review"), kind="primary")
    return [
        render_load_button("primary"),
        render_button([render_icon("play"), "Try the demo"], on_click(load_demo, "")),
    ]


def render_load_button(kind: ButtonKind = "plain") -> Node:
    return render_file_button(
        [render_icon("upload"), "Choose trace files"], on_files(load_files), kind=kind, multiple=True
    )


async def detect_import_action(file: UserFile) -> str | None:
    return IMPORT_ACTIONS.get(detect_own_format(await file.read(HEAD_BYTES)) or "")


async def load_traces(app: App, files: list[UserFile]) -> None:
    from traceloupe.ui.screens.project import load_report

    project, state = app.project, app.get_state(load_report.ImportState)
    total_bytes = sum(file.size for file in files)
    title = f"Reading {files[0].name if len(files) == 1 else format_count(len(files), 'file')}"
    async with state.lock:
        state.is_sample_requested = False
        app.banners.pop("load", None)
        if app.route.screen != "review":
            app.navigate("review")
        with app.track_job(title, resume_hint=RESUME_HINT) as job:

            def show_progress(progress: ImportResult) -> None:
                load_report.show_sample_banner(app, progress.changes)
                job.report_progress(
                    progress.bytes_read, total_bytes, format_count(len(progress.changes.seen), "conversation")
                )

            try:
                result = await import_traces(
                    project, lambda read, payload: run_file_job(app, read, payload, files), show_progress
                )
            except BaseException:
                if app.project is project:
                    app.banners["load"] = Notice(f"{title} stopped before the end. {RESUME_HINT}", "warn")
                raise
        await load_report.show_import_report(app, result.reports, result.changes)


@action
async def load_pasted_text(app: App, text: str) -> None:
    question = (
        f"Read the {format_count(len(text), 'character')} on the clipboard as traces, and add them to this project?"
    )
    if await confirm(app, "Load pasted text", question, "Load"):
        await load_files(app, [app.host.create_file("pasted text", text.encode())])


@action
async def load_served_files(app: App, token: str = "") -> None:
    await load_files(app, await app.host.fetch_served_files(token))


@action
async def load_demo(app: App, variant: str = "") -> None:
    """`variant` is "large", or "unlabelled" for the small demo without its labels."""
    from traceloupe.exchange.feedback import apply_feedback, read_feedback

    stem = "demo-large" if variant == "large" else "demo-100"
    await start_project(app, {"large": "Large demo", "unlabelled": "Practice"}.get(variant, "Demo"))
    name = f"{stem}-conversations.json"
    conversations = app.host.create_file(name, await app.host.read_asset(name))
    if variant != "unlabelled":
        name = f"{stem}-feedback.json"
        apply_feedback(app.project, read_feedback(await app.host.read_asset(name), name))
    await load_traces(app, [conversations])
    app.notify("The demo's conversations and labels are generated, not real.")
