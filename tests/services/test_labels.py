from tests.coding.projects import build_project, make_failure
from tests.support.judging import NOW
from traceloupe.review.editing import EditMetadata
from traceloupe.review.labels import LABELS
from traceloupe.review.queue import SELECTIONS
from traceloupe.services.labels import MAX_SELECTIONS, BulkEdit, save_selection, update_labels

METADATA = EditMetadata("Reviewer", NOW, "queue")


def test_replacing_the_only_code_keeps_fully_coded():
    project = build_project({"a": make_failure("curt", fully_coded=True)})
    update_labels(project, ["a"], BulkEdit(code_to_add="rude", code_to_remove="Curt"), METADATA)
    assert (project[LABELS]["a"].codes, project[LABELS]["a"].fully_coded) == (("rude",), True)


def test_a_bulk_edit_is_one_step_of_undo():
    labels = {"a": make_failure("curt"), "b": make_failure()}
    project = build_project(labels)
    assert update_labels(project, labels, BulkEdit("pass"), METADATA) == 2
    project.undo()
    assert dict(project[LABELS]) == labels


def test_the_oldest_selections_are_deleted():
    project = build_project({})
    keys = [save_selection(project, str(index), ["a"], "filter") for index in range(2 * MAX_SELECTIONS)]
    assert list(project[SELECTIONS]) == keys[-MAX_SELECTIONS - 1 :]
