"""Detects people and companies among capitalized words, from the lexicon and the surrounding words."""

import re
from bisect import bisect
from collections.abc import Iterator

from traceloupe.privacy.detectors import cues
from traceloupe.privacy.detectors.company_context import count_company_words, is_likely_company
from traceloupe.privacy.detectors.cues import DETERMINERS, MONTHS, TITLES
from traceloupe.privacy.detectors.lexicon import Tag, get_word_tags
from traceloupe.privacy.detectors.mentions import CAPITALIZED_RUN, CODE_AFTER, Mention, Word, split_name_candidates
from traceloupe.privacy.text import MASK, EntitySpan, NormalizedText, slice_before

_NAME_CUE = re.compile(
    r"(?:(?:\b(?:my|his|her|their|first|last|full|family|maiden|'s) name(?: is| was|'s)|surname is) )$"
)
_SALUTATION_CUE = re.compile(
    r"(?:\b(?:hi|hello|hey|dear|morning|afternoon|evening|congratulations|birthday|welcome|bye|"
    r"thanks|thank you|regards|sincerely|cheers|best|i'm|i am|this is|named|called|call me|"
    r"signed|attn|(?:spoke|speak|speaking|talk|talked) (?:to|with)|wife|husband|son|daughter|friend|colleague)[,:]? +)$"
)
_PERSON_OBJECT_CUE = re.compile(r"\b(?:with|ask|asked|tell|told|cc|loop in|invited?|thank|married) $")
_THING_LABEL = re.compile(rf"(?:{cues.NON_PERSON_FIELDS})[\"'*]*: ?[\"'*]* ?$")
_FIRST_NAME_AFTER = re.compile(r"(?:, ?|/)([A-Z]{3,20})\b")
_FIRST_NAME_AFTER_COMMA = re.compile(r", ([^\W\d_a-z][^\W\d_]{2,20}+)(?![ ,]+(?:[A-Z]|and |or ))")
_COLOURS = ("black", "white", "brown", "green", "gray")
_PERSON_PREDICATE = re.compile(
    r"'s |: [a-z]{1,20}\b(?! ?\d)"
    r"|,? (?:said|says|asked|asks|wrote|told|called|wants|wanted|thinks|replied|lives|works|who) "
)
_SENTENCE_START = re.compile(r"(?<![^\n\"*])(?<!\w\n)|(?<=[a-z]{5}[.!?] )|(?<=[-#] )")
_FENCE = re.compile("```")
_UNAMBIGUOUS_TITLES = ("Mr", "Mrs", "Ms", "Mx", "Dr", "Prof", "mr", "mrs")


def find_names(text: NormalizedText) -> Iterator[EntitySpan]:
    fences = [match.start() for match in _FENCE.finditer(text.plain)] if "`" in text.plain else []
    for run in CAPITALIZED_RUN.finditer(text.plain):
        for words in split_name_candidates(run[0]):
            if len(words) == 1 and words[0].role == "ordinary" and _can_skip_word(text.plain, run.start(), words[0]):
                continue
            in_code = bisect(fences, run.start()) % 2 == 1
            yield from _NameCandidate(text, run.start(), words, in_code).find_spans()


def _can_skip_word(plain: str, offset: int, word: Word) -> bool:
    """Return whether `word` is an ordinary word that starts a sentence or a value, as most capitalized words are."""
    start = offset + word.start
    return bool(word.tags & Tag.WORD and _SENTENCE_START.match(plain, start) and MASK not in plain[start : start + 40])


def _is_surname_first(mention: Mention) -> bool:
    """Return whether `mention` is a surname followed by a given name, as in "Hill, Amara"."""
    first_name = None if mention.is_mid_sentence else _FIRST_NAME_AFTER_COMMA.match(mention.text.plain, mention.end)
    return bool(
        first_name
        and get_word_tags(first_name[1]) & (Tag.FIRST_NAME | Tag.COMMON_WORD | Tag.LOCATION) == Tag.FIRST_NAME
    )


