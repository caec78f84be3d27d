"""The in-memory summary of each conversation, and the fields by which conversations are filtered and grouped."""

from collections import Counter
from collections.abc import Callable, Iterable

from msgspec import Struct

from traceloupe.traces.conversation import Conversation, Scalar

MAX_TITLE_LENGTH = 120
MAX_VALUE_LENGTH = 200
"""Longer metadata values are omitted from the summary, as unsuitable for filters. The conversation keeps them."""
METADATA_PREFIX = "metadata."
NO_VALUE = "(none)"
READER_VERSION = 1
"""Increment it in a release that reads some files differently, so that importing them again updates conversations."""


class ConversationSummary(Struct, array_like=True, gc=False):
    """Stored by position, so a new field goes last and has a default."""

    id: str
    title: str
    digest: str
    file: str
    format: str
    model: str | None
    agent: str | None
    thread_id: str | None
    started_at: float | None
    duration: float | None
    steps: int
    characters: int
    tools: tuple[str, ...]
    errors: int
    has_text: bool
    redacted: bool
    metadata: dict[str, Scalar]
    members: tuple[str, ...] = ()
    """For a joined thread, the ids of its member conversations."""
    checksum: int = 0
    """CRC-32 of the stored body, which detects a repeated import without reading the body."""
    page: str = ""
    slot: int = 0
    made_of: str = "record"
    has_unmapped_fields: bool = False
    reader_version: int = 0
    """The `READER_VERSION` under which the conversation was stored."""


def summarize_conversation(conversation: Conversation, characters: int) -> ConversationSummary:
    steps = conversation.steps
    return ConversationSummary(
        conversation.id,
        build_title(conversation),
        conversation.digest,
        conversation.file,
        conversation.format,
        conversation.model,
        conversation.agent,
        conversation.thread_id,
        conversation.started_at,
        conversation.duration,
        len(steps),
        characters,
        tuple({step.name: None for step in steps if step.kind == "tool" and step.name}),
        len([step for step in steps if step.error]),
        conversation.has_text,
        conversation.redacted,
        {
            key: value
            for key, value in conversation.metadata.items()
            if not isinstance(value, str) or len(value) <= MAX_VALUE_LENGTH
        },
        made_of=conversation.made_of,
        has_unmapped_fields=bool(conversation.unmapped_fields),
        reader_version=READER_VERSION,
    )


def build_title(conversation: Conversation) -> str:
    first_text = ""
    for step in conversation.steps:
        if step.kind == "user" and step.text:
            first_text = step.text
            break
        if not first_text and step.kind != "system":
            first_text = step.text or step.input
    return " ".join(first_text[: 2 * MAX_TITLE_LENGTH].split())[:MAX_TITLE_LENGTH]


def _format_value(value: Scalar | None) -> tuple[str]:
    return (NO_VALUE if value is None or value == "" else str(value),)


FIELD_GETTERS: dict[str, Callable[[ConversationSummary], tuple[str, ...]]] = {
    "model": lambda row: (row.model or NO_VALUE,),
    "agent": lambda row: (row.agent or NO_VALUE,),
    "tool": lambda row: row.tools or (NO_VALUE,),
    "error": lambda row: ("has an error",) if row.errors else ("no error",),
    "file": lambda row: (row.file or NO_VALUE,),
}


def create_field_getter(field: str) -> Callable[[ConversationSummary], tuple[str, ...]]:
    """Return a function that gives a summary's values for `field`: at least one, and several only for "tool"."""
    key = field.removeprefix(METADATA_PREFIX)
    return FIELD_GETTERS.get(field) or (lambda row: _format_value(row.metadata.get(key)))


def list_field_names(rows: Iterable[ConversationSummary]) -> list[str]:
    """Return the built-in fields, then the metadata keys in descending frequency."""
    keys = Counter(key for row in rows for key in row.metadata)
    return [*FIELD_GETTERS, *(METADATA_PREFIX + key for key, _ in keys.most_common())]


def format_field_title(field: str) -> str:
    return (
        field.removeprefix(METADATA_PREFIX)
        if field.startswith(METADATA_PREFIX)
        else field.replace("file", "source file")
    )
