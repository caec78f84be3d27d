"""Find the spans, turns and conversations in a document, under any wrapper."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from traceloupe.parsing.json import decode
from traceloupe.traces.conversation import Scalar
from traceloupe.traces.dialects.events import EVENT_READERS
from traceloupe.traces.dialects.messages import is_response_item
from traceloupe.traces.dialects.payloads import is_message_list
from traceloupe.traces.dialects.streams import is_chunk
from traceloupe.traces.envelopes.attributes import parse_attributes
from traceloupe.traces.envelopes.frames import parse_data_frame
from traceloupe.traces.envelopes.operations import CHILD_KEYS, get_operation_layout, get_trace_id
from traceloupe.traces.envelopes.records import (
    find_message_list,
    find_message_list_keys,
    get_record_layout,
    read_record,
)
from traceloupe.traces.envelopes.turns import extract_turn, get_session_id
from traceloupe.traces.fields import KeyIndex
from traceloupe.traces.identity import hash_value
from traceloupe.traces.values import (
    Json,
    add_metadata,
    coerce_identifier,
    get_first_present,
    get_nested,
    normalize_key,
    parse_embedded_json,
)

Shape = Literal["operation", "turn", "record", "unknown"]

_OTLP = (
    "resourcespans batches resourcelogs scopespans instrumentationlibraryspans scopelogs instrumentationlibrarylogs"
    " logrecords"
)
_COLLECTIONS = (
    "data items samples results rows records traces runs examples conversations sessions threads chats entries logs"
    " logevents events hits batch calls cases testcases evalcases simulations instances scores"
)
_SLICED = frozenset(f"{_OTLP} spans observations".split())
_RESOURCE_KEYS = (
    *("service.name", "service.version", "deployment.environment", "deployment.environment.name"),
    "openinference.project.name",
)
_MAX_DEPTH = 5
_SAMPLE_SIZE = 5
_MAX_COMPARED_VIEWS = 50


class WrapperContext(Struct, frozen=True):
    """The values that enclosing wrappers supply to the records inside them."""

    format: str | None = None
    trace_id: str | None = None
    name: str | None = None
    """The key under which the record is stored."""
    model: str | None = None
    metadata: dict[str, Scalar] = {}
    is_mapped: Callable[[Json], bool] | None = None
    """Returns whether a user's mapping matches a value, which then is a record regardless of its shape."""


UnwrappedValue = tuple[Shape, Any, WrapperContext]


class _WrapperLayout(KeyIndex):
    def __init__(self, keys: tuple[str, ...]) -> None:
        super().__init__(keys)
        self.otlp = self.find_keys(_OTLP)
        self.children = self.find_keys(CHILD_KEYS)
        self.collections = self.find_keys(_COLLECTIONS)
        self.is_log_line = bool(self.find_keys("level severity levelname logger type event eventtype"))
        self.is_event = (
            "type" in keys and "state" not in keys and bool(self.find_keys("payload sessionid parentuuid parentid"))
        )
        self.traces = self.find_keys("trace")
        self.readers = [reader for key, reader in EVENT_READERS.items() if key in keys]
        self.operation = get_operation_layout(keys)
        self.record = get_record_layout(keys)


_get_layout = lru_cache(maxsize=1024)(_WrapperLayout)


def unwrap_document(value: Any, context: WrapperContext, depth: int = 0) -> Iterator[UnwrappedValue]:
    if type(value) is str:
        value = parse_embedded_json(value)
    if type(value) is list:
        is_mapped = context.is_mapped and any(type(item) is dict and context.is_mapped(item) for item in value[:1])
        if not is_mapped and _is_conversation(value):
            yield "record", value, context
        else:
            for item in value:
                yield from unwrap_document(item, context, depth)
    elif type(value) is not dict:
        if value is not None:
            yield "record" if type(value) is str and depth == 0 else "unknown", value, context
    elif context.is_mapped and context.is_mapped(value):
        yield "record", value, context
    elif depth == 0 and (rows := parse_data_frame(value)) is not None:
        yield from unwrap_document(rows, context, 1)
    elif value:
        shape, inner_keys = _classify_value(value, depth)
        if shape == "operation":
            yield from _iter_operations(value, context)
        elif shape == "wrapper":
            yield from _unwrap_contents(value, inner_keys, context, depth)
        elif shape == "batch":
            yield from _iter_operations(_parse_ingestion_event(value), context)
        else:
            is_log_line = _get_layout(tuple(value)).is_log_line
            yield ("unknown" if is_log_line else "record") if shape == "partial" else shape, value, context


