"""Prefetches and prerenders the next conversations while the reviewer reads."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from traceloupe.errors import StorageError
from traceloupe.project.import_job import READER_MODULE, read_import_chunks
from traceloupe.review.labels import LABELS
from traceloupe.ui.components.markup import render_markdown
from traceloupe.ui.components.timeline.view import cache_timeline
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.review.conversation_pane import build_annotations
from traceloupe.ui.screens.review.navigation import Queue

PREFETCH_DELAY_SECONDS = 0.03
"""Long enough for the current conversation to be painted first."""
PREFETCH_COUNT = 2


@dataclass
class _PrefetchState:
    request_key: object = None
    has_preloaded_search: bool = False


def prepare_for_import(app: App) -> None:
    """Start a worker for a large import, and load the Markdown parser before the first conversation needs it."""
    loop = asyncio.get_running_loop()
    loop.call_later(PREFETCH_DELAY_SECONDS, app.host.start_idle_worker, read_import_chunks, READER_MODULE)
    loop.call_later(2 * PREFETCH_DELAY_SECONDS, render_markdown, "- **Any** `Markdown`")


def schedule_prefetch(app: App, queue: Queue, position: int) -> None:
    state, ids = app.get_state(_PrefetchState), queue.ids[position + 1 : position + 1 + PREFETCH_COUNT]
    request_key = ids, queue.filter.search, app.preferences.redact_timeline
    if state.request_key != request_key:
        state.request_key = request_key
        app.spawn_task(_prefetch_conversations(app, state, ids))


async def _prefetch_conversations(app: App, state: _PrefetchState, ids: list[str]) -> None:
    store, request_key = app.project.conversations, state.request_key
    await asyncio.sleep(PREFETCH_DELAY_SECONDS)
    # A read error is reported when the conversation is opened.
    with suppress(StorageError):
        for conversation_id in ids:
            if state.request_key is not request_key or app.route.screen != "review":
                return
            if row := store.all_rows.get(conversation_id):
                await store.read_body(row)
            if conversation := app.get_conversation(conversation_id):
                await cache_timeline(app, conversation, build_annotations(app, conversation, None))
        if not state.has_preloaded_search:
            state.has_preloaded_search = True
            LABELS.encode({})  # Builds the schema, which the first grade would wait for.
            await store.cache_search_text()
