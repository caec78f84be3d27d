"""The `Dataset` and `Example` records."""

import hashlib
import json
from typing import Any, Literal

from pydantic import Field

from traceloupe.records import Record

DatasetType = Literal["flow", "model"]
"""A flow takes any JSON. A model takes a string, or a generate request with messages, config and tools."""


class Source(Record):
    """The trace that an example was taken from."""

    conversation_id: str = ""
    span_id: str | None = None
    clues: tuple[dict[str, str], ...] = ()
    """The entities in the example that were detected from its source conversation, kept for later redaction."""


class Generated(Record):
    """The model and prompt that generated an example."""

    model: str
    prompt: str


class Example(Record):
    id: str
    input: Any
    reference: Any = None
    """The expected output, if one is known."""
    metadata: dict[str, Any] = Field(default_factory=dict)
    splits: tuple[str, ...] = ()
    context: tuple[Any, ...] = ()
    """The passages that support the reference."""
    output: Any = None
    """An answer that already exists, for scoring without inference."""
    error: str | None = None
    """The error of a recorded run that produced no output."""
    source: Source | None = None
    generated: Generated | None = None
    redacted: bool = False
    """True for an exported copy that contains placeholders. It never replaces its original on import."""

    @property
    def entity_hints(self) -> tuple[dict[str, str], ...]:
        return self.source.clues if self.source else ()

    @property
    def is_private(self) -> bool:
        """Whether the example quotes a trace or a document, and so is redacted before it is sent to a provider."""
        return self.source is not None or bool(self.generated and self.context)

    @property
    def fingerprint(self) -> str:
        """A hash of the content. `==` is not enough, since it treats `true` as `1`."""
        return compute_content_id(self.model_dump(mode="json"))


class Dataset(Record):
    """One version of a dataset with its examples; the input of an experiment."""

    name: str
    type: DatasetType = "flow"
    description: str = ""
    input_schema: dict[str, Any] | None = None
    reference_schema: dict[str, Any] | None = None
    version: int = 0
    """From 1 once saved; 0 for a plain file of examples."""
    examples: tuple[Example, ...] = ()


def compute_content_id(value: Any) -> str:
    """Return a deterministic id for the JSON `value`."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def to_text(value: Any, indent: int | None = None) -> str:
    """Return a string `value` unchanged, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=indent)


def to_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value in (None, "") else [value]
