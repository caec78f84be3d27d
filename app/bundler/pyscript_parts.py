"""PyScript, patched so that it loads no external resource."""

import json
import re

from bundler.downloads import install_node_modules
from bundler.workspace import BuildError

PATCHES = {
    # The plug-ins (editor, terminal, games) are fetched even when the configuration disables them.
    rb'import\("\./[\w.-]+\.js"\)': b"Promise.resolve({})",
    # The package cache needs IndexedDB, so with storage denied the app could not start to report that.
    rb"new \w+\(`\$\{\w+\}@\$\{\w+\}`\)": b"{sync(){},close(){}}",
}


def read_patched_core() -> bytes:
    (file,) = (install_node_modules() / "@pyscript/core/dist").glob("core-*.js")
    code = file.read_bytes()
    for pattern, replacement in PATCHES.items():
        code, count = re.subn(pattern, replacement, code)
        if not count:
            raise BuildError(f"This PyScript has no match for {pattern!r}. Update PATCHES in {__file__}.")
    return code


def read_python_modules() -> dict[str, bytes]:
    """Return the sources of the `pyscript` package, which PyScript would otherwise compile at every start."""
    listing = (install_node_modules() / "@pyscript/core/src/stdlib/pyscript.js").read_text("utf-8")
    sources = json.loads(listing[listing.index("{") : listing.rindex("}") + 1])["pyscript"]
    return {f"pyscript/{name}": source.encode() for name, source in sources.items()}
