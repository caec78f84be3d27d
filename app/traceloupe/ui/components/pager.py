"""Pagination of long lists."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import htpy as h
from htpy import Node

from traceloupe.ui.components.elements import render_icon, render_icon_button
from traceloupe.ui.framework.actions import Attributes, action, on_click
from traceloupe.ui.framework.app import App

PAGE_SIZE = 50


@dataclass
class PagerState:
    start: int = 0
    key: object = None

    def get_page[T](self, key: object, items: Sequence[T]) -> Sequence[T]:
        """Return the current page of `items`. Changing `key` resets to the first page."""
        if key != self.key or self.start >= len(items):
            self.key, self.start = key, 0
        return items[self.start : self.start + PAGE_SIZE]


def render_pager(start: int, total: int, bind_start: Callable[[int], Attributes]) -> Node:
    """Render the visible range and arrows. `bind_start(index)` returns the attributes that open the page at `index`."""
    if total <= PAGE_SIZE:
        return None
    end = min(start + PAGE_SIZE, total)
    return h.div(".row")[
        h.span(".hint.grow")[f"{start + 1:,}–{end:,} of {total:,}"],
        render_icon_button(
            render_icon("chevron-left"), "Previous page", bind_start(start - PAGE_SIZE), disabled=not start
        ),
        render_icon_button(render_icon("chevron-right"), "Next page", bind_start(end), disabled=end == total),
    ]


def render_state_pager(app: App, total: int) -> Node:
    """Render the pager of a list whose position is in `PagerState`."""
    return render_pager(app.get_state(PagerState).start, total, lambda start: on_click(set_page_start, start))


def paginate_by_route[T](app: App, items: Sequence[T]) -> tuple[Sequence[T], Node]:
    """Return the page of `items` that the route's `page` parameter selects, and its pager."""
    text = app.route.query.get("page", "")
    page_index = min(int(text), max(0, len(items) - 1) // PAGE_SIZE) if text.isdecimal() and len(text) < 9 else 0
    start = page_index * PAGE_SIZE
    controls = render_pager(start, len(items), lambda index: on_click(open_page, index // PAGE_SIZE))
    return items[start : start + PAGE_SIZE], controls


@action
def open_page(app: App, page_index: int) -> None:
    app.set_route(replace(app.route, query=app.route.query | {"page": str(page_index)}))


@action
def set_page_start(app: App, start: int) -> None:
    app.get_state(PagerState).start = start
