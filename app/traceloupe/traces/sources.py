"""Look up the source data of a step or span on demand, in `Conversation.sources`."""

from typing import Any

import msgspec

from traceloupe.parsing.json import decode, encode
from traceloupe.traces.conversation import Conversation, Span, Step
from traceloupe.traces.dialects.message_part import MessagePart
from traceloupe.traces.dialects.messages import add_item
from traceloupe.traces.envelopes.operations import parse_operation
from traceloupe.traces.envelopes.records import find_message_list, get_record_layout
from traceloupe.traces.spans.content import SpanNode, resolve_attribute
from traceloupe.traces.spans.tree import build_nodes
from traceloupe.traces.values import Json, parse_embedded_json


def format_step_source(conversation: Conversation, step: Step) -> str:
    """Return the indented JSON of the step's span, line or messages, or of `step` itself when it has no source."""
    source: bytes | msgspec.Raw = encode(step)
    if step.source < len(conversation.sources):
        source = conversation.sources[step.source]
        if conversation.made_of == "record" and (messages := _find_step_messages(decode(source), step)):
            source = encode(messages[0] if len(messages) == 1 else messages)
    return msgspec.json.format(bytes(source), indent=2).decode(errors="replace")


def _find_step_messages(record: Any, step: Step) -> list[Any]:
    record = record if type(record) is dict else {"messages": record}
    match = find_message_list(record, get_record_layout(tuple(record)))
    messages: list[Any] = []
    call: MessagePart | None = None
    for message in match[1] if match else ():
        parts: list[MessagePart] = []
        add_item(message, "user", parts)
        for part in parts:
            if step.kind != "tool":
                if (part.kind, part.text, part.media) == (step.kind, step.text, step.media):
                    return [message]
            elif part.kind == "call" and (part.name, part.text) == (step.name, step.input):
                messages, call = [message], part
            elif part.kind == "result" and part.text == step.text and (call or not step.input):
                return messages if messages and messages[0] is message else [*messages, message]
    return messages


def get_span_attributes(conversation: Conversation, span: Span) -> Json:
    """Return the span's attributes as a flat dict. JSON inside string values is not parsed."""
    node = _build_span_node(conversation, span)
    return node.operation.attributes if node else {}


def get_span_input(conversation: Conversation, span: Span) -> Any:
    """Return the span's input, parsed if it is JSON, or None if it has none."""
    if (node := _build_span_node(conversation, span)) is None:
        return None
    return parse_embedded_json(
        resolve_attribute(node.plan.arguments + node.plan.query + node.plan.prompts, node.operation.attributes)
    )


def get_span_output(conversation: Conversation, span: Span) -> Any:
    if (node := _build_span_node(conversation, span)) is None:
        return None
    return parse_embedded_json(
        resolve_attribute(node.plan.result + node.plan.documents + node.plan.replies, node.operation.attributes)
    )


def _build_span_node(conversation: Conversation, span: Span) -> SpanNode | None:
    if span.source >= len(conversation.sources):
        return None
    operation = parse_operation(decode(conversation.sources[span.source]))
    # A run's output may be in a later record than its input.
    encoded_id = operation.id.encode()
    later = (
        parse_operation(decode(raw))
        for raw in conversation.sources[span.source + 1 :]
        if encoded_id and encoded_id in bytes(raw)
    )
    return build_nodes(
        [operation, *(other for other in later if other.id == operation.id and other.role != "score")], ()
    )[0]
