"""Redacts the text, tooltips and field values of rendered HTML.

The HTML comes from htpy and markdown-it, which escape `<`, `>` and `"` in text, so regular expressions can split it.
"""

import re
from html import escape, unescape

from traceloupe.privacy.display import UNCHECKED, DisplayScanner
from traceloupe.privacy.rules import RedactionRules
from traceloupe.ui.components.markup import FRAGMENT_MARKERS, REDACTED_MARKER
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import Route
from traceloupe.ui.redaction.context import ContextScanner

MAX_CACHED_CHARACTERS = 4_000_000
MAX_ROUTE_TEXT_LENGTH = 300

_EXAMPLE_SCREENS = ("datasets", "experiments", "synthesize")
_FRAGMENT_MARKER = re.compile(f"({'|'.join(map(re.escape, FRAGMENT_MARKERS))})")
# A search highlight or a JSON key continues the text around it.
_TEXT = r'(?:[^<]++|<mark\b[^>]*+>[^<]*+</mark>|<span class="json-key">[^<]*+</span>)++'
_NODE = re.compile(
    rf"<textarea\b[^>]*+>[^<]*+|<datalist\b.*?</datalist>|<option(?: selected)?>[^<]*+|{_TEXT}|<[^>]*+>", re.DOTALL
)
_FIELD_NODES = ("<textarea", "<input", "<datalist", "<option>", "<option selected>")
_TAG = re.compile("<[^>]*>")
_VISIBLE_ATTRIBUTE = re.compile(r'(?<= )((?:title|aria-label|placeholder|alt|label)=")([^"]+)')
_VALUE_ATTRIBUTE = re.compile(r'( value=")([^"]+)')
_FIELD_KEY = re.compile(r' (?:data-input|data-change|name)="([^"]*)')
_NON_TEXT_TYPE = re.compile(r' type="(?!(?:text|search|url|email|tel)")')
_VALIDATION_ATTRIBUTE = re.compile(r' (?:type="(?:url|email)"|(?:pattern|maxlength)="[^"]*")')
_LINK = re.compile(r' href="([^"]*)"')


