"""Estimates with 95% confidence intervals. An undefined estimate is None, never zero."""
