"""The banner that reports the result of an import."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field

import htpy as h
from htpy import Node

from traceloupe.formatting import format_count
from traceloupe.project.conversation_store import ImportChanges
from traceloupe.traces.options import FileReport
from traceloupe.ui.components.elements import render_button, render_collapsible
from traceloupe.ui.framework.actions import action, on_click, on_click_lazy
from traceloupe.ui.framework.app import App, Notice, Tone

LARGE_IMPORT_COUNT = 1000
SAMPLE_SIZE = 100
MAX_VISIBLE_PROBLEMS = 3
MAX_COLLAPSED_PROBLEMS = 200


@dataclass
class ImportState:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    is_sample_requested: bool = False


def show_sample_banner(app: App, changes: ImportChanges) -> None:
    if len(changes.added) >= LARGE_IMPORT_COUNT and "load" not in app.banners:
        app.banners["load"] = Notice("This is more than anyone reads.", button=_render_sample_button())


def _render_sample_button() -> Node:
    return render_button(f"Start with a random {SAMPLE_SIZE}", on_click(start_with_sample), small=True, kind="primary")


@action
def start_with_sample(app: App) -> None:
    state = app.get_state(ImportState)
    if state.lock.locked():
        # Only the start of the file is imported so far, and a sample of it would be biased.
        state.is_sample_requested = True
        app.banners["load"] = Notice("Your sample opens as soon as the whole file is read, so that it is a fair one.")
    else:
        app.banners.pop("load", None)
        _open_sample(app)


def _open_sample(app: App) -> None:
    from traceloupe.ui.screens.review.samples import open_random_sample

    open_random_sample(app, SAMPLE_SIZE)


async def show_import_report(app: App, reports: list[FileReport], changes: ImportChanges) -> None:
    is_sample_requested = app.get_state(ImportState).is_sample_requested
    problems = [
        _format_problem(report, text)
        for report in reports
        for text in filter(None, (report.error, report.describe_unmapped_fields(), *report.notices))
    ]
    unmapped = next((report.name for report in reports if report.unmapped or report.unmapped_paths), None)
    buttons = [
        unmapped
        and render_button("Map fields", on_click_lazy("screens.mapping.dialog:open_mapping", unmapped), small=True),
        _render_sample_button() if len(changes.added) >= LARGE_IMPORT_COUNT and not is_sample_requested else None,
    ]
    tone: Tone = "bad" if not (changes.seen or _count_scores(reports)) else "warn" if problems or unmapped else "good"
    guesses = [_render_guess(report) for report in reports if report.guessed_columns]
    lines: list[Node] = [*guesses[:1], *problems, *guesses[1:]]
    app.banners["load"] = Notice([_render_summary(reports, changes), _render_problems(lines)], tone, buttons)
    if is_sample_requested:
        _open_sample(app)
    if changes.seen:
        app.spawn_task(app.host.request_persistent_storage())


def _render_guess(report: FileReport) -> Node:
    change = on_click_lazy("screens.mapping.dialog:change_guessed_columns", report.name, report.guessed_columns)
    return [f"{report.name}: {report.describe_guessed_columns()} ", render_button("Change", change, small=True)]


def _format_problem(report: FileReport, text: str) -> str:
    return text if report.name in text else f"{report.name}: {text}"


def _count_scores(reports: list[FileReport]) -> int:
    return sum(len(sources) for report in reports for sources in report.side_scores.values())


def _render_summary(reports: list[FileReport], changes: ImportChanges) -> Node:
    if (score_count := _count_scores(reports)) and not any(report.formats for report in reports):
        return [
            h.strong[f"Read {format_count(score_count, 'score')}"],
            f" for {format_count(len(changes.seen), 'conversation')}." if changes.seen else ".",
        ]
    if not changes.seen:
        return h.strong["Nothing was loaded."]
    formats: Counter[str] = Counter()
    for report in reports:
        formats.update(report.formats)
    kinds = ", ".join(name if len(formats) == 1 else f"{name}: {count:,}" for name, count in formats.most_common())
    source = reports[0].name if len(reports) == 1 else format_count(len(reports), "file")
    counts = {"new": len(changes.added), "updated": len(changes.updated), "already here": changes.unchanged_count}
    breakdown = ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items() if count)
    return [
        h.strong[f"Read {format_count(len(changes.seen), 'conversation')}"],
        f" from {source}, as {kinds}" if kinds else f" from {source}",
        f": {breakdown}." if len(changes.added) < len(changes.seen) else ".",
    ]


def _render_problems(problems: list[Node]) -> Node:
    collapsed = problems[MAX_VISIBLE_PROBLEMS:]
    return [
        [h.div[text] for text in problems[:MAX_VISIBLE_PROBLEMS]],
        render_collapsible(
            f"{len(collapsed):,} more", h.div[[h.div[text] for text in collapsed[:MAX_COLLAPSED_PROBLEMS]]]
        )
        if collapsed
        else None,
    ]
