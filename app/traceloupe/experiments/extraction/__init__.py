"""Extracts rows from traces, and joins a live flow's replies to their traces."""
