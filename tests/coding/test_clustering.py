import asyncio
import json

import pytest

from tests.coding.projects import build_analysis, build_project, make_category, make_conversation, make_failure
from traceloupe.coding import editing, proposals, suggestions
from traceloupe.coding.clustering import build_cluster_request
from traceloupe.coding.redaction import TaxonomyRedactor
from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.errors import TraceloupeError
from traceloupe.llm.prompts import prepare_call
from traceloupe.privacy.rules import RedactionRules
from traceloupe.review.labels import LABELS, Pin
from traceloupe.traces.conversation import Step


def read_pasted(call, answer):
    return prepare_call(call, "", 1, RedactionRules()).parse_reply(answer)


def build_taxonomy_redactor(project):
    return TaxonomyRedactor(project.conversations, build_analysis(project), project.redaction)


def build_request(project):
    return asyncio.run(build_cluster_request(build_taxonomy_redactor(project)))


def apply_grouping(project, groups, protected_ids=()):
    request = build_request(project)
    answer = json.dumps({"categories": [{"name": name, "codes": codes} for name, codes in groups.items()]})
    pasted = f"Sure! Here you go:\n```json\n{answer}\n```\nAnything else?"
    return proposals.store_clustering(project, request.parse_answer(read_pasted(request.call, pasted)), protected_ids)


def get_codes_by_category(project):
    return {value.name: list(value.codes) for value in project[CATEGORIES].values()}


def get_pending_changes(project):
    return proposals.get_pending_changes(project, build_analysis(project).codes)


def test_first_clustering_creates_categories_and_reports_invalid_codes():
    project = build_project({"1": make_failure("math error", "rude", "slow")})
    proposal = apply_grouping(
        project, {"Wrong": ["Math_Error", "made up"], "Tone": ["rude", "math error"], "Empty": ["made up"]}
    )
    assert get_codes_by_category(project) == {"Wrong": ["math error"], "Tone": ["rude"]}
    assert (proposal.left_out, proposal.invented, proposal.repeated) == (("slow",), ("made up",), ("math error",))
    project.undo()
    assert get_codes_by_category(project) == {}


def test_answer_without_known_codes_is_rejected():
    project = build_project({"1": make_failure("x")})
    with pytest.raises(TraceloupeError, match="none of your codes"):
        apply_grouping(project, {"A": ["y"]})
    assert get_codes_by_category(project) == {}


def test_pasted_prompt_is_rejected():
    request = build_request(build_project({"1": make_failure("x")}))
    with pytest.raises(TraceloupeError, match="prompt itself"):
        request.parse_answer(read_pasted(request.call, request.instructions))


def test_request_redacts_notes_and_aliases_resolve_to_original_codes():
    first, second = "mailed ann@example.com", "mailed bob@example.com"
    labels = {
        "1": make_failure(first, comment="Called Maya by the wrong name", pins=(Pin(step=0, note="see this step"),)),
        "2": make_failure(second),
        "3": make_failure(comment="no code yet"),
    }
    conversations = [
        make_conversation("1", steps=[Step("user", "My name is Maya Lindqvist, ann@example.com")]),
        make_conversation("2", steps=[Step("user", "I am bob@example.com")]),
    ]
    project = build_project(labels, conversations=conversations)
    request = build_request(project)
    assert "by the wrong name · see this step" in request.payload
    assert "no code yet" in request.payload
    assert "@example.com" not in request.payload
    assert "Maya" not in request.payload
    aliases = [item["code"] for item in json.loads(request.payload)["codes"]]
    apply_grouping(project, {"A": aliases[:1], "B": aliases[1:]})
    assert get_codes_by_category(project) == {"A": [first], "B": [second]}


@pytest.fixture
def reclustered_project():
    categories = [
        make_category("tools", "a", "b"),
        make_category("tone", "c", "d"),
        make_category("misc", "e"),
        make_category("by hand"),
    ]
    project = build_project({"1": make_failure(*"abcdefg")}, categories)
    apply_grouping(project, {"Tool misuse": ["a", "b", "f"], "TONE": ["c", "e"], "New": ["d", "g"]})
    return project


def test_second_clustering_only_proposes_changes(reclustered_project):
    assert get_codes_by_category(reclustered_project) == {
        "tools": ["a", "b"],
        "tone": ["c", "d"],
        "misc": ["e"],
        "by hand": [],
    }
    assert [
        (change.kind, change.category_id, change.codes) for change in get_pending_changes(reclustered_project).values()
    ] == [
        ("rename", "tools", ()),
        ("move", "tools", ("f",)),
        ("move", "tone", ("e",)),
        ("add", "", ("d", "g")),
        ("remove", "misc", ()),
    ]


def test_protected_category_is_never_proposed_for_deletion():
    project = build_project({"1": make_failure("a", "b")}, [make_category("one", "a"), make_category("two", "b")])
    assert [change.kind for change in apply_grouping(project, {"one": ["a", "b"]}, protected_ids=["two"]).changes] == [
        "move"
    ]


def test_changes_are_accepted_or_rejected_one_by_one_and_keep_category_ids(reclustered_project):
    proposals.resolve_changes(reclustered_project, {1: get_pending_changes(reclustered_project)[1]}, accept=False)
    proposals.resolve_changes(reclustered_project, get_pending_changes(reclustered_project), accept=True)
    assert get_codes_by_category(reclustered_project) == {
        "Tool misuse": ["a", "b"],
        "tone": ["c", "e"],
        "by hand": [],
        "New": ["d", "g"],
    }
    assert reclustered_project[CATEGORIES]["tools"].name == "Tool misuse"
    assert get_pending_changes(reclustered_project) == {}


def test_changes_invalidated_by_later_edits_are_not_pending(reclustered_project):
    editing.delete_category(reclustered_project, "tools")
    editing.delete_codes(reclustered_project, ["e", "g"])
    assert [(change.kind, change.codes) for change in get_pending_changes(reclustered_project).values()] == [
        ("add", ("d",)),
        ("remove", ()),
    ]


def test_suggestions_are_excluded_from_counts_until_accepted():
    labels = {
        "1": make_failure("math error"),
        "2": make_failure(comment="sum is off"),
        "3": make_failure(comment="curt"),
        "4": make_failure(),
    }
    project = build_project(labels)
    uncoded_ids = suggestions.list_ids_needing_codes(build_analysis(project))
    assert uncoded_ids == ["2", "3"]
    request = asyncio.run(suggestions.build_suggestion_request(build_taxonomy_redactor(project), uncoded_ids))
    first, second = request.conversation_ids_by_tag
    notes = [
        {"id": first, "codes": ["Math Error"]},
        {"id": second, "codes": ["rude", "Rude"]},
        {"id": "?", "codes": ["x"]},
    ]
    suggestions.store_suggestions(
        project, request.parse_answer(read_pasted(request.call, json.dumps({"notes": notes})))
    )
    assert build_analysis(project).codes == {"math error": ["1"]}
    assert suggestions.group_pending_suggestions(project[LABELS], labels) == {"math error": ["2"], "rude": ["3"]}
    suggestions.resolve_suggestions(project, {"math error": ["2"]}, accept=True)
    suggestions.resolve_suggestions(project, {"rude": ["3"]}, accept=False)
    assert build_analysis(project).codes == {"math error": ["1", "2"]}
    assert suggestions.group_pending_suggestions(project[LABELS], labels) == {}
