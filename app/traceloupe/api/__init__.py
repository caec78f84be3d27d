"""The Python API: synchronous wrappers of the services. See `traceloupe.__all__`."""
