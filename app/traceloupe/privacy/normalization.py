"""Rewrites the variant encodings of a character to one form, and maps offsets back to the input."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable
from functools import cache, cached_property

UNSPACED = "\u0e00-\u0eff\u1100-\u11ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
"""Character ranges of the scripts in which a word can adjoin the next: Thai, Lao, Chinese, Japanese and Korean."""
INDIC = "\u0900-\u0963\u0970-\u0d7f"
"""Character ranges of the Indic scripts, whose vowel signs do not match `\\w`."""

_MARKS = "\u0300-\u036f\u3099\u309a\uff9e\uff9f"
_INVISIBLE = "\xad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff"
_STANDALONE = f"{_INVISIBLE}\u0958-\u095f\uff66-\uff9d"
_NEEDS_COMPOSITION = re.compile(f"[{_MARKS}{_STANDALONE}\u1100-\u1112]")
_COMPOSABLE = re.compile(rf"[^\W\d_][{_MARKS}]{{1,4}}|[\u1100-\u1112][\u1161-\u1175][\u11a8-\u11c2]?|[{_STANDALONE}]")
_INVISIBLE_CHARACTER = re.compile(f"[{_INVISIBLE}]")
_DASHES = "\u2012-\u2015\u2043\u2212\ufe58\ufe63"
_DASH_IN_NUMBER = re.compile(f"[{_DASHES}\u30fc](?:(?<=[0-9].)(?=[0-9A-Z\r\n])|(?<=[A-Z].)(?=[0-9]))")
WRAPPED_NUMBER = re.compile(r"-(?<=[0-9]-) ?\r?\n[ \t]{0,8}(?=[0-9])")
"""A hyphen inside a number, with the line break that follows it."""

_DIGIT_ZEROS = (0x660, 0x6F0, 0x966, 0x9E6, 0xE50)
_LOOKALIKES = {
    **dict.fromkeys("\xa0\u2002\u2003\u2007\u2009\u200a\u202f\u3000", " "),
    "\u2010": "-",
    "\u2011": "-",
    "’": "'",
    "İ": "I",
    # The full-width comma stays: it ends a URL or a number, as an ASCII comma need not.
    **{chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F) if chr(code) not in "，＂＼"},
    **{chr(zero + digit): str(digit) for zero in _DIGIT_ZEROS for digit in range(10)},
}
_LOOKALIKE = re.compile(f"[{''.join(_LOOKALIKES)}]")
_ACCENTED = re.compile("[\xdf-\u024f\u0370-\u03ff\u1e00-\u1eff]")
_UNDECOMPOSABLE = {"đ": "d", "ı": "i", "ł": "l", "ø": "o", "æ": "ae", "œ": "oe", "ß": "ss", "ς": "σ"}
_FOLDABLE = re.compile(
    rf"[ßæœ]|(?<=[{UNSPACED}])[\s・·]++(?=[{UNSPACED}])|[\s_{_DASHES}-]{{2,}}+|[\t\r\n_{_DASHES}-]",
)


class Substitution:
    """The result of `pattern.sub(replace, source)`, with a mapping of its offsets to those of `source`."""

    def __init__(self, pattern: re.Pattern[str], replace: Callable[[re.Match[str]], str], source: str) -> None:
        self._pattern, self._replace, self._source = pattern, replace, source
        self.text = pattern.sub(replace, source)

    def to_source_offset(self, offset: int) -> int:
        replacement_ends, shifts = self._shifts
        return offset + shifts[bisect_right(replacement_ends, offset)]

    @cached_property
    def _shifts(self) -> tuple[list[int], list[int]]:
        replacement_ends, shifts = [], [0]
        for match in self._pattern.finditer(self._source):
            if shift := len(match[0]) - len(self._replace(match)):
                shifts.append(shifts[-1] + shift)
                replacement_ends.append(match.end() - shifts[-1])
        return replacement_ends, shifts


def compose_characters(text: str) -> Substitution | None:
    """Compose accents, Hangul and half-width kana, and remove invisible characters. Return None if `text` has none."""
    return Substitution(_COMPOSABLE, _compose_match, text) if _NEEDS_COMPOSITION.search(text) else None


def _compose_match(match: re.Match[str]) -> str:
    return "" if _INVISIBLE_CHARACTER.match(match[0]) else unicodedata.normalize("NFKC", match[0])


def replace_lookalikes(text: str) -> str:
    """Return `text`, at the same length, with ASCII for full-width forms, native digits and the dashes in numbers."""
    return _DASH_IN_NUMBER.sub("-", _LOOKALIKE.sub(lambda match: _LOOKALIKES[match[0]], text))


def strip_accents(lower: str) -> str:
    """Return the composed, lower-case text `lower` without Latin and Greek accents, at the same length."""
    return lower if lower.isascii() else _ACCENTED.sub(lambda match: _get_base_letter(match[0]), lower)


@cache
def _get_base_letter(letter: str) -> str:
    base = _UNDECOMPOSABLE.get(letter) or unicodedata.normalize("NFD", letter)[0]
    return base if len(base) == 1 else letter


def fold_spelling(lower: str) -> Substitution:
    """Strip the accents of `lower`, expand its ligatures, and replace each run of separators with one space."""
    return Substitution(_FOLDABLE, _fold_match, strip_accents(lower))


def _fold_match(match: re.Match[str]) -> str:
    if match[0] in _UNDECOMPOSABLE:
        return _UNDECOMPOSABLE[match[0]]
    surrounding = match.string[match.start() - 1 : match.start()] + match.string[match.end() : match.end() + 1]
    return "" if re.fullmatch(f"[{UNSPACED}]{{2}}", surrounding) else " "
