"""Splits a transcript that exceeds a model's context into overlapping parts."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

from traceloupe.judges.transcript import Section

PART_INSTRUCTIONS = (
    "This is one part of a conversation that is too long to show whole. The other parts are assessed separately. "
    'Answer "present" only if the steps shown have the failure: what may lie in the omitted text is no evidence of it.'
)
MIN_SPLIT_CHARACTERS = 1000
"""If a part of this size is too long, the cause is the prompt, the examples or the references."""
_OVERLAP_FRACTION = 0.05
"""Each half extends past the middle by this fraction of its parent, and by as much again to reach a step boundary."""
_CONTEXT_FRACTION = 0.3


@dataclass(frozen=True)
class Part:
    """A range of character offsets in the concatenated bodies of `sections`."""

    sections: Sequence[Section]
    offsets: Sequence[int]
    """The start of each section, and the end of the last."""
    start: int
    end: int

    @classmethod
    def from_sections(cls, sections: Sequence[Section]) -> Self:
        offsets = list(accumulate((len(section.body) for section in sections), initial=0))
        return cls(sections, offsets, 0, offsets[-1])

    @property
    def is_splittable(self) -> bool:
        return self.end - self.start > MIN_SPLIT_CHARACTERS

    def split(self) -> tuple[Part, Part]:
        middle, overlap = (self.start + self.end) // 2, int((self.end - self.start) * _OVERLAP_FRACTION)
        first_end, second_start = middle + overlap, middle - overlap
        next_boundary = self.offsets[bisect_left(self.offsets, first_end)]
        previous_boundary = self.offsets[bisect_right(self.offsets, second_start) - 1]
        first_end = next_boundary if next_boundary - first_end <= overlap else first_end
        second_start = previous_boundary if second_start - previous_boundary <= overlap else second_start
        return (
            Part(self.sections, self.offsets, self.start, first_end),
            Part(self.sections, self.offsets, second_start, self.end),
        )

    def select_sections(self) -> list[Section]:
        """Return the text in the range, after the start of the first system and user messages, which state the task."""
        first, stop = bisect_right(self.offsets, self.start) - 1, bisect_left(self.offsets, self.end)
        selected, remaining_characters = [], int((self.end - self.start) * _CONTEXT_FRACTION)
        for kind, fraction in (("user", 0.5), ("system", 1)):
            if section := next((section for section in self.sections[:first] if section.kind == kind), None):
                selected.append(section.slice_body(0, int(remaining_characters * fraction)))
                remaining_characters -= len(selected[-1].body)
        for index in range(first, stop):
            offset = self.offsets[index]
            selected.append(self.sections[index].slice_body(max(0, self.start - offset), self.end - offset))
        return sorted(selected, key=lambda section: section.index)
