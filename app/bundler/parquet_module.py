"""The page's Parquet decoder: `web/parquet.js` and hyparquet as one JavaScript module."""

import shutil
from pathlib import Path

from bundler.downloads import find_node_and_npm, install_node_modules
from bundler.workspace import WEB, BuildError, compute_digest, ensure_cached, run_command

# hyparquet trusts the offset and the length of a run, so one damaged byte can make it loop without end.
RUN_LENGTH_PATCHES = {
    "const count = header >>> 1": "const count = Math.min(header >>> 1, output.length - seen)",
    "let count = header >> 1 << 3": "let count = Math.min(header >>> 1, Math.ceil((output.length - seen) / 8)) * 8",
    "const startOffset = reader.offset": (
        "const startOffset = reader.offset; if (!Number.isInteger(startOffset)) throw new Error('invalid offset')"
    ),
}


def bundle_parquet_module() -> bytes:
    inputs = (WEB / "parquet.js", WEB / "package-lock.json", Path(__file__))
    key = compute_digest(*(path.read_bytes() for path in inputs))
    return (ensure_cached("modules", key, _write_bundle) / "bundle.mjs").read_bytes()


def _write_bundle(directory: Path) -> None:
    node_modules = install_node_modules()
    encoding = shutil.copytree(node_modules / "hyparquet", directory / "node_modules/hyparquet") / "src/encoding.js"
    source = encoding.read_text("utf-8")
    for original, replacement in RUN_LENGTH_PATCHES.items():
        if source.count(original) != 1:
            raise BuildError(f"hyparquet no longer has `{original}`. Update RUN_LENGTH_PATCHES.")
        source = source.replace(original, replacement)
    encoding.write_text(source, "utf-8")
    shutil.copy(WEB / "parquet.js", directory)
    run_command(
        "Bundling parquet.js",
        *(find_node_and_npm()[0], node_modules / "esbuild-wasm/bin/esbuild", "parquet.js"),
        *("--bundle", "--minify", "--format=esm", "--outfile=bundle.mjs"),
        cwd=directory,
    )
