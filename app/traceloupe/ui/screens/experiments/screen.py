"""The Experiments screen: the list of runs, and routing to its pages."""

from importlib import import_module

import htpy as h
from htpy import Node

from traceloupe.experiments.results.summary import summarize_run
from traceloupe.experiments.runs import ROWS, RUNS, Run, list_run_rows
from traceloupe.formatting import format_count, format_datetime
from traceloupe.ui.components.elements import (
    render_badge,
    render_button,
    render_empty_state,
    render_file_button,
    render_icon,
    render_icon_button,
    render_page_layout,
    render_table,
)
from traceloupe.ui.components.markup import render_to_markup
from traceloupe.ui.framework.actions import KeyBinding, action, on_click, on_files
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import build_href
from traceloupe.ui.framework.screens import Panes, Screen
from traceloupe.ui.screens.datasets.store import get_app_repository
from traceloupe.ui.screens.experiments.actions import open_results
from traceloupe.ui.screens.experiments.draft import RunDraft, get_last_setup, open_new_run, open_run_form
from traceloupe.ui.screens.experiments.navigation import move_row, open_parent_run
from traceloupe.ui.screens.experiments.score_components import get_metric_title, render_mean

PAGES = {"new": "form", "code": "code", "run": "results", "row": "details", "compare": "comparison"}
"""Maps the route's first part to the module whose `render_main` renders it. Each is imported on first use."""
_MAX_METRIC_COLUMNS = 4


@action
def start_experiment(app: App, dataset_name: str) -> None:
    setup = get_last_setup(app)
    kind = setup.kind if setup.has_target else "endpoint"
    if all(example.output is not None for example in get_app_repository(app).load(dataset_name).examples):
        kind = "outputs"
    evaluators = setup.evaluators if setup.dataset == dataset_name else None
    open_run_form(app, setup.replace(kind=kind, dataset=dataset_name, split="", name="", evaluators=evaluators))


def render_screen(app: App) -> Panes:
    runs, page_name = sorted(app.project[RUNS].values(), key=lambda run: run.created_at)[::-1], app.route.get_part(0)
    if page_name in PAGES:
        main: Node = import_module(f"{__package__}.{PAGES[page_name]}").render_main(app)
    else:
        key = app.project[RUNS].revision, app.project[ROWS].revision
        main = (
            app.get_cached("experiments overview", key, lambda: render_to_markup(_render_overview(app, runs)))
            if runs
            else _render_empty_state()
        )
    return Panes(main, _render_sidebar(app, runs) if runs else None)


def _render_sidebar(app: App, runs: list[Run]) -> Node:
    page_name, running_ids = app.route.get_part(0), app.get_state(RunDraft).running_ids
    current_run_id = app.route.get_part(2 if page_name == "compare" else 1)

    def render_link(run: Run) -> Node:
        state = render_badge("running", "info") if run.id in running_ids else run.label and render_badge(run.label)
        return h.a(href=build_href("experiments", "run", run.id), aria_current=run.id == current_run_id and "page")[
            h.div(".row")[h.strong(".grow")[run.name], state], h.div(".hint")[format_datetime(run.created_at)]
        ]

    return [
        h.div(".pane-head")[
            h.h2(".grow")["Runs"], render_icon_button(render_icon("plus"), "New run (n)", on_click(open_new_run))
        ],
        h.nav(".side-list.scroll", aria_label="Runs")[
            h.a(href=build_href("experiments"), aria_current=not page_name and "page")[
                render_icon("table"), " All runs"
            ],
            h.a(href=build_href("experiments", "code"), aria_current=page_name == "code" and "page")[
                render_icon("code"), " Checks and Python"
            ],
            h.hr,
            map(render_link, runs),
        ],
    ]


def _render_open_button() -> Node:
    return render_file_button(
        [render_icon("upload"), "Open results"],
        on_files(open_results),
        accept=".json",
        multiple=True,
        data_testid="open-results",
    )


def _render_empty_state() -> Node:
    return render_empty_state(
        render_icon("flask-conical"),
        "Prove that a fix worked",
        "Run a dataset through your app or a prompt, and score what comes out. Change something, run it again, and "
        "see which answers got better, which got worse, and whether the difference is more than noise.",
        render_button("New run", on_click(open_new_run), kind="primary"),
        _render_open_button(),
    )


def _render_overview(app: App, runs: list[Run]) -> Node:
    metrics = {metric.name: metric for run in runs for metric in run.metrics}
    names = list(metrics)[:_MAX_METRIC_COLUMNS]

    def render_cells(run: Run) -> list[Node]:
        rows = list_run_rows(run, app.project[ROWS])
        summaries = {summary.metric.name: summary for summary in summarize_run(run, rows)}
        error_count, pending_count = (
            sum(row.has_error for row in rows),
            sum(row.waiting for row in rows) + run.unfinished,
        )
        return [
            [
                h.a(href=build_href("experiments", "run", run.id))[run.name],
                h.div(".hint")[run.target or "Existing outputs"],
            ],
            [run.dataset_name, h.div(".hint")[format_count(len(rows), "row")]],
            *(render_mean(summaries[name]) if name in summaries else None for name in names),
            render_badge("unfinished", "warn")
            if pending_count
            else render_badge(format_count(error_count, "error"), "warn")
            if error_count
            else render_badge("done"),
        ]

    header = ["Run", "Dataset", *(get_metric_title(metrics[name]) for name in names), "State"]
    return render_page_layout(
        "Experiments",
        h.div(".experiment-table")[render_table(header, map(render_cells, runs))],
        subtitle="Open a run to read its rows, or to compare it with another.",
        actions=[_render_open_button(), render_button(["New run", h.kbd["n"]], on_click(open_new_run), kind="primary")],
    )


SCREEN = Screen(
    render_screen,
    [
        KeyBinding(["n"], "New run", open_new_run),
        KeyBinding(["j"], "Next row", lambda app: move_row(app, 1)),
        KeyBinding(["k"], "Previous row", lambda app: move_row(app, -1)),
        KeyBinding(["u"], "Back to the run", open_parent_run),
    ],
)
