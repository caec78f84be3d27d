"""Splitting a queue among reviewers, and sending each round's assignments."""

from dataclasses import dataclass

import htpy as h
from htpy import Node

from traceloupe.errors import InputError
from traceloupe.formatting import format_count, format_datetime
from traceloupe.reports.charts import render_bar
from traceloupe.review.counts import get_label_counts
from traceloupe.review.labels import SamplingMethod
from traceloupe.review.queue import SELECTIONS, Filter
from traceloupe.team.agreement import OWN_REVIEWER_KEY
from traceloupe.team.rounds import ROUNDS, Round, count_graded, count_overlap, parse_reviewer_names
from traceloupe.ui.components.dialogs import confirm, render_dialog_buttons
from traceloupe.ui.components.elements import (
    render_button,
    render_callout,
    render_card,
    render_checkbox,
    render_field,
    render_icon,
    render_icon_button,
    render_select,
    render_table,
)
from traceloupe.ui.framework.actions import Form, action, on_change, on_click, on_input, on_submit, on_toggle
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.review.links import open_queue
from traceloupe.ui.screens.review.navigation import Queue

DEFAULT_SIZE = 100
MIN_OVERLAP_COUNT = 20
"""With fewer, kappa's interval spans most of its scale."""


@dataclass(frozen=True)
class Source:
    name: str
    ids: list[str]
    picked_by: SamplingMethod


@dataclass
class RoundForm:
    sources: dict[str, Source] | None = None
    source: str = ""
    names: str = ""
    size: str = str(DEFAULT_SIZE)
    overlap: str = "30"
    with_me: bool = False


def _list_sources(app: App) -> dict[str, Source]:
    project, queue = app.project, app.get_state(Queue)
    rows, counts = project.conversations.rows, get_label_counts(project)
    graded = counts.passed | counts.failed
    sources = {}
    if queue.key and queue.filter != Filter():
        picked_by = queue.filter.get_sampling_method(project)
        sources["queue"] = Source("The queue as it is filtered", queue.ids, picked_by)
    sources["to do"] = Source("Not yet reviewed", [key for key in rows if key not in graded], "random")
    sources["all"] = Source("All conversations", list(rows), "random")
    # These keep their original sampling method.
    sources["graded"] = Source("Already graded, for a second opinion", [key for key in rows if key in graded], "filter")
    for key, selection in reversed(list(project[SELECTIONS].items())):
        sources[f"list {key}"] = Source(selection.name, list(selection.ids), selection.picked_by)
    return {
        key: Source(source.name, ids_with_text, source.picked_by)
        for key, source in sources.items()
        if (
            ids_with_text := [
                conversation_id
                for conversation_id in source.ids
                if conversation_id in rows and rows[conversation_id].has_text
            ]
        )
    }


@action
def show_round_dialog(app: App) -> None:
    round_form = app.get_state(RoundForm)
    round_form.sources = _list_sources(app)
    if not round_form.sources:
        raise InputError("There is no conversation with text to split. Load some traces first.")
    round_form.source = next(iter(round_form.sources))
    app.show_dialog("Split a queue", _render_dialog)


def _render_dialog(app: App) -> Node:
    round_form = app.get_state(RoundForm)
    sources = {key: f"{source.name} ({len(source.ids):,})" for key, source in (round_form.sources or {}).items()}

    def render_number_input(name: str, value: str, low: int, high: int | None = None) -> Node:
        return h.input(
            on_input(set_form_field, name), type="number", name=name, value=value, min=low, max=high, required=True
        )

    names = h.input(
        on_input(set_form_field, "names"),
        name="names",
        value=round_form.names,
        placeholder="Ana, Ben",
        autocomplete="off",
        dir="auto",
    )
    return h.form(".stack", on_submit(submit_round))[
        render_field("Reviewers", names, "Their names, with commas between them."),
        render_checkbox("I review too", round_form.with_me, on_toggle(set_with_me)),
        render_field(
            "Conversations",
            render_select(sources, round_form.source, on_change(set_form_field, "source"), name="source"),
        ),
        h.div(".row.team-numbers")[
            render_field("At most", render_number_input("size", round_form.size, 1), "Drawn at random."),
            render_field(
                "Overlap, %",
                render_number_input("overlap", round_form.overlap, 0, 100),
                "Read by two, to measure agreement.",
            ),
        ],
        _render_workload(app, round_form),
        render_dialog_buttons(render_button("Split", kind="primary", type="submit", id="dialog-submit")),
    ]


@action
def set_form_field(app: App, value: str, name: str) -> None:
    setattr(app.get_state(RoundForm), name, value)


@action
def set_with_me(app: App, value: bool) -> None:
    app.get_state(RoundForm).with_me = value


