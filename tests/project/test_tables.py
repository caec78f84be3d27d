import asyncio
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.host import MemoryHost, open_project
from traceloupe.errors import NewerVersionError
from traceloupe.project.project import Project
from traceloupe.project.table_log import COMPACTION_THRESHOLD, MAX_JOURNAL_SEGMENT_BYTES
from traceloupe.review.labels import LABELS, Label


def get_comments(project):
    return {key: label.comment for key, label in project[LABELS].items()}


def create_second_tab(host):
    return MemoryHost(host.store, host.journal)


STEPS = st.lists(
    st.tuples(
        st.integers(0, 1),
        st.sampled_from(["put", "put", "delete", "save", "reload", "crash"]),
        st.sampled_from("abc"),
        st.text(max_size=3),
    ),
    max_size=40,
)


@given(STEPS)
def test_two_tabs_stay_consistent_across_saves_reloads_and_crashes(steps):
    async def run_scenario():
        first = MemoryHost()
        hosts = [first, create_second_tab(first)]
        tabs = [await open_project(host) for host in hosts]
        expected = {}
        for tab, operation, key, text in steps:
            if operation == "put":
                tabs[tab][LABELS].put(key, Label(comment=text))
                expected[key] = text
            elif operation == "delete":
                tabs[tab][LABELS].delete(key)
                expected.pop(key, None)
            if operation in ("save", "reload"):
                await tabs[tab].save()
            if operation in ("reload", "crash"):
                tabs[tab] = await open_project(hosts[tab])
            while hosts[tab].sent:
                await tabs[1 - tab].receive(*hosts[tab].sent.pop(0))
            assert get_comments(tabs[0]) == get_comments(tabs[1]) == expected
        assert get_comments(await open_project(create_second_tab(first))) == expected

    asyncio.run(run_scenario())


def test_segments_are_compacted_and_journal_is_cleared():
    async def run_scenario():
        host = MemoryHost()
        project = await open_project(host)
        for number in range(COMPACTION_THRESHOLD + 2):
            project[LABELS].put(str(number), Label(verdict="pass"))
            await project.save()
        assert not host.journal
        await (await open_project(host)).save()
        assert len(host.store.values) == 1
        assert (await open_project(host)).count_records("labels") == COMPACTION_THRESHOLD + 2

    asyncio.run(run_scenario())


def test_backwards_clock_change_does_not_restore_old_values():
    async def run_scenario():
        host = MemoryHost()
        project = await open_project(host)
        project[LABELS].put("a", Label(comment="old"))
        await project.save()
        host.now = lambda: datetime(2001, 1, 1, tzinfo=UTC)
        (await open_project(host))[LABELS].put("a", Label(comment="new"))
        assert get_comments(await open_project(host)) == {"a": "new"}

    asyncio.run(run_scenario())


def test_full_store_reports_unsaved_until_write_succeeds():
    async def run_scenario():
        host = MemoryHost()
        project = await open_project(host)
        host.store.is_full = True
        project[LABELS].put("a", Label(comment="x" * (MAX_JOURNAL_SEGMENT_BYTES + 1)))
        await project.save()
        assert not project.is_saved
        assert not project.is_journaled
        assert b'"a"' in (await project.create_snapshot())["labels"]
        host.store.is_full = False
        await project.save()
        assert project.is_saved
        assert project.is_journaled
        assert list(get_comments(await open_project(host))) == ["a"]

    asyncio.run(run_scenario())


def test_coalesced_changes_undo_and_redo_as_one_step():
    async def run_scenario():
        project = await open_project()
        with project.record_change("Fail", subject="a"):
            project[LABELS].put("a", Label(verdict="fail"))
        for text in ("h", "hi"):
            with project.record_change("Comment", subject="a", coalesce=True):
                project[LABELS].put("a", Label(verdict="fail", comment=text))
        assert project.undo().description == "Comment"
        assert project[LABELS]["a"] == Label(verdict="fail")
        project.undo()
        assert not project[LABELS]
        assert project.undo() is None
        project.redo()
        project.redo()
        assert get_comments(project) == {"a": "hi"}

    asyncio.run(run_scenario())


def test_change_rolls_back_on_exception():
    async def run_scenario():
        project = await open_project()
        with pytest.raises(KeyError), project.record_change("Rename"):
            project[LABELS].put("a", Label(verdict="fail"))
            project[LABELS]["missing"]
        assert not project[LABELS]
        assert project.undo() is None

    asyncio.run(run_scenario())


def test_newer_project_version_raises_without_writing():
    async def run_scenario():
        host = MemoryHost()
        project = await open_project(host)
        with pytest.raises(NewerVersionError, match="format version 2"):
            await Project.open(project._storage, project.info.replace(version=2))
        assert not host.store.values

    asyncio.run(run_scenario())
