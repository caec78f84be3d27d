"""Times the built page, the command and the Python API. See docs/performance.md."""
