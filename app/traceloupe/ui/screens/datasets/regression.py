"""Turns conversations into a regression set. The queue and Analyze both offer it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import htpy as h
from htpy import Node

from traceloupe.datasets.examples import to_text
from traceloupe.datasets.regression import InputForm
from traceloupe.errors import InputError
from traceloupe.formatting import format_count, truncate
from traceloupe.parsing.lenient_json import parse_json
from traceloupe.review.editing import EditMetadata
from traceloupe.services import regression
from traceloupe.traces.conversation import Conversation
from traceloupe.ui.components.dialogs import render_dialog_buttons, request_form
from traceloupe.ui.components.elements import render_button, render_field, render_select, render_textarea
from traceloupe.ui.framework.actions import Form, action, on_click, on_submit
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.datasets.store import (
    get_app_repository,
    install_schema_validator,
    load_dataset,
    notify_saved,
    render_name_field,
)
from traceloupe.ui.screens.review.links import open_queue

MAX_LISTED_CONVERSATIONS = 30
MAX_LISTED_STEPS = 300
INPUT_FORM_LABELS = {
    "history": "The chat so far, as messages, with its tools",
    "message": "One message of the user's, as text",
    "original": "What the traced flow was called with",
}


@dataclass
class _RegressionSetState:
    ids: Sequence[str] = ()
    name: str = ""
    form: InputForm = "history"
    unmarked_ids: Sequence[str] = ()
    tools_error: str | None = None


@action
async def offer_regression_set(app: App, conversation_ids: Sequence[str], name: str) -> None:
    """Create a new set immediately, or ask for confirmation if a dataset called `name` exists."""
    state = app.get_state(_RegressionSetState)
    state.ids = regression.select_conversations(app.project, conversation_ids)
    state.name, state.form = name.strip(), await regression.choose_input_form(app.project, state.ids)
    if state.name in get_app_repository(app).datasets:
        await choose_options(app)
    else:
        await _make_regression_set(app, state)


@action
async def choose_options(app: App) -> None:
    state = app.get_state(_RegressionSetState)
    body = [
        render_name_field(app, state.name),
        render_field(
            "Input of each example",
            render_select(INPUT_FORM_LABELS, state.form, name="form"),
            "Each ends before its failing step.",
        ),
        h.p(".hint")["The original text is kept, since your app needs real ids. Exports and model calls are redacted."],
    ]
    title = f"Make a regression set of {format_count(len(state.ids), 'conversation')}"
    if form := await request_form(app, title, body, "Save dataset"):
        state.name, state.form = form["name"].strip(), cast(InputForm, form["form"])
        await _make_regression_set(app, state)


async def _make_regression_set(app: App, state: _RegressionSetState) -> None:
    with app.track_job("Making examples") as job:
        plan = await regression.plan_regression_set(
            app.project, state.ids, state.name, state.form, job.report_and_yield
        )
    state.unmarked_ids = plan.unmarked_ids
    missing = "no recorded input of a flow" if plan.form == "original" else "no message from a user"
    options = render_button("Options…", on_click(choose_options), small=True)
    if plan.examples:
        await install_schema_validator(app, get_app_repository(app).datasets.get(plan.name))
        counts = {missing: plan.without_input_count, "no failing step marked": len(plan.unmarked_ids)}
        excluded_text = ", ".join(f"{count:,} with {reason}" for reason, count in counts.items() if count)
        version = regression.save_regression_set(app.project, plan, app.host.now())
        notices, buttons = [f"Left out: {excluded_text}."] if excluded_text else [], [options]
        if plan.has_inferred_tools:
            notices.append("The traces define no tools, so they were inferred from the calls.")
            buttons.append(render_button("Edit tools…", on_click(edit_tools, plan.name), small=True))
        notify_saved(app, plan.name, version)
        if toast := app.toast:
            text = [toast.content, *(f" {notice}" for notice in notices)]
            app.notify(text, "warn" if excluded_text else toast.tone, [buttons, toast.button])
    elif not plan.unmarked_ids:
        app.notify(f"These conversations have {missing}. Choose another kind of input.", "bad", options)
    if plan.unmarked_ids:
        await _show_failing_steps_dialog(app, plan.unmarked_ids)


async def _show_failing_steps_dialog(app: App, ids: Sequence[str]) -> None:
    conversations = [
        conversation
        async for conversation in app.project.conversations.iter_conversations(ids[:MAX_LISTED_CONVERSATIONS])
    ]
    unlisted_count = len(ids) - len(conversations)
    body = h.form(".stack", on_submit(save_failing_steps), data_testid="failing-steps")[
        h.p[
            f"{format_count(len(ids), 'conversation')} with several turns cannot be tested yet. "
            "Choose the first step that went wrong, which marks the conversation as a failure. "
            "The test starts just before that step."
        ],
        [_render_step_choice(app, conversation) for conversation in conversations],
        h.p(".hint")[f"{unlisted_count:,} more follow after these."] if unlisted_count else None,
        render_dialog_buttons(
            render_button("Mark them in Review", on_click(open_unmarked_queue)),
            render_button("Add to the set", kind="primary", type="submit", id="dialog-submit"),
            close="Leave them out",
        ),
    ]
    app.show_dialog("Where did they go wrong?", lambda app: body, wide=True)


def _render_step_choice(app: App, conversation: Conversation) -> Node:
    options = {"": "Not chosen"}
    for index, step in enumerate(conversation.steps):
        if step.kind in ("assistant", "tool") and not step.depth and len(options) <= MAX_LISTED_STEPS:
            text = f"{step.name}({step.input})" if step.kind == "tool" else " ".join(step.text.split())
            options[str(index)] = f"Step {index + 1}: {truncate(text, 100)}"
    title = app.project.conversations.all_rows[conversation.id].title
    return render_field(truncate(title, 110), render_select(options, "", name=f"step:{conversation.id}"))


@action
async def save_failing_steps(app: App, form: Form) -> None:
    state = app.get_state(_RegressionSetState)
    indexes = {
        conversation_id: int(index)
        for conversation_id in state.unmarked_ids
        if (index := form.get(f"step:{conversation_id}", "")).isdecimal()
    }
    if not indexes:
        raise InputError("No step is chosen. Choose one for at least one conversation, or leave them out.")
    regression.mark_failing_steps(
        app.project, indexes, EditMetadata(app.preferences.reviewer, app.host.now(), "filter")
    )
    app.close_dialog()
    await _make_regression_set(app, state)


@action
def open_unmarked_queue(app: App) -> None:
    open_queue(app, "No failing step marked", app.get_state(_RegressionSetState).unmarked_ids)
    app.notify("Press x on the first step that went wrong. Then make the regression set again.")


@action
def edit_tools(app: App, name: str) -> None:
    state = app.get_state(_RegressionSetState)
    state.tools_error = None
    text = to_text(regression.list_inferred_tools(load_dataset(app, name)), indent=2)

    def render_form(app: App) -> Node:
        hint = "Inferred from the recorded calls. Add descriptions, or paste your app's own definitions."
        control = render_textarea(text, {"class": "mono"}, name="tools", rows=20)
        return h.form(".stack", on_submit(save_tools, name))[
            render_field("Tools that the model is offered", control, hint, state.tools_error),
            render_dialog_buttons(render_button("Save", kind="primary", type="submit", id="dialog-submit")),
        ]

    app.show_dialog("Tool definitions", render_form, wide=True)


@action
async def save_tools(app: App, form: Form, name: str) -> None:
    await install_schema_validator(app, get_app_repository(app).datasets.get(name))
    try:
        version = regression.replace_inferred_tools(
            app.project, name, parse_json(form["tools"], "This"), app.host.now()
        )
    except InputError as error:
        app.get_state(_RegressionSetState).tools_error = str(error)
        return
    app.close_dialog()
    notify_saved(app, name, version)
