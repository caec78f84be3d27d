"""The left pane: search, filters, progress, and a virtualized list of conversations."""

from collections.abc import Callable
from functools import cache, lru_cache

import htpy as h
from htpy import Node

from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.formatting import format_count
from traceloupe.project.summaries import format_field_title
from traceloupe.project.threads import has_joined_threads
from traceloupe.review.counts import LabelCounts, get_label_counts
from traceloupe.review.labels import LABELS, Label
from traceloupe.review.queue import STATUSES, parse_condition_field
from traceloupe.ui.components.elements import (
    render_icon,
    render_icon_button,
    render_menu,
    render_menu_item,
    render_segmented_control,
)
from traceloupe.ui.components.markup import compile_template, highlight_terms, render_fragment, render_to_markup
from traceloupe.ui.framework.actions import action, on_click, on_click_lazy, on_input, on_keys, on_scroll
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.review.navigation import (
    Queue,
    get_selection_name,
    select_filter,
    set_filter,
    show_conversation,
)

ROW_HEIGHT = 50
"""Pixels, as in the stylesheet."""
BLOCK_ROWS = 8
RENDERED_ROW_COUNT = 6 * BLOCK_ROWS
"""Enough for a tall window and a margin. The window moves a block at a time."""

_STATES = {
    "pass": (render_icon("circle-check"), "Pass"),
    "fail": (render_icon("circle-x"), "Fail"),
    "deferred": (render_icon("clock"), "Deferred"),
    "unreviewed": (render_icon("circle-dashed"), "To do"),
}


def render_queue_pane(app: App, queue: Queue, current: str | None) -> Node:
    label_counts = get_label_counts(app.project)
    key = queue.key, label_counts.revision, queue.is_searching, app.route.query
    counts = app.get_cached("queue counts", key, lambda: _count_statuses(app, queue, label_counts))
    rows = _LIST_TEMPLATE(
        key=hash(queue.filter),
        total=len(queue.ids),
        reviewed=counts["reviewed"],
        rows=_render_rows(app, queue, current, label_counts),
    )
    return [
        app.get_cached("queue controls", key, lambda: render_fragment(_render_controls(app, queue, counts))),
        render_fragment(rows),
    ]


def _count_statuses(app: App, queue: Queue, label_counts: LabelCounts) -> dict[str, int]:
    def count_intersection(name: str, ids: list[str], group: set[str]) -> int:
        if len(ids) == len(app.project.conversations.rows):
            return len(group)
        return len(group & app.get_cached(f"queue {name}", queue.key, lambda: set(ids)))

    groups = {
        "pass": label_counts.passed,
        "fail": label_counts.failed,
        "deferred": label_counts.deferred,
        "changed": label_counts.changed,
    }
    counts = {status: count_intersection("matching", queue.matching, group) for status, group in groups.items()}
    return counts | {
        "": len(queue.matching),
        "unreviewed": len(queue.matching) - counts["pass"] - counts["fail"],
        "reviewed": count_intersection("ids", queue.ids, label_counts.passed)
        + count_intersection("ids", queue.ids, label_counts.failed),
    }


def _render_controls(app: App, queue: Queue, counts: dict[str, int]) -> Node:
    query = app.route.query
    status = query.get("status", "")
    main = {"": "All", "unreviewed": "To do", "fail": "Fail", "pass": "Pass"}
    choices: list[tuple[Node, dict[str, str], bool]] = [
        (
            [title, h.span(".count")[_format_short_count(counts[name])]],
            on_click(select_filter, "status", name),
            name == status,
        )
        for name, title in main.items()
    ]
    status_chips = [
        h.button(".chip", on_click(select_filter, "status", name), type="button")[f"{STATUSES[name]} {counts[name]:,}"]
        for name in ("deferred", "changed")
        if counts[name] and name != status
    ]
    chips = [_render_filter_chip(name, title) for name, title in _describe_active_filters(app).items()] + status_chips
    progress = "Searching…" if queue.is_searching else f"{counts['reviewed']:,} of {len(queue.ids):,} reviewed"
    return h.div("#queue-controls.queue-controls")[
        h.div(".queue-search")[
            h.input(
                "#search.grow",
                on_input(set_filter, "q"),
                on_keys(blur_search, "Enter", "ArrowDown", "Escape"),
                type="search",
                value=query.get("q", ""),
                placeholder="Search all text",
                aria_label="Search all text",
                autocomplete="off",
            ),
            _render_tools(len(queue.ids), has_joined_threads(app.project.conversations)),
        ],
        render_segmented_control("Status", choices),
        h.div(".chips")[chips] if chips else None,
        h.div(".queue-progress")[
            h.progress(value=counts["reviewed"], max=len(queue.ids) or 1, aria_label="Reviewed"),
            h.span(".hint")[progress],
        ],
    ]


def _format_short_count(count: int) -> str:
    return str(count) if count < 10_000 else f"{count // 1000}k"


def _describe_active_filters(app: App) -> dict[str, str]:
    titles = {}
    for name, value in app.route.query.items():
        field = parse_condition_field(name)
        if name == "list":
            titles[name] = get_selection_name(app) or "A list that is no longer kept"
        elif name == "status" and value in ("deferred", "changed"):
            titles[name] = STATUSES[value]
        elif field == "category":
            category = app.project[CATEGORIES].get(value)
            titles[name] = f"category: {category.name if category else 'deleted'}"
        elif name not in ("status", "q"):
            titles[name] = f"{format_field_title(field)}: {value}"
    return titles