class HtmlFilter:
    def __init__(self, app: App, rules: RedactionRules) -> None:
        self._app = app
        self._scanner = DisplayScanner(rules)
        self.context = ContextScanner(app, rules, self._scanner)
        self._fields = app.field_placeholders
        self._fragments: dict[str, tuple[str, list[str]]] = {}
        """By a fragment's HTML: its redacted HTML, and the conversations that were not scanned for it."""
        self._cached_characters = self._revision = 0
        self._nodes: dict[str, str] = {}
        self._has_context, self._has_private_field = True, False

    def redact_slots(self, slots: dict[str, str]) -> dict[str, str]:
        self.context.index_notes()
        if self._app.route.screen in _EXAMPLE_SCREENS:
            self.context.index_examples()
        self.context.cancel_pending()
        # A later text can reveal a name in an earlier one.
        for _ in range(2):
            if self._revision != self._scanner.revision or self._cached_characters > MAX_CACHED_CHARACTERS:
                self._fragments, self._nodes = {}, {}
                self._cached_characters, self._revision = 0, self._scanner.revision
            redacted = {slot: self._redact_html(html) for slot, html in slots.items()}
            if self._revision == self._scanner.revision:
                break
        return redacted

    def is_private_route(self, route: Route) -> bool:
        # A share's route is its compressed content, which would be slow to scan.
        texts = (*route.parts, *route.query.values())
        return any(len(text) <= MAX_ROUTE_TEXT_LENGTH and self._scanner.find_spans(text) for text in texts)

    def _redact_html(self, html: str) -> str:
        sections = str.split(html, REDACTED_MARKER)
        for index in range(0, len(sections), 2):
            parts = _FRAGMENT_MARKER.split(sections[index])
            parts[::2] = [part and self._redact_fragment(part) for part in parts[::2]]
            sections[index] = "".join(parts)
        return "".join(sections)

    def _redact_fragment(self, html: str) -> str:
        cached = self._fragments.get(html)
        if cached and (not cached[1] or self.context.request_scans(cached[1])):
            return cached[0]
        unscanned_ids = self.context.find_unscanned_ids(html)
        self._has_context = not self.context.request_scans(unscanned_ids)
        self._has_private_field = False
        cached_nodes = self._nodes if self._has_context else {}
        redacted = "".join([cached_nodes.get(node) or self._redact_node(node) for node in _NODE.findall(html)])
        # What such a field displays depends on the edit in progress.
        if not self._has_private_field:
            self._fragments[html] = redacted, unscanned_ids
        self._cached_characters += len(html)
        return redacted

    def _redact_node(self, node: str) -> str:
        if node.startswith(_FIELD_NODES):
            return self._redact_field(node)
        if not node.startswith("<") or node.startswith(("<mark", '<span class="json-key">')):
            text = _TAG.sub("", node)
            redacted = node if (redacted_text := self._redact_text(text)) == text else redacted_text
        else:
            redacted = self._redact_attributes(_LINK.sub(self._redact_link, node) if node.startswith("<a ") else node)
        if self._has_context:
            self._nodes[node] = redacted
        return redacted

    def _redact_field(self, node: str) -> str:
        tag, content = node[: node.index(">") + 1], node[node.index(">") + 1 :]
        if tag.startswith("<datalist"):
            content = _VALUE_ATTRIBUTE.sub(lambda value: value[1] + self._redact_value(value[2]), content)
            content = re.sub("(?<=>)[^<]+", lambda label: self._redact_value(label[0]), content)
        elif not tag.startswith("<input"):
            # The browser drops a newline that directly follows a textarea's tag.
            content = "\n" * content.startswith("\n") + self._redact_value(content.removeprefix("\n"), tag)
        elif not _NON_TEXT_TYPE.search(tag):
            redacted = _VALUE_ATTRIBUTE.sub(lambda value: value[1] + self._redact_value(value[2], node), tag)
            # The browser would refuse to submit a placeholder as a URL.
            tag = tag if redacted == tag else _VALIDATION_ATTRIBUTE.sub("", redacted)
        return self._redact_attributes(tag) + content

    def _redact_link(self, link: re.Match[str]) -> str:
        """The browser shows a link's target on hover."""
        target = unescape(link[1])
        if not target.startswith("#/"):
            return "" if self._scanner.find_spans(target) else link[0]
        return f' href="{route.encoded_fragment}"' if self.is_private_route(route := Route.parse(target)) else link[0]

    def _redact_attributes(self, tag: str) -> str:
        return _VISIBLE_ATTRIBUTE.sub(lambda match: match[1] + self._redact_text(match[2]), tag)

    def _redact_text(self, escaped: str) -> str:
        """Placeholders have no numbers here, since a number belongs to one conversation."""
        text = unescape(escaped)
        spans = self._scanner.find_spans(text, has_context=self._has_context)
        for start, end, kind in reversed(spans):
            text = text[:start] + ("•••" if kind == UNCHECKED else f"[{kind.upper()}]") + text[end:]
        return escape(text) if spans else escaped

    def _redact_value(self, escaped: str, tag: str = "") -> str:
        text, fields = unescape(escaped), self._fields
        if (displayed := fields.typed_values.get(text)) is None:
            parts, offset = [], 0
            for start, end, kind in self._scanner.find_spans(text, has_context=self._has_context):
                placeholder = fields.assign_placeholder("term" if kind == UNCHECKED else kind, text[start:end])
                parts += [fields.protect_literals(text[offset:start]), placeholder]
                offset = end
            displayed = "".join(parts) + fields.protect_literals(text[offset:])
        self._has_private_field |= displayed != text or text in fields.typed_values
        for key in _FIELD_KEY.findall(tag):
            fields.displayed_values[unescape(key)] = displayed
        return escaped if displayed == text else escape(displayed)
