"""Confirm the conflicts of a feedback import, apply it and report the result."""

from itertools import islice
from typing import cast

import htpy as h
from htpy import Node

from traceloupe.coding.taxonomy import CATEGORIES, Category
from traceloupe.exchange.feedback import Feedback
from traceloupe.formatting import format_count, truncate
from traceloupe.review.labels import LABELS, Label
from traceloupe.services import feedback
from traceloupe.services.feedback import ConflictPolicy, ImportPlan, ImportResult
from traceloupe.ui.components.dialogs import request_form
from traceloupe.ui.components.elements import render_badge, render_field, render_select, render_table
from traceloupe.ui.framework.app import App
from traceloupe.ui.layout.shortcuts import notify_undoable

MAX_VISIBLE_CONFLICTS = 50
MAX_VISIBLE_CODES = 3
CSV_LIMITS = "A CSV has no “Fully coded” ticks, pins, first failing steps, splits or descriptions; Export JSON has."


async def confirm_and_import(app: App, plan: ImportPlan) -> None:
    policy: ConflictPolicy = "theirs"
    if plan.conflict_count:
        form = await request_form(
            app, "Import feedback", _render_conflicts(app, plan.incoming, plan.conflicts), "Import", wide=True
        )
        if form is None:
            return
        policy = cast(ConflictPolicy, form["winner"])
    result = feedback.execute_import(app.project, plan, policy)
    app.list_revision += 1
    notify_undoable(app, _describe_result(plan, result))


def _render_conflicts(app: App, incoming: Feedback, conflicts: Feedback) -> Node:
    labels, categories, rows = app.project[LABELS], app.project[CATEGORIES], app.project.conversations.all_rows
    lines = [
        *(
            [
                f"Category “{categories.get(key, category).name}”",
                [
                    _render_category(existing)
                    for existing in categories.values()
                    if existing.id == key or set(existing.codes) & set(category.codes)
                ],
                _render_category(category),
            ]
            for key, category in conflicts.categories.items()
        ),
        *(
            [truncate(rows[key].title if key in rows else key, 70), render_label(labels[key]), render_label(label)]
            for key, label in islice(conflicts.labels.items(), MAX_VISIBLE_CONFLICTS)
        ),
    ]
    hidden_count = len(conflicts.labels) - MAX_VISIBLE_CONFLICTS
    choices = {
        "theirs": "Take the file's",
        "mine": "Keep mine",
        "newer": "Take the newer label, and keep my categories",
    }
    return [
        h.p[
            f"The file has {format_count(len(incoming.labels), 'label')} ",
            f"and {format_count(len(incoming.categories), 'category', 'categories')}. ",
            h.strong[
                format_count(len(conflicts.labels) + len(conflicts.categories), "differs", "differ"), " from yours."
            ],
            " You can undo the import.",
        ],
        render_field("Where they differ", render_select(choices, "theirs", name="winner")),
        render_table(["Item", "Yours", "In the file"], lines),
        h.p(".hint")[f"And {hidden_count:,} more."] if hidden_count > 0 else None,
    ]


def render_label(label: Label) -> Node:
    verdict = render_badge(
        label.verdict or "no verdict", "plain" if not label.verdict else "good" if label.verdict == "pass" else "bad"
    )
    extras = (
        label.fully_coded and "fully coded",
        label.pins and format_count(len(label.pins), "pin"),
        label.first_failure is not None and f"first failure at step {label.first_failure + 1}",
    )
    return [
        verdict,
        " ",
        truncate(label.comment, 160),
        h.div(".hint")[", ".join(text for text in (*label.codes, *extras) if text)],
    ]


def _render_category(category: Category) -> Node:
    return [category.name, ": ", truncate(category.description, 120), h.div(".hint")[", ".join(category.codes)]]


def _describe_result(plan: ImportPlan, result: ImportResult) -> str:
    repeated = ", ".join(f"“{truncate(code, 40)}”" for code in plan.repeated_codes[:MAX_VISIBLE_CODES])
    return "".join(
        [
            f"Imported {format_count(result.label_count, 'label')}",
            f" and {format_count(result.category_count, 'category', 'categories')}." if result.category_count else ".",
            f" {result.pending_count:,} will appear once their traces are loaded." if result.pending_count else "",
            f" {format_count(len(plan.repeated_codes), 'code')} stood in several categories; "
            f"the first counts: {repeated}."
            if repeated
            else "",
            " Check each category's codes, which were worked out from the rows."
            if plan.is_csv and result.category_count
            else "",
            f" {CSV_LIMITS}" if plan.is_csv else "",
        ]
    )
