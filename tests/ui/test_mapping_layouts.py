"""The mapping dialog's message layouts, suggestions, and the references that follow a changed id."""

import asyncio
import json

import pytest

from tests.support.host import MemoryFile, open_shell
from tests.support.judging import NOW, run_async
from tests.support.reading import as_bytes, load
from tests.ui.test_mapping import TICKETS, apply_ticket_mapping, list_outlines, open_mapping_dialog, set_paths
from traceloupe.audits.audit import AUDIT_ANSWERS, AUDITS, Audit, AuditAnswer, AuditedJudge, AuditItem, Stratum
from traceloupe.coding.taxonomy import Category
from traceloupe.exchange.share.redaction import OriginalResolver
from traceloupe.judges.splits import SPLITS, SplitAssignment
from traceloupe.privacy.rules import RedactionRules
from traceloupe.project.mappings import MAPPINGS, get_mappings
from traceloupe.review.labels import LABELS, Label
from traceloupe.review.opinions import REVIEWER_LABELS, ReviewerLabels
from traceloupe.review.queue import SELECTIONS, Selection
from traceloupe.services.mapping_suggestions import plan_mapping_suggestion
from traceloupe.team.rounds import ROUNDS, Round
from traceloupe.traces.options import ReadOptions
from traceloupe.ui.components.runs.paste import submit_answer
from traceloupe.ui.screens.mapping import dialog, fields
from traceloupe.ui.screens.mapping.draft import MappingDraft
from traceloupe.ui.screens.project.file_import import load_traces

ROWS = [
    {"case": case, "by": speaker, "says": f"{text} {case}"}
    for speaker, text in (("C", "Question"), ("B", "Answer"))
    for case in (1, 2)
]
GROUPED = [[f"user: Question {case}", f"assistant: Answer {case}"] for case in (1, 2)]


async def apply_row_mapping(app):
    fields.set_layout(app, "rows")
    set_paths(app, group_by="case", role="by", text="says")
    fields.set_role(app, "user", "C")
    fields.set_role(app, "assistant", "B")
    await dialog.submit_mapping(app, {})
    return app


@run_async
async def test_grouping_stored_rows_equals_loading_with_the_mapping():
    app = await apply_row_mapping(await open_mapping_dialog(ROWS))
    expected, _ = load(ROWS, options=ReadOptions(get_mappings(app.project)))
    assert await list_outlines(app) == GROUPED
    assert list(app.project.conversations.rows) == [conversation.id for conversation in expected]


@run_async
async def test_grouping_merges_labels_and_a_failed_row_fails_the_conversation():
    app = await open_mapping_dialog(ROWS)
    ids, labels = list(app.project.conversations.rows), app.project[LABELS]
    labels.write({ids[0]: Label(verdict="pass"), ids[2]: Label(verdict="fail", codes=("curt",))})
    await apply_row_mapping(app)
    first_id = next(iter(app.project.conversations.rows))
    assert {key: (label.verdict, label.codes) for key, label in labels.items()} == {first_id: ("fail", ("curt",))}


@run_async
async def test_removing_a_grouping_restores_the_rows_in_the_same_split():
    app = await open_mapping_dialog(ROWS)
    ids = set(app.project.conversations.rows)
    await apply_row_mapping(app)
    app.project[SPLITS].write(dict.fromkeys(app.project.conversations.rows, SplitAssignment(split="train")))
    await dialog.open_mapping(app, "file.json")
    set_paths(app, group_by="", role="", text="")
    await dialog.submit_mapping(app, {})
    assert set(app.project.conversations.rows) == ids
    assert {app.project[SPLITS][key].split for key in ids} == {"train"}


