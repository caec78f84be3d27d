"""Assemble the records of one trace into a conversation."""

from msgspec import Raw

from traceloupe.traces.conversation import Conversation, Span
from traceloupe.traces.dialects import media
from traceloupe.traces.dialects.flattened import fill_template
from traceloupe.traces.envelopes.operations import DROPPED_KEY, RESPONSE_ID_KEY, Operation
from traceloupe.traces.identity import compute_digest
from traceloupe.traces.scores import add_scores, parse_cost, parse_token_usage
from traceloupe.traces.spans.content import SpanNode, resolve_attribute
from traceloupe.traces.spans.conventions import ExtraKeys
from traceloupe.traces.spans.conversion import SpanTreeConverter
from traceloupe.traces.spans.tree import build_nodes, build_tree
from traceloupe.traces.values import (
    add_metadata,
    coerce_count,
    coerce_identifier,
    compute_duration,
    get_first_present,
    get_nested,
    parse_embedded_json,
)

NOT_CAPTURED = (
    "The model calls in this trace carry no text. Most instrumentations leave it out until content capture is turned "
    "on (for OpenTelemetry, OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT), or write it to a separate logs "
    "export, which you can load too."
)
NO_MODEL_CALL = (
    "This trace has no model call, input or output under a known attribute. It may be other work, such as an HTTP "
    "request or an embedding, or the rest of it may be in another file. A mapping can name your own keys."
)
ONLY_SCORES = "Only scores were found for this trace. Load the export that holds the trace itself."

STORED_BY_REFERENCE = "The trace has only the addresses of its messages (`gen_ai.*_ref`), which are not fetched."

OMISSION_NOTICES = {
    "incomplete.dropped_attributes": (
        "The tracer dropped span attributes in {}, so messages may be missing. Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT."
    ),
    "incomplete.stored_by_reference": (
        "Content is stored by reference (`gen_ai.*_ref`) in {}, and is not fetched. Record it on the spans to read it."
    ),
    "incomplete.response_text": (
        "Model calls have only a response id in {}, so questions and answers are missing. Record their input and "
        "response in your trace processor."
    ),
    "incomplete.document_text": "Retrieved documents have only ids in {}, so answers cannot be checked against them.",
}
"""Maps the metadata key that flags content missing from a trace to its notice, which takes the conversation count."""

_THREAD_KEYS = ("thread_id", "session_id", "conversation_id", "mlflow.trace.session")
_INTERNAL_KEY_PREFIXES = (
    "attributes",
    "resourceAttributes",
    "scope",
    "langgraph_",
    "ls_",
    "lc_",
    "checkpoint_",
    "mlflow.",
    "LANGSMITH_",
)


def assemble_conversation(
    id: str, format: str, operations: list[Operation], sources: list[Raw], extra_keys: ExtraKeys
) -> Conversation:
    """Build a conversation from `operations`, which are mutated. `operations[n]` was read from `sources[n]`."""
    for index, operation in enumerate(operations):
        operation.source = index
    nodes = build_nodes(operations, extra_keys)
    roots = build_tree(nodes)
    steps = SpanTreeConverter(roots).build_steps()
    conversation = Conversation(id, format, steps, compute_digest(steps), sources=sources, made_of="spans")
    dialect, has_token_counts = None, False
    for node in nodes:
        _apply_span_metadata(conversation, node)
        dialect = dialect or node.plan.dialect
        has_token_counts = (
            has_token_counts or node.plan.has_token_counts or (node.kind == "model" and bool(node.plan.output))
        )
    if dialect and format in ("OTLP", "Spans", "Jaeger"):
        conversation.format = f"{format} ({dialect})"
    if has_token_counts:
        _count_tokens(conversation, roots)
    if any(node.plan.cost for node in nodes) and (cost := _sum_cost(roots)):
        conversation.metadata["cost"] = cost
    for step in steps:
        if not step.depth:
            conversation.model = step.model or conversation.model
            conversation.agent = conversation.agent or step.agent
        if step.passages and step.passages[0].text == media.NOT_CAPTURED:
            conversation.metadata["incomplete.document_text"] = True
    if not conversation.has_text:
        has_model_call = any(node.kind == "model" for node in nodes)
        conversation.note = NOT_CAPTURED if has_model_call else NO_MODEL_CALL if conversation.spans else ONLY_SCORES
        if "incomplete.stored_by_reference" in conversation.metadata:
            conversation.note = STORED_BY_REFERENCE
    # Freeing a linked tree recurses once per level, and a deep one would overflow the browser's stack.
    for node in nodes:
        node.children.clear()
    return conversation


