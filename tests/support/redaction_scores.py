"""Scores redaction on labelled text. The score tests and `python -m benchmarks redaction` share it."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from traceloupe.privacy.redactor import Redactor
from traceloupe.privacy.rules import RedactionRules
from traceloupe.traces.conversation import Conversation, Step

HELD_OUT_PATH = Path(__file__).parents[1] / "privacy/held-out.txt"
SENTENCE_TYPES = (
    *("PERSON", "ORGANIZATION", "PHONE_NUMBER", "STREET_ADDRESS"),
    *("CREDIT_CARD", "EMAIL_ADDRESS", "DOMAIN_NAME", "IBAN_CODE", "US_SSN", "IP_ADDRESS"),
)
_MARKED_VALUE = re.compile("⟦(.*?)⟧")


class Case(NamedTuple):
    language: str
    type: str
    text: str
    hidden: list[str]
    kept: list[str]


def redact_message(text: str) -> str:
    conversation = Conversation("c", "test", [Step("user", text)])
    return Redactor(RedactionRules(), conversation).redact_conversation().steps[0].text


def read_json_lines(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def read_held_out_cases() -> Iterator[Case]:
    for line in HELD_OUT_PATH.read_text(encoding="utf-8").splitlines():
        if not line.startswith("#"):
            language, value_type, marked = line.split(" ", 2)
            parts = _MARKED_VALUE.split(marked)
            words = [word for value in parts[1::2] for word in re.split(r"[\s,/.()-]+", value) if len(word) > 2]
            hidden = [*parts[1::2], *(word for word in words if word not in "".join(parts[::2]))]
            yield Case(language, value_type, "".join(parts), hidden, [part.strip(" .,") for part in parts[::2]])


def read_multilingual_cases(path: Path) -> Iterator[Case]:
    for row in read_json_lines(path):
        text = "\n".join(message["content"] for message in row["messages"])
        yield Case(row["language"], row["type"], text, row["hidden"], row["kept"])


def score_cases(cases: Iterable[Case]) -> dict[str, dict[str, float]]:
    """Return the fractions "hidden", "kept" and "unchanged" of `cases`, for "all" and for each language."""
    outcomes = defaultdict(lambda: defaultdict(list))
    for case in cases:
        redacted = redact_message(case.text)
        for group in ("all", case.language):
            if case.hidden:
                outcomes[group]["hidden"].append(not any(value in redacted for value in case.hidden))
                outcomes[group]["kept"].append(all(value in redacted for value in case.kept))
            else:
                outcomes[group]["unchanged"].append(redacted == case.text)
    return {group: {name: mean(hits) for name, hits in measures.items()} for group, measures in outcomes.items()}


def score_sentences(path: Path) -> dict[str, float]:
    """Return the fraction of values "hidden", also for each of `SENTENCE_TYPES`, and of the other words "kept"."""
    hits_by_type, kept_count, word_count = defaultdict(list), 0, 0
    for row in read_json_lines(path):
        redacted, rest = _count_words(redact_message(row["text"])), row["text"]
        for value in sorted((span["value"] for span in row["spans"]), key=len, reverse=True):
            rest = rest.replace(value, " ")
        other_words = _count_words(rest)
        for span in row["spans"]:
            hits_by_type[span["type"]].append((redacted.keys() - other_words).isdisjoint(_count_words(span["value"])))
        kept_count += (other_words & redacted).total()
        word_count += other_words.total()
    hidden = mean(hit for value_type in SENTENCE_TYPES for hit in hits_by_type[value_type])
    by_type = {value_type: mean(hits_by_type[value_type]) for value_type in SENTENCE_TYPES}
    return {"hidden": hidden, "kept": kept_count / word_count, **by_type}


def _count_words(text: str) -> Counter[str]:
    return Counter(re.findall(r"\w+", text))
