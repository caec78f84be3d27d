"""The fields of a code check."""

from typing import get_args

import htpy as h
from htpy import Node

from traceloupe.errors import InputError
from traceloupe.judges.checks import SCOPE_DESCRIPTIONS, Check, Kind, Unit
from traceloupe.judges.runs.runner import check_in_worker
from traceloupe.judges.validation import JudgeValidator
from traceloupe.judges.versions import JudgeVersion
from traceloupe.services.judging.versions import edit_check, set_check_kind
from traceloupe.ui.components.elements import (
    render_callout,
    render_checkbox,
    render_field,
    render_select,
    render_textarea,
)
from traceloupe.ui.framework.actions import action, on_change, on_input, on_toggle
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.judges.python_form import allow_template, render_python_form
from traceloupe.ui.screens.judges.state import ensure_saved_version

KIND_TITLES: dict[Kind, str] = {
    "contains": "Contains text",
    "regex": "Matches a regular expression",
    "json_schema": "Fits a JSON Schema",
    "jmespath": "JMESPath expression",
    "tool_called": "A tool was called",
    "tool_failed": "A tool failed",
    "length": "Longer than",
}
VALUE_FIELDS: dict[Kind, tuple[str, str]] = {
    "contains": ("Text", "I can't help"),
    "regex": ("Pattern", r"can(no|')t (help|advise)"),
    "json_schema": ("Schema", '{"type": "object", "required": ["answer"]}'),
    "jmespath": ("Expression", "steps[?name == 'refund' && input.amount > `100`]"),
    "tool_called": ("Tool", "Any tool"),
    "tool_failed": ("Tool", "Any tool"),
}
"""The label and placeholder of each kind's value field."""


def render_check_form(app: App, validator: JudgeValidator) -> Node:
    check, category_id = validator.version.check, validator.category.id
    titles = {str(kind): title for kind, title in KIND_TITLES.items()} | {"python": "Python function"}
    kind_field = render_field(
        "Check", render_select(titles, check.kind, on_change(set_kind, category_id), id="check-kind")
    )
    if check.kind == "python":
        return [kind_field, render_python_form(app, check, category_id, _get_validation_error(app, check))]
    scopes = {str(scope): words.capitalize() for scope, words in SCOPE_DESCRIPTIONS.items()}
    has_scope = not check.kind.startswith("tool") and (check.kind, check.unit) != ("length", "steps")
    error_message = _get_validation_error(app, check)
    is_complete = not error_message and (check.value or check.kind in ("tool_called", "tool_failed", "length"))
    return [
        kind_field,
        _render_length_fields(check, category_id)
        if check.kind == "length"
        else _render_value_field(app, check, category_id, error_message),
        has_scope
        and render_field(
            "In", render_select(scopes, check.scope, on_change(set_text, category_id, "scope"), id="check-scope")
        ),
        h.div[
            check.kind in ("contains", "regex")
            and render_checkbox("Match letter case", check.match_case, on_toggle(set_flag, category_id, "match_case")),
            render_checkbox(
                "Flag when this is not so", check.negate, on_toggle(set_flag, category_id, "negate"), id="check-negate"
            ),
        ],
        render_callout(f"Flags “{validator.category.name}” when {check.describe()}.", "plain") if is_complete else None,
        h.p(".hint")["It runs on this machine, on the original text, and needs no key."],
    ]


def _render_value_field(app: App, check: Check, category_id: str, error_message: str | None) -> Node:
    label, placeholder = VALUE_FIELDS[check.kind]
    input_handler = on_input(set_text, category_id, "value")
    attributes = {"id": "check-value", "placeholder": placeholder, "spellcheck": "false"}
    if check.kind == "json_schema":
        return render_field(
            label, render_textarea(check.value, input_handler, attributes, class_="mono", rows=8), error=error_message
        )
    is_tool = check.kind.startswith("tool")
    control = h.input(
        input_handler, attributes, class_="mono", value=check.value, autocomplete="off", list=is_tool and "tools"
    )
    hint = None
    if check.kind == "jmespath":
        hint = (
            "It sees {steps: [{kind, name, text, input, output, error}], metadata, model}."
            if check.scope == "all"
            else "It sees the text read as JSON. Choose “The conversation” to query steps and metadata."
        )
    return [render_field(label, control, hint, error_message), _render_tool_options(app) if is_tool else None]


def _render_tool_options(app: App) -> Node:
    library = app.project.conversations
    names = app.get_cached(
        "tools", library.revision, lambda: sorted({t for row in library.rows.values() for t in row.tools})
    )
    return h.datalist("#tools")[[h.option(value=name) for name in names[:300]]]


def _render_length_fields(check: Check, category_id: str) -> Node:
    limit = h.input(
        on_input(set_limit, category_id), type="number", min=0, value=str(check.limit or ""), placeholder="0"
    )
    return h.div(".row")[
        render_field("More than", limit),
        render_field("Unit", render_select(get_args(Unit), check.unit, on_change(set_text, category_id, "unit"))),
    ]


def _get_validation_error(app: App, check: Check) -> str | None:
    async def install() -> bool:
        await app.host.install_package("jsonschema")
        return True

    if not check.value or (check.kind == "json_schema" and not app.get_cached_async("jsonschema", None, install)):
        return None
    try:
        check.verify()
    except InputError as error:
        return str(error)
    return None


def _update_check(app: App, category_id: str, **changes: object) -> None:
    _prepare_worker(app, edit_check(app.project, ensure_saved_version(app, category_id), **changes))


def _prepare_worker(app: App, version: JudgeVersion) -> None:
    if version.check.may_run_long:
        app.host.start_idle_worker(check_in_worker)


@action
def set_kind(app: App, kind: str, category_id: str) -> None:
    if kind == "python":
        allow_template(app)
    _prepare_worker(app, set_check_kind(app.project, ensure_saved_version(app, category_id), kind))


@action
def set_text(app: App, text: str, category_id: str, name: str) -> None:
    _update_check(app, category_id, **{name: text})


@action
def set_flag(app: App, value: bool, category_id: str, name: str) -> None:
    _update_check(app, category_id, **{name: value})


@action
def set_limit(app: App, text: str, category_id: str) -> None:
    if text.isdecimal() or not text:
        _update_check(app, category_id, limit=int(text[:12] or 0))
