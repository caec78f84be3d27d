"""Redacts unmapped fields for display or export. `Redactor.redact_conversation` omits them."""

from msgspec.structs import replace

from traceloupe.privacy.redactor import Redactor
from traceloupe.traces.conversation import Conversation, UnmappedField


def redact_unmapped_fields(redactor: Redactor, conversation: Conversation) -> tuple[UnmappedField, ...]:
    """Return the redacted fields of `conversation`. A path's last key is a cue, as a record's key is."""
    redacted = redactor.redact_value(
        [[field.path, {field.path.rstrip('[*]"'): field.text}] for field in conversation.unmapped_fields]
    )
    return tuple(UnmappedField(path, text) for path, entry in redacted for text in entry.values())


def redact_with_unmapped_fields(redactor: Redactor, conversation: Conversation, *, sources: bool) -> Conversation:
    """Return `redactor.redact_conversation` with the unmapped fields of `conversation`, which `redactor` is for."""
    redacted = redactor.redact_conversation(sources=sources)
    return replace(redacted, unmapped_fields=redact_unmapped_fields(redactor, conversation))
