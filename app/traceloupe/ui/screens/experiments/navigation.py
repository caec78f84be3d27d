"""Reads the run, the row filter and the page number from the route.

#/experiments/run/RUN?show=failed&by=topic&value=returns&page=2
#/experiments/row/RUN/INDEX, with the same query
"""

from collections.abc import Callable

from htpy import Node

from traceloupe.experiments.results.summary import list_slice_values
from traceloupe.experiments.runs import ROWS, RUNS, Row, Run
from traceloupe.ui.components.elements import render_button, render_empty_state, render_icon
from traceloupe.ui.framework.actions import action
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import Route, build_href
from traceloupe.ui.screens.experiments.draft import get_run_rows

FILTERS: dict[str, Callable[[Row], bool]] = {
    "": lambda row: True,
    "failed": lambda row: any(score.status == "FAIL" for score in row.scores),
    "errors": lambda row: row.has_error,
}


def get_current_run(app: App) -> Run | None:
    return app.project[RUNS].get(app.route.get_part(1))


def render_run_not_found() -> Node:
    back = render_button("All runs", href=build_href("experiments"))
    return render_empty_state(
        render_icon("flask-conical"), "This run is not here", "It was deleted, or is in another project.", back
    )


def list_slice_indexes(app: App, run: Run) -> list[int]:
    field, value = app.route.query.get("by"), app.route.query.get("value")
    return [
        index
        for index, row in enumerate(get_run_rows(app, run))
        if not (field and value) or value in list_slice_values(row, field)
    ]


def get_visible_indexes(app: App, run: Run) -> list[int]:
    def filter_indexes() -> list[int]:
        rows, predicate = get_run_rows(app, run), FILTERS.get(app.route.query.get("show", ""), FILTERS[""])
        return [index for index in list_slice_indexes(app, run) if predicate(rows[index])]

    return app.get_cached("experiment filter", (run.id, app.project[ROWS].revision, app.route.query), filter_indexes)


def build_query_route(app: App, **changes: str) -> Route:
    """Return the current route with `changes` in its query. The page number is reset unless `changes` sets it."""
    query = {name: value for name, value in (app.route.query | {"page": ""} | changes).items() if value}
    return Route("experiments", app.route.parts, query)


@action
def set_query(app: App, value: str, name: str) -> None:
    app.set_route(build_query_route(app, **{name: value, **({"value": ""} if name == "by" else {})}), replace=True)


@action
def select_query_value(app: App, name: str, value: str) -> None:
    set_query(app, value, name)


def build_row_route(app: App, run: Run, index: int) -> Route:
    return Route("experiments", ("row", run.id, str(index + 1)), app.route.query)


def get_row_index(app: App) -> int:
    return int(number) - 1 if (number := app.route.get_part(2)).isdecimal() and len(number) < 9 else -1


@action
def move_row(app: App, offset: int) -> None:
    if app.route.get_part(0) in ("run", "row") and (run := get_current_run(app)):
        current_index = get_row_index(app)
        candidates = [index for index in get_visible_indexes(app, run) if (index - current_index) * offset > 0]
        if candidates:
            app.set_route(build_row_route(app, run, candidates[0 if offset > 0 else -1]), replace=current_index >= 0)


def open_parent_run(app: App) -> None:
    if app.route.get_part(0) == "row":
        app.set_route(Route("experiments", ("run", app.route.get_part(1)), app.route.query))
