"""The basic elements of every screen. Their styles are in `app/web/styles/02-components.css`."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Literal

import htpy as h
from htpy import Attribute, Node

from traceloupe.ui.components.markup import render_to_markup

Attrs = Mapping[str, Attribute]
ButtonKind = Literal["plain", "primary", "quiet", "danger"]
Colour = Literal["plain", "info", "good", "warn", "bad"]


@cache
def render_icon(name: str) -> Node:
    """Render a Lucide icon. Pass `name` as a string literal, because the bundler finds icons in the source text."""
    return render_to_markup(h.svg(".icon", aria_hidden="true")[h.use(href=f"#icon-{name}")])


def render_button(
    content: Node, *attrs: Attrs, kind: ButtonKind = "plain", small: bool = False, **attributes: Attribute
) -> Node:
    """Pass `type="submit"` for a form's button, or `href` for a link that looks like one."""
    classes: Attrs = {"class": ["button", kind, small and "small"]}
    if "href" in attributes:
        return h.a(classes, *attrs, **attributes)[content]
    return h.button({"type": "button"}, classes, *attrs, **attributes)[content]


def render_icon_button(symbol: Node, label: str, *attrs: Attrs, **attributes: Attribute) -> Node:
    tag = h.a if "href" in attributes else h.button
    kind = {} if "href" in attributes else {"type": "button"}
    # An arrow steps through a list, so each click of a rapid series counts. Other controls ignore a double click.
    names: Attrs = {"aria-label": label, "title": label, "data-repeatable": "-chevron-" in str(symbol)}
    return tag(".icon-button", kind, names, *attrs, **attributes)[symbol]


def render_file_button(
    content: Node, *attrs: Attrs, kind: ButtonKind | Literal["item"] = "plain", **attributes: Attribute
) -> Node:
    """Render a file input as a button. Pass `on_files(...)` in `attrs`, and `kind="item"` inside a menu."""
    classes = "menu-item" if kind == "item" else f"button {kind}"
    return h.label(class_=classes)[content, h.input(".visually-hidden", *attrs, type="file", **attributes)]


def render_menu(
    element_id: str, content: Node, *items: Node, kind: ButtonKind = "plain", **attributes: Attribute
) -> Node:
    """Render a button that opens a popover with `items`. Clicking a menu item closes it."""
    return h.fragment[
        render_button(content, kind=kind, small=False, popovertarget=element_id, **attributes),
        h.div(".menu", id=element_id, popover=True)[items],
    ]


def render_menu_item(content: Node, *attrs: Attrs, hint: Node = None, **attributes: Attribute) -> Node:
    tag = h.a if "href" in attributes else h.button
    kind = {} if "href" in attributes else {"type": "button"}
    return tag(".menu-item", kind, *attrs, **attributes)[content, hint and h.span(".hint")[hint]]


def render_badge(content: Node, colour: Colour = "plain", **attributes: Attribute) -> Node:
    return h.span(class_=["badge", colour], **attributes)[content]


def render_count(number: int | str) -> Node:
    """Render the item count of a tab, or nothing if `number` is zero."""
    return h.span(".count")[f"{number:,}" if isinstance(number, int) else number] if number else None


def render_counted_label(title: str, number: int) -> Node:
    """Render a filter's `title` with its match count, for a segmented control."""
    return [title, " ", render_count(f"{number:,}")]


def render_callout(content: Node, colour: Colour = "info") -> Node:
    symbols = {
        "good": render_icon("circle-check"),
        "warn": render_icon("triangle-alert"),
        "bad": render_icon("circle-alert"),
    }
    return h.div(class_=["callout", colour])[symbols.get(colour, render_icon("info")), h.div[content]]


def render_page_layout(title: Node, *content: Node, subtitle: Node = None, actions: Node = None, key: str = "") -> Node:
    """Render a scrolling main pane. Changing `key` replaces the element and resets its scroll position."""
    return h.div(".scroll", id=f"page-{key or title}" if key or isinstance(title, str) else None, tabindex=0)[
        h.div(".page")[
            h.div(".page-head")[
                h.div[h.h1[title], subtitle and h.p(".muted")[subtitle]], actions and h.div(".row")[actions]
            ],
            content,
        ]
    ]


def render_card(
    title: Node, *content: Node, subtitle: Node = None, actions: Node = None, **attributes: Attribute
) -> Node:
    header = h.div(".card-head")[
        h.div[h.h2[title], subtitle and h.p(".muted")[subtitle]], actions and h.div(".row")[actions]
    ]
    return h.section(".card", **attributes)[header if title else None, content]


