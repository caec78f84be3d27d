"""The run form's state, and the credentials that are kept only in this tab's memory."""

from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from traceloupe.datasets.repository import DATASETS
from traceloupe.errors import InputError
from traceloupe.experiments.runs import ROWS, RUNS, Row, Run, list_run_rows
from traceloupe.experiments.settings import RunSettings
from traceloupe.experiments.targets.prompt import restore_sent_steps
from traceloupe.ui.framework.actions import action
from traceloupe.ui.framework.app import App


@dataclass
class Credentials:
    headers: str = ""
    auth: str = ""


@dataclass
class RunDraft:
    setup: RunSettings = field(default_factory=RunSettings)
    raw_values: dict[str, str] = field(default_factory=dict)
    """The text of each field as typed, which may not be valid yet."""
    errors: dict[str, str] = field(default_factory=dict)
    credentials: Credentials = field(default_factory=Credentials)
    credentials_by_url: dict[str, tuple[str, Credentials]] = field(default_factory=dict)
    """The full URL and its credentials, by the URL as stored without its query."""
    is_starting: bool = False
    running_ids: set[str] = field(default_factory=set)


def get_current_setup(app: App) -> RunSettings:
    setup, names = app.get_state(RunDraft).setup, app.project[DATASETS]
    return setup if setup.dataset in names else setup.replace(dataset=next(reversed(list(names)), ""), split="")


def get_run_rows(app: App, run: Run) -> list[Row]:
    table = app.project[ROWS]
    name, key = f"experiment rows {hash(run.id) % 16}", (run.id, table.revision)
    return app.get_cached(name, key, lambda: restore_sent_steps(run, list_run_rows(run, table)))


def load_saved_setup(run: Run) -> RunSettings:
    try:
        return RunSettings.model_validate_json(run.setup)
    except ValidationError as error:
        raise InputError("This run's settings cannot be read. Start a new run instead.") from error


def open_run_form(app: App, setup: RunSettings) -> None:
    """Open the form with `setup`. Credentials are reused only for the URL that they were entered for."""
    draft = app.get_state(RunDraft)
    if setup.endpoint.url != draft.setup.endpoint.url:
        url, draft.credentials = draft.credentials_by_url.get(setup.endpoint.url, (setup.endpoint.url, Credentials()))
        setup = setup.replace(endpoint=setup.endpoint.replace(url=url))
    draft.setup, draft.raw_values, draft.errors = setup, {}, {}
    app.close_dialog()
    app.navigate("experiments", "new")


def get_last_setup(app: App) -> RunSettings:
    """Return the initial settings of a new run: the previous run's, since most runs change one setting."""
    setup = app.get_state(RunDraft).setup
    previous_run = next((run for run in reversed(list(app.project[RUNS].values())) if run.setup), None)
    return load_saved_setup(previous_run) if previous_run and setup == RunSettings() else setup


@action
def open_new_run(app: App) -> None:
    setup = get_last_setup(app)
    open_run_form(app, setup.replace(name="", kind="endpoint" if setup.kind == "run" else setup.kind))


@action
def repeat_run(app: App, run_id: str) -> None:
    open_run_form(app, load_saved_setup(app.project[RUNS][run_id]).replace(name=""))


@action
def rescore_run(app: App, run_id: str) -> None:
    open_run_form(
        app, app.get_state(RunDraft).setup.replace(kind="run", run=run_id, name="", evaluators=None, repetitions=1)
    )


@action
def set_field(app: App, value: str, path: str) -> None:
    """`path` is a field of the setup, such as "endpoint.url"."""
    draft = app.get_state(RunDraft)
    fields: dict[str, Any] = get_current_setup(app).model_dump()
    *parents, name = path.split(".")
    (fields[parents[0]] if parents else fields)[name] = None if name == "temperature" and not value else value
    if path == "dataset":
        fields["split"] = ""
    draft.raw_values[path] = value
    try:
        draft.setup = RunSettings.model_validate(fields)
    except ValidationError as error:
        draft.errors[path] = error.errors()[0]["msg"].replace("Input should", "Must").partition(",")[0] + "."
    else:
        draft.errors.pop(path, None)


@action
def select_option(app: App, path: str, value: str) -> None:
    set_field(app, value, path)
    app.get_state(RunDraft).errors.clear()
    app.get_state(RunDraft).raw_values.clear()


@action
def set_credential(app: App, value: str, name: str) -> None:
    draft = app.get_state(RunDraft)
    draft.credentials = Credentials(**vars(draft.credentials) | {name: value})
