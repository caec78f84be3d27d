"""`traceloupe dataset`: datasets by name, for `eval flow --input NAME`."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from traceloupe.cli.options import INPUT_FILE, OUTPUT_FILE, list_input_paths
from traceloupe.cli.output import print_notice, write_output
from traceloupe.cli.redaction import RedactionOptions, add_redaction_options
from traceloupe.cli.tables import format_table
from traceloupe.datasets.export import EXPORT_FORMATS, count_changed, redact_dataset
from traceloupe.datasets.repository import DatasetRepository
from traceloupe.formatting import format_count
from traceloupe.native.datasets import DatasetDirectory, find_dataset
from traceloupe.native.files import validate_outputs
from traceloupe.parsing.lenient_json import parse_schema
from traceloupe.parsing.text import decode_text
from traceloupe.services.datasets import DatasetChange, execute_change, plan_deletion, plan_import


def save_dataset(name: str, plan_change: Callable[[DatasetRepository], DatasetChange]) -> None:
    """Plan and execute a change while holding the lock on the dataset `name`."""
    with DatasetDirectory().edit(name.strip()) as repository:
        change = plan_change(repository)
        version = execute_change(repository, change, datetime.now(UTC))
    for notice in change.notices:
        print_notice(notice)
    if version:
        print_notice(f"Saved “{name}” version {version.number}: {version.summary}; {version.size:,} in all.")
    else:
        print_notice(f"No example of “{name}” changed, so there is no new version.")


@click.group()
def command() -> None:
    """Save, list and export datasets.

    They are kept in .traceloupe/datasets, or in the folder that TRACELOUPE_DATASETS names.
    """


@command.command()
@click.argument("name")
@click.argument("file", type=INPUT_FILE)
@click.option("--type", "kind", type=click.Choice(["flow", "model"]), help="Any JSON, or text and generate requests.")
@click.option("--input-schema", type=INPUT_FILE, help="A JSON Schema that every input must fit.")
@click.option("--reference-schema", type=INPUT_FILE, help="A JSON Schema that every reference must fit.")
@click.option("--note", "why", default="", help="Why this version was made.")
def save(name: str, file: Path, kind: str | None, why: str, **schemas: Path | None) -> None:
    """Add the examples in FILE (JSON, JSON Lines, CSV, .xlsx or Parquet) to the dataset NAME, updating known ids."""
    settings: dict[str, Any] = {"type": kind} if kind else {}
    for field, path in schemas.items():
        if path:
            settings[field] = parse_schema(decode_text(path.read_bytes(), path.name), path.name)
    dataset = find_dataset(str(file), notify=print_notice).replace(name=name, **settings)
    save_dataset(name, lambda repository: plan_import(repository, dataset, why))


@command.command("list")
@click.argument("name", required=False)
def list_(name: str | None) -> None:
    """List the datasets, or the versions of NAME."""
    directory = DatasetDirectory()
    if name:
        version_rows = [
            (
                f"{name}@{version.number}",
                f"{version.created_at:%Y-%m-%d %H:%M}",
                format_count(version.size, "example"),
                version.summary,
                version.note,
            )
            for version in directory.list_versions(name)
        ]
        click.echo("\n".join(format_table(version_rows)))
    elif names := directory.list_names():
        dataset_rows = [
            (f"{dataset.name}@{dataset.version}", dataset.type, format_count(len(dataset.examples), "example"))
            for dataset in map(directory.load, names)
        ]
        click.echo("\n".join(format_table(dataset_rows)))
    else:
        print_notice(f"There are no datasets in {directory.path}. Add one with: traceloupe dataset save NAME FILE")


@command.command()
@click.argument("dataset", metavar="FILE_OR_DATASET")
@click.option("--format", "shape", type=click.Choice(list(EXPORT_FORMATS)), default="jsonl", show_default=True)
@click.option("--output", "-o", type=OUTPUT_FILE, help="Standard output by default.")
@add_redaction_options()
def export(dataset: str, shape: str, output: Path | None, redaction: RedactionOptions) -> None:
    """Write a file, a dataset or NAME@VERSION in another shape."""
    validate_outputs([output], [dataset, DatasetDirectory().path, *list_input_paths()])
    original = find_dataset(dataset, notify=print_notice)
    copy = redact_dataset(original, redaction.build_rules())
    write_output(output, EXPORT_FORMATS[shape].write(copy))
    if changed := count_changed(copy, original):
        print_notice(
            f"Personal data was replaced in {changed:,} of {len(copy.examples):,} examples. Use --no-redact to keep it."
        )


@command.command()
@click.argument("name")
@click.argument("ids", nargs=-1, metavar="[EXAMPLE_ID]...")
@click.option("--all", "everything", is_flag=True, help="Delete the dataset itself, with every version.")
def delete(name: str, ids: tuple[str, ...], everything: bool) -> None:
    """Make a version of NAME without these examples."""
    if bool(ids) == everything:
        raise click.UsageError("Give either the ids of examples or --all.")
    if everything:
        DatasetDirectory().delete(name)
        print_notice(f"Deleted “{name}”.")
    else:
        save_dataset(name, lambda repository: plan_deletion(repository, name, ids))
