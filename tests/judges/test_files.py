import json
import pickle
from pathlib import Path

import jsonschema
import pytest

from tests.support.host import open_project
from tests.support.judging import (
    RUDE,
    build_judge_schema,
    create_labelled_project,
    create_validator,
    export_draft_judges,
    judge_rudeness,
    list_split_ids,
    make_judged_chat,
    run_async,
    validate,
)
from tests.support.provider import FakeProvider
from traceloupe import load_judges
from traceloupe.coding.taxonomy import CATEGORIES, Category
from traceloupe.errors import InputError, NewerVersionError
from traceloupe.judges.checks import Check
from traceloupe.judges.drafting import draft_judge
from traceloupe.judges.files import JudgeFile, export_judges, find_private_checks, import_judges, read_judges
from traceloupe.judges.judge import Judge
from traceloupe.judges.splits import SPLITS, SplitAssignment, assign_splits
from traceloupe.judges.versions import add_version, list_versions
from traceloupe.llm.settings import ProviderSettings
from traceloupe.native.judges import BoundJudge
from traceloupe.native.options import ProviderOptions
from traceloupe.privacy.rules import RedactionRules
from traceloupe.review.labels import LABELS, Label
from traceloupe.traces.conversation import Step
from traceloupe.traces.identity import build_conversation

SCHEMA = Path(__file__).parents[2] / "docs" / "judges.schema.json"


@pytest.fixture
def provider():
    with FakeProvider(judge_rudeness) as provider:
        yield provider


async def export_validated_judge(provider):
    project = await create_labelled_project()
    await validate(project, "dev", provider)
    await validate(project, "test", provider)
    return (await export_judges([create_validator(project, provider.build_settings())])).to_json()


def test_documented_schema_matches_the_model():
    assert SCHEMA.read_text() == build_judge_schema(), "Run `python test-files/generate/judges.py`."


@run_async
async def test_export_matches_schema_and_includes_prompt_model_and_metrics(provider):
    text = await export_validated_judge(provider)
    jsonschema.validate(json.loads(text), json.loads(build_judge_schema()))
    [exported_judge] = json.loads(text)["judges"]
    assert provider.requests[0].system.startswith(exported_judge["prompt"])
    assert (exported_judge["model"], exported_judge["test_looks"]) == ("test-model", 1)
    assert exported_judge["validation"]["positive"] == "the failure is present"
    assert exported_judge["validation"]["test"]["metrics"]["kappa"]["value"] == 1
    assert provider.origin not in text
    assert JudgeFile(judges=read_judges(text.encode(), "j")).to_json() == text


@run_async
async def test_changing_an_exported_judge_invalidates_its_metrics(provider):
    [judge] = read_judges((await export_validated_judge(provider)).encode(), "j")
    rules = RedactionRules()
    assert judge.with_provider_settings(provider.build_settings(), rules).held_out.counts.tp == 6
    assert judge.with_provider_settings(provider.build_settings(model="cheaper"), rules).held_out is None
    assert judge.with_provider_settings(provider.build_settings(), rules.switch("url", on=False)).held_out is None
    assert judge.replace(prompt="Edited").held_out is None
    assert judge.replace(examples=()).held_out is None


@run_async
async def test_export_contains_no_pii_or_redaction_lists(tmp_path):
    project = await create_labelled_project(0, 0)
    project.redaction = project.redaction.hiding("Nightjar").allowing("allowed.example.org")
    project[CATEGORIES].put(RUDE.id, RUDE.replace(description="Like Nightjar", codes=("insult", "to bo@example.com")))
    await project.conversations.add([build_conversation("c", [Step("user", "I am ada@example.com, of Nightjar")])])
    project[LABELS].put("c", Label(verdict="fail", codes=("insult",), comment="Mocks ada@example.com"))
    project[SPLITS].put("c", SplitAssignment(split="train"))
    add_version(project, await draft_judge(project, project[CATEGORIES][RUDE.id]))
    file = await export_judges([create_validator(project)])
    assert "[EMAIL_1]" in file.judges[0].examples[0].note
    assert not [word for word in ("example.", "Nightjar", project.redaction.salt) if word in file.to_json()]
    (tmp_path / "judges.json").write_text(file.to_json())
    with pytest.raises(InputError, match="--terms"):
        load_judges(tmp_path / "judges.json")
    (tmp_path / "terms.json").write_text(project.redaction.lists.to_json())
    assert load_judges(tmp_path / "judges.json", terms=tmp_path / "terms.json")[0].judge == file.judges[0]


