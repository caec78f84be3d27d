"""Loads, creates, saves and exports datasets."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from os import fspath
from pathlib import Path
from typing import Any

import pydantic_core

from traceloupe.api.common import File, loaded_paths, log_notice, write_file
from traceloupe.datasets.examples import Dataset, Example
from traceloupe.datasets.export import EXPORT_FORMATS
from traceloupe.datasets.export import export_dataset as as_shape
from traceloupe.datasets.reader import read_dataset
from traceloupe.errors import InputError
from traceloupe.native.datasets import DatasetDirectory, find_dataset
from traceloupe.native.files import validate_outputs
from traceloupe.privacy.rules import RedactionRules
from traceloupe.services.datasets import execute_change, plan_import


def load_dataset(file_or_name: File) -> Dataset:
    """Load a JSON, JSON Lines or CSV file of examples, or else a saved dataset given as NAME or NAME@VERSION."""
    dataset = find_dataset(fspath(file_or_name), notify=log_notice)
    loaded_paths.add(Path(file_or_name).absolute())
    return dataset


def make_dataset(name: str, examples: Iterable[Any]) -> Dataset:
    """Create a dataset from rows such as `{"input": ..., "reference": ..., "metadata": {...}}`, plain inputs, or
    examples.
    """
    if isinstance(examples, str | Mapping) or hasattr(examples, "columns"):
        raise InputError(
            "`examples` must be a list with one item per example. For a data frame, use to_dict('records')."
        )
    rows = [
        example.model_dump(exclude_defaults=True) if isinstance(example, Example) else example for example in examples
    ]
    # A data frame represents an empty cell as NaN.
    content = pydantic_core.to_json(rows, inf_nan_mode="null", fallback=str)
    return read_dataset(content, "examples.json", log_notice).replace(name=name)


def save_dataset(dataset: Dataset, name: str | None = None) -> Dataset:
    """Save `dataset` where the command finds it by `name`, and return the latest version.

    Any change creates a version.
    """
    name = (name or dataset.name).strip()
    with DatasetDirectory().edit(name) as repository:
        change = plan_import(repository, dataset.replace(name=name))
        execute_change(repository, change, datetime.now(UTC))
    for notice in change.notices:
        log_notice(notice)
    return repository.load(name)


def export_dataset(dataset: Dataset, file: File, shape: str = "jsonl", *, rules: RedactionRules | None = None) -> None:
    """Write `dataset` to `file`, redacted unless `rules` are disabled.

    `shape` is "jsonl", "genkit", "phoenix" or "traceloupe".
    """
    if shape not in EXPORT_FORMATS:
        raise InputError(f"Unknown `shape` “{shape}”. Choose one of: {', '.join(EXPORT_FORMATS)}.")
    text = as_shape(dataset, shape, rules)
    is_json = Path(file).suffix.lower() in (".json", ".jsonl")
    is_lossless = is_json and Path(file).exists() and text == EXPORT_FORMATS[shape].write(dataset)
    validate_outputs([file], [DatasetDirectory().path, *(() if is_lossless else loaded_paths)])
    write_file(file, text)
