"""The yes/no pass: one question, asked of each conversation that is unknown for a category."""

from dataclasses import dataclass

import htpy as h
from htpy import Node

from traceloupe.coding import editing
from traceloupe.coding.redaction import join_notes
from traceloupe.coding.taxonomy import CATEGORIES, Category, get_category_label
from traceloupe.formatting import format_count
from traceloupe.review.labels import LABELS, Label
from traceloupe.ui.components.elements import format_aria_boolean, render_button, render_empty_state, render_icon
from traceloupe.ui.framework.actions import KeyBinding, action, on_click
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import Route, build_href
from traceloupe.ui.framework.screens import Panes
from traceloupe.ui.screens.review.links import build_queue_href


@dataclass(frozen=True)
class QuestionQueue:
    category: Category
    questions: list[str]
    """Ids of unknown and of already answered conversations, so that the user can go back."""
    unanswered: list[str]
    disputed_count: int
    current: str | None


def _build_queue(app: App) -> QuestionQueue | None:
    project = app.project
    if app.route.get_part(0) != "settle" or (category := project[CATEGORIES].get(app.route.get_part(1))) is None:
        return None
    rows = project.conversations.rows
    questions, unanswered, disputed_count = [], [], 0
    for conversation_id, label in project[LABELS].items():
        if label.verdict is None or conversation_id not in rows or not rows[conversation_id].has_text:
            continue
        if label.disputed:
            disputed_count += 1
        elif category.id in label.answers:
            if not any(code in category.codes for code in label.codes):
                questions.append(conversation_id)
        elif label.verdict == "fail" and get_category_label(label, category) is None:
            questions.append(conversation_id)
            unanswered.append(conversation_id)
    # The default is the first unanswered conversation, so undo returns to the previous question.
    current = app.route.get_part(2) if app.route.get_part(2) in questions else next(iter(unanswered), None)
    return QuestionQueue(category, questions, unanswered, disputed_count, current)


def render_questions(app: App) -> Panes | Node:
    from traceloupe.ui.components.timeline.view import (  # The rest of the screen opens without it.
        Annotations,
        render_timeline,
    )

    back = render_button("Back to the categories", href=build_href("analyze"), kind="primary")
    if (queue := _build_queue(app)) is None:
        return render_empty_state(
            render_icon("circle-help"), "No such category", "It may have been deleted or merged.", back
        )
    if queue.current is None:
        text = f"You have answered for {format_count(len(queue.questions), 'conversation')}."
        if queue.disputed_count:
            text += (
                f" Reviewers still disagree on {queue.disputed_count:,}, "
                f"which count as unknown until settled under Team."
            )
        return render_empty_state(render_icon("circle-check"), f"“{queue.category.name}” is settled", text, back)
    label = app.project[LABELS][queue.current]
    conversation = app.get_conversation(queue.current)
    if conversation and label.first_failure is not None:
        app.get_cached(
            "settle place",
            (app.list_revision, queue.current),
            lambda: app.scroll_into_view(f"step-{label.first_failure}"),
        )
    conversation_pane = h.div(
        ".scroll", id=f"settle-{hash(queue.current)}", tabindex=0, role="group", aria_label="Conversation"
    )[
        render_timeline(
            app,
            conversation,
            Annotations(pins=label.pins, first_failure=label.first_failure, current=label.first_failure),
        )
        if conversation
        else None
    ]
    header = h.div(".pane-head")[
        render_button([render_icon("arrow-left"), "Analyze fails"], href=build_href("analyze"), kind="quiet"),
        h.span(".grow"),
        render_button("Open in Review", href=build_queue_href(queue.current), kind="quiet"),
    ]
    return Panes([header, conversation_pane], aside=_render_question(queue, queue.current, label))


def _render_question(queue: QuestionQueue, conversation_id: str, label: Label) -> Node:
    current_answer, total = label.answers.get(queue.category.id), len(queue.questions)
    note = join_notes(label)
    return h.div(".settle.stack.scroll", data_testid="settle", data_left=len(queue.unanswered))[
        h.div[
            h.p(".hint")[
                f"{queue.questions.index(conversation_id) + 1:,} of {total:,} · {len(queue.unanswered):,} to answer"
            ],
            h.progress(max=total, value=total - len(queue.unanswered), aria_label="Answered"),
        ],
        h.h1[f"Does this show “{queue.category.name}”?"],
        queue.category.description and h.p(".muted", dir="auto")[queue.category.description],
        h.div(".row.settle-answers")[
            render_button(
                ["Yes", h.kbd["y"]],
                on_click(submit_answer, True),
                aria_pressed=format_aria_boolean(current_answer is True),
            ),
            render_button(
                ["No", h.kbd["n"]],
                on_click(submit_answer, False),
                aria_pressed=format_aria_boolean(current_answer is False),
            ),
        ],
        h.p(".hint")[h.kbd["j"], " skip  ", h.kbd["k"], " back  ", h.kbd["z"], " undo"],
        note and h.div[h.div(".field-label")["Notes"], h.p(".prewrap", dir="auto")[note]],
        h.div(".chips")[[h.span(".chip")[h.span(".truncate")[code]] for code in label.codes]],
    ]


@action
def submit_answer(app: App, present: bool) -> None:
    if (queue := _build_queue(app)) and queue.current:
        editing.set_category_answer(app.project, queue.current, queue.category, present)
        remaining = [conversation_id for conversation_id in queue.unanswered if conversation_id != queue.current]
        later = set(queue.questions[queue.questions.index(queue.current) :])
        next_id = next((conversation_id for conversation_id in remaining if conversation_id in later), None)
        _navigate_to(app, queue, next_id if remaining and next_id != remaining[0] else None)


def _move_by(app: App, offset: int) -> None:
    if (queue := _build_queue(app)) and queue.questions:
        index = queue.questions.index(queue.current) if queue.current else len(queue.questions)
        if 0 <= index + offset < len(queue.questions):
            _navigate_to(app, queue, queue.questions[index + offset])


def _navigate_to(app: App, queue: QuestionQueue, conversation_id: str | None) -> None:
    app.set_route(Route("analyze", ("settle", queue.category.id, *filter(None, [conversation_id]))), replace=True)


KEYS = (
    KeyBinding(["y"], "Yes/no pass: the failure is there", lambda app: submit_answer(app, True)),
    KeyBinding(["n"], "Yes/no pass: it is not", lambda app: submit_answer(app, False)),
    KeyBinding(["j"], "Yes/no pass: skip", lambda app: _move_by(app, 1)),
    KeyBinding(["k"], "Yes/no pass: back", lambda app: _move_by(app, -1)),
)
