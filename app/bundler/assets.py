"""An asset is a compressed file inside the page, written as text."""

import base64
import contextlib
import os
import pickle
import tempfile
import time
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Literal

from bundler.downloads import find_node_and_npm, install_node_modules
from bundler.workspace import BUNDLER, compute_digest, ensure_cache_directory, run_command, write_atomically

MAX_UNUSED_AGE = timedelta(days=7)


@dataclass(frozen=True)
class Asset:
    name: str
    files: dict[str, bytes]
    layout: Literal["file", "tree", "wheels"]
    codec: Literal["gzip", "zstd"] = "zstd"
    """Zstandard is smaller, but only Python decodes it, so the assets that start Python must use gzip."""
    optimize: int | None = None
    """The level at which `.py` files become `.pyc`, or None to keep them as source."""

    @cached_property
    def cache_file(self) -> Path:
        contents = (part for entry in self.files.items() for part in entry)
        key = compute_digest(hash_toolchain(), f"{self.name} {self.layout} {self.codec} {self.optimize}", *contents)
        return ensure_cache_directory("assets") / key


def build_file_asset(name: str, content: bytes, codec: Literal["gzip", "zstd"] = "zstd") -> Asset:
    return Asset(name, {name: content}, "file", codec)


def hash_toolchain() -> str:
    """Return a hash that changes whenever the same files could be packed differently."""
    tools = [BUNDLER / name for name in ("archives.py", "assets.py", "in_pyodide.mjs", "packer.py")]
    return compute_digest(
        (install_node_modules() / "pyodide/package.json").read_bytes(), *(tool.read_bytes() for tool in tools)
    )


def run_in_pyodide(description: str, code: str, **mounts: Path) -> str:
    node, _ = find_node_and_npm()
    mount_arguments = (str(part) for name, directory in mounts.items() for part in (f"/{name}", directory))
    return run_command(
        description, node, BUNDLER / "in_pyodide.mjs", install_node_modules() / "pyodide", code, *mount_arguments
    )


def render_element(name: str, packed: bytes) -> bytes:
    """Encode `packed` as Ascii85, which adds a quarter where base64 adds a third.

    `~` replaces `<`, which could end the element.
    """
    text = base64.a85encode(packed, pad=True).replace(b"z", b"!!!!!").replace(b"<", b"~")
    return b'<script type="text/plain" data-asset="%s" data-size="%d">%s</script>' % (name.encode(), len(packed), text)


def pack_assets(assets: list[Asset]) -> list[bytes]:
    """Return each asset's HTML element, packing only the assets that are not cached."""
    if missing := [asset for asset in assets if not asset.cache_file.exists()]:
        with tempfile.TemporaryDirectory() as temporary_directory:
            request_directory = Path(temporary_directory)
            for asset in missing:
                request = {
                    "files": asset.files,
                    "layout": asset.layout,
                    "codec": asset.codec,
                    "optimize": asset.optimize,
                }
                (request_directory / f"{asset.name}.request").write_bytes(pickle.dumps(request, protocol=5))
            run_in_pyodide(
                f"Packing {', '.join(asset.name for asset in missing)}",
                "import sys; sys.path.insert(0, '/'); from bundler.packer import main; main()",
                bundler=BUNDLER,
                requests=request_directory,
                bytecode=ensure_cache_directory(f"bytecode/{hash_toolchain()}"),
            )
            for asset in missing:
                write_atomically(
                    asset.cache_file,
                    render_element(asset.name, (request_directory / f"{asset.name}.packed").read_bytes()),
                )
    for asset in assets:
        os.utime(asset.cache_file)
    prune_asset_cache()
    return [asset.cache_file.read_bytes() for asset in assets]


def prune_asset_cache() -> None:
    """Delete cached assets unused for `MAX_UNUSED_AGE`, since every source edit adds a packed copy of the package."""
    for entry in ensure_cache_directory("assets").iterdir():
        with contextlib.suppress(FileNotFoundError):  # a concurrent build may prune the same entry
            if entry.is_file() and entry.stat().st_mtime < time.time() - MAX_UNUSED_AGE.total_seconds():
                entry.unlink()
