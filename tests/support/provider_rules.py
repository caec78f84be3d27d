"""What Anthropic and OpenAI document that they reject. Each check returns (status, message), or None."""

import re

_ANTHROPIC_FIELDS = {
    *("model", "max_tokens", "messages", "system", "output_config", "thinking", "cache_control"),
    *("stop_sequences", "tools", "tool_choice", "stream", "metadata"),
}
_ANTHROPIC_KEYWORDS = {
    *("type", "enum", "const", "anyOf", "$ref", "$defs", "default", "pattern", "format", "items"),
    *("properties", "required", "additionalProperties", "description", "title"),
}


def find_violation(request, dialect):
    if request.anthropic:
        return (
            _check_anthropic_headers(request.headers) or (request.body and _check_anthropic_body(request.body)) or None
        )
    if request.path.endswith("/embeddings"):
        texts = request.body["input"]
        return None if all(texts) and 0 < len(texts) <= 2048 else (400, "'$.input' is invalid.")
    if request.path.endswith("/responses"):
        return _check_responses_body(request.body) if dialect == "openai" else (404, "Unknown path")
    if request.body and not (request.body.get("model") and request.body.get("messages")):
        return 400, "model and messages are required"
    return _check_openai_request(request) if request.body and dialect == "openai" else None


def _check_anthropic_headers(headers):
    if headers.get("anthropic-version") not in ("2023-06-01", "2026-10-21"):
        return 400, "anthropic-version: header is required"
    if "x-api-key" in headers and "authorization" in headers:
        return 401, "Send one credential only"
    if "origin" in headers and headers.get("anthropic-dangerous-direct-browser-access") != "true":
        return 401, "CORS requests must set the 'anthropic-dangerous-direct-browser-access' header"
    return None


def _check_anthropic_body(body):
    if invalid_fields := (body.keys() - _ANTHROPIC_FIELDS) or ({"model", "max_tokens", "messages"} - body.keys()):
        return 400, f"{sorted(invalid_fields)}: missing, or not permitted"
    messages = body["messages"]
    if not messages or any(m["role"] not in ("user", "assistant") or not m["content"] for m in messages):
        return 400, "messages: each needs content, and the role user or assistant"
    if messages[-1]["role"] == "assistant":
        return 400, "This model does not support assistant message prefill"
    if body.get("tool_choice", {}).get("type") in ("any", "tool") or body.get("thinking", {}).get("type") == "disabled":
        return 400, "Forced tools and disabled thinking are not supported"
    output = body.get("output_config", {}).get("format", {"type": "json_schema", "schema": {}})
    if output.keys() != {"type", "schema"}:
        return 400, "output_config.format: takes type and schema"
    for node in _iter_schema_nodes(output["schema"]):
        if node.keys() - _ANTHROPIC_KEYWORDS or ("anyOf" in node and "type" in node) or _has_extra_properties(node):
            return 400, f"Invalid schema at {node}"
    return None


def _check_responses_body(body):
    if not (body.get("model") and body.get("input")):
        return 400, "model and input are required"
    for name in ("temperature", "top_p"):
        if name in body and body.get("reasoning", {}).get("effort") != "none":
            return 400, f"Unsupported parameter: '{name}' is not supported with this model."
    return None


def _check_openai_request(request):
    body = request.body
    if "tools" in body and re.match(r"gpt-(6|5\.6)", body["model"]) and body.get("reasoning_effort") != "none":
        return 400, "Function tools with reasoning_effort are not supported in /v1/chat/completions. Use /v1/responses."
    if "max_tokens" in body:
        return 400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    for name in ("temperature", "top_p"):
        if name in body and body.get("reasoning_effort") != "none":
            return 400, f"Unsupported parameter: '{name}' is not supported with this model."
    response_format = body.get("response_format", {})
    if response_format.get("type") == "json_object" and "json" not in request.text.lower():
        return 400, "'messages' must contain the word 'json'"
    if json_schema := response_format.get("json_schema"):
        if (
            not re.fullmatch(r"[\w-]{1,64}", json_schema.get("name", ""))
            or json_schema["schema"].get("type") != "object"
        ):
            return 400, "Invalid schema: it needs a name, and an object at its root"
        for node in _iter_schema_nodes(json_schema["schema"]):
            optional = set(node.get("properties", ())) - set(node.get("required", ()))
            if optional or _has_extra_properties(node) or node.keys() & {"allOf", "not", "if"}:
                return 400, f"Invalid schema at {node}"
    return None


def _has_extra_properties(node):
    return node.get("type") == "object" and node.get("additionalProperties") is not False


def _iter_schema_nodes(schema):
    yield schema
    children = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", ())]
    for child in [*children, *([schema["items"]] if "items" in schema else [])]:
        yield from _iter_schema_nodes(child)
