"""Recognising the files that Traceloupe exports, so that none is read as conversations."""

import re
from codecs import BOM_UTF8
from functools import lru_cache
from typing import Any

from traceloupe.errors import InputError

HEAD_BYTES = 4096
"""The number of leading bytes that `detect_own_format` needs."""
BACKUP_MANIFEST = "traceloupe-backup.json"

_FORMAT_PREFIX = "traceloupe."
_HEAD = re.compile(
    rb'\A\W*format"\s*:\s*"traceloupe\.([\w-]+)"|\APK.{28}traceloupe-(backup)\.json'
    rb'|\A\W*(feedback)"\s*:\s*\[\s*(?:\]\s*(?:\}|,\s*"axial")|\{.{0,2000}?"conversation_id")'
    rb"|\A<!doctype html>\s*<!-- traceloupe\.(share) -->",
    re.DOTALL,
)
_REPORT_HEAD = re.compile(
    rb'<!doctype html><html lang="en"><head><meta charset="utf-8"><meta http-equiv="Content-Security-Policy" '
    rb"content=\"default-src &#39;none&#39;; style-src|(?:<\?xml[^>]*>\s*)?<testsuites\b"
)
_MONITOR_CSV_HEAD = b"category,by,value,judged,flagged,"
_COLUMNS = {
    "feedback": {"feedback", "axial"},
    "labels": {"conversation_id", "verdict", "codes", "axial_category"},
    "monitor": {"category", "by", "judged", "flagged", "flagged_share"},
    "verdicts": {"conversation_id", "category", "outcome", "explanation", "steps"},
}
_IMPORT_FEEDBACK = "Load the traces themselves, then choose “Import feedback” in the page."
_NEXT_STEPS = {
    "labels": _IMPORT_FEEDBACK,
    "feedback": _IMPORT_FEEDBACK,
    "backup": "Drop it on the page to restore it.",
    "mappings": "Pass it with --mapping, or drop it on the page.",
}


class OwnFormatError(InputError):
    """A file given as traces is one of Traceloupe's exports."""

    def __init__(self, kind: str) -> None:
        next_step = _NEXT_STEPS.get(kind, "Load the traces themselves.")
        super().__init__(f"This is a Traceloupe {kind[:40]} file, not a file of traces. {next_step}")


def detect_own_format(head: bytes) -> str | None:
    """Return the kind of export, such as "feedback", from the first bytes of a file."""
    if match := _HEAD.match(head):
        return match[match.lastindex or 0].decode()
    if head.removeprefix(BOM_UTF8).startswith(_MONITOR_CSV_HEAD):
        return "monitor"
    return "report" if _REPORT_HEAD.match(head) else None


def detect_own_record(record: Any) -> str | None:
    """Return the kind of export from a parsed row or document, whatever the order of its keys."""
    if type(record) is not dict:
        return None
    if type(name := record.get("format")) is str and name.startswith(_FORMAT_PREFIX):
        return name.removeprefix(_FORMAT_PREFIX)
    return _detect_columns(tuple(record))


@lru_cache(maxsize=1024)
def _detect_columns(keys: tuple[str, ...]) -> str | None:
    names = {key.strip().lower().replace(" ", "_") for key in keys}
    return next((kind for kind, columns in _COLUMNS.items() if columns <= names), None)
