"""The ranked categories, and editing them by hand."""

from collections.abc import Sequence

import htpy as h
from htpy import Node

from traceloupe.coding import editing
from traceloupe.coding.analysis import FailureAnalysis, FailureCount
from traceloupe.coding.taxonomy import CATEGORIES, Category
from traceloupe.errors import InputError
from traceloupe.formatting import format_count
from traceloupe.reports.analysis.rates import NO_RATES, TrafficRates, build_category_bar, has_unknown_range
from traceloupe.reports.charts import Bar, compute_scale_max, render_bar, render_bar_legend, render_mark
from traceloupe.services.taxonomy import list_judged_category_ids, update_category
from traceloupe.ui.components.dialogs import confirm, render_dialog_buttons
from traceloupe.ui.components.elements import (
    render_button,
    render_card,
    render_checkbox,
    render_field,
    render_icon,
    render_menu,
    render_menu_item,
    render_select,
    render_textarea,
)
from traceloupe.ui.components.markup import render_to_markup
from traceloupe.ui.framework.actions import Form, action, on_click, on_click_lazy, on_submit
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import build_href
from traceloupe.ui.screens.analyze.state import (
    AnalyzeState,
    build_bar_action,
    get_analysis,
    get_derived,
    get_row_limit,
    get_traffic_rates,
    notify_last_change,
    render_more_button,
    require_category,
)
from traceloupe.ui.screens.review.links import build_queue_href

MAX_VISIBLE_CODES = 6
MAX_CODE_OPTIONS = 200
JUDGE_LOSS_WARNING = "This category has a judge, which will no longer be shown or run. Export it first to keep it."


def render_categories_card(app: App) -> Node:
    rates = get_traffic_rates(app)
    return get_derived(
        app,
        "categories",
        lambda: render_to_markup(_render_card(app, get_analysis(app), rates)),
        rates,
        get_row_limit(app, "categories"),
    )


def _render_card(app: App, analysis: FailureAnalysis, rates: TrafficRates | None) -> Node:
    ranking = (rates or NO_RATES).rank_categories(analysis)
    # While the rates load, a share of the reviewed conversations would be a second, different number.
    bars = [
        build_category_bar(None, failure_count, rates.overall.get(category.id)) if rates else Bar(None, None, "…")
        for category, failure_count in ranking
    ]
    scale_max = compute_scale_max([value for bar in bars for value in (bar.value, bar.upper_bound)])
    rows = [
        _render_row(analysis, category, failure_count, bar, scale_max, rates.get_basis(category.id) if rates else "")
        for (category, failure_count), bar in zip(ranking[: get_row_limit(app, "categories")], bars, strict=False)
    ]
    is_disabled = not analysis.codes
    clustering = h.div(".row.cluster-row")[
        h.span(".muted")["Have a model review the grouping" if rows else "Cluster the codes with a model"],
        h.span(".grow"),
        render_button(
            "Copy prompt", on_click_lazy("screens.analyze.model_actions:cluster_codes", False), disabled=is_disabled
        ),
        render_button(
            [render_icon("sparkles"), "Run with API"],
            on_click_lazy("screens.analyze.model_actions:cluster_codes", True),
            kind="plain" if rows else "primary",
            disabled=is_disabled,
        ),
    ]
    introduction = (
        "A category is one way of failing that you could fix, such as “Fabrication”. Let a model group your codes "
        "from your notes, or tick some codes and put them in a category yourself."
    )
    ranked = [
        h.ol(".categories")[rows],
        render_more_button(app, "categories", len(ranking)),
        _render_legend(analysis, any(map(has_unknown_range, bars))),
    ]
    return render_card(
        "Failure categories",
        clustering,
        ranked if rows else h.p(".muted")[introduction],
        subtitle="How often each occurs in the loaded conversations" if rows else None,
        actions=render_button([render_icon("plus"), "New category"], on_click(show_category_dialog, "")),
        data_testid="categories",
    )


