"""Aggregates over reviewed conversations. Each keeps its conversation ids, so that a chart can link to them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from traceloupe.coding.taxonomy import Category, get_category_label
from traceloupe.project.summaries import ConversationSummary
from traceloupe.review.labels import Label
from traceloupe.stats.proportions import Estimate, estimate_proportion

SAMPLING_DESCRIPTIONS = {
    "random": "at random",
    "stratified": "in a stratified sample",
    "queue": "in queue order",
    "outliers": "as outliers",
    "diverse": "for variety",
    "similar": "for likeness to another",
    "filter": "by a filter or search",
    "judge": "because a judge flagged them",
    "imported": "in a way that their file does not record",
}
REPRESENTATIVE_METHODS = frozenset(("random", "stratified", "queue"))


@dataclass
class FailureCount:
    """The conversations, out of `total`, in which a failure is present or unknown.

    Unknown ones stay in the denominator.
    """

    total: int = 0
    present: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)

    @property
    def estimate(self) -> Estimate | None:
        return estimate_proportion(len(self.present), self.total)

    @property
    def max_rate(self) -> float:
        """The failure rate if every unknown conversation were a failure."""
        return (len(self.present) + len(self.unknown)) / self.total if self.total else 0.0


class FailureAnalysis:
    """Aggregates over one snapshot of the labels, each computed lazily."""

    def __init__(
        self,
        labels: Mapping[str, Label],
        rows: Mapping[str, ConversationSummary],
        categories: Iterable[Category],
        *,
        representative_only: bool = False,
    ) -> None:
        self.rows = rows
        self.categories = list(categories)
        self.labels = labels
        self.representative_only = representative_only
        self.reviewed: dict[str, Label] = {}
        self.not_loaded_count = 0
        self.without_text_count = 0
        self.non_representative_count = 0
        """Conversations sampled by a method that favours failures, whether or not they are in `reviewed`."""
        for conversation_id, label in labels.items():
            if label.verdict is None and not label.disputed:
                continue
            if (row := rows.get(conversation_id)) is None:
                self.not_loaded_count += 1
            elif not row.has_text:
                self.without_text_count += 1
            elif label.picked_by in REPRESENTATIVE_METHODS:
                self.reviewed[conversation_id] = label
            else:
                self.non_representative_count += 1
                if not representative_only:
                    self.reviewed[conversation_id] = label

    @cached_property
    def failures(self) -> FailureCount:
        failure_count = FailureCount(len(self.reviewed))
        for conversation_id, label in self.reviewed.items():
            if label.disputed:
                failure_count.unknown.append(conversation_id)
            elif label.verdict == "fail":
                failure_count.present.append(conversation_id)
        return failure_count

    @property
    def all_failed(self) -> bool:
        return len(self.failures.present) == len(self.reviewed)

    @cached_property
    def uncoded(self) -> list[str]:
        return [
            conversation_id for conversation_id in self.failures.present if not self.reviewed[conversation_id].codes
        ]

    @cached_property
    def partly_coded(self) -> list[str]:
        """Ids of failures that have codes but are not marked as fully coded."""
        labels = self.reviewed
        return [
            conversation_id
            for conversation_id in self.failures.present
            if labels[conversation_id].codes and not labels[conversation_id].fully_coded
        ]

    @cached_property
    def codes(self) -> dict[str, list[str]]:
        """Conversation ids by code, most frequent first.

        Ungraded conversations are included, so that every code is listed.
        """
        ids_by_code = defaultdict(list)
        for conversation_id, label in self.labels.items():
            if label.codes and (
                conversation_id in self.reviewed or (label.verdict is None and conversation_id in self.rows)
            ):
                for code in label.codes:
                    ids_by_code[code].append(conversation_id)
        return dict(sorted(ids_by_code.items(), key=lambda item: (-len(item[1]), item[0].casefold())))

    @cached_property
    def categories_by_code(self) -> dict[str, Category]:
        return {code: category for category in self.categories for code in category.codes}

    @cached_property
    def ranking(self) -> list[tuple[Category, FailureCount]]:
        failure_counts = [(category, self.count_failures(category)) for category in self.categories]
        return sorted(failure_counts, key=lambda item: -len(item[1].present))

    def count_failures(self, category: Category | None) -> FailureCount:
        """Count the failures in `category`, or all failures if it is None."""
        if category is None:
            return self.failures
        failure_count = FailureCount(len(self.reviewed))
        for conversation_ids in self._equivalence_classes:
            present = get_category_label(self.reviewed[conversation_ids[0]], category)
            if present is not False:
                (failure_count.present if present else failure_count.unknown).extend(conversation_ids)
        return failure_count

    @cached_property
    def sampling_method_counts(self) -> Counter[str]:
        return Counter(label.picked_by for label in self.reviewed.values())

    @property
    def sampling_description(self) -> str:
        if len(self.sampling_method_counts) == 1:
            return f"All were picked {SAMPLING_DESCRIPTIONS[next(iter(self.sampling_method_counts))]}."
        counts = self.sampling_method_counts.most_common()
        return f"Picked: {', '.join(f'{count:,} {SAMPLING_DESCRIPTIONS[method]}' for method, count in counts)}."

    @property
    def bias_warning(self) -> str:
        """The reason why these rates may not generalize to all traffic, or an empty string."""
        is_partial = len(self.reviewed) < len(self.rows) - self.without_text_count
        if is_partial and not REPRESENTATIVE_METHODS.issuperset(self.sampling_method_counts):
            return "Some were not picked at random, so these shares are not how often your product fails."
        if len(self.reviewed) >= 10 and self.all_failed:
            return "Every one failed. If the file holds only failures, these are shares of failures, not of traffic."
        if is_partial and "queue" in self.sampling_method_counts:
            return "Queue order stands for the whole file only if the file is in no special order."
        return ""

    @cached_property
    def _equivalence_classes(self) -> list[list[str]]:
        """Groups of conversation ids whose labels are equivalent for every category.

        There are few groups, however many labels.
        """
        groups = defaultdict(list)
        for conversation_id, label in self.reviewed.items():
            answers = tuple(label.answers.items()) if label.answers else ()
            groups[label.verdict, label.codes, label.fully_coded, label.disputed, answers].append(conversation_id)
        return list(groups.values())
