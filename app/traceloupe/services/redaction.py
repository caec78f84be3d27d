"""Changing a project's redaction rules and lists. Each change is one step of undo."""

from collections.abc import Iterable

from traceloupe.errors import InputError
from traceloupe.privacy.rules import KINDS, Kind, RedactionLists, RedactionRules, normalize_entries
from traceloupe.project.project import Project
from traceloupe.records import read_document

MAX_ENTRY_LENGTH = 300


def set_redaction_enabled(project: Project, is_enabled: bool) -> None:
    rules = project.redaction.replace(enabled=is_enabled)
    _save_rules(project, f"Switch redaction {'on' if is_enabled else 'off'}", rules)


def set_kind_enabled(project: Project, kind: Kind, is_enabled: bool) -> None:
    _save_rules(
        project, f"{'Hide' if is_enabled else 'Show'} {KINDS[kind]}", project.redaction.switch(kind, is_enabled)
    )


def add_terms(project: Project, texts: Iterable[str]) -> tuple[str, ...]:
    """Always redact `texts`. Returns the entries as they are stored."""
    entries = _parse_entries(texts)
    _save_rules(project, "Hide a term" if len(entries) == 1 else "Hide terms", project.redaction.hiding(*entries))
    return entries


def add_allowed_terms(project: Project, texts: Iterable[str]) -> tuple[str, ...]:
    """Never redact `texts`. Returns the entries as they are stored."""
    entries = _parse_entries(texts)
    _save_rules(project, "Allow a term" if len(entries) == 1 else "Allow terms", project.redaction.allowing(*entries))
    return entries


def remove_entry(project: Project, entry: str) -> None:
    _save_rules(project, "Remove from a redaction list", project.redaction.without(entry))


def import_lists(project: Project, content: bytes, file_name: str) -> RedactionLists:
    """Add the entries of a lists file to the project's, and return the file's."""
    lists = read_document(RedactionLists, content, file_name)
    _save_rules(project, "Import redaction lists", project.redaction.importing(lists))
    return lists


def _save_rules(project: Project, description: str, rules: RedactionRules) -> None:
    with project.record_change(description):
        project.redaction = rules


def _parse_entries(texts: Iterable[str]) -> tuple[str, ...]:
    entries = normalize_entries(texts)
    if not entries:
        raise InputError("There is nothing but spaces here. Type or select a word or phrase.")
    if any(len(entry) > MAX_ENTRY_LENGTH for entry in entries):
        raise InputError(f"An entry can have {MAX_ENTRY_LENGTH} characters at most. Choose just the name or phrase.")
    return entries
