"""Serializing shares, review assignments and a reviewer's own labels."""

import msgspec

from traceloupe.errors import InputError
from traceloupe.exchange.share.builder import ShareBuilder
from traceloupe.exchange.share.document import Share
from traceloupe.exchange.share.encoding import MAX_SHARE_BYTES
from traceloupe.exchange.share.returned_labels import build_returned_labels
from traceloupe.judges.versions import freeze_version

MIN_KEY_LENGTH = 16
"""Servers that need no key are given words such as "ollama", which must stay in the text."""


def serialize_share(share: Share, api_key: str) -> bytes:
    content = _remove_api_key(share.to_bytes(), api_key)
    if len(content) > MAX_SHARE_BYTES:
        raise InputError(f"This is over {MAX_SHARE_BYTES >> 20} MB. Share fewer conversations at a time.")
    return content


def mark_share_sent(builder: ShareBuilder) -> None:
    """Make the shared judge versions read-only, so that a later edit creates a new version."""
    for version in builder.versions:
        freeze_version(builder.project, version)


async def export_own_labels(builder: ShareBuilder, api_key: str) -> tuple[bytes, int]:
    """Return the file that a reviewer sends back, and the number of verdicts in it."""
    file = await build_returned_labels(builder)
    if not file.entries:
        raise InputError("You have no labels of your own here yet. Grade a conversation first.")
    return _remove_api_key(file.to_json().encode(), api_key), sum(bool(entry.label.verdict) for entry in file.entries)


def _remove_api_key(content: bytes, api_key: str) -> bytes:
    """The user's own key may have a format that no detector knows, and occur in a trace or a note."""
    if len(api_key) < MIN_KEY_LENGTH:
        return content
    return content.replace(msgspec.json.encode(api_key)[1:-1], b"[KEY]")
