"""`traceloupe eval extract`."""

import asyncio
import contextlib
import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from traceloupe.cli.commands.eval.options import extractors_option, read_extractors
from traceloupe.cli.inputs import TraceInputs, read_options
from traceloupe.cli.options import INPUT_FILE, OUTPUT_FILE, list_input_paths
from traceloupe.cli.output import print_notice, write_output
from traceloupe.cli.redaction import RedactionOptions, add_redaction_options
from traceloupe.errors import InputError
from traceloupe.experiments.extraction.extractors import Trace, has_labels, serialize_genkit_row
from traceloupe.experiments.results.redaction import redact_row
from traceloupe.formatting import format_count
from traceloupe.native import batches
from traceloupe.native.files import validate_outputs
from traceloupe.traces.conversation import Conversation
from traceloupe.traces.inputs import list_unread_files

GENKIT_TRACES = Path(".genkit/traces")


@click.command()
@click.argument("paths", metavar="[TRACES]...", nargs=-1, type=click.Path(exists=True, allow_dash=True))
@click.option("--mapping", type=INPUT_FILE, help="Field mappings and attribute keys, as exported from the page.")
@click.option("--label", help="A batch made by `eval batch`, or a value (or key=value) that the traces carry.")
@click.option("--flow", metavar="NAME", help="Only the traces whose root has this name.")
@extractors_option
@click.option("--output", "-o", type=OUTPUT_FILE, help="JSON, or JSON Lines if it ends in .jsonl. Printed by default.")
@add_redaction_options(default=False)
def extract(
    paths: tuple[str, ...],
    mapping: Path | None,
    label: str | None,
    flow: str | None,
    extractors: str | None,
    output: Path | None,
    redaction: RedactionOptions,
) -> None:
    """Turn traces into rows for `eval run`: input, output and retrieved context.

    TRACES is .genkit/traces by default; a batch's --label alone gives its replies. Rows keep their original text, since
    scores given to placeholders would be wrong; add --redact for a file that is to be shared.
    """
    validate_outputs(
        [output], [*list_input_paths(), None if paths else GENKIT_TRACES, batches.BATCH_DIRECTORY, extractors]
    )
    unread_files: Sequence[str] = ()
    batch = batches.load_batch(label) if label else None
    if batch is not None and not (paths or extractors or flow):
        rows = batch
    else:
        if not paths and not GENKIT_TRACES.is_dir():
            raise InputError(
                f"Name the trace files or their directory, or the --label of a batch.{_describe_batches()}"
            )
        traces: Iterable[Conversation] = TraceInputs(paths or (str(GENKIT_TRACES),), read_options(mapping)).stream()
        unread_files = list_unread_files(traces)
        if batch is not None:
            ids = {trace_id for row in batch for trace_id in row.trace_ids}
            traces = (trace for trace in traces if trace.id in ids)
        elif label:
            traces = (trace for trace in traces if has_labels(trace, [label]))
        if flow:
            traces = (trace for trace in traces if Trace(trace).flow == flow.removeprefix("/flow/"))
        with contextlib.redirect_stdout(sys.stderr):  # what a Python extractor prints is no part of the rows
            rows = asyncio.run(read_extractors(extractors).extract_rows(traces))
        if not rows:
            raise InputError(f"No trace has that label or flow. Check the paths and the names.{_describe_batches()}")
        rows = rows if batch is None else batches.join_traces(batch, rows)
    if unread_files and output in (None, Path("-")):
        # A pipeline's exit code is that of its last command, so `eval run -` must get no rows.
        raise InputError(f"{_describe_unread(unread_files)} Correct the input, or add --output to keep the other rows.")
    rules = redaction.build_rules()
    lines = [json.dumps(serialize_genkit_row(redact_row(row, rules)), ensure_ascii=False) for row in rows]
    text = "\n".join(lines) + "\n" if output and output.suffix == ".jsonl" else "[\n" + ",\n".join(lines) + "\n]\n"
    write_output(output, text)
    context_count, error_count = sum(bool(row.context) for row in rows), sum(row.error is not None for row in rows)
    state = "redacted" if rules.enabled else "not redacted, so that they can be scored"
    print_notice(
        f"{format_count(len(rows), 'row')}, {context_count:,} with context and {error_count:,} with an error; {state}."
    )
    if unread_files:
        raise InputError(f"{_describe_unread(unread_files)} {output} has the other rows.")


def _describe_unread(files: Sequence[str]) -> str:
    return (
        f"{format_count(len(files), 'file')} could not be read in full, so scores would cover only part of the traces."
    )


def _describe_batches() -> str:
    return (
        f" The batches made here are: {', '.join(batches.list_batch_labels())}." if batches.list_batch_labels() else ""
    )
