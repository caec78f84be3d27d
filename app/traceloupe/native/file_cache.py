"""The on-disk answer cache, which lets an interrupted run resume without repeating paid calls."""

import sqlite3
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from traceloupe.errors import StorageError


class FileCache:
    """One SQLite file. Each answer is committed as it arrives, and several processes can share it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._convert_errors():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(mode=0o600)
            self._database = sqlite3.connect(path, isolation_level=None, timeout=30)
            self._database.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS answers_v1 (key TEXT PRIMARY KEY, answer TEXT NOT NULL)"
            )

    def get(self, key: str) -> str | None:
        with self._convert_errors():
            row = self._database.execute("SELECT answer FROM answers_v1 WHERE key = ?", (key,)).fetchone()
        return row[0] if row else None

    def __setitem__(self, key: str, answer: str) -> None:
        with self._convert_errors():
            self._database.execute("INSERT OR REPLACE INTO answers_v1 VALUES (?, ?)", (key, answer))

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _convert_errors(self) -> Generator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            advice = "Name another file with --cache-file, or run with --no-cache."
            raise StorageError(f"The cache {self._path} cannot be used ({error}). {advice}") from error
