"""Drafting, editing, importing and exporting the judges of a project."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from traceloupe.coding.taxonomy import CATEGORIES, Category
from traceloupe.errors import InputError
from traceloupe.judges.checks import Check
from traceloupe.judges.drafting import draft_judge
from traceloupe.judges.excerpts import MAX_EXAMPLE_CHARACTERS
from traceloupe.judges.files import JudgeFile, export_judges, find_private_checks, import_judges, read_judges
from traceloupe.judges.flagging import apply_category_answer
from traceloupe.judges.ground_truth import GroundTruth
from traceloupe.judges.judge import Judge
from traceloupe.judges.python_checks import TEMPLATE
from traceloupe.judges.splits import SPLITS, assign_splits, assign_splits_async
from traceloupe.judges.validation import JudgeValidator
from traceloupe.judges.versions import (
    VERSIONS,
    JudgeVersion,
    add_version,
    apply_version_changes,
    freeze_version,
    get_current_version,
    set_current_version,
)
from traceloupe.project.project import Project
from traceloupe.review.editing import EditMetadata, edit_labels
from traceloupe.review.labels import LABELS
from traceloupe.services.runtime import Runtime


@dataclass
class SplitAssigner:
    """Assigns splits only when a label needs one, since an assignment visits every conversation."""

    _assigned_state: object = None

    def is_stale(self, project: Project) -> bool:
        return self._assigned_state != _get_split_state(project)

    def assign_splits(self, project: Project) -> None:
        if self.is_stale(project):
            assign_splits(project)
            self._assigned_state = _get_split_state(project)

    async def assign_splits_async(self, project: Project) -> None:
        """Yield to the event loop while assigning. An edit made meanwhile leaves the assignment stale."""
        revisions = get_split_revisions(project)
        await assign_splits_async(project)
        await asyncio.sleep(0)
        self._assigned_state = _get_split_state(project) if get_split_revisions(project) == revisions else None


def get_split_revisions(project: Project) -> object:
    """Return the revisions of everything that a split assignment reads."""
    return project.conversations.revision, project[LABELS].revision, project[CATEGORIES].revision


def _get_split_state(project: Project) -> object:
    assigned_ids = project[SPLITS].keys()
    unassigned_ids = [key for key, label in project[LABELS].items() if label.verdict and key not in assigned_ids]
    return project.conversations.revision, unassigned_ids


def get_category(project: Project, category_id: str) -> Category:
    if category_id not in project[CATEGORIES]:
        raise InputError("This category no longer exists. Choose another tab.")
    return project[CATEGORIES][category_id]


async def draft_version(project: Project, category: Category, truth: GroundTruth) -> JudgeVersion:
    """Return an unsaved first version, written from the category and its train labels."""
    return await draft_judge(project, category, truth)


def save_draft(project: Project, version: JudgeVersion) -> JudgeVersion:
    """Return the category's current version. If it has none, `version` is saved as its first."""
    return get_current_version(project, version.category_id) or add_version(project, version)


async def prepare_judge(
    runtime: Runtime,
    project: Project,
    category: Category,
    truth: GroundTruth,
    install: Callable[[str], Awaitable[object]],
) -> JudgeValidator:
    """Return the current judge, ready to run or export, drafting it if needed. Raises if it is incomplete.

    `install` loads a library that the page does not import at start-up.
    """
    version = get_current_version(project, category.id) or save_draft(
        project, await draft_judge(project, category, truth)
    )
    if version.kind == "check" and version.check.kind == "json_schema":
        await install("jsonschema")
    try:
        version.verify()
    except InputError as error:
        raise InputError(f"{category.name}: {error}") from error
    return JudgeValidator(project, category, version, runtime.resolve_settings(), truth)


def edit_version(project: Project, version: JudgeVersion, **changes: Any) -> JudgeVersion:
    # Not an undo step: versions are the history, and a validated version must stay unchanged.
    return apply_version_changes(project, version, **changes)


