"""The header, with one link and progress count per workflow stage, and the next-step link."""

import htpy as h
from htpy import Node

from traceloupe.ui.components.elements import (
    render_count,
    render_file_button,
    render_icon,
    render_icon_button,
    render_menu,
    render_menu_item,
)
from traceloupe.ui.components.markup import render_to_markup
from traceloupe.ui.framework.actions import on_click_lazy, on_files, on_files_lazy
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import build_href
from traceloupe.ui.layout.next_step import Progress, compute_progress, get_next_step
from traceloupe.ui.redaction.switch import render_switch
from traceloupe.ui.screens.project.file_import import load_files
from traceloupe.ui.screens.project.projects import render_project_menu


def render_header(app: App) -> Node:
    progress, screen = compute_progress(app.project), app.route.screen
    back_to_review = app.last_routes.get("review") if screen != "review" else None
    review = back_to_review.fragment if back_to_review else build_href("review")
    privacy = "redacted" if app.project.redaction.enabled else "not redacted"
    tools_key = screen, privacy, app.preferences.redact_timeline
    return [
        app.get_cached("brand", (app.project.info, tuple(app.projects)), lambda: render_to_markup(_render_brand(app))),
        app.get_cached(
            "stages", (progress, screen, review), lambda: render_to_markup(_render_stages(progress, screen, review))
        ),
        app.get_cached("tools", tools_key, lambda: render_to_markup(_render_tools(*tools_key))),
    ]


def _render_brand(app: App) -> Node:
    return h.div(".brand")[h.span(".logo", title="Traceloupe")[render_icon("scan-search")], render_project_menu(app)]


def _render_stages(progress: Progress, current: str, review: str) -> Node:
    reviewed_text = progress.conversations and f"{progress.reviewed:,}/{progress.conversations:,}"
    stages = [
        ("review", "Review", reviewed_text, "Read conversations and grade them"),
        ("analyze", "Analyze fails", progress.failed, "Group your notes into failure categories"),
        ("judges", "Judges", progress.judges, "Build a judge per category, and check it against your labels"),
        ("monitor", "Monitor", 0, "Measure the true failure rate with validated judges"),
        ("datasets", "Datasets", progress.datasets, "Keep test cases, from failures or from files"),
        ("synthesize", "Synthesize", 0, "Generate test cases from dimensions or documents"),
        ("experiments", "Experiments", progress.experiments, "Prove that a fix worked"),
    ]
    return h.nav(".stages", aria_label="Stages")[
        [
            h.a(
                href=review if screen == "review" else build_href(screen),
                title=tooltip,
                aria_current=screen == current and "page",
            )[title, render_count(number)]
            for screen, title, number, tooltip in stages
        ]
    ]


def _render_tools(current: str, privacy: str, is_redacting: bool) -> Node:
    links = [
        ("team", "Team", render_icon("users")),
        ("privacy", "Privacy", render_icon("shield")),
        ("settings", "Settings", render_icon("settings")),
    ]
    return h.div(".tools")[
        render_switch(is_redacting),
        render_file_button(
            [render_icon("upload"), "Load export"], on_files(load_files), multiple=True, data_testid="load-traces"
        ),
        render_menu(
            "export-menu",
            ["Export", render_icon("chevron-down")],
            render_menu_item(
                [render_icon("sheet"), "Export CSV"],
                on_click_lazy("screens.exchange.feedback:export_csv"),
                hint=privacy,
            ),
            render_menu_item(
                [render_icon("braces"), "Export JSON"],
                on_click_lazy("screens.exchange.feedback:export_json"),
                hint="not redacted",
            ),
            render_menu_item(
                [render_icon("archive"), "Download backup"],
                on_click_lazy("screens.exchange.backup:download_backup"),
                hint="not redacted",
            ),
            render_menu_item(
                [render_icon("link"), "Share link"], on_click_lazy("screens.share.dialog:open_share"), hint="redacted"
            ),
            h.hr,
            render_file_button(
                [render_icon("import"), "Import feedback"],
                on_files_lazy("screens.exchange.feedback:import_feedback"),
                kind="item",
                data_testid="import-feedback",
            ),
        ),
        [
            render_icon_button(symbol, title, href=build_href(screen), aria_current=screen == current and "page")
            for screen, title, symbol in links
        ],
    ]


def render_next_step(app: App) -> Node:
    text, screen = step = get_next_step(compute_progress(app.project), app.route.screen)

    def render_link() -> Node:
        return render_to_markup(
            h.a(".status-link.next-step", href=build_href(screen))[h.strong["Next"], h.span(".truncate")[text]]
        )

    return app.get_cached("next step", step, render_link)
