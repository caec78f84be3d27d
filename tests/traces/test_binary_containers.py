"""Parquet, workbooks, OTLP protobuf and the Collector's length-prefixed files."""

import gzip
import io
import json
import random
import zipfile
from compression import zstd
from datetime import datetime

import pyarrow as pa
import pytest
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData

from tests.support.binary_files import (
    START,
    build_length_prefixed,
    build_parquet,
    build_protobuf,
    build_workbook,
    make_request,
    make_typed_table,
)
from tests.support.reading import TRACE, format_steps, load, read_single, to_jsonl
from traceloupe.datasets.reader import read_dataset
from traceloupe.errors import InputError
from traceloupe.parsing.json import decode
from traceloupe.traces.containers.signatures import is_binary

ROWS = [{"question": f"Question {index}", "answer": f"Réponse {index}"} for index in range(6)]
SHEET = [list(ROWS[0]), *(list(row.values()) for row in ROWS)]
REQUESTS = [make_request(number) for number in (1, 2, 3)]
MESSAGES = [build_protobuf(request) for request in REQUESTS]
OTLP_FILES = {
    "concatenated": b"".join(MESSAGES),
    "gzip": gzip.compress(b"".join(MESSAGES)),
    "prefixed": build_length_prefixed(*MESSAGES),
    "prefixed zstd frames": build_length_prefixed(*MESSAGES, is_compressed=True),
    "prefixed in a zstd stream": zstd.compress(build_length_prefixed(*MESSAGES)),
    "prefixed JSON": build_length_prefixed(*(json.dumps(request).encode() for request in REQUESTS), is_compressed=True),
}


def summarize_file(content):
    conversations, report = load(content)
    assert report.is_complete, report
    return [(item.id, item.steps, item.started_at, item.metadata) for item in conversations]


def build_zip(name, content):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return stream.getvalue()


@pytest.mark.parametrize("compression", ["none", "snappy", "zstd", "gzip"])
def test_parquet_reads_like_json_lines(compression):
    content = build_parquet(ROWS, compression=compression, row_group_size=4)
    assert summarize_file(content) == summarize_file(to_jsonl(*ROWS))


@pytest.mark.parametrize("content", [build_parquet(ROWS), build_workbook(Chats=SHEET)], ids=["parquet", "xlsx"])
def test_binary_table_is_read_inside_an_archive(content):
    assert summarize_file(build_zip("day=1/part", content)) == summarize_file(to_jsonl(*ROWS))


def test_parquet_types_become_json():
    row = decode(load(build_parquet(make_typed_table()))[0][1].sources[0])
    assert row.pop("messages")[1]["tool_calls"][0]["function"]["arguments"] == {"amount": 12, "order": 2**60 + 1}
    assert row == {
        "created_at": "2026-03-01T09:30:00.000001Z",
        "day": "2026-03-01",
        "price": 0.000123,
        "ratio": None,
        "labels": {"plan": "gold"},
        "channel": "web",
        "note": "text as bytes",
        "is_resolved": False,
        "visits": [{"at": "2026-03-01T09:30:00.123456Z"}],
        "nothing": None,
    }


def test_langfuse_parquet_export_is_read():
    columns = {
        "id": ["o1"],
        "trace_id": [TRACE],
        "parent_observation_id": [""],
        "type": ["GENERATION"],
        "name": ["chat"],
        "start_time": [START],
        "end_time": [START],
        "level": ["DEFAULT"],
        "input": ['[{"role": "user", "content": "Hi"}]'],
        "output": ["Hello"],
        "metadata": pa.array([[("plan", "gold")]], pa.map_("utf8", "utf8")),
        "provided_model_name": ["m"],
        "usage_details": pa.array([[("input", 7), ("output", 2)]], pa.map_("utf8", "uint64")),
        "session_id": ["s"],
        "tags": [["a", "b"]],
    }
    conversation = read_single(build_parquet(pa.table(columns), compression="zstd"))
    assert format_steps(conversation) == ["user: Hi", "assistant: Hello"]
    assert (conversation.id, conversation.thread_id, conversation.input_tokens) == (TRACE, "s", 7)
    assert (conversation.started_at, conversation.metadata) == (START.timestamp(), {"plan": "gold", "tags": "a, b"})


