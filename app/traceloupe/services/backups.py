"""Restoring a backup as a new project."""

from collections.abc import AsyncIterator, Callable, Collection
from contextlib import suppress

from traceloupe.errors import StorageError
from traceloupe.exchange.backup import restore_backup_data
from traceloupe.project import catalog
from traceloupe.project.project import Project, ProjectInfo
from traceloupe.project.storage import Storage
from traceloupe.services.projects import build_unique_name


async def restore_project(
    storage: Storage, chunks: AsyncIterator[bytes], existing_names: Collection[str], on_progress: Callable[[int], None]
) -> ProjectInfo:
    """`chunks` come from `unpack_backup`, and `on_progress` gets the bytes read. A failure leaves no project behind."""
    info = await catalog.create_project(storage, build_unique_name((await anext(chunks)).decode(), existing_names))
    try:
        await restore_backup_data(await Project.open(storage, info), chunks, on_progress)
    except BaseException:
        with suppress(StorageError):
            await catalog.delete_project(storage, info.id)
        raise
    return info
