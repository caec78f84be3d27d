"""Imports and exports a dataset."""

from contextlib import aclosing

import htpy as h
from htpy import Node

from traceloupe.datasets.examples import Dataset
from traceloupe.formatting import build_slug, format_count, truncate
from traceloupe.services.datasets import plan_import
from traceloupe.ui.components.dialogs import request_form
from traceloupe.ui.components.elements import render_callout, render_checkbox, render_field, render_select, render_table
from traceloupe.ui.framework.actions import action
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.background import list_reader_packages, read_table_file
from traceloupe.ui.framework.host import UserFile
from traceloupe.ui.framework.routes import build_href
from traceloupe.ui.screens.datasets.examples import summarize_value
from traceloupe.ui.screens.datasets.store import install_schema_validator, load_dataset, render_name_field, save_change

WORKER_THRESHOLD_BYTES = 100_000
"""Parsing a larger file, especially JSON5, would block the page for longer than a worker takes to start."""

# The readers and the detectors are imported by the actions, so that the screen opens without them.


@action
async def import_file(app: App, files: list[UserFile], dataset_name: str = "") -> None:
    for file in files:
        await _confirm_import(app, file, dataset_name)


async def _confirm_import(app: App, file: UserFile, dataset_name: str) -> None:
    dataset, notices = await _read_dataset_file(app, file)
    rows = [
        [
            truncate(summarize_value(example.input), 90),
            "—" if example.reference is None else truncate(summarize_value(example.reference), 60),
        ]
        for example in dataset.examples[:3]
    ]
    body = [
        render_name_field(app, dataset_name or dataset.name),
        [render_callout(notice) for notice in notices],
        render_table(["Input", "Reference"], rows),
    ]
    if form := await request_form(app, f"Import {format_count(len(dataset.examples), 'example')}", body, "Import"):
        app.navigate("datasets", form["name"].strip())
        named = dataset.replace(name=form["name"])
        await install_schema_validator(app, named)
        await save_change(app, named.name, lambda repository: plan_import(repository, named, f"Imported {file.name}"))


async def _read_dataset_file(app: App, file: UserFile) -> tuple[Dataset, list[str]]:
    from traceloupe.datasets.reader import check_file_size, read_dataset, read_dataset_job

    check_file_size(file.size, file.name)
    if file.size < WORKER_THRESHOLD_BYTES:
        notices: list[str] = []
        return read_dataset(await read_table_file(app, file), file.name, notices.append), notices
    with app.track_job(f"Reading {file.name}"):
        async with aclosing(
            app.host.run_in_worker(read_dataset_job, b"", [file], await list_reader_packages([file]))
        ) as messages:
            *encoded_notices, dataset = [message async for message in messages]
    return Dataset.model_validate_json(dataset), [notice.decode() for notice in encoded_notices]


@action
async def export_file(app: App, name: str, version: int) -> None:
    from traceloupe.datasets.export import EXPORT_FORMATS, count_changed

    dataset = load_dataset(app, name, version)
    privacy: Node
    if app.project.redaction.enabled:
        hint = (
            "Otherwise names, e-mail addresses and the like become placeholders. Your own app may need the real ones."
        )
        privacy = h.div[render_checkbox("Keep the original text", False, name="original"), h.p(".hint")[hint]]
    else:
        privacy = render_callout(
            ["Redaction is off: the text goes as it is. ", h.a(href=build_href("privacy"))["Privacy"]], "warn"
        )
    format_select = render_select(
        {key: export_format.title for key, export_format in EXPORT_FORMATS.items()}, "jsonl", name="shape"
    )
    if not (
        form := await request_form(app, f"Export “{name}”", [render_field("Format", format_select), privacy], "Export")
    ):
        return
    copy = dataset if "original" in form else await _redact_dataset(app, dataset)
    export_format = EXPORT_FORMATS[form["shape"]]
    app.host.download(build_slug(copy.name) + export_format.suffix, export_format.write(copy))
    changed = count_changed(copy, dataset)
    ending = f"Personal data was replaced in {changed:,}." if changed else "The text is as it was written."
    app.notify(f"Exported {format_count(len(copy.examples), 'example')}. {ending}", "good")


async def _redact_dataset(app: App, dataset: Dataset) -> Dataset:
    from traceloupe.datasets.export import redact_example, redact_title

    rules, examples = app.project.redaction, []
    with app.track_job("Redacting") as job:
        for example in dataset.examples:
            examples.append(redact_example(example, rules))
            await job.report_and_yield(len(examples), len(dataset.examples))
    return redact_title(dataset, rules).replace(examples=tuple(examples))
