"""Detects values by their field label: `"first_name": "Hope"`, `password=hunter2`, `Company: Blue Sky`."""

import re
from collections.abc import Iterator
from functools import lru_cache

from traceloupe.privacy.detectors.cue_search import Cue, find_cues
from traceloupe.privacy.detectors.cues import FUNCTION_WORDS, NON_PERSON_FIELDS, PRODUCTS
from traceloupe.privacy.detectors.labelled_values import find_role_value
from traceloupe.privacy.detectors.lexicon import Tag, get_word_tags
from traceloupe.privacy.detectors.multilingual import is_caseless_name
from traceloupe.privacy.detectors.segments import identify_languages
from traceloupe.privacy.normalization import UNSPACED
from traceloupe.privacy.text import MASK, TOKEN, EntitySpan, NormalizedText, slice_before

_PEOPLE = (
    "customer|client|contact|passenger|patient|guest|recipient|sender|owner|author|employee|member|holder|buyer|"
    "tenant|student|applicant|candidate|caller|person|traveler|driver|manager|assignee|user|account|speaker"
)
_LABELS = {
    "person": rf"(?:first|last|given|family|middle|maiden|full|sur|fore|nick|legal|real)_?name|\b[fl]name"
    r"|name\.(?:first|last|given|family)"
    rf"|(?:{_PEOPLE.removesuffix('|user|account|speaker')})_?name",
    "user": r"user_?name|screen_?name|(?:\b|_)login",
    "name_if_listed": rf"(?:\b|display_?)name|(?:{_PEOPLE})(?:_?id)?|(?:created|updated|reported)_by"
    r"|\bfirst",
    "company": r"(?:company|organi[sz]ation|employer)(?:_?name)?|(?:business|org)_?name",
    "address": r"(?:address|street)(?:_?line)?_?\d?|(?:\b|_)zip(?:_?code)?|post(?:al)?_?code",
    "phone": r"(?:(?:\b|_|tele|cell)phone|(?:\b|_)mobile|\btel|fax|msisdn)(?:_?(?:number|no))?",
    "ssn": r"ssn|social_security(?:_number)?",
    "card": r"(?:card|\bcc)_?(?:number|num|no)|cvv|cvc",
    "iban": r"iban",
    "thing": NON_PERSON_FIELDS,
    "secret": r"pass(?:word|wd|phrase|code)|\bpwd|secret(?:_?key)?|(?:api|access|private|license|subscription)_?key"
    r"|(?:\b|(?:access|refresh|auth|api|session|bearer|id|github|slack|bot|hf)_?)token|cookie|authorization",
}
_LABEL = re.compile("|".join(f"(?P<{kind}>(?:{pattern})$)" for kind, pattern in _LABELS.items()))
_LABEL_ENDINGS = tuple(
    "name first login id by "
    "company tion employer address street line zip code phone mobile tel fax msisdn number no num "
    f"ssn cvv cvc iban word wd phrase secret key token cookie {_PEOPLE.replace('|', ' ')}".split()
)
_ASSIGNED = re.compile(
    r"""_?\d?(?:"\s?,\s{0,80}+"value"\s?:\s?(?:\{\s{0,80}+"string_?[vV]alue"\s?:)?"""
    r"""|["'*]{0,2} ?(?:[:=](?!=)|(?<=word |.key |oken |cret )is\b)\**)[ \t]{0,4}"""
    r"""(?:"(?P<double>[^"\n]{1,2000}+)"|'(?P<single>[^'"\n]{1,2000}+)'|(?P<bare>[^\s"'{\[(<][^\n"',;&|)}\]]{0,200}+))"""
)
_QUALIFIERS = ["first", "last", "full", "middle", "api", "customer", "company", "card", "postal"]
_KEY_BACKWARDS = re.compile(rf"[\w.-]++(?i: (?:{'|'.join(word[::-1] for word in _QUALIFIERS)}))?")
_CAPITALISED = re.compile(r"[^\W\d_a-z][^\W\d_]*+(?:[ -][^\W\d_a-z][^\W\d_]*+){0,3}(?![\w(\[]|\.\w| [a-z])")
_NAME_KEY = re.compile(
    rb"ame(?:(?<=(?:rst|ast|ull|ven|ily|mer|ser|ent)[._ -][nN]ame)|(?<=(?:rst|ast|ull|ven|ily|mer|ser|ent|sur)[nN]ame))"
    rb'\\*+"(?= ?: ?\\*+"|,\s{0,80}+"value")'
)
_QUOTED_VALUE = re.compile(r"""["'] ?: ?(?:"([^"\n]{1,300}+)"|'([^'"\n]{1,300}+)')""")
_BARE_VALUE_END = re.compile(f" |(?<=[!-~])[{UNSPACED}，。、]")
_NOT_A_NAME = Tag.COMMON_WORD | Tag.SOFTWARE | Tag.LOCATION
_PATTERN_ROLES = ("dob", "birth_year", "card_ending", "security_code", "id", "account")
_FIELD_ROLES = (*_PATTERN_ROLES, "person", "name_if_listed", "company", "address", "phone", "secret")
_KEY_SUFFIX = re.compile(r"(?:_?(?:number|num|no|nr|digits|code|[0-9])|号码?|號碼?|番号|번호|_d[eou]l?_\w+)?")
_DUMMY_VALUE = re.compile(
    r"[$<{%*.]|your|example|x{3}|redacted|(?:os|process|self|args|config|settings)\.|[\w.]+[(\[]", re.I
)


