"""Unmapped fields in the page, the command, the API and exports, and their absence from judges and examples."""

import json
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

import traceloupe
from tests.support.host import MemoryFile, open_shell
from tests.support.judging import run_async
from tests.support.reading import ROOT, make_message, read_single, to_jsonl
from traceloupe.cli.main import main
from traceloupe.datasets.regression import build_example
from traceloupe.exchange.share.builder import ShareBuilder
from traceloupe.privacy.rules import RedactionRules
from traceloupe.review.markdown import format_markdown
from traceloupe.team.rounds import Round
from traceloupe.ui.components.timeline.expansion import toggle_part
from traceloupe.ui.screens.mapping.dialog import open_mapping
from traceloupe.ui.screens.mapping.draft import MappingDraft
from traceloupe.ui.screens.project.file_import import load_traces

EMAIL = "maya@corp.example"
PLAIN = {"messages": [make_message("user", "Ask tom@shop.example"), make_message("assistant", "Done.")]}
RECORD = PLAIN | {"drafts": [{"text": f"Escalate to {EMAIL}", "first_name": "Bluebell"}]}
REDACTED_TEXT = "drafts[*].text: Escalate to [EMAIL_2]\ndrafts[*].first_name: [PERSON_1]"
NOW = datetime(2026, 3, 4, tzinfo=UTC)


async def load_records(*records):
    shell = await open_shell()
    await load_traces(shell.app, [MemoryFile("chats.jsonl", to_jsonl(*records).encode())])
    return shell


async def render_html(shell):
    for _ in range(2):  # the first render requests the conversation
        shell.render()
        await shell.app.wait_until_idle()
    return shell.app.host.html


@run_async
async def test_notice_names_the_path_and_offers_mapping():
    html = await render_html(await load_records(RECORD))
    assert "drafts[*].text (1)" in html and "open_mapping" in html


@run_async
async def test_mapping_starts_at_a_conversation_with_unmapped_fields():
    app = (await load_records(*({"question": f"Q{n}", "answer": "A"} for n in range(30)), RECORD)).app
    await open_mapping(app, "chats.jsonl")
    assert app.get_state(MappingDraft).samples[0].unmapped_fields


@pytest.mark.parametrize(("is_redacted", "expected"), [(False, EMAIL), (True, "[EMAIL_2]")])
@run_async
async def test_record_is_collapsed_until_opened(is_redacted, expected):
    shell = await load_records(RECORD)
    app = shell.app
    app.preferences = app.preferences.replace(redact_timeline=is_redacted)
    html = await render_html(shell)
    assert 'data-testid="unmapped-fields"' in html and "Escalate" not in html
    toggle_part(app, next(iter(app.project.conversations.rows)), 2, "text")
    assert f"Escalate to {expected}" in await render_html(shell)


@run_async
async def test_search_finds_unmapped_text():
    store = (await load_records(RECORD)).app.project.conversations
    assert await store.search(["escalate"]) == set(store.rows)


@run_async
async def test_share_has_redacted_fields_and_blind_assignment_has_none():
    project = (await load_records(RECORD)).app.project
    builder, ids = ShareBuilder(project, "Lee", NOW), tuple(project.conversations.rows)
    round_ = Round(id="r", name="All", created_at=NOW, picked_by="random", queues={"Ana": ids}, rules=RedactionRules())
    assert (await builder.build_conversation_share(ids)).items[0].conversation.unmapped_record.text == REDACTED_TEXT
    assert b"Escalate" not in (await builder.build_assignment_share(round_, "Ana")).to_bytes()


def test_command_prints_a_redacted_record_step_and_a_notice():
    result = CliRunner().invoke(main, ["read", "-", "--json", "--redact"], input=json.dumps(RECORD))
    assert json.loads(result.stdout)["steps"][2] == {"kind": "record", "name": "Unmapped fields", "text": REDACTED_TEXT}
    assert "drafts[*].text (1)" in result.stderr


def test_api_redacts_unmapped_fields():
    assert traceloupe.redact(traceloupe.parse([RECORD])[0]).unmapped_record.text == REDACTED_TEXT


def test_markdown_has_the_redacted_record():
    assert REDACTED_TEXT in format_markdown(read_single(RECORD), None, RedactionRules())


@pytest.mark.parametrize("rules", [RedactionRules(), RedactionRules(enabled=False)])
def test_judge_input_is_the_same_without_unmapped_fields(rules):
    judge = traceloupe.load_judges(ROOT / "test-files/demo-100-judges.json")[0].judge
    assert judge.build_transcript(read_single(RECORD), rules) == judge.build_transcript(read_single(PLAIN), rules)


def test_regression_example_has_no_unmapped_text():
    assert "Escalate" not in build_example(read_single(RECORD), None, (), "text").model_dump_json()
