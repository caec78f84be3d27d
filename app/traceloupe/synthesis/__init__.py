"""Synthetic examples, written by a model from dimensions or documents and checked by code."""
