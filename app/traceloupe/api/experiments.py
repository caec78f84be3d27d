"""Experiments: run a target on a dataset, score its outputs, and compare two runs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from os import fspath
from pathlib import Path
from typing import Any

from traceloupe.api.common import File, attach_partial_result, loaded_paths, log_notice, read_file, write_file
from traceloupe.datasets.examples import Dataset
from traceloupe.errors import InputError
from traceloupe.experiments import rows as planning
from traceloupe.experiments.extraction.extractors import Extractors, Selector
from traceloupe.experiments.results import comparison
from traceloupe.experiments.results.serialization import read_results
from traceloupe.experiments.results.summary import Summary, group_by_field, require_field, summarize_run
from traceloupe.experiments.runs import Row, Run
from traceloupe.experiments.settings import DEFAULT_TIMEOUT, Endpoint, Prompt
from traceloupe.formatting import format_count
from traceloupe.judges.checks import Check
from traceloupe.llm.batch import Progress
from traceloupe.native import plugins
from traceloupe.native.event_loop import run_sync
from traceloupe.native.experiments import CheckpointRunStore
from traceloupe.native.files import validate_outputs
from traceloupe.native.judges import BoundJudge, select_shared_provider
from traceloupe.native.options import ProviderOptions
from traceloupe.native.runtime import create_runtime
from traceloupe.native.trace_directory import open_trace_source
from traceloupe.privacy.rules import RedactionRules
from traceloupe.services.experiments.config import JudgeProvider, RunConfig
from traceloupe.services.experiments.exports import export_results
from traceloupe.services.experiments.runs import execute_run, plan_run
from traceloupe.traces.conversation import Conversation

type AnyTarget = Callable[..., Any] | str | Endpoint | Prompt
type AnyEvaluator = str | Callable[..., Any] | Check | BoundJudge


@dataclass(frozen=True)
class Results:
    """A run and its rows, with their original text."""

    run: Run
    rows: list[Row] = field(repr=False)
    rules: RedactionRules = field(default_factory=RedactionRules, repr=False)

    @property
    def summary(self) -> dict[str, Summary]:
        """By evaluator: the mean with its interval, and counts of passes, fails and errors."""
        return {summary.metric.name: summary for summary in summarize_run(self.run, self.rows)}

    def by(self, field: str) -> dict[str, Results]:
        """The results for each value of a metadata field."""
        require_field(self.rows, field)
        return {value: Results(self.run, rows, self.rules) for value, rows in group_by_field(self.rows, field).items()}

    def save(self, file: File, *, whole: bool = False) -> None:
        """In Genkit's shape, which the page and `traceloupe eval compare` open. Redacted unless `whole` is set."""
        rules = RedactionRules(enabled=False) if whole else self.rules
        validate_outputs([file], loaded_paths)
        write_file(file, export_results(self.run, self.rows, rules).to_json())


