"""Extract the content of one span: its prompt and reply, its tool call, or its documents."""

import re
from typing import Any

from msgspec import Struct

from traceloupe.traces.dialects.flattened import fill_template
from traceloupe.traces.dialects.markup import parse_transcript
from traceloupe.traces.dialects.message_part import MessagePart, PartKind
from traceloupe.traces.dialects.messages import add_item, add_plain_message, extract_message
from traceloupe.traces.dialects.parts import add_call, add_text, build_result_part, is_content_parts
from traceloupe.traces.dialects.passages import parse_passages
from traceloupe.traces.dialects.payloads import add_system_prompt, read_model_output, read_payload
from traceloupe.traces.envelopes.operations import GENERIC_ERROR, Operation
from traceloupe.traces.spans.agentcore import restore_span_attributes
from traceloupe.traces.spans.conventions import (
    AttributeLayout,
    ExtraKeys,
    SpanKind,
    get_attribute_layout,
    parse_span_kind,
)
from traceloupe.traces.values import (
    Json,
    coerce_identifier,
    coerce_text,
    compact_json,
    compute_duration,
    get_first_present,
    get_nested,
    parse_embedded_json,
    parse_embedded_object,
)

_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "developer", "user", "assistant", "tool")}
_TOOL_PREFIX = re.compile(
    r"^(?:execute_tool |running tool: |Tool: |tool_call \[|(?:mcp_)?tool[.:] ?)'?|(?:\.tool|\]|'(?: on '.*')?)$"
)
_WEAVE_REFERENCE = re.compile(r"weave:///.*/op/([^:]+).*")
_TRANSCRIPT_PREFIXES = ("System: ", "system: ", "Human: ", "user: ", "\n\nHuman: ", "<|", "<s>[INST]", "<bos>")
"""The prefixes of a prompt that is a complete chat as text."""
_WRAPPED_RESULTS = ('{"id"', '{"blocks"', '{"content"')
_CHOICE = "gen_ai.choice"
_PAYLOAD_EVENTS = {
    "data.input": "input",
    "data.output": "output",
    "promptflow.function.inputs": "input",
    "promptflow.function.output": "output",
}


class SpanNode(Struct):
    """A span in its tree."""

    operation: Operation
    plan: AttributeLayout
    kind: SpanKind
    declared_kind: str
    duration: float | None
    turns: list[tuple[str, Json]]
    """Events that each hold one message."""
    children: list[SpanNode]
    is_duplicate: bool = False
    """Another instrumentation has recorded the same call."""


def build_node(operation: Operation, extra_keys: ExtraKeys) -> SpanNode:
    message_events = _merge_events(operation) if operation.events else []
    attributes = operation.attributes
    layout = get_attribute_layout(tuple(attributes), extra_keys)
    declared_kind, kind = "", None
    for key in layout.kind:
        if type(name := attributes[key]) is str:
            kind = parse_span_kind(name)
            declared_kind = name if kind or not declared_kind else declared_kind
            if kind:
                break
    if kind is None or (kind == "chain" and declared_kind.lower() == "span"):
        kind = layout.implied_kind or (
            "model" if message_events or get_first_present(attributes, layout.model) else "chain"
        )
        if kind == "chain" and not declared_kind and _is_model_request(resolve_attribute(layout.input, attributes)):
            kind = "model"
        if (
            kind == "chain"
            and "retriev" in operation.name.lower()
            and _is_document_list(resolve_attribute(layout.output, attributes))
        ):
            kind = "retriever"
    if kind == "tool" and ("(merged" in operation.name or operation.name.startswith("tool_response [")):
        kind = "aside"  # Google's ADK repeats results in spans of their own
    if layout.error and operation.error in (None, GENERIC_ERROR):
        operation.error = coerce_text(get_first_present(attributes, layout.error)) or operation.error
    return SpanNode(
        operation,
        layout,
        kind,
        declared_kind.strip('"').lower(),
        compute_duration(operation.start, operation.end),
        message_events,
        [],
    )


