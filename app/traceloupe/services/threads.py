"""Joining a project's traces into threads and separating them again, with their labels."""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager

from traceloupe.project import threads
from traceloupe.project.project import Project
from traceloupe.project.tables import Table
from traceloupe.review.labels import LABELS, Label
from traceloupe.traces.threads import sort_by_start_time

DERIVED_LABELS = Table("derived_labels", Label, sparse=True)
"""By thread id, the label derived from its traces. While the thread's label equals it, nobody has edited that label."""


async def join_threads(project: Project) -> int:
    """Join the traces that share a thread id, and return the number of threads.

    A thread with no label of its own gets one derived from the labels of its traces, which stay as they are.
    """
    from traceloupe.review.inheritance import derive_thread_label

    store, labels = project.conversations, project[LABELS]
    await threads.join_threads(store)
    thread_rows = [row for row in store.all_rows.values() if row.members]
    derived: dict[str, Label] = {}
    for row in thread_rows:
        if any(member in labels for member in row.members):
            traces = sort_by_start_time([trace async for trace in store.iter_conversations(row.members)])
            thread = await store.get(row.id)
            derived[row.id] = derive_thread_label(thread, [(trace, labels.get(trace.id)) for trace in traces])
    previous = project[DERIVED_LABELS]
    derived = {key: label for key, label in derived.items() if labels.get(key) in (None, previous.get(key))}
    previous.write(derived)
    labels.write(derived)
    return len(thread_rows)


async def separate_threads(project: Project) -> None:
    """Remove the joined threads and their derived labels. A label that was edited returns with its thread."""
    await threads.separate_threads(project.conversations)
    labels, derived = project[LABELS], project[DERIVED_LABELS]
    labels.delete(*(key for key, label in derived.items() if labels.get(key) == label))
    derived.delete(*derived)


@asynccontextmanager
async def suspend_threads(project: Project) -> AsyncGenerator[None]:
    """Separate any joined threads while the block changes their traces, and join them again afterwards."""
    was_joined = threads.has_joined_threads(project.conversations)
    if was_joined:
        await separate_threads(project)
    try:
        yield
    finally:
        if was_joined:
            await join_threads(project)
