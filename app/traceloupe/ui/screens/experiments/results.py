"""One run: its means, its slices and its rows."""

from collections.abc import Sequence

import htpy as h
from htpy import Node

from traceloupe.datasets.repository import DATASETS
from traceloupe.experiments.results.summary import Summary, group_by_field, list_slice_fields, summarize_run
from traceloupe.experiments.runs import ROWS, RUNS, Row, Run
from traceloupe.formatting import format_count, format_datetime
from traceloupe.reports.charts import Bar, render_bar_legend, render_bars
from traceloupe.stats.proportions import Estimate
from traceloupe.ui.components.elements import (
    render_badge,
    render_button,
    render_callout,
    render_card,
    render_counted_label,
    render_icon,
    render_icon_button,
    render_menu,
    render_menu_item,
    render_page_layout,
    render_segmented_control,
    render_select,
    render_table,
)
from traceloupe.ui.components.markup import render_to_markup
from traceloupe.ui.components.pager import paginate_by_route
from traceloupe.ui.framework.actions import on_change, on_click, on_click_lazy
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import build_href
from traceloupe.ui.screens.datasets.examples import summarize_value
from traceloupe.ui.screens.datasets.store import get_app_repository
from traceloupe.ui.screens.experiments import actions
from traceloupe.ui.screens.experiments.draft import RunDraft, get_run_rows, repeat_run, rescore_run
from traceloupe.ui.screens.experiments.navigation import (
    FILTERS,
    build_query_route,
    build_row_route,
    get_current_run,
    get_visible_indexes,
    list_slice_indexes,
    render_run_not_found,
    select_query_value,
    set_query,
)
from traceloupe.ui.screens.experiments.score_components import (
    compute_scale,
    get_estimate,
    get_metric_title,
    render_mean,
    render_score_badge,
)

_MAX_SLICES = 30


def render_main(app: App) -> Node:
    if not (run := get_current_run(app)):
        return render_run_not_found()
    is_running = run.id in app.get_state(RunDraft).running_ids
    key = (app.route, app.project[RUNS].revision, app.project[ROWS].revision, is_running)
    return app.get_cached("experiment run", key, lambda: render_to_markup(_render_run(app, run, is_running)))


def _render_run(app: App, run: Run, is_running: bool) -> Node:
    rows = get_run_rows(app, run)
    dataset = run.dataset_name + (f" v{run.dataset_version}" if run.dataset_version else "")
    repeats = f"{run.repetitions} tries each" if run.repetitions > 1 else ""
    facts = [run.target or "Existing outputs", dataset, repeats, format_datetime(run.created_at)]
    summaries = app.get_cached(
        "experiment summaries", (run, app.project[ROWS].revision), lambda: summarize_run(run, rows)
    )
    return render_page_layout(
        [run.name, " ", run.label and render_badge(run.label)],
        _render_status(run, rows, is_running),
        _render_redaction_notice(rows),
        _render_scores(summaries, run) if summaries else None,
        _render_slices(app, run, rows) if summaries else None,
        _render_rows(app, run, rows),
        subtitle=" · ".join(filter(None, facts)),
        actions=_render_actions(app, run, is_running),
        key=run.id,
    )


def _render_actions(app: App, run: Run, is_running: bool) -> Node:
    others = [other for other in reversed(list(app.project[RUNS].values())) if other.id != run.id]
    others.sort(key=lambda other: other.dataset_name != run.dataset_name)

    def render_comparison_item(other: Run) -> Node:
        older, newer = sorted((other, run), key=lambda candidate: candidate.created_at)
        return render_menu_item(
            other.name, href=build_href("experiments", "compare", older.id, newer.id), hint=other.dataset_name
        )

    return [
        render_menu("compare-with", [render_icon("git-compare"), "Compare with"], *map(render_comparison_item, others))
        if others
        else None,
        render_button([render_icon("repeat"), "Run again"], on_click(repeat_run, run.id)) if run.setup else None,
        render_menu(
            "run-menu",
            render_icon("ellipsis"),
            render_menu_item(
                "Export results",
                on_click(actions.export_run, run.id, False),
                hint="redacted" * app.project.redaction.enabled,
            ),
            render_menu_item("Export whole", on_click(actions.export_run, run.id, True), hint="not redacted"),
            render_menu_item("Score with other evaluators", on_click(rescore_run, run.id)),
            render_menu_item("Rename", on_click(actions.open_rename_dialog, run.id)),
            render_menu_item("Delete", on_click(actions.remove_run, run.id), disabled=is_running),
            aria_label="More",
        ),
    ]


