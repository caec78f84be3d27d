"""Identifies the languages of a text, and the segments that are not English. It loads no language's table."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from traceloupe.privacy.detectors.cues import FOREIGN_STREET_WORDS, PARTICLES, STREET_PREFIXES
from traceloupe.privacy.detectors.languages import list_languages, read_data_file
from traceloupe.privacy.detectors.lexicon import Tag, get_word_tags
from traceloupe.privacy.text import NormalizedText

_ABBREVIATION = r"(?:(?<=\b[A-Z])|(?<=\b[A-Z][a-z])|(?<=\b[A-Z][a-z]{2}))\."
_SENTENCE = re.compile(rf'[^.!?\n"|]++(?:{_ABBREVIATION}[^.!?\n"|]*+)*+')
_LATIN_WORD = re.compile(r"[a-z\xdf-\u024f\u1e00-\u1eff]+")
_SCRIPT_RUNS = {
    "hi": re.compile(r"[\u0900-\u0963][\u0900-\u0963 0-9,.:/-]*+"),
    "ko": re.compile(r"[가-힣][가-힣 0-9,:()-]*+"),
}
_HAN_RUN = re.compile(r"[一-鿿ぁ-ー々〒][一-鿿ぁ-ー々 0-9A-Z,:，、·-]*+")
_SCRIPT_CHARACTER = re.compile("[\u0900-\u0963\u3000-\ud7af]")
"""Covers the first characters of `_SCRIPT_RUNS` and `_HAN_RUN`."""
_JAPANESE_CHARACTER = re.compile("[ぁ-ヺ様〒県]|丁目|東京都|番地")
_NAME_WORDS = PARTICLES | STREET_PREFIXES | FOREIGN_STREET_WORDS | {"y", "los", "las"}
"""These also occur in the names and addresses of an English text."""
_ENGLISH_TAGS = Tag.WORD | Tag.FREQUENT | Tag.FIRST_NAME | Tag.LOCATION | Tag.SOFTWARE | Tag.OTHER_PROPER_NOUN
_MIN_CHINESE_LENGTH = 9
"""In a text with kana, a shorter run without kana is a Japanese label or heading."""


class Segment(NamedTuple):
    start: int
    end: int
    language_code: str


class LanguageProfile(NamedTuple):
    codes: tuple[str, ...]
    """The languages, other than English, of which the text has any word."""
    latin_segments: list[Segment]
    script_segments: list[Segment]


ENGLISH_PROFILE = LanguageProfile((), [], [])


def identify_languages(text: NormalizedText) -> LanguageProfile:
    codes_by_marker, english_markers = _load_markers()
    markers = {word: codes_by_marker[word] for word in codes_by_marker.keys() & text.tokens}
    if (
        len(text.tokens) < 8
        and (" " in text.lower or text.lower.endswith((".", "!", "?")))
        and english_markers.isdisjoint(text.tokens)
    ):
        markers = {word: found for word in text.tokens if (found := _list_codes_of_rare_word(word))} | markers
    if not markers and text.plain.isascii():
        return ENGLISH_PROFILE
    has_script = not text.plain.isascii() and _SCRIPT_CHARACTER.search(text.plain)
    script_segments = list(_find_script_segments(text.plain)) if has_script else []
    latin_segments = _find_latin_segments(text, markers) if markers else []
    # Outside a foreign sentence, a marker such as "os" or "hat" is more likely code or English.
    is_conclusive = latin_segments or len(text.tokens) < 4
    codes = {code for word, found in markers.items() if is_conclusive or _is_distinctive(word) for code in found}
    codes.update(segment.language_code for segment in script_segments)
    if "zh" in codes:
        codes.add("ja")  # A Japanese field name often has no kana.
    return LanguageProfile(tuple(sorted(codes)), latin_segments, script_segments)


def _find_script_segments(plain: str) -> Iterator[Segment]:
    for code, pattern in _SCRIPT_RUNS.items():
        yield from (Segment(*run.span(), code) for run in pattern.finditer(plain))
    has_japanese = bool(_JAPANESE_CHARACTER.search(plain))
    for run in _HAN_RUN.finditer(plain):
        is_key = plain.startswith('":', run.end())
        is_short = has_japanese and len(run[0]) < _MIN_CHINESE_LENGTH and not is_key
        yield Segment(*run.span(), "ja" if is_short or _JAPANESE_CHARACTER.search(run[0]) else "zh")


def _find_latin_segments(text: NormalizedText, markers: dict[str, tuple[str, ...]]) -> list[Segment]:
    """Return the runs of sentences in one language. A sentence without markers takes the text's main language."""
    _, english_markers = _load_markers()
    if _NAME_WORDS.issuperset(markers):
        return []
    if len(markers) == 1 and not _is_distinctive(*markers):
        return []
    is_mostly_english = len(markers) * 3 < len(english_markers & text.tokens)
    sentences: list[Segment] = []
    lengths: defaultdict[str, int] = defaultdict(int)
    for sentence in _iter_marked_sentences(text, markers) if is_mostly_english else _SENTENCE.finditer(text.plain):
        words = _LATIN_WORD.findall(text.lower, *sentence.span())
        found, english_count = markers.keys() & words, len(english_markers.intersection(words))
        code = "en" if english_count else ""
        if len(found) > english_count and _is_sufficient(found, len(words)):
            codes = sorted([code for marker in found for code in markers[marker]])
            code = max(dict.fromkeys(codes), key=codes.count)
        sentences.append(Segment(*sentence.span(), code))
        lengths[code] += len(sentence[0])
    undecided_length = lengths.pop("", 0)
    main_code = max(lengths, key=lengths.__getitem__, default="en")
    default_code = main_code if lengths[main_code] * 4 > undecided_length and not is_mostly_english else "en"
    segments: list[Segment] = []
    for start, end, code in sentences:
        if segments and segments[-1].language_code == (code or default_code) and start - segments[-1].end < 8:
            start = segments.pop().start
        segments.append(Segment(start, end, code or default_code))
    return [segment for segment in segments if segment.language_code != "en"]


