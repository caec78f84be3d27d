"""The evaluators that the run form offers, and which of them apply and are selected."""

from dataclasses import dataclass
from typing import Any

from traceloupe.experiments.runs import RUNS, Row
from traceloupe.experiments.settings import RunSettings
from traceloupe.services.experiments.choices import EvaluatorChoice, list_choices
from traceloupe.services.experiments.extraction import list_trace_ids
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.datasets.store import load_dataset
from traceloupe.ui.screens.experiments.draft import get_current_setup, get_run_rows
from traceloupe.ui.screens.settings.provider import get_provider_settings


@dataclass(frozen=True)
class RowProfile:
    """The properties of a run's rows that are known before it starts."""

    row_count: int
    has_text_references: bool = False
    has_json_references: bool = False
    has_context: bool = False
    has_exact_references: bool = False
    """Text references that were typed or imported. One from a trace or a model is prose, which no output equals."""


def get_evaluator_choices(app: App) -> list[EvaluatorChoice]:
    return app.get_cached("evaluator choices", app.project.revision, lambda: list(list_choices(app.project)))


def get_row_profile(app: App, setup: RunSettings) -> RowProfile:
    def compute_profile() -> RowProfile:
        items: list[Any] = []
        if setup.kind == "traces":
            return RowProfile(len(list_trace_ids(app.project, setup.graded)), has_context=True)
        if setup.kind == "run" and setup.run in app.project[RUNS]:
            items = get_run_rows(app, app.project[RUNS][setup.run])
        elif setup.kind != "run" and setup.dataset:
            items = [
                example
                for example in load_dataset(app, setup.dataset).examples
                if not setup.split or setup.split in example.splits
            ]
        references = {isinstance(item.reference, str) for item in items if item.reference is not None}
        manual_items = (item for item in items if isinstance(item, Row) or not (item.source or item.generated))
        has_exact_references = any(isinstance(item.reference, str) for item in manual_items)
        return RowProfile(
            len(items),
            True in references,
            False in references,
            any(item.context for item in items),
            has_exact_references,
        )

    key = (
        setup.kind,
        setup.dataset,
        setup.split,
        setup.run,
        setup.graded,
        app.project.revision,
        app.project.conversations.revision,
    )
    return app.get_cached("experiment material", key, compute_profile)


def get_unavailable_reason(app: App, setup: RunSettings, choice: EvaluatorChoice) -> str | None:
    """Return why `choice` could score no row, or None if it is usable."""
    profile, name = get_row_profile(app, setup), choice.key
    has_context = profile.has_context
    if setup.kind == "endpoint":
        has_context = bool(setup.telemetry.strip() or setup.endpoint.context_path.strip())
    elif setup.kind == "prompt":
        has_context = has_context and "context" in setup.prompt.template + setup.prompt.system
    if name in ("regex", "deep_equal", "answer_accuracy") and not (
        profile.has_text_references or profile.has_json_references
    ):
        return "Needs examples with a reference."
    if name == "faithfulness" and not has_context:
        hint = " Set that up under “Retrieved context and traces”." if setup.kind == "endpoint" else ""
        return f"Needs the retrieved context.{hint}"
    if name == "answer_relevancy" and not get_provider_settings(app).chosen_embedding_model:
        return "Needs an embedding model in Settings. The judged one needs none."
    return None


def get_selected_keys(app: App) -> list[str]:
    setup = get_current_setup(app)
    usable = [choice for choice in get_evaluator_choices(app) if not get_unavailable_reason(app, setup, choice)]
    if setup.evaluators is not None:
        return [choice.key for choice in usable if choice.key in setup.evaluators]
    profile = get_row_profile(app, setup)
    defaults = {"regex": False, "deep_equal": profile.has_json_references or profile.has_exact_references}
    return [
        choice.key for choice in usable if defaults.get(choice.key, choice.group != "python" and not choice.calls_model)
    ]
