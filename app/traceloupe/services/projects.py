"""Selects the project to open, and generates unique project names."""

from collections.abc import Collection
from itertools import count

from traceloupe.project import catalog
from traceloupe.project.project import FORMAT_VERSION, Project, ProjectInfo
from traceloupe.project.storage import Storage

DEFAULT_NAME = "My project"


async def select_project(storage: Storage, projects: list[ProjectInfo], preferred_id: str = "") -> ProjectInfo:
    """Return the project `preferred_id`, or else the newest readable one. If there is none, add one to `projects`."""
    readable = {info.id: info for info in projects if info.version <= FORMAT_VERSION}
    if readable:
        return readable.get(preferred_id) or list(readable.values())[-1]
    projects.append(await catalog.create_project(storage, DEFAULT_NAME))
    return projects[-1]


def is_unused(project: Project) -> bool:
    """Whether it is the empty default project, which a new project replaces."""
    return project.info.name == DEFAULT_NAME and project.is_empty


def list_reserved_names(projects: Collection[ProjectInfo], current: Project) -> set[str]:
    return {info.name for info in projects if info != current.info or not is_unused(current)}


def build_unique_name(name: str, existing_names: Collection[str]) -> str:
    candidates = (f"{name} {ordinal}" if ordinal > 1 else name for ordinal in count(1))
    return next(candidate for candidate in candidates if candidate not in existing_names)
