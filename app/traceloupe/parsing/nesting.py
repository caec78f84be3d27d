"""Measure the nesting depth of JSON without parsing it.

A parser recurses. In the page that overflows the browser's stack before Python detects it, which terminates the
runtime.
"""

from array import array
from itertools import accumulate, takewhile

MAX_NESTING = 200

_DEPTH_DELTAS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))
_NOT_STRUCTURE = _NOT_BRACKETS.replace(b'"', b"")
_INITIAL_SCAN_BYTES = 1 << 14


def is_shallow(text: str) -> bool:
    if len(text) < MAX_NESTING or text.count("[") + text.count("{") < MAX_NESTING:
        return True
    return not is_too_deep(text.lstrip().encode(errors="replace"))


def is_possibly_too_deep(chunk: bytes) -> bool:
    """Check quickly whether `chunk`, any part of a file, may exceed the limit. Brackets inside strings count too."""
    deltas = chunk.translate(_DEPTH_DELTAS, _NOT_BRACKETS)
    for _ in range(MAX_NESTING // 4):
        if len(outer := deltas.replace(b"\x01\xff", b"")) == len(deltas):
            return deltas.count(b"\x01") > MAX_NESTING // 2
        deltas = outer
    return True


def is_too_deep(data: bytes, start: int = 0) -> bool:
    """Return whether the array or object at offset `start` exceeds `MAX_NESTING`."""
    size = _INITIAL_SCAN_BYTES
    while data[start : start + 1] in (b"[", b"{"):
        unescaped = data[start : start + size].replace(b"\\\\", b"").replace(b'\\"', b"")
        tokens = unescaped.translate(_DEPTH_DELTAS, _NOT_STRUCTURE).replace(b'""', b"")
        deltas = array("b", b"".join(tokens.split(b'"')[::2]))
        depths = list(takewhile(bool, accumulate(deltas)))
        if max(depths, default=0) > MAX_NESTING:
            return True
        if len(depths) < len(deltas) or start + size >= len(data):
            break
        size *= 8
    return False
