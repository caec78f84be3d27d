"""Pending decisions: a model's proposed changes, its suggested codes, and spelling variants."""

from collections.abc import Sequence

import htpy as h
from htpy import Node

from traceloupe.coding import editing, proposals, suggestions
from traceloupe.coding.analysis import FailureAnalysis
from traceloupe.coding.proposals import LATEST_KEY, PROPOSALS, Change, Proposal
from traceloupe.coding.redaction import join_notes
from traceloupe.coding.spelling import DISTINCT_CODES, build_group_key, find_spelling_variants
from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.formatting import format_count, truncate
from traceloupe.services.taxonomy import dismiss_clustering_warnings, mark_codes_distinct
from traceloupe.ui.components.elements import (
    render_button,
    render_callout,
    render_card,
    render_icon,
    render_icon_button,
)
from traceloupe.ui.components.markup import render_to_markup
from traceloupe.ui.framework.actions import Attributes, action, on_click, on_click_lazy
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.analyze.state import (
    get_analysis,
    get_derived,
    get_row_limit,
    notify_last_change,
    open_uncoded,
    render_more_button,
)
from traceloupe.ui.screens.review.links import open_queue

MAX_LISTED_CODES = 12
MAX_VISIBLE_VARIANTS = 3


def render_pending_decisions(app: App) -> Node:
    def build() -> Node:
        analysis = get_analysis(app)
        parts = (
            _render_clustering_warnings,
            _render_changes,
            _render_uncoded_notice,
            _render_suggestions,
            _render_variants,
        )
        return render_to_markup([part(app, analysis) for part in parts])

    revisions = app.project[PROPOSALS].revision, app.project[DISTINCT_CODES].revision
    return get_derived(app, "inbox", build, revisions, get_row_limit(app, "changes"), get_row_limit(app, "suggestions"))


def _format_codes(codes: Sequence[str]) -> str:
    suffix = f" and {len(codes) - MAX_LISTED_CODES:,} more" if len(codes) > MAX_LISTED_CODES else ""
    return ", ".join(f"“{truncate(code, 80)}”" for code in codes[:MAX_LISTED_CODES]) + suffix


def _render_decision(content: Node, accept: Attributes, reject: Attributes) -> Node:
    return h.li[
        h.div(".grow")[content],
        render_button("Reject", reject, kind="quiet", small=True),
        render_button("Accept", accept, small=True),
    ]


def _render_clustering_warnings(app: App, analysis: FailureAnalysis) -> Node:
    proposal = app.project[PROPOSALS].get(LATEST_KEY, Proposal())
    kinds = [
        ("The model left out {}: ", [code for code in proposal.left_out if code in analysis.codes]),
        ("The model invented {}, which will be ignored: ", proposal.invented),
        ("The model put {} in several categories, of which the first counts: ", proposal.repeated),
    ]
    lines = [
        h.p[h.strong[text.format(format_count(len(codes), "code"))], _format_codes(codes)]
        for text, codes in kinds
        if codes
    ]
    if not lines:
        return None
    dismiss = render_icon_button(render_icon("x"), "Dismiss", on_click(dismiss_warnings))
    return render_callout(h.div(".notice-row", data_testid="cluster-slips")[h.div(".grow")[lines], dismiss], "warn")


def _render_changes(app: App, analysis: FailureAnalysis) -> Node:
    changes = proposals.get_pending_changes(app.project, analysis.codes)
    if not changes:
        return None
    rows = [
        _render_decision(
            _render_change(app, analysis, change),
            on_click(resolve_change, index, True),
            on_click(resolve_change, index, False),
        )
        for index, change in list(changes.items())[: get_row_limit(app, "changes")]
    ]
    return render_card(
        f"The model proposes {format_count(len(changes), 'change')}",
        h.ul(".decisions")[rows],
        render_more_button(app, "changes", len(changes)),
        subtitle="Your categories stay as they are until you accept.",
        actions=[
            render_button("Reject all", on_click(resolve_change, -1, False)),
            render_button("Accept all", on_click(resolve_change, -1, True), kind="primary"),
        ],
        data_testid="proposal",
    )


def _render_change(app: App, analysis: FailureAnalysis, change: Change) -> Node:
    if change.kind == "add":
        return [
            "Add the category ",
            h.strong[change.name],
            f" with {_format_codes(change.codes)}",
            h.p(".hint")[change.description],
        ]
    category = app.project[CATEGORIES][change.category_id]
    name = h.strong[category.name]
    if change.kind == "move":
        current_category = analysis.categories_by_code.get(change.codes[0])
        return [
            f"Move {_format_codes(change.codes)} ",
            f"from {current_category.name} " if current_category else None,
            "to ",
            name,
        ]
    if change.kind == "rename":
        return ["Rename ", name, " to ", h.strong[change.name]]
    if change.kind == "describe":
        current_description = category.description and h.p(".hint")[f"Now: {category.description}"]
        return ["Describe ", name, f" as “{change.description}”", current_description]
    return ["Delete the category ", name, ", whose codes all go elsewhere"]


