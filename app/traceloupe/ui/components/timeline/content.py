"""Untrusted text as readable HTML: Markdown, JSON, or plain."""

from collections.abc import Sequence

import htpy as h
import msgspec
from htpy import Node
from markupsafe import Markup

from traceloupe.parsing.nesting import is_shallow
from traceloupe.ui.components.markup import (
    compile_template,
    highlight_terms,
    render_json,
    render_markdown,
    render_plain_text,
    render_to_markup,
)

MAX_FORMATTED_CHARACTERS = 30_000
"""Longer text is rendered as plain text, since parsing it would block the page."""

_PROSE_TEMPLATE = compile_template(h.div(".prose")["{html}"])
# Numbers pass through as written: 1.10 stays 1.10.
_decode = msgspec.json.Decoder(float_hook=lambda digits: msgspec.Raw(digits.encode())).decode


def format_json(text: str) -> str | None:
    if text.lstrip()[:1] not in ("{", "[") or not is_shallow(text):
        return None
    try:
        return msgspec.json.format(msgspec.json.encode(_decode(text)), indent=2).decode()
    except ValueError, RecursionError:
        return None


def render_message(text: str, terms: Sequence[str], quotes: Sequence[str]) -> Node:
    if len(text) > MAX_FORMATTED_CHARACTERS:
        html = render_plain_text(text=text)
    elif indented := format_json(text):
        html = render_to_markup(h.pre[render_json(indented)])
    else:
        html = render_markdown(text)
    return _PROSE_TEMPLATE(html=_highlight_matches(html, terms, quotes))


def render_payload(text: str, terms: Sequence[str], quotes: Sequence[str]) -> Node:
    indented = format_json(text)
    html = (
        render_json(indented)
        if indented and len(indented) <= MAX_FORMATTED_CHARACTERS
        else render_to_markup(indented or text)
    )
    return h.pre(".code", tabindex=0, dir="ltr")[_highlight_matches(html, terms, quotes)]


def _highlight_matches(html: Markup, terms: Sequence[str], quotes: Sequence[str]) -> Markup:
    lines = [line.strip() for quote in quotes for line in quote.splitlines() if line.strip()]
    return highlight_terms(highlight_terms(html, lines, "pinned"), terms)
