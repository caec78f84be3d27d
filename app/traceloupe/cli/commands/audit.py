"""`traceloupe audit`: a failure rate from a small stratified sample that people label."""

import asyncio
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import click

from traceloupe.audits.files import AuditFile
from traceloupe.audits.sampling import assign_reviewers
from traceloupe.audits.sheets import build_sheet, read_sheet
from traceloupe.audits.summary import AuditSummary
from traceloupe.cli.commands.judge import dry_run_option, only_option, plan_judges, print_estimate, validate_paths
from traceloupe.cli.commands.monitor import exit_on_failed_outcomes, format_outcomes, threshold_option
from traceloupe.cli.inputs import TraceInputs, add_trace_inputs
from traceloupe.cli.options import INPUT_FILE, OUTPUT_FILE, allow_code_option
from traceloupe.cli.output import print_notice, to_single_line
from traceloupe.cli.progress import report_progress
from traceloupe.cli.provider import ProviderOptions, provider_options
from traceloupe.cli.redaction import RedactionOptions, add_redaction_options
from traceloupe.errors import InputError
from traceloupe.formatting import format_count, format_percent
from traceloupe.monitoring.amounts import parse_fraction
from traceloupe.monitoring.report import format_interval
from traceloupe.monitoring.sampling import Sampling
from traceloupe.monitoring.thresholds import Limits, ThresholdMetric, parse_thresholds
from traceloupe.native.files import write_file
from traceloupe.records import read_document
from traceloupe.services.audits.streams import draw_audit, extend_audit_file, summarize_audit_file
from traceloupe.services.judging.streams import estimate_stream_run

audit_argument = click.argument("path", metavar="AUDIT", type=INPUT_FILE)
count_option = click.option(
    "--count", type=click.IntRange(min=1), help="Conversations to draw. By default, enough for ±5 points."
)


@click.group("audit")
def command() -> None:
    """Estimate failure rates from a small sample that people label."""


@command.command("sample")
@click.argument("judges", type=INPUT_FILE)
@add_trace_inputs
@click.option("--output", "-o", type=OUTPUT_FILE, required=True, help="The new audit file.")
@count_option
@click.option("--sample", metavar="N|SHARE", help="Judge a random sample, such as 500 or 5%. By default, everything.")
@click.option("--seed", default=0, help="The same seed draws the same sample.")
@only_option
@allow_code_option
@dry_run_option
@provider_options
@add_redaction_options()
def sample_audit(inputs: TraceInputs, provider: ProviderOptions, redaction: RedactionOptions, **options: Any) -> None:
    """Run the judges exported to JUDGES over trace files, and draw the conversations to label."""
    output, sampling = options["output"], Sampling.from_amount(options["sample"], options["seed"])
    if output.is_file():
        raise InputError(f"{output} exists, and may hold answers. Write the new audit to another file.")
    validate_paths([output], provider)
    runtime, plan = plan_judges(options["judges"], options["only"], provider, redaction, options["allow_code"])
    if options["dry_run"]:
        conversations = sampling.draw(conversation for conversation in inputs.stream() if conversation.has_text)
        print_estimate(asyncio.run(estimate_stream_run(runtime, plan, conversations)))
        return
    open_progress = partial(report_progress, "Judging")
    audit = asyncio.run(
        draw_audit(runtime, plan, inputs.stream(), options["count"], sampling, print_notice, open_progress)
    )
    _save_audit(output, AuditFile(audit=audit))


@command.command("questions")
@audit_argument
@click.option("--reviewer", default="", help="Only the questions assigned to this reviewer.")
def print_questions(path: Path, reviewer: str) -> None:
    """Print the open questions as CSV. Fill in the answer column from the top, with yes, no or skip."""
    sys.stdout.buffer.write(build_sheet(_read_audit(path), reviewer).encode())


@command.command("extend")
@audit_argument
@count_option
def extend_audit(path: Path, count: int | None) -> None:
    """Draw more conversations into AUDIT. No judge runs."""
    _save_audit(path, extend_audit_file(_read_audit(path), count))


@command.command("split")
@audit_argument
@click.argument("reviewers", metavar="REVIEWER...", nargs=-1, required=True)
def split_audit(path: Path, reviewers: tuple[str, ...]) -> None:
    """Assign the unread conversations of AUDIT to reviewers."""
    file = _read_audit(path)
    _save_audit(path, file.replace(audit=assign_reviewers(file.audit, reviewers, file.resolve_answers().values())))


@command.command("merge")
@audit_argument
@click.argument("sources", metavar="ANSWERS...", nargs=-1, required=True, type=INPUT_FILE)
def merge_answers(path: Path, sources: tuple[Path, ...]) -> None:
    """Add answers to AUDIT, from filled-in CSV or .xlsx files or from .json copies of the audit."""
    file = _read_audit(path)
    for source in sources:
        if source.suffix.lower() == ".json":
            file = file.merge(_read_audit(source))
        else:
            file = file.add_answers(read_sheet(file, source.read_bytes(), source.name, datetime.now(UTC)))
    _save_audit(path, file)


@command.command("rate")
@audit_argument
@click.option("--margin", default="5%", help="The half-width for which further labels are forecast; 5% by default.")
@threshold_option
@click.option(
    "--gate-on",
    type=click.Choice(["rate", "low", "high"], case_sensitive=False),
    default="rate",
    help="What a threshold limits: the failure rate (the default), or an end of its interval.",
)
@click.option("--json", "as_json", is_flag=True, help="One line of JSON for each category.")
def print_rates(path: Path, margin: str, threshold: tuple[str, ...], gate_on: ThresholdMetric, as_json: bool) -> None:
    """Print the failure rates that the answers in AUDIT give.

    The exit code is 1 when a rate is above its threshold, and otherwise 2 when a threshold could not be checked.
    """
    summaries = summarize_audit_file(_read_audit(path), parse_fraction(margin, "the margin"))
    limits = Limits(parse_thresholds(threshold), gate_on)
    limits.verify_names([summary.category for summary in summaries])
    for summary in summaries:
        for line in [summary.model_dump_json()] if as_json else map(to_single_line, _format_summary(summary)):
            click.echo(line)
    outcomes = [
        limits.check_labelled_rate(summary.category, summary.rate, limit)
        for summary in summaries
        if (limit := limits.get_threshold(summary.category)) is not None
    ]
    for line in format_outcomes(outcomes):
        click.echo(to_single_line(line), err=as_json)
    exit_on_failed_outcomes(outcomes)


def _read_audit(path: Path) -> AuditFile:
    return read_document(AuditFile, path.read_bytes(), path.name)


def _save_audit(path: Path, file: AuditFile) -> None:
    write_file(path, file.to_json())
    population = format_count(file.audit.population_size, "conversation")
    click.echo(f"{path}: {len(file.audit.items):,} of {population} drawn, {format_count(len(file.answers), 'answer')}.")
    for summary in summarize_audit_file(file):
        click.echo(to_single_line(f"{summary.category}: {summary.forecast_sentence}"))


def _format_summary(summary: AuditSummary) -> Iterator[str]:
    yield f"{summary.category}: {summary.rate.sentence if summary.answered_count else 'No answers yet.'}"
    yield f"{summary.forecast_sentence} Drawn and unread: {summary.pending_count:,}."
    for title, estimate in (("Failures caught", summary.tpr), ("Clean traces cleared", summary.tnr)):
        if estimate:
            yield f"{title} by the judge: {format_percent(estimate.value)} ({format_interval(estimate)})."
    if summary.drift:
        yield summary.drift
