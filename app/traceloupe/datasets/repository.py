"""Saved datasets and their history. A version stores only what changed."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from traceloupe.datasets.examples import Dataset, Example
from traceloupe.datasets.validation import ExampleValidator
from traceloupe.errors import InputError
from traceloupe.privacy.redactor import pseudonymize_id
from traceloupe.project.tables import Records, Table
from traceloupe.records import Record


class Version(Record):
    number: int
    created_at: datetime
    note: str = ""
    added: tuple[Example, ...] = ()
    updated: tuple[Example, ...] = ()
    deleted: tuple[str, ...] = ()
    size: int = 0
    """The number of examples in this version."""

    @property
    def summary(self) -> str:
        counts = {"added": self.added, "updated": self.updated, "deleted": self.deleted}
        return ", ".join(f"{len(items):,} {verb}" for verb, items in counts.items() if items) or "no examples changed"


DATASETS = Table("datasets", Dataset)
"""Keyed by name: the settings and the latest version number, without the examples."""
VERSIONS = Table("dataset_versions", Version)
"""Keyed by `name@number`."""

SETTING_FIELDS = frozenset({"type", "description", "input_schema", "reference_schema"})


@dataclass(frozen=True)
class DatasetRepository:
    datasets: Records[Dataset]
    versions: Records[Version]

    @classmethod
    def create_in_memory(cls) -> DatasetRepository:
        return cls(Records(DATASETS, lambda *_: None), Records(VERSIONS, lambda *_: None))

    def list_versions(self, name: str) -> list[Version]:
        """Return the versions of the dataset `name`, oldest first."""
        return [self.versions[f"{name}@{number}"] for number in range(1, self._get_settings(name).version + 1)]

    def count_examples(self, name: str) -> int:
        return self.versions[f"{name}@{self._get_settings(name).version}"].size

    def load(self, name: str, version: int | None = None) -> Dataset:
        """Return the dataset `name` with its examples at `version`, by default the latest."""
        history = self.list_versions(name)
        if version is not None and not 1 <= version <= len(history):
            raise InputError(f"“{name}” has no version {version}. Choose one from 1 to {len(history)}.")
        examples: dict[str, Example] = {}
        for entry in history[:version]:
            examples.update((example.id, example) for example in (*entry.added, *entry.updated))
            for example_id in entry.deleted:
                examples.pop(example_id, None)
        return self.datasets[name].replace(version=version or len(history), examples=tuple(examples.values()))

    def index_past_examples(self, name: str) -> dict[str, Example]:
        """Return the last state of every example that `name` ever held, deleted ones included.

        Empty for an unknown name.
        """
        history = self.list_versions(name) if name in self.datasets else []
        return {example.id: example for version in history for example in (*version.added, *version.updated)}

    def save(self, dataset: Dataset, now: datetime, note: str = "", delete: Iterable[str] = ()) -> Version | None:
        """Add the examples, and update those whose id is known. Only the ids in `delete` are removed.

        Settings that `dataset` leaves unset stay as they are. Returns None if no version was needed.
        """
        name = dataset.name.strip()
        if not name:
            raise InputError("A dataset needs a name. Give it one.")
        require_unique_ids(dataset.examples)
        previous = self.load(name) if name in self.datasets else Dataset(name=name)
        settings = previous.replace(
            examples=(), **{field: getattr(dataset, field) for field in dataset.model_fields_set & SETTING_FIELDS}
        )
        examples_by_id = {example.id: example for example in previous.examples}
        incoming = _exclude_redacted_copies(dataset.examples, previous.examples)
        added = tuple(example for example in incoming if example.id not in examples_by_id)
        updated = tuple(
            example
            for example in incoming
            if (old := examples_by_id.get(example.id)) and old is not example and old.fingerprint != example.fingerprint
        )
        examples_by_id.update((example.id, example) for example in (*added, *updated))
        deleted = tuple(dict.fromkeys(delete))
        for example_id in deleted:
            if examples_by_id.pop(example_id, None) is None:
                raise InputError(f"“{name}” has no example with the id “{example_id}”. Check the id.")

        rules_changed = settings.replace(description="") != previous.replace(description="", examples=())
        if rules_changed or added or updated:
            ExampleValidator(settings).require_valid(
                tuple(examples_by_id.values()) if rules_changed else (*added, *updated)
            )
        if previous.version and not (added or updated or deleted):
            self.datasets.put(name, settings)
            return None
        number = previous.version + 1
        version = Version(
            number=number,
            created_at=now,
            note=note,
            added=added,
            updated=updated,
            deleted=deleted,
            size=len(examples_by_id),
        )
        self.versions.put(f"{name}@{number}", version)
        self.datasets.put(name, settings.replace(version=number))
        return version

    def delete(self, name: str) -> None:
        """Remove a dataset and all its versions."""
        keys = [f"{name}@{version.number}" for version in self.list_versions(name)]
        self.datasets.delete(name)
        self.versions.delete(*keys)

    def _get_settings(self, name: str) -> Dataset:
        if name not in self.datasets:
            raise InputError(f"There is no dataset called “{name}”. Check the name, or save one first.")
        return self.datasets[name]


def _exclude_redacted_copies(incoming: Sequence[Example], saved: Sequence[Example]) -> Sequence[Example]:
    if not any(example.redacted for example in incoming):
        return incoming
    originals = {
        name for example in saved if not example.redacted for name in (example.id, pseudonymize_id(example.id))
    }
    return [example for example in incoming if not (example.redacted and example.id in originals)]


def require_unique_ids(examples: Iterable[Example]) -> None:
    for example_id, count in Counter(example.id for example in examples).items():
        if count > 1:
            raise InputError(f"{count} examples have the id “{example_id}”. Give each an id of its own.")
