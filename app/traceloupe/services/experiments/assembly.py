"""Builds an `Experiment` from a `RunConfig`, with the LLM clients and the transport that it uses."""

from collections import Counter
from collections.abc import AsyncGenerator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from traceloupe.errors import InputError
from traceloupe.experiments.evaluators.base import Evaluator
from traceloupe.experiments.extraction.trace_join import TelemetryServer, TraceJoin
from traceloupe.experiments.runner import Experiment
from traceloupe.experiments.runs import Metric, Row
from traceloupe.experiments.settings import Endpoint, Prompt
from traceloupe.experiments.targets import FunctionTarget, Target
from traceloupe.experiments.targets.http import HttpTarget
from traceloupe.experiments.targets.prompt import PromptTarget
from traceloupe.experiments.worker_executor import WorkerTask
from traceloupe.judges.runs.executor import JudgeExecutor
from traceloupe.llm.client import LLMClient
from traceloupe.llm.cost import CostTracker
from traceloupe.llm.settings import MAX_CONCURRENCY, ProviderSettings
from traceloupe.services.experiments.config import RunConfig
from traceloupe.services.experiments.evaluators import EvaluatorResolver
from traceloupe.services.runtime import Runtime


@dataclass(frozen=True)
class Assembly:
    experiment: Experiment
    worker_tasks: list[WorkerTask]
    metrics: tuple[Metric, ...]
    """The metrics of the experiment's evaluators and of `worker_tasks`, in the order of the config."""
    client: LLMClient
    judge_client: LLMClient
    uses_client: bool
    """Whether the target or a built-in evaluator calls `client`."""
    uses_judge_client: bool

    def require_model(self) -> None:
        """Raise before the first row reaches the target if a model call could not be sent."""
        for client, is_used in ((self.client, self.uses_client), (self.judge_client, self.uses_judge_client)):
            if is_used:
                client.validate_configuration()


@asynccontextmanager
async def open_assembly(runtime: Runtime, config: RunConfig, rows: Sequence[Row]) -> AsyncGenerator[Assembly]:
    if config.max_concurrency is not None and config.max_concurrency < 1:
        raise InputError(f"max_concurrency is {config.max_concurrency}. Give 1 or more.")
    defaults = {"concurrency": min(config.max_concurrency, MAX_CONCURRENCY)} if config.max_concurrency else {}
    async with AsyncExitStack() as stack:
        client = judge_client = await stack.enter_async_context(
            runtime.open_client(ProviderSettings().replace(**defaults), config.rules)
        )
        if provider := config.judge_provider:
            judge_client = await stack.enter_async_context(
                provider.runtime.open_client(provider.settings.replace(**defaults), config.rules)
            )
            _merge_cost_trackers(config, client, judge_client)
        yield _build_assembly(config, rows, client, judge_client)


def _build_assembly(config: RunConfig, rows: Sequence[Row], client: LLMClient, judge_client: LLMClient) -> Assembly:
    target, traces = _create_target(config, client), _create_trace_join(config, client)
    has_context = bool(traces) or target.has_context(rows) if target else any(row.context for row in rows)
    resolver = EvaluatorResolver(config, client, judge_client)
    resolved = resolver.resolve_all(rows, has_context)
    for name, count in Counter(evaluator.metric.name for evaluator in resolved).items():
        if count > 1:
            raise InputError(f"Two evaluators are called “{name}”. Rename one, or leave it out.")
    evaluators = [evaluator for evaluator in resolved if isinstance(evaluator, Evaluator)]
    model_evaluators = [evaluator for evaluator in evaluators if evaluator.list_calls]
    return Assembly(
        Experiment(target, evaluators, traces, config.max_concurrency or client.settings.concurrency, config.timeout),
        worker_tasks=[evaluator for evaluator in resolved if isinstance(evaluator, WorkerTask)],
        metrics=tuple(evaluator.metric for evaluator in resolved),
        client=client,
        judge_client=judge_client,
        uses_client=isinstance(target, PromptTarget)
        or any(evaluator not in resolver.judges for evaluator in model_evaluators),
        uses_judge_client=any(evaluator in resolver.judges for evaluator in model_evaluators),
    )


def _merge_cost_trackers(config: RunConfig, client: LLMClient, judge_client: LLMClient) -> None:
    """Give both clients one cost tracker, so that the cap applies to the entire run. Different caps stay separate."""
    if client.cost_tracker.max_cost != judge_client.cost_tracker.max_cost:
        return
    models = {spec.judge.model for spec in (*config.judges, *config.evaluators) if isinstance(spec, JudgeExecutor)}
    judge_prices = {model: price for model in models if model and (price := judge_client.settings.price(model))}
    settings = client.settings.replace(prices={**judge_prices, **client.settings.prices})
    client.cost_tracker = judge_client.cost_tracker = CostTracker(settings, client.cost_tracker.max_cost)


def _create_target(config: RunConfig, client: LLMClient) -> Target | None:
    """Refuse credentials that cannot reach the target: the run would test another user than was meant."""
    if config.target is None:
        if config.headers or config.auth or config.traces:
            raise InputError("`headers`, `context` and `traces` belong to a target. Give one, or leave them out.")
        return None
    if isinstance(config.target, Endpoint):
        return HttpTarget(config.target, client.transport, config.headers, config.auth)
    if config.headers:
        raise InputError("Headers are sent only to an address. Leave them out.")
    if not isinstance(config.target, Prompt):
        return FunctionTarget(config.target, config.auth)
    if config.auth:
        raise InputError("A prompt takes no auth context. Leave it out.")
    return PromptTarget(config.target, client, config.redact_all)


def _create_trace_join(config: RunConfig, client: LLMClient) -> TraceJoin | None:
    if config.traces:
        source = TelemetryServer(config.traces, client.transport) if isinstance(config.traces, str) else config.traces
        return TraceJoin(source, config.extractors)
    if config.extractors.overrides:
        raise InputError("Extractors read each row's trace. Say where those are with --traces (in Python, `traces`).")
    return None
