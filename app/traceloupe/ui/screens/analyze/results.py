"""Failure rate by any field, the transition matrix and the saturation curve."""

from dataclasses import dataclass

import htpy as h
from htpy import Node

from traceloupe.coding.saturation import MIN_REVIEWED_COUNT, SATURATION_WINDOW_SIZE, CodeDiscovery, compute_saturation
from traceloupe.coding.slices import (
    MIN_GROUP_SIZE,
    Slice,
    compute_slices,
    find_groupable_fields,
    select_default_category,
)
from traceloupe.coding.taxonomy import CATEGORIES, Category
from traceloupe.coding.transitions import TransitionCache, TransitionMatrix
from traceloupe.formatting import format_count
from traceloupe.project.summaries import format_field_title, list_field_names
from traceloupe.reports.analysis import figures
from traceloupe.reports.charts import ActionAttributes
from traceloupe.review.labels import Label
from traceloupe.ui.components.elements import (
    render_button,
    render_callout,
    render_card,
    render_segmented_control,
    render_select,
)
from traceloupe.ui.components.markup import render_to_markup
from traceloupe.ui.components.route_options import set_route_option
from traceloupe.ui.framework.actions import action, on_change, on_click
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.analyze.state import (
    get_analysis,
    get_derived,
    get_row_limit,
    open_uncoded,
    render_more_button,
)
from traceloupe.ui.screens.review.links import build_queue_href, open_queue

MAX_STAGES = 20
ANY_CATEGORY = "*"


@dataclass
class _TransitionState:
    transitions: TransitionCache | None = None


def get_transition_cache(app: App) -> TransitionCache:
    state = app.get_state(_TransitionState)
    state.transitions = state.transitions or TransitionCache(app.project.conversations)
    return state.transitions


def _get_selected_category(app: App) -> Category | None:
    if app.route.get_part(0) == "breakdown" and "category" not in app.route.query:
        return select_default_category(get_analysis(app))
    return app.project[CATEGORIES].get(app.route.query.get("category", ""))


def _render_category_select(app: App) -> Node:
    options = {ANY_CATEGORY: "Any failure", **{category.id: category.name for category, _ in get_analysis(app).ranking}}
    selected = _get_selected_category(app)
    return render_select(
        options,
        selected.id if selected else ANY_CATEGORY,
        on_change(set_route_option, "category"),
        aria_label="Kind of failure",
    )


def _format_queue_name(app: App, name: str) -> str:
    return f"{category.name if (category := _get_selected_category(app)) else 'Failures'}: {name}"


def _list_fields(app: App) -> list[str]:
    analysis = get_analysis(app)
    return get_derived(app, "fields", lambda: list_field_names(map(analysis.rows.__getitem__, analysis.reviewed)))


def _get_selected_field(app: App) -> str:
    if (selected := app.route.query.get("by", "")) in _list_fields(app):
        return selected
    return get_derived(app, "first field", lambda: next(find_groupable_fields(get_analysis(app)), "model"))


def _get_slices(app: App) -> list[Slice]:
    name, category = _get_selected_field(app), _get_selected_category(app)
    return get_derived(app, "slices", lambda: compute_slices(get_analysis(app), name, category), name, category)


def render_breakdown(app: App) -> Node:
    name, slices = _get_selected_field(app), _get_slices(app)
    visible_slices = slices[: get_row_limit(app, "slices")]
    field_select = render_select(
        {field: format_field_title(field) for field in _list_fields(app)},
        name,
        on_change(set_route_option, "by"),
        aria_label="Field",
    )
    return render_card(
        f"Failure rate by {format_field_title(name)}",
        figures.render_failure_bars(
            [(slice_.value, slice_.failure_count, on_click(open_slice, slice_.value)) for slice_ in visible_slices]
        ),
        render_more_button(app, "slices", len(slices)),
        h.p(".hint")[
            "These are shares of the reviewed conversations; Monitor has the rates in all traffic. Click a bar to "
            "read its failures.",
            f" Groups of fewer than {MIN_GROUP_SIZE} come last."
            if slices[-1].failure_count.total < MIN_GROUP_SIZE
            else None,
            " A conversation counts for every tool that it called." if name == "tool" else None,
        ],
        subtitle=figures.describe_slices(slices),
        actions=[_render_category_select(app), h.span(".muted")["by"], field_select],
        data_testid="breakdown",
    )


