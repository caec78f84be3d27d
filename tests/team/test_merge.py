"""Merging labels, resolving disputes and computing agreement."""

import asyncio
from collections import Counter
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.coding.projects import PASS, make_category, make_conversation, make_failure
from tests.support.host import MemoryHost, open_project
from tests.support.judging import NOW
from traceloupe.coding.analysis import FailureAnalysis
from traceloupe.coding.editing import assign_codes, merge_codes
from traceloupe.coding.taxonomy import CATEGORIES, get_category_label
from traceloupe.errors import InputError
from traceloupe.judges.ground_truth import build_ground_truth
from traceloupe.judges.splits import assign_splits
from traceloupe.review.labels import LABELS, Label, Pin
from traceloupe.review.opinions import REVIEWER_LABELS
from traceloupe.team import adjudication
from traceloupe.team.agreement import (
    collect_ratings,
    compute_category_agreement,
    compute_pairwise_agreement,
    compute_verdict_agreement,
)
from traceloupe.team.merge import build_opinion, collect_own_labels, merge_opinions
from traceloupe.team.rounds import parse_reviewer_names, split_queue

RUDE, WRONG = make_category("rude", "insult", "curt"), make_category("wrong", "math")


def build_project(local_labels, keys="abc", host=None):
    async def build():
        project = await open_project(host)
        await project.conversations.add(make_conversation(key, digest=key) for key in keys)
        project[CATEGORIES].write({"rude": RUDE, "wrong": WRONG})
        project[LABELS].write(local_labels)
        return project

    return asyncio.run(build())


def build_opinions(reviewer, labels, minute=0):
    return {key: build_opinion(label, reviewer, NOW + timedelta(minutes=minute)) for key, label in labels.items()}


labels = st.builds(
    Label,
    verdict=st.sampled_from(["pass", "fail", "fail", None]),
    comment=st.sampled_from(["", "", "odd", "fine"]),
    codes=st.lists(st.sampled_from(["insult", "curt", "math", "loose"]), unique=True, max_size=2).map(tuple),
    fully_coded=st.booleans(),
    pins=st.sampled_from([(), (Pin(step=1, note="here"),)]),
    answers=st.sampled_from([{}, {}, {"rude": True}, {"rude": False}]),
    picked_by=st.sampled_from(["queue", "random", "judge", "filter"]),
    digest=st.sampled_from(["", "a", "old"]),
)
label_sets = st.dictionaries(st.sampled_from("abc"), labels)
files = st.builds(build_opinions, st.sampled_from(["Ana", "ana", "Ben", "Cy"]), label_sets, st.integers(0, 2))


@settings(max_examples=120)
@given(label_sets, st.lists(files, max_size=2), label_sets, st.lists(files, min_size=1, max_size=4), st.data())
def test_merge_is_commutative_and_idempotent(local_labels, earlier, edits, returned, data):
    def compute_outcome(merges):
        project = build_project(local_labels)
        merge_opinions(project, earlier)
        project[LABELS].write(edits)
        for batches in merges:
            merge_opinions(project, batches)
        return dict(project[LABELS]), collect_ratings(project), collect_own_labels(project)

    repeated = data.draw(st.lists(st.sampled_from(returned), max_size=3))
    assert compute_outcome([returned]) == compute_outcome(
        [file] for file in data.draw(st.permutations(returned + repeated))
    )


@settings(max_examples=120)
@given(labels, labels, labels)
def test_ground_truth_never_contradicts_a_reviewer(local_labels, first, second):
    local_labels, first, second = (label.replace(digest="a") for label in (local_labels, first, second))
    project = build_project({"a": local_labels})
    merge_opinions(project, [build_opinions("Ana", {"a": first}), build_opinions("Ben", {"a": second})])
    merged = project[LABELS]["a"]
    for topic in (RUDE, WRONG):
        known_values = {get_category_label(label, topic) for label in (local_labels, first, second)} - {None}
        assert {get_category_label(merged, topic)} == (known_values if known_values and not merged.disputed else {None})
    assert all(label.comment in merged.comment for label in (local_labels, first, second))


