import asyncio
import re
from html import unescape

from tests.coding.projects import PASS, make_category, make_conversation, make_failure, seed_project
from tests.support.host import open_shell
from traceloupe.coding.redaction import TaxonomyRedactor
from traceloupe.coding.transitions import TransitionCache
from traceloupe.reports.analysis.document import render_analysis_report
from traceloupe.review.labels import LABELS, Label, Pin
from traceloupe.review.queue import SELECTIONS
from traceloupe.traces.conversation import Step
from traceloupe.ui.screens.analyze.state import get_analysis


async def open_populated_shell(labels, categories=(), conversations=()):
    shell = await open_shell()
    await seed_project(shell.app.project, labels, categories, conversations)
    return shell


async def render_route(shell, fragment):
    shell.navigate(fragment)
    await shell.app.wait_until_idle()
    shell.render()
    return shell.app.host.slots["main"]


def test_every_tab_renders_empty_and_edge_case_projects():
    markup = "<img src=x>"
    projects = [
        ({"a": PASS}, []),
        ({"a": make_failure()}, [make_category("empty")]),
        (
            {"a": make_failure(markup, first_failure=99, disputed=True, picked_by="judge")},
            [make_category(markup, markup)],
        ),
        (
            {
                "a": make_failure(markup, first_failure=1, suggested_codes=(markup + "!",)),
                "b": make_failure(comment=markup),
            },
            [],
        ),
    ]

    async def run():
        assert "Nothing to analyze yet" in await render_route(await open_populated_shell({}), "#/analyze")
        for labels, categories in projects:
            shell = await open_populated_shell(labels, categories)
            for tab in ("", "breakdown", "transitions", "saturation", "unknown", "breakdown?by=gone&category=gone"):
                html = await render_route(shell, f"#/analyze/{tab}")
                assert "reviewed conversation" in html
                assert "<img" not in html
            assert "reviewed conversation" in await render_report(shell)
            assert "No such category" in await render_route(shell, "#/analyze/settle/gone")

    asyncio.run(run())


def test_the_yes_no_pass_skips_goes_back_and_undoes():
    async def run():
        labels = {
            "coded": make_failure("x"),
            "a": make_failure(),
            "b": make_failure("y"),
            "c": make_failure(),
            "passed": PASS,
        }
        shell = await open_populated_shell(labels, [make_category("k", "x")])
        await render_route(shell, "#/analyze/settle/k")

        def press_keys(keys):
            for key in keys:
                shell.handle_key(key)
            return {key: label.answers["k"] for key, label in shell.app.project[LABELS].items() if label.answers}

        assert press_keys("yz") == {}
        assert press_keys("jn") == {"b": False}
        assert press_keys("ky") == {"b": True}
        assert press_keys("ny") == {"a": True, "b": True, "c": False}
        assert "is settled" in shell.app.host.slots["main"]

    asyncio.run(run())


def test_representative_only_changes_rate_and_bar_selection():
    async def run():
        labels = {
            "fair": make_failure("x"),
            "passed": PASS,
            "sought": make_failure("x", picked_by="judge"),
            "unread": Label(),
        }
        shell = await open_populated_shell(labels, [make_category("k", "x")])
        assert "not how often your product fails" in await render_route(shell, "#/analyze")
        shell.dispatch('["screens.analyze.screen:set_representative_only"]', True)
        html = shell.app.host.slots["main"]
        assert "1 of 2 reviewed" in html
        shell.dispatch(unescape(re.search(r'data-click="([^"]*)"[^>]*category-bar', html)[1]))
        assert shell.app.project[SELECTIONS][shell.app.route.query["list"]].ids == ("fair",)

    asyncio.run(run())


async def render_report(shell, **rules):
    project = shell.app.project
    taxonomy_redactor = TaxonomyRedactor(
        project.conversations, get_analysis(shell.app), project.redaction.replace(**rules)
    )
    return await render_analysis_report(
        taxonomy_redactor, TransitionCache(project.conversations), "For ann@example.com", "today"
    )


def test_report_redacts_pii_in_every_section():
    steps = [Step("user", "My name is Maya Lindqvist, ann@example.com"), Step("assistant", "**Sorry**, Maya. " * 3)]
    truncated_email_pin = Pin(step=0, quote="ann@exam", code="rude to Maya", note="ask ann@example.com")
    labels = {
        "ann@example.com": make_failure("rude to Maya", comment="Maya was upset", first_failure=1),
        "pinned": make_failure("rude to Maya", pins=(truncated_email_pin,)),
        **{str(number): PASS for number in range(10)},
    }
    conversations = [
        make_conversation(key, steps, metadata={"owner": ("ann@example.com", "bob@example.com")[index % 2]})
        for index, key in enumerate(labels)
    ]
    named = make_category("c", "rude to Maya").replace(name="Upsets Maya", description="Told by ann@example.com")

    async def run():
        shell = await open_populated_shell(labels, [named], conversations)
        redacted, unredacted = await render_report(shell), await render_report(shell, enabled=False)
        assert not re.findall("Maya|Lindqvist|ann@|bob@", redacted)
        for part in ("Failure rate by owner", "was upset", "Sorry, [PERSON", "Where it goes wrong"):
            assert part in redacted
        assert "Maya was upset" in unredacted
        assert "Not redacted" in unredacted

    asyncio.run(run())


def test_report_redacts_name_detected_in_only_one_conversation():
    labels = {str(number): make_failure("slow", first_failure=1) for number in range(12)}
    conversations = [
        make_conversation(
            key,
            [Step("user", "my name is zorbal" if key == "11" else "hello"), Step("tool", "busy", name="page_zorbal")],
            metadata={"zorbal_shift": ("early", "with zorbal")[int(key) % 2]},
        )
        for key in labels
    ]

    async def run():
        named = make_category("c", "slow").replace(name="slow for zorbal")
        redacted = await render_report(await open_populated_shell(labels, [named], conversations))
        assert "zorbal" not in redacted
        for part in ("page_[TERM_1]", "by [TERM_1]_shift", "with [TERM_1]", "slow for ["):
            assert part in redacted

    asyncio.run(run())


def test_the_code_counts_of_a_category_exclude_a_pass():
    async def run():
        shell = await open_populated_shell(
            {"a": make_failure("x"), "b": PASS.replace(codes=("x",))}, [make_category("k", "x")]
        )
        return await render_route(shell, "#/analyze")

    assert re.findall(r'>x</span><span class="muted">(\d+)<', asyncio.run(run())) == ["1"]
