"""The settings that both ways of planning share."""

import htpy as h
from htpy import Node

from traceloupe.ui.components.elements import render_checkbox, render_collapsible, render_field, render_textarea
from traceloupe.ui.framework.actions import action, on_change, on_toggle
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.synthesis.drafts import (
    get_form_config,
    get_form_spec,
    parse_integer,
    update_form_config,
    update_form_spec,
)


def render_description_field(app: App) -> Node:
    example = "For example: the support chat of a shoe shop. It tracks orders, starts returns and gives size advice."
    control = render_textarea(
        get_form_spec(app).description, on_change(set_description), id="product", rows=2, placeholder=example
    )
    return render_field("Your product (optional)", control)


def render_advanced_options(app: App, *leading_fields: Node) -> Node:
    config = get_form_config(app)
    key = h.input(on_change(set_input_key), value=config.input_key, placeholder="None: plain text", autocomplete="off")
    min_length_input = h.input(on_change(set_min_length), type="number", min=1, value=config.min_length)
    return render_collapsible(
        "More options",
        h.div(".columns")[
            leading_fields,
            render_field("Input key", key, 'For a flow that takes an object: query gives {"query": "…"}.'),
            render_field(
                "Shortest message, in characters",
                min_length_input,
                "A Chinese, Japanese or Korean character counts as 3.",
            ),
        ],
        h.div[
            render_checkbox(
                "Also write a right and a deliberately wrong answer", config.with_answers, on_toggle(set_answers)
            ),
            h.p(".hint")[
                "Each message makes two examples, to test an evaluator on. They are never a judge's ground truth."
            ],
        ],
    )


@action
def set_description(app: App, text: str) -> None:
    update_form_spec(app, get_form_spec(app).replace(description=text))


@action
def set_input_key(app: App, key: str) -> None:
    update_form_config(app, input_key=key.strip())


@action
def set_min_length(app: App, text: str) -> None:
    update_form_config(app, min_length=parse_integer(text, "The shortest length"))


@action
def set_answers(app: App, is_enabled: bool) -> None:
    update_form_config(app, with_answers=is_enabled)
