"""Resolves a `RunConfig`'s evaluator specs to evaluators."""

from collections.abc import Sequence

from traceloupe.experiments.evaluators import catalog
from traceloupe.experiments.evaluators.base import Evaluator, build_check_evaluator, build_function_evaluator
from traceloupe.experiments.runs import Row
from traceloupe.experiments.worker_executor import WorkerTask
from traceloupe.judges.checks import Check
from traceloupe.judges.runs.executor import JudgeExecutor
from traceloupe.llm.client import LLMClient
from traceloupe.services.experiments.config import RunConfig


class EvaluatorResolver:
    """Judges call `judge_client`. Built-in evaluators call `client`."""

    def __init__(self, config: RunConfig, client: LLMClient, judge_client: LLMClient) -> None:
        self._config, self._client, self._judge_client = config, client, judge_client
        self._file_judges = [catalog.build_judge_evaluator(executor, judge_client) for executor in config.judges]
        self.judges = list(self._file_judges)
        """The evaluators created so far that call `judge_client`."""

    def resolve_all(self, rows: Sequence[Row], has_context: bool) -> list[Evaluator | WorkerTask]:
        config = self._config
        resolved: list[Evaluator | WorkerTask] = []
        if config.add_default_evaluators:
            has_model = not self._client.get_configuration_error() and bool(self._client.settings.chosen_model)
            names = catalog.list_applicable_evaluators(rows, has_context, has_model, self._client.can_embed)
            resolved += [catalog.get_evaluator(name, self._client) for name in names]
        for spec in config.evaluators:
            if isinstance(spec, str):
                resolved += self._resolve_name(spec)
            elif isinstance(spec, JudgeExecutor):
                self.judges.append(judge := catalog.build_judge_evaluator(spec, self._judge_client))
                resolved.append(judge)
            elif isinstance(spec, Check):
                resolved.append(build_check_evaluator(spec.kind, spec))
            else:
                resolved.append(spec if isinstance(spec, Evaluator | WorkerTask) else build_function_evaluator(spec))
        if not any(judge in resolved for judge in self._file_judges):
            resolved += self._file_judges
        resolved += [check for check in config.checks if check not in resolved]
        if config.add_default_evaluators and config.plugins:
            resolved += config.plugins.load_installed_evaluators()
        return resolved

    def _resolve_name(self, name: str) -> list[Evaluator]:
        plugins, normalized_name = self._config.plugins, catalog.normalize_evaluator_name(name)
        if plugins and plugins.is_code_reference(name):
            return plugins.load_evaluators(name)
        candidates = [*self._file_judges, *self._config.checks]
        if plugins and normalized_name not in {metric.name for metric in catalog.BUILT_IN_METRICS}:
            candidates += plugins.load_installed_evaluators(
                lambda installed: catalog.normalize_evaluator_name(installed) == normalized_name
            )
        return [catalog.get_evaluator(name, self._client, candidates)]
