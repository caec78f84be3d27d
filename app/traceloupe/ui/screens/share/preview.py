"""The preview of a share, for both the sender and the recipient."""

from dataclasses import dataclass

import htpy as h
from htpy import Node
from msgspec.structs import replace

from traceloupe.coding.taxonomy import Category
from traceloupe.exchange.share.document import Share, ShareItem
from traceloupe.formatting import format_count, format_percent, truncate
from traceloupe.judges.judge import Judge
from traceloupe.review.editing import EMPTY_LABEL
from traceloupe.review.labels import Label
from traceloupe.ui.components.elements import (
    Colour,
    render_badge,
    render_code_block,
    render_collapsible,
    render_icon,
    render_icon_button,
    render_table,
)
from traceloupe.ui.components.timeline.view import Annotations, render_timeline
from traceloupe.ui.framework.actions import action, on_click
from traceloupe.ui.framework.app import App


@dataclass
class PreviewState:
    """The index of the visible conversation."""

    index: int = 0


def describe_contents(share: Share) -> str:
    counts = (
        (len(share.items), "conversation", None),
        (sum(item.label is not None for item in share.items), "label", None),
        (len(share.categories), "failure category", "failure categories"),
        (len(share.judges), "judge", None),
    )
    *rest, last = [format_count(*count) for count in counts if count[0]] or ["nothing"]
    return f"{', '.join(rest)} and {last}" if rest else last


def render_preview(app: App, share: Share) -> Node:
    judges = {judge.category.id: judge for judge in share.judges}
    categories_by_id = {judge.category.id: judge.category for judge in share.judges} | {
        category.id: category for category in share.categories
    }
    categories = [render_category(category, judges.get(key)) for key, category in categories_by_id.items()]
    if not share.items:
        return h.div(".share-preview", data_testid="share-preview")[categories]
    index = app.get_state(PreviewState).index % len(share.items)
    return h.div(".share-preview", data_testid="share-preview")[
        _render_pager(index, len(share.items)) if len(share.items) > 1 else None,
        _render_item(app, share.items[index]),
        render_collapsible(format_count(len(categories), "failure category", "failure categories"), categories)
        if categories
        else None,
    ]


def _render_pager(index: int, total: int) -> Node:
    return h.div(".row")[
        h.strong(".grow")[f"Conversation {index + 1:,} of {total:,}"],
        render_icon_button(render_icon("chevron-left"), "Previous conversation", on_click(move_preview, -1)),
        render_icon_button(render_icon("chevron-right"), "Next conversation", on_click(move_preview, 1)),
    ]


@action
def move_preview(app: App, offset: int) -> None:
    app.get_state(PreviewState).index += offset


def _render_item(app: App, item: ShareItem) -> Node:
    conversation, label = item.conversation, item.label or EMPTY_LABEL
    fields = {"Id": conversation.id, "Source file": conversation.file, "Model": conversation.model}
    fields |= {"Agent": conversation.agent, "Thread": conversation.thread_id, "Split": item.split}
    lines = [
        [h.span(".muted")[name], h.span(".prewrap", dir="auto")[truncate(str(value), 5000)]]
        for name, value in (*fields.items(), *conversation.metadata.items())
        if value not in (None, "")
    ]
    if app.dialog:
        # The original is rendered behind the dialog, and collapsed state is keyed by conversation id.
        conversation = replace(conversation, id=f"shared:{conversation.id}")
    return [
        h.div(".share-label")[render_label(label, label.reviewer)] if item.label else None,
        render_timeline(
            app, conversation, Annotations(pins=label.pins, first_failure=label.first_failure, skip_redaction=True)
        ),
        render_collapsible("Details", render_table(["Field", "Value"], lines)),
    ]


def render_label(label: Label, name: Node) -> Node:
    colour: Colour = "good" if label.verdict == "pass" else "bad" if label.verdict else "plain"
    return h.div(".stack.tight")[
        h.div(".row")[
            name and h.strong(".truncate", dir="auto")[name],
            render_badge((label.verdict or "no verdict").capitalize(), colour),
            render_badge("disputed", "warn") if label.disputed else None,
            h.span(".hint")["fully coded"] if label.fully_coded and label.verdict == "fail" else None,
        ],
        label.comment and h.p(".prewrap", dir="auto")[label.comment],
        render_code_chips(label.codes),
    ]


def render_code_chips(codes: tuple[str, ...]) -> Node:
    return h.div(".chips")[[h.span(".chip")[h.span(".truncate")[code]] for code in codes]] if codes else None


def render_category(category: Category, judge: Judge | None = None) -> Node:
    return h.div(".share-category.stack.tight")[
        h.h2(dir="auto")[category.name],
        category.description and h.p(".muted", dir="auto")[category.description],
        render_code_chips(category.codes),
        judge and _render_judge(judge),
    ]


def _render_judge(judge: Judge) -> Node:
    validation_summary = "not validated"
    if (score := judge.held_out) and (tpr := score.counts.tpr) and (tnr := score.counts.tnr):
        validation_summary = (
            f"caught {format_percent(tpr.value)} of failures "
            f"and passed {format_percent(tnr.value)} of the rest for the sender"
        )
    if judge.check:
        return h.p(".hint")[f"Code check, {validation_summary}. It flags a conversation when {judge.check.describe()}."]
    return render_collapsible(
        f"Judge for {judge.model or 'any model'}, {validation_summary}",
        render_code_block(f"{judge.system}\n\n{judge.question}"),
    )
