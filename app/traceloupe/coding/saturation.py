"""Saturation: whether reviewing more conversations still finds new codes."""

from collections.abc import Mapping
from dataclasses import dataclass

from traceloupe.review.labels import Label

MIN_REVIEWED_COUNT = 100
SATURATION_WINDOW_SIZE = 20


@dataclass(frozen=True)
class CodeDiscovery:
    position: int
    """The number of conversations reviewed, including this one."""
    conversation_id: str
    codes: tuple[str, ...]
    """The codes first used in this conversation."""
    total_code_count: int


@dataclass(frozen=True)
class Saturation:
    reviewed_count: int
    discoveries: list[CodeDiscovery]
    recent_uncoded_count: int
    """Failures without a code in the last `SATURATION_WINDOW_SIZE` conversations.

    Any of them could be a new failure mode.
    """

    @property
    def count_since_last_discovery(self) -> int:
        """The number of conversations reviewed since the last new code."""
        return self.reviewed_count - (self.discoveries[-1].position if self.discoveries else 0)

    @property
    def is_reached(self) -> bool:
        return (
            self.reviewed_count >= MIN_REVIEWED_COUNT
            and self.count_since_last_discovery >= SATURATION_WINDOW_SIZE
            and not self.recent_uncoded_count
        )

    @property
    def advice(self) -> str:
        if self.is_reached:
            return (
                f"Reading more has stopped finding new failures: "
                f"no new code in the last {self.count_since_last_discovery:,} conversations."
            )
        if self.recent_uncoded_count:
            subject = "failure has" if self.recent_uncoded_count == 1 else "failures have"
            return (
                f"Too early to say: {self.recent_uncoded_count} recent {subject} no code, and could be of a new kind."
            )
        remaining_count = max(
            MIN_REVIEWED_COUNT - self.reviewed_count, SATURATION_WINDOW_SIZE - self.count_since_last_discovery
        )
        if self.count_since_last_discovery >= SATURATION_WINDOW_SIZE or not self.discoveries:
            return (
                f"No new code in the last {self.count_since_last_discovery:,}, "
                f"but {self.reviewed_count} is a small sample. Read {remaining_count} more."
            )
        recency = (
            f"in the last {self.count_since_last_discovery + 1} conversations"
            if self.count_since_last_discovery
            else "in the last conversation"
        )
        return f"Keep reading: a new code turned up {recency}. You can stop after {remaining_count} more without one."


def compute_saturation(reviewed: Mapping[str, Label]) -> Saturation:
    """Compute the curve in the insertion order of `reviewed`.

    Timestamps are not used, since recoding a label changes them.
    """
    ordered_labels = list(reviewed.items())
    seen_codes: set[str] = set()
    discoveries = []
    for position, (conversation_id, label) in enumerate(ordered_labels, 1):
        if not seen_codes.issuperset(label.codes):
            new_codes = tuple(code for code in label.codes if code not in seen_codes)
            seen_codes.update(new_codes)
            discoveries.append(CodeDiscovery(position, conversation_id, new_codes, len(seen_codes)))
    uncoded = sum(label.verdict == "fail" and not label.codes for _, label in ordered_labels[-SATURATION_WINDOW_SIZE:])
    return Saturation(len(ordered_labels), discoveries, uncoded)
