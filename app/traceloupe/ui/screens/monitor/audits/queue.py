"""An audit's queue of yes/no questions. It shows no verdict, label, stratum or metadata."""

from dataclasses import dataclass
from functools import partial

import htpy as h
from htpy import Node

from traceloupe.audits.audit import Audit
from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.errors import InputError
from traceloupe.formatting import format_count
from traceloupe.services.audits.parts import is_part
from traceloupe.services.audits.projects import set_answer
from traceloupe.services.audits.questions import Question, list_questions
from traceloupe.ui.components.elements import (
    ButtonKind,
    format_aria_boolean,
    render_button,
    render_callout,
    render_empty_state,
    render_icon,
    render_page_layout,
)
from traceloupe.ui.components.runs.runtime import PageRuntime
from traceloupe.ui.components.timeline.view import Annotations, cache_timeline, render_timeline
from traceloupe.ui.framework.actions import KeyBinding, action, on_click
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import build_href
from traceloupe.ui.framework.screens import Panes
from traceloupe.ui.screens.monitor.audits import progress
from traceloupe.ui.screens.monitor.audits.planning import extend_audit
from traceloupe.ui.screens.monitor.audits.state import (
    build_audit_route,
    get_audit_revision,
    get_open_audit,
    get_summaries,
)
from traceloupe.ui.screens.monitor.audits.team import download_audit
from traceloupe.ui.screens.project.file_import import render_load_button

ANSWER_BUTTONS = (("Yes", "y", True), ("No", "n", False), ("Skip", "s", None))


@dataclass(frozen=True)
class _Queue:
    audit: Audit
    reviewer: str
    questions: list[Question]
    first_pending_index: int
    """The length of `questions` if none is pending."""
    index: int

    @property
    def current(self) -> Question | None:
        return self.questions[self.index] if self.index < len(self.questions) else None

    @property
    def skipped_indexes(self) -> list[int]:
        return [index for index, question in enumerate(self.questions) if question.is_skipped]

    def build_href(self, **query: str) -> str:
        return build_audit_route(self.audit.id, reviewer=self.reviewer, **query).fragment


def _get_queue(app: App) -> _Queue | None:
    if (audit := get_open_audit(app)) is None:
        return None
    reviewer = audit.items[0].reviewer if is_part(audit) and audit.items else app.route.query.get("reviewer", "")
    requested = app.route.query.get("question", "")
    questions = app.get_cached(
        "audit questions",
        (audit.id, reviewer, get_audit_revision(app)),
        lambda: list_questions(app.project, audit, reviewer),
    )
    pending_index = next((index for index, question in enumerate(questions) if question.is_pending), len(questions))
    # The default is the first pending question, so undo returns to the previous one.
    index = min(int(requested), len(questions)) if requested.isdecimal() else pending_index
    return _Queue(audit, reviewer, questions, pending_index, index)


def render_queue(app: App) -> Panes | Node:
    if (queue := _get_queue(app)) is None:
        back = render_button("Back to Monitor", href=build_href("monitor"), kind="primary")
        return render_empty_state(
            render_icon("circle-help"), "No such audit", "It was deleted or undone. Shift+Z redoes.", back
        )
    if (question := queue.current) is None:
        return _render_completion(app, queue)
    category_count = len(queue.audit.judges)
    header = h.div(".pane-head")[
        render_button([render_icon("arrow-left"), "Monitor"], href=_build_monitor_href(queue), kind="quiet")
        if not is_part(queue.audit)
        else None,
        h.strong[f"Conversation {queue.index // category_count + 1:,} of {len(queue.questions) // category_count:,}"],
        h.span(".muted.truncate.grow")[
            f"· {queue.reviewer}’s part" if queue.reviewer else None, " · Shuffled, with the judge’s verdict hidden"
        ],
    ]
    return Panes([header, _render_conversation(app, queue, question)], aside=_render_aside(app, queue, question))


def _build_monitor_href(queue: _Queue) -> str:
    return build_href("monitor", queue.audit.categories[0].id)


def _render_conversation(app: App, queue: _Queue, question: Question) -> Node:
    if question.conversation_id not in app.project.conversations.all_rows:
        text = "An audit file holds no conversations. Load the same trace export, then come back to Monitor."
        return render_empty_state(render_icon("file-x"), "This conversation is not loaded", text, render_load_button())
    conversation = app.get_conversation(question.conversation_id)
    for upcoming in queue.questions[queue.index + len(queue.audit.judges) :][:1]:
        if next_conversation := app.get_conversation(upcoming.conversation_id):
            prefetch = partial(cache_timeline, app, next_conversation, Annotations())
            app.get_cached_async("audit prefetch", next_conversation.id, prefetch)
    element_id = f"audit-{hash(question.conversation_id)}"
    # Focus lets the arrow keys and the space bar scroll the conversation, instead of repeating the last click.
    app.get_cached("audit focus", (app.list_revision, element_id, queue.index), lambda: app.focus(element_id))
    return h.div(".scroll.audit-conversation", id=element_id, tabindex=0, role="group", aria_label="Conversation")[
        render_timeline(app, conversation) if conversation else None
    ]


