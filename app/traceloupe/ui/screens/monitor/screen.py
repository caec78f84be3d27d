"""Monitor: how often each kind of failure really occurs in the loaded traffic."""

from collections.abc import Callable
from functools import partial

import htpy as h
from htpy import Node

from traceloupe.audits.audit import AUDITS
from traceloupe.formatting import build_slug, format_count, format_datetime
from traceloupe.judges.validation import JudgeValidator
from traceloupe.monitoring.project_monitor import SAMPLES, Sample, SampleVerdicts, list_population
from traceloupe.reports.charts import compute_scale_max, render_bar
from traceloupe.reports.monitor.category import describe_method
from traceloupe.reports.monitor.formats import select_report_serializer
from traceloupe.services.monitoring.samples import build_report
from traceloupe.ui.components.elements import (
    ButtonKind,
    render_badge,
    render_button,
    render_callout,
    render_empty_state,
    render_file_button,
    render_icon,
    render_menu,
    render_menu_item,
    render_page_layout,
    render_side_list,
)
from traceloupe.ui.framework.actions import KeyBinding, action, on_click, on_click_lazy, on_files
from traceloupe.ui.framework.app import ActionResult, App
from traceloupe.ui.framework.routes import build_href
from traceloupe.ui.framework.screens import Panes, Screen
from traceloupe.ui.screens.judges.exchange import open_judges
from traceloupe.ui.screens.monitor.audits import queue
from traceloupe.ui.screens.monitor.audits.card import render_audit_card, render_unmeasured_audits
from traceloupe.ui.screens.monitor.audits.planning import tighten_rate
from traceloupe.ui.screens.monitor.audits.state import is_queue_open
from traceloupe.ui.screens.monitor.detail import open_flagged, render_detail, render_tighten_button
from traceloupe.ui.screens.monitor.runs import choose_and_run, run_on_sample
from traceloupe.ui.screens.monitor.state import (
    get_latest_sample,
    get_overall_rates,
    get_sample_verdicts,
    get_selected_category,
    get_selected_field,
    get_selected_period,
    list_fields,
    list_validators,
)
from traceloupe.ui.screens.project.file_import import render_load_button

MAX_EXPORTED_FIELDS = 6
SMALL_RATE = 0.25
"""Rates below this are hard to compare on a scale of 100%."""


def render_screen(app: App) -> Panes | Node:
    if is_queue_open(app):
        return queue.render_queue(app)
    judges, sample = list_validators(app), get_latest_sample(app)
    if not (judges and app.project.conversations.rows and sample):
        if app.project[AUDITS]:
            actions = [_render_import_button(), _render_run_button(app, "Measure failure rates") if judges else None]
            return render_page_layout("Monitor", render_unmeasured_audits(app), actions=actions)
        return _render_empty_state(app, judges)
    if (verdict_sets := get_sample_verdicts(app)) is None:
        return render_page_layout("Monitor", h.p(".muted")["Counting the verdicts…"])
    category = get_selected_category(app) or judges[0].category
    source = f" From {sample.file}." if sample.file else ""
    main = render_page_layout(
        "Monitor",
        _render_outdated_notice(app, sample) if verdict_sets else None,
        render_detail(app, verdict_sets[category.id])
        if category.id in verdict_sets
        else [_render_not_measured(app, category.id, category.name), render_audit_card(app, category.id)],
        subtitle=f"{sample.traffic.sentence}{source} Measured {format_datetime(sample.drawn_at)}.",
        actions=[
            _render_import_button(),
            _render_export_menu(app) if verdict_sets else None,
            _render_run_button(app, "Measure again", "plain"),
        ],
        key=f"monitor-{category.id}",
    )
    return Panes(main, side=_render_category_list(app, judges, verdict_sets, category.id))


def _render_import_button() -> Node:
    return render_file_button(
        [render_icon("upload"), "Import judges"], on_files(open_judges), data_testid="import-judges"
    )


def _render_run_button(app: App, text: str, kind: ButtonKind = "primary") -> Node:
    content = [render_icon("play"), text, h.kbd["m"]]
    return render_button(content, on_click(choose_and_run), kind=kind, disabled=bool(app.jobs), data_testid="measure")


def _render_empty_state(app: App, judges: list[JudgeValidator]) -> Node:
    purpose = (
        "A judge reads your traffic and flags one kind of failure. Monitor turns that count into the true rate, over "
        "time and by any field, and a short audit makes it precise."
    )
    symbol, loaded = render_icon("activity"), len(app.project.conversations.rows)
    if not judges:
        build = render_button("Build a judge", href=build_href("judges"), kind="primary")
        text = f"{purpose} Build one from your labels, or import judges that were validated elsewhere."
        return render_empty_state(symbol, "No judges yet", text, build, _render_import_button())
    if not loaded:
        return render_empty_state(
            symbol, "No traffic yet", f"{purpose} Load some production traces to begin.", render_load_button("primary")
        )
    text = (
        f"{purpose} This project has {format_count(len(judges), 'judge')} and {format_count(loaded, 'conversation')}."
    )
    return render_empty_state(
        symbol,
        "How often does it really fail?",
        text,
        _render_run_button(app, "Measure failure rates"),
        _render_import_button(),
    )


