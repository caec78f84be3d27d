"""The stored form of an audit and of its answers."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Self

from pydantic import AwareDatetime, Field, model_validator

from traceloupe.coding.spelling import normalize_whitespace
from traceloupe.coding.taxonomy import Category
from traceloupe.errors import InputError
from traceloupe.project.project import Project
from traceloupe.project.tables import Table
from traceloupe.records import Record
from traceloupe.stats.confusion import Confusion

FLAGGED, CLEAR, ERROR = "P", "A", "E"
OUTCOME_CODES = {"present": FLAGGED, "absent": CLEAR, "error": ERROR}

type Answers = Mapping[str, bool | None]
"""One category's answers by conversation id: True for a failure, and None for a skipped conversation."""


class AuditedJudge(Record):
    """A judge as it was when the audit was drawn."""

    category: Category
    version: int = 1
    model: str = ""
    fingerprint: str
    dev: Confusion | None = Field(default=None, description="Guides the allocation, and never enters the rate.")
    test: Confusion | None = Field(default=None, description="The baseline for drift.")


class Stratum(Record):
    name: str
    verdicts: dict[str, tuple[str, ...]] = Field(
        description="Conversation ids by verdicts, one letter per judge: P (present), A (absent) or E (error)."
    )
    expected_rates: tuple[float, ...] = Field(description="Per judge, the failure rate that the allocation assumes.")

    @property
    def size(self) -> int:
        return sum(map(len, self.verdicts.values()))

    def list_ids(self) -> list[str]:
        return [conversation_id for ids in self.verdicts.values() for conversation_id in ids]


class AuditItem(Record):
    conversation_id: str
    stratum: int = Field(ge=0, description="An index into `strata`.")
    probability: float = Field(gt=0, le=1, description="The probability with which the conversation was selected.")
    reviewer: str = Field(default="", description="The assignee, if the audit is split.")


class Audit(Record):
    """A frozen population with its verdicts, and the sample drawn from it."""

    id: str
    created_at: AwareDatetime
    seed: int = 0
    file: str = Field(default="", description="The source file. Empty for every file.")
    judges: tuple[AuditedJudge, ...] = Field(min_length=1)
    strata: tuple[Stratum, ...] = Field(min_length=1)
    items: tuple[AuditItem, ...] = Field(default=(), description="The sample, in reading order.")
    known: dict[str, tuple[bool, ...]] = Field(
        default={}, description="Labels that existed before the draw, per judge. They are counted and not sampled."
    )
    unjudged_ids: tuple[str, ...] = Field(default=(), description="The rest of the traffic, if a sample was judged.")
    tuning_ids: tuple[str, ...] = Field(default=(), description="In a stratum, and in the train or dev split.")
    without_text_count: int = 0
    margin: float = Field(default=0.05, gt=0, lt=0.5, description="The target half-width of the interval.")

    @model_validator(mode="after")
    def _validate_references(self) -> Self:
        stratum_ids = [set(stratum.list_ids()) for stratum in self.strata]
        per_judge_values = [
            *self.known.values(),
            *(value for stratum in self.strata for value in (stratum.expected_rates, *stratum.verdicts)),
        ]
        if any(len(value) != len(self.judges) for value in per_judge_values):
            raise ValueError("known, verdicts and expected_rates need one entry per judge")
        if not all(stratum_ids) or not all(0 < rate < 1 for s in self.strata for rate in s.expected_rates):
            raise ValueError("each stratum needs conversations, and expected_rates between 0 and 1")
        if len(set(self.conversation_ids)) < len(self.items) or not all(
            item.stratum < len(stratum_ids) and item.conversation_id in stratum_ids[item.stratum] for item in self.items
        ):
            raise ValueError("each item must be a distinct conversation of its stratum")
        return self

    @property
    def conversation_ids(self) -> list[str]:
        return [item.conversation_id for item in self.items]

    @property
    def categories(self) -> list[Category]:
        return [judge.category for judge in self.judges]

    @property
    def reviewers(self) -> list[str]:
        return list(dict.fromkeys(item.reviewer for item in self.items if item.reviewer))

    @property
    def frame_size(self) -> int:
        """The number of conversations that can be sampled."""
        return sum(stratum.size for stratum in self.strata)

    @property
    def population_size(self) -> int:
        return self.frame_size + len(self.known) + len(self.unjudged_ids)

    def count_items_by_stratum(self) -> list[int]:
        counts = Counter(item.stratum for item in self.items)
        return [counts[index] for index in range(len(self.strata))]

    def get_judge_index(self, category: str | None = None) -> int:
        """Return the index of the judge for `category`, an id or a name. It may be None if there is one judge."""
        if category is None and len(self.judges) == 1:
            return 0
        for keys in (
            [c.id for c in self.categories],
            [normalize_whitespace(c.name).casefold() for c in self.categories],
        ):
            for key in (category, normalize_whitespace(category or "").casefold()):
                if key in keys:
                    return keys.index(key)
        names = ", ".join(f"“{judge.category.name}”" for judge in self.judges)
        raise InputError(f"category is {category!r}, but must be one of the audit's: {names}.")


class AuditAnswer(Record):
    audit_id: str
    category_id: str
    conversation_id: str
    present: bool | None = Field(description="Null if the reviewer skipped the conversation or could not read it.")
    reviewer: str = ""
    answered_at: AwareDatetime

    @property
    def key(self) -> str:
        return f"{self.audit_id}/{self.category_id}/{self.conversation_id}/{self.reviewer}"


AUDITS = Table("audits", Audit)
"""By audit id."""
AUDIT_ANSWERS = Table("audit_answers", AuditAnswer)
"""By `AuditAnswer.key`. They are not labels, so they never reach a split or a judge's prompt."""


def resolve_answers(audit: Audit, answers: Iterable[AuditAnswer]) -> dict[str, dict[str, bool | None]]:
    """Return the answers to `audit` by category id. A conversation on which reviewers disagree counts as skipped."""
    votes: dict[str, dict[str, set[bool | None]]] = {category.id: {} for category in audit.categories}
    for answer in answers:
        if answer.audit_id == audit.id and answer.category_id in votes:
            votes[answer.category_id].setdefault(answer.conversation_id, set()).add(answer.present)
    return {
        category_id: {
            conversation_id: True in values if len(values - {None}) == 1 else None
            for conversation_id, values in category_votes.items()
        }
        for category_id, category_votes in votes.items()
    }


def select_newer_answers(
    existing: Mapping[str, AuditAnswer], incoming: Iterable[AuditAnswer]
) -> dict[str, AuditAnswer]:
    """Return, by key, the `incoming` answers that are missing from `existing` or newer."""
    return {
        answer.key: answer
        for answer in sorted(incoming, key=lambda answer: answer.answered_at)
        if answer.key not in existing or existing[answer.key].answered_at < answer.answered_at
    }


def list_audits(project: Project, category_id: str = "") -> list[Audit]:
    """Return the audits of `category_id`, or of any category, newest first."""
    audits = (
        audit
        for audit in project[AUDITS].values()
        if not category_id or any(category.id == category_id for category in audit.categories)
    )
    return sorted(audits, key=_get_creation_time)[::-1]


def get_answers(project: Project, audit: Audit) -> dict[str, dict[str, bool | None]]:
    return resolve_answers(audit, project[AUDIT_ANSWERS].values())


def _get_creation_time(audit: Audit) -> datetime:
    return audit.created_at
