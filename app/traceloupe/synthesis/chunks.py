"""Splits a document into chunks at sentence or paragraph boundaries."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Literal

from traceloupe.errors import InputError
from traceloupe.records import Record

_PARAGRAPH_END = re.compile(r"\n[ \t]*\n\s*")
_SENTENCE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\b(?:Mr|Ms|Dr|St|vs|No))(?<!\b(?:Mrs|Fig|e\.g|i\.e))[.!?…।؟][\"'”’)\]]{0,3}\s+(?![a-z\s])"
    r"|[。！？；．]{1,3}[」』”’）]{0,3}\s*|\n[ \t]*\n\s*"
)
_LINE_END = re.compile(r"\n\s*")
_WORD_END = re.compile(r"[\s，、]+")


class Chunking(Record):
    by: Literal["sentence", "paragraph"] = "sentence"
    min_length: int = 1000
    max_length: int = 2000
    overlap: int = 100

    def check(self) -> None:
        if not 0 <= 2 * self.overlap <= self.min_length <= self.max_length or self.min_length < 1:
            raise InputError(
                f"Chunks of {self.min_length:,} to {self.max_length:,} characters cannot overlap by {self.overlap:,}. "
                "Keep the minimum between 1 and the maximum, and the overlap within half of the minimum."
            )


class DocumentText(Record):
    """The extracted text of one document."""

    name: str
    pages: tuple[str, ...]
    paged: bool = False
    """False for Markdown and plain text, which are one long page."""


class Chunk(Record):
    document: str
    number: int
    text: str
    page: int | None = None
    """The page on which the chunk starts, excluding the overlap."""
    last_page: int | None = None


def split_into_chunks(document: DocumentText, chunking: Chunking) -> list[Chunk]:
    """Return chunks that cover all of `document`.

    Only the last may be under `min_length`, and none exceeds `max_length`.
    """
    chunking.check()
    # A sentence often continues on the next page, so a page break is treated as a line break.
    text = "\n".join(document.pages)
    page_starts = list(accumulate((len(page) + 1 for page in document.pages), initial=0))
    chunks: list[Chunk] = []
    for start, overlap_end, end in _iter_spans(text, chunking):
        if not (body := text[overlap_end:end]).strip():
            continue
        first, last = end - len(body.lstrip()), overlap_end + len(body.rstrip()) - 1
        page, last_page = (bisect_right(page_starts, offset) if document.paged else None for offset in (first, last))
        passage = text[start:end].strip()
        chunks.append(
            Chunk(document=document.name, number=len(chunks) + 1, text=passage, page=page, last_page=last_page)
        )
    return chunks


def sample_evenly(chunks: Sequence[Chunk], count: int | None) -> Sequence[Chunk]:
    """Return at most `count` evenly spaced chunks."""
    if count is None or count >= len(chunks):
        return chunks
    return [chunks[(2 * step + 1) * len(chunks) // (2 * count)] for step in range(count)]


def _iter_spans(text: str, chunking: Chunking) -> Iterator[tuple[int, int, int]]:
    """Yield each chunk's start offset, the end of its overlap with the previous chunk, and its end offset."""
    patterns = [_SENTENCE_END, _LINE_END, _WORD_END]
    if chunking.by == "paragraph":
        patterns.insert(0, _PARAGRAPH_END)
    preferred = [match.end() for match in patterns[0].finditer(text)]
    start = overlap_end = 0
    while len(text) - start > chunking.max_length:
        # End early enough that the remainder reaches `min_length`.
        low = start + chunking.min_length
        high = max(low, min(start + chunking.max_length, len(text) - chunking.min_length + chunking.overlap))
        end = _find_last_between(preferred, low, high) or _find_last_between(
            preferred, low, start + chunking.max_length
        )
        end = end or _find_last_match(patterns[1:], text, low, start + chunking.max_length) or high
        yield start, overlap_end, end
        word = _WORD_END.search(text, max(end - chunking.overlap - 1, 0), end - chunking.overlap // 2)
        start, overlap_end = word.end() if word else end - chunking.overlap, end
    yield start, overlap_end, len(text)


def _find_last_between(positions: Sequence[int], low: int, high: int) -> int | None:
    within = positions[bisect_left(positions, low) : bisect_right(positions, high)]
    return within[-1] if within else None


def _find_last_match(patterns: Sequence[re.Pattern[str]], text: str, low: int, high: int) -> int | None:
    for pattern in patterns:
        if ends := [match.end() for match in pattern.finditer(text, low, high)]:
            return ends[-1]
    return None
