"""What the Judges and Analyze screens show of redaction."""

import asyncio
import re

from tests.support.judge_screen import open_judge_screen
from tests.support.judging import RUDE, create_validator, list_split_ids, make_verdict, run_async
from tests.support.provider import FakeProvider
from traceloupe.judges.drafting import draft_judge
from traceloupe.judges.files import import_judges
from traceloupe.judges.splits import assign_splits
from traceloupe.review.labels import LABELS, Label
from traceloupe.traces.conversation import Step
from traceloupe.traces.identity import build_conversation

KEEP_ACTION = "screens.judges.redaction:set_kind_kept"


async def add_linking_conversations(project):
    steps = [Step("assistant", "See norvik.com/help")]
    keys = [f"link{number}" for number in range(12)]
    await project.conversations.add(
        build_conversation(key, [Step("user", f"{key} bo@mail.test"), *steps]) for key in keys
    )
    project[LABELS].write(dict.fromkeys(keys, Label(verdict="pass")))
    assign_splits(project)
    assert set(keys) & set(list_split_ids(project, "dev"))


@run_async
async def test_editor_lists_the_replaced_values():
    async with open_judge_screen() as screen:
        html = await screen.run_action("editor:set_prompt", RUDE.id, value="Links must be on norvik.com.")
        assert "norvik.com</bdi> → [URL_901]" in html


@run_async
async def test_keeping_a_cited_kind_sends_only_that_kind_unredacted():
    def respond(request):
        return make_verdict("fool" in request.user or "[URL_1]" in request.user)

    with FakeProvider(respond) as provider:
        async with open_judge_screen(provider) as screen:
            await add_linking_conversations(screen.project)
            await screen.run_action("agreement:validate", RUDE.id, "dev", dialogs=[{}])
            html = await screen.show("disagreements")
            assert re.findall(rf"{KEEP_ACTION}&#34;,&#34;\w+&#34;,&#34;(\w+)", html) == ["url"]
            assert "norvik" not in provider.sent

            await screen.run_action("redaction:set_kind_kept", RUDE.id, "url", True)
            assert create_validator(screen.project, provider.build_settings()).get_metrics("dev") is None
            await screen.run_action("agreement:validate", RUDE.id, "dev", dialogs=[{}])
            assert "norvik.com/help" in provider.sent
            assert "bo@mail.test" not in provider.sent
            assert 'data-testid="disagreement"' not in await screen.show("disagreements")
            assert screen.project.redaction.off == ()


@run_async
async def test_imported_judge_does_not_keep_a_kind():
    async with open_judge_screen() as screen:
        await screen.run_action("redaction:set_kind_kept", RUDE.id, "url", True)
        exported = await create_validator(screen.project).build_judge()
        import_judges(screen.project, [exported])
        imported = await create_validator(screen.project).build_judge()
        assert (exported.redaction.off, imported.redaction.off, imported.kept_kinds) == (("url",), (), ())


@run_async
async def test_draft_keeps_a_category_value_for_transcripts_to_match():
    async with open_judge_screen() as screen:
        category = RUDE.replace(description="It links outside norvik.com.")
        assert "norvik.com" in (await draft_judge(screen.project, category)).prompt


@run_async
async def test_report_dialog_previews_the_quotes_of_the_export():
    async def read_quotes():
        async with asyncio.timeout(10):
            while "<blockquote" not in screen.app.host.slots["dialog"]:
                await asyncio.sleep(0.002)
        return re.findall("<blockquote.*?</blockquote>", screen.app.host.slots["dialog"])

    async with open_judge_screen() as screen:
        shell, labels = screen.shell, screen.project[LABELS]
        labels.write({key: label.replace(comment=f"{key} bo@mail.test") for key, label in labels.items()})
        shell.dispatch('["screens.analyze.report:export_report"]')
        quotes = await read_quotes()
        assert "[EMAIL_" in quotes[0]
        shell.dispatch('["screens.analyze.report:set_option","redact"]', False)
        assert "bo@mail.test" in (await read_quotes())[0]
        shell.dispatch('["components.dialogs:submit_prompt"]', {"title": "t", "examples": "on", "redact": "on"})
        await screen.app.wait_until_idle()
        assert re.findall("<blockquote.*?</blockquote>", screen.app.host.downloads["t.html"].decode()) == quotes
