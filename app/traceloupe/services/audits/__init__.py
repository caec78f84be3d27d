"""Audits of the traces in a project (`projects`) and of files (`streams`), and the failure rates (`rates`)."""
