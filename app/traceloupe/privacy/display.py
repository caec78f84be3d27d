"""Finds personal data in text on screen, which mixes fragments of many conversations."""

import re
from collections import defaultdict

from traceloupe.privacy.detectors.lexicon import Tag, get_word_tags
from traceloupe.privacy.detectors.scanner import scan_text
from traceloupe.privacy.entity_index import KnownEntityIndex
from traceloupe.privacy.policy import RedactionPolicy
from traceloupe.privacy.redactor import Redactor
from traceloupe.privacy.rules import RedactionRules
from traceloupe.privacy.spellings import remove_accents
from traceloupe.privacy.text import TOKEN, EntitySpan, NormalizedText, merge_overlapping_spans

UNCHECKED = "unchecked"
"""The kind of a possible name in text that is truncated, or whose conversations are not scanned yet."""
MAX_CACHED_TEXTS = 20_000

_INTERFACE_NAMES = (
    *("Traceloupe", "Esc", "Cohen's kappa", "Wilson interval", "Wilson intervals", "Rogan-Gladen"),
    *("Anthropic", "OpenAI", "OpenRouter", "Ollama", "Genkit", "Langfuse", "LangSmith"),
)
_TRUNCATED_END = re.compile(r"(?<![!-~\xc0-\u024f])[!-~\xc0-\u024f]{1,200}+(?:(?<=[\d)])[ \d().-]{1,30}+)?(?=…)")


class DisplayScanner:
    """Remembers every entity that it has seen, and finds it again in any later text."""

    def __init__(self, rules: RedactionRules) -> None:
        self.revision = 0
        """Incremented when an earlier result of `find_spans` may have become incomplete."""
        self._policy = RedactionPolicy(rules.replace(allowed=(*rules.allowed, *_INTERFACE_NAMES)))
        self._entity_index = KnownEntityIndex()
        self._spans: dict[str, list[EntitySpan]] = {}
        self._texts_by_token: defaultdict[str, list[str]] = defaultdict(list)

    def index_text(self, text: str, field: str = "") -> None:
        scan_result = scan_text(text, field)
        self._add_entities(
            [(scan_result.text.lower[start:end], kind) for start, end, kind in self._policy.filter_spans(scan_result)]
        )

    def index_redactor(self, redactor: Redactor) -> None:
        self._add_entities(
            [(NormalizedText(value).lower, redactor.kinds[key]) for key, value in redactor.originals.items()]
        )

    def find_spans(self, text: str, *, has_context: bool = True) -> list[EntitySpan]:
        """Return the disjoint spans to hide, as offsets in `text`. Without context, every possible name is hidden."""
        if (spans := self._spans.get(text)) is None:
            if len(self._spans) >= MAX_CACHED_TEXTS:
                self._clear_cache()
            self.index_text(text)
            spans = self._spans[text] = self._select_spans(text)
            for token in _list_cache_tokens(text):
                self._texts_by_token[token].append(text)
        if has_context:
            return spans
        words = (word for word in TOKEN.finditer(text) if is_possible_name(word[0]))
        placeholders = [match.span() for match in re.finditer(r"\[[A-Z_\d]+\]", text)]
        unchecked = [
            EntitySpan(*word.span(), UNCHECKED)
            for word in words
            if not any(start < word.start() < end for start, end in placeholders)
        ]
        return merge_overlapping_spans([*spans, *unchecked])

    def _select_spans(self, text: str) -> list[EntitySpan]:
        scan_result = scan_text(text)
        to_offset = scan_result.text.to_source_offset
        spans = [
            EntitySpan(to_offset(start), to_offset(end), kind)
            for start, end, kind in self._policy.select_spans(scan_result, self._entity_index)
        ]
        # No detector recognizes half of an e-mail address or of a number.
        for match in _TRUNCATED_END.finditer(text) if "…" in text else ():
            if re.search(r"[\d@/]|\w\.\w", match[0]) or (is_possible_name(match[0]) and not match[0].endswith("ing")):
                spans.append(EntitySpan(*match.span(), UNCHECKED))
        return merge_overlapping_spans(spans)

    def _add_entities(self, entities: list[tuple[str, str]]) -> None:
        phrase_count = self._entity_index.phrase_count
        for value, kind in entities:
            # One conversation's false positive, such as a company called Review, must not hide the interface's labels.
            if (tags := get_word_tags(value)) & Tag.NAME or not tags & Tag.COMMON_WORD:
                self._entity_index.add_entity(value, kind)
        for phrase in self._entity_index.list_phrases_after(phrase_count):
            for text in self._texts_by_token.pop(max(_list_cache_tokens(phrase), key=len, default=""), ()):
                self._spans.pop(text, None)
                self.revision += 1

    def _clear_cache(self) -> None:
        self._spans.clear()
        self._texts_by_token.clear()
        self.revision += 1


def is_possible_name(word: str) -> bool:
    """Return whether `word` could be personal data that only its conversation reveals."""
    if word.isdigit():
        return len(word) > 4
    tags = get_word_tags(word)
    if tags & Tag.FREQUENT and word[0].isupper():
        return True
    return len(word) > (2 if word.isascii() else 1) and not tags & (Tag.COMMON_WORD | Tag.SOFTWARE)


def _list_cache_tokens(text: str) -> set[str]:
    return set(re.findall(r"[a-z]+|\d+|[^\W_]", remove_accents(text)))
