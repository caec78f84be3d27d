"""Suggested dimensions: proposed by a model, or derived from known failures."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from traceloupe.coding.taxonomy import Category
from traceloupe.datasets.examples import to_text
from traceloupe.errors import InputError
from traceloupe.experiments.runs import Row
from traceloupe.llm.calls import Call, Fixed
from traceloupe.privacy.entity_hints import EntityHint, extract_entity_hints, filter_relevant_hints
from traceloupe.privacy.redactor import Redactor
from traceloupe.privacy.rules import RedactionRules
from traceloupe.records import Record
from traceloupe.review.labels import Label
from traceloupe.stats.proportions import estimate_proportion
from traceloupe.synthesis.dimensions import Dimension, DimensionSpec
from traceloupe.traces.conversation import Conversation

PROPOSAL_RULES = (
    "You plan test data for an AI product. Propose three or four dimensions along which its users' messages differ in "
    "ways that could make it fail, such as what they want, who they are and how clearly they ask. Dimensions are "
    "independent of each other. Each has a name of one to three words, and three to six values of a few words that "
    "do not overlap and are specific to this product."
)

MAX_SLICE_VALUES = 20


class ProposedDimension(Record):
    name: str
    values: list[str]


class Proposal(Record):
    dimensions: list[ProposedDimension]

    def to_dimensions(self) -> list[Dimension]:
        candidates = [
            Dimension(name=item.name.strip(), values=tuple(dict.fromkeys(filter(None, map(str.strip, item.values)))))
            for item in self.dimensions
        ]
        if not (usable := [dimension for dimension in candidates if dimension.name and dimension.values]):
            raise ValueError("it names no dimension with values")
        return usable


def build_proposed_spec(description: str, proposal: Proposal) -> DimensionSpec:
    return DimensionSpec(description=description).add_dimensions(*proposal.to_dimensions())


def build_proposal_call(description: str) -> Call[Proposal]:
    return Call(
        system=Fixed(PROPOSAL_RULES),
        user=[Fixed("The product: "), description],
        reply=Proposal,
        check=Proposal.to_dimensions,
        restore=True,
        cache=False,
    )


@dataclass(frozen=True)
class LabelledConversation:
    """The metadata, label and entity hints of a labelled conversation."""

    metadata: Mapping[str, Any]
    label: Label
    entity_hints: Sequence[EntityHint]

    @classmethod
    def from_conversation(cls, conversation: Conversation, label: Label) -> LabelledConversation:
        # Categories and worst slices derive from failures, so only failed conversations need entity hints.
        return cls(
            conversation.metadata,
            label,
            extract_entity_hints(conversation) if label.codes or label.verdict == "fail" else (),
        )


def from_failures(
    categories: Iterable[Category], labelled: Sequence[LabelledConversation], rows: Sequence[Row], rules: RedactionRules
) -> list[Dimension]:
    """Derive redacted dimensions from `categories`, `labelled` conversations and an experiment's `rows`."""
    undisputed = (item for item in labelled if item.label.verdict and not item.label.disputed)
    scored = (row for row in rows if row.scores or row.error)
    dimensions = [
        *from_categories(categories),
        *from_worst_slices((item.metadata, item.label.verdict == "fail") for item in undisputed),
        *from_worst_slices(
            (row.metadata, bool(row.error) or any(score.status == "FAIL" for score in row.scores)) for row in scored
        ),
    ]
    if not dimensions:
        raise InputError(
            "There are no failure categories yet, and no slice fails clearly more than the rest. "
            "Review some conversations and group their failures in Analyze first."
        )
    # The values come from traces and notes, and are copied into saved specs and every generated example. Each is keyed
    # by its dimension's name, since under a key such as “customer” any word is treated as a name.
    raw_values = [[{dimension.name: dimension.values}, dimension.hints] for dimension in dimensions]
    entity_hints = chain(*(item.entity_hints for item in labelled), *(row.clues for row in rows))
    redacted_values = Redactor.from_values(
        rules, raw_values, filter_relevant_hints(raw_values, entity_hints)
    ).redact_value(raw_values)
    return [
        Dimension(name=name, values=tuple(dict.fromkeys(values)), hints=hints)
        for named, hints in redacted_values
        for name, values in named.items()
    ]


def from_categories(categories: Iterable[Category]) -> list[Dimension]:
    hints = {
        category.name: f"a request likely to make the product fail in this way. {category.description}".strip()
        for category in categories
    }
    return [Dimension(name="failure to provoke", values=tuple(hints), hints=hints)] if hints else []


def from_worst_slices(outcomes: Iterable[tuple[Mapping[str, Any], bool]], limit: int = 3) -> list[Dimension]:
    """Return up to `limit` dimensions of the values that fail significantly more than the rest.

    `outcomes` holds (metadata, is_failure) pairs.
    """
    total_counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    failed: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for metadata, is_failure in outcomes:
        for name, value in metadata.items():
            if isinstance(value, str | int):
                total_counts[name][to_text(value)] += 1
                failed[name][to_text(value)] += is_failure
    ranked = []
    for name, totals in total_counts.items():
        if not 2 <= len(totals) <= MAX_SLICE_VALUES:
            continue
        excess = {}
        for value, total in totals.items():
            other_rate = (failed[name].total() - failed[name][value]) / (totals.total() - total)
            if total >= 3 and (rate := estimate_proportion(failed[name][value], total)) and rate.low > other_rate:
                excess[value] = rate.low - other_rate
        if excess:
            values = tuple(sorted(excess, key=excess.__getitem__, reverse=True))
            ranked.append((excess[values[0]], Dimension(name=name, values=values)))
    return [dimension for _, dimension in sorted(ranked, key=lambda item: -item[0])[:limit]]
