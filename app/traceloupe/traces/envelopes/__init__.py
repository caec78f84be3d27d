"""Parsers for the structures around messages, which classify values as spans, turns or complete conversations."""
