"""Importing, editing and deleting datasets, for the page, the command and the Python API.

A `plan_` function returns a `DatasetChange` and writes nothing. Execute it with no await or lock release in between.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from traceloupe.datasets.examples import Dataset, Example
from traceloupe.datasets.merging import fill_missing_fields, find_changes, merge_edit, rename_colliding_ids
from traceloupe.datasets.repository import DATASETS, VERSIONS, DatasetRepository, Version
from traceloupe.formatting import format_count
from traceloupe.project.project import Project


@dataclass(frozen=True)
class DatasetChange:
    dataset: Dataset
    """The examples to add or update, and the settings to change."""
    note: str = ""
    deleted_ids: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    """Decisions that the user must be told about."""


def get_repository(project: Project) -> DatasetRepository:
    return DatasetRepository(project[DATASETS], project[VERSIONS])


def plan_import(repository: DatasetRepository, dataset: Dataset, note: str = "") -> DatasetChange:
    """Merge `dataset` into the saved one of the same name, keeping every value that `dataset` does not supply."""
    if dataset.version:  # A copy of a saved version has every field, and its ids are not row numbers.
        return DatasetChange(dataset, note)
    saved = _index_examples(repository, dataset.name.strip())
    examples = rename_colliding_ids(dataset.examples, saved) if saved else dataset.examples
    renamed = [new.id for new, old in zip(examples, dataset.examples, strict=True) if new.id != old.id]
    notices = []
    if added := [example_id for example_id in renamed if example_id not in saved]:
        notices.append(
            f"The ids are row numbers that “{dataset.name}” uses for other inputs, "
            f"so {format_count(len(added), 'example')} got a new id, such as “{added[0]}”."
        )
    merged = tuple(fill_missing_fields(examples, saved))
    return DatasetChange(dataset.replace(examples=merged), note, notices=tuple(notices))


def plan_addition(repository: DatasetRepository, name: str, examples: Iterable[Example], note: str) -> DatasetChange:
    """Add only the examples that `name` has never held, so that the user's edits and deletions stay."""
    past = repository.index_past_examples(name)
    return DatasetChange(
        Dataset(name=name, examples=tuple(example for example in examples if example.id not in past)), note
    )


def plan_example_edit(repository: DatasetRepository, name: str, base: Example | None, edited: Example) -> DatasetChange:
    """`base` is the example as it was when editing began, or None for a new one. Changes saved since then are kept."""
    if base and (latest := _index_examples(repository, name).get(base.id)):
        edited = merge_edit(base, edited, latest)
    return DatasetChange(Dataset(name=name, examples=(edited,)))


def plan_settings_edit(base: Dataset, settings: Mapping[str, Any]) -> DatasetChange:
    """Change only the settings that differ from `base`, the dataset as it was when editing began."""
    return DatasetChange(Dataset(name=base.name, **find_changes(dict(base), settings)))


def plan_split(repository: DatasetRepository, name: str, example_ids: Collection[str], split: str) -> DatasetChange:
    examples = (
        example
        for example in repository.load(name).examples
        if example.id in example_ids and split not in example.splits
    )
    updated = tuple(example.replace(splits=(*example.splits, split)) for example in examples)
    return DatasetChange(Dataset(name=name, examples=updated), f"Split “{split}”")


def plan_deletion(repository: DatasetRepository, name: str, example_ids: Iterable[str]) -> DatasetChange:
    repository.list_versions(name)  # Raises if there is no such dataset, which saving would create.
    return DatasetChange(Dataset(name=name), deleted_ids=tuple(example_ids))


def plan_restore(repository: DatasetRepository, name: str, version: int) -> DatasetChange:
    restored = repository.load(name, version)
    restored_ids = {example.id for example in restored.examples}
    later_ids = tuple(example.id for example in repository.load(name).examples if example.id not in restored_ids)
    return DatasetChange(restored, f"Restored version {version}", later_ids)


def execute_change(repository: DatasetRepository, change: DatasetChange, now: datetime) -> Version | None:
    """Return the new version, or None if no example changed."""
    return repository.save(change.dataset, now, change.note, change.deleted_ids)


def execute_project_change(project: Project, change: DatasetChange, now: datetime) -> Version | None:
    """`execute_change` as one undo step."""
    with project.record_change(f"Save “{change.dataset.name.strip()}”"):
        return execute_change(get_repository(project), change, now)


def delete_dataset(project: Project, name: str) -> None:
    from traceloupe.synthesis.tasks import CONFIGS  # Deferred, so that the Datasets screen opens without synthesis.

    with project.record_change(f"Delete “{name}”"):
        get_repository(project).delete(name)
        project[CONFIGS].delete(name)


def _index_examples(repository: DatasetRepository, name: str) -> dict[str, Example]:
    return {example.id: example for example in repository.load(name).examples} if name in repository.datasets else {}
