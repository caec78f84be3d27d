import asyncio
import json
import re
from contextlib import asynccontextmanager
from html import unescape

import pytest

from tests.support.host import MemoryFile, open_shell
from tests.support.judge_screen import JudgeScreenDriver, open_judge_screen
from tests.support.judging import RUDE, judge_rudeness, make_judged_chat, make_label, run_async
from tests.support.provider import FakeProvider
from traceloupe.audits.audit import get_answers, list_audits
from traceloupe.coding.taxonomy import CATEGORIES, Category
from traceloupe.formatting import format_percent
from traceloupe.review.labels import LABELS

MEASURE_ALL = {f"judge {RUDE.id}": "on", "sample": "", "seed": "0"}


def make_traffic(count=300, prefix="t"):
    """Return conversations of which every fourth is rude, over six weeks."""
    return [
        make_judged_chat(
            f"{prefix}{n}", n % 4 == 0, started_at=1.79e9 + n * 12_000, metadata={"grade": "recorded-grade"}
        )
        for n in range(count)
    ]


class AuditDriver(JudgeScreenDriver):
    @property
    def audit(self):
        return list_audits(self.project)[0]

    @property
    def answers(self):
        return get_answers(self.project, self.audit)[RUDE.id]

    @property
    def conversation_id(self):
        return re.search(r'data-conversation-id="(.*?)"', self.app.host.html)[1]

    async def open(self, *parts, **query):
        self.app.navigate(*parts, **query)
        return await self.show()

    async def tighten(self, count):
        dialogs = [{"count": str(count)}]
        return await self.run_action("audits.planning:tighten_rate", RUDE.id, dialogs=dialogs, package="monitor")

    async def press(self, *keys):
        for key in keys:
            self.shell.handle_key(key)
            await self.show()
        return self.app.host.html

    async def answer(self, count, is_inverted=False):
        for _ in range(count):
            await self.press("y" if ("You fool." in self.app.host.html) != is_inverted else "n")
        return self.app.host.html

    async def open_file(self, content):
        return await self.run_action("file_import:load_files", value=[MemoryFile("a.json", content)], package="project")

    async def export_part(self, reviewer):
        await self.run_action("audits.team:split_audit", self.audit.id, dialogs=[{"names": "A, B"}], package="monitor")
        await self.run_action("audits.team:send_part", self.audit.id, reviewer, package="monitor")
        await self.run_action("outbox:save_file", package="share")
        return self.app.host.downloads.popitem()[1]

    async def download_audit(self):
        await self.run_action("audits.team:download_audit", self.audit.id, package="monitor")
        return self.app.host.downloads.popitem()[1]

    async def wait_for_dialog(self):
        async with asyncio.timeout(10):
            while not self.app.dialog:
                await asyncio.sleep(0.002)
        self.shell.render()
        return self.app.host.html


@asynccontextmanager
async def open_traffic(provider=None, prefix="t"):
    async with open_judge_screen(provider) as judge_screen:
        screen = AuditDriver(judge_screen.shell)
        await screen.project.conversations.add(make_traffic(prefix=prefix))
        if not provider:
            await screen.set_code_check("fool")
        yield screen


def read_margin(html):
    return float(re.search(r'data-margin="(.*?)"', html)[1])


@run_async
async def test_tighten_runs_the_judge_and_opens_a_blind_queue():
    async with open_traffic() as screen:
        html = await screen.tighten(30)
        assert screen.conversation_id == screen.audit.conversation_ids[0]
        assert 'data-left="30"' in html
        assert "recorded-grade" not in html
        route = screen.app.route
        await screen.press("o", "m", "t", "j")
        assert (screen.app.route, screen.app.dialog) == (route, None)


@run_async
async def test_cost_and_reading_effort_are_shown_before_any_model_call():
    with FakeProvider(judge_rudeness) as provider:
        async with open_traffic(provider) as screen:
            screen.shell.dispatch(json.dumps(["screens.monitor.audits.planning:tighten_rate", RUDE.id]))
            html = await screen.wait_for_dialog()
            assert 'data-testid="estimate"' in html
            assert re.search(r"\d+ conversations for ±5 points", html)
            screen.app.close_dialog()
            await screen.show()
            assert (provider.requests, list_audits(screen.project)) == ([], [])


