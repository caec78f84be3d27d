"""Incrementally updated counts of a project's labels, so that one edit never recounts them all."""

from collections import Counter
from weakref import WeakKeyDictionary

from traceloupe.project.project import Project
from traceloupe.project.summaries import ConversationSummary
from traceloupe.review.labels import LABELS, Label


class LabelCounts:
    """Counts only the labels whose conversation is loaded."""

    def __init__(self, project: Project) -> None:
        self.passed: set[str] = set()
        self.failed: set[str] = set()
        self.deferred: set[str] = set()
        self.changed: set[str] = set()
        """Graded conversations that a later import has updated."""
        self.codes: Counter[str] = Counter()
        self.revision = 0
        """Incremented when any count changes. Editing a comment changes none."""
        self._store = project.conversations
        self._labels = project[LABELS]
        self._store_revision = -1
        self._arrivals: list[ConversationSummary] | None = None
        self._arrival_count = 0
        self._labels.watchers.append(self._on_label_change)

    @property
    def reviewed_count(self) -> int:
        return len(self.passed) + len(self.failed)

    def refresh(self) -> None:
        if self._store_revision == self._store.revision:
            return
        store, labels = self._store, self._labels
        self._store_revision = store.revision
        self.revision += 1
        if self._arrivals is store.appended_rows:
            pairs = [(row, labels[row.id]) for row in store.appended_rows[self._arrival_count :] if row.id in labels]
        else:
            for total in (self.passed, self.failed, self.deferred, self.changed, self.codes):
                total.clear()
            rows = store.rows
            pairs = [
                (rows[conversation_id], label) for conversation_id, label in labels.items() if conversation_id in rows
            ]
        self._arrivals, self._arrival_count = store.appended_rows, len(store.appended_rows)
        for row, label in pairs:
            self._count_label(row, label)

    def _on_label_change(self, conversation_id: str, old: Label | None, new: Label | None) -> None:
        self.refresh()
        row = self._store.rows.get(conversation_id)
        if row is None or (old and new and _extract_counted_fields(old) == _extract_counted_fields(new)):
            return
        self.revision += 1
        if old:
            for total in (self.passed, self.failed, self.deferred, self.changed):
                total.discard(conversation_id)
            for code in old.codes:
                self.codes[code] -= 1
                if not self.codes[code]:
                    del self.codes[code]
        if new:
            self._count_label(row, new)

    def _count_label(self, row: ConversationSummary, label: Label) -> None:
        if label.verdict:
            (self.passed if label.verdict == "pass" else self.failed).add(row.id)
            if label.digest and label.digest != row.digest:
                self.changed.add(row.id)
        elif label.deferred:
            self.deferred.add(row.id)
        for code in label.codes:
            self.codes[code] += 1


def _extract_counted_fields(label: Label) -> object:
    return label.verdict, label.deferred, label.codes, label.digest


_counts_by_project: WeakKeyDictionary[Project, LabelCounts] = WeakKeyDictionary()


def get_label_counts(project: Project) -> LabelCounts:
    if project not in _counts_by_project:
        _counts_by_project[project] = LabelCounts(project)
    _counts_by_project[project].refresh()
    return _counts_by_project[project]


def list_reviewed(project: Project) -> list[tuple[ConversationSummary, Label]]:
    """Return each loaded conversation that has a verdict, in the order in which it was first labelled."""
    rows = project.conversations.rows
    return [
        (rows[conversation_id], label)
        for conversation_id, label in project[LABELS].items()
        if label.verdict and conversation_id in rows
    ]
