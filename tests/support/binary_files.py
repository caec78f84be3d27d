"""Builders of Parquet, .xlsx and OTLP protobuf files, using the formats' reference libraries."""

import base64
import io
import json
from compression import zstd
from datetime import UTC, date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
from google.protobuf.json_format import Parse
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData
from pyarrow import parquet

from tests.support.reading import make_attributes, make_message, make_otlp, make_span

START = datetime(2026, 3, 1, 9, 30, 0, 123456, UTC)


def build_parquet(table, **options):
    stream = io.BytesIO()
    parquet.write_table(pa.Table.from_pylist(table) if isinstance(table, list) else table, stream, **options)
    return stream.getvalue()


def build_workbook(**sheets):
    """Each keyword is a sheet's rows. A sheet whose name starts with `hidden` is hidden."""
    workbook, stream = openpyxl.Workbook(), io.BytesIO()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        sheet.sheet_state = "hidden" if title.startswith("hidden") else "visible"
        for row in rows:
            sheet.append(row)
    workbook.save(stream)
    return stream.getvalue()


def build_protobuf(request, message_class=TracesData):
    def convert_ids(value):
        ids = value.keys() & {"traceId", "spanId", "parentSpanId"}
        return value | {key: base64.urlsafe_b64encode(bytes.fromhex(value[key])).decode() for key in ids}

    document = json.dumps(json.loads(json.dumps(request), object_hook=convert_ids))
    return Parse(document, message_class()).SerializeToString()


def build_length_prefixed(*messages, is_compressed=False):
    frames = map(zstd.compress, messages) if is_compressed else messages
    return b"".join(len(frame).to_bytes(4) + frame for frame in frames)


def make_request(number):
    attributes = make_attributes("LLM", [make_message("user", f"Question {number}")], f"Réponse {number}")
    return make_otlp(make_span(number, attributes, trace=f"{number:032x}"))


def make_typed_table(row_count=5):
    """Return chats with a column of each Parquet type that needs conversion."""
    rows = range(row_count)
    call = {"id": "c", "function": {"name": "refund", "arguments": {"amount": 12.0, "order": 2**60 + 1}}}
    messages = [
        [
            {"role": "user", "content": f"Où est la commande {index} ? 📦", "tool_calls": None},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "assistant", "content": "Refunded.", "tool_calls": []},
        ]
        for index in rows
    ]
    return pa.table(
        {
            "messages": messages,
            "created_at": pa.array([int(START.timestamp()) * 10**9 + 1001] * row_count, pa.timestamp("ns", "CET")),
            "day": [date(2026, 3, 1)] * row_count,
            "price": pa.array([Decimal("0.000123")] * row_count, pa.decimal128(18, 12)),
            "ratio": [float("nan") if index % 2 else 0.5 for index in rows],
            "labels": pa.array([[("plan", "gold")] if index % 2 else None for index in rows], pa.map_("utf8", "utf8")),
            "channel": pa.array(["web"] * row_count).dictionary_encode(),
            "note": [b"text as bytes" if index % 2 else b"\xff\x00" for index in rows],
            "is_resolved": [index % 2 == 0 for index in rows],
            "visits": pa.array([[{"at": START}]] * row_count),
            "nothing": [None] * row_count,
        }
    )
