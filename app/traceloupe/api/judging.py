"""Exported judges: their verdicts, and the failure rates that follow from them."""

import inspect
from collections.abc import Iterable, Mapping, Sequence

from traceloupe.api.common import (
    File,
    attach_partial_result,
    loaded_paths,
    log_notice,
    read_file,
    record_loaded_paths,
    write_file,
)
from traceloupe.audits.files import AuditFile
from traceloupe.coding.taxonomy import Category
from traceloupe.errors import InputError
from traceloupe.formatting import build_slug
from traceloupe.judges.checks import Check
from traceloupe.judges.judge import Judge
from traceloupe.judges.python_checks import JudgeFunction
from traceloupe.judges.runs.stream import Judged
from traceloupe.monitoring.periods import Period
from traceloupe.monitoring.report import MonitorReport, Rate
from traceloupe.monitoring.sampling import Sampling
from traceloupe.monitoring.thresholds import ALL_CATEGORIES, MAX_ERRORS, Limits, ThresholdMetric
from traceloupe.native import judges as native_judges
from traceloupe.native.event_loop import run_sync
from traceloupe.native.files import validate_outputs
from traceloupe.native.judges import BoundJudge, plan_stream_run
from traceloupe.native.options import ProviderOptions
from traceloupe.privacy.rules import PortableRules, RedactionLists, RedactionRules
from traceloupe.records import read_document
from traceloupe.services.judging.streams import execute_stream_run
from traceloupe.services.monitoring.streams import MonitorConfig, compute_failure_rate, execute_monitor, plan_monitor
from traceloupe.traces.conversation import Conversation
lazy from traceloupe.reports.monitor.formats import select_report_serializer


def load_judges(
    file: File, provider: ProviderOptions | None = None, *, terms: File | None = None, allow_code: bool = False
) -> list[BoundJudge]:
    """Return the judges exported to `file`, each a picklable function from a conversation to a verdict.

    They run on their own model unless `provider`, or by default the environment, names another. `terms` is the file of
    redaction lists that they were validated with, if any. A judge that is a Python function needs `allow_code`.
    """
    provider = provider or ProviderOptions.from_environment()
    record_loaded_paths(filter(None, (file, terms)))
    lists = read_document(RedactionLists, *read_file(terms)) if terms else None

    def resolve_rules(validated_with: PortableRules) -> RedactionRules:
        return validated_with.replace(enabled=True).resolve_rules(lists)  # A file never switches redaction off.

    return native_judges.load_judges(
        *read_file(file), provider, resolve_rules, on_warning=log_notice, allow_code=allow_code
    )


def create_judge(function: JudgeFunction, category: str) -> BoundJudge:
    """Return a judge for `category` that calls `function` with each conversation, as a dictionary.

    `function` returns True if the failure is present, optionally followed by an explanation.
    """
    try:
        source = inspect.getsource(function)
    except OSError, TypeError:
        source = repr(function)
    check = Check(kind="python", value=source).allow_code(function)
    judge = Judge(category=Category(id=build_slug(category), name=category), check=check)
    return BoundJudge.of(judge, ProviderOptions(), RedactionRules())


def judge(
    judges: BoundJudge | Sequence[BoundJudge], conversations: Iterable[Conversation], *, batch: bool = False
) -> list[Judged]:
    """Each judge's verdict on each conversation, in order. Conversations with no text are left out, with a warning.

    If `conversations` come from a `read` or `stream` that left input unread, it raises `TraceloupeError` at the end,
    with the verdicts in `partial`. `batch` uses the provider's batch API: half the price, within 24 hours.
    """
    results: list[Judged] = []
    runtime, plan = plan_stream_run(to_judge_list(judges), batch)
    with attach_partial_result(lambda: results):
        run_sync(execute_stream_run(runtime, plan, conversations, results.append, log_notice))
    return results


def monitor(
    judges: BoundJudge | Sequence[BoundJudge],
    conversations: Iterable[Conversation],
    *,
    sample: int | float | str | None = None,
    seed: int = 0,
    by: str | Sequence[str] = (),
    period: Period | None = None,
    labels: File | None = None,
    audits: Sequence[File] = (),
    threshold: float | Mapping[str, float] | None = None,
    gate_on: ThresholdMetric = "rate",
    max_errors: int | float = MAX_ERRORS,
    whole: bool = False,
    batch: bool = False,
) -> MonitorReport:
    """Flagged shares and corrected failure rates. The arguments are the options of `traceloupe monitor`.

    `sample` and `max_errors` are a count or a share. `threshold` is a share, or one for each category by name;
    `report.passed` says whether all were met, and is false if `read` or `stream` left input unread. Field values are
    redacted unless `whole` is set.
    """
    if not isinstance(threshold, Mapping):
        threshold = {} if threshold is None else {ALL_CATEGORIES: threshold}
    record_loaded_paths(filter(None, (labels, *audits)))
    config = MonitorConfig(
        sampling=Sampling.from_amount(sample, seed),
        fields=[by] if isinstance(by, str) else by,
        period=period,
        limits=Limits(threshold, gate_on, max_errors),
        feedback=read_file(labels) if labels else None,
        report_rules=RedactionRules(enabled=not whole),
        audits=[read_document(AuditFile, *read_file(file)) for file in audits],
    )
    runtime, judge_plan = plan_stream_run(to_judge_list(judges), batch)
    return run_sync(execute_monitor(runtime, plan_monitor(judge_plan, config), conversations, log_notice))


def failure_rate(judge: BoundJudge, outcomes: Mapping[str, int]) -> Rate:
    """Return the rate for `outcomes` counted elsewhere, such as `{"present": 120, "absent": 860, "error": 20}`."""
    return compute_failure_rate(judge.judge, outcomes, log_notice)


def save_report(report: MonitorReport, file: File) -> None:
    """Write `report` to `file` as HTML with charts, JSON or CSV, depending on the file's extension.

    Raise `TraceloupeError` if `file` is an input that this process has loaded.
    """
    serialize_report = select_report_serializer(str(file))
    validate_outputs([file], loaded_paths)
    write_file(file, serialize_report(report))


def to_judge_list(judges: BoundJudge | Sequence[BoundJudge]) -> list[BoundJudge]:
    judge_list = [judges] if isinstance(judges, BoundJudge) else list(judges)
    if not (judge_list and all(isinstance(bound, BoundJudge) for bound in judge_list)):
        raise InputError("Give one or more judges, as `traceloupe.load_judges(FILE)` returns them.")
    return judge_list
