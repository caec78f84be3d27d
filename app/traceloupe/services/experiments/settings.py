"""Converts the run form's `RunSettings` to a `RunConfig`, with rows from the project."""

from dataclasses import replace

from traceloupe.datasets.examples import Dataset
from traceloupe.errors import InputError
from traceloupe.experiments.extraction.extractors import Extractors
from traceloupe.experiments.rows import reset_scores
from traceloupe.experiments.runs import ROWS, RUNS, Run, list_run_rows
from traceloupe.experiments.settings import Endpoint, RunSettings
from traceloupe.experiments.targets.http import normalize_url, parse_headers, strip_query, validate_auth_context
from traceloupe.experiments.targets.prompt import restore_sent_steps
from traceloupe.llm.settings import ProviderSettings
from traceloupe.parsing.lenient_json import parse_json
from traceloupe.project.project import Project
from traceloupe.services.datasets import get_repository
from traceloupe.services.experiments.choices import resolve_choices
from traceloupe.services.experiments.config import RunConfig


async def create_config(
    project: Project, setup: RunSettings, settings: ProviderSettings, headers: str = "", auth: str = ""
) -> RunConfig:
    """Return a config without rows. `headers` and `auth` are the text of the form's fields."""
    config = RunConfig(
        dataset=Dataset(name="Loaded traces"),
        repetitions=setup.repetitions,
        target=setup.prompt if setup.kind == "prompt" else None,
        evaluators=await resolve_choices(project, setup.evaluators or (), settings),
        name=setup.name.strip() or f"Run {len(project[RUNS]) + 1}",
        label=setup.label.strip(),
        max_concurrency=setup.max_concurrency,
        timeout=setup.timeout,
    )
    if setup.kind != "endpoint":
        return config
    if setup.telemetry.strip():
        if any("python" in selector for selector in setup.overrides.values()):
            raise InputError("In the page, a Python extractor works on loaded traces. Choose a step or a JMESPath.")
        config = replace(config, traces=setup.telemetry, extractors=Extractors.from_json(setup.overrides))
    return replace(
        config,
        target=setup.endpoint,
        headers=parse_headers(headers.splitlines()),
        auth=validate_auth_context(parse_json(auth, "The auth context")) if auth.strip() else {},
    )


def add_stored_rows(project: Project, setup: RunSettings, config: RunConfig) -> RunConfig:
    """Take the rows from the dataset or the earlier run that `setup` names."""
    if setup.kind == "run":
        if not (run := project[RUNS].get(setup.run)):
            raise InputError("The run to be scored has been deleted. Choose other outputs.")
        rows = restore_sent_steps(run, list_run_rows(run, project[ROWS]))
        return replace(config, dataset=_describe_dataset(run), rows=reset_scores(rows))
    if not setup.dataset:
        raise InputError("There is no dataset yet. Make one on the Datasets screen, or score the loaded traces.")
    return replace(config, dataset=get_repository(project).load(setup.dataset), split=setup.split)


def add_resumed_rows(project: Project, run: Run, config: RunConfig) -> RunConfig:
    """Continue `run` on its stored rows, whatever has happened to its dataset since."""
    rows = restore_sent_steps(run, list_run_rows(run, project[ROWS]))
    return replace(config, dataset=_describe_dataset(run), rows=rows, repetitions=1, name=run.name, resume=(run, rows))


def remove_secrets(setup: RunSettings) -> RunSettings:
    """Return `setup` as it may be stored: without the credentials and queries of its URLs."""
    if setup.kind != "endpoint":
        return setup.replace(endpoint=Endpoint(), telemetry="")
    telemetry = setup.telemetry.strip() and strip_query(normalize_url(setup.telemetry))
    url = strip_query(normalize_url(setup.endpoint.url))
    return setup.replace(endpoint=setup.endpoint.replace(url=url), telemetry=telemetry)


def _describe_dataset(run: Run) -> Dataset:
    return Dataset(name=run.dataset_name, version=run.dataset_version or 0)
