import os
import stat
from pathlib import Path

import pytest

from traceloupe.native.checkpoints import Checkpoint
from traceloupe.native.files import OutputError, validate_outputs, write_file


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def input_file(tmp_path):
    path = tmp_path / "traces" / "week.json"
    write_file(path, "[]")
    return path


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_write_keeps_the_mode_of_an_existing_file(input_file, mode):
    input_file.chmod(mode)
    write_file(input_file, "new")
    assert (input_file.read_text(), get_mode(input_file)) == ("new", mode)


def test_failed_write_keeps_the_file_and_leaves_no_temporary_file(input_file, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OutputError):
        write_file(input_file, "new")
    assert [(path.name, path.read_text()) for path in input_file.parent.iterdir()] == [("week.json", "[]")]


def test_private_directory_is_owner_only_and_ignored_by_git(tmp_path):
    path = tmp_path / ".traceloupe" / "batches" / "a.json"
    write_file(path, "{}")
    assert (get_mode(path), get_mode(tmp_path / ".traceloupe")) == (0o600, 0o700)
    assert (tmp_path / ".traceloupe" / ".gitignore").read_text() == "*\n"


@pytest.mark.parametrize("create_link", [Path.symlink_to, Path.hardlink_to])
@pytest.mark.parametrize("is_directory", [False, True])
def test_validation_rejects_a_link_to_an_input(tmp_path, input_file, create_link, is_directory):
    create_link(tmp_path / "link.json", input_file)
    with pytest.raises(OutputError):
        validate_outputs([tmp_path / "link.json"], [input_file.parent if is_directory else input_file])


def test_validation_rejects_one_path_for_two_outputs(tmp_path):
    with pytest.raises(OutputError):
        validate_outputs([tmp_path / "a.json", tmp_path / "b" / ".." / "a.json"])


@pytest.mark.parametrize("output", ["traces", "traces/week.json/results.json"])
def test_validation_rejects_an_unwritable_path(tmp_path, input_file, output):
    with pytest.raises(OutputError):
        validate_outputs([tmp_path / output])


def test_validation_accepts_a_new_file_without_creating_it(input_file):
    validate_outputs([input_file.with_name("new.json"), None, "-"], [input_file.parent, "dataset@2"])
    assert list(input_file.parent.iterdir()) == [input_file]


def test_checkpoint_skips_a_truncated_line(tmp_path):
    checkpoint = Checkpoint("job", tmp_path / "results.json")
    checkpoint.append("0", {"text": "é"})
    checkpoint.append("1", {"text": "lost"})
    checkpoint.path.write_bytes(checkpoint.path.read_bytes()[:-4])
    checkpoint.append("2", None)
    assert Checkpoint("job", tmp_path / "results.json").load() == {"0": {"text": "é"}, "2": None}


def test_checkpoint_of_another_job_is_not_loaded(tmp_path):
    Checkpoint("job", tmp_path / "results.json").append("0", 1)
    assert Checkpoint("other job", tmp_path / "results.json").load() == {}


def test_deleted_checkpoint_leaves_no_directory(tmp_path):
    checkpoint = Checkpoint("job", tmp_path / "results.json")
    checkpoint.append("0", 1)
    checkpoint.delete()
    assert list(tmp_path.iterdir()) == []


def test_validation_accepts_an_earlier_report_in_an_input_directory(tmp_path):
    report = tmp_path / "report.json"
    report.write_text('{"format": "traceloupe.monitor", "version": 1}')
    validate_outputs([report], [tmp_path])
    with pytest.raises(OutputError):
        validate_outputs([report], [report])


def test_validation_rejects_feedback_in_an_input_directory(tmp_path):
    feedback = tmp_path / "feedback.json"
    feedback.write_text('{"format": "traceloupe.feedback", "version": 1}')
    with pytest.raises(OutputError):
        validate_outputs([feedback], [tmp_path])
