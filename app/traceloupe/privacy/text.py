"""Normalized text for the detectors, with a mapping of offsets back to the source text."""

import re
from bisect import bisect_right
from collections.abc import Collection, Sequence
from functools import cached_property
from string import ascii_lowercase, digits
from typing import NamedTuple

from traceloupe.privacy.normalization import (
    INDIC,
    UNSPACED,
    WRAPPED_NUMBER,
    Substitution,
    compose_characters,
    fold_spelling,
    replace_lookalikes,
    strip_accents,
)
from traceloupe.privacy.placeholders import PLACEHOLDER

_LETTER = rf"[^\W\d_{UNSPACED}{INDIC}]"
TOKEN = re.compile(rf"[a-z]++{_LETTER}*+|{_LETTER}+|\d+|[{UNSPACED}]+|[{INDIC}]+")
"""The first alternative is a fast path for the second."""
MASK = "\ufffc"
"""Replaces spans that are already detected, so that later detectors neither match them nor read across them."""

# Any number of backslashes: JSON inside JSON doubles them at each level.
_ESCAPE = re.compile(r"""\\\\*+(?:u[dD][89abAB]\w\w\\++u[dD][c-fC-F]\w\w|u[0-9a-fA-F]{4}|[nrt"'/])?|%40""")
_KEY_THEN_NUMBER = re.compile(r'(?<=\w)"\s*+:\s*+(?:\[(?>(?:[\s\d.-]*+,)*)\s*+)?([\d.-]*+)\Z')
_NUMBER_END = re.compile(r"[\d.]{0,40}+(?=\s{0,200}+[,\]}])")
_SIMPLE_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "0": "@"}
_CASELESS = f"[{UNSPACED}{INDIC}\u0964\u3001-\u303f，]"
_CASELESS_RUN = re.compile(f"{_CASELESS}{_CASELESS}*")  # Unlike `+`, this lets `re` skip to the first character.
_ASCII_LETTERS = frozenset(ascii_lowercase)
_INSIDE_TOKEN = re.compile(rf"{_LETTER}{{2}}|\d\d|[{INDIC}]{{2}}")
_LETTERS_ONLY, _DIGITS_ONLY = (
    bytes(byte if chr(byte) in alphabet else ord(" ") for byte in range(256)) for alphabet in (ascii_lowercase, digits)
)


class EntitySpan(NamedTuple):
    start: int
    end: int
    kind: str
    """One of `rules.KINDS`, "user" for an id that holds a name, or "term"."""