def _render_status(run: Run, rows: Sequence[Row], is_running: bool) -> Node:
    pending_count, failed_rows = (
        sum(row.waiting for row in rows) + run.unfinished,
        [row for row in rows if row.error is not None],
    )
    incomplete_count = sum(not run.is_row_complete(row) for row in rows)
    if is_running:
        return render_callout(
            f"Running: {len(rows) - incomplete_count:,} of {format_count(len(rows), 'row')} are done. "
            "You can keep working."
        )
    unscored_count = sum(any(row.needs(metric.name) for metric in run.metrics) for row in rows)
    messages = [
        f"It was stopped with {format_count(pending_count, 'row')} to go." if pending_count else "",
        f"{format_count(len(failed_rows), 'row')} got no output. The means leave such rows out." if failed_rows else "",
        f"{format_count(unscored_count, 'row')} could not be fully scored." if unscored_count else "",
    ]
    if not any(messages):
        return None
    causes = [row.error for row in failed_rows[:1]] or [
        score.error for row in rows for score in row.scores if not score.is_final
    ]
    resume_button = render_button(
        "Resume" if pending_count else "Retry",
        on_click_lazy("screens.experiments.launcher:resume_run", run.id),
        small=True,
    )
    if len(failed_rows) == len(rows) > 0:
        messages = ["No row got an output. Fix the cause below and retry, or change the setup with “Run again”."]
    text = h.div(".grow")[
        " ".join(filter(None, messages)), h.div(".hint")[summarize_value(causes[0])] if causes else None
    ]
    return render_callout(
        h.div(".row", data_testid="run-trouble")[text, resume_button if incomplete_count and run.setup else None],
        "warn",
    )


def _render_redaction_notice(rows: Sequence[Row]) -> Node:
    if not (count := sum(row.request_redacted for row in rows)):
        return None
    text = (
        f"In {format_count(count, 'row')} the model saw placeholders for personal data, which can change its answer. "
    )
    return h.p(".muted", data_testid="run-redacted")[text, h.a(href=build_href("privacy"))["Privacy"]]


def _render_scores(summaries: list[Summary], run: Run) -> Node:
    def build_bar(summary: Summary) -> Bar:
        metric, judged = summary.metric, summary.passed + summary.failed
        counts = [
            f"{summary.passed:,} of {judged:,} passed" if judged else f"{summary.scored:,} scored",
            format_count(summary.errors, "error") if summary.errors else "",
            f"{summary.skipped:,} skipped" if summary.skipped else "",
            "" if metric.higher_is_better else "lower is better",
        ]
        label = [
            h.strong(title=metric.description or None)[get_metric_title(metric)],
            h.div(".hint")[" · ".join(filter(None, counts))],
        ]
        figure = summary.format(summary.mean.value) if summary.mean else "—"
        text = [h.strong(data_metric=metric.name)[figure], h.div(".hint")[summary.interval_text]]
        return Bar(label, _normalize_estimate(summary), text, color="accent" if metric.higher_is_better else "bad")

    lead = "The whiskers show where each mean would probably lie with many more examples like these."
    repeats = " Repetitions of one example count as one." if run.repetitions > 1 else ""
    return render_card(
        "Scores",
        render_bars([build_bar(summary) for summary in summaries], max_value=1),
        subtitle=lead + repeats,
        actions=render_bar_legend(),
    )


def _normalize_estimate(summary: Summary) -> float | Estimate | None:
    value, maximum = get_estimate(summary), compute_scale([summary])
    if isinstance(value, Estimate):
        return Estimate(value.value / maximum, value.low / maximum, value.high / maximum)
    return value and value / maximum


