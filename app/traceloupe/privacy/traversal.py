"""Applies a transform to every text in a JSON value, a step or a conversation, in a deterministic order."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from traceloupe.traces.conversation import Conversation, Media, Passage, Step

FieldText = tuple[str, str]
"""A text, and the name of the field that holds it."""
TextTransform = Callable[[str, str], str]
"""Takes a text and its field name, and returns the new text."""

# OTLP and Jaeger put an attribute's name beside its value, under these wrappers.
_WRAPPERS = frozenset(("value", "values", "stringValue", "intValue", "arrayValue", "string_value", "int_value"))


def _collect_texts(walk: Callable[[TextTransform], object]) -> list[FieldText]:
    """Return the distinct (text, field) pairs that `walk` visits, in order."""
    texts: dict[FieldText, None] = {}

    def record_text(text: str, field: str) -> str:
        if text:
            texts[text, field] = None
        return text

    walk(record_text)
    return list(texts)


def list_conversation_texts(conversation: Conversation) -> list[FieldText]:
    return _collect_texts(lambda transform: map_conversation(conversation, transform))


def list_value_texts(value: Any) -> list[FieldText]:
    return _collect_texts(lambda transform: map_value(value, transform))


def map_value(value: Any, transform: TextTransform, field: str = "") -> Any:
    if isinstance(value, str):
        return transform(value, field)
    if isinstance(value, Mapping):
        if isinstance(name := value.get("key"), str):
            field = name
        parent = field.rpartition(".")[2]
        result: dict[Any, Any] = {}
        for key, item in value.items():
            new_key = transform(key, "") if isinstance(key, str) else key
            while new_key in result:
                new_key = f"{new_key} "  # two spellings of one value: keep both entries
            result[new_key] = map_value(item, transform, field if key in _WRAPPERS else f"{parent}.{key}")
        return result
    if isinstance(value, list | tuple):
        items = [map_value(item, transform, field) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, int | float) and 1e6 <= value < 1e19 and value == int(value):
        # Phones and cards are often stored as numbers.
        digits = str(int(value))
        return value if (changed := transform(digits, field)) == digits else changed
    return value


def map_step(step: Step, transform: TextTransform) -> Step:
    return replace(
        step,
        name=step.name and transform(step.name, "speaker" if step.kind == "user" else ""),
        input=step.input and transform(step.input, ""),
        text=transform(step.text, ""),
        error=step.error and transform(step.error, ""),
        passages=step.passages
        and tuple(
            Passage(transform(passage.text, ""), passage.id and transform(passage.id, ""), passage.score)
            for passage in step.passages
        ),
        media=step.media
        and tuple(
            Media(
                _map_media_url(attachment.url, transform), attachment.mime_type and transform(attachment.mime_type, "")
            )
            for attachment in step.media
        ),
        model=step.model and transform(step.model, ""),
        agent=step.agent and transform(step.agent, ""),
        span_id=step.span_id and transform(step.span_id, "span_id"),
    )


def _map_media_url(url: str, transform: TextTransform) -> str:
    # No detector can read a picture, so an embedded one is left out whole.
    return "[MEDIA]" if url[:5].lower() == "data:" else transform(url, "")


def map_conversation(conversation: Conversation, transform: TextTransform) -> Conversation:
    """Return `conversation` with `transform` applied to every text except the id and the raw sources.

    The unmapped fields are omitted, so that they cannot change the placeholders in the steps.
    """
    return replace(
        conversation,
        unmapped_fields=(),
        steps=[map_step(step, transform) for step in conversation.steps],
        metadata=map_value(conversation.metadata, transform),
        spans=[
            replace(
                span,
                id=transform(span.id, "span_id"),
                parent_id=span.parent_id and transform(span.parent_id, "span_id"),
                name=transform(span.name, ""),
                kind=transform(span.kind, ""),
                error=span.error and transform(span.error, ""),
            )
            for span in conversation.spans
        ],
        file=transform(conversation.file, ""),
        model=conversation.model and transform(conversation.model, ""),
        agent=conversation.agent and transform(conversation.agent, ""),
        thread_id=conversation.thread_id and transform(conversation.thread_id, "thread_id"),
    )
