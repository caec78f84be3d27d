"""The welcome view of a project without traces."""

import htpy as h
from htpy import Node

from traceloupe.formatting import format_count
from traceloupe.ui.components.elements import (
    render_button,
    render_callout,
    render_collapsible,
    render_file_button,
    render_icon,
)
from traceloupe.ui.framework.actions import on_click, on_click_lazy, on_files, on_files_lazy
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.project.file_import import load_demo, load_files

STAGES = [
    (render_icon("book-open-text"), "Read", "Grade conversations pass or fail, and note what went wrong."),
    (render_icon("shapes"), "Group", "Turn your notes into failure categories, with honest counts."),
    (render_icon("scale"), "Judge", "Build a judge per category, and prove that it agrees with you."),
    (render_icon("activity"), "Measure", "Track the true failure rate, and test each fix."),
]


def render_welcome(app: App) -> Node:
    label_count = app.project.count_records("labels")
    return h.div(".scroll", tabindex=0)[
        h.div(".welcome")[
            h.h1["Where does your AI feature fail, and how often?"],
            h.p(".muted")["Open any LLM trace file. It stays on this machine: no server, no account."],
            render_callout(f"{format_count(label_count, 'label')} will appear once their traces are loaded.")
            if label_count
            else None,
            h.div(".drop-zone")[
                h.div(".row")[
                    render_file_button(
                        [render_icon("upload"), "Choose trace files"],
                        on_files(load_files),
                        kind="primary",
                        multiple=True,
                    ),
                    render_button([render_icon("play"), "Try the demo"], on_click(load_demo, "")),
                ],
                h.p["or drop files or a folder anywhere, or paste JSON"],
                h.p(".hint")[
                    "OpenTelemetry, Langfuse, Phoenix, LangSmith, MLflow, Genkit, Inspect, chat logs, CSV and more"
                ],
            ],
            h.ol(".loop")[[h.li[h.h2[symbol, title], h.p(".muted")[text]] for symbol, title, text in STAGES]],
            h.p(".muted")[
                "No traces yet? ",
                h.a(href="#/synthesize")["Synthesize test data"],
                ", grade ",
                h.button(".link", on_click(load_demo, "unlabelled"), type="button")["the sample without its labels"],
                ", or open ",
                h.button(".link", on_click(load_demo, "large"), type="button")["a larger sample"],
                ".",
            ],
            None if app.host.page_url.startswith("file:") else _render_download_hint(),
            _render_recovery_help(app),
        ]
    ]


def _render_download_hint() -> Node:
    return h.p(".muted")[
        h.button(".link", on_click_lazy("screens.settings.screen:download_app"), type="button")["Download this app"],
        " to keep your own copy. It is one file, and works offline.",
    ]


def _render_recovery_help(app: App) -> Node:
    other_project_count = len(app.projects) - 1
    return render_collapsible(
        "Looking for earlier work?",
        h.p[f"This browser has {format_count(other_project_count, 'other project')}: see the menu at the top left."]
        if other_project_count
        else None,
        h.p(".muted")[
            "A browser keeps work for the address where it was done, and Firefox also for the file's folder and name. "
            "If this page was moved, renamed or opened from another address, your work is still at the old place. "
            "Open the page there, choose Export, then Download backup, and restore that file here."
        ],
        h.div[
            render_file_button(
                [render_icon("archive-restore"), "Restore a backup"],
                on_files_lazy("screens.exchange.backup:restore_backup"),
            )
        ],
    )
