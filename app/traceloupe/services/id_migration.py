"""Move a project's references to conversations whose ids changed because their file was read again."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping

from traceloupe.audits.audit import AUDIT_ANSWERS, AUDITS, Audit
from traceloupe.judges.splits import SPLITS, merge_splits
from traceloupe.monitoring.project_monitor import SAMPLES
from traceloupe.project.project import Project
from traceloupe.project.tables import Table
from traceloupe.records import Record
from traceloupe.review.inheritance import merge_labels
from traceloupe.review.moved_ids import MOVED_IDS, MovedId
from traceloupe.review.opinions import REVIEWER_LABELS, ReviewerLabels
from traceloupe.review.queue import SELECTIONS
from traceloupe.team.rounds import ROUNDS


def move_references(project: Project, new_ids: Mapping[str, str]) -> None:
    """Move splits, team reviews, rounds, selections, samples and audits from the keys of `new_ids` to its values.

    The caller moves `LABELS`, whose step indexes it also adapts.
    """
    if not (moved_ids := {old_id: new_id for old_id, new_id in new_ids.items() if old_id != new_id}):
        return
    splits = project[SPLITS]
    assignments = {old_id: splits[old_id] for old_id in moved_ids if old_id in splits}
    for old_id, assignment in assignments.items():  # the old entry stays, for a copy of the file read the old way
        merge_splits(project, {moved_ids[old_id]: assignment})
    _move_reviewer_labels(project, moved_ids)
    _record_moved_ids(project, moved_ids)

    def move_ids(ids: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(moved_ids.get(key, key) for key in ids))

    _update_records(project, SELECTIONS, lambda selection: selection.replace(ids=move_ids(selection.ids)))
    _update_records(project, SAMPLES, lambda sample: sample.replace(ids=move_ids(sample.ids)))
    _update_records(
        project, ROUNDS, lambda round: round.replace(queues={name: move_ids(ids) for name, ids in round.queues.items()})
    )
    for audit in list(project[AUDITS].values()):
        _move_audit(project, audit, new_ids)


def _update_records[R: Record](project: Project, table: Table[R], update: Callable[[R], R]) -> None:
    records = project[table]
    records.write({key: new for key, old in records.items() if (new := update(old)) != old})


def _move_reviewer_labels(project: Project, moved_ids: Mapping[str, str]) -> None:
    table = project[REVIEWER_LABELS]
    changes: dict[str, ReviewerLabels | None] = {old_id: None for old_id in moved_ids if old_id in table}
    for old_id in list(changes):
        existing = changes.get(new_id := moved_ids[old_id], table.get(new_id))
        changes[new_id] = _merge_reviewer_labels(existing, table[old_id]) if existing else table[old_id]
    table.write(changes)


def _merge_reviewer_labels(primary: ReviewerLabels, other: ReviewerLabels) -> ReviewerLabels:
    opinions = other.others | primary.others
    for name in primary.others.keys() & other.others.keys():
        opinions[name] = opinions[name].replace(label=merge_labels(opinions[name].label, other.others[name].label))
    return primary.replace(
        own=merge_labels(primary.own, other.own) if primary.own and other.own else primary.own or other.own,
        others=opinions,
        superseded_hashes=tuple(dict.fromkeys(primary.superseded_hashes + other.superseded_hashes)),
    )


def _record_moved_ids(project: Project, moved_ids: Mapping[str, str]) -> None:
    table = project[MOVED_IDS]
    sent_ids = {key for round in project[ROUNDS].values() for ids in round.queues.values() for key in ids}
    current_ids = {key: key for key in sent_ids} | {key: moved.current_id for key, moved in table.items()}
    table.write({key: MovedId(current_id=moved_ids[old]) for key, old in current_ids.items() if old in moved_ids})


def _move_audit(project: Project, audit: Audit, new_ids: Mapping[str, str]) -> None:
    """Rename the conversations of `audit`. Joined ones keep their old ids, since each was a sampling unit."""
    population = [*(key for stratum in audit.strata for key in stratum.list_ids()), *audit.known, *audit.unjudged_ids]
    target_counts = Counter(new_ids.get(key, key) for key in population)
    renamed = {key: new_ids[key] for key in population if key in new_ids and target_counts[new_ids[key]] == 1}
    if not renamed:
        return

    def rename_ids(ids: Iterable[str]) -> tuple[str, ...]:
        return tuple(renamed.get(key, key) for key in ids)

    def rename_reference[R: Record](record: R, conversation_id: str) -> R:
        return record.replace(conversation_id=renamed.get(conversation_id, conversation_id))

    strata = (
        stratum.replace(verdicts={pattern: rename_ids(ids) for pattern, ids in stratum.verdicts.items()})
        for stratum in audit.strata
    )
    project[AUDITS].put(
        audit.id,
        audit.replace(
            strata=tuple(strata),
            items=tuple(rename_reference(item, item.conversation_id) for item in audit.items),
            known=dict(zip(rename_ids(audit.known), audit.known.values(), strict=True)),
            unjudged_ids=rename_ids(audit.unjudged_ids),
            tuning_ids=rename_ids(audit.tuning_ids),
        ),
    )
    answers = {key: answer for key, answer in project[AUDIT_ANSWERS].items() if answer.audit_id == audit.id}
    moved_answers = [rename_reference(answer, answer.conversation_id) for answer in answers.values()]
    project[AUDIT_ANSWERS].write(dict.fromkeys(answers) | {answer.key: answer for answer in moved_answers})
