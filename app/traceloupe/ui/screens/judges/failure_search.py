"""Running the judge over unlabelled conversations, and queueing what it flags."""

import htpy as h
from htpy import Node

from traceloupe.errors import InputError
from traceloupe.formatting import format_count, format_percent, truncate
from traceloupe.judges.flagging import list_unlabelled_ids
from traceloupe.judges.validation import JudgeValidator
from traceloupe.judges.verdicts import Verdict
from traceloupe.services.judging.runs import execute_run, list_flagged_ids, plan_search
from traceloupe.ui.components.elements import (
    render_button,
    render_callout,
    render_empty_state,
    render_field,
    render_icon,
    render_stat,
    render_table,
)
from traceloupe.ui.components.runs.runtime import PageRuntime
from traceloupe.ui.framework.actions import Form, action, on_click, on_submit
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.judges.state import (
    confirm_judging,
    get_built_judge,
    get_labels_revision,
    get_verdicts_revision,
    is_running,
    prepare_plan,
    prepare_validator,
    track_run,
)
from traceloupe.ui.screens.project.file_import import render_load_button
from traceloupe.ui.screens.review.links import open_queue

SUGGESTED_CALLS = 200
MAX_LISTED_RESULTS = 30


def render_failure_search(app: App, validator: JudgeValidator) -> Node:
    project, category_id = app.project, validator.category.id
    unlabelled_ids, without_text = app.get_cached(
        "unlabelled", get_labels_revision(app), lambda: list_unlabelled_ids(project)
    )
    no_text = f" Left out: {format_count(without_text, 'trace')} with no captured text." if without_text else ""
    if not unlabelled_ids:
        text = f"Load more traces, and the judge can pick out the ones that probably have this failure.{no_text}"
        return render_empty_state(
            render_icon("search-check"), "Every conversation has a label", text, render_load_button()
        )
    size = len(unlabelled_ids) if validator.version.kind == "check" else min(len(unlabelled_ids), SUGGESTED_CALLS)
    size_input = h.input(name="size", type="number", min=1, max=len(unlabelled_ids), value=size, required=True)
    judge = get_built_judge(app, validator)
    verdict_set_id = judge.get_verdict_set_id(validator.settings.address) if judge else ""
    verdicts = app.get_cached(
        "unlabelled verdicts",
        (verdict_set_id, get_labels_revision(app), get_verdicts_revision(app)),
        lambda: list(validator.read_verdicts(judge, unlabelled_ids).values()) if judge else [],
    )
    return [
        h.p[
            f"{format_count(len(unlabelled_ids), 'conversation')} {'has' if len(unlabelled_ids) == 1 else 'have'} no "
            "label. The judge can pick out the likely failures for you to grade. Its verdicts never become labels by "
            f"themselves.{no_text}"
        ],
        h.form(".row.judge-sample", on_submit(run_on_unlabelled, category_id))[
            render_field("Random sample of", size_input),
            render_button(
                [render_icon("play"), "Run on traces with no label"],
                type="submit",
                kind="plain" if verdicts else "primary",
                disabled=is_running(app, validator),
            ),
        ],
        _render_results(validator, verdicts) if verdicts and not is_running(app, validator) else None,
    ]


def _render_results(validator: JudgeValidator, verdicts: list[Verdict]) -> Node:
    flagged = [verdict for verdict in verdicts if verdict.outcome == "present"]
    errors = [verdict for verdict in verdicts if verdict.outcome == "error"]
    judged, rows = len(verdicts) - len(errors), validator.project.conversations.all_rows
    category_id = validator.category.id
    lines: list[list[Node]] = [
        [
            h.button(".link", on_click(open_flagged_queue, category_id, verdict.conversation_id), type="button")[
                truncate(rows[verdict.conversation_id].title or verdict.conversation_id, 70)
            ],
            truncate(verdict.explanation, 240),
        ]
        for verdict in flagged[:MAX_LISTED_RESULTS]
    ]
    flagged_hint = f"{format_percent(len(flagged) / judged)}, not corrected for its mistakes" if judged else None
    return [
        h.div(".stats", data_testid="flagged")[
            render_stat("Judged", f"{judged:,}"),
            render_stat("Flagged", f"{len(flagged):,}", flagged_hint),
            render_stat("Errors", f"{len(errors):,}", "Run again to retry them" if errors else None),
        ],
        render_callout(errors[0].explanation, "warn") if errors else None,
        [
            h.div(".row")[
                render_button(
                    f"Review {len(flagged):,} flagged", on_click(open_flagged_queue, category_id, ""), kind="primary"
                ),
                h.span(".hint.grow")["Labels found this way go to train or dev, never to the held-out split."],
            ],
            render_table(["Conversation", "The judge says"], lines),
            h.p(".hint")[f"And {len(flagged) - MAX_LISTED_RESULTS:,} more."]
            if len(flagged) > MAX_LISTED_RESULTS
            else None,
        ]
        if flagged
        else None,
    ]


@action
async def run_on_unlabelled(app: App, form: Form, category_id: str) -> None:
    if not form["size"].isdecimal() or not int(form["size"]):
        raise InputError("Say how many conversations to judge, as a whole number such as 200.")
    validator = await prepare_validator(app, category_id)
    plan = await prepare_plan(app, plan_search(PageRuntime(app), validator, int(form["size"])))
    if run := await confirm_judging(app, f"Find “{validator.category.name}”", plan):
        with track_run(app, run, category_id):
            await execute_run(run.runtime, plan, run.report_progress, app.host.run_in_worker)


@action
async def open_flagged_queue(app: App, category_id: str, first_id: str) -> None:
    validator = await prepare_validator(app, category_id)
    flagged = sorted(await list_flagged_ids(validator), key=lambda key: key != first_id)
    open_queue(app, f"Flagged as {validator.category.name}", flagged, "judge")
