"""A run's results: summaries, comparisons, thresholds, redaction and file formats."""
