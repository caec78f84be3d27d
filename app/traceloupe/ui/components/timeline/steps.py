"""One step of a conversation."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import htpy as h
from htpy import Node

from traceloupe.formatting import format_count, format_duration, truncate
from traceloupe.review.labels import Pin
from traceloupe.traces.conversation import Media, Passage, Step
from traceloupe.ui.components.elements import format_aria_boolean, render_badge, render_button, render_icon
from traceloupe.ui.components.markup import compile_template
from traceloupe.ui.components.timeline.content import render_message, render_payload
from traceloupe.ui.components.timeline.expansion import Part, show_more_text, toggle_part
from traceloupe.ui.framework.actions import on_click

PREVIEW_LENGTH = 240
TITLES = {
    "system": "System prompt",
    "user": "User",
    "assistant": "Assistant",
    "reasoning": "Reasoning",
    "tool": "Tool call",
    "retrieval": "Retrieval",
    "record": "Record",
}
STEP_ICONS = {
    "system": render_icon("sliders-horizontal"),
    "user": render_icon("user"),
    "assistant": render_icon("sparkles"),
    "reasoning": render_icon("brain"),
    "tool": render_icon("wrench"),
    "retrieval": render_icon("book-open"),
    "record": render_icon("braces"),
}
_EMBEDDED_IMAGE = re.compile(r"data:image/(?:png|jpeg|jpg|gif|webp|avif);base64,", re.IGNORECASE)


@dataclass(frozen=True)
class StepProps:
    """The inputs, other than the step itself, on which a step's HTML depends."""

    conversation_id: str
    index: int
    toggled: frozenset[Part]
    limit: int
    terms: tuple[str, ...]
    pins: tuple[Pin, ...]
    is_first_failure: bool
    is_current: bool
    is_cited: bool
    tools: Callable[[int], Node] | None

    @property
    def quotes(self) -> list[str]:
        return [pin.quote for pin in self.pins if pin.quote]

    def is_open(self, part: Part, text: str, default: bool = False) -> bool:
        """Return whether `part` is expanded. It is by default if `text` contains a search term or a pinned quote."""
        has_match = self.terms and any(term.lower() in text.lower() for term in self.terms)
        return bool(default or has_match or any(quote in text for quote in self.quotes)) != (part in self.toggled)


# A conversation has dozens of steps, so their common markup uses precompiled templates.
_STEP_TEMPLATE = compile_template(
    h.article(class_="{classes}", id="step-{index}", data_step="{index}", data_kind="{kind}", style="--depth:{depth}")[
        "{content}"
    ]
)
_HEADER_TEMPLATE = compile_template(
    h.div(".step-head")[
        "{symbol}",
        h.span(class_="{title_class}")["{title}"],
        "{badges}",
        h.span(".hint.truncate.grow")["{facts}"],
        "{tools}",
        h.button(".step-tool", data_click="{click}", type="button")["{verb} raw"],
        h.span(".step-number")["{number}"],
    ]
)
_PAYLOADS_TEMPLATE = compile_template(h.div(".payloads")["{folds}"])
_COLLAPSIBLE_TEMPLATE = compile_template(
    h.div(class_="{classes}")[
        h.button(".payload-toggle", data_click="{click}", type="button", aria_expanded="{is_open}")[
            render_icon("chevron-right"), "{title}"
        ],
        "{content}",
    ]
)
_PREVIEW_TEMPLATE = compile_template(h.div(".preview", dir="auto")["{text}"])


def render_step(step: Step, props: StepProps, get_raw_text: Callable[[], str]) -> Node:
    states = {
        "failed": step.error,
        "current": props.is_current,
        "nested": step.depth,
        "first-failure": props.is_first_failure,
    }
    return _STEP_TEMPLATE(
        classes=" ".join(["step", step.kind, *(name for name, is_active in states.items() if is_active)]),
        index=props.index,
        kind=step.kind,
        depth=min(step.depth, 6),
        content=[
            _render_header(step, props),
            _render_body(step, props),
            h.div(".step-error")[truncate(step.error, 2000)] if step.error and step.error != step.text else None,
            [_render_media(media, props) for media in step.media],
            _render_truncated(get_raw_text(), props, render_payload) if "raw" in props.toggled else None,
            [_render_pin(pin) for pin in props.pins],
        ],
    )


def render_unmapped_record(record: Step, props: StepProps) -> Node:
    """Render `Conversation.unmapped_record` collapsed. It has no number, and takes no notes."""
    is_open = props.is_open("text", record.text)
    hint = h.p(".hint")["Text from the file that is in no step. Judges do not see it until you map it."]
    return h.article(".step.record", data_testid="unmapped-fields")[
        _COLLAPSIBLE_TEMPLATE(
            classes="payload open" if is_open else "payload",
            click=_bind_toggle(props, "text"),
            is_open=format_aria_boolean(is_open),
            title=record.name,
            content=[hint, _render_truncated(record.text, props, render_payload)] if is_open else None,
        )
    ]


