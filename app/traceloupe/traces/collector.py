"""Group one file's spans, turns and records into conversations, and assign their ids."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

from msgspec import Raw

from traceloupe.parsing.json import decode
from traceloupe.traces.conversation import Conversation
from traceloupe.traces.envelopes.operations import Operation, get_operation_layout, get_score_target, parse_operation
from traceloupe.traces.envelopes.records import (
    EXCHANGE_FORMAT,
    UNKNOWN_FORMAT,
    find_guessed_columns,
    get_record_layout,
    read_record,
)
from traceloupe.traces.envelopes.turns import get_session_id, group_lines_by_id, has_position_or_id, read_turns
from traceloupe.traces.envelopes.wrappers import Shape, WrapperContext
from traceloupe.traces.identity import build_content_id, is_globally_unique
from traceloupe.traces.occurrences import format_occurrence_id, get_occurrence
from traceloupe.traces.options import DEDUPLICATION_WINDOW_SIZE, MEGABYTE, FileReport, ReadOptions
from traceloupe.traces.scores import format_target
from traceloupe.traces.spans.assembly import OMISSION_NOTICES, assemble_conversation
from traceloupe.traces.values import Json, coerce_identifier, get_first_present

if TYPE_CHECKING:
    from traceloupe.traces.mapping import Mapping

_IDLE_BYTES = 2 * MEGABYTE
"""A trace is considered complete when this many bytes have been read since its last span."""
_PENDING_BYTES = 32 * MEGABYTE
_MAX_DEFERRED_RECORDS = 2000
_NUMERIC_DATE = re.compile(r"\d\d?[-/]\d\d?[-/]\d\d")


class _PendingTrace:
    __slots__ = ("context", "format", "operations", "read_at", "size", "sources")

    def __init__(self, format: str, context: WrapperContext) -> None:
        self.format = format
        self.context = context
        self.operations: list[Operation] = []
        self.sources: list[Raw] = []
        self.size = 0
        self.read_at = 0


class ConversationCollector:
    def __init__(self, report: FileReport, options: ReadOptions) -> None:
        self._report = report
        self._mappings = options.mappings
        self._is_live = options.is_live
        self._extra_keys = options.mappings.get_extra_keys() if options.mappings else ()
        self._traces: dict[str, _PendingTrace] = {}
        self._local_traces: dict[str, _PendingTrace] = {}
        """Traces whose id is unique only within this file.

        They stay pending until its end, since their id includes their digest.
        """
        self._sessions: dict[tuple[str | None, int], list[tuple[Json, Raw]]] = {}
        self._groups: dict[tuple[int, str], tuple[Mapping, list[tuple[Json, Raw]]]] = {}
        """The rows that a mapping groups, by the `id` of the mapping and the group's id."""
        self._session: str | None = None
        self._member_index = 0
        self._deferred: list[tuple[Any, Raw, WrapperContext]] = []
        """Records of unknown shape, deferred until it is known whether they are conversations or unrelated log lines.
        """
        self._bytes_read = 0
        self._pending_bytes = 0
        self._has_traces = False
        self._is_log = False
        """The current file has spans or turns, so its records of unknown shape are unrelated log lines."""
        self._seen: dict[int, int] = {}
        """Maps the hash of an id to the hash of its digest, time and model, or to its occurrence count."""
        self._textless_notes: dict[str, str] = {}
        """Maps a conversation id to its note, while a later update may still add the text."""
        self._notes: Counter[str] = Counter()
        self._counts: Counter[str] = Counter()

    def add(self, shape: Shape, value: Any, source: Raw, context: WrapperContext) -> Iterator[Conversation]:
        if shape == "operation":
            layout = get_operation_layout(tuple(value))
            operation = parse_operation(value, layout)
            if operation.role == "score" and not (operation.trace_id or context.trace_id):
                self._add_side_scores(format_target(*get_score_target(value, layout)), [source])
            elif (
                operation.role != "log"
                or operation.trace_id
                or context.trace_id
                or operation.name.startswith("gen_ai.")
            ):
                self.add_operation(operation, source, context, layout.format)
            else:
                yield from self._defer_record(value, source, context)
        elif self._mappings and shape == "record" and (mapping := self._mappings.find_mapping(value)):
            if group_id := mapping.get_group_id(value):
                self._groups.setdefault((id(mapping), group_id), (mapping, []))[1].append((value, source))
            else:
                self._counts["ungrouped rows"] += bool(mapping.group_by)
                yield from self._finish_record(mapping.read(value), value, source, context)
        elif shape == "turn":
            self._add_turn(value, source)
        elif shape == "record" or type(value) is not dict:
            if not self._is_log:
                yield from self._flush_deferred()
            yield from self._finish_record(read_record(value), value, source, context)
        elif self._is_log and self._sessions and not self._has_traces:
            self._add_metadata_line(value, source)
        else:
            yield from self._defer_record(value, source, context)

    def _add_side_scores(self, target: str, sources: list[Raw]) -> None:
        self._report.side_scores.setdefault(target, []).extend(bytes(source).decode().strip() for source in sources)

    def _defer_record(self, value: Json, source: Raw, context: WrapperContext) -> Iterator[Conversation]:
        self._deferred.append((value, source, context))
        if len(self._deferred) > _MAX_DEFERRED_RECORDS:
            yield from self._flush_deferred()

    def add_operation(
        self, operation: Operation, source: Raw, context: WrapperContext, format: str | None = None
    ) -> None:
        trace_id = operation.trace_id or context.trace_id or ""
        if (trace := self._traces.get(trace_id) or self._local_traces.get(trace_id)) is None:
            is_global = len(trace_id) == 32 or is_globally_unique(trace_id)
            trace = _PendingTrace(context.format or format or "Spans", context)
            (self._traces if is_global else self._local_traces)[trace_id] = trace
            self._has_traces = self._has_traces or bool(trace_id)
        self._is_log = True
        trace.operations.append(operation)
        trace.sources.append(source)
        size = len(source)
        trace.size += size
        self._pending_bytes += size
        trace.read_at = self._bytes_read = self._bytes_read + size

    def flush_idle_traces(self) -> Iterator[Conversation]:
        """Yield the traces that appear complete, in file order. A later span yields its trace again, as an update."""
        if self._pending_bytes < _IDLE_BYTES:
            return
        finished = []
        for trace_id, trace in self._traces.items():
            if self._bytes_read - trace.read_at >= _IDLE_BYTES:
                finished.append(trace_id)
            elif self._pending_bytes < _PENDING_BYTES:
                break
        for trace_id in finished:
            yield from self._finish_trace(trace_id, self._traces.pop(trace_id))

    def finish_member(self) -> Iterator[Conversation]:
        """Finish one archive member. Its traces may continue in the next member, but its unnamed session does not."""
        yield from self._flush_deferred()
        self._session, self._is_log = None, False
        self._member_index += 1

    def finish_file(self) -> Iterator[Conversation]:
        yield from self.finish_member()
        self._attach_orphan_spans()
        for traces in (self._traces, self._local_traces):
            for trace_id in list(traces):
                yield from self._finish_trace(trace_id, traces.pop(trace_id))
        for (session, _), lines in self._sessions.items():
            if session is not None:
                yield self._finish_session(session, lines)
                continue
            for source_id, rows in group_lines_by_id([line for line, _ in lines]).items():
                yield self._finish_session(source_id, [lines[row] for row in rows])
        for mapping, grouped_rows in self._groups.values():
            conversation = mapping.read_group([row for row, _ in grouped_rows])
            conversation.sources = [source for _, source in grouped_rows]
            if not is_globally_unique(conversation.id):
                conversation.id = build_content_id(conversation.id, conversation.digest)
            yield self._register_conversation(conversation, WrapperContext())
        self._add_notices()

    def _attach_orphan_spans(self) -> None:
        """A record without a trace id may update a span that has one, or be its child."""
        if (orphans := self._local_traces.pop("", None)) is None:
            return
        traces = (*self._traces.values(), *self._local_traces.values())
        trace_by_span_id = {operation.id: trace for trace in traces for operation in trace.operations}
        unattached = _PendingTrace(orphans.format, orphans.context)
        for root, operations, sources in _group_by_root(orphans):
            trace = (root and trace_by_span_id.get(root)) or unattached
            trace.operations += operations
            trace.sources += sources
        if unattached.operations:
            self._local_traces[""] = unattached

    def _finish_trace(self, trace_id: str, trace: _PendingTrace) -> Iterator[Conversation]:
        self._pending_bytes -= trace.size
        if hash(trace_id) not in self._seen and all(operation.role == "score" for operation in trace.operations):
            self._add_side_scores(format_target("trace", trace_id), trace.sources)
            return
        # A live stream cannot wait for the end of input to attach the scores that preceded their trace.
        for score in (
            self._report.side_scores.pop(format_target("trace", trace_id), ()) if self._report.side_scores else ()
        ):
            trace.operations.append(parse_operation(decode(score)))
            trace.sources.append(Raw(score))
        if not trace_id and self._has_traces and all(operation.role == "log" for operation in trace.operations):
            self._counts["log lines"] += len(trace.operations)
            return
        for source_id, operations, sources in (
            [(trace_id, trace.operations, trace.sources)] if trace_id else _group_by_root(trace)
        ):
            operations, sources = _deduplicate_operations(operations, sources)
            try:
                conversation = assemble_conversation(source_id, trace.format, operations, sources, self._extra_keys)
            except RecursionError:
                self._report.problem_count += 1
                self._report.notices.append(f"Skipped trace {source_id}: it is nested too deeply.")
                continue
            if len(source_id) != 32 and not is_globally_unique(source_id):
                conversation.id = build_content_id(source_id, conversation.digest)
                conversation.metadata.update({"id": source_id} if source_id else {})
            for key in OMISSION_NOTICES:
                if key in conversation.metadata:  # a trace that is yielded again with late spans counts once
                    self._counts[key] += hash(conversation.id) not in self._seen or not self._counts[key]
            yield self._register_conversation(conversation, trace.context)

    def _add_turn(self, line: Json, source: Raw) -> None:
        deferred, self._deferred, self._is_log = self._deferred, [], True
        for value, _, _ in deferred:
            self._session = get_session_id(value) or self._session
        self._session = get_session_id(line) or self._session
        lines = self._get_session_lines()
        lines += ((value, raw) for value, raw, _ in deferred)
        lines.append((line, source))

    def _add_metadata_line(self, line: Json, source: Raw) -> None:
        is_other_session = get_session_id(line) not in (None, self._session)
        if (
            self._deferred
            or is_other_session
            or (self._session is None and (None, self._member_index) not in self._sessions)
        ):
            self._deferred.append((line, source, WrapperContext()))
        else:
            self._get_session_lines().append((line, source))

    def _get_session_lines(self) -> list[tuple[Json, Raw]]:
        return self._sessions.setdefault((self._session, 0 if self._session else self._member_index), [])

    def _finish_session(self, session: str | None, lines: list[tuple[Json, Raw]]) -> Conversation:
        unique = {
            bytes(source) if has_position_or_id(line) else index: (line, source)
            for index, (line, source) in enumerate(lines)
        }
        conversation = read_turns([line for line, _ in unique.values()])
        conversation.sources = [source for _, source in unique.values()]
        conversation.id = (
            session if session and is_globally_unique(session) else build_content_id(session, conversation.digest)
        )
        return self._register_conversation(conversation, WrapperContext())

    def _flush_deferred(self) -> Iterator[Conversation]:
        deferred, self._deferred = self._deferred, []
        if self._is_log:
            self._counts["log lines"] += len(deferred)
            return
        for value, source, context in deferred:
            yield from self._finish_record(read_record(value), value, source, context)

    def _finish_record(
        self, conversation: Conversation, value: Any, source: Raw, context: WrapperContext
    ) -> Iterator[Conversation]:
        conversation.sources = [source]
        source_id, is_global = (
            (conversation.id, is_globally_unique(conversation.id))
            if conversation.id
            else _get_record_id(value, conversation)
        )
        source_id = source_id or context.name
        # The high bits hash the steps and the low 64 bits the time and model. One integer keeps `_seen` small.
        version = hash(conversation.digest) << 64 | abs(hash((conversation.started_at, conversation.model)))
        previous_version = self._seen.get(hash(source_id)) if is_global else None
        if source_id and is_global and previous_version in (None, version):
            conversation.id, self._seen[hash(source_id)] = source_id, version
            if previous_version is not None:
                self._counts["copies"] += 1
                conversation.file = self._report.name
                yield conversation
                return
        else:
            conversation.id = build_content_id(source_id, conversation.digest)
            if previous_version is not None and previous_version >> 64 == version >> 64:
                conversation.id = format_occurrence_id(conversation.id, get_occurrence(conversation))
            # Rows with equal content are separate conversations, unless they share a globally unique id.
            key = hash(conversation.id)
            self._seen[key] = copy = self._seen.pop(key, 0) + 1
            conversation.id += f"-{copy}" if copy > 1 else ""
        if conversation.started_at is None and type(value) is dict:
            date_text = get_first_present(value, get_record_layout(tuple(value)).times)
            self._counts["dates"] += type(date_text) is str and _NUMERIC_DATE.match(date_text) is not None
        if conversation.format == EXCHANGE_FORMAT and not self._report.guessed_columns and type(value) is dict:
            self._report.guessed_columns = find_guessed_columns(value)
        self._report.unmapped += conversation.format == UNKNOWN_FORMAT
        yield self._register_conversation(conversation, context, is_new=True)

    def _register_conversation(
        self, conversation: Conversation, context: WrapperContext, *, is_new: bool = False
    ) -> Conversation:
        conversation.file = self._report.name
        conversation.model = conversation.model or context.model
        if context.metadata:
            conversation.metadata = context.metadata | conversation.metadata
        if not is_new:
            is_new = hash(conversation.id) not in self._seen
            self._seen.setdefault(hash(conversation.id), 1)
        if is_new:
            self._report.formats[conversation.format] = self._report.formats.get(conversation.format, 0) + 1
            if conversation.format == "Messages" and _has_only_named_speakers(conversation):
                self._counts["unknown roles"] += 1
        if conversation.note and is_new:
            self._textless_notes[conversation.id] = conversation.note
        elif self._textless_notes and not conversation.note:
            self._textless_notes.pop(conversation.id, None)
        if self._is_live and len(self._seen) > 3 * DEDUPLICATION_WINDOW_SIZE:
            self._seen = dict(islice(self._seen.items(), DEDUPLICATION_WINDOW_SIZE, None))
            self._notes.update(self._textless_notes.values())
            self._textless_notes.clear()
        return conversation

    def _add_notices(self) -> None:
        notices = self._report.notices
        if lines := self._counts["log lines"]:
            notices.append(f"Left out {_format_count(lines, 'log line')} with no trace id.")
        if row_count := self._counts["ungrouped rows"]:
            notices.append(f"Read {_format_count(row_count, 'row')} separately: the field to group by is empty.")
        if copies := self._counts["copies"]:
            notices.append(f"Read {_format_count(copies, 'repeated record')} only once.")
        if dates := self._counts["dates"]:
            notices.append(f"Left {_format_count(dates, 'row')} undated: day and month are unclear. Write 2026-03-04.")
        if unknown_count := self._counts["unknown roles"]:
            notices.append(
                f"No speaker is marked as the user in {_format_count(unknown_count, 'conversation')}, so all are shown "
                "as assistants. A mapping can name the roles."
            )
        for key, notice in OMISSION_NOTICES.items():
            if incomplete_count := self._counts[key]:
                notices.append(notice.format(_format_count(incomplete_count, "conversation")))
        for note, conversation_count in (self._notes + Counter(self._textless_notes.values())).items():
            notices.append(f"No text in {_format_count(conversation_count, 'conversation')}. {note}")


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _has_only_named_speakers(conversation: Conversation) -> bool:
    """Return whether `conversation` has no user step, and assistant steps by several named speakers."""
    names = set()
    for step in conversation.steps:
        if step.kind == "user":
            return False
        if step.kind == "assistant" and step.name:
            names.add(step.name)
    return len(names) > 1


