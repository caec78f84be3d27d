"""Ids that are the same on every load and machine, and that two different conversations never share."""

import re
from hashlib import blake2b
from typing import Any

from traceloupe.parsing.json import encode
from traceloupe.traces.conversation import Conversation, Step

# A UUID, a long run of hex, or a long random token such as a ULID or the tail of "chatcmpl-…".
_UNIQUE = re.compile(
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=[0-9]{0,15}[a-f])[0-9a-f]{16}|[0-9]{32}"
    r"|(?=[a-z]{0,18}[0-9]{1,18}[a-z]{1,18}[0-9])[0-9a-z]{20}",
    re.IGNORECASE,
)
_MAX_ID_LENGTH = 200
_MAX_ID_PREFIX_LENGTH = 60
DIGEST_PREFIX_LENGTH = 12


def compute_digest(steps: list[Step]) -> str:
    """Return a hash of the content of `steps`. Times, models and scores are excluded."""
    content = [(step.kind, step.text, step.name, step.input, step.error, step.passages, step.media) for step in steps]
    return blake2b(encode(content), digest_size=12).hexdigest()


def build_conversation(id: str, steps: list[Step], format: str = "Messages", **fields: Any) -> Conversation:
    return Conversation(id, format, steps, compute_digest(steps), **fields)


def is_globally_unique(source_id: str) -> bool:
    """Return whether `source_id` cannot collide with an id in another file, as sequential numbers can."""
    return len(source_id) <= _MAX_ID_LENGTH and _UNIQUE.search(source_id) is not None


def build_content_id(source_id: str | None, digest: str) -> str:
    """Return an id derived from `digest`, prefixed with `source_id` if there is one."""
    return f"{source_id[:_MAX_ID_PREFIX_LENGTH]}-{digest[:DIGEST_PREFIX_LENGTH]}" if source_id else digest[:16]


def hash_value(value: Any) -> str:
    """Return a hash of `value` in the format of a trace id."""
    return blake2b(encode(value), digest_size=16).hexdigest()
