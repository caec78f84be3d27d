"""Evaluators, which score a row's output."""
