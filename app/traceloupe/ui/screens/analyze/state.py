"""State and helpers shared by the modules of the Analyze screen."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from htpy import Node

from traceloupe.audits.audit import AUDIT_ANSWERS, AUDITS
from traceloupe.coding.analysis import FailureAnalysis
from traceloupe.coding.taxonomy import CATEGORIES, Category
from traceloupe.errors import InputError
from traceloupe.reports.analysis.rates import NO_RATES, TrafficRates
from traceloupe.review.labels import LABELS
from traceloupe.ui.components.elements import render_button
from traceloupe.ui.framework.actions import Attributes, action, on_click
from traceloupe.ui.framework.app import App
from traceloupe.ui.layout.shortcuts import notify_undoable
from traceloupe.ui.screens.review.links import build_queue_href, open_queue

PAGE_SIZE = 30
"""The number of rows that a long list shows initially."""


@dataclass
class AnalyzeState:
    representative_only: bool = False
    selected_codes: dict[str, None] = field(default_factory=dict)
    """In selection order."""
    code_search: str = ""
    limits: dict[str, int] = field(default_factory=dict)
    rates: TrafficRates | None = None
    """The latest result, shown while the next one is computed."""


def get_analysis(app: App) -> FailureAnalysis:
    project, representative_only = app.project, app.get_state(AnalyzeState).representative_only
    labels, categories = project[LABELS], project[CATEGORIES]
    return app.get_cached(
        "findings",
        (labels.revision, categories.revision, project.conversations.revision, representative_only),
        lambda: FailureAnalysis(
            labels, project.conversations.rows, categories.values(), representative_only=representative_only
        ),
    )


def get_traffic_rates(app: App) -> TrafficRates | None:
    """Return the rates that Monitor shows too, or None until they are first loaded."""
    state = app.get_state(AnalyzeState)
    if not app.project[CATEGORIES]:
        return NO_RATES
    # Judges and settings change only on other screens, and entering a screen increments `list_revision`.
    key = (
        get_analysis(app),
        app.list_revision,
        app.project[AUDITS].revision,
        app.project[AUDIT_ANSWERS].revision,
        not app.jobs,
    )
    state.rates = app.get_cached_async("traffic rates", key, lambda: load_rates(app)) or state.rates
    return state.rates


async def load_rates(app: App) -> TrafficRates:
    # The screen paints before the judges and detectors are imported.
    from traceloupe.services.audits.rates import load_traffic_rates
    from traceloupe.ui.screens.settings.provider import get_provider_settings

    return await load_traffic_rates(app.project, get_provider_settings(app))


def get_derived[T](app: App, name: str, build: Callable[[], T], *inputs: object) -> T:
    """Return the cached result of `build`, recomputed when the analysis or `inputs` change."""
    return app.get_cached(f"analyze {name}", (get_analysis(app), inputs), build)


def require_category(app: App, category_id: str) -> Category:
    if (category := app.project[CATEGORIES].get(category_id)) is None:
        raise InputError("That category no longer exists. It may have been deleted in another tab.")
    return category


def notify_last_change(app: App) -> None:
    """Show a notification of the last change, with an undo button."""
    if changes := app.project.history.undo_stack:
        notify_undoable(app, f"Done: {changes[-1].description}")


def build_bar_action(analysis: FailureAnalysis, field: Literal["code", "category"], value: str) -> Attributes:
    """Return attributes that filter the queue or, if the filter would match more than the bar counts, list its
    conversations.
    """
    if analysis.representative_only or analysis.without_text_count:
        return on_click(open_counted, field, value)
    return {"href": build_queue_href(code=value) if field == "code" else build_queue_href(category=value)}


@action
def open_counted(app: App, field: str, value: str) -> None:
    if field == "code":
        open_queue(app, value, get_analysis(app).codes[value])
    else:
        category = require_category(app, value)
        open_queue(app, category.name, get_analysis(app).count_failures(category).present)


def get_row_limit(app: App, name: str) -> int:
    return app.get_state(AnalyzeState).limits.get(name, PAGE_SIZE)


def render_more_button(app: App, name: str, total: int) -> Node:
    hidden_count = total - get_row_limit(app, name)
    if hidden_count <= 0:
        return None
    return render_button(f"Show more ({hidden_count:,} left)", on_click(show_more, name), kind="quiet")


@action
def show_more(app: App, name: str) -> None:
    app.get_state(AnalyzeState).limits[name] = get_row_limit(app, name) + 2 * PAGE_SIZE


@action
def open_uncoded(app: App) -> None:
    open_queue(app, "Failures without a code", get_analysis(app).uncoded)