def _render_filter_chip(name: str, title: str) -> Node:
    remove = render_icon_button(render_icon("x"), f"Remove filter {title}", on_click(select_filter, name, ""))
    return h.span(".chip.active", title=title)[h.span(".truncate")[title], remove]


@lru_cache(maxsize=8)
def _render_tools(count: int, is_joined: bool) -> Node:
    return render_to_markup(
        [
            render_icon_button(
                render_icon("list-filter"), "Filter", on_click_lazy("screens.review.filters:show_filters")
            ),
            render_icon_button(
                render_icon("shuffle"), "Draw a sample", on_click_lazy("screens.review.samples:show_samples")
            ),
            _render_menu(count, is_joined),
        ]
    )


def _render_menu(count: int, is_joined: bool) -> Node:
    threads = "Review traces one by one" if is_joined else "Review each thread as one"
    return render_menu(
        "queue-menu",
        render_icon("ellipsis"),
        h.div(".menu-title")[f"{format_count(count, 'conversation')} in this queue"],
        render_menu_item(
            [render_icon("list-checks"), "Label all"], on_click_lazy("screens.review.bulk:edit_queue_labels")
        ),
        render_menu_item(
            [render_icon("database"), "Make a regression set"], on_click_lazy("screens.review.bulk:make_regression_set")
        ),
        render_menu_item([render_icon("link"), "Share these"], on_click_lazy("screens.review.bulk:open_queue_share")),
        h.hr,
        render_menu_item(
            [render_icon("messages-square"), threads], on_click_lazy("screens.project.files:toggle_threads")
        ),
        render_menu_item([render_icon("files"), "Loaded files"], on_click_lazy("screens.project.files:show_files")),
        kind="quiet",
        aria_label="Queue actions",
        title="Queue actions",
    )


def _render_rows(app: App, queue: Queue, current: str | None, label_counts: LabelCounts) -> Node:
    if not queue.ids:
        return h.p(".muted.queue-nothing")["Searching…" if queue.is_searching else "No conversation matches."]
    first = min(
        max(0, (int(queue.scroll_top) // ROW_HEIGHT // BLOCK_ROWS - 1) * BLOCK_ROWS),
        max(0, len(queue.ids) - RENDERED_ROW_COUNT),
    )
    positions = set(range(first, min(first + RENDERED_ROW_COUNT, len(queue.ids))))
    # The current row is rendered even outside the viewport, so that it can be scrolled into view.
    if (position := queue.find_index(current or "")) is not None:
        positions.add(position)
    rows, labels = app.project.conversations.rows, app.project[LABELS]
    terms, rendered_rows = queue.filter.terms, []
    for index in sorted(positions):
        row = rows[queue.ids[index]]
        label = labels.get(row.id)
        details = (
            row.agent or row.model,
            format_count(row.steps, "step"),
            row.errors and format_count(row.errors, "error"),
        )
        detail = ", ".join(label.codes) if label and label.codes else " · ".join(fact for fact in details if fact)
        title = row.title or "No text was captured"
        detail = f"Changed since review · {detail}" if row.id in label_counts.changed else detail
        rendered_rows.append(_render_row(index, row.id, title, detail, _get_row_state(label), index == position, terms))
    return h.div(".queue-rows", style=f"height:{len(queue.ids) * ROW_HEIGHT}px")[render_to_markup(rendered_rows)]


def _get_row_state(label: Label | None) -> str:
    return (label.verdict or ("deferred" if label.deferred else "unreviewed")) if label else "unreviewed"


@lru_cache(maxsize=4 * RENDERED_ROW_COUNT)
def _render_row(
    index: int, key: str, title: str, detail: str, state: str, is_current: bool, terms: tuple[str, ...]
) -> Node:
    return render_fragment(
        _compile_row_template(state, is_current)(
            index=index,
            top=index * ROW_HEIGHT,
            click=on_click(show_conversation, key)["data-click"],
            title=highlight_terms(render_to_markup(title), terms),
            detail=detail,
        ),
        inner=True,
    )


@cache
def _compile_row_template(state: str, is_current: bool) -> Callable[..., Node]:
    symbol, label = _STATES[state]
    return compile_template(
        h.button(
            class_=["queue-row", state],
            id="row-{index}",
            type="button",
            tabindex=-1,
            style="top:{top}px",
            data_click="{click}",
            aria_current=is_current and "true",
        )[
            h.span(".queue-state", role="img", aria_label=label)[symbol],
            h.span(".truncate", dir="auto")["{title}"],
            h.span(".hint.truncate")["{detail}"],
        ]
    )


@action
def set_scroll_top(app: App, top: float) -> None:
    app.get_state(Queue).scroll_top = top


@action
def blur_search(app: App, key: str) -> None:
    app.focus("")


_LIST_TEMPLATE = compile_template(
    h.div(
        ".scroll",
        on_scroll(set_scroll_top),
        id="queue-{key}",
        tabindex=0,
        role="group",
        aria_label="Queue",
        data_testid="queue",
        data_total="{total}",
        data_reviewed="{reviewed}",
    )["{rows}"]
)