@lru_cache(maxsize=4096)
def classify_field(key: str) -> str | None:
    key = re.sub(r"(?<=[a-z])(?=[A-Z])|[ -]", "_", key[-60:]).lower()
    if re.search(rf"(?:{_PEOPLE})\.name$", key):
        return "person"
    match = _LABEL.search(key.replace(".", "_") if key.endswith(".id") else key)
    if match and match.lastgroup != "name_if_listed":
        return match.lastgroup
    return _classify_by_cue(key.rpartition(".")[2]) or (match.lastgroup if match else None)


def _classify_by_cue(key: str) -> str | None:
    """Return the role of the label in the language tables that ends `key`."""
    text = NormalizedText(key)
    cues = find_cues(text, identify_languages(text).codes)
    roles = [cue.role for cue in cues if cue.role in _FIELD_ROLES and _KEY_SUFFIX.fullmatch(text.lower, cue.end)]
    return roles[0] if roles and not (roles[0] == "secret" and cues[0].language.code == "en") else None


def find_field_value(text: NormalizedText, key: str) -> Iterator[EntitySpan]:
    """Yield the span of `text`, which is the entire value of `key`, if that key denotes personal data."""
    kind = classify_field(key)
    if kind and len(text.plain) <= 2000 and '"' not in text.plain:
        yield from _validate_field_value(text.plain, 0, kind, is_quoted=True)


def find_fields(text: NormalizedText) -> Iterator[EntitySpan]:
    plain = text.plain
    if ":" not in plain and "=" not in plain and "password" not in text.tokens:
        return
    for start, word in text.locate_tokens(frozenset(filter(_is_label_ending, text.tokens))):
        end = start + len(word)
        assigned = _ASSIGNED.match(plain, end)
        if not assigned:
            continue
        key = _KEY_BACKWARDS.match(slice_before(plain, end, 50)[::-1])
        if key and (kind := classify_field(key[0][::-1])):
            group = assigned.lastgroup or "bare"
            yield from _validate_field_value(assigned[group], assigned.start(group), kind, is_quoted=group != "bare")


def find_foreign_fields(text: NormalizedText, cues: list[Cue]) -> Iterator[EntitySpan]:
    """Yield the quoted values of the keys that end in one of the non-English `cues`."""
    for cue in cues:
        is_foreign_label = cue.role in _FIELD_ROLES and cue.language.code != "en"
        if is_foreign_label and (value := _QUOTED_VALUE.match(text.plain, cue.end)):
            group = value.lastindex or 1
            yield from _validate_field_value(value[group], value.start(group), cue.role, is_quoted=True)


def find_labelled_names(source: bytes) -> Iterator[tuple[str, str]]:
    """Yield (name, field) for each name field in the raw JSON `source`. Much faster than parsing and scanning it."""
    for match in _NAME_KEY.finditer(source):
        text = NormalizedText(source[max(0, match.start() - 24) : match.end() + 240].decode(errors="ignore"))
        for start, end, kind in find_fields(text):
            if kind in ("person", "user"):
                yield text.exact[start:end], "full_name" if kind == "person" else "username"


@lru_cache(maxsize=50_000)
def _is_label_ending(word: str) -> bool:
    return word.endswith(_LABEL_ENDINGS)