def _render_category_list(
    app: App, judges: list[JudgeValidator], verdict_sets: dict[str, SampleVerdicts], current: str
) -> Node:
    rates = {key: get_overall_rates(app, verdict_set) for key, verdict_set in verdict_sets.items()}
    max_value = compute_scale_max([category_rates.overall.best for category_rates in rates.values()])
    max_value = 1 if max_value > SMALL_RATE else max_value

    def render_entry(validator: JudgeValidator) -> Node:
        name, category_rates = h.span(".grow", dir="auto")[validator.category.name], rates.get(validator.category.id)
        if not (category_rates and (estimate := category_rates.overall.best)):
            return h.span(".monitor-entry")[name, render_badge("no verdicts" if category_rates else "not run")]
        return h.span(".monitor-entry")[
            name,
            h.strong[category_rates.overall.format_headline()],
            render_bar(estimate, max_value, color="accent" if category_rates.overall.estimate else "muted"),
            h.span(".hint")[describe_method(category_rates.overall)],
        ]

    return render_side_list(
        "Failure categories",
        [
            (
                render_entry(validator),
                build_href("monitor", validator.category.id, **app.route.query),
                validator.category.id == current,
            )
            for validator in judges
        ],
    )


def _render_not_measured(app: App, category_id: str, name: str) -> Node:
    text = (
        f"The judge for “{name}”, as it is now, has not been through this whole sample, and a part of it would not be "
        "a fair one. Answers that you already have are not paid for again."
    )
    start = render_button(
        [render_icon("play"), "Run this judge"], on_click(run_on_sample, category_id), disabled=bool(app.jobs)
    )
    return render_empty_state(
        render_icon("activity"), "Not measured yet", text, start, render_tighten_button(app, category_id)
    )


def _render_outdated_notice(app: App, sample: Sample) -> Node:
    project, traffic = app.project, sample.traffic
    key = project.conversations.revision, project[SAMPLES].revision
    loaded = app.get_cached("monitor population", key, lambda: len(list_population(project, sample.file)))
    if (new_count := loaded - traffic.readable - traffic.without_text) <= 0:
        return None
    update = h.button(".link", on_click(run_on_sample, ""), type="button")["Bring the figures up to date"]
    return render_callout([f"These figures leave out {format_count(new_count, 'conversation')} loaded since. ", update])


def _render_export_menu(app: App) -> Node:
    privacy = "redacted" if app.project.redaction.enabled else "not redacted"
    return render_menu(
        "monitor-export",
        [render_icon("download"), "Report", render_icon("chevron-down")],
        render_menu_item(
            [render_icon("presentation"), "For a manager, with examples"],
            on_click_lazy("screens.analyze.report:export_report"),
        ),
        render_menu_item([render_icon("file-text"), "HTML with charts"], on_click(export_report, "html"), hint=privacy),
        render_menu_item([render_icon("sheet"), "CSV"], on_click(export_report, "csv"), hint=privacy),
        render_menu_item([render_icon("braces"), "JSON"], on_click(export_report, "json"), hint=privacy),
    )


@action
async def export_report(app: App, kind: str) -> None:
    if not (verdict_sets := list((get_sample_verdicts(app) or {}).values())):
        return
    fields = list(dict.fromkeys([get_selected_field(app), *list_fields(app)[1]]))[:MAX_EXPORTED_FIELDS]
    with app.track_job("Writing the report", resume_hint="Download the report again.") as job:
        report = await build_report(verdict_sets, fields, get_selected_period(app), job.report_and_yield)
    name = f"{build_slug(app.project.info.name)}-failure-rates.{kind}"
    app.host.download(name, select_report_serializer(name)(report))


async def _tighten_selected_rate(app: App) -> None:
    if not app.jobs and (category := get_selected_category(app)):
        await tighten_rate(app, category.id)


def _unless_auditing(handler: Callable[[App], ActionResult]) -> Callable[[App], ActionResult]:
    """Disable `handler` in an audit's queue, where it would leave the queue or reveal the judge's verdicts."""
    return lambda app: None if is_queue_open(app) else handler(app)


def _move_by(app: App, offset: int) -> None:
    if is_queue_open(app):
        queue.move_by(app, offset)
        return
    ids, current = [validator.category.id for validator in list_validators(app)], get_selected_category(app)
    if ids:
        index = ids.index(current.id) if current and current.id in ids else 0
        app.navigate("monitor", ids[(index + offset) % len(ids)], **app.route.query)


SCREEN = Screen(
    render_screen,
    [
        KeyBinding(["m"], "Measure failure rates", _unless_auditing(choose_and_run)),
        KeyBinding(["t"], "Tighten this rate", _unless_auditing(_tighten_selected_rate)),
        KeyBinding(["j"], "Next category, or question", partial(_move_by, offset=1)),
        KeyBinding(["k"], "Previous category, or question", partial(_move_by, offset=-1)),
        KeyBinding(["o"], "Review what was flagged", _unless_auditing(open_flagged)),
        *queue.ANSWER_KEYS,
    ],
)
