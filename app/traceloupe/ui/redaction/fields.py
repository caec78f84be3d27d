"""Placeholders in editable fields. Each is replaced by its exact original before an action receives the value."""

import re
from collections import Counter

from traceloupe.errors import InputError

# The leading zero tells it apart from a conversation's placeholders, which a user may quote.
_FIELD_PLACEHOLDER = re.compile(r"\[[A-Z]+_0\d+\]")


class FieldPlaceholders:
    """Outlives the switch and the project, since a field or a draft can still hold a placeholder."""

    def __init__(self) -> None:
        self.displayed_values: dict[str, str] = {}
        """The last rendered value of each field, by its action binding or its name."""
        self.typed_values: dict[str, str] = {}
        """For the field being edited: what it displays, by the restored value. Rendering that keeps the caret."""
        self._placeholders: dict[str, str] = {}
        self._originals: dict[str, str] = {}
        self._counts: Counter[str] = Counter()

    def assign_placeholder(self, kind: str, original: str) -> str:
        if original not in self._placeholders:
            self._counts[kind] += 1
            placeholder = self._placeholders[original] = f"[{kind.upper()}_0{self._counts[kind]}]"
            self._originals[placeholder] = original
        return self._placeholders[original]

    def protect_literals(self, text: str) -> str:
        """Return `text` with anything that looks like a field placeholder replaced, so that it is restored as it is."""
        return _FIELD_PLACEHOLDER.sub(lambda match: self.assign_placeholder("term", match[0]), text)

    def restore_input(self, binding: str, value: object) -> object:
        """Return the event's `value` with its placeholders restored. Raises InputError if one is cut."""
        if isinstance(value, dict):
            return {name: self._restore_field(name, text) for name, text in value.items()}
        if not isinstance(value, str):
            return value
        restored = self._restore_field(binding, value)
        self.typed_values = {restored: value}
        return restored

    def _restore_field(self, key: str, text: str) -> str:
        displayed = self.displayed_values.get(key, "")
        before, after = _FIELD_PLACEHOLDER.sub("", displayed), _FIELD_PLACEHOLDER.sub("", text)
        has_unknown = any(placeholder not in self._originals for placeholder in _FIELD_PLACEHOLDER.findall(text))
        for placeholder in _FIELD_PLACEHOLDER.findall(displayed):
            has_remnant = any(after.count(part) > before.count(part) for part in (placeholder[:2], placeholder[-2:]))
            if placeholder not in text and (has_remnant or has_unknown):
                raise InputError(
                    f"That edit is not saved, since it changes part of {placeholder}. "
                    "Put the placeholder back, delete all of it, or switch Redact off."
                )
        return _FIELD_PLACEHOLDER.sub(lambda match: self._originals.get(match[0], match[0]), text)
