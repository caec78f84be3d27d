"""Synthetic test data, from dimensions or from documents."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from traceloupe.api.common import File, attach_partial_result, log, log_notice, read_file
from traceloupe.api.experiments import Results
from traceloupe.datasets.examples import Dataset
from traceloupe.errors import InputError
from traceloupe.llm.cost import UsageTotals
from traceloupe.native.event_loop import run_sync
from traceloupe.native.options import ProviderOptions
from traceloupe.native.runtime import create_runtime
from traceloupe.privacy.rules import RedactionRules
from traceloupe.services.synthesis import planning
from traceloupe.services.synthesis.execution import (
    create_generator,
    estimate_synthesis,
    execute_synthesis,
    propose_spec,
)
from traceloupe.services.synthesis.planning import SynthesisPlan
from traceloupe.synthesis.chunks import Chunking
from traceloupe.synthesis.coverage import Cell
from traceloupe.synthesis.dimensions import AGENT_PRESET, Combination, DimensionSpec, parse_spec, read_spec
from traceloupe.synthesis.documents import read_chunks
from traceloupe.synthesis.gaps import DEFAULT_EXAMPLES_PER_CELL, find_gaps
from traceloupe.synthesis.generator import describe_failure
from traceloupe.synthesis.quality import MIN_LENGTH
from traceloupe.synthesis.sampling import Strategy, validate_combinations
from traceloupe.synthesis.tasks import Attempt, GenerationConfig
from traceloupe.traces.conversation import Conversation
lazy from traceloupe.exchange.feedback import read_feedback
lazy from traceloupe.services.synthesis.failures import find_failure_dimensions

type Dimensions = Mapping[str, Any] | File


class Synthesis:
    """A synthesis plan and the examples generated so far, which are kept if `write` is interrupted."""

    def __init__(
        self,
        plan: SynthesisPlan,
        rules: RedactionRules | None = None,
        start: Dataset | None = None,
        coverage: Sequence[Cell] = (),
    ) -> None:
        self._start, self._rules = start or Dataset(name="synthetic"), rules or RedactionRules()
        self._generator = create_generator(plan, self._start.examples)
        self.coverage = coverage
        """From `plan_gaps`: each cell's `values`, `count`, `score` and `is_failing`."""

    @property
    def dataset(self) -> Dataset:
        return self._start.replace(version=0, examples=(*self._start.examples, *self._generator.examples))

    @property
    def remaining(self) -> list[Combination]:
        """The combinations or document locations that have no example yet."""
        return [task.metadata for task in self._generator.pending_tasks]

    @property
    def rejects(self) -> list[Attempt]:
        """The rejected attempts, each with its `message`, and the reason as `fault`."""
        return [attempt for task in self._generator.tasks.values() for attempt in task.attempts if attempt.fault]

    @property
    def measure(self) -> str:
        """A description of the near-duplicate detection method."""
        return self._generator.measure

    def estimate(self, provider: ProviderOptions | None = None) -> UsageTotals:
        """Return the calls, tokens and cost of the remaining examples, without retries."""
        return run_sync(estimate_synthesis(create_runtime(provider), self._generator, self._rules))

    def write(self, limit: int | None = None, provider: ProviderOptions | None = None) -> Dataset:
        """Generate the remaining examples, or only the first `limit` for a preview."""
        with attach_partial_result(lambda: self):
            run_sync(execute_synthesis(create_runtime(provider), self._generator, self._rules, limit))
        log.info("Near-duplicates were found by %s.", self.measure)
        if failed_tasks := self._generator.report.failed_tasks:
            task = failed_tasks[0]
            log_notice(f"Shortfall: {len(failed_tasks):,} missing, such as {task.title}: {describe_failure(task)}")
        return self.dataset

    def prompt(self) -> str:
        """Return a prompt for the next few tasks, to copy into any chat. No API key is needed."""
        return self._generator.build_manual_prompt(self._rules)

    def paste(self, answer: str) -> Dataset:
        """Validate and add the chat's `answer` to `prompt()`."""
        self._generator.add_manual_reply(answer, self._rules)
        return self.dataset

    def restore(self, reject: Attempt) -> None:
        """Accept `reject`, which must be one of `rejects`."""
        for task in self._generator.tasks.values():
            if reject in task.attempts:
                self._generator.tasks[task.number] = task.replace_fault(task.attempts.index(reject), None)
                return
        raise InputError("`reject` is not one of this run's rejects. Take one from `rejects`.")