@run_async
async def test_answers_narrow_the_interval_and_create_no_labels():
    async with open_traffic() as screen:
        await screen.tighten(40)
        margins = [read_margin(await screen.answer(10)) for _ in range(4)]
        assert margins == sorted(set(margins), reverse=True)
        assert (len(screen.answers), len(screen.project[LABELS])) == (40, 40)


@run_async
async def test_undo_returns_to_the_previous_question():
    async with open_traffic() as screen:
        await screen.tighten(30)
        await screen.press("y", "n", "z")
        first_id, second_id = screen.audit.conversation_ids[:2]
        assert (screen.answers, screen.conversation_id) == ({first_id: True}, second_id)


@run_async
async def test_going_back_changes_an_answer_and_resumes_at_the_first_pending_question():
    async with open_traffic() as screen:
        await screen.tighten(30)
        await screen.press("y", "y", "k", "k", "n")
        ids = screen.audit.conversation_ids
        assert (screen.answers, screen.conversation_id) == ({ids[0]: False, ids[1]: True}, ids[2])


@run_async
async def test_answering_skipped_questions_narrows_the_interval():
    async with open_traffic() as screen:
        await screen.tighten(30)
        await screen.press("s")
        await screen.answer(10)
        await screen.press("s")
        skipped_margin = read_margin(await screen.answer(18))
        await screen.open("monitor", "audit", screen.audit.id, question="0", only="skipped")
        assert read_margin(await screen.answer(2)) < skipped_margin
        assert None not in screen.answers.values()


@run_async
async def test_tighten_extends_a_finished_audit():
    async with open_traffic() as screen:
        await screen.tighten(5)
        await screen.answer(5)
        html = await screen.tighten(7)
        assert (len(list_audits(screen.project)), len(screen.audit.items), len(screen.answers)) == (1, 12, 5)
        assert 'data-left="7"' in html


@run_async
async def test_tighten_starts_another_audit_after_new_traffic_is_loaded():
    async with open_traffic() as screen:
        await screen.tighten(5)
        await screen.answer(5)
        await screen.project.conversations.add(make_traffic(100, "u"))
        await screen.tighten(5)
        assert [audit.population_size for audit in list_audits(screen.project)] == [440, 340]
        assert 'data-testid="earlier-audits"' in await screen.open("monitor", RUDE.id)


@run_async
async def test_one_audit_asks_about_each_selected_category():
    async with open_traffic() as screen:
        other = Category(id="cheer", name="Cheerfulness")
        screen.project[CATEGORIES].put(other.id, other)
        await screen.open("judges", other.id)
        await screen.run_action("editor:set_kind", other.id, "check")
        await screen.run_action("check_form:set_text", other.id, "value", value="Gladly")
        await screen.run_action("runs:choose_and_run", dialogs=[MEASURE_ALL | {"judge cheer": "on"}], package="monitor")
        screen.shell.dispatch(json.dumps(["screens.monitor.audits.planning:tighten_rate", RUDE.id]))
        await screen.wait_for_dialog()
        screen.shell.dispatch(json.dumps(["screens.monitor.audits.planning:toggle_category", other.id]), True)
        screen.shell.dispatch('["components.dialogs:submit_prompt"]', {"count": "5"})
        await screen.show()
        await screen.press("y", "n")
        first_id, second_id = screen.audit.conversation_ids[:2]
        assert get_answers(screen.project, screen.audit) == {RUDE.id: {first_id: True}, other.id: {first_id: False}}
        assert screen.conversation_id == second_id


@run_async
async def test_a_part_is_answered_in_another_project_and_merged_back():
    async with open_traffic(prefix="ann@example.com/") as lead:
        await lead.tighten(10)
        reviewer = AuditDriver(await open_shell())
        await reviewer.open_file(await lead.export_part("B"))
        await reviewer.run_action("screen:accept_share", True, package="share")
        reviewer.project = reviewer.app.project
        assert 'data-testid="audit-result"' in await reviewer.answer(5)
        assert 'data-testid="audit"' in await lead.open_file(await reviewer.download_audit())
        assert set(lead.answers) == {item.conversation_id for item in lead.audit.items if item.reviewer == "B"}


