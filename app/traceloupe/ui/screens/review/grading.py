"""Actions that edit the label of the current conversation."""

from collections import Counter
from dataclasses import dataclass, field

import htpy as h

from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.formatting import truncate
from traceloupe.review.counts import get_label_counts
from traceloupe.review.editing import (
    EMPTY_LABEL,
    EditMetadata,
    LabelEdit,
    build_add_code_edit,
    build_remove_code_edit,
    build_verdict_edit,
    match_existing_code,
)
from traceloupe.review.labels import LABELS, Label, Pin, Verdict
from traceloupe.services.labels import update_label
from traceloupe.ui.components import elements
from traceloupe.ui.components.dialogs import request_form
from traceloupe.ui.components.timeline.view import get_display_redactor
from traceloupe.ui.framework.actions import action
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import Route
from traceloupe.ui.screens.review.navigation import get_current_id, get_current_step, get_queue, move_in_queue

MAX_NUMBERED_CODES = 9
MAX_COMPLETIONS = 6
MAX_QUOTE_LENGTH = 2000


@dataclass
class CodeInputState:
    conversation_id: str | None = None
    input_text: str = ""
    selected_index: int = -1
    numbered: list[str] = field(default_factory=list)
    list_revision: int = -1


def get_current_label(app: App) -> Label:
    return app.project[LABELS].get(get_current_id(app) or "") or EMPTY_LABEL


def build_edit_metadata(app: App) -> EditMetadata:
    return EditMetadata(
        app.preferences.reviewer, app.host.now(), get_queue(app).filter.get_sampling_method(app.project)
    )


def edit_current_label(app: App, description: str, change: LabelEdit, *, coalesce: bool = False) -> None:
    if conversation_id := get_current_id(app):
        if app.route.get_part(0) != conversation_id:
            # So that a reload comes back here, though the edit may take it out of the filter.
            app.set_route(Route("review", (conversation_id,), app.route.query), replace=True)
        update_label(app.project, conversation_id, change, build_edit_metadata(app), description, continues=coalesce)


@action
def set_verdict(app: App, verdict: Verdict | None) -> None:
    edit_current_label(app, verdict.capitalize() if verdict else "Clear verdict", build_verdict_edit(verdict))
    if verdict and app.preferences.advance_after_grading:
        move_in_queue(app, 1)


@action
def toggle_deferred(app: App) -> None:
    deferring = not get_current_label(app).deferred
    edit_current_label(
        app, "Defer", lambda label: label.replace(deferred=deferring, verdict=None if deferring else label.verdict)
    )
    if deferring and app.preferences.advance_after_grading:
        move_in_queue(app, 1)


@action
def set_comment(app: App, text: str) -> None:
    edit_current_label(app, "Comment", lambda label: label.replace(comment=text), coalesce=True)


@action
def set_fully_coded(app: App, value: bool) -> None:
    edit_current_label(app, "Fully coded", lambda label: label.replace(fully_coded=value))


@action
def set_advance(app: App, value: bool) -> None:
    app.preferences = app.preferences.replace(advance_after_grading=value)


def get_code_input(app: App) -> CodeInputState:
    entry = app.get_state(CodeInputState)
    if entry.conversation_id != (conversation_id := get_current_id(app)):
        entry.conversation_id, entry.input_text, entry.selected_index = conversation_id, "", -1
    return entry


def count_available_codes(app: App) -> Counter[str]:
    """Return the usage count of each code, including codes that only a category has, as in a review assignment."""
    counts, categories = get_label_counts(app.project), app.project[CATEGORIES]

    def count_codes() -> Counter[str]:
        unused = {code: 0 for category in categories.values() for code in category.codes if code not in counts.codes}
        return Counter({**counts.codes, **unused})

    return app.get_cached("codes on offer", (counts.revision, categories.revision), count_codes)


def list_numbered_codes(app: App) -> list[str]:
    """Return the most frequent codes. Their numbers are shortcuts, so they stay stable while the screen is open."""
    entry, codes = app.get_state(CodeInputState), count_available_codes(app)
    numbered = [code for code in entry.numbered if code in codes] if entry.list_revision == app.list_revision else []
    if len(numbered) < min(MAX_NUMBERED_CODES, len(codes)):
        numbered = list(dict.fromkeys([*numbered, *(code for code, _ in codes.most_common(MAX_NUMBERED_CODES))]))[
            :MAX_NUMBERED_CODES
        ]
    entry.numbered, entry.list_revision = numbered, app.list_revision
    return numbered


