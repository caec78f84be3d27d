"""Batches of encoded conversations. A worker encodes them, so the page only has to store the bytes."""

import zlib
from collections.abc import Iterable, Iterator

import msgspec
from msgspec import Struct

from traceloupe.project.summaries import ConversationSummary, summarize_conversation
from traceloupe.traces.conversation import Conversation

BATCH_BYTES = 500_000
"""One batch becomes one stored page: small enough to read between two frames, large enough to write quickly."""

_encode_conversation = msgspec.json.Encoder().encode
decode_conversation = msgspec.json.Decoder(Conversation).decode


class ConversationBatch(Struct, gc=False):
    rows: list[ConversationSummary] = []
    bodies: list[bytes] = []
    """Each conversation as JSON."""
    texts: list[bytes] = []
    """The lowercase search text of each conversation."""
    size: int = 0

    def add(self, conversation: Conversation, members: tuple[str, ...] = ()) -> None:
        body = _encode_conversation(conversation)
        text = "\n".join(
            [f"{step.name}\n{step.full_text}" if step.name else step.full_text for step in conversation.steps]
        )
        row = summarize_conversation(conversation, len(text))
        row.checksum, row.members = zlib.crc32(body), members
        metadata = "\n".join(map(str, conversation.metadata.values()))
        unmapped_text = "".join([f"\n{field.text}" for field in conversation.unmapped_fields])
        self.append(row, body, encode_search_text(f"{conversation.id}\n{metadata}\n{text}{unmapped_text}"))

    def append(self, row: ConversationSummary, body: bytes, text: bytes) -> None:
        self.rows.append(row)
        self.bodies.append(body)
        self.texts.append(text)
        self.size += len(body)

    @property
    def is_full(self) -> bool:
        return self.size >= BATCH_BYTES


def iter_batches(conversations: Iterable[Conversation]) -> Iterator[ConversationBatch]:
    batch = ConversationBatch()
    for conversation in conversations:
        batch.add(conversation)
        if batch.is_full:
            yield batch
            batch = ConversationBatch()
    if batch.rows:
        yield batch


def encode_search_text(text: str) -> bytes:
    # UTF-8, because one emoji would make a Python string take four bytes for every letter.
    return text.lower().encode()
