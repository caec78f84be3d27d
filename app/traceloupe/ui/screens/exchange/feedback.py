"""Export CSV, Export JSON and Import feedback."""

from traceloupe.exchange.feedback import serialize_feedback
from traceloupe.formatting import build_slug, format_count
from traceloupe.review.labels import LABELS
from traceloupe.services import feedback
from traceloupe.ui.framework.actions import action
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.background import read_table_file
from traceloupe.ui.framework.host import UserFile
from traceloupe.ui.screens.exchange.import_plan import CSV_LIMITS, confirm_and_import
from traceloupe.ui.screens.project.file_import import IMPORT_ACTIONS, detect_import_action, load_files


@action
async def export_csv(app: App) -> None:
    with app.track_job("Exporting labels") as job:
        export = await feedback.export_csv(app.project, job.report_and_yield)
    if not export.label_count:
        return app.notify("There are no labels to export yet. Grade a conversation first.")
    app.host.download(f"{build_slug(app.project.info.name)}-labels.csv", export.text)
    state = "Personal data is redacted." if app.project.redaction.enabled else "Redaction is switched off."
    return app.notify(f"Exported {format_count(export.label_count, 'label')}. {state} {CSV_LIMITS}", "good")


@action
def export_json(app: App) -> None:
    app.host.download(f"{build_slug(app.project.info.name)}-feedback.json", serialize_feedback(app.project))
    app.notify(
        f"Exported {format_count(len(app.project[LABELS]), 'label')}. "
        f"Not redacted, so that it restores your work whole."
    )


@action
async def import_feedback(app: App, files: list[UserFile]) -> None:
    if (action_name := await detect_import_action(files[0])) in (IMPORT_ACTIONS["reviews"], IMPORT_ACTIONS["share"]):
        await load_files(app, files)
        return
    file, reviewer = files[0], app.preferences.reviewer
    feedback.validate_file_size(file.name, file.size)
    with app.track_job(f"Reading {file.name}") as job:
        content = await read_table_file(app, file)
        if not action_name and _open_foreign_table(app, content, file.name):
            return
        plan = await feedback.plan_import(
            app.project, content, file.name, reviewer, app.host.now(), job.report_and_yield
        )
    await confirm_and_import(app, plan)


def _open_foreign_table(app: App, content: bytes, name: str) -> bool:
    """Open the join dialog and return True, unless `content` is in one of Traceloupe's formats."""
    from traceloupe.services.label_tables import read_foreign_tables
    from traceloupe.ui.screens.exchange.labels_table import open_join_dialog

    if tables := read_foreign_tables(app.project, content, name):
        open_join_dialog(app, name, tables)
    return bool(tables)
