"""The editor of a judge that is a Python function."""

import htpy as h
from htpy import Node

from traceloupe.experiments.user_code import build_judge_program
from traceloupe.judges.checks import Check
from traceloupe.judges.python_checks import TEMPLATE
from traceloupe.services.judging.versions import edit_check
from traceloupe.ui.components.elements import render_button, render_callout, render_field, render_textarea
from traceloupe.ui.framework.actions import action, on_click, on_input
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.experiments.code_consent import has_consent, record_consent, request_consent
from traceloupe.ui.screens.judges.state import ensure_saved_version

HINT = (
    "conversation is a dictionary: steps (each with kind, name, text, input, output, error), model, and fields, which "
    "has what Details shows. Return True or False, and after it an explanation if you like. It runs on this machine."
)


def render_python_form(app: App, check: Check, category_id: str, error_message: str | None) -> Node:
    # Editing records consent, so code from a file can be edited only after the user has consented to it.
    if not has_consent(app, build_judge_program(check.value)):
        return [
            render_callout("This judge is Python code that came in a file. It runs only once you allow it.", "warn"),
            h.div[render_button("Read the code", on_click(review_code, category_id))],
        ]
    attributes = {"id": "check-source", "spellcheck": "false"}
    control = render_textarea(check.value, on_input(set_source, category_id), attributes, class_="mono", rows=14)
    return render_field("Code", control, HINT, error_message)


def allow_template(app: App) -> None:
    record_consent(app, build_judge_program(TEMPLATE))


@action
async def review_code(app: App, category_id: str) -> None:
    await request_consent(app, [build_judge_program(ensure_saved_version(app, category_id).check.value)])


@action
def set_source(app: App, source: str, category_id: str) -> None:
    version = ensure_saved_version(app, category_id)
    previous = build_judge_program(version.check.value)
    if has_consent(app, previous):
        is_kept = version.sealed or previous.source == TEMPLATE
        record_consent(app, build_judge_program(source), None if is_kept else previous)
        edit_check(app.project, version, value=source)
