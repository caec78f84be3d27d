"""The judge file format, with export and import."""

from collections.abc import Iterable
from typing import ClassVar, Literal

from pydantic import Field, field_serializer

from traceloupe.coding.disputes import recompute_disputes
from traceloupe.coding.taxonomy import CATEGORIES, Category
from traceloupe.judges.judge import Judge
from traceloupe.judges.splits import SplitAssignment, assign_splits, merge_splits
from traceloupe.judges.validation import (
    HELD_OUT_EVALUATIONS,
    HeldOutEvaluation,
    JudgeValidator,
    count_held_out_evaluations,
)
from traceloupe.judges.versions import JudgeVersion, add_version, freeze_version, get_current_version
from traceloupe.privacy.redactor import Redactor, pseudonymize_id
from traceloupe.project.project import Project
from traceloupe.records import Document, read_document


class JudgeFile(Document):
    """Self-contained judges, each with its prompt or check, model, redaction rules and validation."""

    MAX_VERSION: ClassVar[int] = 2

    format: Literal["traceloupe.judges"] = "traceloupe.judges"
    judges: tuple[Judge, ...] = Field(min_length=1)

    @field_serializer("version")
    def _serialize_version(self, _: int) -> int:
        return max(judge.format_version for judge in self.judges)


def read_judges(content: bytes, name: str) -> tuple[Judge, ...]:
    return read_document(JudgeFile, content, name).judges


async def export_judges(validators: Iterable[JudgeValidator]) -> JudgeFile:
    judges = []
    for validator in validators:
        judges.append(await validator.build_judge())
        freeze_version(validator.project, validator.version)
    return JudgeFile(judges=tuple(judges))


def find_private_checks(project: Project, judges: Iterable[Judge]) -> list[Judge]:
    """Return the judges whose check contains PII. A redacted check cannot match, so confirm before exporting them."""
    checks = ((judge, judge.check.value) for judge in judges if judge.check)
    return [
        judge for judge, value in checks if Redactor.from_values(project.redaction, value).redact_text(value) != value
    ]


def import_judges(project: Project, judges: Iterable[Judge]) -> list[JudgeVersion]:
    """Add each judge as the next version of its category, creating the category if needed. Nothing is overwritten."""
    versions = []
    for judge in judges:
        category = resolve_category(project, judge.category)
        current = get_current_version(project, category.id)
        version = JudgeVersion(
            category_id=category.id,
            kind="check" if judge.check else "model",
            prompt=judge.prompt,
            model=judge.model,
            provider=judge.provider,
            references=judge.references,
            imported=judge,
            origin="imported",
            parent=current.number if current else None,
            sealed=True,
        )
        if current and current.origin == "imported" and current.imported == judge:
            versions.append(current)
        else:
            versions.append(add_version(project, version.replace(check=judge.check or version.check)))
        # Record only the missing evaluations: the judge may have been exported from this project.
        missing_numbers = range(count_held_out_evaluations(project, category.id), judge.test_looks)
        evaluation = HeldOutEvaluation(category_id=category.id, version=versions[-1].number)
        project[HELD_OUT_EVALUATIONS].write(
            {f"{category.id}/imported/{number}": evaluation for number in missing_numbers}
        )
        # The prompt contains the labels of its examples, so their duplicates must be in the train split.
        example_assignments = {
            f"example:{example.digest}": SplitAssignment(split="train", digest=example.digest)
            for example in judge.examples
            if example.digest
        }
        merge_splits(project, example_assignments)
    assign_splits(project)
    return versions


def resolve_category(project: Project, imported: Category) -> Category:
    """Return the project's category that corresponds to `imported`, adding one if there is none."""
    categories = project[CATEGORIES]
    for category in categories.values():
        if (
            category.name.strip().casefold() == imported.name.strip().casefold()
            or pseudonymize_id(category.id) == imported.id
        ):
            return category
    existing = categories.get(imported.id)
    if existing and set(existing.codes) & set(imported.codes):
        return existing  # It has only been renamed.
    key = imported.id
    while key in categories:
        key += "+"
    assigned_codes = {code for category in categories.values() for code in category.codes}
    category = imported.replace(id=key, codes=tuple(code for code in imported.codes if code not in assigned_codes))
    categories.put(key, category)
    recompute_disputes(project)
    return category
