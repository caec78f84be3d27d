"""The confirmation dialog of a run: call count, estimated cost, spending cap and request preview."""

import json
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import htpy as h
from htpy import Node

from traceloupe.errors import InputError
from traceloupe.llm.calls import Call
from traceloupe.llm.client import LLMClient, RequestPreview
from traceloupe.llm.cost import UsageTotals, format_dollars
from traceloupe.llm.transport import get_origin, is_loopback
from traceloupe.ui.components.dialogs import render_dialog_buttons, request_form
from traceloupe.ui.components.elements import (
    render_button,
    render_callout,
    render_code_block,
    render_collapsible,
    render_field,
    render_icon,
    render_icon_button,
    render_segmented_control,
    render_stat,
)
from traceloupe.ui.components.runs.run import ConfirmedRun
from traceloupe.ui.framework.actions import action, on_click
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import build_href
from traceloupe.ui.screens.settings.provider import create_project_client

PASTE_HINT = "This step can also give you its prompt to copy into any chat assistant, and take the answer back."
_ESTIMATE_TIMEOUT_SECONDS = 1
_SUGGESTED_CAP_FACTOR = 3
"""Estimates are rough, especially for reasoning models. The suggested cap only guards against runaway cost."""


@dataclass
class _PreviewState:
    index: int = 0
    as_request: bool = False


async def confirm_run(
    app: App,
    title: str,
    calls: Sequence[Call[Any]],
    *,
    total: int | None = None,
    note: Node = None,
    no_key_hint: str = "",
) -> ConfirmedRun | None:
    """Ask the user, and return None if they decline. With `total`, `calls` is a sample of that many.

    `no_key_hint` describes an alternative for a user who has no model.
    """
    client = create_project_client(app)
    if not calls:
        return ConfirmedRun(app, title, client)
    lacks_model = not client.settings.chosen_model and not all(call.model for call in calls)
    if configuration_error := client.get_configuration_error() or ("No model is chosen." if lacks_model else None):
        app.show_dialog("Set up a model first", lambda _: _render_setup_notice(configuration_error, no_key_hint))
        return None
    estimate = await _estimate_usage(app, client, calls, total or len(calls))
    state = app.get_state(_PreviewState)
    state.index = 0
    models = sorted({call.model or client.settings.chosen_model for call in calls})

    def render_dialog(app: App) -> Node:
        call = calls[state.index]
        preview = app.get_cached("run preview", (client, state.index), lambda: client.preview(call))
        return [
            _render_destination(client, models, all(call.redact for call in calls)),
            note and h.p[note],
            _render_estimate(estimate),
            _render_cap_field(estimate, [model for model in models if not client.settings.price(model)]),
            render_collapsible("Preview what will be sent", _render_preview(preview, state, len(calls))),
        ]

    app.focus("dialog-submit")
    form = await request_form(app, title, render_dialog, "Run", wide=True)
    if form is None:
        return None
    client.cost_tracker.max_cost = _parse_cap(form.get("cap", ""))
    return ConfirmedRun(app, title, client)


async def _estimate_usage(app: App, client: LLMClient, calls: Sequence[Call[Any]], total: int) -> UsageTotals:
    """Estimate `total` calls from a time-limited sample spread over `calls`, since a resumed run's first are cached."""
    sample_order = sorted(range(len(calls)), key=lambda index: index * 0.618033988749895 % 1)
    totals, deadline = UsageTotals(), time.monotonic() + _ESTIMATE_TIMEOUT_SECONDS
    with app.track_job("Estimating the cost") as job:
        for counted, index in enumerate(sample_order, 1):
            totals += client.estimate([calls[index]])
            if time.monotonic() > deadline:
                break
            await job.report_and_yield(counted, len(calls))
    return totals.scale_by(total / (totals.calls + totals.cached))


def _render_setup_notice(configuration_error: str, no_key_hint: str) -> Node:
    return [
        h.p[configuration_error, " Choose Anthropic, OpenAI or a model on your own machine, then come back here."],
        no_key_hint and h.p(".muted")[f"No key? {no_key_hint}"],
        render_dialog_buttons(
            render_button("Open Settings", href=build_href("settings"), kind="primary", autofocus=True)
        ),
    ]


