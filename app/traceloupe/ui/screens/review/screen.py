"""Review: three panes and their keys."""

from dataclasses import dataclass
from functools import partial

import htpy as h
from htpy import Node

from traceloupe.ui.components.elements import render_button, render_empty_state, render_icon
from traceloupe.ui.framework.actions import KeyBinding, find_action
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.screens import Panes, Screen
from traceloupe.ui.screens.review import conversation_pane, grading, navigation
from traceloupe.ui.screens.review.feedback_pane import render_feedback_pane
from traceloupe.ui.screens.review.prefetch import prepare_for_import, schedule_prefetch
from traceloupe.ui.screens.review.queue_pane import render_queue_pane
from traceloupe.ui.screens.review.welcome import render_welcome


@dataclass
class _ScreenState:
    location: tuple[object, str | None, int | None] | None = None
    has_preloaded: bool = False


def render_screen(app: App) -> Panes | Node:
    if not app.project.conversations.rows:
        return _render_empty_project(app)
    queue, conversation_id = navigation.get_queue(app), navigation.get_current_id(app)
    side = render_queue_pane(app, queue, conversation_id)
    if conversation_id is None:
        clear_button = render_button("Clear filters", href="#/review")
        return Panes(
            render_empty_state(
                render_icon("search-x"), "Nothing matches", "No conversation passes these filters.", clear_button
            ),
            side,
        )
    if (conversation := app.get_conversation(conversation_id)) is None:
        return Panes(h.div(".empty")[h.div(".spinner")], side, render_feedback_pane(app, conversation_id))
    _scroll_to_current(app, queue, conversation_id)
    return Panes(
        conversation_pane.render_conversation_pane(app, conversation), side, render_feedback_pane(app, conversation_id)
    )


def _render_empty_project(app: App) -> Node:
    state = app.get_state(_ScreenState)
    if not state.has_preloaded:
        state.has_preloaded = True
        prepare_for_import(app)
    return h.div(".empty")[h.div(".spinner")] if app.jobs else render_welcome(app)


def _scroll_to_current(app: App, queue: navigation.Queue, conversation_id: str) -> None:
    """Scroll the current row and step into view if they changed since the last render, and schedule the prefetch."""
    state, step = app.get_state(_ScreenState), navigation.get_current_step(app)
    location = (queue.filter, app.list_revision), conversation_id, step
    position = queue.find_index(conversation_id)
    if position is not None:
        schedule_prefetch(app, queue, position)
    if state.location == location:
        return
    state.location = location
    if step is not None:
        app.get_state(conversation_pane.ConversationPaneState).view = "chat"
        app.scroll_into_view(f"step-{step}")
    if position is not None:
        app.scroll_into_view(f"row-{position}")


SCREEN = Screen(
    render_screen,
    [
        KeyBinding(["j"], "Next conversation", partial(navigation.move_in_queue, offset=1)),
        KeyBinding(["k"], "Previous conversation", partial(navigation.move_in_queue, offset=-1)),
        KeyBinding(["n"], "Next unreviewed", navigation.show_next_unreviewed),
        KeyBinding(["p"], "Pass", partial(grading.set_verdict, verdict="pass")),
        KeyBinding(["f"], "Fail", partial(grading.set_verdict, verdict="fail")),
        KeyBinding(["u"], "Clear the verdict", partial(grading.set_verdict, verdict=None)),
        KeyBinding(["d"], "Defer", grading.toggle_deferred),
        KeyBinding(["/"], "Write the comment", lambda app: app.focus("comment")),
        KeyBinding(["c"], "Add a code", lambda app: app.focus("code")),
        *(
            KeyBinding([str(n)], "Add or remove a frequent code", partial(grading.toggle_numbered_code, number=n))
            for n in range(1, 10)
        ),
        KeyBinding(
            ["Shift+c"],
            "Fully coded",
            lambda app: grading.set_fully_coded(app, not grading.get_current_label(app).fully_coded),
        ),
        KeyBinding(["]"], "Next step", partial(navigation.move_step, offset=1)),
        KeyBinding(["["], "Previous step, or the last", partial(navigation.move_step, offset=-1)),
        KeyBinding(["Shift+j"], "Next message", partial(navigation.move_step, offset=1, messages_only=True)),
        KeyBinding(["Shift+k"], "Previous message", partial(navigation.move_step, offset=-1, messages_only=True)),
        KeyBinding(["x"], "Mark the first step that went wrong", partial(grading.mark_first_failure, step=None)),
        KeyBinding(["a"], "Pin a note to the step or selection", partial(grading.pin_note, step=None)),
        KeyBinding(
            ["o"], "Unfold the step, or all steps", lambda app: conversation_pane.toggle_parts(app, "input", "text")
        ),
        KeyBinding(["Shift+o"], "Show raw", lambda app: conversation_pane.toggle_parts(app, "raw")),
        KeyBinding(["v"], "Chat, spans or details", conversation_pane.select_next_view),
        KeyBinding(["y"], "Copy as Markdown", conversation_pane.copy_markdown),
        KeyBinding(["s"], "Search", lambda app: app.focus("search")),
        KeyBinding(["Shift+n"], "Next step with a match", conversation_pane.show_next_match),
        KeyBinding(["Shift+f"], "Filter", lambda app: find_action("screens.review.filters:show_filters")(app)),
        KeyBinding(["Shift+s"], "Draw a sample", lambda app: find_action("screens.review.samples:show_samples")(app)),
        KeyBinding(["m"], "More like this one", lambda app: find_action("screens.review.samples:find_similar")(app)),
    ],
)