def _render_header(step: Step, props: StepProps) -> Node:
    is_call = step.kind in ("tool", "retrieval") and step.name
    details = (
        None if is_call else step.name,
        step.agent if step.depth else None,
        step.duration and format_duration(step.duration),
    )
    return _HEADER_TEMPLATE(
        symbol=STEP_ICONS[step.kind],
        title_class="step-title mono" if is_call else "step-title",
        title=step.name if is_call else TITLES[step.kind],
        badges=[
            render_badge([render_icon("circle-alert"), "failed"], "bad") if step.error else None,
            render_badge([render_icon("flag"), "first failure"], "bad") if props.is_first_failure else None,
            render_badge("cited by the judge", "info") if props.is_cited else None,
        ],
        facts=" · ".join(fact for fact in details if fact),
        tools=props.tools and props.tools(props.index),
        click=_bind_toggle(props, "raw"),
        verb="hide" if "raw" in props.toggled else "show",
        number=props.index + 1,
    )


def _bind_toggle(props: StepProps, part: Part) -> str:
    return on_click(toggle_part, props.conversation_id, props.index, part)["data-click"]


def _render_body(step: Step, props: StepProps) -> Node:
    if step.kind in ("tool", "retrieval"):
        documents = "\n".join(passage.text for passage in step.passages)
        sections = [
            step.input
            and _render_collapsible("Query" if step.kind == "retrieval" else "Input", "input", step.input, props),
            _render_collapsible(
                format_count(len(step.passages), "document"), "text", documents, props, passages=step.passages
            )
            if step.passages
            else None,
            _render_collapsible("Output", "text", step.text, props) if step.text else None,
            None
            if step.text or step.passages or step.error or step.media
            else h.p(".hint")["The result is empty, or was not recorded."],
        ]
        return _PAYLOADS_TEMPLATE(folds=sections)
    if step.kind in ("system", "reasoning"):
        return _PAYLOADS_TEMPLATE(folds=_render_collapsible(None, "text", step.text, props, render_message))
    if step.kind == "record":
        return _render_truncated(step.full_text, props, render_payload)
    if step.text or step.media:
        return step.text and _render_truncated(step.text, props, render_message)
    return h.p(".hint")["Empty message."]


Renderer = Callable[[str, tuple[str, ...], list[str]], Node]


def _render_collapsible(
    title: str | None,
    part: Part,
    text: str,
    props: StepProps,
    render: Renderer = render_payload,
    passages: tuple[Passage, ...] = (),
) -> Node:
    is_open = props.is_open(part, text)
    content: Node
    if is_open:
        content = [_render_passage(passage, props) for passage in passages] or _render_truncated(text, props, render)
    else:
        content = _PREVIEW_TEMPLATE(text=truncate(" ".join(text[: 2 * PREVIEW_LENGTH].split()), PREVIEW_LENGTH))
    return _COLLAPSIBLE_TEMPLATE(
        classes="payload open" if is_open else "payload",
        click=_bind_toggle(props, part),
        is_open=format_aria_boolean(is_open),
        title=title or ("Hide" if is_open else "Show"),
        content=content,
    )


def _render_passage(passage: Passage, props: StepProps) -> Node:
    details = (passage.id, None if passage.score is None else f"score {passage.score:.3g}")
    return h.div(".passage")[
        h.div(".hint")[" · ".join(filter(None, details))], _render_truncated(passage.text, props, render_message)
    ]


def _render_truncated(text: str, props: StepProps, render: Renderer) -> Node:
    if len(text) <= props.limit:
        return render(text, props.terms, props.quotes)
    show_more_binding = on_click(show_more_text, props.conversation_id, props.index)
    return [
        render(text[: props.limit], props.terms, props.quotes),
        _render_truncated_match(text, props),
        render_button(
            f"Show more ({format_count(len(text) - props.limit, 'character')} left)", show_more_binding, small=True
        ),
    ]


def _render_truncated_match(text: str, props: StepProps) -> Node:
    rest = text[props.limit :].lower() if props.terms else ""
    for term in props.terms:
        if (position := rest.find(term.lower())) >= 0:
            start = props.limit + position
            return render_payload(f"… {text[max(0, start - 200) : start + 400]} …", props.terms, ())
    return None


def _render_media(media: Media, props: StepProps) -> Node:
    if not _EMBEDDED_IMAGE.match(media.url):
        location = "embedded" if media.url.startswith("data:") else truncate(media.url, 200)
        return h.p(".hint.prewrap")[
            render_icon("paperclip"), f" {media.mime_type or 'Attachment'}, not loaded: {location}"
        ]
    if "media" in props.toggled:
        return h.img(".step-image", src=media.url, alt="Image from the trace")
    return render_button(
        [render_icon("image"), "Show image"],
        on_click(toggle_part, props.conversation_id, props.index, "media"),
        small=True,
    )


def _render_pin(pin: Pin) -> Node:
    return h.div(".step-pin")[
        render_icon("pin"), pin.code and h.span(".chip")[pin.code], h.span(".prewrap", dir="auto")[pin.note]
    ]
