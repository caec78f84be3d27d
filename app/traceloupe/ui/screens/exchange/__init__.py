"""Exporting, importing and backing up."""
