"""Runs `traceloupe open` on a free port."""

import subprocess
import sys
from contextlib import contextmanager

COMMAND = [sys.executable, "-c", "from traceloupe.cli.main import main; main()", "open", "--no-browser"]


@contextmanager
def serve_page(*files):
    """Yield the URL that the command prints. The page must have been built (the `built_page` fixture)."""
    with subprocess.Popen([*COMMAND, "--port=0", *files], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()
