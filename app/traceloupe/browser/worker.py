"""The entry point that runs inside a Web Worker started by `background`."""

import gc
import io
import pkgutil
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import Any, BinaryIO

from js import FileReaderSync
from pyodide.ffi import JsException, to_js

from traceloupe.browser.background import Job, JsFile
from traceloupe.browser.packages import install_package
from traceloupe.errors import InputError, TraceloupeError

# Each read of a Blob is a round trip to another process, so small ones are slow.
READ_SIZE = 4 << 20


class BlobReader(io.RawIOBase):
    """Reads a JavaScript Blob slice by slice."""

    def __init__(self, name: str, blob: JsFile) -> None:
        self.name = name
        self._blob = blob
        self._size = int(blob.size)
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}[whence]
        if position < 0:
            raise OSError(f"Cannot seek to the negative position {position}.")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        content = self._read_slice(len(buffer))
        content.assign_to(memoryview(buffer)[: content.byteLength])
        return int(content.byteLength)

    def readall(self) -> bytes:
        content: bytes = self._read_slice(self._size).to_bytes()
        return content

    def _read_slice(self, byte_count: int) -> Any:
        try:
            content = FileReaderSync.new().readAsArrayBuffer(
                self._blob.slice(self._position, self._position + byte_count)
            )
        except JsException as error:
            raise InputError(
                f"{self.name} could not be read. It may be a folder, or have changed since you chose it. "
                "Choose the file again."
            ) from error
        self._position += content.byteLength
        return content


class BlobStream(io.BufferedReader):
    # The inherited `read1` bypasses the buffer, even for small reads.
    read1 = io.BufferedReader.read


async def run_job(
    emit: Callable[[str, object], Awaitable[None]],
    job_name: str,
    payload: Any,
    names: Iterable[str],
    blobs: Iterable[JsFile],
    packages: Iterable[str],
) -> None:
    try:
        for package in packages:
            await install_package(package)
        job: Job = pkgutil.resolve_name(job_name)
        gc.freeze()  # Imported objects live until the worker ends, so the collector can skip them.
        gc.set_threshold(50_000)
        files: list[tuple[str, BinaryIO]] = [
            (name, BlobStream(BlobReader(name, blob), READ_SIZE)) for name, blob in zip(names, blobs, strict=True)
        ]
        chunks = job(payload.to_bytes(), files)
        if isinstance(chunks, AsyncIterator):
            async for chunk in chunks:
                await emit("chunk", to_js(chunk))
        else:
            for chunk in chunks:
                await emit("chunk", to_js(chunk))
    except TraceloupeError as error:
        await emit("user_error", str(error))
    except MemoryError:
        await emit("user_error", "The browser ran out of memory. Split the input into smaller files and try again.")
    except BaseException:  # even SystemExit, since the page waits for a last message
        await emit("internal_error", traceback.format_exc())
    else:
        await emit("done", "")
