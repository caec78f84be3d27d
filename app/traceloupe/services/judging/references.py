"""Finds the reference fields and tool definitions that a project's conversations offer to a judge."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from traceloupe.judges.versions import CURRENT_VERSIONS, get_current_version
from traceloupe.project.project import Project
from traceloupe.traces.conversation import Conversation

SAMPLE_SIZE = 20
MAX_SUGGESTIONS = 200


@dataclass
class ReferenceSurvey:
    """How many conversations of a sample have each field, and tool definitions."""

    sample_size: int = 0
    field_counts: Counter[str] = field(default_factory=Counter)
    tools_count: int = 0

    def suggest_paths(self, chosen_paths: Sequence[str]) -> list[str]:
        return sorted(path for path, _ in self.field_counts.most_common(MAX_SUGGESTIONS) if path not in chosen_paths)


def read_judged_fields(project: Project, conversation: Conversation) -> dict[str, Any]:
    """Return the fields of `conversation` that the current judges read, by path. A function may read any of them."""
    from traceloupe.traces.nested_fields import find_field, list_nested_fields

    fields: dict[str, Any] = {}
    for version in filter(
        None, (get_current_version(project, category_id) for category_id in project[CURRENT_VERSIONS])
    ):
        if version.kind == "model":
            fields |= {path: find_field(conversation, path) for path in version.references.fields}
        elif version.check.kind == "python":
            fields |= list_nested_fields(conversation)
    return {path: value for path, value in fields.items() if value is not None}


async def survey_references(project: Project, chosen_paths: Sequence[str]) -> ReferenceSurvey:
    """Read an even sample of the conversations."""
    from traceloupe.traces.nested_fields import find_field, list_nested_fields
    from traceloupe.traces.request_settings import read_request_settings

    ids, survey = list(project.conversations.rows), ReferenceSurvey()
    async for conversation in project.conversations.iter_conversations(ids[:: len(ids) // (SAMPLE_SIZE + 1) + 1]):
        found_paths = (path for path in chosen_paths if find_field(conversation, path) is not None)
        survey.sample_size += 1
        survey.field_counts.update({*conversation.metadata, *list_nested_fields(conversation), *found_paths})
        survey.tools_count += bool(read_request_settings(conversation).tools)
        await asyncio.sleep(0)
    return survey
