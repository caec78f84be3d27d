"""Separate ids for conversations in different files that have equal steps but another time or model.

An id made from the steps alone is unique only within one file. The conversation that is read first keeps that id, so
stored labels stay valid, and each other occurrence gets a suffix made from its time and model.
"""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple, Protocol

from traceloupe.traces.conversation import Scalar
from traceloupe.traces.dates import TIME_KEYS
from traceloupe.traces.identity import DIGEST_PREFIX_LENGTH, build_content_id, hash_value
from traceloupe.traces.values import normalize_key

_TIME_KEYS = frozenset(TIME_KEYS.split())


class Identified(Protocol):
    """A `Conversation` or its index row."""

    @property
    def id(self) -> str: ...
    @property
    def digest(self) -> str: ...
    @property
    def file(self) -> str: ...
    @property
    def made_of(self) -> str: ...
    @property
    def model(self) -> str | None: ...
    @property
    def started_at(self) -> float | None: ...
    @property
    def metadata(self) -> Mapping[str, Scalar]: ...


class Occurrence(NamedTuple):
    time: int | str | None
    """Whole seconds since the epoch, or the text of a date that could not be parsed."""
    model: str | None

    def conflicts_with(self, other: Occurrence) -> bool:
        """A value that one export leaves out, or writes in a form that cannot be compared, is no conflict."""
        return any(
            type(own_value) is type(value) and own_value != value for own_value, value in zip(self, other, strict=True)
        )


def get_occurrence(item: Identified) -> Occurrence:
    if item.started_at is not None:
        return Occurrence(int(item.started_at), item.model)
    times = sorted(str(value) for key, value in item.metadata.items() if normalize_key(key) in _TIME_KEYS)
    return Occurrence(" ".join(times) or None, item.model)


def format_occurrence_id(stem: str, occurrence: Occurrence) -> str:
    return f"{stem}-{hash_value(occurrence)[:8]}"


def has_ambiguous_id(item: Identified) -> bool:
    """False for spans and turns with a global id, whose time and model can change as more of them arrive."""
    return item.made_of == "record" or item.digest[:DIGEST_PREFIX_LENGTH] in item.id


type _Key = tuple[str, Occurrence]


class IdResolver:
    """Register what is already stored, then pass each file's conversations to `resolve_id` in order."""

    def __init__(self, aliases: Mapping[str, str] | None = None) -> None:
        """`aliases` maps a resolved id to the id under which its conversation is stored."""
        self._aliases = aliases or {}
        self._reserved_ids = set(self._aliases.values())
        self._ids: dict[_Key, list[str]] = {}
        self._occurrences: dict[str, Occurrence] = {}
        """By qualified id."""
        self._file: str | None = None
        self._resolved: dict[tuple[str, Occurrence], str] = {}
        self._claimed: set[str] = set()
        """The qualified ids that rows of the current file resolved to. Two rows of one file never share one."""
        self._offsets: Counter[_Key] = Counter()

    def register(self, conversation_id: str, digest: str, occurrence: Occurrence) -> None:
        qualified_id, stem = _qualify_id(conversation_id, digest)
        self._ids.setdefault((stem, occurrence), []).append(conversation_id)
        self._occurrences[qualified_id] = occurrence

    def resolve_id(self, item: Identified) -> str:
        """Return the id of the registered conversation that `item` repeats, or else an unused id."""
        resolved = self._resolve_occurrence(item) if has_ambiguous_id(item) else item.id
        if resolved in self._reserved_ids and item.digest[:DIGEST_PREFIX_LENGTH] in resolved:
            # Its steps equal an outdated reading of another conversation, which kept that id.
            return format_occurrence_id(resolved, get_occurrence(item))
        return self._aliases.get(resolved, resolved)

    def _resolve_occurrence(self, item: Identified) -> str:
        if item.file != self._file:
            self._file, self._resolved, self._claimed, self._offsets = item.file, {}, set(), Counter()
        occurrence = get_occurrence(item)
        qualified_id, stem = _qualify_id(item.id, item.digest)
        if (resolved := self._resolved.get((qualified_id, occurrence))) is None:
            key = stem, occurrence
            resolved = self._find_unclaimed_id(key, item.digest) or self._allocate_id(item, qualified_id, key)
            self._resolved[qualified_id, occurrence] = resolved
            self._claimed.add(_qualify_id(resolved, item.digest)[0])
        return resolved

    def _find_unclaimed_id(self, key: _Key, digest: str) -> str | None:
        ids = self._ids.get(key, ())
        while (offset := self._offsets[key]) < len(ids):
            self._offsets[key] += 1
            if _qualify_id(ids[offset], digest)[0] not in self._claimed:
                return ids[offset]
        return None

    def _allocate_id(self, item: Identified, qualified_id: str, key: _Key) -> str:
        stem, occurrence = key
        existing, new_id = self._occurrences.get(qualified_id), item.id
        if existing is not None and (qualified_id in self._claimed or existing.conflicts_with(occurrence)):
            new_id = base_id = format_occurrence_id(stem, occurrence)
            copy_count = len(self._ids.get(key, ()))
            while new_id in self._occurrences:
                copy_count += 1
                new_id = f"{base_id}-{copy_count}"
        self.register(new_id, item.digest, occurrence)
        if existing is not None and new_id == item.id:
            # Merging fills in only what the existing conversation lacks.
            self._occurrences[qualified_id] = Occurrence(
                existing.time or occurrence.time, existing.model or occurrence.model
            )
        return new_id


def _qualify_id(conversation_id: str, digest: str) -> tuple[str, str]:
    """Return the id with the digest's prefix in it, and its stem: the part up to the end of that prefix."""
    prefix = digest[:DIGEST_PREFIX_LENGTH]
    qualified_id = conversation_id if prefix in conversation_id else build_content_id(conversation_id, digest)
    return qualified_id, qualified_id[: qualified_id.rfind(prefix) + len(prefix)]
