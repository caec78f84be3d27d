"""The share document. It has no field for an API key, a provider URL, the redaction lists or raw records."""

from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar

import msgspec
from msgspec.structs import replace
from pydantic import AwareDatetime, Field, PlainSerializer, PlainValidator

from traceloupe.coding.taxonomy import Category
from traceloupe.judges.judge import Judge
from traceloupe.judges.splits import Split
from traceloupe.project.batches import decode_conversation
from traceloupe.records import Document, Record
from traceloupe.review.labels import Label
from traceloupe.team.rounds import ReviewAssignment
from traceloupe.traces.conversation import Conversation
from traceloupe.traces.identity import compute_digest

MAX_CONVERSATIONS = 10_000
MAX_TIMESTAMP = 1e11
"""In seconds since the epoch. Much larger values cannot be formatted as a date."""
Timestamp = Annotated[AwareDatetime, Field(ge=datetime(1970, 1, 2, tzinfo=UTC), le=datetime(5000, 1, 1, tzinfo=UTC))]


def _validate_conversation(value: Any) -> Conversation:
    if isinstance(value, Conversation):
        return value
    try:
        # Round-trip through JSON, as storage does, so that values that cannot be read back (such as NaN) are rejected
        # now.
        conversation = decode_conversation(
            msgspec.json.encode(value | {"sources": []} if isinstance(value, dict) else value)
        )
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from error
    if not conversation.id or not 0 <= (conversation.started_at or 0) < MAX_TIMESTAMP:
        raise ValueError("id must be non-empty, and started_at a timestamp between 1970 and 5138")
    # Text that does not match its digest is marked as redacted, so that importing the original replaces it.
    return replace(
        conversation, redacted=conversation.redacted or compute_digest(conversation.steps) != conversation.digest
    )


class ShareItem(Record):
    conversation: Annotated[Conversation, PlainValidator(_validate_conversation), PlainSerializer(msgspec.to_builtins)]
    label: Label | None = None
    split: Split | None = None


class Share(Document):
    MAX_VERSION: ClassVar[int] = 2

    format: str = "traceloupe.share"
    title: str
    sender: str = ""
    sent_at: Timestamp
    redacted: bool = True
    packet: ReviewAssignment | None = None
    is_audit: bool = False
    """Whether `packet` is a part of the audit `packet.round_id`, which asks about `categories`. Needs version 2."""
    items: tuple[ShareItem, ...] = ()
    categories: tuple[Category, ...] = ()
    judges: tuple[Judge, ...] = ()

    def to_bytes(self) -> bytes:
        """Serialize as compact JSON without default values, since link length is limited."""
        version = max([self.version, *(judge.format_version for judge in self.judges)])
        header = {"format": self.format, "version": version}
        body = self.model_dump(mode="json", exclude_defaults=True, exclude={"judges", "version"})
        # Judges keep their default values, since the release that opens the share may have other defaults.
        judges = {"judges": [judge.model_dump(mode="json") for judge in self.judges]} if self.judges else {}
        return msgspec.json.encode(header | body | judges)
