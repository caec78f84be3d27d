"""Collects the names in a dataset, for the user to add as terms or to allow."""

from collections.abc import Iterator
from dataclasses import dataclass

from traceloupe.privacy.detectors.lexicon import Tag
from traceloupe.privacy.detectors.mentions import CAPITALIZED_RUN, split_name_candidates
from traceloupe.privacy.detectors.scanner import scan_text
from traceloupe.privacy.rules import RedactionRules
from traceloupe.privacy.text import EntitySpan, NormalizedText, exclude_contained_spans
from traceloupe.privacy.traversal import list_conversation_texts
from traceloupe.traces.conversation import Conversation

MAX_NAMES = 50_000
_CONTEXT_LENGTH = 45


@dataclass
class NameSuggestion:
    name: str
    kind: str
    """"person", "company", or "unsure" for one that redaction would leave."""
    text_before: str
    text_after: str
    """With `text_before`, the context of its first occurrence."""
    conversation_count: int = 0


class NameScanner:
    def __init__(self) -> None:
        self.conversation_count = 0
        self._suggestions: dict[str, NameSuggestion] = {}

    @property
    def is_full(self) -> bool:
        return len(self._suggestions) >= MAX_NAMES

    def scan_conversation(self, conversation: Conversation) -> Iterator[None]:
        """Count the names in `conversation`. Yields after each text, so that the caller can yield to the event loop."""
        counted: set[str] = set()
        for source, field in list_conversation_texts(conversation):
            text, spans = scan_text(source, field)
            detected = [span for span in spans if span.kind in ("person", "company")]
            for start, end, kind in detected + exclude_contained_spans(list(_find_uncertain_names(text)), spans):
                key = " ".join(text.lower[start:end].split())
                if key not in self._suggestions:
                    text_before, text_after = (
                        text.exact[max(0, start - _CONTEXT_LENGTH) : start],
                        text.exact[end : end + _CONTEXT_LENGTH],
                    )
                    self._suggestions[key] = NameSuggestion(text.exact[start:end], kind, text_before, text_after)
                if key not in counted:
                    counted.add(key)
                    self._suggestions[key].conversation_count += 1
            yield
        self.conversation_count += 1

    def list_undecided(self, rules: RedactionRules) -> list[NameSuggestion]:
        """Return the suggestions that are on neither list of `rules`, by descending conversation count."""
        decided = {NormalizedText(entry).lower for entry in (*rules.terms, *rules.allowed)}
        pending = [suggestion for key, suggestion in self._suggestions.items() if key not in decided]
        return sorted(pending, key=lambda suggestion: -suggestion.conversation_count)


def _find_uncertain_names(text: NormalizedText) -> Iterator[EntitySpan]:
    """Yield the spans of capitalized words that are not common English."""
    for run in CAPITALIZED_RUN.finditer(text.plain):
        for words in split_name_candidates(run[0]):
            for word in words:
                is_name = (
                    word.role == "either"
                    and word.tags & Tag.FIRST_NAME
                    and not word.tags & (Tag.COMMON_WORD | Tag.OTHER_PROPER_NOUN)
                )
                if (is_name or word.role in ("name", "unknown", "company")) and not run[0][word.end - 1].isupper():
                    yield EntitySpan(run.start() + word.start, run.start() + word.end, "unsure")
