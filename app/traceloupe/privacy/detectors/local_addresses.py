"""Detects street addresses in the languages other than English, from their tables."""

import re
from collections.abc import Iterator
from functools import cache

from traceloupe.privacy.detectors.cue_search import Cue
from traceloupe.privacy.detectors.languages import Language, get_language
from traceloupe.privacy.detectors.segments import Segment
from traceloupe.privacy.detectors.spaced_names import WORD, classify_word
from traceloupe.privacy.text import EntitySpan, NormalizedText, slice_before

_NUMBER = r"[0-9]{1,8}(?:[-/][0-9]{1,5}){0,2}(?:\.?[ºª°]|[A-Za-z]|er|ème)?(?![\w%€]|[.,:][0-9])"
_PART = re.compile(
    rf"(?P<gap> , |\.?,? ?[#/–-] ?|\.?,?\n|\.?,? |[,.']|(?<=/))"
    rf"(?:(?P<number>{_NUMBER})|(?P<word>[sS]/[nN]|{WORD.pattern}[°º]?))"
)
_NUMBER_BEFORE = re.compile(
    r"(?<![\w.:/-])(?:(?:[sS]ố|n[º°]) ?)?[0-9]{1,5}[A-Za-z]?(?:[-/][0-9]{1,4}){0,2}(?: bis| ter)?,? $"
)
_NUMBER_AFTER = re.compile(rf"\.? ?{_NUMBER}")
_WORD_BEFORE = re.compile(rf"{WORD.pattern} $")
_NUMBERED_NAME_BEFORE = re.compile(rf"(?<![\w.:/-])[0-9]{{1,5}}(?:[-/][0-9]{{1,4}})?,? (?:{WORD.pattern} ){{1,3}}$")
_HOUSE_NUMBER = re.compile(r" (?<=[^\W\d_] |[.,] )[0-9]{1,4}[A-Za-z]?(?:/[0-9]{1,3})?(?=[ ,\n])")
_POSTCODE = re.compile(r"[ \n](?:[0-9]{5}(?:-?[0-9]{3}|-[0-9]{4})?(?![0-9])|[0-9]{4}(?:-[0-9]{3})?(?= [A-ZÀ-Ý]))")
_STREET_NAME_BEFORE = re.compile(r"(?<![\w-])[A-ZÀ-Ý][\w-]++\.?(?: (?:[a-z]{2,4} ){0,2}[A-ZÀ-Ý][\w-]++){0,3},?$")
_LABEL_GAP_WORD = re.compile(rf"[\s:,]{{1,4}}(?:{WORD.pattern}(?:'\w+)?|(?=[0-9]))")
_NUMBERED_STREET = re.compile(rf"[0-9](?<![\w.:/-].)[0-9/]{{0,8}}[A-Z]?((?: {WORD.pattern}){{2,4}})(?=, )")
_POSTCODE_AFTER_COPULA = re.compile(r" [0-9]{4,5} [A-ZÀ-Ý]")
_CASELESS_ADDRESS = re.compile(rf"(?:{WORD.pattern}|[0-9/-]++)[, ]{{0,2}}")
_MAX_PARTS = 24


def find_unspaced_addresses(plain: str, segment: Segment) -> Iterator[EntitySpan]:
    pattern = get_language(segment.language_code).get_pattern("address_pattern")
    for match in pattern.finditer(plain, segment.start, segment.end + 30) if pattern else ():
        yield EntitySpan(*match.span(), "address")


def find_spaced_addresses(text: NormalizedText, segment: Segment, cues: list[Cue]) -> Iterator[EntitySpan]:
    """Yield the addresses in `segment`. `cues` are those that start in it."""
    language = get_language(segment.language_code)
    starts = [*_find_starts_by_form(text, segment, language), *_find_numbered_streets(text, segment, language)]
    for cue in cues:
        if cue.role.endswith("street_words"):
            starts += _match_street_word(text.plain, cue)
        elif cue.role == "address":
            starts += _match_labelled_address(text.plain, cue)
    covered_end = 0
    for start, anchor_end, language in sorted(starts, key=lambda item: item[:2]):
        if anchor_end > covered_end:
            covered_end = _extend_right(text.plain, anchor_end, language)
            yield EntitySpan(start, covered_end, "address")


type Anchor = tuple[int, int, Language]


