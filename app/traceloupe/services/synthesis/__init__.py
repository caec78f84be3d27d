"""Synthetic data, for the page, the command and the Python API: plan, then execute."""
