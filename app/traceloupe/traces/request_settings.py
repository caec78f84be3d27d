"""The tool definitions and sampling parameters of a conversation's model calls.

They are read on demand from `Conversation.sources`, so stored conversations have them without a migration, loading
costs nothing more, and ids and digests do not depend on them.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from traceloupe.parsing.json import decode
from traceloupe.traces.conversation import Conversation, Step
from traceloupe.traces.envelopes.operations import parse_operation
from traceloupe.traces.values import Json, coerce_float, get_first_present, normalize_key, parse_embedded_json

_MAX_DEPTH = 8
_MAX_SCHEMA_DEPTH = 12
_TOOL_LIST_KEYS = frozenset(
    ("tools", "functions", "tooldefinitions", "definitions", "availabletools", "toolschemas", "functiondeclarations")
)
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema", "parametersJsonSchema")
_OBJECT_KEYWORDS = {"properties", "$ref", "anyOf", "oneOf", "allOf"}
_INDEXED_TOOL_KEY = re.compile(r"(?:^|\.)(?:tools|functions|definitions)\.(\d+)\.(?:.*\.)?(\w+)$")
"""A flattened attribute, such as `llm.tools.0.tool.json_schema` or `llm.request.functions.0.name`."""
_CONTENT_KEYS = frozenset(
    ("content", "contents", "parts", "toolcalls", "functioncall", "toolcall", "args", "actions", "observation", "usage")
)
"""Message content and tool payloads, in which a `temperature` is the application's data."""
_PARAMETER_CONTAINER_KEY = re.compile(
    r"(generation|generate|inference|model|llm)?config|(invocation|model|sampling)param(eter)?s"
    r"|model(settings|kwargs)?|llm"
)
_PARAMETER_PREFIXES = ("gen_ai.request.", "llm.request.", "llm.", "ai.settings.", "ls_")
_REQUEST_KEYS = frozenset(("model", "modelid", "modelname", "messages", "contents", "maxtokens", "topp", "dosample"))
_PARAMETER_NAMES = {
    alias: name
    for name, aliases in {
        "temperature": "temperature",
        "top_p": "topp",
        "top_k": "topk",
        "max_tokens": "maxtokens maxoutputtokens maxcompletiontokens maxnewtokens",
        "frequency_penalty": "frequencypenalty",
        "presence_penalty": "presencepenalty",
        "seed": "seed",
        "stop": "stop stopsequences",
        "reasoning_effort": "reasoningeffort effort",
    }.items()
    for alias in aliases.split()
}
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}


@dataclass
class RequestSettings:
    tools: dict[str, Json] = field(default_factory=dict)
    """By name: `{"name", "description", "parameters"}`."""
    parameters: Json = field(default_factory=dict)
    """Under OpenAI's names, such as `temperature` and `max_tokens`."""


def read_request_settings(conversation: Conversation, step_index: int | None = None) -> RequestSettings:
    """The settings in effect at `step_index`, by default the main agent's last model step.

    Each comes from the nearest source that records it: the step's own, then the other sources of its agent.
    """
    result = RequestSettings()
    for source_index in _order_sources(conversation, step_index):
        record = decode(conversation.sources[source_index])
        if conversation.made_of == "spans" and type(record) is dict:
            operation = parse_operation(record)
            record = [operation.attributes, *(attributes for _, attributes in operation.events), record]
        settings = _search_record(record)
        result.tools = result.tools or settings.tools
        result.parameters = result.parameters or settings.parameters
        if result.tools and result.parameters:
            break
    return result


def _order_sources(conversation: Conversation, step_index: int | None) -> list[int]:
    steps = conversation.steps
    if step_index is None:
        indexes = [index for index, step in enumerate(steps) if step.kind in ("assistant", "tool") and not step.depth]
        step_index = max(indexes, default=0)
    by_distance = sorted(range(len(steps)), key=lambda index: abs(index - step_index))
    agent = steps[by_distance[0]].agent if steps else None
    agent_sources = dict.fromkeys(
        steps[index].source for index in by_distance if not steps[index].depth and steps[index].agent == agent
    )
    # A sub-agent has other tools, and a tool's or retriever's span holds no request.
    excluded = {step.source for step in steps if step.depth}
    excluded |= {span.source for span in conversation.spans if span.kind in ("retriever", "aside")}
    other_sources = (
        index for index in range(len(conversation.sources)) if index not in agent_sources and index not in excluded
    )
    tool_sources = {span.source for span in conversation.spans if span.kind == "tool"}
    return [
        index
        for index in (*agent_sources, *other_sources)
        if index < len(conversation.sources) and index not in tool_sources
    ]


def _search_record(record: Any) -> RequestSettings:
    """Breadth first, so that a request's own fields take precedence over nested copies."""
    settings = RequestSettings()
    queue: deque[tuple[str, Any, int]] = deque([("", record, 0)])
    while queue:
        parent_key, value, depth = queue.popleft()
        value = parse_embedded_json(value)
        if depth > _MAX_DEPTH:
            continue
        if type(value) is list:
            queue.extend((parent_key, item, depth + 1) for item in value)
        elif type(value) is dict:
            keys = {key: normalize_key(key.rpartition(".")[2]) for key in value}
            if value.get("role") in ("tool", "function"):
                continue
            lists = (value[key] for key, normalized_key in keys.items() if normalized_key in _TOOL_LIST_KEYS)
            settings.tools = settings.tools or read_tool_definitions([*lists, *_group_indexed_tools(value)])
            is_request = not _REQUEST_KEYS.isdisjoint(keys.values())
            is_request |= _PARAMETER_CONTAINER_KEY.fullmatch(parent_key) is not None
            is_request |= parent_key == "parameters" and depth <= 2 and "type" not in value
            candidates = {
                key.removeprefix(prefix): item
                for key, item in value.items()
                for prefix in (*_PARAMETER_PREFIXES, *([""] if is_request else []))
                if key.startswith(prefix)
            }
            settings.parameters = read_sampling_parameters(candidates) | settings.parameters
            skipped = _CONTENT_KEYS | _TOOL_LIST_KEYS
            queue.extend(
                (normalized_key, value[key], depth + 1)
                for key, normalized_key in keys.items()
                if normalized_key not in skipped
            )
    return settings