@cache
def _compile_suffix_pattern(code: str) -> re.Pattern[str] | None:
    suffixes = get_language(code).get_list("street_suffixes")
    return re.compile(rf"(?:{'|'.join(sorted(suffixes))})(?=[ .,0-9]|$)") if suffixes else None


def _find_starts_by_form(text: NormalizedText, segment: Segment, language: Language) -> Iterator[Anchor]:
    """Yield the streets that end in a suffix, as "Lindenweg 4" does, or that precede a postcode and a town."""
    plain, pattern = text.plain, _compile_suffix_pattern(language.code)
    for suffix in pattern.finditer(text.lower, segment.start, segment.end) if pattern else ():
        prefix = slice_before(plain, suffix.start(), 50)
        if language.script != "Latin":
            name = _NUMBERED_NAME_BEFORE.search(prefix)
            if name and all(classify_word(word, language.code) != "stop" for word in WORD.findall(name[0])):
                yield suffix.start() - len(name[0]), suffix.end(), language
        elif number := _NUMBER_AFTER.match(plain, suffix.end()):
            word = _WORD_BEFORE.search(prefix + plain[suffix.start() : suffix.end()] + " ")
            start = suffix.end() + 1 - len(word[0]) if word else suffix.start()
            if start == suffix.start() and (name := _WORD_BEFORE.search(prefix)):
                if name[0][0].isupper() and classify_word(name[0][:-1], language.code) != "stop":
                    yield start - len(name[0]), number.end(), language
            elif word and classify_word(word[0][:-1], language.code) != "stop" and not _is_ordinary(word[0], language):
                yield start, number.end(), language
    for number in _HOUSE_NUMBER.finditer(plain, segment.start, segment.end + 1):
        postcode = _POSTCODE.search(plain, number.end(), number.end() + 80)
        street = postcode and _STREET_NAME_BEFORE.search(slice_before(plain, number.start(), 60))
        if postcode and street and (end := _extend_right(plain, number.end(), language)) >= postcode.end():
            rest = plain[number.end() : end]
            if rest != rest.lower() and ("," in rest or "\n" in rest):
                yield number.start() - len(_remove_sentence_start(street[0], language)), number.end(), language


def _remove_sentence_start(street: str, language: Language) -> str:
    """Return `street` without the words before a lower-case one that is no particle, as in "Envoyez au Pré Vert"."""
    words = street.split(" ")
    breaks = (
        index for index, word in enumerate(words, 1) if word.islower() and word not in language.get_list("particles")
    )
    return " ".join(words[max(breaks, default=0) :])


def _is_ordinary(word: str, language: Language) -> bool:
    """Return whether `word` only happens to end like a street, as "Catering" and "Arbeitsplatz" do."""
    return word.strip().lower().endswith(tuple(language.get_list("non_street_suffixes")))


def _find_numbered_streets(text: NormalizedText, segment: Segment, language: Language) -> Iterator[Anchor]:
    """Yield the streets without a street word that a district or a town follows, as in "12 Lê Lợi, Quận 1"."""
    for street in _NUMBERED_STREET.finditer(text.plain, segment.start, segment.end):
        if street[1].istitle():
            parts = text.lower[street.end() : _extend_right(text.plain, street.end(), language)].split(", ")[1:]
            if any(
                part in language.get_list("locations")
                or re.split("[ .]", part)[0] in language.get_list("address_words")
                for part in parts
            ):
                yield *street.span(), language


def _match_street_word(plain: str, cue: Cue) -> Iterator[Anchor]:
    """Yield the street that starts with `cue`, if a house number precedes or follows its name."""
    language, is_ambiguous = cue.language, cue.role != "street_words"
    number_before = _NUMBER_BEFORE.search(slice_before(plain, cue.start, 24))
    offset = end = cue.end
    name_count = 0
    while name_count < 7 and (part := _PART.match(plain, offset)):
        word = part["word"]
        if word is None:
            has_name = name_count or (not is_ambiguous and (not plain[cue.start].islower() or number_before))
            if has_name and not (number_before and name_count):
                yield cue.start - len(number_before[0] if number_before else ""), part.end(), language
                return
            break
        if (
            offset > cue.end
            and part["gap"] not in (" ", "'")
            and word.lower() not in language.get_list("address_words")
        ):
            break
        offset = part.end()
        if word.lower() in language.get_list("particles") or word.lower() in language.get_list("address_words"):
            continue
        word_class = classify_word(word, language.code)
        if word[0].islower() and (
            is_ambiguous
            or word_class == "stop"
            or name_count > 1
            or (plain[end - 1 : end] and name_count and not plain[cue.end : end].islower())
        ):
            break
        end, name_count = offset, name_count + 1
    if number_before and name_count:
        yield cue.start - len(number_before[0]), end, language


