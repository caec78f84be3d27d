"""Several reviewers: splitting a queue, merging their labels, and how far they agree."""
