"""Keeps the credentials of a run out of its results, even when the app under test repeats them."""

import re
from collections.abc import Iterator
from typing import Any

from traceloupe.privacy.traversal import map_value

_SECRET_NAME = re.compile(r"auth(orization)?$|token|key|secret|passw|cookie|session|credential|signature|jwt", re.I)
_MIN_SECRET_LENGTH = 6
"""A shorter value, such as "test", would match ordinary words."""
MASK = "[secret]"


class SecretMasker:
    """Masks the values of headers, query parameters and the auth context.

    In an error, every value is masked. In an output, only values under a name such as "token" are: a user's id or
    locale may be part of a correct answer, and masking it would change the scores.
    """

    def __init__(self, *sources: Any) -> None:
        values = [pair for source in sources for pair in _iter_named_values(source, "")]
        self._all_values_pattern = _compile_pattern([value for _, value in values])
        self._credentials_pattern = _compile_pattern([value for name, value in values if _SECRET_NAME.search(name)])

    def mask_error(self, text: str) -> str:
        return self._all_values_pattern.sub(MASK, text) if self._all_values_pattern else text

    def mask_value(self, value: Any) -> Any:
        pattern = self._credentials_pattern
        return map_value(value, lambda text, _: pattern.sub(MASK, text)) if pattern else value


def _iter_named_values(value: Any, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _iter_named_values(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _iter_named_values(item, name)
    elif isinstance(value, str):
        yield name, value
        if token := re.fullmatch(r"(?:bearer|basic|token) +(\S+)", value, re.I):
            yield "token", token[1]
        if name.lower() == "cookie":
            yield from (("cookie", pair.partition("=")[2].strip()) for pair in value.split(";"))


def _compile_pattern(values: list[str]) -> re.Pattern[str] | None:
    longest_first = sorted({value for value in values if len(value) >= _MIN_SECRET_LENGTH}, key=len, reverse=True)
    return re.compile("|".join(map(re.escape, longest_first))) if longest_first else None