def set_model(runtime: Runtime, project: Project, version: JudgeVersion, model: str) -> JudgeVersion:
    """Pin `model` to the provider in use. An empty `model` follows the provider settings."""
    provider = runtime.resolve_settings().provider if model else JudgeVersion.model_fields["provider"].default
    return apply_version_changes(project, version, model=model, provider=provider)


def add_example(project: Project, version: JudgeVersion, conversation_id: str) -> JudgeVersion:
    is_long = project.conversations.all_rows[conversation_id].characters > MAX_EXAMPLE_CHARACTERS
    example_ids, uses_excerpts = (*version.example_ids, conversation_id), version.uses_excerpts or is_long
    return apply_version_changes(project, version, example_ids=example_ids, uses_excerpts=uses_excerpts)


def set_reference_field(project: Project, version: JudgeVersion, path: str, is_chosen: bool) -> JudgeVersion:
    """Paths are kept sorted, so that the order in which they were chosen does not change the fingerprint."""
    paths = {*version.references.fields, path} if is_chosen else set(version.references.fields) - {path}
    return apply_version_changes(project, version, references=version.references.replace(fields=tuple(sorted(paths))))


def edit_check(project: Project, version: JudgeVersion, **changes: object) -> JudgeVersion:
    return apply_version_changes(project, version, check=Check.model_validate(version.check.model_dump() | changes))


def set_check_kind(project: Project, version: JudgeVersion, kind: str) -> JudgeVersion:
    """Keep the check's value and scope where they mean the same under `kind`."""
    check = version.check
    keeps_value = {check.kind, kind} in ({"contains", "regex"}, {"tool_called", "tool_failed"})
    scope = "all" if kind == "jmespath" else "reply" if check.kind == "jmespath" else check.scope
    if kind == "python":
        return edit_check(project, version, kind=kind, value=TEMPLATE, negate=False)
    return edit_check(project, version, kind=kind, value=check.value if keeps_value else "", scope=scope)


async def draft_next_version(project: Project, version: JudgeVersion) -> JudgeVersion | None:
    """Save a new draft as the next version. Return None if it would equal `version`."""
    drafted = await draft_judge(project, get_category(project, version.category_id))
    if (drafted.prompt, drafted.example_ids) == (version.prompt, version.example_ids):
        return None
    freeze_version(project, version)
    return add_version(
        project,
        drafted.replace(
            references=version.references,
            check=version.check,
            model=version.model,
            provider=version.provider,
            parent=version.number,
        ),
    )


def select_version(project: Project, version_key: str) -> None:
    set_current_version(project, project[VERSIONS][version_key])


def correct_label(
    runtime: Runtime, project: Project, category_id: str, conversation_id: str, present: bool, reviewer: str
) -> None:
    """Record, as one undo step, whether the category's failure is present in a conversation."""
    category, edit_metadata = get_category(project, category_id), EditMetadata(reviewer, runtime.now(), "judge")
    with project.record_change("Correct label", subject=conversation_id):
        edit_labels(
            project, [conversation_id], lambda label: apply_category_answer(label, category, present), edit_metadata
        )


@dataclass(frozen=True)
class JudgeExport:
    file: JudgeFile
    private_checks: Sequence[Judge]
    """Checks with text that redaction would hide. The file holds it unredacted, so ask before saving the file."""


async def create_export(project: Project, validators: Iterable[JudgeValidator]) -> JudgeExport:
    """Freeze each version and return the judges in their exported form."""
    file = await export_judges(validators)
    return JudgeExport(file, find_private_checks(project, file.judges))


def import_judge_files(project: Project, files: Iterable[tuple[bytes, str]]) -> list[JudgeVersion]:
    """Import `(content, name)` pairs. Nothing is written unless every file is valid."""
    judges = [judge for content, name in files for judge in read_judges(content, name)]
    return import_judges(project, judges) if judges else []
