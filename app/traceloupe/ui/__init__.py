"""Renders state as HTML, and defines the actions that change it. Also runs under CPython."""
