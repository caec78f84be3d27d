"""The evaluators that a project offers, by the keys that `RunSettings` stores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.datasets.examples import compute_content_id
from traceloupe.errors import InputError
from traceloupe.experiments.evaluators import catalog
from traceloupe.experiments.evaluators.base import REGEX, build_check_evaluator
from traceloupe.experiments.runs import Metric
from traceloupe.experiments.settings import CHECKS
from traceloupe.experiments.user_code import USER_CODE, UserCode
from traceloupe.experiments.worker_executor import WorkerTask
from traceloupe.judges.drafting import build_judge, draft_judge
from traceloupe.judges.runs.executor import JudgeExecutor
from traceloupe.judges.splits import assign_splits_async
from traceloupe.judges.versions import add_version, get_current_version
from traceloupe.llm.settings import ProviderSettings
from traceloupe.project.project import Project
from traceloupe.services.experiments.config import EvaluatorSpec

EvaluatorGroup = Literal["built-in", "judge", "check", "python"]


@dataclass(frozen=True)
class EvaluatorChoice:
    key: str
    group: EvaluatorGroup
    metric: Metric
    calls_model: bool = False
    source: str = ""
    """The id of its category or program."""


def list_choices(project: Project) -> Iterator[EvaluatorChoice]:
    """Every category has a judge: one without a saved version is drafted when a run uses it."""
    for metric in catalog.BUILT_IN_METRICS:
        yield EvaluatorChoice(metric.name, "built-in", metric, calls_model=metric.name not in ("regex", "deep_equal"))
    for category in project[CATEGORIES].values():
        version = get_current_version(project, category.id)
        metric = Metric(name=category.name, description="Passes when its judge does not find this failure.")
        yield EvaluatorChoice(
            f"judge:{category.id}", "judge", metric, not version or version.kind == "model", category.id
        )
    for name, saved in project[CHECKS].items():
        yield EvaluatorChoice(
            f"check:{name}", "check", Metric(name=name, description=f"Passes when {saved.check.describe()}.")
        )
    for key, program in project[USER_CODE].items():
        for name, description in list_valid_functions(program).items() if program.role == "evaluator" else ():
            metric = Metric(name=name, description=description, version=program.digest[:12])
            yield EvaluatorChoice(f"python:{key}:{name}", "python", metric, source=key)


def list_valid_functions(program: UserCode) -> dict[str, str]:
    try:
        return program.list_functions()
    except InputError:  # A program from a damaged backup. Opening it reports the cause.
        return {}


async def resolve_choices(project: Project, keys: Sequence[str], settings: ProviderSettings) -> list[EvaluatorSpec]:
    """Resolve `keys` to evaluator specs. One that might not terminate becomes a `WorkerTask`."""
    choices = {choice.key: choice for choice in list_choices(project)}
    if not choices.keys() >= set(keys):
        raise InputError("One of this run's evaluators has since been deleted. Start a new run instead.")
    return [await _resolve_choice(project, choices[key], settings) for key in keys]


async def _resolve_choice(project: Project, choice: EvaluatorChoice, settings: ProviderSettings) -> EvaluatorSpec:
    name = choice.metric.name
    if choice.group == "python":
        return WorkerTask(metric=choice.metric, program=project[USER_CODE][choice.source])
    if choice.group == "check":
        check = project[CHECKS][name].check
        metric = choice.metric.replace(version=compute_content_id(check.model_dump()))
        return WorkerTask(metric=metric, check=check) if check.may_run_long else build_check_evaluator(name, check)
    if choice.group == "judge":
        category = project[CATEGORIES][choice.source]
        if not (version := get_current_version(project, category.id)):
            await assign_splits_async(project)
            version = add_version(project, await draft_judge(project, category))
        judge = await build_judge(project, category, version, settings)
        if judge.check and judge.check.may_run_long:
            return WorkerTask(metric=catalog.build_judge_metric(judge), judge=judge, rules=project.redaction)
        return JudgeExecutor(judge, project.redaction)
    return WorkerTask(metric=REGEX.metric) if name == "regex" else name
