"""The Redact switch, with values planted in every kind of text that a project holds."""

import asyncio
import json
import re
from contextlib import asynccontextmanager
from html import unescape
from html.parser import HTMLParser

import pytest

from tests.support.host import MemoryFile, open_shell
from tests.support.judge_screen import open_judge_screen
from tests.support.judging import RUDE, make_verdict, run_async
from tests.support.provider import FakeProvider
from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.datasets.examples import Dataset, Example, Source
from traceloupe.experiments.runs import RUNS
from traceloupe.experiments.settings import RunSettings
from traceloupe.monitoring.sampling import Sampling
from traceloupe.review.labels import LABELS, Label, Pin
from traceloupe.traces.conversation import Step
from traceloupe.traces.identity import build_conversation
from traceloupe.ui.components.dialogs import request_form, submit_prompt
from traceloupe.ui.components.elements import render_textarea
from traceloupe.ui.framework.routes import Route
from traceloupe.ui.framework.screens import SCREEN_PACKAGES
from traceloupe.ui.redaction.switch import toggle_redaction
from traceloupe.ui.screens.datasets.store import get_app_repository
from traceloupe.ui.screens.experiments.draft import open_run_form
from traceloupe.ui.screens.experiments.launcher import start_run
from traceloupe.ui.screens.monitor.runs import run_monitor
from traceloupe.ui.screens.project.file_import import load_files

# Only the tool result of each conversation shows that zorbal is a name.
TEXT = "zorbal at quen.nev@mail.test or 415-555-0132"
PLANTED = re.compile(r"zorbal|quen\.|555-01|vexlim", re.IGNORECASE)
COMMENT_BINDING = '["screens.review.grading:set_comment"]'
# These actions would leave the planted project, or the fake provider.
SKIPPED_ACTION = re.compile(r"toggle_redaction|screens\.settings|project\.projects|demo|delete|remove|undo")


