"""Parsers for the message formats of providers and frameworks."""
