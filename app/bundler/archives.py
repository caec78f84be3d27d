"""Deterministic archives of several files."""

import io
import json
import zipfile


def read_zip_members(archive: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(archive)) as zip_file:
        return {name: zip_file.read(name) for name in sorted(zip_file.namelist()) if not name.endswith("/")}


def encode_zip(files: dict[str, bytes]) -> bytes:
    """Return an uncompressed zip of `files`: the archive compresses far better as a unit than per member."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, content in files.items():
            archive.writestr(zipfile.ZipInfo(path), content)
    return buffer.getvalue()


def encode_tree(files: dict[str, bytes]) -> bytes:
    """Return a JSON line of paths and sizes, followed by the contents. python.js decodes it."""
    index = json.dumps([[path, len(content)] for path, content in files.items()])
    return b"".join([index.encode(), b"\n", *files.values()])
