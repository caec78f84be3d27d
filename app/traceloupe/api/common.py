"""File and logging helpers of the Python API."""

import logging
from collections.abc import Callable, Generator, Iterable
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from traceloupe.errors import InputError, TraceloupeError
from traceloupe.native import files

type File = str | PathLike[str]

log = logging.getLogger("traceloupe")
"""Notices that the command prints on standard error are logged here as warnings."""

loaded_paths: set[Path] = set()
"""The input files and directories that this process has loaded. A report or lossy export must not replace them."""


def record_loaded_paths(paths: Iterable[File]) -> None:
    loaded_paths.update(path.absolute() for path in map(Path, paths) if path.exists())


def log_notice(notice: str) -> None:
    log.warning("%s", notice)


@contextmanager
def attach_partial_result(get_partial: Callable[[], object]) -> Generator[None]:
    """On an interrupt or a `TraceloupeError`, attach the result of `get_partial` to the exception as `partial`."""
    try:
        yield
    except (TraceloupeError, KeyboardInterrupt) as error:
        if partial_result := get_partial():
            vars(error)["partial"] = partial_result
            error.add_note("What was finished is in this exception's `partial`.")
        raise


def read_file(file: File) -> tuple[bytes, str]:
    """Return the content and name of `file`."""
    try:
        return Path(file).read_bytes(), Path(file).name
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}. Check the path.") from error


def write_file(file: File, text: str) -> None:
    files.write_file(Path(file), text)
