"""The user's own evaluators and extractors: code checks, and Python that is typed or loaded."""

import base64
from dataclasses import dataclass
from typing import Literal, cast

import htpy as h
from htpy import Node
from pydantic import ValidationError

from traceloupe.errors import InputError
from traceloupe.experiments.settings import CHECKS
from traceloupe.experiments.user_code import MAX_BYTES, USER_CODE, UserCode
from traceloupe.judges.checks import SCOPE_DESCRIPTIONS, Check, Kind
from traceloupe.parsing.text import decode_text
from traceloupe.records import format_validation_error
from traceloupe.services.experiments.choices import list_valid_functions
from traceloupe.services.experiments.tables import delete_code, save_named_check, store_program
from traceloupe.ui.components.dialogs import render_dialog_buttons
from traceloupe.ui.components.elements import (
    render_badge,
    render_button,
    render_card,
    render_checkbox,
    render_field,
    render_file_button,
    render_icon,
    render_icon_button,
    render_page_layout,
    render_select,
    render_textarea,
)
from traceloupe.ui.framework.actions import Form, action, on_change, on_click, on_files, on_submit
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.host import UserFile
from traceloupe.ui.framework.routes import build_href
from traceloupe.ui.layout.shortcuts import notify_undoable
from traceloupe.ui.screens.experiments.code_consent import (
    has_consent,
    record_consent,
    render_code_listing,
    request_consent,
)
from traceloupe.ui.screens.judges.check_form import KIND_TITLES, VALUE_FIELDS

Role = Literal["evaluator", "extractor"]
STARTER_SOURCES = {
    "evaluator": '''def is_brief(output):
    """At most 60 words."""
    words = len(str(output).split())
    return words <= 60, f"{words} words"
''',
    "extractor": """def tool_results(trace):
    return [step["output"] for step in trace["steps"] if step["kind"] == "tool"]
""",
}
HINTS = {
    "evaluator": "Each function is an evaluator, unless its name starts with _. It may take input, output, reference, "
    "context, metadata and steps. Return True or False, a number or a label, and after it an explanation if you like.",
    "extractor": "Each function takes a trace, a dictionary with input, output, context, metadata, steps and spans, "
    "and returns the field.",
}


@dataclass
class CheckEditorState:
    kind: Kind = "contains"


def render_main(app: App) -> Node:
    checks = [
        _render_item(
            name,
            f"Passes when {saved.check.describe()}.",
            on_click(edit_check, name),
            on_click(delete_item, "check", name),
        )
        for name, saved in app.project[CHECKS].items()
    ]
    programs = [
        _render_item(
            [
                ", ".join(list_valid_functions(program)) or program.name,
                " ",
                not has_consent(app, program) and render_badge("not allowed yet", "warn"),
            ],
            f"{program.role.capitalize()} · {program.name}",
            on_click(edit_program, key, program.role),
            on_click(delete_item, "program", key),
        )
        for key, program in app.project[USER_CODE].items()
    ]
    return render_page_layout(
        "Checks and Python",
        render_card(
            "Code checks",
            checks or None,
            subtitle="A rule that needs no model: free, instant and the same every time.",
            actions=render_button("Add a check", on_click(edit_check, "")),
        ),
        render_card(
            "Python",
            programs or None,
            subtitle="It runs apart from the page and is stopped after 10 seconds on a row, "
            "so a mistake loses no work.",
            actions=[
                render_button("Write an evaluator", on_click(edit_program, "", "evaluator")),
                render_button("Write an extractor", on_click(edit_program, "", "extractor")),
                render_file_button(
                    "Load .py or .whl", on_files(load_programs), accept=".py,.whl", data_testid="load-code"
                ),
            ],
        ),
        subtitle="What you add here is offered in every new run, beside the built-in evaluators and your judges.",
        actions=render_button("Continue to the run", href=build_href("experiments", "new"), kind="primary"),
    )


def _render_item(title: Node, description: str, edit: dict[str, str], delete: dict[str, str]) -> Node:
    return h.div(".row.experiment-score")[
        h.div(".grow")[h.strong[title], h.div(".hint.prewrap")[description]],
        render_button("Open", edit, small=True),
        render_icon_button(render_icon("trash-2"), "Delete", delete),
    ]


