"""A project's field mappings: saving them, reading a loaded file again with them, and importing its verdicts."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import partial
from itertools import batched

from msgspec.structs import replace

from traceloupe.judges.splits import SPLITS, merge_splits
from traceloupe.project.files import (
    SHARED_CONVERSATIONS,
    get_shared_ids,
    list_conversation_ids,
    record_shared_conversations,
)
from traceloupe.project.mappings import MAPPINGS, get_mappings
from traceloupe.project.project import Project
from traceloupe.review.editing import EditMetadata, build_verdict_edit, edit_labels
from traceloupe.review.inheritance import merge_labels, remap_label_steps
from traceloupe.review.labels import LABELS, Label, Verdict
from traceloupe.review.opinions import REVIEWER_LABELS, update_opinions
from traceloupe.services.id_migration import move_references
from traceloupe.services.threads import suspend_threads
from traceloupe.services.trace_import import BATCH_SIZE, create_id_resolver
from traceloupe.traces.conversation import Conversation
from traceloupe.traces.envelopes.records import UNKNOWN_FORMAT
from traceloupe.traces.mapping import Mappings, get_existing_label
from traceloupe.traces.rereader import Rereader, RereadResult

type OnProgress = Callable[[int, int], Awaitable[None]]
"""Called with the number of conversations done and their total."""


def save_mappings(project: Project, name: str, mappings: Mappings) -> None:
    project[MAPPINGS].delete(name)  # so that it counts as the newest
    if not mappings.is_empty:
        project[MAPPINGS].put(name, mappings)


async def apply_mappings(project: Project, name: str, mappings: Mappings, file: str, on_progress: OnProgress) -> int:
    """Save `mappings` under `name` and read `file` again. Return the number of conversations that changed."""
    was_mapped = name in project[MAPPINGS]
    save_mappings(project, name, mappings)
    return await reread_file(project, file, on_progress) if was_mapped or name in project[MAPPINGS] else 0


async def reread_unmapped_files(project: Project, on_progress: OnProgress) -> None:
    rows = project.conversations.all_rows.values()
    for file in {
        row.file: None for row in rows if row.format == UNKNOWN_FORMAT or not row.has_text or row.has_unmapped_fields
    }:
        await reread_file(project, file, on_progress)


async def reread_file(project: Project, file: str, on_progress: OnProgress) -> int:
    """Read the stored sources of `file` with the project's mappings, and move labels to the new conversations.

    Return the number of conversations that changed.
    """
    store, ids = project.conversations, list_conversation_ids(project, file)
    rereader, migration = Rereader(file, get_mappings(project)), _Migration(project)
    async with suspend_threads(project):
        for start in range(0, len(ids), BATCH_SIZE):
            results: list[RereadResult] = []
            for done_count, conversation_id in enumerate(ids[start : start + BATCH_SIZE], start):
                results += rereader.read(await store.get(conversation_id))
                await on_progress(done_count, len(ids))
            await migration.store_results(results)
        for batch in batched(rereader.finish(), BATCH_SIZE, strict=False):
            await migration.store_results(batch)
            await on_progress(len(ids), len(ids))
        await migration.finish()
    return len(migration.changed_ids)


class _Migration:
    """Stores the new conversations before it removes the old ones, so that cancelling loses nothing."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._resolver = create_id_resolver(project)
        self.changed_ids: set[str] = set()
        self._unchanged_ids: set[str] = set()
        self._new_ids: dict[str, str] = {}
        """By old id. A conversation that is split maps to its first part."""
        self._label_edits: dict[str, Callable[[Label], Label]] = {}

    async def store_results(self, results: Iterable[RereadResult]) -> None:
        changed = []
        for result in results:
            new, originals = result.conversation, result.originals
            if result.has_new_id:
                new.id = self._resolver.resolve_id(new)
            if len(originals) == 1 and replace(new, file=originals[0].file) == originals[0]:
                self._unchanged_ids.add(new.id)
            else:
                changed.append(result)
        # A merge with the stored version would discard a reading that has fewer steps or another order.
        replacements = {
            result.conversation.id: replace(result.conversation, file=original.file)
            for result in changed
            for original in result.originals
            if original.id == result.conversation.id and original.id not in self.changed_ids
        }
        store = self._project.conversations
        await store.replace(replacements.values())
        changes = await store.add(result.conversation for result in changed)
        record_shared_conversations(self._project, changes.files)
        for new, originals, has_new_id in changed:
            self.changed_ids.add(new_id := changes.renamed.get((new.id, new.digest), new.id))
            for old in originals:
                self._record_move(old, new, new_id, is_remapped=has_new_id and len(originals) == 1)

    def _record_move(self, old: Conversation, new: Conversation, new_id: str, *, is_remapped: bool) -> None:
        project = self._project
        if old.id in self._new_ids:
            if assignment := project[SPLITS].get(old.id):  # every part was as exposed as the whole
                merge_splits(project, {new_id: assignment})
            return
        self._new_ids[old.id] = new_id
        if old.id in project[LABELS] or old.id in project[REVIEWER_LABELS]:
            stays_reviewed = is_remapped and old.made_of == new.made_of == "record"
            self._label_edits[old.id] = partial(
                _migrate_label,
                old=replace(old, sources=[]),
                new=replace(new, sources=[]),
                stays_reviewed=stays_reviewed,
            )

    async def finish(self) -> None:
        project, migrated_labels = self._project, {}
        for old_id, edit in self._label_edits.items():
            update_opinions(project, edit, [old_id])
            if label := project[LABELS].get(old_id):
                migrated_labels[old_id] = edit(label)
        _move_labels(project, self._new_ids, migrated_labels)
        move_references(project, self._new_ids)
        _move_shared_ids(project, self._new_ids)
        await project.conversations.remove(self._new_ids.keys() - self._unchanged_ids - self.changed_ids)


