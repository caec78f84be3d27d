"""Normalization of codes and category names, and detection of spelling variants."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping

from traceloupe.project.tables import Table
from traceloupe.records import Record

MIN_TYPO_WORD_LENGTH = 5
"""Below this length, one changed letter is usually another word: date, data, rate."""
MAX_TYPO_WORD_LENGTH = 30

_WORD = re.compile(r"[^\W_]+")
_ACCENT = re.compile("[\u0300-\u036f]")
_SUFFIX = re.compile(r"(?<=\w{3})(?:ions?|ing|ed|es|e|(?<!s)s)$")


class DistinctCodes(Record):
    """Similar codes that the user has marked as distinct."""

    codes: tuple[str, ...]


DISTINCT_CODES = Table("distinct_codes", DistinctCodes)
"""Keyed by `build_group_key`."""


def build_group_key(codes: Iterable[str]) -> str:
    return "\n".join(sorted(codes))


def normalize_whitespace(text: str) -> str:
    return " ".join(text.split())


def split_words(text: str) -> list[str]:
    return _WORD.findall(_ACCENT.sub("", unicodedata.normalize("NFKD", text.casefold())))


def normalize_name(text: str) -> str:
    """Return `text` without differences of case, accents and punctuation."""
    return " ".join(split_words(text)) or normalize_whitespace(text)


def find_spelling_variants(counts: Mapping[str, int]) -> list[list[str]]:
    """Return groups of codes that differ only in case, punctuation, suffixes, word order or a typo, most frequent
    first.
    """
    words = {code: split_words(code) for code in sorted(counts, key=lambda code: -counts[code])}
    stems = _compute_stems(word for parts in words.values() for word in parts)
    groups: dict[str, list[str]] = defaultdict(list)
    canonical_codes: dict[str, str] = {}
    for code, parts in words.items():
        keys = ("".join(parts), " ".join(sorted(stems[word] for word in parts))) if parts else (code,)
        canonical_code = next((canonical_codes[key] for key in keys if key in canonical_codes), code)
        for key in keys:
            canonical_codes.setdefault(key, canonical_code)
        groups[canonical_code].append(code)
    return [group for group in groups.values() if len(group) > 1]


def _compute_stems(words: Iterable[str]) -> dict[str, str]:
    """Map `words` to stems. Words one typo apart share a single-deletion form, which avoids comparing every pair."""
    stems: dict[str, str] = {}
    stems_by_form: dict[str, str] = {}
    for word in dict.fromkeys(words):
        stem = _SUFFIX.sub("", word)
        forms = [stem]
        if MIN_TYPO_WORD_LENGTH <= len(word) <= MAX_TYPO_WORD_LENGTH and word.isalpha():
            forms += [word, *(word[:index] + word[index + 1 :] for index in range(1, len(word)))]
        stems[word] = next((stems_by_form[form] for form in forms if form in stems_by_form), stem)
        for form in forms:
            stems_by_form.setdefault(form, stems[word])
    return stems
