"""The steps that `eval flow`, `eval batch` and `eval run` share: configure, run, write and set the exit code."""

import contextlib
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import click

from traceloupe.cli.commands.eval.options import EvaluatorOptions, TargetOptions
from traceloupe.cli.commands.eval.tables import format_run_table
from traceloupe.cli.options import OUTPUT_FILE, group_options, list_input_paths
from traceloupe.cli.output import print_notice, write_output
from traceloupe.cli.progress import report_progress
from traceloupe.cli.provider import ProviderOptions
from traceloupe.cli.redaction import RedactionOptions
from traceloupe.cli.signals import run_until_stopped
from traceloupe.errors import InputError, TraceloupeError
from traceloupe.experiments.results.redaction import redact_row, redact_run
from traceloupe.experiments.results.thresholds import ThresholdOutcome, check_errors, parse_thresholds
from traceloupe.experiments.runs import Row, Run
from traceloupe.experiments.settings import DEFAULT_TIMEOUT
from traceloupe.formatting import format_count
from traceloupe.llm.settings import MAX_CONCURRENCY
from traceloupe.native.datasets import DatasetDirectory
from traceloupe.native.experiments import CheckpointRunStore
from traceloupe.native.files import validate_outputs, write_file
from traceloupe.native.runtime import create_runtime
from traceloupe.privacy.rules import RedactionRules
from traceloupe.services.experiments.config import RunConfig
from traceloupe.services.experiments.exports import export_results
from traceloupe.services.experiments.runs import RunPlan, execute_run, plan_run
lazy from traceloupe.experiments.results.junit import format_run_junit


@dataclass(frozen=True)
class RunOptions:
    name: str
    label: str
    max_concurrency: int | None
    timeout: float
    output: Path | None
    as_json: bool
    junit: Path | None
    whole: bool
    resume: bool
    threshold: tuple[str, ...]
    max_errors: int | None


run_options = group_options(
    "options",
    RunOptions,
    click.option("--name", default="", help="The run's name. By default, the dataset and the time."),
    click.option("--label", default="", help="A tag for the run, such as a commit."),
    click.option(
        "--max-concurrency", type=click.IntRange(1, MAX_CONCURRENCY), metavar="N", help="Rows at a time; 8 by default."
    ),
    click.option(
        "--timeout",
        type=click.FloatRange(0, min_open=True),
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help="For each row's answer; 300 by default.",
    ),
    click.option(
        "--output", "-o", type=OUTPUT_FILE, help="Write the results here, in Genkit's shape. Opens in the page."
    ),
    click.option("--json", "as_json", is_flag=True, help="Print those results in place of the table."),
    click.option("--junit", type=OUTPUT_FILE, help="Write a JUnit XML report here."),
    click.option("--whole", is_flag=True, help="Leave the results unredacted. Calls to a model stay redacted."),
    click.option("--resume", is_flag=True, help="Keep the rows that --output already has, and do the rest."),
    click.option(
        "--threshold", multiple=True, metavar="NAME=MEAN", help="Exit with 1 if the mean is worse. Repeatable."
    ),
    click.option("--max-errors", type=click.IntRange(0), metavar="N", help="Exit with 1 if more rows have an error."),
)


