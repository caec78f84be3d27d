"""Runs a call without an API key: the user copies the prompt into a chat assistant and pastes the answer."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import htpy as h
from htpy import Node

from traceloupe.llm.calls import Call
from traceloupe.llm.response_parsing import strip_thinking
from traceloupe.ui.components.dialogs import render_dialog_buttons
from traceloupe.ui.components.elements import (
    render_button,
    render_callout,
    render_code_block,
    render_field,
    render_icon,
    render_textarea,
)
from traceloupe.ui.framework.actions import Form, action, on_click, on_submit
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.settings.provider import create_project_client


@dataclass
class _PasteState:
    prompt: str = ""
    is_copied: bool = False
    accept: Callable[[str], None] = lambda answer: None


async def copy_prompt[T](app: App, title: str, call: Call[T], parse: Callable[[str], Any] | None = None) -> T | None:
    """Return the value in the pasted answer, or None if the dialog was closed.

    `parse` replaces the call's own parser. An error that it raises is shown, and the dialog stays open.
    """
    prepared = create_project_client(app).prepare_call(call)
    result: asyncio.Future[T | None] = asyncio.get_running_loop().create_future()

    def accept_answer(answer: str) -> None:
        value = (parse or prepared.parse_reply)(strip_thinking(answer))
        if not result.done():
            result.set_result(value)

    app.show_dialog(title, _render_dialog, wide=True, on_close=lambda: result.done() or result.set_result(None))  # type: ignore[func-returns-value]
    state = app.get_state(_PasteState)
    state.prompt, state.is_copied, state.accept = prepared.text, False, accept_answer
    return await result


def _render_dialog(app: App) -> Node:
    state = app.get_state(_PasteState)
    label = [render_icon("check"), "Copied"] if state.is_copied else [render_icon("copy"), "Copy prompt"]
    answer = render_textarea("", id="pasted-answer", name="answer", rows=6, required=True, data_testid="pasted-answer")
    return h.form(".stack", on_submit(submit_answer))[
        h.div(".row")[
            h.span(".field-label.grow")["1. Copy this prompt into any chat assistant"],
            render_button(
                label,
                on_click(copy_to_clipboard),
                kind="plain" if state.is_copied else "primary",
                data_testid="copy-prompt",
            ),
        ],
        h.div(".run-preview", data_testid="prompt")[render_code_block(state.prompt)],
        None
        if app.project.redaction.enabled
        else render_callout("Redaction is off: this text is as it was written.", "warn"),
        render_field("2. Paste its whole answer", answer, "Code fences and text around the answer are fine."),
        render_dialog_buttons(
            render_button(
                "Use answer", kind="primary" if state.is_copied else "plain", type="submit", id="dialog-submit"
            )
        ),
    ]


@action
async def copy_to_clipboard(app: App) -> None:
    state = app.get_state(_PasteState)
    await app.host.copy_to_clipboard(state.prompt)
    state.is_copied = True
    app.focus("pasted-answer")


@action
def submit_answer(app: App, form: Form) -> None:
    app.get_state(_PasteState).accept(form["answer"])
    app.close_dialog()
