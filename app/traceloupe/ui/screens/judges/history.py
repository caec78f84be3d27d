"""The Versions section: lists validated versions and models, and compares two of them."""

import json

import htpy as h
from htpy import Node

from traceloupe.formatting import format_count, truncate
from traceloupe.judges.comparison import VerdictChange, compare_validations
from traceloupe.judges.metrics import SplitMetrics
from traceloupe.judges.validation import JudgeValidator, Validation, hash_settings, list_validations
from traceloupe.judges.versions import VERSIONS, JudgeVersion, list_versions
from traceloupe.services.judging.versions import select_version
from traceloupe.ui.components.elements import (
    render_badge,
    render_button,
    render_collapsible,
    render_select,
    render_table,
)
from traceloupe.ui.components.markup import render_to_markup
from traceloupe.ui.components.route_options import set_route_option
from traceloupe.ui.framework.actions import action, on_change, on_click
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.judges.disagreements import render_outcome_badge
from traceloupe.ui.screens.judges.metrics import format_metric, render_metrics_table
from traceloupe.ui.screens.judges.state import get_labels_revision, get_verdicts_revision
from traceloupe.ui.screens.review.links import build_queue_href

MAX_VISIBLE_CHANGES = 50
ORIGIN_TITLES = {"drafted": "Drafted", "edited": "Edited", "improved": "Proposed", "imported": "Imported"}


def render_history(app: App, validator: JudgeValidator) -> Node:
    project, key = app.project, validator.category.id
    versions, validations = list_versions(project, key) or [validator.version], list_validations(project, key, "dev")
    no_validations: list[Validation | None] = [None]
    rows = [
        _render_version_row(validator, version, validation)
        for version in reversed(versions)
        for validation in [*(candidate for candidate in validations if candidate.version == version.number)]
        or no_validations
    ]
    head: list[Node] = ["Version", "Model", "Caught", "Cleared", "Kappa", "Tokens", h.span(".visually-hidden")["Use"]]
    return [
        h.p(".muted")["Figures on the dev split. Editing a version that has been run starts a new one."],
        h.div(data_testid="versions")[render_table(head, rows, numeric=(2, 3, 4, 5, 6))],
        _render_comparison(app, validator, validations)
        if len(validations) > 1
        else h.p(".muted")["Validate a second version, or another model, to compare the two."],
    ]


def _render_version_row(validator: JudgeValidator, version: JudgeVersion, validation: Validation | None) -> list[Node]:
    name: Node = [
        h.strong[f"v{version.number}"],
        f" {ORIGIN_TITLES[version.origin]}",
        h.div(".hint")[truncate(version.note, 140)] if version.note else None,
    ]
    is_current = version.number == validator.version.number
    use = (
        render_badge("Current", "info")
        if is_current
        else render_button("Use", on_click(set_current, version.key), small=True)
    )
    model = "Code check" if version.kind == "check" else version.apply_model(validator.settings).chosen_model
    if validation is None:
        return [name, model, "—", "—", "—", "—", use]
    score, counts = validation.score, validation.score.counts
    metric_cells: list[Node] = [
        format_metric("tpr", counts.tpr),
        format_metric("tnr", counts.tnr),
        format_metric("kappa", counts.kappa),
    ]
    if validation.basis.labels != validator.truth["dev"].fingerprint:
        metric_cells = [h.span(".muted", title="The labels have changed since")["stale"]] * 3
    errors = [" ", render_badge(format_count(score.errors, "error"), "warn")] if score.errors else None
    return [
        name,
        [_format_model(validator, validation) or model, errors],
        *metric_cells,
        _format_token_count(score),
        use,
    ]


def _format_token_count(score: SplitMetrics) -> str:
    return f"{score.input_tokens + score.output_tokens:,}"


def _format_model(validator: JudgeValidator, validation: Validation) -> str:
    """Mark a model that ran with other provider settings than the current ones, such as on another server."""
    is_other = validation.model and validation.basis.settings != hash_settings(validator.settings)
    return f"{validation.model} (other provider settings)" if is_other else validation.model


def _format_validation_title(validator: JudgeValidator, validation: Validation) -> str:
    return f"v{validation.version}, {_format_model(validator, validation) or 'code check'}"


