"""Labels and categories as a JSON file, and merging such a file into a project."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from pydantic import field_validator, model_validator

from traceloupe.coding.disputes import recompute_disputes
from traceloupe.coding.spelling import normalize_name
from traceloupe.coding.taxonomy import CATEGORIES, Category
from traceloupe.formatting import build_slug
from traceloupe.judges.splits import SPLITS, Split, SplitAssignment, merge_splits
from traceloupe.project.project import Project
from traceloupe.records import Document, Record, read_document
from traceloupe.review.labels import LABELS, Label, SamplingMethod


class FeedbackEntry(Label):
    conversation_id: str
    split: Split | None = None
    """Exported with the label, or a conversation that a prompt was tuned on could enter the test split of another
    project.
    """

    @field_validator("comment", "reviewer", mode="before")
    @classmethod
    def _convert_null_to_empty(cls, text: Any) -> Any:
        return "" if text is None else text

    picked_by: SamplingMethod = "imported"
    """The page always exports it. A label from another source is not known to be a random one."""

    @field_validator("codes")
    @classmethod
    def _deduplicate_codes(cls, codes: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(codes))

    @field_validator("verdict", mode="before")
    @classmethod
    def _normalize_verdict(cls, verdict: Any) -> Any:
        return (verdict.strip().lower() or None) if isinstance(verdict, str) else verdict


class NamedCategory(Category):
    @model_validator(mode="before")
    @classmethod
    def _derive_missing_id(cls, value: Any) -> Any:
        return {"id": build_slug(str(value.get("name"))), **value} if isinstance(value, dict) else value


class Axial(Record):
    categories: tuple[NamedCategory, ...] = ()


class FeedbackFile(Document):
    format: str = "traceloupe.feedback"
    note: str = ""
    feedback: tuple[FeedbackEntry, ...]
    axial: Axial | None = None


@dataclass
class Feedback:
    labels: dict[str, Label] = field(default_factory=dict)
    categories: dict[str, Category] = field(default_factory=dict)
    splits: dict[str, SplitAssignment] = field(default_factory=dict)


def serialize_feedback(project: Project) -> str:
    splits = {key: assignment.split for key, assignment in project[SPLITS].items()}
    return FeedbackFile(
        note="Not redacted: this file exists to restore work, so its comments are whole.",
        feedback=tuple(
            FeedbackEntry(conversation_id=key, split=splits.get(key), **vars(label))
            for key, label in project[LABELS].items()
        ),
        axial=Axial(categories=tuple(NamedCategory(**vars(category)) for category in project[CATEGORIES].values())),
    ).to_json()


def read_feedback(content: bytes, name: str) -> Feedback:
    file = read_document(FeedbackFile, content, name)
    categories = file.axial.categories if file.axial else ()
    return Feedback(
        {entry.conversation_id: Label.model_validate(vars(entry)) for entry in file.feedback},
        {category.id: Category(**vars(category)) for category in categories},
        {
            entry.conversation_id: SplitAssignment(split=entry.split, digest=entry.digest)
            for entry in file.feedback
            if entry.split
        },
    )


def find_conflicts(project: Project, incoming: Feedback) -> Feedback:
    """Return the labels and categories of `incoming` that would overwrite different values in `project`."""
    labels, categories = project[LABELS], project[CATEGORIES]
    owners = {code: key for key, category in categories.items() for code in category.codes}
    return Feedback(
        {key: label for key, label in incoming.labels.items() if key in labels and _has_conflict(labels[key], label)},
        {
            key: category
            for key, category in incoming.categories.items()
            if categories.get(key, category) != category or any(owners.get(code, key) != key for code in category.codes)
        },
    )


def match_categories(project: Project, incoming: Feedback) -> Feedback:
    """Return `incoming` with the project's id for each category that has the same name under another id."""
    ids_by_name = {
        normalize_name(category.name): key
        for key, category in project[CATEGORIES].items()
        if key not in incoming.categories
    }
    ids = {
        key: ids_by_name.pop(normalize_name(category.name), key)
        for key, category in incoming.categories.items()
        if key not in project[CATEGORIES]
    }
    return Feedback(
        {
            key: label.replace(
                answers={ids.get(category_id, category_id): value for category_id, value in label.answers.items()}
            )
            if label.answers
            else label
            for key, label in incoming.labels.items()
        },
        {ids.get(key, key): category.replace(id=ids.get(key, key)) for key, category in incoming.categories.items()},
        incoming.splits,
    )


def deduplicate_codes(categories: Iterable[Category]) -> dict[str, Category]:
    """Return `categories` by id, with each code only in the first that lists it."""
    seen: set[str] = set()
    deduplicated = {}
    for category in categories:
        codes = tuple(code for code in dict.fromkeys(category.codes) if code not in seen)
        deduplicated[category.id] = category.replace(codes=codes)
        seen.update(codes)
    return deduplicated


def _has_conflict(existing: Label, incoming: Label) -> bool:
    content = _extract_content(existing)
    return any(content) and content != _extract_content(incoming)


def _extract_content(label: Label) -> tuple[object, ...]:
    first_failure = () if label.first_failure is None else (label.first_failure,)
    return label.verdict, label.comment, set(label.codes), label.fully_coded, label.pins, first_failure, label.answers


def apply_feedback(project: Project, incoming: Feedback, rejected: Feedback | None = None) -> None:
    """Apply `incoming` as one undo step. Labels and categories in `rejected` keep the project's values."""
    rejected, labels = rejected or Feedback(), project[LABELS]
    flagged = {key for key, label in labels.items() if label.picked_by == "judge"}
    merge_splits(project, incoming.splits)
    with project.record_change("Import feedback"):
        labels.write(
            {
                key: label.replace(picked_by="judge") if key in flagged else label
                for key, label in incoming.labels.items()
                if key not in rejected.labels
            }
        )
        categories = project[CATEGORIES]
        accepted = {key: category for key, category in incoming.categories.items() if key not in rejected.categories}
        retained = [category for key, category in categories.items() if key not in accepted]
        # A new category that lost a conflict over a code is still added, with its other codes.
        added = [category for key, category in rejected.categories.items() if key not in categories]
        categories.write(deduplicate_codes([*accepted.values(), *retained, *added]))
        recompute_disputes(project)