def _is_model_request(payload: Any) -> bool:
    """Return whether `payload`, the input of a span without a kind, is a provider's request."""
    if type(payload) is str and '"model"' in payload:
        payload = parse_embedded_json(payload)
    return type(payload) is dict and "model" in payload and not payload.keys().isdisjoint(("messages", "contents"))


def _is_document_list(output: Any) -> bool:
    output = parse_embedded_json(output)
    items = get_nested(output, "documents") or output
    return type(items) is list and bool(items) and extract_message(items[0]) is None


def _merge_events(operation: Operation) -> list[tuple[str, Json]]:
    """Merge the events' fields into the attributes of `operation`, and return the events that are messages."""
    attributes, message_events = operation.attributes, []
    for name, fields in operation.events:
        if name in _MESSAGE_EVENTS or name == _CHOICE:
            message_events.append((name, fields))
        elif name in _PAYLOAD_EVENTS:
            if (payload := next(iter(fields.values())) if len(fields) == 1 else fields) and payload != "{}":
                attributes.setdefault(_PAYLOAD_EVENTS[name], payload)
        elif name == "gen_ai.evaluation.result":
            score = {key.rpartition(".")[2]: value for key, value in fields.items() if "evaluation" in key}
            attributes["traceloupe.scores"] = [*(attributes.get("traceloupe.scores") or ()), score]
        elif name == "exception":
            if operation.error in (None, GENERIC_ERROR):
                operation.error = (
                    coerce_identifier(get_first_present(fields, ("exception.message", "exception.type")))
                    or operation.error
                )
        elif type(get_nested(fields, "input", "messages") or get_nested(fields, "output", "messages")) is list:
            attributes |= restore_span_attributes(fields)
        else:
            for key, value in fields.items():
                attributes.setdefault(key, value)
    operation.events = []
    return message_events


def resolve_attribute(templates: tuple[Any, ...], attributes: Json) -> Any:
    for template in templates:
        value = attributes[template] if type(template) is str else fill_template(template, attributes)
        if value is not None and value != "":
            return value
    return None


def _add_flattened(templates: list[Any], attributes: Json, kind: PartKind, parts: list[MessagePart]) -> None:
    for template in templates:
        if type(template) is dict and len(template) == 2:
            # Most messages are only a role and text, which avoids filling the template.
            role, content = template.get("role"), template.get("content")
            if (
                type(role) is str
                and type(content) is str
                and add_plain_message(attributes[role], attributes[content], parts)
            ):
                continue
        add_item(fill_template(template, attributes), kind, parts)


def read_prompt(node: SpanNode, *, include_other_fields: bool = False) -> list[MessagePart]:
    attributes = node.operation.attributes
    parts: list[MessagePart] = []
    for template in node.plan.prompts:
        if type(template) is list and not parts:
            _add_flattened(template, attributes, "user", parts)
        elif payload_parts := read_payload(
            fill_template(template, attributes), "user", include_other_fields=include_other_fields
        ):
            parts = (
                payload_parts
                if payload_parts[0].kind == "system"
                else parts + [part for part in payload_parts if not (parts and part.is_fallback)]
            )
        if parts and parts[-1].kind != "system":
            break
    if node.plan.may_be_truncated and node.plan.has_messages:
        # The attribute limit cuts flattened messages, while the raw request is one attribute.
        parts = max(parts, read_payload(resolve_attribute(node.plan.input, attributes), "user"), key=len)
    if parts and parts[-1].kind == "system" != parts[0].kind:
        parts.insert(0, parts.pop())  # Braintrust lists Anthropic's system prompt last
    if (
        len(parts) == 1
        and parts[0].text.startswith(_TRANSCRIPT_PREFIXES)
        and (message_events := parse_transcript(parts[0].text))
    ):
        parts = read_payload(message_events, "user")
    if node.plan.system and not (parts and parts[0].kind == "system"):
        system: list[MessagePart] = []
        add_system_prompt(get_first_present(attributes, node.plan.system), system)
        parts[:0] = system
    return parts


