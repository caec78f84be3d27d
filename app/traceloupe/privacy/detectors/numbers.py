"""Detects cards, IBANs, Social Security numbers, phones and IPv4 addresses, and leaves other numbers for judges."""

import re
from collections.abc import Iterator

from traceloupe.privacy.detectors.languages import get_language
from traceloupe.privacy.detectors.phones import is_valid_phone
from traceloupe.privacy.text import MASK, EntitySpan, NormalizedText, slice_before

# A slash counts only after an area code, as in 030/1234567, and not in a date, a fraction or a path.
_DIGITS = re.compile(
    r"[0-9](?:[0-9]|[ .-][0-9]|/(?<= [2-9]\d\d/)(?=[0-9]{3}-[0-9]{4})[0-9]|\) ?[-/]?[0-9]|[ -]?\([0-9]{1,4}\) ?[0-9]"
    r"|/(?=[0-9]{3}[ -]?[0-9]{2})(?:(?<=[^\w/.]0\d\d/)|(?<=[^\w/.]0\d{3}/)|(?<=\b0\d{4}/)|(?<=[ )-]\d\d/))[0-9]){3,}"
)
_EXTENSION = re.compile(r" ?(?:x|ext\.? ?|extension )\d{1,6}\b")
_EXIT_CODE = re.compile(r"(?:00|011)[ -]?(?=[2-9]\d{0,2}[ -][\d -]{8,16}$)")
_IPV4 = re.compile(r"(?<![\d.])(?:(?:25[0-5]|2[0-4]\d|[01]?\d?\d)\.){3}(?:25[0-5]|2[0-4]\d|[01]?\d?\d)(?!\.?\d)")
_SSN = re.compile(r"(?<![\d.-])\d{3}([ -])\d\d\1\d{4}(?![.-]?\d)")
_CARD = re.compile(r"(?<![\d.-])(?:\d{12,19}|\d{4}([ .-])(?:\d{6}\1\d{4,5}|\d{4}\1\d{4}\1\d{1,4}))(?![.-]?\d)")
_CARD_OF_12_OR_19 = re.compile(r"\d{4}([ -])\d{4}\1\d{4}(?:\1\d{4}\1\d{3})?")
_NORTH_AMERICAN = re.compile(r"(?<![\d.-])(?:(?:00)?1[ .-])?(?:\(\d{3}\) ?-?|\d{3}[ .-])\d{3}[ .-]\d{4}(?![.-]?\d)")
_NOT_A_PHONE = re.compile(
    r"""(?:19|20)\d\d([-. ])[01]?\d\1[0-3]?\d(?!\d).*   # dates, either way round
      | [0-3]?\d([-. ])[0-3]?\d\2(?:19|20)\d\d(?!\d).*
      | \d+\.\d+(?:[ -]\d+(?:\.\d+)?)*                  # decimals
      | (?:19|20)\d\d(?:[ -](?:19|20)?\d\d)+            # years
      | \d{1,3}(?:[ .]\d{3})*[ .]000 | \d+00-\d+00      # round amounts and ranges
      | \d{5}-\d{4}                                     # ZIP+4
      | \d(?:[ .]\d+)+ | .*[ .-]\d[ .-]\d\b.*           # versions and lists""",
    re.VERBOSE,
)
_PHONE_CUE = re.compile(
    r"(?<!head|mart|icro|mega)(?<!ear)(?<!\bi)phone|mobile|"
    r"(?<![a-z])(?:tel|cell|fax|call(?:ed|ing|s|back)?|dial\w*|ring|text(?:ed|s)? (?:me|to|us)|"
    r"(?:can|please|just|or) text|(?<![a-z] )te?xt(?= $)|buzz|caller|sms|telegram|viber|wechat|facetime|pager|"
    r"(?:get|catch|find|try) (?:me|us|him|her) (?:at|on)(?= $)|"
    r"whatsapp|reach\w*|contact|landline|(?:hot|help)line|voicemail|switchboard|"
    r"(?:hold of|back to|messages?) (?:me|us|at|on)|"
    r"(?:my|his|her|their|new|home|work|office|direct|emergency|best) (?:number|line))(?![a-z])"
)
_PHONE_CUE_AFTER = re.compile(r" (?:is (?:my|his|her|our|the) (?:\w+ )?|\()(?:phone|mobile|cell|fax|landline|number)\b")
_CARD_CUE = re.compile(r"card|(?<![a-z])(?:cc|ccn|pan|visa|amex|maestro|credit|debit)(?![a-z])")
_SSN_CUE = re.compile(r"ssn|social.security|\bsocial\b|tax.?id|\bitin\b")
_OTHER_CUE = re.compile(
    r"(?:(?<![a-z])(?:order|invoice|tracking|ticket|ref|reference|confirmation|booking|reservation|sku|isbn|serial|"
    r"transaction|case|item|product|part|version|build|id|ids|uuid|timestamp|time|ts|created|updated|seed|total|amount|"
    r"price|count|size|imei|ean|upc|receipt|shipment|policy|claim|nano|ns|ms)|_at|nano|_?ids?(?=\"))"
    r"""(?:[ _-]?(?:number|no|num|id|code|is|was)){0,4}[\s"':=#.*\[-]*$|[$€£¥#] ?$"""
)
_EARLIER_FIELD = re.compile(r"""["'\d], *["']""")
_UNIT = re.compile(r" ?(?:[%€$£]|(?:usd|eur|gbp|kr|ms|kb|mb|gb|km|kg|bytes|tokens|rows|people|users|units)\b)")
_STREET_FOLLOWS = re.compile(r"(?: [^\W\d]+){1,2} (?:st|street|ave|avenue|rd|road|drive|lane)\b")
_VERSION_CUE = re.compile(r"""(?:version|release|build|firmware|\bver|\bv|[=~>]=|[a-z]/|@)(?: is)?[\s"':=.]*$""")
_MISTYPED_IBAN = re.compile(r"(?:(?:GB|IE|NL)\d\d ?[A-Z]{4}|(?:DE|FR|ES|CH|AT|PL|PT|SE)\d\d ?\d{4})(?: ?\d){10,23}\b")
_DATE_OR_AMOUNT = re.compile(
    r"(?:19|20)\d\d([-./])\d\d?\1\d\d?|\d\d?([-./])\d\d?\2(?:19|20)\d\d|\d+\.\d\d|\d{1,3}(?:[ .]?\d{3})?[ .]?000"
)
_WRAPPED_TAIL = re.compile(r"\n(?:(?<=\d\n)|(?<=\d[ \r]\n))(\d{2,12}+(?:[ .-]\d{2,6}+){0,3})(?![\w-]|[.,:]\d)")
_WRAPPED_HEAD = re.compile(r"(?<![\w.-])[+(]?\d[\d ().-]*\r?$")
_SHORT_PHONE = re.compile(r"[2-9]\d{2,3}-\d{3}[1-9]|[2-9]\d(?:[.-]\d\d){3}")
_PHONE_GROUPS = re.compile(r"(?!\d{1,3}(?:\.\d{3})+$)\d{1,5}(?:[ ./-]\d{2,8}){2,4}|\d{2,5}[ /-]\d{5,8}")
"""Three or more groups that are not thousands, or an area code and a subscriber number."""
_PROSE_END = re.compile(rf"[^\W\d_][:,]? $|{MASK}:? ?$")
_PHONE_PREPOSITION = re.compile(r"\b(?:at|on|to|from|is|was|it's|try|use|using|me|number|or):? $")
_IDENTIFIER_TOPIC = re.compile(
    r"(?<![a-z])(?:order|invoice|track|ticket|ref(?!und)|confirmation|booking|reserv|sku|isbn|serial|transaction|case|"
    r"item|product|variant|exchang|return|version|ids?\b|time|epoch|seed|total|amount|price|count|size|sum\b|answer|"
    r"result|value|equal|population|prime|digit|receipt|shipment|policy|claim|member)"
)
_TRACE_ID = re.compile(r"[0-9a-fA-F-]{32,}|[0-9a-f]{16}")
_IBAN_CHECK_DIGITS = re.compile(r"[0-9](?<=\b[a-z]{2}[0-9])[0-9](?:[a-z0-9]{11,30}+\b|(?:[ -][a-z0-9]{1,4}+\b){3,8})")


