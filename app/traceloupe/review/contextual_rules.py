"""Redaction rules for reports and CSV exports, whose texts appear without their source conversations."""

from collections.abc import Iterable, Mapping
from itertools import islice

from traceloupe.privacy.context_terms import ContextTermCollector
from traceloupe.privacy.rules import RedactionRules
from traceloupe.project.conversation_store import ConversationStore
from traceloupe.review.labels import Label
from traceloupe.review.notes import list_notes
from traceloupe.scheduling import iter_cooperatively

MAX_CONVERSATIONS_PER_TEXT = 50
"""A name usually occurs in a text's first conversations. Scanning all those of a common value would take minutes."""


async def build_contextual_rules(
    rules: RedactionRules,
    texts: Iterable[tuple[str, Iterable[str]]],
    store: ConversationStore,
    labels: Mapping[str, Label],
) -> RedactionRules:
    """Return `rules` extended with the PII terms found in context.

    `texts` pairs each text with its source conversation ids.
    """
    collector = ContextTermCollector(rules)
    context_ids = {
        conversation_id
        for text, ids in texts
        if collector.add_candidate_text(text)
        for conversation_id in islice(ids, MAX_CONVERSATIONS_PER_TEXT)
    }
    # Storage order reads each page once.
    async for conversation_id in iter_cooperatively(
        [conversation_id for conversation_id in store.all_rows if conversation_id in context_ids] if context_ids else []
    ):
        collector.scan_conversation(
            await store.get(conversation_id), list_notes(labels[conversation_id]) if conversation_id in labels else ()
        )
    return collector.rules
