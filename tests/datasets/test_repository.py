from datetime import UTC, datetime

import pytest

from traceloupe.datasets.examples import Dataset, Example
from traceloupe.datasets.repository import VERSIONS, DatasetRepository
from traceloupe.datasets.validation import ExampleValidator, FieldError
from traceloupe.errors import InputError
from traceloupe.native.datasets import DatasetDirectory, find_dataset
from traceloupe.privacy.redactor import pseudonymize_id

NOW = datetime(2027, 1, 1, tzinfo=UTC)


def build_dataset(name="orders", settings=None, **inputs):
    examples = tuple(Example(id=key, input=value) for key, value in inputs.items())
    return Dataset(name=name, examples=examples, **settings or {})


def index_inputs(loaded):
    return {example.id: example.input for example in loaded.examples}


class SavingDirectory(DatasetDirectory):
    def save(self, dataset, *arguments, **options):
        with self.edit(dataset.name.strip()) as repository:
            return repository.save(dataset, *arguments, **options)


@pytest.fixture(params=["page", "directory"])
def repository(request, tmp_path):
    return DatasetRepository.create_in_memory() if request.param == "page" else SavingDirectory(tmp_path / "datasets")


def test_saving_again_updates_by_id_and_deletes_nothing(repository):
    repository.save(build_dataset(a=1, b=2), NOW)
    version = repository.save(build_dataset(b=3, c=4), NOW)
    assert (version.number, version.summary, version.size) == (2, "1 added, 1 updated", 3)
    assert index_inputs(repository.load("orders")) == {"a": 1, "b": 3, "c": 4}
    assert index_inputs(repository.load("orders", 1)) == {"a": 1, "b": 2}


def test_unchanged_content_creates_no_version(repository):
    repository.save(build_dataset(a={"x": 1, "y": 2}, b=2), NOW)
    assert repository.save(build_dataset(a={"y": 2, "x": 1}), NOW) is None
    assert repository.load("orders").version == 1


def test_changing_1_to_true_creates_a_version(repository):
    repository.save(build_dataset(a=1), NOW)
    repository.save(build_dataset(a=True), NOW)
    assert repository.load("orders").examples[0].input is True


def test_a_deleted_example_stays_in_earlier_versions(repository):
    repository.save(build_dataset(a=1, b=2), NOW)
    repository.save(build_dataset(), NOW, delete=["a"])
    assert index_inputs(repository.load("orders")) == {"b": 2}
    assert index_inputs(repository.load("orders", 1)) == {"a": 1, "b": 2}
    with pytest.raises(InputError, match="no example with the id “a”"):
        repository.save(build_dataset(), NOW, delete=["a"])


def test_schema_persists_and_rejects_an_invalid_save_atomically(repository):
    repository.save(build_dataset(settings={"input_schema": {"type": "string"}}, a="x"), NOW)
    with pytest.raises(InputError, match=r"input of example “c”.*not of type 'string'"):
        repository.save(build_dataset(b="fine", c=5), NOW)
    assert index_inputs(repository.load("orders")) == {"a": "x"}


def test_changed_type_is_validated_against_saved_examples(repository):
    repository.save(build_dataset(a=1), NOW)
    with pytest.raises(InputError, match="example “a”"):
        repository.save(build_dataset(settings={"type": "model"}), NOW)


def test_a_redacted_copy_never_replaces_its_original(repository):
    repository.save(build_dataset(**{"a": "ada@example.com", "bob@example.com": "hi"}), NOW)
    copies = tuple(
        Example(id=key, input="[EMAIL_1]", redacted=True) for key in ("a", pseudonymize_id("bob@example.com"))
    )
    assert repository.save(Dataset(name="orders", examples=copies), NOW) is None


def test_a_deleted_dataset_starts_again_at_version_one(repository):
    repository.save(build_dataset(a=1), NOW)
    repository.save(build_dataset(a=2), NOW)
    repository.delete("orders")
    assert repository.save(build_dataset(b=1), NOW).number == 1
    assert index_inputs(repository.load("orders")) == {"b": 1}


def test_versions_survive_storage_with_falsy_values():
    example = Example(id="a", input=None, reference=False, output=0, metadata={"x": ""})
    version = DatasetRepository.create_in_memory().save(Dataset(name="n", examples=(example,)), NOW)
    assert VERSIONS.decode(VERSIONS.encode({"k": version}))["k"].added[0].fingerprint == example.fingerprint


def test_field_errors_name_the_field_and_json_path():
    schemas = {"input_schema": {"properties": {"n": {"type": "integer"}}}, "reference_schema": {"enum": ["yes"]}}
    assert ExampleValidator(Dataset(name="n", **schemas)).list_errors(
        Example(id="a", input={"n": "1"}, reference="no")
    ) == [
        FieldError("input", "n: '1' is not of type 'integer'"),
        FieldError("reference", "'no' is not one of ['yes']"),
    ]


@pytest.mark.parametrize(
    ("value", "is_valid"),
    [
        ("Hello", True),
        ({"messages": [{"role": "user", "content": [{"text": "Hi"}]}], "config": {"temperature": 0}}, True),
        ({"messages": []}, False),
        ({"query": "Hi"}, False),
        (7, False),
    ],
)
def test_a_model_takes_text_or_a_generate_request(value, is_valid):
    assert (not ExampleValidator(Dataset(name="n", type="model")).list_errors(Example(id="a", input=value))) == is_valid


@pytest.mark.parametrize("schema", [{"type": "text"}, {"$ref": "other.json"}, {"$ref": "#"}, {"$schema": 1}])
def test_invalid_schema_raises_input_error(schema):
    with pytest.raises(InputError, match="input schema"):
        DatasetRepository.create_in_memory().save(build_dataset(settings={"input_schema": schema}, a=1), NOW)


def test_datasets_are_found_by_file_name_or_version(tmp_path):
    directory = SavingDirectory(tmp_path / "datasets")
    directory.save(build_dataset("../a/b 100%", a=1), NOW)
    directory.save(build_dataset("../a/b 100%", a=2), NOW)
    (tmp_path / "rows.json").write_text('[{"id": "f", "input": 3}]')
    assert directory.list_names() == ["../a/b 100%"]
    assert index_inputs(find_dataset("../a/b 100%", directory)) == {"a": 2}
    assert index_inputs(find_dataset("../a/b 100%@1", directory)) == {"a": 1}
    assert index_inputs(find_dataset(str(tmp_path / "rows.json"), directory)) == {"f": 3}
    with pytest.raises(InputError, match=r"neither a file nor a saved dataset.*a/b"):
        find_dataset("missing", directory)
