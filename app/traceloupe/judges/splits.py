"""Assigns labelled conversations to the train (prompt examples), dev (tuning) and test (final evaluation) splits.

All categories share one assignment, so that no judge's training data is another judge's test data.
"""

from collections import Counter, defaultdict
from collections.abc import Generator, Hashable, Iterable, Iterator, Mapping, Sequence
from hashlib import sha256
from typing import Literal

from traceloupe.coding.taxonomy import CATEGORIES, Category, get_category_label
from traceloupe.project.project import Project
from traceloupe.project.summaries import ConversationSummary
from traceloupe.project.tables import Table
from traceloupe.records import Record
from traceloupe.review.labels import LABELS, Label
from traceloupe.scheduling import iter_cooperatively

Split = Literal["train", "dev", "test"]
SPLIT_FRACTIONS: dict[Split, float] = {"train": 0.15, "dev": 0.425, "test": 0.425}
"""Ordered by decreasing exposure: train data enters prompts, dev data guides edits, and test data does neither."""


class SplitAssignment(Record):
    split: Split
    digest: str = ""
    thread_id: str | None = None
    """With `digest`, keeps duplicates and later turns in this split even after the conversation is removed."""


SPLITS = Table("splits", SplitAssignment)
"""By conversation id."""


def assign_splits(project: Project) -> None:
    """Assign a split to each labelled conversation without one.

    Call it outside `project.change`: it is not undoable.
    """
    project[SPLITS].write(plan_splits(*_copy_inputs(project)))


async def assign_splits_async(project: Project) -> None:
    """Run `assign_splits` while yielding to the event loop, so that many labels do not block the page."""
    splits, changes = project[SPLITS], dict[str, SplitAssignment]()
    revision = splits.revision
    async for _ in iter_cooperatively(_plan_incrementally(changes, *_copy_inputs(project))):
        pass
    if splits.revision == revision:
        splits.write(changes)
    else:
        assign_splits(project)


def _copy_inputs(
    project: Project,
) -> tuple[dict[str, ConversationSummary], dict[str, Label], list[Category], dict[str, SplitAssignment]]:
    """Return copies of the inputs, since the tables may change while the assignment yields."""
    categories = list(project[CATEGORIES].values())
    return (
        dict(project.conversations.all_rows),
        dict(project[LABELS].items()),
        categories,
        dict(project[SPLITS].items()),
    )


def merge_splits(project: Project, incoming: Mapping[str, SplitAssignment]) -> None:
    """Merge the `incoming` assignments of a share or backup. The result is independent of the merge order."""
    splits = project[SPLITS]
    splits.write(
        {
            conversation_id: new
            if conversation_id not in splits
            else splits[conversation_id].replace(
                split=_select_most_exposed_split((splits[conversation_id].split, new.split))
            )
            for conversation_id, new in incoming.items()
        }
    )


def plan_splits(
    rows: Mapping[str, ConversationSummary],
    labels: Mapping[str, Label],
    categories: Sequence[Category],
    assigned: Mapping[str, SplitAssignment],
) -> dict[str, SplitAssignment]:
    """Return the assignments to add or change. The result is independent of the labelling order."""
    changes: dict[str, SplitAssignment] = {}
    for _ in _plan_incrementally(changes, rows, labels, categories, assigned):
        pass
    return changes


def _plan_incrementally(
    changes: dict[str, SplitAssignment],
    rows: Mapping[str, ConversationSummary],
    labels: Mapping[str, Label],
    categories: Sequence[Category],
    assigned: Mapping[str, SplitAssignment],
) -> Iterator[None]:
    """Add the planned assignments to `changes`, yielding wherever the caller may pause."""
    graded, strata = {}, _Strata(categories)
    for conversation_id, label in labels.items():
        if label.verdict and conversation_id in rows and rows[conversation_id].has_text:
            graded[conversation_id] = label
            strata.add_label(conversation_id, label)
        yield
    groups = yield from _group_related_ids(rows, assigned, graded)

    def assign_group(group: list[str], split: Split) -> None:
        for conversation_id in group:
            if conversation_id in assigned:
                if assigned[conversation_id].split != split:
                    changes[conversation_id] = assigned[conversation_id].replace(split=split)
            # A judge-picked label in a test group gets no split. Moving the group instead would remove exactly the
            # flagged conversations from the test split.
            elif not (split == "test" and graded[conversation_id].picked_by == "judge"):
                changes[conversation_id] = SplitAssignment(
                    split=split, digest=rows[conversation_id].digest, thread_id=rows[conversation_id].thread_id
                )
        strata.record_assignment(group, split)

    unassigned_groups = []
    for group in groups:
        if existing_splits := {
            assigned[conversation_id].split for conversation_id in group if conversation_id in assigned
        }:
            assign_group(group, _select_most_exposed_split(existing_splits))
        else:
            # Assign the smallest strata first, while they can still be balanced. The hash breaks ties.
            shuffle_key = min(
                sha256((rows[conversation_id].digest or conversation_id).encode()).digest() for conversation_id in group
            )
            unassigned_groups.append((strata.get_min_stratum_size(group), shuffle_key, group))
        yield
    for *_, group in sorted(unassigned_groups):
        is_judge_picked = any(graded[conversation_id].picked_by == "judge" for conversation_id in group)
        assign_group(
            group,
            strata.select_most_underfilled_split(
                group, ("dev", "train") if is_judge_picked else ("test", "dev", "train")
            ),
        )
        yield