def _apply_span_metadata(conversation: Conversation, node: SpanNode) -> None:
    operation, layout, metadata = node.operation, node.plan, conversation.metadata
    attributes, start, end = operation.attributes, operation.start, operation.end
    for template in layout.scores:
        add_scores(metadata, parse_embedded_json(fill_template(template, attributes)))
    if operation.role == "score":
        return
    # A trace-level record is listed as a span only when the trace has no other spans.
    if operation.role != "trace" or not any(child.operation.role != "score" for child in node.children):
        span_id, name, parent_id, error = operation.id, operation.name, operation.parent_id, operation.error
        conversation.spans.append(
            Span(span_id, name, parent_id, node.declared_kind, start, node.duration, error, operation.source)
        )
    if start:
        trace_start = conversation.started_at = conversation.started_at or start
        if end and end - trace_start > (conversation.duration or 0):
            conversation.duration = compute_duration(trace_start, end)
    if layout.has_dropped_attributes and attributes[DROPPED_KEY] not in (0, "0"):
        metadata["incomplete.dropped_attributes"] = True
    if RESPONSE_ID_KEY in attributes:
        metadata["incomplete.response_text"] = True
    if layout.has_references:
        metadata["incomplete.stored_by_reference"] = True
    if layout.model and not conversation.model:
        conversation.model = coerce_identifier(get_first_present(attributes, layout.model))
    if layout.thread and not conversation.thread_id:
        conversation.thread_id = coerce_identifier(get_first_present(attributes, layout.thread))
    for key, name in layout.metadata:
        value = parse_embedded_json(attributes[key])
        if type(value) is dict and (not name or name == "tags"):
            conversation.thread_id = conversation.thread_id or coerce_identifier(get_first_present(value, _THREAD_KEYS))
            for field, item in value.items():
                if field not in metadata and not field.startswith(_INTERNAL_KEY_PREFIXES):
                    add_metadata(metadata, field, item, 1)
        elif name not in metadata and not name.startswith(_INTERNAL_KEY_PREFIXES):
            add_metadata(metadata, name, value)


def _count_tokens(conversation: Conversation, roots: list[SpanNode]) -> None:
    """Sum the innermost counts, since the spans around a model call repeat or total them."""
    order = roots.copy()
    for node in order:
        order += node.children
    totals: dict[int, tuple[int, int]] = {}
    for node in reversed(order):
        child_totals = [totals[id(child)] for child in node.children if id(child) in totals] if totals else None
        if child_totals:
            totals[id(node)] = (
                sum(input_tokens for input_tokens, _ in child_totals),
                sum(output_tokens for _, output_tokens in child_totals),
            )
        elif node.kind != "aside" and not node.is_duplicate and any(counts := _get_token_counts(node)):
            totals[id(node)] = counts[0] or 0, counts[1] or 0
    for root in roots if totals else ():
        input_tokens, output_tokens = totals.get(id(root), (0, 0))
        conversation.input_tokens = (conversation.input_tokens or 0) + input_tokens
        conversation.output_tokens = (conversation.output_tokens or 0) + output_tokens


def _sum_cost(roots: list[SpanNode]) -> float:
    """Return the recorded cost. A span's own cost may be the total of its children, so the larger of the two counts."""
    order = roots.copy()
    for node in order:
        order += node.children
    totals: dict[int, float] = {}
    for node in reversed(order):
        own_cost = 0 if node.is_duplicate else parse_cost(get_first_present(node.operation.attributes, node.plan.cost))
        totals[id(node)] = max(own_cost, sum(totals[id(child)] for child in node.children))
    return round(sum(totals[id(root)] for root in roots), 10)


def _get_token_counts(node: SpanNode) -> tuple[int | None, int | None]:
    attributes, layout = node.operation.attributes, node.plan
    if layout.input_tokens or layout.output_tokens:
        counts = (
            coerce_count(get_first_present(attributes, layout.input_tokens)),
            coerce_count(get_first_present(attributes, layout.output_tokens)),
        )
        if any(counts):
            return counts
    if layout.usage and any(counts := parse_token_usage(get_first_present(attributes, layout.usage))):
        return counts
    output = resolve_attribute(layout.output, attributes) if node.kind == "model" else None
    if type(output) is dict or (type(output) is str and "usage" in output):
        reply = parse_embedded_json(output)
        usage = (
            get_nested(reply, "llm_output", "token_usage")
            or get_nested(reply, "usage_metadata")
            or get_nested(reply, "usage")
        )
        return parse_token_usage(usage)
    return None, None