def _is_conversation(items: list[Any]) -> bool:
    """Return whether `items` are one conversation's messages, as opposed to records or the turns of several."""
    if not is_message_list(items):
        return bool(items) and all(type(pair) is list and list(map(type, pair)) == [str, str] for pair in items)
    if is_chunk(items[0]) and "candidates" in items[0]:  # each of Gemini's chunks resembles a record
        return True
    objects = [item for item in items if type(item) is dict]
    if any(_classify_value(item, _MAX_DEPTH)[0] in ("operation", "record") for item in objects[:_SAMPLE_SIZE]):
        return False
    return not any(map(get_session_id, objects))


def _classify_value(value: Json, depth: int) -> tuple[Any, tuple[str, ...]]:
    """Return the shape of `value` and, for a wrapper, the keys to descend into."""
    layout = _get_layout(tuple(value))
    if layout.otlp and (otlp := tuple(key for key in layout.otlp if type(value[key]) is list)):
        return "wrapper", otlp
    if layout.operation.role in ("span", "log", "score") or any(
        _extract_child_spans(key, value[key]) for key in layout.children
    ):
        return "operation", ()
    if layout.operation.role == "trace" or (
        "info" in value and type(get_nested(parse_embedded_json(value.get("data")), "spans")) is list
    ):
        return "operation", ()
    if type(value.get("body")) is dict and str(value.get("type")).endswith(("-create", "-update")):
        return "batch", ()
    if "spans" in value and value.keys() & {"scope", "instrumentationLibrary"}:
        return "wrapper", ()
    return _classify_record(value, layout, depth)


def _classify_record(value: Json, layout: _WrapperLayout, depth: int) -> tuple[Any, tuple[str, ...]]:
    record = layout.record
    if find_message_list(value, record):
        return "record", ()
    if layout.readers and any(reader(value) for reader in layout.readers):
        return "turn", ()
    if any(_detect_first_shape(value[key], depth + 1) == "operation" for key in layout.traces):
        return "wrapper", layout.traces
    is_exchange = bool(record.questions and record.answers)
    if is_exchange and depth and type(value[record.questions[0]]) is int and type(value[record.answers[0]]) is int:
        return "unknown", ()  # token counts, such as `{"prompt": 12, "completion": 3}`
    if (not is_exchange or layout.is_event or is_response_item(value)) and extract_turn(value) is not None:
        return "turn", ()
    if is_exchange and not (layout.collections and type(get_first_present(value, record.answers)) is not str):
        return "record", ()
    # An agent's log quotes messages in its metadata events, and those are not conversations.
    accepted_shapes: tuple[str, ...] = ("operation",) if layout.is_event else ("operation", "record", "turn", "partial")
    if inner_keys := _find_keys_with_shape(accepted_shapes, value, layout.collections, depth):
        return "wrapper", inner_keys
    lists = [] if layout.is_event else find_message_list_keys(value)
    if (
        is_exchange
        or (record.answers and record.alternatives)
        or len(lists) == 1
        or (lists and len(lists) < len(value))
    ):
        return "record", ()
    accepted_shapes = (
        accepted_shapes[:1] if type(get_first_present(value, record.questions)) is str else accepted_shapes[:2]
    )
    if inner_keys := _find_keys_with_shape(accepted_shapes, value, value, depth):
        if any(type(value[key]) is list for key in inner_keys):
            inner_keys = tuple(key for key in inner_keys if not _is_settings_object(value[key]))
        return "wrapper", inner_keys
    if record.questions or record.answers:
        return "partial", ()
    # A page of rows of unknown shape, as opposed to one record that contains a list.
    inner_keys = (
        tuple(key for key in layout.collections if _is_page(key, value)) if not record.primary_ids and not depth else ()
    )
    return ("wrapper", inner_keys) if inner_keys else ("unknown", ())


def _find_keys_with_shape(shapes: tuple[str, ...], value: Json, keys: Iterable[str], depth: int) -> tuple[str, ...]:
    return tuple(key for key in keys if _detect_first_shape(value[key], depth + 1) in shapes)


