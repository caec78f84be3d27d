"""Splitting conversations among reviewers, and merging the labels that they return."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.errors import InputError
from traceloupe.exchange.share.document import MAX_CONVERSATIONS
from traceloupe.exchange.share.redaction import CodebookRedactor, OriginalResolver, build_sharing_rules
from traceloupe.exchange.share.returned_labels import ReturnedLabels
from traceloupe.formatting import format_count
from traceloupe.project.project import Project
from traceloupe.review.labels import SamplingMethod
from traceloupe.team.agreement import OWN_REVIEWER_KEY
from traceloupe.team.rounds import ROUNDS, Round, count_graded, shuffle_ids, split_queue


@dataclass(frozen=True)
class RoundPlan:
    round_id: str
    queues: dict[str, tuple[str, ...]]
    """Conversation ids by reviewer name."""


def plan_round(
    round_id: str, conversation_ids: Sequence[str], reviewers: Sequence[str], size: int, overlap: float
) -> RoundPlan:
    """Draw `size` conversations, seeded by `round_id`. The fraction `overlap` of them goes to two reviewers."""
    queues = split_queue(shuffle_ids(conversation_ids, f"sample {round_id}")[:size], reviewers, overlap, round_id)
    if not all(queues.values()):
        raise InputError(
            f"{format_count(size, 'conversation')} would leave a reviewer with none. Raise it or the overlap."
        )
    if max(map(len, queues.values())) > MAX_CONVERSATIONS:
        raise InputError(f"A reviewer can be sent up to {MAX_CONVERSATIONS:,} conversations. Lower “At most”.")
    return RoundPlan(round_id, queues)


async def create_round(project: Project, plan: RoundPlan, name: str, picked_by: SamplingMethod, now: datetime) -> None:
    """Store the round outside undo history, since merging the labels of sent assignments needs it."""
    codebook = CodebookRedactor(project, rules := build_sharing_rules(project))
    categories = tuple([await codebook.redact_category(category) for category in list(project[CATEGORIES].values())])
    round_ = Round(
        id=plan.round_id,
        name=name,
        created_at=now,
        picked_by=picked_by,
        queues=plan.queues,
        rules=rules,
        categories=categories,
        codes={alias: code for code, alias in codebook.codes.by_original.items() if alias != code},
    )
    project[ROUNDS].put(round_.id, round_)


def delete_round(project: Project, round_id: str) -> None:
    project[ROUNDS].delete(round_id)


def count_ungraded_overlap(project: Project, files: Sequence[ReturnedLabels]) -> int:
    """Count the lead's ungraded conversations for which merging `files` would reveal another reviewer's verdict."""
    resolver = OriginalResolver(project)
    returned_ids = {
        resolver.resolve_conversation_id(entry.conversation_id)
        for file in files
        for entry in file.entries
        if entry.label.verdict
    }
    overlap = list(
        {key for round_ in project[ROUNDS].values() for key in round_.queues.get(OWN_REVIEWER_KEY, ())} & returned_ids
    )
    return len(overlap) - count_graded(project, OWN_REVIEWER_KEY, overlap)
