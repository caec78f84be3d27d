"""Reading compressed, re-saved, large, malformed and unsupported files."""

import gzip
import io
import json
import tracemalloc
import zipfile
from compression import zstd

import pytest

from tests.support.reading import (
    FORMATS,
    SHARED,
    format_steps,
    load,
    make_attributes,
    make_message,
    make_otlp,
    make_span,
    read_single,
    to_jsonl,
)
from traceloupe.traces import options
from traceloupe.traces.containers import json_stream
from traceloupe.traces.containers.tables import read_table
from traceloupe.traces.conversation import Conversation
from traceloupe.traces.reader import read_files

ROWS = [{"question": f"Q{n}", "answer": f"Ä, {n}\nmore"} for n in range(3)]
EXPECTED = [[f"user: Q{n}", f"assistant: Ä, {n}\nmore"] for n in range(3)]
TABLE = "question,answer\n" + "".join(f'{row["question"]},"{row["answer"]}"\n' for row in ROWS)


def build_zip(members, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def load_outlines(*contents):
    return [format_steps(conversation) for conversation in load(*contents)[0]]


EQUIVALENT_FILES = {
    "array": json.dumps(ROWS, indent=2),
    "lines": to_jsonl(*ROWS),
    "lines with CRLF, blanks and commas": ",\r\n\r\n".join(map(json.dumps, ROWS)),
    "concatenated": "".join(json.dumps(row, indent=1) for row in ROWS),
    "lines whose breaks were escaped": to_jsonl(*ROWS).replace("}\n", "}\\n"),
    "a trailing comma": json.dumps(ROWS)[:-1] + ",]",
    "encoded twice": json.dumps(json.dumps(ROWS)),
    "a byte order mark": json.dumps(ROWS, ensure_ascii=False).encode("utf-8-sig"),
    "UTF-16 from PowerShell": json.dumps(ROWS, ensure_ascii=False).encode("utf-16"),
    "NaN from pandas": to_jsonl(*(row | {"score": float("nan")} for row in ROWS)),
    "half an emoji": to_jsonl(*(row | {"note": "\ud83d"} for row in ROWS)),
    "columns from pandas": {key: {str(n): row[key] for n, row in enumerate(ROWS)} for key in ROWS[0]},
    "columns from datasets": {key: [row[key] for row in ROWS] for key in ROWS[0]},
    "a split data frame": {"columns": list(ROWS[0]), "data": [list(row.values()) for row in ROWS]},
    "fenced JSON": f"```json\n{json.dumps(ROWS, indent=2)}\n```",
    "fenced CSV": f"```csv\n{TABLE}```\n",
    "CSV": TABLE,
    "semicolons": TABLE.replace(",a", ";a").replace(',"', ';"'),
    "tabs in UTF-16": TABLE.replace(",a", "\ta").replace(',"', '\t"').encode("utf-16"),
    "Excel's hint": "sep=,\n" + TABLE,
    "a title and blank rows": "Support review, March,\n\n,,\n"
    + TABLE.replace(",a", ",id,a").replace(',"', ',,"')
    + ",\n",
    "a title": "Support review\n\n" + TABLE.replace("question,answer", " Question , ANSWER "),
    "an index column": "," + TABLE.replace("\nQ", "\n7,Q"),
    "a repeated header": TABLE.replace("Q2", "question,answer\nQ2"),
    "gzip": gzip.compress(TABLE.encode()),
    "gzip in parts": b"".join(gzip.compress(to_jsonl(row).encode()) for row in ROWS),
    "zstd": zstd.compress(to_jsonl(*ROWS).encode()),
    "zip": build_zip(
        {"10.json": to_jsonl(ROWS[2]), "2.json.gz": gzip.compress(to_jsonl(*ROWS[:2]).encode()), "__MACOSX/x": "\0"}
    ),
    "zip with zstd": build_zip({"a.csv": TABLE}, zipfile.ZIP_ZSTANDARD),
}


@pytest.mark.parametrize("content", EQUIVALENT_FILES.values(), ids=EQUIVALENT_FILES)
def test_equivalent_files_parse_to_same_conversations(content):
    conversations, report = load(content)
    assert [format_steps(conversation) for conversation in conversations] == EXPECTED
    assert (report.notices, report.error, report.formats) == ([], None, {"Questions and answers": 3})


MALFORMED_FILES = {
    "a cut line": (
        to_jsonl(ROWS[0]) + to_jsonl(ROWS[1])[:20] + "\n" + to_jsonl(ROWS[2]),
        [0, 2],
        "line 2: it is not valid JSON",
    ),
    "a cut first line": (to_jsonl(ROWS[0])[:20] + "\n" + to_jsonl(*ROWS[1:]), [1, 2], "line 1: it is not valid JSON"),
    "a file that starts mid-line": (to_jsonl(*ROWS)[9:], [1, 2], "line 1"),
    "a line of text": (to_jsonl(ROWS[0]) + "Killed\n" + to_jsonl(*ROWS[1:]), [0, 1, 2], "line 2: it is not JSON"),
    "a cut last line": (to_jsonl(*ROWS)[:-9], [0, 1], "line 3: the file ends in the middle"),
    "a cut array": (json.dumps(ROWS, indent=1)[:-12], [0, 1], "the file ends in the middle"),
    "a cut wrapper": (json.dumps({"data": ROWS})[:-12], [0, 1], "the file ends in the middle"),
    "a broken element": (json.dumps(ROWS, indent=1).replace('"Q1"', "Q1"), [0, 2], "line 7: it is not valid JSON"),
    "a broken element on one line": (json.dumps(ROWS).replace('"Q1"', "Q1"), [0, 2], "line 1: it is not valid JSON"),
    "a line in another encoding": (to_jsonl(*ROWS).encode().replace(b"Q1", b"\xc4"), [0, 2], "line 2: it is not UTF-8"),
    "a deep line": (
        to_jsonl(ROWS[0]) + '{"a":' + "[" * 200_000 + "\n" + to_jsonl(ROWS[2]),
        [0, 2],
        "more than 200 levels",
    ),
    "a cut table": (TABLE[:-4], [0, 1], "cut off"),
    "a row with a stray comma": (TABLE.replace("Q1", "Q,1"), [0, 2], "line 5 has 3 cells under 2 headers"),
    "a cut gzip": (gzip.compress(to_jsonl(*ROWS).encode())[:-6], [0, 1, 2], "damaged or cut off"),
    "a wrong file in a zip": (build_zip({"a.pdf": "%PDF", "b.csv": TABLE}), [0, 1, 2], "a.pdf: This is a PDF"),
}


@pytest.mark.parametrize(("content", "expected_indexes", "notice"), MALFORMED_FILES.values(), ids=MALFORMED_FILES)
def test_malformed_record_is_skipped_with_one_notice(content, expected_indexes, notice):
    conversations, report = load(content)
    assert [format_steps(conversation) for conversation in conversations] == [
        EXPECTED[index] for index in expected_indexes
    ]
    assert len(report.notices) == 1 and notice in report.notices[0]
    assert report.error is None


def test_brackets_in_strings_do_not_count_as_nesting():
    coloured, deep = '\x1b[0m \\"' * 5000, '["]",' * 5000 + "1" + "]" * 5000
    assert load_outlines(to_jsonl({"question": coloured, "answer": deep})) == [
        [f"user: {coloured}", f"assistant: {deep}"]
    ]


def test_truncated_trace_keeps_complete_spans():
    content = json.dumps(
        make_otlp(
            make_span(1, make_attributes("LLM", "Hi", "Hello")), make_span(2, make_attributes("LLM", "More", "No"))
        )
    )
    assert load_outlines(content[:-30]) == [["user: Hi", "assistant: Hello"]]


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (b"", "empty"),
        (b" \n", "no conversations"),
        (b"[]", "no conversations"),
        (b"{}", "no conversations"),
        (b'{"data": [], "meta": {"cursor": null}}', "no conversations"),
        (b'{"resourceSpans": []}', "no conversations"),
        (b"question,answer\n", "no conversations"),
        (b'{"messages": [{"role": "us', "the file ends in the middle"),
        (b"\x89PNG\r\n\x1a\n\0\0", "image"),
        (b"\0\0\0\x18ftypmp42\0\0\xff\xfe\xdc", "binary"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", ".xls"),
        (b"PAR1\x15", "Parquet"),
        (b"<!doctype html>", "HTML"),
        (b"# Notes\n\nWe met on Monday, and talked.\nNothing was decided.\nMore next week.\n", "not JSON"),
        (b"import os\n\nprint(os.name, 1)\n", "not JSON"),
        (TABLE.encode("cp1252"), "CSV UTF-8"),
        (build_zip({"[Content_Types].xml": ""}), "other than an .xlsx"),
        (build_zip({"a.csv": TABLE})[:-30], "damaged"),
        (gzip.compress(gzip.compress(gzip.compress(gzip.compress(b"{}")))), "nested more than 3"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unsupported_file_reports_cause(content, error):
    conversations, report = load(content)
    assert conversations == [] and error in report.error


def test_notice_count_is_capped():
    _, report = load('{"a": oops}\n' * 500 + to_jsonl(ROWS[0]))
    assert len(report.notices) == 21 and report.notices[-1] == "Skipped 480 more."


def measure_peak_memory(content):
    tracemalloc.start()
    try:
        *_, report = (item for item in read_files([("big", io.BytesIO(content))]) if not isinstance(item, Conversation))
        return tracemalloc.get_traced_memory()[1], report
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("start", [b"", b'{"a": "', b"a,b\n"])
def test_decompression_bomb_is_rejected_in_bounded_memory(start, monkeypatch):
    monkeypatch.setattr("traceloupe.traces.options.FREE_EXPANSION_BYTES", 2 * options.MEGABYTE)
    peak, report = measure_peak_memory(zstd.compress(start + b" " * 60 * options.MEGABYTE))
    assert "500 times its size" in report.error and peak < 20 * options.MEGABYTE


def test_a_record_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(json_stream, "MAX_RECORD_BYTES", 2 * options.MEGABYTE)
    peak, report = measure_peak_memory(b'{"question": "' + b"x" * 30 * options.MEGABYTE + b'"}')
    assert "over the limit of 2 MB" in report.error and peak < 10 * options.MEGABYTE


def test_one_large_document_is_read_in_bounded_memory():
    spans = (make_span(1, make_attributes("LLM", "Hi", "x" * 20_000), trace=f"{n + 1:032x}") for n in range(1500))
    peak, report = measure_peak_memory(json.dumps(make_otlp(*spans)).encode())
    assert sum(report.formats.values()) == 1500 and peak < 15 * options.MEGABYTE


@pytest.mark.parametrize("path", [*FORMATS, *sorted(SHARED.glob("traces/*/*"))], ids=lambda path: path.name)
def test_sliced_read_equals_unsliced_read(path, monkeypatch):
    def load_summary():
        return [
            (conversation.id, conversation.digest, conversation.model, len(conversation.spans))
            for conversation in load(path.read_bytes())[0]
        ]

    unsliced = load_summary()
    monkeypatch.setattr(json_stream, "WINDOW", 4096)
    monkeypatch.setattr(json_stream, "_SLICE_BYTES", 1024)
    monkeypatch.setattr("traceloupe.traces.collector._IDLE_BYTES", 2048)
    assert load_summary() == unsliced


def test_a_long_list_of_messages_is_one_conversation():
    messages = [make_message("user" if n % 2 else "assistant", f"{n} " + "x" * 2000) for n in range(1200)]
    assert len(read_single(messages).steps) == len(read_single({"id": 1, "messages": messages}).steps) == 1200


def test_read_table_returns_rows_by_header():
    assert list(read_table("t.csv", io.BytesIO(EQUIVALENT_FILES["tabs in UTF-16"]))) == ROWS
    assert list(read_table("t.csv", io.BytesIO(b"only\n1\n\n2\n"))) == [{"only": "1"}, {"only": "2"}]
    assert list(read_table("t.csv", io.BytesIO(b"Title\n\na;b\n1;2\n3;\n"))) == [
        {"a": "1", "b": "2"},
        {"a": "3", "b": ""},
    ]


@pytest.mark.parametrize(
    "date_text",
    [
        "14/03/2026 18:00",
        "3/14/26 6:00 PM",
        "14.03.2026 18:00",
        "2026/03/14 18:00",
        "Mar 14, 2026 18:00",
        "46095.75",
    ],
)
def test_spreadsheet_date_formats_are_parsed(date_text):
    assert read_single(f'date,question,answer\n"{date_text}",Hi,Hello\n').started_at == 1_773_511_200


def test_ambiguous_date_is_left_unset_with_notice():
    (conversation,), report = load("date,question,answer\n03/04/2026,Hi,Hello\n")
    assert conversation.started_at is None and "day and month are unclear" in report.notices[0]
