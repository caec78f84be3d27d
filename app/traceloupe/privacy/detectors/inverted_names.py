"""Detects names with the surname first, as in "Hill, Amara" and, on tickets, "HILL/AMARA"."""

import re
from collections.abc import Iterator

from traceloupe.privacy.detectors.cues import DETERMINERS, FUNCTION_WORDS, MONTHS, PRODUCTS
from traceloupe.privacy.detectors.lexicon import Tag, get_word_tags
from traceloupe.privacy.text import EntitySpan, NormalizedText, slice_before

_NAME = r"[A-ZÀ-Ý][^\W\d_]++(?:['-][^\W\d_]++)?"
_TITLE = r" (?:MRS?|MS|MISS|MSTR|DR)\b"
_GIVEN_NAME = re.compile(rf"(?:, |/)({_NAME})(?: [A-Z]\b(?=[.,]|$))?(?:(?P<title>(?={_TITLE}))|(?![\w/]| [A-Z]|\.\w))")
_SURNAME = re.compile(rf"(?<![\w/.'-])(?:([^\W\d_]*+:?\**) )?({_NAME})$")
_LABEL = re.compile(r"(?:name|passenger|pax|patient|guest|holder|customer|travell?er)s?:?\**$", re.IGNORECASE)
_STOP_WORDS = FUNCTION_WORDS | PRODUCTS
_NOT_A_NAME = Tag.SOFTWARE | Tag.OTHER_PROPER_NOUN | Tag.MAJOR_LOCATION


def find_inverted_names(text: NormalizedText) -> Iterator[EntitySpan]:
    for given in _GIVEN_NAME.finditer(text.plain):
        is_ticket = given[0][0] == "/"
        if not (given[1].isupper() if is_ticket else get_word_tags(given[1].partition("-")[0]) & Tag.FIRST_NAME):
            continue
        surname = _SURNAME.search(slice_before(text.plain, given.start(), 45))
        if not surname or any(word.lower() in _STOP_WORDS for word in (surname[2], given[1])):
            continue
        is_labelled = given["title"] is not None or bool(_LABEL.search(surname[1] or ""))
        if is_ticket:
            is_name = surname[2].isupper() and (is_labelled or _is_ticket_name(surname[2], given[1]))
        else:
            is_name = is_labelled or _is_comma_name(surname[1], surname[2], given[1])
        if is_name:
            yield EntitySpan(given.start() - len(surname[2]), given.end(), "person")


def _is_ticket_name(surname: str, given_name: str) -> bool:
    """Return whether the two words are a name, unlike "READ/WRITE" and the airports in "MIA/DEN"."""
    surname_tags, given_tags = get_word_tags(surname), get_word_tags(given_name)
    if len(surname) + len(given_name) < 7 or surname_tags & given_tags & (Tag.COMMON_WORD | _NOT_A_NAME):
        return False
    if not surname_tags:
        return len(surname) > 4 and bool(given_tags & Tag.FIRST_NAME) and not given_tags & Tag.COMMON_WORD
    return bool(surname_tags & Tag.SURNAME) and (bool(given_tags & Tag.FIRST_NAME) or not given_tags)


def _is_comma_name(previous_word: str | None, surname: str, given_name: str) -> bool:
    """Return whether the two words are one name, unlike "Great, Ana", "in Austin, Ana" and "Ana Silva, Ben"."""
    tags, given_tags = get_word_tags(surname), get_word_tags(given_name)
    is_after_name = previous_word and previous_word[0].isupper() and not previous_word.rstrip("*").endswith(":")
    if is_after_name or given_tags & _NOT_A_NAME & ~Tag.OTHER_PROPER_NOUN or given_name.lower() in MONTHS:
        return False
    if previous_word in DETERMINERS or previous_word in ("in", "near", "at") or not tags & Tag.SURNAME:
        return False
    if surname.isupper():
        return not tags & (Tag.COMMON_WORD | _NOT_A_NAME) or bool(tags & Tag.FREQUENT_SURNAME)
    if tags & (Tag.FREQUENT_FIRST_NAME | Tag.MAJOR_LOCATION) or not given_tags & Tag.FREQUENT_FIRST_NAME:
        return False
    return not tags & Tag.WORD or (bool(previous_word) and bool(tags & Tag.FREQUENT_SURNAME))
