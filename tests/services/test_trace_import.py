"""Importing and removing files, mappings and threads, through the page's actions."""

import asyncio
import functools
import io
import itertools
import random
from datetime import UTC, datetime

import pytest

import traceloupe
from tests.support.host import MemoryFile, open_project, open_shell
from tests.support.reading import as_bytes, load, make_attributes, make_message, make_otlp, make_span
from traceloupe.project.files import group_rows_by_file
from traceloupe.review.labels import LABELS, Label, Pin
from traceloupe.services import mappings, threads, trace_import
from traceloupe.traces.mapping import Mapping, Mappings
from traceloupe.ui.screens.project.file_import import load_traces

UUID = "3f2b8c1e-7d4a-4e69-b5a0-91c6d2e8f473"


def run_async(test):
    @functools.wraps(test)
    def run_test(*args, **kwargs):
        asyncio.run(test(*args, **kwargs))

    return run_test


def build_row(day=2, model="old", answer="No.", **fields):
    timestamp = datetime(2026, 3, day, tzinfo=UTC).isoformat()
    return {"question": "Hi", "answer": answer, "model": model, "timestamp": timestamp, **fields}


async def import_files(project, **contents):
    async def run_job(job, payload):
        for chunk in job(payload, [(name, io.BytesIO(as_bytes(content))) for name, content in contents.items()]):
            yield chunk

    return await trace_import.import_traces(project, run_job)


async def remove_file(project, name):
    await trace_import.execute_removal(project, trace_import.plan_removal(project, name))


async def ignore_progress(done_count, total_count):
    pass


async def apply_mapping(project, file, **fields):
    document = Mappings(mappings=(Mapping(name=file, **fields),))
    return await mappings.apply_mappings(project, file, document, file, ignore_progress)


def read_files(directory, contents):
    paths = [directory / name for name in contents]
    for path in paths:
        path.write_bytes(as_bytes(contents[path.name]))
    assert [conversation.id for conversation in traceloupe.stream(*paths)] == [
        conversation.id for conversation in traceloupe.read(*paths)
    ]
    return traceloupe.read(*paths)


CASES = {
    "another model": ([[build_row()], [build_row(model="new")]], 2),
    "another time": ([[build_row()], [build_row(day=9)]], 2),
    "the same short id": ([[build_row(id=1)], [build_row(day=9, id=1)]], 2),
    "the same UUID": ([[build_row(id=UUID)], [build_row(model="new", id=UUID)]], 2),
    "the same UUID in one file": ([[build_row(id=UUID), build_row(model="new", id=UUID)]], 2),
    "three runs with one UUID": (
        [[build_row(model=model, answer=answer, id=UUID)] for model, answer in ("aY", "bN", "cN")],
        3,
    ),
    "ambiguous dates": ([[build_row(timestamp="03/02/2026")], [build_row(timestamp="03/09/2026")]], 2),
    "overlapping exports": ([[build_row(1), build_row(2)], [build_row(2), build_row(3)]], 3),
    "an export without times": ([[build_row()], [build_row(timestamp=None)], [build_row(day=9)]], 2),
    "a copy": ([[build_row()] * 2, [build_row()] * 2], 2),
}


@pytest.mark.parametrize(("files", "expected_count"), CASES.values(), ids=CASES)
@run_async
async def test_equal_text_is_counted_by_time_and_model_in_any_order(files, expected_count, tmp_path):
    for order in itertools.permutations(enumerate(files)):
        contents = {f"file{index}": rows for index, rows in order}
        together, separately = await open_project(), await open_project()
        await import_files(together, **contents)
        for name in [*contents] * 2:
            await import_files(separately, **{name: contents[name]})
        ids = sorted(conversation.id for conversation in read_files(tmp_path, contents))
        assert len(ids) == expected_count
        assert sorted(together.conversations.rows) == sorted(separately.conversations.rows) == ids


@pytest.mark.parametrize("seed", range(20))
@run_async
async def test_overlapping_files_import_as_their_union(seed):
    generator = random.Random(seed)
    rows = [build_row(day, model) for day in (1, 2, 3) for model in "ab"]
    project, expected = await open_project(), {}
    for index in range(4):
        indexes = generator.choices(range(len(rows)), k=6)
        expected |= {row_index: max(indexes.count(row_index), expected.get(row_index, 0)) for row_index in indexes}
        await import_files(project, **{f"file{index}": [rows[row_index] for row_index in indexes]})
        assert len(project.conversations.rows) == sum(expected.values())


@run_async
async def test_a_conversation_stored_under_its_content_id_keeps_it():
    project = await open_project()
    await project.conversations.add(load([build_row()])[0])
    (stored_id,) = project.conversations.rows
    await import_files(project, new=[build_row(9, "new")], old=[build_row()])
    assert len(project.conversations.rows) == 2 and project.conversations.rows[stored_id].model == "old"


@run_async
async def test_labels_return_to_their_own_conversations_after_removal():
    project = await open_project()
    await import_files(project, old=[build_row()], new=[build_row(9, "new")])
    project[LABELS].write({key: Label(comment=row.model) for key, row in project.conversations.rows.items()})
    await remove_file(project, "old")
    await remove_file(project, "new")
    await import_files(project, new=[build_row(9, "new")], old=[build_row()])
    assert [project[LABELS][key].comment for key in project.conversations.rows] == ["new", "old"]


