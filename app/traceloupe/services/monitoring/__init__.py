"""Monitor runs: over the traces of a project (`samples`), and over files or standard input (`streams`)."""
