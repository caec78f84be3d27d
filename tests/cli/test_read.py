"""`traceloupe read`, and reading from disk and from a pipe."""

import io
import json
import os
import sys
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from tests.support.reading import ROOT, make_attributes, make_otlp, make_span, to_jsonl
from traceloupe.cli.main import main
from traceloupe.errors import InputError
from traceloupe.traces import collector, paths
from traceloupe.traces.mapping import Mapping, Mappings
from traceloupe.traces.paths import read_paths, stream_paths

SAMPLE = ROOT / "test-files/formats/otlp-openinference.json"


def invoke_read(*arguments, stdin=None):
    return CliRunner().invoke(main, ["read", *map(str, arguments)], input=stdin)


def test_json_output_has_documented_fields():
    (line,) = map(json.loads, invoke_read(SAMPLE, SAMPLE, "--json").stdout.splitlines())
    assert (line["format"], line["model"]) == ("OTLP (OpenInference)", "example-chat-1")
    assert line["steps"][4] == {
        "kind": "tool",
        "name": "track_order",
        "text": '{"order":1041}\n{"parcel":918273645546372819,"arrives":"Thursday"}',
    }


def test_text_output_replaces_control_characters():
    result = invoke_read(stdin=to_jsonl({"question": "Hi\x1b]0;x\x07", "answer": "Hello"}))
    assert "  user\n    Hi\ufffd]0;x\ufffd\n  assistant\n    Hello\n" in result.stdout


def test_output_is_redacted_only_with_redact_flag():
    stdin = to_jsonl({"question": "I am kim@example.org", "answer": "Hello", "contact": "kim@example.org"})
    assert "kim@" in invoke_read("-", "--json", stdin=stdin).stdout
    assert "kim@" not in invoke_read("-", "--json", "--redact", stdin=stdin).stdout


def test_truncated_record_warns_on_stderr():
    result = invoke_read("--json", stdin=to_jsonl({"question": "Hi", "answer": "Hello"}) + '{"que')
    assert (result.exit_code, len(result.stdout.splitlines())) == (0, 1) and "line 2" in result.stderr


def test_empty_input_exits_2():
    result = invoke_read(stdin="")
    assert result.exit_code == 2 and "empty" in result.stderr


def test_threads_flag_joins_mapped_records(tmp_path):
    (mapping := tmp_path / "mapping.json").write_text(Mappings(mappings=(Mapping(input="x", output="y"),)).to_json())
    stdin = to_jsonl({"x": "1", "y": "2", "session_id": "s"}, {"x": "3", "y": "4", "session_id": "s"})
    assert "--mapping" in invoke_read(stdin=stdin).stderr
    line = json.loads(invoke_read("--json", "--threads", "--mapping", mapping, stdin=stdin).stdout)
    assert [step["text"] for step in line["steps"]] == ["1", "2", "3", "4"]


def test_directory_merges_traces_across_files_and_reports_invalid_files(tmp_path):
    (tmp_path / "day 2.json").write_text(json.dumps(make_otlp(make_span(1, make_attributes("LLM", "Hi", "Hello")))))
    (tmp_path / "day 3.csv").write_text("question,answer\nA,B\n")
    (tmp_path / "day 10.json").write_text(json.dumps(make_otlp(make_span(2, make_attributes("LLM", "More", "No")))))
    (tmp_path / "logo.png").write_bytes(b"\x89PNG\0")
    reports = []
    conversations = read_paths([tmp_path], on_report=reports.append)
    assert [len(conversation.steps) for conversation in conversations] == [4, 2] and "image" in reports[-1].error
    assert list(stream_paths([tmp_path])) == conversations


def test_named_binary_file_raises_input_error(tmp_path):
    (tmp_path / "logo.png").write_bytes(b"\x89PNG\0")
    with pytest.raises(InputError, match="binary"):
        read_paths([tmp_path / "logo.png"])


def test_stdin_records_are_yielded_before_eof(monkeypatch):
    read_fd, write_fd = os.pipe()
    with os.fdopen(read_fd, "rb") as source, os.fdopen(write_fd, "wb", buffering=0) as sink:
        monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=source))
        conversations = stream_paths(["-"])
        for answer in "ab":
            sink.write(to_jsonl({"question": "Hi", "answer": answer}).encode())
            assert next(conversations).steps[1].text == answer


def test_live_stream_evicts_old_ids_without_dropping_rows(monkeypatch):
    for module in (collector, paths):
        monkeypatch.setattr(module, "DEDUPLICATION_WINDOW_SIZE", 2)
    rows = [{"question": "Hi", "answer": "Hello" if number % 2 else str(number)} for number in range(40)]
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(to_jsonl(*rows, rows[0]).encode())))
    ids = [conversation.id for conversation in stream_paths(["-"])]
    assert len(set(ids)) == 40 and ids[-1] == ids[0]
