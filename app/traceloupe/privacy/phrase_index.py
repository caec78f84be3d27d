"""Searches for many phrases at once, in time that does not grow with their number."""

import re
from collections.abc import Iterable

from traceloupe.privacy.normalization import UNSPACED, Substitution
from traceloupe.privacy.text import TOKEN, EntitySpan, NormalizedText, fold_text, is_token_boundary

_UNSPACED_SCRIPT = re.compile(f"[{UNSPACED}]")
_BREAK_IN_NUMBER = re.compile(r"(?<=[0-9]) ?\r?\n[ \t]{0,8}(?=[0-9])")
_NUMBER = re.compile("[0-9]+")
_MIN_WRAPPED_DIGITS, _MAX_WRAPPED_LINES = 4, 4


class PhraseIndex:
    """Matches whole words in any letter case. The initial `phrases` also match with other accents and separators."""

    def __init__(self, phrases: Iterable[str] = (), kind: str = "term") -> None:
        self.kinds: dict[str, str] = {}
        self._anchors: dict[str, set[tuple[int, int]]] = {}
        """By a phrase's longest token: that token's offset in the phrase, and the phrase's length."""
        self._unspaced: dict[str, set[int]] = {}
        """For scripts without spaces, and bare punctuation: the lengths of the phrases by their first character."""
        self._folded_index: PhraseIndex | None = None
        self._numbers: set[str] = set()
        """The digit runs of the initial `phrases` that also match across a line break."""
        for phrase in phrases:
            lower = NormalizedText(phrase).lower
            self._numbers.update(number for number in _NUMBER.findall(lower) if len(number) >= _MIN_WRAPPED_DIGITS)
            self.add_phrase(lower, kind)
            # Folding would drop a leading or trailing separator, and "--all" would match "all".
            if (folded := fold_text(phrase))[:1].isalnum() and lower[0].isalnum() and lower[-1] not in "-_":
                self._folded_index = self._folded_index or PhraseIndex()
                self._folded_index.add_phrase(folded, kind)

    def add_phrase(self, phrase: str, kind: str) -> None:
        """Index `phrase`, which is a substring of a `NormalizedText.lower`."""
        if phrase in self.kinds or not phrase.strip():
            return
        self.kinds[phrase] = kind
        if phrase.isascii() and (phrase.isalpha() or phrase.isdigit()):
            self._anchors.setdefault(phrase, set()).add((0, len(phrase)))
            return
        tokens = TOKEN.findall(phrase)
        anchor = max(tokens, key=len, default=None)
        if anchor and len(self._anchors.get(anchor, ())) > 30:
            anchor = tokens[0]  # Its offset is always 0, which bounds the candidates per token.
        if anchor is None or _UNSPACED_SCRIPT.search(phrase):
            self._unspaced.setdefault(phrase[0], set()).add(len(phrase))
        else:
            self._anchors.setdefault(anchor, set()).add((phrase.find(anchor), len(phrase)))

    def find_spans(self, text: NormalizedText) -> list[EntitySpan]:
        if not self.kinds:
            return []
        spans = self._find_variant_spans(text)
        if self._numbers and "\n" in text.plain and (offsets := self._locate_number_breaks(text.plain)):
            joined = Substitution(_BREAK_IN_NUMBER, lambda gap: "" if gap.start() in offsets else gap[0], text.plain)
            joined_text = NormalizedText(joined.text)
            for start, end, kind in self._find_variant_spans(joined_text):
                start, end = (joined.to_source_offset(joined_text.to_source_offset(offset)) for offset in (start, end))
                spans.append(EntitySpan(start, end, kind))
            return list(dict.fromkeys(spans))
        return spans

    def _locate_number_breaks(self, plain: str) -> set[int]:
        """Return the offsets of the line breaks in `plain` that split one of `_numbers`."""
        offsets: set[int] = set()
        parts: list[re.Match[str]] = []
        for number in _NUMBER.finditer(plain):
            is_continued = (
                parts and (gap := _BREAK_IN_NUMBER.match(plain, parts[-1].end())) and gap.end() == number.start()
            )
            parts = [*parts[1 - _MAX_WRAPPED_LINES :], number] if is_continued else [number]
            for first in range(len(parts) - 1):
                if "".join(part[0] for part in parts[first:]) in self._numbers:
                    offsets.update(part.end() for part in parts[first:-1])
        return offsets

    def _find_variant_spans(self, text: NormalizedText) -> list[EntitySpan]:
        spans = self._find_exact_spans(text)
        if self._folded_index:
            folded = text.folded
            folded_text = text if folded.text == text.lower else text.replace_lower(folded.text)
            for start, end, kind in self._folded_index._find_exact_spans(folded_text):
                start, end = folded.to_source_offset(start), folded.to_source_offset(end)
                if text.lower[start:end] not in self.kinds:
                    spans.append(EntitySpan(start, end, kind))
        return spans

    def _find_exact_spans(self, text: NormalizedText) -> list[EntitySpan]:
        spans: list[EntitySpan] = []
        lower, kinds, anchors = text.lower, self.kinds, self._anchors.keys() & text.tokens
        for token_start, token in text.locate_tokens(anchors) if anchors else ():
            for offset, length in self._anchors[token]:
                start = token_start - offset
                end = start + length
                if lower[start:end] not in kinds or start < 0 or end > len(lower):
                    continue
                if length == len(token) or (is_token_boundary(lower, start) and is_token_boundary(lower, end)):
                    spans.append(EntitySpan(start, end, kinds[lower[start:end]]))
        for character in self._unspaced.keys() & set(lower) if self._unspaced else ():
            start = -1
            while (start := lower.find(character, start + 1)) >= 0:
                for length in self._unspaced[character]:
                    if (phrase := lower[start : start + length]) in kinds and len(phrase) == length:
                        spans.append(EntitySpan(start, start + length, kinds[phrase]))
        return spans
