"""Find the text in a document around its records, and assign it to the records that it encloses."""

from collections.abc import Sequence
from typing import Any

from msgspec import Raw

from traceloupe.traces.conversation import UnmappedField
from traceloupe.traces.unmapped.technical import is_technical_value
from traceloupe.traces.unmapped.texts import Path, PathText, format_path, get_last_key, list_texts

_MAX_SHARED_CHARACTERS = 2_000_000
"""Text that would exceed this when copied to every record in its envelope goes only to the first record."""
_MAX_PENDING_SOURCES = 200_000


class EnvelopeIndex:
    """Holds the envelope text of each source until the source's conversation is complete."""

    def __init__(self) -> None:
        self._entries: dict[int, tuple[Raw, list[UnmappedField]]] = {}
        """By `id(source)`. Holding the source keeps that id unique."""

    def add_document(self, document: Any, records: Sequence[tuple[Any, Raw]]) -> None:
        """Index the text of `document` that is outside `records`, the (value, source) pairs found in it."""
        if type(document) is list and list(map(id, document)) == [id(value) for value, _ in records]:
            return
        sources_by_identity = {id(value): source for value, source in records}
        # A reader may yield a shallow copy of a record, which shares its longer strings and containers.
        sources_by_member = {
            id(member): source
            for value, source in records
            if type(value) is dict
            for member in value.values()
            if type(member) in (dict, list) or (type(member) is str and len(member) > 1)
        }
        groups: list[tuple[list[PathText], list[Raw]]] = []
        texts, _ = _group_texts(document, None, sources_by_member | sources_by_identity, groups)
        if texts:
            groups.append((texts, [source for _, source in records]))
        if groups:
            record_texts = {text for _, text in list_texts([value for value, _ in records])}
            for texts, sources in groups:
                self.add_texts([(path, text) for path, text in texts if text not in record_texts], sources)

    def add_texts(self, texts: list[PathText], sources: Sequence[Raw]) -> None:
        if not (fields := [UnmappedField(format_path(path), text) for path, text in texts]):
            return
        size = sum(len(field.path) + len(field.text) for field in fields)
        for source in sources if size * len(sources) <= _MAX_SHARED_CHARACTERS else sources[:1]:
            self._entries.setdefault(id(source), (source, []))[1].extend(fields)
        if len(self._entries) > 2 * _MAX_PENDING_SOURCES:  # skipped log lines and duplicates are never popped
            self._entries = dict(list(self._entries.items())[-_MAX_PENDING_SOURCES:])

    def pop_fields(self, sources: Sequence[Raw]) -> list[UnmappedField]:
        if not self._entries:
            return []
        entries = (self._entries.pop(id(source), None) for source in sources)
        return list(dict.fromkeys(field for entry in entries if entry for field in entry[1]))


def list_envelope_texts(value: Any, path: Path = None) -> list[PathText]:
    """Return the texts in `value`, which holds no record, without the technical values."""
    return [item for item in list_texts(value, (), path) if not is_technical_value(item[1], get_last_key(item[0]))]


def _group_texts(
    value: Any, path: Path, sources_by_identity: dict[int, Raw], groups: list[tuple[list[PathText], list[Raw]]]
) -> tuple[list[PathText], list[Raw]]:
    """Return the unassigned texts and the sources in `value`. Text beside a source is appended to `groups` instead."""
    if (source := sources_by_identity.get(id(value))) is not None:
        return [], [source]
    if type(value) is not list and type(value) is not dict:
        return list_envelope_texts(value, path) if type(value) is str else [], []
    texts: list[PathText] = []
    sources: dict[int, Raw] = {}
    for key, item in value.items() if type(value) is dict else ((None, item) for item in value):
        inner_texts, inner_sources = _group_texts(item, (path, key), sources_by_identity, groups)
        texts += inner_texts
        sources.update((id(source), source) for source in inner_sources)
    if texts and not sources:
        return list_envelope_texts(value, path) if type(value) is list else texts, []  # names OTLP's attributes
    if texts:
        groups.append((texts, list(sources.values())))
    return [], list(sources.values())
