"""Converts reply schemas to the subset that both vendors' structured output accepts."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Any

from pydantic import TypeAdapter

# Bounds and formats are left out: one vendor or the other rejects them, and the reply model enforces them anyway.
_SUPPORTED_KEYWORDS = ("type", "description", "enum", "const")


class _NoStrictSchemaError(Exception):
    pass


@cache
def get_type_adapter(model: Any) -> TypeAdapter[Any]:
    return TypeAdapter(model)


@cache
def build_model_schemas(model: Any) -> tuple[Mapping[str, Any], Mapping[str, Any] | None]:
    """Return the full JSON Schema of a reply `model` and its strict form."""
    schema = get_type_adapter(model).json_schema()
    return schema, build_strict_schema(schema)


def build_strict_schema(schema: Mapping[str, Any]) -> dict[str, Any] | None:
    """Return `schema` with closed objects and every property required, or None if it has no such form."""
    try:
        strict = _convert_to_strict(schema, schema, ())
    except _NoStrictSchemaError:
        return None
    return strict if strict.get("type") == "object" else None


def _convert_to_strict(node: Any, root: Mapping[str, Any], visited_references: tuple[str, ...]) -> dict[str, Any]:
    if not isinstance(node, Mapping) or "allOf" in node or "prefixItems" in node:
        raise _NoStrictSchemaError
    if reference := node.get("$ref"):
        target = root.get("$defs", {}).get(str(reference).removeprefix("#/$defs/"))
        if reference in visited_references or target is None:
            raise _NoStrictSchemaError
        siblings = {key: value for key, value in node.items() if key != "$ref"}
        return _convert_to_strict({**target, **siblings}, root, (*visited_references, reference))
    if options := node.get("anyOf") or node.get("oneOf"):
        description = {"description": node["description"]} if "description" in node else {}
        return {"anyOf": [_convert_to_strict(option, root, visited_references) for option in options], **description}
    strict = {key: node[key] for key in _SUPPORTED_KEYWORDS if key in node}
    if properties := node.get("properties"):
        strict.setdefault("type", "object")
        strict["properties"] = {
            name: _convert_to_strict(child, root, visited_references) for name, child in properties.items()
        }
        strict["required"] = list(properties)
        strict["additionalProperties"] = False
    elif node.get("type") == "array":
        strict["items"] = _convert_to_strict(node.get("items"), root, visited_references)
    elif node.get("type") == "object" or not strict.keys() - {"description"}:
        raise _NoStrictSchemaError  # A free-form value could only come back empty.
    return strict


def append_schema_instructions(instructions: str, schema: Mapping[str, Any] | None) -> str:
    """Append `schema` to `instructions` as text, for servers that cannot enforce it."""
    if not schema:
        return instructions
    request = f"Answer with one JSON value that fits this JSON Schema, and nothing else:\n{json.dumps(schema)}"
    return f"{instructions}\n\n{request}".lstrip()


def match_enum_case(value: Any, schema: Mapping[str, Any]) -> Any:
    """Respell enum strings as a strict schema has them, since models may answer in another letter case."""
    for option in schema.get("anyOf", ()):
        value = match_enum_case(value, option)
    if isinstance(value, str) and value not in (choices := schema.get("enum", ())):
        return next((choice for choice in choices if str(choice).casefold() == value.strip().casefold()), value)
    if isinstance(value, list) and "items" in schema:
        return [match_enum_case(item, schema["items"]) for item in value]
    if isinstance(value, dict) and (properties := schema.get("properties")):
        return {name: match_enum_case(item, properties.get(name, {})) for name, item in value.items()}
    return value
