"""The assets of the page. After changing a list of libraries, run `python check.py --pin`."""

import json
import re

from bundler import pyscript_parts
from bundler.archives import read_zip_members
from bundler.assets import Asset, build_file_asset, hash_toolchain, run_in_pyodide
from bundler.downloads import get_wheel_path, install_node_modules
from bundler.notices import format_notices
from bundler.parquet_module import bundle_parquet_module
from bundler.workspace import PACKAGE, ROOT, WEB, ensure_cached

PRELOADED = (
    *("pydantic", "pydantic-core", "annotated-types", "typing-extensions", "typing-inspection"),
    *("htpy", "markupsafe", "markdown-it-py", "mdurl", "jmespath", "msgspec", "json5", "phonenumberslite"),
)
"""Distributions that are importable at start-up."""

ON_DEMAND = {
    "jsonschema": ("jsonschema", "attrs", "jsonschema-specifications", "referencing", "rpds-py"),
    "pypdf": ("pypdf",),
}
"""Groups of wheels that `traceloupe.browser.packages.install_package` hands to micropip."""

BINARY_READERS = ("openpyxl", "et-xmlfile", "protobuf", "opentelemetry-proto")
"""Distributions that are unpacked, already compiled, when the first binary file is opened."""

DISTRIBUTIONS = (*PRELOADED, *BINARY_READERS, "micropip", *(name for group in ON_DEMAND.values() for name in group))

# Terminals, debuggers, servers and mail clients: nothing that can work in a page.
UNUSED_STDLIB = {
    *("_pyrepl", "bdb", "pdb", "doctest", "pydoc", "trace", "profile", "cProfile", "pstats", "pickletools"),
    *("modulefinder", "pyclbr", "tabnanny", "compileall", "zipapp", "optparse", "antigravity", "this", "_pyio"),
    *("ftplib", "imaplib", "poplib", "smtplib", "mailbox", "socketserver", "wsgiref", "xmlrpc", "multiprocessing"),
    *("_aix_support", "_android_support", "_apple_support", "_ios_support", "_osx_support"),
}

WITHOUT_DOCSTRINGS = 2


def to_module_name(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def list_boot_modules() -> set[str]:
    """Return the standard modules that Pyodide needs to start and to unpack the other assets."""
    code = "import sys, compression.zstd; print(*sys.modules)"
    directory = ensure_cached(
        "boot-modules",
        hash_toolchain(),
        lambda directory_path: (directory_path / "names").write_text(run_in_pyodide("Starting Pyodide", code)),
    )
    return set((directory / "names").read_text().split())


def read_runtime_files(*names: str) -> dict[str, bytes]:
    """Return the files of the wheels `names` that are needed at run time."""
    unused = re.compile(
        r"\.dist-info/|-linux-gnu\.so$|\.(pyi|c|typed)$|^pydantic/(v1/|mypy\.py)|^phonenumbers/shortdata/region_"
    )
    return {
        path: content
        for name in names
        for path, content in read_zip_members(get_wheel_path(name).read_bytes()).items()
        if not unused.search(path)
    }


def read_package_files() -> dict[str, bytes]:
    files = {path.relative_to(PACKAGE.parent).as_posix(): path for path in PACKAGE.rglob("*") if path.is_file()}
    unused = re.compile(r"^traceloupe/(api/|cli/|native/|llm/connect\.py$)|/__pycache__/|/\.")
    included = {name: files[name].read_bytes() for name in sorted(files) if not unused.search(name)}
    # It only names the Python API, with `lazy` imports that Pyodide's Python 3.14 cannot compile.
    return included | {"traceloupe/__init__.py": b""}


def build_assets() -> list[Asset]:
    pyodide = install_node_modules() / "pyodide"
    stdlib = read_zip_members((pyodide / "python_stdlib.zip").read_bytes())
    boot_module_names = list_boot_modules()
    boot = {path: content for path, content in stdlib.items() if to_module_name(path) in boot_module_names}
    deferred_stdlib = {
        path: content
        for path, content in stdlib.items()
        if path.endswith(".py") and path not in boot and to_module_name(path).partition(".")[0] not in UNUSED_STDLIB
    }
    # An empty package list, so that nothing ever looks for a package on Pyodide's CDN.
    lock = {"info": json.loads((pyodide / "pyodide-lock.json").read_bytes())["info"], "packages": {}}
    return [
        build_file_asset("pyodide.asm.wasm", (pyodide / "pyodide.asm.wasm").read_bytes(), "gzip"),
        build_file_asset("pyodide.asm.mjs", (pyodide / "pyodide.asm.mjs").read_bytes(), "gzip"),
        build_file_asset("pyodide.mjs", (pyodide / "pyodide.mjs").read_bytes(), "gzip"),
        build_file_asset("pyodide-lock.json", json.dumps(lock).encode(), "gzip"),
        build_file_asset("pyscript.mjs", pyscript_parts.read_patched_core(), "gzip"),
        build_file_asset("worker.mjs", (WEB / "python.js").read_bytes() + (WEB / "worker.js").read_bytes(), "gzip"),
        Asset("boot-modules", boot, "tree", "gzip", WITHOUT_DOCSTRINGS),
        Asset(
            "libraries",
            deferred_stdlib | pyscript_parts.read_python_modules() | read_runtime_files(*PRELOADED),
            "tree",
            optimize=WITHOUT_DOCSTRINGS,
        ),
        # Our docstrings stay: pydantic puts them into the JSON schemas that models are sent.
        Asset("traceloupe", read_package_files(), "tree", optimize=0),
        Asset("binary-readers", read_runtime_files(*BINARY_READERS), "tree", optimize=0),
        build_file_asset("parquet.mjs", bundle_parquet_module(), "gzip"),
        Asset("micropip", read_runtime_files("micropip"), "tree", optimize=WITHOUT_DOCSTRINGS),
        *(
            Asset(group, {get_wheel_path(name).name: get_wheel_path(name).read_bytes() for name in names}, "wheels")
            for group, names in ON_DEMAND.items()
        ),
        *(build_file_asset(demo.name, demo.read_bytes()) for demo in sorted((ROOT / "test-files").glob("demo-*.json"))),
        build_file_asset("notices.txt", format_notices(DISTRIBUTIONS).encode()),
    ]