class _NameCandidate(Mention):
    """Lengths and positions count words."""

    def find_spans(self) -> Iterator[EntitySpan]:
        if self.words[-1].lower in ("airport", "station"):
            return
        index = 0
        if self._is_introduced():
            index = self._count_introduced_words()
            yield self._build_span(0, index, "person")
        elif index := count_company_words(self):
            yield self._build_span(0, index, "company")
        elif is_likely_company(self):
            yield EntitySpan(self.start, self.end, "company")
            return
        while index < len(self.words):
            if length := self.count_location_words(index):
                index += length
            elif length := self._count_name_words(index):
                yield self._build_span(index, length, self._classify_entity(index))
                index += length
            else:
                index += 1

    def _classify_entity(self, index: int) -> str:
        word = self.words[index]
        is_venue = self.words[0].lower == "hotel" or (self.previous_word == "at" and word.role == "unknown")
        return "company" if word.role == "company" or is_venue else "person"

    def _build_span(self, first: int, length: int, kind: str) -> EntitySpan:
        return EntitySpan(self.offset + self.words[first].start, self.offset + self.words[first + length - 1].end, kind)

    # Cues in the preceding words

    def _is_introduced(self) -> bool:
        first = self.words[0]
        if self.previous_word.rstrip(".") in TITLES:
            # "ms" is also a unit, and "doctor." may end a sentence.
            title = self.text.plain[self.start - len(self.previous_word) - 1 : self.start - 1]
            if title.rstrip(".") in _UNAMBIGUOUS_TITLES:
                return first.role != "initial" or len(self.words) > 1
            return title[-1] != "." and bool(first.tags & Tag.NAME)
        if self.previous_word in ("is", "was", "name's") and _NAME_CUE.search(self.prefix):
            return first.role != "product" or bool(first.tags & Tag.NAME)
        return bool(
            first.tags & Tag.FIRST_NAME and first.role in ("either", "place") and _SALUTATION_CUE.search(self.prefix)
        )

    def _count_introduced_words(self) -> int:
        if len(self.words) == 2:
            return 2
        return max((index + 1 for index, word in enumerate(self.words[:5]) if word.role != "ordinary"), default=1)

    # Names of several words

    def _count_name_words(self, first: int) -> int:
        words = self.words
        if words[first].role in ("ordinary", "particle"):
            return 0
        last = first
        for index in range(first + 1, min(len(words), first + 6)):
            if words[index].role != "particle":
                if not self._is_name_continuation(words[last], index):
                    break
                last = index
        if last > first and self._is_full_name(first, last):
            return last - first + 1
        return int(self._is_single_word_name(first))

    def _is_name_continuation(self, previous: Word, index: int) -> bool:
        word, is_last = self.words[index], index == len(self.words) - 1
        after = self.text.plain[self.offset + word.end : self.offset + word.end + 2]
        if previous.role in ("either", "product", "place") and not previous.tags & Tag.FIRST_NAME:
            return False
        is_plain_word = previous.tags & Tag.COMMON_WORD and not previous.tags & Tag.FREQUENT_FIRST_NAME
        if index == 1 and is_plain_word and word.role == "unknown" and not self.is_mid_sentence:
            return False
        if word.role == "initial":
            return not is_last or (word.lower != "i" and previous.role == "name")
        if word.role == "product":
            return previous.role == "name" and bool(word.tags & Tag.SURNAME)
        if word.role in ("name", "unknown") or word.tags & Tag.NAME:
            return not (word.lower in MONTHS and after.strip().isdigit())
        if not is_last or word.tags & (Tag.SOFTWARE | Tag.OTHER_PROPER_NOUN) or after[:1] == ":":
            return False
        # After a first name, nearly any last word is the surname.
        if previous.role == "unknown":
            return (
                index == 1
                and self.previous_word not in DETERMINERS
                and (not word.tags & Tag.COMMON_WORD or self.is_mid_sentence)
            )
        if word.role == "place" and previous.tags & Tag.FREQUENT_FIRST_NAME:
            return True
        return previous.role == "initial" or (previous.role == "name" and bool(previous.tags & Tag.FIRST_NAME))

    def _is_full_name(self, first: int, last: int) -> bool:
        name = [word for word in self.words[first : last + 1] if word.role not in ("initial", "particle")]
        roles = {word.role for word in name}
        if "name" in roles:
            return True
        if (
            len(name) > 1
            and name[0].tags & Tag.FIRST_NAME
            and (len(name) <= last - first or self._is_pair(name[0], name[-1]))
        ):
            return True
        if "unknown" in roles:
            return self._has_name_context(first, last)
        has_initial = self.words[first].role == "initial"
        return has_initial and bool(name and name[-1].tags & Tag.FREQUENT_SURNAME) and self.is_mid_sentence

    def _is_pair(self, first_name: Word, surname: Word) -> bool:
        """Return whether two ordinary words (Rose Hill) or place names (Sofia Berlin) form a full name."""
        if surname.role == "unknown" or surname.tags == Tag.LOCATION:
            return first_name.role != "product"
        if not surname.tags & Tag.SURNAME or self.previous_word in DETERMINERS:
            return False
        is_frequent_first_name = bool(first_name.tags & Tag.FREQUENT_FIRST_NAME) or first_name.role == "place"
        is_frequent_surname = bool(surname.tags & Tag.FREQUENT_SURNAME)
        if len(self.words) > 2:
            return is_frequent_first_name and is_frequent_surname
        return is_frequent_first_name or is_frequent_surname or not (first_name.tags | surname.tags) & Tag.COMMON_WORD

    # Names of one word

    def _is_single_word_name(self, index: int) -> bool:
        word = self.words[index]
        if word.role in ("either", "place"):
            is_only_word = len(self.words) == 1 and bool(word.tags & Tag.NAME)
            return is_only_word and self._is_used_as_name(word) and not _THING_LABEL.search(self.prefix)
        if word.role not in ("name", "unknown", "company") or _THING_LABEL.search(self.prefix):
            return False
        frequent = bool(word.tags & Tag.FREQUENT)
        prepositions = ("in", "near") if frequent else cues.LOCATION_PREPOSITIONS
        if word.tags & Tag.LOCATION and index == 0 and self.previous_word in prepositions:
            return False
        return frequent or self._has_name_context(index, index)

    def _is_used_as_name(self, word: Word) -> bool:
        """Return whether the context makes `word`, which is also an ordinary word or a place, a name."""
        plain, tags = self.text.plain, word.tags
        if word.role == "either" and not tags & (Tag.FIRST_NAME | Tag.FREQUENT_SURNAME) and tags & Tag.COMMON_WORD:
            return False
        if self.previous_word in DETERMINERS or CODE_AFTER.match(plain, self.end):
            return False
        if plain[self.end - 1].isupper():
            return self._is_uppercase_name(word)
        if (
            tags & Tag.FIRST_NAME
            and not tags & (Tag.COMMON_WORD | Tag.OTHER_PROPER_NOUN)
            and _PERSON_OBJECT_CUE.search(self.prefix)
        ):
            return True
        if tags & Tag.SOFTWARE and self.previous_word in ("in", "with", "using", "and", "or"):
            return False
        if tags & (
            Tag.FREQUENT_FIRST_NAME if plain[self.end : self.end + 1] == ":" else Tag.FREQUENT
        ) and _PERSON_PREDICATE.match(self.text.lower, self.end):
            return not (word.lower in MONTHS and plain[self.end] == "'")
        if tags & Tag.FREQUENT_SURNAME and word.lower not in _COLOURS and _is_surname_first(self):
            return True
        if word.role == "place":
            in_itinerary = self.previous_word in cues.LOCATION_PREPOSITIONS or self.previous_word in ("and", "or")
            return bool(tags & Tag.FREQUENT_FIRST_NAME) and self.previous_word.isalpha() and not in_itinerary
        if word.lower in MONTHS or (tags & Tag.OTHER_PROPER_NOUN and not tags & Tag.FREQUENT_FIRST_NAME):
            return False
        if not tags & (Tag.COMMON_WORD | Tag.SOFTWARE) and len(word.lower) > 2:
            return bool(tags & Tag.FREQUENT) or (self.is_mid_sentence and self._has_name_context(0, 0))
        is_surname = (
            tags & Tag.FREQUENT_SURNAME and word.lower not in _COLOURS and _PERSON_OBJECT_CUE.search(self.prefix)
        )
        return bool(tags & Tag.FREQUENT_FIRST_NAME or is_surname) and self.is_mid_sentence

    def _is_uppercase_name(self, word: Word) -> bool:
        """Return whether the upper-case `word` is a name, as on tickets.

        Three capitals are more often an airport code.
        """
        if len(word.lower) < 4 or word.lower in MONTHS or not word.tags & Tag.FREQUENT:
            return False
        first_name = _FIRST_NAME_AFTER.match(self.text.plain, self.end)
        is_surname_first = bool(
            word.tags & Tag.SURNAME and first_name and get_word_tags(first_name[1]) & Tag.FREQUENT_FIRST_NAME
        )
        return is_surname_first or not word.tags & (Tag.COMMON_WORD | Tag.LOCATION | Tag.SOFTWARE)

    def _has_name_context(self, first: int, last: int) -> bool:
        """Return whether unlisted words are in a name's position, and are not a product, a class or a German noun."""
        start, end = self.offset + self.words[first].start, self.offset + self.words[last].end
        if self.is_code(start, end):
            return False
        if first == last and self.words[first].role != "company":
            if self.previous_word in DETERMINERS or (first and self.words[first - 1].role == "product"):
                return False
            # A place, or the name that a system prompt gives the assistant.
            if self.words[first].role == "unknown" and (
                self.previous_word in ("in", "near") or self.prefix.endswith("you are ")
            ):
                return False
        return first < last or self.words[first].role != "unknown" or self._is_english(start, end)

    def _is_english(self, start: int, end: int) -> bool:
        plain = self.text.plain
        context_words = f"{slice_before(plain, start, 50)} {plain[end : end + 50]}".split()
        context_words = context_words[start > 50 : -1 if end + 50 < len(plain) else None]  # without truncated words
        english_flags = [
            bool(get_word_tags(word) & Tag.WORD)
            for word in context_words
            if len(word) > 1 and word.isalpha() and word.islower()
        ]
        return sum(english_flags) >= 0.6 * len(english_flags)