class NormalizedText:
    """A text in which a value reads the same however it was encoded. `exact`, `plain` and `lower` share offsets.

    `exact` has JSON escapes decoded at any depth and accents composed. `plain` also has ASCII for look-alike
    characters. `lower` is `plain` in lower case, on one line.
    """

    foreign_segments: Sequence[tuple[int, int, str]] = ()
    """The (start, end, language code) of each part in Latin letters that is not English. The scanner sets it."""

    def __init__(self, source: str) -> None:
        self.source = exact = source
        self._substitutions: list[Substitution] = []
        if "\\" in source or "%40" in source:
            exact = self._record_substitution(Substitution(_ESCAPE, _decode_escape, source))
        plain = exact
        if not exact.isascii():
            if composition := compose_characters(exact):
                exact = self._record_substitution(composition)
            plain = replace_lookalikes(exact)
        if "\n" in plain and WRAPPED_NUMBER.search(plain):
            exact = plain = self._record_substitution(Substitution(WRAPPED_NUMBER, lambda _: "-", plain))
        self.exact, self.plain = exact, plain
        self.lower = plain.lower().replace("\n", " ")
        self.placeholders: list[re.Match[str]] = list(PLACEHOLDER.finditer(plain)) if "[" in plain else []
        if self.placeholders:
            self._replace_with_mask([(*match.span(), "") for match in self.placeholders])
        self.tokens, self.has_digits = _split_tokens(self.lower)
        """Each run of digits or of one script's letters, in lower case."""
        self._unmasked_lower = self.lower
        self._token_offsets: dict[str, list[int]] = {}
        """Filled when many tokens are searched for at once. Masked copies share it."""

    def _record_substitution(self, substitution: Substitution) -> str:
        self._substitutions.append(substitution)
        return substitution.text

    @cached_property
    def folded(self) -> Substitution:
        """`lower` without accents and with uniform separators, for comparison with the results of `fold_text`."""
        return fold_spelling(self.lower)

    def replace_lower(self, lower: str) -> NormalizedText:
        """Return a view for token searches in `lower`, which is normalized already. It maps no offsets."""
        view = object.__new__(NormalizedText)
        view.lower = view._unmasked_lower = lower
        view._token_offsets, (view.tokens, view.has_digits) = {}, _split_tokens(lower)
        return view

    def strip_accents(self) -> NormalizedText:
        """Return a view like `replace_lower`'s without accents, or `self` if it has none. It reuses the tokens."""
        if (lower := strip_accents(self.lower)) == self.lower:
            return self
        replacements = {token: strip_accents(token) for token in self.tokens if not token.isascii()}
        view = self._copy()
        view.lower = view._unmasked_lower = lower
        view.tokens = self.tokens.difference(replacements).union(replacements.values())
        offsets = view._token_offsets = self._token_offsets.copy()
        for token, replacement in replacements.items() if offsets else ():
            offsets[replacement] = offsets.pop(token, []) + offsets.get(replacement, [])
        return view

    def mask_caseless_scripts(self) -> NormalizedText:
        """Return a copy with CJK, Thai and Indic text masked, so that `\\b` and `\\w` end a value where they start."""
        if self.plain.isascii() or not (runs := [(*run.span(), "") for run in _CASELESS_RUN.finditer(self.plain)]):
            return self
        return self._copy()._replace_with_mask(runs)

    def mask_spans(self, spans: list[EntitySpan]) -> NormalizedText:
        """Return a copy with `spans` masked."""
        return self._copy()._replace_with_mask(merge_overlapping_spans(spans)) if spans else self

    def translate_characters(self, table: dict[int, str]) -> NormalizedText:
        """Return a copy with `table` applied. It must map each character to one of the same script."""
        if (plain := self.plain.translate(table)) == self.plain:
            return self
        translated = self._copy()
        translated.plain, translated.lower = plain, self.lower.translate(table)
        return translated

    def _copy(self) -> NormalizedText:
        duplicate = object.__new__(NormalizedText)  # `copy` is five times slower, which matters on short texts.
        duplicate.__dict__ = self.__dict__.copy()
        duplicate.__dict__.pop("folded", None)
        return duplicate

    def _replace_with_mask(self, spans: Sequence[tuple[int, int, str]]) -> NormalizedText:
        """Mask `spans`, which are sorted and disjoint, in place, and return `self`."""
        plain, lower, offset = self.plain, self.lower, 0
        plain_parts: list[str] = []
        lower_parts: list[str] = []
        for start, end, _ in spans:
            mask = MASK * (end - start)
            plain_parts += (plain[offset:start], mask)
            lower_parts += (lower[offset:start], mask)
            offset = end
        self.plain, self.lower = "".join(plain_parts) + plain[offset:], "".join(lower_parts) + lower[offset:]
        return self

    def locate_tokens(self, tokens: Collection[str]) -> list[tuple[int, str]]:
        """Return (offset, token) for each occurrence of `tokens`, in no particular order."""
        if not tokens:
            return []
        lower = self.lower
        if self._token_offsets or len(tokens) > 40:
            offsets = self._token_offsets or self._index_tokens()
            return [
                (start, token) for token in tokens for start in offsets.get(token, ()) if lower.startswith(token, start)
            ]
        occurrences, is_inside = [], _INSIDE_TOKEN.match
        for token in tokens:
            start = lower.find(token)
            # Most false hits adjoin an ASCII letter, which a set rejects faster than the regex.
            letters = _ASCII_LETTERS if token[0] in _ASCII_LETTERS else ()
            while start >= 0:
                end = start + len(token)
                before, after = lower[start - 1] if start else " ", lower[end : end + 1]
                if (
                    before not in letters
                    and after not in letters
                    and (before == " " or not is_inside(lower, start - 1))
                    and (after == " " or not is_inside(lower, end - 1))
                ):
                    occurrences.append((start, token))
                start = lower.find(token, end)
        return occurrences

    def _index_tokens(self) -> dict[str, list[int]]:
        offsets = self._token_offsets
        for match in TOKEN.finditer(self._unmasked_lower):
            if (token := match[0]) in offsets:
                offsets[token].append(match.start())
            else:
                offsets[token] = [match.start()]
        return offsets

    def replace_spans(self, spans: list[EntitySpan], placeholders: list[str]) -> str:
        """Return the source text with each of `spans` replaced by its placeholder. Valid JSON stays valid."""
        parts: list[str] = []
        offset = 0
        for (start, end, _), placeholder in zip(spans, placeholders, strict=True):
            if number := self._find_json_number(start, end):
                start, end, quote = number
                placeholder = quote + placeholder + quote
            if (first := self.to_source_offset(start)) >= offset:
                parts += (self.source[offset:first], placeholder)
                offset = self.to_source_offset(end)
        return "".join(parts) + self.source[offset:]

    def _find_json_number(self, start: int, end: int) -> tuple[int, int, str] | None:
        """If the span is in a JSON number, return the number's bounds and a quotation mark escaped like its key's."""
        if not self.exact[start:end].replace(".", "").isdigit():
            return None
        rest = _NUMBER_END.match(self.exact, end)
        if not (rest and (prefix := _KEY_THEN_NUMBER.search(slice_before(self.exact, start, 400)))):
            return None
        key_end = start - len(prefix[0])
        return (
            start - len(prefix[1]),
            rest.end(),
            self.source[self.to_source_offset(key_end) : self.to_source_offset(key_end + 1)],
        )

    def to_source_offset(self, offset: int) -> int:
        for substitution in reversed(self._substitutions):
            offset = substitution.to_source_offset(offset)
        return offset


