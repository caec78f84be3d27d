"""Code frequencies, and renaming, merging, splitting and deleting codes."""

import htpy as h
from htpy import Node

from traceloupe.coding import editing
from traceloupe.coding.analysis import FailureAnalysis
from traceloupe.coding.redaction import join_notes
from traceloupe.formatting import format_count, truncate
from traceloupe.reports.charts import render_bar, render_mark
from traceloupe.ui.components.dialogs import render_dialog_buttons, request_text
from traceloupe.ui.components.elements import (
    render_button,
    render_card,
    render_checkbox,
    render_field,
    render_icon,
    render_icon_button,
    render_menu,
    render_menu_item,
)
from traceloupe.ui.components.markup import render_to_markup
from traceloupe.ui.framework.actions import Form, action, on_click, on_input, on_submit, on_toggle
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.analyze.categories import show_category_dialog
from traceloupe.ui.screens.analyze.state import (
    PAGE_SIZE,
    AnalyzeState,
    build_bar_action,
    get_analysis,
    get_derived,
    get_row_limit,
    notify_last_change,
    render_more_button,
    require_category,
)

SEARCH_THRESHOLD = PAGE_SIZE // 2


def render_codes_card(app: App) -> Node:
    state = app.get_state(AnalyzeState)
    inputs = tuple(state.selected_codes), state.code_search, get_row_limit(app, "codes")
    return get_derived(app, "codes", lambda: render_to_markup(_render_card(app, get_analysis(app), state)), *inputs)


def _render_card(app: App, analysis: FailureAnalysis, state: AnalyzeState) -> Node:
    if not analysis.codes:
        text = "A code is a few words for what went wrong, such as “ignored tool error”. Add them as you review."
        return render_card("Codes", h.p(".muted")[text], data_testid="codes")
    query = state.code_search.casefold().strip()
    codes = [code for code in analysis.codes if query in code.casefold()]
    max_count = len(next(iter(analysis.codes.values())))
    uncategorized_count = (
        sum(code not in analysis.categories_by_code for code in analysis.codes) if analysis.categories else 0
    )
    search = h.input(
        "#code-search",
        on_input(search_codes),
        type="search",
        value=state.code_search,
        placeholder="Find a code",
        aria_label="Find a code",
    )
    return render_card(
        "Codes",
        _render_toolbar(analysis, _list_selected_codes(app)),
        h.div(".code-list")[
            [
                _render_row(analysis, code, max_count, code in state.selected_codes)
                for code in codes[: get_row_limit(app, "codes")]
            ]
        ],
        render_more_button(app, "codes", len(codes)),
        subtitle=format_count(len(analysis.codes), "code")
        + (f", {uncategorized_count:,} in no category" if uncategorized_count else ""),
        actions=search if query or len(analysis.codes) > SEARCH_THRESHOLD else None,
        data_testid="codes",
    )


def _render_row(analysis: FailureAnalysis, code: str, max_count: int, is_selected: bool) -> Node:
    count = len(analysis.codes[code])
    is_uncategorized = bool(analysis.categories) and code not in analysis.categories_by_code
    return h.div(".code-row", data_testid="code", data_code=code)[
        render_checkbox(
            [h.bdi[code], h.span(".loose")[" no category"] if is_uncategorized else None],
            is_selected,
            on_toggle(toggle_code, code),
        ),
        render_mark(
            "code-bar",
            build_bar_action(analysis, "code", code),
            render_bar(count, max_count, color="muted" if is_uncategorized else "accent"),
            h.span(".number")[f"{count:,}"],
            title=f"{code}: open {format_count(count, 'conversation')}",
        ),
    ]


