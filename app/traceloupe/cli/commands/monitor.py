"""`traceloupe monitor`: corrected failure rates over trace files, with thresholds for CI."""

import asyncio
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import click

from traceloupe.audits.files import AuditFile
from traceloupe.cli.commands.judge import (
    batch_option,
    dry_run_option,
    only_option,
    plan_judges,
    print_estimate,
    validate_paths,
)
from traceloupe.cli.inputs import TraceInputs, add_trace_inputs
from traceloupe.cli.options import INPUT_FILE, OUTPUT_FILE, allow_code_option
from traceloupe.cli.output import print_notice, strip_control_characters
from traceloupe.cli.progress import report_progress
from traceloupe.cli.provider import ProviderOptions, provider_options
from traceloupe.cli.redaction import RedactionOptions, add_redaction_options
from traceloupe.cli.tables import format_table
from traceloupe.formatting import format_percent, truncate
from traceloupe.monitoring.amounts import parse_count_or_fraction
from traceloupe.monitoring.periods import PERIODS, Period
from traceloupe.monitoring.report import CategoryRates, LimitOutcome, MonitorReport, Rate, format_interval
from traceloupe.monitoring.sampling import Sampling
from traceloupe.monitoring.thresholds import METRIC_TITLES, Limits, ThresholdMetric, parse_thresholds
from traceloupe.native.files import write_file
from traceloupe.privacy.rules import RedactionRules
from traceloupe.project.summaries import format_field_title
from traceloupe.records import read_document
from traceloupe.reports.monitor.formats import select_report_serializer
from traceloupe.services.monitoring.streams import MonitorConfig, estimate_monitor, execute_monitor, plan_monitor

MAX_TABLE_ROWS = 15
STATUS_TITLES = {"met": "met", "exceeded": "EXCEEDED", "unchecked": "NOT CHECKED"}

threshold_option = click.option(
    "--threshold", multiple=True, metavar="[CATEGORY=]RATE", help="Exit with 1 above it, as in 5%. Repeatable."
)


@dataclass(frozen=True)
class MonitorOptions:
    """The command's own options."""

    judges: Path
    only: tuple[str, ...]
    allow_code: bool
    sample: str | None
    seed: int
    by: tuple[str, ...]
    period: Period | None
    labels: Path | None
    audits: tuple[Path, ...]
    threshold: tuple[str, ...]
    gate_on: ThresholdMetric
    max_errors: str
    output: tuple[Path, ...]
    as_json: bool
    whole: bool
    batch: bool
    dry_run: bool


@click.command("monitor")
@click.argument("judges", type=INPUT_FILE)
@add_trace_inputs
@only_option
@allow_code_option
@click.option("--sample", metavar="N|SHARE", help="Judge a random sample, such as 500 or 5%. By default, everything.")
@click.option("--seed", default=0, help="The same seed draws the same sample.")
@click.option(
    "--by", multiple=True, metavar="FIELD", help="model, agent, tool, error, file or a metadata key. Repeatable."
)
@click.option(
    "--period", type=click.Choice(PERIODS, case_sensitive=False), help="By default, one that fits the traffic."
)
@click.option("--labels", type=INPUT_FILE, help="The page's JSON export. Its random labels give the rate.")
@click.option("--audit", "audits", type=INPUT_FILE, multiple=True, help="An audit of these traces. Repeatable.")
@threshold_option
@click.option(
    "--gate-on",
    type=click.Choice(list(METRIC_TITLES), case_sensitive=False),
    default="rate",
    help="What a threshold limits: the failure rate (the default), an end of its interval, or another figure.",
)
@click.option("--max-errors", default="5%", metavar="N|SHARE", help="Exit with 2 if a judge has more; 5% by default.")
@click.option("--output", "-o", type=OUTPUT_FILE, multiple=True, help="A .html, .json or .csv report. Repeatable.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the table.")
@click.option("--whole", is_flag=True, help="Leave the report unredacted. Calls to a model stay redacted.")
@batch_option
@dry_run_option
@provider_options
@add_redaction_options()
def command(inputs: TraceInputs, provider: ProviderOptions, redaction: RedactionOptions, **options: Any) -> None:
    """Estimate how often each failure occurs in trace files, with the judges exported to JUDGES.

    The exit code is 1 when a rate is above its threshold. Otherwise it is 2 when a threshold could not be checked or
    there were too many errors. It is always 2 when a file was skipped, cut off or partly unreadable.
    """
    monitor_options = MonitorOptions(**options)
    serializers = [select_report_serializer(path.name) for path in monitor_options.output]
    validate_paths(monitor_options.output, provider)
    runtime, judges = plan_judges(
        monitor_options.judges,
        monitor_options.only,
        provider,
        redaction,
        monitor_options.allow_code,
        monitor_options.batch,
    )
    plan = plan_monitor(judges, _create_config(monitor_options, redaction))
    if monitor_options.dry_run:
        print_estimate(asyncio.run(estimate_monitor(runtime, plan, inputs.stream())))
        return
    report = asyncio.run(
        execute_monitor(runtime, plan, inputs.stream(), print_notice, partial(report_progress, "Judging"))
    )
    for path, serialize in zip(monitor_options.output, serializers, strict=True):
        write_file(path, serialize(report))
    if monitor_options.as_json:
        sys.stdout.buffer.write(report.to_json().encode())
    lines = format_outcomes(report.outcomes) if monitor_options.as_json else _format_report(report)
    if text := "\n".join(strip_control_characters(line.replace("\n", " ")) for line in lines):
        click.echo(text, err=monitor_options.as_json)
    exit_on_failed_outcomes(report.outcomes)


