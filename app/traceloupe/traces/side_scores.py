"""Scores that were exported apart from their traces. They are attached to conversations and never become one."""

from collections.abc import Mapping, Sequence

from msgspec import Raw
from msgspec.structs import replace

from traceloupe.formatting import format_count
from traceloupe.parsing.json import decode
from traceloupe.traces.conversation import Conversation
from traceloupe.traces.envelopes.operations import parse_operation
from traceloupe.traces.merge import merge_conversations
from traceloupe.traces.occurrences import Identified
from traceloupe.traces.options import FileReport, ReadOptions
from traceloupe.traces.scores import format_target
from traceloupe.traces.spans.assembly import assemble_conversation


class ScoreIndex:
    """The JSON of score records by target, which is `format_target` of a trace, span or thread."""

    def __init__(self, options: ReadOptions | None = None) -> None:
        self.sources: dict[str, list[str]] = {}
        self.matched_targets: set[str] = set()
        self._options = options
        self._reports: list[FileReport] = []

    def add_scores(self, sources_by_target: Mapping[str, Sequence[str]]) -> None:
        for target, sources in sources_by_target.items():
            self.sources[target] = list(dict.fromkeys([*self.sources.get(target, ()), *sources]))

    def add_report(self, report: FileReport) -> None:
        if report.side_scores:
            self._reports.append(report)
            self.add_scores(report.side_scores)

    def find_targets(self, conversation: Conversation) -> list[str]:
        """Return the targets in `conversation` that have scores."""
        span_targets = (format_target("span", span.id) for span in conversation.spans)
        targets = dict.fromkeys([*list_targets(conversation, conversation.thread_id), *span_targets])
        return [target for target in targets if target in self.sources]

    def attach_scores(self, conversation: Conversation) -> Conversation:
        """Return `conversation` with its scores, or `conversation` itself when they add nothing."""
        if not self.sources or conversation.redacted or not (targets := self.find_targets(conversation)):
            return conversation
        self.matched_targets.update(targets)
        sources = [Raw(source) for target in targets for source in self.sources[target]]
        operations = [parse_operation(decode(source)) for source in sources]
        update = assemble_conversation(conversation.id, conversation.format, operations, sources, ())
        return merge_conversations(conversation, replace(update, file=conversation.file), self._options)

    def list_unmatched_reports(self, hint: str) -> list[FileReport]:
        """Return a report for each file with scores that matched no conversation. `hint` ends its notice."""
        reports = []
        for report in self._reports:
            unmatched = (sources for key, sources in report.side_scores.items() if key not in self.matched_targets)
            if score_count := sum(map(len, unmatched)):
                notice = f"Found no trace for {format_count(score_count, 'score')}. {hint}"
                reports.append(FileReport(report.name, notices=[notice]))
        return reports


def list_targets(item: Identified, thread_id: str | None) -> list[str]:
    """Return the trace and thread targets of a conversation or its summary."""
    # A trace whose id is short has it in its metadata. A table's row numbers are not trace ids.
    source_id = item.metadata.get("id") if item.made_of == "spans" else None
    ids = (("trace", item.id), ("trace", source_id), ("thread", thread_id))
    return [format_target(kind, str(target_id)) for kind, target_id in ids if target_id]
