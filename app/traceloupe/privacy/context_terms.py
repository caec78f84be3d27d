"""Redaction of text aggregated from many conversations, of which only one may show that a word is personal data."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from traceloupe.privacy.detectors.lexicon import Tag, get_word_tags
from traceloupe.privacy.redactor import Redactor
from traceloupe.privacy.rules import RedactionRules
from traceloupe.privacy.text import TOKEN
from traceloupe.traces.conversation import Conversation

MAX_SCANS_PER_WORD = 20
"""A word is no longer checked after this many conversations that contain it have been scanned."""


class ContextTermCollector:
    """Finds words in aggregate text that are personal data in their source conversations.

    Call `add_candidate_text`, then `scan_conversation`. `rules` then includes the detected terms.
    """

    def __init__(self, rules: RedactionRules) -> None:
        self._rules = rules
        self._texts_by_word: defaultdict[str, set[str]] = defaultdict(set)
        self._scan_counts: Counter[str] = Counter()
        self._detected_terms: set[str] = set()

    @property
    def rules(self) -> RedactionRules:
        return self._rules.replace(terms=(*self._rules.terms, *sorted(self._detected_terms)))

    def add_candidate_text(self, text: str) -> bool:
        """Register `text`, and return whether it has a word that could be personal data."""
        candidates = [word.lower() for word in TOKEN.findall(text) if self._rules.enabled and _is_candidate_word(word)]
        for word in candidates:
            self._texts_by_word[word].add(text)
        return bool(candidates)

    def scan_conversation(self, conversation: Conversation, notes: Iterable[str] = ()) -> None:
        if not self._texts_by_word:
            return
        notes = list(notes)
        full_text = " ".join(
            (*(step.full_text for step in conversation.steps), *notes, str(conversation.metadata.values()))
        )
        words = [
            word
            for word in self._texts_by_word.keys() & TOKEN.findall(full_text.lower())
            if self._scan_counts[word] < MAX_SCANS_PER_WORD
        ]
        if words:
            self._scan_counts.update(words)
            redactor = Redactor(self._rules, conversation, notes)
            self._detected_terms.update(
                value
                for word in words
                for text in self._texts_by_word[word]
                for value in redactor.find_context_entities(text)
            )


def _is_candidate_word(word: str) -> bool:
    if word.isdigit():
        return len(word) > 3
    return len(word) > 1 and not (word.islower() and get_word_tags(word) & Tag.COMMON_WORD)
