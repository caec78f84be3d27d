"""A reviewer's label of a conversation."""

from datetime import datetime
from typing import Literal

from traceloupe.project.tables import Table
from traceloupe.records import Record

Verdict = Literal["pass", "fail"]
SamplingMethod = Literal[
    "queue", "random", "stratified", "outliers", "diverse", "similar", "filter", "judge", "imported"
]
"""How a conversation was selected for review. Only the first three are valid for estimating prevalence."""


class Pin(Record):
    """A note or code on one step, or on some of its text."""

    step: int
    quote: str = ""
    note: str = ""
    code: str = ""
    """Also listed in the label's `codes`."""


class Label(Record):
    verdict: Verdict | None = None
    comment: str = ""
    codes: tuple[str, ...] = ()
    fully_coded: bool = False
    """Every failure has a code, so a category that the codes do not name is absent."""
    pins: tuple[Pin, ...] = ()
    first_failure: int | None = None
    """The index of the first step that went wrong."""
    answers: dict[str, bool] = {}
    """Category id to "is it present?", from the yes/no pass."""
    suggested_codes: tuple[str, ...] = ()
    """Suggested by a model, and excluded from all counts until moved to `codes`."""
    deferred: bool = False
    disputed: bool = False
    """Reviewers disagree and the dispute is unresolved, so the label is not ground truth."""
    picked_by: SamplingMethod = "queue"
    reviewer: str = ""
    reviewed_at: datetime | None = None
    digest: str = ""
    """The conversation's digest when it was graded; a different one now means "changed since review"."""


LABELS = Table("labels", Label, sparse=True)
"""By conversation id. A label may outlive its conversation, or arrive before it."""
