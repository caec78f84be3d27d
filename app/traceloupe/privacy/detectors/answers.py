"""Detects a value that is given as the answer to the question before it, as in "And your password?"."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

from traceloupe.privacy.detectors.cue_search import find_cues
from traceloupe.privacy.detectors.cues import FUNCTION_WORDS
from traceloupe.privacy.detectors.labelled_values import KIND_BY_ROLE, find_role_value
from traceloupe.privacy.detectors.lexicon import Tag, get_word_tags
from traceloupe.privacy.detectors.segments import identify_languages
from traceloupe.privacy.detectors.spaced_names import WORD, classify_word
from traceloupe.privacy.detectors.unspaced_names import is_unspaced_name
from traceloupe.privacy.text import EntitySpan, NormalizedText
from traceloupe.traces.conversation import Step

ANSWER_FIELD_PREFIX = "answer to "
_MAX_ANSWER_LENGTH, _MAX_QUESTION_LENGTH = 120, 240
_SENTENCE = re.compile(r"(?:[^.!?。।\n]|\.(?! ))+[.!?。।]?")
_PASSPHRASE = re.compile("[A-Za-z]+(?: [A-Za-z0-9]+){1,7}")
_VERB_SUFFIXES = ("ed", "ing", "ot", "otten")
_ROLES = (KIND_BY_ROLE.keys() - {"card_brand"}) | {"person"}


def classify_answers(steps: Sequence[Step]) -> dict[str, str]:
    """Return a field name for the text of each short user step that answers a request for personal data."""
    if len(steps) < 2:
        return {}
    messages = (step for step in steps if step.kind in ("user", "assistant"))
    return {
        answer.text: ANSWER_FIELD_PREFIX + " ".join(roles)
        for question, answer in pairwise(messages)
        if (question.kind, answer.kind) == ("assistant", "user") and 0 < len(answer.text) <= _MAX_ANSWER_LENGTH
        if (roles := _classify_question(question.text[-_MAX_QUESTION_LENGTH:]))
    }


@lru_cache(maxsize=512)
def _classify_question(question: str) -> tuple[str, ...]:
    """Return the roles of the labels in the last question, or else in the last two sentences, of `question`."""
    text = NormalizedText(question)
    sentences = list(_SENTENCE.finditer(text.plain))
    asked = [sentence for sentence in sentences if sentence[0].endswith("?")][-1:] or sentences[-2:]
    roles: list[str] = []
    for cue in find_cues(text, identify_languages(text).codes, is_exhaustive=True) if asked else ():
        role = cue.role.removeprefix("question_")
        if asked[0].start() <= cue.start and role in _ROLES:
            # After "order" or "invoice", digits are more likely that number.
            roles = [kept for kept in roles if kept in ("dob", "person")] if role == "other" else [*roles, role]
    return tuple(dict.fromkeys(roles))


def find_answer_values(text: NormalizedText, field: str) -> Iterator[EntitySpan]:
    """Yield the values in the answer `text`. `field` is its name from `classify_answers`."""
    plain = text.plain
    value = plain.strip(" \n.。!")
    start = plain.find(value)
    cues = find_cues(text, identify_languages(text).codes, is_exhaustive=True)
    other_start = min((cue.start for cue in cues if cue.role == "other"), default=len(plain))
    for role in field.removeprefix(ANSWER_FIELD_PREFIX).split():
        if role == "person":
            if _is_name_answer(value, text):
                yield EntitySpan(start, start + len(value), "person")
        elif role == "secret" and re.fullmatch("[!-~]{5,}", value) and not _is_reply_word(value, text):
            yield EntitySpan(start, start + len(plain.strip(" \n.。")), "secret")
        elif role == "secret" and not cues and _is_passphrase(value, text):
            yield EntitySpan(start, start + len(value), "secret")
        elif span := find_role_value(plain[:other_start], role):
            yield span


def _is_reply_word(value: str, text: NormalizedText) -> bool:
    """Return whether `value` is a reply such as "done" or "gracias". Rarer words are taken for passwords."""
    lower = value.lower().rstrip("?")
    is_reply = lower in FUNCTION_WORDS or lower.endswith(_VERB_SUFFIXES) or len(lower) < 6
    is_foreign = any(classify_word(lower, code) in ("stop", "word") for code in identify_languages(text).codes)
    return lower.isalpha() and ((is_reply and bool(get_word_tags(lower) & Tag.WORD)) or is_foreign)


def _is_passphrase(value: str, text: NormalizedText) -> bool:
    """Return whether `value` is a sequence of uninflected content words, and so not a sentence."""
    if not _PASSPHRASE.fullmatch(value) or identify_languages(text).latin_segments:
        return False
    words = value.lower().split()
    if not FUNCTION_WORDS.isdisjoint(words) or any(word.endswith(_VERB_SUFFIXES) for word in words):
        return False
    has_rare_word = any(word.isalpha() and not get_word_tags(word) & Tag.FREQUENT for word in words)
    return has_rare_word and (len(words) > 3 or words[-1].isdigit())


def _is_name_answer(value: str, text: NormalizedText) -> bool:
    profile = identify_languages(text)
    if any(segment.language_code != "hi" for segment in profile.script_segments):
        return any(is_unspaced_name(value, code) for code in profile.codes if code in ("zh", "ja", "ko"))
    words = WORD.findall(value)
    if not 0 < len(words) < 5 or " ".join(words) != value or not FUNCTION_WORDS.isdisjoint(map(str.lower, words)):
        return False
    if any(classify_word(words[0], code) in ("stop", "word") for code in profile.codes):
        return False
    return all(tags & Tag.NAME or not tags for tags in map(get_word_tags, words))