@run_async
async def test_find_private_checks_returns_checks_that_contain_pii():
    project = await open_project()
    check = Judge(category=RUDE, check=Check(kind="contains", value="ada@example.com"))
    assert find_private_checks(project, [check, check.replace(check=Check(kind="tool_failed"))]) == [check]


@run_async
async def test_export_redacts_contextual_name_in_category():
    project = await open_project()
    category = Category(id="mocks-quenneville", name="Mocks quenneville", codes=("rude to quenneville",))
    project[CATEGORIES].put(category.id, category)
    await project.conversations.add([build_conversation("c", [Step("tool", '{"last_name": "quenneville"}')])])
    project[LABELS].put("c", Label(verdict="fail", codes=category.codes))
    file = await export_draft_judges(project)
    assert "quenneville" not in file.to_json().lower()
    assert [version.category_id for version in import_judges(project, file.judges)] == [category.id]


@run_async
async def test_import_is_idempotent_and_preserves_the_judge(provider):
    [judge] = read_judges((await export_validated_judge(provider)).encode(), "j")
    empty = await open_project()
    import_judges(empty, [judge])
    import_judges(empty, [judge])
    assert await create_validator(empty, provider.build_settings(model="other")).build_judge() == judge
    assert len(list_versions(empty, RUDE.id)) == 1
    assert (await create_validator(empty).build_judge()).model == ProviderSettings().chosen_model


@run_async
async def test_import_adds_a_version_and_keeps_examples_out_of_dev_and_test(provider):
    [judge] = read_judges((await export_validated_judge(provider)).encode(), "j")
    populated = await create_labelled_project(9, 30)
    import_judges(populated, [judge.replace(category=RUDE.replace(id="theirs", name=" rudeness"))])
    assign_splits(populated)
    assert [version.origin for version in list_versions(populated, RUDE.id)] == ["drafted", "imported"]
    unseen = {
        populated.conversations.rows[key].digest
        for key in list_split_ids(populated, "dev") + list_split_ids(populated, "test")
    }
    assert not unseen & {example.digest for example in judge.examples}


@pytest.mark.parametrize(
    ("content", "error", "cause"),
    [
        ({"judges": []}, InputError, "at least 1"),
        ({"judges": [{"category": RUDE.model_dump()}]}, InputError, "needs a prompt or a check"),
        ({"judges": [{"category": RUDE.model_dump(), "prompt": "P", "rendering": "x"}]}, InputError, "rendering"),
        ({"format": "traceloupe.feedback"}, InputError, "another file"),
        ({"version": 3}, NewerVersionError, "newer"),
    ],
)
def test_invalid_judge_file_is_rejected(content, error, cause):
    with pytest.raises(error, match=cause):
        read_judges(json.dumps(content).encode(), "judges.json")


def test_bound_judge_pickles_without_api_key(provider, monkeypatch):
    provider.key = "sk-secret-of-mine"
    monkeypatch.setenv("TRACELOUPE_API_KEY", provider.key)
    options, rules = ProviderOptions(base_url=provider.url, model="test-model", no_cache=True), RedactionRules()
    pickled = pickle.dumps(BoundJudge.of(Judge(category=RUDE, prompt="Rude?"), options, rules))
    assert provider.key.encode() not in pickled
    judge = pickle.loads(pickled)
    assert judge(make_judged_chat("a", True)).outcome == "present"
    assert [verdict.outcome for verdict in judge.map([make_judged_chat("b"), make_judged_chat("c", True)])] == [
        "absent",
        "present",
    ]
    check = BoundJudge.of(Judge(category=RUDE, check=Check(kind="regex", value="fo+l")), options, rules)
    assert pickle.loads(pickle.dumps(check))(make_judged_chat("d", True)).outcome == "present"