def _is_settings_object(value: Any) -> bool:
    """Return whether `value`, which is beside a list of records, only has keys that resemble an exchange's."""
    if type(value) is not dict or not (layout := get_record_layout(tuple(value))).guessed_keys:
        return False
    return layout.guessed_keys.issuperset(layout.questions + layout.answers) and not layout.lists


def _is_page(key: str, wrapper: Json) -> bool:
    is_plain = normalize_key(key) in ("data", "rows", "records") or len(wrapper) == 1
    return is_plain and type(wrapper[key]) is list and all(type(item) is dict for item in wrapper[key][:_SAMPLE_SIZE])


def _detect_first_shape(value: Any, depth: int) -> str | None:
    """Return the first recognized shape inside `value`, or None."""
    value = parse_embedded_json(value)
    if type(value) not in (list, dict) or depth > _MAX_DEPTH:
        return None
    if type(value) is list:
        if _is_conversation(value[:_SAMPLE_SIZE]):
            return "record"
        shapes = (_detect_first_shape(item, depth + (type(item) is list)) for item in value[:_SAMPLE_SIZE])
        return next((shape for shape in shapes if shape not in (None, "unknown")), None)
    shape, inner_keys = _classify_value(value, depth)
    if shape == "wrapper":
        return (
            "operation"
            if _get_layout(tuple(value)).otlp or not inner_keys
            else _detect_first_shape(value[inner_keys[0]], depth + 1)
        )
    return "operation" if shape == "batch" else str(shape)


def _extract_child_spans(key: str, value: Any) -> list[Json]:
    value = parse_embedded_json(value)
    items = list(value.values()) if type(value) is dict else value
    if type(items) is not list or not items or type(first_item := parse_embedded_json(items[0])) is not dict:
        return []
    layout = get_operation_layout(tuple(first_item))
    has_content = layout.starts or layout.attributes or layout.find_keys("input inputs")
    if not (layout.role or layout.span_ids or (layout.names and has_content and (key != "runs" or layout.parents))):
        return []
    return [span for item in items if type(span := parse_embedded_json(item)) is dict]


def _unwrap_contents(
    wrapper: Json, keys: tuple[str, ...], context: WrapperContext, depth: int
) -> Iterator[UnwrappedValue]:
    layout = _get_layout(tuple(wrapper))
    if layout.otlp:
        context = build_resource_context(wrapper.get("resource"), context)
    elif type(header := wrapper.get("eval")) is dict:
        task: dict[str, Scalar] = {"task": name} if (name := coerce_identifier(header.get("task"))) else {}
        context = replace(context, model=coerce_identifier(header.get("model")), metadata=context.metadata | task)
    elif not layout.collections and len(keys) == 1 and type(inner := parse_embedded_json(wrapper[keys[0]])) is dict:
        # One record under one key: the sibling fields are its metadata.
        metadata = dict(context.metadata)
        if _detect_first_shape(inner, depth + 1) == "record":
            add_metadata(metadata, "", {key: item for key, item in wrapper.items() if key != keys[0]})
        name = coerce_identifier(get_first_present(wrapper, (*layout.record.primary_ids, *layout.record.secondary_ids)))
        yield from unwrap_document(inner, replace(context, metadata=metadata, name=name), depth + 1)
        return

    def iter_members() -> Iterator[UnwrappedValue]:
        for key in keys:
            is_named = key not in layout.collections and not layout.otlp and len(keys) > 1
            yield from unwrap_document(
                wrapper[key], replace(context, name=key) if is_named else context, depth + (not layout.otlp)
            )

    may_have_views = 1 < len(keys) <= _MAX_COMPARED_VIEWS and all(type(wrapper[key]) is dict for key in keys)
    yield from _remove_partial_views(list(iter_members())) if may_have_views else iter_members()


def _remove_partial_views(members: list[UnwrappedValue]) -> list[UnwrappedValue]:
    """Remove each chat in `members` whose messages another member holds under a different key.

    A multi-agent state stores one chat as its manager's thread and again as each agent's context. Separate chats share
    one key name.
    """
    if len(members) > _MAX_COMPARED_VIEWS or any(type(value) is not dict for _, value, _ in members):
        return members
    list_keys = [find_message_list_keys(value)[:1] if shape == "record" else [] for shape, value, _ in members]
    if not all(list_keys) or all(keys == list_keys[0] for keys in list_keys):
        return members
    texts = [{step.full_text for step in read_record(value).steps} for _, value, _ in members]
    return [
        member
        for index, member in enumerate(members)
        if not any(
            list_keys[other] != list_keys[index] and texts[index] <= texts[other]
            for other in range(len(members))
            if other > index or texts[index] != texts[other]
        )
    ]


