"""A directory as the source of a live flow's traces."""

import time
from pathlib import Path

from traceloupe.experiments.extraction.trace_join import read_traces
from traceloupe.traces.conversation import Conversation
from traceloupe.traces.merge import merge_conversations

_SCAN_INTERVAL = 0.125


class DirectoryTraceSource:
    """Polls trace files of any supported format. Only files written since the run began are opened."""

    def __init__(self, path: Path) -> None:
        self.location = str(path)
        self._path = path
        self._file_states = self._read_file_states()
        self._traces: dict[str, Conversation] = {}
        self._scanned_at = 0.0

    async def fetch(self, trace_id: str) -> Conversation | None:
        for path in (self._path / trace_id, self._path / f"{trace_id}.json"):
            if path.is_file():  # Genkit's own layout, which needs no search
                return next(iter(read_traces(path.name, path.read_bytes())), None)
        if time.monotonic() - self._scanned_at > _SCAN_INTERVAL:
            self._scan()
        return self._traces.get(trace_id)

    def _scan(self) -> None:
        file_states = self._read_file_states()
        for path, file_state in file_states.items():
            if self._file_states.get(path) != file_state:
                for trace in read_traces(path.name, path.read_bytes()):
                    existing = self._traces.get(trace.id)
                    self._traces[trace.id] = merge_conversations(existing, trace) if existing else trace
        self._file_states, self._scanned_at = file_states, time.monotonic()

    def _read_file_states(self) -> dict[Path, tuple[int, int]]:
        paths = [self._path] if self._path.is_file() else [path for path in self._path.rglob("*") if path.is_file()]
        return {path: ((status := path.stat()).st_mtime_ns, status.st_size) for path in paths}


def open_trace_source(location: str | None) -> DirectoryTraceSource | str | None:
    """Return a value for `RunConfig.traces`. `location` is a directory, a file or a telemetry server's URL."""
    return DirectoryTraceSource(Path(location)) if location and "://" not in location else location
