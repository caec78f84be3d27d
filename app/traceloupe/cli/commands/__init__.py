"""One module or package per subcommand of `traceloupe`, each with a `command`."""
