"""One parser for every tracer's span, run, observation, log record and score.

They differ only in the names of a few fields, so supporting a new tracer usually means adding names to this file.
"""

import binascii
from functools import lru_cache
from typing import Any, Literal

from msgspec import Struct

from traceloupe.traces.dialects.message_part import extract_error_text
from traceloupe.traces.envelopes.attributes import parse_attributes, parse_events, unwrap_any_value
from traceloupe.traces.fields import KeyIndex
from traceloupe.traces.values import (
    EMPTY_VALUES,
    Json,
    coerce_float,
    coerce_identifier,
    get_first_present,
    get_nested,
    normalize_key,
    parse_embedded_json,
    parse_timestamp,
)

Role = Literal["span", "trace", "log", "score"]

GENERIC_ERROR = "Error"
"""The error of a span whose status gives no message."""

DROPPED_KEY = "otel.dropped_attributes_count"
"""The number of attributes that the tracer dropped at its limit, under OpenTelemetry's key for non-OTLP formats."""

RESPONSE_ID_KEY = "traceloupe.stored_response_id"
"""The id of a response that OpenAI stores, on a span of its Agents SDK that has no output."""

CHILD_KEYS = "spans observations childruns children childspans runs subspans"
_COLUMNS = {
    "traceloupe.kind": "runtype spankind spantype observationtype type kind",
    "input.value": "input inputs inputvalue messages request prompt question query requestpreview inputspreview",
    "output.value": "output outputs outputvalue response completion answer responsepreview outputspreview",
    "llm.model_name": "model providedmodelname modelname",
    "session.id": "sessionid threadid conversationid groupid",
    "user.id": "userid",
    "tag.tags": "tags",
    "metadata": "metadata tracemetadata requestmetadata",
    "traceloupe.usage": "usagedetails usage metrics usagemetadata",
    "llm.token_count.prompt": "prompttokens inputtokens inputusage",
    "llm.token_count.completion": "completiontokens outputtokens outputusage",
    "llm.cost.total": "totalcost calculatedtotalcost totalestimatedcost costdetails",
    "deployment.environment": "environment",
    "traceloupe.scores": "scores feedbackstats feedbackscores feedbacks assessments annotations",
}
"""Maps an attribute to the fields of a run that supply it."""

_FORMATS = {
    "LangSmith": "runtype dottedorder parentrunid parentrunids",
    "Langfuse": "parentobservationid observations usagedetails modelparameters htmlpath bookmarked providedmodelname",
    "Braintrust": "rootspanid spanparents",
    "Jaeger": "operationname processes",
    "Weave": "opname",
    "Genkit": "displayname",
    "MLflow": "tracelocation requestpreview experimentid",
    "Phoenix": "contextspanid contexttraceid",
    "OpenAI Agents": "spandata workflowname",
    "Logfire": "isexception",
    "Zipkin": "localendpoint",
}
"""Maps a format's name to the keys that identify it."""

_ATTRIBUTE_PREFIXES = (
    "attributes.",
    "gen_ai.",
    "llm.",
    "ai.",
    "traceloop.",
    "openinference.",
    "input.",
    "output.",
    "tool.",
)
"""The prefixes of attribute columns in a table of spans."""

_ERROR_STATES = frozenset(("2", "error", "failed", "failure"))


class Operation(Struct, gc=False):
    role: Role
    trace_id: str | None
    id: str
    parent_id: str | None
    name: str
    start: float | None
    end: float | None
    error: str | None
    attributes: Json
    events: list[tuple[str, Json]]
    source: int = 0