@pytest.mark.parametrize(("removed", "remaining_file", "answers"), [("last", "this", "bc"), ("this", "last", "ab")])
@run_async
async def test_removing_a_file_keeps_rows_that_another_holds(removed, remaining_file, answers):
    project = await open_project()
    await import_files(project, last=[build_row(answer=answer) for answer in "ab"])
    await import_files(project, this=[build_row(answer=answer) for answer in "bc"])
    assert {name: len(rows) for name, rows in group_rows_by_file(project).items()} == {"last": 2, "this": 2}
    await remove_file(project, removed)
    remaining = [
        (conversation.file, conversation.steps[-1].text)
        async for conversation in project.conversations.iter_conversations(project.conversations.rows)
    ]
    assert remaining == [(remaining_file, answer) for answer in answers]
    await remove_file(project, remaining_file)
    assert not project.conversations.rows


@run_async
async def test_removing_a_run_keeps_only_the_other_run_under_a_shared_uuid():
    project = await open_project()
    await import_files(project, first=[build_row(answer="a", id=UUID)], second=[build_row(answer="b", id=UUID)])
    await remove_file(project, "first")
    assert [
        conversation.steps[-1].text
        async for conversation in project.conversations.iter_conversations(project.conversations.rows)
    ] == ["b"]


TICKET = {"ticket": {"asked": "Q"}, "said": "A"}


@pytest.mark.parametrize("later_row", [TICKET, TICKET | {"team": "x"}])
@run_async
async def test_a_mapping_reads_rows_without_its_unused_fields(later_row):
    project = await open_project()
    await import_files(project, first=[TICKET | {"qa": "good"}])
    await apply_mapping(project, "first", input="ticket.asked", output="said", keys=("ticket", "said", "qa"))
    ids = list(project.conversations.rows)
    await import_files(project, second=[later_row])
    assert list(project.conversations.rows) == ids


@run_async
async def test_mapping_a_duplicate_keeps_the_earlier_verdict_and_both_comments():
    project = await open_project()
    await import_files(project, first=[{"question": "Q", "answer": "A"}], second=[TICKET])
    first_id, second_id = project.conversations.rows
    project[LABELS].write(
        {first_id: Label(verdict="fail", comment="earlier"), second_id: Label(verdict="pass", comment="later")}
    )
    await apply_mapping(project, "second", input="ticket.asked", output="said")
    ((key, label),) = project[LABELS].items()
    assert (key, label.verdict) == (first_id, "fail") and "earlier" in label.comment and "later" in label.comment


@run_async
async def test_mapping_does_not_merge_equal_text_from_two_models():
    project = await open_project()
    await import_files(project, old=[TICKET | {"model": "old"}], new=[TICKET | {"model": "new"}])
    project[LABELS].write({key: Label(comment=row.model) for key, row in project.conversations.rows.items()})
    for file in ("old", "new", "new", "old"):
        await apply_mapping(project, file, input="ticket.asked", output="said")
    assert {row.model: project[LABELS][key].comment for key, row in project.conversations.rows.items()} == {
        "old": "old",
        "new": "new",
    }


async def open_thread_project(*labels):
    project = await open_project()
    attributes = [
        make_attributes("LLM", [make_message("user", f"Q{index}")], f"A{index}", **{"session.id": "s"})
        for index in (1, 2)
    ]
    await import_files(
        project,
        file=make_otlp(
            *(make_span(n, span_attributes, trace=f"{n:032x}") for n, span_attributes in enumerate(attributes, 1))
        ),
    )
    project[LABELS].write(dict(zip(project.conversations.rows, labels, strict=True)))
    return project


async def join_and_get_label(project):
    await threads.join_threads(project)
    (thread_id,) = project.conversations.rows
    return project[LABELS].get(thread_id)


@pytest.mark.parametrize(
    ("verdicts", "expected"),
    [(("pass", "fail"), "fail"), ((None, "fail"), "fail"), (("pass", "pass"), "pass"), (("pass", None), None)],
)
@run_async
async def test_a_thread_takes_its_verdict_from_its_traces(verdicts, expected):
    project = await open_thread_project(*(verdict and Label(verdict=verdict) for verdict in verdicts))
    assert (await join_and_get_label(project)).verdict == expected


@run_async
async def test_a_thread_shows_the_notes_of_its_traces_at_their_steps():
    failure = Label(verdict="fail", comment="rude", codes=("tone",), first_failure=1, pins=(Pin(step=1, note="here"),))
    label = await join_and_get_label(await open_thread_project(None, failure))
    assert (label.codes, label.first_failure, label.pins[0].step) == (("tone",), 3, 3) and "rude" in label.comment


@run_async
async def test_separating_threads_leaves_the_labels_as_they_were():
    project = await open_thread_project(Label(verdict="fail"), None)
    expected = dict(project[LABELS])
    await threads.join_threads(project)
    await threads.separate_threads(project)
    assert dict(project[LABELS]) == expected


@run_async
async def test_an_edited_thread_label_survives_joining_again():
    project = await open_thread_project(Label(verdict="fail"), None)
    await threads.join_threads(project)
    project[LABELS].put(next(iter(project.conversations.rows)), edited := Label(verdict="pass", comment="mine"))
    await threads.separate_threads(project)
    assert await join_and_get_label(project) == edited


@pytest.mark.parametrize("error_type", [RuntimeError, asyncio.CancelledError])
@run_async
async def test_interrupted_import_shows_warning_and_releases_lock(error_type):
    class FailingFile(MemoryFile):
        async def read(self, limit=None):
            raise error_type

    app = (await open_shell()).app
    with pytest.raises(error_type):
        await load_traces(app, [FailingFile("first.json", b"")])
    assert app.banners["load"].tone == "warn"
    await load_traces(app, [MemoryFile("second.json", as_bytes([build_row()]))])
    assert (len(app.project.conversations.rows), app.banners["load"].tone) == (1, "good")
