"""The `traceloupe` command."""
