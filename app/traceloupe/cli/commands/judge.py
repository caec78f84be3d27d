"""`traceloupe judge`: exported judges over trace files."""

import asyncio
import sys
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import click
import msgspec

from traceloupe.cli.inputs import TraceInputs, add_trace_inputs
from traceloupe.cli.options import INPUT_FILE, allow_code_option, list_input_paths
from traceloupe.cli.output import print_notice, to_single_line
from traceloupe.cli.progress import report_progress
from traceloupe.cli.provider import ProviderOptions, provider_options
from traceloupe.cli.redaction import RedactionOptions, add_redaction_options
from traceloupe.formatting import format_count, format_percent
from traceloupe.judges.runs.stream import Judged
from traceloupe.llm.cost import UsageTotals
from traceloupe.native.files import validate_outputs
from traceloupe.native.judges import load_judges, plan_stream_run
from traceloupe.native.runtime import NativeRuntime
from traceloupe.services.judging.streams import StreamPlan, estimate_stream_run, execute_stream_run

only_option = click.option(
    "--only", multiple=True, metavar="CATEGORY", help="Run this category's judge alone. Repeatable."
)
batch_option = click.option(
    "--batch", is_flag=True, help="Use the provider's batch API: half the price, within 24 hours."
)
dry_run_option = click.option("--dry-run", is_flag=True, help="Print the calls, tokens and cost, and call no model.")


def plan_judges(
    path: Path,
    only: Sequence[str],
    provider: ProviderOptions,
    redaction: RedactionOptions,
    allow_code: bool = False,
    batch: bool = False,
) -> tuple[NativeRuntime, StreamPlan]:
    return plan_stream_run(
        load_judges(
            path.read_bytes(),
            path.name,
            provider,
            redaction.build_rules,
            on_warning=print_notice,
            only=only,
            allow_code=allow_code,
        ),
        batch,
    )


def validate_paths(outputs: Sequence[Path], provider: ProviderOptions) -> None:
    """Refuse an unwritable or input-destroying output or cache file before any call is paid for."""
    validate_outputs([*outputs, None if provider.no_cache else provider.cache_file], list_input_paths())


def print_estimate(spend: UsageTotals) -> None:
    click.echo(f"Estimate: {spend}." + (" Give --price to see the cost." if spend.cost is None else ""))


def _format_json_line(judged: Judged) -> str:
    verdict = judged.verdict
    line = {
        "conversation_id": verdict.conversation_id,
        "category": judged.judge.category.name,
        "outcome": verdict.outcome,
        "explanation": verdict.explanation,
        "steps": [step + 1 for step in verdict.steps],
    }
    optional = {"error": verdict.error, "parts": verdict.parts}
    return msgspec.json.encode(line | {name: value for name, value in optional.items() if value}).decode()


@click.command("judge")
@click.argument("judges", type=INPUT_FILE)
@add_trace_inputs
@click.option("--json", "as_json", is_flag=True, help="One line of JSON for each conversation and judge.")
@only_option
@allow_code_option
@batch_option
@dry_run_option
@provider_options
@add_redaction_options()
def command(
    judges: Path,
    inputs: TraceInputs,
    as_json: bool,
    only: tuple[str, ...],
    allow_code: bool,
    batch: bool,
    dry_run: bool,
    provider: ProviderOptions,
    redaction: RedactionOptions,
) -> None:
    """Run the judges exported to JUDGES over trace files, or over standard input.

    Without --json it lists what was flagged and what got no verdict, then the totals. Answers are cached, so a run
    that was stopped goes on without paying twice, and running again retries only the errors. The exit code is 2
    when the run was stopped, or when a file was skipped, cut off or partly unreadable.
    """
    validate_paths((), provider)
    runtime, plan = plan_judges(judges, only, provider, redaction, allow_code, batch)
    if dry_run:
        print_estimate(asyncio.run(estimate_stream_run(runtime, plan, inputs.stream())))
        return
    totals: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def print_result(judged: Judged) -> None:
        verdict, category = judged.verdict, judged.judge.category.name
        totals[category][verdict.outcome] += 1
        if as_json:
            sys.stdout.buffer.write(f"{_format_json_line(judged)}\n".encode())
            sys.stdout.buffer.flush()
        elif verdict.outcome != "absent":
            click.echo(
                to_single_line(f"{verdict.outcome:7}  {verdict.conversation_id}  {category}: {verdict.explanation}")
            )

    open_progress = partial(report_progress, "Judging")
    try:
        asyncio.run(execute_stream_run(runtime, plan, inputs.stream(), print_result, print_notice, open_progress))
    finally:
        _print_totals(totals, as_json)


def _print_totals(totals: Mapping[str, Counter[str]], as_json: bool) -> None:
    for category, outcomes in totals.items():
        judged = outcomes["present"] + outcomes["absent"]
        percentage = f" ({format_percent(outcomes['present'] / judged)})" if judged else ""
        errors = f", {format_count(outcomes['error'], 'error')}" if outcomes["error"] else ""
        click.echo(
            to_single_line(f"{category}: flagged {outcomes['present']:,} of {judged:,}{percentage}{errors}"),
            err=as_json,
        )
