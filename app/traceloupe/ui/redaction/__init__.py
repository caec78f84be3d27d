"""The Redact switch: one filter over all rendered HTML, so that no screen has to redact its own text."""
