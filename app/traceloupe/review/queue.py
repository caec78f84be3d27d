"""Filtering and ordering of the review queue."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import chain, count

from traceloupe.project.project import Project
from traceloupe.project.summaries import ConversationSummary, create_field_getter
from traceloupe.project.tables import Table
from traceloupe.records import Record
from traceloupe.review.counts import LabelCounts
from traceloupe.review.labels import LABELS, Label, SamplingMethod

STATUSES = {
    "unreviewed": "To do",
    "fail": "Fail",
    "pass": "Pass",
    "deferred": "Deferred",
    "changed": "Changed since review",
}


class Selection(Record):
    """A fixed list of conversation ids: a sample, or those counted by a bar of a chart."""

    name: str
    ids: tuple[str, ...]
    picked_by: SamplingMethod = "filter"


SELECTIONS = Table("selections", Selection)

LabelPredicate = Callable[[Label, str], bool]
"""Whether a label matches the value of a condition."""
_ORDINAL = re.compile(r"^\d+:")


def parse_condition_field(parameter: str) -> str:
    """Return the field of the query `parameter`. A field's second condition is named `2:field`, its third `3:field`."""
    return _ORDINAL.sub("", parameter)


def add_condition(query: Mapping[str, str], field: str, value: str) -> dict[str, str]:
    """Return `query` with one more condition, which must hold in addition to the existing ones."""
    if (field, value) in Filter.parse(query).conditions:
        return dict(query)
    parameters = chain([field], (f"{ordinal}:{field}" for ordinal in count(2)))
    return {**query, next(name for name in parameters if name not in query): value}


@dataclass(frozen=True)
class Filter:
    status: str = ""
    search: str = ""
    selection: str = ""
    conditions: tuple[tuple[str, str], ...] = ()
    """Pairs of a field and its required value.

    The field is "code", "category", or a field of the conversation summary.
    """

    @classmethod
    def parse(cls, query: Mapping[str, str]) -> Filter:
        rest = dict(query)
        status, search, selection = (rest.pop(name, "") for name in ("status", "q", "list"))
        conditions = tuple((parse_condition_field(name), value) for name, value in rest.items())
        return cls(status, search, selection, conditions)

    @property
    def terms(self) -> tuple[str, ...]:
        """Words, or phrases in quotes."""
        return tuple(phrase or word for phrase, word in re.findall(r'"([^"]+)"?|([^\s"]+)', self.search))

    def get_sampling_method(self, project: Project) -> SamplingMethod:
        selection = project[SELECTIONS].get(self.selection)
        if selection and selection.picked_by == "judge":
            return "judge"
        if self.terms or self.conditions:
            return "filter"
        return selection.picked_by if selection else "queue"


def filter_conversations(
    project: Project,
    queue_filter: Filter,
    search_matches: set[str] | None,
    label_predicates: Mapping[str, LabelPredicate],
) -> list[str]:
    """Return the ids that match `queue_filter`, ignoring its status.

    `search_matches` holds the search results in the traces.
    """
    rows, labels = project.conversations.rows, project[LABELS]
    selection = project[SELECTIONS].get(queue_filter.selection)
    ids = [conversation_id for conversation_id in selection.ids if conversation_id in rows] if selection else list(rows)
    if search_matches is not None:
        search_matches = search_matches | _search_notes(labels, queue_filter.terms)
        ids = [conversation_id for conversation_id in ids if conversation_id in search_matches]
    for field, value in queue_filter.conditions:
        if predicate := label_predicates.get(field):
            matching = {conversation_id for conversation_id, label in labels.items() if predicate(label, value)}
            ids = [conversation_id for conversation_id in ids if conversation_id in matching]
        else:
            read_values = create_field_getter(field)
            ids = [conversation_id for conversation_id in ids if value in read_values(rows[conversation_id])]
    return ids


def filter_by_status(ids: list[str], status: str, counts: LabelCounts) -> list[str]:
    if status == "unreviewed":
        return [
            conversation_id
            for conversation_id in ids
            if conversation_id not in counts.passed and conversation_id not in counts.failed
        ]
    members = {"pass": counts.passed, "fail": counts.failed, "deferred": counts.deferred, "changed": counts.changed}
    return (
        [conversation_id for conversation_id in ids if conversation_id in members[status]] if status in members else ids
    )


def list_rows(project: Project, ids: Iterable[str]) -> list[ConversationSummary]:
    rows = project.conversations.rows
    return [rows[conversation_id] for conversation_id in ids if conversation_id in rows]


def _search_notes(labels: Mapping[str, Label], terms: tuple[str, ...]) -> set[str]:
    notes = [
        (conversation_id, " ".join((label.comment, *label.codes, *[pin.note for pin in label.pins])).lower())
        for conversation_id, label in labels.items()
        if label.comment or label.codes or label.pins
    ]
    for term in map(str.lower, terms):
        notes = [(conversation_id, text) for conversation_id, text in notes if term in text]
    return {conversation_id for conversation_id, _ in notes}
