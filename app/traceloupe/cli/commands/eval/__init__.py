"""`traceloupe eval`: run experiments, score existing outputs, and compare runs."""

import json
import shlex
import sys
from pathlib import Path

import click

from traceloupe.cli.commands.eval.extract import extract
from traceloupe.cli.commands.eval.job import EvalJob, RunOptions, run_options
from traceloupe.cli.commands.eval.options import (
    EvaluatorOptions,
    TargetOptions,
    evaluator_options,
    target_options,
)
from traceloupe.cli.commands.eval.tables import format_comparison_table, format_slice_table
from traceloupe.cli.options import INPUT_FILE, OUTPUT_FILE
from traceloupe.cli.output import print_notice
from traceloupe.cli.provider import ProviderOptions, provider_options
from traceloupe.cli.redaction import RedactionOptions, add_redaction_options
from traceloupe.errors import InputError
from traceloupe.experiments.results.comparison import compare_runs as compare_runs
from traceloupe.experiments.results.serialization import read_results
from traceloupe.experiments.results.summary import require_field
from traceloupe.experiments.rows import read_rows_to_score
from traceloupe.experiments.runs import Row
from traceloupe.formatting import format_count
from traceloupe.native import batches
from traceloupe.native.datasets import find_dataset
from traceloupe.native.files import validate_outputs, write_file
from traceloupe.services.experiments.config import RunConfig
lazy from traceloupe.experiments.results.junit import format_comparison_junit

repetitions_option = click.option(
    "--repetitions", type=click.IntRange(1), default=1, metavar="N", help="Try each example this many times."
)


@click.group("eval")
def command() -> None:
    """Run and compare experiments.

    The exit code is 0 for success, 1 for a missed threshold or a regression, and 2 when the job itself is broken.
    """


@command.command()
@target_options
@click.option("--input", "source", required=True, metavar="FILE|DATASET", help="Examples: a file, or NAME[@VERSION].")
@click.option("--split", help="Only the examples of this split.")
@repetitions_option
@evaluator_options
@run_options
@provider_options
@add_redaction_options()
def flow(
    target: TargetOptions,
    source: str,
    split: str | None,
    repetitions: int,
    scoring: EvaluatorOptions,
    options: RunOptions,
    provider: ProviderOptions,
    redaction: RedactionOptions,
) -> None:
    """Run TARGET on examples, and score its outputs.

    \b
    TARGET is one of:
      http://localhost:3400/myFlow   a deployed Genkit flow; with --body, any endpoint
      app.py:answer                  a Python function (or package.module:function)
      prompt:FILE                    a prompt template, on --model
      model:NAME                     a model, given each input as it is
    """
    job = EvalJob(options, provider, redaction, target, scoring)
    job.validate_paths(source)
    job.execute(RunConfig(dataset=find_dataset(source, notify=print_notice), split=split, repetitions=repetitions))


@command.command()
@target_options
@click.argument("file")
@run_options
@provider_options
@add_redaction_options()
def batch(
    target: TargetOptions, file: str, options: RunOptions, provider: ProviderOptions, redaction: RedactionOptions
) -> None:
    """Run TARGET on the inputs in FILE without scoring, and keep the replies under --label for `eval extract`."""
    if not options.label.strip():
        raise InputError("A batch needs a label, by which `eval extract` finds it. Add --label NAME.")
    if options.resume:
        raise InputError("A batch cannot be resumed. Use `eval flow` for a long run.")
    job = EvalJob(options, provider, redaction, target, on_finish=batches.save_batch)
    job.validate_paths(file, batches.get_batch_path(options.label))
    dataset = find_dataset(file, notify=print_notice)
    replaces = ", replacing the earlier batch" if batches.get_batch_path(options.label).exists() else ""
    job.execute(RunConfig(dataset=dataset))
    label = shlex.quote(options.label)
    print_notice(
        f"Kept in {batches.get_batch_path(options.label)}{replaces}. Next: traceloupe eval extract --label {label}"
    )


command.add_command(extract)


@command.command()
@click.argument("file")
@repetitions_option
@evaluator_options
@run_options
@provider_options
@add_redaction_options()
def run(
    file: str,
    repetitions: int,
    scoring: EvaluatorOptions,
    options: RunOptions,
    provider: ProviderOptions,
    redaction: RedactionOptions,
) -> None:
    """Score outputs that already exist. FILE holds rows with an input and an output; - is standard input."""
    job = EvalJob(options, provider, redaction, scoring=scoring)
    job.validate_paths(file)
    rows: list[Row] | None
    if file == "-":
        dataset, rows = read_rows_to_score(sys.stdin.buffer.read(), "standard input", print_notice)
    elif Path(file).exists() and not Path(file).is_dir():
        dataset, rows = read_rows_to_score(Path(file).read_bytes(), Path(file).name, print_notice)
    else:
        dataset, rows = find_dataset(file, notify=print_notice), None
    job.execute(RunConfig(dataset=dataset, rows=rows, repetitions=repetitions))


@command.command()
@click.argument("baseline", type=INPUT_FILE)
@click.argument("candidate", type=INPUT_FILE)
@click.option("--fail-if-worse", is_flag=True, help="Exit with 1 if any evaluator is worse beyond noise.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the table.")
@click.option("--junit", type=OUTPUT_FILE, help="Write a JUnit XML report here.")
def compare(baseline: Path, candidate: Path, fail_if_worse: bool, as_json: bool, junit: Path | None) -> None:
    """Compare two results files example by example, and say which differences are more than noise."""
    validate_outputs([junit], [baseline, candidate])
    before, after = (read_results(path.read_bytes(), path.name) for path in (baseline, candidate))
    if before[0].name == after[0].name:
        before, after = (
            (before[0].replace(name=str(baseline)), before[1]),
            (after[0].replace(name=str(candidate)), after[1]),
        )
    comparison = compare_runs(*before, *after)
    if junit:
        write_file(junit, format_comparison_junit(comparison))
    click.echo(json.dumps(comparison.as_json(), indent=2) if as_json else format_comparison_table(comparison))
    for path, (stored_run, _) in ((baseline, before), (candidate, after)):
        if fail_if_worse and stored_run.unfinished:
            raise InputError(
                f"{path} lacks {format_count(stored_run.unfinished, 'row')}, because its run was stopped. "
                "Finish it with --resume."
            )
    if fail_if_worse and not comparison.changes:
        raise InputError(
            "The runs have no scores in common, so nothing shows whether one is worse. Use the same evaluators."
        )
    if fail_if_worse and any(change.verdict == "worse" for change in comparison.changes):
        sys.exit(1)


@command.command("slice")
@click.argument("results", type=INPUT_FILE)
@click.argument("field")
def slice_by(results: Path, field: str) -> None:
    """Show a results file's means for each value of a metadata FIELD."""
    run, rows = read_results(results.read_bytes(), results.name)
    require_field(rows, field)
    click.echo(format_slice_table(run, rows, field))
