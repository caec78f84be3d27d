"""Runs the table-driven name and address detectors on the segments of a text that are not English."""

import re
from bisect import bisect_left
from collections.abc import Iterator

from traceloupe.privacy.detectors.cue_search import Cue, locate_name_cues, simplify_text
from traceloupe.privacy.detectors.languages import get_language
from traceloupe.privacy.detectors.lexicon import Tag, get_word_tags
from traceloupe.privacy.detectors.local_addresses import find_spaced_addresses, find_unspaced_addresses
from traceloupe.privacy.detectors.segments import LanguageProfile, Segment, identify_languages
from traceloupe.privacy.detectors.spaced_names import WORD, classify_word, find_spaced_names
from traceloupe.privacy.detectors.unspaced_names import find_unspaced_names, is_unspaced_name
from traceloupe.privacy.normalization import UNSPACED
from traceloupe.privacy.text import EntitySpan, NormalizedText, slice_before

_UNSPACED_MAILBOX = re.compile(f"[{UNSPACED}]{{1,3}}@$")
_UNSPACED_URL_PART = re.compile(
    rf"(?:(?:(?<==)[{UNSPACED}]{{1,4}}|(?<=/)[{UNSPACED}]{{1,20}}+(?=[/?#]|\.[a-z]))(?:[/?&#.][!#-&*-~]*+)?)+"
)
_SENTENCE_START = re.compile(r'(?<![^\n"])|(?<=[.!?] )')


def _iter_segments(text: NormalizedText, profile: LanguageProfile) -> Iterator[tuple[Segment, NormalizedText]]:
    """Yield each segment with the form of `text` that its language's lists match."""
    simplified = simplify_text(text) if "zh" in profile.codes else text
    for segment in (*profile.latin_segments, *profile.script_segments):
        yield segment, simplified if segment.language_code == "zh" else text


def find_foreign_addresses(text: NormalizedText, profile: LanguageProfile, cues: list[Cue]) -> Iterator[EntitySpan]:
    cues = [cue for cue in cues if cue.language.code != "en"]
    starts = [cue.start for cue in cues]
    for segment, segment_text in _iter_segments(text, profile):
        if get_language(segment.language_code).is_spaced:
            segment_cues = cues[bisect_left(starts, segment.start) : bisect_left(starts, segment.end)]
            yield from find_spaced_addresses(segment_text, segment, segment_cues)
        elif any(map(str.isdigit, text.plain[segment.start : segment.end + 12])):
            yield from find_unspaced_addresses(segment_text.plain, segment)


def find_foreign_names(text: NormalizedText, profile: LanguageProfile, cues: list[Cue]) -> Iterator[EntitySpan]:
    name_cues: dict[str, tuple[dict[int, Cue], dict[int, Cue]]] = {}
    for segment, segment_text in _iter_segments(text, profile):
        code = segment.language_code
        is_spaced = get_language(code).is_spaced
        if code not in name_cues:
            # A short Spanish sentence can pass for Portuguese, so the spaced languages share their cues.
            own_cues = [cue for cue in cues if cue.language.code == code or (is_spaced and cue.language.is_spaced)]
            name_cues[code] = locate_name_cues(segment_text, own_cues)
        if is_spaced:
            yield from find_spaced_names(segment_text, segment, *name_cues[code])
        else:
            yield from _find_companies_by_form(segment_text.plain, segment)
            yield from find_unspaced_names(segment_text.plain, segment, *name_cues[code])


def _find_companies_by_form(plain: str, segment: Segment) -> Iterator[EntitySpan]:
    language = get_language(segment.language_code)
    segment_text, pattern = plain[segment.start : segment.end], language.get_pattern("company_pattern")
    if pattern and any(form in segment_text for form in language.get_list("legal_forms")):
        yield from (EntitySpan(*match.span(), "company") for match in pattern.finditer(plain, *segment[:2]))


def find_ordinary_words(text: NormalizedText, profile: LanguageProfile) -> Iterator[EntitySpan]:
    """Yield the words of the Latin segments that the English detectors would mistake for proper nouns."""
    for start, end, code in profile.latin_segments:
        for match in WORD.finditer(text.plain, start, end):
            is_ordinary = match[0].islower() or classify_word(match[0], code) in ("word", "stop")
            if is_ordinary and not (match[0][0].isupper() and get_word_tags(match[0]) & (Tag.WORD | Tag.LOCATION)):
                yield EntitySpan(*match.span(), "")


def is_foreign_noun(word: str, profile: LanguageProfile) -> bool:
    """Return whether `word`, which the English lexicon lacks, is an ordinary word in one of the text's languages."""
    codes = (code for code in profile.codes if get_language(code).capitalizes_nouns)
    return word.isalpha() and not get_word_tags(word) and any(classify_word(word, code) == "word" for code in codes)


def extend_over_unspaced_text(plain: str, span: EntitySpan) -> EntitySpan:
    """Return `span`, if it is a URL, extended over a CJK path segment or query value, or back over a CJK mailbox."""
    if span.kind != "url":
        return span
    if mailbox := _UNSPACED_MAILBOX.search(slice_before(plain, span.start, 5)):
        return EntitySpan(span.start - len(mailbox[0]), span.end, "email")
    rest = _UNSPACED_URL_PART.match(plain, span.end)
    return span._replace(end=rest.end()) if rest else span


def is_ordinary_use(text: NormalizedText, start: int, end: int) -> bool:
    """Return whether the word at `start`, elsewhere part of a name, is an ordinary word of its sentence's language."""
    segments = text.foreign_segments
    index = bisect_left(segments, (start + 1,)) - 1
    if index < 0 or segments[index][1] < end or " " in (word := text.plain[start:end]):
        return False
    language = get_language(segments[index][2])
    if classify_word(word, language.code) not in ("word", "stop", "ambiguous", "word_or_surname"):
        return False
    if word[0].islower() or not language.has_surname_first:
        return word[0].islower()
    following = WORD.match(text.lower, end + 1)
    is_location = following and text.lower[start : following.end()] in language.get_list("locations")
    return bool(is_location or (word.lower() in language.titles and _SENTENCE_START.match(text.plain, start)))


def is_caseless_name(value: str) -> bool:
    """Return whether the whole of `value` is a person's name in a script without capitals."""
    text = NormalizedText(value)
    codes = identify_languages(text).codes
    if "hi" in codes:
        classes = [classify_word(word, "hi") for word in value.split()]
        return len(classes) < 5 and "word" not in classes and not {"unknown", "stop"}.issuperset(classes)
    return any(
        is_unspaced_name((simplify_text(text) if code == "zh" else text).plain, code)
        for code in codes
        if not get_language(code).is_spaced
    )
