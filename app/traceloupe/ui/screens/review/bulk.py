"""Bulk actions on all conversations in the queue."""

from typing import cast

import htpy as h

from traceloupe.formatting import format_count
from traceloupe.review.labels import LABELS
from traceloupe.services.labels import BulkEdit, BulkVerdict, update_labels
from traceloupe.ui.components.dialogs import request_form
from traceloupe.ui.components.elements import render_checkbox, render_field, render_select
from traceloupe.ui.framework.actions import ActionResult, action, find_action
from traceloupe.ui.framework.app import App
from traceloupe.ui.layout.shortcuts import notify_undoable
from traceloupe.ui.screens.review.grading import build_edit_metadata, render_code_datalist
from traceloupe.ui.screens.review.navigation import get_current_id, get_queue, get_selection_name

VERDICTS = {"": "Leave as it is", "pass": "Pass", "fail": "Fail", "clear": "Clear the verdict"}


@action
async def edit_queue_labels(app: App) -> None:
    ids, labels = list(get_queue(app).ids), app.project[LABELS]
    ungraded = [key for key in ids if key not in labels or not labels[key].verdict]
    reviewed = len(ids) - len(ungraded)
    body = [
        render_field("Verdict", render_select(VERDICTS, "", name="verdict")),
        render_field("Add a code", h.input(name="add", list="known-codes", autocomplete="off")),
        render_field("Remove a code", h.input(name="remove", list="known-codes", autocomplete="off")),
        render_code_datalist(app),
        render_checkbox("Mark as fully coded", False, name="fully_coded"),
        render_checkbox(f"Leave the {reviewed:,} already reviewed alone", True, name="spare")
        if reviewed and ungraded
        else None,
    ]
    if form := await request_form(app, f"Label {format_count(len(ids), 'conversation')}", body, "Apply"):
        verdict = cast(BulkVerdict, form["verdict"])
        bulk_edit = BulkEdit(verdict, form["add"], form["remove"], "fully_coded" in form)
        changed = update_labels(app.project, ungraded if "spare" in form else ids, bulk_edit, build_edit_metadata(app))
        app.list_revision += 1
        notify_undoable(app, f"Changed {format_count(changed, 'label')}.")


@action
def make_regression_set(app: App) -> ActionResult:
    name = get_selection_name(app) or "Regression set"
    return find_action("screens.datasets.regression:offer_regression_set")(app, list(get_queue(app).ids), name)


@action
def open_queue_share(app: App) -> ActionResult:
    return find_action("screens.share.dialog:open_share")(app, list(get_queue(app).ids))


@action
def open_current_share(app: App) -> ActionResult:
    return find_action("screens.share.dialog:open_share")(app, [get_current_id(app)])
