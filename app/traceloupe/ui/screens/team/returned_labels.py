"""Downloading a reviewer's own labels, and merging returned label files."""

from typing import TYPE_CHECKING

import htpy as h
from htpy import Node

from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.errors import InputError
from traceloupe.formatting import build_slug, format_count
from traceloupe.reports.charts import render_bar
from traceloupe.review.counts import get_label_counts
from traceloupe.review.labels import LABELS
from traceloupe.team.rounds import ASSIGNMENT
from traceloupe.ui.components.dialogs import confirm
from traceloupe.ui.components.elements import (
    ButtonKind,
    render_button,
    render_card,
    render_checkbox,
    render_file_button,
    render_icon,
)
from traceloupe.ui.framework.actions import Form, action, on_files, on_submit
from traceloupe.ui.framework.app import App, Notice
from traceloupe.ui.framework.host import UserFile
from traceloupe.ui.layout.shortcuts import notify_undoable
from traceloupe.ui.screens.project.file_import import detect_import_action
from traceloupe.ui.screens.review.links import build_queue_href

if TYPE_CHECKING:
    from traceloupe.exchange.share.returned_labels import ReturnedLabels

MAX_FILE_BYTES = 200 << 20


def render_assignment_card(app: App) -> Node:
    from traceloupe.ui.screens.share.preview import render_category

    graded_count, total = get_label_counts(app.project).reviewed_count, len(app.project.conversations.rows)
    uncoded = sum(label.verdict == "fail" and not label.fully_coded for label in app.project[LABELS].values())
    categories = [render_category(category) for category in app.project[CATEGORIES].values()]
    return [
        render_card(
            f"Your packet, as {app.project[ASSIGNMENT]['packet'].reviewer}",
            h.div(".team-meter")[
                render_bar(graded_count / (total or 1)), h.span[f"{graded_count:,} of {total:,} graded"]
            ],
            h.p(".muted")[
                f"{format_count(uncoded, 'fail is', 'fails are')} not marked “Fully coded”, ",
                "so nobody can tell which other failures you ruled out.",
            ]
            if uncoded and categories
            else None,
            _render_return_form("primary" if graded_count == total else "plain"),
            subtitle="Send the file to whoever sent the packet. "
            "You can send a newer one at any time: the latest counts.",
            actions=render_button("Go on reviewing", href=build_queue_href(status="unreviewed"), kind="primary")
            if graded_count < total
            else None,
        ),
        render_card(
            "What to look for",
            h.div[categories],
            subtitle="Use these codes where they fit, and add your own where not.",
        )
        if categories
        else None,
    ]


def render_return_card() -> Node:
    lead = "Is someone else collecting labels for these traces? They merge this file on their Team screen."
    return render_card("Send your labels", _render_return_form("plain"), subtitle=lead)


def _render_return_form(kind: ButtonKind) -> Node:
    return h.form(".row.share-choices", on_submit(download_labels))[
        render_button([render_icon("download"), "Download my labels"], kind=kind, type="submit"),
        render_checkbox("Redact personal data in my notes", True, name="redact"),
    ]


@action
async def download_labels(app: App, form: Form) -> None:
    from traceloupe.exchange.share.builder import ShareBuilder
    from traceloupe.services.shares import export_own_labels
    from traceloupe.ui.screens.share.outbox import get_api_key

    assignment = app.project[ASSIGNMENT].get("packet")
    if not (name := assignment.reviewer if assignment else app.preferences.reviewer):
        app.focus("reviewer")
        raise InputError("Enter your name first, so that your labels can be told from other people's.")
    with app.track_job("Collecting your labels") as job:
        builder = ShareBuilder(app.project, name, app.host.now(), "redact" in form, job.report_and_yield)
        content, graded_count = await export_own_labels(builder, get_api_key(app))
    app.host.download(f"labels-from-{build_slug(name)}.json", content)
    app.notify(f"Saved {format_count(graded_count, 'label')} by {name}. The file holds no conversations.", "good")


def render_merge_button(kind: ButtonKind = "plain") -> Node:
    label = [render_icon("merge"), "Merge returned files"]
    return render_file_button(label, on_files(merge_files), kind=kind, multiple=True, data_testid="merge-labels")


@action
async def merge_files(app: App, files: list[UserFile]) -> None:
    from traceloupe.exchange.share.returned_labels import merge_returned_labels, read_returned_labels

    returned, error_messages = [], []
    for file in files:
        try:
            await _validate_file(file)
            returned.append(read_returned_labels(app.project, await file.read(), file.name))
        except InputError as error:
            error_messages.append(str(error))
    if not returned:
        raise InputError(" ".join(error_messages))
    if not await _confirm_unblinding(app, returned):
        return None
    with app.track_job("Merging labels") as job:
        result = await merge_returned_labels(app.project, returned, job.report_and_yield)
    app.list_revision += 1
    app.navigate("team")
    if result.unknown_count:
        unknown_text = format_count(result.unknown_count, "label is", "labels are")
        error_messages.append(
            f"{unknown_text} for conversations that this project lacks. Load those traces and merge again."
        )
    app.banners.pop("merge", None)
    if error_messages:
        app.banners["merge"] = Notice([h.strong["Not everything was merged. "], " ".join(error_messages)], "warn")
    reviewer_names, merged = ", ".join(result.reviewers), result.merge_result
    if not merged.changed_count:
        return app.notify(f"Nothing new from {reviewer_names}: these labels, or later ones, are merged already.")
    disputed = f" {merged.disputed_count:,} to settle." if merged.disputed_count else ""
    return notify_undoable(
        app, f"Merged labels from {reviewer_names} on {format_count(merged.changed_count, 'conversation')}.{disputed}"
    )


async def _confirm_unblinding(app: App, returned: list[ReturnedLabels]) -> bool:
    """Ask for confirmation if the lead has not graded some conversations in `returned`, since merging reveals their
    labels.
    """
    from traceloupe.services.rounds import count_ungraded_overlap

    if not (ungraded_count := count_ungraded_overlap(app.project, returned)):
        return True
    text = (
        f"You have yet to grade {format_count(ungraded_count, 'conversation')} "
        f"of your part that these files also cover. "
        "Once they are merged you see those labels, and your own no longer counts as a second opinion."
    )
    return await confirm(app, "Merge before you finish your part?", text, "Merge anyway")


async def _validate_file(file: UserFile) -> None:
    if file.size > MAX_FILE_BYTES:
        raise InputError(f"{file.name} is over {MAX_FILE_BYTES >> 20} MB, too large for labels.")
    if await detect_import_action(file) not in (None, "screens.team.returned_labels:merge_files"):
        raise InputError(
            f"{file.name} is another kind of Traceloupe file. Ask the reviewer for “Download my labels” under Team."
        )
