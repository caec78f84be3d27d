"""Project management and file import."""
