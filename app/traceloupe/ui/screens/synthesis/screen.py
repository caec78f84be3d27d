"""Synthesize: plan from dimensions or from documents, then write and check."""

from htpy import Node

from traceloupe.synthesis.tasks import TASKS
from traceloupe.ui.components.elements import render_count, render_page_layout, render_tabs
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import build_href
from traceloupe.ui.framework.screens import DropHandler, Screen
from traceloupe.ui.screens.synthesis.dimensions import render_dimensions_tab
from traceloupe.ui.screens.synthesis.documents import FILE_TYPES, load_documents, render_documents_tab


def render_screen(app: App) -> Node:
    task_count = app.project.count_records(TASKS.name)
    titles: dict[str, Node] = {"": "From dimensions", "documents": "From documents"}
    if task_count:
        titles["write"] = ["Write and check", render_count(task_count)]
    tab = app.route.get_part(0) if app.route.get_part(0) in titles else ""
    if tab == "write":
        from traceloupe.ui.screens.synthesis.run import (
            render_run_tab,  # Deferred: it imports the LLM client and the redaction code.
        )

        content = render_run_tab(app)
    else:
        content = render_documents_tab(app) if tab else render_dimensions_tab(app)
    return render_page_layout(
        "Synthesize",
        render_tabs("Step", [(title, build_href("synthesize", key), key == tab) for key, title in titles.items()]),
        content,
        subtitle="Have a model write test inputs, checked by code, before you have traces or where you have too few.",
        key=f"synthesize-{tab}",
    )


SCREEN = Screen(render_screen, drop=DropHandler(FILE_TYPES, load_documents))
