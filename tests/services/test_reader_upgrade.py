"""Importing a file into a project in which an earlier reader version stored it differently."""

import json

import pytest
from msgspec import Raw

from tests.services.test_trace_import import UUID, import_files, remove_file, run_async
from tests.support.host import MemoryHost, open_project
from tests.support.reading import TRACE, as_bytes, format_steps, make_attributes, make_message, make_otlp, make_span
from traceloupe.judges.splits import SPLITS, SplitAssignment
from traceloupe.review.labels import LABELS, Label, Pin
from traceloupe.review.opinions import REVIEWER_LABELS, ReviewerLabels
from traceloupe.services.threads import join_threads
from traceloupe.traces.conversation import Step
from traceloupe.traces.identity import build_conversation, compute_digest

MESSAGES = [make_message("system", "Be brief."), make_message("user", "Hi"), make_message("assistant", "No.")]
RECORD = {"messages": MESSAGES}
OLD_STEPS = [Step("user", "Hi"), Step("assistant", "No.")]
NEW_OUTLINE = ["system: Be brief.", "user: Hi", "assistant: No."]
OLD_ID = compute_digest(OLD_STEPS)[:16]
LABEL = Label(verdict="fail", comment="Curt", first_failure=1, pins=(Pin(step=1, note="Here"),), digest="old")


def build_outdated(*records, id=OLD_ID, steps=OLD_STEPS, **fields):
    return build_conversation(id, steps, sources=[Raw(as_bytes(record)) for record in records], file="old", **fields)


async def open_outdated_project(*conversations, host=None):
    project = await open_project(host)
    await project.conversations.add(conversations)
    for row in project.conversations.all_rows.values():
        row.reader_version = 0
    project[LABELS].write({conversation.id: LABEL for conversation in conversations})
    return project


async def get_outlines(project):
    store = project.conversations
    return {key: format_steps(await store.get(key)) for key in store.rows}


@pytest.mark.parametrize("file", ["old", "renamed"])
@pytest.mark.parametrize(("record", "old_id"), [(RECORD, OLD_ID), (RECORD | {"id": UUID}, UUID)])
@run_async
async def test_conversation_is_updated_under_its_stored_id(record, old_id, file):
    project = await open_outdated_project(build_outdated(record, id=old_id))
    changes = (await import_files(project, **{file: record})).changes
    assert await get_outlines(project) == {old_id: NEW_OUTLINE}
    assert (changes.added, changes.updated, changes.seen) == ({}, {old_id}, {old_id})


@run_async
async def test_label_split_and_reviews_follow_their_step():
    project = await open_outdated_project(build_outdated(RECORD))
    project[SPLITS].put(OLD_ID, SplitAssignment(split="test"))
    project[REVIEWER_LABELS].put(OLD_ID, ReviewerLabels(own=LABEL))
    await import_files(project, old=RECORD)
    expected = LABEL.replace(first_failure=2, pins=(Pin(step=2, note="Here"),))
    assert (project[LABELS][OLD_ID], project[REVIEWER_LABELS][OLD_ID].own) == (expected, expected)
    assert project[SPLITS][OLD_ID].split == "test"


@pytest.mark.parametrize("is_removed", [False, True])
@run_async
async def test_later_import_finds_the_stored_id(is_removed):
    project = await open_outdated_project(build_outdated(RECORD), host=(host := MemoryHost()))
    await import_files(project, old=RECORD)
    if is_removed:
        await remove_file(project, "old")
    reopened = await open_project(host)
    await import_files(reopened, old=RECORD)
    assert await get_outlines(reopened) == {OLD_ID: NEW_OUTLINE}


@run_async
async def test_record_that_equals_the_outdated_reading_stays_separate():
    project = await open_outdated_project(build_outdated(RECORD))
    await import_files(project, old=RECORD)
    for _ in range(2):
        await import_files(project, other={"messages": MESSAGES[1:]})
        assert list((await get_outlines(project)).values()) == [NEW_OUTLINE, NEW_OUTLINE[1:]]


