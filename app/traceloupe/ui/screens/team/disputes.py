"""Resolving disputes: each reviewer's label side by side, above the conversation."""

from functools import partial

import htpy as h
from htpy import Node

from traceloupe.coding.disputes import find_contradictions
from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.formatting import format_count
from traceloupe.review.labels import LABELS, Label, Verdict
from traceloupe.review.opinions import REVIEWER_LABELS
from traceloupe.team import adjudication
from traceloupe.ui.components.elements import (
    render_badge,
    render_button,
    render_empty_state,
    render_icon,
    render_side_list,
)
from traceloupe.ui.components.timeline.view import Annotations, render_timeline
from traceloupe.ui.framework.actions import KeyBinding, action, on_click
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import Route, build_href
from traceloupe.ui.framework.screens import Panes
from traceloupe.ui.screens.review.links import build_queue_href
from traceloupe.ui.screens.share.preview import render_label

MAX_LISTED_DISPUTES = 100


def _list_disputes(app: App) -> list[str]:
    project = app.project
    key = project[LABELS].revision, project[REVIEWER_LABELS].revision, project.conversations.revision
    return app.get_cached("disputes", key, lambda: adjudication.list_all_disputes(project))


def _get_current_id(app: App) -> str | None:
    """Return the id in the route or else the first open dispute, so that undo returns to the previous one."""
    if app.route.get_part(0) != "settle":
        return None
    disputes, labels = _list_disputes(app), app.project[LABELS]
    if app.route.get_part(1) in disputes:
        return app.route.get_part(1)
    return next((key for key in disputes if labels[key].disputed), None)


def render_disputes(app: App) -> Panes | Node:
    disputes, current = _list_disputes(app), _get_current_id(app)
    if current is None:
        text = f"You settled {format_count(len(disputes), 'disagreement')}." if disputes else "No reviewers disagree."
        back = render_button("Back to Team", href=build_href("team"), kind="primary")
        empty_state = render_empty_state(render_icon("circle-check"), "Nothing left to settle", text, back)
        return Panes(empty_state, _render_list(app, disputes, None) if disputes else None)
    label, named_labels = app.project[LABELS][current], adjudication.list_named_labels(app.project, current)
    conversation = app.get_conversation(current)
    pins = tuple(
        pin.replace(note=f"{name}: {pin.note}") for name, reviewer_label in named_labels for pin in reviewer_label.pins
    )
    main = [
        _render_header(
            app, current, label, [reviewer_label for _, reviewer_label in named_labels if reviewer_label.verdict]
        ),
        h.div(".team-sides", data_testid="sides", tabindex=0, role="group", aria_label="What each reviewer said")[
            [
                _render_reviewer_label(app, current, number, name, reviewer_label)
                for number, (name, reviewer_label) in enumerate(named_labels, 1)
            ]
        ],
        h.div(".scroll", id=f"dispute-{hash(current)}", tabindex=0, role="group", aria_label="Conversation")[
            render_timeline(app, conversation, Annotations(pins=pins)) if conversation else None
        ],
    ]
    return Panes(main, _render_list(app, disputes, current))


