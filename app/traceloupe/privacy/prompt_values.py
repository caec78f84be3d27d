"""The values that were redacted in a judge's prompt, so that a transcript gives them the same placeholders.

An exported judge must not hold the values, so each is stored as a truncated hash.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence

from pydantic import Field

from traceloupe.privacy.spellings import WORD, normalize_value, remove_accents, remove_legal_form
from traceloupe.records import Record

FIRST_PROMPT_NUMBER = 901
"""Far above the numbers of most transcripts, which therefore stay as they are on screen."""
_NAME_KINDS = ("person", "company")


class PromptValue(Record):
    """A value that a placeholder in the prompt stands for."""

    placeholder: str = Field(pattern=r"^\[[A-Z_]+_\d{1,9}[A-Z_]*\]$")
    kind: str
    digest: str = Field(default="", description="A truncated hash. Empty if the value is unknown.")
    word_count: int = Field(default=0, ge=0, description="Of a name, which is also searched for where undetected.")


def build_prompt_value(placeholder: str, kind: str, value: str, salt: str) -> PromptValue:
    word_count = len(_normalize(kind, value).split()) if kind in _NAME_KINDS else 0
    return PromptValue(
        placeholder=placeholder, kind=kind, digest=_compute_digest(kind, value, salt), word_count=word_count
    )


class PromptValueMatcher:
    def __init__(self, values: Sequence[PromptValue], salt: str) -> None:
        self._values = {value.digest: value for value in reversed(values) if value.digest}
        self._word_counts = sorted({value.word_count for value in values} - {0})
        self._salt = salt

    def find_placeholder(self, kind: str, value: str) -> str | None:
        match = self._values.get(_compute_digest(kind, value, self._salt))
        return match.placeholder if match else None

    def find_domain_placeholder(self, kind: str, value: str) -> str | None:
        """Return the placeholder of the prompt's domain that the URL or e-mail address `value` is on, if any."""
        if kind not in ("url", "email"):
            return None
        labels = re.split("[/?#]", normalize_value(kind, value))[0].rpartition("@")[2].partition(":")[0].split(".")[-8:]
        placeholders = (self.find_placeholder("url", ".".join(labels[index:])) for index in range(len(labels) - 1))
        return next(filter(None, placeholders), None)

    def find_names(self, texts: Iterable[str]) -> Iterator[tuple[str, str]]:
        """Yield (spelling, kind) for the prompt's names in `texts`, where a detector may lack the context for them."""
        seen: set[str] = set()
        for text in texts if self._word_counts else ():
            words = list(WORD.finditer(text))
            for word_count in self._word_counts:
                for first, last in zip(words, words[word_count - 1 :], strict=False):
                    if (spelling := text[first.start() : last.end()]) not in seen:
                        seen.add(spelling)
                        key = " ".join(WORD.findall(remove_accents(spelling)))
                        if (match := self._values.get(_hash_text(key, 12))) and match.word_count:
                            yield spelling, match.kind


def _normalize(kind: str, value: str) -> str:
    return remove_legal_form(normalize_value(kind, value)) if kind == "company" else normalize_value(kind, value)


def _compute_digest(kind: str, value: str, salt: str) -> str:
    key = _normalize(kind, value)
    if kind == "term":
        return _hash_text(salt + key.replace(" ", ""), 12)
    # Numbers can be enumerated, so their hash is short enough that many of them share it.
    return _hash_text(key, 12 if kind in (*_NAME_KINDS, "url", "email", "address", "user") else 5)


def _hash_text(text: str, length: int) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:length]