def test_dispute_is_excluded_from_ground_truth_until_resolved():
    host = MemoryHost()
    project = build_project(
        {"a": make_failure("insult", comment="Rude.", reviewer="Lee"), "b": make_failure("math", fully_coded=True)},
        host=host,
    )
    assign_splits(project)
    ana = build_opinions(
        "Ana", {"a": PASS.replace(comment="Fine."), "b": make_failure("math", "curt"), "c": make_failure("curt")}
    )
    assert merge_opinions(project, [ana]).disputed_count == 2
    assert project[LABELS]["a"].comment == "Lee: Rude.\n\nAna: Fine."

    def collect_ground_truth():
        assign_splits(project)
        cases = {k: v for split in build_ground_truth(project, RUDE).splits.values() for k, v in split.present.items()}
        assert FailureAnalysis(project[LABELS], project.conversations.rows, [RUDE]).count_failures(RUDE).present == [
            key for key in project[LABELS] if cases.get(key)
        ]
        return cases

    assert collect_ground_truth() == {"c": True}
    assert FailureAnalysis(project[LABELS], project.conversations.rows, []).failures.unknown == ["a", "b"]
    before = collect_ratings(project)
    for key, side in (("a", 1), ("b", 1)):
        selected = adjudication.list_named_labels(project, key)[side][1]
        adjudication.resolve_dispute(
            project, key, adjudication.apply_selected_label(project[LABELS][key], selected), "Lee", NOW
        )
    assert collect_ground_truth() == {"a": False, "b": True, "c": True}
    assert project[LABELS]["a"].codes == () and collect_ratings(project) == before

    asyncio.run(project.save())
    project = asyncio.run(open_project(host))
    assert merge_opinions(project, [ana]).changed_count == 0
    merge_opinions(project, [build_opinions("Ben", {"a": PASS})])
    assert adjudication.list_open_disputes(project) == []
    merge_opinions(project, [build_opinions("Cy", {"a": make_failure()})])
    assert adjudication.list_open_disputes(project) == ["a"]


def test_later_file_supersedes_earlier_and_undo_reverts_both():
    project = build_project({"a": PASS})
    merge_opinions(project, [build_opinions("Ana", {"a": make_failure()})])
    merge_opinions(project, [build_opinions("Ana", {"a": PASS}, minute=5)])
    assert (project[LABELS]["a"].verdict, project[LABELS]["a"].disputed) == ("pass", False)
    project.undo(), project.undo()
    assert dict(project[LABELS]) == {"a": PASS} and not project[REVIEWER_LABELS]


def test_renaming_code_preserves_agreement_and_is_not_an_adjudication():
    project = build_project({"a": make_failure("insult", fully_coded=True), "b": PASS})
    ana = build_opinions("Ana", {"a": make_failure("insult", fully_coded=True), "b": PASS, "c": make_failure("insult")})
    merge_opinions(project, [ana])
    merge_codes(project, ["insult"], "name calling")
    merge_opinions(project, [ana, build_opinions("Ben", {"a": make_failure()})])
    assert compute_category_agreement(collect_ratings(project), project[CATEGORIES]["rude"]).kappa.value == 1
    assert project[LABELS]["a"].codes == ("name calling",)
    assert set(collect_own_labels(project)) == {"a", "b"}


def build_labels(pattern):
    return {str(n): make_failure() if mark == "f" else PASS for n, mark in enumerate(pattern)}


