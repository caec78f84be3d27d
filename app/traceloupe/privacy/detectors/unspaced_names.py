"""Detects names in Chinese, Japanese and Korean, where no space or capital delimits one.

A candidate is a surname and a given name. It is accepted if the text is more probable with that name than as any
sequence of ordinary words. All costs are -log10 of a unigram probability.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from traceloupe.privacy.detectors.cue_search import STRONG, Cue, get_strength
from traceloupe.privacy.detectors.languages import get_language
from traceloupe.privacy.detectors.segments import Segment
from traceloupe.privacy.text import EntitySpan

_CUE_BONUSES = (0.0, 2.0, 4.5)
"""By the cue's strength."""
_UNLISTED_CHARACTER_COST, _UNLISTED_NAME_CHARACTER_COST = 7.0, 5.0
_NAME_CHARACTER = re.compile("[一-鿿々가-힣]")
_LABELLED_NAME = re.compile(r"(?:(?<=:)|(?<=: ))[一-鿿々가-힣]{2,4}+(?![^\W\d_])")
_CONTEXT_LENGTH = 2


class _NameModel:
    def __init__(self, code: str) -> None:
        self.language = language = get_language(code)
        self.words, self.surnames, self.first_names, self.characters = map(
            language.get_generated_list, ("words", "surnames", "first_names", "given_name_characters")
        )
        self.surname_lengths: dict[str, set[int]] = {}
        for surname in self.surnames:
            self.surname_lengths.setdefault(surname[0], set()).add(len(surname))
        self.suffixes = tuple(language.get_list("name_suffixes"))
        self.compute_word_cost = lru_cache(maxsize=50_000)(self._compute_word_cost)

    def _compute_word_cost(self, text: str) -> float:
        """Return the cost of the most probable segmentation of `text` into ordinary words."""
        if not text:
            return 0.0
        best = self.words.get(text[0], _UNLISTED_CHARACTER_COST) + self.compute_word_cost(text[1:])
        for length in range(2, min(len(text), 4) + 1):
            if cost := self.words.get(text[:length]):
                best = min(best, cost + self.compute_word_cost(text[length:]))
        return best

    def iter_given_names(self, text: str, start: int, has_cue: bool) -> Iterator[tuple[int, float]]:
        """Yield the end offset and the cost of each given name that could be at `start`."""
        character_cost = 0.0
        for end, length_cost in enumerate(self.language.given_name_costs, start + 1):
            if end > len(text):
                return
            if listed_cost := self.first_names.get(text[start:end]):
                yield end, listed_cost
            cost = self.characters.get(text[end - 1])
            if cost is None and has_cue and _NAME_CHARACTER.match(text, end - 1):
                cost = _UNLISTED_NAME_CHARACTER_COST
            character_cost += cost or 99
            if character_cost < 99:
                yield end, character_cost + length_cost

    def is_name_end(self, text: str, end: int) -> bool:
        """Return whether a name can end at `end`: where words have spaces, only a particle may adjoin it."""
        return not self.suffixes or not _NAME_CHARACTER.match(text, end) or text.startswith(self.suffixes, end)

    def match_name(self, text: str, start: int, cue: Cue | None, cues_by_end: dict[int, Cue]) -> int | None:
        """Return the end offset of the most probable name at `start`, or None if ordinary words are more probable."""
        best_end, best_gain = None, 0.0
        for end, cost in self._iter_candidates(text, start, cue, cues_by_end):
            bonus = _CUE_BONUSES[max(get_strength(cue), get_strength(cues_by_end.get(end)))]
            cost += self.language.name_cost - bonus
            if cost >= self.compute_word_cost(text[start:end]) or not self.is_name_end(text, end):
                continue
            # All candidates share one window, so that their gains are comparable.
            left, right = "" if cue else text[max(0, start - _CONTEXT_LENGTH) : start], text[end : start + 8]
            cost += self.compute_word_cost(left) + self.compute_word_cost(right)
            gain = self.compute_word_cost(left + text[start : start + 8]) - cost
            if gain > best_gain:
                best_end, best_gain = end, gain
        return best_end

    def _iter_candidates(
        self, text: str, start: int, cue: Cue | None, cues_by_end: dict[int, Cue]
    ) -> Iterator[tuple[int, float]]:
        for length in self.surname_lengths[text[start]]:
            end = start + length
            if end > len(text) or (surname_cost := self.surnames.get(text[start:end])) is None:
                continue
            following = cues_by_end.get(end)
            if following and following.role == "honorific":
                if text[start : following.end] not in self.words and (
                    self.language.script != "Hangul" or end < following.start
                ):
                    yield end, surname_cost
            elif (cue and cue.role == "title") or (length > 1 and (cue or following or surname_cost < 3)):
                yield end, surname_cost
            has_space = text.startswith(" ", end) and self.language.script == "Kana"
            has_cue = get_strength(cue) == STRONG or end + 1 in cues_by_end or end + 2 in cues_by_end
            for name_end, cost in self.iter_given_names(text, end + has_space, has_cue):
                yield name_end, surname_cost + cost + has_space * (_UNLISTED_CHARACTER_COST - 1)


@cache
def _get_model(code: str) -> _NameModel:
    return _NameModel(code)


def find_unspaced_names(
    plain: str, segment: Segment, cues_by_start: dict[int, Cue], cues_by_end: dict[int, Cue]
) -> Iterator[EntitySpan]:
    model = _get_model(segment.language_code)
    covered_end = 0
    for start in range(segment.start, segment.end):
        if plain[start] not in model.surname_lengths or start < covered_end:
            continue
        cue = cues_by_start.get(start)
        if model.suffixes and start > segment.start and not cue and plain[start - 1].isalpha():
            continue
        if end := model.match_name(plain, start, cue, cues_by_end):
            covered_end = end
            yield EntitySpan(start, end, "person")
    for match in _LABELLED_NAME.finditer(plain, segment.start, segment.end):
        cue = cues_by_start.get(match.start())
        if cue and cue.role == "person" and model.compute_word_cost(match[0]) > 4.5 * len(match[0]):
            yield EntitySpan(*match.span(), "person")  # Its surname need not be listed.
    if pattern := model.language.get_pattern("transliterated_name_pattern"):
        for match in pattern.finditer(plain, segment.start, segment.end):
            strength = max(get_strength(cues_by_start.get(match.start())), get_strength(cues_by_end.get(match.end())))
            if strength == STRONG and model.words.get(match[0], 9) > 5:
                yield EntitySpan(*match.span(), "person")


def is_unspaced_name(value: str, code: str) -> bool:
    """Return whether the whole of `value`, from a field that may name a person, is a name in the language `code`."""
    model = _get_model(code)
    cue = Cue(0, 0, "name_if_listed", model.language)
    return value[0] in model.surname_lengths and model.match_name(value, 0, cue, {}) == len(value)
