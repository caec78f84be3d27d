"""Test datasets: versioning, import, export and validation."""
