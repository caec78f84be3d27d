"""Runs all detectors on one text. The result depends only on that text and its field, so it is cached."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from traceloupe.privacy.detectors.addresses import find_addresses
from traceloupe.privacy.detectors.answers import ANSWER_FIELD_PREFIX, find_answer_values
from traceloupe.privacy.detectors.companies import find_companies
from traceloupe.privacy.detectors.cue_search import Cue, find_cues
from traceloupe.privacy.detectors.fields import classify_field, find_field_value, find_fields, find_foreign_fields
from traceloupe.privacy.detectors.inverted_names import find_inverted_names
from traceloupe.privacy.detectors.keys import find_embedded_media, find_keys
from traceloupe.privacy.detectors.labelled_values import (
    find_labelled_values,
    find_masked_cards,
    identify_label_languages,
)
from traceloupe.privacy.detectors.lowercase_names import find_lowercase_names
from traceloupe.privacy.detectors.multilingual import (
    extend_over_unspaced_text,
    find_foreign_addresses,
    find_foreign_names,
    find_ordinary_words,
    is_foreign_noun,
)
from traceloupe.privacy.detectors.names import find_names
from traceloupe.privacy.detectors.network import find_emails, find_ipv6, find_urls
from traceloupe.privacy.detectors.numbers import find_ibans, find_numbers
from traceloupe.privacy.detectors.segments import LanguageProfile, identify_languages
from traceloupe.privacy.text import EntitySpan, NormalizedText, exclude_contained_spans, slice_before

_PLAIN_ID = re.compile(r"[a-z]{0,16}+[-_]?\d{1,6}|(?=[\d-]*[a-f])(?:[0-9a-f]{16}|[0-9a-f-]{32,36})")
"""No detector finds anything in a counter or a hexadecimal id, and every conversation has some."""
_LETTER = re.compile(r"[^\W\d_]")
_ADJACENT_CHARACTER = re.compile(r"[0-9A-Za-z\xc0-\u052f+]")


class ScanResult(NamedTuple):
    text: NormalizedText
    spans: list[EntitySpan]
    """They may overlap: with URLs switched off, a key inside one must still be found."""


def scan_text(source: str, field: str = "") -> ScanResult:
    """Return the entity spans in `source`. `field` is the JSON key or column whose value it is."""
    field = field if field and (classify_field(field) or field.startswith(ANSWER_FIELD_PREFIX)) else ""
    return _scan_cached(source, field) if len(source) < 20_000 else _scan_uncached(source, field)


def _scan_uncached(source: str, field: str) -> ScanResult:
    text = NormalizedText(source)
    if not field and _PLAIN_ID.fullmatch(source):
        return ScanResult(text, [])
    profile = identify_languages(text)
    text.foreign_segments = profile.latin_segments
    spans = _run_detectors(text, field, profile)
    # A value that directly adjoins another obscures its boundary, so scan again with the first one masked.
    new_spans = spans
    for _ in range(3):
        if not new_spans or not any(_has_adjacent_character(text.plain, start, end) for start, end, _ in new_spans):
            break
        new_spans = _run_detectors(text.mask_spans(spans), "", profile)
        spans += new_spans
    return ScanResult(text, spans)


def _has_adjacent_character(plain: str, start: int, end: int) -> bool:
    return bool(_ADJACENT_CHARACTER.match(plain, end) or _ADJACENT_CHARACTER.match(slice_before(plain, start, 1)))


def _run_detectors(text: NormalizedText, field: str, profile: LanguageProfile) -> list[EntitySpan]:
    """Run the detectors in order of decreasing precision, each on the text that the earlier ones left unmasked."""
    spans = list(find_embedded_media(text))
    latin = text.mask_caseless_scripts().mask_spans(spans)
    spans += (*find_keys(latin), *find_emails(latin), *find_urls(latin))
    if profile.script_segments:
        spans = [extend_over_unspaced_text(text.plain, span) for span in spans]
    if text.has_digits:
        spans += (*find_ipv6(latin), *find_ibans(latin))
    cues = find_cues(text, dict.fromkeys((*profile.codes, *identify_label_languages(text))))
    spans += _find_numbers_and_labelled_values(text.mask_spans(spans), latin, field, profile, cues)
    if field.startswith(ANSWER_FIELD_PREFIX):
        field = ""
    masked = text.mask_spans(spans)
    contextual_spans = [*(find_field_value(masked, field) if field else ()), *find_fields(masked)]
    inverted_names = list(find_inverted_names(masked)) if ", " in text.plain or "/" in text.plain else []
    contextual_spans += (*inverted_names, *find_companies(masked.mask_spans(inverted_names)))
    if profile.codes:
        contextual_spans += find_foreign_fields(masked, cues)
        if text.has_digits:
            contextual_spans += find_foreign_addresses(masked, profile, cues)
        ordinary_words = list(find_ordinary_words(masked, profile)) if text.has_digits else []
        if text.has_digits or not profile.latin_segments:
            contextual_spans += find_addresses(masked.mask_caseless_scripts().mask_spans(ordinary_words))
    else:
        contextual_spans += find_addresses(masked)
    spans += contextual_spans
    masked = masked.mask_spans(contextual_spans)
    if field and classify_field(field) == "thing" and " " not in text.plain:
        return spans
    if profile.codes:
        return [*spans, *_find_names_by_language(masked, profile, cues)]
    return [*spans, *find_names(masked), *find_lowercase_names(masked)]


def _find_names_by_language(text: NormalizedText, profile: LanguageProfile, cues: list[Cue]) -> Iterator[EntitySpan]:
    yield from find_foreign_names(text, profile, cues)
    foreign_spans = [EntitySpan(start, end, "") for start, end, _ in profile.latin_segments]
    if foreign_spans:  # User ids and home directories read the same in every language.
        yield from (span for span in find_lowercase_names(text) if span.kind == "user")
    english = text.mask_caseless_scripts().mask_spans(foreign_spans)
    if _LETTER.search(english.plain):
        yield from find_lowercase_names(english)
        for span in find_names(english):
            if not is_foreign_noun(english.plain[span.start : span.end], profile):
                yield span


def _find_numbers_and_labelled_values(
    text: NormalizedText, latin: NormalizedText, field: str, profile: LanguageProfile, cues: list[Cue]
) -> list[EntitySpan]:
    labelled = list(find_labelled_values(text, cues)) if cues else []
    if field.startswith(ANSWER_FIELD_PREFIX):
        labelled += find_answer_values(text, field)
    if not text.has_digits:
        return labelled
    numbers = [*find_numbers(latin, profile.codes), *find_masked_cards(text)]
    if not labelled:
        return numbers
    # A checksum outranks a label, and a label outranks the form of a phone number.
    phones = exclude_contained_spans([span for span in numbers if span.kind == "phone"], labelled)
    return [*(span for span in numbers if span.kind != "phone"), *(span for span in labelled if span.kind), *phones]


# System prompts, tool descriptions and JSON keys come back in every conversation.
_scan_cached = lru_cache(maxsize=512)(_scan_uncached)
clear_scan_cache = _scan_cached.cache_clear
