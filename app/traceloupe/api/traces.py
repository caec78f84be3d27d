"""Reads and redacts traces."""

from collections.abc import Iterable, Mapping
from typing import Any

from traceloupe.api.common import File, log, read_file, record_loaded_paths
from traceloupe.services.trace_reader import parse_read_options, read_records
from traceloupe.traces.conversation import Conversation
from traceloupe.traces.inputs import ConversationList, ConversationStream, read_source, stream_source
from traceloupe.traces.options import FileReport, ReadOptions
lazy from traceloupe.privacy.redactor import Redactor
lazy from traceloupe.privacy.rules import RedactionRules
lazy from traceloupe.privacy.unmapped_fields import redact_with_unmapped_fields


def read(*files: File, mapping: File | None = None, threads: bool = False) -> ConversationList:
    """Return the conversations in trace `files` or directories of any supported format, in order.

    `mapping` is a file of field mappings from the page. `threads` joins traces that share a thread id. The list's
    `unread_files` names the files that were skipped, truncated or partly unreadable.
    """
    record_loaded_paths(files)
    return read_source(files, _load_read_options(mapping), _log_report, threads=threads)


def stream(*files: File, mapping: File | None = None) -> ConversationStream:
    """Like `read`, but yield the conversations one at a time without holding them in memory."""
    record_loaded_paths(files)
    return stream_source(files, _load_read_options(mapping), _log_report)


def parse(records: Iterable[Any] | Mapping[str, Any], *, mapping: File | None = None) -> list[Conversation]:
    """Like `read`, for `records` that are already in memory: spans, rows or chats such as `[{"messages": [...]}]`.

    `records` may also be a pandas or Polars data frame, or an Arrow table.
    """
    return read_records(records, _load_read_options(mapping), _log_report)


def redact[Private: (Conversation, str)](value: Private, rules: RedactionRules | None = None) -> Private:
    """Return a copy of a conversation or a text, with placeholders such as [EMAIL_1] for personal data."""
    rules = rules or RedactionRules()
    return (
        Redactor.from_values(rules, value).redact_text(value)
        if isinstance(value, str)
        else redact_with_unmapped_fields(Redactor(rules, value), value, sources=True)
    )


def _load_read_options(mapping: File | None) -> ReadOptions:
    return ReadOptions() if mapping is None else parse_read_options(*read_file(mapping))


def _log_report(report: FileReport) -> None:
    for message in report.format_messages("`mapping`"):
        log.warning("%s", message)