def _render_comparison(app: App, validator: JudgeValidator, validations: list[Validation]) -> Node:
    by_key = {candidate.basis.judge_hash: candidate for candidate in validations}
    titles = {key: _format_validation_title(validator, candidate) for key, candidate in by_key.items()}
    current = validator.get_latest_validation("dev")
    others = [candidate for candidate in validations if candidate != current]
    # Proposals are compared with the version in use; otherwise the newest is compared with the one before it.
    proposals = [candidate for candidate in others if current and candidate.score.scored_at >= current.score.scored_at]
    pair = (
        (current, max(proposals, key=lambda candidate: candidate.score.balanced_accuracy))
        if current and proposals
        else None
    )
    before, after = pair or (validations[1], validations[0])
    before, after = (
        by_key.get(app.route.query.get("from", ""), before),
        by_key.get(app.route.query.get("to", ""), after),
    )
    key = before, after, validator.settings, get_labels_revision(app), get_verdicts_revision(app)
    return h.div(".stack", data_testid="comparison")[
        h.div(".row")[
            h.h3["Compare"],
            render_select(
                titles, before.basis.judge_hash, on_change(set_route_option, "from"), aria_label="Compare from"
            ),
            "with",
            render_select(titles, after.basis.judge_hash, on_change(set_route_option, "to"), aria_label="Compare with"),
        ],
        app.get_cached(
            "judge comparison", key, lambda: render_to_markup(_render_comparison_results(validator, before, after))
        ),
    ]


def _render_comparison_results(validator: JudgeValidator, before: Validation, after: Validation) -> Node:
    result = compare_validations(validator.project, validator.truth["dev"], before, after)
    fix_count, regression_count = (
        sum(change.is_fix for change in result.verdict_changes),
        sum(change.is_regression for change in result.verdict_changes),
    )
    total = result.after.counts.total + result.after.errors
    summary = (
        f"On the {format_count(total, 'dev conversation')} that both judged, the second puts {fix_count:,} right and "
        f"gets {regression_count:,} newly wrong. Tokens: {_format_token_count(result.before)} → "
        f"{_format_token_count(result.after)}. Errors: {result.before.errors:,} → {result.after.errors:,}."
    )
    omitted_count = len(result.verdict_changes) - MAX_VISIBLE_CHANGES
    return [
        h.p[summary],
        render_metrics_table(
            {
                f"From {_format_validation_title(validator, before)}": result.before,
                f"To {_format_validation_title(validator, after)}": result.after,
            }
        ),
        render_collapsible("Prompt changes", _render_prompt_diff(validator, before, after), is_open=True),
        render_collapsible(
            f"Flipped cases ({len(result.verdict_changes):,})",
            [_render_verdict_change(validator, change) for change in result.verdict_changes[:MAX_VISIBLE_CHANGES]],
            h.p(".hint")[f"And {omitted_count:,} more."] if omitted_count > 0 else None,
            is_open=True,
        )
        if result.verdict_changes
        else None,
    ]


def _render_prompt_diff(validator: JudgeValidator, before: Validation, after: Validation) -> Node:
    from traceloupe.experiments.results.comparison import compute_text_diff

    old, new = (
        _format_version_text(validator.project[VERSIONS].get(f"{candidate.category_id}/{candidate.version}"))
        for candidate in (before, after)
    )
    others = [
        name for name in after.basis.list_changes(before.basis) if name not in ("prompt", "check", "labels", "taxonomy")
    ]
    tags = {"same": h.span, "removed": h.del_, "added": h.ins}
    return [
        h.p(".muted")["The text is the same."]
        if old == new
        else h.pre(".code", tabindex=0)[[tags[kind][text] for kind, text in compute_text_diff(old, new)]],
        h.p(".muted")[f"Also different: {', '.join(others)}."] if others else None,
    ]


def _format_version_text(version: JudgeVersion | None) -> str:
    if version is None or version.kind == "model":
        return version.prompt if version else ""
    return json.dumps(version.check.model_dump(exclude_defaults=True), indent=2, ensure_ascii=False)


def _render_verdict_change(validator: JudgeValidator, change: VerdictChange) -> Node:
    key = change.after.conversation_id
    title = validator.project.conversations.all_rows[key].title or key
    return h.div(".stack.tight")[
        h.div(".judge-example")[
            render_outcome_badge(change.present, change.before),
            "→",
            render_outcome_badge(change.present, change.after),
            h.a(".truncate.grow", href=build_queue_href(key, next(iter(change.after.steps), None)))[title],
        ],
        h.p(".hint", dir="auto")[truncate(change.after.explanation, 400)],
    ]


@action
def set_current(app: App, version_key: str) -> None:
    select_version(app.project, version_key)
