"""A printable report as one HTML file with no scripts or external resources."""

import pkgutil

import htpy as h
from htpy import Node
from markupsafe import Markup

CONTENT_SECURITY_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def render_printable_page(title: str, *content: Node) -> str:
    """Return an HTML document with `content`. Headings, paragraphs, tables, block quotes and charts are styled."""
    head = h.head[
        h.meta(charset="utf-8"),
        h.meta(http_equiv="Content-Security-Policy", content=CONTENT_SECURITY_POLICY),
        h.meta(name="viewport", content="width=device-width, initial-scale=1"),
        h.title[title],
        _load_stylesheet("printable.css"),
        _load_stylesheet("charts.css"),
    ]
    return str(h.html(lang="en")[head, h.body[h.main[h.h1(dir="auto")[title], content]]])


def _load_stylesheet(file_name: str) -> Node:
    """Return a CSS file of this package as a `<style>` element, unescaped, since escaping breaks its selectors."""
    return h.style[Markup((pkgutil.get_data("traceloupe.reports", file_name) or b"").decode())]
