"""Detects street addresses: finds an unambiguous anchor, then extends it over adjacent numbers and place names."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile

from traceloupe.privacy.detectors import cues
from traceloupe.privacy.detectors.cues import (
    AMBIGUOUS_STREET_WORDS,
    FUNCTION_WORDS,
    PARTICLES,
    STREET_WORDS,
    UNIT_WORDS,
)
from traceloupe.privacy.detectors.lexicon import Tag, get_word_tags
from traceloupe.privacy.text import EntitySpan, NormalizedText, build_word_set, slice_before

Span = tuple[int, int]

_WORD = r"[^\W\d_][^\W\d_]*+(?>(?:['-][^\W\d_]++)*)"
_NUMBER = r"\d{1,5}+[A-Za-z]?(?:[-/]\d{1,4}+)?(?![\w%]|[.,:/-]\d)"
_ADDRESS_PART = re.compile(
    r"(?P<gap> / (?=[A-Z]{2}\b)|[\s,]{0,8}+)"
    rf"(?P<word>\(?#?(?:(?:[A-Z]{{1,2}}-)?\d[\w-]*+(?:/\d{{1,4}}\b(?!/))?|S/N|{_WORD}\d*+\w*+(?:-\d{{6}}\b)?)\)?)(?P<dot>\.?)"
)
_NUMBER_AND_NAME = re.compile(
    rf"(?<![\w$€£.:#-])(?:\d{{1,4}}/)?\d{{1,6}}[A-Za-z]?,? ((?:(?:{_WORD}\.?|\d+(?:st|nd|rd|th)) ){{1,4}})$"
)
_NAME_AND_NUMBER = re.compile(rf"\.? ((?:{_WORD}\.?,? ){{1,5}}){_NUMBER}")
_NEXT_NUMBER = re.compile(rf"\.? ?#?{_NUMBER}")
_NEXT_WORD = re.compile(rf"\.? ({_WORD})")
_LAST_WORDS = re.compile(rf"(?<![\w.'-])(?:(\d{{1,6}}) )?((?:{_WORD}\.? ){{1,3}})$")
_LAST_PART = re.compile(r"(?<![^\s\"(])([\w'/-]+)(\.?),? $")
_NUMBER_AFTER_WORD = re.compile(rf" (?=\d)(?<=[^\W\d_][^\W\d_] |[^\W\d_]\. ){_NUMBER}")
_NUMBER_THEN_NAME = re.compile(rf" (?=\d)(?<= at | to | is |ss: )\d{{2,5}} (?:[A-Z][a-z] ({_WORD})|(?=[A-Z])({_WORD}))")
_NUMBERED_STREET = re.compile(
    rf" (?=\d)(?<= at | to |rom |ide )(?!(?:19|20)\d\d )(\d{{2,5}} (?=[A-Z])({_WORD}) (?=[A-Z]){_WORD})"
)
_STREET_NAME = r"(?:(?:\d{1,5}|[^\W\d_a-z][\w'-]*+\.?) ){0,4}(?:\d{1,5}|[^\W\d_a-z][\w'-]*+)"
_CROSSING = re.compile(rf"(?:the )?(?:corner|junction|intersection) of ({_STREET_NAME}\.? (?:and|&) {_STREET_NAME})")
_CROSSING_WORDS = build_word_set("corner junction intersection")
_POSTCODE_FOLLOWS = re.compile(r",?\s{1,3}\d{4,6}(?![\w%]|[.,:/-]\d| [a-z]+s\b)")
_ZIP = re.compile(r"(?:zip|postal|post) ?(?:code)?(?: is| of|,)? (\d{5}(?:-\d{4})?)\b")
_POSTAL = re.compile(
    r"(?:p\.? ?o\.? ?box|post ?(?:office )?box|postfach|postboks) #?\d+"
    r"|(?:psc|unit|cmr) \d+,? box \d+|(?:(?:uss|usns|usnv|uscgc) \S+\s+)?[adf]po,? a[aep] \d{5}"
)
_POSTCODE = re.compile(
    r"[A-Z](?<!\w[A-Z])(?:[A-Z]?\d[A-Z\d]? \d[ABD-HJLNP-UW-Z]{2}|\d[A-Z] \d[A-Z]\d"
    r"|(?<=[a-z], [A-Z])[A-Z] \d{5}(?:-\d{4})?)\b"
)
_TOWN_LINE = re.compile(
    rf"[,\n] ?(?:(?:\d{{4,5}}(?:-\d{{3}})?|\d\d-\d{{3}}|\d{{3}} \d\d|\d{{8}}|\d{{4}} ?[A-Z]{{2}}),?\s({_WORD})"
    rf"|({_WORD}),?[ -]\d{{5,6}}(?![\w%-]|[.,:/]\d))"
)
_STREET_LINE = re.compile(
    rf"(?<![\w'./-])(?:(?:[^\W\d_a-z][\w'-]*+\.?|{'|'.join(sorted(PARTICLES))}),? ){{1,5}}"
    rf"{_NUMBER}(?:,?\s[^\W\d_a-z][\w'-]*+){{0,3}}$"
)
_HOUSE_LABEL = re.compile(r"(?:H|D|Plot|House|Door)\.? ?No\.? ?\d{1,5}\b")
_DOT_INSIDE = re.compile(r"\.(?:,|\s{1,3}(?:#|[A-Z]-\d{4}|(?i:apt|suite|unit)\b|[NSEW]{1,2}\b))")
_TOWN_FOLLOWS = re.compile(r"\.?[,\n] ?(?:\d{4,5}|\d{2,5}-\d{3}|\d{3} \d\d|\d{4} ?[A-Z]{2},?)\s[^\W\d_a-z]")
_QUANTITY_SUFFIX = re.compile(r"(?<=\d[Bb])|(?<=\b(?:19|20)\d\d)| (?:[a-z]+s|[ap]m|min)\b")
"""Matches after a name and a number that denote a model, a year or an amount."""
_PREPOSITION = re.compile(r"\b(?:at|to|from|outside|on) $")
_CUE = re.compile(r"address|\b(?:liv(?:e|es|ed|ing)|resid\w+|located|ship\w*|deliver\w*|mail\w*|moved|moving)\b")
_RESIDENCE_WORDS = build_word_set("live lives lived living address")
_ZIP_WORDS = build_word_set("zip zipcode postal postcode")
_RESIDENCE = r"(?:liv(?:e|es|ed|ing) (?:at|on)|address is) "
_RESIDENCE_CUE = re.compile(rf"{_RESIDENCE}$")
_RESIDENCE_NUMBER = re.compile(rf"{_RESIDENCE}(\d{{1,6}}[a-z]?,? ({_WORD}) ({_WORD}))")
_POSTAL_WORDS = build_word_set("box pobox postbox postfach postboks apo fpo dpo")
_RARE_STREET_WORDS = cues.RARE_STREET_WORDS | {
    word + "s" for word in cues.RARE_STREET_WORDS | AMBIGUOUS_STREET_WORDS | STREET_WORDS
}
_ANCHORS = STREET_WORDS | _RARE_STREET_WORDS | AMBIGUOUS_STREET_WORDS | cues.STREET_PREFIXES | UNIT_WORDS
_UNAMBIGUOUS_PREFIXES = build_word_set(
    "rue avenida calle rua ulica jalan jl strada aleea bulevardul viale travessa chemin drumul intrarea soseaua"
)
"""The name after one of these prefixes is a street, even without a house number."""
_CONNECTORS = PARTICLES | {"upon", "pod", "am", "im", "nad", "na", "sur", "en", "los", "las"}
_LOCATION_PREFIXES = build_word_set("united states kingdom new south north east west bad")
_NUMBER_AT_END = re.compile(r"\d,? $")
_NUMBER_THEN_LINE_BREAK = re.compile(r"\d\.?,?(\s*\n[\s>]*)$")
_WORD_THEN_LINE_BREAK = re.compile(r"[^\W\d_],?\n$")
_LINE_MARGIN = re.compile(r"[^\w\s\"]{1,4} ")
_DECIMAL_PART = re.compile(r"[.,]\d")
_NUMERIC_PART = re.compile(r"#?\d|[A-Z]{1,2}-\d")
_MAX_ADDRESS_PARTS = 16


def find_addresses(text: NormalizedText) -> Iterator[EntitySpan]:
    covered_end = 0
    for start, end in sorted(_find_anchor_spans(text)):
        if end > covered_end:
            start, covered_end = _extend_left(text.plain, start), _extend_right(text.plain, end)
            yield EntitySpan(start, covered_end, "address")


def _find_anchor_spans(text: NormalizedText) -> Iterator[Span]:
    plain = text.plain
    anchors = _ANCHORS & text.tokens
    for start, word in text.locate_tokens(anchors) if anchors else ():
        end = start + len(word)
        if plain[start - 1 : start] not in ("_", "-", "'") and (
            anchor_span := _match_street_word(plain, start, end, word)
        ):
            yield anchor_span
    if not _CROSSING_WORDS.isdisjoint(text.tokens):
        for match in _CROSSING.finditer(plain):
            if any(word.lower().rstrip(".") in _ANCHORS or _is_proper_noun(word) for word in match[1].split()):
                yield match.span()
    if text.has_digits:
        yield from _find_house_number_spans(text)
        yield from _find_postcode_spans(text)


def _find_house_number_spans(text: NormalizedText) -> Iterator[Span]:
    plain = text.plain
    for match in _NUMBER_AFTER_WORD.finditer(plain):
        if anchor_span := _match_street_before_number(text, match):
            yield anchor_span
    for match in _NUMBER_THEN_NAME.finditer(plain):
        if _is_non_dictionary_word(match[1] or match[2]) and _CUE.search(slice_before(text.lower, match.start(), 25)):
            yield match.start() + 1, match.end()
    for match in _NUMBERED_STREET.finditer(plain):
        if _is_proper_noun(match[2]):
            yield match.span(1)
    if not _RESIDENCE_WORDS.isdisjoint(text.tokens):
        for match in _RESIDENCE_NUMBER.finditer(text.lower):
            if match[3] in _ANCHORS and _is_street_name(match[2].split()):
                yield match.span(1)
    if "no" in text.tokens:
        yield from (match.span() for match in _HOUSE_LABEL.finditer(plain))


def _find_postcode_spans(text: NormalizedText) -> Iterator[Span]:
    plain = text.plain
    if not _ZIP_WORDS.isdisjoint(text.tokens):
        yield from (match.span(1) for match in _ZIP.finditer(text.lower))
    if not _POSTAL_WORDS.isdisjoint(text.tokens):
        yield from (match.span() for match in _POSTAL.finditer(text.lower))
    for match in _TOWN_LINE.finditer(plain):
        town = match[1] or match[2]
        if town[0].isupper() and (_is_non_dictionary_word(town) or get_word_tags(town) & Tag.LOCATION):
            street = _STREET_LINE.search(slice_before(plain, match.start(), 80))
            names = street[0].replace(",", "").split() if street else []
            if street and any(map(_is_non_dictionary_word, names)):
                yield match.start() - len(street[0]) + _measure_leading_function_words(names), match.end()
    for match in _POSTCODE.finditer(plain):
        if not match[0].startswith(("ID ", "NO ", "PO ")):
            yield match.span()


def _measure_leading_function_words(names: list[str]) -> int:
    """Return the length in characters of the function words that start `names`, as in "Is Hafenring 4"."""
    return sum(len(word) + 1 for word in takewhile(lambda word: word.lower() in FUNCTION_WORDS, names))


def _match_street_word(plain: str, start: int, end: int, word: str) -> Span | None:
    """Return the span anchored on the street or unit `word`, as in "12 Harbour Road", "Rue Haute 4" or "Apt 3"."""
    is_capitalized = plain[start].isupper()
    prefix = slice_before(plain, start, 60)
    if word in _RARE_STREET_WORDS and is_capitalized and (match := _NUMBER_AND_NAME.search(prefix)):
        name = match[1].split()
        if len(name) < 3 and _is_street_name(name, needs_capitals=True) and all(map(_is_proper_noun, name)):
            return start - len(match[0]), end
    if word in STREET_WORDS or word in AMBIGUOUS_STREET_WORDS:
        is_unambiguous = word in STREET_WORDS
        if match := _NUMBER_AND_NAME.search(prefix):
            name = match[1].split()
            if _is_street_name(name, needs_capitals=not is_unambiguous) and (
                is_unambiguous or _is_ambiguous_street_name(name, word, is_capitalized, prefix)
            ):
                return start - len(match[0]), end
        if is_unambiguous and (last := _match_last_part(prefix)) and not last[2] and last[0][-2] != ",":
            is_named = last[1][0].isupper() and last[1].lower() not in FUNCTION_WORDS and last[1] != "Wall"
            if is_named and is_capitalized and word != "st":
                return start - len(last[0]), end
            if (
                last[1].isdigit()
                and (name := _LAST_WORDS.search(prefix[: last.start()]))
                and _is_non_dictionary_word(name[2].split()[-1])
            ):
                return start - len(last[0]) - len(name[2].split()[-1]) - 1, end
    if word in cues.STREET_PREFIXES and (is_capitalized or word != "via"):
        match = _NAME_AND_NUMBER.match(plain, end, end + 80)
        if (
            match
            and _is_street_name(name := match[1].replace(",", "").split())
            and (any(map(_is_non_dictionary_word, name)) or (is_capitalized and not get_word_tags(word) & Tag.WORD))
        ):
            return start, match.end()
        is_numbered = _NUMBER_AT_END.search(prefix[-3:])
        following = _NEXT_WORD.match(plain, end) if is_numbered or word in _UNAMBIGUOUS_PREFIXES else None
        if following and (
            following[1] in PARTICLES or following[1][0].isupper() or _is_non_dictionary_word(following[1])
        ):
            return start, following.end()
    number = _NEXT_NUMBER.match(plain, end) if word in ("apt", "apartment", "suite", "flat") else None
    if number and (word[0] == "a" or _is_part_of_address(plain, start, number.end())):
        return start, number.end()
    return None


def _match_last_part(prefix: str) -> re.Match[str] | None:
    """Match the word that ends `prefix`. It contains no space, so the search skips the earlier words."""
    return _LAST_PART.search(prefix, prefix.rfind(" ", 0, -2) + 1)


def _is_street_name(name: list[str], needs_capitals: bool = False) -> bool:
    for word in name:
        if word in _CONNECTORS or word[0].isdigit():
            continue
        if (word.lower() in FUNCTION_WORDS and len(word) > 1) or (needs_capitals and word[0].islower()):
            return False
        if word in ("a", "miles", "minutes", "minute", "blocks", "day", "hour", "km", "lane"):
            return False
    return True


def _is_ambiguous_street_name(name: list[str], word: str, is_capitalized: bool, prefix: str) -> bool:
    """Return whether `name` before the ambiguous `word` is a street, unlike "2 TB Hard Drive" or "1 Google Drive"."""
    if any(
        name_word.lower() in cues.PRODUCTS or name_word in ("Hard", "Flash", "GB", "TB", "USB", "SSD")
        for name_word in name
    ):
        return False
    if word in ("run", "path", "point", "view", "row", "loop", "gate", "green", "rise", "close", "walk"):
        return is_capitalized and (any(map(_is_non_dictionary_word, name)) or bool(_CUE.search(prefix.lower())))
    return is_capitalized or _is_non_dictionary_word(name[-1])


def _is_part_of_address(plain: str, start: int, end: int) -> bool:
    """Return whether the span extends into an address. "Suite 5" alone may be a test suite."""
    extension = plain[_extend_left(plain, start) : start] + plain[end : _extend_right(plain, end)]
    return any(map(str.isdigit, extension)) and any(map(str.isalpha, extension))


def _match_street_before_number(text: NormalizedText, number: re.Match[str]) -> Span | None:
    """Return the span of the street that precedes `number`, recognized by its ending ("Hafenstrasse 4") or context."""
    offset = number.start()
    last = slice_before(text.lower, offset, 30).rpartition(" ")[2].rstrip(".").lstrip("\"'([*")
    is_named = last in cues.FOREIGN_STREET_WORDS
    if not is_named and not _is_non_dictionary_word(last):
        return None
    match = _LAST_WORDS.search(slice_before(text.plain, offset + 1, 70))
    if not match:
        return None
    name = match[2].split()
    start = offset - len(name[-1])
    if is_named:
        return (start - len(name[-2]) - 1, number.end()) if name[1:] and _is_non_dictionary_word(name[-2]) else None
    if (
        last.endswith(cues.STREET_ENDINGS)
        and len(last) > 4 + (last[-1] in "aefg")
        and not get_word_tags(last) & Tag.FIRST_NAME
    ):
        return start, number.end()
    if last in cues.MONTHS or name[-1].isupper() or name[-1][-1] == ".":
        return None
    if match[1] and _is_street_name(name) and (name[0][0].isupper() or _is_non_dictionary_word(name[0])):
        return offset + 1 - len(match[0]), number.end()
    cue = slice_before(text.lower, start, 30)
    if _RESIDENCE_CUE.search(cue) or (
        name[-1][0].isupper() and (_TOWN_FOLLOWS.match(text.plain, number.end()) or _CUE.search(cue))
    ):
        return start, number.end()
    street = _STREET_LINE.search(slice_before(text.plain, number.end(), 70))
    if (
        street
        and not get_word_tags(last) & (Tag.FREQUENT_FIRST_NAME | Tag.COMPANY)
        and not _QUANTITY_SUFFIX.match(text.plain, number.end())
    ):
        start = number.end() - len(street[0])
        return (start, number.end()) if _PREPOSITION.search(slice_before(text.lower, start, 10)) else None
    return None


@lru_cache(maxsize=20_000)
def _is_non_dictionary_word(word: str) -> bool:
    """Return whether `word` is not ordinary English, and so may be a name."""
    word = word.rstrip(".").lower()
    tags = get_word_tags(word.rpartition("-")[2])
    if tags & (Tag.SOFTWARE | Tag.OTHER_PROPER_NOUN) or word in cues.PRODUCTS or not word[:1].isalpha():
        return False
    return (
        len(word) > 2 and not tags & Tag.COMMON_WORD and (not tags & Tag.WORD or bool(tags & (Tag.NAME | Tag.LOCATION)))
    )


def _is_proper_noun(word: str) -> bool:
    tags = get_word_tags(word)
    is_listed = tags & Tag.FREQUENT and word.lower() not in cues.MONTHS and word.lower() not in cues.PRODUCTS
    return not word.isupper() and (bool(is_listed) or (_is_non_dictionary_word(word) and not tags & Tag.COMPANY))


def _extend_left(plain: str, start: int) -> int:
    """Return `start` moved left over the street's name and numbers. A word is included only if a number precedes it."""
    offset = start
    has_number, same_line = plain[start].isdigit(), True
    for step in range(8):
        prefix = slice_before(plain, offset, 50)
        if step == 0 and not has_number:
            line_break = _NUMBER_THEN_LINE_BREAK.search(prefix)
            if line_break and plain[offset : offset + 3].lower() in ("apt", "apa", "sui", "fla"):
                offset -= len(line_break[1]) - 1
                prefix = prefix[: line_break.start(1)] + " "
        if not has_number and _WORD_THEN_LINE_BREAK.search(prefix[-3:]):
            prefix, same_line = prefix[:-1] + " ", False  # The street may stand on the line above.
        part = _match_last_part(prefix)
        if not part:
            break
        word = part[1]
        offset -= len(part[0])
        if word[0].isdigit():
            if len(word) > 6 or (part[2] and (step or has_number)):
                break
            start, has_number = offset, True
        elif (word.lower() in FUNCTION_WORDS and word not in _CONNECTORS) or (part[2] and len(word) > 4):
            break
        elif word.lower() in UNIT_WORDS or (
            same_line and not has_number and part[0][-2] != "," and _is_non_dictionary_word(word)
        ):
            start = offset
        elif not (word[0].isupper() or word in _CONNECTORS or _is_non_dictionary_word(word)) or (
            has_number and part[0][-2] == ","
        ):
            break
    return start


