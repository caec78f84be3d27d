"""The card for the user's terms and allow list, with import and export of the lists file."""

import dataclasses

import htpy as h
from htpy import Node

from traceloupe.errors import InputError
from traceloupe.formatting import format_count
from traceloupe.services import redaction
from traceloupe.ui.components.dialogs import request_form
from traceloupe.ui.components.elements import (
    render_button,
    render_card,
    render_field,
    render_file_button,
    render_icon,
    render_icon_button,
    render_textarea,
)
from traceloupe.ui.framework.actions import Form, action, on_click, on_files, on_submit
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.host import UserFile
from traceloupe.ui.layout.shortcuts import notify_undoable

FILE_NAME = "redaction-lists.json"
MAX_FILE_BYTES = 10_000_000
INITIAL_ENTRY_COUNT = 40


@dataclasses.dataclass
class _ListsState:
    expanded: set[str] = dataclasses.field(default_factory=set)


def render_lists_card(app: App) -> Node:
    rules = app.project.redaction
    return render_card(
        "Your lists",
        h.div(".columns")[
            _render_list(app, "terms", "Always hide", "Code names, customers, anything missed", rules.terms),
            _render_list(app, "allowed", "Never hide", "Your own company, product or domain", rules.allowed),
        ],
        subtitle=[
            "Whole words, in any letter case. Shares and judge exports leave them out; "
            "the command takes the exported file as ",
            h.code["--terms FILE"],
            ".",
        ],
        actions=[
            render_file_button(
                [render_icon("upload"), "Import"], on_files(import_lists), accept=".json", data_testid="import-lists"
            ),
            render_button(
                [render_icon("download"), "Export"], on_click(export_lists), disabled=not (rules.terms or rules.allowed)
            ),
        ],
    )


def _render_list(app: App, name: str, title: str, example: str, entries: tuple[str, ...]) -> Node:
    newest_first = entries[::-1]
    visible_entries = (
        newest_first if name in app.get_state(_ListsState).expanded else newest_first[:INITIAL_ENTRY_COUNT]
    )
    chips = [
        h.span(".chip")[
            h.span(".truncate")[entry],
            render_icon_button(render_icon("x"), f"Remove {entry}", on_click(remove_entry, entry)),
        ]
        for entry in visible_entries
    ]
    remaining_count = len(entries) - len(visible_entries)
    return h.div(".stack.tight", data_testid=f"list-{name}")[
        h.label(".field-label", for_=f"privacy-{name}")[title],
        h.form(".row", on_submit(add_entry, name), data_reset=True)[
            h.input(
                ".grow", id=f"privacy-{name}", name="entry", placeholder=example, required=True, autocomplete="off"
            ),
            render_button("Add", type="submit"),
            render_button("Paste a list", on_click(add_pasted_entries, name, title), kind="quiet"),
        ],
        h.div(".chips")[
            chips,
            render_button(f"{remaining_count:,} more", on_click(expand_list, name), small=True)
            if remaining_count
            else None,
        ],
    ]


def _add_entries(app: App, name: str, *texts: str) -> None:
    (redaction.add_terms if name == "terms" else redaction.add_allowed_terms)(app.project, texts)


@action
def add_entry(app: App, form: Form, name: str) -> None:
    _add_entries(app, name, form["entry"])


@action
async def add_pasted_entries(app: App, name: str, title: str) -> None:
    lines = render_textarea("", name="lines", rows=10, required=True, autofocus=True)
    if form := await request_form(app, title, render_field("One on each line", lines), "Add"):
        _add_entries(app, name, *form["lines"].splitlines())


@action
def remove_entry(app: App, entry: str) -> None:
    redaction.remove_entry(app.project, entry)


@action
def expand_list(app: App, name: str) -> None:
    app.get_state(_ListsState).expanded.add(name)


@action
def export_lists(app: App) -> None:
    app.host.download(FILE_NAME, app.project.redaction.lists.to_json())
    app.notify("Exported. The file holds your terms as they are, so keep it as private as they are.")


@action
async def import_lists(app: App, files: list[UserFile]) -> None:
    for file in files:
        if file.size > MAX_FILE_BYTES:
            raise InputError(f"{file.name} is over 10 MB, too large for a lists file. Choose one exported from here.")
        lists = redaction.import_lists(app.project, await file.read(), file.name)
        counts = f"{format_count(len(lists.terms), 'term')} to hide and {len(lists.allowed):,} to allow"
        notify_undoable(app, f"Imported {counts}.")
