"""Each reviewer's independent label. `LABELS` holds the label combined from them."""

import hashlib
import json
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Annotated

from pydantic import ConfigDict, Field

from traceloupe.project.project import Project
from traceloupe.project.tables import Table
from traceloupe.records import Record
from traceloupe.review.labels import LABELS, Label


class Opinion(Record):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    label: Label
    sent_at: datetime
    """When its file was created. A reviewer's later file takes precedence."""
    original_hash: Annotated[str, Field(alias="mark")]
    """A hash of the label as imported, which still identifies it after its codes are renamed."""


class ReviewerLabels(Record):
    """All reviewers' labels of one conversation."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    own: Label | None = None
    """This project's label before the first merge."""
    others: dict[str, Opinion] = {}
    """Keyed by `normalize_reviewer_name`."""
    adjudicated_label: Annotated[Label | None, Field(alias="ruling")] = None
    """The label as edited or resolved here with the others visible, so it is not an independent opinion."""
    superseded_hashes: Annotated[tuple[str, ...], Field(alias="heard")] = ()
    """The `original_hash` of each opinion that `adjudicated_label` supersedes."""
    merged_hash: Annotated[str, Field(alias="written")] = ""
    """A hash of the label that the last merge wrote. A label with another hash was adjudicated since."""
    settled: bool = False

    @property
    def active_labels(self) -> list[Label]:
        """The labels that are not superseded, this project's first."""
        first = self.adjudicated_label or self.own
        others = [
            opinion.label
            for _, opinion in sorted(self.others.items())
            if opinion.original_hash not in self.superseded_hashes
        ]
        return [first, *others] if first else others


REVIEWER_LABELS = Table("panels", ReviewerLabels, sparse=True)
"""By conversation id."""


def normalize_reviewer_name(name: str) -> str:
    return " ".join(name.casefold().split())


def hash_label(label: Label) -> str:
    content = json.dumps(label.model_dump(mode="json", exclude_defaults=True), sort_keys=True)
    return hashlib.sha256(content.encode()).hexdigest()[:16]


def update_opinions(
    project: Project, edit: Callable[[Label], Label], conversation_ids: Iterable[str] | None = None
) -> None:
    """Apply `edit`, a change of codes or categories, to every reviewer's label.

    Call it before applying it to `LABELS`.
    """
    table, labels = project[REVIEWER_LABELS], project[LABELS]
    changes = {}
    for conversation_id in table if conversation_ids is None else filter(table.__contains__, conversation_ids):
        reviewer_labels, label = table[conversation_id], labels.get(conversation_id)
        if label and (edited := edit(label)) != label and hash_label(label) == reviewer_labels.merged_hash:
            reviewer_labels = reviewer_labels.replace(merged_hash=hash_label(edited))
        changes[conversation_id] = reviewer_labels.replace(
            own=reviewer_labels.own and edit(reviewer_labels.own),
            others={
                name: opinion.replace(label=edit(opinion.label)) for name, opinion in reviewer_labels.others.items()
            },
            adjudicated_label=reviewer_labels.adjudicated_label and edit(reviewer_labels.adjudicated_label),
        )
    table.write(changes)
