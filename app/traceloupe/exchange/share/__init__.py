"""Shares (as a link, page or file) and the labels that reviewers return."""
