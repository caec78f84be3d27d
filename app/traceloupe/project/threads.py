"""Joins the traces of a thread into one conversation. The traces and their labels are not modified."""

from traceloupe.project.batches import ConversationBatch
from traceloupe.project.conversation_store import ConversationStore, ImportChanges


def list_threads(store: ConversationStore) -> list[tuple[str, ...]]:
    """Return the conversation ids of each thread that has more than one trace."""
    threads: dict[str, list[str]] = {}
    for row in store.all_rows.values():
        if row.thread_id and not row.members:
            threads.setdefault(row.thread_id, []).append(row.id)
    return [tuple(ids) for ids in threads.values() if len(ids) > 1]


def has_joined_threads(store: ConversationStore) -> bool:
    return store.rows is not store.all_rows


async def join_threads(store: ConversationStore) -> None:
    from traceloupe.traces.threads import join_thread

    batch, changes = ConversationBatch(), ImportChanges()
    for members in list_threads(store):
        batch.add(join_thread([conversation async for conversation in store.iter_conversations(members)]), members)
        if batch.is_full:
            await store.add_batch(batch, changes)
            batch = ConversationBatch()
    await store.add_batch(batch, changes)
    await store.commit()


async def separate_threads(store: ConversationStore) -> None:
    await store.remove([row.id for row in store.all_rows.values() if row.members])
