"""Tracks which imported files contain each conversation. A summary names one file, but exports can overlap."""

from collections.abc import Mapping, Set

from traceloupe.project.project import Project
from traceloupe.project.summaries import ConversationSummary
from traceloupe.project.tables import Table
from traceloupe.records import Record


class SharedConversations(Record):
    ids: tuple[str, ...] = ()


SHARED_CONVERSATIONS = Table("shared_conversations", SharedConversations)
"""By file name, the conversations that the file holds and another file holds too."""


class IdAlias(Record):
    stored_id: str


ID_ALIASES = Table("id_aliases", IdAlias)
"""By the id that the reader gives a conversation, the id under which an earlier reader version stored it."""


def record_shared_conversations(project: Project, files_by_id: Mapping[str, Set[str]]) -> None:
    ids_by_file: dict[str, set[str]] = {}
    for conversation_id, files in files_by_id.items():
        if len(named_files := files - {""}) > 1:
            for file in named_files:
                ids_by_file.setdefault(file, set()).add(conversation_id)
    for file, ids in ids_by_file.items():
        shared = SharedConversations(ids=tuple(sorted(ids | get_shared_ids(project, file))))
        project[SHARED_CONVERSATIONS].put(file, shared)


def get_shared_ids(project: Project, file: str) -> set[str]:
    shared = project[SHARED_CONVERSATIONS].get(file)
    return set(shared.ids) if shared else set()


def group_rows_by_file(project: Project) -> dict[str, list[ConversationSummary]]:
    """Return each file's rows, without joined threads. A shared conversation is listed under each of its files."""
    rows = project.conversations.all_rows
    groups: dict[str, list[ConversationSummary]] = {}
    for row in rows.values():
        if not row.members:
            groups.setdefault(row.file, []).append(row)
    for file, shared in project[SHARED_CONVERSATIONS].items():
        if shared_rows := [rows[key] for key in shared.ids if key in rows and rows[key].file != file]:
            groups.setdefault(file, []).extend(shared_rows)
    return groups


def list_conversation_ids(project: Project, file: str) -> list[str]:
    shared_ids, rows = get_shared_ids(project, file), project.conversations.all_rows.values()
    return [row.id for row in rows if (row.file == file or row.id in shared_ids) and not row.members]