def _match_labelled_address(plain: str, cue: Cue) -> Iterator[Anchor]:
    """Yield the capitalized words and numbers that follow an address label, if they include both."""
    language, offset = cue.language, cue.end
    for _ in range(5):
        if not (part := _LABEL_GAP_WORD.match(plain, offset)):
            return
        word = part[0].lstrip(" :,\n\r\t")
        if word.lower() not in language.get_list("copulas") or word[0].isupper():
            if not word[:1].islower():
                break
            if classify_word(word, language.code) != "stop":
                return
        offset = part.end()
    else:
        return
    start = part.end() - len(word)
    if language.script == "Latin":
        end = _extend_right(plain, start - 1, language, is_street_name=True)
    else:
        end = _extend_to_function_word(plain, start, language)
    value = plain[start:end]
    if re.search(r"(?<![0-9])[0-9]{1,3}(?![0-9])|^[0-9]{4} ", value) and re.search(
        r"[^\W\d_]{3}|[\u0900-\u0963]", value
    ):
        yield start, end, language


def _extend_to_function_word(plain: str, start: int, language: Language) -> int:
    """Return the end of the comma-separated words at `start`, in a script where no capital marks a place name."""
    offset = end = start
    while offset - start < 120 and (part := _CASELESS_ADDRESS.match(plain, offset)):
        word = part[0].rstrip(", ")
        is_function_word = word[0] > "9" and len(word) > 1 and classify_word(word, language.code) == "stop"
        if is_function_word and not plain.startswith(", ", offset - 2) and not plain.startswith("-", part.end()):
            break
        end, offset = offset + len(word), part.end()
    return end if "," in plain[start:end] else start


def _extend_right(plain: str, end: int, language: Language, is_street_name: bool = False) -> int:
    """Return `end` moved right over the unit, district, postcode and town."""
    address_words, particles = language.get_list("address_words"), language.get_list("particles")
    offset, previous = end, ""
    for _ in range(_MAX_PARTS):
        if not (part := _PART.match(plain, offset)):
            break
        gap, word = part["gap"], part["word"]
        is_after_label = previous in address_words
        if gap[:1] == "." and len(gap) > 1 and "," not in gap and not (is_after_label and len(previous) < 6):
            break
        if plain.startswith(":", part.end()) and (word or "").lower() not in address_words:
            break
        offset = part.end()
        if word is None:
            following = _PART.match(plain, offset)
            unit = following and following["gap"] == " " and following["word"]
            is_quantity = unit and unit[0].islower() and classify_word(unit, language.code) not in ("stop", "unknown")
            if (
                is_quantity
                and unit not in address_words
                and not is_after_label
                and not is_street_name
                and len(part["number"]) < 4
            ):
                break
            end, previous, is_street_name = offset, part["number"], is_street_name and not previous
            continue
        lower = word.lower()
        if lower in address_words:
            if word[0].isupper() or lower == "s/n" or previous[-1:] in ("º", "ª", "°"):
                end = offset
        elif lower in language.get_list("copulas") and _POSTCODE_AFTER_COPULA.match(plain, offset):
            pass
        elif not (lower in particles and word[0].islower()):
            if not (is_street_name and word[0].isupper()) and not _is_locality_word(word, gap, previous, language):
                break
            end = offset
        previous = lower
    return end


def _is_locality_word(word: str, gap: str, previous: str, language: Language) -> bool:
    word_class, address_words = classify_word(word, language.code), language.get_list("address_words")
    is_after_postcode = len(previous) > 3 and previous[0].isdigit() and gap == " "
    is_proper_noun = word.istitle() and (is_after_postcode or not (language.capitalizes_nouns or "\n" in gap))
    if word[0].islower() or (word_class == "stop" and not word.isupper() and not is_proper_noun):
        return False
    if word[0].isupper():
        is_ordinary = word_class == "word" and (
            "\n" in gap or (language.capitalizes_nouns and previous not in address_words)
        )
        return is_after_postcode or not is_ordinary
    return "," in gap or word_class != "word" or previous in address_words
