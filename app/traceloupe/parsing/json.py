"""Parsing and serializing JSON."""

import json
from typing import Any

import msgspec

from traceloupe.parsing.nesting import MAX_NESTING, is_shallow

decode = msgspec.json.Decoder().decode
"""The fast, strict parser. It does not check the depth, so check untrusted text with `nesting` first."""
encode = msgspec.json.Encoder().encode


def loads(text: str | bytes, **options: Any) -> Any:
    """`json.loads` for untrusted text. Past `MAX_NESTING` it raises `RecursionError` without parsing."""
    if not is_shallow(text.decode("latin-1") if isinstance(text, bytes) else str(text)):
        raise RecursionError(f"It is nested more than {MAX_NESTING} levels deep.")
    return json.loads(text, **options)


def repair_json(text: str | bytes) -> bytes:
    """Return `text` as strict JSON, replacing what Python writes and other parsers reject: NaN, raw line breaks and
    lone surrogates.
    """
    value = loads(text, strict=False, parse_constant=lambda _: None)
    return json.dumps(value, ensure_ascii=False, allow_nan=False).encode(errors="replace")
