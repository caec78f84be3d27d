"""File output for the command and the Python API: validation, atomic writes and the private directory."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager
from pathlib import Path

from traceloupe.errors import InputError
from traceloupe.traces.own_formats import HEAD_BYTES, detect_own_format

type OptionalPath = str | os.PathLike[str] | None

PRIVATE_DIRECTORY = Path(".traceloupe")
"""Holds unredacted files. Only its owner can read it, and Git ignores it."""
_REPLACEABLE_FORMATS = ("report", "monitor")


class OutputError(InputError):
    """An output path that is not writable, or that would overwrite an input or another output."""


@contextmanager
def convert_write_errors(path: Path) -> Generator[None]:
    """Raise `OutputError` in place of an `OSError`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OutputError(f"{path} cannot be written: {error.strerror}. Choose another path.") from error


def write_file(path: Path, content: str | bytes) -> None:
    """Replace `path` atomically, keeping the mode of an existing file. Text is encoded as UTF-8.

    A file under `PRIVATE_DIRECTORY` is created with mode 0600.
    """
    data = content.encode(errors="replace") if isinstance(content, str) else content
    with convert_write_errors(path):
        if _is_stream(path):
            path.write_bytes(data)
            return
        create_directory(path.parent)
        target = path.resolve()
        exists = target.exists()
        temporary = target.with_name(f".traceloupe-{secrets.token_hex(8)}.tmp")
        mode = 0o600 if exists or PRIVATE_DIRECTORY.name in path.parts else 0o666
        try:
            with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())
            if exists:
                shutil.copymode(target, temporary)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)


def create_directory(directory: Path) -> None:
    """Create `directory` with its parents. A `PRIVATE_DIRECTORY` among them gets mode 0700 and a `.gitignore`."""
    directory.mkdir(parents=True, exist_ok=True)
    for ancestor in (directory, *directory.parents):
        if ancestor.name == PRIVATE_DIRECTORY.name:
            if ancestor.stat().st_mode & 0o077:
                ancestor.chmod(0o700)
            if not (ignore_file := ancestor / ".gitignore").exists():
                ignore_file.write_text("*\n")


def validate_outputs(outputs: Iterable[OptionalPath], inputs: Iterable[OptionalPath] = ()) -> None:
    """Raise `OutputError` unless every output is writable and is neither an input nor another output.

    Call it before any paid request. `inputs` are files or directories. `None`, `"-"` and inputs that are not paths on
    disk, such as dataset names, are skipped. Missing parent directories are created.
    """
    input_paths = _select_paths(inputs)
    validated: list[Path] = []
    for path in _select_paths(outputs):
        with convert_write_errors(path):
            if _is_stream(path):
                continue
            if path.exists() and _is_input(path, input_paths):
                raise OutputError(f"{path} is an input. Write to another file.")
            if any(_is_same_file(path, other) for other in validated):
                raise OutputError(f"{path} is given for two outputs. Give each output its own file.")
            create_directory(path.parent)
            if path.exists():
                path.open("ab").close()
            tempfile.TemporaryFile(dir=path.resolve().parent).close()
        validated.append(path)


def _select_paths(values: Iterable[OptionalPath]) -> list[Path]:
    return [Path(value) for value in values if value and os.fspath(value) != "-"]


def _is_input(path: Path, inputs: Sequence[Path]) -> bool:
    """Whether `path` is one of `inputs` or lies in one. An earlier run's report in a directory is never read."""
    if any(_is_same_file(path, input_path) for input_path in inputs):
        return True
    if not any(_is_same_file(path, file) for directory in inputs for file in directory.rglob("*")):
        return False
    with path.open("rb") as stream:
        return detect_own_format(stream.read(HEAD_BYTES)) not in _REPLACEABLE_FORMATS


def _is_same_file(first: Path, second: Path) -> bool:
    return first.samefile(second) if first.exists() and second.exists() else first.resolve() == second.resolve()


def _is_stream(path: Path) -> bool:
    """Whether `path` is a device or a pipe, such as /dev/stdout."""
    return path.exists() and not path.is_file() and not path.is_dir()