def fold_text(text: str) -> str:
    """Return the key that `text` shares with its variants in letter case, accents, character width and separators."""
    return NormalizedText(text).folded.text.strip()


def _split_tokens(lower: str) -> tuple[frozenset[str], bool]:
    """Return the matches of `TOKEN` in `lower`, and whether any is a number."""
    if not lower.isascii():
        tokens = frozenset(TOKEN.findall(" ".join(set(lower.split())) if len(lower) > 1000 else lower))
        return tokens, any(map(str.isdigit, tokens))
    encoded = lower.encode()  # Translating bytes is three times faster than the regex.
    numbers = encoded.translate(_DIGITS_ONLY).decode().split()
    return frozenset(encoded.translate(_LETTERS_ONLY).decode().split() + numbers), bool(numbers)


def _decode_escape(match: re.Match[str]) -> str:
    """Decode an escape sequence to exactly one character."""
    escape = match[0]
    if "u" not in escape:
        return _SIMPLE_ESCAPES.get(escape[-1], escape[-1])
    return "\ufffd" if escape.count("u") > 1 else chr(int(escape[-4:], 16))


def is_token_boundary(text: str, offset: int) -> bool:
    """Return whether a token can start or end at `offset`."""
    return offset <= 0 or not _INSIDE_TOKEN.match(text, offset - 1)


def merge_overlapping_spans(spans: list[EntitySpan]) -> list[EntitySpan]:
    """Sort `spans` and merge overlapping ones. The kind is that of the earliest span, or the first listed in a tie."""
    if len(spans) < 2:
        return spans
    result: list[EntitySpan] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if not result or span.start >= result[-1].end:
            result.append(span)
        elif span.end > result[-1].end:
            result[-1] = result[-1]._replace(end=span.end)
    return result


def exclude_contained_spans(spans: list[EntitySpan], containers: list[EntitySpan]) -> list[EntitySpan]:
    """Return the `spans` that do not lie entirely inside one of `containers`."""
    if not (spans and containers):
        return list(spans)
    merged = merge_overlapping_spans(containers)
    starts = [span.start for span in merged]
    return [
        span for span in spans if not (index := bisect_right(starts, span.start)) or merged[index - 1].end < span.end
    ]


def slice_before(text: str, offset: int, max_length: int = 40) -> str:
    return text[offset - max_length if offset > max_length else 0 : offset]


def build_word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())