def test_two_reviewers_get_cohens_kappa():
    local_labels, other_labels = (
        build_labels("f" * 106 + "p" * 90),
        build_labels("f" * 93 + "p" * 13 + "f" * 18 + "p" * 72),
    )
    project = build_project(local_labels, list(local_labels))
    merge_opinions(project, [build_opinions("Ana", other_labels), build_opinions("Lee", local_labels)])
    agreement = compute_verdict_agreement(collect_ratings(project, "lee"))
    assert (agreement.compared_count, agreement.unanimous_count) == (196, 165)
    assert (agreement.kappa.value, agreement.kappa.low, agreement.kappa.high) == pytest.approx(
        (0.680, 0.577, 0.783), abs=1e-3
    )
    # Their fails have no codes, so only the shared passes say anything about a category.
    assert (
        compute_category_agreement(collect_ratings(project, "lee"), RUDE).compared_count,
        compute_category_agreement(collect_ratings(project, "lee"), RUDE).kappa,
    ) == (
        72,
        None,
    )


def test_more_reviewers_get_fleiss_kappa():
    project = build_project(build_labels("fffpp"), "01234")
    merge_opinions(
        project, [build_opinions("Ana", build_labels("ffppp")), build_opinions("Ben", build_labels("fpppp"))]
    )
    # Pairs agree in (1 + 1/3 + 1/3 + 1 + 1) / 5 of cases, and 6 of the 15 verdicts are fails.
    chance = 0.4**2 + 0.6**2
    assert compute_verdict_agreement(collect_ratings(project)).kappa.value == pytest.approx(
        (11 / 15 - chance) / (1 - chance)
    )
    assert [
        agreement.unanimous_count for agreement in compute_pairwise_agreement(collect_ratings(project)).values()
    ] == [4, 3, 4]


def test_kappa_interval_is_wide_when_rare_failures_never_coincide():
    local_labels = build_labels("fff" + "p" * 34)
    project = build_project(local_labels, list(local_labels))
    merge_opinions(project, [build_opinions("Ana", build_labels("pppfff" + "p" * 31))])
    kappa = compute_verdict_agreement(collect_ratings(project)).kappa
    assert kappa.value == pytest.approx(-3 / 34) and kappa.high > 0.3


@given(st.integers(1, 200), st.integers(1, 7), st.integers(0, 100))
def test_split_is_balanced_with_requested_overlap(size, count, overlap):
    ids = [str(n) for n in range(size)]
    queues = split_queue(ids, list("ABCDEFG"[:count]), overlap / 100, "seed").values()
    readers = Counter(key for queue in queues for key in set(queue))
    assert set(readers) == set(ids) and max(readers.values()) <= 2
    assert abs(readers.total() - size - (size * overlap / 100 if count > 1 else 0)) <= 1
    assert max(map(len, queues)) - min(map(len, queues)) <= 2


def test_reviewer_names_are_split_and_normalized():
    assert parse_reviewer_names(" Ana  Silva;Ben,\nCy, ") == ["Ana Silva", "Ben", "Cy"]


def test_duplicate_empty_and_own_reviewer_names_are_rejected():
    for text, cause in (("Ana, ana", "twice"), (" , ", "at least one"), ("LEE", "your own name")):
        with pytest.raises(InputError, match=cause):
            parse_reviewer_names(text, "Lee")


def test_disputes_follow_the_categories_whether_they_change_before_or_after_the_merge():
    returned = [build_opinions("Ana", {"a": make_failure("curt", fully_coded=True)})]
    project = build_project({"a": make_failure("insult")})
    merge_opinions(project, returned)
    assert get_category_label(project[LABELS]["a"], RUDE)

    # Ana's label is fully coded without “insult”, which now belongs to another category.
    assign_codes(project, ["insult"], "wrong")
    assert project[LABELS]["a"].disputed
    later = build_project({"a": make_failure("insult")})
    assign_codes(later, ["insult"], "wrong")
    merge_opinions(later, returned)
    assert (dict(later[LABELS]), dict(later[REVIEWER_LABELS])) == (
        dict(project[LABELS]),
        dict(project[REVIEWER_LABELS]),
    )

    merge_codes(project, ["insult", "curt"], "curt")
    assert get_category_label(project[LABELS]["a"], project[CATEGORIES]["rude"])

    adjudication.resolve_dispute(later, "a", later[LABELS]["a"], "Lead", NOW)
    assign_codes(later, ["insult"], None)
    assert not later[LABELS]["a"].disputed
