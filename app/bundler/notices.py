"""The licences of everything inside the page."""

import json
import re
from collections.abc import Iterable, Iterator
from email import message_from_bytes

from bundler.archives import read_zip_members
from bundler.downloads import get_wheel_path, install_node_modules
from bundler.workspace import BUNDLER, PACKAGE, ROOT, WEB

LICENCE_FILE = re.compile(r"(^|/)(licen[cs]e|copying|notice)[^/]*$", re.IGNORECASE)

# In the lock file as dependencies, but no part of the page.
NOT_BUNDLED = re.compile(r"ws|esbuild-wasm|@types/.*")

REMARKS = {
    "@pyscript/core": "Changed: its plug-ins and its package cache are left out.",
    "hyparquet": "Changed: the offset and the length of each run are checked.",
    "pyodide": "Source: https://github.com/pyodide/pyodide. Built with Emscripten (MIT).",
}


def iter_npm_notices() -> Iterator[tuple[str, str]]:
    for path in sorted(json.loads((WEB / "package-lock.json").read_bytes())["packages"]):
        if not path or NOT_BUNDLED.fullmatch(path.rpartition("node_modules/")[2]):
            continue
        directory = install_node_modules().parent / path
        metadata = json.loads((directory / "package.json").read_bytes())
        files = [*sorted(filter(lambda file: LICENCE_FILE.search(file.name), directory.iterdir()), key=str)]
        files += (BUNDLER / "licenses").glob(f"{metadata['name']}.txt")  # for a package that ships no text
        texts = [REMARKS.get(metadata["name"], ""), *(file.read_text("utf-8") for file in files)]
        credit = f"By {metadata.get('author')}. The package ships no licence text."
        yield (
            f"{metadata['name']} {metadata['version']} ({metadata['license']})",
            "\n\n".join(texts if files else [credit]),
        )


def read_wheel_notice(name: str) -> tuple[str, str]:
    files = read_zip_members(get_wheel_path(name).read_bytes())
    metadata = message_from_bytes(next(files[path] for path in files if path.endswith(".dist-info/METADATA")))
    texts = (files[path].decode() for path in files if LICENCE_FILE.search(path))
    return f"{metadata['Name']} {metadata['Version']}", "\n\n".join(texts) or metadata[
        "License-Expression"
    ] or metadata["License"]


def format_notices(distributions: Iterable[str]) -> str:
    data_notices = sorted((path for path in PACKAGE.rglob("*") if LICENCE_FILE.search(path.name)), key=str)
    parts = [
        ("Traceloupe", (ROOT / "LICENSE").read_text("utf-8")),
        *((f"Traceloupe: {path.parent.name}", path.read_text("utf-8")) for path in data_notices),
        ("Python, compiled, without some standard modules", (BUNDLER / "licenses/python.txt").read_text("utf-8")),
        *iter_npm_notices(),
        *map(read_wheel_notice, sorted(distributions)),
    ]
    return "\n\n".join(f"{title}\n{'=' * len(title)}\n\n{text.strip()}\n" for title, text in parts)
