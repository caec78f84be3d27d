"""Splitting a queue among reviewers, merging what they return, and settling disagreements."""
