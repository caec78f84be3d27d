"""A judge's result for one conversation. A verdict is never converted to a label automatically."""

from typing import Literal

from traceloupe.project.tables import Table
from traceloupe.records import Record

Outcome = Literal["present", "absent", "error"]


class Verdict(Record):
    conversation_id: str
    digest: str
    """The conversation's digest when it was judged."""
    fingerprint: str
    """The judge's fingerprint."""
    outcome: Outcome
    explanation: str = ""
    """For an error, its cause."""
    steps: tuple[int, ...] = ()
    """Zero-based indexes of the steps that the verdict cites."""
    error: str = ""
    """The kind of error, such as "too_long" or "unreadable"."""
    input_tokens: int = 0
    output_tokens: int = 0
    parts: int = 0
    """The number of overlapping parts that were judged, if the conversation was too long to be judged whole."""

    def agrees(self, present: bool) -> bool:
        return self.outcome == ("present" if present else "absent")


def build_verdict_key(verdict_set_id: str, conversation_id: str) -> str:
    return f"{verdict_set_id}/{conversation_id}"


VERDICTS = Table("verdicts", Verdict, sparse=True)
"""Keyed by `build_verdict_key` of `Judge.get_verdict_set_id` and the conversation id."""
