"""The card that shows agreement between reviewers."""

from collections.abc import Sequence

import htpy as h
from htpy import Node

from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.formatting import format_count, format_percent
from traceloupe.reports.charts import Color, render_bar, render_bar_legend
from traceloupe.review.opinions import REVIEWER_LABELS
from traceloupe.stats.kappa import describe_kappa
from traceloupe.stats.proportions import Estimate, clip
from traceloupe.team.agreement import (
    OWN_REVIEWER_KEY,
    Agreement,
    collect_ratings,
    compute_category_agreement,
    compute_pairwise_agreement,
    compute_verdict_agreement,
)
from traceloupe.ui.components.elements import render_card, render_table
from traceloupe.ui.framework.app import App

TARGET_KAPPA = 0.6
MIN_MINORITY_COUNT = 5
MAX_VISIBLE_PAIRS = 45


def render_agreement_card(app: App) -> Node:
    project = app.project
    if not project[REVIEWER_LABELS]:
        return None
    if not (ratings := collect_ratings(project, app.preferences.reviewer)):
        text = "No conversation has been graded by two reviewers yet. It shows here once their files are merged."
        return render_card("Agreement", h.p(".muted")[text])
    overall, pairs = compute_verdict_agreement(ratings), compute_pairwise_agreement(ratings)
    names = {
        key: opinion.label.reviewer
        for reviewer_labels in project[REVIEWER_LABELS].values()
        for key, opinion in reviewer_labels.others.items()
    }
    names[OWN_REVIEWER_KEY] = "You"
    questions = [
        (h.strong["Pass or fail"], overall),
        *(
            (h.bdi[category.name], compute_category_agreement(ratings, category))
            for category in project[CATEGORIES].values()
        ),
    ]
    pair_rows = [
        (h.span[h.bdi[names[first]], " and ", h.bdi[names[second]]], agreement)
        for (first, second), agreement in pairs.items()
    ]
    return render_card(
        "Agreement",
        h.p(data_testid="agreement")[_render_headline(overall)],
        _render_table("Question", questions),
        _render_table("Pass or fail, by pair", pair_rows[:MAX_VISIBLE_PAIRS]) if len(pairs) > 1 else None,
        h.div(".row")[
            render_bar_legend(),
            h.span(".hint")[
                f"Kappa is 0 for agreement by chance and 1 for perfect agreement; the mark is at {TARGET_KAPPA}. ",
                "Settling does not change it.",
                " A fail that is not fully coded is left out of categories that it does not name."
                if any(agreement.excluded_count for _, agreement in questions)
                else None,
            ],
        ],
    )


def _render_headline(overall: Agreement) -> Node:
    text = (
        f"Reviewers gave the same verdict on {overall.unanimous_count:,} "
        f"of the {format_count(overall.compared_count, 'conversation')} "
        f"that more than one of them read ({format_percent(overall.unanimous_count / overall.compared_count)}). "
    )
    if (kappa := overall.kappa) is None:
        return f"{text}They all gave one verdict throughout, so this cannot be told from chance."
    if overall.minority_count < MIN_MINORITY_COUNT:
        return f"{text}Too few of them pass, or too few fail, to tell that from chance: use more overlap next time."
    if kappa.low > TARGET_KAPPA:
        advice = "The labels are firm enough to validate a judge against."
    elif kappa.high > TARGET_KAPPA:
        advice = "With so few in common, it could be either side of good enough: use more overlap next time."
    else:
        advice = "Settle the differences together and sharpen what counts as a failure before you build a judge."
    return [text, "Allowing for chance, that is ", h.strong[f"{describe_kappa(kappa.value)} agreement"], f". {advice}"]


def _render_table(title: str, lines: Sequence[tuple[Node, Agreement]]) -> Node:
    rows = [
        [
            name,
            _render_kappa(agreement),
            [
                f"{agreement.unanimous_count:,} of {agreement.compared_count:,}",
                h.span(".hint")[f" ({agreement.excluded_count:,} left out)"] if agreement.excluded_count else None,
            ],
        ]
        for name, agreement in lines
    ]
    return h.div(".team-agreement")[render_table([title, "Kappa", "Agreed"], rows, numeric=[2])]


def _render_kappa(agreement: Agreement) -> Node:
    if (kappa := agreement.kappa) is None:
        return h.span(".muted")[
            "Undefined, as every answer is the same" if agreement.compared_count else "Nothing to compare"
        ]
    color: Color = "good" if kappa.value > TARGET_KAPPA else "warn" if kappa.value >= 0.4 else "bad"
    if agreement.minority_count < MIN_MINORITY_COUNT:
        color = "muted"
    clipped = Estimate(clip(kappa.value), clip(kappa.low), clip(kappa.high))
    figures = [h.strong[f"{kappa.value:.2f}"], h.span(".muted")[f" ({kappa.low:.2f} to {kappa.high:.2f})"]]
    warning = (
        h.div(".hint")[f"only {format_count(agreement.minority_count, 'case')}: unreliable"]
        if color == "muted"
        else None
    )
    return h.div(".team-meter")[render_bar(clipped, goal=TARGET_KAPPA, color=color), h.div[figures, warning]]
