"""A fast path for OTLP/JSON that follows the specification, which is the format of the largest files.

It returns the same operations as `operations.parse_operation`, without a dictionary for every attribute and without
encoding each span again. Non-standard input falls back to that parser.
"""

from collections.abc import Container
from typing import Any

from msgspec import Raw, Struct
from msgspec.json import Decoder
from msgspec.structs import asdict

from traceloupe.parsing.json import decode
from traceloupe.traces.envelopes.attributes import parse_events, unwrap_any_value
from traceloupe.traces.envelopes.operations import (
    DROPPED_KEY,
    Operation,
    get_status_error,
    normalize_id,
    parse_operation,
)
from traceloupe.traces.values import coerce_identifier, parse_timestamp


class _Strict(Struct, rename="camel", forbid_unknown_fields=True, gc=False):
    pass


class _Value(_Strict):
    string_value: str | None = None
    int_value: Any = None
    double_value: Any = None
    bool_value: Any = None
    array_value: Any = None
    kvlist_value: Any = None
    bytes_value: Any = None


class _Attribute(_Strict):
    key: str
    value: _Value


class _Status(_Strict):
    code: int | str = 0
    message: str = ""


class _Span(_Strict):
    trace_id: str
    span_id: str
    start_time_unix_nano: int | str
    end_time_unix_nano: int | str
    parent_span_id: str | None = None
    name: str = ""
    attributes: tuple[_Attribute, ...] = ()
    status: _Status | None = None
    events: Any = None
    kind: Any = None
    flags: Any = None
    links: Any = None
    trace_state: Any = None
    dropped_attributes_count: Any = None
    dropped_events_count: Any = None
    dropped_links_count: Any = None


class _Scope(_Strict):
    spans: list[Raw]
    scope: Any = None
    schema_url: Any = None


class _Resource(_Strict):
    scope_spans: list[_Scope]
    resource: Any = None
    schema_url: Any = None


class _Request(_Strict):
    resource_spans: list[_Resource]


_decode_request = Decoder(_Request).decode
_decode_span = Decoder(_Span).decode


def split_spans_by_resource(document: bytes) -> list[tuple[Any, list[Raw]]] | None:
    """Return each entry of `resourceSpans` without its spans, and the JSON of those spans.

    Return None if `document` is not standard OTLP/JSON.
    """
    if b'"resourceSpans"' not in document[:40]:
        return None
    try:
        resources = _decode_request(document).resource_spans
    except ValueError:
        return None
    return [
        (
            {
                "resource": entry.resource,
                "schemaUrl": entry.schema_url,
                "scopeSpans": [{"scope": scope.scope, "schemaUrl": scope.schema_url} for scope in entry.scope_spans],
            },
            [span for scope in entry.scope_spans for span in scope.spans],
        )
        for entry in resources
    ]


def parse_otlp_span(source: Raw) -> Operation | None:
    try:
        span = _decode_span(source)
    except ValueError:
        return parse_operation(record) if type(record := decode(source)) is dict else None
    attributes: dict[str, Any] = {attribute.key: attribute.value.string_value for attribute in span.attributes}
    if None in attributes.values():
        attributes |= {
            attribute.key: unwrap_any_value(asdict(attribute.value))
            for attribute in span.attributes
            if not attributes[attribute.key]
        }
    if span.dropped_attributes_count and span.dropped_attributes_count != "0":
        attributes[DROPPED_KEY] = span.dropped_attributes_count
    return Operation(
        "span",
        normalize_id(span.trace_id, 32),
        normalize_id(span.span_id, 16) or "",
        normalize_id(span.parent_span_id, 16),
        coerce_identifier(span.name) or "",
        parse_timestamp(span.start_time_unix_nano),
        parse_timestamp(span.end_time_unix_nano),
        None
        if span.status is None or span.status.code in (0, 1)
        else get_status_error(span.status.code, span.status.message),
        attributes,
        parse_events(span.events) if span.events else [],
    )


def decode_span_content(source: Raw, excluded_texts: Container[str]) -> Any:
    """Decode a span without its ids, times, and attributes that are numbers or in `excluded_texts`.

    A non-standard span is decoded whole.
    """
    try:
        span = _decode_span(source)
    except ValueError:
        return decode(source)
    content: dict[str, Any] = {
        "attributes": {
            attribute.key: text or attribute.value.array_value or attribute.value.kvlist_value
            for attribute in span.attributes
            if (text := attribute.value.string_value) is None or text not in excluded_texts
        }
    }
    if span.events or span.links or (span.status and span.status.message):
        content |= {"events": span.events, "links": span.links, "status": span.status and asdict(span.status)}
    return content
