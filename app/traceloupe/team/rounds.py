"""A queue split among reviewers."""

import heapq
from collections.abc import Sequence
from datetime import datetime
from hashlib import blake2s

from traceloupe.coding.taxonomy import Category
from traceloupe.errors import InputError
from traceloupe.privacy.rules import RedactionRules
from traceloupe.project.project import Project
from traceloupe.project.tables import Table
from traceloupe.records import Record
from traceloupe.review.labels import LABELS, SamplingMethod
from traceloupe.review.opinions import REVIEWER_LABELS, normalize_reviewer_name
from traceloupe.team.agreement import OWN_REVIEWER_KEY

MAX_REVIEWERS = 50


class Round(Record):
    """The lead's record of a split. Only the id and the categories are sent to reviewers."""

    id: str
    name: str
    created_at: datetime
    picked_by: SamplingMethod
    queues: dict[str, tuple[str, ...]]
    """Conversation ids by reviewer name, with `OWN_REVIEWER_KEY` for the lead."""
    rules: RedactionRules
    """The rules under which the placeholders in returned notes were numbered."""
    categories: tuple[Category, ...] = ()
    """Redacted, as sent to reviewers."""
    codes: dict[str, str] = {}
    """Original codes by their redacted alias."""


class ReviewAssignment(Record):
    """Identifies one reviewer's part of a round, in the share and in the reviewer's project."""

    round_id: str
    reviewer: str


ROUNDS = Table("rounds", Round)
ASSIGNMENT = Table("packet", ReviewAssignment)
"""Has the one key "packet" in a reviewer's project."""


def parse_reviewer_names(text: str, own_name: str = "") -> list[str]:
    separated = text.replace(";", ",").replace("\n", ",").split(",")
    names = [" ".join(name.split()) for name in separated if name.strip()]
    if not names:
        raise InputError("Name at least one reviewer. Put commas between several.")
    if len(names) > MAX_REVIEWERS:
        raise InputError(f"A round takes up to {MAX_REVIEWERS} reviewers. Split the rest in a second one.")
    seen = set()
    for name in names:
        if normalize_reviewer_name(name) == normalize_reviewer_name(own_name):
            raise InputError(f"“{name}” is your own name. Tick “I review too”, or add an initial for a namesake.")
        if normalize_reviewer_name(name) in seen:
            raise InputError(f"“{name}” is there twice. Add an initial, so that their labels can be told apart.")
        seen.add(normalize_reviewer_name(name))
    return names


def split_queue(ids: Sequence[str], reviewers: Sequence[str], overlap: float, seed: str) -> dict[str, tuple[str, ...]]:
    """Split `ids` evenly. A random fraction `overlap` of them goes to two reviewers, cycling through the pairs."""
    reviewer_count = len(reviewers)
    shuffled = shuffle_ids(ids, seed)
    overlap_count = count_overlap(len(ids), reviewer_count, overlap)
    queues: list[list[str]] = [[] for _ in reviewers]
    for position, conversation_id in enumerate(shuffled[:overlap_count]):
        queues[position % reviewer_count].append(conversation_id)
        queues[(position + 1 + position // reviewer_count % (reviewer_count - 1)) % reviewer_count].append(
            conversation_id
        )
    loads = sorted((len(queue), index) for index, queue in enumerate(queues))
    for conversation_id in shuffled[overlap_count:]:
        load, index = loads[0]
        queues[index].append(conversation_id)
        heapq.heapreplace(loads, (load + 1, index))
    # Shuffled again, so that reviewers cannot identify the overlapping conversations.
    return {name: tuple(shuffle_ids(queue, f"{seed}/{name}")) for name, queue in zip(reviewers, queues, strict=True)}


def count_overlap(size: int, reviewer_count: int, overlap: float) -> int:
    return min(size, max(1, round(size * overlap))) if reviewer_count > 1 and overlap > 0 else 0


def shuffle_ids(ids: Sequence[str], seed: str) -> list[str]:
    return sorted(ids, key=lambda conversation_id: blake2s(f"{seed}:{conversation_id}".encode()).digest())


def count_graded(project: Project, reviewer: str, ids: Sequence[str]) -> int:
    labels, reviewer_labels, name = project[LABELS], project[REVIEWER_LABELS], normalize_reviewer_name(reviewer)
    if reviewer == OWN_REVIEWER_KEY:
        return sum(
            conversation_id in labels and bool(labels[conversation_id].verdict or labels[conversation_id].disputed)
            for conversation_id in ids
        )
    opinions = (
        reviewer_labels[conversation_id].others.get(name)
        for conversation_id in ids
        if conversation_id in reviewer_labels
    )
    return sum(bool(opinion and opinion.label.verdict) for opinion in opinions)
