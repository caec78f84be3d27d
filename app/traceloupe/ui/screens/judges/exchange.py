"""Actions that export and import judges."""

from collections.abc import Sequence

import htpy as h

from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.formatting import build_slug, format_count
from traceloupe.services.judging.versions import create_export, import_judge_files
from traceloupe.ui.components.dialogs import confirm
from traceloupe.ui.framework.actions import action
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.host import UserFile
from traceloupe.ui.screens.judges.state import prepare_validator


@action
async def export_judge(app: App, category_id: str) -> None:
    await _export(app, [category_id])


@action
async def export_all_judges(app: App) -> None:
    await _export(app, list(app.project[CATEGORIES]))


async def _export(app: App, category_ids: Sequence[str]) -> None:
    export = await create_export(
        app.project, [await prepare_validator(app, category_id) for category_id in category_ids]
    )
    judges = export.file.judges
    if private := export.private_checks:
        text = (
            f"The check for “{private[0].category.name}” holds text that redaction would hide. A check cannot work "
            "with a placeholder, so the file would carry that text as it is."
        )
        if not await confirm(app, "Export private text?", text, "Export anyway"):
            return
    name = f"judge-{build_slug(judges[0].category.name)}.json" if len(judges) == 1 else "judges.json"
    app.host.download(name, export.file.to_json())
    model_judges = [judge for judge in judges if not judge.check]
    notes = []
    if unvalidated_count := sum(not judge.held_out for judge in judges):
        subject = (
            "It has"
            if len(judges) == 1
            else f"{unvalidated_count} of {len(judges)} {'has' if unvalidated_count == 1 else 'have'}"
        )
        notes.append(f" {subject} no held-out figures, so failure rates cannot be corrected.")
    if any(not judge.redaction.enabled for judge in model_judges):
        notes.append(" Redaction is off, so prompts and examples are in it as written.")
    if any(judge.has_code for judge in judges):
        notes.append(" It holds Python code, so the command needs --allow-code.")
    if any(judge.redaction.used_lists for judge in model_judges):
        notes.append(" Your redaction lists are not in it: export them from Privacy and pass them with --terms.")
    app.notify(["Exported. Run ", h.code[f"traceloupe judge {name} FILE"], ".", notes], "warn" if notes else "good")


@action
async def open_judges(app: App, files: list[UserFile]) -> None:
    versions = import_judge_files(app.project, [(await file.read(), file.name) for file in files])
    if not versions:
        return
    if app.route.screen != "monitor":
        app.navigate("judges", versions[0].category_id)
    app.notify(f"Imported {format_count(len(versions), 'judge')}. Earlier versions are kept.", "good")