@action
def delete_item(app: App, kind: str, key: str) -> None:
    delete_code(app.project, kind, key)
    notify_undoable(app, "Deleted. Scores that it has already given stay.")


@action
def edit_check(app: App, name: str) -> None:
    check = app.project[CHECKS][name].check if name else Check(kind="contains")
    app.get_state(CheckEditorState).kind = check.kind

    def render_form(app: App) -> Node:
        kind = app.get_state(CheckEditorState).kind
        units = render_select(["characters", "words", "steps"], check.unit, name="unit")
        limit = h.div(".row")[
            render_field("Limit", h.input(name="limit", type="number", min=0, value=check.limit)),
            render_field("Unit", units),
        ]
        scopes = {str(scope): label.capitalize() for scope, label in SCOPE_DESCRIPTIONS.items()}
        return h.form(".stack", on_submit(save_check, name))[
            render_field("Name", h.input(name="name", value=name, required=True, autofocus=True, autocomplete="off")),
            render_field(
                "Pass when",
                render_select(
                    {str(key): title for key, title in KIND_TITLES.items()}, kind, on_change(set_kind), name="kind"
                ),
            ),
            h.div(".stack", id=f"check-{kind}")[
                limit
                if kind == "length"
                else render_field(
                    VALUE_FIELDS[kind][0],
                    render_textarea(
                        check.value, name="value", rows=2, class_="mono", placeholder=VALUE_FIELDS[kind][1]
                    ),
                ),
                None
                if kind.startswith("tool")
                else render_field("Look at", render_select(scopes, check.scope, name="scope")),
                render_checkbox("Match case", check.match_case, name="match_case")
                if kind in ("contains", "regex")
                else None,
            ],
            render_checkbox("Reverse it: pass when this is not so", check.negate, name="negate"),
            render_dialog_buttons(render_button("Save", kind="primary", type="submit", id="dialog-submit")),
        ]

    app.show_dialog("Code check", render_form)


@action
def set_kind(app: App, kind: str) -> None:
    app.get_state(CheckEditorState).kind = cast(Kind, kind)


@action
async def save_check(app: App, form: Form, old_name: str) -> None:
    name = form.pop("name").strip()
    try:
        check = Check.model_validate(form | {flag: flag in form for flag in ("match_case", "negate")})
    except ValidationError as error:
        raise InputError(f"The check is not complete: {format_validation_error(error)}.") from error
    if check.kind == "json_schema":
        await app.host.install_package("jsonschema")
    save_named_check(app.project, name, check, old_name)
    app.close_dialog()


@action
async def edit_program(app: App, key: str, role: Role) -> None:
    program = (
        app.project[USER_CODE][key] if key else UserCode(name=f"{role}.py", role=role, source=STARTER_SOURCES[role])
    )
    # Saving records consent, so code from a file can be edited only after the user has consented to it.
    if key and not await request_consent(app, [program]):
        return
    if program.wheel:
        app.show_dialog(program.name, lambda _: h.div(".stack")[render_code_listing(program)], wide=True)
        return
    editor = render_textarea(program.source, name="source", rows=16, class_="mono", spellcheck="false", autofocus=True)
    form = h.form(".stack", on_submit(save_program, key, program.name, role))[
        render_field("Python", editor, HINTS[role]),
        render_dialog_buttons(render_button("Save", kind="primary", type="submit", id="dialog-submit")),
    ]
    app.show_dialog(f"Python {role}", lambda _: form, wide=True)


@action
def save_program(app: App, form: Form, key: str, name: str, role: Role) -> None:
    program = UserCode(name=name, role=role, source=form["source"].replace("\r\n", "\n"))
    program.list_functions()
    record_consent(app, program)
    store_program(app.project, key or app.host.generate_id(), program)
    app.close_dialog()


@action
async def load_programs(app: App, files: list[UserFile]) -> None:
    for file in files:
        if file.size > MAX_BYTES:
            raise InputError(f"{file.name} is over {MAX_BYTES // 10**6} MB. Use it from the command.")
        content = await file.read()
        if file.name.lower().endswith(".whl"):
            program = UserCode(name=file.name, wheel=base64.b64encode(content).decode())
        else:
            program = UserCode(name=file.name, source=decode_text(content, file.name))
        program.list_functions()
        if await request_consent(app, [program]):
            store_program(app.project, app.host.generate_id(), program)
