"""Writes the hash-pinned lists in requirements/."""

import hashlib
import tempfile
from pathlib import Path

from bundler.contents import DISTRIBUTIONS
from bundler.downloads import PINS, PYODIDE_PIP_OPTIONS, parse_distribution_name, run_pip
from bundler.workspace import ROOT, run_command

HEADER = "# Written by `python check.py --pin`.\n"


def pin_tools(uv: Path, upgrade: bool) -> None:
    """Pin the development tools for every platform and every supported Python version."""
    options = ["--universal", "--python-version=3.15", "--generate-hashes", "--no-annotate", "--system-certs"]
    options += ["--custom-compile-command=python check.py --pin", *(["--upgrade"] if upgrade else [])]
    sources = {"dev.txt": ["pyproject.toml", "--all-extras", "--group=dev"], "node.txt": ["--group=node"]}
    for name, source in sources.items():
        run_command(f"Pinning {name}", uv, "pip", "compile", *source, *options, "--output-file", PINS / name, cwd=ROOT)


def pin_page(upgrade: bool) -> None:
    pins = PINS / "page.txt"
    pinned = {} if upgrade else {line.partition("==")[0]: line.split()[0] for line in pins.read_text().splitlines()}
    with tempfile.TemporaryDirectory() as directory:
        requirements = (pinned.get(name, name) for name in DISTRIBUTIONS)
        run_pip("Pinning the page's wheels", "download", *PYODIDE_PIP_OPTIONS, "-d", directory, *requirements)
        lines = sorted(
            f"{parse_distribution_name(wheel)}=={wheel.name.split('-')[1]} "
            f"--hash=sha256:{hashlib.sha256(wheel.read_bytes()).hexdigest()}\n"
            for wheel in Path(directory).iterdir()
        )
    pins.write_text(HEADER + "".join(lines))