def _extend_right(plain: str, end: int) -> int:
    """Return `end` moved right over the unit, town, region, postcode and country, within the sentence or field."""
    offset = end
    previous = slice_before(plain, end, 12).rpartition(" ")[2].lower()
    offset += bool(_DOT_INSIDE.match(plain, offset))
    has_postcode = len(previous) > 4 and previous[:5].isdigit()
    # In a quoted mail or a comment, each line starts with the same marks.
    margin = _LINE_MARGIN.match(slice_before(plain, end, 80).rpartition("\n")[2])
    for _ in range(_MAX_ADDRESS_PARTS):
        if margin and margin[0] not in ("- ", "* ") and plain.startswith("\n" + margin[0], offset):
            offset += len(margin[0])
        part = _ADDRESS_PART.match(plain, offset, offset + 60)
        if not part or not part["gap"]:
            break
        word, gap = part["word"].strip("()"), part["gap"]
        lower, after = word.lower(), plain[part.end("word") : part.end("word") + 2]
        is_location = get_word_tags(lower) & Tag.LOCATION or (lower in _LOCATION_PREFIXES and word != "bad")
        if after[:1] in (":", "=", "@", "/") or _DECIMAL_PART.match(after):
            break
        if _NUMERIC_PART.match(word):
            if len(word) > 10 or ("\n" in gap and after in (". ", ") ")):
                break
            has_postcode |= len(word) > 4 and previous not in UNIT_WORDS
        elif word in _CONNECTORS or plain.startswith("an der ", part.start("word")):
            offset, previous = part.end("word"), lower
            continue
        elif lower in FUNCTION_WORDS and not (word.isupper() and len(word) > 1):
            break
        elif "," in gap and not has_postcode and len(word) < 4 and _POSTCODE_FOLLOWS.match(plain, part.end("word")):
            pass  # a region's code
        elif lower in UNIT_WORDS or lower in STREET_WORDS or is_location or word == "S/N":
            pass
        elif (has_postcode and not word.isupper() and get_word_tags(lower) & Tag.COMMON_WORD) or (
            (
                word[0].islower()
                and not (
                    _is_non_dictionary_word(word) or (len(word) == 2 and not get_word_tags(word) & Tag.COMMON_WORD)
                )
            )
            or ("\n" in gap and (has_postcode or not _is_address_line(plain, part.start("word"))))
            or "'" in word[-3:]
        ):
            break
        end = part.end("word") - (part["word"][-1] == ")" and "(" not in plain[end : part.end()])
        offset = part.end() if lower in cues.SHORT_LABELS else end
        previous = lower
    return end


def _is_address_line(plain: str, start: int) -> bool:
    """Return whether the line at `start` continues an address. After a common word it may be a sentence or heading."""
    line = re.split(r"[\n,.?!\"]", plain[start : start + 60])[0]
    first = line.split()[0]
    if ":" in line:
        return False
    return not get_word_tags(first) & Tag.COMMON_WORD or all(not word[0].islower() for word in line.split()[:3])
