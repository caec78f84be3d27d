"""The card that scans the dataset for names and lets the user accept or reject each."""

from dataclasses import dataclass

import htpy as h
from htpy import Node

from traceloupe.formatting import format_count
from traceloupe.privacy.suggestions import NameScanner, NameSuggestion
from traceloupe.services import redaction
from traceloupe.ui.components.elements import (
    render_badge,
    render_button,
    render_callout,
    render_card,
    render_counted_label,
    render_icon,
    render_segmented_control,
    render_table,
)
from traceloupe.ui.components.markup import render_to_markup
from traceloupe.ui.framework.actions import action, on_click
from traceloupe.ui.framework.app import App
from traceloupe.ui.layout.shortcuts import notify_undoable
from traceloupe.ui.screens.privacy.selection import add_allowed_term, add_redaction_term

PAGE_SIZE = 25
REDRAW_INTERVAL = 500


@dataclass
class _ScanState:
    scanner: NameScanner | None = None
    total: int = 0
    is_running: bool = False
    shows_undetected: bool | None = None
    """Which of the two groups the user chose to see."""
    visible_count: int = PAGE_SIZE


def render_names_card(app: App) -> Node:
    state = app.get_state(_ScanState)
    has_traces = bool(app.project.conversations.rows)
    start = render_button(
        [render_icon("scan-search"), "Scan again" if state.scanner else "Scan dataset for names"],
        on_click(scan_dataset),
        disabled=state.is_running or not has_traces,
    )
    lead = (
        "Accept a name to hide it in every conversation, however it is used. Reject it to never hide it."
        if has_traces
        else "Load traces, then scan them here for names to accept or reject."
    )
    results = None
    if scanner := state.scanner:
        progress = scanner.conversation_count // REDRAW_INTERVAL if state.is_running else scanner.conversation_count
        key = (
            id(scanner),
            progress,
            state.is_running,
            state.shows_undetected,
            state.visible_count,
            app.project.redaction,
            app.preferences.redact_timeline,
        )
        results = app.get_cached("privacy names", key, lambda: render_to_markup(_render_results(app, state, scanner)))
    return render_card("Names in your traces", results, subtitle=lead, actions=start, data_testid="name-scan")


def _group_suggestions(
    app: App, state: _ScanState, scanner: NameScanner
) -> tuple[list[NameSuggestion], list[NameSuggestion], bool]:
    """Return the undetected names, the detected names, and whether the undetected group is selected."""
    pending = scanner.list_undecided(app.project.redaction)
    undetected = [suggestion for suggestion in pending if suggestion.kind == "unsure"]
    detected = [suggestion for suggestion in pending if suggestion.kind != "unsure"]
    return undetected, detected, bool(undetected) if state.shows_undetected is None else state.shows_undetected


def _render_results(app: App, state: _ScanState, scanner: NameScanner) -> Node:
    if state.is_running and scanner.conversation_count < REDRAW_INTERVAL:
        return h.p(".muted")["Scanning…"]
    undetected, detected, shows_undetected = _group_suggestions(app, state, scanner)
    listed = undetected if shows_undetected else detected
    groups = [
        (render_counted_label("Not hidden yet", len(undetected)), on_click(show_group, True), shows_undetected),
        (render_counted_label("Already hidden", len(detected)), on_click(show_group, False), not shows_undetected),
    ]
    remaining_count = len(listed) - state.visible_count
    return h.div(".stack")[
        render_callout("That is as many names as one scan keeps, so it stopped early.", "warn")
        if scanner.is_full
        else None,
        h.div(".row")[
            render_segmented_control("Names", groups),
            h.span(".hint.grow")[f"From {scanner.conversation_count:,} of {format_count(state.total, 'conversation')}"],
            render_button(f"Accept all {len(listed):,}", on_click(accept_all), small=True) if len(listed) > 1 else None,
        ],
        h.p(".muted")["These may be names, so they are not listed while Redact is on."]
        if listed and app.preferences.redact_timeline
        else render_table(
            ["Name", "First seen", "Conversations", "Decide"],
            map(_render_row, listed[: state.visible_count]),
            numeric=[2, 3],
        )
        if listed
        else h.p(".muted")["No names wait for a decision here."],
        render_button(f"Show {min(remaining_count, PAGE_SIZE)} more", on_click(show_more))
        if remaining_count > 0 and not app.preferences.redact_timeline
        else None,
    ]


def _render_row(suggestion: NameSuggestion) -> list[Node]:
    return [
        [h.strong[suggestion.name], " ", render_badge("company") if suggestion.kind == "company" else None],
        h.span(".muted.privacy-context", dir="auto")[
            suggestion.text_before, h.mark[suggestion.name], suggestion.text_after
        ],
        f"{suggestion.conversation_count:,}",
        h.div(".row.privacy-decide")[
            render_button(
                "Accept",
                on_click(add_redaction_term, suggestion.name),
                small=True,
                aria_label=f"Accept {suggestion.name}",
            ),
            render_button(
                "Reject",
                on_click(add_allowed_term, suggestion.name),
                small=True,
                aria_label=f"Reject {suggestion.name}",
            ),
        ],
    ]


@action
async def scan_dataset(app: App) -> None:
    """Cancelling keeps what was found so far."""
    state, store = app.get_state(_ScanState), app.project.conversations
    ids = list(store.rows)
    scanner = state.scanner = NameScanner()
    state.total, state.is_running, state.shows_undetected, state.visible_count = len(ids), True, None, PAGE_SIZE
    try:
        with app.track_job("Scanning for names") as job:
            async for conversation in store.iter_conversations(ids):
                for _ in scanner.scan_conversation(conversation):
                    await job.report_and_yield(scanner.conversation_count, len(ids))
                if scanner.is_full:
                    break
    finally:
        state.is_running = False
    # Fixed now, so that deciding the last name of a group does not put another group under the pointer.
    state.shows_undetected = _group_suggestions(app, state, scanner)[2]


@action
def show_group(app: App, shows_undetected: bool) -> None:
    state = app.get_state(_ScanState)
    state.shows_undetected, state.visible_count = shows_undetected, PAGE_SIZE


@action
def show_more(app: App) -> None:
    app.get_state(_ScanState).visible_count += PAGE_SIZE


@action
def accept_all(app: App) -> None:
    state = app.get_state(_ScanState)
    if state.scanner:
        undetected, detected, shows_undetected = _group_suggestions(app, state, state.scanner)
        names = [suggestion.name for suggestion in (undetected if shows_undetected else detected)]
        redaction.add_terms(app.project, names)
        notify_undoable(app, f"{format_count(len(names), 'name')} added to your terms.")