def _get_record_id(value: Any, conversation: Conversation) -> tuple[str | None, bool]:
    """Return the record's id, and whether it is globally unique to this conversation.

    A dataset's question id is not.
    """
    if type(value) is not dict:
        return None, False
    layout = get_record_layout(tuple(value))
    is_exchange = conversation.format == EXCHANGE_FORMAT
    for key in layout.primary_ids:
        if (
            (record_id := coerce_identifier(value[key]))
            and is_globally_unique(record_id)
            and not (is_exchange and key in layout.threads)
        ):
            return record_id, True
    return coerce_identifier(get_first_present(value, layout.primary_ids + layout.secondary_ids)), False


def _deduplicate_operations(operations: list[Operation], sources: list[Raw]) -> tuple[list[Operation], list[Raw]]:
    if len({operation.id for operation in operations}) == len(operations):
        return operations, sources
    unique = {bytes(source): index for index, source in reversed(list(enumerate(sources)))}
    indexes = sorted(unique.values())
    return [operations[index] for index in indexes], [sources[index] for index in indexes]


def _group_by_root(trace: _PendingTrace) -> list[tuple[str, list[Operation], list[Raw]]]:
    """Group the spans of `trace`, which have no trace id, by their root span."""
    parents = {operation.id: operation.parent_id for operation in trace.operations if operation.role == "span"}
    roots: dict[str, str] = {}
    groups: dict[str, tuple[list[Operation], list[Raw]]] = {}
    for operation, source in zip(trace.operations, trace.sources, strict=True):
        path: dict[str, None] = {}
        span_id = operation.id if operation.role == "span" else ""
        while span_id not in roots and span_id not in path and (parent := parents.get(span_id)):
            path[span_id], span_id = None, parent
        roots.update(dict.fromkeys(path, root := roots.get(span_id, span_id)))
        group = groups.setdefault(root, ([], []))
        group[0].append(operation)
        group[1].append(source)
    return [(root, *group) for root, group in groups.items()]