def build_resource_context(resource: Any, context: WrapperContext) -> WrapperContext:
    attributes = parse_attributes(get_nested(resource, "attributes"))
    metadata = dict(context.metadata)
    for key in _RESOURCE_KEYS:
        add_metadata(metadata, key, attributes.get(key))
    return replace(context, format="OTLP", metadata=metadata)


def _parse_ingestion_event(event: Json) -> Json:
    """Return the body of a Langfuse ingestion `event`, with the keys that Langfuse's API would add."""
    kind = event["type"].rpartition("-")[0]
    extra: Json = {"parentObservationId": None} | ({} if kind == "observation" else {"type": kind})
    extra = {"observations": [], "timestamp": event.get("timestamp")} if kind == "trace" else extra
    return dict(event["body"] if kind == "score" else extra | event["body"])


def _iter_operations(record: Json, context: WrapperContext) -> Iterator[UnwrappedValue]:
    """Yield the span or trace in `record`, and the spans nested in it."""
    if (
        "info" in record
        and type(data := parse_embedded_json(record.get("data"))) is dict
        and type(record["info"]) is dict
    ):
        record = {key: data[key] for key in ("request", "response") if key in data} | record["info"]
        record["spans"] = data.get("spans")
    elif type(trace := record.get("trace")) is dict and "observations" in record:
        record = trace | {"observations": record["observations"] or trace.get("observations")}
    stack = [(record, context)]
    while stack:
        record, context = stack.pop()
        layout = _get_layout(tuple(record)).operation
        children = [child for key in layout.children for child in _extract_child_spans(key, record[key])]
        if not children:
            yield "operation", record, context
            continue
        is_span = layout.role == "span" or (not layout.role and bool(layout.parents or layout.span_ids))
        trace_id = get_trace_id(record, layout) or context.trace_id
        if not is_span:
            child_trace_ids = {get_trace_id(child, get_operation_layout(tuple(child))) for child in children} - {None}
            trace_id = (
                child_trace_ids.pop()
                if len(child_trace_ids) == 1
                else None
                if child_trace_ids
                else trace_id or coerce_identifier(get_first_present(record, layout.ids))
            )
            trace_id = trace_id or (None if child_trace_ids else hash_value(children))
        context = replace(context, format=context.format or layout.format, trace_id=trace_id)
        if is_span or (trace_id and context.format != "OTLP"):
            bare = {key: item for key, item in record.items() if is_span or key not in layout.trace_ids + layout.ids}
            yield "operation", bare | {key: [] for key in layout.children}, context
        parent = get_first_present(record, (*layout.span_ids, *layout.ids)) if is_span else None
        for child in reversed(children):
            is_orphan = parent is not None and not get_operation_layout(tuple(child)).parents
            stack.append((child | {"parent_id": parent} if is_orphan else child, context))


def is_recognized_column(row: Json) -> bool:
    """Return whether a table's only column has a standard name or holds JSON. If not, the file is plain text."""
    ((name, cell),) = row.items()
    layout = get_record_layout((name,))
    is_named = bool(layout.questions or layout.answers or layout.lists) and len(name.split()) < 3
    return is_named or type(parse_embedded_json(cell)) in (dict, list)


def is_sliceable_array(key: str, first_element: bytes | None, sibling_keys: Sequence[str]) -> bool:
    """Return whether the array under `key` may be read in slices. One conversation's messages must not be."""
    name = normalize_key(key)
    if name in _SLICED:
        return True
    is_collection = name in _COLLECTIONS.split()
    if not is_collection and get_record_layout(tuple(sibling_keys)).questions:
        return False  # a field of one record, whose answer may follow
    if first_element is None:
        return is_collection and name not in ("events", "items", "logs")
    try:
        element = decode(first_element)
        shape = _detect_first_shape(element, 1) if not is_message_list([element]) else None
    except ValueError, RecursionError:
        return False
    if name in ("events", "logs") or name in _TURN_LIST_KEYS:
        return shape == "operation" and "event" not in element
    return shape in ("operation", "record") or (name in ("data", "rows", "records") and shape is not None)


_TURN_LIST_KEYS = frozenset(("turns", "steps", "history", "messages", "conversation", "traj", "trajectory"))
