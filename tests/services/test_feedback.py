import asyncio
import csv
import io
import json
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.coding.projects import PASS, build_analysis, make_category, make_failure, seed_project
from tests.support.conversations import make_chat
from tests.support.host import open_project
from tests.support.judging import NOW, run_async
from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.exchange.feedback import serialize_feedback
from traceloupe.review.labels import LABELS
from traceloupe.services.feedback import execute_import, export_csv, plan_import


async def create_project(labels, categories=(), conversations=()):
    return await seed_project(await open_project(), labels, categories, conversations)


async def import_text(project, text, file_name="labels.csv", policy="theirs"):
    plan = await plan_import(project, text.encode(), file_name, "", NOW)
    execute_import(project, plan, policy)
    return plan


async def copy_through_csv(source):
    target = await open_project()
    await target.conversations.add(
        [conversation async for conversation in source.conversations.iter_conversations(source.conversations.rows)]
    )
    await import_text(target, (await export_csv(source)).text)
    return target


def list_codes_by_category(project):
    return {category.name: set(category.codes) for category in project[CATEGORIES].values()}


def list_members_by_category(project):
    return {
        category.name: set(failure_count.present)
        for category, failure_count in build_analysis(project).ranking
        if failure_count.present
    }


@run_async
async def test_a_csv_rebuilds_categories_in_a_new_project():
    labels = {
        "a": make_failure("curt"),
        "b": make_failure("curt", "late"),
        "c": make_failure("typo"),
        "d": make_failure("snide", "typo"),
        "e": PASS,
    }
    source = await create_project(labels, [make_category("rude", "curt", "snide"), make_category("slow", "late")])
    assert list_codes_by_category(await copy_through_csv(source)) == list_codes_by_category(source)


@run_async
async def test_codes_that_fit_several_categories_stay_unassigned():
    source = await create_project(
        {"a": make_failure("curt", "late")}, [make_category("rude", "curt"), make_category("slow", "late")]
    )
    assert list_codes_by_category(await copy_through_csv(source)) == {"rude": set(), "slow": set()}


FAILURES = st.builds(
    lambda codes, answers, disputed: make_failure(*codes, answers=answers, disputed=disputed),
    st.lists(st.sampled_from("uvwxyz"), unique=True),
    st.dictionaries(st.sampled_from(["one", "two", "three"]), st.booleans()),
    st.booleans(),
)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from("abcdef"), FAILURES, min_size=1))
def test_a_csv_preserves_the_conversations_of_every_category(labels):
    source = asyncio.run(
        create_project(labels, [make_category("one", *"uv"), make_category("two", *"wx"), make_category("three")])
    )
    assert list_members_by_category(asyncio.run(copy_through_csv(source))) == list_members_by_category(source)


async def create_project_with_names():
    conversations = [
        make_chat("a", "My name is Maya Okafor."),
        make_chat("b", "My name is Tom Reyes. Please ask Maya Okafor."),
        make_chat("c", "My name is Tom Reyes."),
    ]
    maya, tom = "ignored Maya Okafor", "ignored Tom Reyes"
    labels = {"a": make_failure(maya), "b": make_failure(maya), "c": make_failure(tom)}
    return await create_project(labels, [make_category("snubs Maya Okafor", maya)], conversations)


@run_async
async def test_each_redacted_code_has_one_distinct_spelling():
    text = (await export_csv(await create_project_with_names())).text
    codes = [row["codes"] for row in csv.DictReader(io.StringIO(text))]
    assert codes == ["ignored [PERSON]", "ignored [PERSON]", "ignored [PERSON] (2)"]


@run_async
async def test_a_redacted_code_stays_one_code_in_a_new_project():
    target = await copy_through_csv(await create_project_with_names())
    assert list(build_analysis(target).codes.values()) == [["a", "b"], ["c"]]
    assert list(list_members_by_category(target).values()) == [{"a", "b"}]


@run_async
async def test_redacted_codes_map_back_to_the_originals_in_their_own_project():
    project = await create_project_with_names()
    snapshot = serialize_feedback(project)
    await import_text(project, (await export_csv(project)).text)
    assert serialize_feedback(project) == snapshot


@run_async
async def test_clearing_the_codes_cell_leaves_the_failure_unknown():
    project = await create_project({"a": make_failure("curt", fully_coded=True)}, [make_category("rude", "curt")])
    await import_text(project, "conversation_id,verdict,codes,axial_category\na,fail,,rude\n")
    assert build_analysis(project).ranking[0][1].unknown == ["a"]


def build_feedback(*categories, labels=()):
    return json.dumps({"feedback": labels, "axial": {"categories": categories}})


@run_async
@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("theirs", {"rude": {"snide"}, "tone": {"curt", "cold"}}),
        ("mine", {"rude": {"curt", "snide"}, "tone": {"cold"}}),
        ("newer", {"rude": {"curt", "snide"}, "tone": {"cold"}}),
    ],
)
async def test_the_policy_decides_which_category_keeps_a_code(policy, expected):
    project = await create_project({}, [make_category("rude", "curt", "snide")])
    plan = await import_text(project, build_feedback({"name": "tone", "codes": ["curt", "cold"]}), "f.json", policy)
    assert (plan.conflict_count, list_codes_by_category(project)) == (1, expected)


@run_async
async def test_a_code_that_the_file_lists_twice_stays_in_the_first_category():
    project = await open_project()
    text = build_feedback({"name": "rude", "codes": ["curt"]}, {"name": "tone", "codes": ["curt"]})
    assert (await import_text(project, text, "f.json")).repeated_codes == ["curt"]
    assert list_codes_by_category(project) == {"rude": {"curt"}, "tone": set()}


@run_async
async def test_a_category_with_the_same_name_and_another_id_is_not_duplicated():
    project = await create_project({}, [make_category("rude", "curt")])
    labels = [{"conversation_id": "a", "verdict": "fail", "answers": {"c1": True}}]
    await import_text(project, build_feedback({"id": "c1", "name": "Rude"}, labels=labels), "f.json")
    assert (list(project[CATEGORIES]), project[LABELS]["a"].answers) == (["rude"], {"rude": True})


@run_async
@pytest.mark.parametrize(("day_offset", "expected_verdict"), [(1, "pass"), (-1, "fail")])
async def test_the_newer_policy_keeps_the_later_label(day_offset, expected_verdict):
    project = await create_project({"a": make_failure(reviewed_at=NOW)})
    reviewed_at = (NOW + timedelta(days=day_offset)).isoformat()
    labels = [{"conversation_id": "a", "verdict": "pass", "reviewed_at": reviewed_at}]
    await import_text(project, build_feedback(labels=labels), "f.json", "newer")
    assert project[LABELS]["a"].verdict == expected_verdict


@run_async
async def test_a_no_break_space_in_a_csv_code_is_a_space():
    project = await open_project()
    await import_text(project, "conversation_id,verdict,codes\na,fail,too\N{NO-BREAK SPACE}slow\n")
    assert project[LABELS]["a"].codes == ("too slow",)
