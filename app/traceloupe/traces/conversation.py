"""The data model that every trace format is parsed into.

These are msgspec structs, not pydantic models: a large file creates hundreds of thousands of them.
"""

from typing import Literal

from msgspec import Raw, Struct

StepKind = Literal["system", "user", "assistant", "reasoning", "tool", "retrieval", "record"]
Scalar = str | int | float | bool

UNMAPPED_RECORD_NAME = "Unmapped fields"


class Passage(Struct, omit_defaults=True, gc=False):
    """A retrieved document."""

    text: str
    id: str | None = None
    score: float | None = None


class Media(Struct, omit_defaults=True, gc=False):
    """An image or file in a message. Only a `data:` URL is rendered; other URLs are displayed as text."""

    url: str
    mime_type: str | None = None


class Step(Struct, omit_defaults=True, gc=False):
    """One message, or one tool call together with its result."""

    kind: StepKind
    text: str = ""
    """The message, the tool's result, or an unknown record as JSON."""
    name: str | None = None
    """The tool or retriever; for a message, the speaker when the trace names one."""
    input: str = ""
    """The tool's arguments or the retrieval query."""
    error: str | None = None
    depth: int = 0
    """How many sub-agents deep the step happened."""
    model: str | None = None
    agent: str | None = None
    started_at: float | None = None
    """Seconds since the epoch."""
    duration: float | None = None
    passages: tuple[Passage, ...] = ()
    media: tuple[Media, ...] = ()
    span_id: str | None = None
    source: int = 0
    """The index in `Conversation.sources` that the step was read from."""

    @property
    def full_text(self) -> str:
        """The step's input, text, documents and error, joined with newlines."""
        if not (self.input or self.passages or self.error):
            return self.text
        error = self.error if self.error and self.error not in self.text else None
        return "\n".join(filter(None, (self.input, self.text, *(passage.text for passage in self.passages), error)))


class Span(Struct, omit_defaults=True, gc=False):
    """A timed operation, for the span tree and for extractors."""

    id: str
    name: str
    parent_id: str | None = None
    kind: str = ""
    started_at: float | None = None
    duration: float | None = None
    error: str | None = None
    source: int = 0


class UnmappedField(Struct, frozen=True, gc=False):
    """Text from the source file that no step or metadata field holds."""

    path: str
    text: str


class Conversation(Struct, omit_defaults=True, gc=False):
    id: str
    """The same on every load and machine, and never shared by two different conversations."""
    format: str
    steps: list[Step]
    digest: str = ""
    """A hash of the steps' content: it changes when the conversation does, and is equal for duplicates."""
    file: str = ""
    model: str | None = None
    agent: str | None = None
    thread_id: str | None = None
    started_at: float | None = None
    duration: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    metadata: dict[str, Scalar] = {}
    """Flat and filterable: tags, user ids, and any scores or labels that came with the file."""
    spans: list[Span] = []
    sources: list[Raw] = []
    """The JSON of the spans or records behind it, for "show raw" and for merging late spans."""
    redacted: bool = False
    """A shared copy with placeholders. It keeps the original's id and digest, and never replaces the original."""
    made_of: Literal["record", "turns", "spans"] = "record"
    """The kind of the sources, which determines how an update is merged."""
    note: str | None = None
    """Why there is no text, when there is none."""
    unmapped_fields: tuple[UnmappedField, ...] = ()
    """They may hold expected answers, so they are not in `steps`, the digest or any request to a model."""

    @property
    def unmapped_record(self) -> Step | None:
        """`unmapped_fields` as a record step to display or export after `steps`, or None if there are none."""
        text = "\n".join(f"{field.path}: {field.text}" for field in self.unmapped_fields)
        return Step("record", text, UNMAPPED_RECORD_NAME) if text else None

    @property
    def displayed_steps(self) -> list[Step]:
        """`steps`, followed by `unmapped_record` if there is one."""
        return [*self.steps, record] if (record := self.unmapped_record) else self.steps

    @property
    def has_text(self) -> bool:
        """False for a trace whose content was not captured, which judges and rates leave out."""
        return any(step.text or step.input or step.passages or step.media for step in self.steps)
