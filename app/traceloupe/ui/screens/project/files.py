"""The dialog that lists a project's imported files, and the actions that remove a file or join threads."""

import htpy as h
from htpy import Node

from traceloupe.formatting import format_count
from traceloupe.project.files import group_rows_by_file
from traceloupe.project.threads import has_joined_threads
from traceloupe.services.threads import join_threads, separate_threads
from traceloupe.services.trace_import import execute_removal, plan_removal
from traceloupe.ui.components.dialogs import confirm
from traceloupe.ui.components.elements import render_button, render_table
from traceloupe.ui.framework.actions import action, on_click, on_click_lazy
from traceloupe.ui.framework.app import App

MAX_LISTED_FILES = 300


@action
def show_files(app: App) -> None:
    def render_dialog(app: App) -> Node:
        return app.get_cached(
            "files", (app.project.conversations.revision, app.project.revision), lambda: _render_file_table(app)
        )

    app.show_dialog("Loaded files", render_dialog, wide=True)


def _render_file_table(app: App) -> Node:
    files = sorted(group_rows_by_file(app.project).items(), key=lambda entry: -len(entry[1]))
    if not files:
        return h.p(".muted")["No traces yet. Use “Load export”, or drop files anywhere on the page."]
    table_rows: list[list[Node]] = [
        [
            name or "(made here)",
            rows[-1].format,
            f"{len(rows):,}",
            h.div(".row")[
                render_button("Map fields", on_click_lazy("screens.mapping.dialog:open_mapping", name), small=True),
                render_button("Remove", on_click(remove_file, name), small=True),
            ],
        ]
        for name, rows in files[:MAX_LISTED_FILES]
    ]
    omitted_count = len(files) - len(table_rows)
    return [
        render_table(["File", "Format", "Conversations", "Change"], table_rows, numeric=[2]),
        h.p(".hint")[f"And {format_count(omitted_count, 'smaller file')}."] if omitted_count else None,
    ]


@action
async def remove_file(app: App, name: str) -> None:
    plan = plan_removal(app.project, name)
    text = f"This removes {format_count(len(plan.removed_ids), 'conversation')}. Labels stay, and return with the file."
    if plan.replacement_files:
        text += (
            f" It keeps {format_count(len(plan.replacement_files), 'conversation')} that other loaded files also hold."
        )
    if await confirm(app, f"Remove {name}?", text, "Remove", danger=True):
        await execute_removal(app.project, plan_removal(app.project, name))
        app.banners.pop("load", None)
        app.notify(f"Removed {name}.")


@action
async def toggle_threads(app: App) -> None:
    if has_joined_threads(app.project.conversations):
        await separate_threads(app.project)
        app.notify("Each trace stands alone again. Labels on whole threads return when you join them.")
    else:
        with app.track_job("Joining threads"):
            thread_count = await join_threads(app.project)
        if thread_count:
            app.notify(
                f"{format_count(thread_count, 'thread')} now read as one conversation each, with their traces' labels."
            )
        else:
            app.notify("No two traces here share a thread or session id.")
    app.list_revision += 1
    app.navigate("review")