def _validate_field_value(value: str, start: int, kind: str, is_quoted: bool) -> Iterator[EntitySpan]:
    """Yield the span of `value` if it is plausible for `kind`. Labels also occur in schemas, code and instructions."""
    start += len(value) - len(value.lstrip())
    value = value.strip()
    if kind in _PATTERN_ROLES:
        if span := find_role_value(value, kind):
            yield EntitySpan(start + span.start, start + span.end, span.kind)
        return
    is_single_token = " " not in value
    if not is_quoted:
        if kind in ("person", "company", "name_if_listed") and (name := _CAPITALISED.match(value)):
            value = name[0]
        elif kind in ("person", "company", "phone") or (kind == "address" and not value.isdigit()):
            return
        else:
            value = _BARE_VALUE_END.split(value, maxsplit=1)[0].rstrip(".")
    parts = TOKEN.findall(value.lower())
    if kind == "thing" or not parts or MASK in value or _DUMMY_VALUE.match(value) or FUNCTION_WORDS.issuperset(parts):
        return
    digit_count = sum(map(str.isdigit, value))
    if kind == "name_if_listed":
        kind = _classify_name_value(value, parts)
    elif kind in ("person", "company"):
        if len(parts) > 6 or (value.lower() in PRODUCTS and not get_word_tags(value) & Tag.NAME):
            return
        if digit_count or "_" in value or "/" in value:
            kind = _classify_name_value(value, parts) if kind == "person" else kind
    elif kind in ("user", "secret"):
        is_code = (
            not is_quoted
            and not digit_count
            and (
                "_" in value
                or "." in value
                or _is_prose(parts, is_single_token and value[-1].isalpha() and kind == "secret")
            )
        )
        if (
            is_code
            or len(value) < 4 - 2 * (kind == "user")
            or (len(parts) > 4 and value.count(" ") > 3 and "=" not in value)
        ):
            return
    elif kind == "address":
        if (
            value.startswith("0x")
            or not (digit_count or value[0].isupper() or value[0] > "\u0900")
            or re.fullmatch(r"[\w.:-]*[.:][\w.:-]*", value)
        ):
            return
    elif digit_count < (7 if kind == "phone" else 3):
        return
    if kind:
        yield EntitySpan(start, start + len(value), kind)


def _is_prose(parts: list[str], is_single_token: bool) -> bool:
    """After a label, a plain word is a description ("password: required") unless it stands alone and is unlike one."""
    if is_single_token and len(parts) == 1 and len(parts[0]) > 5:
        return parts[0].endswith((*_LABEL_ENDINGS, "ed", "ing", "al", "ect", "id", "able", "wrong", "hidden"))
    return all(get_word_tags(part) & Tag.WORD for part in parts)


def _classify_name_value(value: str, parts: list[str]) -> str:
    """Return "person", "user" or "" by the lexicon, since a `name` may be a tool's and a `user_id` a UUID."""
    if value[0] > "\u0900" and not value[0].isupper():
        return "person" if len(value) < 40 and is_caseless_name(value) else ""
    names = [
        get_word_tags(part) for part in parts if len(part) > 1 and part not in PRODUCTS and part not in FUNCTION_WORDS
    ]
    if len(parts) > 4 or not any(tags & Tag.NAME for tags in names):
        return ""
    has_unambiguous_name = any(
        tags & Tag.NAME and not tags & (Tag.COMMON_WORD | Tag.SOFTWARE | Tag.OTHER_PROPER_NOUN) and len(part) > 2
        for part, tags in zip(parts, map(get_word_tags, parts), strict=True)
        if part not in PRODUCTS
    )
    if re.fullmatch(r"[^\W\d_]+(?:[ '-][^\W\d_]+)*", value) and (" " in value or value[0].isupper()):
        all_names = len(names) == len(parts) and all(tags & Tag.NAME for tags in names)
        is_foreign_name = len(names) > 1 and value.istitle() and not any(tags & _NOT_A_NAME for tags in names)
        return "person" if all_names and (names[0] & Tag.FREQUENT_FIRST_NAME or is_foreign_name) else ""
    paired = len(names) > 1 and names[0] & Tag.FREQUENT_FIRST_NAME and names[1] & Tag.FREQUENT_SURNAME
    return (
        "user"
        if (has_unambiguous_name or paired) and " " not in value and not re.fullmatch("[0-9a-f-]{8,}", value)
        else ""
    )