def _render_slices(app: App, run: Run, rows: Sequence[Row]) -> Node:
    revision = app.project[ROWS].revision
    fields = app.get_cached("experiment fields", (run.id, revision), lambda: list_slice_fields(rows))
    if not fields:
        return None
    field = app.route.query.get("by") or fields[0]

    def summarize_slices() -> tuple[list[tuple[str, int, list[Summary]]], int]:
        groups = list(group_by_field(rows, field).items())
        return [(value, len(members), summarize_run(run, members)) for value, members in groups[:_MAX_SLICES]], len(
            groups
        )

    groups, count = app.get_cached("experiment slices", (run, revision, field), summarize_slices)
    maximums = [compute_scale(column) for column in zip(*(summaries for _, _, summaries in groups), strict=True)]
    lines = [
        [
            h.a(href=build_query_route(app, by=field, value=value).fragment)[summarize_value(value)],
            f"{size:,}",
            *map(render_mean, summaries, maximums, strict=True),
        ]
        for value, size, summaries in groups
    ]
    return render_card(
        "Slices",
        h.div(".experiment-table", data_testid="slices")[
            render_table([field, "Rows", *map(get_metric_title, run.metrics)], lines, [1])
        ],
        h.p(".hint")[f"And {format_count(count - len(groups), 'smaller slice')}."] if count > len(groups) else None,
        actions=[
            _render_coverage_link(app, run),
            h.span(".muted")["by"],
            render_select(fields, field, on_change(set_query, "by"), aria_label="Slice by"),
        ],
    )


def _render_coverage_link(app: App, run: Run) -> Node:
    def is_generated() -> bool:
        return any(example.generated for example in get_app_repository(app).load(run.dataset_name).examples)

    names = app.project[DATASETS]
    if run.dataset_name in names and app.get_cached(
        "experiment generated", (run.dataset_name, names.revision), is_generated
    ):
        return render_button("Heat map and gaps", href=build_href("datasets", run.dataset_name, "coverage"))
    return None


def _render_rows(app: App, run: Run, rows: Sequence[Row]) -> Node:
    query, slice_indexes, visible_indexes = app.route.query, list_slice_indexes(app, run), get_visible_indexes(app, run)
    titles = {"": "All", "failed": "Failed", "errors": "Errors"}
    filters = [
        (
            render_counted_label(title, sum(FILTERS[name](rows[index]) for index in slice_indexes)),
            on_click(select_query_value, "show", name),
            name == query.get("show", ""),
        )
        for name, title in titles.items()
    ]
    chip = (
        query.get("value")
        and h.span(".chip")[
            f"{query.get('by')}: {summarize_value(query['value'])}",
            render_icon_button(render_icon("x"), "Show every slice", on_click(select_query_value, "value", "")),
        ]
    )

    def render_cells(index: int) -> list[Node]:
        row = rows[index]
        output: Node = h.span(".hint")["Waiting"] if row.waiting else summarize_value(row.output)
        attempt = f"try {row.repetition + 1}" if run.repetitions > 1 else ""
        return [
            [
                h.a(".experiment-cell", href=build_row_route(app, run, index).fragment, dir="auto")[
                    summarize_value(row.input)
                ],
                attempt and h.span(".hint")[attempt],
                row.request_redacted and [" ", render_badge("request redacted")],
            ],
            h.div(class_=["experiment-cell", row.error is not None and "bad-text"], dir="auto")[
                summarize_value(row.error) if row.error else output
            ],
            *(render_score_badge(row.score_by(metric.name), metric) for metric in run.metrics),
        ]

    on_page, links = paginate_by_route(app, visible_indexes)
    header = ["Input", "Output", *map(get_metric_title, run.metrics)]
    return render_card(
        "Rows",
        h.div(".experiment-table.rows", data_testid="run-rows")[render_table(header, map(render_cells, on_page))]
        if visible_indexes
        else h.p(".muted")["No row fits."],
        links,
        actions=[
            chip,
            render_segmented_control("Show", filters),
            render_button(
                [render_icon("inbox"), f"Review {len(visible_indexes):,}"],
                on_click(actions.send_to_review, run.id),
                disabled=not visible_indexes,
                title="Send these outputs to the review queue",
            ),
        ],
    )
