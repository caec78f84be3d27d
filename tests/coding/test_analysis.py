import asyncio

import pytest

from tests.coding.projects import PASS, build_analysis, build_project, make_category, make_conversation, make_failure
from traceloupe.coding.saturation import compute_saturation
from traceloupe.coding.slices import compute_slices, find_groupable_fields
from traceloupe.coding.transitions import TransitionCache
from traceloupe.reports.analysis.figures import describe_matrix
from traceloupe.review.labels import LABELS, Label
from traceloupe.traces.conversation import Step


def test_failure_rate_includes_unknown_in_denominator_and_max_rate():
    labels = {
        "coded": make_failure("x"),
        "answered": make_failure(answers={"c": True}),
        "other": make_failure("y", fully_coded=True),
        "unknown": make_failure("y"),
        "suggested": make_failure(suggested_codes=("x",)),
        "disputed": make_failure("x", disputed=True),
        "ungraded": Label(codes=("x",)),
        **dict.fromkeys("1234", PASS),
    }
    analysis = build_analysis(build_project(labels, [make_category("none"), make_category("c", "x")]))
    first, failure_count = analysis.ranking[0]
    assert (first.id, failure_count.total, failure_count.present) == ("c", 10, ["coded", "answered"])
    assert failure_count.unknown == ["unknown", "suggested", "disputed"]
    assert (failure_count.estimate.value, failure_count.max_rate) == (0.2, 0.5)
    assert (failure_count.estimate.low, failure_count.estimate.high) == pytest.approx((0.0567, 0.5098), abs=1e-4)
    assert analysis.codes == {"x": ["coded", "disputed", "ungraded"], "y": ["other", "unknown"]}


def test_labels_without_trace_or_text_are_counted_separately():
    project = build_project(
        {"a": make_failure(), "empty": make_failure()}, conversations=[make_conversation("empty", steps=[])]
    )
    project[LABELS].put("elsewhere", make_failure())
    analysis = build_analysis(project)
    assert (list(analysis.reviewed), analysis.not_loaded_count, analysis.without_text_count) == (["a"], 1, 1)


def test_non_representative_sample_is_reported_and_can_be_excluded():
    project = build_project({"a": PASS.replace(picked_by="random"), "b": make_failure(picked_by="judge"), "c": Label()})
    mixed, representative = build_analysis(project), build_analysis(project, representative_only=True)
    assert mixed.sampling_description == "Picked: 1 at random, 1 because a judge flagged them."
    assert "not how often" in mixed.bias_warning
    assert (
        representative.sampling_description,
        representative.bias_warning,
        representative.failures.estimate.value,
    ) == ("All were picked at random.", "", 0)


def summarize_slices(slices):
    return [(slice_.value, len(slice_.failure_count.present), slice_.failure_count.total) for slice_ in slices]


def test_small_slices_sort_last():
    labels = {str(number): make_failure() if number < 9 else PASS for number in range(12)}
    conversations = [make_conversation(key, model="rare" if key == "0" else "common") for key in labels]
    analysis = build_analysis(build_project(labels, conversations=conversations))
    assert summarize_slices(compute_slices(analysis, "model")) == [("common", 8, 11), ("rare", 1, 1)]


def test_high_cardinality_numeric_field_becomes_ranges_and_is_not_groupable():
    labels = {str(number): make_failure() if number >= 15 else PASS for number in range(21)}
    conversations = [
        make_conversation(str(n), metadata={"ms": n * 10, "tier": "ab"[n % 2], "app": "x"}) for n in range(20)
    ]
    analysis = build_analysis(build_project(labels, conversations=conversations))
    assert summarize_slices(compute_slices(analysis, "metadata.ms")) == [
        ("0 to 30", 0, 4),
        ("40 to 70", 0, 4),
        ("80 to 110", 0, 4),
        ("120 to 150", 1, 4),
        ("160 to 190", 4, 4),
        ("(none)", 1, 1),
    ]
    assert list(find_groupable_fields(analysis)) == ["metadata.tier"]


def compute_curve(labels):
    return compute_saturation({str(number): label for number, label in enumerate(labels)})


@pytest.mark.parametrize(
    ("labels", "reached", "advice"),
    [
        ([PASS] * 79 + [make_failure("x")] + [make_failure("x")] * 20, True, "no new code in the last 20"),
        ([PASS] * 80 + [make_failure("x")] + [PASS] * 19, False, "after 1 more"),
        ([make_failure("x")] + [PASS] * 39, False, "Read 60 more"),
        ([make_failure("x")] + [PASS] * 98 + [make_failure()], False, "1 recent failure has no code"),
    ],
)
def test_saturation_requires_100_reviewed_and_20_coded_without_new_code(labels, reached, advice):
    result = compute_curve(labels)
    assert result.is_reached is reached
    assert advice in result.advice


def test_the_curve_follows_the_order_of_review():
    discoveries = compute_curve([make_failure("x"), PASS, make_failure("x", "y", "z")]).discoveries
    assert [(point.position, point.codes, point.total_code_count) for point in discoveries] == [
        (1, ("x",), 1),
        (3, ("y", "z"), 3),
    ]


def test_transitions_pair_the_first_failure_with_the_step_before_it():
    steps = [
        Step("system", "s"),
        Step("user", "u"),
        Step("tool", name="search", error="timeout"),
        Step("reasoning", "hm"),
        Step("assistant", "a"),
    ]
    first_failures = {"a": 4, "b": 4, "c": 2, "d": 1, "unmarked": None, "gone": 9}
    labels = {key: make_failure(first_failure=step) for key, step in first_failures.items()}
    transitions = TransitionCache(
        build_project(
            labels, conversations=[make_conversation(key, steps=steps) for key in first_failures]
        ).conversations
    )
    asyncio.run(transitions.load(labels))
    matrix = transitions.build_matrix(labels, by_name=True)
    assert matrix.cells == {
        ("search (error)", "Assistant reply"): ["a", "b"],
        ("User message", "search (error)"): ["c"],
        ("Start", "User message"): ["d"],
    }
    assert matrix.unmarked == ["unmarked", "gone"]
    assert transitions.build_matrix(labels, by_name=False).most_frequent_cells == [
        ("Tool call (error)", "Assistant reply")
    ]
    assert transitions.list_uncached_ids({**labels, "a": make_failure(first_failure=1)}) == ["a"]


def test_a_tied_matrix_has_several_most_frequent_cells():
    labels = {"a": make_failure(first_failure=0), "b": make_failure(first_failure=1)}
    transitions = TransitionCache(build_project(labels).conversations)
    asyncio.run(transitions.load(labels))
    matrix = transitions.build_matrix(labels, by_name=False)
    assert matrix.most_frequent_cells == list(matrix.cells)
    assert "User message" not in describe_matrix(matrix)
