"""Convert a span's attributes and events to plain values, from OTLP, Jaeger and the SDKs' dumps."""

from typing import Any

from traceloupe.traces.values import Json, coerce_identifier, get_first_present, get_nested, parse_embedded_json

_NAMESPACES = {"llm", "gen_ai", "input", "output", "openinference", "tool", "retrieval", "reranker", "session", "user"}
_NAMESPACES |= {"agent", "ai", "traceloop", "mlflow", "tag"}
_PAYLOAD_KEYS = ("value", "arguments", "result", "parameters", "input", "output")
_VALUE_TYPES = {
    f"{kind}{suffix}": kind
    for kind in ("string", "bool", "int", "double", "bytes", "array", "kvlist")
    for suffix in ("Value", "_value")
}


def unwrap_any_value(wrapped: Any) -> Any:
    """Return the value inside an OTLP `AnyValue`. Return any other value unchanged."""
    if type(wrapped) is not dict:
        return wrapped
    if "Type" in wrapped and "Value" in wrapped:  # Go's stdout exporter
        return wrapped["Value"]
    for key, value in wrapped.items():
        if (kind := _VALUE_TYPES.get(key)) is None:
            return wrapped
        if value is None:
            continue
        if kind in ("array", "kvlist"):
            values = value.get("values") if type(value) is dict else value
            values = values if type(values) is list else []
            return [unwrap_any_value(item) for item in values] if kind == "array" else _parse_key_values(values)
        is_digits = kind == "int" and type(value) is str and value.removeprefix("-").isdecimal() and len(value) < 40
        return int(value) if is_digits else value
    return None


def _parse_key_values(pairs: list[Any]) -> Json:
    attributes = {}
    for pair in pairs:
        if type(pair) is dict and type(key := pair.get("key") or pair.get("Key")) is str:
            attributes[key] = unwrap_any_value(pair["value"] if "value" in pair else pair.get("Value"))
    return attributes


def parse_attributes(value: Any) -> Json:
    """Return a flat dict from a list of key-value pairs, or from a dict that may nest its namespaces."""
    value = parse_embedded_json(value)
    if type(value) is list:
        return _parse_key_values(value)
    flat: Json = {}
    for key, item in value.items() if type(value) is dict else ():
        if key == "entity" and type(item) is list:  # Monocle numbers these from 1
            flat |= {f"entity.{position}.name": get_nested(entity, "name") for position, entity in enumerate(item, 1)}
        elif type(item) is not dict:
            flat[key] = item
        elif key in _NAMESPACES and (key not in ("input", "output") or "value" in item):
            _flatten_attributes(key, item, flat)
        else:
            flat[key] = unwrap_any_value(item)
    return flat


def _flatten_attributes(prefix: str, nested: Json, flat: Json) -> None:
    for key, item in nested.items():
        name = f"{prefix}.{key}"
        if type(item) is dict and (key not in _PAYLOAD_KEYS or prefix == "gen_ai"):
            _flatten_attributes(name, item, flat)
        else:
            flat[name] = item


def parse_events(value: Any) -> list[tuple[str, Json]]:
    events = parse_embedded_json(value)
    events = get_nested(events, "timeEvent") or events
    parsed_events = []
    for event in events if type(events) is list else ():
        if type(event) is dict:
            event = event["annotation"] if type(event.get("annotation")) is dict else event
            attributes = parse_attributes(get_first_present(event, ("attributes", "fields", "Attributes", "kwargs")))
            if type(body := event.get("body")) is dict:
                attributes |= body
            name = get_first_present(event, ("name", "event_name", "eventName", "description", "Name"))
            parsed_events.append(
                (coerce_identifier(get_first_present(attributes, ("event.name", "event")) or name) or "", attributes)
            )
    return parsed_events