def _render_toolbar(analysis: FailureAnalysis, selected_codes: list[str]) -> Node:
    if not selected_codes:
        return h.p(".code-tools.hint")["Tick codes to rename, merge, split, delete or group them."]
    category_items = [
        render_menu_item(category.name, on_click(move_codes, category.id)) for category in analysis.categories
    ]
    is_single = len(selected_codes) == 1
    return h.div(".code-tools", role="toolbar", aria_label="Ticked codes")[
        render_menu(
            "move-codes",
            ["Move to", render_icon("chevron-down")],
            category_items,
            render_menu_item("No category", on_click(move_codes, "")) if category_items else None,
            render_menu_item([render_icon("plus"), "New category"], on_click(show_category_dialog, "")),
        ),
        render_button("Rename" if is_single else f"Merge {len(selected_codes)}", on_click(rename_codes)),
        render_button("Split", on_click(show_split_dialog, selected_codes[0])) if is_single else None,
        render_button("Delete", on_click(delete_codes)),
        h.span(".grow"),
        render_icon_button(render_icon("x"), "Untick all", on_click(clear_selection)),
    ]


def _list_selected_codes(app: App) -> list[str]:
    """Return the selected codes, most frequent first."""
    selected_codes = app.get_state(AnalyzeState).selected_codes
    return [code for code in get_analysis(app).codes if code in selected_codes]


def _finish_edit(app: App) -> None:
    clear_selection(app)
    notify_last_change(app)


@action
def search_codes(app: App, text: str) -> None:
    app.get_state(AnalyzeState).code_search = text


@action
def toggle_code(app: App, is_selected: bool, code: str) -> None:
    if is_selected:
        app.get_state(AnalyzeState).selected_codes[code] = None
    else:
        app.get_state(AnalyzeState).selected_codes.pop(code, None)


@action
def clear_selection(app: App) -> None:
    app.get_state(AnalyzeState).selected_codes.clear()


@action
def move_codes(app: App, category_id: str) -> None:
    revision = app.project.revision
    editing.assign_codes(
        app.project, _list_selected_codes(app), require_category(app, category_id).id if category_id else None
    )
    clear_selection(app)
    if app.project.revision != revision:
        notify_last_change(app)


@action
async def rename_codes(app: App) -> None:
    codes = _list_selected_codes(app)
    title, verb = (f"Rename “{codes[0]}”", "Rename") if len(codes) == 1 else (f"Merge {len(codes)} codes", "Merge")
    name = await request_text(app, title, "New name, in every label, pin and category", verb, codes[0])
    if name and codes != [name]:
        editing.merge_codes(app.project, codes, name)
        _finish_edit(app)


@action
def delete_codes(app: App) -> None:
    editing.delete_codes(app.project, _list_selected_codes(app))
    _finish_edit(app)


@action
def show_split_dialog(app: App, code: str) -> None:
    app.get_state(AnalyzeState).limits.pop("split", None)
    conversation_ids = get_analysis(app).codes[code]

    def render_form(app: App) -> Node:
        analysis = get_analysis(app)
        checkboxes = [
            render_checkbox(
                [
                    truncate(join_notes(analysis.labels[conversation_id]), 300),
                    h.div(".hint", dir="auto")[analysis.rows[conversation_id].title],
                ],
                False,
                name=f"id:{conversation_id}",
            )
            for conversation_id in conversation_ids[: get_row_limit(app, "split")]
        ]
        return h.form(".stack", on_submit(split_code, code))[
            render_field(
                "New code", h.input(name="name", required=True, autofocus=True, autocomplete="off", dir="auto")
            ),
            h.fieldset[
                h.legend(".field-label")[f"Tick the conversations that get it instead of “{code}”"],
                h.div(".tick-list")[checkboxes, render_more_button(app, "split", len(conversation_ids))],
            ],
            render_dialog_buttons(render_button("Split", kind="primary", type="submit", id="dialog-submit")),
        ]

    app.show_dialog(f"Split “{code}”", render_form, wide=True)


@action
def split_code(app: App, form: Form, code: str) -> None:
    conversation_ids = [name.removeprefix("id:") for name in form if name.startswith("id:")]
    editing.split_code(app.project, code, form["name"], conversation_ids)
    app.close_dialog()
    _finish_edit(app)
