"""Plans a synthesis without calling a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from traceloupe.datasets.examples import Example
from traceloupe.synthesis.chunks import Chunk
from traceloupe.synthesis.dimensions import Combination, DimensionSpec
from traceloupe.synthesis.sampling import Strategy, select_combinations
from traceloupe.synthesis.tasks import (
    GenerationConfig,
    GenerationTask,
    build_tasks,
    list_message_metadata,
    list_unwritten_tasks,
)

if TYPE_CHECKING:
    from traceloupe.synthesis.coverage import Cell

DEFAULT_COUNT = 50


@dataclass(frozen=True)
class SynthesisPlan:
    config: GenerationConfig
    tasks: Sequence[GenerationTask]


def plan_messages(
    config: GenerationConfig,
    strategy: Strategy = "balanced",
    count: int = DEFAULT_COUNT,
    repeat_count: int = 1,
    combinations: Sequence[Combination] | None = None,
) -> SynthesisPlan:
    """`count` sizes a balanced sample.

    With another `strategy` or explicit `combinations`, each gets `repeat_count` tasks.
    """
    if combinations is None:
        return SynthesisPlan(
            config, build_tasks(select_combinations(config.design, strategy, count, repeat_count, config.seed))
        )
    return SynthesisPlan(config, build_tasks([*combinations] * repeat_count))


def plan_questions(config: GenerationConfig, chunks: Sequence[Chunk]) -> SynthesisPlan:
    """Plan one task per chunk. Of the config's dimension spec, only the description applies."""
    return SynthesisPlan(
        config.replace(design=DimensionSpec(description=config.design.description)), build_tasks(chunks)
    )


def plan_gaps(config: GenerationConfig, cells: Sequence[Cell], minimum_count: int, extra_count: int) -> SynthesisPlan:
    """Bring every cell up to `minimum_count` examples, and add `extra_count` to each failing cell."""
    from traceloupe.synthesis.coverage import sample_gap_combinations  # Deferred: it imports the experiment summaries.

    # The first run's seed would request the same openings and details again.
    config = config.replace(seed=config.seed + sum(cell.count for cell in cells))
    counts = [(cell.values, count) for cell in cells if (count := cell.count_missing(minimum_count, extra_count))]
    return SynthesisPlan(
        config, build_tasks(sample_gap_combinations(config.design, counts, config.seed)) if counts else []
    )


def exclude_written(synthesis: SynthesisPlan, written: Sequence[Example], *, is_sample: bool) -> SynthesisPlan:
    """Drop the tasks that `written` already completes.

    A sample of another size or seed has other combinations, so with `is_sample` any written message counts towards it.
    """
    tasks = synthesis.tasks
    missing = list_unwritten_tasks(tasks, written)
    if is_sample and synthesis.config.design.dimensions:
        written_count = sum(tasks[0].metadata.keys() <= metadata.keys() for metadata in list_message_metadata(written))
        missing = missing[: max(len(tasks) - written_count, 0)]
    return replace(synthesis, tasks=missing)