def find_numbers(text: NormalizedText, language_codes: tuple[str, ...] = ()) -> Iterator[EntitySpan]:
    """Yield the numbers in `text`. `language_codes` selects the numbering plans for phones without a cue."""
    if "\n" in text.plain:
        yield from _find_wrapped_numbers(text)
    # Line breaks count here: a column of figures is not one long number.
    plain, lower = text.plain, text.lower
    for match in _DIGITS.finditer(plain):
        start, end = match.span()
        if end - start < 7:
            continue
        if plain[start - 1 : start] == "(" and ")" in match[0][:6]:
            start -= 1
        if plain[start - 1 : start] == "+":
            start -= 1
        prefix = _get_prefix(lower, start)
        is_international = plain[start] == "+"
        if is_international and sum(map(str.isdigit, match[0])) > 15:
            # Another number follows after a space.
            others = list(_find_by_pattern(lower, start + 8, end))
            yield from others
            phone = plain[start : min((span.start for span in others), default=end)].rstrip()
            if " " in match[0]:
                yield EntitySpan(start, start + len(phone), "phone")
        elif _has_exit_code(match[0], prefix) and not _is_inside_identifier(lower, start, end):
            yield EntitySpan(start, end, "phone")
        elif not is_international and (pattern_spans := list(_find_by_pattern(lower, start, end))):
            yield from pattern_spans
        elif not _is_inside_identifier(lower, start, end) and (
            kind := _classify_by_context(plain[start:end], prefix, lower[end : end + 30])
            or _classify_by_numbering_plan(lower, start, end, language_codes)
        ):
            extension = _EXTENSION.match(lower, end) if kind == "phone" else None
            yield EntitySpan(start, extension.end() if extension else end, kind)


