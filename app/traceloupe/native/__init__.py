"""CPython adapters for HTTP, SQLite, files, the environment and signals."""
