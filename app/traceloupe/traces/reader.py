"""Stream conversations from open files."""

import gc
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from msgspec import Raw

from traceloupe.errors import InputError
from traceloupe.parsing.json import decode, encode
from traceloupe.traces.collector import ConversationCollector
from traceloupe.traces.containers.files import DocumentReader, iter_documents
from traceloupe.traces.conversation import Conversation
from traceloupe.traces.envelopes.otlp import parse_otlp_span, split_spans_by_resource
from traceloupe.traces.envelopes.wrappers import (
    WrapperContext,
    build_resource_context,
    is_recognized_column,
    is_sliceable_array,
    unwrap_document,
)
from traceloupe.traces.options import FileReport, ReadOptions
from traceloupe.traces.own_formats import OwnFormatError, detect_own_record
from traceloupe.traces.unmapped.envelopes import EnvelopeIndex, list_envelope_texts
from traceloupe.traces.unmapped.tracker import UnmappedFieldTracker

_MAX_NOTICES = 20
_NO_RECORDS_ERROR = "This file holds no conversations or records. Check the export's filters and export it again."


def read_files(
    files: Iterable[tuple[str, BinaryIO]], options: ReadOptions | None = None
) -> Iterator[Conversation | FileReport]:
    """Yield each file's conversations and then its report, in bounded memory. Invalid input is reported, never raised.

    An id is yielded again when more of its trace is read later. Merge such updates with `merge.upsert_conversation`.
    """
    for name, stream in files:
        report = FileReport(name)
        tracker = UnmappedFieldTracker(report, options or ReadOptions())
        batches = _iter_batches(stream, report, options or ReadOptions(), tracker.envelopes)
        while True:
            with pause_garbage_collection():
                batch = next(batches, None)
                for conversation in batch or ():
                    tracker.track_conversation(conversation)
            if batch is None:
                break
            yield from batch
        tracker.finish_report()
        if not (report.formats or report.side_scores or report.error):
            report.error = (
                f"Nothing could be read. {report.notices.pop(0)} Export it again."
                if report.notices
                else _NO_RECORDS_ERROR
            )
        yield report


def _iter_batches(
    stream: BinaryIO, report: FileReport, options: ReadOptions, envelopes: EnvelopeIndex
) -> Iterator[list[Conversation]]:
    collector = ConversationCollector(report, options)
    context = WrapperContext(is_mapped=options.mappings.matches_record if options.mappings else None)

    def add_notice(message: str) -> None:
        report.problem_count += 1
        if report.problem_count <= _MAX_NOTICES:
            report.notices.append(message)

    current_reader: DocumentReader | None = None
    has_traces = False
    try:
        for reader, document in iter_documents(stream, add_notice, is_sliceable_array, report.notices.append):
            batch = list(collector.finish_member()) if current_reader not in (None, reader) else []
            current_reader = reader
            try:
                batch += _read_document(document, reader, collector, context, envelopes)
            except (ValueError, RecursionError) as error:
                reader.report_skipped(error)
            has_traces = has_traces or not reader.own_format
            batch += collector.flush_idle_traces()
            yield batch
    except InputError as error:
        report.error = str(error)
        report.is_own_export = isinstance(error, OwnFormatError) and not has_traces
    if report.problem_count > _MAX_NOTICES:
        report.notices.append(f"Skipped {report.problem_count - _MAX_NOTICES:,} more.")
    for conversation in collector.finish_file():
        yield [conversation]


def _read_document(
    document: bytes,
    reader: DocumentReader,
    collector: ConversationCollector,
    context: WrapperContext,
    envelopes: EnvelopeIndex,
) -> Iterator[Conversation]:
    if (resources := split_spans_by_resource(document)) is not None:
        for envelope, spans in resources:
            inner_context = build_resource_context(envelope["resource"], context)
            envelopes.add_texts(list_envelope_texts({"resourceSpans": [envelope]}), spans)
            for span in spans:
                try:
                    if operation := parse_otlp_span(span):
                        collector.add_operation(operation, span, inner_context)
                except (ValueError, RecursionError) as error:
                    reader.report_skipped(error)
        return
    decoded = decode(document)
    if kind := detect_own_record(decoded):
        reader.own_format = kind
        return
    if reader.is_table and len(decoded) == 1 and not is_recognized_column(decoded) and not context.is_mapped:
        reader.is_plain_text = True
        return
    records: list[tuple[Any, Raw]] = []
    for shape, value, inner_context in unwrap_document(decoded, context):
        source = Raw(document if value is decoded else encode(value))
        records.append((value, source))
        yield from collector.add(shape, value, source, inner_context)
    if records and records[0][0] is not decoded:
        envelopes.add_document(decoded, records)


@contextmanager
def pause_garbage_collection() -> Generator[None]:
    """Pause the garbage collector while parsing, where it would take half the time and find nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
