"""The base of every model that is saved, imported or exported."""

from typing import Any, ClassVar, Self

import pydantic_core
from pydantic import BaseModel, ConfigDict, ValidationError

from traceloupe.errors import InputError, NewerVersionError
from traceloupe.parsing.text import decode_text


class Record(BaseModel):
    """An immutable model, which undo history and caches can safely reference."""

    # Building every schema at import would cost the page most of its start-up budget.
    model_config = ConfigDict(frozen=True, defer_build=True)

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Document(Record):
    """The root model of a file. Subclasses give `format` a default such as "traceloupe.feedback"."""

    MAX_VERSION: ClassVar[int] = 1
    """For a format that is written at a version above its default only when its content requires that."""

    format: str
    version: int = 1

    def to_json(self) -> str:
        return self.model_dump_json(indent=2) + "\n"


def read_document[D: Document](model: type[D], content: bytes, name: str) -> D:
    """Validate the file called `name`, refusing other kinds of file and newer versions with a clear message."""
    try:
        value = pydantic_core.from_json(decode_text(content, name))
    except ValueError as error:
        raise InputError(f"{name} is not valid JSON ({error}). Export it again.") from error
    expected, default_version = (model.model_fields[field].default for field in ("format", "version"))
    if isinstance(value, dict):
        if value.get("format", expected) != expected:
            raise InputError(f"{name} is a “{value['format']}” file, not “{expected}”. Choose another file.")
        if isinstance(version := value.get("version"), int) and version > max(default_version, model.MAX_VERSION):
            raise NewerVersionError(name, version)
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise InputError(
            f"{name} is not a valid “{expected}” file: {format_validation_error(error)}. "
            "Correct it, or export it again."
        ) from error


def format_validation_error(error: ValidationError) -> str:
    """Format the first three errors. Input values are omitted, because they may be private."""
    problems = [
        f"{'.'.join(map(str, problem['loc'])) or 'top level'}: {problem['msg']}" for problem in error.errors()[:3]
    ]
    omitted_count = error.error_count() - len(problems)
    return "; ".join(problems) + (f"; and {omitted_count} more" if omitted_count else "")