def _has_exit_code(run: str, prefix: str) -> bool:
    """Return whether `run` is a grouped international number with 00 or 011 instead of the plus sign."""
    code = _EXIT_CODE.match(run)
    return bool(code and not _OTHER_CUE.search(prefix[-28:]) and is_valid_phone(f"+{run[code.end() :]}"))


def _find_wrapped_numbers(text: NormalizedText) -> Iterator[EntitySpan]:
    """Yield the cards, phones and SSNs that continue on the next line. A checksum or a cue tells them from a column."""
    for tail in _WRAPPED_TAIL.finditer(text.plain):
        if not (head := _WRAPPED_HEAD.search(slice_before(text.plain, tail.start(), 24))):
            continue
        start, joined = tail.start() - len(head[0]), f"{head[0].strip()} {tail[1]}"
        prefix, digit_count = _get_prefix(text.lower, start), sum(map(str.isdigit, joined))
        if _CARD.fullmatch(joined) and _has_valid_luhn_checksum(re.sub(r"\D", "", joined)) and _is_card(joined, prefix):
            yield EntitySpan(start, tail.end(), "card")
        elif digit_count == 9 and _SSN_CUE.search(prefix):
            yield EntitySpan(start, tail.end(), "ssn")
        elif joined[0] in "+(" or _PHONE_CUE.search(prefix):
            regions = get_language("en").phone_regions
            if 9 < digit_count < 15 and is_valid_phone(joined, regions) and not is_valid_phone(head[0], regions):
                yield EntitySpan(start, tail.end(), "phone")


