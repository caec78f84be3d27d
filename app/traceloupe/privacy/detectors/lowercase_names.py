"""Detects names without capitals: in informal text, or inside an id such as `ana_silva_42`."""

import re
from collections.abc import Iterator
from functools import lru_cache

from traceloupe.privacy.detectors.cues import DETERMINERS, FUNCTION_WORDS, MONTHS, PRODUCTS
from traceloupe.privacy.detectors.lexicon import Tag, get_word_tags
from traceloupe.privacy.text import EntitySpan, NormalizedText, build_word_set, slice_before

_NEXT = re.compile(r"( (?:[a-z]\.? |(?:v[ao]n(?: de[nr]?)?|d[aei]|dos|del|bin) )?|[._-])([^\W\d_]{2,30}+)")
_INTRODUCTION = re.compile(
    r"(?<![a-z])(?=[acdfghilmnrst])\b"  # rejects most offsets before the alternatives are tried
    r"(?:(?P<naming>(?:my|his|her|s(?<='s)) (?:(?:first|last|full) |sur)?name(?: is|'?s| was)|mrs?\.?)"
    r"|(?P<label>(?:(?:first|last|full|family) |sur)name(?: is|:)?|the name of|name's|call me|go by)"
    r"|i'?m|i am|this is|it'?s|named|name is|hi|hey|hello|dear|thanks|thx|regards|ask|tell),? "
    r"(?=(?P<word>[^\W\d_]{2,30}+))"
)
_INTRODUCTION_WORDS = build_word_set(
    "name names surname mr mrs m im am this it its call go named hi hey hello dear thanks thx regards ask tell"
)
_HOME_DIRECTORY = re.compile(r"(?:(?<!\w)/home/|[/\\]Users[/\\])([^\W\d][\w.-]{2,30}+)(?=[/\\])")
_IN_ID = re.compile(r"\w*+(?:[.-]\w++)*")
_DELIMITERS = frozenset(" ,:;!?'\"()\n")
"""The most frequent characters that end an identifier."""
_FILE_EXTENSION = re.compile(r"\.(?:jsonl?|csv|txt|md|pdf|png|jpe?g|docx?|xlsx?|log)$")
_NOT_NAMES = Tag.COMMON_WORD | Tag.SOFTWARE | Tag.OTHER_PROPER_NOUN | Tag.MAJOR_LOCATION


def find_lowercase_names(text: NormalizedText) -> Iterator[EntitySpan]:
    plain = text.plain
    for start, word in text.locate_tokens(frozenset(filter(_is_possible_first_name, text.tokens))):
        if plain[start].islower() and (span := _match_from_first_name(plain, start, word)):
            yield span
    if "home" in text.tokens or "users" in text.tokens:
        for match in _HOME_DIRECTORY.finditer(plain):
            tags = get_word_tags(match[1])
            if match[1].lower() not in PRODUCTS and (not tags or (tags & Tag.NAME and not tags & Tag.COMMON_WORD)):
                yield EntitySpan(*match.span(1), "user")
    if not text.tokens.isdisjoint(_INTRODUCTION_WORDS):
        yield from _find_introduced_names(text)


def _find_introduced_names(text: NormalizedText) -> Iterator[EntitySpan]:
    plain = text.plain
    for match in _INTRODUCTION.finditer(text.lower):
        word, (start, end) = match["word"], match.span("word")
        if not plain[start].islower() or word in FUNCTION_WORDS:
            continue
        tags = get_word_tags(word)
        if match["naming"]:
            # Not "my name is misspelled".
            is_name = bool(tags & Tag.NAME or not tags & Tag.WORD)
        elif match["label"]:
            is_name = (
                not tags & (_NOT_NAMES if tags & Tag.NAME else ~0)
                and find_identifier_bounds(plain, start, end)[1] == end
            )
        else:
            is_name = (
                _is_possible_first_name(word)
                and word != "max"
                and not tags & (Tag.COMMON_WORD if tags & Tag.FREQUENT_FIRST_NAME else Tag.WORD)
            )
        if is_name:
            yield EntitySpan(start, _find_surnames_end(plain, end), "person")


