"""Implementations of the storage protocols on IndexedDB and Web Storage."""

import asyncio
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from pyodide.ffi import JsException
from pyscript import window
from pyscript.ffi import create_proxy, to_js

from traceloupe.errors import StorageError

DATABASE_NAME = "traceloupe"
OBJECT_STORE_NAME = "objects"
# Pages on one origin, and all files on disk in Chromium, share Web Storage.
NAMESPACE = "traceloupe/"


@contextmanager
def _translate_errors() -> Generator[None]:
    try:
        yield
    except JsException as error:
        if error.name == "QuotaExceededError":
            raise StorageError("The browser's storage is full. Free some disk space, or delete a project.") from error
        raise StorageError(
            f"The browser refuses this page its storage ({error.name}). Allow site data, or leave private browsing."
        ) from error


async def _wait_for_result(target: Any) -> Any:
    """Wait for the IndexedDB request or transaction `target` to complete, and return its result."""
    completion: asyncio.Future[None] = asyncio.get_running_loop().create_future()
    listener = create_proxy(lambda event: None if completion.done() else completion.set_result(None))
    events = ("success", "error") if hasattr(target, "onsuccess") else ("complete", "abort")
    for event in events:
        target.addEventListener(event, listener)
    try:
        await completion
    finally:
        for event in events:
            target.removeEventListener(event, listener)
        listener.destroy()
    if error := target.error:
        raise JsException(error.name, error.message)
    return getattr(target, "result", None)


class IndexedDbStore:
    def __init__(self) -> None:
        self._connection: Any = None

    async def get_many(self, keys: Sequence[str]) -> list[bytes | None]:
        with _translate_errors():
            object_store = await self._open_object_store("readonly")
            requests = [object_store.get(key) for key in keys]
            await _wait_for_result(requests[-1])  # Requests complete in order.
            return [None if (value := request.result) is None else value.to_bytes() for request in requests]

    async def get_object(self, key: str) -> Any:
        with _translate_errors():
            return await _wait_for_result((await self._open_object_store("readonly")).get(key))

    async def scan(self, prefix: str) -> dict[str, bytes]:
        with _translate_errors():
            object_store = await self._open_object_store("readonly")
            keys = object_store.getAllKeys(_build_prefix_range(prefix))
            values = await _wait_for_result(object_store.getAll(_build_prefix_range(prefix)))
            return {key: value.to_bytes() for key, value in zip(keys.result, values, strict=True)}

    async def write(self, changes: Mapping[str, Any]) -> None:
        with _translate_errors():
            object_store = await self._open_object_store("readwrite")
            try:
                for key, value in changes.items():
                    object_store.delete(key) if value is None else object_store.put(to_js(value), key)
            except JsException:
                object_store.transaction.abort()
                raise
            await _wait_for_result(object_store.transaction)

    async def clear(self, prefix: str) -> None:
        with _translate_errors():
            object_store = await self._open_object_store("readwrite")
            object_store.delete(_build_prefix_range(prefix))
            await _wait_for_result(object_store.transaction)

    async def _open_object_store(self, mode: str) -> Any:
        if self._connection is None:
            request = window.indexedDB.open(DATABASE_NAME, 1)
            request.onupgradeneeded = upgrade = create_proxy(
                lambda event: request.result.createObjectStore(OBJECT_STORE_NAME)
            )
            self._connection = await _wait_for_result(request)
            upgrade.destroy()
        return self._connection.transaction(OBJECT_STORE_NAME, mode).objectStore(OBJECT_STORE_NAME)


def _build_prefix_range(prefix: str) -> Any:
    return window.IDBKeyRange.bound(prefix, prefix + "\uffff")


class WebStorage:
    def __init__(self, name: str) -> None:
        self._name = name

    def get(self, key: str) -> str | None:
        with suppress(JsException):
            return self._storage.getItem(NAMESPACE + key) or None
        return None

    def scan(self, prefix: str) -> dict[str, str]:
        with suppress(JsException):
            keys = [key for key in window.Object.keys(self._storage) if key.startswith(NAMESPACE + prefix)]
            return {key.removeprefix(NAMESPACE): value for key in keys if (value := self._storage.getItem(key))}
        return {}

    def set(self, key: str, value: str) -> None:
        with _translate_errors():
            self._storage.setItem(NAMESPACE + key, value)

    def remove(self, key: str) -> None:
        with suppress(JsException):
            self._storage.removeItem(NAMESPACE + key)

    @property
    def _storage(self) -> Any:
        # Reading the property throws when the browser blocks site data.
        return getattr(window, self._name)
