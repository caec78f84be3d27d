"""Running judges over the loaded traces."""

from collections import Counter
from collections.abc import Sequence

import htpy as h
from htpy import Node

from traceloupe.errors import InputError
from traceloupe.formatting import format_count
from traceloupe.judges.validation import JudgeValidator
from traceloupe.monitoring.project_monitor import list_population
from traceloupe.monitoring.sampling import Sampling
from traceloupe.services.monitoring import samples
from traceloupe.ui.components.dialogs import request_form
from traceloupe.ui.components.elements import render_badge, render_checkbox, render_field, render_select
from traceloupe.ui.components.runs.runtime import PageRuntime
from traceloupe.ui.framework.actions import action
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.judges.state import confirm_judging, prepare_plan, prepare_validator, track_run
from traceloupe.ui.screens.monitor.state import get_latest_sample, get_sample_verdicts, list_validators


@action
async def choose_and_run(app: App) -> None:
    judges, rows, previous_sample = list_validators(app), list_population(app.project), get_latest_sample(app)
    if not (judges and rows):
        return
    files = Counter(row.file for row in rows if row.file)
    suggested_judges = samples.suggest_judges(judges, get_sample_verdicts(app) or {})
    suggested = samples.suggest_sampling(suggested_judges, len(rows), previous_sample)
    size = f"{suggested.share * 100:g}%" if suggested.share else suggested.size or ""
    sources = {"": f"All {format_count(len(rows), 'conversation')}"} | {
        name: f"{name} ({n:,})" for name, n in files.items()
    }
    form = [
        h.fieldset(".monitor-judges")[
            h.legend(".field-label")["Judges"],
            [
                render_checkbox(
                    _render_judge_label(validator), validator in suggested_judges, name=f"judge {validator.category.id}"
                )
                for validator in judges
            ],
        ],
        render_field("Traces", render_select(sources, previous_sample.file if previous_sample else "", name="file"))
        if len(files) > 1
        else None,
        h.div(".monitor-sample")[
            render_field(
                "Random sample",
                h.input(name="sample", value=size, placeholder=f"All {len(rows):,}", autocomplete="off"),
                "A count or a share, such as 500 or 10%. Empty for all.",
            ),
            render_field("Seed", h.input(name="seed", type="number", value=str(suggested.seed), min=0, required=True)),
        ],
        h.p(".hint")[
            "Labelled conversations are drawn like any other. Leaving them out would hide the failures that "
            "reviewers went looking for."
        ],
    ]
    app.focus("dialog-submit")
    if (answers := await request_form(app, "Measure failure rates", lambda _: form, "Run")) is None:
        return
    selected_ids = [validator.category.id for validator in judges if f"judge {validator.category.id}" in answers]
    if not selected_ids:
        raise InputError("No judge was ticked, so nothing ran. Tick at least one.")
    if not answers["seed"].strip().isdecimal():
        raise InputError("The seed is a whole number, such as 0.")
    sampling = Sampling.from_amount(answers["sample"], int(answers["seed"]))
    await run_monitor(app, selected_ids, sampling, answers.get("file", ""))


def _render_judge_label(validator: JudgeValidator) -> Node:
    kind = "code check, free" if validator.version.kind == "check" else "one model call each"
    unvalidated_badge = None if samples.is_validated(validator) else render_badge("not validated")
    return [validator.category.name, h.span(".muted")[f" · {kind} "], unvalidated_badge]


@action
async def run_on_sample(app: App, category_id: str) -> None:
    """Run the judge of `category_id` with the previous sampling, so that its rates are comparable with the others."""
    if previous_sample := get_latest_sample(app):
        measured_ids = list(get_sample_verdicts(app) or {})
        category_ids = samples.select_rerun_categories(
            PageRuntime(app), app.project, previous_sample, measured_ids, category_id
        )
        await run_monitor(app, category_ids, previous_sample.traffic.sampling, previous_sample.file)


async def run_monitor(
    app: App, category_ids: Sequence[str], sampling: Sampling, file: str = "", note: str = ""
) -> bool:
    """Run the judges over the sample, showing `note` with each cost. Return False if the user declines a run."""
    runtime, validators = PageRuntime(app), [await prepare_validator(app, category_id) for category_id in category_ids]
    plan = samples.plan_monitor(runtime, app.project, validators, sampling, file)
    for validator in plan.validators:
        judge_run = await prepare_plan(app, samples.plan_judge_run(runtime, plan, validator))
        if (confirmed := await confirm_judging(app, f"Measure “{validator.category.name}”", judge_run, note)) is None:
            return False
        with track_run(app, confirmed, validator.category.id):
            await samples.execute_judge_run(
                confirmed.runtime, plan, judge_run, confirmed.report_progress, app.host.run_in_worker
            )
    return True
