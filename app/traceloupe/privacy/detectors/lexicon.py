"""Looks up a word's tags. The lexicon is searched as text, so loading it builds no large table."""

import pkgutil
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache

_LETTERS = "wegGsSpPctn"
_ENDINGS = {
    "s": ("",),
    "es": ("",),
    "ies": ("y",),
    "ed": ("", "e"),
    "ied": ("y",),
    "ing": ("", "e"),
    "ly": ("",),
    "ness": ("",),
    "able": ("", "e"),
}
_ANY_ENDING = tuple(_ENDINGS)


class Tag:
    """Bits, in the order of the letters that stand for them in the list. An enum would be several times slower."""

    WORD = 1
    COMMON_WORD = 2
    FIRST_NAME = 4
    FREQUENT_FIRST_NAME = 8
    SURNAME = 16
    FREQUENT_SURNAME = 32
    LOCATION = 64
    MAJOR_LOCATION = 128
    COMPANY = 256
    SOFTWARE = 512
    OTHER_PROPER_NOUN = 1024
    """Months, languages, nationalities and abbreviations."""

    NAME = FIRST_NAME | SURNAME
    FREQUENT = FREQUENT_FIRST_NAME | FREQUENT_SURNAME

    @staticmethod
    def encode_letters(tags: int) -> str:
        return "".join(letter for bit, letter in enumerate(_LETTERS) if tags >> bit & 1)


def normalize_word(word: str) -> str:
    """Return `word` in lower case, without accents, and with underscores for spaces."""
    if not word.isascii():
        word = "".join(
            character for character in unicodedata.normalize("NFKD", word) if not unicodedata.combining(character)
        )
    return word.lower().replace(" ", "_")


def iter_stems(word: str) -> Iterator[str]:
    for ending, replacements in _ENDINGS.items():
        if word.endswith(ending) and len(word) > len(ending) + 2:
            yield from (word[: -len(ending)] + replacement for replacement in replacements)


@lru_cache(maxsize=50_000)
def get_word_tags(word: str) -> int:
    """Return the `Tag` bits of `word`, or 0 if the lexicon lacks it."""
    return _find_tags(normalize_word(word)) if len(word) < 40 else 0


def _find_tags(key: str) -> int:
    line = _load_lines().get(key[:3], "")
    offset = line.find(f" {key[3:]}:")
    if offset >= 0:
        return _parse_tags(line[line.index(":", offset) + 1 : line.index(" ", offset + 1)])
    if not key.endswith(_ANY_ENDING):
        return 0
    # Regular inflections are left out of the list.
    return max((_find_tags(stem) & (Tag.WORD | Tag.COMMON_WORD) for stem in iter_stems(key)), default=0)


@cache
def _parse_tags(letters: str) -> int:
    return sum(1 << _LETTERS.index(letter) for letter in letters)


@cache
def _load_lines() -> dict[str, str]:
    """Return the lexicon's lines, " rest:tags rest:tags ", keyed by the first three letters."""
    content = pkgutil.get_data("traceloupe.privacy.detectors", "lexicon.txt") or b""
    return dict(line.split("\t") for line in content.decode().splitlines())