def _group_indexed_tools(attributes: Json) -> Iterator[Any]:
    groups: defaultdict[int, Json] = defaultdict(dict)
    for key, value in attributes.items():
        if match := _INDEXED_TOOL_KEY.search(key):
            groups[int(match[1])][match[2]] = value
    return (groups[index].get("json_schema") or groups[index] for index in sorted(groups))


def read_tool_definitions(value: Any, depth: int = 0) -> dict[str, Json]:
    """Function tools in any vendor's shape, by name. Names without a definition and hosted tools are left out."""
    value = parse_embedded_json(value)
    if depth > _MAX_DEPTH:
        return {}
    if type(value) is list:
        return {name: tool for item in value for name, tool in read_tool_definitions(item, depth + 1).items()}
    if type(value) is not dict:
        return {}
    inner = get_first_present(
        value, ("function", "toolSpec", "tool", "functionDeclarations", "function_declarations", "tools")
    )
    if inner and (tools := read_tool_definitions(inner, depth + 1)):
        return tools
    name, description = value.get("name"), value.get("description")
    schema = parse_embedded_json(get_first_present(value, _SCHEMA_KEYS))
    if type(schema) is dict and type(wrapped := get_first_present(schema, ("json", "jsonSchema"))) in (dict, str):
        schema = parse_embedded_json(wrapped)  # Bedrock and the Vercel AI SDK
    is_schema = type(schema) is dict and (
        schema.keys() & _OBJECT_KEYWORDS or str(schema.get("type")).lower() == "object"
    )
    if type(name) is not str or not (is_schema or description or value.get("type") == "function"):
        return {}
    parameters = _normalize_schema(schema) if is_schema else {"type": "object", "properties": {}}
    return {
        name: {"name": name, "description": description if type(description) is str else "", "parameters": parameters}
    }


def _normalize_schema(node: Any, depth: int = 0) -> Any:
    """Gemini writes type names in upper case, and SDK dumps write unset keywords as null. Providers reject both."""
    if type(node) is not dict or depth > _MAX_SCHEMA_DEPTH:
        return node
    schema = {key: value for key, value in node.items() if value is not None or key in ("default", "const")}
    if type(schema.get("type")) is str:
        schema["type"] = schema["type"].lower()
    if type(schema.get("properties")) is dict:
        schema["properties"] = {key: _normalize_schema(item, depth + 1) for key, item in schema["properties"].items()}
    if "items" in schema:
        schema["items"] = _normalize_schema(schema["items"], depth + 1)
    if type(schema.get("anyOf")) is list:
        schema["anyOf"] = [_normalize_schema(item, depth + 1) for item in schema["anyOf"]]
    return schema


def read_sampling_parameters(fields: Json) -> Json:
    """The sampling parameters among `fields`, under OpenAI's names. Values of the wrong type are left out."""
    parameters: Json = {}
    for key, raw in fields.items():
        if (name := _PARAMETER_NAMES.get(normalize_key(key))) is None:
            continue
        value = parse_embedded_json(raw)
        if name == "stop":
            sequences = value if type(value) is list else [raw]
            if sequences and all(type(item) is str and item for item in sequences):
                parameters[name] = sequences
        elif name == "reasoning_effort":
            if type(value) is str and value:
                parameters[name] = value
        elif type(value) is not bool and (numeric := coerce_float(value)) is not None:
            if name == "max_tokens" and numeric < 1:
                continue  # 0 and -1 stand for no limit
            parameters[name] = int(numeric) if name in ("max_tokens", "top_k", "seed") else numeric
    return parameters


def parse_tool_arguments(step: Step) -> Json:
    """A tool step's arguments as an object, which providers require. Any other value becomes the field `input`."""
    value = parse_embedded_json(step.input or "{}")
    return value if type(value) is dict else {"input": value}


def infer_tool_definitions(steps: Iterable[Step]) -> dict[str, Json]:
    """Definitions that accept every recorded call of the main agent, by name."""
    arguments: defaultdict[str, list[Json]] = defaultdict(list)
    for step in steps:
        if step.kind == "tool" and not step.depth:
            arguments[step.name or "tool"].append(parse_tool_arguments(step))
    return {
        name: {"name": name, "description": "", "parameters": _infer_schema(arguments[name])}
        for name in sorted(arguments)
    }


def _infer_schema(values: list[Any], depth: int = 0) -> Json:
    """Types only: the values may be personal data."""
    types = {_JSON_TYPES[type(value)] for value in values if value is not None}
    types -= {"integer"} if "number" in types else set()
    if len(types) != 1 or depth > _MAX_SCHEMA_DEPTH:
        return {}
    [type_name] = types
    present = [value for value in values if value is not None]
    schema: Json = {"type": type_name if len(present) == len(values) else [type_name, "null"]}
    if type_name == "array":
        schema["items"] = _infer_schema([item for value in present for item in value], depth + 1)
    elif type_name == "object":
        fields: defaultdict[str, list[Any]] = defaultdict(list)
        for value in present:
            for key, item in value.items():
                fields[key].append(item)
        schema["properties"] = {key: _infer_schema(items, depth + 1) for key, items in fields.items()}
        schema["required"] = [key for key, items in fields.items() if len(items) == len(present)]
    return schema
