"""Monitor runs of exported judges over a stream of conversations, for the command and the Python API."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

from traceloupe.audits.files import AuditFile
from traceloupe.coding.taxonomy import Category
from traceloupe.errors import InputError
from traceloupe.judges.judge import Judge
from traceloupe.judges.verdicts import Outcome
from traceloupe.llm.cost import UsageTotals
from traceloupe.monitoring.counts import OutcomeCounts, explain_missing_correction
from traceloupe.monitoring.periods import Period
from traceloupe.monitoring.report import MonitorReport, Rate
from traceloupe.monitoring.sampling import Sampling
from traceloupe.monitoring.stream_monitor import StreamMonitor
from traceloupe.monitoring.thresholds import Limits
from traceloupe.privacy.rules import RedactionRules
from traceloupe.review.labels import Label
from traceloupe.services.judging.streams import OpenProgress, StreamPlan, estimate_stream_run, execute_stream_run
from traceloupe.services.runtime import Runtime
from traceloupe.traces.conversation import Conversation
from traceloupe.traces.inputs import list_unread_files


@dataclass(frozen=True)
class MonitorConfig:
    sampling: Sampling
    fields: Sequence[str]
    period: Period | None
    limits: Limits
    feedback: tuple[bytes, str] | None
    """The content and name of a feedback export, whose labels give the rate where they are a random sample."""
    report_rules: RedactionRules
    """Redacts the report, together with the judges' own lists."""
    audits: Sequence[AuditFile] = ()


@dataclass(frozen=True)
class MonitorStreamPlan:
    """Holds the counts of one run, so estimate or execute it once."""

    judges: StreamPlan
    monitor: StreamMonitor


def plan_monitor(judges: StreamPlan, config: MonitorConfig) -> MonitorStreamPlan:
    """Raise `InputError` for a configuration that would fail only after the calls were paid for."""
    labels, categories, test_ids = _read_labels(*config.feedback) if config.feedback else ({}, {}, set())
    monitor = StreamMonitor(
        [executor.judge for executor in judges.executors],
        sampling=config.sampling,
        fields=config.fields,
        period=config.period,
        limits=config.limits,
        labels=labels,
        categories=categories,
        test_ids=test_ids,
        audits=config.audits,
        rules=_resolve_report_rules(judges, config),
    )
    return MonitorStreamPlan(judges, monitor)


def _read_labels(content: bytes, name: str) -> tuple[Mapping[str, Label], Mapping[str, Category], set[str]]:
    """Return a feedback export's labels, categories and test split ids. A judge may be tuned on any other id."""
    from traceloupe.exchange.feedback import read_feedback  # Slow to import, and most runs have no labels.

    feedback = read_feedback(content, name)
    test_ids = {key for key, assignment in feedback.splits.items() if assignment.split == "test"}
    return feedback.labels, feedback.categories, test_ids


def _resolve_report_rules(judges: StreamPlan, config: MonitorConfig) -> RedactionRules:
    """A code check runs without its project's redaction lists, but a report of field values requires them."""
    rules = config.report_rules
    if rules.enabled and config.fields:
        for executor in judges.executors:
            judge_rules = executor.rules
            executor.judge.redaction.resolve_rules(
                judge_rules.lists if judge_rules.terms or judge_rules.allowed else None
            )
        rules = rules.allowing(*(entry for executor in judges.executors for entry in executor.rules.allowed))
        rules = rules.hiding(*(term for executor in judges.executors for term in executor.rules.terms))
    return rules


async def estimate_monitor(
    runtime: Runtime, plan: MonitorStreamPlan, conversations: Iterable[Conversation]
) -> UsageTotals:
    return await estimate_stream_run(runtime, plan.judges, plan.monitor.sample_conversations(conversations))


async def execute_monitor(
    runtime: Runtime,
    plan: MonitorStreamPlan,
    conversations: Iterable[Conversation],
    on_warning: Callable[[str], object],
    open_progress: OpenProgress | None = None,
) -> MonitorReport:
    """Return the report. It does not pass if the source of `conversations` left input unread."""
    monitor = plan.monitor
    await execute_stream_run(
        runtime, plan.judges, monitor.sample_conversations(conversations), monitor.add_result, on_warning, open_progress
    )
    report = monitor.build_report(len(list_unread_files(conversations)))
    for warning in (*monitor.describe_missing_fields(report), *monitor.describe_unused_audits(report)):
        on_warning(warning)
    return report


def compute_failure_rate(judge: Judge, outcomes: Mapping[str, int], on_warning: Callable[[str], object]) -> Rate:
    """Return the rate for verdicts that were counted elsewhere, by outcome."""
    if unknown := outcomes.keys() - get_args(Outcome):
        raise InputError(f"“{min(unknown)}” is not an outcome. Count verdicts as present, absent and error.")
    if reason := explain_missing_correction(judge):
        on_warning(f"{judge.category.name}: flagged share only. {reason}")
    counts = OutcomeCounts(outcomes.get("present", 0), outcomes.get("absent", 0), outcomes.get("error", 0))
    return counts.compute_rate(judge.held_out.counts if judge.held_out and not reason else None)
