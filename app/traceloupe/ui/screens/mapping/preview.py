"""The live preview in the mapping dialog."""

import htpy as h
from htpy import Node

from traceloupe.formatting import format_count, truncate
from traceloupe.traces.conversation import Conversation, Step
from traceloupe.traces.mapping import get_existing_label
from traceloupe.traces.values import coerce_text, parse_embedded_json
from traceloupe.ui.components.elements import render_badge, render_icon, render_icon_button
from traceloupe.ui.components.timeline.view import get_display_redactor
from traceloupe.ui.framework.actions import action, on_click
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.mapping.draft import MAX_SAMPLED_ROWS, MappingDraft

MAX_PREVIEW_STEPS = 30
MAX_PREVIEW_CHARACTERS = 700
_STEP_TITLES = {"retrieval": "Retrieved", "record": "Not mapped"}


def render_preview(app: App, draft: MappingDraft, previews: list[Conversation]) -> Node:
    index = draft.sample_index % len(previews)
    conversation = previews[index]
    if redactor := get_display_redactor(app, conversation):
        conversation = redactor.redact_conversation(sources=False)
    omitted_count = len(conversation.steps) - MAX_PREVIEW_STEPS
    return h.section(".mapping-preview", aria_label="Preview")[
        h.div(".row")[
            h.h3(".grow")["Preview"],
            h.span(".hint")[f"{index + 1} of the first {len(previews)}"],
            render_icon_button(render_icon("chevron-left"), "Previous record", on_click(show_sample, -1)),
            render_icon_button(render_icon("chevron-right"), "Next record", on_click(show_sample, 1)),
        ],
        h.div(".mapping-steps", data_testid="mapping-preview", tabindex=0)[
            _render_mapped_values(draft, previews[index]),
            [_render_step(step) for step in conversation.steps[:MAX_PREVIEW_STEPS]],
            h.p(".hint")[f"And {format_count(omitted_count, 'more step')}."] if omitted_count > 0 else None,
            None if conversation.has_text else h.p(".muted")["No text yet."],
        ],
        h.p(".hint")[f"Only the first {format_count(len(draft.records), 'row')} are grouped here."]
        if "group_by" in draft.entered_paths and len(draft.records) >= MAX_SAMPLED_ROWS
        else None,
    ]


def _render_mapped_values(draft: MappingDraft, conversation: Conversation) -> Node:
    values = {
        "id": conversation.id if draft.entered_paths.keys() & {"id", "group_by"} else "",
        "thread": conversation.thread_id if draft.paths.get("thread") else "",
        "label": get_existing_label(conversation, draft.label_path),
    }
    badges = [render_badge(f"{name}: {truncate(value, 40)}") for name, value in values.items() if value]
    return h.div(".row")[badges] if badges else None


def _render_step(step: Step) -> Node:
    text = step.full_text
    if step.kind == "record" and type(record := parse_embedded_json(step.text)) is dict:
        text = "\n".join(f"{key}: {truncate(coerce_text(value), 120)}" for key, value in record.items())
    title = _STEP_TITLES.get(step.kind, step.kind.title())
    if step.name:
        title = step.name if step.kind == "record" else f"{title} · {step.name}"
    return h.div(class_=["mapping-step", step.kind])[
        h.div(".hint")[title],
        h.div(class_=["prewrap", step.kind == "record" and "mono"], dir="auto")[
            text[:MAX_PREVIEW_CHARACTERS], "…" if len(text) > MAX_PREVIEW_CHARACTERS else None
        ],
    ]


@action
def show_sample(app: App, offset: int) -> None:
    app.get_state(MappingDraft).sample_index += offset
