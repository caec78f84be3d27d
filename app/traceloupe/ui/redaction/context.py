"""Scans the conversations that the screen refers to, since some names are detectable only there."""

import asyncio
import json
import re
import time
from collections import defaultdict
from contextlib import suppress
from html import unescape
from urllib.parse import unquote

from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.errors import StorageError
from traceloupe.privacy.display import DisplayScanner, is_possible_name
from traceloupe.privacy.redactor import Redactor
from traceloupe.privacy.rules import RedactionRules
from traceloupe.privacy.text import TOKEN
from traceloupe.privacy.traversal import list_conversation_texts
from traceloupe.review.labels import LABELS, Label
from traceloupe.review.notes import list_notes
from traceloupe.scheduling import BACKGROUND_SLICE_SECONDS, iter_cooperatively
from traceloupe.ui.framework.app import App

MAX_SOURCES_PER_WORD = 3
MAX_REDACTOR_CHARACTERS = 30_000
"""Longer conversations are scanned text by text only, since building a `Redactor` does not yield."""
RENDER_INTERVAL_SECONDS = 0.25

_ROUTE = re.compile(r' href="#/([^"?]*)')
_ATTRIBUTE = re.compile(r' (?:data-conversation-id="|value="|name="(?:\w+:)?)([^"]*)')
_ACTION_ARGUMENT = re.compile(r"[,\[](&#34;.*?&#34;)(?=[,\]])")


class ContextScanner:
    def __init__(self, app: App, rules: RedactionRules, scanner: DisplayScanner) -> None:
        self._app, self._project, self._rules, self._scanner = app, app.project, rules, scanner
        self._scanned: set[tuple[str, int]] = set()
        self._pending_ids: dict[str, None] = {}
        self._is_running = False
        self._indexed_labels: dict[str, Label] = {}
        self._revisions: object = None
        self._datasets_revision: object = None
        self._ids_by_note: defaultdict[str, list[str]] = defaultdict(list)
        self._ids_by_word: defaultdict[str, list[str]] = defaultdict(list)

    def index_redactor(self, conversation_id: str, redactor: Redactor) -> None:
        if (key := self._get_key(conversation_id)) not in self._scanned:
            self._scanned.add(key)
            self._scanner.index_redactor(redactor)

    def find_unscanned_ids(self, html: str) -> list[str]:
        """Return the conversations that `html` links to or quotes the notes of, and that are not scanned yet."""
        rows = self._project.conversations.all_rows
        ids = [unquote(part) for path in _ROUTE.findall(html) for part in path.split("/")]
        ids += map(unescape, _ATTRIBUTE.findall(html))
        for argument in _ACTION_ARGUMENT.findall(html):
            with suppress(ValueError):
                ids.append(json.loads(unescape(argument)) if "\\" in argument else unescape(argument[5:-5]))
        if self._ids_by_word:
            for word in self._ids_by_word.keys() & TOKEN.findall(re.sub("<[^>]*>", " ", html).lower()):
                ids += self._ids_by_word[word]
        return [key for key in dict.fromkeys(ids) if key in rows and self._get_key(key) not in self._scanned]

    def request_scans(self, conversation_ids: list[str]) -> bool:
        """Schedule the scans that `conversation_ids` still lack, and return whether there are any."""
        missing_ids = [key for key in conversation_ids if self._get_key(key) not in self._scanned]
        self._pending_ids |= dict.fromkeys(missing_ids)
        if missing_ids and not self._is_running:
            self._is_running = True
            self._app.spawn_task(self._scan_pending())
        return bool(missing_ids)

    def cancel_pending(self) -> None:
        self._pending_ids.clear()

    def index_notes(self) -> None:
        """Record which conversations each possible name in a note or a category comes from."""
        labels, categories = self._project[LABELS], self._project[CATEGORIES]
        if self._revisions == (revisions := (labels.revision, categories.revision)):
            return
        self._revisions, indexed = revisions, self._indexed_labels
        for conversation_id, label in [item for item in labels.items() if indexed.get(item[0]) is not item[1]]:
            indexed[conversation_id] = label
            for note in list_notes(label):
                if _append_source(self._ids_by_note[note], conversation_id):
                    self._index_words(note, [conversation_id])
        for category in categories.values():
            ids = [key for code in category.codes for key in self._ids_by_note.get(code, ())]
            self._index_words(f"{category.name} {category.description}", ids)

    def index_examples(self) -> None:
        """Index the names that dataset examples recorded from their source conversations."""
        from traceloupe.datasets.repository import VERSIONS

        if self._datasets_revision != (versions := self._project[VERSIONS]).revision:
            self._datasets_revision = versions.revision
            examples = (example for version in versions.values() for example in (*version.added, *version.updated))
            for field, name in {item for example in examples for hint in example.entity_hints for item in hint.items()}:
                self._scanner.index_text(name, field)

    def _index_words(self, text: str, conversation_ids: list[str]) -> None:
        for word in filter(is_possible_name, TOKEN.findall(text)):
            for conversation_id in conversation_ids:
                _append_source(self._ids_by_word[word.lower()], conversation_id)

    def _get_key(self, conversation_id: str) -> tuple[str, int]:
        row = self._project.conversations.all_rows.get(conversation_id)
        return conversation_id, row.checksum if row else 0

    async def _scan_pending(self) -> None:
        rendered_at = time.monotonic()
        try:
            while self._pending_ids:
                await asyncio.sleep(0)
                if (conversation_id := next(iter(self._pending_ids), None)) is not None:
                    await self._scan_conversation(conversation_id)
                    self._pending_ids.pop(conversation_id, None)
                if time.monotonic() - rendered_at > RENDER_INTERVAL_SECONDS:
                    rendered_at = time.monotonic()
                    self._app.request_render()
        finally:
            self._is_running = False

    async def _scan_conversation(self, conversation_id: str) -> None:
        store, key = self._project.conversations, self._get_key(conversation_id)
        if key in self._scanned or (row := store.all_rows.get(conversation_id)) is None:
            self._scanned.add(key)
            return
        try:
            # A read error is reported when the conversation is opened.
            with suppress(StorageError):
                conversation = await store.get(conversation_id)
                async for text in iter_cooperatively(list_conversation_texts(conversation), BACKGROUND_SLICE_SECONDS):
                    self._scanner.index_text(*text)
                if row.characters <= MAX_REDACTOR_CHARACTERS:
                    await asyncio.sleep(0)
                    self._scanner.index_redactor(Redactor(self._rules, conversation))
        finally:
            self._scanned.add(key)


def _append_source(ids: list[str], conversation_id: str) -> bool:
    if len(ids) >= MAX_SOURCES_PER_WORD or conversation_id in ids:
        return False
    ids.append(conversation_id)
    return True
