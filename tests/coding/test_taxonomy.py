import pytest

from tests.coding.projects import build_analysis, build_project, make_category, make_failure
from traceloupe.coding.taxonomy import get_category_label
from traceloupe.judges.flagging import apply_category_answer
from traceloupe.review.editing import build_remove_code_edit, build_verdict_edit

RUDE, SLOW = make_category("rude", "curt"), make_category("slow", "late")


@pytest.mark.parametrize("label", [make_failure("curt"), make_failure(answers={"rude": True})])
def test_a_failure_changed_to_pass_leaves_its_categories(label):
    failure_count = build_analysis(
        build_project({"a": build_verdict_edit("pass")(label), "b": label}, [RUDE])
    ).count_failures(RUDE)
    assert (failure_count.present, failure_count.unknown, failure_count.total) == (["b"], [], 2)


def test_a_pass_changed_back_to_fail_rejoins_its_categories():
    assert (
        get_category_label(build_verdict_edit("fail")(build_verdict_edit("pass")(make_failure("curt"))), RUDE) is True
    )


def test_confirming_one_category_of_a_pass_keeps_the_others_absent():
    label = apply_category_answer(build_verdict_edit("pass")(make_failure("late")), RUDE, True)
    assert (get_category_label(label, RUDE), get_category_label(label, SLOW), label.suggested_codes) == (
        True,
        False,
        ("late",),
    )


@pytest.mark.parametrize(
    "remove_code", [build_remove_code_edit("curt"), lambda label: apply_category_answer(label, RUDE, False)]
)
def test_only_removing_the_last_code_clears_fully_coded(remove_code):
    assert get_category_label(remove_code(make_failure("curt", fully_coded=True)), SLOW) is None
    assert remove_code(make_failure("curt", "late", fully_coded=True)).fully_coded