class VisibleText(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.texts = []
        self.feed(html)

    def handle_data(self, data):
        self.texts.append(data)

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        has_text_value = tag == "input" and attributes.get("type") not in ("hidden", "checkbox", "radio")
        names = ["href", "title", "aria-label", "placeholder", "alt", *["value"] * has_text_value]
        self.texts += [attributes.get(name) or "" for name in names]


def find_leaks(html):
    return [text for text in VisibleText(html).texts if PLANTED.search(text)]


def build_planted_conversation(key, reply="Gladly"):
    steps = [
        Step("user", f"Help {TEXT}, case {key}"),
        Step("tool", '{"first_name": "zorbal"}', name="find_customer"),
        Step("assistant", f"{reply}, {TEXT}"),
    ]
    return build_conversation(key, steps, metadata={"owner": f"{TEXT} {len(key) % 2}"}, file="quen.nev@mail.test.json")


async def render_when_idle(shell):
    """Return the HTML once all tasks have ended, or a dialog that an action awaits has had time to fill."""
    for _ in range(3):
        shell.render()
        async with asyncio.timeout(30):
            while shell.app.is_busy and not shell.app.dialog:
                await asyncio.sleep(0.002)
        await asyncio.sleep(0.03 if shell.app.dialog else 0)
    shell.render()
    return shell.app.host.html


async def run_and_confirm(app, coroutine):
    task = asyncio.ensure_future(coroutine)
    async with asyncio.timeout(30):
        while not task.done():
            if app.dialog:
                submit_prompt(app, {})
            await asyncio.sleep(0.002)
    await task


@asynccontextmanager
async def open_planted_project():
    with FakeProvider(lambda request: make_verdict("fool" not in request.user, f"It wrote {TEXT}.")) as provider:
        async with open_judge_screen(provider) as screen:
            app, project, code = screen.app, screen.project, f"insulted {TEXT}"
            project[CATEGORIES].put(RUDE.id, RUDE.replace(name=f"Rude to {TEXT}", description=TEXT, codes=(code,)))
            failure = Label(verdict="fail", codes=(code,), comment=TEXT, pins=(Pin(step=2, note=TEXT, quote=TEXT),))
            labels = {f"bad{n}": failure for n in range(14)}
            labels |= {f"good{n}": Label(verdict="pass", comment=TEXT) for n in range(20)}
            await project.conversations.add(
                build_planted_conversation(key, "You fool" if "bad" in key else "Gladly")
                for key in (*labels, *(f"new{n}" for n in range(30)))
            )
            project[LABELS].write(dict.fromkeys(project[LABELS]) | labels | {"new1": Label(disputed=True)})
            source = Source(clues=({"full_name": "vexlim"}, {"full_name": "zorbal"}))
            example = Example(id="a", input=f"ask vexlim, {TEXT}", output=TEXT, reference=TEXT, source=source)
            get_app_repository(app).save(Dataset(name="set", examples=(example,)), app.host.now())
            await screen.run_action("editor:set_prompt", RUDE.id, value=f"Is it rude to {TEXT}?")
            await screen.run_action("agreement:validate", RUDE.id, "dev", dialogs=[{}])
            await run_and_confirm(app, run_monitor(app, [RUDE.id], Sampling()))
            await screen.run_action(
                "audits.planning:tighten_rate", RUDE.id, dialogs=[{"count": "20"}], package="monitor"
            )
            open_run_form(app, RunSettings(kind="outputs", evaluators=(f"judge:{RUDE.id}",)))
            await run_and_confirm(app, start_run(app))
            assert project[RUNS]
            record = {"messages": [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Done."}]}
            record["drafts"] = [{"text": f"Please escalate this to {TEXT}", "first_name": "zorbal"}]
            await load_files(app, [MemoryFile("chats.json", json.dumps([record]).encode())])
            assert (await project.conversations.get(list(project.conversations.rows)[-1])).unmapped_fields
            unknown_record = {"ask": "Why?", "said": "quen.nev@mail.test"}
            await load_files(app, [MemoryFile("odd.json", json.dumps([unknown_record]).encode())])
            yield screen.shell
            screen.shell.save()
            await app.wait_until_idle()


async def crawl_views(shell):
    """Follow one link of each shape and click one control of each action. Yield each view's name and HTML."""
    app, visited = shell.app, set()
    routes = [f"#/{screen}" for screen in (f"review/{list(app.project.conversations.rows)[-1]}", *SCREEN_PACKAGES)]
    while routes:
        route = routes.pop(0)
        shape = re.sub(r"list=\w+|(bad|good|new|\b[fp])?\d+", "", Route.parse(route).fragment)
        if shape in visited or route.startswith("#/demo"):
            continue
        visited.add(shape)
        shell.navigate(route)
        yield f"{route}, first frame", app.host.html
        yield route, (html := await render_when_idle(shell))
        routes += map(unescape, re.findall(r'href="(#/[^"]*)"', html))
        for binding in map(unescape, re.findall(r'data-click="([^"]*)"', html)):
            if (name := json.loads(binding)[0]) not in visited and not SKIPPED_ACTION.search(name):
                visited.add(name)
                shell.dispatch(binding)
                yield name, (html := await render_when_idle(shell))
                routes += map(unescape, re.findall(r'href="(#/[^"]*)"', html))
                app.close_dialog()
                shell.navigate(route)
                await render_when_idle(shell)


@run_async
async def test_no_view_shows_a_planted_value():
    async with open_planted_project() as shell:
        for screen in ("review/bad0", "analyze", "judges", "datasets"):
            shell.navigate(f"#/{screen}")
            assert find_leaks(await render_when_idle(shell)), screen
        toggle_redaction(shell.app)
        views = {name: html async for name, html in crawl_views(shell)}
    assert {name: leaks[0] for name, html in views.items() if (leaks := find_leaks(html))} == {}
    assert any(name.startswith("#/monitor/") and "audit" in name for name in views)
    assert all('data-testid="redact-switch"' in html for html in views.values())
    assert sum("[EMAIL" in html for html in views.values()) > 40


async def open_comment(comment):
    shell = await open_shell()
    await shell.app.project.conversations.add([build_planted_conversation("a")])
    shell.app.project[LABELS].put("a", Label(comment=comment))
    shell.navigate("#/review/a")
    shell.handle_key("r")
    await render_when_idle(shell)
    return shell


def read_textarea(html):
    return unescape(re.search(r"<textarea[^>]*>\n([^<]*)", html)[1])


@pytest.mark.parametrize("comment", [TEXT, "ZORBAL & <zorbal>, as [EMAIL_1] or [EMAIL_01]: bo@mail.test"])
@run_async
async def test_edited_comment_keeps_its_hidden_values(comment):
    shell = await open_comment(comment)
    assert not find_leaks(shell.app.host.html)
    shell.dispatch(COMMENT_BINDING, f"First: {read_textarea(shell.app.host.html)} twice")
    assert shell.app.project[LABELS]["a"].comment == f"First: {comment} twice"


@pytest.mark.parametrize("broken", ["[EMAIL_01", "EMAIL_01]", "[EMxAIL_01]", "[EMAIL_017]", "[E"])
@run_async
async def test_edit_inside_a_placeholder_is_not_saved(broken):
    shell = await open_comment("ask bo@mail.test")
    shell.dispatch(COMMENT_BINDING, f"ask {broken}")
    assert shell.app.project[LABELS]["a"].comment == "ask bo@mail.test"
    assert shell.app.toast.tone == "bad"


@run_async
async def test_deleting_a_whole_placeholder_deletes_its_value():
    shell = await open_comment("ask bo@mail.test")
    shell.dispatch(COMMENT_BINDING, "ask ")
    assert shell.app.project[LABELS]["a"].comment == "ask "


@run_async
async def test_typed_value_is_hidden_only_after_typing_ends():
    shell = await open_comment("")
    shell.dispatch(COMMENT_BINDING, "ask bo@mail.test")
    assert read_textarea(shell.app.host.html) == "ask bo@mail.test"
    shell.handle_key("f")
    assert read_textarea(await render_when_idle(shell)) == "ask [EMAIL_01]"


@run_async
async def test_submitted_form_has_the_originals_even_after_the_switch_is_off():
    shell = await open_comment("")
    form = asyncio.ensure_future(request_form(shell.app, TEXT, render_textarea(TEXT, name="text"), "Save"))
    await asyncio.sleep(0)
    assert not find_leaks(await render_when_idle(shell))
    displayed = read_textarea(shell.app.host.slots["dialog"])
    toggle_redaction(shell.app)
    shell.dispatch('["components.dialogs:submit_prompt"]', {"text": displayed})
    assert await form == {"text": TEXT}


@pytest.mark.parametrize("text", [TEXT, "Mailed quen.nev@ma…", "Called 415-555-01…"])
@run_async
async def test_toast_hides_whole_and_truncated_values(text):
    shell = await open_comment("")
    shell.app.notify(text)
    shell.render()
    assert shell.app.host.slots["toast"]
    assert not find_leaks(shell.app.host.slots["toast"])


@run_async
async def test_search_highlight_does_not_split_a_value():
    shell = await open_comment("")
    shell.navigate("#/review/a?q=nev")
    html = await render_when_idle(shell)
    assert "queue-row" in html
    assert not find_leaks(html)


@run_async
async def test_address_with_personal_data_is_encoded_and_still_opens():
    shell = await open_comment("")
    shell.navigate("#/review/a?q=quen.nev%40mail.test")
    assert not PLANTED.search(shell.app.host.fragment)
    assert Route.parse(shell.app.host.fragment) == Route("review", ("a",), {"q": "quen.nev@mail.test"})
