"""Finds the cue phrases of the language tables in a text."""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from traceloupe.privacy.detectors.languages import Language, get_language
from traceloupe.privacy.normalization import strip_accents
from traceloupe.privacy.phrase_index import PhraseIndex
from traceloupe.privacy.text import NormalizedText

_SECONDARY_ROLES = ("other", "question_phone", "question_person", "question_address")
"""In English, these matter only beside another cue or in a question, and are frequent."""
_NAME_GAP = re.compile(r"""[\s,，、!:="'*「]{0,6}""")
_COPULA = re.compile(r"([^\W\d_]{1,8}) ")
WEAK, STRONG = 1, 2


class Cue(NamedTuple):
    start: int
    end: int
    role: str
    """A key of a table's `cues`, or of its street words.

    The label of a value is `dob`, `birth_year`, `secret`, `card_ending`, `card_brand`, `security_code`, `id`,
    `account`, `phone`, `address`, `company`, `person`, `name_if_listed` (a person or a thing) or `other` (a number that
    stays). With `_after`, the label follows the value. A `title` or an `introduction` precedes a name, an `honorific`
    follows one, and a `greeting` may precede one. A role with `question_` counts only in a question.
    """
    language: Language


def find_cues(text: NormalizedText, codes: Iterable[str], *, is_exhaustive: bool = False) -> list[Cue]:
    """Return the cues of English and of the languages `codes`, in order, without those inside a longer cue."""
    cues: list[Cue] = []
    for code in (*codes, "en"):
        _append_cues(cues, simplify_text(text) if code == "zh" else text, code, is_secondary=False)
    if cues or is_exhaustive:
        _append_cues(cues, text, "en", is_secondary=True)
    if len(cues) < 2:
        return cues
    outermost: list[Cue] = []
    for cue in sorted(cues, key=lambda cue: (cue.start, -cue.end)):
        if not outermost or cue.end > outermost[-1].end or cue[:2] == outermost[-1][:2]:
            outermost.append(cue)
    return outermost


def _append_cues(cues: list[Cue], text: NormalizedText, code: str, is_secondary: bool) -> None:
    index, language = _build_index(code, is_secondary)
    for start, end, roles in index.find_spans(text):
        cues += [Cue(start, end, role, language) for role in roles.split()]


@cache
def _build_index(code: str, is_secondary: bool) -> tuple[PhraseIndex, Language]:
    language = get_language(code)
    roles_by_phrase: dict[str, dict[str, None]] = {}
    for role, phrase in language.iter_cues():
        if is_secondary == (code == "en" and role in _SECONDARY_ROLES):
            # People omit accents, but a short word without them is often another word.
            spellings = {phrase, strip_accents(phrase) if len(phrase) > 5 else phrase}
            for variant in {spelling.replace(" ", joiner) for spelling in spellings for joiner in (" ", "_", "-", "")}:
                roles_by_phrase.setdefault(variant, {})[role] = None
    index = PhraseIndex()
    for phrase, roles in roles_by_phrase.items():
        index.add_phrase(phrase, " ".join(roles))
    return index, language


def simplify_text(text: NormalizedText) -> NormalizedText:
    """Return `text` with Simplified Chinese characters for Traditional ones."""
    return text.translate_characters(_load_simplified_characters())


@cache
def _load_simplified_characters() -> dict[int, str]:
    return {ord(pair[0]): pair[1] for pair in get_language("zh").get_generated_list("variants")}


def locate_name_cues(text: NormalizedText, cues: list[Cue]) -> tuple[dict[int, Cue], dict[int, Cue]]:
    """Return the strongest cue by the offset at which a name would start, and by that at which one would end."""
    by_start: dict[int, Cue] = {}
    by_end: dict[int, Cue] = {}
    plain = text.plain
    for cue in cues:
        if cue.role in ("honorific", "greeting_after"):
            by_end[cue.start - (plain[cue.start - 1 : cue.start] == " ")] = cue
        elif cue.role in ("title", "introduction", "greeting", "person", "name_if_listed", "company"):
            gap = _NAME_GAP.match(plain, cue.end)
            assert gap  # the pattern also matches nothing
            offset = gap.end()
            if cue.role == "title" and gap[0].strip():
                cue = cue._replace(role="greeting")
            elif cue.role in ("person", "name_if_listed", "company"):
                offset = _skip_copula(text.lower, offset, cue.language)
                if offset == gap.end() and ":" not in gap[0] and cue.role != "company":
                    cue = cue._replace(role="greeting")
                elif cue.role == "name_if_listed" and not cue.language.is_spaced and '"' not in gap[0]:
                    cue = cue._replace(role="person")
            if offset not in by_start or get_strength(cue) > get_strength(by_start[offset]):
                by_start[offset] = cue
    return by_start, by_end


def _skip_copula(lower: str, offset: int, language: Language) -> int:
    copulas = language.get_list("copulas")
    if not language.is_spaced:
        return offset + 1 + lower.startswith(" ", offset + 1) if lower[offset : offset + 1] in copulas else offset
    word = _COPULA.match(lower, offset)
    return word.end() if word and word[1] in copulas else offset


def get_strength(cue: Cue | None) -> int:
    """Return how surely a name adjoins `cue`: 0, `WEAK` or `STRONG`."""
    if cue is None or cue.role == "company":
        return 0
    return WEAK if cue.role in ("greeting", "greeting_after", "name_if_listed") else STRONG
