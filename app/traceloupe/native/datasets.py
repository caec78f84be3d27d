"""Datasets stored in a directory, one file each, for the command and the Python API."""

import os
import re
import sqlite3
from collections.abc import Generator
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from pathlib import Path
from urllib.parse import quote, unquote

from traceloupe.datasets.examples import Dataset
from traceloupe.datasets.reader import DatasetFile, read_dataset
from traceloupe.datasets.repository import DatasetRepository, Version
from traceloupe.datasets.rows import Notify
from traceloupe.errors import InputError
from traceloupe.native.files import PRIVATE_DIRECTORY, OutputError, convert_write_errors, create_directory, write_file
from traceloupe.records import read_document

LOCK_TIMEOUT_SECONDS = 300


class DatasetDirectory:
    def __init__(self, path: Path | None = None) -> None:
        self.path = path or Path(os.environ.get("TRACELOUPE_DATASETS") or PRIVATE_DIRECTORY / "datasets")

    def list_names(self) -> list[str]:
        return sorted(unquote(file.stem) for file in self.path.glob("*.json"))

    def load(self, name: str, version: int | None = None) -> Dataset:
        return self.read_repository(name).load(name, version)

    def list_versions(self, name: str) -> list[Version]:
        return self.read_repository(name).list_versions(name)

    @contextmanager
    def edit(self, name: str) -> Generator[DatasetRepository]:
        """Yield a repository that holds the dataset `name`, and write it back. Other processes block until then."""
        with self._acquire_lock():
            repository = self.read_repository(name)
            yield repository
            stored = DatasetFile(dataset=repository.load(name), history=tuple(repository.list_versions(name)))
            write_file(self.get_path(name), stored.to_json())

    def delete(self, name: str) -> None:
        with self._acquire_lock():
            self.list_versions(name)  # raises InputError if there is no such dataset
            self.get_path(name).unlink()

    @contextmanager
    def _acquire_lock(self) -> Generator[None]:
        """An exclusive SQLite transaction is a file lock that is portable and is released when its process dies."""
        with convert_write_errors(self.path):
            create_directory(self.path)
        with ExitStack() as stack:
            try:
                connection = sqlite3.connect(self.path / ".lock", timeout=LOCK_TIMEOUT_SECONDS)
                stack.enter_context(closing(connection)).execute("BEGIN EXCLUSIVE")
            except sqlite3.Error as error:
                raise OutputError(f"{self.path} cannot be locked for writing: {error}. Nothing was saved.") from error
            yield

    def get_path(self, name: str) -> Path:
        return self.path / (re.sub(r"[^\w .-]", lambda match: quote(match[0], safe=""), name) + ".json")

    def read_repository(self, name: str) -> DatasetRepository:
        repository = DatasetRepository.create_in_memory()
        file = self.get_path(name)
        if file.exists():
            stored = read_document(DatasetFile, file.read_bytes(), str(file))
            # A file that was exported from the page and copied here has no history.
            history = stored.history or (
                Version(
                    number=1,
                    created_at=datetime.fromtimestamp(file.stat().st_mtime).astimezone(),
                    added=stored.dataset.examples,
                    size=len(stored.dataset.examples),
                ),
            )
            repository.datasets.put(name, stored.dataset.replace(name=name, examples=(), version=len(history)))
            repository.versions.write({f"{name}@{number}": version for number, version in enumerate(history, 1)})
        return repository


def find_dataset(
    file_or_name: str, directory: DatasetDirectory | None = None, notify: Notify = lambda notice: None
) -> Dataset:
    """Load a file of examples, or else a saved dataset given as `NAME` or `NAME@VERSION`."""
    path = Path(file_or_name)
    if path.exists() and not path.is_dir():
        return read_dataset(path.read_bytes(), path.name, notify)
    directory = directory or DatasetDirectory()
    names = directory.list_names()
    if file_or_name in names:
        return directory.load(file_or_name)
    name, _, version = file_or_name.rpartition("@")
    if name in names and version.isdecimal():
        return directory.load(name, int(version))
    hint = f"Saved in {directory.path}: {', '.join(names)}." if names else "Check the path."
    raise InputError(f"“{file_or_name}” is neither a file nor a saved dataset. {hint}")