def read_reply(node: SpanNode, *, include_other_fields: bool = False) -> list[MessagePart]:
    attributes, layout = node.operation.attributes, node.plan
    parts: list[MessagePart] = []
    for template in layout.replies:
        if type(template) is list:
            _add_flattened(template, attributes, "assistant", parts)
        elif node.kind == "model" and not _is_plain_quotation(template, attributes):
            parts = read_model_output(fill_template(template, attributes))
        else:
            parts = read_payload(
                fill_template(template, attributes),
                "assistant",
                include_other_fields=include_other_fields,
                is_encoded=not _is_plain_quotation(template, attributes),
            )
        if parts:
            break
    if layout.reasoning:
        reasoning: list[MessagePart] = []
        add_text(coerce_text(get_first_present(attributes, layout.reasoning)), "reasoning", None, reasoning)
        parts[:0] = reasoning
    if layout.calls and not any(part.kind == "call" for part in parts):
        calls = parse_embedded_json(get_first_present(attributes, layout.calls))
        for call in calls if type(calls) is list else (calls,):
            add_call(call, parts)
    return parts


def _is_plain_quotation(template: Any, attributes: Json) -> bool:
    """Return whether the attribute `template` starts with a quote and is declared as plain text, not JSON."""
    if type(template) is not str or type(value := attributes[template]) is not str or value[:1] != '"':
        return False
    return template.endswith(".text") or attributes.get("output.mime_type") == "text/plain"


def read_exchanges(node: SpanNode) -> list[tuple[list[MessagePart], list[MessagePart]]]:
    """Return the (prompt, reply) pairs of `node`. Only log records, which may share a span, produce more than one."""
    prompt, reply = read_prompt(node), read_reply(node)
    if not node.turns:
        return [(prompt, reply)]
    exchanges: list[tuple[list[MessagePart], list[MessagePart]]] = []
    for name, fields in node.turns:
        if not exchanges or (name != _CHOICE and exchanges[-1][1]):
            exchanges.append(([], []))
        role = _MESSAGE_EVENTS.get(name, "assistant")
        add_item(_build_event_message(fields, role), "user", exchanges[-1][name == _CHOICE])
    inputs, outputs = exchanges[0]
    if not any(part.kind != "system" for part in inputs):
        inputs = prompt if not inputs or (prompt and prompt[0].kind == "system") else inputs + prompt
    elif inputs[0].kind != "system":
        inputs = [part for part in prompt if part.kind == "system"] + inputs
    exchanges[0] = inputs, outputs or (reply if len(exchanges) == 1 else [])
    return exchanges


def _build_event_message(fields: Json, role: str) -> Json:
    # Semantic Kernel and Azure keep the whole body as JSON in one attribute.
    body = parse_embedded_json(get_first_present(fields, ("gen_ai.event.content", "body")))
    fields = {"content": None} | fields | body if type(body) is dict else {"content": body} | fields
    message = parse_embedded_json(fields.get("message"))
    if type(message) is dict and message.keys() & {"content", "role", "tool_calls"}:
        fields = {**fields, "message": None, **message}
    return fields | {"role": coerce_identifier(get_nested(fields, "content", "role") or fields.get("role")) or role}


def get_span_tool_name(node: SpanNode) -> str | None:
    operation = node.operation
    name = coerce_identifier(get_first_present(operation.attributes, node.plan.tool))
    if name or operation.role == "log":
        return name
    reference = _WEAVE_REFERENCE.fullmatch(operation.name)
    return reference[1] if reference else _TOOL_PREFIX.sub("", operation.name) or None


def read_tool_call(node: SpanNode) -> tuple[MessagePart, MessagePart]:
    """Return the call and the result of a tool span."""
    operation, layout = node.operation, node.plan
    attributes = operation.attributes
    name, call_id = get_span_tool_name(node), coerce_identifier(get_first_present(attributes, layout.call_id))
    arguments, output = resolve_attribute(layout.arguments, attributes), resolve_attribute(layout.result, attributes)
    for event, fields in node.turns:
        if event == _CHOICE:
            output = output or fields.get("message")
        else:
            arguments = arguments or fields.get("content")
    if type(arguments) is dict and type(output) is dict and arguments.keys() == output.keys() == {"value"}:
        is_wrapped = type(arguments["value"]) is str and arguments["value"][:1] == "{"  # by Datadog
        arguments, output = (arguments["value"], output["value"]) if is_wrapped else (arguments, output)
    result = ("gen_ai.tool.call.result" in attributes and _read_wrapped_result(output, name)) or _read_tool_result(
        output, name
    )
    if arguments is None and output is None and layout.has_messages:
        inputs, outputs = read_prompt(node), read_reply(node)
        arguments, result = inputs[-1].text if inputs else None, outputs[-1] if outputs else result
    result.error = operation.error or result.error
    arguments = _unwrap_arguments(arguments)
    return MessagePart("call", compact_json(arguments), name, call_id or result.call_id), result


