"""Renders a conversation. Only a window of steps is rendered, and each step's HTML is cached until it changes."""

import copy
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import htpy as h
from htpy import Node
from markupsafe import Markup

from traceloupe.formatting import format_count
from traceloupe.privacy.rules import RedactionRules
from traceloupe.review.labels import Pin
from traceloupe.scheduling import BACKGROUND_SLICE_SECONDS, iter_cooperatively
from traceloupe.traces.conversation import UNMAPPED_RECORD_NAME, Conversation, Step
from traceloupe.ui.components.elements import render_button, render_callout
from traceloupe.ui.components.markup import mark_redacted, render_to_markup
from traceloupe.ui.components.timeline.expansion import (
    INITIAL_CHARACTER_LIMIT,
    ExpansionState,
    get_expansion_state,
    show_more_steps,
)
from traceloupe.ui.components.timeline.steps import StepProps, render_step, render_unmapped_record
from traceloupe.ui.framework.actions import on_click
from traceloupe.ui.framework.app import App
from traceloupe.ui.redaction.switch import get_display_rules, get_html_filter

if TYPE_CHECKING:
    from traceloupe.privacy.redactor import Redactor

MAX_CACHED_CONVERSATIONS = 6


@dataclass(frozen=True)
class Annotations:
    """What to highlight. Step indexes start at 0 here, and at 1 on the screen."""

    terms: tuple[str, ...] = ()
    pins: tuple[Pin, ...] = ()
    first_failure: int | None = None
    current: int | None = None
    cited: tuple[int, ...] = ()
    tools: Callable[[int], Node] | None = None
    """Buttons for each step's heading."""
    skip_redaction: bool = False
    """Add no numbered placeholders, which a preview would pass off as what is sent. The screen filter still applies."""


@dataclass
class _RenderedTimeline:
    conversation: Conversation
    rules: RedactionRules | None
    redactor: Redactor | None
    steps: dict[int, tuple[StepProps, Markup]] = field(default_factory=dict)
    html: tuple[object, Markup] | None = None


class _TimelineCache(OrderedDict[str, _RenderedTimeline]):
    pass


def render_timeline(app: App, conversation: Conversation, annotations: Annotations = Annotations()) -> Node:
    """Render the timeline for a scrolling container. `app.scroll_into_view(f"step-{index}")` scrolls to a step."""
    rendered, expansion = (
        _get_cache_entry(app, conversation, annotations.skip_redaction),
        get_expansion_state(app, conversation.id),
    )
    expansion.include_step(annotations.current)
    key = annotations, expansion.revision
    if rendered.html is None or rendered.html[0] != key:
        rendered.html = key, render_to_markup(_render_step_window(app, rendered, annotations))
    return rendered.html[1]


async def cache_timeline(app: App, conversation: Conversation, annotations: Annotations) -> None:
    """Fill the cache of `render_timeline` in short time slices."""
    rendered = _get_cache_entry(app, conversation, annotations.skip_redaction)
    async for props in iter_cooperatively(
        _build_step_props(conversation, get_expansion_state(app, conversation.id), annotations),
        BACKGROUND_SLICE_SECONDS,
    ):
        _render_cached_step(rendered, props)
    render_timeline(app, conversation, annotations)


def get_display_redactor(app: App, conversation: Conversation) -> Redactor | None:
    """Return the timeline's redactor, or None if the Redact toggle is off."""
    return _get_cache_entry(app, conversation).redactor


def _get_cache_entry(app: App, conversation: Conversation, skip_redaction: bool = False) -> _RenderedTimeline:
    cache = app.get_state(_TimelineCache)
    rules = None if skip_redaction else get_display_rules(app)
    cached = cache.get(conversation.id)
    if (
        not cached
        or cached.rules != rules
        or (cached.conversation is not conversation and cached.conversation != conversation)
    ):
        redactor = _create_redactor(rules, conversation) if rules else None
        cached = cache[conversation.id] = _RenderedTimeline(conversation, rules, redactor)
        if redactor and (html_filter := get_html_filter(app)):
            html_filter.context.index_redactor(conversation.id, redactor)
    cache.move_to_end(conversation.id)
    if len(cache) > MAX_CACHED_CONVERSATIONS:
        cache.popitem(last=False)
    return cached


