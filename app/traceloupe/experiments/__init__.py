"""Experiments: run a target on examples, score its outputs, and compare runs."""