def _unwrap_arguments(arguments: Any) -> Any:
    """Return the tool's arguments without the `{"args": […], "kwargs": {…}}` wrapper of a tracing decorator."""
    if type(arguments) is str and "kwargs" not in arguments:
        return arguments
    call = parse_embedded_json(arguments)
    if type(call) is not dict or "kwargs" not in call:
        return arguments
    return call.get("inputs") or call.get("input_str") or _select_arguments(call.get("args"), call["kwargs"], arguments)


def _select_arguments(positional: Any, keywords: Any, combined: Any) -> Any:
    return combined if positional and keywords else positional or keywords


def _read_wrapped_result(output: Any, name: str | None) -> MessagePart | None:
    """Parse the GenAI conventions' `{value, parts}` wrapper, or return None.

    `{"value": 3}` is kept whole, since the tool itself may have returned it.
    """
    if type(output) is str and not output.lstrip("{ \n").startswith(('"value"', '"parts"')):
        return None
    if type(wrapper := parse_embedded_json(output)) is not dict or not wrapper.keys() <= {"value", "parts"}:
        return None
    value, content = wrapper.get("value"), wrapper.get("parts")
    if not is_content_parts(content):
        return build_result_part(value, {}, name, None) if type(value) in (dict, list) and not content else None
    result = build_result_part(content, {}, name, None)
    result.text = "\n".join(dict.fromkeys(filter(None, (coerce_text(value), result.text))))
    return result


def _read_tool_result(output: Any, name: str | None) -> MessagePart:
    """Parse a tool's `output`, which frameworks wrap in the message that they send to the model."""
    if type(output) is dict or (
        type(output) is str and ("tool_call_id" in output or output.startswith(_WRAPPED_RESULTS))
    ):
        inner = parse_embedded_object(output)
        if type(inner) is dict and inner.keys() == {"id", "name", "response"}:  # Gemini's function response
            return build_result_part(inner["response"], {}, name, None)
        if type(inner) is dict and inner.keys() >= {"tool_name", "raw_input", "raw_output"}:  # LlamaIndex's
            return build_result_part(get_first_present(inner, ("blocks", "content", "raw_output")), inner, name, None)
        inner = inner["output"] if type(inner) is dict and inner.keys() - {"kwargs"} == {"output"} else inner
        if (message := extract_message(inner)) is not None and "tool_call_id" in message:
            return build_result_part(message.get("content"), message, name, coerce_identifier(message["tool_call_id"]))
        output = inner
    return build_result_part(output, {}, name, None)


def read_retrieval(node: SpanNode) -> tuple[str, MessagePart]:
    """Return the query and the documents of a retriever span."""
    attributes = node.operation.attributes
    query = resolve_attribute(node.plan.query, attributes)
    query_parts = read_payload(get_nested(parse_embedded_json(query), "query", "content") or query, "user")
    passages = parse_passages(resolve_attribute(node.plan.documents, attributes))
    retrieval = MessagePart(
        "retrieval", name=node.operation.name or None, passages=passages, error=node.operation.error
    )
    return "\n".join(part.text for part in query_parts), retrieval


def has_child_output(node: SpanNode) -> bool:
    """Return whether the output of `node` equals a child's, as when a public method wraps a private one."""
    outputs = (resolve_attribute(member.plan.output, member.operation.attributes) for member in (node, *node.children))
    return (output := next(outputs)) is not None and output in outputs
