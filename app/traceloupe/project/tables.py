"""Typed tables of records, in which every feature stores its data."""

from collections.abc import Callable, ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Raw
from pydantic import TypeAdapter

from traceloupe.records import Record


@dataclass(frozen=True)
class Table[R: Record]:
    """Declared beside its model: `LABELS = Table("labels", Label)`. The name is part of the stored format."""

    name: str
    model: type[R]
    sparse: bool = False
    """Leave default values unsaved. Smaller and quicker, but the defaults then become part of the stored format."""

    def encode(self, changes: Mapping[str, R | None]) -> bytes:
        return _get_adapter(self.model).dump_json(dict(changes), exclude_defaults=self.sparse)

    def decode(self, segment: bytes) -> dict[str, R | None]:
        return _get_adapter(self.model).validate_json(segment)


@cache
def _get_adapter(model: Any) -> TypeAdapter[dict[str, Any]]:
    return TypeAdapter(dict[str, model | None])


def merge_segments(segments: Iterable[bytes]) -> bytes:
    """Merge encoded changes of one table into one segment. Deletions are kept, so an older segment cannot undo them."""
    return msgspec.json.encode(_decode_latest_values(segments))


def count_segment_records(segments: Iterable[bytes]) -> int:
    """Return the number of records in `segments`, without decoding their model."""
    return sum(value != _DELETED for value in _decode_latest_values(segments).values())


def _decode_latest_values(segments: Iterable[bytes]) -> dict[str, Raw]:
    values: dict[str, Raw] = {}
    for segment in segments:
        values.update(msgspec.json.decode(segment, type=dict[str, Raw]))
    return values


_DELETED = Raw(b"null")

Observer = Callable[[Table[Any], Mapping[str, Any], Mapping[str, Any]], None]
"""Called after each write with the table, the old values and the new values. None means no record."""


class Records[R: Record](Mapping[str, R]):
    """The contents of one table, in the order in which they were first written."""

    def __init__(self, table: Table[R], observer: Observer) -> None:
        self.table = table
        self.revision = 0
        """Incremented by every change, for use in cache keys."""
        self.watchers: list[Callable[[str, R | None, R | None], None]] = []
        """Each gets the key, old value and new value of every change, to keep totals without a recount."""
        self._values: dict[str, R] = {}
        self._observer = observer

    def put(self, key: str, value: R) -> None:
        self.write({key: value})

    def delete(self, *keys: str) -> None:
        self.write(dict.fromkeys(keys))

    def write(self, changes: Mapping[str, R | None]) -> None:
        """Set many records at once; None deletes. The changes are saved automatically."""
        get_value = self._values.get
        changed = {
            key: value
            for key, value in changes.items()
            if (value is not None if (old := get_value(key)) is None else old != value)
        }
        if changed:
            before = {key: get_value(key) for key in changed}
            self.apply_persisted_changes(changed.items())
            self._observer(self.table, before, changed)

    def apply_persisted_changes(self, changes: Iterable[tuple[str, R | None]]) -> None:
        """Apply `changes` in memory without saving them again."""
        values, watchers = self._values, self.watchers
        for key, value in changes:
            for watcher in watchers:
                watcher(key, values.get(key), value)
            if value is None:
                values.pop(key, None)
            else:
                values[key] = value
        self.revision += 1

    def __getitem__(self, key: str) -> R:
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    # Mapping would supply the rest, but several times slower, and these run over 100,000 labels.
    def __contains__(self, key: object) -> bool:
        return key in self._values

    if not TYPE_CHECKING:  # Mapping's overloads describe it.

        def get(self, key, default=None):
            return self._values.get(key, default)

    def keys(self) -> KeysView[str]:
        return self._values.keys()

    def values(self) -> ValuesView[R]:
        return self._values.values()

    def items(self) -> ItemsView[str, R]:
        return self._values.items()
