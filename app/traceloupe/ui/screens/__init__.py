"""One package per screen or dialog, imported on first use."""
