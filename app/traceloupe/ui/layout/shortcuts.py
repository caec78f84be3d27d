"""Global keyboard shortcuts, and the help dialog that `?` opens."""

from collections.abc import Sequence

import htpy as h
from htpy import Node

from traceloupe.project.history import Change
from traceloupe.ui.components.elements import render_button
from traceloupe.ui.framework.actions import KeyBinding, action, on_click
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import Route
from traceloupe.ui.framework.screens import find_screen
from traceloupe.ui.redaction.switch import toggle_redaction

_KEY_LABELS = {"Mod": "Ctrl/⌘", "ArrowDown": "↓", "ArrowUp": "↑", "ArrowLeft": "←", "ArrowRight": "→", "Escape": "Esc"}


@action
def undo(app: App) -> None:
    _report_reversal(app, app.project.undo(), "Undone", "Nothing to undo.")


@action
def redo(app: App) -> None:
    _report_reversal(app, app.project.redo(), "Redone", "Nothing to redo.")


def notify_undoable(app: App, text: str) -> None:
    """Show `text` in a toast with an Undo button for the latest change, until the next change."""
    change = app.project.history.latest
    undo_button = render_button("Undo", on_click(undo_notified_change), small=True) if change else None
    app.notify(text, "good", undo_button, change=change)


@action
def undo_notified_change(app: App) -> None:
    """Undo the toast's change, unless another change was made between the last render and the click."""
    if app.toast and app.toast.change and app.toast.change is app.project.history.latest:
        undo(app)


def _report_reversal(app: App, change: Change | None, success_prefix: str, empty_message: str) -> None:
    app.notify(f"{success_prefix}: {change.description}" if change else empty_message)
    if change and change.subject and app.route.screen == "review":
        app.set_route(Route("review", (change.subject,), app.route.query))


@action
def show_shortcuts(app: App) -> None:
    lines: dict[str, list[str]] = {}
    for key in (*find_screen(app.route.screen).keys, *GLOBAL_KEYS):
        lines.setdefault(key.description, []).extend(key.keys)
    listing = h.dl(".key-list")[
        [h.div[h.dt[description], h.dd[_render_keys(keys)]] for description, keys in lines.items()]
    ]
    hint = h.p(".hint")["Keys rest while you type. ", h.kbd["Esc"], " leaves a text field."]
    app.show_dialog("Keyboard shortcuts", lambda app: [listing, hint], wide=True)


def _render_keys(keys: Sequence[str]) -> Node:
    if len(keys) > 3:
        return [h.kbd[keys[0]], "…", h.kbd[keys[-1]]]
    return [h.kbd[" ".join(_KEY_LABELS.get(part, part) for part in key.split("+"))] for key in keys]


GLOBAL_KEYS = (
    KeyBinding(["z", "Mod+z"], "Undo", undo),
    KeyBinding(["Shift+z", "Mod+Shift+z", "Mod+y"], "Redo", redo),
    KeyBinding(["r"], "Redact on screen", toggle_redaction),
    KeyBinding(["?"], "Show these keys", show_shortcuts),
)


def get_active_bindings(app: App) -> Sequence[KeyBinding]:
    return app.dialog.keys if app.dialog else (*find_screen(app.route.screen).keys, *GLOBAL_KEYS)
