"""Example counts and scores per combination of dimension values, and the combinations that fill the gaps."""

import random
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from traceloupe.datasets.examples import Example, to_text
from traceloupe.experiments.results.summary import Summary, summarize_metric
from traceloupe.experiments.runs import Metric, Row
from traceloupe.synthesis.dimensions import Combination, Dimension, DimensionSpec, Value
from traceloupe.synthesis.prompts import extract_product_description
from traceloupe.synthesis.sampling import CombinationSpace, require_within_limit
from traceloupe.synthesis.tasks import ANSWER_KEY, GenerationConfig

MAX_AXIS_VALUES = 40


@dataclass(frozen=True)
class Cell:
    values: Combination
    count: int
    is_possible: bool
    score: Summary | None = None
    failure_rate: float = 0
    is_failing: bool = False
    """Whether the failure rate exceeds the run's overall rate, or is at least 0.5."""
    unevaluated_count: int = 0
    """The number of examples that the run did not include, such as those added since."""

    @property
    def title(self) -> str:
        return ", ".join(map(to_text, self.values.values()))

    def count_missing(self, minimum_count: int, extra_count: int) -> int:
        """Return the number of examples to add: enough for `minimum_count`, or `extra_count` if the cell is failing."""
        extra = extra_count - self.unevaluated_count if self.is_failing else 0
        return max(minimum_count - self.count, extra, 0) if self.is_possible else 0


def infer_config(examples: Sequence[Example]) -> GenerationConfig:
    """Infer the config from the generated `examples`, for a dataset with no stored config."""
    generated = [example for example in examples if example.generated and not example.context]
    if not generated:
        return GenerationConfig()
    first, all_metadata = generated[0], [example.metadata for example in generated]
    dimensions = []
    # A later run may have other dimensions, so each run's keys count. A key that was added by hand is in no prompt.
    names = (
        name for example in generated for name in example.metadata if example is first or _is_in_prompt(name, example)
    )
    for name in dict.fromkeys(names):
        present = [metadata[name] for metadata in all_metadata if name in metadata]
        if name not in (ANSWER_KEY, "mistake") and all(isinstance(value, Value) for value in present):
            values = {to_text(value): value for value in present}
            if len(values) <= MAX_AXIS_VALUES:
                dimensions.append(Dimension(name=name, values=tuple(values.values())))
    expected = (
        dimension.name
        for dimension in dimensions
        if all(
            example.reference == example.metadata[dimension.name]
            for example in generated
            if dimension.name in example.metadata
        )
    )
    spec = DimensionSpec(
        description=extract_product_description(first.generated.prompt if first.generated else ""),
        dimensions=tuple(dimensions),
        reference_from=next(expected, None),
    )
    key = next(iter(first.input), "") if isinstance(first.input, dict) else ""
    return GenerationConfig(design=spec, input_key=key, with_answers=ANSWER_KEY in first.metadata)


def _is_in_prompt(name: str, example: Example) -> bool:
    return example.generated is not None and f"{name}: " in example.generated.prompt


def build_cells(
    spec: DimensionSpec,
    axes: Sequence[Dimension],
    metadata: Iterable[Mapping[str, Any]],
    rows: Sequence[Row] = (),
    metric: Metric | None = None,
) -> list[Cell]:
    """Return one cell per combination of the `axes` values, in row-major order. `metadata` has one item per example."""

    def get_cell_key(values: Mapping[str, Any]) -> tuple[str, ...]:
        return tuple(to_text(values.get(axis.name)) for axis in axes)

    counts: defaultdict[tuple[str, ...], int] = defaultdict(int)
    for example_metadata in metadata:
        counts[get_cell_key(example_metadata)] += 1
    rows_by_cell = defaultdict(list)
    for row in rows:
        rows_by_cell[get_cell_key(row.metadata)].append(row)
    overall = _compute_failure_rate(summarize_metric(metric, rows), rows) if metric else 0
    space = CombinationSpace(spec)
    cells = []
    for axis_values in product(*(axis.values for axis in axes)):
        values = {axis.name: value for axis, value in zip(axes, axis_values, strict=True)}
        cell_rows = rows_by_cell.get(get_cell_key(values))
        score = summarize_metric(metric, cell_rows) if metric and cell_rows else None
        rate = _compute_failure_rate(score, cell_rows) if score and cell_rows else 0
        count = counts[get_cell_key(values)]
        unevaluated_count = max(count - len({row.example_id for row in cell_rows or ()}), 0)
        is_failing = rate > overall or rate >= 0.5
        cells.append(Cell(values, count, space.is_possible(values), score, rate, is_failing, unevaluated_count))
    return cells


def _compute_failure_rate(summary: Summary, rows: Sequence[Row]) -> float:
    # A row with a target error has no score, but counts as a failure.
    failed = summary.failed + sum(row.error is not None for row in rows)
    return failed / (failed + summary.passed) if failed else 0


def sample_gap_combinations(
    spec: DimensionSpec, requested_counts: Sequence[tuple[Combination, int]], seed: int = 0
) -> list[Combination]:
    """For each pair in `requested_counts`, return that many combinations, balanced in the other dimensions."""
    require_within_limit(sum(count for _, count in requested_counts))
    space, rng = CombinationSpace(spec), random.Random(seed)
    combinations = [
        combination
        for values, count in requested_counts
        if count
        for combination in space.sample_with_fixed_values(values, count, rng)
    ]
    rng.shuffle(combinations)
    return combinations