@dataclass
class EvalJob:
    options: RunOptions
    provider: ProviderOptions
    redaction: RedactionOptions
    target: TargetOptions | None = None
    scoring: EvaluatorOptions | None = None
    on_finish: Callable[[Run, list[Row]], None] = lambda run, rows: None
    """Called with the unredacted rows, also when the run fails or is interrupted."""

    def validate_paths(self, source: str, *other_outputs: Path) -> None:
        """`source` is the file or the saved dataset that the rows come from."""
        options = self.options
        if options.resume and not options.output:
            raise InputError("--resume goes on from a results file. Name it with --output.")
        if Path("-") in (options.output, options.junit):
            raise InputError("--output and --junit take a file. To print the results, use --json.")
        inputs = [path for group in (self.target, self.scoring) if group for path in group.input_paths]
        inputs += [source, DatasetDirectory().path, *list_input_paths(), self.provider.cache_file]
        validate_outputs([options.output, options.junit, *other_outputs], inputs)

    def execute(self, config: RunConfig) -> None:
        """`config` has the rows' source. The options supply the rest."""
        store = CheckpointRunStore(self.options.output) if self.options.output else None
        # What the user's own functions print must not end up in the middle of --json.
        with contextlib.redirect_stdout(sys.stderr):
            plan, outcomes = run_until_stopped(self._run(self._complete_config(config, store), store))
        results = self._save(plan, outcomes)
        if store:
            store.delete()
        self._report(plan, outcomes, results)
        _require_result(plan.rows)
        if not all(outcome.is_met for outcome in outcomes):
            sys.exit(1)

    def _complete_config(self, config: RunConfig, store: CheckpointRunStore | None) -> RunConfig:
        options = self.options
        config = replace(
            config,
            name=options.name,
            label=options.label,
            max_concurrency=options.max_concurrency,
            timeout=options.timeout,
            rules=self.redaction.build_rules(),
            redact_all=self.redaction.is_explicit,
            resume=store.load_previous_run() if store and options.resume else None,
        )
        config = self.target.apply_to(config) if self.target else config
        return self.scoring.apply_to(config, self.provider, self.redaction) if self.scoring else config

    async def _run(self, config: RunConfig, store: CheckpointRunStore | None) -> tuple[RunPlan, list[ThresholdOutcome]]:
        runtime = create_runtime(self.provider)
        plan = await plan_run(runtime, config)
        _print_plan(plan)
        thresholds = parse_thresholds(self.options.threshold, plan.run.metrics)
        title = "Running" if self.target else "Scoring"
        try:
            await execute_run(runtime, plan, store=store, open_progress=partial(report_progress, title))
        except BaseException:
            if plan.has_results:
                self._save(plan, [])
                if self.options.output:
                    print_notice(f"Stopped. The rows so far are in {self.options.output}; --resume goes on from there.")
            raise
        outcomes = [threshold.check(plan.rows) for threshold in thresholds]
        if self.options.max_errors is not None:
            outcomes.append(check_errors(plan.rows, self.options.max_errors))
        return plan, outcomes

    @property
    def _rules(self) -> RedactionRules:
        return RedactionRules(enabled=False) if self.options.whole else self.redaction.build_rules()

    def _save(self, plan: RunPlan, outcomes: list[ThresholdOutcome]) -> str:
        """Returns the results as JSON, if any option asks for them."""
        self.on_finish(plan.run, plan.rows)
        options, rules = self.options, self._rules
        if not (options.output or options.as_json or options.junit):
            return ""
        export = export_results(plan.run, plan.rows, rules)
        results = export.to_json()
        if options.output:
            write_file(options.output, results)
        if options.junit:
            write_file(options.junit, format_run_junit(export.run, export.rows, outcomes))
        if rules.enabled and (count := sum(row.redacted for row in export.rows)):
            print_notice(
                f"Personal data was replaced in {format_count(count, 'row')} of the results. Add --whole to keep it."
            )
        return results

    def _report(self, plan: RunPlan, outcomes: list[ThresholdOutcome], results: str) -> None:
        rules = self._rules
        if count := sum(row.request_redacted for row in plan.rows):
            print_notice(
                f"The model received placeholders for personal data in {format_count(count, 'row')}, marked "
                "requestRedacted in the results. Add --no-redact to send the examples as written."
            )
        if self.options.as_json:
            write_output(None, results)
        # The table shows a few rows, and redacts just those.
        run = redact_run(plan.run, plan.rows, rules)
        table = format_run_table(run, plan.rows, outcomes, lambda row: redact_row(row, rules))
        click.echo(table, err=self.options.as_json)


def _print_plan(plan: RunPlan) -> None:
    for warning in plan.warnings:
        print_notice(warning)
    if plan.config.add_default_evaluators:
        print_notice(
            "Evaluators: " + (", ".join(metric.name for metric in plan.run.metrics) or "none apply, so no scores")
        )
    if plan.config.resume:
        print_notice(f"Resuming: {sum(map(plan.run.is_row_complete, plan.rows)):,} rows are already done.")


def _require_result(rows: list[Row]) -> None:
    answered = [row for row in rows if row.error is None]
    if not answered:
        raise TraceloupeError("Every row failed. See the errors above.")
    scores = [score for row in answered for score in row.scores]
    if scores and all(score.error is not None for score in scores):
        raise TraceloupeError("No row could be scored. See the reasons above.")
