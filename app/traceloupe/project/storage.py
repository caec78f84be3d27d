"""The storage protocols, and the write buffer in front of the asynchronous store."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol

from traceloupe.errors import StorageError


class KeyValueStore(Protocol):
    """Large, ordered and asynchronous: IndexedDB in the page. Every method may raise `StorageError`."""

    async def get_many(self, keys: Sequence[str]) -> list[bytes | None]: ...

    async def scan(self, prefix: str) -> dict[str, bytes]: ...

    async def write(self, changes: Mapping[str, bytes | None]) -> None:
        """Apply `changes` atomically. A value of None deletes its key."""

    async def clear(self, prefix: str) -> None: ...


class SyncKeyValueStore(Protocol):
    """Small and synchronous: localStorage in the page. Only `set` may raise `StorageError`."""

    def get(self, key: str) -> str | None: ...

    def scan(self, prefix: str) -> dict[str, str]: ...

    def set(self, key: str, value: str) -> None: ...

    def remove(self, key: str) -> None: ...


class WriteBuffer:
    """Holds each write until the store confirms it.

    If storage is full or denied, pending writes stay readable, so work continues and a backup is complete.
    """

    def __init__(self, store: KeyValueStore) -> None:
        self.failure: str | None = None
        self.pending_writes: dict[str, bytes | None] = {}
        self._store = store
        self._write_lock = asyncio.Lock()

    async def get(self, key: str) -> bytes | None:
        return (await self.get_many([key]))[0]

    async def get_many(self, keys: Sequence[str]) -> list[bytes | None]:
        values = {key: self.pending_writes[key] for key in keys if key in self.pending_writes}
        if stored := [key for key in keys if key not in values]:
            values.update(zip(stored, await self._store.get_many(stored), strict=True))
        return [values[key] for key in keys]

    async def scan(self, prefix: str) -> dict[str, bytes]:
        pending_writes = {key: value for key, value in self.pending_writes.items() if key.startswith(prefix)}
        try:
            stored = await self._store.scan(prefix)
        except StorageError as error:
            self.failure, stored = str(error), {}
        return {key: value for key, value in sorted((stored | pending_writes).items()) if value is not None}

    async def clear(self, prefix: str) -> None:
        async with self._write_lock:
            self.pending_writes = {
                key: value for key, value in self.pending_writes.items() if not key.startswith(prefix)
            }
            await self._store.clear(prefix)

    async def flush(self) -> bool:
        """Write all pending changes to the store, and return whether that succeeded."""
        async with self._write_lock:
            if not self.pending_writes:
                return True
            batch = dict(self.pending_writes)
            try:
                await self._store.write(batch)
            except StorageError as error:
                self.failure = str(error)
                return False
            self.failure = None
            self.pending_writes = {
                key: value for key, value in self.pending_writes.items() if key not in batch or batch[key] is not value
            }
            return True


@dataclass
class Storage:
    """The storage context shared by the projects of one tab."""

    buffer: WriteBuffer
    journal: SyncKeyValueStore
    now: Callable[[], datetime]
    tab_id: str
    """Random, so that two tabs never write the same key."""
    broadcast: Callable[[str, bytes], None]
    """Sends a key and its value to the other tabs, which pass them to `Project.receive`."""
    on_change: Callable[[], None] = lambda: None
    _latest_timestamp: int = field(default=0, init=False)

    def generate_sequence_key(self) -> str:
        """Return a key suffix that sorts after every observed one, even if the system clock moved backwards."""
        self._latest_timestamp = max(self._latest_timestamp + 1, int(self.now().timestamp() * 1_000_000))
        return f"{self._latest_timestamp:017d}-{self.tab_id}"

    def observe_sequence_key(self, key: str) -> None:
        self._latest_timestamp = max(self._latest_timestamp, int(key.rpartition("/")[2].partition("-")[0]))
