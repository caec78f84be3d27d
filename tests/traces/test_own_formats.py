"""Traceloupe's own exports are never read as conversations."""

import gzip
import io
import json
import zipfile

import pytest

import traceloupe
from tests.support.reading import ROOT, as_bytes, load, to_jsonl
from traceloupe.reports.printable import render_printable_page

SAMPLES = ROOT / "tests/compatibility/version-1"
EXPORTS = {path.name: path.read_bytes() for path in SAMPLES.iterdir() if path.stem not in ("browser-storage", "link")}
EXPORTS |= {
    "report.html": render_printable_page("Report").encode(),
    "monitor.csv": b"category,by,value,judged,flagged,errors,labels,flagged_share\nTone,,,10,2,0,0,0.2\n",
    "verdicts.jsonl": to_jsonl(
        {"conversation_id": "c", "category": "Tone", "outcome": "pass", "explanation": "", "steps": []}
    ).encode(),
    "sorted.json": json.dumps(json.loads(EXPORTS["results.json"]), sort_keys=True).encode(),
    "feedback.json.gz": gzip.compress(EXPORTS["feedback.json"]),
    "utf-16.csv": EXPORTS["feedback.csv"].decode("utf-8-sig").encode("utf-16"),
}
TRACES = as_bytes([{"question": "Hi", "answer": "Hello"}])


@pytest.mark.parametrize("name", sorted(EXPORTS))
def test_an_export_is_refused(name):
    conversations, report = load(EXPORTS[name])
    assert not conversations and report.error and report.is_own_export


def test_exports_in_a_directory_of_traces_are_skipped_and_leave_nothing_unread(tmp_path):
    for name, content in (EXPORTS | {"traces.json": TRACES}).items():
        (tmp_path / name).write_bytes(content)
    conversations = traceloupe.read(tmp_path)
    assert (len(conversations), list(conversations.unread_files)) == (1, [])


def test_exports_in_a_zip_of_traces_are_skipped():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in (EXPORTS | {"traces.json": TRACES}).items():
            archive.writestr(name, member)
    assert len(load(content.getvalue())[0]) == 1


def test_traces_with_a_verdict_column_are_read():
    assert len(load("conversation_id,question,answer,verdict,comment\n1,Hi,Hello,pass,fine\n")[0]) == 1


def test_an_object_with_a_feedback_list_beside_its_messages_is_read():
    assert len(load({"feedback": [{"score": 1}], "question": "Hi", "answer": "Hello"})[0]) == 1
