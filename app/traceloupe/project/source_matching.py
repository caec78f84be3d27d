"""Match conversations that different reader versions made from the same source records."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Self

from traceloupe.project.conversation_store import ConversationStore
from traceloupe.scheduling import iter_cooperatively
from traceloupe.traces.conversation import Conversation
from traceloupe.traces.envelopes.records import UNKNOWN_FORMAT
from traceloupe.traces.unmapped.texts import list_texts

type TextHashes = frozenset[int]

_MAX_CANDIDATES = 200
_MIN_COVERED_FRACTION = 0.8
"""The fraction of a record's texts that its parts must hold. The rest may now be their envelope."""


async def match_equal_sources(
    store: ConversationStore, old_ids: Iterable[str], new_ids: Iterable[str]
) -> dict[str, str]:
    """Return the new id for each old id with byte-equal sources. Equal records are paired in order."""
    ids_by_hash: defaultdict[int, list[str]] = defaultdict(list)
    async for new_id in iter_cooperatively(list(new_ids)[::-1]):
        ids_by_hash[_hash_sources(await store.get(new_id))].append(new_id)
    matches = {}
    async for old_id in iter_cooperatively(list(old_ids)):
        old = await store.get(old_id)
        if old.sources and (candidates := ids_by_hash.get(_hash_sources(old))):
            matches[old_id] = candidates.pop()
    return matches


class OverlapMatcher:
    """Matches an old conversation whose records were joined into a new conversation, or split into several."""

    def __init__(self, store: ConversationStore, new_hashes: dict[str, TextHashes], used_ids: set[str]) -> None:
        self._store = store
        self._new_hashes = new_hashes
        self._new_index = _index_hashes(new_hashes)
        self._used_ids = used_ids
        """The new ids that already have an old one. Another candidate takes precedence."""

    @classmethod
    async def create(cls, store: ConversationStore, new_ids: Iterable[str], used_ids: Iterable[str]) -> Self:
        return cls(store, await _hash_texts(store, new_ids), set(used_ids))

    async def has_shared_text(self, old_id: str) -> bool:
        """Return whether most texts of `old_id` are in new conversations. It is a cheap precondition of a match."""
        hashes = (await _hash_texts(self._store, [old_id]))[old_id]
        return sum(text_hash in self._new_index for text_hash in hashes) >= _MIN_COVERED_FRACTION * len(hashes)

    async def match_conversations(self, old_ids: Iterable[str], *, allows_new_text: bool) -> dict[str, str]:
        """Return the new id for each of `old_ids` that has one.

        Without `allows_new_text`, a new conversation may hold only texts that `old_ids` hold.
        """
        old_hashes, new_hashes = await _hash_texts(self._store, old_ids), self._new_hashes
        old_index = _index_hashes(old_hashes)
        parts: defaultdict[str, list[str]] = defaultdict(list)
        async for new_id in iter_cooperatively(new_hashes):
            for old_id in _find_supersets(new_hashes[new_id], old_hashes, old_index):
                parts[old_id].append(new_id)
        matches = {}
        async for old_id, hashes in iter_cooperatively(old_hashes.items()):
            candidates = [
                new_id
                for new_id in _find_supersets(hashes, new_hashes, self._new_index)
                if allows_new_text or all(text_hash in old_index for text_hash in new_hashes[new_id])
            ]
            # One smaller conversation is another export, unless the old record was not understood.
            is_split = len(parts[old_id]) > 1 or self._store.all_rows[old_id].format == UNKNOWN_FORMAT
            covered_hashes = frozenset[int]().union(*(new_hashes[new_id] for new_id in parts[old_id]))
            if not candidates and is_split and len(covered_hashes) >= _MIN_COVERED_FRACTION * len(hashes):
                candidates = parts[old_id]
            if candidates:
                matches[old_id] = next((key for key in candidates if key not in self._used_ids), candidates[0])
                self._used_ids.add(matches[old_id])
        return matches


def _hash_sources(conversation: Conversation) -> int:
    return hash(tuple(sorted(bytes(source).strip() for source in conversation.sources)))


async def _hash_texts(store: ConversationStore, ids: Iterable[str]) -> dict[str, TextHashes]:
    hashes = {}
    async for conversation_id in iter_cooperatively(list(ids)):
        # Numbers count as texts, since two records may differ only in a time or a row number.
        records = [
            json.loads(bytes(source), parse_int=str, parse_float=str)
            for source in (await store.get(conversation_id)).sources
        ]
        hashes[conversation_id] = frozenset(hash(text) for _, text in list_texts(records))
    return hashes


def _index_hashes(hashes_by_id: Mapping[str, TextHashes]) -> dict[int, list[str]]:
    index: dict[int, list[str]] = {}
    for conversation_id, hashes in hashes_by_id.items():
        for text_hash in hashes:
            index.setdefault(text_hash, []).append(conversation_id)
    return index


def _find_supersets(
    hashes: TextHashes, hashes_by_id: Mapping[str, TextHashes], index: Mapping[int, list[str]]
) -> list[str]:
    """Return the ids whose hashes include `hashes`, the smallest set first."""
    candidates = min((index.get(text_hash, []) for text_hash in hashes), key=len, default=[])
    supersets = [key for key in candidates[:_MAX_CANDIDATES] if hashes <= hashes_by_id[key]]
    return sorted(supersets, key=lambda key: len(hashes_by_id[key]))