def _render_legend(analysis: FailureAnalysis, has_hatching: bool) -> Node:
    unknown = any(failure_count.unknown for _, failure_count in analysis.ranking)
    if not (unknown and analysis.partly_coded):
        return render_bar_legend(unknown=has_hatching)
    text = "A failure that is not marked “fully coded” is unknown for the categories that its codes do not name."
    mark_all = render_button(
        f"Mark {len(analysis.partly_coded):,} as fully coded", on_click(mark_fully_coded), small=True
    )
    return [render_bar_legend(unknown=True), h.div(".row")[h.p(".hint.grow")[text], mark_all]]


def _render_row(
    analysis: FailureAnalysis, category: Category, failure_count: FailureCount, bar: Bar, scale_max: float, basis: str
) -> Node:
    # Unlike the list of codes, a category counts only failures.
    failed_ids = set(failure_count.present)
    counts = {code: len(failed_ids.intersection(analysis.codes.get(code, ()))) for code in category.codes}
    codes = sorted(counts, key=lambda code: -counts[code])
    chips = [
        h.a(".chip", href=build_queue_href(code=code, category=category.id))[
            h.span(".truncate", dir="auto")[code], h.span(".muted")[f"{counts[code]:,}"]
        ]
        for code in codes[:MAX_VISIBLE_CODES]
    ]
    hidden_count = len(codes) - len(chips)
    unknown = f"Settle {len(failure_count.unknown):,} unknown"
    return h.li(".category", data_testid="category", data_category=category.id, data_count=len(failure_count.present))[
        h.h3(dir="auto")[category.name],
        render_mark(
            "category-bar",
            build_bar_action(analysis, "category", category.id),
            render_bar(bar.value, scale_max, upper_bound=bar.upper_bound, color=bar.color),
            h.span(".bars-text")[bar.text],
        ),
        category.description and h.p(".muted", dir="auto")[category.description],
        h.p(".hint", data_testid="rate-basis")[
            basis,
            f" Found in {len(failure_count.present):,} of {failure_count.total:,} reviewed."
            if failure_count.total
            else None,
        ],
        h.div(".category-foot")[
            chips,
            h.span(".hint")[f"and {hidden_count} more"] if hidden_count > 0 else None,
            h.div(".category-actions")[
                render_button(unknown, href=build_href("analyze", "settle", category.id), small=True)
                if failure_count.unknown
                else None,
                render_button("Filter queue", href=build_queue_href(category=category.id), kind="quiet", small=True),
                _render_menu(analysis, category),
            ],
        ],
    ]


def _render_menu(analysis: FailureAnalysis, category: Category) -> Node:
    return render_menu(
        f"category-menu-{analysis.categories.index(category)}",
        render_icon("ellipsis"),
        render_menu_item(
            [render_icon("crosshair"), "Tighten this rate"],
            on_click_lazy("screens.monitor.audits.planning:tighten_rate", category.id),
        ),
        render_menu_item([render_icon("pencil"), "Edit"], on_click(show_category_dialog, category.id)),
        render_menu_item(
            [render_icon("merge"), "Merge into…"],
            on_click(show_merge_dialog, category.id),
            disabled=len(analysis.categories) < 2,
        ),
        render_menu_item([render_icon("trash-2"), "Delete"], on_click(delete_category, category.id)),
        h.hr,
        render_menu_item([render_icon("scale"), "Build a judge"], href=build_href("judges", category.id)),
        render_menu_item(
            [render_icon("database"), "Make a regression set"], on_click(make_regression_set, category.id)
        ),
        kind="quiet",
        aria_label=f"Actions for {category.name}",
    )


@action
async def make_regression_set(app: App, category_id: str) -> None:
    from traceloupe.ui.screens.datasets.regression import offer_regression_set

    category = require_category(app, category_id)
    if not (present := get_analysis(app).count_failures(category).present):
        raise InputError(f"No conversation shows “{category.name}” yet. Give it a code, or settle its unknown ones.")
    await offer_regression_set(app, present, category.name)