def render_empty_state(symbol: Node, title: str, text: Node, *buttons: Node) -> Node:
    """Render the empty state of a screen: its purpose and the next step."""
    return h.div(".empty")[h.div(".empty-symbol")[symbol], h.h2[title], h.p(".muted")[text], h.div(".row")[buttons]]


def render_numbered_steps(items: Iterable[tuple[str, str]]) -> Node:
    """Render a numbered explanation from (title, sentence) pairs."""
    return h.ol(".steps")[[h.li[h.strong[title], h.p(".muted")[text]] for title, text in items]]


def render_tabs(label: str, items: Iterable[tuple[Node, str, bool]]) -> Node:
    """Render tabs from (content, url, is_current) tuples."""
    return h.nav(".tabs", aria_label=label)[
        [h.a(href=url, aria_current=current and "page")[content] for content, url, current in items]
    ]


def render_side_list(title: str, items: Iterable[tuple[Node, str, bool]], actions: Node = None) -> Node:
    """Render a side pane of links from (content, url, is_current) tuples."""
    links = [h.a(href=url, aria_current=current and "page")[content] for content, url, current in items]
    return h.fragment[
        h.div(".pane-head")[h.h2(".grow")[title], actions],
        h.nav(".side-list.scroll", aria_label=title)[links],
    ]


def render_segmented_control(label: str, items: Iterable[tuple[Node, Attrs, bool]]) -> Node:
    """Render mutually exclusive buttons from (content, action attributes, is_selected) tuples."""
    return h.div(".segmented", role="group", aria_label=label)[
        [
            h.button(attrs, type="button", aria_pressed=format_aria_boolean(selected))[content]
            for content, attrs, selected in items
        ]
    ]


def render_field(label: Node, control: Node, hint: Node = None, error: str | None = None) -> Node:
    return h.div(class_=["field", error and "invalid"])[
        h.label[h.span(".field-label")[label], control],
        h.p(".field-error", role="alert")[error] if error else hint and h.p(".hint")[hint],
    ]


def render_select(
    options: Mapping[str, str] | Iterable[str], selected: str, *attrs: Attrs, **attributes: Attribute
) -> Node:
    """Render a select. `options` maps values to labels, or lists values that are also their labels."""
    labels = options if isinstance(options, Mapping) else {value: value for value in options}
    return h.select(*attrs, **attributes)[
        [h.option(value=value, selected=value == selected)[label] for value, label in labels.items()]
    ]


def render_textarea(value: str, *attrs: Attrs, **attributes: Attribute) -> Node:
    # HTML drops a newline that comes straight after the tag, so there is always one to drop.
    return h.textarea({"dir": "auto"}, *attrs, **attributes)["\n", value]


def render_checkbox(label: Node, checked: bool, *attrs: Attrs, **attributes: Attribute) -> Node:
    return h.label(".check")[h.input(*attrs, type="checkbox", checked=checked, **attributes), h.span[label]]


def render_collapsible(summary: Node, *content: Node, is_open: bool = False) -> Node:
    """Render a `details` element, whose open state persists across renders."""
    return h.details(".fold", open=is_open)[h.summary[summary], h.div(".fold-body")[content]]


def render_table(header: Sequence[Node], rows: Iterable[Sequence[Node]], numeric: Iterable[int] = ()) -> Node:
    """`numeric` lists the columns to align right."""
    column_classes = dict.fromkeys(numeric, "number")
    return h.div(".table-frame", tabindex=0)[
        h.table(".table")[
            h.thead[h.tr[[h.th(class_=column_classes.get(i), scope="col")[cell] for i, cell in enumerate(header)]]],
            h.tbody[[h.tr[[h.td(class_=column_classes.get(i))[cell] for i, cell in enumerate(row)]] for row in rows]],
        ]
    ]


def render_stat(label: Node, value: Node, detail: Node = None) -> Node:
    """Render a headline number. Group several in a `div.stats`."""
    return h.div(".stat")[h.div(".muted")[label], h.div(".stat-value")[value], detail and h.div(".hint")[detail]]


def render_code_block(text: str) -> Node:
    return h.pre(".code", tabindex=0)[text]


def format_aria_boolean(value: bool) -> str:
    """Return "true" or "false": ARIA attributes take these strings, unlike HTML boolean attributes."""
    return "true" if value else "false"
