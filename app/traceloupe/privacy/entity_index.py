"""Indexes detected entities, so that they are also redacted where no detector would match them."""

import re
from collections.abc import Iterator
from itertools import islice

from traceloupe.privacy.detectors.cues import AIRPORT_CODES, FUNCTION_WORDS, LEGAL_FORMS, MONTHS, PARTICLES, PRODUCTS
from traceloupe.privacy.detectors.lexicon import Tag, get_word_tags, normalize_word
from traceloupe.privacy.detectors.lowercase_names import find_identifier_bounds
from traceloupe.privacy.detectors.multilingual import is_ordinary_use
from traceloupe.privacy.phrase_index import PhraseIndex
from traceloupe.privacy.spellings import list_ascii_spellings, normalize_value
from traceloupe.privacy.text import TOKEN, EntitySpan, NormalizedText

_MAX_VALUE_LENGTH = 200
_MIN_UNACCENTED_LENGTH = 5
"""Shorter words often differ only in an accent, as the Vietnamese name Hoa and the word hóa do."""
_ORDINARY_USE = re.compile(r" (?:i|you|we|it|they|he|she|the|this|be|my|your|them|as|\d{1,4})\b")


class KnownEntityIndex:
    def __init__(self) -> None:
        self._phrases = PhraseIndex()
        self._ambiguous_names: set[str] = set()
        """Names that are also words, like Rose. They count only with a capital."""

    @property
    def phrase_count(self) -> int:
        return len(self._phrases.kinds)

    def list_phrases_after(self, phrase_count: int) -> list[str]:
        """Return the phrases that were indexed since the index held `phrase_count` of them."""
        return list(islice(reversed(self._phrases.kinds), self.phrase_count - phrase_count))

    def add_entity(self, value: str, kind: str) -> None:
        """Index `value` and its variants. `value` is a substring of a `NormalizedText.lower`."""
        if value in self._phrases.kinds or len(value) > _MAX_VALUE_LENGTH or kind in ("term", "email", "url", "media"):
            return
        parts = TOKEN.findall(value)
        if kind in ("person", "company"):
            self._add_name(value, kind)
        elif kind == "card" and len(value) == 4 and not value.startswith(("19", "20")) and not value.endswith("00"):
            self._phrases.add_phrase(value, kind)  # a card's ending, unless it could be a year or an amount
        elif len(value) >= (5 if value.isdigit() else 4) and not get_word_tags(value) & Tag.WORD:
            self._phrases.add_phrase(value, kind)
        if kind == "person" and len(parts) > 1:
            for part in parts:
                if part not in PARTICLES:
                    self._add_name(part, kind)
            for concatenated in ("".join(parts), parts[0] + parts[-1], parts[0][0] + parts[-1], parts[-1] + parts[0]):
                if len(concatenated) > 4 and not get_word_tags(concatenated):
                    self._phrases.add_phrase(concatenated, "user")
        elif kind == "company" and len(parts) > 1 and parts[-1] in LEGAL_FORMS:
            self._add_name(value[: -len(parts[-1])].rstrip(" ,&"), kind)
        elif (
            kind == "company"
            and len(parts) > 1
            and not get_word_tags(parts[0]) & (Tag.COMMON_WORD | Tag.LOCATION | Tag.OTHER_PROPER_NOUN)
        ):
            self._add_name(parts[0], kind)
        elif kind == "user":
            for part in parts:
                if get_word_tags(part) & Tag.NAME and not get_word_tags(part) & Tag.WORD and len(part) > 2:
                    self._add_name(part, "person")
        elif kind in ("phone", "card", "ssn", "iban", "id", "account") and len(compact := "".join(parts)) > 6:
            self._phrases.add_phrase(compact, kind)
            if kind == "phone" and len(national := normalize_value(kind, value)) > 8:
                self._phrases.add_phrase(national, kind)
                self._phrases.add_phrase(f"0{national}", kind)

    def _add_name(self, name: str, kind: str) -> None:
        if len(name) < 2 or name in FUNCTION_WORDS or name.isdigit():
            return
        self._phrases.add_phrase(name, kind)
        if not name.isascii() and " " not in name:
            self._phrases.add_phrase(normalize_word(name), kind)
        if not name.isascii() and len(name) >= _MIN_UNACCENTED_LENGTH:
            for spelling in list_ascii_spellings(name):
                self._phrases.add_phrase(spelling, kind)
        tags = get_word_tags(name)
        other_use = (
            tags & (Tag.OTHER_PROPER_NOUN | Tag.SOFTWARE) or name in PRODUCTS or (len(name) < 3 and name.isascii())
        )
        is_phrase = kind == "company" and " " in name and all(get_word_tags(word) & Tag.WORD for word in name.split())
        if tags & Tag.COMMON_WORD or is_phrase or name in MONTHS or (other_use and not tags & Tag.FREQUENT_FIRST_NAME):
            self._ambiguous_names.add(name)

    def find_spans(self, text: NormalizedText) -> Iterator[EntitySpan]:
        for span in self._find_phrases(text) if self._phrases.kinds else ():
            start, end, kind = span
            if kind not in ("person", "company", "user"):
                # Not the 19122 in 0.19122 or in a UUID.
                if find_identifier_bounds(text.lower, start, end) == (start, end) or end - start > 8:
                    yield span
                continue
            if text.plain[start:end] in AIRPORT_CODES or is_ordinary_use(text, start, end):
                continue
            name = text.lower[start:end]
            first, last = find_identifier_bounds(text.lower, start, end)
            identifier = text.lower[first:last]
            if kind != "company" and identifier != name and self._is_user_id(identifier, name):
                yield EntitySpan(first, last, "user")
            elif name not in self._ambiguous_names:
                if len(identifier) < 16 or len(name) > 4 or not re.fullmatch("[0-9a-f-]+", identifier):
                    yield span
            elif text.plain[start].isupper() and (identifier == name or "-" in identifier):
                is_verb_or_date = (name in ("will", "mark") or name in MONTHS) and _ORDINARY_USE.match(text.lower, end)
                if not is_verb_or_date:
                    yield span

    def _find_phrases(self, text: NormalizedText) -> list[EntitySpan]:
        spans = self._phrases.find_spans(text)
        if (unaccented := text.strip_accents()) is not text:
            for span in self._phrases.find_spans(unaccented):
                phrase, written = unaccented.lower[span.start : span.end], text.lower[span.start : span.end]
                is_distinctive = len(phrase) >= _MIN_UNACCENTED_LENGTH and phrase not in self._ambiguous_names
                if is_distinctive and written not in self._phrases.kinds:
                    spans.append(span)
        return spans

    def _is_user_id(self, identifier: str, name: str) -> bool:
        parts = TOKEN.findall(identifier)
        if len(parts) > 5 or re.fullmatch("[0-9a-f-]{8,}", identifier) or " " in identifier:
            return False
        names = sum(self._phrases.kinds.get(part) in ("person", "user") for part in parts)
        numbered = any(map(str.isdigit, parts))
        return (names > 1 and ("-" not in identifier or numbered)) or (numbered and name not in self._ambiguous_names)
