"""Manual and continuous backup of a project, and restoring a backup."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from dataclasses import dataclass
from datetime import datetime

import htpy as h
from htpy import Node

from traceloupe.errors import StorageError
from traceloupe.exchange.backup import iter_backup_chunks, unpack_backup
from traceloupe.formatting import build_slug, format_count, format_datetime
from traceloupe.project import catalog
from traceloupe.services.backups import restore_project
from traceloupe.services.projects import list_reserved_names
from traceloupe.ui.components.elements import render_button, render_card, render_file_button, render_icon
from traceloupe.ui.framework.actions import action, on_click, on_files
from traceloupe.ui.framework.app import App, Notice
from traceloupe.ui.framework.background import run_file_job
from traceloupe.ui.framework.host import DiskFile, UserFile
from traceloupe.ui.screens.project.projects import get_disk_backup_key, is_project_unused, open_project

MIN_INTERVAL_SECONDS = 3
INTERVAL_TO_WRITE_TIME_RATIO = 20
"""A large project is rewritten less often, so that backing up never takes more than a twentieth of the time."""


@dataclass
class DiskBackup:
    file: DiskFile | None = None
    written_at: datetime | None = None
    written_state: object = None
    is_writing: bool = False
    is_persistent: bool | None = None
    """Whether the browser has granted persistent storage."""


def _build_file_name(app: App) -> str:
    return f"{build_slug(app.project.info.name)}-backup.zip"


@action
async def download_backup(app: App) -> None:
    with app.track_job("Backing up") as job:
        await app.host.download_stream(
            _build_file_name(app), iter_backup_chunks(app.project, app.host.now(), job.report_and_yield)
        )
    app.notify("Backup downloaded. It holds every trace and note, not redacted, and no key.", "good")


@action
async def restore_backup(app: App, files: list[UserFile]) -> None:
    """Restore the first of `files` as a new project, so that nothing is overwritten."""
    app.close_dialog()
    with app.track_job(f"Restoring {files[0].name}") as job:
        async with aclosing(run_file_job(app, unpack_backup, b"", files[:1])) as chunks:
            names = list_reserved_names(app.projects, app.project)
            info = await restore_project(
                app.storage, chunks, names, lambda done: job.report_progress(done, files[0].size)
            )
    empty_project_id = app.project.info.id if is_project_unused(app) else None
    await open_project(app, info)
    if empty_project_id:
        with suppress(StorageError):
            await catalog.delete_project(app.storage, empty_project_id)
        app.projects = await catalog.list_projects(app.storage)
    summary = (
        f"{format_count(len(app.project.conversations.rows), 'conversation')}, "
        f"{format_count(app.project.count_records('labels'), 'label')}"
    )
    app.notify(f"Restored “{info.name}” as a project of its own: {summary}.", "good")


@action
async def show_backup(app: App) -> None:
    app.show_dialog("Back up or restore", _render_dialog)
    app.request_render()
    app.get_state(DiskBackup).is_persistent = await app.host.request_persistent_storage()


def _render_dialog(app: App) -> Node:
    disk = app.get_state(DiskBackup)
    risk = "It has promised to keep it" if disk.is_persistent else "It may evict it when the disk runs low"
    return [
        h.p(".muted")[f"This project lives in this browser. {risk}, and clearing site data erases it."],
        render_card(
            "Backup file",
            h.div(".row")[
                render_button([render_icon("download"), "Download backup"], on_click(download_backup), kind="primary"),
                render_file_button([render_icon("archive-restore"), "Restore a backup"], on_files(restore_backup)),
            ],
            subtitle="The whole project, not redacted and with no key. It restores on any machine, as a new project.",
        ),
        render_card("Keep a file up to date", _render_disk_controls(app, disk)),
    ]


def _render_disk_controls(app: App, disk: DiskBackup) -> Node:
    if not app.host.can_write_files:
        return h.p(".muted")["This browser does not let a page write to disk. Chrome and Edge do."]
    if not disk.file:
        return [
            h.p(".muted")["Choose a file once, and Traceloupe rewrites it shortly after every change."],
            render_button("Choose a file", on_click(choose_disk_file)),
        ]
    state = f"was last written {format_datetime(disk.written_at)}" if disk.written_at else "is being written"
    return [h.p[h.strong[disk.file.name], f" {state}."], render_button("Stop", on_click(stop_disk_backup))]


@action
async def choose_disk_file(app: App) -> None:
    if file := await app.host.select_disk_file(app.project.info.id, _build_file_name(app)):
        app.host.journal.set(get_disk_backup_key(app), file.name)
        _start_disk_backup(app, file)


@action
async def stop_disk_backup(app: App) -> None:
    app.get_state(DiskBackup).file = None
    app.host.journal.remove(get_disk_backup_key(app))
    await app.host.remove_disk_file(app.project.info.id)


@action
async def resume_disk_backup(app: App, should_prompt: bool) -> None:
    if not (file := await app.host.get_disk_file(app.project.info.id)):
        return
    if await file.has_permission(should_prompt):
        app.banners.pop("disk backup", None)
        _start_disk_backup(app, file)
    else:
        _show_resume_banner(app, f"The backup to {file.name} is paused until you allow it again.")


def _show_resume_banner(app: App, text: str) -> None:
    app.banners["disk backup"] = Notice(
        text, "warn", render_button("Resume", on_click(resume_disk_backup, True), small=True)
    )


def _start_disk_backup(app: App, file: DiskFile) -> None:
    disk = app.get_state(DiskBackup)
    disk.file, disk.written_state = file, None
    app.after_save = _schedule_write
    _schedule_write(app)


def _schedule_write(app: App) -> None:
    disk = app.get_state(DiskBackup)
    if disk.file and not disk.is_writing:
        disk.is_writing = True
        app.spawn_task(_write_until_current(app, disk))


async def _write_until_current(app: App, disk: DiskBackup) -> None:
    project = app.project
    try:
        while disk.file and disk.written_state != (state := (project.revision, project.conversations.revision)):
            started = time.monotonic()
            await disk.file.write(_iter_chunks_without_progress(app))
            disk.written_state, disk.written_at = state, app.host.now()
            app.request_render()
            await asyncio.sleep(max(MIN_INTERVAL_SECONDS, (time.monotonic() - started) * INTERVAL_TO_WRITE_TIME_RATIO))
    except StorageError as error:
        disk.file = None
        _show_resume_banner(app, f"The backup on disk has stopped. {error}")
    finally:
        disk.is_writing = False


def _iter_chunks_without_progress(app: App) -> AsyncIterator[bytes]:
    return iter_backup_chunks(app.project, app.host.now(), lambda done, total: asyncio.sleep(0))
