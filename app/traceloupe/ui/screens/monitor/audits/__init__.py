"""Audits in the Monitor screen: planning, the blind queue, progress, and splitting among reviewers."""
