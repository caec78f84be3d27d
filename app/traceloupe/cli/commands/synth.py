"""`traceloupe synth`: a dataset from dimensions or from documents."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import click

from traceloupe.cli.commands.dataset import save_dataset
from traceloupe.cli.commands.synth_plan import SynthOptions, build_plan
from traceloupe.cli.options import INPUT_FILE, OUTPUT_FILE, list_input_paths
from traceloupe.cli.output import print_notice, write_output
from traceloupe.cli.progress import report_progress
from traceloupe.cli.provider import ProviderOptions, provider_options
from traceloupe.cli.redaction import RedactionOptions, add_redaction_options
from traceloupe.cli.signals import run_until_stopped
from traceloupe.datasets.examples import Dataset, Example
from traceloupe.datasets.export import to_json_lines
from traceloupe.datasets.repository import DatasetRepository
from traceloupe.native.checkpoints import Checkpoint
from traceloupe.native.datasets import DatasetDirectory, find_dataset
from traceloupe.native.files import OutputError, validate_outputs
from traceloupe.native.runtime import create_runtime
from traceloupe.parsing.text import decode_text
from traceloupe.privacy.rules import RedactionRules
from traceloupe.services.datasets import plan_addition
from traceloupe.services.runtime import Runtime
from traceloupe.services.synthesis.execution import (
    create_generator,
    estimate_synthesis,
    execute_synthesis,
    propose_spec,
)
from traceloupe.services.synthesis.planning import DEFAULT_COUNT, SynthesisPlan
from traceloupe.synthesis.chunks import Chunking
from traceloupe.synthesis.generator import PREVIEW_SIZE, ExampleGenerator, describe_failure, prepare_manual_call
from traceloupe.synthesis.quality import MIN_LENGTH
from traceloupe.synthesis.sampling import Strategy
from traceloupe.synthesis.suggestions import build_proposal_call, build_proposed_spec

DEFAULT_CHUNKING = Chunking()
DEFAULT_CHUNK_SIZES = (DEFAULT_CHUNKING.min_length, DEFAULT_CHUNKING.max_length)


@click.command()
@click.argument("files", nargs=-1, metavar="DIMENSIONS | DOCUMENT...")
@click.option("--count", "-n", type=click.IntRange(1), help=f"{DEFAULT_COUNT} by default; from documents, one a chunk.")
@click.option("--strategy", type=click.Choice(get_args(Strategy)), help="A balanced sample by default.")
@click.option("--each", type=click.IntRange(1), help="Messages per combination, or with --fill-gaps per cell (5).")
@click.option("--tuples", type=INPUT_FILE, help="Your own combinations, such as the edited output of --dry-run.")
@click.option("--seed", default=0, help="The same seed gives the same combinations.")
@click.option("--description", help="The product that the messages are sent to.")
@click.option("--propose", is_flag=True, help="Only print the dimensions that a model proposes for --description.")
@click.option("--agent-preset", is_flag=True, help="Add happy path, multi-step, edge case, adversarial and noise.")
@click.option(
    "--failures", type=INPUT_FILE, multiple=True, help="Add dimensions from a feedback or results file. Repeatable."
)
@click.option(
    "--traces", type=click.Path(exists=True), multiple=True, help="What that feedback graded, for its slices."
)
@click.option("--reference-from", metavar="DIMENSION", help="Its value becomes the expected output.")
@click.option("--wrong-answers", is_flag=True, help="Give each message a right and a wrong answer, to test evaluators.")
@click.option("--input-key", default="", metavar="KEY", help='Write each input as {"KEY": message}.')
@click.option("--min-length", type=click.IntRange(1), default=MIN_LENGTH, show_default=True)
@click.option(
    "--chunk-by", type=click.Choice(["sentence", "paragraph"]), default=DEFAULT_CHUNKING.by, show_default=True
)
@click.option("--chunk-size", type=(int, int), default=DEFAULT_CHUNK_SIZES, metavar="MIN MAX", show_default=True)
@click.option("--overlap", default=DEFAULT_CHUNKING.overlap, show_default=True)
@click.option("--fill-gaps", is_flag=True, help="Add to the thin or failing cells of what --output or --save holds.")
@click.option(
    "--scores", type=INPUT_FILE, metavar="RESULTS", help="An experiment's results, which show the failing cells."
)
@click.option("--evaluator", metavar="NAME", help="Whose scores count. The first by default.")
@click.option("--by", multiple=True, metavar="DIMENSION", help="The cells' one or two axes. The first two by default.")
@click.option("--prompt", is_flag=True, help="With no key: print the next tasks, to copy into any chat.")
@click.option("--answers", type=INPUT_FILE, help="That chat's reply, to check and add to --output or --save.")
@click.option("--output", "-o", type=OUTPUT_FILE, help="A JSON Lines file. Standard output by default.")
@click.option("--save", metavar="NAME", help="Add the examples to this saved dataset, as a new version.")
@click.option("--rejects", type=OUTPUT_FILE, help="A JSON Lines file for rejected examples, each with its reason.")
@click.option("--resume", is_flag=True, help="Keep what --output or --save holds, and write only what is missing.")
@click.option("--preview", is_flag=True, help=f"Write only the first {PREVIEW_SIZE}. Go on with --resume.")
@click.option("--dry-run", is_flag=True, help="Print the combinations or chunks and the cost, and call no model.")
@provider_options
@add_redaction_options()
def command(provider: ProviderOptions, redaction: RedactionOptions, **options: Any) -> None:
    """Write synthetic test data.

    DIMENSIONS is JSON, or a file of it, such as {"mood": ["calm", "angry"]}. A DOCUMENT is PDF, Markdown or text.
    The exit code is 1 when fewer examples could be written than were asked for.
    """
    request, rules = SynthOptions(**options), redaction.build_rules()
    if request.save is not None:
        request = replace(request, save=request.save.strip())
        if not request.save:
            raise click.UsageError("--save needs a dataset name.")
    if request.answers:
        request.reject_options("does not go with --answers", "prompt", "dry_run", "preview")
    files = [file for file in request.files if not file.lstrip().startswith("{")]
    validate_outputs([request.output, request.rejects], [*files, *list_input_paths(), DatasetDirectory().path])
    run = _propose if request.propose else _synthesize
    if not run_until_stopped(run(request, create_runtime(provider), rules)):
        raise click.exceptions.Exit(1)


async def _propose(request: SynthOptions, runtime: Runtime, rules: RedactionRules) -> bool:
    if not request.description:
        raise click.UsageError("--propose needs --description.")
    if request.files:
        raise click.UsageError("--propose works from --description alone. Leave out the files.")
    request.reject_options("does not go with --propose", "dry_run", "save", "failures", "fill_gaps")
    call = build_proposal_call(request.description)
    if request.answers:
        spec = build_proposed_spec(
            request.description, prepare_manual_call(call, rules).parse_reply(_read_text(request.answers))
        )
    elif request.prompt:
        _print_prompt(prepare_manual_call(call, rules).text)
        return True
    else:
        spec = await propose_spec(runtime, request.description, rules)
    write_output(request.output, json.dumps(spec.to_dict(), ensure_ascii=False, indent=2) + "\n")
    return True


async def _synthesize(request: SynthOptions, runtime: Runtime, rules: RedactionRules) -> bool:
    existing_examples = _read_output_examples(request)
    repository = (
        DatasetDirectory().read_repository(request.save) if request.save else DatasetRepository.create_in_memory()
    )
    saved = repository.load(request.save).examples if request.save and request.save in repository.datasets else ()
    plan = build_plan(request, existing_examples or saved, rules)
    tasks, checkpoint = plan.tasks, _open_checkpoint(request, plan, runtime)
    generator = create_generator(
        plan, (*existing_examples, *repository.index_past_examples(request.save or "").values()), checkpoint
    )
    if not tasks:
        print_notice("Nothing is missing.")
        return True
    if request.answers:
        generator.add_manual_reply(_read_text(request.answers), rules)
        _write_outputs(request, generator, existing_examples)
        return True
    if request.prompt:
        print_notice(f"To write: {len(tasks):,}.")
        _print_prompt(generator.build_manual_prompt(rules))
        return True
    if recovered_count := generator.report.written:
        print_notice(f"Recovered {recovered_count:,} from an interrupted run.")
    estimate = await estimate_synthesis(runtime, generator, rules)
    print_notice(f"To write: {len(generator.pending_tasks):,}. Estimate, without retries: {estimate}.")
    if request.dry_run:
        rows = (task.chunk.model_dump(exclude_none=True) if task.chunk else task.values for task in tasks)
        write_output(None, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
        return True
    validate_outputs(
        [DatasetDirectory().get_path(request.save) if request.save else None, checkpoint.path if checkpoint else None]
    )
    limit = max(PREVIEW_SIZE - recovered_count, 0) if request.preview else None
    try:
        await execute_synthesis(runtime, generator, rules, limit, lambda client: report_progress("Writing", client))
    finally:
        # Also after Ctrl-C or at the spending cap, so that finished examples are not lost.
        _write_outputs(request, generator, existing_examples)
        if checkpoint:
            checkpoint.delete()
    return not generator.report.failed_tasks


def _print_prompt(text: str) -> None:
    write_output(None, text + "\n")
    print_notice("Save the chat's reply to a file. Then run this again, with --answers FILE in place of --prompt.")


def _read_text(file: Path) -> str:
    return decode_text(file.read_bytes(), file.name)


def _open_checkpoint(request: SynthOptions, plan: SynthesisPlan, runtime: Runtime) -> Checkpoint | None:
    """Return None unless the run calls a model and writes to a file or a dataset."""
    if request.prompt or request.answers or not (request.output or request.save):
        return None
    model = runtime.resolve_settings().chosen_model
    return Checkpoint(json.dumps(["synth", plan.config.model_dump(mode="json"), model, request.save]), request.output)


def _read_output_examples(request: SynthOptions) -> Sequence[Example]:
    """Return the examples in --output that this run adds to."""
    output = request.output
    if not (output or request.save):
        request.reject_options("needs --output or --save", "resume", "fill_gaps", "prompt", "answers")
    if not (output and _has_content(output)):
        return ()
    if not request.is_appending:
        return ()
    if not re.match(r"\s*\{.*\}\s*$", decode_text(output.read_bytes(), output.name), re.MULTILINE):
        raise OutputError(f"{output} is not JSON Lines, so adding to it would rewrite it. Choose another --output.")
    return find_dataset(str(output)).examples


def _write_outputs(request: SynthOptions, generator: ExampleGenerator, existing_examples: Sequence[Example]) -> None:
    report, examples = generator.report, (*existing_examples, *generator.examples)
    if not (report.written or report.failed_tasks):
        return
    # A run that generated nothing does not overwrite an existing file.
    if (request.output or not request.save) and (examples or not _has_content(request.output)):
        # Existing lines are preserved verbatim.
        existing = _read_text(request.output).rstrip() + "\n" if existing_examples and request.output else ""
        write_output(request.output, existing + to_json_lines(Dataset(name="", examples=tuple(generator.examples))))
    if request.rejects:
        rejects = tuple(
            example.replace(
                id=f"{example.id}-{task.number}-{index}", metadata=example.metadata | {"rejected": attempt.fault}
            )
            for task in generator.tasks.values()
            for index, attempt in enumerate(task.attempts)
            for example in attempt.examples
            if attempt.fault
        )
        write_output(request.rejects, to_json_lines(Dataset(name="", examples=rejects)))
    # Before any message: after SIGHUP, writing to the terminal can fail.
    if examples and (name := request.save):
        save_dataset(name, lambda repository: plan_addition(repository, name, examples, "Generated"))
    print_notice(f"Wrote {report.written:,} of {report.planned:,}, and rejected {report.rejected:,} on the way.")
    print_notice(f"Near-duplicates were found by {generator.measure}.")
    retry_hint = "Use --prompt" if request.answers else "Run this again" if request.fill_gaps else "Add --resume"
    if report.failed_tasks:
        print_notice(f"Shortfall: {len(report.failed_tasks):,} missing. {retry_hint} to try them once more.")
        for task in report.failed_tasks[:10]:
            print_notice(f"- {task.title}: {describe_failure(task)}")
    elif report.written < report.planned:
        print_notice(f"{retry_hint} to write the rest.")


def _has_content(path: Path | None) -> bool:
    return bool(path and path.is_file() and path.stat().st_size)
