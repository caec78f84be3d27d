"""Numbered versions of a category's judge, one of which is current."""

from typing import Any, Literal

from pydantic import Field

from traceloupe.errors import InputError
from traceloupe.judges.checks import Check
from traceloupe.judges.inputs import References
from traceloupe.judges.judge import Judge
from traceloupe.llm.settings import ProviderName, ProviderSettings
from traceloupe.privacy.rules import Kind
from traceloupe.project.project import Project
from traceloupe.project.tables import Table
from traceloupe.records import Record


class JudgeVersion(Record):
    category_id: str
    number: int = 1
    kind: Literal["model", "check"] = "model"
    """Both the prompt and the check are kept, so that trying the other kind loses nothing."""
    prompt: str = ""
    example_ids: tuple[str, ...] = ()
    """Conversations of the train split. They are read and redacted when the judge is built."""
    uses_excerpts: bool = False
    """Whether long examples are shortened. Off by default, so that a stored version keeps its requests."""
    references: References = Field(default_factory=References)
    check: Check = Field(default_factory=lambda: Check(kind="contains"))
    model: str = ""
    """Empty for the model in Settings."""
    provider: ProviderName = "anthropic"
    """The provider of `model`. `model` is ignored while Settings names another provider."""
    kept_kinds: tuple[Kind, ...] = ()
    """Types of personal data that are not redacted for this judge."""
    imported: Judge | None = None
    """The imported judge that this version derives from. Its examples, instructions and validation still apply."""
    origin: Literal["drafted", "edited", "improved", "imported"] = "drafted"
    note: str = ""
    parent: int | None = None
    sealed: bool = False
    """It has been run or exported, so an edit makes a new version."""

    @property
    def key(self) -> str:
        return f"{self.category_id}/{self.number}"

    def verify(self) -> None:
        if self.kind == "check":
            self.check.verify()
        elif not self.prompt.strip():
            raise InputError("The judge's prompt is empty. Describe the failure, or draft a prompt from the category.")

    def apply_model(self, settings: ProviderSettings) -> ProviderSettings:
        """Return `settings` with this version's model, if it has one for that provider."""
        return settings.replace(model=self.model.strip()) if self.has_own_model(settings) else settings

    def has_own_model(self, settings: ProviderSettings) -> bool:
        return bool(self.model.strip()) and self.provider == settings.provider


class CurrentVersion(Record):
    number: int


VERSIONS = Table("judge_versions", JudgeVersion)
"""Keyed by `JudgeVersion.key`."""
CURRENT_VERSIONS = Table("judges", CurrentVersion)
"""By category id."""


def list_versions(project: Project, category_id: str) -> list[JudgeVersion]:
    """Return the versions of `category_id`, oldest first."""
    versions = (version for version in project[VERSIONS].values() if version.category_id == category_id)
    return sorted(versions, key=lambda version: version.number)


def get_current_version(project: Project, category_id: str) -> JudgeVersion | None:
    current = project[CURRENT_VERSIONS].get(category_id)
    return project[VERSIONS].get(f"{category_id}/{current.number}") if current else None


def add_version(project: Project, version: JudgeVersion, *, make_current: bool = True) -> JudgeVersion:
    """Save `version` under the next version number, and return it."""
    earlier = list_versions(project, version.category_id)
    version = version.replace(number=earlier[-1].number + 1 if earlier else 1)
    project[VERSIONS].put(version.key, version)
    if make_current:
        set_current_version(project, version)
    return version


def set_current_version(project: Project, version: JudgeVersion) -> None:
    project[CURRENT_VERSIONS].put(version.category_id, CurrentVersion(number=version.number))


def apply_version_changes(project: Project, version: JudgeVersion, **changes: Any) -> JudgeVersion:
    """Apply `changes` to a draft in place, or to a new version if `version` is frozen."""
    edited = version.replace(**changes)
    if edited == version:
        return version
    if version.sealed:
        return add_version(project, edited.replace(origin="edited", note="", parent=version.number, sealed=False))
    parent = project[VERSIONS].get(f"{version.category_id}/{version.parent}")
    if parent and parent.replace(**{name: getattr(edited, name) for name in _METADATA_FIELDS}) == edited:
        # The edit restores the parent, so delete the redundant draft.
        project[VERSIONS].delete(version.key)
        set_current_version(project, parent)
        return parent
    project[VERSIONS].put(edited.key, edited)
    return edited


_METADATA_FIELDS = ("number", "origin", "note", "parent", "sealed")


def freeze_version(project: Project, version: JudgeVersion) -> None:
    """Make `version` immutable. An edit saved since it was read becomes the next version."""
    stored = project[VERSIONS].get(version.key)
    sealed = version.replace(sealed=True)
    project[VERSIONS].put(sealed.key, sealed)
    if stored and stored.replace(sealed=True) != sealed:
        add_version(project, stored.replace(origin="edited", parent=version.number, sealed=False))
