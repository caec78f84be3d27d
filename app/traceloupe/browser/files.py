"""Browser files: uploads, downloads, and writable handles of the File System Access API."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from pyodide.ffi import JsException
from pyscript import document, window
from pyscript.ffi import to_js

from traceloupe.errors import InputError, StorageError

DOWNLOAD_LIFETIME_MS = 120_000


@dataclass(frozen=True)
class BrowserFile:
    name: str
    blob: Any

    @property
    def size(self) -> int:
        return int(self.blob.size)

    async def read(self, limit: int | None = None) -> bytes:
        try:
            content: bytes = (
                await (self.blob if limit is None else self.blob.slice(0, limit)).arrayBuffer()
            ).to_bytes()
        except JsException as error:
            raise InputError(f"{self.name} could not be read ({error.name}). Choose it again.") from error
        return content


def create_blob(*parts: Any) -> Any:
    return window.Blob.new(to_js(parts), type="application/octet-stream")


def download_file(name: str, *parts: Any) -> None:
    link = document.createElement("a")
    link.href = window.URL.createObjectURL(create_blob(*parts))
    link.download = name
    link.click()
    window.setTimeout(window.URL.revokeObjectURL, DOWNLOAD_LIFETIME_MS, link.href)


@dataclass(frozen=True)
class HandleFile:
    handle: Any

    @property
    def name(self) -> str:
        return str(self.handle.name)

    async def has_permission(self, should_prompt: bool) -> bool:
        check_permission = self.handle.requestPermission if should_prompt else self.handle.queryPermission
        return bool(await check_permission(mode="readwrite") == "granted")

    async def write(self, chunks: AsyncIterator[bytes]) -> None:
        try:
            stream = await self.handle.createWritable()
            try:
                async for chunk in chunks:
                    await stream.write(to_js(chunk))
            except BaseException:
                await stream.abort()
                raise
            await stream.close()
        except JsException as error:
            raise StorageError(f"{self.name} could not be written ({error.name}). Choose the file again.") from error
