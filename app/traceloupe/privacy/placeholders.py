"""Assigns one numbered placeholder to each value, and restores the originals."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from traceloupe.privacy.rules import KINDS
from traceloupe.privacy.spellings import get_bucket_key, is_same_value, normalize_value, remove_legal_form

PLACEHOLDER = re.compile(rf"\[((?:{'|'.join(KINDS).upper()}|USER|TERM|MEDIA)_\d{{1,9}})(?:_FIRST|_LAST)?\]")
_MAX_VALUES_PER_BUCKET = _MAX_SPELLINGS_PER_VALUE = 8
"""Bound the comparisons per value, which keeps the time linear."""


class _FullName(NamedTuple):
    kind: str
    value: str
    short_name: str
    suffix: str


class PlaceholderMap:
    """`find_reserved` returns the placeholder that a (kind, value) must have, if any. It still uses up a number."""

    def __init__(self, find_reserved: Callable[[str, str], str | None] | None = None, first_number: int = 1) -> None:
        self.values: dict[str, str] = {}
        """By placeholder: the value as it was first written."""
        self.kinds: dict[str, str] = {}
        """By placeholder: the kind of its value."""
        self._find_reserved = find_reserved
        self._issued: dict[str, str] = {}
        self._keys: dict[tuple[str, str], str] = {}
        self._spellings: dict[str, list[str]] = {}
        self._full_names: dict[str, dict[str, _FullName]] = {}
        """By the bucket key of a short name, then by the key of the full name."""
        self._used_labels: set[str] = set()
        self._counts: defaultdict[str, int] = defaultdict(lambda: first_number - 1)
        self._salt: bytes | None = None

    def reserve_labels(self, matches: Iterable[re.Match[str]]) -> None:
        """Never issue these matches of `PLACEHOLDER`, which a text already holds."""
        for match in matches:
            self._used_labels.add(match[1])

    def has_all(self, entities: Iterable[tuple[str, str]]) -> bool:
        return all(self._find_key(kind, value) in self._issued for kind, value in entities)

    def assign_placeholders(self, entities: Iterable[tuple[str, str]]) -> list[str]:
        """Return a placeholder for each (kind, value). If Ana Silva is [PERSON_1], Ana becomes [PERSON_1_FIRST]."""
        keyed = [(kind, value, self._register_spelling(kind, value)) for kind, value in entities]
        for kind, value, key in keyed:
            if key not in self._issued and not self._assign_short_name(key, kind, value):
                self._assign_placeholder(key, kind, value)
        return [self._issued[key] for _, _, key in keyed]

    def _find_key(self, kind: str, value: str) -> str:
        """Return the key of the first value whose spellings all agree with `value`, or else an unused key."""
        if key := self._keys.get((kind, value)):
            return key
        key = get_bucket_key(kind, value)
        for _ in range(_MAX_VALUES_PER_BUCKET):
            if key not in self._spellings or all(is_same_value(kind, value, other) for other in self._spellings[key]):
                return key
            key += "\0"
        return key + value

    def _register_spelling(self, kind: str, value: str) -> str:
        if (kind, value) not in self._keys:
            key = self._keys[kind, value] = self._find_key(kind, value)
            if len(spellings := self._spellings.setdefault(key, [])) < _MAX_SPELLINGS_PER_VALUE:
                spellings.append(value)
            if self._salt is None:
                for short_name, suffix in _list_short_names(kind, value):
                    full_names = self._full_names.setdefault(get_bucket_key(kind, short_name), {})
                    full_names.setdefault(key, _FullName(kind, value, short_name, suffix))
        return self._keys[kind, value]

    def _assign_short_name(self, key: str, kind: str, value: str) -> bool:
        """If `value` is part of exactly one full name, derive its placeholder from that name's and return True."""
        full_names = self._full_names.get(key, {})
        if not full_names or len(full_names) > _MAX_VALUES_PER_BUCKET:
            return False
        # Márquez is in García Márquez, which is itself the short form of a longer name.
        candidates = [
            (full_key, full_name)
            for full_key, full_name in full_names.items()
            if full_names.keys().isdisjoint(self._full_names.get(full_key, ()))
            and (full_name.kind == "company" or is_same_value("person", value, full_name.short_name))
        ]
        if len(candidates) != 1:
            return False
        [(full_key, (full_kind, full_name, _, suffix))] = candidates
        if full_key not in self._issued:
            self._assign_placeholder(full_key, full_kind, full_name)
        label = re.sub("_FIRST|_LAST", "", self._issued[full_key][1:-1])
        self._record_placeholder(key, kind, value, f"[{label}{suffix}]")
        return True

    def _assign_placeholder(self, key: str, kind: str, value: str) -> None:
        label = self._allocate_label(kind, key)
        self._used_labels.add(label)
        reserved = self._find_reserved(kind, value) if self._find_reserved else None
        self._record_placeholder(key, kind, value, reserved or f"[{label}]")

    def _record_placeholder(self, key: str, kind: str, value: str, placeholder: str) -> None:
        self._issued[key] = placeholder
        self.values.setdefault(placeholder, value)
        self.kinds.setdefault(placeholder, kind)

    def switch_to_hashed_numbers(self) -> None:
        """Derive later numbers from a hash of the value, so that they do not depend on the order of redaction."""
        if self._salt is None:
            self._salt = hashlib.sha256(ascii(list(self._issued)).encode()).digest()

    def _allocate_label(self, kind: str, key: str) -> str:
        if self._salt is None:
            number = self._counts[kind] + 1
        else:
            # Few digits, so that the number says little about the value; more when they would run out.
            range_size = 9000 if len(self._issued) < 3000 else 9_000_000
            number = 1000 + int.from_bytes(hashlib.sha256(self._salt + ascii(key).encode()).digest()[:8]) % range_size
        while (label := f"{kind.upper()}_{number}") in self._used_labels:
            number += 1
        self._counts[kind] = number
        return label

    def restore_text(self, text: str) -> str:
        return PLACEHOLDER.sub(lambda match: self.values.get(match[0], match[0]), text)


def remove_numbers(text: str) -> str:
    """Return `text` with [EMAIL_1] as [EMAIL], for use outside the conversation that gives the number its meaning."""
    return PLACEHOLDER.sub(lambda match: re.sub(r"_\d+", "", match[0]), text)


def _list_short_names(kind: str, value: str) -> list[tuple[str, str]]:
    """Return the shorter forms of a name, each with the suffix of its placeholder."""
    if kind == "company":
        name = normalize_value(kind, value)
        return [(short_name, "")] if (short_name := remove_legal_form(name)) != name else []
    if kind != "person" or " " not in value.strip():
        return []
    words = " ".join(reversed(value.split(","))).split()
    if len(words) < 2:
        return []
    last_names = [(" ".join(words[index:]), "_LAST") for index in range(max(1, len(words) - 3), len(words))]
    without_middle_names = [(f"{words[0]} {words[-1]}", "")] if len(words) > 2 else []
    return [(words[0], "_FIRST"), *last_names, *without_middle_names]
