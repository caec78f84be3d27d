"""Experiments, assembled once for the page, the command and the Python API."""