@run_async
async def test_rows_that_now_form_one_conversation_merge_their_labels():
    lines = [message | {"conversation_id": "7"} for message in MESSAGES]
    project = await open_outdated_project(*(build_outdated(line, id=f"row{n}") for n, line in enumerate(lines)))
    project[LABELS].put("row2", Label(verdict="fail", comment="Rude"))
    await import_files(project, old="\n".join(map(json.dumps, lines)))
    assert await get_outlines(project) == {"row0": NEW_OUTLINE}
    assert {key: label.comment for key, label in project[LABELS].items()} == {"row0": "Curt\nRude"}


@run_async
async def test_record_that_now_holds_two_conversations_keeps_its_id_for_the_first():
    document = {"data": [RECORD, {"messages": [make_message("user", "Bye")]}]}
    project = await open_outdated_project(build_outdated(document))
    await import_files(project, old=document)
    outlines = await get_outlines(project)
    assert (outlines.pop(OLD_ID), list(outlines.values())) == (NEW_OUTLINE, [["user: Bye"]])


@pytest.mark.parametrize(
    "other", [{"messages": MESSAGES[:2]}, {"messages": [*MESSAGES[:2], make_message("assistant", "Yes.")]}]
)
@run_async
async def test_another_export_with_the_same_name_replaces_nothing(other):
    project = await open_outdated_project(build_outdated(RECORD))
    await import_files(project, old=other)
    outlines = await get_outlines(project)
    assert (len(outlines), outlines[OLD_ID], project[LABELS][OLD_ID]) == (2, NEW_OUTLINE[1:], LABEL)


@run_async
async def test_trace_is_rebuilt_when_the_file_holds_only_part_of_it():
    spans = [make_span(1, make_attributes("CHAIN")), make_span(2, make_attributes("LLM", MESSAGES[:2], "No."), 1)]
    project = await open_outdated_project(build_outdated(*spans, id=TRACE, made_of="spans"))
    await import_files(project, old=make_otlp(spans[0]))
    assert (await get_outlines(project), project[LABELS][TRACE].first_failure) == ({TRACE: NEW_OUTLINE}, 2)


@run_async
async def test_edited_thread_label_moves_to_the_updated_thread():
    records = [RECORD | {"thread_id": "t"}, {"thread_id": "t", "question": "Why?", "answer": "Closed."}]
    later_steps = [Step("user", "Why?"), Step("assistant", "Closed.")]
    project = await open_outdated_project(
        build_outdated(records[0], thread_id="t"), build_outdated(records[1], id="b", steps=later_steps, thread_id="t")
    )
    await join_threads(project)
    project[LABELS].put(next(iter(project.conversations.rows)), Label(verdict="fail", comment="Mine", first_failure=3))
    await import_files(project, old="\n".join(map(json.dumps, records)))
    (thread_id,) = project.conversations.rows
    assert (project[LABELS][thread_id].comment, project[LABELS][thread_id].first_failure) == ("Mine", 4)


@run_async
async def test_record_that_differs_only_in_a_number_replaces_nothing():
    project = await open_outdated_project(build_outdated(RECORD | {"attempt": 1}))
    await import_files(project, old=RECORD | {"attempt": 2})
    assert list((await get_outlines(project)).values()) == [NEW_OUTLINE[1:], NEW_OUTLINE]


@run_async
async def test_conversation_made_of_a_score_is_removed_unless_labelled():
    scores = [{"traceId": TRACE, "name": name, "value": 1} for name in ("tone", "accuracy")]
    project = await open_outdated_project(*(build_outdated(score, id=score["name"]) for score in scores))
    project[LABELS].delete("tone")
    await import_files(project, old=scores)
    assert list(project.conversations.rows) == ["accuracy"]
