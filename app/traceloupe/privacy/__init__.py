"""Detects personal data in text and replaces it with numbered placeholders."""
