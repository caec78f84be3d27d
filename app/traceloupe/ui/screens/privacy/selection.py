"""Actions that add text to the terms or the allow list, from a timeline selection or the Privacy screen."""

from traceloupe.formatting import truncate
from traceloupe.services import redaction
from traceloupe.ui.framework.actions import action
from traceloupe.ui.framework.app import App
from traceloupe.ui.layout.shortcuts import notify_undoable


def _trim_punctuation(selected: str) -> str:
    """Strip the punctuation that a mouse selection often includes around a word."""
    return selected.strip(' \t\n.,;:!?"“”') or selected


@action
def add_redaction_term(app: App, text: str) -> None:
    [entry] = redaction.add_terms(app.project, [_trim_punctuation(text)])
    when = "in every conversation" if app.project.redaction.enabled else "once you switch redaction on"
    notify_undoable(app, f"“{truncate(entry, 60)}” is hidden {when}.")


@action
def add_allowed_term(app: App, text: str) -> None:
    [entry] = redaction.add_allowed_terms(app.project, [_trim_punctuation(text)])
    notify_undoable(app, f"“{truncate(entry, 60)}” is left as it is in every conversation.")
