"""Turns the sources, Pyodide and the pinned libraries into one HTML file. Uses the standard library alone."""

import sys

# The packer runs inside Pyodide, which brings its own Python.
if sys.version_info < (3, 15) and sys.platform != "emscripten":
    sys.exit(f"Traceloupe needs Python 3.15 or later, and this is {sys.version.split()[0]}.")
