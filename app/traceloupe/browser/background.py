"""Runs a job in a second Python, in a Web Worker, so the page stays responsive and the job can be stopped."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Sequence
from typing import Any, BinaryIO

from js import bundle
from pyodide.ffi import to_js

from traceloupe.errors import InputError

type JsFile = Any
"""A JavaScript `File` or `Blob`."""

type Job = Callable[[bytes, list[tuple[str, BinaryIO]]], Iterator[bytes] | AsyncIterator[bytes]]
"""A top-level generator function of this package, plain or async. The worker imports it by name."""

_idle_workers: list[Any] = []


def start_idle_worker(job: Job | None = None, *modules: str) -> None:
    """Start a worker and import the module of `job` and `modules` in it, so that the next `run_in_worker` starts at
    once.
    """
    if not _idle_workers:
        _idle_workers.append(bundle.startWorker())
    if job:
        for module in (job.__module__, *modules):
            _idle_workers[0].preload(module)


async def run_in_worker(
    job: Job, payload: bytes, files: Sequence[tuple[str, JsFile]] = (), packages: Sequence[str] = ()
) -> AsyncGenerator[bytes]:
    """Yield the chunks of `job`. Iterate inside `contextlib.aclosing`, because closing terminates the worker.

    Each call uses its own worker, whose memory is released when the call ends.
    """
    start_idle_worker()
    worker = _idle_workers.pop()
    try:
        names, blobs = [name for name, _ in files], [blob for _, blob in files]
        await worker.send(f"{job.__module__}:{job.__name__}", *map(to_js, (payload, names, blobs, list(packages))))
        while (message := await worker.receive()).kind == "chunk":
            yield message.content.to_bytes()
        if message.kind == "user_error":
            raise InputError(message.content)
        if message.kind == "internal_error":
            raise RuntimeError(f"{job.__name__} failed in the background:\n{message.content}")
    finally:
        worker.stop()
