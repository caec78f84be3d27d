"""The description of an experiment that an entry point passes to `plan_run`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from traceloupe.datasets.examples import Dataset
from traceloupe.experiments.evaluators.base import Evaluator
from traceloupe.experiments.extraction.extractors import Extractors
from traceloupe.experiments.extraction.trace_join import TraceSource
from traceloupe.experiments.runs import Row, Run
from traceloupe.experiments.settings import DEFAULT_TIMEOUT, Endpoint, Prompt
from traceloupe.experiments.worker_executor import WorkerTask
from traceloupe.judges.checks import Check
from traceloupe.judges.runs.executor import JudgeExecutor
from traceloupe.llm.settings import ProviderSettings
from traceloupe.privacy.rules import RedactionRules
from traceloupe.services.runtime import Runtime

type TargetSpec = Endpoint | Prompt | Callable[..., Any]
type EvaluatorSpec = str | Callable[..., Any] | Check | JudgeExecutor | Evaluator | WorkerTask
"""A string is an evaluator's name or a code reference. A `WorkerTask` runs in the page's worker."""


class PluginLoader(Protocol):
    """Imports the user's Python. `native.plugins` implements it; the page has none."""

    def is_code_reference(self, text: str) -> bool: ...

    def load_evaluators(self, reference: str) -> list[Evaluator]: ...

    def load_installed_evaluators(self, predicate: Callable[[str], bool] = ..., /) -> list[Evaluator]: ...


class JudgeProvider(NamedTuple):
    """The provider that judges call. It never supplies the model of the target or of a built-in evaluator."""

    runtime: Runtime
    settings: ProviderSettings


@dataclass(frozen=True, kw_only=True)
class RunConfig:
    dataset: Dataset
    rows: Sequence[Row] | None = None
    """Used in place of the dataset's examples: extracted traces, or the rows of an earlier run."""
    split: str | None = None
    repetitions: int = 1

    target: TargetSpec | None = None
    """None scores the outputs that the rows already have."""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    auth: Mapping[str, Any] = field(default_factory=dict, repr=False)
    traces: TraceSource | str | None = None
    """A string is the URL of a telemetry server."""
    extractors: Extractors = field(default_factory=Extractors)

    evaluators: Sequence[EvaluatorSpec] = ()
    add_default_evaluators: bool = False
    """Also run the built-in evaluators that apply to the rows, and all installed ones."""
    judges: Sequence[JudgeExecutor] = ()
    """All of them run, unless `evaluators` names some."""
    checks: Sequence[Evaluator] = ()
    judge_provider: JudgeProvider | None = None
    plugins: PluginLoader | None = None

    name: str = ""
    label: str = ""
    max_concurrency: int | None = None
    """Rows in flight. It and the provider's concurrency each default to the other."""
    timeout: float = DEFAULT_TIMEOUT
    rules: RedactionRules | None = None
    redact_all: bool = False
    """Also redact a prompt target's templates and generated examples."""
    resume: tuple[Run, Sequence[Row]] | None = None
