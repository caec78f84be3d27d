"""The middle pane: the conversation as a chat, a span tree, or its details."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache

import htpy as h
from htpy import Node

from traceloupe.formatting import format_count, format_datetime, format_duration, truncate
from traceloupe.review.editing import EMPTY_LABEL
from traceloupe.review.labels import LABELS
from traceloupe.traces.conversation import Conversation
from traceloupe.ui.components.elements import (
    render_badge,
    render_button,
    render_icon,
    render_icon_button,
    render_menu,
    render_menu_item,
    render_segmented_control,
    render_table,
)
from traceloupe.ui.components.markup import compile_template, render_fragment, render_to_markup
from traceloupe.ui.components.timeline.expansion import Part, get_expansion_state
from traceloupe.ui.components.timeline.view import Annotations, get_display_redactor, render_timeline
from traceloupe.ui.framework.actions import action, find_action, on_click, on_click_lazy
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.review.grading import mark_first_failure, pin_note
from traceloupe.ui.screens.review.links import build_queue_href
from traceloupe.ui.screens.review.navigation import get_current_id, get_current_step, get_queue, show_step

VIEWS = {"chat": "Chat", "spans": "Spans", "details": "Details"}


@dataclass
class ConversationPaneState:
    view: str = "chat"


def render_conversation_pane(app: App, conversation: Conversation) -> Node:
    view = app.get_state(ConversationPaneState).view
    if view == "spans" and not conversation.spans:
        view = "chat"
    redactor = get_display_redactor(app, conversation)
    redact = redactor.redact_text if redactor else str
    if view == "chat":
        content = render_timeline(app, conversation, build_annotations(app, conversation, get_current_step(app)))
    else:
        key = conversation.id, conversation.digest, view, redactor, app.route.query
        content = app.get_cached(
            "other view", key, lambda: render_to_markup(_render_spans_or_details(app, conversation, view, redact))
        )
    controls = [
        render_badge("redacted copy") if conversation.redacted else None,
        _render_controls(view, bool(conversation.spans)),
    ]
    details, pane_key = _format_summary(conversation), hash((conversation.id, view))
    return [_PANE_TEMPLATE(facts=details, controls=controls, key=pane_key, content=content), _SELECTION_BAR]


def build_annotations(app: App, conversation: Conversation, step: int | None) -> Annotations:
    label = app.project[LABELS].get(conversation.id) or EMPTY_LABEL
    return Annotations(get_queue(app).filter.terms, label.pins, label.first_failure, step, tools=_render_step_tools)


def _format_summary(conversation: Conversation) -> str:
    tokens = (conversation.input_tokens or 0) + (conversation.output_tokens or 0)
    details = (
        conversation.agent,
        conversation.model,
        format_count(len(conversation.steps), "step"),
        conversation.duration and format_duration(conversation.duration),
        tokens and format_count(tokens, "token"),
    )
    return " · ".join(fact for fact in details if fact)


@lru_cache
def _render_controls(view: str, has_spans: bool) -> Node:
    choices = [
        (title, on_click(select_view, name), name == view)
        for name, title in VIEWS.items()
        if has_spans or name != "spans"
    ]
    actions_menu = render_menu(
        "conversation-menu",
        render_icon("ellipsis"),
        render_menu_item([render_icon("copy"), "Copy as Markdown"], on_click(copy_markdown), hint="y"),
        render_menu_item(
            [render_icon("radar"), "More like this one"], on_click_lazy("screens.review.samples:find_similar"), hint="m"
        ),
        render_menu_item([render_icon("link"), "Share link"], on_click_lazy("screens.review.bulk:open_current_share")),
        kind="quiet",
        aria_label="Conversation actions",
        title="Conversation actions",
    )
    return render_to_markup([render_segmented_control("View", choices), actions_menu])


@lru_cache(maxsize=256)
def _render_step_tools(index: int) -> Node:
    return render_to_markup(
        [
            render_icon_button(
                render_icon("pin"),
                "Pin a note or code",
                on_click(pin_note, index),
                class_="step-tool",
                data_keep_focus=True,
            ),
            render_icon_button(
                render_icon("flag"),
                "Mark as the first step that went wrong",
                on_click(mark_first_failure, index),
                class_="step-tool",
            ),
        ]
    )


def _render_spans_or_details(app: App, conversation: Conversation, view: str, redact: Callable[[str], str]) -> Node:
    if view == "spans":
        from traceloupe.ui.components.timeline.spans import render_span_tree

        return render_span_tree(
            conversation, lambda step: build_queue_href(conversation.id, step, **app.route.query), redact
        )
    from traceloupe.traces.nested_fields import list_nested_fields

    redactor = get_display_redactor(app, conversation)
    displayed = redactor.redact_conversation(sources=False) if redactor else conversation
    details = {
        "Id": displayed.id,
        "Source file": displayed.file,
        "Format": displayed.format,
        "Agent": displayed.agent,
        "Model": displayed.model,
        "Thread": displayed.thread_id,
        "Started": displayed.started_at and format_datetime(datetime.fromtimestamp(displayed.started_at, UTC)),
        "Duration": displayed.duration and format_duration(displayed.duration),
        "Input tokens": displayed.input_tokens,
        "Output tokens": displayed.output_tokens,
    }
    nested_fields = list_nested_fields(conversation)
    nested_fields = redactor.redact_value(nested_fields) if redactor else nested_fields
    lines = [*((name, value) for name, value in details.items() if value), *displayed.metadata.items()]
    lines += [
        (path, value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False))
        for path, value in nested_fields.items()
    ]
    rows = [
        [h.span(".muted")[name], h.span(".prewrap", dir="auto")[truncate(str(value), 5000)]] for name, value in lines
    ]
    return h.div(".page")[render_table(["Field", "Value"], rows)]


@action
def select_view(app: App, view: str) -> None:
    app.get_state(ConversationPaneState).view = view


def select_next_view(app: App) -> None:
    conversation = app.get_conversation(get_current_id(app) or "")
    names = [name for name in VIEWS if name != "spans" or (conversation and conversation.spans)]
    state = app.get_state(ConversationPaneState)
    state.view = names[(names.index(state.view) + 1) % len(names)] if state.view in names else names[-1]


def toggle_parts(app: App, *parts: Part) -> None:
    """Toggle `parts` of the current step, or of every step if none is selected."""
    if conversation_id := get_current_id(app):
        step, count = get_current_step(app), app.project.conversations.all_rows[conversation_id].steps
        for index in range(count) if step is None else [step]:
            get_expansion_state(app, conversation_id).toggle(index, *parts)


def show_next_match(app: App) -> None:
    conversation, terms = (
        app.get_conversation(get_current_id(app) or ""),
        [term.lower() for term in get_queue(app).filter.terms],
    )
    steps = conversation.steps if conversation else []
    hits = [index for index, step in enumerate(steps) if any(term in step.full_text.lower() for term in terms)]
    if hits:
        current = get_current_step(app)
        show_step(app, next((hit for hit in hits if current is None or hit > current), hits[0]))


@action
async def copy_markdown(app: App) -> None:
    from traceloupe.review.markdown import format_markdown

    if conversation_id := get_current_id(app):
        conversation = await app.project.conversations.get(conversation_id)
        await app.host.copy_to_clipboard(
            format_markdown(conversation, app.project[LABELS].get(conversation_id), app.project.redaction)
        )
        app.notify(
            "Copied as Markdown" + (", redacted." if app.project.redaction.enabled else ", not redacted."), "good"
        )


@action
def classify_selection(app: App, action_name: str) -> None:
    conversation, selected = app.get_conversation(get_current_id(app) or ""), app.host.get_selection()
    if conversation and selected:
        redactor = get_display_redactor(app, conversation)
        find_action(action_name)(app, redactor.restore(selected[1]) if redactor else selected[1])


_SELECTION_BAR = render_to_markup(
    h.div(".selection-bar", data_keep_focus=True)[
        render_button([render_icon("pin"), "Pin a note", h.kbd["a"]], on_click(pin_note, None), kind="quiet"),
        render_button(
            [render_icon("eye-off"), "Always hide"],
            on_click(classify_selection, "screens.privacy.selection:add_redaction_term"),
            kind="quiet",
        ),
        render_button(
            [render_icon("eye"), "Never hide"],
            on_click(classify_selection, "screens.privacy.selection:add_allowed_term"),
            kind="quiet",
        ),
    ]
)
_PANE_TEMPLATE = compile_template(
    [
        h.div(".pane-head")[
            h.h1(".visually-hidden")["Review"],
            render_fragment(h.span("#reading-facts.hint.truncate.grow")["{facts}"]),
            "{controls}",
        ],
        render_fragment(
            h.div(".scroll", id="reading-{key}", tabindex=0, role="group", aria_label="Conversation")["{content}"]
        ),
    ]
)