def _parse_form(app: App, round_form: RoundForm) -> tuple[Source, list[str], int, float]:
    """Return the source, the reviewers, the conversation count and the overlap fraction.

    Raises InputError if invalid.
    """
    reviewers = [
        *([OWN_REVIEWER_KEY] if round_form.with_me else []),
        *parse_reviewer_names(round_form.names, app.preferences.reviewer),
    ]
    source = (round_form.sources or {})[round_form.source]
    if not (
        round_form.size.isdecimal()
        and int(round_form.size)
        and round_form.overlap.isdecimal()
        and int(round_form.overlap) <= 100
    ):
        raise InputError("Give a whole number of conversations, and an overlap from 0 to 100.")
    return source, reviewers, min(int(round_form.size), len(source.ids)), int(round_form.overlap) / 100


def _render_workload(app: App, round_form: RoundForm) -> Node:
    try:
        _, reviewers, size, overlap = _parse_form(app, round_form)
    except InputError as error:
        return render_callout(str(error), "plain")
    overlap_count = count_overlap(size, len(reviewers), overlap)
    text = f"Each reviewer reads about {format_count(round((size + overlap_count) / len(reviewers)), 'conversation')}"
    text += f", and {overlap_count:,} of the {size:,} are read by two." if overlap_count else "."
    if overlap_count < MIN_OVERLAP_COUNT and round_form.source != "graded":
        return render_callout(
            f"{text} Measuring agreement takes at least {MIN_OVERLAP_COUNT} that two people read.", "warn"
        )
    return render_callout(text)


@action
async def submit_round(app: App, form: Form) -> None:
    from traceloupe.services.rounds import create_round, plan_round  # The screen opens without the detectors.

    source, reviewers, size, overlap = _parse_form(app, app.get_state(RoundForm))
    plan = plan_round(app.host.generate_id(), source.ids, reviewers, size, overlap)
    app.close_dialog()
    with app.track_job("Splitting the queue"):
        await create_round(app.project, plan, source.name, source.picked_by, app.host.now())
    app.scroll_into_view(f"round-{plan.round_id}")


def render_round_card(app: App, round_: Round, number: int) -> Node:
    size = len({key for ids in round_.queues.values() for key in ids})
    overlap_count = sum(map(len, round_.queues.values())) - size
    lines = []
    for name, ids in round_.queues.items():
        graded_count = count_graded(app.project, name, ids)
        if name == OWN_REVIEWER_KEY:
            next_step = render_button("Review my part", on_click(open_own_assignment, round_.id), small=True)
        else:
            send = on_click(send_assignment, round_.id, name)
            next_step = render_button(
                [render_icon("send"), "Send packet"], send, small=True, aria_label=f"Send packet to {name}"
            )
        progress_text = f"{graded_count:,} of {len(ids):,} {'graded' if name == OWN_REVIEWER_KEY else 'back'}"
        progress = render_bar(graded_count / len(ids), color="good" if graded_count == len(ids) else "accent")
        lines.append([h.bdi[name or "You"], h.div(".team-meter")[progress, h.span[progress_text]], next_step])
    return render_card(
        f"Round {number}",
        render_table(["Reviewer", "Labels", h.span(".visually-hidden")["Next"]], lines, numeric=[2]),
        subtitle=f"{round_.name}: {format_count(size, 'conversation')}, "
        f"{overlap_count:,} read by two. {format_datetime(round_.created_at)}.",
        actions=render_icon_button(render_icon("trash-2"), f"Remove round {number}", on_click(remove_round, round_.id)),
        id=f"round-{round_.id}",
        data_testid="round",
    )


@action
def open_own_assignment(app: App, round_id: str) -> None:
    round_ = app.project[ROUNDS][round_id]
    open_queue(app, "My part", round_.queues[OWN_REVIEWER_KEY], round_.picked_by)


@action
async def send_assignment(app: App, round_id: str, reviewer: str) -> None:
    from traceloupe.ui.screens.share.outbox import SEND_BUTTON_ID, prepare_share, show_outbox

    round_ = app.project[ROUNDS][round_id]
    text = "Redacted and blind: it has no labels, judge verdicts or metadata. They grade it and return one file."
    show_outbox(app, f"Packet for {reviewer}", lambda app: h.p(".muted")[text])
    await prepare_share(app, lambda builder: builder.build_assignment_share(round_, reviewer))
    app.focus(SEND_BUTTON_ID)


@action
async def remove_round(app: App, round_id: str) -> None:
    from traceloupe.services.rounds import delete_round

    text = (
        "Merged labels stay. Files that come back later still merge, but count in no failure rate that needs a "
        "random sample, since the project no longer knows how they were picked."
    )
    if await confirm(app, "Remove this round?", text, "Remove round", danger=True):
        delete_round(app.project, round_id)