def _move_labels(project: Project, new_ids: Mapping[str, str], migrated_labels: Mapping[str, Label]) -> None:
    """Both mappings are by old id. A label that the new id already has is kept, and the moved one is added to it.

    Among moved labels a failure takes precedence, since a conversation fails if one of its rows does.
    """
    labels = project[LABELS]
    changes: dict[str, Label | None] = dict.fromkeys(migrated_labels)
    for old_id in sorted(
        migrated_labels, key=lambda key: (new_ids[key] != key, migrated_labels[key].verdict != "fail")
    ):
        new_id, label = new_ids[old_id], migrated_labels[old_id]
        existing = changes.get(new_id, labels.get(new_id))
        changes[new_id] = merge_labels(existing, label) if existing else label
    labels.write(changes)


def _move_shared_ids(project: Project, new_ids: Mapping[str, str]) -> None:
    files_by_id: dict[str, set[str]] = {}
    for file in project[SHARED_CONVERSATIONS]:
        for old_id in get_shared_ids(project, file) & new_ids.keys():
            files_by_id.setdefault(new_ids[old_id], set()).add(file)
    record_shared_conversations(project, files_by_id)


def _migrate_label(label: Label, old: Conversation, new: Conversation, stays_reviewed: bool) -> Label:
    """Return `label` adapted to `new`. A remapped record stays reviewed; any other change counts as changed."""
    if old.format == UNKNOWN_FORMAT:  # its only step is the whole record, which corresponds to no new step
        label = label.replace(first_failure=None)
    label = remap_label_steps(label, old.steps, new.steps)
    return label.replace(digest=new.digest) if stays_reviewed and label.digest == old.digest else label


async def group_ids_by_value(project: Project, file: str, path: str, on_progress: OnProgress) -> dict[str, list[str]]:
    """Return the ids in `file` that have each value of the field at `path`, the commonest value first."""
    ids_by_value: dict[str, list[str]] = {}
    ids = list_conversation_ids(project, file)
    for done_count, conversation_id in enumerate(ids):
        if value := get_existing_label(await project.conversations.get(conversation_id), path):
            ids_by_value.setdefault(value, []).append(conversation_id)
        await on_progress(done_count, len(ids))
    return dict(sorted(ids_by_value.items(), key=lambda entry: -len(entry[1])))


def import_verdicts(
    project: Project,
    ids_by_value: Mapping[str, list[str]],
    verdicts: Mapping[str, Verdict | None],
    edit_metadata: EditMetadata,
) -> int:
    """Give each ungraded conversation the verdict for its value. Return the number graded."""
    labels = project[LABELS]
    graded_count = 0
    with project.record_change("Use the file's labels as verdicts"):
        for value, ids in ids_by_value.items():
            if verdict := verdicts.get(value):
                ungraded = [
                    conversation_id
                    for conversation_id in ids
                    if conversation_id not in labels or not labels[conversation_id].verdict
                ]
                graded_count += edit_labels(project, ungraded, build_verdict_edit(verdict), edit_metadata)
    return graded_count
