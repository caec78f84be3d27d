"""Account for the text of one file's conversations as they are read."""

from collections import Counter

from traceloupe.traces.conversation import Conversation
from traceloupe.traces.options import DEDUPLICATION_WINDOW_SIZE, FileReport, ReadOptions
from traceloupe.traces.unmapped.envelopes import EnvelopeIndex
from traceloupe.traces.unmapped.extra_steps import add_extra_steps
from traceloupe.traces.unmapped.fields import update_unmapped_fields

_MAX_REPORTED_PATHS = 200


class UnmappedFieldTracker:
    def __init__(self, report: FileReport, options: ReadOptions) -> None:
        self._extra_steps = options.mappings.extra_steps if options.mappings else {}
        self.envelopes = EnvelopeIndex()
        self._report = report
        self._path_counts: Counter[str] = Counter()
        self._recent_paths: dict[str, set[str]] = {}
        """By id, the paths already counted, since a trace with late spans is yielded again."""

    def track_conversation(self, conversation: Conversation) -> None:
        update_unmapped_fields(conversation, self.envelopes.pop_fields(conversation.sources))
        add_extra_steps(conversation, self._extra_steps)
        if not conversation.unmapped_fields:
            return
        self._report.unmapped_field_conversation_count += conversation.id not in self._recent_paths
        counted_paths = self._recent_paths.setdefault(conversation.id, set())
        for field in conversation.unmapped_fields:
            if field.path not in counted_paths:
                counted_paths.add(field.path)
                self._path_counts[field.path] += 1
        if len(self._recent_paths) > DEDUPLICATION_WINDOW_SIZE:
            del self._recent_paths[next(iter(self._recent_paths))]
            if len(self._path_counts) > DEDUPLICATION_WINDOW_SIZE:
                self._path_counts = Counter(dict(self._path_counts.most_common(_MAX_REPORTED_PATHS)))

    def finish_report(self) -> None:
        self._report.unmapped_paths = dict(self._path_counts.most_common(_MAX_REPORTED_PATHS))
