"""Validates an example against its dataset's type and JSON Schemas, and names the invalid field."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import ConfigDict, Field, ValidationError

from traceloupe.datasets.examples import Dataset, Example
from traceloupe.errors import InputError
from traceloupe.parsing.json_schema import InvalidSchemaError, SchemaValidator, UnresolvedReferenceError
from traceloupe.records import Record, format_validation_error


@dataclass(frozen=True)
class FieldError:
    field: Literal["input", "reference"]
    message: str


class RequestMessage(Record):
    model_config = ConfigDict(extra="allow")

    role: Literal["system", "user", "assistant", "model", "tool"]
    content: str | list[dict[str, Any]] | None = None


class GenerateRequest(Record):
    """The long form of a model dataset's input, with Genkit's or OpenAI's messages."""

    model_config = ConfigDict(extra="allow")

    messages: list[RequestMessage] = Field(min_length=1)
    config: dict[str, Any] = Field(default_factory=dict)
    tools: list[dict[str, Any] | str] = Field(default_factory=list)


class ExampleValidator:
    """Validates examples. The constructor raises `InputError` if one of the dataset's schemas is invalid."""

    def __init__(self, dataset: Dataset) -> None:
        self._check_input = (
            _check_request if dataset.type == "model" else build_schema_check(dataset.input_schema, "input")
        )
        self._check_reference = build_schema_check(dataset.reference_schema, "reference")

    def list_errors(self, example: Example) -> list[FieldError]:
        errors = [FieldError("input", message) for message in self._check_input(example.input)]
        if example.reference is not None:
            errors += [FieldError("reference", message) for message in self._check_reference(example.reference)]
        return errors

    def require_valid(self, examples: list[Example] | tuple[Example, ...]) -> None:
        failures = [(example, errors[0]) for example in examples if (errors := self.list_errors(example))]
        if failures:
            example, error = failures[0]
            others = f" {len(failures) - 1:,} more have problems too." if len(failures) > 1 else ""
            raise InputError(
                f"The {error.field} of example “{example.id}” does not fit the dataset: {error.message}.{others} "
                "Correct the examples, or change the dataset's type or schema."
            )


def _check_request(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        try:
            GenerateRequest.model_validate(value)
        except ValidationError as error:
            yield format_validation_error(error)
    elif not isinstance(value, str):
        yield "a model takes text, or an object with “messages”"


def build_schema_check(schema: dict[str, Any] | None, field: str) -> Callable[[Any], Iterator[str]]:
    """Return a function that yields the `schema` violations of a value. `field` names the schema in errors."""
    if schema is None:
        return lambda value: iter(())
    try:
        validator = SchemaValidator(schema)
    except InvalidSchemaError as error:
        raise InputError(f"The {field} schema is not a valid JSON Schema: {error}. Correct it.") from error

    def check(value: Any) -> Iterator[str]:
        try:
            yield from validator.iter_errors(value)
        except (UnresolvedReferenceError, RecursionError) as error:
            raise InputError(
                f"The {field} schema has a “$ref” that is circular or points outside it. "
                "Copy what it refers to into “$defs”."
            ) from error

    return check
