"""Adds or edits one example, with each error shown at its field."""

import json
from dataclasses import dataclass
from typing import Any

import htpy as h
from htpy import Node

from traceloupe.datasets.examples import Dataset, Example, to_text
from traceloupe.datasets.validation import ExampleValidator
from traceloupe.errors import InputError
from traceloupe.parsing.lenient_json import parse_field, parse_json
from traceloupe.services.datasets import plan_deletion, plan_example_edit
from traceloupe.ui.components.dialogs import render_dialog_buttons
from traceloupe.ui.components.elements import (
    render_button,
    render_code_block,
    render_collapsible,
    render_field,
    render_icon,
    render_select,
    render_textarea,
)
from traceloupe.ui.framework.actions import Form, action, on_click, on_submit
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import build_href
from traceloupe.ui.screens.datasets.store import install_schema_validator, load_dataset, save_change

PARSE_MODES = {"auto": "JSON if it starts with { or [", "text": "Always text", "json": "Always JSON"}
INPUT_HINTS = {
    "flow": "What your flow is called with: text, or any JSON. Trailing commas are fine.",
    "model": 'A prompt, or {"messages": [{"role": "user", "content": "Hi"}], "config": {}, "tools": []}.',
}


@dataclass
class _EditorState:
    dataset: Dataset | None = None
    example: Example | None = None
    errors: dict[str, str] | None = None


@action
def edit_example(app: App, name: str, example_id: str | None, version: int | None) -> None:
    """Open the example editor, read-only if `version` is given."""
    state = app.get_state(_EditorState)
    dataset = state.dataset = load_dataset(app, name, version)
    example = state.example = next((candidate for candidate in dataset.examples if candidate.id == example_id), None)
    state.errors = None
    title = "Add an example" if example is None else "Example" if version else "Edit example"
    app.show_dialog(title, lambda app: _render_form(app, dataset, example, read_only=bool(version)), wide=True)


