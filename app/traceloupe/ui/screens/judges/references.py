"""The editor's choice of reference fields and tool definitions."""

import htpy as h
from htpy import Node

from traceloupe.formatting import format_count
from traceloupe.judges.validation import JudgeValidator
from traceloupe.services.judging.references import ReferenceSurvey, survey_references
from traceloupe.services.judging.versions import set_reference_field
from traceloupe.ui.components.elements import (
    render_button,
    render_checkbox,
    render_collapsible,
    render_icon,
    render_icon_button,
)
from traceloupe.ui.framework.actions import Form, action, on_click, on_submit, on_toggle
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.judges.state import ensure_saved_version, update_version


def render_references(app: App, validator: JudgeValidator) -> Node:
    references, category_id = validator.version.references, validator.category.id
    key = app.project.conversations.revision, references.fields
    survey = app.get_cached_async("reference survey", key, lambda: survey_references(app.project, references.fields))
    survey = survey or ReferenceSurvey()

    def render_coverage(count: int) -> Node:
        title = f"Found in {count} of {format_count(survey.sample_size, 'sampled conversation')}"
        return h.span(".hint", title=title)[f"in {count} of {survey.sample_size}"] if survey.sample_size else None

    rows = [
        h.div(".judge-example")[
            h.code(".truncate.grow", title=path)[path],
            render_coverage(survey.field_counts[path]),
            render_icon_button(render_icon("x"), f"Remove {path}", on_click(remove_field, category_id, path)),
        ]
        for path in references.fields
    ]
    return render_collapsible(
        f"References ({len(references.fields) + references.tools})",
        h.p(".hint")[
            "Give the judge fields from Details, such as the expected answer. They are redacted with the conversation. "
            "Leave out scores and labels: they give the answer away."
        ],
        h.div(data_testid="reference-fields")[rows],
        h.form(".row", on_submit(add_field, category_id), data_reset=True)[
            h.input(
                ".grow.mono",
                id="reference-path",
                name="path",
                list="reference-paths",
                placeholder="Choose or type a field",
                aria_label="Reference field",
                autocomplete="off",
            ),
            render_button("Add field", type="submit", small=True),
        ],
        h.datalist("#reference-paths")[[h.option(value=path) for path in survey.suggest_paths(references.fields)]],
        h.div(".row")[
            render_checkbox("Include tool definitions", references.tools, on_toggle(set_tools, category_id)),
            render_coverage(survey.tools_count),
        ],
    )


@action
def add_field(app: App, form: Form, category_id: str) -> None:
    if path := form["path"].strip():
        set_reference_field(app.project, ensure_saved_version(app, category_id), path, True)


@action
def remove_field(app: App, category_id: str, path: str) -> None:
    set_reference_field(app.project, ensure_saved_version(app, category_id), path, False)


@action
def set_tools(app: App, is_included: bool, category_id: str) -> None:
    references = ensure_saved_version(app, category_id).references
    update_version(app, category_id, references=references.replace(tools=is_included))
