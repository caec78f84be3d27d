"""A dataset's examples: search, a page of rows, and changes to all that match."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import htpy as h
from htpy import Node

from traceloupe.datasets.examples import Dataset, Example, to_text
from traceloupe.formatting import format_count, truncate
from traceloupe.project.summaries import METADATA_PREFIX
from traceloupe.services.datasets import plan_deletion, plan_split
from traceloupe.ui.components.dialogs import confirm, request_text
from traceloupe.ui.components.elements import (
    render_badge,
    render_button,
    render_empty_state,
    render_icon,
    render_icon_button,
    render_menu,
    render_menu_item,
    render_select,
    render_table,
)
from traceloupe.ui.components.pager import PagerState, render_state_pager
from traceloupe.ui.framework.actions import action, on_change, on_click, on_input
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import build_href
from traceloupe.ui.screens.datasets.editor import edit_example
from traceloupe.ui.screens.datasets.store import load_dataset, save_change

MAX_VISIBLE_TAGS = 4


@dataclass
class _Filter:
    dataset: str = ""
    query: str = ""
    split: str = ""
    cursor: int = -1
    row_count: int = 0


def render_examples_tab(app: App, dataset: Dataset, can_edit: bool) -> Node:
    state = app.get_state(_Filter)
    if state.dataset != dataset.name:
        state.dataset, state.query, state.split, state.cursor = dataset.name, "", "", -1
    add = render_button(
        [render_icon("plus"), "Add example", h.kbd["n"]], on_click(edit_example, dataset.name, None, None)
    )
    if not dataset.examples:
        return render_empty_state(
            render_icon("database"), "No examples yet", "Type the first one, or import a file.", can_edit and add
        )
    splits = app.get_cached(
        "splits", dataset, lambda: sorted({s for example in dataset.examples for s in example.splits})
    )
    if state.split not in splits:
        state.split = ""
    matching = _filter_examples(app, dataset)
    metadata_filter = _parse_metadata_filter(app)
    visible = app.get_state(PagerState).get_page((dataset.name, state.query, state.split, metadata_filter), matching)
    state.row_count = len(visible)
    labels = {"placeholder": "Search inputs, references and metadata", "aria-label": "Search the examples"}
    search = h.input("#example-search.grow", on_input(search_examples), labels, type="search", value=state.query)
    version = None if can_edit else dataset.version
    unique = _find_unique_keys(visible)
    rows = [_render_row(dataset, example, index, version, unique) for index, example in enumerate(visible)]
    head = ["Input", "Reference", "Metadata"]
    if all(example.reference is None for example in visible):
        head, rows = head[::2], [row[::2] for row in rows]
    return [
        h.div(".row")[
            search,
            splits
            and render_select(
                {"": "All splits"} | {s: s for s in splits}, state.split, on_change(select_split), aria_label="Split"
            ),
            h.span(".chip")[
                " × ".join(metadata_filter.values()),
                render_icon_button(render_icon("x"), "Show all", href=build_slice_href(app, {})),
            ]
            if metadata_filter
            else None,
            can_edit and [_render_bulk_menu(dataset, len(matching)) if matching else None, add],
        ],
        h.div(".examples", data_testid="examples", data_total=len(matching))[
            render_table(head, rows) if rows else h.p(".muted")["No example matches."]
        ],
        render_state_pager(app, len(matching)),
    ]


def _filter_examples(app: App, dataset: Dataset) -> Sequence[Example]:
    state, metadata_filter = app.get_state(_Filter), _parse_metadata_filter(app)

    def find() -> Sequence[Example]:
        matches: Sequence[Example] = dataset.examples
        if words := state.query.casefold().split():
            texts = app.get_cached("example texts", dataset, lambda: list(map(_build_search_text, dataset.examples)))
            matches = [
                example for example, text in zip(matches, texts, strict=True) if all(word in text for word in words)
            ]
        for name, value in metadata_filter.items():
            matches = [example for example in matches if to_text(example.metadata.get(name)) == value]
        return [example for example in matches if state.split in example.splits] if state.split else matches

    return app.get_cached("matching examples", (dataset, state.query, state.split, metadata_filter), find)


def build_slice_href(app: App, values: Mapping[str, Any]) -> str:
    """Return the link to the examples whose metadata has `values`."""
    query = {METADATA_PREFIX + name: to_text(value) for name, value in values.items()}
    if "version" in app.route.query:
        query["version"] = app.route.query["version"]
    return build_href("datasets", app.route.get_part(0), **query)


def _parse_metadata_filter(app: App) -> dict[str, str]:
    return {
        key.removeprefix(METADATA_PREFIX): value
        for key, value in app.route.query.items()
        if key.startswith(METADATA_PREFIX)
    }


def _build_search_text(example: Example) -> str:
    values = (example.id, example.input, example.reference, example.metadata)
    return "\n".join(to_text(value) for value in values if value is not None).casefold()


def _find_unique_keys(examples: Sequence[Example]) -> set[str]:
    """Return the metadata keys whose values never repeat, such as ids, which would displace useful tags."""
    texts = defaultdict(list)
    for example in examples:
        for key, value in example.metadata.items():
            if isinstance(value, str):
                texts[key].append(value)
    return {key for key, values in texts.items() if len(set(values)) == len(values) > 10}


def _render_row(dataset: Dataset, example: Example, index: int, version: int | None, unique: set[str]) -> list[Node]:
    open_editor = on_click(edit_example, dataset.name, example.id, version)
    values = {key: summarize_value(value) for key, value in example.metadata.items() if key not in unique}
    tags = [
        render_badge(h.span(".truncate", dir="auto")[truncate(text, 40)], title=key) for key, text in values.items()
    ][:MAX_VISIBLE_TAGS]
    return [
        h.button(".example-input", open_editor, id=f"example-{index}", type="button", dir="auto")[
            summarize_value(example.input)
        ],
        h.span(".muted")["—"]
        if example.reference is None
        else h.span(dir="auto")[truncate(summarize_value(example.reference), 120)],
        h.div(".chips")[
            example.generated and render_badge([render_icon("sparkles"), "Generated"], "info"),
            example.source and render_badge([render_icon("message-square"), "From a trace"], "info"),
            [render_badge(split, "good", title="Split") for split in example.splits],
            tags,
            len(example.metadata) > len(tags) and render_badge(f"+{len(example.metadata) - len(tags)}"),
        ],
    ]


def summarize_value(value: Any) -> str:
    """Return a one-line summary of `value`. For a chat, that is its last message other than a tool result."""
    if isinstance(value, dict) and isinstance(messages := value.get("messages"), list) and messages:
        texts = (
            message.get("content")
            for message in reversed(messages)
            if isinstance(message, dict) and _is_chat_text(message)
        )
        last = next(texts, None)
        if isinstance(last, str):
            turn = sum(isinstance(message, dict) and message.get("role") == "user" for message in messages)
            return (f"Turn {turn}: " if turn > 1 else "") + truncate(last, 200)
    if isinstance(value, list) and value and all(isinstance(item, str) for item in value):
        value = ", ".join(value)
    return truncate(to_text(value), 220) or "(empty)"


def _is_chat_text(message: dict[str, Any]) -> bool:
    return message.get("role") != "tool" and not message.get("tool_calls")


def _render_bulk_menu(dataset: Dataset, count: int) -> Node:
    return render_menu(
        "examples-menu",
        [f"Change all {count:,}" if count > 1 else "Change this one", render_icon("chevron-down")],
        render_menu_item([render_icon("tag"), "Add to a split…"], on_click(add_to_split, dataset.name)),
        render_menu_item([render_icon("trash"), "Delete…"], on_click(delete_matching, dataset.name)),
    )


def move_cursor(app: App, offset: int) -> None:
    state = app.get_state(_Filter)
    state.cursor = max(0, min(state.cursor + offset, state.row_count - 1))
    app.focus(f"example-{state.cursor}")


@action
def search_examples(app: App, words: str) -> None:
    app.get_state(_Filter).query, app.get_state(_Filter).cursor = words, -1


@action
def select_split(app: App, split: str) -> None:
    app.get_state(_Filter).split = split


@action
async def add_to_split(app: App, name: str) -> None:
    matching = _filter_examples(app, load_dataset(app, name))
    if split := await request_text(app, f"Add {format_count(len(matching), 'example')} to a split", "Split", "Add"):
        await save_change(
            app, name, lambda repository: plan_split(repository, name, {example.id for example in matching}, split)
        )


@action
async def delete_matching(app: App, name: str) -> None:
    ids = [example.id for example in _filter_examples(app, load_dataset(app, name))]
    title = f"Delete {format_count(len(ids), 'example')}?"
    if await confirm(app, title, "Earlier versions of the dataset keep them.", "Delete", danger=True):
        await save_change(app, name, lambda repository: plan_deletion(repository, name, ids))
        app.get_state(_Filter).query = ""