def _render_aside(app: App, queue: _Queue, question: Question) -> Node:
    pending_count, category_count = sum(other.is_pending for other in queue.questions), len(queue.audit.judges)
    buttons = [
        render_button(
            [text, h.kbd[key]],
            on_click(submit_answer, present),
            aria_pressed=format_aria_boolean(not question.is_pending and question.present is present),
        )
        for text, key, present in ANSWER_BUTTONS
    ]
    return h.div(".settle.stack.scroll", data_testid="audit-queue", data_left=pending_count)[
        h.progress(max=len(queue.questions), value=len(queue.questions) - pending_count, aria_label="Answered"),
        h.div(".stack.tight")[
            h.p(".hint")[f"Question {queue.index % category_count + 1} of {category_count} on this conversation"]
            if category_count > 1
            else None,
            h.h1(dir="auto")[f"Does this show “{question.category.name}”?"],
            question.category.description and h.p(".muted", dir="auto")[question.category.description],
        ],
        h.div(".row.settle-answers.audit-answers")[buttons],
        h.p(".hint")[
            h.kbd["k"],
            " back  ",
            h.kbd["j"],
            " forward  ",
            h.kbd["z"],
            " undo",
            h.br,
            "A skip widens the range.",
        ],
        h.hr,
        _render_progress(app, queue),
        _render_download_button(queue.audit, "plain") if is_part(queue.audit) else None,
    ]


def _render_download_button(audit: Audit, kind: ButtonKind) -> Node:
    return render_button(
        [render_icon("download"), "Download my answers"], on_click(download_audit, audit.id), kind=kind
    )


def _render_skipped_link(queue: _Queue) -> Node:
    if not (indexes := queue.skipped_indexes):
        return None
    return h.a(href=queue.build_href(question=str(indexes[0]), only="skipped"))[
        f"Go back to {format_count(len(indexes), 'skipped question')}"
    ]


def _render_progress(app: App, queue: _Queue) -> Node:
    if is_part(queue.audit):  # A part has no weights, so it gives no rate.
        return _render_skipped_link(queue)
    summaries = get_summaries(app, queue.audit)
    summary = progress.select_least_precise(summaries)
    is_reached = summary.required_count == 0 and not progress.is_preliminary(summary)
    forecast = progress.describe_forecast(summary)
    if len(queue.audit.reviewers) > 1 and queue.reviewer and not is_reached:
        forecast += " That is for all reviewers together."
    return [
        [progress.render_interval(other, with_name=len(summaries) > 1) for other in summaries],
        h.div(data_testid="audit-remaining")[
            render_callout(
                [
                    forecast,
                    [" You can stop here. ", h.a(href=_build_monitor_href(queue))["See the rate"]]
                    if queue.current
                    else None,
                ],
                "good",
            )
            if is_reached
            else h.p[forecast]
        ],
        _render_skipped_link(queue),
        progress.render_chart(app, queue.audit, summary),
    ]


def _render_completion(app: App, queue: _Queue) -> Node:
    audit = queue.audit
    # A reviewer's project has only the imported audit, and none of its categories.
    is_assignee = is_part(audit) or (queue.reviewer and not app.project[CATEGORIES])
    answered_count = sum(question.present is not None for question in queue.questions)
    download = _render_download_button(audit, "primary" if is_assignee else "plain")
    summaries = get_summaries(app, audit)
    can_extend = len(audit.items) < audit.frame_size and not is_assignee
    is_short = can_extend and any(summary.required_count and not summary.pending_count for summary in summaries)
    title = "The sample is read, but the range is still wide" if is_short else "The audit is done"
    return render_page_layout(
        f"{queue.reviewer}’s part is done" if queue.reviewer else title,
        h.div(class_=["audit-result", not is_part(audit) and "card"], data_testid="audit-result")[
            _render_progress(app, queue)
        ],
        subtitle=f"{format_count(answered_count, 'question')} answered."
        + " Send your answers to whoever split the audit." * bool(is_assignee),
        actions=[
            download if queue.reviewer else None,
            render_button("Read more", on_click(extend_audit, audit.id), kind="primary" if is_short else "plain")
            if can_extend
            else None,
            None
            if is_assignee
            else render_button(
                "See the rate", href=_build_monitor_href(queue), kind="plain" if is_short else "primary"
            ),
        ],
    )


@action
def submit_answer(app: App, present: bool | None) -> None:
    if (queue := _get_queue(app)) is None or (question := queue.current) is None:
        return
    if present is not None and question.conversation_id not in app.project.conversations.all_rows:
        raise InputError("This conversation is not loaded. Load its trace export, or skip it.")
    reviewer = queue.reviewer or app.preferences.reviewer
    set_answer(
        PageRuntime(app), app.project, queue.audit, question.conversation_id, question.category.id, present, reviewer
    )
    later_skipped = [index for index in queue.skipped_indexes if index > queue.index]
    if app.route.query.get("only") == "skipped" and later_skipped:
        _navigate_to(app, queue, question=str(later_skipped[0]), only="skipped")
    else:
        _navigate_to(app, queue)


def move_by(app: App, offset: int) -> None:
    """Move among the answered questions. Passing over a pending one would let the reviewer select the sample."""
    if (queue := _get_queue(app)) and 0 <= (index := queue.index + offset) <= queue.first_pending_index:
        _navigate_to(app, queue, question=str(index) if index < queue.first_pending_index else "")


def _navigate_to(app: App, queue: _Queue, **query: str) -> None:
    app.set_route(build_audit_route(queue.audit.id, reviewer=queue.reviewer, **query), replace=True)


ANSWER_KEYS = (
    KeyBinding(["y"], "Audit: the failure is there", partial(submit_answer, present=True)),
    KeyBinding(["n"], "Audit: it is not", partial(submit_answer, present=False)),
    KeyBinding(["s"], "Audit: skip, since I cannot tell", partial(submit_answer, present=None)),
)
