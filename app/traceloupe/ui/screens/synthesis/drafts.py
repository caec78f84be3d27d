"""The form that the user is filling in, and the run that was planned from it."""

from dataclasses import dataclass
from typing import Any

from traceloupe.errors import InputError
from traceloupe.formatting import format_count
from traceloupe.services.synthesis import drafts
from traceloupe.services.synthesis.planning import SynthesisPlan
from traceloupe.synthesis.dimensions import DimensionSpec
from traceloupe.synthesis.tasks import TASKS, GenerationConfig, GenerationTask
from traceloupe.ui.components.dialogs import confirm
from traceloupe.ui.framework.app import App


@dataclass
class Activity:
    is_writing: bool = False


def get_form_config(app: App) -> GenerationConfig:
    return drafts.get_form_config(app.project)


def update_form_config(app: App, **changes: Any) -> None:
    drafts.update_form_config(app.project, **changes)


def get_form_spec(app: App) -> DimensionSpec:
    return get_form_config(app).design


def update_form_spec(app: App, spec: DimensionSpec) -> None:
    update_form_config(app, design=spec)


def list_run_tasks(app: App) -> list[GenerationTask]:
    return app.get_cached("slots", app.project[TASKS].revision, lambda: drafts.list_tasks(app.project))


def require_idle(app: App) -> None:
    if app.get_state(Activity).is_writing:
        raise InputError("Messages are being written. Wait for them, or cancel in the status bar.")


async def start_run(app: App, plan: SynthesisPlan, dataset_name: str = "") -> None:
    """Replace the run, after asking if that would lose examples."""
    require_idle(app)
    if count := len(drafts.list_unsaved_examples(app.project)):
        text = f"The last run has {format_count(count, 'example')} that you have not saved to a dataset."
        if not await confirm(app, "Discard the last run?", text, "Discard and go on", danger=True):
            return
    drafts.replace_run(app.project, plan, dataset_name)
    app.navigate("synthesize", "write")


def parse_integer(text: str, field_label: str, minimum: int = 1) -> int:
    if not (text.strip().isdecimal() and minimum <= int(text) < 10**9):
        raise InputError(f"{field_label} must be a whole number, {minimum} or more. Correct it.")
    return int(text)