def _iter_marked_sentences(text: NormalizedText, markers: Collection[str]) -> Iterator[re.Match[str]]:
    """Yield the sentences that contain one of `markers`, without reading the others."""
    covered_end = 0
    for offset in sorted(start for start, _ in text.locate_tokens(markers)):
        if offset >= covered_end:
            start = max(covered_end, offset - 300)
            start = max(start, *(text.plain.rfind(delimiter, start, offset) + 1 for delimiter in '.!?\n"|'))
            if sentence := _SENTENCE.match(text.plain, start):
                covered_end = sentence.end()
                yield sentence


def _is_distinctive(marker: str) -> bool:
    return (len(marker) > 2 or max(marker) > "\xff") and not (
        marker.isascii() and get_word_tags(marker) & _ENGLISH_TAGS
    )


def _is_sufficient(markers: set[str], word_count: int) -> bool:
    if _NAME_WORDS.issuperset(markers):
        return False
    if len(markers) > 1:
        return len(markers) * 8 > min(word_count, 40)
    return word_count < 6 and _is_distinctive(*markers)


@lru_cache(maxsize=10_000)
def _list_codes_of_rare_word(word: str) -> tuple[str, ...]:
    """Return the languages whose full word lists have `word`, for a text that is too short to contain a marker."""
    if len(word) < 4 or word[0] > "\u024f" or not word.isalpha():
        return ()
    if get_word_tags(word) & (_ENGLISH_TAGS if word.isascii() else Tag.FIRST_NAME | Tag.LOCATION):
        return ()
    languages = (language for language in list_languages()[1:] if language.script == "Latin")
    return tuple(language.code for language in languages if word in language.get_generated_list("words"))


def is_foreign_word(word: str) -> bool:
    """Return whether the lower-case `word` is frequent in a language other than English."""
    return word in _load_markers()[0]


@cache
def _load_markers() -> tuple[dict[str, tuple[str, ...]], frozenset[str]]:
    """Return the language codes by marker word, and the markers of English."""
    lines = dict(line.split("\t") for line in read_data_file("markers.txt").splitlines())
    english_markers = frozenset(lines.pop("en").split())
    codes_by_marker: dict[str, tuple[str, ...]] = {}
    for code, line in lines.items():
        added = dict.fromkeys(line.split(), (code,))
        codes_by_marker |= added | {word: (*codes_by_marker[word], code) for word in added.keys() & codes_by_marker}
    return codes_by_marker, english_markers
