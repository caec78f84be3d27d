"""Monitor runs over a sample of the traces in a project."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from traceloupe.errors import InputError
from traceloupe.judges.runs.runner import RunInWorker
from traceloupe.judges.validation import JudgeValidator
from traceloupe.monitoring.periods import Period
from traceloupe.monitoring.project_monitor import LATEST_SAMPLE_KEY, SAMPLES, Sample, SampleVerdicts, draw_sample
from traceloupe.monitoring.report import MonitorReport
from traceloupe.monitoring.sampling import Sampling
from traceloupe.project.project import Project
from traceloupe.services.judging.runs import OnProgress, RunPlan, execute_run, plan_run
from traceloupe.services.runtime import Runtime

SUGGESTED_SAMPLE_SIZE = 500
"""Estimates a flagged share to within about four percentage points."""


def is_validated(validator: JudgeValidator) -> bool:
    imported = validator.version.imported
    score = validator.get_metrics("test") or (imported.held_out if imported else None)
    return bool(score and score.has_verdicts)


def suggest_judges(validators: Sequence[JudgeValidator], measured_ids: Collection[str]) -> Sequence[JudgeValidator]:
    """Return the judges that are measured already, validated or free, or all of them if none is."""
    return [
        validator
        for validator in validators
        if validator.category.id in measured_ids or is_validated(validator) or validator.version.kind == "check"
    ] or validators


def suggest_sampling(validators: Iterable[JudgeValidator], population_size: int, previous: Sample | None) -> Sampling:
    if previous:
        return previous.traffic.sampling
    is_paid = any(validator.version.kind == "model" for validator in validators)
    return Sampling.from_amount(
        SUGGESTED_SAMPLE_SIZE if is_paid and population_size > SUGGESTED_SAMPLE_SIZE else None, 0
    )


@dataclass(frozen=True)
class MonitorPlan:
    sample: Sample
    validators: Sequence[JudgeValidator]
    """Code checks first, since they need no confirmation."""


def plan_monitor(
    runtime: Runtime, project: Project, validators: Iterable[JudgeValidator], sampling: Sampling, file: str = ""
) -> MonitorPlan:
    """Draw the sample from the conversations of `file`, or of every file."""
    sample = draw_sample(project, sampling, runtime.now(), file)
    if not sample.ids:
        raise InputError(
            "The sample is empty. Ask for a larger one."
            if sample.traffic.readable
            else "None of these traces has captured text, so there is nothing to judge. Load others."
        )
    return MonitorPlan(sample, sorted(validators, key=lambda validator: validator.version.kind != "check"))


def select_rerun_categories(
    runtime: Runtime, project: Project, previous: Sample, measured_ids: Sequence[str], category_id: str
) -> list[str]:
    """Return `category_id`, plus `measured_ids` if it is empty or if `previous` would now be drawn differently."""
    has_changed = draw_sample(project, previous.traffic.sampling, runtime.now(), previous.file).ids != previous.ids
    other_ids = measured_ids if has_changed or not category_id else []
    return list(dict.fromkeys(filter(None, [category_id, *other_ids])))


async def plan_judge_run(runtime: Runtime, plan: MonitorPlan, validator: JudgeValidator) -> RunPlan:
    """Plan one judge's run over the sampled conversations that have no verdict from it, or an error."""
    judge = await validator.build_judge()
    stored = validator.read_verdicts(judge, plan.sample.ids, include_unattributed=False)
    pending_ids = [
        conversation_id
        for conversation_id in plan.sample.ids
        if conversation_id not in stored or stored[conversation_id].outcome == "error"
    ]
    return await plan_run(runtime, validator, judge, pending_ids)


async def execute_judge_run(
    runtime: Runtime,
    plan: MonitorPlan,
    run: RunPlan,
    on_progress: OnProgress = lambda _: None,
    background: RunInWorker | None = None,
) -> None:
    await execute_run(runtime, run, on_progress, background)
    # Saved last, so that a declined or cancelled run leaves the previous sample and its rates in place.
    run.validator.project[SAMPLES].put(LATEST_SAMPLE_KEY, plan.sample)


async def load_sample_verdicts(validators: Iterable[JudgeValidator], sample: Sample) -> dict[str, SampleVerdicts]:
    """Return, by category id, the verdicts of each judge that has covered the whole sample."""
    runnable = [
        validator for validator in validators if validator.version.kind == "check" or validator.version.prompt.strip()
    ]
    verdict_sets = [await SampleVerdicts.from_validator(validator, sample) for validator in runnable]
    return {verdict_set.category.id: verdict_set for verdict_set in verdict_sets if verdict_set.is_complete}


async def build_report(
    verdict_sets: Sequence[SampleVerdicts],
    fields: Sequence[str],
    period: Period | None,
    on_progress: Callable[[int, int], Awaitable[object]],
) -> MonitorReport:
    """Return the report for `verdict_sets`, which share one sample, redacted by the project's rules."""
    categories = tuple(verdict_set.compute_rates(fields, period) for verdict_set in verdict_sets)
    rules = verdict_sets[0].project.redaction
    for index, verdict_set in enumerate(verdict_sets):
        # Every judge has the same sample, so its fields are read once.
        rules = await verdict_set.build_redaction_rules(() if index else fields, rules)
        await on_progress(index, len(verdict_sets))
    return MonitorReport(traffic=verdict_sets[0].sample.traffic, categories=categories).hidden(rules)
