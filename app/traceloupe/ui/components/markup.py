"""The only module of `ui` that marks text as HTML. Everything else is escaped by htpy."""

import re
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING

import htpy as h
from htpy import Node
from markupsafe import Markup, escape

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_core import StateCore

FRAGMENT_MARKERS = "<!--|-->", "<!--:-->"
"""The delimiters of an outer and of an inner fragment. Escaped text cannot contain them."""
REDACTED_MARKER = "<!--redacted-->"
"""Encloses HTML that the Redact switch has already been applied to. The filter removes it."""

_MARKDOWN_SYNTAX = re.compile(r"[`*|]|__|~~|\]\(|^\s*(?:[-+>#]|\d+[.)]\s|===)", re.MULTILINE)
_JSON_KEY = re.compile(r"^( *)(&#34;.{0,200}?&#34;):", re.MULTILINE)
_TAG_OR_TEXT = re.compile(r"(<[^>]*>)")


def render_to_markup(node: Node) -> Markup:
    """Render `node` to HTML now, so that a cached result needs no further rendering."""
    return Markup(_render_html(node))


def render_fragment(element: Node, *, inner: bool = False) -> Markup:
    """Mark `element`, which needs an id, as separately patchable. A fragment may contain `inner` fragments."""
    return Markup(f"{FRAGMENT_MARKERS[inner]}{_render_html(element)}{FRAGMENT_MARKERS[inner]}")


def mark_redacted(node: Node) -> Markup:
    """Exempt `node` from the Redact switch's filter. Use it only while the switch is on."""
    return Markup(f"{REDACTED_MARKER}{_render_html(node)}{REDACTED_MARKER}")


def compile_template(node: Node) -> Callable[..., Markup]:
    """Return a function that fills the `{name}` placeholders of `node` with escaped values.

    Faster than htpy in hot paths.
    """
    fill = partial(str.format_map, _render_html(node))
    return lambda **values: Markup(fill({name: _render_html(value) for name, value in values.items()}))


def _render_html(node: Node) -> str:
    # The common cases first, since htpy takes several times as long to tell them apart.
    if isinstance(node, str):
        return node if isinstance(node, Markup) else escape(node)
    if type(node) is list:
        return "".join([_render_html(child) for child in node if child is not None])
    if node is None or isinstance(node, bool):
        return ""
    return str(node) if isinstance(node, int) else "".join(h.fragment[node].iter_chunks())


render_plain_text = compile_template(h.p(".plain", dir="auto")["{text}"])


@lru_cache(maxsize=512)
def render_markdown(text: str) -> Markup:
    """Render untrusted Markdown. HTML is escaped, images are disabled, and only HTTP(S) URLs become links."""
    if not _MARKDOWN_SYNTAX.search(text):
        return render_plain_text(text=text)
    return Markup(_get_markdown_parser().render(text))


def render_json(indented: str) -> Markup:
    """Render `indented` JSON with its keys highlighted."""
    return Markup(_JSON_KEY.sub(r'\1<span class="json-key">\2</span>:', escape(indented)))


def highlight_terms(html: Markup, terms: Sequence[str], class_name: str = "found") -> Markup:
    """Wrap each occurrence of the terms in the text of `html`."""
    if not terms:
        return html
    pattern = _compile_terms(tuple(terms))

    def wrap_match(match: re.Match[str]) -> str:
        return f'<mark class="{class_name}">{match[0]}</mark>' if match[1] else match[0]

    parts = _TAG_OR_TEXT.split(html)
    return Markup("".join(part if part.startswith("<") else pattern.sub(wrap_match, part) for part in parts))


@lru_cache(maxsize=16)
def _compile_terms(terms: tuple[str, ...]) -> re.Pattern[str]:
    # The parser and htpy spell some characters differently, and no term may match inside an entity.
    spellings = {'"': "(?:&quot;|&#34;)", "'": "(?:'|&#39;)", "&": "&amp;", "<": "&lt;", ">": "&gt;"}
    alternatives = "|".join(
        "".join(spellings.get(char) or re.escape(char) for char in term)
        for term in sorted(terms, key=len, reverse=True)
        if term
    )
    return re.compile(rf"({alternatives})|&#?\w+;", re.IGNORECASE)


@cache
def _get_markdown_parser() -> MarkdownIt:
    from markdown_it import MarkdownIt  # Plain text does without it, and so does start-up.

    parser = MarkdownIt("js-default", {"breaks": True}).disable(["image", "reference"])
    parser.validateLink = lambda url: url.lower().startswith(("https://", "http://"))  # type: ignore[method-assign]

    def set_token_attributes(state: StateCore) -> None:
        for token in state.tokens:
            if token.nesting == 1 and token.level == 0:
                token.attrSet("dir", "auto")
            for child in token.children or ():
                if child.type == "link_open":
                    child.attrs.update(target="_blank", rel="noopener noreferrer", title=child.attrs["href"])

    parser.core.ruler.push("annotate", set_token_attributes)
    return parser
