"""Runs of a project's judge: validation, the search for more failures, and prompt improvement."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from traceloupe.errors import InputError
from traceloupe.judges.flagging import list_unlabelled_ids, sample_ids
from traceloupe.judges.improvement import (
    ImprovementResult,
    build_revision_call,
    count_calls_per_round,
    improve_prompt,
    select_train_labels,
)
from traceloupe.judges.inputs import describe_missing_fields
from traceloupe.judges.judge import Judge
from traceloupe.judges.runs.runner import JudgeRunner, RunInWorker, build_calls
from traceloupe.judges.validation import JudgeValidator, ScoredSplit
from traceloupe.judges.versions import freeze_version
from traceloupe.llm.batch import Progress
from traceloupe.llm.calls import Call
from traceloupe.services.runtime import Runtime

MAX_ESTIMATED_CALLS = 200
"""The cost of a longer run is extrapolated from this many calls."""
MAX_PREVIEWED_CALLS = 20
MAX_COMPARED_MODELS = 10
SUGGESTED_ROUNDS = 3

type OnProgress = Callable[[Progress], object]


@dataclass(frozen=True)
class RunPlan:
    validator: JudgeValidator
    judge: Judge
    conversation_ids: Sequence[str]
    calls: Sequence[Call[Any]]
    """An even sample of the run's calls, for its estimate and preview. Empty when the run costs nothing."""
    split: ScoredSplit | None = None
    """The split that the run scores, if it is a validation."""

    @property
    def held_out_evaluation_number(self) -> int | None:
        """The ordinal of this run among the test split evaluations, or None if it would not count as one."""
        is_new_evaluation = self.split == "test" and self.validator.is_new_held_out_evaluation()
        return self.validator.held_out_evaluation_count + 1 if is_new_evaluation else None


async def plan_run(
    runtime: Runtime, validator: JudgeValidator, judge: Judge, conversation_ids: Sequence[str]
) -> RunPlan:
    """Plan a run of `judge`, from `validator.build_judge()`, that stores verdicts and computes no metrics."""
    if judge.check or not conversation_ids:
        return RunPlan(validator, judge, conversation_ids, ())
    stride = -(-len(conversation_ids) // MAX_ESTIMATED_CALLS)
    calls = await build_calls(validator.project, judge, conversation_ids[::stride])
    async with runtime.open_client() as client:
        is_cached = stride == 1 and not client.estimate(calls).calls
    return RunPlan(validator, judge, conversation_ids, () if is_cached else calls)


async def plan_validation(runtime: Runtime, validator: JudgeValidator, split: ScoredSplit) -> RunPlan:
    return replace(
        await plan_run(runtime, validator, await validator.build_judge(), validator.list_split_ids(split)), split=split
    )


async def plan_model_comparison(runtime: Runtime, validator: JudgeValidator, models: Sequence[str]) -> list[RunPlan]:
    """Plan a dev validation with the judge's own model and with each of `models`. The test split is never read."""
    own_model = validator.version.apply_model(validator.settings).chosen_model
    names = list(dict.fromkeys(filter(None, (own_model, *map(str.strip, models)))))
    if validator.version.kind == "check":
        raise InputError("A code check uses no model, so there are no models to compare.")
    if not 2 <= len(names) <= MAX_COMPARED_MODELS:
        raise InputError(f"Name 1 to {MAX_COMPARED_MODELS - 1} models besides the judge's own, separated by commas.")
    return [await plan_validation(runtime, replace(validator, model=name), "dev") for name in names]


async def plan_search(runtime: Runtime, validator: JudgeValidator, sample_size: int) -> RunPlan:
    """Plan a run over a sample of the conversations that have no label."""
    conversation_ids = sample_ids(list_unlabelled_ids(validator.project)[0], sample_size)
    return await plan_run(runtime, validator, await validator.build_judge(), conversation_ids)


async def execute_run(
    runtime: Runtime, plan: RunPlan, on_progress: OnProgress = lambda _: None, background: RunInWorker | None = None
) -> None:
    """Store each verdict as it arrives and, for a validation, the score at the end."""
    validator = plan.validator
    if not plan.conversation_ids:
        return
    async with runtime.open_client() as client:
        runner = JudgeRunner(validator.project, client, on_progress, background, runtime.is_code_allowed)
        if plan.split:
            await validator.validate(runner, plan.split, runtime.now())
        else:
            freeze_version(validator.project, validator.version)
            await runner.run(plan.judge, plan.conversation_ids)


async def list_flagged_ids(validator: JudgeValidator) -> list[str]:
    """Return the conversations with no label that the judge has flagged."""
    verdicts = validator.read_verdicts(await validator.build_judge(), list_unlabelled_ids(validator.project)[0])
    return [conversation_id for conversation_id, verdict in verdicts.items() if verdict.outcome == "present"]


async def preview_request(runtime: Runtime, validator: JudgeValidator) -> str:
    """Return the redacted request for one dev or train conversation. Held-out conversations are never shown."""
    conversation_ids = [*validator.truth["dev"].present, *validator.truth["train"].present]
    if not conversation_ids:
        raise InputError("There is no conversation to show it with yet. Grade a few in Review.")
    judge = await validator.build_judge()
    for conversation_id in conversation_ids:
        for call in await build_calls(validator.project, judge, [conversation_id]):
            async with runtime.open_client() as client:
                return client.preview(call).text
    raise InputError(describe_missing_fields(judge.references.fields))


@dataclass(frozen=True)
class ImprovementCost:
    """The cost of prompt improvement, as call counts."""

    per_proposal: int
    train: int

    @property
    def suggested_budget(self) -> int:
        return self.train + SUGGESTED_ROUNDS * self.per_proposal


def estimate_improvement(validator: JudgeValidator) -> ImprovementCost:
    return ImprovementCost(count_calls_per_round(validator), len(select_train_labels(validator)))


@dataclass(frozen=True)
class ImprovementPlan:
    validator: JudgeValidator
    max_calls: int
    calls: Sequence[Call[Any]]
    """Typical calls, for the estimate and the preview."""


async def plan_improvement(validator: JudgeValidator, max_calls: int) -> ImprovementPlan:
    judge = await validator.build_judge()
    mistakes = [disagreement for disagreement in validator.disagreements if disagreement.verdict.outcome != "error"]
    scoring_calls = await build_calls(validator.project, judge, validator.list_split_ids("dev")[:MAX_PREVIEWED_CALLS])
    # The current prompt's calls are cached, but those of a proposed prompt will not be.
    uncached_calls = (replace(call, cache=False) for call in scoring_calls)
    return ImprovementPlan(
        validator, max_calls, [await build_revision_call(validator, judge, mistakes, 0), *uncached_calls]
    )


async def execute_improvement(
    runtime: Runtime, plan: ImprovementPlan, on_progress: OnProgress = lambda _: None
) -> ImprovementResult:
    """Save each proposal as a version with its dev score. The current version does not change."""
    async with runtime.open_client() as client:
        runner = JudgeRunner(plan.validator.project, client, on_progress)
        return await improve_prompt(plan.validator, runner, client, plan.max_calls, runtime.now)
