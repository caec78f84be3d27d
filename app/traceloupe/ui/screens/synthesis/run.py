"""A planned run: its cost, its messages as they come, the rejects, and its coverage."""

from collections.abc import Sequence

import htpy as h
from htpy import Node

from traceloupe.datasets.examples import to_text
from traceloupe.formatting import format_count, truncate
from traceloupe.llm.cost import UsageTotals, format_dollars
from traceloupe.services.synthesis.drafts import get_run_draft, list_unsaved_examples
from traceloupe.synthesis.dimensions import DimensionSpec
from traceloupe.synthesis.generator import PREVIEW_SIZE, ExampleGenerator, GenerationReport, describe_failure
from traceloupe.synthesis.tasks import ANSWER_KEY, TASKS, Attempt, GenerationTask
from traceloupe.ui.components.elements import (
    render_badge,
    render_button,
    render_callout,
    render_count,
    render_icon,
    render_icon_button,
    render_select,
    render_stat,
    render_table,
    render_tabs,
)
from traceloupe.ui.components.pager import PagerState, render_state_pager
from traceloupe.ui.framework.actions import on_change, on_click
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import build_href
from traceloupe.ui.screens.datasets.store import get_app_repository
from traceloupe.ui.screens.settings.provider import create_project_client, get_provider_settings
from traceloupe.ui.screens.synthesis.actions import (
    copy_task,
    generate_examples,
    paste_answers,
    remove_task,
    save_examples,
    set_attempt_accepted,
    set_value,
)
from traceloupe.ui.screens.synthesis.coverage import build_visible_cells, render_axis_selectors, render_coverage_map
from traceloupe.ui.screens.synthesis.drafts import Activity, list_run_tasks

MAX_SELECT_OPTIONS = 30
"""Longer option lists make a page of 50 rows too large."""


def render_run_tab(app: App) -> Node:
    tasks, draft = list_run_tasks(app), get_run_draft(app.project)
    revision = app.project[TASKS].revision
    report = app.get_cached("synthesis report", revision, lambda: GenerationReport.from_tasks(tasks))
    is_writing = app.get_state(Activity).is_writing
    spec = draft.recipe.design
    titles: dict[str, Node] = {"": "Messages" if spec.dimensions else "Questions"}
    titles["rejected"] = ["Rejected", render_count(report.rejected)]
    if spec.dimensions:
        titles["coverage"] = "Coverage"
    part = app.route.get_part(1) if app.route.get_part(1) in titles else ""
    if part == "coverage":
        content = _render_coverage(app, spec, tasks, report)
    else:
        content = _render_rejects(app, tasks, is_writing) if part else _render_tasks(app, spec, tasks, is_writing)
    return [
        h.div(".stats", data_testid="synthesis", data_written=report.written, data_busy=is_writing)[
            render_stat(
                "Written",
                f"{report.written:,} of {report.planned:,}",
                h.progress(max=report.planned, value=report.written, aria_label="Written"),
            ),
            render_stat("Rejected", f"{report.rejected:,}", "Too short, with a blank left in, or a near-duplicate"),
            _render_cost(app, report.planned - report.written),
        ],
        _render_buttons(app, report, is_writing),
        None if is_writing else _render_shortfall(report),
        render_tabs(
            "Results", [(title, build_href("synthesize", "write", key), key == part) for key, title in titles.items()]
        ),
        content,
        h.p(".hint")[f"Near-duplicates are found by {draft.measure}."] if draft.measure else None,
    ]


def _render_cost(app: App, remaining: int) -> Node:
    if not remaining:
        return render_stat("Cost of the rest", "None", "Everything is written")
    config, tasks, settings = get_run_draft(app.project).recipe, list_run_tasks(app), get_provider_settings(app)

    def estimate_full_plan() -> UsageTotals:
        return ExampleGenerator(config, [task.replace(attempts=()) for task in tasks]).estimate(
            create_project_client(app)
        )

    spend = app.get_cached(
        "synthesis cost", (config, len(tasks), tasks[0].chunk, settings), estimate_full_plan
    ).scale_by(remaining / len(tasks))
    size = f"{format_count(remaining, 'call')}, about {round(spend.usage.total, -2):,} tokens"
    if spend.cost is None or not settings.chosen_model:
        return render_stat("Cost of the rest", "Unknown", f"{size}; no price is set")
    return render_stat("Cost of the rest", f"≈ {format_dollars(spend.cost)}", f"{size} of {settings.chosen_model}")


def _render_buttons(app: App, report: GenerationReport, is_writing: bool) -> Node:
    remaining, draft, repository = report.planned - report.written, get_run_draft(app.project), get_app_repository(app)
    key = app.project[TASKS].revision, repository.versions.revision, draft.dataset
    new = app.get_cached("unsaved examples", key, lambda: len(list_unsaved_examples(app.project)))
    offers_preview = remaining > PREVIEW_SIZE and not report.written
    target = repository.datasets.get(draft.dataset)
    save_label = (
        f"Save {new:,} as version {target.version + 1} of “{truncate(target.name, 30)}”"
        if target
        else "Save as dataset"
    )
    write_label = f"Write {'the other' if report.written else 'all'} {remaining:,}"
    return h.div(".row")[
        offers_preview
        and render_button(
            [render_icon("eye"), "Preview five"], on_click(generate_examples, True), kind="primary", disabled=is_writing
        ),
        remaining > 0
        and [
            render_button(
                [render_icon("sparkles"), write_label],
                on_click(generate_examples, False),
                kind="plain" if offers_preview else "primary",
                disabled=is_writing,
            ),
            render_button(
                [render_icon("copy"), "No key? Copy prompts"],
                on_click(paste_answers, None),
                kind="quiet",
                disabled=is_writing,
            ),
        ],
        h.span(".grow"),
        render_button(f"Saved in “{truncate(target.name, 30)}”", href=build_href("datasets", target.name))
        if target and report.written and not new
        else render_button(
            [render_icon("database"), save_label],
            on_click(save_examples),
            kind="plain" if remaining else "primary",
            disabled=is_writing or not new,
        ),
    ]