def _classify_by_numbering_plan(lower: str, start: int, end: int, language_codes: tuple[str, ...]) -> str | None:
    """Return "phone" for a grouped or assignable number in prose that mentions no order, item or id."""
    run, prefix = lower[start:end], slice_before(lower, start, 80)
    digit_count = sum(map(str.isdigit, run))
    is_short = _SHORT_PHONE.fullmatch(run)
    if not (9 <= digit_count <= 13 or is_short) or not _PROSE_END.search(prefix[-4:]) or _UNIT.match(lower, end):
        return None
    if _NOT_A_PHONE.fullmatch(run) or run.endswith("000") or _IDENTIFIER_TOPIC.search(prefix + lower[end : end + 40]):
        return None
    if is_short:
        return "phone" if _PHONE_PREPOSITION.search(prefix[-12:]) else None
    if _PHONE_GROUPS.fullmatch(run) and not language_codes:
        return "phone"
    regions = tuple(region for code in language_codes or ("en",) for region in get_language(code).phone_regions)
    is_international = digit_count > 10 and is_valid_phone(f"+{run}")
    return "phone" if is_international or is_valid_phone(run, regions) else None


def is_other_number(value: str, is_phone: bool) -> bool:
    """Return whether `value`, which follows a label, has the form of a date or an amount."""
    return bool((_NOT_A_PHONE if is_phone else _DATE_OR_AMOUNT).fullmatch(value))


def _get_prefix(lower: str, offset: int) -> str:
    """Return the text before `offset`, back to the last masked span, in which a cue may stand."""
    return slice_before(lower, offset).rpartition(MASK)[2]


def _find_by_pattern(lower: str, start: int, end: int) -> Iterator[EntitySpan]:
    """Yield the spans of formats that need no context. A digit run may hold several, or one and an expiry date."""
    run = lower[start:end]
    if run.count(".") >= 3:
        for match in _IPV4.finditer(run):
            offset = start + match.start()
            prefix = slice_before(lower, offset, 20)
            if not prefix[-1:].isalpha() and (prefix.endswith("@") or not _VERSION_CUE.search(prefix)):
                yield EntitySpan(offset, start + match.end(), "ip")
    if len(run) < 11:
        return
    is_complete_card = _CARD_OF_12_OR_19.fullmatch(run) and _is_card(run, _get_prefix(lower, start))
    if is_complete_card and not _is_inside_identifier(lower, start, end):
        yield EntitySpan(start, end, "card")
    for kind, pattern in (("card", _CARD), ("ssn", _SSN), ("phone", _NORTH_AMERICAN)):
        for match in pattern.finditer(run):
            first, last = start + match.start(), start + match.end()
            prefix = _get_prefix(lower, first)
            if _is_inside_identifier(lower, first, last):
                continue
            if kind == "card":
                if _is_card(match[0], prefix):
                    yield EntitySpan(first, last, kind)
            elif kind == "ssn":
                yield EntitySpan(first, last, kind)
            elif not _OTHER_CUE.search(prefix[-28:]) or _PHONE_CUE.search(prefix):
                extension = _EXTENSION.match(lower, last)
                yield EntitySpan(first, extension.end() if extension else last, kind)


def _is_inside_identifier(lower: str, start: int, end: int) -> bool:
    """Whether the digits are part of something longer, such as a UUID, a hash or `ORD-1234567`."""
    left, right = slice_before(lower, start, 2).rjust(2), lower[end : end + 2].ljust(2)
    if (
        _is_latin(left[1])
        or (left[1] in "-_" and left[0].isalnum())
        or (left[1] in ",:" and left[0].isdigit() and end - start < 10)
    ):
        return lower[start] != "+" or left[1].isdigit()
    if _is_latin(right[0]) or (right[0] in "-_" and right[1].isalnum()):
        return not _EXTENSION.match(lower, end)
    return False


def _is_latin(character: str) -> bool:
    return character.isalnum() and character.isascii()


