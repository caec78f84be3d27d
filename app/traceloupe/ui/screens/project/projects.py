"""Opening, switching, naming and deleting projects."""

from contextlib import suppress

import htpy as h
from htpy import Node

from traceloupe.errors import NewerVersionError, StorageError
from traceloupe.formatting import format_count, truncate
from traceloupe.project import catalog
from traceloupe.project.project import FORMAT_VERSION, Project, ProjectInfo, get_project_prefix
from traceloupe.project.storage import Storage, WriteBuffer
from traceloupe.services.projects import build_unique_name, is_unused, list_reserved_names, select_project
from traceloupe.ui.components.dialogs import confirm, request_text
from traceloupe.ui.components.elements import render_icon, render_menu, render_menu_item
from traceloupe.ui.framework.actions import action, find_action, on_click, on_click_lazy
from traceloupe.ui.framework.app import App, Notice
from traceloupe.ui.framework.host import Host
from traceloupe.ui.framework.preferences import PREFERENCES, Preferences
from traceloupe.ui.framework.routes import Route

TAB_PROJECT_KEY = "project"


async def open_app(host: Host) -> App:
    storage = Storage(WriteBuffer(host.store), host.journal, host.now, host.generate_id(), host.broadcast)
    projects = await catalog.list_projects(storage)
    # A reload stays in this tab's project, whatever another tab has opened since.
    preferred_id = (
        host.tab_journal.get(TAB_PROJECT_KEY)
        or Preferences.model_validate_json(host.journal.get(PREFERENCES.key) or "{}").last_project
    )
    app = App(host, storage, await Project.open(storage, await select_project(storage, projects, preferred_id)))
    app.projects = projects
    host.register_tab(app.tab_id)
    _set_active_project(app)
    if newer := next((info for info in projects if info.id == preferred_id and info.version > FORMAT_VERSION), None):
        app.banners["newer"] = Notice(str(NewerVersionError(f"The project “{newer.name}”", newer.version)), "warn")
    return app


def _set_active_project(app: App) -> None:
    # With storage denied the frame already says that nothing is saved.
    with suppress(StorageError):
        app.host.tab_journal.set(TAB_PROJECT_KEY, app.project.info.id)
        app.preferences = app.preferences.replace(last_project=app.project.info.id)
    app.spawn_task(app.report_interrupted_jobs())
    if app.host.journal.get(get_disk_backup_key(app)) and (
        result := find_action("screens.exchange.backup:resume_disk_backup")(app, False)
    ):
        app.spawn_task(result)


async def open_project(app: App, info: ProjectInfo) -> None:
    await app.project.save()
    app.switch_project(await Project.open(app.storage, info))
    app.set_route(Route.parse(app.host.journal.get(get_position_key(app)) or ""))
    app.projects = await catalog.list_projects(app.storage)
    _set_active_project(app)


async def start_project(app: App, name: str) -> None:
    """Open a new project called `name`. An unused default project is renamed instead, so that none accumulate."""
    unique_name = build_unique_name(name, list_reserved_names(app.projects, app.project))
    if is_project_unused(app):
        await _set_project_name(app, unique_name)
    else:
        await open_project(app, await catalog.create_project(app.storage, unique_name))


def is_project_unused(app: App) -> bool:
    return is_unused(app.project)


def get_position_key(app: App) -> str:
    """Return the journal key of the project's last Review route."""
    return f"{get_project_prefix(app.project.info.id)}place"


def get_disk_backup_key(app: App) -> str:
    """Return the journal key that is set while the project has an automatic backup file."""
    return f"{get_project_prefix(app.project.info.id)}disk-backup"


async def handle_broadcast(app: App, key: str, value: bytes) -> None:
    if not key.startswith(catalog.CATALOG_PREFIX):
        await app.project.receive(key, value)
        return
    app.projects = await catalog.list_projects(app.storage)
    if current := next((info for info in app.projects if info.id == app.project.info.id), None):
        app.project.info = current
    elif key == catalog.CATALOG_PREFIX + app.project.info.id:
        name = app.project.info.name
        await open_project(app, await select_project(app.storage, app.projects))
        app.notify(f"“{name}” was deleted in another tab.", "warn")


@action
async def switch_project(app: App, project_id: str) -> None:
    if project_id != app.project.info.id:
        await open_project(app, next(info for info in app.projects if info.id == project_id))


@action
async def create_project(app: App) -> None:
    if name := await request_text(app, "New project", "Name", "Create project"):
        await start_project(app, name)


@action
async def rename_project(app: App) -> None:
    if name := await request_text(app, "Rename project", "Name", "Rename", app.project.info.name):
        await _set_project_name(app, name)


async def _set_project_name(app: App, name: str) -> None:
    app.project.info = await catalog.save_project_info(app.storage, app.project.info.replace(name=name))
    app.projects = await catalog.list_projects(app.storage)


@action
async def delete_project(app: App) -> None:
    project = app.project
    contents = (
        f"{format_count(len(project.conversations.rows), 'conversation')} "
        f"and {format_count(project.count_records('labels'), 'label')}"
    )
    text = (
        f"This erases its {contents}, with its judges and datasets, from this browser. Only a backup brings them back."
    )
    if await confirm(app, f"Delete “{project.info.name}”?", text, "Delete project", danger=True):
        others = [info for info in app.projects if info.id != project.info.id]
        await open_project(app, await select_project(app.storage, others))
        await catalog.delete_project(app.storage, project.info.id)
        await app.host.remove_disk_file(project.info.id)
        app.projects = await catalog.list_projects(app.storage)
        app.notify(f"Deleted “{project.info.name}”.")


def render_project_menu(app: App) -> Node:
    current = app.project.info
    return render_menu(
        "project-menu",
        [h.span(".truncate")[current.name], render_icon("chevrons-up-down")],
        h.div(".menu-title")["Projects in this browser"],
        [
            render_menu_item(
                [render_icon("check") if info.id == current.id else render_icon("folder"), truncate(info.name, 48)],
                on_click(switch_project, info.id),
            )
            for info in app.projects
        ],
        h.hr,
        render_menu_item([render_icon("plus"), "New project"], on_click(create_project)),
        render_menu_item([render_icon("pencil"), "Rename"], on_click(rename_project)),
        render_menu_item([render_icon("files"), "Loaded files"], on_click_lazy("screens.project.files:show_files")),
        render_menu_item(
            [render_icon("archive"), "Back up or restore"], on_click_lazy("screens.exchange.backup:show_backup")
        ),
        render_menu_item([render_icon("trash-2"), "Delete project"], on_click(delete_project)),
        h.hr,
        render_menu_item(
            [render_icon("play"), "Open the demo"], on_click_lazy("screens.project.file_import:load_demo", "")
        ),
        render_menu_item(
            [render_icon("layers"), "Open the larger sample"],
            on_click_lazy("screens.project.file_import:load_demo", "large"),
        ),
        render_menu_item(
            [render_icon("download"), "Download this app"], on_click_lazy("screens.settings.screen:download_app")
        ),
        kind="quiet",
        data_testid="project-menu",
        title="Projects",
    )