def test_langsmith_parquet_export_is_read():
    run = {
        "id": TRACE,
        "trace_id": TRACE,
        "session_id": "project",
        "parent_run_id": None,
        "parent_run_ids": [],
        "run_type": "llm",
        "name": "chat",
        "start_time": START,
        "inputs": '{"messages": [{"role": "user", "content": "Hi"}]}',
        "outputs": '{"output": "Hello"}',
        "feedback_stats": '{"correct": {"n": 1, "avg": 0}}',
    }
    conversation = read_single(build_parquet([run], compression="zstd"))
    assert format_steps(conversation) == ["user: Hi", "assistant: Hello"]
    assert (conversation.thread_id, conversation.metadata) == (None, {"score.correct": 0})


def test_damaged_row_group_is_skipped_and_reported():
    content = build_parquet(ROWS, row_group_size=4)
    conversations, report = load(content[:5] + b"\xff" * 30 + content[35:])
    assert [item.steps[0].text for item in conversations] == ["Question 4", "Question 5"]
    assert report.problem_count == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [(build_parquet(ROWS)[:-20], "cut off"), (build_parquet(ROWS, compression="brotli"), "BROTLI")],
    ids=["truncated", "codec"],
)
def test_unreadable_parquet_reports_cause(content, cause):
    assert cause in load(content)[1].error


def test_column_metadata_that_contradicts_the_schema_is_reported():
    content = build_parquet([{"question": "Hi"}], store_schema=False)
    optional, required = b"\x25\x02\x18\x08question", b"\x25\x00\x18\x08question"
    assert "damaged" in load(content.replace(optional, required))[1].error


def test_sheet_reads_like_csv_despite_title_and_blank_rows():
    content = build_workbook(Chats=[["Support chats"], [], SHEET[0], *SHEET[1:3], [None, ""], *SHEET[3:]], Empty=[])
    assert summarize_file(content) == summarize_file(to_jsonl(*ROWS))


@pytest.mark.parametrize(
    ("cell", "expected"),
    [(12.0, "12"), (0.1 + 0.2, "0.3"), (True, "TRUE"), (datetime(2026, 3, 1), "2026-03-01"), ("=A1+1", "=A1+1")],
)
def test_cell_becomes_text(cell, expected):
    assert read_single(build_workbook(Chats=[SHEET[0], ["Question", cell]])).steps[1].text == expected


def test_sheet_of_notes_does_not_stop_the_workbook():
    content = build_workbook(Notes=[["Exported by QA"], ["Do not edit"]], Chats=SHEET)
    assert summarize_file(content) == summarize_file(to_jsonl(*ROWS))


def test_header_may_leave_a_filled_column_unnamed():
    content = build_workbook(Chats=[SHEET[0], *([*row, "checked"] for row in SHEET[1:])])
    assert [item.steps for item in load(content)[0]] == [item.steps for item in load(ROWS)[0]]


def test_every_visible_sheet_is_read_and_hidden_sheet_is_reported():
    conversations, report = load(build_workbook(March=SHEET[:3], April=[SHEET[0], *SHEET[3:]], hidden=SHEET))
    assert len(conversations) == len(ROWS) and "hidden" in report.notices[0]


@pytest.mark.parametrize(
    "content",
    [
        build_workbook(Notes=[["Owner", "Date"], ["QA", "May"]], Cases=[["input", "expected"], ["2+2", 4]]),
        build_parquet([{"input": "2+2", "expected": "4"}]),
    ],
    ids=["xlsx", "parquet"],
)
def test_dataset_is_read_from_binary_table(content):
    (example,) = read_dataset(content, "cases").examples
    assert (example.input, str(example.reference)) == ("2+2", "4")


def test_dataset_sheet_without_header_is_a_list_of_inputs():
    dataset = read_dataset(build_workbook(Cases=[["Where is it?"], ["Cancel, please"]]), "cases.xlsx")
    assert [example.input for example in dataset.examples] == ["Where is it?", "Cancel, please"]


