"""The filter dialog: every field, and how many conversations have each value."""

from collections import Counter
from dataclasses import dataclass

import htpy as h
from htpy import Node

from traceloupe.coding.taxonomy import CATEGORIES, get_category_label
from traceloupe.project.summaries import create_field_getter, format_field_title, list_field_names
from traceloupe.review.counts import get_label_counts
from traceloupe.review.labels import LABELS
from traceloupe.review.queue import STATUSES, filter_by_status, list_rows
from traceloupe.ui.components.elements import format_aria_boolean, render_menu_item
from traceloupe.ui.framework.actions import action, on_click, on_input
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.review.navigation import add_filter, get_queue, list_matching_ids

MAX_VISIBLE_VALUES = 80
MAX_VISIBLE_FIELDS = 300


@dataclass
class FilterDialogState:
    field: str = "code"
    search_text: str = ""


@action
def show_filters(app: App) -> None:
    app.get_state(FilterDialogState).search_text = ""
    app.show_dialog("Filter the queue", _render_dialog, wide=True)


def list_filter_fields(app: App) -> list[str]:
    store = app.project.conversations
    return app.get_cached("fields", store.revision, lambda: list_field_names(store.rows.values())[:MAX_VISIBLE_FIELDS])


def _render_dialog(app: App) -> Node:
    state, queue = app.get_state(FilterDialogState), get_queue(app)
    key = state.field, queue.key, app.project.revision
    values = app.get_cached("facet", key, lambda: _count_field_values(app, state.field))
    search_text = state.search_text.lower()
    matches = [entry for entry in values if search_text in entry[1].lower()]
    return h.div(".facets")[
        h.div(role="group", aria_label="Field")[
            [
                render_menu_item(
                    h.span(".truncate")["verdict" if name == "status" else format_field_title(name)],
                    on_click(select_field, name),
                    aria_pressed=format_aria_boolean(name == state.field),
                )
                for name in ("status", "code", "category", *list_filter_fields(app))
            ]
        ],
        h.div(".facet-values")[
            h.input(
                "#facet-search",
                on_input(set_search_text),
                value=state.search_text,
                placeholder="Find a value",
                aria_label="Find a value",
                autofocus=True,
                autocomplete="off",
            ),
            [
                render_menu_item(
                    h.span(".truncate")[title], on_click(add_filter, state.field, value), hint=f"{count:,}"
                )
                for value, title, count in matches[:MAX_VISIBLE_VALUES]
            ]
            or h.p(".muted.queue-nothing")["No conversation in the queue has one."],
            h.p(".hint")[f"And {len(matches) - MAX_VISIBLE_VALUES:,} more. Type to narrow them."]
            if len(matches) > MAX_VISIBLE_VALUES
            else None,
        ],
    ]


def _count_field_values(app: App, field: str) -> list[tuple[str, str, int]]:
    """Return (value, title, count) for each value of `field`, in descending frequency."""
    project, matching_ids = app.project, list_matching_ids(app)
    if field == "status":
        return [
            (name, title, len(filter_by_status(matching_ids, name, get_label_counts(project))))
            for name, title in STATUSES.items()
        ]
    ids = filter_by_status(matching_ids, get_queue(app).filter.status, get_label_counts(project))
    if field not in ("code", "category"):
        get_values = create_field_getter(field)
        counts = Counter([value for row in list_rows(project, ids) for value in get_values(row)])
        return [(value, value, count) for value, count in counts.most_common()]
    all_labels = project[LABELS]
    labels = [all_labels[key] for key in ids if key in all_labels]
    if field == "code":
        return [
            (code, code, count)
            for code, count in Counter(code for label in labels for code in label.codes).most_common()
        ]
    category_counts = [
        (category.id, category.name, sum(bool(get_category_label(label, category)) for label in labels))
        for category in project[CATEGORIES].values()
    ]
    return sorted(category_counts, key=lambda entry: -entry[2])


@action
def select_field(app: App, field: str) -> None:
    state = app.get_state(FilterDialogState)
    state.field, state.search_text = field, ""
    app.focus("facet-search")


@action
def set_search_text(app: App, text: str) -> None:
    app.get_state(FilterDialogState).search_text = text