def _find_surnames_end(plain: str, end: int) -> int:
    for _ in range(2):
        following = _NEXT.match(plain, end)
        if following and following[1][0] in " -" and _is_surname(following[2]):
            end = following.end()
    return end


@lru_cache(maxsize=50_000)
def _is_possible_first_name(word: str) -> bool:
    tags = get_word_tags(word) if len(word) > 2 and word.isalpha() else 0
    if not tags & Tag.FIRST_NAME or word in FUNCTION_WORDS or word in PRODUCTS or word in MONTHS:
        return False
    return bool(tags & Tag.FREQUENT_FIRST_NAME) or not tags & (Tag.COMMON_WORD | Tag.SOFTWARE | Tag.OTHER_PROPER_NOUN)


def _is_surname(word: str) -> bool:
    tags = get_word_tags(word)
    return word not in FUNCTION_WORDS and (
        not tags or bool(tags & (Tag.FREQUENT_SURNAME if tags & _NOT_NAMES else Tag.NAME))
    )


def _match_from_first_name(plain: str, start: int, word: str) -> EntitySpan | None:
    tags, end = get_word_tags(word), start + len(word)
    following = _NEXT.match(plain, end)
    if following and following[2].islower() and _is_surname(following[2]):
        surname_tags = get_word_tags(following[2])
        if tags & Tag.COMMON_WORD:
            paired = bool(surname_tags & Tag.FREQUENT_SURNAME) and not surname_tags & Tag.COMMON_WORD
        else:
            paired = bool(tags & Tag.FREQUENT_FIRST_NAME or surname_tags & Tag.SURNAME) or len(following[1]) > 1
        if paired and not get_word_tags(f"{word} {following[2]}") & Tag.LOCATION:
            if following[1][0] == " ":
                return EntitySpan(start, _find_surnames_end(plain, end), "person")
            first, last = find_identifier_bounds(plain, start, following.end())
            if _is_user_id(plain[first:last], tags, surname_tags) and plain[last : last + 1] != "(":
                return EntitySpan(first, last, "user")
    if (
        not tags & Tag.FREQUENT_FIRST_NAME
        or tags & (Tag.COMMON_WORD | Tag.SOFTWARE | Tag.MAJOR_LOCATION)
        or len(word) < 4
    ):
        return None
    is_standalone = find_identifier_bounds(plain, start, end) == (start, end)
    previous = slice_before(plain, start, 12).split()[-1:]
    return EntitySpan(start, end, "person") if is_standalone and DETERMINERS.isdisjoint(previous) else None


def _is_user_id(identifier: str, first_name_tags: int, surname_tags: int) -> bool:
    """Return whether `identifier` is a user id. `max_price`, and `ada-bcf` in a UUID, also consist of names."""
    if re.fullmatch("[0-9a-f-]+", identifier) or (identifier.startswith("max_") and surname_tags & Tag.WORD):
        return False
    if any(map(str.isdigit, identifier)):
        return bool(surname_tags or first_name_tags & Tag.FREQUENT_FIRST_NAME)
    if first_name_tags & Tag.FREQUENT_FIRST_NAME:
        return not first_name_tags & surname_tags & Tag.COMMON_WORD
    return bool(surname_tags & Tag.FREQUENT_SURNAME) and not surname_tags & Tag.COMMON_WORD


def find_identifier_bounds(text: str, start: int, end: int) -> tuple[int, int]:
    """Return the bounds of the identifier that contains `text[start:end]`, without a file extension."""
    if (not start or text[start - 1] in _DELIMITERS) and (end == len(text) or text[end] in _DELIMITERS):
        return start, end
    left, right = _IN_ID.match(slice_before(text, start, 60)[::-1]), _IN_ID.match(text, end, end + 60)
    assert left and right  # the pattern also matches nothing
    ending = _FILE_EXTENSION.search(right[0])
    return start - left.end(), end + (ending.start() if ending else len(right[0]))
