"""Undo reverses the step that it names, or nothing."""

import asyncio

import pytest

from tests.support.host import open_project
from traceloupe.project.history import UndoConflictError
from traceloupe.project.tables import Table
from traceloupe.records import Record


class Note(Record):
    verdict: str = ""
    comment: str = ""


NOTES = Table("notes", Note)


@pytest.fixture
def project():
    project = asyncio.run(open_project())
    project[NOTES].put("a", Note())
    with project.record_change("Fail"):
        project[NOTES].put("a", Note(verdict="fail"))
    return project


def write_from_other_tab(project, note):
    project.restore(NOTES.name, NOTES.encode({"a": note}))


def test_undo_and_redo_keep_a_later_edit_of_another_field(project):
    write_from_other_tab(project, Note(verdict="fail", comment="theirs"))
    project.undo()
    assert project[NOTES]["a"] == Note(comment="theirs")
    project.redo()
    assert project[NOTES]["a"] == Note(verdict="fail", comment="theirs")


def test_undo_refuses_to_overwrite_a_later_edit_of_the_same_field(project):
    write_from_other_tab(project, Note(verdict="pass"))
    with pytest.raises(UndoConflictError):
        project.undo()
    assert project[NOTES]["a"].verdict == "pass"


def test_undo_refuses_to_restore_a_record_that_moved_to_another_key(project):
    project[NOTES].write({"a": None, "b": Note(verdict="fail")})
    with pytest.raises(UndoConflictError):
        project.undo()
    assert dict(project[NOTES]) == {"b": Note(verdict="fail")}


def test_conflicting_step_writes_nothing_and_does_not_block_earlier_steps(project):
    with project.record_change("Add two"):
        project[NOTES].write({"b": Note(), "c": Note()})
    project[NOTES].put("c", Note(comment="theirs"))
    with pytest.raises(UndoConflictError):
        project.undo()
    assert project.undo().description == "Fail"
    assert set(project[NOTES]) == {"a", "b", "c"}


def test_coalescing_starts_new_step_after_edit_from_other_tab(project):
    with project.record_change("Comment", coalesce=True):
        project[NOTES].put("a", Note(verdict="fail", comment="o"))
    write_from_other_tab(project, Note(verdict="pass", comment="o"))
    with project.record_change("Comment", coalesce=True):
        project[NOTES].put("a", Note(verdict="pass", comment="ok"))
    project.undo()
    assert project[NOTES]["a"] == Note(verdict="pass", comment="o")