def list_completions(app: App) -> list[str]:
    if not (input_text := get_code_input(app).input_text.strip().casefold()):
        return []
    present = get_current_label(app).codes
    matches = [
        code
        for code, _ in count_available_codes(app).most_common()
        if input_text in code.casefold() and code not in present
    ]
    return sorted(matches, key=lambda code: not code.casefold().startswith(input_text))[:MAX_COMPLETIONS]


def render_code_datalist(app: App) -> h.Node:
    """Render the completions for an input with `list="known-codes"`."""
    return h.datalist("#known-codes")[[h.option(value=code) for code, _ in count_available_codes(app).most_common(200)]]


@action
def set_code_input(app: App, text: str) -> None:
    entry = get_code_input(app)
    entry.input_text, entry.selected_index = text, -1


@action
def handle_code_key(app: App, key: str) -> None:
    entry, options = get_code_input(app), list_completions(app)
    if key in ("ArrowDown", "ArrowUp"):
        entry.selected_index = max(-1, min(entry.selected_index + (1 if key == "ArrowDown" else -1), len(options) - 1))
    elif key == "Tab" and options:
        add_code(app, options[max(0, entry.selected_index)])
    elif entry.input_text.strip():
        add_code(app, options[entry.selected_index] if 0 <= entry.selected_index < len(options) else entry.input_text)
    else:
        app.focus("")


@action
def add_code(app: App, input_text: str) -> None:
    code = match_existing_code(input_text, count_available_codes(app))
    edit_current_label(app, f"Add code “{code}”", build_add_code_edit(code))
    set_code_input(app, "")


@action
def add_typed_code(app: App) -> None:
    if (input_text := get_code_input(app).input_text).strip():
        add_code(app, input_text)


@action
def remove_code(app: App, code: str) -> None:
    edit_current_label(app, f"Remove code “{code}”", build_remove_code_edit(code))


@action
def toggle_code(app: App, code: str) -> None:
    (remove_code if code in get_current_label(app).codes else add_code)(app, code)


def toggle_numbered_code(app: App, number: int) -> None:
    if number <= len(codes := list_numbered_codes(app)):
        toggle_code(app, codes[number - 1])


@action
def mark_first_failure(app: App, step: int | None) -> None:
    if (step := _resolve_target_step(app, step)) is None:
        return
    if get_current_label(app).first_failure == step:
        edit_current_label(app, "Unmark first failure", lambda label: label.replace(first_failure=None))
    else:
        edit_current_label(
            app, "Mark first failure", lambda label: label.replace(first_failure=step, verdict=label.verdict or "fail")
        )


@action
async def pin_note(app: App, step: int | None) -> None:
    selected, conversation = app.host.get_selection(), app.get_conversation(get_current_id(app) or "")
    if (step := _resolve_target_step(app, step)) is None or conversation is None:
        return
    quote = selected[1][:MAX_QUOTE_LENGTH] if selected and selected[0] == step else ""
    available_codes = count_available_codes(app)
    body = [
        quote and h.blockquote(".quote", dir="auto")[truncate(quote, 400)],
        elements.render_field("Note", h.input(name="note", autofocus=True, autocomplete="off", dir="auto")),
        elements.render_field(
            "Code", h.input(name="code", list="known-codes", autocomplete="off"), "Give a note, a code or both."
        ),
        render_code_datalist(app),
    ]
    form = await request_form(app, f"Pin to step {step + 1}", body, "Pin")
    if not form or not (form["note"].strip() or form["code"].strip()) or get_current_id(app) != conversation.id:
        return
    redactor = get_display_redactor(app, conversation)
    pin = Pin(
        step=step,
        quote=redactor.restore(quote) if redactor else quote,
        note=form["note"].strip(),
        code=match_existing_code(form["code"], available_codes),
    )
    edit_current_label(
        app,
        "Pin",
        lambda label: (build_add_code_edit(pin.code)(label) if pin.code else label).replace(pins=(*label.pins, pin)),
    )


@action
def remove_pin(app: App, index: int) -> None:
    edit_current_label(
        app, "Remove pin", lambda label: label.replace(pins=label.pins[:index] + label.pins[index + 1 :])
    )


def _resolve_target_step(app: App, step: int | None) -> int | None:
    if step is None:
        step = selected[0] if (selected := app.host.get_selection()) else get_current_step(app)
    if step is None:
        app.notify(["Choose a step first with ", h.kbd["]"], " and ", h.kbd["["], ", or select some of its text."])
    return step
