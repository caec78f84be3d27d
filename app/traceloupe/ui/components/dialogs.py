"""Modal prompts that an action can await."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

import htpy as h
from htpy import Node

from traceloupe.ui.components.elements import render_button, render_field
from traceloupe.ui.framework.actions import Form, action, on_click, on_submit
from traceloupe.ui.framework.app import App


@dataclass
class _PendingForm:
    future: asyncio.Future[Form | None] | None = None


async def request_form(
    app: App, title: str, body: Node | Callable[[App], Node], submit: str, *, danger: bool = False, wide: bool = False
) -> Form | None:
    """Show `body` in a dialog, and return its submitted fields, or None if the dialog was closed."""
    future: asyncio.Future[Form | None] = asyncio.get_running_loop().create_future()

    def render_form(app: App) -> Node:
        return h.form(".stack", on_submit(submit_prompt))[
            body(app) if callable(body) and not hasattr(body, "__html__") else body,  # type: ignore[call-arg]
            render_dialog_buttons(
                render_button(submit, kind="danger" if danger else "primary", type="submit", id="dialog-submit")
            ),
        ]

    app.show_dialog(title, render_form, wide=wide, on_close=lambda: None if future.done() else future.set_result(None))
    app.get_state(_PendingForm).future = future
    return await future


async def confirm(app: App, title: str, text: Node, submit: str, *, danger: bool = False) -> bool:
    return await request_form(app, title, h.div(".stack")[text], submit, danger=danger) is not None


async def request_text(app: App, title: str, label: str, submit: str, value: str = "") -> str | None:
    control = h.input(name="text", value=value, required=True, autofocus=True, autocomplete="off")
    form = await request_form(app, title, render_field(label, control), submit)
    return (form["text"].strip() or None) if form else None


def render_dialog_buttons(*buttons: Node, close: str = "Cancel") -> Node:
    return h.div(".dialog-buttons")[render_button(close, on_click(close_dialog), data_discard=True), buttons]


@action
def submit_prompt(app: App, form: Form) -> None:
    if (future := app.get_state(_PendingForm).future) and not future.done():
        future.set_result(form)
    app.close_dialog()


@action
def close_dialog(app: App) -> None:
    app.close_dialog()