@action
def open_slice(app: App, value: str) -> None:
    slice_ = next(slice_ for slice_ in _get_slices(app) if slice_.value == value)
    name = f"{format_field_title(_get_selected_field(app))} {value}"
    if slice_.failure_count.present:
        open_queue(app, _format_queue_name(app, name), slice_.failure_count.present)
    else:
        open_queue(app, f"Reviewed: {name}", slice_.reviewed)


def _get_failures(app: App) -> dict[str, Label]:
    analysis, category = get_analysis(app), _get_selected_category(app)
    return get_derived(
        app,
        "failures",
        lambda: {key: analysis.labels[key] for key in analysis.count_failures(category).present},
        category,
    )


def _get_matrix(app: App) -> TransitionMatrix | None:
    failures, cache, detail = _get_failures(app), get_transition_cache(app), app.route.query.get("detail")

    async def load_matrix() -> TransitionMatrix:
        with app.track_job("Finding the failing steps") as job:
            await cache.load(failures, job.report_and_yield)
        return cache.build_matrix(failures, by_name={"name": True, "kind": False}.get(detail or ""))

    return app.get_cached_async(
        "transition matrix", (get_analysis(app), _get_selected_category(app), detail), load_matrix
    )


def render_transitions(app: App) -> Node:
    matrix = _get_matrix(app)
    body: Node = h.p(".muted")["Reading the failures…"]
    actions = [_render_category_select(app)]
    if matrix:
        unmarked = h.button(".link", on_click(open_unmarked), type="button")[
            format_count(len(matrix.unmarked), "failure")
        ]
        advice: Node = [unmarked, " with no first failing step. Open one, and mark the step where it first went wrong."]
        body = [
            figures.render_matrix_chart(matrix, MAX_STAGES, lambda good, bad: on_click(open_cell, good, bad))
            if matrix.cells
            else None,
            render_callout(advice, "plain") if matrix.unmarked else None,
            None if matrix.cells or matrix.unmarked else h.p(".muted")["There are no failures of this kind."],
        ]
        levels = [("Kind of step", "kind", not matrix.by_name), ("Tool name", "name", matrix.by_name)]
        actions.append(
            render_segmented_control(
                "Detail",
                [(text, on_click(set_route_option, key, "detail"), selected) for text, key, selected in levels],
            )
        )
    lead = (
        figures.describe_matrix(matrix)
        if matrix and matrix.cells
        else "The last good step against the first failing one."
    )
    return render_card("Transition matrix", body, subtitle=lead, actions=actions, data_testid="transitions")


@action
def open_cell(app: App, good: str, bad: str) -> None:
    if matrix := _get_matrix(app):
        open_queue(app, _format_queue_name(app, f"{good} → {bad}"), matrix.cells[good, bad])


@action
def open_unmarked(app: App) -> None:
    if matrix := _get_matrix(app):
        open_queue(app, _format_queue_name(app, "no first failing step"), matrix.unmarked)


def render_saturation_card(app: App) -> Node:
    return get_derived(app, "saturation", lambda: render_to_markup(_render_saturation(app)))


def _render_saturation(app: App) -> Node:
    analysis = get_analysis(app)
    curve = compute_saturation(analysis.reviewed)

    def build_marker(discovery: CodeDiscovery) -> tuple[str, ActionAttributes]:
        return f"Conversation {discovery.position:,} brought: {', '.join(discovery.codes)}", {
            "href": build_queue_href(discovery.conversation_id)
        }

    next_step = None
    if curve.recent_uncoded_count:
        next_step = render_button("Code the failures", on_click(open_uncoded))
    elif not curve.is_reached and len(analysis.reviewed) + analysis.without_text_count < len(analysis.rows):
        next_step = render_button("Keep reading", href=build_queue_href(status="unreviewed"))
    return render_card(
        "Saturation",
        render_callout(curve.advice, "good" if curve.is_reached else "info"),
        figures.render_saturation_chart(curve, build_marker),
        subtitle=f"The line rises with each new code. "
        f"You have read enough after about {MIN_REVIEWED_COUNT} conversations, "
        f"when the last {SATURATION_WINDOW_SIZE} brought nothing new.",
        actions=next_step,
        data_testid="saturation",
    )
