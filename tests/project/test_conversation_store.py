import asyncio

from tests.support.conversations import make_chat
from tests.support.host import MemoryHost, open_project
from traceloupe.project import threads
from traceloupe.project.batches import BATCH_BYTES
from traceloupe.project.conversation_store import MAX_CACHED_PAGES
from traceloupe.project.table_log import COMPACTION_THRESHOLD
from traceloupe.review.counts import get_label_counts
from traceloupe.review.labels import LABELS, Label
from traceloupe.traces.identity import build_conversation


def test_conversations_are_read_in_order_across_pages():
    async def run_scenario():
        host = MemoryHost()
        originals = [
            make_chat(f"c{n}", f"case{n} " + "x" * (BATCH_BYTES // 2)) for n in range(2 * MAX_CACHED_PAGES + 4)
        ]
        await (await open_project(host)).conversations.add(originals)
        store = (await open_project(host)).conversations
        assert store.get_cached("c0") is None
        assert [conversation async for conversation in store.iter_conversations(store.rows)] == originals
        assert await store.search(["CASE7 ", "its way"]) == {"c7"}
        changes = await store.add(originals)
        assert (len(changes.added), len(changes.updated), changes.unchanged_count) == (0, 0, len(originals))

    asyncio.run(run_scenario())


def test_remove_deletes_text_from_storage_and_preserves_other_conversations():
    async def run_scenario():
        host = MemoryHost()
        store = (await open_project(host)).conversations
        await store.add([make_chat("a", "a secret"), make_chat("b", "kept")])
        await store.remove(["a"])
        assert not any(b"secret" in value for value in host.store.values.values())
        store = (await open_project(host)).conversations
        assert list(store.rows) == ["b"]
        assert (await store.get("b")).steps[0].text == "kept"

    asyncio.run(run_scenario())


def test_joined_thread_replaces_its_members_until_separated():
    async def run_scenario():
        host = MemoryHost()
        store = (await open_project(host)).conversations
        await store.add(
            [make_chat("a", "One", thread_id="t"), make_chat("b", "Alone"), make_chat("c", "Two", thread_id="t")]
        )
        await threads.join_threads(store)
        store = (await open_project(host)).conversations
        joined, alone = store.rows.values()
        assert (joined.members, joined.steps, alone.id) == (("a", "c"), 4, "b")
        await threads.separate_threads(store)
        assert list(store.rows) == ["a", "b", "c"]

    asyncio.run(run_scenario())


def test_updates_merge_in_any_order_and_conflicting_conversation_gets_new_id():
    async def run_scenario():
        host = MemoryHost()
        store = (await open_project(host)).conversations
        complete = [make_chat(f"c{n}", f"case{n} " + "x" * (BATCH_BYTES // 4)) for n in range(12)]
        await store.add([build_conversation(conversation.id, conversation.steps[:1]) for conversation in complete])
        other = make_chat("c3", "Something else")
        changes = await store.add([*reversed(complete), other])
        assert (len(changes.added), len(changes.updated), changes.unchanged_count) == (1, 12, 0)
        store = (await open_project(host)).conversations
        *merged, renamed = [conversation async for conversation in store.iter_conversations(store.rows)]
        assert [conversation.steps for conversation in merged] == [conversation.steps for conversation in complete]
        assert renamed.steps == other.steps
        assert not (await store.add([other])).added

    asyncio.run(run_scenario())


def test_sync_search_works_after_preload_and_reflects_changes():
    async def run_scenario():
        host = MemoryHost()
        await (await open_project(host)).conversations.add([make_chat("a", "Red apple"), make_chat("b", "Red car")])
        store = (await open_project(host)).conversations
        assert store.search_sync(["red"]) is None
        await store.cache_search_text()
        assert store.search_sync(["red"]) == {"a", "b"}
        await store.remove(["a"])
        await store.add([make_chat("c", "Red wine")])
        assert store.search_sync(["red"]) == await store.search(["red"]) == {"b", "c"}

    asyncio.run(run_scenario())


def test_label_counts_follow_added_and_removed_conversations():
    async def run_scenario():
        project = await open_project()
        project[LABELS].write({key: Label(verdict="fail", codes=("late",)) for key in "abc"})
        for count, key in enumerate("ab", 1):
            await project.conversations.add([make_chat(key, key)])
            assert get_label_counts(project).codes == {"late": count}
        await project.conversations.add([make_chat("c", "c")])
        project[LABELS].put("c", Label(verdict="pass"))
        assert (get_label_counts(project).failed, get_label_counts(project).codes) == ({"a", "b"}, {"late": 2})
        await project.conversations.remove(["a"])
        assert (get_label_counts(project).failed, get_label_counts(project).passed) == ({"b"}, {"c"})

    asyncio.run(run_scenario())


def test_compaction_skips_large_segment_and_preserves_records():
    async def run_scenario():
        host = MemoryHost()
        project = await open_project(host)
        project[LABELS].write({f"c{n}": Label(comment="x" * 100) for n in range(3000)})
        await project.save()
        (large,) = host.store.values
        for n in range(2 * COMPACTION_THRESHOLD):
            project[LABELS].write({f"c{n}": None if n % 2 else Label(verdict="pass")})
            await project.save()
        await (await open_project(host)).save()
        assert large in host.store.values and len(host.store.values) == 2
        assert dict((await open_project(host))[LABELS]) == dict(project[LABELS])

    asyncio.run(run_scenario())
