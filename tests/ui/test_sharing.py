"""Redaction and data safety in the share dialog and the Team screen."""

import asyncio
import json
import re

from tests.support.host import MemoryFile, open_shell
from tests.support.judging import NOW, RUDE, make_judged_chat, run_async
from tests.support.monitoring import CHECK
from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.exchange.share.returned_labels import ReturnedEntry, ReturnedLabels
from traceloupe.judges.versions import JudgeVersion, add_version
from traceloupe.llm.settings import ApiKey
from traceloupe.monitoring.sampling import Sampling
from traceloupe.review.labels import LABELS, Label
from traceloupe.team.rounds import ROUNDS
from traceloupe.traces.conversation import Step
from traceloupe.traces.identity import build_conversation
from traceloupe.ui.screens.monitor.runs import run_monitor
from traceloupe.ui.screens.settings.provider import get_provider_settings, save_api_key


async def dispatch_action(shell, name, *args):
    shell.dispatch(json.dumps([name]), *args)
    await shell.app.wait_until_idle()
    shell.render()


def build_returned_file(*ids):
    entries = tuple(ReturnedEntry(conversation_id=key, label=Label(verdict="pass")) for key in ids)
    return MemoryFile("ana.json", ReturnedLabels(reviewer="Ana", sent_at=NOW, entries=entries).to_json().encode())


@run_async
async def test_unredacted_share_preview_removes_only_the_api_key():
    shell = await open_shell()
    app, key = shell.app, "opensesame-of-no-known-shape"
    save_api_key(app, ApiKey(key, get_provider_settings(app).address), is_persistent=False)
    await app.project.conversations.add([build_conversation("a", [Step("user", f"ada@example.com tried {key}")])])
    await dispatch_action(shell, "screens.share.dialog:open_share")
    assert "ada@" not in app.host.slots["dialog"]
    await dispatch_action(shell, "screens.share.dialog:set_redact", False)
    assert "ada@example.com tried [KEY]" in app.host.slots["dialog"].partition("Exactly as")[0]
    await dispatch_action(shell, "screens.share.outbox:save_file")
    assert b"ada@example.com tried [KEY]" in app.host.downloads["my-project-share.json"]
    await dispatch_action(shell, "screens.share.dialog:open_share")
    assert "ada@" not in app.host.slots["dialog"]


@run_async
async def test_valid_files_merge_and_invalid_files_are_reported():
    shell = await open_shell(fragment="#/team")
    app = shell.app
    await app.project.conversations.add([make_judged_chat("a")])
    files = [MemoryFile("cut.json", build_returned_file("a").content[:-9]), MemoryFile("f.json", b'{"feedback": []}')]
    await dispatch_action(
        shell, "screens.team.returned_labels:merge_files", [*files, build_returned_file("a", "elsewhere")]
    )
    assert list(app.project[LABELS]) == ["a"]
    for cause in ("cut.json is not valid", "f.json is another kind", "1 label is for conversations that this"):
        assert cause in app.host.slots["banners"]


@run_async
async def test_merge_requires_confirmation_when_it_unblinds_the_lead():
    shell = await open_shell(fragment="#/team")
    app = shell.app
    await app.project.conversations.add(make_judged_chat(key) for key in "ab")
    await dispatch_action(shell, "screens.team.rounds:show_round_dialog")
    await dispatch_action(shell, "screens.team.rounds:set_form_field", "Ana", "names")
    await dispatch_action(shell, "screens.team.rounds:set_form_field", "100", "overlap")
    await dispatch_action(shell, "screens.team.rounds:set_with_me", True)
    await dispatch_action(shell, "screens.team.rounds:submit_round", {})
    assert [sorted(ids) for round_ in app.project[ROUNDS].values() for ids in round_.queues.values()] == [
        ["a", "b"]
    ] * 2
    shell.handle_drop([build_returned_file("a")])
    while not (app.dialog or app.project[LABELS] or app.toast):
        await asyncio.sleep(0)
    assert "before you finish" in app.dialog.title
    await dispatch_action(shell, "components.dialogs:close_dialog")
    assert not app.project[LABELS]


@run_async
async def test_monitor_slices_and_the_list_of_disputes_follow_the_redact_toggle():
    shell = await open_shell()
    app, project = shell.app, shell.app.project
    steps = [Step("user", "ada@example.com here, my name is zorbal")]
    await project.conversations.add([build_conversation("a", steps, metadata={"owner": "zorbal, for bo@example.com"})])
    project[LABELS].put("a", Label(disputed=True))
    project[CATEGORIES].put(RUDE.id, RUDE)
    add_version(project, JudgeVersion(category_id=RUDE.id, kind="check", check=CHECK.check))
    await run_monitor(app, [RUDE.id], Sampling())

    async def render_text(fragment, redact):
        app.preferences = app.preferences.replace(redact_timeline=redact)
        shell.navigate(fragment)
        for _ in range(3):
            await app.wait_until_idle()
            shell.render()
        return re.sub("<[^>]*>", "", app.host.html)

    assert "zorbal, for bo@example.com" in await render_text("#/monitor?by=metadata.owner", False)
    redacted = await render_text("#/monitor?by=metadata.owner", True)
    assert "[TERM_1], for [EMAIL_1]" in redacted and "zorbal" not in redacted
    redacted = await render_text("#/team/settle", True)
    assert "[EMAIL] here" in redacted and "ada@" not in redacted
