"""Visits every screen and main dialog, first empty and then with data, and yields the name of each view."""

import json
from pathlib import Path

from playwright.sync_api import expect

from tests.support.judging import SAMPLES, make_verdict
from tests.support.page_driver import PageDriver, make_upload
from tests.support.provider import FakeProvider
from tests.support.retrieval import QUESTIONS, serve_retrieval_app
from traceloupe.ui.framework.screens import SCREEN_PACKAGES

SPANS = Path(__file__).parents[1] / "experiments" / "genkit-trace.json"


class ScreenCrawler(PageDriver):
    """The page needs a context from `PageDriver.create_context`."""

    def __iter__(self):
        yield from self.visit_empty_screens()
        with FakeProvider(self.respond) as provider:
            provider.configure_page(self.page)
            for visit in (
                self.visit_review,
                self.visit_analyze,
                self.visit_judges,
                self.visit_monitor,
                self.visit_synthesis,
                self.visit_experiments,
            ):
                yield from visit()
        for visit in (self.visit_team, self.visit_privacy, self.visit_spans_and_mapping, self.visit_share):
            yield from visit()

    @staticmethod
    def respond(request):
        return (
            make_verdict("sorry" in request.user.lower(), "It apologises.")
            if "verdict" in str(request.schema)
            else None
        )

    def visit_dialog(self, name, *action, close=None):
        self.click_action(*action)
        expect(self.page.locator("#dialog .dialog")).to_be_visible()
        yield f"dialog: {name}"
        close() if close else self.page.keyboard.press("Escape")

    def submit_and_wait(self):
        self.submit()
        self.wait_until_idle()

    def visit_tabs(self, screen, bar=0):
        """Visit each tab after the first in the tab bar with index `bar`."""
        links = self.page.locator("#main .tabs").nth(bar).locator("a")
        for link in links.all()[1:]:
            link.click()
            expect(link).to_have_attribute("aria-current", "page")
            expect(self.page.get_by_text("Reading the failures")).to_have_count(0)
            yield f"{screen}: {link.inner_text().splitlines()[0]}"

    def visit_empty_screens(self):
        for screen in SCREEN_PACKAGES:
            self.navigate(f"#/{screen}")
            yield f"empty {screen}"

    def visit_review(self):
        self.navigate("#/review")
        self.page.get_by_role("button", name="demo").first.click()
        expect(self.page.get_by_test_id("timeline")).to_be_visible()
        self.wait_until_idle()
        yield "review"
        self.page.get_by_test_id("project-menu").click()
        yield "menu: project"
        self.page.keyboard.press("Escape")
        yield from self.visit_dialog("filters", "screens.review.filters:show_filters")
        yield from self.visit_dialog("samples", "screens.review.samples:show_samples")
        yield from self.visit_dialog("keys", "layout.shortcuts:show_shortcuts")
        yield from self.visit_dialog("files", "screens.project.files:show_files")
        yield from self.visit_dialog("backup", "screens.exchange.backup:show_backup")
        yield from self.visit_dialog("label the queue", "screens.review.bulk:edit_queue_labels")

    def visit_analyze(self):
        self.navigate("#/analyze")
        yield "analyze"
        yield from self.visit_dialog("copy prompt", "screens.analyze.model_actions:cluster_codes", False)
        yield from self.visit_dialog("category", "screens.analyze.categories:show_category_dialog")
        self.click_action("screens.analyze.categories:make_regression_set")
        yield from self.visit_dialog(
            "regression set", "screens.datasets.regression:choose_options", close=self.submit_and_wait
        )
        self.navigate("#/analyze")
        yield from self.visit_tabs("analyze")

    def visit_judges(self):
        self.navigate("#/judges")
        yield "judges"
        yield from self.visit_dialog("confirm a run", "screens.judges.agreement:validate", close=self.submit_and_wait)
        expect(self.page.get_by_test_id("headline")).to_be_visible()
        yield "judges: validated"
        yield from self.visit_tabs("judges", -1)

    def visit_monitor(self):
        self.navigate("#/monitor")
        yield from self.visit_dialog("measure", "screens.monitor.runs:choose_and_run", close=self.submit)
        expect(self.page.get_by_test_id("estimate")).to_be_visible()
        self.submit_and_wait()
        expect(self.page.get_by_test_id("monitor-rate")).to_be_visible()
        yield "monitor"

    def visit_synthesis(self):
        self.navigate("#/synthesize")
        self.click_action("screens.synthesis.sources:add_failures")
        expect(self.page.get_by_test_id("dimension").first).to_be_visible()
        self.click_action("screens.synthesis.sources:add_preset")
        yield "synthesize: dimensions"
        self.click_action("screens.synthesis.dimensions:create_plan")
        self.click_action("screens.synthesis.actions:generate_examples")
        self.submit_and_wait()
        expect(self.page.locator("[data-testid=synthesis]:not([data-busy], [data-written='0'])")).to_be_visible()
        yield "synthesize: written"
        self.navigate("#/synthesize/documents")
        self.load(make_upload("guide.md", b"# Refunds\n\nAsk within thirty days of delivery."), into="load-documents")
        expect(self.page.locator("#question-limit")).to_be_visible()
        yield "synthesize: documents"

    def visit_experiments(self):
        page = self.page
        self.navigate("#/datasets")
        self.load(QUESTIONS, into="import-dataset")
        page.fill("#dialog [name=name]", "Questions")
        self.submit_and_wait()
        yield "datasets"
        yield from self.visit_dialog("example", "screens.datasets.editor:edit_example")
        self.click_action("screens.experiments.screen:start_experiment")
        with serve_retrieval_app() as url:
            for flow in ("answer", "answerV2"):
                page.fill('[name="setup.endpoint.url"]', f"{url}/{flow}")
                if flow == "answer":
                    page.check("[data-evaluator=regex]")
                    yield "experiments: new"
                page.get_by_test_id("start-run").click()
                expect(page.locator("[data-metric=regex]")).to_contain_text("%")
                self.wait_until_idle()
                if flow == "answer":
                    yield "experiments: run"
                    self.click_action("screens.experiments.draft:repeat_run")
        page.keyboard.press("j")
        yield "experiments: row"
        page.keyboard.press("u")
        self.navigate(page.locator("#compare-with a").get_attribute("href"))
        yield "experiments: comparison"
        self.navigate("#/experiments/code")
        yield "experiments: code"
        self.navigate("#/datasets")
        yield from self.visit_tabs("datasets")

    def visit_team(self):
        self.navigate("#/team")
        yield from self.visit_dialog("split", "screens.team.rounds:show_round_dialog")
        labels = json.loads((SAMPLES / "demo-100-feedback.json").read_bytes())["feedback"][:12]
        entries = [{"conversation_id": label["conversation_id"], "label": {"verdict": "fail"}} for label in labels]
        returned = {"format": "traceloupe.reviews", "reviewer": "Ana", "sent_at": "2027-01-01T00:00:00Z"}
        self.load(make_upload("ana.json", returned | {"entries": entries}), into="merge-labels")
        expect(self.page.get_by_test_id("disputes")).to_be_visible()
        yield "team"
        self.page.keyboard.press("s")
        expect(self.page.get_by_test_id("timeline")).to_be_visible()
        yield "team: settle"

    def visit_privacy(self):
        self.navigate("#/privacy")
        self.click_action("screens.privacy.name_scan:scan_dataset")
        self.wait_until_idle()
        yield "privacy"

    def visit_spans_and_mapping(self):
        self.load(SPANS)
        expect(self.page.get_by_test_id("queue")).to_have_attribute("data-total", "101")
        self.wait_until_idle()
        self.page.fill("[type=search]", "dogs")
        expect(self.page.get_by_test_id("timeline")).to_contain_text("ogs")
        self.page.locator("[type=search]").blur()
        self.page.keyboard.press("v")
        yield "review: spans"
        self.load(make_upload("odd.json", [{"ask": "Why?", "said": "Because."}]))
        yield from self.visit_dialog("mapping", "screens.mapping.dialog:open_mapping")

    def visit_share(self):
        self.navigate("#/settings")
        self.page.get_by_label("Hosted copy").fill("https://hosted.example/")
        self.page.keyboard.press("Tab")
        self.navigate("#/review")
        self.click_action("screens.review.bulk:open_current_share")
        expect(self.page.get_by_test_id("share-preview")).to_be_visible()
        yield "dialog: share"
        self.navigate("#" + self.copy_text("screens.share.outbox:copy_link").partition("#")[2])
        expect(self.page.locator("#main").get_by_test_id("share-preview")).to_be_visible()
        yield "shared"