class OperationLayout(KeyIndex):
    def __init__(self, keys: tuple[str, ...]) -> None:
        super().__init__(keys)
        find_keys = self.find_keys
        self.contexts = find_keys("context spancontext")
        self.trace_ids = find_keys("traceid contexttraceid tracetraceid rootspanid operationid oteltraceid")
        self.span_ids = find_keys("spanid contextspanid tracespanid otelspanid")
        self.ids = find_keys("id runid observationid uuid")
        self.parents = find_keys(
            "parentspanid parentid parentobservationid parentrunid parentrunids spanparents references"
            " parentspancontext parent traceparentid spanparentid operationparentid"
        )
        self.names = find_keys("name displayname operationname spanname opname tracename workflowname")
        starts = find_keys("starttimeunixnano starttime startedat starttimens startns starttimems starttimestamp start")
        self.starts = starts + find_keys(
            "timeunixnano timestamp observedtimeunixnano requesttime timestampms createdat"
        )
        self.ends = find_keys("endtimeunixnano endtime endedat endtimens endtimems endtimestamp end")
        self.durations = find_keys("duration durationnano durationnanos durationns")
        self.attributes = find_keys("attributes spanattributes customdimensions logattributes tags")
        self.attribute_columns = [
            (key.removeprefix("attributes."), key) for key in keys if key.startswith(_ATTRIBUTE_PREFIXES)
        ]
        self.events = find_keys("events spanevents timeevents logs")
        self.statuses = find_keys("status statuscode level state")
        self.messages = find_keys("statusmessage otelstatusdescription")
        self.errors = find_keys("error exception errorinfo")
        self.children = find_keys(CHILD_KEYS)
        self.details = find_keys("spandata meta data extra spanattributes")
        self.dropped_counts = find_keys("droppedattributescount droppedattributes")
        self.bodies = find_keys("body")
        self.event_names = find_keys("eventname")
        self.columns = [
            (attribute, column_keys) for attribute, names in _COLUMNS.items() if (column_keys := find_keys(names))
        ]
        self.format = next((name for name, markers in _FORMATS.items() if find_keys(markers)), None)
        if self.format == "LangSmith":  # its session is the project
            self.columns = [
                (name, tuple(key for key in keys if normalize_key(key) != "sessionid")) for name, keys in self.columns
            ]
        self.role = self._detect_role(bool(starts))

    def _detect_role(self, has_start: bool) -> Role | None:
        find_keys = self.find_keys
        is_timed = has_start or self.parents or self.durations
        if (self.bodies or self.event_names) and not is_timed and not self.names:
            is_log = find_keys("timeunixnano observedtimeunixnano severitynumber observedtimestamp spanid")
            return "log" if is_log or (self.trace_ids and self.attributes) else None
        is_plain_log = find_keys("level severity levelname severitytext") and find_keys("message msg") and not is_timed
        if is_plain_log and self.trace_ids and not find_keys("role input output"):
            return "log"
        if self._is_score(bool(is_timed)):
            return "score"
        has_content = (
            self.attributes or self.attribute_columns or self.details or find_keys("input inputs output outputs")
        )
        if self.span_ids and (is_timed or (has_content and (self.trace_ids or self.names))):
            return "span"
        if self.contexts and self.names and is_timed and (self.attributes or self.events):
            return "span"
        if self.ids and (
            find_keys("runtype dottedorder parentobservationid parentrunid") or (self.trace_ids and is_timed)
        ):
            return "span"
        if self.trace_ids and (
            (self.ids and self.names and find_keys("type")) or (is_timed and self.attribute_columns)
        ):
            return "span"
        markers = find_keys("htmlpath bookmarked observations public tracelocation workflowname")
        markers = markers or (
            find_keys("projectid") and find_keys("timestamp") and self.names and find_keys("sessionid userid tags")
        )
        return (
            "trace"
            if markers and (self.ids or self.trace_ids) and (self.starts or self.names or find_keys("workflowname"))
            else None
        )

    def _is_score(self, is_timed: bool) -> bool:
        find_keys = self.find_keys
        has_value = find_keys("value score label stringvalue result resultlabel resultscore")
        if not (has_value and find_keys("name key annotationname")) or find_keys("input inputs messages"):
            return False
        is_phoenix = find_keys("annotatorkind") and (self.span_ids or self.trace_ids or find_keys("sessionid"))
        is_langfuse = find_keys("datatype") and (find_keys("subject observationid sessionid") or self.trace_ids)
        is_langsmith = find_keys("key") and find_keys("runid") and find_keys("feedbacksource sessionid traceid comment")
        is_plain = self.trace_ids and not is_timed and not self.attributes and has_value != find_keys("label")
        return bool(is_phoenix or is_langfuse or is_langsmith or is_plain)


get_operation_layout = lru_cache(maxsize=1024)(OperationLayout)