def exit_on_failed_outcomes(outcomes: Sequence[LimitOutcome]) -> None:
    if statuses := {outcome.status for outcome in outcomes} - {"met"}:
        sys.exit(1 if "exceeded" in statuses else 2)


def _create_config(monitor_options: MonitorOptions, redaction: RedactionOptions) -> MonitorConfig:
    return MonitorConfig(
        sampling=Sampling.from_amount(monitor_options.sample, monitor_options.seed),
        fields=monitor_options.by,
        period=monitor_options.period,
        limits=Limits(
            parse_thresholds(monitor_options.threshold),
            monitor_options.gate_on,
            parse_count_or_fraction(monitor_options.max_errors, "errors"),
        ),
        feedback=(monitor_options.labels.read_bytes(), monitor_options.labels.name) if monitor_options.labels else None,
        report_rules=RedactionRules(enabled=False) if monitor_options.whole else redaction.build_rules(),
        audits=[read_document(AuditFile, path.read_bytes(), path.name) for path in monitor_options.audits],
    )


def _format_report(report: MonitorReport) -> Iterator[str]:
    yield report.traffic.sentence
    for rates in report.categories:
        yield from ("", f"{rates.category} ({rates.judge})")
        notes = (
            rates.sentence,
            "" if rates.overall.is_from_labels else rates.uncorrected,
            *rates.cautions,
            rates.error_sentence,
        )
        yield from (f"  {note}" for note in notes if note)
        if len(rates.over_time) > 1:
            yield from _format_breakdown(
                rates, f"{rates.period} (UTC)", rates.over_time[-MAX_TABLE_ROWS:], len(rates.over_time)
            )
        for field, slices in rates.by.items():
            yield from _format_breakdown(rates, format_field_title(field), slices[:MAX_TABLE_ROWS], len(slices))
    if any(
        rate.corrected and not rate.labels for rates in report.categories for by, rate in rates.rows() if by != "all"
    ):
        yield from ("", "* No labels of its own: the correction assumes that the judge does as well here.")
    if report.outcomes:
        yield from ("", *format_outcomes(report.outcomes))


def _format_breakdown(
    rates: CategoryRates, title: str, visible_rates: Sequence[Rate], total_count: int
) -> Iterator[str]:
    rows = [[title, "Judged", "Errors", "Flagged", "Rate" if rates.overall.estimate else "", "95% interval"]]
    for rate in visible_rates:
        flagged, corrected = (
            format_percent(estimate.value) if estimate else "" for estimate in (rate.flagged_share, rate.estimate)
        )
        name = truncate(rate.value, 40) + (" *" if rate.corrected and not rate.labels else "")
        rows.append([name, f"{rate.judged:,}", f"{rate.errors:,}", flagged, corrected, format_interval(rate.best)])
    yield ""
    yield from (f"  {line}" for line in format_table(rows, right_aligned=range(1, len(rows[0]))))
    if total_count > len(visible_rates):
        yield f"  And {total_count - len(visible_rates):,} more, which --json and a .csv report list."


def format_outcomes(outcomes: Sequence[LimitOutcome]) -> Iterator[str]:
    return (f"{STATUS_TITLES[outcome.status]}  {outcome.category}: {outcome.sentence}" for outcome in outcomes)
