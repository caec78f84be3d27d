"""Redaction of codes, categories and notes for models and reports, and the mapping back to the originals."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from traceloupe.coding.analysis import FailureAnalysis
from traceloupe.coding.spelling import normalize_name, normalize_whitespace
from traceloupe.formatting import truncate
from traceloupe.privacy.rules import RedactionRules
from traceloupe.project.conversation_store import ConversationStore
from traceloupe.review.labels import Label
from traceloupe.review.notes import list_notes

if TYPE_CHECKING:
    from traceloupe.privacy.redactor import Redactor

CONTEXT_CONVERSATION_COUNT = 3
"""The number of a code's conversations that are scanned for PII that may occur in the code."""


def join_notes(label: Label) -> str:
    """Return the label's comment and pinned notes, one per line."""
    return "\n".join(filter(None, (label.comment.strip(), *(pin.note.strip() for pin in label.pins))))


def truncate_note(text: str, max_length: int) -> str:
    """Truncate `text` to `max_length`. Call it after redaction, since detectors miss a truncated email address."""
    return truncate(normalize_whitespace(text), max_length)


class AliasMap:
    """Unique redacted aliases of names.

    Redaction can make two names equal, and models alter the spelling of what they copy.
    """

    def __init__(self) -> None:
        self.by_original: dict[str, str] = {}
        self._originals_by_alias: dict[str, str] = {}
        self._originals_by_normalized_alias: dict[str, str] = {}

    def add(self, original: str, redacted: str) -> str:
        alias, suffix = redacted, 1
        while alias in self._originals_by_alias:
            suffix += 1
            alias = f"{redacted} ({suffix})"
        self.by_original[original], self._originals_by_alias[alias] = alias, original
        self._originals_by_normalized_alias.setdefault(normalize_name(alias), original)
        return alias

    def find_original(self, alias: str) -> str | None:
        return self._originals_by_alias.get(alias) or self._originals_by_normalized_alias.get(normalize_name(alias))


@dataclass
class TaxonomyRedactor:
    """Redacts each text with the redactors of its source conversations, since a name may be detectable only in that
    context.
    """

    store: ConversationStore
    analysis: FailureAnalysis
    rules: RedactionRules
    pause: Callable[[], Awaitable[object]] = lambda: asyncio.sleep(0)
    """Awaited between conversations, so that a page stays responsive."""
    _redactors: dict[str, Redactor] = field(default_factory=dict)

    async def load_redactor(self, conversation_id: str) -> Redactor:
        from traceloupe.privacy.redactor import (
            Redactor,  # The detectors are slow to load, and Analyze opens without them.
        )

        if conversation_id not in self._redactors:
            label = self.analysis.labels[conversation_id]
            conversation = await self.store.get(conversation_id) if self.rules.enabled else None
            self._redactors[conversation_id] = Redactor(self.rules, conversation, list_notes(label))
            await self.pause()
        return self._redactors[conversation_id]

    async def redact_text(self, text: str, conversation_ids: Iterable[str] = (), metadata_key: str = "") -> str:
        """Redact `text` in the context of `conversation_ids`. `metadata_key` is the key whose value it is, if any."""
        from traceloupe.privacy.redactor import Redactor

        for conversation_id in conversation_ids:
            text = (await self.load_redactor(conversation_id)).redact_text(text, metadata_key)
        return Redactor(self.rules).redact_text(text, metadata_key)

    async def redact_note(self, conversation_id: str, max_length: int) -> str:
        redacted = (await self.load_redactor(conversation_id)).redact_text(
            join_notes(self.analysis.labels[conversation_id])
        )
        return truncate_note(" · ".join(filter(str.strip, redacted.splitlines())), max_length)

    async def redact_codes(self, codes: Iterable[str]) -> AliasMap:
        aliases = AliasMap()
        for code in codes:
            aliases.add(code, await self.redact_text(code, self.select_context_ids(code)))
        return aliases

    async def redact_category_text(self, codes: Sequence[str], text: str) -> str:
        """Redact `text`, the name or description of a category that has `codes`."""
        from traceloupe.privacy.redactor import Redactor
        from traceloupe.review.contextual_rules import build_contextual_rules

        text = await self.redact_text(
            text, (conversation_id for code in codes for conversation_id in self.select_context_ids(code)[:1])
        )
        texts_with_ids = [(text, self.analysis.codes.get(code, ())) for code in codes]
        return Redactor(
            await build_contextual_rules(self.rules, texts_with_ids, self.store, self.analysis.labels)
        ).redact_text(text)

    def select_context_ids(self, code: str) -> list[str]:
        """Return the id of the first conversation with `code`, followed by ids of others with distinct notes."""
        conversation_ids = self.analysis.codes.get(code, [])
        return list(
            dict.fromkeys(
                (
                    *conversation_ids[:1],
                    *select_ids_with_distinct_notes(self.analysis.labels, conversation_ids, CONTEXT_CONVERSATION_COUNT),
                )
            )
        )[:CONTEXT_CONVERSATION_COUNT]


def select_ids_with_distinct_notes(
    labels: Mapping[str, Label], conversation_ids: Iterable[str], max_count: int
) -> list[str]:
    """Return the first `max_count` of `conversation_ids` whose notes are non-empty and distinct."""
    ids_by_note: dict[str, str] = {}
    for conversation_id in conversation_ids:
        if len(ids_by_note) == max_count:
            break
        if note := join_notes(labels[conversation_id]):
            ids_by_note.setdefault(note, conversation_id)
    return list(ids_by_note.values())
