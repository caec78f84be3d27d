"""The project's datasets, for every screen that reads or saves one."""

from collections.abc import Callable, Iterable

import htpy as h
from htpy import Node

from traceloupe.datasets.examples import Dataset
from traceloupe.datasets.repository import DATASETS, DatasetRepository, Version
from traceloupe.services.datasets import DatasetChange, execute_project_change, get_repository
from traceloupe.ui.components.elements import render_button, render_field
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import build_href


def get_app_repository(app: App) -> DatasetRepository:
    return get_repository(app.project)


def load_dataset(app: App, name: str, version: int | None = None) -> Dataset:
    """Return the dataset, memoized until any dataset changes, so a view may call this."""
    repository = get_app_repository(app)
    key = name, version, repository.datasets.revision, repository.versions.revision
    return app.get_cached("dataset", key, lambda: repository.load(name, version))


async def install_schema_validator(app: App, *datasets: Dataset | None) -> None:
    if any(dataset and (dataset.input_schema, dataset.reference_schema) != (None, None) for dataset in datasets):
        await app.host.install_package("jsonschema")


async def save_dataset(app: App, dataset: Dataset, note: str = "") -> Version | None:
    """Add the examples of `dataset`, and replace those whose id is known."""
    await install_schema_validator(app, dataset)
    return await save_change(app, dataset.name, lambda repository: DatasetChange(dataset, note))


async def save_change(app: App, name: str, plan_change: Callable[[DatasetRepository], DatasetChange]) -> Version | None:
    """Plan against the latest version, execute, and show what changed."""
    repository, name = get_app_repository(app), name.strip()
    await install_schema_validator(app, repository.datasets.get(name))
    change = plan_change(repository)
    version = execute_project_change(app.project, change, app.host.now())
    notify_saved(app, name, version, change.notices)
    return version


def notify_saved(app: App, name: str, version: Version | None, notices: Iterable[str] = ()) -> None:
    is_open = (app.route.screen, app.route.get_part(0)) == ("datasets", name)
    link = None if is_open else render_button("Open", href=build_href("datasets", name), small=True)
    if version:
        app.notify(" ".join([f"Saved “{name}” version {version.number}: {version.summary}.", *notices]), "good", link)
    else:
        app.notify(f"No example of “{name}” changed, so there is no new version.", "info", link)


def render_name_field(app: App, value: str) -> Node:
    control = h.input(name="name", value=value, required=True, autofocus=True, autocomplete="off", list="dataset-names")
    return [
        render_field(
            "Dataset", control, "An existing name makes a new version: examples are updated by id, and none is deleted."
        ),
        h.datalist("#dataset-names")[[h.option(value=name) for name in app.project[DATASETS]]],
    ]
