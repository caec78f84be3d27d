import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.coding.projects import build_project, make_category, make_failure
from traceloupe.coding import editing
from traceloupe.coding.spelling import find_spelling_variants
from traceloupe.coding.taxonomy import CATEGORIES, get_category_label
from traceloupe.errors import InputError
from traceloupe.review.labels import LABELS, Pin


def get_codes_by_category(project):
    return {key: value.codes for key, value in project[CATEGORIES].items()}


def test_rename_updates_labels_pins_suggestions_and_categories_in_one_undo_step():
    labels = {
        "a": make_failure("old", "x", pins=(Pin(step=1, code="old"),)),
        "b": make_failure(suggested_codes=("old",)),
    }
    project = build_project(labels, [make_category("c", "old", "x")])
    editing.merge_codes(project, ["old"], "  new   name ")
    assert project[LABELS]["a"].codes == ("new name", "x")
    assert project[LABELS]["a"].pins == (Pin(step=1, code="new name"),)
    assert project[LABELS]["b"].suggested_codes == ("new name",)
    assert get_codes_by_category(project) == {"c": ("new name", "x")}
    project.undo()
    assert dict(project[LABELS]) == labels
    assert get_codes_by_category(project) == {"c": ("old", "x")}


def test_merged_code_keeps_its_category_or_inherits_one():
    project = build_project(
        {"a": make_failure("x", "y"), "b": make_failure("z")}, [make_category("c", "x"), make_category("d", "y")]
    )
    editing.merge_codes(project, ["x", "y"], "y")
    assert project[LABELS]["a"].codes == ("y",)
    assert get_codes_by_category(project) == {"c": (), "d": ("y",)}
    editing.merge_codes(project, ["z", "y"], "z")
    assert get_codes_by_category(project) == {"c": (), "d": ("z",)}


def test_split_recodes_only_selected_conversations():
    project = build_project({"a": make_failure("x"), "b": make_failure("x")}, [make_category("c", "x")])
    editing.split_code(project, "x", "y", ["b"])
    assert [label.codes for label in project[LABELS].values()] == [("x",), ("y",)]
    assert get_codes_by_category(project) == {"c": ("x", "y")}


def test_deleting_last_code_keeps_notes_and_makes_category_unknown():
    pins = (Pin(step=1, code="x"), Pin(step=2, code="x", note="keep me"))
    project = build_project({"a": make_failure("x", pins=pins, fully_coded=True)}, [make_category("c", "x")])
    editing.delete_codes(project, ["x"])
    assert project[LABELS]["a"].pins == (Pin(step=2, note="keep me"),)
    assert get_category_label(project[LABELS]["a"], project[CATEGORIES]["c"]) is None


def test_a_new_category_does_not_inherit_the_answers_of_a_deleted_one():
    project = build_project({"a": make_failure()})
    first = editing.add_category(project, "Tone")
    editing.set_category_answer(project, "a", first, True)
    editing.delete_category(project, first.id)
    assert get_category_label(project[LABELS]["a"], editing.add_category(project, "Tone")) is None


@pytest.mark.parametrize(
    ("answers", "merged"),
    [({"c": True}, True), ({"c": False, "d": True}, True), ({"c": False, "d": False}, False), ({"d": False}, None)],
)
def test_merged_categories_are_absent_only_where_both_were(answers, merged):
    project = build_project({"a": make_failure(answers=answers)}, [make_category("c", "x"), make_category("d", "y")])
    editing.merge_categories(project, "c", "d")
    assert get_codes_by_category(project) == {"d": ("y", "x")}
    assert get_category_label(project[LABELS]["a"], project[CATEGORIES]["d"]) is merged


def test_empty_and_duplicate_category_names_are_rejected():
    project = build_project({})
    editing.add_category(project, "Tool misuse")
    for name, message in ((" ", "Give the category a name"), ("tool-MISUSE", "already a category")):
        with pytest.raises(InputError, match=message):
            editing.add_category(project, name)


def test_renamed_category_keeps_its_id():
    project = build_project({})
    editing.add_category(project, "Tool misuse")
    editing.edit_category(project, "tool-misuse", "Tools", "")
    assert editing.add_category(project, "Tool misuse").id == "tool-misuse-2"


CODES = st.sampled_from("abcde")


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from(["merge", "delete", "assign"]), st.lists(CODES, min_size=1, unique=True), CODES))
)
def test_any_edits_leave_each_code_in_one_category_and_undo_completely(edits):
    labels = {
        "1": make_failure("a", "b"),
        "2": make_failure("c", pins=(Pin(step=0, code="c"),)),
        "3": make_failure("d", "a"),
    }
    project = build_project(labels, [make_category("x", "a", "b"), make_category("y", "c")])
    before = get_codes_by_category(project)
    for kind, codes, name in edits:
        if kind == "merge":
            editing.merge_codes(project, codes, name)
        elif kind == "delete":
            editing.delete_codes(project, codes)
        else:
            editing.assign_codes(project, codes, "y")
        categorized_codes = [code for codes in get_codes_by_category(project).values() for code in codes]
        assert len(categorized_codes) == len(set(categorized_codes))
        assert all(pin.code in label.codes for label in project[LABELS].values() for pin in label.pins)
    while project.undo():
        pass
    assert (dict(project[LABELS]), get_codes_by_category(project)) == (labels, before)


@pytest.mark.parametrize(
    "pair",
    [
        ("ignored tool error", "Ignored_Tool-Errors"),
        ("ignored constraint", "ignores constraints"),
        ("ignored constraint", "constraint ignored"),
        ("hallucinated figure", "halucinated figure"),
        ("hallucinated figure", "hallucination figure"),
        ("wrong format", "wrong fromat"),
        ("over-refusal", "overrefusal"),
        ("réponse vide", "reponse vide"),
    ],
)
def test_spelling_variants_are_grouped_most_frequent_first(pair):
    assert find_spelling_variants({pair[1]: 1, "other": 3, pair[0]: 5}) == [list(pair)]


@pytest.mark.parametrize(
    "pair",
    [
        ("wrong date", "wrong data"),
        ("safe advice", "unsafe advice"),
        ("http 404", "http 403"),
        ("👍", "👎"),
        ("幻覚", "誤答"),
    ],
)
def test_different_codes_are_not_offered_for_merging(pair):
    assert find_spelling_variants(dict.fromkeys(pair, 1)) == []
