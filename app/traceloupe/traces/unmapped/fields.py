"""Compare a conversation's sources with its steps and metadata."""

import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Raw

from traceloupe.parsing.json import decode
from traceloupe.traces.conversation import Conversation, UnmappedField
from traceloupe.traces.envelopes.otlp import decode_span_content
from traceloupe.traces.spans.conventions import parse_span_kind
from traceloupe.traces.unmapped.repeats import ConversationContent
from traceloupe.traces.unmapped.technical import classify_key, classify_path, is_technical_value
from traceloupe.traces.unmapped.texts import format_path, get_last_key, list_texts

_CHUNK_PATH = re.compile("delta|chunk|token|stream|partial", re.IGNORECASE)
_SPAN_PAYLOAD_KEYS = ("input", "output", "input.value", "output.value")


def update_unmapped_fields(
    conversation: Conversation, other_fields: Iterable[UnmappedField] = (), other_sources: Sequence[Raw] = ()
) -> None:
    """Set `conversation.unmapped_fields`, and add the annotations that it lacks to its metadata.

    `other_fields` and `other_sources` hold text from outside its sources: its envelope, or a merged version.
    """
    content = ConversationContent(conversation)
    unmapped: dict[str, UnmappedField] = {}
    annotations: dict[str, dict[str, None]] = {}
    for field in (*_iter_source_fields(conversation, other_sources, content), *other_fields):
        kind = classify_path(field.path, conversation.format)
        if kind == "technical" or field.text in unmapped:
            continue
        if content.has_text(
            field.text, is_chunk=conversation.made_of == "turns" or bool(_CHUNK_PATH.search(field.path))
        ):
            continue
        if kind == "annotation":
            annotations.setdefault(field.path.replace("[*]", ""), {})[field.text] = None
        else:
            unmapped[field.text] = field
    conversation.unmapped_fields = tuple(unmapped.values())
    for key, texts in annotations.items():
        previous = [str(conversation.metadata[key])] if key in conversation.metadata else []
        conversation.metadata = conversation.metadata | {key: "\n".join([*previous, *texts])}


def _iter_source_fields(
    conversation: Conversation, other_sources: Sequence[Raw], content: ConversationContent
) -> Iterator[UnmappedField]:
    aside_sources: set[int] | None = None
    is_otlp = conversation.format.startswith("OTLP")
    for index, source in enumerate((*conversation.sources, *other_sources)):
        record = decode_span_content(source, content.texts) if is_otlp else decode(source)
        for path, text in list_texts(record, content.texts):
            if is_technical_value(text, key := get_last_key(path)):
                continue
            if key in _SPAN_PAYLOAD_KEYS and conversation.spans and text.isascii() and text.isidentifier():
                continue  # such as the node that a router chose, which the span tree shows
            aside_sources = _find_aside_sources(conversation) if aside_sources is None else aside_sources
            if index not in aside_sources or not (classify_key(key) == "content" or str(key).endswith(".value")):
                yield UnmappedField(format_path(path), text)


def _find_aside_sources(conversation: Conversation) -> set[int]:
    """Return the source indexes of evaluators, embeddings and prompt templates, whose messages the span tree shows."""
    aside_ids: set[str | None] = set()
    for span in conversation.spans:
        if span.parent_id in aside_ids or parse_span_kind(span.kind) == "aside":
            aside_ids.add(span.id)
    return {span.source for span in conversation.spans if span.id in aside_ids}