def _render_shortfall(report: GenerationReport) -> Node:
    if not report.failed_tasks:
        return None
    lines = [h.li[task.title, " — ", describe_failure(task)] for task in report.failed_tasks[:3]]
    advice = "Write them again, restore a rejected one, or save without them."
    return render_callout([h.strong[f"{len(report.failed_tasks):,} missing. "], advice, h.ul[lines]], "warn")


def _render_tasks(app: App, spec: DimensionSpec, tasks: Sequence[GenerationTask], is_writing: bool) -> Node:
    rows = []
    for task in app.get_state(PagerState).get_page("slots", tasks):
        accepted_attempts = [(index, attempt) for index, attempt in enumerate(task.attempts) if attempt.fault is None]
        for index, attempt in accepted_attempts:
            reject = on_click(set_attempt_accepted, task.number, index, False)
            rows.append(
                [
                    _render_task_source(task),
                    _render_attempt(attempt),
                    render_icon_button(render_icon("x"), "Reject", reject, disabled=is_writing),
                ]
            )
        if not accepted_attempts:
            status_text = (
                describe_failure(task)
                if task.attempts or task.error
                else task.chunk.text
                if task.chunk
                else "Not written yet"
            )
            source = _render_task_source(task) if is_writing or task.chunk else _render_editable_values(spec, task)
            rows.append(
                [
                    source,
                    h.span(".muted")[truncate(status_text, 160)],
                    None if is_writing else _render_task_buttons(task),
                ]
            )
    return _render_task_table(
        app, rows, len(tasks), ["Combination", "Message"] if spec.dimensions else ["Chunk", "Question"]
    )


def _render_rejects(app: App, tasks: Sequence[GenerationTask], is_writing: bool) -> Node:
    rejects = [(task, index, attempt) for task in tasks for index, attempt in enumerate(task.attempts) if attempt.fault]
    rows = [
        [
            _render_task_source(task),
            [_render_attempt(attempt), h.div(".hint.bad-text")[attempt.fault]],
            render_button(
                "Restore", on_click(set_attempt_accepted, task.number, index, True), small=True, disabled=is_writing
            ),
        ]
        for task, index, attempt in app.get_state(PagerState).get_page("rejects", rejects)
    ]
    return (
        _render_task_table(app, rows, len(rejects), ["Written for", "Text and reason"])
        if rows
        else h.p(".muted")["Nothing has been rejected."]
    )


def _render_task_table(app: App, rows: list[list[Node]], total: int, head: list[str]) -> Node:
    actions = h.span(".visually-hidden")["Actions"]
    return [
        h.div(".slots", data_testid="slots")[render_table([*head, actions], rows, numeric=[2])],
        render_state_pager(app, total),
    ]


def _render_task_source(task: GenerationTask) -> Node:
    if chunk := task.chunk:
        location = f"page {chunk.page}" if chunk.page else f"chunk {chunk.number}"
        return h.div(".chips")[render_badge(h.span(".truncate")[chunk.document]), render_badge(location)]
    return h.div(".chips")[
        [render_badge(h.span(".truncate")[to_text(value)], title=name) for name, value in task.values.items()]
    ]


def _render_editable_values(spec: DimensionSpec, task: GenerationTask) -> Node:
    def render_selector(name: str, values: Sequence[object]) -> Node:
        selected = to_text(task.values[name])
        if len(values) > MAX_SELECT_OPTIONS:
            return render_badge(selected, title=name)
        return render_select(
            map(to_text, values), selected, on_change(set_value, task.number, name), aria_label=name, title=name
        )

    return h.div(".chips")[[render_selector(dimension.name, dimension.values) for dimension in spec.dimensions]]


def _render_task_buttons(task: GenerationTask) -> Node:
    return [
        render_icon_button(render_icon("copy"), "Copy its prompt", on_click(paste_answers, task.number)),
        None
        if task.chunk
        else render_icon_button(render_icon("plus"), "One more like it", on_click(copy_task, task.number)),
        render_icon_button(render_icon("trash"), "Remove from the plan", on_click(remove_task, task.number)),
    ]


def _render_attempt(attempt: Attempt) -> Node:
    first = attempt.examples[0]
    answers = [("Expected", first.reference)] if first.reference is not None else []
    answers += [
        ("Wrong on purpose", example.output)
        for example in attempt.examples
        if example.metadata.get(ANSWER_KEY) == "wrong"
    ]
    return [
        h.div(".prewrap", dir="auto")[truncate(attempt.message, 1200)],
        [h.div(".hint", dir="auto")[f"{label}: {truncate(to_text(value), 400)}"] for label, value in answers],
    ]


def _render_coverage(app: App, spec: DimensionSpec, tasks: Sequence[GenerationTask], report: GenerationReport) -> Node:
    counted = [task.values for task in tasks if task.is_complete or not report.written]
    cells = build_visible_cells(app, spec, counted)
    subject = "Written messages" if report.written else "Planned messages"
    return [
        h.div(".row.fields")[render_axis_selectors(app, spec)],
        render_coverage_map(app, spec, cells, f"{subject} in each cell"),
    ]
