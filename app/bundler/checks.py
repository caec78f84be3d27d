"""The command line of check.py."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from bundler.downloads import PINS, get_python_path, run_pip
from bundler.pins import pin_page, pin_tools
from bundler.workspace import ROOT, BuildError, compute_digest, run_command

ENVIRONMENT = ROOT / ".cache" / "venv"

STATIC_CHECKS = (
    ("ruff", "check"),
    ("ruff", "format", "--check"),
    ("mypy",),
    ("lint-imports", "--no-logo"),
)
FULL_TEST_RUN = ("pytest", "--numprocesses=2", "--dist=loadfile", "--cov")
"""pyproject.toml's `tool.coverage` tables configure the report."""


def ensure_tools_directory() -> Path:
    """Return the directory of the pinned tools and this checkout's `traceloupe`. Reinstall if the pins changed."""
    pins, python, stamp = PINS / "dev.txt", get_python_path(ENVIRONMENT), ENVIRONMENT / "pins"
    expected_stamp = compute_digest(pins.read_bytes(), (ROOT / "pyproject.toml").read_bytes(), sys.version, str(ROOT))
    if not stamp.exists() or stamp.read_text() != expected_stamp:
        run_command("Creating .cache/venv", sys.executable, "-Im", "venv", "--clear", "--without-pip", ENVIRONMENT)
        run_pip(
            "Installing the pinned tools", "--python", python, "install", "--no-deps", "--require-hashes", "-r", pins
        )
        run_pip("Installing Traceloupe", "--python", python, "install", "--no-deps", "--no-build-isolation", "-e", ROOT)
        stamp.write_text(expected_stamp)
    return python.parent


def run_checks(tools: Path, pytest_arguments: list[str]) -> None:
    commands = [("pytest", *pytest_arguments)]
    if not pytest_arguments:
        # Building first spares the two workers from each doing a cold build.
        commands = [*STATIC_CHECKS, ("python", "build.py"), FULL_TEST_RUN]
    environment = os.environ | {"PATH": f"{tools}{os.pathsep}{os.environ['PATH']}"}
    failed = []
    for program, *arguments in commands:
        print("$", program, *arguments, flush=True)
        if subprocess.run([tools / program, *arguments], cwd=ROOT, env=environment).returncode:
            failed.append(" ".join([program, *arguments]))
    if failed:
        sys.exit(f"Failed: {'; '.join(failed)}")
    print("All checks passed.")


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Run every check. With other arguments, run only pytest and pass them to it.", allow_abbrev=False
    )
    parser.add_argument("--pin", action="store_true", help="bring requirements/ in step with the lists of dependencies")
    parser.add_argument("--upgrade", action="store_true", help="like --pin, and move to the newest releases")
    options, pytest_arguments = parser.parse_known_args()
    try:
        tools = ensure_tools_directory()
        if options.pin or options.upgrade:
            pin_tools(tools / "uv", options.upgrade)
            pin_page(options.upgrade)
        else:
            run_checks(tools, pytest_arguments)
    except (BuildError, OSError) as error:
        sys.exit(f"Error: {error}")
