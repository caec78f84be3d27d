"""Generation tasks and their attempts. The page stores both, since every attempt has a cost."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from pydantic import Field

from traceloupe.datasets.examples import Example, compute_content_id
from traceloupe.project.tables import Table
from traceloupe.records import Record
from traceloupe.synthesis.chunks import Chunk
from traceloupe.synthesis.dimensions import Combination, DimensionSpec
from traceloupe.synthesis.quality import MIN_LENGTH
from traceloupe.synthesis.sampling import require_within_limit

ANSWER_KEY = "synthetic_answer"
"""In the metadata of a pair: "right" or "wrong". It is a model's claim, and never becomes a label."""


class GenerationConfig(Record):
    design: DimensionSpec = DimensionSpec()
    with_answers: bool = False
    """Also write a right and a deliberately wrong answer, which makes two examples of each message."""
    input_key: str = ""
    """Makes the input `{input_key: message}`, for a flow that takes an object."""
    min_length: int = MIN_LENGTH
    seed: int = 0


class Attempt(Record):
    """One model response for a task."""

    message: str
    examples: tuple[Example, ...]
    fault: str | None = None
    """The rejection reason, or None if accepted."""


class GenerationTask(Record):
    """The generation of one message, from either a combination or a chunk."""

    number: int
    values: Combination = Field(default_factory=dict)
    chunk: Chunk | None = None
    attempts: tuple[Attempt, ...] = ()
    error: str | None = None
    """The error of the last call, if it failed."""

    @property
    def is_complete(self) -> bool:
        return any(attempt.fault is None for attempt in self.attempts)

    @property
    def metadata(self) -> Combination:
        if not (chunk := self.chunk):
            return self.values
        location: dict[str, str | int | None] = {"document": chunk.document, "chunk": chunk.number, "page": chunk.page}
        if chunk.last_page != chunk.page:
            location["last_page"] = chunk.last_page
        return {key: value for key, value in location.items() if value is not None}

    @property
    def title(self) -> str:
        return ", ".join(f"{name}: {value}" for name, value in self.metadata.items())

    def replace_fault(self, index: int, fault: str | None) -> GenerationTask:
        """Return a copy in which the attempt at `index` is rejected for `fault`, or accepted if `fault` is None."""
        attempts = list(self.attempts)
        attempts[index] = attempts[index].replace(fault=fault)
        return self.replace(attempts=tuple(attempts))


class Draft(Record):
    recipe: GenerationConfig = GenerationConfig()
    dataset: str = ""
    """The name of the dataset whose gaps are being filled, or to which the examples were last saved."""
    measure: str = ""
    """A description of the near-duplicate detection method."""


CONFIGS = Table("synthesis_recipes", GenerationConfig)
"""Keyed by the name of the generated dataset."""
DRAFTS = Table("synthesis_drafts", Draft)
"""Key "form" holds the config being edited, and key "run" the one from which the tasks were planned."""
TASKS = Table("synthesis_slots", GenerationTask)
"""Keyed by task number."""


def build_tasks(sources: Sequence[Combination | Chunk]) -> list[GenerationTask]:
    require_within_limit(len(sources))
    return [
        GenerationTask(number=number, chunk=source)
        if isinstance(source, Chunk)
        else GenerationTask(number=number, values=source)
        for number, source in enumerate(sources)
    ]


def list_accepted_examples(tasks: Iterable[GenerationTask]) -> list[Example]:
    """Return the accepted examples, deduplicated by id since a rejected duplicate may have been restored."""
    attempts = (attempt for task in tasks for attempt in task.attempts if attempt.fault is None)
    return list({example.id: example for attempt in attempts for example in attempt.examples}.values())


def list_message_metadata(written: Iterable[Example]) -> list[dict[str, Any]]:
    """Return the metadata of `written`, once per message: the wrong example of each pair is skipped."""
    return [example.metadata for example in written if example.metadata.get(ANSWER_KEY) != "wrong"]


def list_unwritten_tasks(tasks: Sequence[GenerationTask], written: Iterable[Example]) -> list[GenerationTask]:
    """Return the tasks that have no example in `written`."""
    message_metadata = list_message_metadata(written)
    keys = {key for task in tasks for key in task.metadata}
    available_counts = Counter(
        compute_content_id({key: metadata[key] for key in keys & metadata.keys()}) for metadata in message_metadata
    )
    missing = []
    for task in tasks:
        available_counts[task_key := compute_content_id(task.metadata)] -= 1
        if available_counts[task_key] < 0:
            missing.append(task)
    return missing
