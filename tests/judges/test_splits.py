import random
from collections import Counter

from tests.support.judging import (
    RUDE,
    add_labelled,
    create_labelled_project,
    list_split_ids,
    make_judged_chat,
    make_label,
    run_async,
)
from traceloupe.coding.taxonomy import Category
from traceloupe.judges.ground_truth import build_ground_truth
from traceloupe.judges.splits import SPLITS, SplitAssignment, assign_splits, merge_splits, plan_splits
from traceloupe.project.summaries import summarize_conversation
from traceloupe.review.labels import LABELS, Label
from traceloupe.traces.conversation import Step
from traceloupe.traces.identity import build_conversation


def copy_conversation(key, original, **fields):
    return build_conversation(key, original.steps, **fields)


@run_async
async def test_each_class_is_split_by_the_target_fractions():
    project = await create_labelled_project(20, 80)
    sizes = {
        split: (cases.positives, cases.negatives) for split, cases in build_ground_truth(project, RUDE).splits.items()
    }
    assert sizes["train"] == (3, 12)
    assert sizes["dev"] in ((8, 34), (9, 34))
    assert sizes["test"] in ((8, 34), (9, 34))


def test_incremental_assignment_is_stable_stratified_and_keeps_groups_together():
    categories = [Category(id=code, name=code, codes=(code,)) for code in "abc"]
    for seed in range(12):
        rng = random.Random(seed)
        rows, labels, assigned = {}, {}, {}
        for number in range(300):
            key = f"c{number}"
            thread = f"t{number // 2}" if number % 20 < 2 else None
            source = make_judged_chat(f"c{number - 1}" if number % 20 == 5 else key)
            rows[key] = summarize_conversation(copy_conversation(key, source, thread_id=thread), 1)
        order = rng.sample(list(rows), len(rows))
        while order:
            for key in [order.pop() for _ in range(min(len(order), rng.randint(1, 40)))]:
                codes = tuple(code for code in "abc" if rng.random() < 0.15)
                picked = "judge" if rng.random() < 0.05 else "queue"
                labels[key] = Label(verdict="fail" if codes else "pass", codes=codes, picked_by=picked)
            changes = plan_splits(rows, labels, categories, assigned)
            assert not changes.keys() & assigned.keys()
            assigned |= changes
        for field in ("digest", "thread_id"):
            pairs = {(getattr(rows[key], field), assignment.split) for key, assignment in assigned.items()}
            assert max(Counter(relation for relation, _ in pairs if relation).values()) == 1
        assert all(
            labels[key].picked_by != "judge" for key, assignment in assigned.items() if assignment.split == "test"
        )
        for code in "abc":
            splits = Counter(
                assignment.split
                for key, assignment in assigned.items()
                if code in labels[key].codes and labels[key].picked_by != "judge"
            )
            assert 0.08 <= splits["train"] / splits.total() <= 0.22
            assert 0.36 <= splits["test"] / splits.total() <= 0.49


def test_assignment_is_independent_of_label_order():
    rows = {f"c{n}": summarize_conversation(make_judged_chat(f"c{n}"), 1) for n in range(40)}
    labels = {key: make_label(key, number % 3 == 0) for number, key in enumerate(rows)}
    assert plan_splits(rows, labels, [RUDE], {}) == plan_splits(rows, dict(reversed(labels.items())), [RUDE], {})


@run_async
async def test_linking_test_and_train_conversations_moves_both_to_train():
    project = await create_labelled_project()
    test_id, train_id = list_split_ids(project, "test")[0], list_split_ids(project, "train")[0]
    originals = [await project.conversations.get(key) for key in (test_id, train_id)]
    await project.conversations.add(
        [copy_conversation(f"{original.id}-again", original, thread_id="t") for original in originals]
    )
    assign_splits(project)
    assert project[SPLITS][test_id].split == "train"


@run_async
async def test_a_judge_picked_label_is_left_out_when_its_duplicate_is_held_out():
    project = await create_labelled_project()
    original = list_split_ids(project, "test")[0]
    await project.conversations.add([copy_conversation("twin", await project.conversations.get(original))])
    project[LABELS].put("twin", Label(verdict="fail", codes=("insult",), picked_by="judge"))
    assign_splits(project)
    assert "twin" not in project[SPLITS]
    assert project[SPLITS][original].split == "test"
    assert build_ground_truth(project, RUDE).judge_picked_count == 1


@run_async
async def test_merge_splits_is_independent_of_order():
    incoming = [{"x": SplitAssignment(split="test")}, {"x": SplitAssignment(split="dev")}]
    for order in (incoming, incoming[::-1]):
        project = await create_labelled_project(0, 0)
        for splits in order:
            merge_splits(project, splits)
        assert project[SPLITS]["x"].split == "dev"


@run_async
async def test_ground_truth_counts_excluded_labels():
    project = await create_labelled_project(0, 0)
    await add_labelled(project, 1, 1)
    empty = build_conversation("empty", [Step("user")])
    await project.conversations.add(
        [
            empty,
            copy_conversation("twin", make_judged_chat("p0")),
            *map(make_judged_chat, ("vague", "other", "old", "split")),
        ]
    )
    project[LABELS].write(
        {
            "empty": Label(verdict="pass"),
            "twin": Label(verdict="pass"),
            "vague": Label(verdict="fail", codes=("slow",)),
            "other": Label(verdict="fail", codes=("slow",), fully_coded=True),
            "old": Label(verdict="pass", digest="before it changed"),
            "split": Label(verdict="pass", disputed=True),
        }
    )
    assign_splits(project)
    truth = build_ground_truth(project, RUDE)
    present = {key: value for cases in truth.splits.values() for key, value in cases.present.items()}
    assert present == {"f0": True, "p0": False, "other": False}
    assert sorted(key for cases in truth.splits.values() for key in cases.unknown_ids) == ["old", "split", "vague"]
    assert (truth.without_text_count, truth.duplicate_count) == (1, 1)
