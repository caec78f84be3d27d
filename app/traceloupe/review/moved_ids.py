"""The current ids of conversations that were sent to reviewers and then read again under another id."""

from traceloupe.project.tables import Table
from traceloupe.records import Record


class MovedId(Record):
    current_id: str


MOVED_IDS = Table("moved_ids", MovedId)
"""By the id in a reviewer's packet."""
