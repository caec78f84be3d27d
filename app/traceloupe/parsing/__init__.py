"""Text decoding, JSON parsing and JSON Schema validation."""
