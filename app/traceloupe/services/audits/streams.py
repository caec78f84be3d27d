"""Audits of trace files with exported judges, for the command and the Python API."""

from collections.abc import Callable, Iterable, Iterator

from traceloupe.audits.audit import OUTCOME_CODES, Audit
from traceloupe.audits.estimation import TARGET_MARGIN
from traceloupe.audits.files import AuditFile
from traceloupe.audits.sampling import build_strata, extend_sample, validate_count
from traceloupe.audits.summary import AuditSummary, summarize_category
from traceloupe.errors import InputError
from traceloupe.formatting import format_count
from traceloupe.judges.runs.stream import Judged
from traceloupe.monitoring.sampling import Sampling
from traceloupe.services.audits.sampling import freeze_judge, suggest_item_count
from traceloupe.services.judging.streams import OpenProgress, StreamPlan, UnreadInputError, execute_stream_run
from traceloupe.services.runtime import Runtime
from traceloupe.traces.conversation import Conversation
from traceloupe.traces.inputs import list_unread_files


async def draw_audit(
    runtime: Runtime,
    plan: StreamPlan,
    conversations: Iterable[Conversation],
    count: int | None,
    sampling: Sampling,
    on_warning: Callable[[str], object],
    open_progress: OpenProgress | None = None,
) -> Audit:
    """Judge the conversations that `sampling` selects, then draw `count` of them: by default, enough for ±5 points."""
    if count is not None:
        validate_count(count)
    judges = tuple(freeze_judge(executor.judge) for executor in plan.executors)
    if len({judge.category.id for judge in judges}) < len(judges):
        raise InputError("Two judges are for the same category. An audit takes one judge per category.")
    population: dict[str, None] = {}
    without_text_count = 0

    def iter_population() -> Iterator[Conversation]:
        nonlocal without_text_count
        for conversation in conversations:
            if not conversation.has_text:
                without_text_count += 1
            elif conversation.id not in population:
                population[conversation.id] = None
                yield conversation

    verdicts: dict[str, str] = {}

    def add_verdict(judged: Judged) -> None:
        key = judged.conversation.id
        verdicts[key] = verdicts.get(key, "") + OUTCOME_CODES[judged.verdict.outcome]

    await execute_stream_run(runtime, plan, sampling.draw(iter_population()), add_verdict, on_warning, open_progress)
    if unread_files := list_unread_files(conversations):
        raise UnreadInputError(unread_files)
    if without_text_count:
        on_warning(f"Left out {format_count(without_text_count, 'conversation')} with no captured text.")
    audit = Audit(
        id=runtime.generate_id(),
        created_at=runtime.now(),
        seed=sampling.seed,
        judges=judges,
        strata=build_strata(judges, verdicts),
        unjudged_ids=tuple(key for key in population if key not in verdicts),
        without_text_count=without_text_count,
    )
    return extend_sample(audit, suggest_item_count(audit) if count is None else count)


def extend_audit_file(file: AuditFile, count: int | None = None, margin: float = TARGET_MARGIN) -> AuditFile:
    """Add `count` items or, by default, as many as the forecast needs for `margin`."""
    if count is None and not (count := suggest_item_count(file.audit, file.resolve_answers(), margin)):
        return file
    return file.replace(audit=extend_sample(file.audit, count))


def summarize_audit_file(file: AuditFile, margin: float = TARGET_MARGIN) -> list[AuditSummary]:
    answers = file.resolve_answers()
    return [
        summarize_category(file.audit, index, answers[category.id], margin)
        for index, category in enumerate(file.audit.categories)
    ]