def _create_redactor(rules: RedactionRules, conversation: Conversation) -> Redactor:
    from traceloupe.privacy.redactor import Redactor

    return Redactor(rules, conversation)


def _render_step_window(app: App, rendered: _RenderedTimeline, annotations: Annotations) -> Node:
    conversation = rendered.conversation
    expansion = get_expansion_state(app, conversation.id)
    # A conversation that a view assembles, as from an experiment's row, lacks the context that reveals some names.
    is_redacted = rendered.redactor and app.get_conversation(conversation.id) == conversation
    render_steps = mark_redacted if is_redacted else render_to_markup
    return h.div(".timeline", data_testid="timeline", data_conversation_id=conversation.id)[
        conversation.note and render_callout(conversation.note, "warn"),
        _render_more_button(conversation.id, expansion.window_start, earlier=True),
        render_steps(
            [_render_cached_step(rendered, props) for props in _build_step_props(conversation, expansion, annotations)]
        ),
        _render_more_button(conversation.id, len(conversation.steps) - expansion.window_end, earlier=False),
        _render_unmapped_fields(rendered, expansion, annotations.terms) if conversation.unmapped_fields else None,
    ]


def _render_unmapped_fields(rendered: _RenderedTimeline, expansion: ExpansionState, terms: tuple[str, ...]) -> Node:
    conversation, index = rendered.conversation, len(rendered.conversation.steps)
    toggled, limit = expansion.toggled.get(index, frozenset()), expansion.limits.get(index, INITIAL_CHARACTER_LIMIT)
    if rendered.redactor:
        from traceloupe.privacy.unmapped_fields import redact_unmapped_fields

        # A collapsed record shows no text, and redacting it may scan every source.
        fields = redact_unmapped_fields(rendered.redactor, conversation) if toggled or terms else ()
        conversation = copy.replace(conversation, unmapped_fields=fields)
    record = conversation.unmapped_record or Step("record", name=UNMAPPED_RECORD_NAME)
    props = StepProps(conversation.id, index, toggled, limit, terms, (), False, False, False, None)
    return render_unmapped_record(record, props)


def _build_step_props(
    conversation: Conversation, expansion: ExpansionState, annotations: Annotations
) -> list[StepProps]:
    return [
        StepProps(
            conversation.id,
            index,
            expansion.toggled.get(index, frozenset()),
            expansion.limits.get(index, INITIAL_CHARACTER_LIMIT),
            annotations.terms,
            tuple(pin for pin in annotations.pins if pin.step == index),
            index == annotations.first_failure,
            index == annotations.current,
            index in annotations.cited,
            annotations.tools,
        )
        for index in range(expansion.window_start, min(expansion.window_end, len(conversation.steps)))
    ]


def _render_more_button(conversation_id: str, hidden_count: int, earlier: bool) -> Node:
    label = f"Show more ({format_count(hidden_count, 'earlier step' if earlier else 'later step')})"
    return render_button(label, on_click(show_more_steps, conversation_id, earlier)) if hidden_count > 0 else None


def _render_cached_step(rendered: _RenderedTimeline, props: StepProps) -> Markup:
    cached = rendered.steps.get(props.index)
    if cached is None or cached[0] != props:
        step, redactor = rendered.conversation.steps[props.index], rendered.redactor

        def get_raw_text() -> str:
            from traceloupe.traces.sources import format_step_source

            text = format_step_source(rendered.conversation, step)
            return redactor.redact_text(text) if redactor else text

        displayed_props = _redact_pins(props, redactor) if redactor and props.pins else props
        cached = rendered.steps[props.index] = (
            props,
            render_to_markup(
                render_step(redactor.redact_step(step) if redactor else step, displayed_props, get_raw_text)
            ),
        )
    return cached[1]


def _redact_pins(props: StepProps, redactor: Redactor) -> StepProps:
    pins = [
        pin.replace(
            quote=redactor.redact_text(pin.quote),
            note=redactor.redact_text(pin.note),
            code=redactor.redact_text(pin.code),
        )
        for pin in props.pins
    ]
    return replace(props, pins=tuple(pins))
