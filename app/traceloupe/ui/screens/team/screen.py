"""The Team screen: review rounds, returned labels and agreement between reviewers."""

import htpy as h
from htpy import Node

from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.formatting import format_count
from traceloupe.review.counts import get_label_counts
from traceloupe.review.labels import LABELS
from traceloupe.review.opinions import REVIEWER_LABELS
from traceloupe.team.adjudication import list_open_disputes
from traceloupe.team.rounds import ASSIGNMENT, ROUNDS
from traceloupe.ui.components.elements import (
    render_button,
    render_callout,
    render_card,
    render_empty_state,
    render_icon,
    render_numbered_steps,
    render_page_layout,
)
from traceloupe.ui.components.markup import render_to_markup
from traceloupe.ui.framework.actions import KeyBinding, action, on_change, on_click
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import build_href
from traceloupe.ui.framework.screens import Panes, Screen
from traceloupe.ui.screens.project.file_import import render_load_prompt
from traceloupe.ui.screens.team import disputes
from traceloupe.ui.screens.team.agreement import render_agreement_card
from traceloupe.ui.screens.team.returned_labels import render_assignment_card, render_merge_button, render_return_card
from traceloupe.ui.screens.team.rounds import render_round_card, show_round_dialog

STEPS = (
    ("Split a queue", "Each reviewer gets a redacted packet with no labels in it. Some conversations go to two."),
    ("They grade on their own", "A packet opens in any browser, with no account. They send back one small file."),
    ("Merge and settle", "See how far they agree, and decide where they differ. Only agreed labels are ground truth."),
)


def render_screen(app: App) -> Panes | Node:
    project = app.project
    if app.route.get_part(0) == "settle":
        return disputes.render_disputes(app)
    if not project.conversations.rows:
        text = "Load traces to split them among reviewers. If you were sent a packet, drop it on this page."
        return render_empty_state(render_icon("users"), "Review as a team", text, render_load_prompt(app))
    tables = project[LABELS], project[REVIEWER_LABELS], project[CATEGORIES], project[ROUNDS], project[ASSIGNMENT]
    key = [table.revision for table in tables], project.conversations.revision, app.preferences.reviewer
    return app.get_cached("team", key, lambda: render_to_markup(_render_overview(app)))


def _render_overview(app: App) -> Node:
    project = app.project
    if project[ASSIGNMENT]:
        return render_page_layout(
            "Team", _render_dispute_notice(app), render_assignment_card(app), render_agreement_card(app)
        )
    rounds = [render_round_card(app, round_, number) for number, round_ in enumerate(project[ROUNDS].values(), 1)]
    name = h.input(
        on_change(set_reviewer_name), id="reviewer", value=app.preferences.reviewer, autocomplete="name", dir="auto"
    )
    return render_page_layout(
        "Team",
        _render_dispute_notice(app),
        render_agreement_card(app),
        rounds[::-1]
        or (None if project[REVIEWER_LABELS] else render_card("How it works", render_numbered_steps(STEPS))),
        render_return_card() if get_label_counts(project).reviewed_count and not rounds else None,
        subtitle="Share the reading, with no server between you.",
        actions=[
            h.label(".row")[h.span(".muted")["Your name"], name],
            render_merge_button(),
            render_button(
                [render_icon("split"), "Split a queue"],
                on_click(show_round_dialog),
                kind="plain" if rounds else "primary",
            ),
        ],
    )


def _render_dispute_notice(app: App) -> Node:
    if not (count := len(list_open_disputes(app.project))):
        return None
    text = h.span(".grow")[
        h.strong[f"Reviewers disagree on {format_count(count, 'conversation')}. "],
        "Until you settle one, it counts as unknown in rates and validates no judge.",
    ]
    settle_button = render_button(
        ["Settle", h.kbd(aria_hidden="true")["s"]], href=build_href("team", "settle"), kind="primary", small=True
    )
    return render_callout(h.div(".notice-row", data_testid="disputes", data_count=count)[text, settle_button], "warn")


@action
def set_reviewer_name(app: App, name: str) -> None:
    app.preferences = app.preferences.replace(reviewer=" ".join(name.split()))


SCREEN = Screen(
    render_screen,
    [KeyBinding(["s"], "Settle disagreements", lambda app: app.navigate("team", "settle")), *disputes.KEYS],
)
