"""Reference fields and tool definitions."""

import json

import pytest

from tests.support.host import open_project
from tests.support.judging import NOW, RUDE, create_labelled_project, create_validator, judge_rudeness, run_async
from tests.support.provider import FakeProvider
from traceloupe.exchange.share.document import Share
from traceloupe.experiments.evaluators.catalog import build_judge_evaluator
from traceloupe.experiments.runner import score_row
from traceloupe.experiments.runs import Row
from traceloupe.judges.checks import Check
from traceloupe.judges.files import JudgeFile, import_judges, read_judges
from traceloupe.judges.inputs import References
from traceloupe.judges.judge import Judge
from traceloupe.judges.runs.executor import JudgeExecutor
from traceloupe.judges.versions import add_version
from traceloupe.privacy.rules import RedactionRules
from traceloupe.services.regression import plan_regression_set
from traceloupe.traces.conversation import UnmappedField
from traceloupe.traces.nested_fields import find_field, list_nested_fields
from traceloupe.traces.paths import read_paths

ACTIONS = [{"name": "send_receipt", "kwargs": {"cc": "bo@example.com", "to": "ada@example.com"}}]
RECORD = {
    "score": 0.125,
    "info": {"task": {"actions": ACTIONS, "rubric": {"by": {"expert": {"answer": "A receipt is sent."}}}}},
    "tools": [{"name": "send_receipt", "description": "Mails a receipt.", "parameters": {"type": "object"}}],
    "messages": [{"role": "user", "content": "I am ada@example.com"}, {"role": "assistant", "content": "Noted."}],
}
PLAIN_JUDGE = Judge(category=RUDE, prompt="Is it rude?", model="test-model")
JUDGE = PLAIN_JUDGE.replace(references=References(fields=("info.task.actions",)))


@pytest.fixture
def conversation(tmp_path):
    (tmp_path / "trace.json").write_text(json.dumps(RECORD))
    [conversation] = read_paths([tmp_path / "trace.json"])
    return conversation


def test_nested_fields_include_lists_and_deep_values_but_no_messages(conversation):
    fields = list_nested_fields(conversation)
    assert fields["info.task.actions"] == ACTIONS
    assert (fields | conversation.metadata)["info.task.rubric.by.expert.answer"] == "A receipt is sent."
    assert not {"messages", "score"} & fields.keys()


@pytest.mark.parametrize(
    ("path", "expected"), [("score", 0.125), ("info.task.actions.0.name", "send_receipt"), ("info.absent", None)]
)
def test_field_is_found_by_dotted_path(conversation, path, expected):
    assert find_field(conversation, path) == expected


def test_only_chosen_references_are_sent(conversation):
    judges = PLAIN_JUDGE, JUDGE, PLAIN_JUDGE.replace(references=References(tools=True))
    texts = [judge.build_transcript(conversation, RedactionRules()) for judge in judges]
    assert [("kwargs" in text, "Mails a receipt." in text) for text in texts] == [(0, 0), (1, 0), (0, 1)]
    assert not any("0.125" in text or "A receipt is sent." in text for text in texts)


def test_reference_is_redacted_with_the_placeholders_of_the_transcript(conversation):
    text = JUDGE.build_transcript(conversation, RedactionRules())
    assert "I am [EMAIL_1]" in text and '"to": "[EMAIL_1]"' in text and "example.com" not in text


@run_async
async def test_conversation_without_any_chosen_field_is_an_error_and_is_not_sent(conversation):
    executor = JudgeExecutor(PLAIN_JUDGE.replace(references=References(fields=("gold",))), RedactionRules())
    with FakeProvider(judge_rudeness) as provider:
        async with provider.open_client() as client:
            verdict = await executor.judge_conversation(conversation, client)
    assert (verdict.outcome, verdict.error, provider.requests) == ("error", "no_reference", [])


def test_references_are_part_of_the_fingerprint():
    assert (
        len({judge.fingerprint for judge in (PLAIN_JUDGE, JUDGE, JUDGE.replace(references=References(tools=True)))})
        == 3
    )


@pytest.mark.parametrize(("judge", "expected"), [(PLAIN_JUDGE, 1), (JUDGE, 2)])
def test_file_and_share_are_version_2_only_with_references(judge, expected):
    contents = JudgeFile(judges=[judge]).to_json(), Share(title="", sent_at=NOW, judges=[judge]).to_bytes()
    assert [json.loads(content)["version"] for content in contents] == [expected] * 2


@run_async
async def test_imported_judge_keeps_its_references():
    project = await create_labelled_project()
    import_judges(project, read_judges(JudgeFile(judges=[JUDGE]).to_json().encode(), "judges.json"))
    assert (await create_validator(project).build_judge()).references == JUDGE.references


@run_async
async def test_choosing_references_makes_the_validation_stale():
    project = await create_labelled_project()
    before = create_validator(project).get_input_hashes("dev")
    add_version(project, create_validator(project).version.replace(references=JUDGE.references))
    after = create_validator(project).get_input_hashes("dev")
    assert after.list_changes(before) == ["references"] and after.judge_hash != before.judge_hash


def test_unmapped_field_is_sent_only_when_chosen_and_is_redacted(conversation):
    conversation.unmapped_fields = (UnmappedField("suite.expected", "Mail the voucher to cy@example.com"),)
    judge = PLAIN_JUDGE.replace(references=References(fields=("suite.expected",)))
    text = judge.build_transcript(conversation, RedactionRules())
    assert "suite.expected: Mail the voucher to [EMAIL_" in text and "example.com" not in text
    assert "voucher" not in JUDGE.build_transcript(conversation, RedactionRules())


async def build_regression_row(conversation, judge):
    project = await open_project()
    await project.conversations.add([conversation])
    import_judges(project, [judge])
    [example] = (await plan_regression_set(project, [conversation.id], "set", "history")).examples
    return Row(example_id=example.id, input=example.input, output="Done.", metadata=example.metadata)


@run_async
async def test_experiment_on_a_regression_set_gives_the_judge_its_references(conversation):
    judge = JUDGE.replace(references=JUDGE.references.replace(tools=True))
    row = await build_regression_row(conversation, judge)
    with FakeProvider(judge_rudeness) as provider:
        async with provider.open_client() as client:
            await score_row(build_judge_evaluator(JudgeExecutor(judge, RedactionRules()), client), row)
    [request] = provider.requests
    assert '"to": "[EMAIL_1]"' in request.user and "Mails a receipt." in request.user
    assert "example.com" not in provider.sent


@run_async
async def test_experiment_on_a_regression_set_gives_a_function_its_nested_fields(conversation):
    source = "def judge(conversation): return True, conversation['fields']['info.task.actions'][0]['name']"
    judge = Judge(category=RUDE, check=Check(kind="python", value=source))
    evaluator = build_judge_evaluator(JudgeExecutor(judge.allow_code(), RedactionRules()))
    assert (await score_row(evaluator, await build_regression_row(conversation, judge))).explanation == "send_receipt"
