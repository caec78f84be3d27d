"""The checkout's paths, and a cache that concurrent builds can share."""

import hashlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUNDLER = ROOT / "app" / "bundler"
PACKAGE = ROOT / "app" / "traceloupe"
WEB = ROOT / "app" / "web"


class BuildError(Exception):
    """A build failure, with its cause and the next step."""


def ensure_cache_directory(name: str) -> Path:
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or Path.home() / ".cache"
    directory = Path(os.environ.get("TRACELOUPE_BUILD_CACHE") or Path(user_cache, "traceloupe-build")).resolve() / name
    directory.mkdir(parents=True, exist_ok=True)
    return directory


def compute_digest(*parts: bytes | str) -> str:
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return hasher.hexdigest()[:24]


def ensure_cached(kind: str, key: str, populate: Callable[[Path], object]) -> Path:
    """Return the directory that `populate` wrote for `key`. It is created atomically, so builds need no lock."""
    entry = ensure_cache_directory(kind) / key
    if not entry.exists():
        with tempfile.TemporaryDirectory(dir=entry.parent) as temporary_directory:
            temporary_path = Path(temporary_directory, key)
            temporary_path.mkdir()
            populate(temporary_path)
            try:
                temporary_path.rename(entry)
            except OSError:
                if not entry.exists():  # otherwise a concurrent build wrote the same content
                    raise
    return entry


def write_atomically(path: Path, content: bytes) -> None:
    """Replace the file at `path` atomically."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as temporary_directory:
        temporary_path = Path(temporary_directory, path.name)
        temporary_path.write_bytes(content)
        temporary_path.replace(path)


def run_command(description: str, *command: str | Path, cwd: Path | None = None) -> str:
    print(f"{description} ...", file=sys.stderr)
    process = subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8", errors="replace")
    if process.returncode:
        raise BuildError(f"{description} failed:\n{(process.stdout + process.stderr).strip()[-3000:]}")
    return process.stdout