def test_dataset_sheets_with_different_columns_are_rejected():
    with pytest.raises(InputError, match="Old, New"):
        read_dataset(build_workbook(Old=[["input"], ["a"]], New=[["input", "expected"], ["a", "b"]]), "cases.xlsx")


@pytest.mark.parametrize("name", OTLP_FILES)
def test_binary_otlp_reads_like_otlp_json(name):
    assert is_binary(OTLP_FILES[name])
    assert summarize_file(OTLP_FILES[name]) == summarize_file(to_jsonl(*REQUESTS))


def test_protobuf_logs_supply_messages():
    body = {"kvlistValue": {"values": [{"key": "content", "value": {"stringValue": "Hi"}}]}}
    record = {"timeUnixNano": "1767225600000000000", "traceId": TRACE, "spanId": "01" * 8, "body": body}
    request = {"resourceLogs": [{"scopeLogs": [{"logRecords": [record | {"eventName": "gen_ai.user.message"}]}]}]}
    assert format_steps(read_single(build_protobuf(request, LogsData))) == ["user: Hi"]


def test_protobuf_metrics_are_reported():
    metric = {"name": "tokens", "description": "Used", "gauge": {"dataPoints": [{"asInt": "1"}]}}
    content = build_protobuf({"resourceMetrics": [{"scopeMetrics": [{"metrics": [metric]}]}]}, MetricsData)
    assert "other than OTLP traces or logs" in load(content)[1].error


@pytest.mark.parametrize("name", ["concatenated", "prefixed", "prefixed zstd frames"])
def test_truncated_otlp_keeps_complete_messages(name):
    conversations, report = load(OTLP_FILES[name][:-5])
    assert (len(conversations), report.problem_count) == (2, 1)


@pytest.mark.parametrize(
    "build_file",
    [
        lambda: build_parquet([{"question": "a" * 300_000, "answer": "b"}], compression="zstd"),
        lambda: build_parquet([{"question": "a" * 10_000, "answer": "b"}] * 30),
        lambda: build_workbook(Chats=[SHEET[0], *[["a" * 30_000, "b"]] * 10]),
        lambda: build_length_prefixed(b"{" + b" " * 300_000 + b"}", is_compressed=True),
    ],
    ids=["parquet page", "parquet dictionary", "xlsx", "zstd frame"],
)
def test_decompression_limit_applies(build_file, monkeypatch):
    monkeypatch.setattr("traceloupe.traces.options.FREE_EXPANSION_BYTES", 100_000)
    monkeypatch.setattr("traceloupe.traces.options.MAX_EXPANSION", 10)
    assert "10 times its size" in load(build_file())[1].error


@pytest.mark.parametrize(
    ("limit", "content"),
    [
        ("parquet.MAX_ROW_GROUP_BYTES", build_parquet(ROWS)),
        ("workbooks.MAX_WORKBOOK_BYTES", build_workbook(Chats=SHEET)),
        ("otlp_protobuf.MAX_RECORD_BYTES", OTLP_FILES["concatenated"]),
        ("otlp_protobuf.MAX_RECORD_BYTES", OTLP_FILES["prefixed"]),
    ],
    ids=["parquet", "xlsx", "protobuf", "prefixed"],
)
def test_size_limit_applies(limit, content, monkeypatch):
    monkeypatch.setattr(f"traceloupe.traces.containers.{limit}", 50)
    conversations, report = load(content)
    assert conversations == [] and " MB" in report.error


@pytest.mark.parametrize("name", [*OTLP_FILES, "parquet", "xlsx"])
def test_mutated_file_is_read_or_reported(name):
    tables = {"parquet": build_parquet(make_typed_table(2)), "xlsx": build_workbook(Chats=SHEET)}
    generator = random.Random(name)
    for _ in range(150):
        content = bytearray((OTLP_FILES | tables)[name])
        for _ in range(generator.randint(1, 3)):
            offset = generator.randrange(len(content))
            content[offset : offset + generator.choice((1, 1, 1, 9))] = generator.randbytes(generator.choice((0, 1, 1)))
        conversations, report = load(bytes(content))
        assert conversations or report.error
