"""Attaching score files to a project's conversations, whichever of the two is imported first."""

from traceloupe.project.conversation_store import ImportChanges
from traceloupe.project.project import Project
from traceloupe.project.tables import Table
from traceloupe.records import Record
from traceloupe.scheduling import iter_cooperatively
from traceloupe.traces.options import FileReport

_BATCH_SIZE = 500


class PendingScores(Record):
    sources: tuple[str, ...]
    """The JSON of each score."""


PENDING_SCORES = Table("pending_scores", PendingScores)
"""By target, the scores whose trace or span is not loaded, and those of threads, which may get more traces."""


async def attach_side_scores(project: Project, reports: list[FileReport], changes: ImportChanges) -> None:
    """Attach the scores in `reports` and the pending ones, store the rest, and add notices about those to `reports`."""
    new_targets = {target for report in reports for target in report.side_scores}
    if not new_targets and not project.count_records(PENDING_SCORES.name):
        return
    # Imported lazily, because opening a project does not need the readers.
    from traceloupe.traces.side_scores import ScoreIndex, list_targets

    store, pending, index = project.conversations, project[PENDING_SCORES], ScoreIndex(changes.options)
    index.add_scores({target: scores.sources for target, scores in pending.items()})
    for report in reports:
        index.add_report(report)
    # Summaries have no span ids, so a span's score requires reading the conversations that may hold the span.
    has_span_scores = any(target.startswith("span:") for target in index.sources)
    has_new_span_scores = any(target.startswith("span:") for target in new_targets)
    rows = [
        row
        for row in store.all_rows.values()
        if not row.members
        and (
            (row.made_of == "spans" and (has_new_span_scores or (has_span_scores and row.id in changes.seen)))
            or (
                (new_targets or row.id in changes.seen)
                and not index.sources.keys().isdisjoint(list_targets(row, row.thread_id))
            )
        )
    ]
    rows.sort(key=lambda row: (row.page, row.slot))
    for start in range(0, len(rows), _BATCH_SIZE):
        updates = []
        async for row in iter_cooperatively(rows[start : start + _BATCH_SIZE]):
            conversation = await store.get(row.id)
            if not new_targets.isdisjoint(index.find_targets(conversation)):
                changes.seen.add(row.id)
            if (scored := index.attach_scores(conversation)) is not conversation:
                updates.append(scored)
                changes.seen.add(row.id)
                changes.record_id(row.id, is_new=False)
        await store.replace(updates)
    finished = {target for target in index.matched_targets if not target.startswith("thread:")}
    pending.write({target: PendingScores(sources=tuple(index.sources[target])) for target in new_targets - finished})
    pending.delete(*(pending.keys() & finished))
    notices = {
        report.name: report.notices
        for report in index.list_unmatched_reports("They attach when you load their traces.")
    }
    for report in reports:
        report.notices += notices.pop(report.name, [])
