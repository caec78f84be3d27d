"""Decoding a user's file as text."""

import json

from traceloupe.errors import InputError


def decode_text(content: bytes, name: str) -> str:
    """Decode UTF-8, or UTF-16 with a byte order mark. Otherwise raise an `InputError` that names the file `name`."""
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeError as error:
        raise InputError(f"{name} is not UTF-8 text. Save it as UTF-8 (in Excel, “CSV UTF-8”).") from error
