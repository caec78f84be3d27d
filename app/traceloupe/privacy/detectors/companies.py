"""Detects companies by form: a legal form, a family firm's suffix, or a partnership's three surnames."""

import re
from collections.abc import Iterator

from traceloupe.privacy.detectors.cues import FUNCTION_WORDS, PARTICLES, PRODUCTS
from traceloupe.privacy.detectors.lexicon import Tag, get_word_tags
from traceloupe.privacy.detectors.segments import is_foreign_word
from traceloupe.privacy.text import EntitySpan, NormalizedText, slice_before

_AND = "&|and|und|et|e|y|og|och|és|en|i"
_UNAMBIGUOUS_FORMS = (
    r"[sS]\.[rp]\.[ol]\.|(?:j\.)?d\.o\.o\.|Sp\. ?z ?o\.o\.|S\.A\.(?:R\.L|S|U)\.|S\.p\.A\.|S\.A\. de C\.V\."
    r"|(?:Pvt|Pty|Pte|Co)\.?,? Ltd\b|GmbH & Co\. KG(?:aA)?\b|Sdn\.? Bhd\b|(?:ApS|Oyj|Kft|Zrt|Nyrt|Ltda|Tbk|KGaA)\b"
    r"|(?:&|and|und|et|e|y|og|och|i) (?:Sons?|Daughters|Söhne|Fils|Filhos|[Ff]igli|[Hh]ijos|Sønner|Associates|Asociados"
    r"|Partners|Co|Cie)\b"
)
# These are also abbreviations and ordinary words, so they need a name before them.
_AMBIGUOUS_FORMS = (
    r"[SNB]\.(?:[A-Z]\.){1,3}(?:[A-Z]\b)?|(?:s\.[pc]|d\.d|[ak]\.s|e\.[VG]|v\.o\.s|Sp\.[jk]|A\.Ş)\.|[AIK]/S\b"
    r"|(?:ASA?|HB|KB|OÜ|SNC|SCA|OHG|GbR|Bt|Ky|Group|Groep|Gruppe)\b"
)
_FORM = re.compile(rf" (?![a-z]{{4}})(?:(?P<sure>{_UNAMBIGUOUS_FORMS})|{_AMBIGUOUS_FORMS})")
"""No form starts with four lower-case letters, so the lookahead rejects most words at once."""
_NAME = r"[^\W\d_a-z][^\W\d_]*+(?>(?:['-][^\W\d_]++)*)"
_NAME_BEFORE = re.compile(
    rf"(?<![\w'-])(?:{_NAME}, (?={_NAME} (?:{_AND}) ))?{_NAME}"
    rf"(?: (?:(?:{_AND}|{'|'.join(sorted(PARTICLES))}) )?{_NAME}){{0,3}},?$"
)
_LAST_TWO = re.compile(rf", ({_NAME}) (?:and|&|und|og|y|e) ({_NAME})(?!\w| [A-Z])")
_FIRST = re.compile(rf"(?<![\w'-]){_NAME}$")
_NAME_THEN_COMMA = re.compile(r"\b[A-Z][a-z]+,? $")


def find_companies(text: NormalizedText) -> Iterator[EntitySpan]:
    plain = text.plain
    for form in _FORM.finditer(plain):
        name = _NAME_BEFORE.search(slice_before(plain, form.start(), 80))
        words = name[0].rstrip(",").split() if name else []
        # "Ask Acme ApS", "Ana and Acme ApS"
        while words and (words[0].lower() in FUNCTION_WORDS or words[0].islower() or _has_leading_person_name(words)):
            del words[0]
        if words[1:2] == ["en"] and is_foreign_word(words[0].lower()):
            del words[:2]  # "en" is a Dutch conjunction, but a preposition after a Spanish or French word.
        if name and words and _is_company_name(words, form):
            yield EntitySpan(form.start() - len(" ".join(words)) - name[0].endswith(","), form.end(), "company")
    for rest in _LAST_TWO.finditer(plain):
        first = _FIRST.search(slice_before(plain, rest.start(), 30))
        if first and _is_partnership(first[0], rest[1], rest[2]):
            start = rest.start() - len(first[0])
            preceding_name = _NAME_THEN_COMMA.search(slice_before(plain, start, 30))
            if not (preceding_name and _is_name(preceding_name[0].rstrip(", "))):
                yield EntitySpan(start, rest.end(), "company")


def _has_leading_person_name(words: list[str]) -> bool:
    return words[1:2] == ["and"] and bool(get_word_tags(words[0]) & Tag.FREQUENT_FIRST_NAME)


def _is_company_name(words: list[str], form: re.Match[str]) -> bool:
    """Return whether `words` and `form` name a company, unlike "Customers and Partners" or "Security Group"."""
    if form[0] == " AS" and get_word_tags(words[-1]) & Tag.WORD:
        return False  # SQL
    return any(map(_is_name, words)) or bool(form["sure"] and not re.match(f"(?:{_AND}) ", form["sure"]))


def _is_name(word: str) -> bool:
    tags = get_word_tags(word.rstrip(",").rpartition("-")[2])
    if word.lower() in PRODUCTS or word.isupper() or word.islower() or word.lower() in FUNCTION_WORDS:
        return False
    return bool(tags & Tag.FREQUENT_SURNAME) or not tags & (
        Tag.COMMON_WORD | Tag.SOFTWARE | Tag.OTHER_PROPER_NOUN | Tag.MAJOR_LOCATION
    )


def _is_partnership(*names: str) -> bool:
    """Return whether `names` are a partnership's surnames, rather than given names, cities or colours."""
    tags = [get_word_tags(name) for name in names]

    def count_tagged(tag: int) -> int:
        return sum(bool(name_tags & tag) for name_tags in tags)

    return (
        all(name_tags & Tag.SURNAME or not name_tags for name_tags in tags)
        and count_tagged(Tag.FREQUENT_SURNAME) >= 2
        and count_tagged(Tag.FREQUENT_FIRST_NAME) <= 1
        and count_tagged(Tag.MAJOR_LOCATION) <= 1
        and count_tagged(Tag.COMMON_WORD) <= 2
    )
