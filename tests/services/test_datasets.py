"""Importing into and editing a saved dataset, and the files that an export must not replace."""

import json
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
from click.testing import CliRunner

import traceloupe
from traceloupe.cli.main import main
from traceloupe.datasets.examples import Dataset, Example
from traceloupe.datasets.reader import read_dataset, read_dataset_job
from traceloupe.datasets.repository import DatasetRepository
from traceloupe.native.files import OutputError
from traceloupe.services.datasets import execute_change, plan_example_edit, plan_import, plan_settings_edit

NOW = datetime(2026, 1, 1, tzinfo=UTC)
PRIVATE_CSV = "id,input\n1,Write to ada@example.com\n"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TRACELOUPE_DATASETS", raising=False)


def import_files(*texts):
    repository = DatasetRepository.create_in_memory()
    for text in texts:
        execute_change(repository, plan_import(repository, read_dataset(text.encode(), "d.csv")), NOW)
    return repository


def list_pairs(repository):
    return [(example.input, example.reference) for example in repository.load("d").examples]


def test_import_keeps_fields_that_the_file_has_no_column_for():
    repository = import_files(
        "id,input,reference,split,tier\na,Hi,Hello,test,gold\n", "id,input,topic\na,Hi!,greeting\n"
    )
    metadata = {"tier": "gold", "topic": "greeting"}
    expected = Example(id="a", input="Hi!", reference="Hello", splits=("test",), metadata=metadata)
    assert repository.load("d").examples == (expected,)


def test_import_through_the_worker_keeps_fields_that_the_file_has_no_column_for():
    repository = import_files("id,input,reference\na,Hi,Hello\n")
    Path("d.csv").write_text("id,input\na,Hi!\n")
    with Path("d.csv").open("rb") as stream:
        *_, message = read_dataset_job(b"", [("d.csv", stream)])
    execute_change(repository, plan_import(repository, Dataset.model_validate_json(message)), NOW)
    assert list_pairs(repository) == [("Hi!", "Hello")]


def test_empty_cell_in_a_used_column_clears_the_value():
    repository = import_files("id,input,reference\na,A,1\nb,B,2\n", "id,input,reference\na,A,\nb,B,3\n")
    assert list_pairs(repository) == [("A", None), ("B", "3")]


@pytest.mark.parametrize("prefix", ["", "case-"])
def test_two_files_that_count_from_one_are_both_kept_once(prefix):
    first, second = ("id,input\n" + "".join(f"{prefix}{n},{x}\n" for n, x in enumerate(s, 1)) for s in ("AB", "CDEFG"))
    repository = import_files(first, second, second, first)
    assert [value for value, _ in list_pairs(repository)] == list("ABCDEFG")
    assert repository.load("d").version == 2


def test_revised_file_that_counts_from_one_updates_its_examples():
    repository = import_files("id,input\n1,A\n2,Bb\n3,C\n", "id,input\n1,A\n2,B\n3,C\n", "id,input\n3,C!\n")
    assert [value for value, _ in list_pairs(repository)] == ["A", "B", "C!"]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.txt", "Hi, where is it?\nThanks, bye\n", ["Hi, where is it?", "Thanks, bye"]),
        ("a.csv", 'Where is it?\r\n"Say ""hi"",\r\nplease"\r\n', ["Where is it?", 'Say "hi",\nplease']),
        ("a.csv", "Only one line", ["Only one line"]),
        ("a.csv", "Questions\nHi, you\nBye, you\n", ["Hi, you", "Bye, you"]),
        ("a.csv", "March export\n\nInput\nHi\n", ["Hi"]),
    ],
)
def test_list_keeps_every_line_but_its_header(name, text, expected):
    assert [example.input for example in read_dataset(text.encode(), name).examples] == expected


def test_row_with_an_empty_input_is_skipped_with_a_notice():
    notices = []
    dataset = read_dataset(b"input,reference\nA,1\n,2\nC,\n", "d.csv", notices.append)
    assert ([example.input for example in dataset.examples], len(notices)) == (["A", "C"], 1)


def test_edit_keeps_a_concurrent_edit_of_another_field():
    repository = import_files("id,input,reference,tier,topic\na,Hi,Hello,gold,x\n")
    [base] = repository.load("d").examples
    first = base.replace(reference="Hey", metadata={"tier": "free", "topic": "x"})
    for edited in (first, base.replace(input="Hi!", metadata={"tier": "gold"})):
        execute_change(repository, plan_example_edit(repository, "d", base, edited), NOW)
    assert repository.load("d").examples == (Example(id="a", input="Hi!", reference="Hey", metadata={"tier": "free"}),)


def test_settings_edit_keeps_a_concurrent_edit_of_another_setting():
    repository = import_files("input\nHi\n")
    base = repository.datasets["d"]
    for settings in ({"description": "Mine", "type": "flow"}, {"description": "", "type": "model"}):
        execute_change(repository, plan_settings_edit(base, settings), NOW)
    assert (repository.datasets["d"].description, repository.datasets["d"].type) == ("Mine", "model")


def test_parallel_saves_keep_every_example():
    script = (
        "import sys, traceloupe\n"
        "for index in range(15): traceloupe.save_dataset(traceloupe.make_dataset('d', [f'{sys.argv[1]} {index}']))"
    )
    processes = [subprocess.Popen([sys.executable, "-c", script, name]) for name in "abc"]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert len(traceloupe.load_dataset("d").examples) == 45


@pytest.mark.parametrize(
    ("source", "output"), [("c.csv", "c.csv"), ("c.csv", "terms.json"), ("c", ".traceloupe/datasets/c.json")]
)
def test_export_command_does_not_replace_an_input(source, output):
    Path("c.csv").write_text(PRIVATE_CSV)
    Path("terms.json").write_text(json.dumps({}))
    traceloupe.save_dataset(traceloupe.load_dataset("c.csv"))
    expected = Path(output).read_bytes()
    result = CliRunner().invoke(main, ["dataset", "export", source, "--terms", "terms.json", "-o", output])
    assert (result.exit_code, Path(output).read_bytes()) == (2, expected)


def test_export_function_does_not_replace_a_loaded_file_with_redacted_text():
    Path("c.csv").write_text(PRIVATE_CSV)
    with pytest.raises(OutputError):
        traceloupe.export_dataset(traceloupe.load_dataset("c.csv"), "c.csv")
    assert Path("c.csv").read_text() == PRIVATE_CSV
