"""The controls of the mapping dialog: the layout, the paths, the role names and the unmapped fields."""

from typing import cast, get_args

import htpy as h
from htpy import Node

from traceloupe.formatting import truncate
from traceloupe.traces.conversation import Conversation
from traceloupe.traces.mapped_messages import MessageMapping, Role
from traceloupe.traces.mapping import get_existing_label
from traceloupe.traces.unmapped.extra_steps import ExtraStepKind, list_unmapped_and_extra_fields
from traceloupe.traces.values import coerce_text
from traceloupe.ui.components.elements import (
    render_collapsible,
    render_field,
    render_segmented_control,
    render_select,
    render_table,
)
from traceloupe.ui.framework.actions import action, on_change, on_click, on_input
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.mapping.draft import LAYOUT_FIELDS, MAX_SAMPLES, Layout, MappingDraft, Scope

MAX_ROLE_NAMES = 12
MAX_UNMAPPED_PATHS = 30
FIELD_TITLES = {
    "input": "Input",
    "output": "Output",
    "context": "Retrieved context",
    "id": "Id",
    "documents": "Retrieved documents",
    "thread": "Thread id",
    "messages": "List of messages",
    "group_by": "Group rows by",
    "order_by": "Order by",
    "role": "Role",
    "text": "Text",
    "tool": "Tool name",
    "arguments": "Tool arguments",
    "result": "Tool result",
    "call_id": "Tool call id",
    "calls": "List of tool calls",
    "replies": "Nested replies",
    "label": "Existing label or score",
}
_LAYOUT_TITLES: dict[Layout, str] = {
    "exchange": "Question and answer",
    "messages": "List of messages",
    "rows": "One message",
}
_REQUIRED_FIELDS = {
    "exchange": ("input", "output"),
    "messages": ("messages", "role", "text"),
    "rows": ("group_by", "role", "text"),
    "spans": ("input", "output"),
}
_ROLE_TITLES = {
    "user": "User",
    "assistant": "Assistant",
    "system": "System",
    "reasoning": "Reasoning",
    "tool": "Tool",
    "retrieval": "Retrieved",
    "record": "Other data",
}


def render_path_fields(app: App, draft: MappingDraft) -> Node:
    main, optional = LAYOUT_FIELDS[draft.layout]
    layouts = [(title, on_click(set_layout, name), name == draft.layout) for name, title in _LAYOUT_TITLES.items()]
    return [
        h.p(".muted")["Name your own span attributes. They are then read in every trace, ahead of the usual ones."]
        if draft.layout == "spans"
        else [
            h.div[h.div(".field-label")["Each record holds"], render_segmented_control("Each record holds", layouts)],
            h.p(".hint")["Pick a field, or type a JMESPath such as calls[-1].text. Later files like this one follow."],
        ],
        h.div(".mapping-fields")[[render_path_field(app, draft, name) for name in main]],
        _render_role_table(app, draft) if "role" in draft.entered_paths else None,
        render_collapsible(
            "Join several rows" if draft.layout == "exchange" else "Tool calls, replies and more",
            h.div(".mapping-fields")[[render_path_field(app, draft, name) for name in optional]],
            is_open=not draft.entered_paths.keys().isdisjoint(optional),
        )
        if optional
        else None,
    ]


def _get_scope_key(draft: MappingDraft, scope: Scope) -> object:
    """Return a cache key for the items of `scope`."""
    paths = () if scope == "record" else tuple(map(draft.entered_paths.get, ("messages", "replies", "calls")))
    return draft.samples, draft.layout, scope, paths


