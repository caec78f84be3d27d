import pytest

from traceloupe.parsing.json_schema import InvalidSchemaError, SchemaValidator, UnresolvedReferenceError


def test_an_error_starts_with_the_path_of_its_value():
    validator = SchemaValidator({"properties": {"ids": {"items": {"type": "integer"}}}})
    assert [error.partition(":")[0] for error in validator.iter_errors({"ids": [1, "x"]})] == ["ids.1"]


@pytest.mark.parametrize("schema", [[], {"$schema": 7}, {"type": "text"}])
def test_an_invalid_schema_is_refused(schema):
    with pytest.raises(InvalidSchemaError):
        SchemaValidator(schema)


def test_a_reference_to_a_file_is_not_read(tmp_path):
    (tmp_path / "schema.json").write_text("{}")
    with pytest.raises(UnresolvedReferenceError):
        SchemaValidator({"$ref": (tmp_path / "schema.json").as_uri()}).is_valid(1)
