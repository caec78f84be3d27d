import asyncio
import csv
import io
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.conversations import make_chat
from tests.support.host import open_project
from traceloupe.coding.taxonomy import CATEGORIES, Category
from traceloupe.errors import InputError, NewerVersionError
from traceloupe.exchange.feedback import apply_feedback, find_conflicts, read_feedback, serialize_feedback
from traceloupe.exchange.labels_csv import COLUMNS, build_csv_rows, list_labelled_ids, read_labels_csv
from traceloupe.judges.splits import SPLITS, SplitAssignment
from traceloupe.review.labels import LABELS, Label, Pin
from traceloupe.spreadsheets import to_csv

NOW = datetime(2027, 1, 4, 12, tzinfo=UTC)
TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=20) | st.sampled_from(
    ["=1+1", "'=x", "-", "@a", " +b", 'a;"b"', "mail kim@example.org"]
)
CODES = st.lists(TEXT.map(lambda text: " ".join(text.split())).filter(bool), max_size=3, unique=True).map(tuple)
LABEL = st.builds(
    Label,
    verdict=st.sampled_from(["pass", "fail"]),
    comment=TEXT,
    codes=CODES,
    fully_coded=st.booleans(),
    pins=st.tuples(st.builds(Pin, step=st.integers(0, 9), note=TEXT)),
    reviewed_at=st.just(NOW),
)


async def build_project(labels):
    project = await open_project()
    await project.conversations.add([make_chat("a", "I am kim@example.org", model="m-1", agent="helper")])
    project[LABELS].write(labels)
    project[CATEGORIES].put("made-up", Category(id="made-up", name="Made up", codes=("fake",)))
    return project


async def export_csv_text(project):
    return to_csv([COLUMNS, *await build_csv_rows(project, list_labelled_ids(project))])


@settings(max_examples=60)
@given(st.dictionaries(st.sampled_from(["a", "not-loaded"]), LABEL, min_size=1))
def test_json_and_unedited_csv_round_trip(labels):
    async def run():
        project, other = await build_project(labels), await open_project()
        apply_feedback(other, read_feedback(serialize_feedback(project).encode(), "f.json"))
        assert dict(other[LABELS]) == labels
        assert dict(other[CATEGORIES]) == dict(project[CATEGORIES])
        text = await export_csv_text(project)
        assert "kim@" not in text
        assert not any(
            cell.lstrip().startswith(tuple("=+-@")) for row in csv.reader(io.StringIO(text, newline="")) for cell in row
        )
        assert (await read_labels_csv(project, text.encode(), "f.csv", "", NOW)).labels == labels

    asyncio.run(run())


def test_the_csv_has_the_documented_columns():
    label = Label(verdict="fail", comment="=told kim@example.org", codes=("fake", "rude"), reviewed_at=NOW)
    text = asyncio.run(export_csv_text(asyncio.run(build_project({"a": label}))))
    assert text.splitlines() == [
        "\ufeffconversation_id,verdict,comment,codes,axial_category,reviewed_at,model,agent,num_steps",
        '"a","fail","\'=told [EMAIL_1]","fake; rude","Made up","2027-01-04T12:00:00+00:00","m-1","helper",2',
    ]


def test_edited_csv_preserves_fields_without_a_column():
    async def run():
        project = await build_project({"a": Label(verdict="pass", first_failure=1)})
        csv_text = "Labels\n\nConversation ID;Verdict;Comment;Codes;Reviewed at\r\n"
        csv_text += 'a;FAIL;Ask [EMAIL_1];"x; y";04.01.2027 12:00\r\n;;;;\r\n'
        incoming = await read_labels_csv(project, csv_text.encode(), "f.csv", "Reviewer", NOW)
        label = incoming.labels["a"]
        assert (label.verdict, label.comment, label.codes) == ("fail", "Ask kim@example.org", ("x", "y"))
        assert label.first_failure == 1
        assert list(find_conflicts(project, incoming).labels) == ["a"]

    asyncio.run(run())


@pytest.mark.parametrize(
    ("csv_text", "cause"),
    [
        ("id,verdict\na,pass", "no conversation_id column"),
        ("conversation_id,verdict\na,maybe", "Row 1 of f.csv has the verdict “maybe”"),
        ("conversation_id,verdict\n1.23457E+17,pass", "rounded"),
        ("conversation_id,verdict\na,pass\na,fail", "two different rows"),
    ],
)
def test_ambiguous_csv_raises_input_error_with_cause(csv_text, cause):
    with pytest.raises(InputError, match=cause):
        asyncio.run(read_labels_csv(asyncio.run(build_project({})), csv_text.encode(), "f.csv", "", NOW))


def test_a_label_keeps_its_split_in_another_project():
    project, other = asyncio.run(build_project({"a": Label(verdict="pass")})), asyncio.run(open_project())
    project[SPLITS].put("a", SplitAssignment(split="train"))
    apply_feedback(other, read_feedback(serialize_feedback(project).encode(), "f.json"))
    assert other[SPLITS]["a"].split == "train"


def test_a_newer_feedback_file_is_refused():
    with pytest.raises(NewerVersionError):
        read_feedback(b'{"format": "traceloupe.feedback", "version": 2, "feedback": {}}', "f.json")


def test_a_code_listed_twice_counts_once():
    content = b'{"feedback": [{"conversation_id": "a", "codes": ["rude", "late", "rude"]}]}'
    assert read_feedback(content, "f.json").labels["a"].codes == ("rude", "late")


def test_csv_lists_ground_truth_categories_and_redacts_common_cells():
    labels = {
        "coded": Label(verdict="fail", codes=("fake",)),
        "answered": Label(verdict="fail", answers={"made-up": True}),
        "disputed": Label(verdict="fail", codes=("fake",), disputed=True),
        "ungraded": Label(codes=("fake",)),
    }

    async def run():
        project = await build_project(labels)
        project[CATEGORIES].put("made-up", Category(id="made-up", name="lied to zorbal", codes=("fake",)))
        await project.conversations.add(
            make_chat(key, "my name is zorbal" if key == "coded" else key, agent="for zorbal") for key in labels
        )
        return list(csv.DictReader(io.StringIO((await export_csv_text(project)).lstrip("\ufeff"))))

    rows = asyncio.run(run())
    assert [row["axial_category"] for row in rows] == ["lied to [PERSON]", "lied to [PERSON]", "", ""]
    assert [row["agent"] for row in rows] == ["for [PERSON_1]", *["for [TERM_1]"] * 3]


def test_label_without_a_sampling_method_is_not_taken_as_random():
    content = b'{"feedback": [{"conversation_id": "a"}, {"conversation_id": "b", "picked_by": "queue"}]}'
    assert [label.picked_by for label in read_feedback(content, "labels.json").labels.values()] == ["imported", "queue"]