def _render_list(app: App, disputes: list[str], current: str | None) -> Node:
    labels, rows = app.project[LABELS], app.project.conversations.all_rows
    start = max(0, disputes.index(current) - MAX_LISTED_DISPUTES // 2) if current else 0
    items = [
        (
            h.span(".team-dispute", id="dispute-shown" if key == current else None)[
                render_icon("circle-dashed")
                if labels[key].disputed
                else h.span(".good-text")[render_icon("circle-check")],
                h.span(".visually-hidden")["Open: " if labels[key].disputed else "Settled: "],
                h.span(".truncate", dir="auto")[rows[key].title or key],
            ],
            build_href("team", "settle", key),
            key == current,
        )
        for key in disputes[start : start + MAX_LISTED_DISPUTES]
    ]
    open_count = sum(labels[key].disputed for key in disputes)
    return render_side_list(
        f"{open_count:,} to settle", items, render_button("Team", href=build_href("team"), kind="quiet")
    )


def _render_header(app: App, conversation_id: str, label: Label, graded: list[Label]) -> Node:
    topics = find_contradictions(graded, app.project[CATEGORIES].values())
    return h.div(".pane-head.team-head")[
        h.h1(".grow.truncate")[f"They differ on: {', '.join(topics)}" if topics else "Reviewers disagree"],
        None if label.disputed else render_badge(f"settled as {label.verdict}", "info"),
        render_button(["Pass", h.kbd["p"]], on_click(select_verdict, "pass")),
        render_button(["Fail, with every code", h.kbd["f"]], on_click(select_verdict, "fail")),
        render_button("Open in Review", href=build_queue_href(conversation_id), kind="quiet"),
    ]


def _render_reviewer_label(app: App, conversation_id: str, number: int, name: str, label: Label) -> Node:
    categories = app.project[CATEGORIES]
    answers = [
        f"{categories[key].name}: {'yes' if yes else 'no'}" for key, yes in label.answers.items() if key in categories
    ]
    first = [] if label.first_failure is None else [f"Step {label.first_failure + 1} went wrong first"]
    button_label = ["Take this", h.kbd[number] if number < 10 else None]
    return h.section(".team-side")[
        render_label(label, name),
        [h.p(".hint")[line] for line in (*first, *answers)],
        render_button(button_label, on_click(select_label, number), small=True, title=f"Take the label of {name}")
        if label.verdict
        else None,
    ]


@action
def select_label(app: App, number: int) -> None:
    if current := _get_current_id(app):
        named_labels = adjudication.list_named_labels(app.project, current)
        if number <= len(named_labels) and (selected := named_labels[number - 1][1]).verdict:
            _resolve_dispute(app, current, adjudication.apply_selected_label(app.project[LABELS][current], selected))


@action
def select_verdict(app: App, verdict: Verdict) -> None:
    if current := _get_current_id(app):
        all_labels = [label for _, label in adjudication.list_named_labels(app.project, current)]
        _resolve_dispute(app, current, adjudication.apply_verdict(app.project[LABELS][current], verdict, all_labels))


def _resolve_dispute(app: App, conversation_id: str, label: Label) -> None:
    adjudication.resolve_dispute(app.project, conversation_id, label, app.preferences.reviewer, app.host.now())
    disputes, labels = _list_disputes(app), app.project[LABELS]
    still_open = [key for key in disputes if labels[key].disputed]
    later = set(disputes[disputes.index(conversation_id) :])
    next_id = next((key for key in still_open if key in later), None)
    _navigate_to(app, next_id if next_id and next_id != still_open[0] else None)


def _move_by(app: App, offset: int) -> None:
    if app.route.get_part(0) == "settle" and (disputes := _list_disputes(app)):
        index = disputes.index(current) if (current := _get_current_id(app)) else len(disputes)
        if 0 <= index + offset < len(disputes):
            _navigate_to(app, disputes[index + offset])


def _navigate_to(app: App, conversation_id: str | None) -> None:
    app.set_route(Route("team", ("settle", *filter(None, [conversation_id]))), replace=True)
    app.scroll_into_view("dispute-shown")


KEYS = (
    *(
        KeyBinding([str(n)], "Settling: take that reviewer's label", partial(select_label, number=n))
        for n in range(1, 10)
    ),
    KeyBinding(["p"], "Settling: pass", partial(select_verdict, verdict="pass")),
    KeyBinding(["f"], "Settling: fail, with every reviewer's codes", partial(select_verdict, verdict="fail")),
    KeyBinding(["j"], "Settling: next", partial(_move_by, offset=1)),
    KeyBinding(["k"], "Settling: previous", partial(_move_by, offset=-1)),
)