def _render_destination(client: LLMClient, models: list[str], redacted: bool) -> Node:
    base_url = client.settings.address
    destination: list[Node] = ["Sends to ", h.strong[", ".join(models)], f" at {get_origin(base_url)}"]
    destination.append(", on this machine. " if is_loopback(base_url) else ". ")
    if not client.rules.enabled:
        return render_callout(
            [destination, "Redaction is off: the text goes as it is. ", h.a(href=build_href("privacy"))["Privacy"]],
            "warn",
        )
    if not redacted:
        return h.p[destination, "Text from traces is redacted first; text that you wrote goes as it is."]
    return h.p[destination, "Personal data is replaced with placeholders first."]


def _render_estimate(estimate: UsageTotals) -> Node:
    usage = estimate.usage
    saved = f"{estimate.cached:,} more are answered already, at no cost" if estimate.cached else None
    return h.div(".stats", data_testid="estimate")[
        render_stat("Calls", f"{estimate.calls:,}", saved),
        render_stat(
            "Tokens",
            _mark_approximate(f"{_round_to_two_digits(usage.total):,}", usage.total),
            _format_token_split(usage.input_tokens, usage.output_tokens),
        ),
        render_stat("Cost", "Unknown", "No price is set")
        if estimate.cost is None
        else render_stat(
            "Cost",
            _mark_approximate(format_dollars(estimate.cost), estimate.cost),
            "More if the model thinks at length",
        ),
    ]


def _mark_approximate(text: str, amount: float) -> str:
    return f"≈ {text}" if amount else text


def _format_token_split(tokens_in: int, tokens_out: int) -> str:
    return f"{_round_to_two_digits(tokens_in):,} in, {_round_to_two_digits(tokens_out):,} out"


def _round_to_two_digits(count: int) -> int:
    return round(count, 2 - len(str(count)))


def _render_cap_field(estimate: UsageTotals, unpriced: list[str]) -> Node:
    if unpriced:
        settings = h.a(href=build_href("settings"))["Settings"]
        return h.p(".hint")[
            f"To see the cost and set a spending cap, enter a price for {unpriced[0]} in ", settings, "."
        ]
    suggested = max(1, math.ceil((estimate.cost or 0) * _SUGGESTED_CAP_FACTOR))
    return render_field(
        "Spending cap (US dollars)",
        h.input(name="cap", type="number", min=0, step="any", value=suggested, placeholder="No cap"),
        "The run stops there. Finished answers are kept, so running again goes on from where it stopped.",
    )


def _parse_cap(text: str) -> float | None:
    try:
        return float(text) if text else None
    except ValueError:
        raise InputError("The spending cap must be a number of dollars, such as 5. Nothing was sent.") from None


def _render_preview(preview: RequestPreview, state: _PreviewState, count: int) -> Node:
    forms = [("Prompt", False), ("Exact request", True)]
    request = f"POST {preview.url}\n\n{json.dumps(preview.body, indent=2, ensure_ascii=False)}"
    return [
        h.div(".row")[
            render_segmented_control(
                "Show as", [(name, on_click(set_preview_format, raw), state.as_request == raw) for name, raw in forms]
            ),
            h.span(".grow"),
            count > 1
            and [
                render_icon_button(
                    render_icon("chevron-left"), "Previous call", on_click(show_call, (state.index - 1) % count)
                ),
                h.span(".hint")[f"{state.index + 1:,} of {count:,}"],
                render_icon_button(
                    render_icon("chevron-right"), "Next call", on_click(show_call, (state.index + 1) % count)
                ),
            ],
        ],
        h.div(".run-preview", data_testid="preview")[render_code_block(request if state.as_request else preview.text)],
    ]


@action
def show_call(app: App, index: int) -> None:
    app.get_state(_PreviewState).index = index


@action
def set_preview_format(app: App, as_request: bool) -> None:
    app.get_state(_PreviewState).as_request = as_request
