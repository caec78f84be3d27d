import json

from traceloupe.review.opinions import REVIEWER_LABELS

STORED_RECORD = {
    "others": {"ana": {"label": {"verdict": "fail"}, "sent_at": "2027-01-04T12:00:00Z", "mark": "1a"}},
    "ruling": {"verdict": "pass"},
    "heard": ["1a"],
    "written": "2b",
}


def test_version_1_field_names_are_read():
    record = REVIEWER_LABELS.decode(json.dumps({"a": STORED_RECORD}).encode())["a"]
    assert ([label.verdict for label in record.active_labels], record.merged_hash) == (["pass"], "2b")


def test_version_1_field_names_are_written():
    records = REVIEWER_LABELS.decode(json.dumps({"a": STORED_RECORD}).encode())
    assert json.loads(REVIEWER_LABELS.encode(records)) == {"a": STORED_RECORD}
