"""Decides whether two spellings denote one value, so that they share a placeholder."""

import re
import unicodedata
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import unquote

from traceloupe.privacy.normalization import INDIC, UNSPACED

WORD = re.compile(rf"[{UNSPACED}]|(?:[^\W_{UNSPACED}]|[\u0300-\u036f{INDIC}])+")
"""A word, or one character of a script that has no spaces."""

_ACCENT = re.compile("[\u0300-\u036f]")
_UNDECOMPOSED_LETTERS = str.maketrans({"đ": "d", "ø": "o", "ł": "l", "ı": "i", "æ": "ae", "œ": "oe", "ð": "d"})
_UMLAUT_DIGRAPHS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe"})
_DIGRAPH_ENDING = re.compile("e(?<=[aou]e)e*")
_STREET_SUFFIX = re.compile(r"str(?<=\wstr)(?:asse)?\b")
_TWO_DIGIT_CALLING_CODE = re.compile(r"2[07]|3[0-469]|4[013-9]|5[1-8]|6[0-6]|8[1246]|9[0-58]")
_LEGAL_FORM = re.compile(
    r"(?: (?:inc|incorporated|llc|llp|ltd|limited|corp|corporation|co|plc|gmbh|ag|kg|s ?a|s ?l|sas|sarl|srl|ltda|b ?v"
    r"|pty|pte|pvt)){1,3}$"
)
_SYNONYMS = (
    "st street saint str strasse, av ave avenue avenida avda, rd road, blvd boulevard bd boul, dr drive, ln lane, "
    "ct court, pl place platz plaza pza, sq square, ter terrace terr, hwy highway, pkwy parkway, cir circle, "
    "cres crescent, trl trail, cl close, gdns gardens, apt apartment apto, ste suite, fl floor, bldg building, "
    "rm room, n north, s south, e east, w west, ne northeast, nw northwest, se southeast, sw southwest, mt mount, "
    "ft fort, c calle, r rua rue, ch chemin, inc incorporated, corp corporation, ltd limited, co company"
)
_ABBREVIATIONS = {word: group.split()[0] for group in _SYNONYMS.split(",") for word in group.split()}
_MONTHS = (
    *("jan|ene", "fe[bv]", "ma[e]?r", "a[pbv]r", "ma[iy]", "jun|juin", "jul|juil"),
    *("aug|ago|aou", "se[pt]", "o[cku]t", "nov", "d[ei][cz]"),
)
"""The start of each month's name in English, German, French, Spanish and Portuguese."""
_NAME_KINDS = frozenset(("person", "company", "address", "term"))
_NUMBER_KINDS = frozenset(("card", "ssn", "iban", "id", "account"))


def remove_accents(text: str) -> str:
    """Return `text` case-folded, without accents and with compatibility characters replaced."""
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", text.casefold().translate(_UNDECOMPOSED_LETTERS))
    return unicodedata.normalize("NFC", _ACCENT.sub("", decomposed))


def list_ascii_spellings(name: str) -> list[str]:
    """Return `name`, which is in lower case, with its accents omitted and with its umlauts spelled out."""
    return [remove_accents(name), remove_accents(name.translate(_UMLAUT_DIGRAPHS))]


def remove_legal_form(name: str) -> str:
    """Return the company `name`, a result of `normalize_value`, without its trailing legal form."""
    return _LEGAL_FORM.sub("", name)


@lru_cache(maxsize=4096)
def normalize_value(kind: str, value: str) -> str:
    """Return the canonical spelling of `value`."""
    if kind in ("secret", "media"):
        return value
    if kind == "url":
        return _normalize_url(value)
    if kind == "phone":
        return _parse_phone(value)[1][-10:] or value
    if kind == "dob":
        return _normalize_date(value)
    if kind in _NUMBER_KINDS:
        return "".join(
            str(unicodedata.digit(character, character)) for character in value.lower() if character.isalnum()
        )
    if kind in _NAME_KINDS:
        return " ".join(_split_name(kind, remove_accents(value))) or value
    value = " ".join(unicodedata.normalize("NFKC", value).lower().split())
    if kind == "ip" and ":" in value:
        with suppress(ValueError):
            return str(ip_address(value))
    return value


