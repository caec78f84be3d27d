"""The Agreement section: validation, readiness, metrics and label counts."""

from collections import Counter
from typing import Literal

import htpy as h
from htpy import Node

from traceloupe.coding.analysis import SAMPLING_DESCRIPTIONS
from traceloupe.formatting import format_count
from traceloupe.judges.metrics import SplitMetrics
from traceloupe.judges.readiness import Readiness, ReadinessState, determine_readiness
from traceloupe.judges.splits import Split
from traceloupe.judges.validation import SPLIT_TITLES, JudgeValidator, ScoredSplit, get_stored_verdicts
from traceloupe.services.judging.runs import execute_run, plan_validation
from traceloupe.ui.components.elements import (
    Colour,
    render_button,
    render_callout,
    render_collapsible,
    render_icon,
    render_table,
)
from traceloupe.ui.components.runs.runtime import PageRuntime
from traceloupe.ui.framework.actions import action, on_click
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import build_href
from traceloupe.ui.screens.judges.audits import render_audit_button, render_audits
from traceloupe.ui.screens.judges.metrics import (
    render_confusion_matrix,
    render_guide,
    render_headline,
    render_metrics_table,
)
from traceloupe.ui.screens.judges.state import (
    confirm_judging,
    get_built_judge,
    get_current_category,
    get_ground_truth,
    is_running,
    prepare_plan,
    prepare_validator,
    track_run,
)
from traceloupe.ui.screens.review.links import open_queue

STATE_COLORS: dict[ReadinessState, Colour] = {
    "ready": "good",
    "not_ready": "bad",
    "needs_labels": "warn",
    "untested": "plain",
    "no_verdicts": "warn",
}
SPLIT_PURPOSES: dict[Split, str] = {"train": "Examples in the prompt", "dev": "Tuning", "test": "The final proof"}
SCORED_SPLITS: tuple[ScoredSplit, ...] = ("dev", "test")


def render_agreement(app: App, validator: JudgeValidator) -> Node:
    scores = {split: score for split in SCORED_SPLITS if (score := validator.get_metrics(split))}
    imported_metrics = _get_imported_metrics(app, validator)
    measured = {split: score for split, score in scores.items() if score.has_verdicts}
    metrics_by_title = {f"{SPLIT_TITLES[split].capitalize()} split": score for split, score in measured.items()}
    unknown = sum(score.unknown for score in measured.values())
    primary_split: ScoredSplit = "test" if "test" in measured else "dev"
    errors = [_render_errors(app, validator, split, score) for split, score in scores.items()]
    return [
        _render_buttons(app, validator, scores),
        _render_stale_notice(validator),
        render_headline(scores[primary_split], SPLIT_TITLES[primary_split]) if measured else None,
        _render_imported_validation(imported_metrics)
        if imported_metrics
        else _render_readiness(validator.readiness, render_audit_button(app, validator)),
        render_audits(app, validator),
        errors,
        [
            render_metrics_table(metrics_by_title),
            h.div(".columns")[[render_confusion_matrix(title, score) for title, score in metrics_by_title.items()]],
            render_collapsible(
                ["The labels behind these figures", f" ({unknown:,} unknown, left out)" if unknown else None],
                _render_label_counts(validator),
            ),
        ]
        if measured
        else h.div(".stack")[_render_label_counts(validator)],
        render_guide(),
    ]


def _render_buttons(app: App, validator: JudgeValidator, scores: dict[ScoredSplit, SplitMetrics]) -> Node:
    category_id, busy, evaluation_count = (
        validator.category.id,
        is_running(app, validator),
        validator.held_out_evaluation_count,
    )
    has_dev = "dev" in scores
    return h.div(".row")[
        render_button(
            [render_icon("play"), "Validate on labeled set"],
            on_click(validate, category_id, "dev"),
            kind="plain" if has_dev else "primary",
            disabled=busy,
        ),
        render_button(
            [render_icon("lock-open"), "Score held-out split"],
            on_click(validate, category_id, "test"),
            # Do not suggest a test split evaluation for a judge that already fails on dev.
            kind="primary"
            if has_dev and "test" not in scores and validator.readiness.state != "not_ready"
            else "plain",
            disabled=busy or not has_dev,
            title=None if has_dev else "Validate on the dev split first",
        ),
        h.span(".hint", data_testid="looks", data_looks=str(evaluation_count))[
            f"Held-out split: {format_count(evaluation_count, 'look')} so far"
            if evaluation_count
            else "Held-out split: not looked at yet",
            ". Its figures may now flatter the judge." if evaluation_count > 2 else None,
        ],
    ]


def _render_stale_notice(validator: JudgeValidator) -> Node:
    causes = {
        SPLIT_TITLES[split]: stale_inputs
        for split in SCORED_SPLITS
        if (stale_inputs := validator.list_stale_inputs(split))
    }
    if not causes:
        return None
    changed = " and ".join(dict.fromkeys(cause for stale_inputs in causes.values() for cause in stale_inputs))
    text = f"The {' and '.join(causes)} figures are stale and were cleared: the {changed} changed."
    return h.div(data_testid="stale")[render_callout(text, "info")]


