"""The judge editor: prompt, model and examples, or code check."""

import htpy as h
from htpy import Node

from traceloupe.formatting import truncate
from traceloupe.judges.drafting import find_excerpt_steps, get_usable_examples
from traceloupe.judges.validation import JudgeValidator
from traceloupe.llm.settings import PROVIDER_TITLES
from traceloupe.services.judging import versions
from traceloupe.services.judging.runs import preview_request
from traceloupe.ui.components.elements import (
    render_badge,
    render_button,
    render_card,
    render_code_block,
    render_collapsible,
    render_field,
    render_icon,
    render_icon_button,
    render_segmented_control,
    render_select,
    render_textarea,
)
from traceloupe.ui.components.runs.runtime import PageRuntime
from traceloupe.ui.framework.actions import action, on_change, on_click, on_input
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import build_href
from traceloupe.ui.screens.judges.check_form import render_check_form
from traceloupe.ui.screens.judges.exchange import export_judge
from traceloupe.ui.screens.judges.improve import render_improve_button
from traceloupe.ui.screens.judges.redaction import render_prompt_redaction
from traceloupe.ui.screens.judges.references import render_references
from traceloupe.ui.screens.judges.state import ensure_saved_version, prepare_validator, update_version
from traceloupe.ui.screens.review.links import build_queue_href

MAX_EXAMPLE_CHOICES = 60


def render_editor(app: App, validator: JudgeValidator) -> Node:
    version, category_id = validator.version, validator.category.id
    kinds = {"model": "Ask a model", "check": "Code check"}
    return render_card(
        [f"Version {version.number} ", None if version.sealed else render_badge("draft")],
        h.div(".row")[
            render_segmented_control(
                "Kind of judge",
                [(title, on_click(set_kind, category_id, kind), kind == version.kind) for kind, title in kinds.items()],
            ),
            h.span(".grow"),
            render_improve_button(app, validator),
        ],
        render_check_form(app, validator) if version.kind == "check" else _render_prompt_form(app, validator),
        actions=render_button(
            [render_icon("download"), "Export judge"], on_click(export_judge, category_id), small=True
        ),
        id="judge-editor",
    )


def _render_prompt_form(app: App, validator: JudgeValidator) -> Node:
    version, category_id, settings = validator.version, validator.category.id, validator.settings
    model = h.input(
        on_input(set_model, category_id),
        id="judge-model",
        value=version.model if version.provider == settings.provider else "",
        placeholder=settings.chosen_model or "Name a model",
        autocomplete="off",
        spellcheck="false",
    )
    source: Node = [
        f"{PROVIDER_TITLES[settings.provider]}. Empty means the model in ",
        h.a(href=build_href("settings"))["Settings"],
        ".",
    ]
    return [
        render_field("Model", model, source),
        render_field(
            "Prompt", render_textarea(version.prompt, on_input(set_prompt, category_id), id="judge-prompt", rows=13)
        ),
        render_prompt_redaction(app, validator),
        _render_examples(validator),
        render_references(app, validator),
        h.div(".row")[
            render_button(
                [render_icon("eye"), "Preview request"], on_click(show_request_preview, category_id), small=True
            ),
            render_button([render_icon("rotate-ccw"), "Draft again"], on_click(draft_again, category_id), small=True),
        ],
    ]


def _render_examples(validator: JudgeValidator) -> Node:
    project, version, category_id = validator.project, validator.version, validator.category.id
    rows, used = project.conversations.all_rows, get_usable_examples(project, validator.category, version)
    excerpt_steps = find_excerpt_steps(project, validator.category, version)
    imported_count = len(version.imported.examples) if version.imported else 0
    candidates = sorted(
        (case for case in validator.truth["train"].present.items() if case[0] not in used), key=lambda c: not c[1]
    )
    choices = {
        conversation_id: f"{'Present' if present else 'Absent'}: {truncate(rows[conversation_id].title, 60)}"
        for conversation_id, present in candidates[:MAX_EXAMPLE_CHOICES]
    }
    lines = [
        h.div(".judge-example")[
            render_badge("present", "bad") if present else render_badge("absent", "good"),
            h.a(".truncate.grow", href=build_queue_href(conversation_id))[
                rows[conversation_id].title or conversation_id
            ],
            render_badge("excerpt") if conversation_id in excerpt_steps else None,
            render_icon_button(
                render_icon("x"), "Remove this example", on_click(remove_example, conversation_id, category_id)
            ),
        ]
        for conversation_id, present in used.items()
    ]
    return render_collapsible(
        f"Examples ({len(used) + imported_count})",
        h.p(".hint")["They go with every call, with your comments. Only the train split can supply them."],
        h.p(".hint")["Mark the first failure in Review, so that an excerpt is sure to show it."]
        if any(used[conversation_id] and not steps for conversation_id, steps in excerpt_steps.items())
        else None,
        h.p(".hint")[f"{imported_count} came with the imported judge."] if imported_count else None,
        h.div[lines],
        render_select(
            {"": "Add an example…"} | choices, "", on_change(add_example, category_id), aria_label="Add an example"
        )
        if choices
        else None,
    )


@action
def set_kind(app: App, category_id: str, kind: str) -> None:
    update_version(app, category_id, kind=kind)


@action
def set_prompt(app: App, text: str, category_id: str) -> None:
    update_version(app, category_id, prompt=text)


@action
def set_model(app: App, text: str, category_id: str) -> None:
    versions.set_model(PageRuntime(app), app.project, ensure_saved_version(app, category_id), text)


@action
def add_example(app: App, conversation_id: str, category_id: str) -> None:
    if conversation_id:
        versions.add_example(app.project, ensure_saved_version(app, category_id), conversation_id)


@action
def remove_example(app: App, conversation_id: str, category_id: str) -> None:
    remaining_ids = tuple(key for key in ensure_saved_version(app, category_id).example_ids if key != conversation_id)
    update_version(app, category_id, example_ids=remaining_ids)


@action
async def draft_again(app: App, category_id: str) -> None:
    version = ensure_saved_version(app, category_id)
    if (added := await versions.draft_next_version(app.project, version)) is None:
        app.notify("This already is the draft for the category and its train labels.")
        return
    app.notify(f"Drafted version {added.number}. Version {version.number} is kept under Versions.")


@action
async def show_request_preview(app: App, category_id: str) -> None:
    text = await preview_request(PageRuntime(app), await prepare_validator(app, category_id))
    lead = h.p(".muted")["What the model reads for one graded conversation, after redaction. Nothing is sent now."]
    app.show_dialog(
        "Preview request", lambda _: [lead, h.div(data_testid="preview")[render_code_block(text)]], wide=True
    )
