"""Navigation in Review: the filtered queue, the current conversation and the current step."""

from dataclasses import dataclass, field

from traceloupe.coding.taxonomy import CATEGORIES, get_category_label
from traceloupe.review.counts import get_label_counts
from traceloupe.review.queue import (
    SELECTIONS,
    Filter,
    LabelPredicate,
    add_condition,
    filter_by_status,
    filter_conversations,
)
from traceloupe.ui.framework.actions import action
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import Route


@dataclass
class Queue:
    """The filtered ids. They are fixed until the filter changes, so that grading never removes the current row."""

    filter: Filter = field(default_factory=Filter)
    matching: list[str] = field(default_factory=list)
    """The ids that match every condition except the status."""
    ids: list[str] = field(default_factory=list)
    key: object = None
    is_searching: bool = False
    scroll_top: float = 0
    _position: int = 0

    def find_index(self, conversation_id: str) -> int | None:
        for candidate in (self._position, self._position + 1, self._position - 1):
            if 0 <= candidate < len(self.ids) and self.ids[candidate] == conversation_id:
                self._position = candidate
                return candidate
        if conversation_id not in self.ids:
            return None
        self._position = self.ids.index(conversation_id)
        return self._position


def get_queue(app: App) -> Queue:
    project, queue, queue_filter = app.project, app.get_state(Queue), Filter.parse(app.route.query)
    store = project.conversations
    key = queue_filter, store.revision, app.list_revision
    if queue.key != key:
        terms = queue_filter.terms
        search_hits = _search_conversations(app, terms) if terms else None
        queue.is_searching = bool(terms) and search_hits is None
        if queue.is_searching:
            queue.ids = [key for key in queue.ids if key in store.rows]
            return queue
        if queue_filter != queue.filter:
            queue.scroll_top = 0
        queue.filter, queue.key = queue_filter, key
        queue.matching = filter_conversations(project, queue_filter, search_hits, _build_label_predicates(app))
        queue.ids = filter_by_status(queue.matching, queue_filter.status, get_label_counts(project))
    queue.is_searching = False
    return queue


def _search_conversations(app: App, terms: tuple[str, ...]) -> set[str] | None:
    store = app.project.conversations
    key = terms, store.revision
    search_hits = app.get_cached("search at once", key, lambda: store.search_sync(terms))
    return app.get_cached_async("search", key, lambda: store.search(terms)) if search_hits is None else search_hits


def _build_label_predicates(app: App) -> dict[str, LabelPredicate]:
    categories = app.project[CATEGORIES]
    return {
        "code": lambda label, code: code in label.codes,
        "category": lambda label, key: key in categories and bool(get_category_label(label, categories[key])),
    }


def list_matching_ids(app: App) -> list[str]:
    """Return the ids that currently match every condition but the status.

    `Queue.matching` ignores later label edits.
    """
    queue_filter = get_queue(app).filter
    search_hits = _search_conversations(app, queue_filter.terms) if queue_filter.terms else None
    return filter_conversations(app.project, queue_filter, search_hits, _build_label_predicates(app))


def get_current_id(app: App) -> str | None:
    if (requested_id := app.route.get_part(0)) in app.project.conversations.all_rows:
        return requested_id
    return next(iter(get_queue(app).ids), None)


def get_current_step(app: App) -> int | None:
    row = app.project.conversations.all_rows.get(app.route.get_part(0))
    step = app.route.get_part(1)
    return int(step) if row and step.isdecimal() and len(step) < 10 and int(step) < row.steps else None


def get_selection_name(app: App) -> str | None:
    key = app.route.query.get("list")
    selection = app.project[SELECTIONS].get(key) if key else None
    return selection.name if selection else None


@action
def show_conversation(app: App, conversation_id: str) -> None:
    app.set_route(Route("review", (conversation_id,), app.route.query))


def show_step(app: App, step: int) -> None:
    if conversation_id := get_current_id(app):
        app.set_route(Route("review", (conversation_id, str(step)), app.route.query), replace=True)


def move_in_queue(app: App, offset: int) -> None:
    queue = get_queue(app)
    if queue.ids:
        position = queue.find_index(get_current_id(app) or "")
        show_conversation(app, queue.ids[0 if position is None else max(0, min(position + offset, len(queue.ids) - 1))])


def move_step(app: App, offset: int, messages_only: bool = False) -> None:
    if not (conversation := app.get_conversation(get_current_id(app) or "")):
        return
    steps, step, visible_steps = conversation.steps, get_current_step(app), app.host.list_visible_steps()
    if step is not None and (step in visible_steps or not visible_steps):
        start = step + offset
    elif visible_steps and (offset > 0 or visible_steps[0] > 0):
        # After scrolling, continue from the visible steps.
        start = visible_steps[0 if offset > 0 else -1]
    else:
        start = 0 if offset > 0 else len(steps) - 1
    for index in range(start, len(steps) if offset > 0 else -1, offset):
        if not messages_only or steps[index].kind in ("user", "assistant"):
            show_step(app, index)
            return


@action
def show_next_unreviewed(app: App) -> None:
    queue, counts = get_queue(app), get_label_counts(app.project)
    position = queue.find_index(get_current_id(app) or "")
    start = 0 if position is None else position + 1
    deferred = None
    for offset in range(len(queue.ids)):
        key = queue.ids[(start + offset) % len(queue.ids)]
        if key in counts.deferred:
            deferred = deferred or key
        elif key not in counts.passed and key not in counts.failed:
            return show_conversation(app, key)
    app.notify("Only deferred conversations are left." if deferred else "Everything in this queue is reviewed.", "good")
    return show_conversation(app, deferred) if deferred else None


@action
def set_filter(app: App, value: str, name: str) -> None:
    query = {key: text for key, text in (app.route.query | {name: value}).items() if text}
    # Replace the history entry, so that typing a search does not add one entry per character.
    app.set_route(Route("review", (), query), replace=name == "q" and "q" in app.route.query)
    app.list_revision += 1


@action
def select_filter(app: App, name: str, value: str) -> None:
    app.close_dialog()
    set_filter(app, value, name)


@action
def add_filter(app: App, field: str, value: str) -> None:
    """Narrow the queue. A status replaces the previous one, since a conversation has only one."""
    if field == "status":
        select_filter(app, field, value)
        return
    app.close_dialog()
    app.set_route(Route("review", (), add_condition(app.route.query, field, value)))
    app.list_revision += 1
