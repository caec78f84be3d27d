"""State of the Judges screen: the selected category, its validator, drafts and running jobs."""

from collections.abc import Awaitable, Generator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from traceloupe.coding.analysis import FailureAnalysis
from traceloupe.coding.taxonomy import CATEGORIES, Category
from traceloupe.errors import InputError
from traceloupe.judges.ground_truth import GroundTruth, build_ground_truth
from traceloupe.judges.judge import Judge
from traceloupe.judges.splits import SPLITS
from traceloupe.judges.validation import JudgeValidator
from traceloupe.judges.verdicts import VERDICTS
from traceloupe.judges.versions import JudgeVersion, get_current_version
from traceloupe.review.labels import LABELS
from traceloupe.services.judging import versions
from traceloupe.services.judging.runs import RunPlan
from traceloupe.ui.components.runs.confirmation import confirm_run
from traceloupe.ui.components.runs.run import ConfirmedRun
from traceloupe.ui.components.runs.runtime import PageRuntime
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import build_href
from traceloupe.ui.screens.settings.provider import get_provider_settings

MAX_SYNC_SPLIT_LABELS = 2000


@dataclass
class _JudgesState:
    running_ids: set[str] = field(default_factory=set)
    """Category ids."""
    drafts: dict[str, JudgeVersion] = field(default_factory=dict)
    """The latest draft per category id, shown while the next one is computed."""
    splits: versions.SplitAssigner = field(default_factory=versions.SplitAssigner)
    is_assigning: bool = False


def get_ranked_categories(app: App) -> list[Category]:
    """Return the categories by frequency. The order is cached per visit, so that correcting a label moves no tab."""
    project = app.project

    def rank() -> list[Category]:
        findings = FailureAnalysis(project[LABELS], project.conversations.rows, project[CATEGORIES].values())
        return [category for category, _ in findings.ranking]

    return app.get_cached("ranked categories", (app.list_revision, project[CATEGORIES].revision), rank)


def get_current_category(app: App) -> Category | None:
    return app.project[CATEGORIES].get(app.route.get_part(0)) or next(iter(get_ranked_categories(app)), None)


def build_section_href(validator: JudgeValidator, section: str, **query: str) -> str:
    return build_href("judges", validator.category.id, section, **query)


def get_labels_revision(app: App) -> object:
    project = app.project
    return (
        project.conversations.revision,
        project[LABELS].revision,
        project[CATEGORIES].revision,
        project[SPLITS].revision,
    )


def get_verdicts_revision(app: App) -> object:
    """Return the verdict table's revision, or None during a run, to avoid recounting after every write."""
    return None if app.get_state(_JudgesState).running_ids else app.project[VERDICTS].revision


def get_ground_truth(app: App, category: Category) -> GroundTruth:
    app.get_cached(
        "splits",
        versions.get_split_revisions(app.project),
        lambda: app.get_state(_JudgesState).splits.assign_splits(app.project),
    )
    return app.get_cached(
        f"truth {category.id}", get_labels_revision(app), lambda: build_ground_truth(app.project, category)
    )


def is_assigning_splits(app: App) -> bool:
    """Start assigning splits asynchronously if there are many labels, and return whether that is in progress.

    `get_ground_truth` would assign them synchronously and block the page.
    """
    project, state = app.project, app.get_state(_JudgesState)

    async def assign_splits() -> None:
        try:
            await state.splits.assign_splits_async(project)
        finally:
            state.is_assigning = False

    def start() -> None:
        if len(project[LABELS]) > MAX_SYNC_SPLIT_LABELS and state.splits.is_stale(project):
            state.is_assigning = True
            app.spawn_task(assign_splits())

    if not state.is_assigning:
        app.get_cached("paced splits", versions.get_split_revisions(project), start)
    return state.is_assigning


def get_validator(app: App, category: Category) -> JudgeValidator | None:
    """Return the validator for a view, or None until the first draft is ready. Unsaved drafts track the labels."""
    truth, project = get_ground_truth(app, category), app.project
    version = get_current_version(project, category.id) or _get_draft(app, category)
    return JudgeValidator(project, category, version, get_provider_settings(app), truth) if version else None


def _get_draft(app: App, category: Category) -> JudgeVersion | None:
    project, drafts = app.project, app.get_state(_JudgesState).drafts
    key = get_labels_revision(app), project.redaction
    if draft := app.get_cached_async(
        f"draft {category.id}", key, lambda: versions.draft_version(project, category, get_ground_truth(app, category))
    ):
        drafts[category.id] = draft
    return drafts.get(category.id)


def ensure_saved_version(app: App, category_id: str) -> JudgeVersion:
    """Return the displayed version of `category_id`, saving it first if it is an unsaved draft."""
    validator = get_validator(app, versions.get_category(app.project, category_id))
    if validator is None:
        raise InputError("The judge is still being drafted. Try again.")
    return versions.save_draft(app.project, validator.version)


def update_version(app: App, category_id: str, **changes: Any) -> None:
    versions.edit_version(app.project, ensure_saved_version(app, category_id), **changes)


async def prepare_validator(app: App, category_id: str) -> JudgeValidator:
    """Return the validator for a run or export, saving a draft if needed. Raises `InputError` if it is incomplete."""
    category = versions.get_category(app.project, category_id)
    return await versions.prepare_judge(
        PageRuntime(app), app.project, category, get_ground_truth(app, category), app.host.install_package
    )


def get_built_judge(app: App, validator: JudgeValidator) -> Judge | None:
    """Return the runnable judge for a view, or None while it is being built or has no prompt."""
    if validator.version.kind == "model" and not validator.version.prompt.strip():
        return None
    key = (
        validator.category.id,
        validator.get_input_hashes("dev"),
        validator.get_metrics("dev"),
        validator.get_metrics("test"),
    )
    return app.get_cached_async("built judge", key, validator.build_judge)


async def prepare_plan(app: App, planning: Awaitable[RunPlan]) -> RunPlan:
    with app.track_job("Preparing the requests", resume_hint=None):
        return await planning


async def confirm_judging(app: App, title: str, plan: RunPlan, note: str = "") -> ConfirmedRun | None:
    """Ask the user to confirm the calls of `plan`. Return None if they decline."""
    if (check := plan.judge.check) and check.kind == "python":
        from traceloupe.experiments.user_code import build_judge_program
        from traceloupe.ui.screens.experiments.code_consent import request_consent

        if not await request_consent(app, [build_judge_program(check.value)]):
            return None
    if number := plan.held_out_evaluation_number:
        note = f"This will be look number {number} at the held-out split."
    keyless = "A judge can also be a “Code check”, such as “a tool failed”, which needs no model."
    return await confirm_run(app, title, plan.calls, total=len(plan.conversation_ids), note=note, no_key_hint=keyless)


@contextmanager
def track_run(app: App, run: ConfirmedRun, category_id: str) -> Generator[None]:
    running_ids = app.get_state(_JudgesState).running_ids
    if category_id in running_ids:
        raise InputError("This judge is already running. Wait for it, or cancel it in the bar below.")
    running_ids.add(category_id)
    try:
        with run:
            yield
    finally:
        running_ids.discard(category_id)


def is_running(app: App, validator: JudgeValidator) -> bool:
    return validator.category.id in app.get_state(_JudgesState).running_ids
