"""Merging other reviewers' labels. The merge is commutative and idempotent."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import MAXYEAR, MINYEAR, datetime

from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.project.project import Project
from traceloupe.review.editing import EMPTY_LABEL
from traceloupe.review.labels import LABELS, Label
from traceloupe.review.opinions import REVIEWER_LABELS, Opinion, ReviewerLabels, hash_label, normalize_reviewer_name
from traceloupe.team.combination import combine_labels, has_content

Opinions = Mapping[str, Opinion]
"""By conversation id."""


@dataclass
class MergeResult:
    changed_count: int
    """Conversations with a new or changed opinion."""
    disputed_count: int


def build_opinion(label: Label, reviewer: str, sent_at: datetime) -> Opinion:
    # A datetime in year `MINYEAR` or `MAXYEAR` cannot be converted to every time zone.
    time = label.reviewed_at if label.reviewed_at and MINYEAR < label.reviewed_at.year < MAXYEAR else None
    attributed = label.replace(reviewer=reviewer, reviewed_at=time, suggested_codes=())
    return Opinion(label=attributed, sent_at=sent_at, original_hash=hash_label(attributed))


def merge_opinions(project: Project, batches: Iterable[Opinions]) -> MergeResult:
    """Merge `batches` into the project as one undo step."""
    labels, table, rows = project[LABELS], project[REVIEWER_LABELS], project.conversations.all_rows
    updated: dict[str, ReviewerLabels] = {}
    for batch in batches:
        for conversation_id, opinion in batch.items():
            reviewer_labels = updated.get(conversation_id) or load_reviewer_labels(project, conversation_id)
            updated[conversation_id] = _add_opinion(reviewer_labels, opinion)
    changed = [
        conversation_id
        for conversation_id, reviewer_labels in updated.items()
        if _list_opinion_hashes(reviewer_labels) != _list_opinion_hashes(table.get(conversation_id) or ReviewerLabels())
    ]
    categories = list(project[CATEGORIES].values())
    combined = {
        conversation_id: combine_labels(
            updated[conversation_id].active_labels,
            categories,
            rows[conversation_id].digest if conversation_id in rows else "",
        )
        for conversation_id in sorted(changed)
    }
    for conversation_id, label in combined.items():
        updated[conversation_id] = updated[conversation_id].replace(merged_hash=hash_label(label))
    with project.record_change("Merge labels"):
        table.write(updated)
        labels.write(combined)
    return MergeResult(
        len(changed), sum(labels[conversation_id].disputed for conversation_id in updated if conversation_id in labels)
    )


def load_reviewer_labels(project: Project, conversation_id: str) -> ReviewerLabels:
    """Return the conversation's reviewer labels, including local edits since the last merge."""
    label, reviewer_labels = project[LABELS].get(conversation_id), project[REVIEWER_LABELS].get(conversation_id)
    if reviewer_labels is None:
        return ReviewerLabels(own=label)
    if label and hash_label(label) == reviewer_labels.merged_hash:
        return reviewer_labels
    reviewer_labels = reviewer_labels.replace(merged_hash=hash_label(label) if label else "")
    if reviewer_labels.adjudicated_label is None and not any(
        has_content(opinion.label) for opinion in reviewer_labels.others.values()
    ):
        return reviewer_labels.replace(own=label)
    return reviewer_labels.replace(
        adjudicated_label=label or EMPTY_LABEL, superseded_hashes=tuple(_list_opinion_hashes(reviewer_labels))
    )


def collect_own_labels(project: Project) -> dict[str, Label]:
    """Return the labels made in this project, excluding those only merged from others."""
    table = project[REVIEWER_LABELS]
    labels_by_id: dict[str, Label] = {}
    for conversation_id, label in project[LABELS].items():
        reviewer_labels = load_reviewer_labels(project, conversation_id) if conversation_id in table else None
        if own_label := (reviewer_labels.adjudicated_label or reviewer_labels.own) if reviewer_labels else label:
            labels_by_id[conversation_id] = own_label
    return labels_by_id


def _add_opinion(reviewer_labels: ReviewerLabels, opinion: Opinion) -> ReviewerLabels:
    name = normalize_reviewer_name(opinion.label.reviewer)
    if existing := reviewer_labels.others.get(name):
        if (opinion.sent_at, opinion.original_hash) <= (existing.sent_at, existing.original_hash):
            return reviewer_labels
        if opinion.original_hash == existing.original_hash:
            opinion = existing.replace(sent_at=opinion.sent_at)
    return reviewer_labels.replace(others=dict(sorted((reviewer_labels.others | {name: opinion}).items())))


def _list_opinion_hashes(reviewer_labels: ReviewerLabels) -> list[str]:
    return sorted(opinion.original_hash for opinion in reviewer_labels.others.values())
