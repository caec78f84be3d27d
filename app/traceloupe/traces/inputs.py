"""Conversation collections that list the files not read in full, so that a CI check cannot pass on partial input."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self, SupportsIndex, overload

from traceloupe.traces.conversation import Conversation
from traceloupe.traces.options import FileReport, ReadOptions
from traceloupe.traces.paths import OnReport, Paths, read_paths, stream_paths
from traceloupe.traces.threads import group_by_thread, join_threads


class ConversationList(list[Conversation]):
    """Slicing, copying, concatenation and `extend` keep `unread_files` and `thread_traces`."""

    unread_files: Sequence[str] = ()
    """The files that were skipped, cut off or partly unreadable."""
    thread_traces: Mapping[str, Sequence[Conversation]] = {}
    """By thread id, the traces that were joined into that thread."""

    @overload
    def __getitem__(self, index: SupportsIndex) -> Conversation: ...
    @overload
    def __getitem__(self, index: slice) -> ConversationList: ...
    def __getitem__(self, index: SupportsIndex | slice) -> Conversation | ConversationList:
        if not isinstance(index, slice):
            return super().__getitem__(index)
        selection = ConversationList(super().__getitem__(index))
        selection.unread_files, selection.thread_traces = self.unread_files, self.thread_traces
        return selection

    def copy(self) -> ConversationList:
        return self[:]

    def extend(self, conversations: Iterable[Conversation]) -> None:
        super().extend(conversations)
        self.unread_files = list(dict.fromkeys((*self.unread_files, *list_unread_files(conversations))))
        if isinstance(conversations, ConversationList):
            self.thread_traces = {**self.thread_traces, **conversations.thread_traces}

    def __iadd__(self, other: Iterable[Any]) -> Self:  # type: ignore[override]  # As `list.__iadd__` in typeshed.
        self.extend(other)
        return self

    def __add__(self, other: Iterable[Any]) -> list[Any]:
        return self.copy().__iadd__(other)


class ConversationStream(Iterator[Conversation]):
    def __init__(self, conversations: Iterator[Conversation], unread_files: Sequence[str]) -> None:
        self._conversations = conversations
        self.unread_files = unread_files
        """As in `ConversationList`. Complete once the stream has ended."""

    def __next__(self) -> Conversation:
        return next(self._conversations)


def read_source(paths: Paths, options: ReadOptions, on_report: OnReport, *, threads: bool = False) -> ConversationList:
    """Read all conversations in `paths`. With `threads`, join the traces that share a thread id."""
    unread_files: list[str] = []
    conversations = read_paths(paths, options, _track_unread(on_report, unread_files))
    if threads:
        groups = group_by_thread(conversations)
        source = ConversationList(join_threads(conversations))
        source.thread_traces = {
            thread.id: group for thread, group in zip(source, groups, strict=True) if len(group) > 1
        }
    else:
        source = ConversationList(conversations)
    source.unread_files = unread_files
    return source


def stream_source(paths: Paths, options: ReadOptions, on_report: OnReport) -> ConversationStream:
    unread_files: list[str] = []
    return ConversationStream(stream_paths(paths, options, _track_unread(on_report, unread_files)), unread_files)


def list_unread_files(conversations: Iterable[Conversation]) -> Sequence[str]:
    """Return the files that the source of `conversations` did not read in full. Other iterables have none."""
    return conversations.unread_files if isinstance(conversations, ConversationList | ConversationStream) else ()


def _track_unread(on_report: OnReport, unread_files: list[str]) -> OnReport:
    def track_report(report: FileReport) -> None:
        if not report.is_complete and report.name not in unread_files:
            unread_files.append(report.name)
        on_report(report)

    return track_report