@run_async
async def test_a_part_has_no_pii_metadata_or_verdicts():
    async with open_traffic(prefix="ann@example.com/") as screen:
        await screen.tighten(10)
        content = await screen.export_part("B")
    assert len(json.loads(content)["items"]) == 5
    assert not re.findall(rb"example\.com|recorded-grade|flagged|stratum|verdict", content)


@run_async
async def test_a_whole_audit_file_opens_its_queue_in_a_project_with_the_same_traces():
    async with open_traffic() as lead:
        await lead.tighten(10)
        await lead.answer(3)
        other = AuditDriver(await open_shell())
        await other.project.conversations.add(make_traffic())
        assert 'data-left="7"' in await other.open_file(await lead.download_audit())


@run_async
async def test_judges_screen_reports_drift_when_answers_contradict_the_validation():
    async with open_traffic() as screen:
        for split in ("dev", "test"):
            await screen.run_action("agreement:validate", RUDE.id, split)
        await screen.tighten(80)
        await screen.answer(80, is_inverted=True)
        html = await screen.open("judges", RUDE.id)
        assert 'data-testid="judge-audits"' in html
        assert 'data-testid="drift"' in html


@pytest.mark.parametrize("method", ["count", "labels", "post_stratified", "corrected", "audit"])
@run_async
async def test_analyze_monitor_and_both_reports_show_the_same_rate_and_basis(method):
    async with open_traffic() as screen:
        labels = screen.project[LABELS]
        if method in ("count", "post_stratified"):
            numbers = range(300 if method == "count" else 80)
            labels.write({f"t{n}": make_label(f"t{n}", n % 4 == 0 or n % 25 == 0) for n in numbers})
        if method == "corrected":
            labels.write({key: label.replace(picked_by="filter") for key, label in labels.items()})
        if method != "labels":
            for split in ("dev", "test"):
                await screen.run_action("agreement:validate", RUDE.id, split)
        await screen.run_action("runs:choose_and_run", dialogs=[MEASURE_ALL], package="monitor")
        if method == "audit":
            await screen.tighten(40)
            await screen.answer(40)
        monitor, analyze = await screen.open("monitor"), await screen.open("analyze")
        for kind in ("json", "html"):
            await screen.run_action("screen:export_report", kind, package="monitor")
        await screen.run_action("report:export_report", dialogs=[{"title": "All", "examples": "on"}], package="analyze")
        data, monitor_report, manager_report = (content.decode() for content in screen.app.host.downloads.values())

    rate = json.loads(data)["categories"][0]["overall"]["failure_rate"]
    assert rate["method"] == method
    value = format_percent(rate["value"])
    assert re.search(r'stat-value">(.*?)<', monitor)[1] == value
    assert re.search(r'bars-text"><strong>(.*?)<', analyze)[1] == value
    assert re.search(r'bars-text"><strong>(.*?)<', manager_report)[1] == value
    assert re.search(r'"headline">\D*(\d+%)', monitor_report)[1] == value
    for html in (monitor, analyze, monitor_report, manager_report):
        assert rate["basis"] in unescape(html)
        assert all(format_percent(rate[bound]) in html for bound in ("low", "high"))


@run_async
async def test_analyze_without_labels_shows_the_audited_rate():
    async with open_traffic() as screen:
        screen.project[LABELS].delete(*screen.project[LABELS])
        await screen.tighten(30)
        await screen.answer(30)
        monitor, analyze = await screen.open("monitor"), await screen.open("analyze")
    assert re.search(r'bars-text"><strong>(.*?)<', analyze)[1] == re.search(r'stat-value">(.*?)<', monitor)[1]


@run_async
async def test_manager_report_without_labels_has_the_trend_and_audited_examples():
    async with open_traffic() as screen:
        screen.project[LABELS].delete(*screen.project[LABELS])
        await screen.tighten(30)
        await screen.answer(30)
        await screen.run_action("report:export_report", dialogs=[{"title": "All", "examples": "on"}], package="analyze")
        report = screen.app.host.downloads["all.html"].decode()
    assert '<figure class="line-chart"' in report
    assert report.count("You fool.") == 3
