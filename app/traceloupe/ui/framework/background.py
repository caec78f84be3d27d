"""Runs a job on files in a worker, or on the main thread if it would finish before a worker could start."""

import asyncio
import io
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing
from typing import BinaryIO

from traceloupe.traces.containers.signatures import BINARY_READERS_PACKAGE, HEAD_BYTES, is_binary
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.host import UserFile

MAX_INLINE_BYTES = 2_000_000
ESTIMATED_COMPRESSION_RATIO = 10


async def run_file_job(
    app: App, job: Callable[[bytes, list[tuple[str, BinaryIO]]], Iterator[bytes]], payload: bytes, files: list[UserFile]
) -> AsyncGenerator[bytes]:
    packages = await list_reader_packages(files)
    estimated_bytes = sum(file.size for file in files) * (ESTIMATED_COMPRESSION_RATIO if packages else 1)
    if estimated_bytes > MAX_INLINE_BYTES:
        async with aclosing(app.host.run_in_worker(job, payload, files, packages)) as chunks:
            async for chunk in chunks:
                yield chunk
    else:
        for package in packages:
            await app.host.install_package(package)
        for chunk in job(payload, [(file.name, io.BytesIO(await file.read())) for file in files]):
            yield chunk
            await asyncio.sleep(0)


async def read_table_file(app: App, file: UserFile) -> bytes:
    """Return the content of `file`, after installing the libraries that `read_table` needs for it."""
    for package in await list_reader_packages([file]):
        await app.host.install_package(package)
    return await file.read()


async def list_reader_packages(files: list[UserFile]) -> list[str]:
    """Return the packages that must be installed to read `files`."""
    for file in files:
        if is_binary(await file.read(HEAD_BYTES)):
            return [BINARY_READERS_PACKAGE]
    return []