def _render_uncoded_notice(app: App, analysis: FailureAnalysis) -> Node:
    if all(analysis.labels[key].suggested_codes for key in analysis.uncoded):
        return None
    count = len(analysis.uncoded)
    buttons = [
        h.span(".muted")["Suggest codes from the notes:"],
        render_button(
            "Paste from a chat", on_click_lazy("screens.analyze.model_actions:suggest_codes", False), small=True
        ),
        render_button(
            [render_icon("sparkles"), "Suggest codes"],
            on_click_lazy("screens.analyze.model_actions:suggest_codes", True),
            small=True,
        ),
    ]
    text: Node = [
        h.button(".link", on_click(open_uncoded), type="button")[format_count(count, "failure")],
        " without a code.",
    ]
    return render_callout(
        h.div(".notice-row", data_testid="uncoded")[
            h.div(".grow")[text], buttons if suggestions.list_ids_needing_codes(analysis) else None
        ],
        "plain",
    )


def _get_pending_suggestions(app: App) -> dict[str, list[str]]:
    analysis = get_analysis(app)
    return get_derived(
        app, "pending", lambda: suggestions.group_pending_suggestions(analysis.labels, analysis.reviewed)
    )


def _render_suggestions(app: App, analysis: FailureAnalysis) -> Node:
    if not (pending := _get_pending_suggestions(app)):
        return None
    rows = [
        _render_decision(
            h.div(".suggestion")[
                h.button(
                    ".chip.suggested",
                    on_click(open_suggested, code),
                    type="button",
                    title="Decide one by one in the queue",
                )[render_icon("sparkles"), h.span(".truncate")[code], f"{len(keys):,}"],
                h.span(".muted.truncate", dir="auto")[truncate(join_notes(analysis.labels[keys[0]]), 200)],
            ],
            on_click(resolve_suggestion, code, True),
            on_click(resolve_suggestion, code, False),
        )
        for code, keys in list(pending.items())[: get_row_limit(app, "suggestions")]
    ]
    return render_card(
        format_count(len(pending), "suggested code"),
        h.ul(".decisions")[rows],
        render_more_button(app, "suggestions", len(pending)),
        subtitle="From a model. They count for nothing until you accept them. Click one to see its conversations.",
        actions=[
            render_button("Reject all", on_click(resolve_suggestion, "", False)),
            render_button("Accept all", on_click(resolve_suggestion, "", True), kind="primary"),
        ],
        data_testid="suggestions",
    )


def _render_variants(app: App, analysis: FailureAnalysis) -> Node:
    counts = {code: len(keys) for code, keys in analysis.codes.items()}
    variant_groups = app.get_cached("spelling variants", tuple(counts), lambda: find_spelling_variants(counts))
    groups = [group for group in variant_groups if build_group_key(group) not in app.project[DISTINCT_CODES]]
    if not groups:
        return None
    rows = [
        h.div(".notice-row", data_testid="variants")[
            h.div(".grow")[f"{_format_codes(group)} look like one code."],
            render_button("Keep apart", on_click(mark_distinct, group), kind="quiet", small=True),
            render_button(f"Merge into “{truncate(group[0], 40)}”", on_click(merge_variants, group), small=True),
        ]
        for group in groups[:MAX_VISIBLE_VARIANTS]
    ]
    hidden_count = len(groups) - len(rows)
    return render_callout(
        h.div(".stack.tight")[rows, h.p(".hint")[f"{hidden_count:,} more after these."] if hidden_count else None]
    )


@action
def dismiss_warnings(app: App) -> None:
    dismiss_clustering_warnings(app.project)


@action
def resolve_change(app: App, index: int, accept: bool) -> None:
    """Accept or reject the proposed change at `index`, or all of them if it is -1."""
    changes = proposals.get_pending_changes(app.project, get_analysis(app).codes)
    proposals.resolve_changes(
        app.project, {key: change for key, change in changes.items() if index in (key, -1)}, accept=accept
    )
    notify_last_change(app)


@action
def resolve_suggestion(app: App, code: str, accept: bool) -> None:
    """Accept or reject the suggested `code`, or all suggestions if it is empty."""
    ids_by_code = {other: keys for other, keys in _get_pending_suggestions(app).items() if code in (other, "")}
    suggestions.resolve_suggestions(app.project, ids_by_code, accept=accept)
    notify_last_change(app)


@action
def open_suggested(app: App, code: str) -> None:
    open_queue(app, f"Suggested: {code}", _get_pending_suggestions(app)[code])


@action
def merge_variants(app: App, codes: list[str]) -> None:
    editing.merge_codes(app.project, codes, codes[0])
    notify_last_change(app)


@action
def mark_distinct(app: App, codes: list[str]) -> None:
    mark_codes_distinct(app.project, codes)
