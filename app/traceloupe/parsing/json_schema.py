"""The product's one JSON Schema validator. It never fetches the target of a `$ref`."""

from collections.abc import Iterator
from typing import Any

from traceloupe.errors import InputError


class InvalidSchemaError(InputError):
    """The schema itself is not a JSON Schema. The message is a clause that names the cause."""


class UnresolvedReferenceError(InputError):
    def __init__(self, reference: str) -> None:
        super().__init__(
            f"The schema refers to {reference}, which it does not hold. Nothing is fetched: put it under $defs."
        )


class SchemaValidator:
    """Uses the dialect that `$schema` names, by default draft 2020-12. In the page, install "jsonschema" first."""

    def __init__(self, schema: Any) -> None:
        # Imported here, since most projects have no schema and the library is slow to import.
        from jsonschema import Draft202012Validator, SchemaError
        from jsonschema.validators import validator_for
        from referencing import Registry

        if not isinstance(schema, dict):
            raise InvalidSchemaError('write an object, such as {"type": "object"}')
        if not isinstance(schema.get("$schema", ""), str):
            raise InvalidSchemaError("“$schema” must be text")
        dialect = validator_for(schema, Draft202012Validator)
        try:
            dialect.check_schema(schema)
        except SchemaError as error:
            raise InvalidSchemaError(error.message) from error
        # The default registry would fetch any URL that a `$ref` names.
        self._validator = dialect(schema, registry=Registry())

    def iter_errors(self, value: Any) -> Iterator[str]:
        """Yield a message for each violation in `value`, prefixed with its path.

        Raises `RecursionError` for a circular `$ref`.
        """
        from referencing.exceptions import Unresolvable

        try:
            for error in self._validator.iter_errors(value):
                path = ".".join(map(str, error.absolute_path))
                yield f"{path}: {error.message}" if path else error.message
        except Unresolvable as error:
            raise UnresolvedReferenceError(error.ref) from error

    def is_valid(self, value: Any) -> bool:
        return next(self.iter_errors(value), None) is None
