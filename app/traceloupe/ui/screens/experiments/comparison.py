"""Two runs side by side."""

import htpy as h
from htpy import Node

from traceloupe.datasets.examples import to_text
from traceloupe.errors import InputError
from traceloupe.experiments.results.comparison import (
    Comparison,
    DiffSegment,
    ExamplePair,
    MetricChange,
    compare_runs,
    compute_text_diff,
)
from traceloupe.experiments.runs import ROWS, RUNS, Row, Run
from traceloupe.formatting import format_count, truncate
from traceloupe.reports.charts import Bar, render_bars
from traceloupe.ui.components.elements import (
    Colour,
    render_badge,
    render_callout,
    render_card,
    render_counted_label,
    render_icon,
    render_icon_button,
    render_page_layout,
    render_segmented_control,
    render_select,
)
from traceloupe.ui.components.markup import render_to_markup
from traceloupe.ui.components.pager import paginate_by_route
from traceloupe.ui.framework.actions import action, on_change, on_click
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import build_href
from traceloupe.ui.screens.datasets.examples import summarize_value
from traceloupe.ui.screens.experiments.draft import get_run_rows
from traceloupe.ui.screens.experiments.navigation import render_run_not_found, select_query_value
from traceloupe.ui.screens.experiments.score_components import get_metric_title

_VERDICTS: dict[str, tuple[str, Colour]] = {
    "better": ("Better", "good"),
    "worse": ("Worse", "bad"),
    "noise": ("Could be noise", "warn"),
    "same": ("No change", "plain"),
}
_ORDER = {"worse": 0, "mixed": 1, "better": 2, "same": 3}
_MAX_DIFF_LENGTH = 4000
"""The number of an output's characters that are diffed. The row's page shows the complete output."""


@action
def select_run(app: App, run_id: str, side: int) -> None:
    parts = list(app.route.parts)
    parts[side] = run_id
    app.navigate("experiments", *parts)


def render_main(app: App) -> Node:
    runs = app.project[RUNS]
    baseline, candidate = runs.get(app.route.get_part(1)), runs.get(app.route.get_part(2))
    if not (baseline and candidate):
        return render_run_not_found()
    key = (app.route, runs.revision, app.project[ROWS].revision)
    return app.get_cached(
        "experiment comparison page", key, lambda: render_to_markup(_render_comparison(app, baseline, candidate))
    )


def _render_comparison(app: App, baseline: Run, candidate: Run) -> Node:
    names = {run.id: run.name for run in app.project[RUNS].values()}
    pickers = [
        render_select(names, baseline.id, on_change(select_run, 1), aria_label="Before"),
        render_icon_button(
            render_icon("arrow-right-left"),
            "Swap",
            href=build_href("experiments", "compare", candidate.id, baseline.id),
        ),
        render_select(names, candidate.id, on_change(select_run, 2), aria_label="After"),
    ]
    try:
        comparison = app.get_cached(
            "experiment comparison",
            (baseline, candidate, app.project[ROWS].revision),
            lambda: compare_runs(baseline, get_run_rows(app, baseline), candidate, get_run_rows(app, candidate)),
        )
    except InputError as error:
        return render_page_layout("Compare", render_callout(str(error), "warn"), actions=pickers)
    return render_page_layout(
        "Compare",
        render_callout(" ".join(comparison.notes)) if comparison.notes else None,
        h.div(".columns")[[_render_change(change, comparison) for change in comparison.changes]],
        _render_examples(app, comparison),
        subtitle=f"From “{baseline.name}” to “{candidate.name}”, "
        f"on {format_count(len(comparison.pairs), 'shared example')}.",
        actions=pickers,
    )


def _render_change(change: MetricChange, comparison: Comparison) -> Node:
    label, colour = _VERDICTS[change.verdict]
    interval = change.difference.interval
    interval_text = interval and " The true change is probably from {} to {}.".format(
        *map(change.format_change, interval)
    )
    bar_items = [
        Bar(truncate(comparison.baseline.name, 24), change.before, change.format(change.before), color="muted"),
        Bar(truncate(comparison.candidate.name, 24), change.after, change.format(change.after)),
    ]
    return render_card(
        [get_metric_title(change.metric), not change.metric.higher_is_better and h.span(".hint")[" lower is better"]],
        render_bars(bar_items, max_value=max(1, change.before, change.after)),
        h.p(".muted")[change.sentence, interval_text],
        actions=[h.strong[change.format_change(change.difference.value)], render_badge(label, colour)],
        data_testid="change",
    )


def _render_examples(app: App, comparison: Comparison) -> Node:
    def group_pairs() -> dict[str, list[ExamplePair]]:
        pairs = sorted(comparison.pairs, key=lambda pair: _ORDER[pair.movement])
        return {
            "": [pair for pair in pairs if pair.movement != "same" or pair.output_changed],
            "worse": [pair for pair in pairs if pair.movement in ("worse", "mixed")],
            "better": [pair for pair in pairs if pair.movement in ("better", "mixed")],
            "all": pairs,
        }

    groups = app.get_cached(
        "experiment pairs", (comparison.baseline, comparison.candidate, app.project[ROWS].revision), group_pairs
    )
    filter_name = app.route.query.get("show", "")
    titles = {"": "Changed", "worse": "Worse", "better": "Better", "all": "All"}
    pairs, links = paginate_by_route(app, groups.get(filter_name, groups[""]))
    runs = (comparison.baseline, comparison.candidate)
    row_indexes = [{id(row): index for index, row in enumerate(get_run_rows(app, run))} for run in runs]
    changes = {change.metric.name: change for change in comparison.changes}

    def render_example(pair: ExamplePair) -> Node:
        rows = pair.representative_rows
        segments = compute_text_diff(*(truncate(_format_outcome(row), _MAX_DIFF_LENGTH) for row in rows))
        score_badges = [
            render_badge(
                "{}: {} → {}".format(
                    get_metric_title(changes[name].metric), *map(changes[name].format_row, pair.scores[name])
                ),
                "good" if gain > 0 else "bad",
            )
            for name, gain in pair.gains.items()
            if gain
        ]
        sides = [
            h.div[
                h.a(".hint", href=build_href("experiments", "row", run.id, str(indexes.get(id(row), -1) + 1)))[
                    run.name
                ],
                h.div(class_=["prewrap", row.error is not None and "bad-text"], dir="auto")[
                    _render_diff(segments, segment_kind)
                ],
            ]
            for run, row, indexes, segment_kind in zip(runs, rows, row_indexes, ("removed", "added"), strict=True)
        ]
        head = h.div(".row")[
            h.strong(".grow.experiment-cell", dir="auto")[summarize_value(rows[1].input)], score_badges
        ]
        return h.div(".experiment-pair", data_movement=pair.movement)[head, h.div(".experiment-sides")[sides]]

    choices = [
        (
            render_counted_label(title, len(groups[name])),
            on_click(select_query_value, "show", name),
            name == filter_name,
        )
        for name, title in titles.items()
    ]
    return render_card(
        "Examples",
        h.div[map(render_example, pairs)] if pairs else h.p(".muted")["None."],
        links,
        actions=render_segmented_control("Show", choices),
    )


def _format_outcome(row: Row) -> str:
    return to_text(row.output, indent=2) if row.error is None else row.error


def _render_diff(segments: list[DiffSegment], segment_kind: str) -> Node:
    tag = h.del_ if segment_kind == "removed" else h.ins
    return [text if kind == "same" else tag[text] for kind, text in segments if kind in ("same", segment_kind)]