def evaluate(
    data: Dataset | Sequence[Row],
    target: AnyTarget | None = None,
    *,
    evaluators: Iterable[AnyEvaluator] | AnyEvaluator = (),
    name: str = "",
    label: str = "",
    split: str | None = None,
    repetitions: int = 1,
    max_concurrency: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    headers: Mapping[str, str] | None = None,
    context: Mapping[str, Any] | None = None,
    traces: File | None = None,
    extractors: Mapping[str, Any] | None = None,
    output: File | None = None,
    resume: Results | bool | None = None,
    on_progress: Callable[[Progress], object] = lambda progress: None,
    provider: ProviderOptions | None = None,
    rules: RedactionRules | None = None,
) -> Results:
    """Run `target` on a dataset and score it. With no target, score the outputs that `data` already has.

    A target is a function of the input, a Genkit flow's URL, an `Endpoint` or a `Prompt`. An evaluator is a built-in or
    installed one's name, a function, a `Check` or a judge. `headers` and `context` (auth) go to the target and are
    never saved. `traces`, a directory or a telemetry server's URL, joins each row to its trace for `extractors`.
    `resume` takes earlier results, such as the `partial` of the exception that stopped a run, and does the rest.
    `output` is a results file. Rows are checkpointed as they finish, and `resume=True` continues from there.
    """
    specs = [evaluators] if isinstance(evaluators, str | Check) or callable(evaluators) else list(evaluators)
    judges = [spec for spec in specs if isinstance(spec, BoundJudge)]
    provider_judge = select_shared_provider(judges) if judges else None
    validate_outputs([output], [traces, *loaded_paths])
    store = CheckpointRunStore(Path(output)) if output else None
    config = RunConfig(
        dataset=data if isinstance(data, Dataset) else Dataset(name="traces"),
        rows=None if isinstance(data, Dataset) else _validate_rows(data, target is not None),
        split=split,
        repetitions=repetitions,
        target=Endpoint(url=target) if isinstance(target, str) else target,
        headers=headers or {},
        auth=context or {},
        traces=open_trace_source(fspath(traces or "")),
        extractors=Extractors.from_json(dict(extractors or {})),
        evaluators=[spec.assessor if isinstance(spec, BoundJudge) else spec for spec in specs],
        judge_provider=JudgeProvider(create_runtime(provider_judge.provider), provider_judge.settings)
        if provider_judge
        else None,
        plugins=plugins,
        name=name,
        label=label,
        max_concurrency=max_concurrency,
        timeout=timeout,
        rules=rules,
        redact_all=bool(rules and rules.enabled),
        resume=_load_previous_run(resume, store),
    )
    runtime = create_runtime(provider)
    plan = run_sync(plan_run(runtime, config))
    for warning in plan.warnings:
        log_notice(warning)
    results = Results(plan.run, plan.rows, rules or RedactionRules())
    with attach_partial_result(lambda: results):
        run_sync(execute_run(runtime, plan, store=store, open_progress=lambda _: nullcontext(on_progress)))
        if output and store:
            results.save(output)
            store.delete()
    if count := sum(row.request_redacted for row in plan.rows):
        log_notice(
            f"The model received placeholders for personal data in {format_count(count, 'row')} (`request_redacted`)."
        )
    if count := sum(row.has_error for row in plan.rows):
        log_notice(f"{count:,} of {len(plan.rows):,} rows have an error: see `row.error` and `row.scores`.")
    return results


def extract(
    conversations: Iterable[Conversation],
    *,
    input: Selector | None = None,
    output: Selector | None = None,
    context: Selector | None = None,
) -> list[Row]:
    """Traces as rows for `evaluate`. Override a field with a step's name, `{"inputOf": ...}`, `{"outputOf": ...}`,
    `{"jmespath": ...}` or a function of the trace.
    """
    selectors = {"input": input, "output": output, "context": context}
    extractors = Extractors.from_json({name: selector for name, selector in selectors.items() if selector is not None})
    return run_sync(extractors.extract_rows(conversations))


def load_results(file: File) -> Results:
    """What `Results.save` or `traceloupe eval --output` wrote."""
    return Results(*read_results(*read_file(file)))


def compare(baseline: Results, candidate: Results) -> comparison.Comparison:
    """Example by example. Each of `.changes` has a `verdict`: better, worse, noise or same."""
    return comparison.compare_runs(baseline.run, baseline.rows, candidate.run, candidate.rows)


def _validate_rows(rows: Sequence[Row], has_target: bool) -> list[Row]:
    if has_target or not rows or not all(isinstance(row, Row) for row in rows):
        raise InputError("Give a dataset, from `load_dataset` or `make_dataset`; or, with no target, `extract`'s rows.")
    return planning.reset_scores(rows)


def _load_previous_run(resume: Results | bool | None, store: CheckpointRunStore | None) -> tuple[Run, list[Row]] | None:
    if isinstance(resume, Results):
        return resume.run, resume.rows
    if resume and not store:
        raise InputError("`resume=True` continues the run that was writing to `output`. Give `output` too.")
    return store.load_previous_run() if resume and store else None
