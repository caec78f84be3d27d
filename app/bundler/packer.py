"""Compiles and compresses assets. Runs inside Pyodide, whose bytecode and compressors are the same on any machine."""

import gzip
import hashlib
import importlib.util
import marshal
import pickle
import uuid
from compression import zstd
from pathlib import Path

from bundler.archives import encode_tree, encode_zip, read_zip_members

REQUESTS = Path("/requests")
BYTECODE = Path("/bytecode")
UNCHECKED_HASH = (1).to_bytes(4, "little")


def compile_source(path: str, source: bytes, optimize: int) -> bytes:
    cached = BYTECODE / hashlib.sha256(f"{path} {optimize} ".encode() + source).hexdigest()
    if not cached.exists():
        code = compile(source, path, "exec", dont_inherit=True, optimize=optimize)
        temporary_path = cached.with_suffix(f".{uuid.uuid4().hex}")
        temporary_path.write_bytes(importlib.util.MAGIC_NUMBER + UNCHECKED_HASH + bytes(8) + marshal.dumps(code))
        temporary_path.replace(cached)
    return cached.read_bytes()


def compile_files(files: dict[str, bytes], optimize: int) -> dict[str, bytes]:
    return dict(
        (f"{path}c", compile_source(path, content, optimize)) if path.endswith(".py") else (path, content)
        for path, content in files.items()
    )


def pack(files: dict[str, bytes], layout: str, codec: str, optimize: int | None) -> bytes:
    if optimize is not None:
        files = compile_files(files, optimize)
    if layout == "wheels":
        files = {name: encode_zip(read_zip_members(content)) for name, content in files.items()}
    uncompressed = b"".join(files.values()) if layout == "file" else encode_tree(files)
    packed: bytes = gzip.compress(uncompressed, mtime=0) if codec == "gzip" else zstd.compress(uncompressed, level=19)
    return packed


def main() -> None:
    for request in sorted(REQUESTS.glob("*.request")):
        request.with_suffix(".packed").write_bytes(pack(**pickle.loads(request.read_bytes())))