def _render_readiness(result: Readiness, audit_button: Node = None) -> Node:
    content: Node = [
        h.strong[result.title],
        [h.p[reason] for reason in result.reasons],
        h.p[audit_button] if audit_button and result.reading_count else None,
    ]
    return h.div(".judge-verdict", data_testid="readiness", data_state=result.state)[
        render_callout(content, STATE_COLORS[result.state])
    ]


def _get_imported_metrics(app: App, validator: JudgeValidator) -> SplitMetrics | None:
    """Return the held-out metrics of an imported judge, or None if they no longer apply."""
    judge = (
        get_built_judge(app, validator) if validator.version.imported and not validator.get_metrics("test") else None
    )
    return judge.held_out if judge else None


def _render_imported_validation(score: SplitMetrics) -> Node:
    return [
        h.p(".muted")["This judge came with its own validation, made on the labels of the project that exported it."],
        _render_readiness(determine_readiness(score)),
        render_headline(score, "held-out there"),
    ]


def _render_errors(app: App, validator: JudgeValidator, split: ScoredSplit, score: SplitMetrics) -> Node:
    latest = validator.get_latest_validation(split)
    if not score.errors or latest is None:
        return None

    def render_common_causes() -> Node:
        verdicts = get_stored_verdicts(app.project, latest.fingerprint, list(validator.truth[split].present))
        causes = Counter(verdict.error for verdict in verdicts.values() if verdict.error)
        examples = {verdict.error: verdict.explanation for verdict in verdicts.values()}
        return [h.p(".hint")[f"{count:,}× {examples[kind]}"] for kind, count in causes.most_common(3)]

    retry = render_button(
        "Retry errors",
        on_click(validate, validator.category.id, split),
        small=True,
        disabled=is_running(app, validator),
    )
    text = f"{format_count(score.errors, 'error')} on the {SPLIT_TITLES[split]} split."
    if score.has_verdicts:
        text += " The figures leave them out, but they count against “ready”."
    causes = app.get_cached(f"errors {split}", latest, render_common_causes)
    return h.div(data_testid="errors")[render_callout(h.div(".row")[h.div(".grow")[text, causes], retry], "warn")]


def _render_label_counts(validator: JudgeValidator) -> Node:
    truth = validator.truth
    rows = [
        [
            SPLIT_TITLES[split].capitalize(),
            SPLIT_PURPOSES[split],
            f"{split_labels.positives:,}",
            f"{split_labels.negatives:,}",
            f"{len(split_labels.unknown_ids):,}",
        ]
        for split, split_labels in truth.splits.items()
    ]
    unknown = sum(len(split_labels.unknown_ids) for split_labels in truth.splits.values())
    excluded_counts = {
        "with no captured text": truth.without_text_count,
        "that repeat another": truth.duplicate_count,
        "picked by a judge but tied to a held-out conversation": truth.judge_picked_count,
    }
    sampling_summary = ", ".join(
        f"{count:,} {SAMPLING_DESCRIPTIONS[pick]}" for pick, count in truth.sampling_counts.most_common()
    )
    exclusions = [f"{count:,} {reason}" for reason, count in excluded_counts.items() if count]
    return [
        h.div(data_testid="splits")[
            render_table(["Split", "Used for", "Present", "Absent", "Unknown"], rows, numeric=(2, 3, 4))
        ],
        h.p(".muted")[
            f"Left out: {format_count(unknown, 'label')} that failed without being fully coded, or that are disputed "
            "or older than the trace. ",
            h.a(href=build_href("analyze", "settle", validator.category.id))["Answer yes or no for each"],
            ", or ",
            h.button(".link", on_click(open_unknown_labels), type="button")["open them in Review"],
            ".",
        ]
        if unknown
        else None,
        h.p(".muted")[
            f"How they were picked: {sampling_summary}. Precision, F1, accuracy and kappa depend on that mix."
        ]
        if sampling_summary
        else None,
        h.p(".muted")[f"Not used: {'; '.join(exclusions)}."] if exclusions else None,
    ]


@action
async def validate(app: App, category_id: str, split: Literal["dev", "test"]) -> None:
    validator = await prepare_validator(app, category_id)
    title = f"Validate “{validator.category.name}” on the {SPLIT_TITLES[split]} split"
    plan = await prepare_plan(app, plan_validation(PageRuntime(app), validator, split))
    if run := await confirm_judging(app, title, plan):
        with track_run(app, run, category_id):
            await execute_run(run.runtime, plan, run.report_progress, app.host.run_in_worker)


@action
def open_unknown_labels(app: App) -> None:
    if category := get_current_category(app):
        unknown = [
            key for split_labels in get_ground_truth(app, category).splits.values() for key in split_labels.unknown_ids
        ]
        open_queue(app, f"Unknown for {category.name}", sorted(unknown))