def plan_messages(
    dimensions: Dimensions,
    count: int = 50,
    *,
    description: str = "",
    agent_preset: bool = False,
    strategy: Strategy = "balanced",
    combinations: Iterable[Mapping[str, Any]] | None = None,
    each: int = 1,
    seed: int = 0,
    wrong_answers: bool = False,
    input_key: str = "",
    min_length: int = MIN_LENGTH,
    rules: RedactionRules | None = None,
) -> Synthesis:
    """Plan user messages that vary along `dimensions`: `{"mood": ["calm", "angry"]}` or a file of that.

    `count` sizes a balanced sample. With "full", "pairwise" or your own `combinations`, `each` is the number per
    combination.
    """
    spec = DimensionSpec() if agent_preset and not dimensions else _load_spec(dimensions)
    spec = spec.add_dimensions(*[AGENT_PRESET] * agent_preset).replace(description=description or spec.description)
    validated = None if combinations is None else validate_combinations(map(dict, combinations), "`combinations`", spec)
    config = GenerationConfig(
        design=spec, with_answers=wrong_answers, input_key=input_key, min_length=min_length, seed=seed
    )
    return Synthesis(planning.plan_messages(config, strategy, count, each, validated), rules)


def plan_questions(
    *documents: File,
    count: int | None = None,
    description: str = "",
    chunking: Chunking | None = None,
    wrong_answers: bool = False,
    input_key: str = "",
    min_length: int = MIN_LENGTH,
    rules: RedactionRules | None = None,
) -> Synthesis:
    """Plan one question with its answer for each chunk of the PDF, Markdown or text `documents`, or for `count` of the
    chunks.
    """
    chunks = read_chunks(map(read_file, documents), chunking or Chunking(), count, log_notice)
    spec = DimensionSpec(description=description)
    config = GenerationConfig(design=spec, with_answers=wrong_answers, input_key=input_key, min_length=min_length)
    return Synthesis(planning.plan_questions(config, chunks), rules)


def plan_gaps(
    dataset: Dataset,
    dimensions: Dimensions,
    results: Results | None = None,
    *,
    by: str | Sequence[str] = (),
    evaluator: str | None = None,
    each: int = DEFAULT_EXAMPLES_PER_CELL,
    rules: RedactionRules | None = None,
) -> Synthesis:
    """Plan messages for a generated `dataset`: up to `each` in every cell, and `each` more where `results` fail."""
    scores, by = (results.run, results.rows) if results else None, [by] if isinstance(by, str) else by
    gaps = find_gaps(dataset.examples, _load_spec(dimensions), scores, by=by, evaluator=evaluator)
    return Synthesis(planning.plan_gaps(gaps.config, gaps.cells, each, each), rules, dataset, gaps.cells)


def synthesize(
    dimensions: Dimensions, count: int = 50, *, provider: ProviderOptions | None = None, **options: Any
) -> Dataset:
    """Call `plan_messages` with `options`, then `write`."""
    return plan_messages(dimensions, count, **options).write(provider=provider)


def synthesize_questions(*documents: File, provider: ProviderOptions | None = None, **options: Any) -> Dataset:
    """Call `plan_questions` with `options`, then `write`."""
    return plan_questions(*documents, **options).write(provider=provider)


def propose_dimensions(
    description: str, *, provider: ProviderOptions | None = None, rules: RedactionRules | None = None
) -> dict[str, Any]:
    """Return the dimensions that a model proposes for the product in `description`."""
    return run_sync(propose_spec(create_runtime(provider), description, rules)).to_dict()


def failure_dimensions(
    feedback: File | None = None,
    conversations: Iterable[Conversation] = (),
    results: Results | None = None,
    *,
    rules: RedactionRules | None = None,
) -> dict[str, Any]:
    """Return dimensions from the categories in `feedback`, and the slices that fail most in `conversations` or
    `results`.
    """
    feedback_files = [read_feedback(*read_file(feedback))] if feedback else []
    dimensions = find_failure_dimensions(
        feedback_files, conversations, results.rows if results else (), rules or RedactionRules()
    )
    return DimensionSpec().add_dimensions(*dimensions).to_dict()


def _load_spec(dimensions: Dimensions) -> DimensionSpec:
    return parse_spec(dict(dimensions)) if isinstance(dimensions, Mapping) else read_spec(*read_file(dimensions))
