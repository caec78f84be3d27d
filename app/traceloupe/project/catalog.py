"""The list of projects in this browser."""

from traceloupe.project.project import ProjectInfo, get_project_prefix
from traceloupe.project.storage import Storage

CATALOG_PREFIX = "projects/"


async def list_projects(storage: Storage) -> list[ProjectInfo]:
    """Return all projects, oldest first."""
    return [ProjectInfo.model_validate_json(value) for value in (await storage.buffer.scan(CATALOG_PREFIX)).values()]


async def create_project(storage: Storage, name: str) -> ProjectInfo:
    return await save_project_info(
        storage, ProjectInfo(id=storage.generate_sequence_key(), name=name, created_at=storage.now())
    )


async def save_project_info(storage: Storage, info: ProjectInfo) -> ProjectInfo:
    key, value = CATALOG_PREFIX + info.id, info.model_dump_json().encode()
    storage.buffer.pending_writes[key] = value
    await storage.buffer.flush()
    storage.broadcast(key, value)
    return info


async def delete_project(storage: Storage, project_id: str) -> None:
    for key in storage.journal.scan(get_project_prefix(project_id)):
        storage.journal.remove(key)
    await storage.buffer.clear(get_project_prefix(project_id))
    await storage.buffer.clear(CATALOG_PREFIX + project_id)
    storage.broadcast(CATALOG_PREFIX + project_id, b"")