def get_bucket_key(kind: str, value: str) -> str:
    """Return a key that all spellings of `value` share. `is_same_value` tells apart the values that share one."""
    key = normalize_value(kind, value)
    if kind not in _NAME_KINDS:
        return key
    return _DIGRAPH_ENDING.sub("", key.replace(" ", "") if kind == "term" else key)


def is_same_value(kind: str, first: str, second: str) -> bool:
    """Return whether two spellings with equal `get_bucket_key` can denote one value."""
    if kind == "phone":
        (code, number), (other_code, other_number) = _parse_phone(first), _parse_phone(second)
        has_same_digits = number.endswith(other_number) or other_number.endswith(number)
        return has_same_digits and (code == other_code or not (code and other_code))
    if kind not in _NAME_KINDS:
        return True
    words, other_words = (
        _split_name(kind, unicodedata.normalize("NFKC", value).casefold()) for value in (first, second)
    )
    if kind == "term" or len(words) != len(other_words):
        words, other_words = ["".join(words)], ["".join(other_words)]
    return all(map(_is_same_word, words, other_words, strict=True))


def _is_same_word(first: str, second: str) -> bool:
    """Accents may be omitted or spelled out (Müller, Muller, Mueller), but not exchanged (Hùng, Hưng)."""
    if first.translate(_UMLAUT_DIGRAPHS) == second.translate(_UMLAUT_DIGRAPHS):
        return True
    return remove_accents(first) == remove_accents(second) and all(
        left == right or left.isascii() or right.isascii() for left, right in zip(first, second, strict=False)
    )


def _split_name(kind: str, value: str) -> list[str]:
    if kind == "person" and value.count(",") == 1:
        value = " ".join(reversed(value.split(",")))
    elif kind == "address":
        value = _STREET_SUFFIX.sub(" st", value)
    words: list[str] = WORD.findall(value.replace("'", "").replace("’", ""))
    return [_ABBREVIATIONS.get(word, word) for word in words] if kind in ("address", "company") else words


def _parse_phone(value: str) -> tuple[str, str]:
    """Return the country calling code, or "" in national form, and the digits after it and after any trunk prefix."""
    digits = "".join(str(unicodedata.digit(character)) for character in value if character.isdigit())
    if "+" not in unicodedata.normalize("NFKC", value)[:2] and not digits.startswith("00"):
        # Russia's trunk prefix is 8.
        return "", digits[1:] if len(digits) == 11 and digits[0] == "8" else digits.lstrip("0")
    digits = digits.lstrip("0")
    code_length = 1 if digits.startswith(("1", "7")) else 2 if _TWO_DIGIT_CALLING_CODE.match(digits) else 3
    return digits[:code_length], digits[code_length:].lstrip("0")


def _normalize_date(date: str) -> str:
    """Return the date's sorted numbers, since 5/10 is the same day as 10/5 in another locale."""
    words = re.findall(r"\d+|[^\W\d_]{3,}", remove_accents(date))
    months = [number for word in words for number, pattern in enumerate(_MONTHS, 1) if re.match(pattern, word)]
    numbers = sorted([*(int(word) for word in words if word.isdecimal() and len(word) < 9), *months])
    return "-".join(map(str, numbers)) if len(numbers) == 3 else " ".join(words) or date


def _normalize_url(url: str) -> str:
    host, *rest = re.split("(?=[/?#])", re.sub("(?i)^https?://", "", url), maxsplit=1)
    path = re.sub("/(?=[?#])", "", unquote("".join(rest)), count=1)
    return host.lower().removeprefix("www.").removesuffix(":443") + path.rstrip("/")
