"""The field mappings that a project stores."""

from traceloupe.project.project import Project
from traceloupe.project.tables import Table
from traceloupe.traces.mapping import Mappings

MAPPINGS = Table("mappings", Mappings)
"""By the name of the file for which each was made. They apply to every later import."""


def get_mappings(project: Project) -> Mappings:
    """Return all mappings as one document, newest first, because the first matching one is applied."""
    return Mappings.merge_all(reversed(list(project[MAPPINGS].values())))
