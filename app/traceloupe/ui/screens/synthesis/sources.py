"""Sources of dimensions: a model's proposal, known failures, a preset, or a file."""

import json
from collections.abc import Sequence

from htpy import Node

from traceloupe.errors import InputError
from traceloupe.synthesis.dimensions import AGENT_PRESET, Dimension, read_spec
from traceloupe.ui.components.elements import (
    render_button,
    render_file_button,
    render_icon,
    render_menu,
    render_menu_item,
)
from traceloupe.ui.framework.actions import action, on_click, on_files
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.host import UserFile
from traceloupe.ui.screens.synthesis.drafts import get_form_spec, update_form_spec

MAX_FILE_BYTES = 1_000_000


def render_source_buttons(app: App) -> Node:
    is_empty = not get_form_spec(app).dimensions
    return [
        render_button(
            [render_icon("sparkles"), "Propose with a model"],
            on_click(propose_dimensions, False),
            kind="primary" if is_empty else "plain",
        ),
        render_menu(
            "dimension-sources",
            ["Add from", render_icon("chevron-down")],
            render_menu_item([render_icon("bot"), "The agent preset"], on_click(add_preset), hint="5 kinds of request"),
            render_menu_item(
                [render_icon("circle-alert"), "Failure categories and worst slices"], on_click(add_failures)
            ),
            render_menu_item(
                [render_icon("copy"), "A chat: copy a prompt, paste the answer"], on_click(propose_dimensions, True)
            ),
            render_file_button(
                [render_icon("upload"), "A JSON file…"], on_files(load_spec), kind="item", accept=".json"
            ),
        ),
        None if is_empty else render_button([render_icon("download"), "Save as JSON"], on_click(download_spec)),
    ]


def _add_dimensions(app: App, dimensions: Sequence[Dimension]) -> None:
    update_form_spec(app, get_form_spec(app).add_dimensions(*dimensions))
    app.notify(
        f"Added {', '.join(f'“{dimension.name}”' for dimension in dimensions)}. Remove what does not fit.", "good"
    )


@action
async def propose_dimensions(app: App, by_pasting: bool) -> None:
    # Deferred: these import the LLM client and the redaction code.
    from traceloupe.services.synthesis.execution import propose_spec
    from traceloupe.synthesis.suggestions import build_proposal_call
    from traceloupe.ui.components.runs.confirmation import PASTE_HINT, confirm_run
    from traceloupe.ui.components.runs.paste import copy_prompt

    if not (description := get_form_spec(app).description.strip()):
        app.focus("product")
        raise InputError("Describe your product first, in a sentence or two.")
    call = build_proposal_call(description)
    if by_pasting:
        if proposal := await copy_prompt(app, "Propose dimensions", call):
            _add_dimensions(app, proposal.to_dimensions())
    elif run := await confirm_run(app, "Propose dimensions", [call], no_key_hint=PASTE_HINT):
        with run:
            spec = await propose_spec(run.runtime, description)
        _add_dimensions(app, spec.dimensions)


@action
def add_preset(app: App) -> None:
    _add_dimensions(app, [AGENT_PRESET])


@action
async def add_failures(app: App) -> None:
    from traceloupe.services.synthesis.failures import find_project_failure_dimensions

    with app.track_job("Reading the reviewed conversations") as job:
        dimensions = await find_project_failure_dimensions(app.project, job.report_and_yield)
    _add_dimensions(app, dimensions)


@action
async def load_spec(app: App, files: list[UserFile]) -> None:
    if files[0].size > MAX_FILE_BYTES:
        raise InputError(f"{files[0].name} is over 1 MB, so it is not a list of dimensions. Choose another file.")
    loaded = read_spec(await files[0].read(), files[0].name)
    update_form_spec(app, get_form_spec(app).merge(loaded))


@action
def download_spec(app: App) -> None:
    app.host.download("dimensions.json", json.dumps(get_form_spec(app).to_dict(), ensure_ascii=False, indent=2) + "\n")
