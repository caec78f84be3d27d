"""Detectors that find the spans of personal data in one text. `scanner.scan_text` runs them all."""
