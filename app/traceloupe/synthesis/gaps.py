"""The coverage cells of a generated dataset, and the config that extends it."""

from collections.abc import Sequence
from dataclasses import dataclass

from traceloupe.datasets.examples import Example
from traceloupe.errors import InputError
from traceloupe.experiments.evaluators.catalog import normalize_evaluator_name
from traceloupe.experiments.runs import Metric, Row, Run
from traceloupe.privacy.redactor import pseudonymize_id
from traceloupe.synthesis.coverage import Cell, build_cells, infer_config
from traceloupe.synthesis.dimensions import Dimension, DimensionSpec
from traceloupe.synthesis.tasks import GenerationConfig

DEFAULT_EXAMPLES_PER_CELL = 5


@dataclass(frozen=True)
class Gaps:
    cells: list[Cell]
    metric: Metric | None
    """The metric that determines which cells are failing."""
    config: GenerationConfig
    """The config that generates examples of the same form as the existing ones."""


def find_gaps(
    examples: Sequence[Example],
    spec: DimensionSpec,
    results: tuple[Run, Sequence[Row]] | None = None,
    *,
    by: Sequence[str] = (),
    evaluator: str | None = None,
) -> Gaps:
    """Return the cells of the dimensions `by`, scored by `evaluator` in `results`."""
    axes = _select_axes(spec, by)
    if not any(all(axis.name in example.metadata for axis in axes) for example in examples):
        names = " and ".join(f"“{axis.name}”" for axis in axes)
        raise InputError(f"No example has {names} in its metadata. Give the dimensions that they were written from.")
    metric, rows = (
        (_select_metric(results[0], evaluator), _restore_row_metadata(results[1], examples)) if results else (None, [])
    )
    cells = build_cells(spec, axes, (example.metadata for example in examples), rows, metric)
    inferred = infer_config(examples)
    spec = spec.replace(
        description=spec.description or inferred.design.description,
        reference_from=spec.reference_from or _match_dimension_name(inferred.design.reference_from, spec),
    )
    return Gaps(cells, metric, inferred.replace(design=spec))


def _match_dimension_name(name: str | None, spec: DimensionSpec) -> str | None:
    return next((dimension.name for dimension in spec.dimensions if dimension.name == name), None)


def _select_axes(spec: DimensionSpec, by: Sequence[str]) -> list[Dimension]:
    spec.check()
    dimensions_by_name = {dimension.name: dimension for dimension in spec.dimensions}
    if len(by) > 2 or not set(by) <= dimensions_by_name.keys():
        raise InputError(f"Gaps are found by one or two dimensions. Choose from: {', '.join(dimensions_by_name)}.")
    return [dimensions_by_name[name] for name in dict.fromkeys(by)] or list(spec.dimensions[:2])


def _select_metric(run: Run, evaluator: str | None) -> Metric:
    for metric in run.metrics:
        if not evaluator or normalize_evaluator_name(metric.name) == normalize_evaluator_name(evaluator):
            return metric
    names = ", ".join(metric.name for metric in run.metrics) or "none"
    raise InputError(f"“{run.name}” has no scores by {evaluator or 'any evaluator'}. Its evaluators are: {names}.")


def _restore_row_metadata(rows: Sequence[Row], examples: Sequence[Example]) -> list[Row]:
    """Return `rows` with the metadata of their `examples`, since a results file may hold redacted values."""
    metadata = {key: example.metadata for example in examples for key in (example.id, pseudonymize_id(example.id))}
    if not (restored := [row.replace(metadata=metadata[row.example_id]) for row in rows if row.example_id in metadata]):
        raise InputError("Those results are not about these examples. Run an experiment on this dataset first.")
    return restored
