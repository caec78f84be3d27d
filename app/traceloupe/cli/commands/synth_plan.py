"""Builds the plan of `traceloupe synth` from its options."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import click

from traceloupe.cli.output import print_notice
from traceloupe.datasets.examples import Example
from traceloupe.errors import InputError
from traceloupe.formatting import format_count
from traceloupe.privacy.rules import RedactionRules
from traceloupe.services.synthesis.planning import (
    DEFAULT_COUNT,
    SynthesisPlan,
    exclude_written,
    plan_gaps,
    plan_messages,
    plan_questions,
)
from traceloupe.synthesis.chunks import Chunking
from traceloupe.synthesis.dimensions import AGENT_PRESET, Dimension, DimensionSpec, read_spec
from traceloupe.synthesis.documents import is_document, read_chunks
from traceloupe.synthesis.sampling import Strategy, read_combinations
from traceloupe.synthesis.tasks import GenerationConfig
lazy from traceloupe.cli.commands.eval.tables import _format_cells
lazy from traceloupe.cli.inputs import print_report
lazy from traceloupe.exchange.feedback import read_feedback
lazy from traceloupe.experiments.results.serialization import read_results
lazy from traceloupe.experiments.rows import is_results_file
lazy from traceloupe.services.synthesis.failures import find_failure_dimensions
lazy from traceloupe.synthesis.gaps import DEFAULT_EXAMPLES_PER_CELL, find_gaps
lazy from traceloupe.traces.paths import stream_paths


@dataclass(frozen=True)
class SynthOptions:
    """The options specific to `traceloupe synth`."""

    files: tuple[str, ...]
    count: int | None
    strategy: Strategy | None
    each: int | None
    tuples: Path | None
    seed: int
    description: str | None
    propose: bool
    agent_preset: bool
    failures: tuple[Path, ...]
    traces: tuple[str, ...]
    reference_from: str | None
    wrong_answers: bool
    input_key: str
    min_length: int
    chunk_by: Literal["sentence", "paragraph"]
    chunk_size: tuple[int, int]
    overlap: int
    fill_gaps: bool
    scores: Path | None
    evaluator: str | None
    by: tuple[str, ...]
    prompt: bool
    answers: Path | None
    output: Path | None
    save: str | None
    rejects: Path | None
    resume: bool
    preview: bool
    dry_run: bool

    @property
    def is_appending(self) -> bool:
        """Whether the run adds to the examples in `output` or `save`."""
        return self.resume or self.fill_gaps or self.prompt or bool(self.answers or (self.preview and self.output))

    def reject_options(self, reason: str, *names: str) -> None:
        if provided := next((name for name in names if getattr(self, name)), None):
            raise click.UsageError(f"--{provided.replace('_', '-')} {reason}.")


def build_plan(request: SynthOptions, written: Sequence[Example], rules: RedactionRules) -> SynthesisPlan:
    if not request.fill_gaps:
        request.reject_options("needs --fill-gaps", "scores", "by")
    if not request.scores:
        request.reject_options("needs --scores", "evaluator")
    if not request.failures:
        request.reject_options("needs --failures, with their labels", "traces")
    contents = [_read_argument(file) for file in request.files]
    if contents and all(is_document(*file) for file in contents):
        plan = _plan_questions(request, contents)
    elif request.fill_gaps:
        return _plan_gaps(request, _build_spec(request, contents, rules), written)
    else:
        plan = _plan_messages(request, _build_spec(request, contents, rules))
    return exclude_written(plan, written, is_sample=bool(request.count)) if request.is_appending else plan


def _read_argument(file: str) -> tuple[bytes, str]:
    if file.lstrip().startswith("{"):
        return file.encode(), "DIMENSIONS"
    if not Path(file).exists() or Path(file).is_dir():
        raise InputError(f"There is no file {file}. Check the path.")
    return Path(file).read_bytes(), Path(file).name


def _apply_options(config: GenerationConfig, request: SynthOptions) -> GenerationConfig:
    return config.replace(
        with_answers=request.wrong_answers or config.with_answers,
        input_key=request.input_key or config.input_key,
        min_length=request.min_length,
        seed=request.seed,
    )


def _build_spec(request: SynthOptions, contents: Sequence[tuple[bytes, str]], rules: RedactionRules) -> DimensionSpec:
    if len(contents) > 1 or not (contents or request.agent_preset or request.failures):
        raise click.UsageError("Give one JSON file of dimensions, or some PDF, Markdown or text files.")
    spec = read_spec(*contents[0]) if contents else DimensionSpec()
    if request.agent_preset:
        spec = spec.add_dimensions(AGENT_PRESET)
    if request.failures:
        spec = spec.add_dimensions(*_find_failure_dimensions(request, rules))
    return spec.replace(
        description=request.description or spec.description,
        reference_from=request.reference_from or spec.reference_from,
    )


def _find_failure_dimensions(request: SynthOptions, rules: RedactionRules) -> list[Dimension]:
    feedback, rows = [], []
    for path in request.failures:
        if is_results_file(content := path.read_bytes()):
            rows += read_results(content, path.name)[1]
        else:
            feedback.append(read_feedback(content, path.name))
    traces = stream_paths(request.traces, None, print_report) if request.traces else ()
    dimensions = find_failure_dimensions(feedback, traces, rows, rules)
    print_notice(f"From the failures: {', '.join(f'“{dimension.name}”' for dimension in dimensions)}.")
    return dimensions


def _plan_messages(request: SynthOptions, spec: DimensionSpec) -> SynthesisPlan:
    strategy = request.strategy or ("full" if request.each else "balanced")
    if strategy != "balanced" or request.tuples:
        request.reject_options("sizes a balanced sample. With other strategies or --tuples, use --each", "count")
    combinations = read_combinations(request.tuples.read_bytes(), request.tuples.name, spec) if request.tuples else None
    config = _apply_options(GenerationConfig(design=spec), request)
    return plan_messages(config, strategy, request.count or DEFAULT_COUNT, request.each or 1, combinations)


def _plan_questions(request: SynthOptions, contents: Sequence[tuple[bytes, str]]) -> SynthesisPlan:
    dimension_options = "strategy", "each", "tuples", "agent_preset", "failures", "reference_from", "fill_gaps"
    request.reject_options("works on dimensions, not on documents", *dimension_options)
    low, high = request.chunk_size
    chunking = Chunking(by=request.chunk_by, min_length=low, max_length=high, overlap=request.overlap)
    config = _apply_options(GenerationConfig(design=DimensionSpec(description=request.description or "")), request)
    return plan_questions(config, read_chunks(contents, chunking, request.count, print_notice))


def _plan_gaps(request: SynthOptions, spec: DimensionSpec, written: Sequence[Example]) -> SynthesisPlan:
    request.reject_options("does not go with --fill-gaps, which --each sizes", "count", "strategy", "tuples")
    if not written:
        raise InputError("--fill-gaps adds to the examples in --output or --save, and there are none. Check the name.")
    results = read_results(request.scores.read_bytes(), request.scores.name) if request.scores else None
    count_per_cell = request.each or DEFAULT_EXAMPLES_PER_CELL
    gaps = find_gaps(written, spec, results, by=request.by, evaluator=request.evaluator)
    lines = [[", ".join(gaps.cells[0].values), "Has", gaps.metric.name if gaps.metric else "", "To add"]]
    for cell in gaps.cells:
        score = cell.score.format(cell.score.mean.value) if cell.score and cell.score.mean else ""
        missing_text = f"{cell.count_missing(count_per_cell, count_per_cell):,}" if cell.is_possible else "ruled out"
        lines.append(
            [cell.title, format_count(cell.count, "example"), score + " failing" * cell.is_failing, missing_text]
        )
    click.echo("\n".join(_format_cells(lines)), err=True)
    return plan_gaps(_apply_options(gaps.config, request), gaps.cells, count_per_cell, count_per_cell)
