"""Conflict policy for examples: how an import or an edit combines with what a dataset already holds."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from traceloupe.datasets.examples import Example, compute_content_id

_NUMBERED_ID = re.compile(r"\D*(\d{1,9})")


def rename_colliding_ids(incoming: Sequence[Example], saved: Mapping[str, Example]) -> list[Example]:
    """Give new ids to a file whose ids are row numbers that name other inputs in `saved`.

    A file in which at least half of the known ids keep their input is a revision, and its ids stay. A new id depends
    only on the old id and the input, so importing the same file again adds nothing.
    """
    originals = [example for example in incoming if not example.redacted]
    existing = [example for example in originals if example.id in saved]
    unchanged = {
        example.id
        for example in existing
        if compute_content_id(example.input) == compute_content_id(saved[example.id].input)
    }
    is_other_file = len(unchanged) * 2 < len(existing) and _has_row_number_ids(incoming)
    renamed = []
    for example in incoming:
        new_id = f"{example.id}-{compute_content_id(example.input)[:6]}"
        can_rename = not example.redacted and example.id not in unchanged
        renamed.append(example.replace(id=new_id) if can_rename and (is_other_file or new_id in saved) else example)
    return renamed


def _has_row_number_ids(examples: Sequence[Example]) -> bool:
    """Return whether the ids count from 0 or 1, such as "1", "2" or "q1", "q2". Rows without an id are ignored."""
    ids = (example.id for example in examples if not example.id.startswith(compute_content_id(example.input)))
    matches = [_NUMBERED_ID.fullmatch(example_id) for example_id in ids]
    return all(matches) and any(int(match[1]) <= 1 for match in matches if match)


def fill_missing_fields(incoming: Sequence[Example], saved: Mapping[str, Example]) -> list[Example]:
    """Take from `saved` each field and metadata key that no incoming example sets. An empty cell clears its value."""
    missing_fields = set(Example.model_fields) - {"metadata", "redacted"}
    missing_fields -= {field for example in incoming for field in example.model_fields_set}
    metadata_keys = {key for example in incoming for key in example.metadata}
    filled = []
    for example in incoming:
        if previous := saved.get(example.id):
            metadata = {key: value for key, value in previous.metadata.items() if key not in metadata_keys}
            values = {field: getattr(previous, field) for field in missing_fields}
            filled.append(example.replace(**values, metadata=metadata | example.metadata))
        else:
            filled.append(example)
    return filled


def merge_edit(base: Example, edited: Example, latest: Example) -> Example:
    """Apply to `latest` only the fields and metadata keys in which `edited` differs from `base`."""
    fields = find_changes(dict(base), dict(edited))
    removed_keys = base.metadata.keys() - edited.metadata.keys()
    metadata = {key: value for key, value in latest.metadata.items() if key not in removed_keys}
    return latest.replace(**fields | {"metadata": metadata | find_changes(base.metadata, edited.metadata)})


def find_changes(base: Mapping[str, Any], edited: Mapping[str, Any]) -> dict[str, Any]:
    # `==` treats True as 1, so the representations are compared.
    return {key: value for key, value in edited.items() if key not in base or repr(base[key]) != repr(value)}
