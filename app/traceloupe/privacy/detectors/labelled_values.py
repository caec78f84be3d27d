"""Detects values that only a label marks as personal: birth dates, passwords, card endings, ids and accounts."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice

from traceloupe.privacy.detectors.cue_search import Cue
from traceloupe.privacy.detectors.languages import Language, get_language, list_languages
from traceloupe.privacy.detectors.lexicon import Tag, get_word_tags
from traceloupe.privacy.detectors.numbers import is_other_number
from traceloupe.privacy.text import MASK, TOKEN, EntitySpan, NormalizedText, slice_before

KIND_BY_ROLE = {
    "dob": "dob",
    "birth_year": "dob",
    "secret": "secret",
    "id": "id",
    "account": "account",
    "phone": "phone",
    "card_ending": "card",
    "card_brand": "card",
    "security_code": "card",
    "address": "address",
    "other": "",
}
_START, _END = r"(?<![A-Za-z0-9_$€£¥])(?<![0-9][.,:/-])", r"(?![A-Za-z0-9_%€]|[.,:/-][0-9])"
_YEAR = r"(?:19|20)[0-9]{2}"
_IDENTIFIER = (
    rf"{_START}(?:[A-Z]{{1,3}}[ -]|[A-Za-z]{{0,6}})[0-9][A-Za-z0-9]*+"
    r"(?:[ ./-](?:[0-9]++[A-Z]?|[A-Z](?![A-Z]))(?![a-z'])){0,7}"
)
_PATTERNS = {
    "birth_year": rf"{_START}{_YEAR}{_END}",
    "secret": r"(?<![!#-&*-9;-_a-~\xc0-\u024f])[!#-&*+0-9?-Z^_a-z~\xc0-\u024f][!#-&(-_a-z~\xc0-\u024f]{3,63}+",
    "id": _IDENTIFIER,
    "account": _IDENTIFIER,
    "other": _IDENTIFIER,
    "phone": rf"{_START}\+?\(?[0-9](?:(?:\)?[ ./-]?\(?| - )[0-9]){{6,14}}+{_END}",
    "card_ending": rf"(?<![A-WYZa-wyz0-9_$€£¥])[0-9]{{4,11}}{_END}",
    "card_brand": rf"{_START}(?!{_YEAR})[0-9]{{4}}{_END}",
    "security_code": rf"{_START}[0-9]{{3,4}}{_END}",
    "address": rf"{_START}(?:[0-9]{{3,5}}-[0-9]{{3,4}}|[0-9]{{4,6}}){_END}",
}
_DIRECT_ROLES = ("birth_year", "card_brand", "address", "other")
"""Only copulas may stand between these labels and their values."""
_GAP_BREAK = re.compile(rf"""[0-9!;{{}}。।{MASK}]|["'],|,\s*"|[^\W\d_]{{4}}\.\s|(?<![:?\s])\s*\n""")
_MAX_GAP_WORDS, _MAX_GAP_CHARACTERS = 5, 10
_MAX_PHRASE_TOKENS = 8
_LABEL_WORD = re.compile(r"\b[^\W\d_]{2,}+(?=[ :=.#]{1,3}(?:[^\W\d_]{1,3} ?)?[0-9])")
_MASKED_CARD = re.compile(rf"(?:[*•●]{{4}}|[xX]{{4}})[ -]?([0-9]{{4}}){_END}")
_ACCOUNT_AFTER_BANK_CODE = re.compile(
    rf"(?i)[\s,;/]{{1,3}}(?:and )?(?:my |the )?account(?: is|:)? ([0-9]{{6,17}}){_END}"
)
_CARD_WORD = re.compile("card|visa|amex|four|4")
_PAYMENT_WORD = re.compile("card|visa|amex|account|paypal|certificate|voucher|wallet|payment")
_UNIT = re.compile(
    r" ?(?:[€$£%元円원₹đ]|(?:usd|eur|euros?|dollars|reais|pesos|vnd|characters|times|digits)\b|位|桁|자)"
)
_NOT_A_PASSWORD = re.compile(r"[$%*]|\w+[(\[]|.*(?:://|\w_[a-z]|\w\.[a-z]{2})|(?i:your|example|x{3})")


def identify_label_languages(text: NormalizedText) -> list[str]:
    """Return the codes of the languages that have a label in `text`, if it is too short to show its language."""
    if not text.has_digits or len(text.tokens) > _MAX_PHRASE_TOKENS:
        return []
    words = [word for word in _LABEL_WORD.findall(text.lower) if not get_word_tags(word) & Tag.COMMON_WORD]
    return [code for word in words for code in _index_foreign_labels().get(word, ())]


@cache
def _index_foreign_labels() -> dict[str, list[str]]:
    """Return the language codes by one-word label, for the languages in Latin letters other than English."""
    codes_by_label: dict[str, list[str]] = {}
    for language in list_languages():
        if language.script == "Latin" and language.code != "en":
            for role, phrase in language.iter_cues():
                if KIND_BY_ROLE.get(role) and phrase.isalpha():
                    codes_by_label.setdefault(phrase, []).append(language.code)
    return codes_by_label


def find_labelled_values(text: NormalizedText, cues: list[Cue]) -> Iterator[EntitySpan]:
    """Yield the value of each label in `cues`. A number that stays, such as an order's, has the kind ""."""
    labels = [cue for cue in cues if cue.role.removesuffix("_after") in KIND_BY_ROLE]
    for index, cue in enumerate(labels):
        role = cue.role.removesuffix("_after")
        if (role not in ("secret", "dob") and not text.has_digits) or (role == "other" and cue.language.code == "en"):
            continue
        previous = labels[index - 1] if index else None
        if role != cue.role:
            span = _match_before_label(text, cue, role)
        elif role == "card_ending" and previous and previous.role == "other" and cue.start - previous.end < 10:
            continue  # "the order ending in 1234"
        else:
            following = (label for label in labels[index + 1 : index + 6] if label.start >= cue.end)
            limit = next((label.start for label in following if label.role != role), len(text.plain))
            span = _match_after_label(text, cue, limit)
        if span:
            yield EntitySpan(*span, KIND_BY_ROLE[role])
            if role == "account" and (account := _ACCOUNT_AFTER_BANK_CODE.match(text.plain, span[1])):
                yield EntitySpan(*account.span(1), "account")


def find_masked_cards(text: NormalizedText) -> Iterator[EntitySpan]:
    """Yield the digits that a masked card number shows, as in "**** 1234"."""
    if "****" in text.plain or "xxxx" in text.lower or "•" in text.plain or "●" in text.plain:
        yield from (EntitySpan(*match.span(1), "card") for match in _MASKED_CARD.finditer(text.plain))


def find_role_value(plain: str, role: str, is_direct: bool = True) -> EntitySpan | None:
    """Return the first value for the label `role` in `plain`, which is a field's value or an answer."""
    for match in islice(_compile_pattern(role, plain.isascii()).finditer(plain), 12):
        if span := _validate_value(match, role, is_direct):
            return EntitySpan(*span, KIND_BY_ROLE[role])
    return None


def _match_after_label(text: NormalizedText, cue: Cue, limit: int) -> tuple[int, int] | None:
    plain = text.plain
    # The search starts in a slice, so that a value may adjoin the label's punctuation, as in "PIN:1234".
    offset = cue.end + len(plain[cue.end : cue.end + 3]) - len(plain[cue.end : cue.end + 3].lstrip(":=."))
    window = plain[offset : offset + 110]
    for match in _compile_pattern(cue.role, cue.language.code == "en" and window.isascii()).finditer(window):
        gap = text.lower[cue.end : offset + match.start()]
        if offset + match.start() > limit or _GAP_BREAK.search(plain[cue.end : offset + match.start()]):
            return None
        is_direct = _has_only_copulas(gap, cue.language)
        words = TOKEN.findall(gap)
        is_near = len(words) <= _MAX_GAP_WORDS and (
            cue.language.is_spaced or len("".join(words)) <= _MAX_GAP_CHARACTERS
        )
        if not is_direct and (cue.role in _DIRECT_ROLES or not is_near or "?" in gap):
            return None
        if cue.role == "card_ending" and not _is_card_ending(text, cue, match[0], is_direct):
            return None
        is_quoted = gap[-1:] in ("'", '"', "“", "「", "«")
        if cue.role == "secret" and is_direct and words and not is_quoted:
            is_quoted = _is_unlisted_word(match[0].rstrip(".,"), cue.language)
        if span := _validate_value(
            match, cue.role, is_direct and (bool(gap.strip()) or match[0][0].isdigit()), is_quoted
        ):
            return offset + span[0], offset + span[1]
    return None


def _is_card_ending(text: NormalizedText, cue: Cue, digits: str, is_direct: bool) -> bool:
    """Return whether `digits` end a payment method. More than five digits, a year or a gap needs more evidence."""
    if cue.language.code != "en":
        return is_direct or len(digits) <= 5
    context = text.lower[max(0, cue.start - 30) : cue.end]
    if len(digits) > 5:
        return is_direct and bool(_PAYMENT_WORD.search(context))
    return (is_direct and not re.match(_YEAR, digits)) or bool(_CARD_WORD.search(context))


def _match_before_label(text: NormalizedText, cue: Cue, role: str) -> tuple[int, int] | None:
    window = slice_before(text.plain, cue.start, 40)
    for match in _compile_pattern(role, False).finditer(window):
        if re.fullmatch(r" ?(?:in \w+ )?", window[match.end() :]) and (span := _validate_value(match, role, False)):
            return cue.start - len(window) + span[0], cue.start - len(window) + span[1]
    return None


def _is_unlisted_word(value: str, language: Language) -> bool:
    """Return whether `value`, after a label and a copula, cannot be a predicate such as "expired"."""
    if language.code == "en":
        return False
    is_inflected = value.endswith(tuple(language.get_list("predicate_suffixes")))
    return value.isascii() and not is_inflected and value.lower() not in language.get_generated_list("words")


def _has_only_copulas(gap: str, language: Language) -> bool:
    if not language.is_spaced:
        for copula in sorted(language.get_list("copulas"), key=len, reverse=True):
            gap = gap.replace(copula, "")
    copulas = language.get_list("copulas")
    return all(word in copulas or word in ("c", "s", "n", "digits") for word in TOKEN.findall(gap))


def _validate_value(
    match: re.Match[str], role: str, is_direct: bool, is_quoted: bool = False
) -> tuple[int, int] | None:
    """Return the span of the value in `match`, if it is plausible for `role`."""
    value = match[0]
    if role == "secret":
        value = value.rstrip(".,;:)]?") if not value.endswith("!.") else value[:-1]
        is_valid = _is_password(value, is_direct, is_quoted)
        return (match.start(), match.start() + len(value)) if is_valid else None
    digit_count = sum(map(str.isdigit, value))
    if role == "dob":
        is_valid = is_direct or not value.isdigit()
    elif _UNIT.match(match.string, match.end()):
        is_valid = False
    elif role in ("id", "account", "phone"):
        has_enough_digits = digit_count >= 7 - 2 * is_direct or (role == "id" and digit_count > 2 and len(value) > 7)
        is_long_number = is_direct and role != "phone" and value.isdigit() and digit_count > 7  # even if it ends in 000
        is_valid = is_long_number or (has_enough_digits and not is_other_number(value, is_phone=role == "phone"))
    else:
        is_valid = True
    return match.span() if is_valid else None


def _is_password(value: str, is_direct: bool, is_quoted: bool) -> bool:
    """Return whether `value` is a password. The further it is from its label, the less like a word it must be."""
    parts = TOKEN.findall(value.lower())
    if len(value) < 4 or not parts or (_NOT_A_PASSWORD.match(value) and not (is_direct and value[-1].isdigit())):
        return False
    if value.isdigit():
        return is_direct and len(value) <= 12
    if not any(map(str.isalpha, value)) or (len(parts) < 3 and get_word_tags(parts[0]) == Tag.SOFTWARE):
        return False
    has_digit, has_symbol = any(map(str.isdigit, value)), bool(re.search(r"[!#$%&*+@^~]\w", value))
    has_inner_capital = value[1:] != value[1:].lower() and not value.isupper()
    if has_digit and re.fullmatch(r"(?i:(?:sha|md|aes|utf|base|argon|pbkdf|oauth|ipv)-?\d+\w*|\d+-?[a-z]+)", value):
        return is_direct and len(value) > 7 and value[0].isdigit() and "-" not in value
    if is_direct:
        return has_digit or has_symbol or (is_quoted and len(value) > 5 and not get_word_tags(value) & Tag.WORD)
    is_mixed = has_symbol or (has_digit and (has_inner_capital or bool(re.search(r"[a-z]{3}[0-9]{2}", value))))
    return len(value) > 5 and is_mixed


@cache
def _compile_pattern(role: str, is_english: bool) -> re.Pattern[str]:
    if role != "dob":
        return re.compile(_PATTERNS[role])
    languages = [get_language("en")] if is_english else list_languages()
    month, era = (
        "|".join(sorted({entry for language in languages for entry in language.get_list(key)}, key=len, reverse=True))
        for key in ("months", "eras")
    )
    day = r"[0-3]?[0-9](?:st|nd|rd|th|er|[.º°])?"
    return re.compile(
        rf"""{_START}(?:
            {_YEAR}(?P<first>[-/.])\ ?[01]?[0-9](?P=first)\ ?[0-3]?[0-9](?:T[0-9:.]+Z?)?
          | [0-3]?[0-9](?P<second>[-/.\ ])\ ?[0-3]?[0-9](?P=second)\ ?(?:19|20)?[0-9]{{2}}
          | (?:(?:{era or "西暦"})?[0-9元]{{1,4}}[年년]\ ?)?[01]?[0-9][月월]\ ?[0-3]?[0-9][日일号號]?
          | [〇零一二三四五六七八九]{{2,4}}年[一二三四五六七八九十]{{1,2}}月(?:[一二三四五六七八九十]{{1,3}}[日号])?
          | {_YEAR}[年년]\ ?[01]?[0-9][月월]
          | [0-3]?[0-9]\ th[aá]ng\ [01]?[0-9](?:,?\ (?:n[aă]m\ )?{_YEAR})?
          | (?:the\ )?{day}[\ /-]?(?:of\ |de\ )?(?:{month})(?![a-z])(?:\.?,?[\ /-]?(?:del?\ )?(?:19|20)?[0-9]{{2}})?
          | (?:{month})\.?\ (?:the\ )?[0-3]?[0-9](?:st|nd|rd|th)?(?:,?\ {_YEAR})?
          | [0-9]{{6}}(?:[0-9]{{2}})?
        )(?![0-9])""",
        re.VERBOSE | re.IGNORECASE,
    )
