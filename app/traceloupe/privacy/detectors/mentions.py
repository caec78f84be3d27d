"""Finds runs of capitalized words, and classifies each word without its context."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from traceloupe.privacy.detectors.cues import FUNCTION_WORDS, MONTHS, PARTICLES, PRODUCTS, TITLES
from traceloupe.privacy.detectors.lexicon import Tag, get_word_tags
from traceloupe.privacy.detectors.segments import is_foreign_word
from traceloupe.privacy.text import NormalizedText, slice_before

Role = Literal["name", "unknown", "either", "ordinary", "place", "company", "product", "initial", "particle", "stop"]
"""What a word is when nothing else is known. "either" is a name and an ordinary word, like Rose."""

_CAPITALS = "".join(filter(str.isupper, map(chr, (*range(0x530), *range(0x1E00, 0x1F00)))))
_WORD_TAIL = r"[^\W\d_]*+(?:-[^\W\d_]++|'(?!(?:s|d|m|ll|re|ve|S)\b)[^\W\d_]++)*+"
_GAP = (
    r"(?:(?<=\b\w)\. ?|(?<=\b[DMS][rst])\. |(?<=Mrs)\. |(?<=Prof)\. "
    r"|, (?=Inc|LLC|Ltd|LLP)| & |(?<=Bank) of |(?<=University) of | [ae]l-|  ?)"
    rf"(?:(?:{'|'.join(sorted(PARTICLES))}) ){{0,2}}"
)
CAPITALIZED_RUN = re.compile(
    rf"[{_CAPITALS}](?<!\w.){_WORD_TAIL}(?!\w)(?:{_GAP}[{_CAPITALS}]{_WORD_TAIL}(?!\w)){{0,11}}"
)
_WORD = re.compile(r"[^\s.,&]+")
_CODE_BEFORE = re.compile(r"(?:\b(?:class|def|import|new|extends|raise|struct|interface) |[`.<$#+/\\=]|-> |::)$")
CODE_AFTER = re.compile(r"[(\[<>=`]|\.[a-z]|::| =|\" ?:|[ -][vA-Z]?\d+(?:\.\d|\b(?![:/-]))")

_PREFIXES = ("re", "un", "mis", "up", "pre", "non", "sub", "geo", "multi")


class Word(NamedTuple):
    start: int
    end: int
    lower: str
    tags: int
    role: Role


class Mention:
    """Capitalised words in their sentence."""

    def __init__(self, text: NormalizedText, offset: int, words: tuple[Word, ...], in_code: bool) -> None:
        self.text, self.offset, self.words, self.in_code = text, offset, words, in_code
        self.start, self.end = offset + words[0].start, offset + words[-1].end
        self.prefix = slice_before(text.lower, self.start)
        self.previous_word = self.prefix[:-1].rpartition(" ")[2].lstrip("\"'(") if self.prefix[-1:] == " " else ""
        self.is_mid_sentence = self.previous_word.rstrip(",").isalpha() and text.plain[self.start - 1] != "\n"

    def count_location_words(self, index: int) -> int:
        """Return the word count of the multi-word place name at `index`, such as San Diego, or 0."""
        for length in (3, 2) if index + 1 < len(self.words) else ():
            name = self.words[index : index + length]
            if len(name) == length and get_word_tags(" ".join([word.lower for word in name])) & Tag.LOCATION:
                return length
        return 0

    def is_code(self, start: int, end: int) -> bool:
        plain = self.text.plain
        return bool(self.in_code or CODE_AFTER.match(plain, end) or _CODE_BEFORE.search(slice_before(plain, start, 12)))


@lru_cache(maxsize=20_000)
def _classify_word(word: str) -> tuple[int, Role]:
    lower = word.lower()
    if len(word) == 1:
        return 0, "initial"
    if word in PARTICLES or word == "of":
        return 0, "particle"
    if lower in FUNCTION_WORDS or lower in TITLES:
        return 0, "stop"
    if word.startswith(("al-", "el-")):
        return Tag.SURNAME, "name"
    if lower in ("max", "min"):
        return Tag.COMMON_WORD | Tag.FIRST_NAME, "either"
    tags = get_word_tags(lower)
    if lower in PRODUCTS or lower.partition("-")[0] in PRODUCTS:
        return tags, "product"
    if not tags and "-" in word:
        halves = [_classify_word(half) for half in word.split("-")]
        capitals = all(half[:1].isupper() for half in word.split("-"))
        if capitals and all(tags & Tag.NAME or role == "unknown" for tags, role in halves):
            return (0, "ordinary") if all(tags & Tag.COMMON_WORD for tags, _ in halves) else (Tag.NAME, "name")
        return (halves[0][0], "name") if halves[0][1] == "name" and not halves[1][0] & Tag.WORD else (0, "ordinary")
    return tags, _assign_role(word, lower, tags)


def is_name(word: str) -> bool:
    """Whether this capitalised word is a name, or on no list."""
    return _classify_word(word)[1] in ("name", "unknown")


def _assign_role(word: str, lower: str, tags: int) -> Role:
    if word.isupper():
        return "either" if tags & Tag.NAME and len(word) > 2 else "ordinary"
    if tags & Tag.MAJOR_LOCATION:
        return "place"
    if tags & Tag.NAME:
        if lower in MONTHS or tags & Tag.COMMON_WORD:
            return "either"
        ambiguous_tags = tags & (Tag.WORD | Tag.OTHER_PROPER_NOUN | Tag.SOFTWARE)
        return "name" if tags & Tag.FREQUENT_FIRST_NAME or not (ambiguous_tags or len(word) < 3) else "either"
    if tags & Tag.LOCATION and not tags & Tag.WORD:
        return "place"
    if tags == Tag.COMPANY:
        return "company"
    if (
        tags
        or len(word) < 3
        or lower in MONTHS
        or re.search("n't$|^[CDJLMNS]'[a-zà-ÿ]", word)
        or is_foreign_word(lower)
    ):
        return "ordinary"
    if not re.sub("^(?:Mc|Mac|De|Di|La|Le|[OD]')[A-Z]", "", word)[1:].islower() or _is_derived_word(lower):
        return "ordinary"
    return "unknown"


def _is_derived_word(word: str) -> bool:
    """Return whether `word` is English that the lexicon lacks, such as "Rebooking" or "Tokenization"."""
    if word.endswith(("tion", "tions", "ment", "ize", "izer", "ized", "izing", "ility", "less", "ical", "able")):
        return True
    return any(
        (word[:index] in _PREFIXES or (index > 3 and get_word_tags(word[:index]) & Tag.COMMON_WORD))
        and get_word_tags(word[index:]) & Tag.COMMON_WORD
        for index in range(2, min(len(word) - 3, 12))
    )


@lru_cache(maxsize=20_000)
def split_name_candidates(run: str) -> tuple[tuple[Word, ...], ...]:
    """Return the word sequences in the capitalized `run` that could be a name. Most runs have none."""
    parts: list[list[Word]] = [[]]
    for match in _WORD.finditer(run):
        word = Word(*match.span(), match[0].lower(), *_classify_word(match[0]))
        if word.role == "stop" or (word.role == "initial" and not parts[-1] and run[word.end : word.end + 1] != "."):
            parts.append([])
        elif parts[-1] or word.role != "particle":
            parts[-1].append(word)
    for part in parts:
        while part and part[-1].role == "particle":
            part.pop()
    return tuple(tuple(part) for part in parts if part)
