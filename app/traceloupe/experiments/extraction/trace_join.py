"""Joins each reply of a live flow to its trace, since the reply contains no retrieved context."""

import asyncio
import io
import re
from collections.abc import Awaitable, Callable
from typing import Protocol

from traceloupe.errors import InputError
from traceloupe.experiments.conversations import serialize_trace
from traceloupe.experiments.extraction.extractors import Extractors, Trace
from traceloupe.experiments.runs import Row, RowError
from traceloupe.experiments.targets.http import normalize_url, strip_query
from traceloupe.llm.transport import HttpRequest, Transport, TransportError
from traceloupe.traces.conversation import Conversation
from traceloupe.traces.reader import read_files

TRACE_TIMEOUT_SECONDS = 15.0
"""Seconds to wait for a trace. OpenTelemetry's exporters send every five by default."""
_POLL_INTERVAL_SECONDS = 0.25
_MAX_INITIAL_MISSES = 3
# The id is untrusted input from the application under test, and becomes part of a path or a URL.
_TRACE_ID = re.compile(r"[\w-]{1,128}", re.ASCII)
NO_TRACE_ID_MESSAGE = (
    "The reply has no x-genkit-trace-id header, so its trace cannot be found. "
    "A browser sees the header only if the app names it in Access-Control-Expose-Headers."
)


class TraceSource(Protocol):
    location: str

    async def fetch(self, trace_id: str) -> Conversation | None:
        """Return the spans of the trace that have arrived so far, or None."""
        ...


class TelemetryServer:
    def __init__(self, url: str, transport: Transport) -> None:
        self.location = strip_query(normalize_url(url)).rstrip("/").removesuffix("/api/traces")
        self._transport = transport

    async def fetch(self, trace_id: str) -> Conversation | None:
        try:
            response = await self._transport.send(
                HttpRequest(f"{self.location}/api/traces/{trace_id}", "GET", timeout=30)
            )
        except TransportError as error:
            raise RowError(f"The trace could not be fetched. {error}") from error
        return next(iter(read_traces("trace.json", response.body)), None) if response.ok else None


def read_traces(name: str, content: bytes) -> list[Conversation]:
    """Return the traces in `content`. A partially written file gives none, and is read again on the next poll."""
    items = read_files([(name, io.BytesIO(content))]) if content else ()
    return [item for item in items if isinstance(item, Conversation) and item.spans]


class TraceJoin:
    def __init__(
        self,
        source: TraceSource,
        extractors: Extractors | None = None,
        timeout: float = TRACE_TIMEOUT_SECONDS,
        sleep: Callable[[float], Awaitable[None]] = asyncio.sleep,
    ) -> None:
        self.extractors = extractors or Extractors()
        self._source, self._timeout, self._sleep = source, timeout, sleep
        self._joined_count = self._missed_count = 0

    async def join(self, row: Row) -> Row:
        """Return `row` with its trace's context and steps, and with the extractors' overrides applied."""
        try:
            trace = await self._wait_for_trace(row.trace_ids[0] if row.trace_ids else "")
        except RowError as error:
            self._missed_count += 1
            if not self._joined_count and self._missed_count >= _MAX_INITIAL_MISSES:
                raise InputError(f"{error} None of the first traces was found, so the run was stopped.") from error
            raise
        self._joined_count += 1
        values = {
            "context": row.context or tuple(trace.get_default("context")),
            **await self.extractors.extract_overrides(trace),
        }
        is_retrieval_empty = (row.found_nothing or trace.is_retrieval_empty) and not values["context"]
        return row.replace(
            **values, found_nothing=is_retrieval_empty, steps=serialize_trace(row.input, trace.conversation.steps)
        )

    async def _wait_for_trace(self, trace_id: str) -> Trace:
        if not _TRACE_ID.fullmatch(trace_id):
            raise RowError(NO_TRACE_ID_MESSAGE)
        span_count = None
        for _ in range(max(2, round(self._timeout / _POLL_INTERVAL_SECONDS))):
            conversation = await self._source.fetch(trace_id)
            trace = Trace(conversation) if conversation else None
            # Genkit also exports a span when it starts, with no end.
            if trace and trace.root and not trace.root.parent_id and trace.root.duration is not None:
                # Spans are sent one by one, and a child can arrive just after its root.
                if span_count == len(trace.spans):
                    return trace
                span_count = len(trace.spans)
            await self._sleep(_POLL_INTERVAL_SECONDS)
        raise RowError(
            f"The trace {trace_id} did not arrive in full at {self._source.location} within {self._timeout:g} seconds. "
            "Check that the app writes its traces there."
        )
