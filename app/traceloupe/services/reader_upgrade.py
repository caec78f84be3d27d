"""Updating conversations that an earlier reader version stored, after their file is imported again.

A conversation keeps its stored id, to which labels, splits, rounds and exported files refer. An alias maps the id that
today's reader gives it to that id.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from itertools import batched
from pathlib import PurePath

from msgspec.structs import replace

from traceloupe.parsing.json import decode, encode
from traceloupe.project.batches import decode_conversation
from traceloupe.project.conversation_store import ImportChanges
from traceloupe.project.files import ID_ALIASES, IdAlias
from traceloupe.project.project import Project
from traceloupe.project.source_matching import OverlapMatcher, match_equal_sources
from traceloupe.project.summaries import ConversationSummary
from traceloupe.review.inheritance import merge_labels, remap_label_steps
from traceloupe.review.labels import LABELS
from traceloupe.review.opinions import REVIEWER_LABELS, update_opinions
from traceloupe.scheduling import iter_cooperatively
from traceloupe.services.id_migration import move_references
from traceloupe.services.threads import DERIVED_LABELS, suspend_threads
from traceloupe.traces.conversation import Conversation
from traceloupe.traces.merge import reassemble_conversation
from traceloupe.traces.occurrences import has_ambiguous_id
from traceloupe.traces.options import FileReport

_BATCH_SIZE = 500
_MIN_MATCHED_FRACTION = 0.5
"""Below this fraction of matched conversations, the imported file is another export."""


async def upgrade_conversations(
    project: Project,
    outdated_rows: Mapping[str, ConversationSummary],
    changes: ImportChanges,
    reports: Sequence[FileReport],
) -> None:
    """Apply the import that gave `reports` to `outdated_rows`, the rows from before it, and correct `changes`."""
    store, labels = project.conversations, project[LABELS]
    rows = {key: row for key, row in outdated_rows.items() if key in store.all_rows}
    matches = await _match_conversations(project, rows, changes, {PurePath(report.name).name for report in reports})
    score_ids = await _find_score_rows(
        project, [key for key in rows if key not in changes.seen and key not in matches], reports
    )
    if not matches and not score_ids and changes.seen.isdisjoint(rows):
        return
    edited_threads = [
        (row.members[0], await store.get(row.id))
        for row in list(store.all_rows.values())
        if row.members and labels.get(row.id) not in (None, project[DERIVED_LABELS].get(row.id))
    ]
    # Separating threads rewrites pages, after which the outdated rows no longer locate their bodies.
    old_versions = {
        key: replace(decode_conversation(await store.read_body(row)), sources=[])
        for key, row in rows.items()
        if (key in matches or key in changes.seen) and (key in labels or key in project[REVIEWER_LABELS])
    }
    async with suspend_threads(project):
        await _reassemble_traces(project, [key for key in rows if key in changes.seen and key not in matches], changes)
        target_ids = await _replace_conversations(project, matches, changes)
        # A conversation's own label moves first, so that its verdict takes precedence in a merge.
        async for key in iter_cooperatively(sorted(old_versions, key=lambda key: target_ids.get(key, key) != key)):
            _move_review(project, old_versions[key], await store.get(target_ids.get(key, key)))
        move_references(project, target_ids)
        await store.remove({*matches, *matches.values(), *score_ids} - set(target_ids.values()))
    thread_ids = {member: row.id for row in store.all_rows.values() for member in row.members}
    for member, thread in edited_threads:
        if thread_id := thread_ids.get(member):
            if thread_id != thread.id and labels.get(thread_id) == project[DERIVED_LABELS].get(thread_id):
                labels.delete(thread_id)
            _move_review(project, thread, await store.get(thread_id))
            move_references(project, {thread.id: thread_id})


async def _match_conversations(
    project: Project, rows: Mapping[str, ConversationSummary], changes: ImportChanges, file_names: Collection[str]
) -> dict[str, str]:
    """Return, by outdated id, the other id under which the import stored the same records."""
    store, renamed_ids = project.conversations, {key for key, _ in changes.renamed}
    new_ids = [*changes.added, *sorted(changes.updated)]
    same_name_ids = {key for key, row in rows.items() if PurePath(row.file).name in file_names}
    old_ids = [
        key
        for key, row in rows.items()
        if (key not in changes.seen or key in renamed_ids) and (key in same_name_ids or has_ambiguous_id(row))
    ]
    if not old_ids or not new_ids:
        return {}
    matches = await match_equal_sources(store, old_ids, changes.added) if changes.added else {}
    unmatched_ids: dict[str, list[str]] = {}
    for key in old_ids:
        if key not in matches:
            unmatched_ids.setdefault(rows[key].file, []).append(key)
    if not unmatched_ids:
        return matches
    matcher = await OverlapMatcher.create(store, [key for key in new_ids if key not in renamed_ids], matches.values())
    row_counts = Counter(row.file for row in rows.values())
    for file, ids in unmatched_ids.items():
        has_same_name = ids[0] in same_name_ids
        if has_same_name or await matcher.has_shared_text(ids[len(ids) // 2]):
            overlaps = await matcher.match_conversations(ids, allows_new_text=has_same_name)
            if 1 - (len(ids) - len(overlaps)) / row_counts[file] >= _MIN_MATCHED_FRACTION:
                matches |= overlaps
    return matches


async def _find_score_rows(project: Project, ids: list[str], reports: Sequence[FileReport]) -> list[str]:
    """Return the unlabelled conversations among `ids` that were made only of records that are now read as scores."""
    sources = (source for report in reports for group in report.side_scores.values() for source in group)
    if not (scores := {encode(decode(source)) for source in sources}):
        return []
    return [
        conversation.id
        async for conversation in project.conversations.iter_conversations(
            key for key in ids if key not in project[LABELS]
        )
        if conversation.sources and all(encode(decode(source)) in scores for source in conversation.sources)
    ]


async def _reassemble_traces(project: Project, ids: list[str], changes: ImportChanges) -> None:
    """Rebuild spans and turns from their sources. A trace that was read in several parts adds no source to merge."""
    store = project.conversations
    for batch in batched((key for key in ids if store.all_rows[key].made_of != "record"), _BATCH_SIZE, strict=False):
        rebuilt = []
        async for key in iter_cooperatively(batch):
            if (stored := await store.get(key)).sources:
                conversation = reassemble_conversation(stored, changes.options)
                if (conversation.digest, conversation.thread_id) != (stored.digest, stored.thread_id):
                    rebuilt.append(conversation)
                    changes.updated.add(key)
        await store.replace(rebuilt)


async def _replace_conversations(
    project: Project, matches: Mapping[str, str], changes: ImportChanges
) -> dict[str, str]:
    """Store each new conversation under the id of an outdated one. Return the remaining id for each outdated id."""
    store = project.conversations
    stored_ids: dict[str, str] = {}
    for old_id in sorted(matches, key=lambda key: key not in project[LABELS]):
        # Scores without their trace keep the trace's id.
        if (new_id := matches[old_id]) in changes.added and (
            store.all_rows[new_id].has_text or store.all_rows[new_id].digest == store.all_rows[old_id].digest
        ):
            stored_ids.setdefault(new_id, old_id)
    project[ID_ALIASES].write({new_id: IdAlias(stored_id=old_id) for new_id, old_id in stored_ids.items()})
    for batch in batched(stored_ids.items(), _BATCH_SIZE, strict=False):
        replacements = []
        for new_id, old_id in batch:
            new, old_row = await store.get(new_id), store.all_rows[old_id]
            replacements.append(replace(new, id=old_id, file=old_row.file))
            changes.files.setdefault(old_id, set()).update(changes.files.pop(new_id, ()), (old_row.file, new.file))
            del changes.added[new_id]
            changes.seen.discard(new_id)
            changes.seen.add(old_id)
            changes.updated.add(old_id)
        await store.replace(replacements)
    return {old_id: stored_ids.get(new_id, new_id) for old_id, new_id in matches.items()}


def _move_review(project: Project, old: Conversation, new: Conversation) -> None:
    """Point the labels of `old` at the steps of `new`, and move its label if the id differs.

    They keep their digest, so they count as changed since review.
    """
    labels = project[LABELS]
    if old.digest != new.digest:
        remap_steps = partial(remap_label_steps, old_steps=old.steps, new_steps=new.steps)
        update_opinions(project, remap_steps, [old.id])
        if label := labels.get(old.id):
            labels.put(old.id, remap_steps(label))
    if old.id == new.id:
        return
    if label := labels.get(old.id):
        labels.write({old.id: None, new.id: merge_labels(labels[new.id], label) if new.id in labels else label})