def get_trace_id(record: Json, layout: OperationLayout) -> str | None:
    trace_id = get_first_present(record, layout.trace_ids) or _get_context_field(
        get_first_present(record, layout.contexts), "traceid"
    )
    if trace_id is None and layout.format == "LangSmith":
        order = coerce_identifier(record.get("dotted_order"))
        trace_id = (
            order.partition(".")[0][-36:]
            if order
            else None
            if get_first_present(record, layout.parents)
            else record.get("id")
        )
    elif trace_id is None and layout.role == "trace":
        trace_id = get_first_present(record, layout.ids)
    return normalize_id(trace_id, 32)


def _get_context_field(context: Any, name: str) -> Any:
    context = parse_embedded_json(context)
    return (
        next((value for key, value in context.items() if normalize_key(key) == name), None)
        if type(context) is dict
        else None
    )


def normalize_id(value: Any, width: int) -> str | None:
    """Convert an id in hex of either case, base64 or an integer to `width` lower-case hex digits.

    Other ids are unchanged.
    """
    if type(value) is not str:
        return None if type(value) is not int else f"{value:0{width}x}" if value > 1 << 32 else str(value)
    text: str = value
    if len(text) != width:
        if text[-1:] == "=" and len(text) in (width * 3 // 4, (width + 2) // 3 * 4):
            try:
                decoded = binascii.a2b_base64(text.replace("-", "+").replace("_", "/"))
                # Some exporters encode the hexadecimal text of an id instead of its bytes.
                text = (binascii.a2b_hex(decoded) if len(decoded) == width else decoded).hex()
            except ValueError:
                return text
        elif text.startswith(("0x", "tr-")) and len(bare := text.removeprefix("0x").removeprefix("tr-")) == width:
            text = bare
        else:
            return text if text not in ("", "None", "null", "undefined") else None
    return text.lower() if text.strip("0") else None


def parse_operation(record: Json, layout: OperationLayout | None = None) -> Operation:
    layout = layout or get_operation_layout(tuple(record))
    attributes: Json = {}
    for key in layout.attributes:
        if attributes := parse_attributes(record[key]):
            break
    if layout.attribute_columns:
        attributes |= parse_attributes(
            {name: record[key] for name, key in layout.attribute_columns if record[key] not in EMPTY_VALUES}
        )
    if layout.dropped_counts and (dropped_count := coerce_float(record[layout.dropped_counts[0]])):
        attributes[DROPPED_KEY] = dropped_count
    span_id = get_first_present(record, layout.span_ids) or _get_context_field(
        get_first_present(record, layout.contexts), "spanid"
    )
    operation = Operation(
        layout.role or ("trace" if layout.children and not (span_id or layout.parents) else "span"),
        get_trace_id(record, layout),
        normalize_id(span_id or get_first_present(record, layout.ids), 16) or "",
        _parse_parent_id(get_first_present(record, layout.parents)),
        coerce_identifier(get_first_present(record, layout.names)) or "",
        parse_timestamp(get_first_present(record, layout.starts)),
        parse_timestamp(get_first_present(record, layout.ends)),
        _extract_error(record, layout),
        attributes,
        parse_events(events) if (events := get_first_present(record, layout.events)) else [],
    )
    if operation.role == "log":
        _read_log(record, layout, operation)
    elif operation.role == "score":
        operation.attributes = {"traceloupe.scores": [record]}
        kind, target_id = get_score_target(record, layout)
        operation.trace_id = target_id if kind == "trace" else None
    else:
        _read_columns(record, layout, operation)
    return operation


def get_score_target(record: Json, layout: OperationLayout) -> tuple[str, str]:
    """Return the kind ("trace", "span" or "thread") and the id of what the score `record` rates."""
    subject = parse_embedded_json(get_first_present(record, layout.find_keys("subject")))
    subject_ids = {str(subject.get("kind")): subject.get("id")} if type(subject) is dict else {}
    trace_id = get_trace_id(record, layout) or subject_ids.get("trace") or _get_context_field(subject, "traceid")
    if trace_id := normalize_id(trace_id, 32):
        return "trace", trace_id
    span_id = get_first_present(record, layout.span_ids + layout.find_keys("runid observationid"))
    if span_id := normalize_id(span_id or subject_ids.get("observation"), 16):
        return "span", span_id
    # LangSmith's session is the project.
    session_id = None if layout.find_keys("runid") else get_first_present(record, layout.find_keys("sessionid"))
    return "thread", coerce_identifier(session_id or subject_ids.get("session")) or ""


def _parse_parent_id(value: Any) -> str | None:
    value = parse_embedded_json(value)
    if type(value) is list:  # Jaeger's references name the parent first; LangSmith's ancestors name it last
        value = (value[0] if type(value[0]) is dict else value[-1]) if value else None
    return normalize_id(_get_context_field(value, "spanid") if type(value) is dict else value, 16)


def _extract_error(record: Json, layout: OperationLayout) -> str | None:
    if error := extract_error_text(get_first_present(record, layout.errors)):
        return error
    for key in layout.statuses:
        state, message = record[key], get_first_present(record, layout.messages)
        if type(state) is dict:
            message = get_first_present(state, ("message", "description", "Description")) or message
            state = get_first_present(state, ("code", "status_code", "statusCode", "Code"))
        if error := get_status_error(state, message):
            return error
    return None


def get_status_error(state: Any, message: Any) -> str | None:
    is_error = normalize_key(coerce_identifier(state) or "").removeprefix("statuscode") in _ERROR_STATES
    return extract_error_text(message) or GENERIC_ERROR if is_error else None


def _read_log(record: Json, layout: OperationLayout, operation: Operation) -> None:
    attributes, operation.attributes = operation.attributes, {}
    name = coerce_identifier(get_first_present(record, layout.event_names) or attributes.get("event.name")) or ""
    body = parse_embedded_json(unwrap_any_value(get_first_present(record, layout.bodies)))
    operation.events = [(name, attributes | body if type(body) is dict else attributes)]
    operation.name, operation.end = name or "log", operation.start


def _read_columns(record: Json, layout: OperationLayout, operation: Operation) -> None:
    attributes = operation.attributes
    for name, keys in layout.columns:
        if (value := get_first_present(record, keys)) is not None:
            attributes.setdefault(name, value)
    for key in layout.details:
        if type(details := parse_embedded_json(record[key])) is dict:
            # Braintrust, Datadog, LangSmith and OpenAI's Agents SDK keep a run's own fields one level down.
            inner = get_operation_layout(tuple(details))
            operation.name = coerce_identifier(get_first_present(details, inner.names)) or operation.name
            for name, keys in inner.columns:
                if (value := get_first_present(details, keys)) is not None and (
                    name == "traceloupe.kind" or name not in attributes
                ):
                    attributes[name] = value
    if attributes.get("otel.status_code") == "ERROR" or attributes.get("error") is True:  # Jaeger and Zipkin
        operation.error = operation.error or GENERIC_ERROR
    if layout.format == "OpenAI Agents" and attributes.get("traceloupe.kind") == "function":
        attributes["traceloupe.kind"] = "tool"
    if layout.format == "OpenAI Agents" and "output.value" not in attributes:
        details = parse_embedded_json(get_first_present(record, layout.details))
        if response_id := get_nested(details, "response_id"):
            attributes[RESPONSE_ID_KEY] = response_id
    if layout.format == "Weave":
        if kind := get_nested(parse_embedded_json(record.get("attributes")), "weave", "kind"):
            attributes.setdefault("traceloupe.kind", kind)
        if operation.name.startswith("weave:///"):  # weave:///entity/project/op/name:digest
            operation.name = operation.name.rpartition("/")[2].partition(":")[0]
    if type(metadata := parse_embedded_json(attributes.get("metadata"))) is dict and "attributes" in metadata:
        # Langfuse stores the OpenTelemetry attributes that it does not recognize here. Its API truncates those values,
        # and then the observation's own input and output take precedence.
        otel_attributes = parse_attributes(metadata["attributes"])
        if "input.value" not in attributes or all(
            type(text) is not str or len(text) != 200 for text in otel_attributes.values()
        ):
            operation.attributes = otel_attributes | attributes
    if model := get_nested(metadata, "model" if layout.format == "Braintrust" else "ls_model_name"):
        operation.attributes.setdefault("llm.model_name", model)
    if operation.start is None:
        operation.start, operation.end = (
            parse_timestamp(get_nested(record, "metrics", key)) for key in ("start", "end")
        )
    elif operation.end is None and (duration := coerce_float(get_first_present(record, layout.durations))) is not None:
        is_nanoseconds = normalize_key(layout.durations[0]) != "duration" or "start_ns" in record
        if is_nanoseconds or 1e14 < (coerce_float(get_first_present(record, layout.starts)) or 0) < 1e17:
            operation.end = operation.start + duration / (1e9 if is_nanoseconds else 1e6)