def render_path_field(app: App, draft: MappingDraft, name: str) -> Node:
    input_text, scope = draft.paths.get(name, ""), draft.get_scope(name)
    path = input_text.strip()

    def has_path() -> bool:
        if name == "label":
            return any(get_existing_label(sample, path) for sample in draft.samples[:MAX_SAMPLES])
        return draft.has_path(name)

    is_missing = path and not app.get_cached(f"mapping {name}", (path, _get_scope_key(draft, scope)), has_path)
    control = h.input(
        ".mono",
        on_input(set_path, name),
        id=f"mapping-{name}",
        value=input_text,
        list="mapping-label-paths" if name == "label" else f"mapping-{scope}-paths",
        autocomplete="off",
        spellcheck="false",
        placeholder="Pick or type" if name in _REQUIRED_FIELDS[draft.layout] else "Optional",
    )
    return render_field(FIELD_TITLES[name], control, f"Not in the first {scope}s." if is_missing else None)


def render_datalists(app: App, draft: MappingDraft) -> Node:
    def render_datalist(name: str, examples: dict[str, object]) -> Node:
        return h.datalist(id=f"mapping-{name}-paths")[
            [h.option(value=path, label=truncate(coerce_text(value), 60)) for path, value in examples.items()]
        ]

    def render_scope(scope: Scope) -> Node:
        return app.get_cached(
            f"mapping {scope} paths",
            _get_scope_key(draft, scope),
            lambda: render_datalist(scope, draft.list_available_paths(scope)),
        )

    scopes = dict.fromkeys(map(draft.get_scope, ("id", "text", "tool")))
    labels: dict[str, object] = {key: value for sample in draft.samples for key, value in sample.metadata.items()}
    return [*map(render_scope, scopes), render_datalist("label", labels)]


def _render_role_table(app: App, draft: MappingDraft) -> Node:
    key = draft.entered_paths["role"], _get_scope_key(draft, "message")
    counts, mapping = app.get_cached("mapping roles", key, draft.count_role_names), MessageMapping(roles=draft.roles)
    rows = [
        [
            truncate(name, 30),
            f"{count:,}",
            render_select(
                _ROLE_TITLES if mapping.get_role(name) else {"": "Show under its name"} | _ROLE_TITLES,
                mapping.get_role(name) or "",
                on_change(set_role, name),
                aria_label=f"Role of {name}",
            ),
        ]
        for name, count in counts.most_common(MAX_ROLE_NAMES)
    ]
    return render_table(["Role in the file", "Count", "Read as"], rows, numeric=[1]) if rows else None


def render_unmapped_fields(draft: MappingDraft, previews: list[Conversation]) -> Node:
    """Render a choice for each path that the previews leave unmapped, or that is an extra step already."""
    texts = {field.path: field.text for preview in previews for field in list_unmapped_and_extra_fields(preview)}
    texts |= {path: draft.unmapped_texts.get(path, "") for path in draft.extra_steps if path not in texts}
    options = {"": "Leave unmapped"} | {kind: _ROLE_TITLES[kind] for kind in get_args(ExtraStepKind)}
    rows = [
        [
            [h.div(".mono")[truncate(path, 60)], h.div(".hint")[truncate(text, 70)]],
            render_select(
                options, draft.extra_steps.get(path, ""), on_change(set_extra_step, path), aria_label=f"Add {path} as"
            ),
        ]
        for path, text in sorted(texts.items())[:MAX_UNMAPPED_PATHS]
    ]
    return (
        h.div(".stack.mapping-unmapped", data_testid="mapping-unmapped")[
            render_table(["Unmapped field", "Add as"], rows),
            h.p(".hint")["An added field becomes a step, which judges read. Leave expected answers unmapped."],
        ]
        if rows
        else None
    )


@action
def set_layout(app: App, layout: Layout) -> None:
    draft = app.get_state(MappingDraft)
    draft.layout, draft.sample_index = layout, 0


@action
def set_path(app: App, input_text: str, name: str) -> None:
    app.get_state(MappingDraft).paths[name] = input_text


@action
def set_role(app: App, role: str, role_name: str) -> None:
    if role:
        app.get_state(MappingDraft).roles[role_name] = cast(Role, role)


@action
def set_extra_step(app: App, kind: str, path: str) -> None:
    extra_steps = app.get_state(MappingDraft).extra_steps
    if kind:
        extra_steps[path] = cast(ExtraStepKind, kind)
    else:
        extra_steps.pop(path, None)
