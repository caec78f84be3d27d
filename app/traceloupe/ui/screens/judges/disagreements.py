"""Steps through the dev split's disagreements, with actions to correct the label or edit the judge."""

from dataclasses import dataclass

import htpy as h
from htpy import Node

from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.judges.validation import Disagreement, JudgeValidator, find_disagreements
from traceloupe.judges.verdicts import Verdict
from traceloupe.review.labels import LABELS
from traceloupe.review.notes import map_notes
from traceloupe.services.judging.versions import correct_label
from traceloupe.traces.conversation import Conversation
from traceloupe.ui.components.elements import (
    render_badge,
    render_button,
    render_empty_state,
    render_icon,
    render_icon_button,
)
from traceloupe.ui.components.runs.runtime import PageRuntime
from traceloupe.ui.components.timeline.view import Annotations, get_display_redactor, render_timeline
from traceloupe.ui.framework.actions import action, on_click
from traceloupe.ui.framework.app import App
from traceloupe.ui.layout.shortcuts import notify_undoable
from traceloupe.ui.screens.judges.agreement import validate
from traceloupe.ui.screens.judges.redaction import render_cited_placeholders
from traceloupe.ui.screens.judges.state import (
    get_current_category,
    get_labels_revision,
    get_validator,
    get_verdicts_revision,
    is_running,
)
from traceloupe.ui.screens.review.links import build_queue_href

SECTION = "disagreements"


@dataclass
class _Cursor:
    list_key: object = None
    position: int = 0
    step: int | None = None


def get_disagreements(app: App, validator: JudgeValidator) -> tuple[int | None, list[Disagreement]]:
    """Return the last validated version's number and disagreements, which stay visible while the prompt is edited."""
    project, key = app.project, validator.category.id
    validation = validator.find_closest_validation("dev")
    if validation is None:
        return None, []
    cases = app.get_cached(
        "disagreements",
        (validation, get_labels_revision(app), get_verdicts_revision(app)),
        lambda: find_disagreements(project, validation.fingerprint, validator.truth["dev"].present),
    )
    cursor = app.get_state(_Cursor)
    if cursor.list_key != (key, validation.fingerprint):
        cursor.list_key, cursor.position, cursor.step = (key, validation.fingerprint), 0, None
    cursor.position = max(0, min(cursor.position, len(cases) - 1))
    return validation.version, cases


def render_disagreements(app: App, validator: JudgeValidator) -> Node:
    version_number, cases = get_disagreements(app, validator)
    validate_button = render_button(
        "Validate on labeled set",
        on_click(validate, validator.category.id, "dev"),
        kind="primary",
        small=bool(cases),
        disabled=is_running(app, validator),
    )
    if version_number is None:
        text = "Validate the judge, then step through the dev conversations on which it differs from you."
        return render_empty_state(render_icon("git-compare-arrows"), "Nothing to compare yet", text, validate_button)
    is_stale = validator.get_metrics("dev") is None
    if not cases:
        text = f"Version {version_number} agrees with every dev label that it has judged."
        return render_empty_state(
            render_icon("circle-check"), "No disagreements", text, validate_button if is_stale else None
        )
    cursor = app.get_state(_Cursor)
    case = cases[cursor.position]
    key = case.verdict.conversation_id
    conversation = app.get_conversation(key)
    return [
        h.div(".row")[
            render_icon_button(render_icon("chevron-left"), "Previous disagreement (k)", on_click(move_cursor, -1)),
            h.span(data_testid="disagreement")[f"{cursor.position + 1:,} of {len(cases):,}"],
            render_icon_button(render_icon("chevron-right"), "Next disagreement (j)", on_click(move_cursor, 1)),
            render_outcome_badge(case.present, case.verdict),
            h.span(".grow"),
            [h.span(".hint")[f"From version {version_number}, before your changes"], validate_button]
            if is_stale
            else None,
        ],
        h.div(".columns.judge-sides")[_render_label(app, validator, case, conversation), _render_verdict(case.verdict)],
        render_cited_placeholders(app, validator, case.verdict, conversation) if conversation else None,
        h.div(".judge-conversation", id=f"judged-{key}", tabindex=0)[
            render_timeline(app, conversation, Annotations(cited=case.verdict.steps, current=cursor.step))
            if conversation
            else None
        ],
    ]


def render_outcome_badge(present: bool, verdict: Verdict) -> Node:
    if verdict.outcome == "error":
        return render_badge("No verdict", "warn")
    if verdict.agrees(present):
        return render_badge("Caught" if present else "Cleared", "good")
    return render_badge("Missed failure" if present else "False alarm", "bad")


def _render_label(app: App, validator: JudgeValidator, case: Disagreement, conversation: Conversation | None) -> Node:
    key = case.verdict.conversation_id
    label, other = app.project[LABELS][key], "absent" if case.present else "present"
    if conversation and (redactor := get_display_redactor(app, conversation)):
        label = map_notes(label, redactor.redact_text)
    return h.div(".judge-side")[
        h.h3[f"You: {'present' if case.present else 'absent'}"],
        h.p(".prewrap", dir="auto")[label.comment]
        if label.comment
        else h.p(".muted")[f"Graded {label.verdict}, no comment."],
        h.div(".chips")[[h.span(".chip")[code] for code in label.codes]] if label.codes else None,
        h.div(".row")[
            render_button(
                f"Change label to {other}",
                on_click(update_label, validator.category.id, key, not case.present),
                small=True,
            ),
            render_button("Open in Review", href=build_queue_href(key), kind="quiet", small=True),
        ],
    ]


def _render_verdict(verdict: Verdict) -> Node:
    return h.div(".judge-side")[
        h.h3[f"Judge: {'no verdict' if verdict.outcome == 'error' else verdict.outcome}"],
        h.p(".prewrap", dir="auto", data_testid="explanation")[verdict.explanation or "It gave no explanation."],
        h.div(".row")[
            render_button("Fix the judge", on_click(focus_editor), small=True),
            [
                h.button(".chip", on_click(show_step, step), type="button")[f"Step {step + 1}"]
                for step in verdict.steps[:12]
            ],
        ],
    ]


@action
def move_cursor(app: App, offset: int) -> None:
    category = get_current_category(app)
    validator = get_validator(app, category) if category and app.route.get_part(1) == SECTION else None
    if validator and (cases := get_disagreements(app, validator)[1]):
        cursor = app.get_state(_Cursor)
        cursor.position, cursor.step = (cursor.position + offset) % len(cases), None


@action
def show_step(app: App, step: int) -> None:
    app.get_state(_Cursor).step = step
    app.scroll_into_view(f"step-{step}")


@action
def focus_editor(app: App) -> None:
    category = get_current_category(app)
    validator = get_validator(app, category) if category else None
    app.focus("check-kind" if validator and validator.version.kind == "check" else "judge-prompt")


@action
def update_label(app: App, category_id: str, conversation_id: str, present: bool) -> None:
    correct_label(PageRuntime(app), app.project, category_id, conversation_id, present, app.preferences.reviewer)
    category = app.project[CATEGORIES][category_id]
    app.get_state(_Cursor).step = None
    notify_undoable(app, f"“{category.name}” is now {'present' if present else 'absent'} in that conversation.")