def _select_most_exposed_split(splits: Iterable[Split]) -> Split:
    """Return the first of `splits` in the order train, dev, test: data used for tuning cannot be held out again."""
    return min(splits, key=list(SPLIT_FRACTIONS).index)


def _group_related_ids(
    rows: Mapping[str, ConversationSummary], assigned: Mapping[str, SplitAssignment], graded: Iterable[str]
) -> Generator[None, None, list[list[str]]]:
    """Group the assigned and graded ids by text or thread, with union-find.

    Unlabelled conversations can link groups.
    """
    parents: dict[Hashable, Hashable] = {}

    def find_root(node: Hashable) -> Hashable:
        while (parent := parents.get(node, node)) != node:
            parents[node] = node = parents.get(parent, parent)
        return node

    def join_related(conversation_id: str, item: ConversationSummary | SplitAssignment) -> None:
        for relation in (("digest", item.digest), ("thread", item.thread_id)):
            if relation[1]:
                parents[find_root(conversation_id)] = find_root(relation)

    relevant_ids = dict.fromkeys([*assigned, *graded])
    for conversation_id, assignment in assigned.items():
        join_related(conversation_id, assignment)
        yield
    for conversation_id, row in rows.items():
        if row.has_text and (row.thread_id or row.members or conversation_id in relevant_ids):
            join_related(conversation_id, row)
            for member in row.members:
                parents[find_root(member)] = find_root(conversation_id)
        yield
    groups = defaultdict(list)
    for conversation_id in relevant_ids:
        groups[find_root(conversation_id)].append(conversation_id)
        yield
    return list(groups.values())


class _Strata:
    """Counts the labels of each stratum (category, code or verdict) per split."""

    def __init__(self, categories: Sequence[Category]) -> None:
        self._categories = categories
        self._strata_by_id: dict[str, list[str]] = {}
        self._sizes: Counter[str] = Counter()
        self._split_counts: defaultdict[str, dict[Split, int]] = defaultdict(lambda: dict.fromkeys(SPLIT_FRACTIONS, 0))

    def add_label(self, conversation_id: str, label: Label) -> None:
        strata = [f"category {category.id}" for category in self._categories if get_category_label(label, category)]
        strata = strata or [f"code {code}" for code in label.codes] or [f"{label.verdict}"]
        # Judge-picked labels form separate strata: they cannot go to test, and would skew the others towards it.
        self._strata_by_id[conversation_id] = (
            [f"{stratum}, picked" for stratum in strata] if label.picked_by == "judge" else strata
        )
        for stratum in self._strata_by_id[conversation_id]:
            self._sizes[stratum] += 1

    def _list_strata(self, group: list[str]) -> list[str]:
        return [stratum for conversation_id in group for stratum in self._strata_by_id.get(conversation_id, ())]

    def record_assignment(self, group: list[str], split: Split) -> None:
        for stratum in self._list_strata(group):
            self._split_counts[stratum][split] += 1
        self._split_counts["all"][split] += len(group)

    def get_min_stratum_size(self, group: list[str]) -> int:
        return min(self._sizes[stratum] for stratum in self._list_strata(group))

    def select_most_underfilled_split(self, group: list[str], choices: Sequence[Split]) -> Split:
        total_fraction = sum(map(SPLIT_FRACTIONS.__getitem__, choices))
        shortfalls = dict.fromkeys(choices, 0.0)
        for stratum in (*self._list_strata(group), "all"):
            split_counts = self._split_counts[stratum]
            # The overall totals have a low weight, enough to spread single-use codes across the splits.
            size, weight = sum(split_counts.values()) + 1, 1 / 8 if stratum == "all" else 1
            for split in choices:
                shortfalls[split] += (SPLIT_FRACTIONS[split] / total_fraction * size - split_counts[split]) * weight
        return max(choices, key=shortfalls.__getitem__)
