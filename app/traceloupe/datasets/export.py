"""Exports a dataset in Traceloupe's, Genkit's or Phoenix's format. Every format round-trips without loss."""

import base64
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from traceloupe.datasets.examples import Dataset, Example, Source
from traceloupe.datasets.reader import DatasetFile
from traceloupe.datasets.rows import PHOENIX_METADATA_KEY
from traceloupe.privacy.entity_hints import filter_relevant_hints
from traceloupe.privacy.redactor import Redactor
from traceloupe.privacy.rules import RedactionRules

_PRIVATE_FIELDS = ("input", "reference", "output", "error", "context", "metadata", "splits")


def redact_example(example: Example, rules: RedactionRules) -> Example:
    """Return a redacted copy, or `example` itself if it contains no PII."""
    if not rules.enabled:
        return example
    values = example.model_dump(mode="json", include=set(_PRIVATE_FIELDS))
    prompt = example.generated.prompt if example.generated else ""
    redactor = Redactor.from_values(rules, values, prompt, example.entity_hints)
    redacted_values = redactor.redact_value(values)
    copy = Example(**redacted_values, id=redactor.redact_id(example.id), redacted=example.redacted)
    if source := example.source:
        span_id = source.span_id and redactor.redact_id(source.span_id)
        copy = copy.replace(source=Source(conversation_id=redactor.redact_id(source.conversation_id), span_id=span_id))
    if example.generated:
        copy = copy.replace(generated=example.generated.replace(prompt=redactor.redact_text(prompt)))
    return example if copy == example else copy.replace(redacted=True)


def redact_dataset(dataset: Dataset, rules: RedactionRules) -> Dataset:
    examples = tuple(redact_example(example, rules) for example in dataset.examples)
    return redact_title(dataset, rules).replace(examples=examples)


def redact_title(dataset: Dataset, rules: RedactionRules) -> Dataset:
    """Redact the name and description, since a regression set is named after a category derived from notes."""
    texts = [dataset.name, dataset.description]
    redactor = Redactor.from_values(
        rules,
        texts,
        filter_relevant_hints(texts, (hint for example in dataset.examples for hint in example.entity_hints)),
    )
    return dataset.replace(
        name=redactor.redact_text(dataset.name), description=redactor.redact_text(dataset.description)
    )


def count_changed(copy: Dataset, original: Dataset) -> int:
    return sum(new is not old for new, old in zip(copy.examples, original.examples, strict=True))


def _to_row(example: Example) -> dict[str, Any]:
    row = example.model_dump(mode="json", exclude_defaults=True)
    return {"id": example.id, "input": row["input"], "metadata": {}} | row


def to_json_lines(dataset: Dataset) -> str:
    return "".join(
        json.dumps(_to_row(example), ensure_ascii=False).translate(_LINE_BREAK_ESCAPES) + "\n"
        for example in dataset.examples
    )


# Some readers, such as `str.splitlines`, treat these characters as line breaks.
_LINE_BREAK_ESCAPES = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def to_genkit(dataset: Dataset) -> str:
    """Return Genkit's format. Genkit ignores unknown keys, so Traceloupe's are kept."""
    rows = []
    for example in dataset.examples:
        row = _to_row(example)
        if not row["metadata"]:
            del row["metadata"]
        if example.source and example.source.conversation_id:
            row["traceIds"] = [example.source.conversation_id]
        rows.append({"testCaseId": row.pop("id"), **row})
    return _format_json(rows)


def to_phoenix(dataset: Dataset) -> str:
    """Return the body for `POST /v1/datasets/upload`. Of Phoenix's actions, only `append` updates without deleting."""
    inputs, outputs, metadata = [], [], []
    for example in dataset.examples:
        extra_fields = _to_row(example)
        value, reference, user_metadata = (
            extra_fields.pop("input"),
            extra_fields.pop("reference", {}),
            extra_fields.pop("metadata"),
        )
        fields = {"input": value, "reference": reference}
        wrapped = [field for field, field_value in fields.items() if not isinstance(field_value, dict)]
        if example.reference == {}:  # which to Phoenix means that there is none
            wrapped.append("reference")
        if wrapped:
            extra_fields["wrapped"] = wrapped
        inputs.append({"input": value} if "input" in wrapped else value)
        outputs.append({"reference": reference} if "reference" in wrapped else reference)
        extra_fields = {key: field_value for key, field_value in extra_fields.items() if key not in ("id", "splits")}
        if _to_phoenix_id(example.id) != example.id:
            extra_fields["id"] = example.id
        metadata.append(user_metadata | ({PHOENIX_METADATA_KEY: extra_fields} if extra_fields else {}))
    body: dict[str, Any] = {"action": "append", "name": dataset.name, "description": dataset.description}
    body |= {"inputs": inputs, "outputs": outputs, "metadata": metadata}
    body["example_ids"] = [_to_phoenix_id(example.id) for example in dataset.examples]
    if any(example.splits for example in dataset.examples):
        body["splits"] = [list(example.splits) or None for example in dataset.examples]
    if any(span_ids := [example.source.span_id if example.source else None for example in dataset.examples]):
        body["span_ids"] = span_ids
    return _format_json(body)


def _to_phoenix_id(example_id: str) -> str:
    """Phoenix rejects an upload that holds one of its own node ids, unless the target dataset has that example."""
    try:
        node = re.fullmatch(rb"DatasetExample:(\d+)", base64.b64decode(example_id))
    except ValueError:
        return example_id
    return f"phoenix-example-{node[1].decode()}" if node else example_id


def to_traceloupe(dataset: Dataset) -> str:
    return DatasetFile(dataset=dataset).to_json()


def _format_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2) + "\n"


@dataclass(frozen=True)
class ExportFormat:
    title: str
    suffix: str
    write: Callable[[Dataset], str]


EXPORT_FORMATS = {
    "jsonl": ExportFormat("JSON Lines", ".jsonl", to_json_lines),
    "traceloupe": ExportFormat("Traceloupe, with type and schemas", ".dataset.json", to_traceloupe),
    "genkit": ExportFormat("Genkit", ".genkit.json", to_genkit),
    "phoenix": ExportFormat("Phoenix upload", ".phoenix.json", to_phoenix),
}


def export_dataset(dataset: Dataset, format_name: str = "jsonl", rules: RedactionRules | None = None) -> str:
    """Serialize `dataset`, redacted unless `rules` are disabled."""
    return EXPORT_FORMATS[format_name].write(redact_dataset(dataset, rules or RedactionRules()))