def _is_card(source_text: str, prefix: str) -> bool:
    digits = re.sub(r"\D", "", source_text)
    has_other_cue = _OTHER_CUE.search(prefix[-28:])
    if not _has_valid_luhn_checksum(digits):
        # A mistyped card is still most of a card.
        in_fours = (
            len(source_text) == 19 and len(digits) == 16 and not re.match(r"(?:19|20)\d\d.(?:19|20)|\d.00", source_text)
        )
        return len(digits) in (15, 16) and not has_other_cue and (in_fours or bool(_CARD_CUE.search(prefix[-24:])))
    if has_other_cue:
        return bool(_CARD_CUE.search(prefix[-24:])) or (
            len(digits) == 16 and digits[0] in "45" and digits != source_text
        )
    # One in ten timestamps passes Luhn. They start with 1, as hardly any card does.
    return (
        bool(_CARD_CUE.search(prefix))
        or digits.startswith((*"23456", "0604"))
        or (digits[:4], len(digits)) == ("1800", 15)
    )


def _has_valid_luhn_checksum(digits: str) -> bool:
    doubled = digits[-2::-2].translate(str.maketrans("0123456789", "0246813579"))
    return sum(map(int, digits[::-2] + doubled)) % 10 == 0


def _classify_by_context(run: str, prefix: str, after: str) -> str | None:
    digit_count = sum(map(str.isdigit, run))
    prefix = _EARLIER_FIELD.split(prefix)[-1]
    if not 7 <= digit_count <= 15 or _UNIT.match(after):
        return None
    if run[0] == "+":
        return "phone" if digit_count >= 8 and not re.fullmatch(r"\+\d+\.\d{1,7}", run) else None
    if digit_count == 9 and _SSN_CUE.search(prefix):
        return "ssn"
    is_named = _PHONE_CUE.search(prefix) or _PHONE_CUE_AFTER.match(after)
    # Hardly any other number in a sentence starts with a zero and is this long.
    has_trunk_zero = 9 <= digit_count <= 12 and run[0] == "0" and run[1:3] != "00" and prefix[-1:] == " "
    if (
        (run.isdigit() and not (is_named or has_trunk_zero))
        or _NOT_A_PHONE.fullmatch(run)
        or _OTHER_CUE.search(prefix[-28:])
    ):
        return None
    if is_named or _PHONE_CUE.search(after[:12]):
        return "phone"
    if _STREET_FOLLOWS.match(after):
        return None
    # Without a cue, require an area code in brackets, a trunk zero, or spacing that is specific to phones.
    return (
        "phone"
        if "(" in run or (digit_count >= 9 and run[0] == "0") or (" " in run and 8 <= digit_count <= 11)
        else None
    )


def find_ibans(text: NormalizedText) -> Iterator[EntitySpan]:
    for match in _IBAN_CHECK_DIGITS.finditer(text.lower):
        start = match.start() - 2
        source_text = text.lower[start : match.end()]
        # Short words after a spaced IBAN look like more groups, so try it shorter and shorter.
        ends = [len(source_text), *(gap.start() for gap in reversed(list(re.finditer("[ -]", source_text))))]
        end = next((end for end in ends if _has_valid_mod97_checksum(re.sub("[ -]", "", source_text[:end]))), None)
        if end is None and ("iban" in slice_before(text.lower, start, 24) or _MISTYPED_IBAN.match(text.plain, start)):
            end = len(re.sub(r"(?: [a-z]+)+$", "", source_text))
        elif end and _TRACE_ID.fullmatch(text.plain, start, match.end()):
            continue  # one in 97 trace ids passes
        if end:
            yield EntitySpan(start, start + end, "iban")


def _has_valid_mod97_checksum(iban: str) -> bool:
    return (
        15 <= len(iban) <= 34 and int("".join(str(int(character, 36)) for character in iban[4:] + iban[:4])) % 97 == 1
    )
