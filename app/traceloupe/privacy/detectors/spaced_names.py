"""Detects names in the languages that separate words with spaces, English apart. A capital alone is no evidence."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from traceloupe.privacy.detectors.cue_search import STRONG, Cue, get_strength
from traceloupe.privacy.detectors.cues import FIRM_WORDS, PRODUCTS
from traceloupe.privacy.detectors.languages import Language, get_language
from traceloupe.privacy.detectors.lexicon import Tag, get_word_tags
from traceloupe.privacy.detectors.segments import Segment, is_foreign_word
from traceloupe.privacy.normalization import INDIC
from traceloupe.privacy.text import EntitySpan, NormalizedText, build_word_set

type WordClass = Literal[
    "first_name", "ambiguous", "surname", "word_or_surname", "unknown", "word", "company", "location", "stop"
]

_LETTERS = rf"[A-Za-z\xc0-\xd6\xd8-\xf6\xf8-\u024f\u1e00-\u1eff{INDIC}]"
WORD = re.compile(rf"(?:[OD]'(?=[A-Z]))?{_LETTERS}++(?:-{_LETTERS}++)*+")
_NAME_CLASSES = ("first_name", "ambiguous", "surname", "word_or_surname")
_NON_WORD_CLASSES = ("first_name", "surname", "unknown")
_NAME_GAPS = (" ", "'")
_MAX_NAME_WORDS = 5
_COMPANY_SUFFIXES = FIRM_WORDS | build_word_set(
    "inc llc ltd corp plc gmbh ag kg ug sa sas sarl srl sl bv nv lda holdings"
)


class _Word(NamedTuple):
    start: int
    end: int
    text: str
    word_class: WordClass

    @property
    def is_lowercase(self) -> bool:
        return self.text[0].islower()

    @property
    def is_capitalized(self) -> bool:
        return self.text[0].isupper()


@lru_cache(maxsize=50_000)
def classify_word(word: str, code: str) -> WordClass:
    """Return the class of `word` in the language `code`, regardless of its context and letter case."""
    lower, language = word.lower(), get_language(code)

    def is_listed(name: str) -> bool:
        return lower in language.get_generated_list(name) or lower in language.get_list(name)

    if lower in language.get_list("first_names"):
        return "first_name"
    if lower in language.get_list("ambiguous_names") or (is_listed("ambiguous_names") and lower not in language.titles):
        return "ambiguous"
    if is_listed("function_words") or is_listed("romanized_words") or lower in language.titles or len(lower) < 2:
        return "stop"
    tags = get_word_tags(lower)
    if lower in PRODUCTS or is_listed("months"):
        return "word"
    if is_listed("first_names"):
        return "ambiguous" if tags & (Tag.MAJOR_LOCATION | Tag.COMMON_WORD | Tag.SOFTWARE) else "first_name"
    if is_listed("surnames"):
        return "word_or_surname" if is_listed("words") or tags & (Tag.COMMON_WORD | Tag.LOCATION) else "surname"
    if "-" in lower and not is_listed("words"):
        classes = [classify_word(part, code) for part in word.split("-")]
        return classes[0] if all(part in (*_NAME_CLASSES, "unknown") for part in classes) else "word"
    if is_listed("words") or is_foreign_word(lower) or (language.has_surname_first and not tags and len(lower) < 7):
        return "word_or_surname" if tags & Tag.SURNAME and not language.has_surname_first else "word"
    return _classify_by_lexicon(word, tags, language)


def _classify_by_lexicon(word: str, tags: int, language: Language) -> WordClass:
    if tags & Tag.MAJOR_LOCATION or tags == Tag.LOCATION:
        return "location"
    is_english = tags & (Tag.WORD | Tag.SOFTWARE | Tag.OTHER_PROPER_NOUN) or len(word) < 3
    if tags & Tag.FIRST_NAME:
        return "first_name" if tags & Tag.FREQUENT_FIRST_NAME and not tags & Tag.COMMON_WORD else "ambiguous"
    if tags & Tag.SURNAME:
        return "word_or_surname" if is_english else "surname"
    if tags == Tag.COMPANY:
        return "company"
    if tags or is_english or not (word[1:].islower() or word.isupper() or word[0].lower() == word[0].upper()):
        return "word"
    return "word" if language.capitalizes_nouns and _is_compound(word.lower(), language) else "unknown"


def _is_compound(lower: str, language: Language) -> bool:
    words = language.get_generated_list("words")
    return len(lower) > 13 or any(lower[index:] in words for index in range(3, len(lower) - 4))


def find_spaced_names(
    text: NormalizedText, segment: Segment, cues_by_start: dict[int, Cue], cues_by_end: dict[int, Cue]
) -> Iterator[EntitySpan]:
    code = segment.language_code
    words = [
        _Word(*match.span(), match[0], classify_word(match[0], code))
        for match in WORD.finditer(text.plain, segment.start, segment.end)
    ]
    reader = _NameReader(text.plain, words, get_language(code))
    next_index = 0
    for index, word in enumerate(words):
        cue = cues_by_start.get(word.start)
        if index and word.is_capitalized and word.text.lower() in _COMPANY_SUFFIXES:
            if (first := reader.find_company_start(index)) < index:
                yield EntitySpan(words[first].start, word.end, "company")
            continue
        if index < next_index or (not cue and word.word_class in ("word", "stop")):
            continue
        kind, last = reader.match_name(index, cue, get_strength(cues_by_end.get(word.end)))
        if kind:
            yield EntitySpan(word.start, words[last].end, kind)
        next_index = last + 1


class _NameReader:
    def __init__(self, plain: str, words: list[_Word], language: Language) -> None:
        self._plain, self._words, self._language = plain, words, language
        self._particles = language.get_list("particles")

    def match_name(self, first: int, cue: Cue | None, strength_after: int) -> tuple[str, int]:
        """Return the kind of the name at the word index `first`, or "", and the index of the last word examined."""
        word, strength = self._words[first], get_strength(cue)
        if cue and cue.role == "company":
            if word.is_capitalized and (
                word.word_class not in ("stop", "word") or not self._language.capitalizes_nouns
            ):
                return "company", self._extend_name(first, is_introduced=True)
            return "", first
        if (last := self._match_ordinary_phrase(first)) is not None:
            return "", last
        if cue and strength == STRONG and (last := self._match_introduced(first, cue)) is not None:
            return "person", last
        if word.word_class in ("word", "stop") or (word.is_lowercase and word.word_class not in _NAME_CLASSES[:2]):
            return "", first
        if (last := self._match_location(first)) is not None:
            return "", last
        if word.word_class == "company":
            return "company", first
        last = self._extend_name(first, is_introduced=False)
        if last > first and self._is_full_name(first, last, strength):
            return "person", last
        if self._is_surname_before_comma(first):
            return "person", first + 1
        if not strength and self._is_common_noun(first):
            return "", first
        return "person" if self._is_single_name(word, max(strength, strength_after)) else "", first

    def find_company_start(self, suffix_index: int) -> int:
        """Return the index of the first of the capitalized words before a legal form."""
        first, words = suffix_index, self._words
        while first > max(0, suffix_index - 3) and self._plain[words[first - 1].end : words[first].start] in (
            " ",
            " & ",
        ):
            if not words[first - 1].is_capitalized or words[first - 1].word_class == "stop":
                break
            first -= 1
        return first

    def _match_ordinary_phrase(self, first: int) -> int | None:
        """Return the index of the second word, if the word at `first` starts one of the `ordinary_phrases`."""
        phrases, words = self._language.get_list("ordinary_phrases"), self._words
        if not phrases or first + 1 == len(words):
            return None
        phrase = self._plain[words[first].start : words[first + 1].end].lower()
        # Without accents, such a phrase can be a name.
        return first + 1 if phrase in phrases and not phrase.isascii() else None

    def _is_common_noun(self, index: int) -> bool:
        """Return whether the word at `index` is one of the `noun_surnames` after a determiner: "der neue Koch"."""
        if self._words[index].text.lower() not in self._language.get_list("noun_surnames"):
            return False
        previous = self._words[index - 1] if index else None
        has_adjective = previous and previous.is_lowercase and previous.text.endswith(("e", "en", "er"))
        return self._follows_listed_word(index, "determiners") or bool(
            has_adjective and self._follows_listed_word(index - 1, "determiners")
        )

    def _follows_listed_word(self, index: int, list_name: str) -> bool:
        """Return whether the word at `index` directly follows a word of the list `list_name`."""
        if index < 1 or self._plain[self._words[index - 1].end : self._words[index].start] != " ":
            return False
        return self._words[index - 1].text.lower() in self._language.get_list(list_name)

    def _match_introduced(self, first: int, cue: Cue) -> int | None:
        word = self._words[first]
        if word.text in self._particles and (following := self._find_next_word(first)) is not None:
            is_surname = self._words[following].is_capitalized and (
                self._words[following].word_class != "word" or not self._language.capitalizes_nouns
            )
            return self._extend_name(following, True) if is_surname and cue.role == "title" else None
        if word.word_class == "stop" or word.text.lower() in PRODUCTS:
            return None
        is_noun = word.word_class == "word" and word.text.lower() in self._language.get_generated_list("words")
        if is_noun and cue.role == "title" and self._follows_listed_word(first - 1, "possessives"):
            return None  # "meiner Frau Blumen kaufen"
        if word.is_capitalized:
            return self._extend_name(first, is_introduced=True, takes_any_word=cue.role != "title")
        if word.is_lowercase and cue.role == "title" and word.word_class not in _NON_WORD_CLASSES[:2]:
            return None
        is_name = word.word_class in (*_NON_WORD_CLASSES, "ambiguous") or self._is_listed_surname(word)
        is_name |= cue.role == "title" and word.word_class == "word_or_surname"
        return self._extend_name(first, is_introduced=True) if is_name else None

    def _is_listed_surname(self, word: _Word) -> bool:
        return word.text.lower() in self._language.get_list("surnames")

    def _match_location(self, first: int) -> int | None:
        for last in range(min(first + 2, len(self._words) - 1), first, -1):
            name = self._plain[self._words[first].start : self._words[last].end].lower()
            if name in self._language.get_list("locations") or get_word_tags(name) & Tag.LOCATION:
                following = self._find_next_word(last)
                return None if following is not None and self._words[following].is_capitalized else last
        return None

    def _find_next_word(self, index: int) -> int | None:
        """Return the index of the word that could continue a name after `index`, past particles and initials."""
        words = self._words
        for following in range(index + 1, min(index + 4, len(words))):
            gap = self._plain[words[following - 1].end : words[following].start]
            if gap not in _NAME_GAPS and not (gap == ". " and len(words[following - 1].text) == 1):
                return None
            is_initial = len(words[following].text) == 1 and words[following].is_capitalized
            if not is_initial and words[following].text.lower() not in self._particles:
                return following
        return None

    def _extend_name(self, first: int, is_introduced: bool, takes_any_word: bool = False) -> int:
        last, is_capitalized = first, self._words[first].is_capitalized
        while last - first < _MAX_NAME_WORDS and (index := self._find_next_word(last)) is not None:
            previous, word = self._words[last], self._words[index]
            follows_first_name = previous.word_class in _NAME_CLASSES[:2]
            is_frequent_surname = word.is_capitalized and word.text.lower() in self._language.get_generated_list(
                "surnames"
            )
            if word.word_class == "stop" and is_frequent_surname and follows_first_name:
                return index
            if (
                word.word_class == "stop"
                or word.is_capitalized != is_capitalized
                or word.text.lower() in _COMPANY_SUFFIXES
            ):
                break
            if index > last + 1 and (word.word_class == "location" or (not is_capitalized and not is_introduced)):
                break  # "Ana de Madrid"
            if not is_capitalized:
                is_continued = word.word_class in (*_NON_WORD_CLASSES, "ambiguous") or (
                    word.word_class == "word_or_surname" and follows_first_name
                )
                is_continued |= word.word_class != "word" and self._is_listed_surname(word)
                if follows_first_name and not is_continued and (following := self._find_next_word(index)) is not None:
                    is_continued = self._is_listed_surname(self._words[following])  # a middle name
            elif self._language.capitalizes_nouns:
                is_continued = word.word_class in _NON_WORD_CLASSES or (takes_any_word and last == first)
                is_continued |= follows_first_name and (
                    is_introduced
                    or word.text.lower() not in self._language.get_generated_list("words")
                    or word.word_class != "word"
                )
            else:
                is_continued = word.word_class != "word" or index == last + 1 or is_introduced
            if not is_continued:
                break
            last = index
        return last

    def _is_full_name(self, first: int, last: int, strength: int) -> bool:
        head = self._words[first]
        rest = [word for word in self._words[first + 1 : last + 1] if word.word_class != "stop"]
        classes = {word.word_class for word in rest}
        if self._language.has_surname_first and head.word_class not in _NON_WORD_CLASSES:
            if not head.is_capitalized:
                return bool(strength) and self._is_listed_surname(head)
            return bool(strength) or self._is_listed_surname(head) or classes == {"ambiguous"}
        if head.word_class == "first_name":
            return not head.is_lowercase or bool(strength) or not classes.isdisjoint(("surname", "word_or_surname"))
        if head.is_lowercase:
            return bool(strength) and "surname" in classes
        if strength and head.is_capitalized:
            return head.word_class != "word_or_surname" or "word" not in classes
        if not head.is_capitalized:
            if head.word_class == "ambiguous" and not classes.isdisjoint(("surname", "word_or_surname", "first_name")):
                return True
            has_surname = "surname" in classes or any(map(self._is_listed_surname, rest))
            return has_surname and head.word_class in ("unknown", "surname", "word_or_surname")
        if head.word_class == "ambiguous":
            return not classes.isdisjoint((*_NAME_CLASSES, "unknown"))
        if head.word_class == "unknown" and self._language.capitalizes_nouns:
            return not classes.isdisjoint(_NON_WORD_CLASSES)
        if head.word_class in ("unknown", "surname"):
            is_adjacent = self._words[first + 1].word_class != "stop"
            return is_adjacent and not classes.isdisjoint((*_NAME_CLASSES, "unknown"))
        return (
            head.word_class == "word_or_surname"
            and rest[0].text.isupper() != head.text.isupper()
            and (rest[0].word_class == "first_name")
        )

    def _is_surname_before_comma(self, index: int) -> bool:
        """Return whether the word at `index` starts a name in the form "Surname, Given"."""
        word, following = self._words[index], self._words[index + 1 : index + 2]
        return bool(
            following
            and word.is_capitalized
            and (word.word_class == "surname" or self._plain[max(0, word.start - 2) : word.start] == ": ")
            and self._plain[word.end : following[0].start] in (", ", "/")
            and following[0].is_capitalized
            and following[0].word_class == "first_name"
        )

    def _is_single_name(self, word: _Word, strength: int) -> bool:
        if word.is_lowercase:
            return word.word_class == "first_name" and bool(strength)
        if word.word_class == "first_name":
            return not word.text.isupper() or len(word.text) > 3
        if not strength:
            return word.word_class == "surname" and bool(get_word_tags(word.text) & Tag.FREQUENT_SURNAME)
        if word.is_capitalized:
            return word.word_class in ("ambiguous", "surname", "unknown") and not word.text.isupper()
        return word.word_class == "surname" or (strength == STRONG and word.word_class in ("ambiguous", "unknown"))
