"""Look up a record's keys regardless of case and separators."""

from traceloupe.traces.values import normalize_key

Names = str | tuple[str, ...]
"""Names normalized with `normalize_key`, in order of preference. In one string, they are separated by spaces."""


class KeyIndex:
    """A record's keys by normalized name. Files repeat a few key sets, so instances are cached by key set."""

    def __init__(self, keys: tuple[str, ...]) -> None:
        self.original_keys: dict[str, str] = {}
        for key in keys:
            self.original_keys.setdefault(normalize_key(key), key)

    def find_keys(self, names: Names) -> tuple[str, ...]:
        """Return the record's original keys that match `names`, in the order of `names`."""
        candidates = names.split() if isinstance(names, str) else names
        return tuple(self.original_keys[name] for name in candidates if name in self.original_keys)