@run_async
async def test_remapping_moves_splits_reviews_rounds_selections_and_audits():
    app = await open_mapping_dialog(TICKETS)
    project, old_id = app.project, next(iter(app.project.conversations.rows))
    project[SPLITS].put(old_id, SplitAssignment(split="test"))
    project[REVIEWER_LABELS].put(old_id, ReviewerLabels(own=Label(verdict="fail")))
    project[SELECTIONS].put("s", Selection(name="Sample", ids=(old_id,)))
    project[ROUNDS].put(
        "r",
        Round(
            id="r", name="All", created_at=NOW, picked_by="random", queues={"Ana": (old_id,)}, rules=RedactionRules()
        ),
    )
    judge = AuditedJudge(category=Category(id="c", name="Curt"), fingerprint="f")
    stratum = Stratum(name="Flagged", verdicts={"P": (old_id,)}, expected_rates=(0.5,))
    item = AuditItem(conversation_id=old_id, stratum=0, probability=1)
    project[AUDITS].put("a", Audit(id="a", created_at=NOW, judges=(judge,), strata=(stratum,), items=(item,)))
    answer = AuditAnswer(audit_id="a", category_id="c", conversation_id=old_id, present=True, answered_at=NOW)
    project[AUDIT_ANSWERS].put(answer.key, answer)
    await apply_ticket_mapping(app)
    new_id = next(iter(project.conversations.rows))
    assert new_id != old_id and project[SPLITS][new_id].split == "test"
    assert (
        list(project[REVIEWER_LABELS])
        == Audit.model_validate(project[AUDITS]["a"].model_dump()).conversation_ids
        == [new_id]
    )
    assert project[SELECTIONS]["s"].ids == project[ROUNDS]["r"].queues["Ana"] == (new_id,)
    assert [answer.conversation_id for answer in project[AUDIT_ANSWERS].values()] == [new_id]
    assert OriginalResolver(project).resolve_conversation_id(old_id) == new_id


@run_async
async def test_extra_step_is_added_and_removed_without_changing_the_id():
    content = [{"question": "Hi", "answer": "Hello", "drafts": [{"text": "Greet the customer back first."}]}]
    app = await open_mapping_dialog(content)
    ids = list(app.project.conversations.rows)
    for kind, step_count in (("reasoning", 3), ("", 2)):
        await dialog.open_mapping(app, "file.json")
        fields.set_extra_step(app, kind, "drafts[*].text")
        await dialog.submit_mapping(app, {})
        await load_traces(app, [MemoryFile("file.json", as_bytes(content))])
        assert [(row.id, row.steps) for row in app.project.conversations.rows.values()] == [(ids[0], step_count)]


@run_async
async def test_pasted_suggestion_fills_the_preview_and_saves_nothing():
    shell = await open_shell()
    app = shell.app
    await load_traces(app, [MemoryFile("file.json", as_bytes(ROWS))])
    await dialog.open_mapping(app, "file.json")
    task = asyncio.create_task(dialog.suggest_mapping(app, False))
    await asyncio.sleep(0)
    roles = [{"name": "C", "role": "user"}, {"name": "B", "role": "assistant"}]
    submit_answer(app, {"answer": json.dumps({"group_by": "case", "role": "by", "text": "says", "roles": roles})})
    await task
    assert [len(preview.steps) for preview in app.get_state(MappingDraft).build_previews()] == [2, 2]
    assert 'data-testid="mapping"' in str(app.dialog.view(app)) and not app.project[MAPPINGS]


def test_suggestion_prompt_is_redacted_before_it_is_truncated():
    records = [{"customer_name": "Odalys Brennwick", "log": [{"says": "x " * 22 + "odalys.brennwick@example.org"}]}]
    prompt = plan_mapping_suggestion(records, RedactionRules()).call.user
    assert '"says"' in prompt and "odalys" not in prompt.lower()


def test_suggestion_prompt_includes_a_rare_message_shape():
    messages = [{"by": "C", "says": "Hi"}] * 80 + [{"by": "B", "op": "track"}]
    prompt = plan_mapping_suggestion([{"log": messages}], RedactionRules()).call.user
    assert '"op"' in prompt and len(prompt) < 400


@pytest.mark.parametrize("opens_settings", [False, True])
@run_async
async def test_dialog_returns_after_the_setup_notice_unless_the_route_changed(opens_settings):
    app = await open_mapping_dialog(ROWS)
    await dialog.suggest_mapping(app, True)
    app.close_dialog()
    if opens_settings:
        app.navigate("settings")
    await asyncio.sleep(0)
    assert (app.dialog is None) == opens_settings
