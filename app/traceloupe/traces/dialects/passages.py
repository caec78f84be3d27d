"""Retrieved documents."""

from typing import Any

from traceloupe.traces.conversation import Passage
from traceloupe.traces.dialects.flattened import unflatten_item
from traceloupe.traces.dialects.media import NOT_CAPTURED
from traceloupe.traces.values import (
    coerce_float,
    coerce_identifier,
    coerce_text,
    get_first_present,
    get_nested,
    normalize_key,
    parse_embedded_json,
)

_LIST_KEYS = ("documents", "docs", "results", "nodes", "source_nodes", "matches", "chunks", "hits", "output", "outputs")
_TEXT_KEYS = ("page_content", "pageContent", "content", "text", "chunk", "passage", "snippet", "body", "document")
_ID_KEYS = ("id", "id_", "doc_id", "document_id", "doc_uri", "source", "url", "uri", "title")
_SCORE_KEYS = ("score", "relevance_score", "similarity", "_score")
_UPLOAD_KEYS = frozenset(("size", "filesize", "sizebytes", "uploadedat", "uploaddate", "uploadtime"))
_FILE_KEYS = _UPLOAD_KEYS.union(
    ("id", "fileid", "name", "filename", "originalname", "path", "filepath", "url"),
    ("type", "filetype", "mimetype", "contenttype", "createdat", "status"),
)


def is_file_list(value: Any) -> bool:
    """Return whether `value` lists uploaded files by name and size or upload time, with no text or score."""
    items = parse_embedded_json(value)
    return type(items) is list and bool(items) and all(map(_is_file_descriptor, items))


def _is_file_descriptor(item: Any) -> bool:
    if type(item) is not dict or not item.keys().isdisjoint(_TEXT_KEYS):
        return False
    names = set(map(normalize_key, item))
    return names <= _FILE_KEYS and not names.isdisjoint(_UPLOAD_KEYS)


def parse_passages(value: Any) -> tuple[Passage, ...]:
    value = parse_embedded_json(value)
    if type(value) is dict and type(inner := get_first_present(value, _LIST_KEYS)) in (list, dict):
        return parse_passages(inner)
    items = value if type(value) is list else [value]
    if items and type(items[0]) is list:  # one list of documents per query, or (document, score) pairs
        items = [document for item in items for document in (item if _is_document_list(item) else [item])]
    # Ollama's `context` is a list of token numbers.
    return tuple(_parse_passage(item) for item in items if item and type(item) in (str, dict, list))


def _is_document_list(item: Any) -> bool:
    return type(item) is list and bool(item) and type(item[0]) is dict


def _parse_passage(item: Any) -> Passage:
    if type(item) is not dict:
        return Passage(coerce_text(item))
    document = unflatten_item(item)
    if type(inner := get_first_present(document, ("kwargs", "node", "payload", "_source"))) is dict:
        document = document | inner
    text = get_first_present(document, _TEXT_KEYS) or get_nested(document, "metadata", "text")
    if type(text) is list:
        text = "\n".join(coerce_text(get_nested(part, "text") or part) for part in text)
    identifier = coerce_identifier(get_first_present(document, _ID_KEYS)) or coerce_identifier(
        get_nested(parse_embedded_json(document.get("metadata")), "source")
    )
    if not text and "id" in document and document.keys() <= {"id", *_SCORE_KEYS}:
        text = NOT_CAPTURED
    return Passage(coerce_text(text or item), identifier, coerce_float(get_first_present(document, _SCORE_KEYS)))
