"""Creates a dataset, changes its type and schemas, or deletes it."""

import json
from dataclasses import dataclass
from dataclasses import field as state_field
from typing import Any

import htpy as h
from htpy import Node

from traceloupe.datasets.examples import Dataset
from traceloupe.datasets.validation import build_schema_check
from traceloupe.errors import InputError
from traceloupe.formatting import format_count
from traceloupe.parsing.lenient_json import parse_schema
from traceloupe.services import datasets
from traceloupe.ui.components.dialogs import confirm, render_dialog_buttons
from traceloupe.ui.components.elements import (
    render_button,
    render_collapsible,
    render_field,
    render_select,
    render_textarea,
)
from traceloupe.ui.framework.actions import Form, action, on_submit
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.datasets.store import get_app_repository, save_change

TYPES = {"flow": "Flow: any JSON, for your own app", "model": "Model: text or a generate request"}


@dataclass
class _EditorState:
    base: Dataset | None = None
    errors: dict[str, str] = state_field(default_factory=dict)


@action
def edit_settings(app: App, name: str | None) -> None:
    """Open the settings of the dataset `name`, or of a new dataset if `name` is None."""
    dataset = get_app_repository(app).datasets[name] if name else Dataset(name="")
    state = app.get_state(_EditorState)
    state.base, state.errors = dataset, {}
    app.show_dialog("Dataset settings" if name else "New dataset", lambda app: _render_form(app, dataset))


def _render_form(app: App, dataset: Dataset) -> Node:
    errors = app.get_state(_EditorState).errors

    def render_schema_field(name: str, hint: str) -> Node:
        schema = getattr(dataset, f"{name}_schema")
        text = "" if schema is None else json.dumps(schema, ensure_ascii=False, indent=2)
        control = render_textarea(
            text, {"class": "mono"}, name=name, rows=4, placeholder='{"type": "object", "required": ["query"]}'
        )
        return render_field(f"{name.capitalize()} schema", control, hint, errors.get(name))

    name = h.input(name="name", required=True, autofocus=True, autocomplete="off")
    return h.form(".stack", on_submit(save_settings, dataset.name))[
        None if dataset.name else render_field("Name", name, error=errors.get("name")),
        render_field(
            "Description (optional)", h.input(name="description", value=dataset.description, autocomplete="off")
        ),
        render_field("Type", render_select(TYPES, dataset.type, name="type")),
        render_collapsible(
            "JSON Schemas (optional)",
            render_schema_field("input", "Every input of a flow must fit it."),
            render_schema_field("reference", "Every reference must fit it."),
            is_open=bool(dataset.input_schema or dataset.reference_schema),
        ),
        render_dialog_buttons(
            render_button("Save" if dataset.name else "Create", kind="primary", type="submit", id="dialog-submit")
        ),
    ]


@action
async def save_settings(app: App, form: Form, name: str) -> None:
    errors = app.get_state(_EditorState).errors = {}
    if not name and form["name"].strip() in get_app_repository(app).datasets:
        errors["name"] = "A dataset has this name already. Choose another."
    settings: dict[str, Any] = {"description": form["description"].strip(), "type": form["type"]}
    for field_name in ("input", "reference"):
        try:
            schema = settings[f"{field_name}_schema"] = parse_schema(form[field_name], "This")
            if schema is not None:
                await app.host.install_package("jsonschema")
                build_schema_check(schema, field_name)
        except InputError as error:
            errors[field_name] = str(error)
    if not errors:
        dataset = (name and app.get_state(_EditorState).base) or Dataset(name=name or form["name"].strip())
        await save_change(app, dataset.name, lambda repository: datasets.plan_settings_edit(dataset, settings))
        app.close_dialog()
        app.navigate("datasets", dataset.name)
        app.notify(f"Saved the settings of “{name}”." if name else f"Created “{dataset.name}”.", "good")


@action
async def delete_dataset(app: App, name: str) -> None:
    repository = get_app_repository(app)
    example_count = format_count(repository.count_examples(name), "example")
    version_count = format_count(repository.datasets[name].version, "version")
    text = f"This deletes its {example_count} and {version_count}. Experiments that ran on it keep their results."
    if await confirm(app, f"Delete “{name}”?", text, "Delete", danger=True):
        datasets.delete_dataset(app.project, name)
        app.navigate("datasets")