@action
def show_category_dialog(app: App, category_id: str) -> None:
    """Open the category form. An empty `category_id` creates a category that starts with the selected codes."""
    analysis = get_analysis(app)
    selected_codes = tuple(code for code in app.get_state(AnalyzeState).selected_codes if code in analysis.codes)
    category = require_category(app, category_id) if category_id else Category(id="", name="", codes=selected_codes)
    uncategorized_codes = [code for code in analysis.codes if code not in analysis.categories_by_code][
        :MAX_CODE_OPTIONS
    ]
    code_options = list(dict.fromkeys((*category.codes, *uncategorized_codes)))
    form = render_to_markup(_render_form(category, code_options))
    app.show_dialog("Edit category" if category_id else "New category", lambda _: form)


def _render_form(category: Category, code_options: Sequence[str]) -> Node:
    checkboxes = [
        render_checkbox(code, code in category.codes, name=f"code-{index}") for index, code in enumerate(code_options)
    ]
    return h.form(".stack", on_submit(save_category, category.id, list(code_options)))[
        render_field(
            "Name",
            h.input(name="name", value=category.name, required=True, autofocus=True, autocomplete="off", dir="auto"),
        ),
        render_field(
            "When does it apply?",
            render_textarea(category.description, name="description", rows=2),
            "A judge's first prompt is drafted from this.",
        ),
        h.fieldset[h.legend(".field-label")["Codes"], h.div(".tick-list")[checkboxes]] if checkboxes else None,
        render_dialog_buttons(render_button("Save", kind="primary", type="submit", id="dialog-submit")),
    ]


@action
def save_category(app: App, form: Form, category_id: str, code_options: list[str]) -> None:
    project, name = app.project, " ".join(form["name"].split())
    selected_codes = [code for index, code in enumerate(code_options) if f"code-{index}" in form]
    if category_id:
        removed_codes = set(code_options).difference(selected_codes)
        update_category(
            project, require_category(app, category_id), name, form["description"], selected_codes, removed_codes
        )
    else:
        editing.add_category(project, name, form["description"], selected_codes)
        app.get_state(AnalyzeState).selected_codes.clear()
    app.close_dialog()


@action
async def mark_fully_coded(app: App) -> None:
    count = format_count(len(get_analysis(app).partly_coded), "failure")
    text = [
        h.p[
            "Do this only if you gave a code to every problem that you saw in them. "
            "They will count as free of all other categories, also when judges are validated."
        ],
        h.p["If you stopped at the first problem, settle the unknown ones category by category instead."],
    ]
    if await confirm(app, f"Mark {count} as fully coded?", text, "Mark"):
        editing.mark_fully_coded(app.project, get_analysis(app).partly_coded)
        notify_last_change(app)


@action
async def delete_category(app: App, category_id: str) -> None:
    title = f"Delete “{require_category(app, category_id).name}”?"
    if category_id in list_judged_category_ids(app.project) and not await confirm(
        app, title, h.p[JUDGE_LOSS_WARNING], "Delete", danger=True
    ):
        return
    editing.delete_category(app.project, require_category(app, category_id).id)
    notify_last_change(app)


@action
def show_merge_dialog(app: App, category_id: str) -> None:
    source = require_category(app, category_id)
    others = {key: category.name for key, category in app.project[CATEGORIES].items() if key != category_id}
    hint = f"It takes over {format_count(len(source.codes), 'code')} and the yes/no answers."
    if category_id in list_judged_category_ids(app.project):
        hint += f" {JUDGE_LOSS_WARNING}"
    form = h.form(".stack", on_submit(merge_category, category_id))[
        render_field("Into", render_select(others, "", name="target"), hint),
        render_dialog_buttons(render_button("Merge", kind="primary", type="submit", id="dialog-submit")),
    ]
    app.show_dialog(f"Merge “{source.name}”", lambda _: form)


@action
def merge_category(app: App, form: Form, category_id: str) -> None:
    editing.merge_categories(
        app.project, require_category(app, category_id).id, require_category(app, form["target"]).id
    )
    app.close_dialog()
    notify_last_change(app)