def _render_form(app: App, dataset: Dataset, example: Example | None, read_only: bool) -> Node:
    errors = app.get_state(_EditorState).errors or {}
    texts = _format_fields(example)

    def render_value_field(name: str, label: str, hint: str, rows: int) -> Node:
        value = getattr(example, name, None)
        schema = getattr(dataset, f"{name}_schema") or {}
        is_scalar = schema.get("type") in ("number", "integer", "boolean") if value is None else False
        parse_mode = (
            "json" if is_scalar or (example and name == "input" and value is None) else _infer_parse_mode(value)
        )
        lines = min(14, max(rows, texts[name].count("\n") + 1 + len(texts[name]) // 110))
        control = render_textarea(texts[name], id=f"example-{name}", name=name, rows=lines, readonly=read_only)
        return h.div(".value-field")[
            render_field(label, control, hint, errors.get(name)),
            None
            if read_only
            else render_select(PARSE_MODES, parse_mode, name=f"{name}_as", aria_label=f"How to read the {name}"),
        ]

    def render_text_input(name: str, **attributes: Any) -> Node:
        return h.input(id=f"example-{name}", name=name, value=texts[name], autocomplete="off", **attributes)

    lines = min(8, max(2, texts["metadata"].count("\n") + 1))
    metadata = render_textarea(
        texts["metadata"], {"class": "mono"}, id="example-metadata", name="metadata", rows=lines, readonly=read_only
    )
    submit = render_button("Save", kind="primary", type="submit", id="dialog-submit")
    delete = example and render_button([render_icon("trash"), "Delete"], on_click(delete_example), kind="quiet")
    return h.form(".stack", on_submit(save_example, example.id if example else None))[
        render_value_field("input", "Input", INPUT_HINTS[dataset.type], 4),
        render_value_field(
            "reference", "Reference (optional)", "The expected output, which evaluators compare with.", 2
        ),
        h.div(".columns")[
            render_field(
                "Metadata (optional)",
                metadata,
                'Such as {"topic": "billing"}. Results slice by it.',
                errors.get("metadata"),
            ),
            h.div(".stack")[
                render_field(
                    "Splits (optional)", render_text_input("splits", placeholder="test, hard", readonly=read_only)
                ),
                render_field(
                    "Id",
                    render_text_input("id", placeholder="Made for you", readonly=bool(example)),
                    error=errors.get("id"),
                ),
            ],
        ],
        example and _render_origin(app, example),
        render_dialog_buttons(close="Close")
        if read_only
        else h.div(".row")[delete, h.span(".grow"), render_dialog_buttons(submit)],
    ]


def _format_fields(example: Example | None) -> dict[str, str]:
    if example is None:
        return dict.fromkeys(("id", "input", "reference", "metadata", "splits"), "")
    return {
        "id": example.id,
        "input": to_text(example.input, 2),
        "reference": "" if example.reference is None else to_text(example.reference, 2),
        "metadata": json.dumps(example.metadata, ensure_ascii=False, indent=2) if example.metadata else "",
        "splits": ", ".join(example.splits),
    }


def _infer_parse_mode(value: Any) -> str:
    """Return the parse mode under which the field's text round-trips to `value`."""
    if isinstance(value, str):
        return "text" if value.lstrip().startswith(("{", "[")) else "auto"
    return "auto" if isinstance(value, dict | list | None) else "json"


def _render_origin(app: App, example: Example) -> Node:
    source, generated = example.source, example.generated
    is_loaded = source and source.conversation_id in app.project.conversations.all_rows
    return [
        example.output is not None
        and render_collapsible("Recorded output", render_code_block(to_text(example.output, 2)), is_open=True),
        bool(example.context)
        and render_collapsible("Context", *(render_code_block(to_text(passage, 2)) for passage in example.context)),
        generated
        and render_collapsible(f"Generated by {generated.model}: its prompt", render_code_block(generated.prompt)),
        source
        and h.p(".hint")[
            "Taken from ",
            h.a(href=build_href("review", source.conversation_id))["this conversation"] if is_loaded else "a trace",
            source.span_id and [", span ", h.code[source.span_id]],
            ". It is redacted on the way to a model provider, and goes to your own app as written.",
        ],
    ]


@action
async def save_example(app: App, form: Form, example_id: str | None = None) -> None:
    """`example_id` is in the binding because the page keys a form's unsaved text by its binding."""
    state = app.get_state(_EditorState)
    if not (dataset := state.dataset):
        return
    await install_schema_validator(app, dataset)
    example, errors = _parse_form(
        form, state.example or Example(id=form["id"].strip() or app.host.generate_id(), input=None)
    )
    if not state.example and any(existing.id == example.id for existing in dataset.examples):
        errors["id"] = "Another example has this id. Choose a new one, or leave it empty."
    for field_error in ExampleValidator(dataset).list_errors(example):
        errors.setdefault(field_error.field, f"This does not fit the dataset: {field_error.message}.")
    state.errors = errors
    if errors:
        app.focus(f"example-{next(iter(errors))}")
    else:
        base = state.example
        await save_change(app, dataset.name, lambda library: plan_example_edit(library, dataset.name, base, example))
        app.close_dialog()


def _parse_form(form: Form, example: Example) -> tuple[Example, dict[str, str]]:
    errors, changes, before = {}, {}, _format_fields(example)
    for name in ("input", "reference", "metadata"):
        text, parse_mode = form[name].replace("\r\n", "\n"), form.get(f"{name}_as", "json")
        # A textarea normalizes line endings, so an unedited field keeps its previous value.
        is_untouched = text == before[name].replace("\r\n", "\n") and parse_mode == _infer_parse_mode(
            getattr(example, name)
        )
        try:
            if not is_untouched:
                changes[name] = _parse_value(name, text, parse_mode)
        except InputError as error:
            errors[name] = str(error)
    if form["splits"] != before["splits"]:
        changes["splits"] = tuple(dict.fromkeys(filter(None, map(str.strip, form["splits"].split(",")))))
    return example.replace(**changes), errors


def _parse_value(name: str, text: str, parse_mode: str) -> Any:
    if name == "metadata":
        if not isinstance(value := parse_json(text.strip() or "{}", "This"), dict):
            raise InputError('Metadata is an object, such as {"topic": "billing"}.')
        return value
    if not text.strip() and name == "reference":
        return None
    if not text.strip() and parse_mode != "text":
        raise InputError("Type an input. For an empty one, choose “Always text”.")
    return text if parse_mode == "text" else (parse_json if parse_mode == "json" else parse_field)(text, "This")


@action
async def delete_example(app: App) -> None:
    state = app.get_state(_EditorState)
    if state.dataset and state.example:
        name, example_id = state.dataset.name, state.example.id
        await save_change(app, name, lambda library: plan_deletion(library, name, [example_id]))
        app.close_dialog()
