"""A generated dataset's coverage, its scores by dimension, and filling its gaps."""

from dataclasses import dataclass

import htpy as h
from htpy import Node

from traceloupe.datasets.examples import Dataset, to_text
from traceloupe.experiments.runs import ROWS, RUNS, Metric, Run, list_run_rows
from traceloupe.formatting import format_count
from traceloupe.services.synthesis import planning
from traceloupe.services.synthesis.drafts import get_dataset_config
from traceloupe.synthesis.coverage import Cell
from traceloupe.synthesis.tasks import CONFIGS, GenerationConfig
from traceloupe.ui.components.elements import render_button, render_card, render_field, render_icon, render_select
from traceloupe.ui.framework.actions import action, on_change, on_click, on_input
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.datasets.examples import build_slice_href
from traceloupe.ui.screens.datasets.store import load_dataset
from traceloupe.ui.screens.synthesis.coverage import (
    build_visible_cells,
    get_selected_axes,
    render_axis_selectors,
    render_coverage_map,
)
from traceloupe.ui.screens.synthesis.drafts import start_run

COUNTS_ONLY = "counts"


@dataclass
class _GapsState:
    run: str = ""
    metric: str = ""
    minimum_count: str = "5"
    extra_count: str = "5"

    def count_missing(self, cell: Cell) -> int:
        return cell.count_missing(_parse_count(self.minimum_count), _parse_count(self.extra_count))


def _parse_count(text: str) -> int:
    return int(text) if text.isdecimal() else 0


def render_coverage_tab(app: App, dataset: Dataset) -> Node:
    state, spec = app.get_state(_GapsState), _get_config(app, dataset).design
    runs, (run, metric), cells = _list_runs(app, dataset), _get_selected_metric(app, dataset), _get_cells(app, dataset)
    selectors = [render_axis_selectors(app, spec)]
    if runs:
        names = {candidate.id: f"{candidate.name} (version {candidate.dataset_version})" for candidate in runs} | {
            COUNTS_ONLY: "Nothing"
        }
        selectors.append(
            render_field(
                "Scores from", render_select(names, run.id if run else COUNTS_ONLY, on_change(set_option, "run"))
            )
        )
    if run and metric:
        titles = {candidate.name: candidate.title or candidate.name for candidate in run.metrics}
        selectors.append(render_field("Evaluator", render_select(titles, metric.name, on_change(set_option, "metric"))))
    if metric:
        caption = "Score · examples. Red cells fail more often than the run as a whole, or at least half the time"
    else:
        caption = "Examples in each cell; thin ones are amber" + (
            "" if runs else ". After an experiment, this shows scores"
        )
    heat_map = render_coverage_map(
        app, spec, cells, caption, _parse_count(state.minimum_count), lambda cell: build_slice_href(app, cell.values)
    )
    return [
        h.div(".row.fields")[selectors],
        heat_map,
        _render_gaps(app, dataset, cells, bool(metric)) if cells else None,
    ]


def _render_gaps(app: App, dataset: Dataset, cells: list[Cell], is_scored: bool) -> Node:
    state = app.get_state(_GapsState)
    total = sum(map(state.count_missing, cells))
    underfilled_count = sum(cell.count_missing(_parse_count(state.minimum_count), 0) > 0 for cell in cells)
    failing = [cell for cell in cells if cell.is_failing]
    summary = (
        f"{format_count(underfilled_count, 'cell is', 'cells are')} thin" if underfilled_count else "No cell is thin"
    )
    if is_scored:
        summary += f", and {format_count(len(failing), 'is', 'are') if failing else 'none is'} failing"
    if worst := max(failing, key=lambda cell: cell.failure_rate, default=None):
        tie_count = sum(cell.failure_rate == worst.failure_rate for cell in failing)
        name = " × ".join(map(to_text, worst.values.values()))
        summary += f". {tie_count:,} are tied for worst" if tie_count > 1 else f". The worst is {name}"

    def render_count_input(name: str) -> Node:
        return h.input(on_input(set_option, name), id=f"gaps-{name}", type="number", min=0, value=getattr(state, name))

    return render_card(
        "Fill gaps",
        h.div(".row.fields")[
            render_field("Bring every cell up to", render_count_input("minimum_count")),
            render_field("Add to each failing cell", render_count_input("extra_count")) if is_scored else None,
            render_button(
                [render_icon("sparkles"), f"Fill gaps with {total:,} more"],
                on_click(plan_gaps, dataset.name, dataset.version),
                kind="primary",
                disabled=not total,
            ),
        ],
        subtitle=f"{summary}. New examples become the next version of this dataset.",
    )


def _get_config(app: App, dataset: Dataset) -> GenerationConfig:
    key = dataset, app.project[CONFIGS].revision
    return app.get_cached("dataset recipe", key, lambda: get_dataset_config(app.project, dataset))


def _list_runs(app: App, dataset: Dataset) -> list[Run]:
    runs = [run for run in app.project[RUNS].values() if run.dataset_name == dataset.name and run.metrics]
    return sorted(runs, key=lambda run: run.created_at, reverse=True)


def _get_selected_metric(app: App, dataset: Dataset) -> tuple[Run | None, Metric | None]:
    state, runs = app.get_state(_GapsState), _list_runs(app, dataset)
    if not runs or state.run == COUNTS_ONLY:
        return None, None
    run = next((candidate for candidate in runs if candidate.id == state.run), runs[0])
    return run, next((candidate for candidate in run.metrics if candidate.name == state.metric), run.metrics[0])


def _get_cells(app: App, dataset: Dataset) -> list[Cell]:
    spec, (run, metric) = _get_config(app, dataset).design, _get_selected_metric(app, dataset)

    def build() -> list[Cell]:
        rows = list_run_rows(run, app.project[ROWS]) if run else []
        return build_visible_cells(app, spec, (example.metadata for example in dataset.examples), rows, metric)

    key = dataset, spec, get_selected_axes(app, spec), run, metric, run and app.project[ROWS].revision
    return app.get_cached("coverage cells", key, build)


@action
def set_option(app: App, value: str, name: str) -> None:
    setattr(app.get_state(_GapsState), name, value)


@action
async def plan_gaps(app: App, name: str, version: int) -> None:
    dataset, state = load_dataset(app, name, version), app.get_state(_GapsState)
    counts = _parse_count(state.minimum_count), _parse_count(state.extra_count)
    await start_run(app, planning.plan_gaps(_get_config(app, dataset), _get_cells(app, dataset), *counts), name)
