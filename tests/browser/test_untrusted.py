"""Crawls every screen and export under default settings, with PII and markup injected into every field."""

import ast
import csv
import io
import json
import re
import zipfile
from dataclasses import dataclass, field
from html.parser import HTMLParser
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect

from tests.support.browser import Tabs
from tests.support.page_driver import PageDriver, make_upload
from tests.support.payloads import CONVERSATION_COUNT, PII_PATTERN, TERM, PayloadFactory
from tests.support.provider import FakeProvider, FakeResponse, generate_example
from tests.support.retrieval import serve_endpoint
from traceloupe.datasets.export import EXPORT_FORMATS
from traceloupe.exchange.share.encoding import decode_token, embed_token, extract_token
from traceloupe.ui.framework.screens import SCREEN_PACKAGES

UI = Path(__file__).parents[2] / "app" / "traceloupe" / "ui"
KEY = "opensesame-of-no-known-shape"
WITHOUT_TRACE_TEXT = {"screens.settings.screen", "screens.mapping.dialog", "screens.monitor.audits.team"}
"""These modules export only the app itself, the paths of a mapping, and an audit's ids, categories and answers."""

# Runs before the page's own scripts, and reports every element that trace text could have created, however briefly.
OBSERVER_SCRIPT = """
new MutationObserver(changes => {
  for (const { target } of changes) {
    const app = (target.closest ? target : target.parentElement)?.closest("#app");
    if (!app) continue;
    const selector = "[data-harm], script, iframe, object, img:not([src^='data:']), [href^='javascript' i], [onerror]";
    const element = app.querySelector(selector);
    if (element || window.harm) return console.error(`markup at ${location.hash}: ${element?.outerHTML}`);
    if (app.textContent.includes(%s)) return console.error(`key at ${location.hash}`);
  }
}).observe(document, { subtree: true, childList: true, attributes: true, characterData: true });
"""


@dataclass
class CrawlResult:
    requests: list = field(default_factory=list)
    redacted: dict = field(default_factory=dict)
    """Every export that is meant for other people, by a descriptive name."""
    unredacted: dict = field(default_factory=dict)
    """The exports that are documented as not redacted."""
    modules: set = field(default_factory=set)
    screens: set = field(default_factory=set)
    problems: list = field(default_factory=list)


class RecordingDriver(PageDriver):
    def __init__(self, page, crawl_result):
        super().__init__(page)
        self.crawl_result = crawl_result

    def record_download(self, *steps, is_unredacted=False, module=None):
        file = self.download(*steps)
        self.crawl_result.modules.add(
            module or (steps[0] if isinstance(steps[0], str) else steps[0][0]).partition(":")[0]
        )
        (self.crawl_result.unredacted if is_unredacted else self.crawl_result.redacted)[
            f"{len(self.crawl_result.redacted)} {file['name']}"
        ] = file["buffer"]
        return file

    def record_clipboard(self, action, suffix):
        text = self.copy_text(action)
        self.crawl_result.modules.add(action.partition(":")[0])
        self.crawl_result.redacted[f"{len(self.crawl_result.redacted)} {action}{suffix}"] = text.encode()
        return text

    def run(self, *action):
        self.click_action(*action)
        self.submit()
        self.wait_until_idle()

    def copy_prompt(self, *action):
        self.click_action(*action)
        self.record_clipboard("components.runs.paste:copy_to_clipboard", ".prompt")
        self.click_action("components.dialogs:close_dialog")

    def visit_links(self, start):
        """Follow the links under the route `start`, one for each URL pattern."""
        pending_links, seen = [start], set()
        while pending_links:
            self.navigate(pending_links.pop())
            expect(self.page.locator("#main .spinner")).to_have_count(0)
            assert "could not be shown" not in self.page.inner_text("#main"), self.page.url
            for link in self.page.eval_on_selector_all("#panes a[href]", "all => all.map(a => a.getAttribute('href'))"):
                shape = re.sub(r"(?<=[/=])[^/?&]*[\d%][^/?&]*", "_", link)
                if link.startswith(start) and shape not in seen:
                    seen.add(shape)
                    pending_links.append(link)
        self.crawl_result.screens.add(start[2:].partition("/")[0])


def load_payloads(lead, payloads):
    page = lead.page
    lead.navigate("#/privacy")
    lead.load(make_upload("lists.json", {"format": "traceloupe.redaction-lists", "terms": [TERM]}), into="import-lists")
    expect(page.locator("#main")).to_contain_text(TERM)
    chats = [payloads.build_chat(number) for number in range(CONVERSATION_COUNT)]
    lead.load(
        make_upload(f"{payloads.build_short_text('file').replace('/', '')}.json", chats),
        make_upload("spans.json", payloads.build_spans()),
    )
    expect(page.get_by_test_id("queue")).to_have_attribute("data-total", str(CONVERSATION_COUNT + 1))
    lead.load(make_upload("labels.json", payloads.build_feedback()), into="import-feedback")
    expect(page.get_by_test_id("queue")).to_have_attribute("data-reviewed", str(CONVERSATION_COUNT - 2))


def visit_review(lead):
    for fragment in ("#/review", f"#/review/{'ab' * 16}"):
        lead.navigate(fragment)
        expect(lead.page.get_by_test_id("timeline")).to_contain_text("<script data-harm>")
        for key in ("o", "Shift+O", "r", "v", "v", "r", "v"):
            lead.page.keyboard.press(key)
        lead.click_action("screens.review.conversation_pane:select_view", "chat")
        lead.record_clipboard("screens.review.conversation_pane:copy_markdown", ".md")
    for dialog in (
        "screens.review.filters:show_filters",
        "screens.review.samples:show_samples",
        "screens.project.files:show_files",
    ):
        lead.click_action(dialog)
        lead.click_action("components.dialogs:close_dialog")
    lead.record_download("screens.exchange.feedback:export_csv")


def visit_analyze(lead):
    lead.navigate("#/analyze")
    lead.record_download("screens.analyze.report:export_report", "submit")
    for action in ("screens.analyze.model_actions:cluster_codes", "screens.analyze.model_actions:suggest_codes"):
        lead.copy_prompt(action, False)
        lead.run(action, True)
        lead.assert_no_error()


def visit_judges(lead, provider):
    lead.navigate("#/judges")
    provider.enqueue(FakeResponse.build_error(400, f"Not for the key {KEY}"))
    lead.run("screens.judges.agreement:validate")
    lead.click_action("screens.judges.improve:start_improvement")
    lead.submit()
    expect(lead.page.get_by_test_id("estimate")).to_be_visible()
    lead.submit()
    lead.wait_until_idle()
    lead.navigate("#/judges")
    lead.record_download("screens.judges.exchange:export_judge")
    lead.navigate("#/monitor")
    provider.enqueue(FakeResponse.build_invalid_key(KEY))
    for _ in ("refused", "answered"):
        lead.click_action("screens.monitor.runs:choose_and_run")
        lead.submit()
        expect(lead.page.get_by_test_id("estimate")).to_be_visible()
        lead.submit()
        lead.wait_until_idle()
    for kind in ("html", "csv", "json"):
        lead.record_download(("screens.monitor.screen:export_report", kind))


def visit_experiments(lead, payloads):
    page = lead.page
    lead.navigate("#/analyze")
    lead.click_action("screens.analyze.categories:make_regression_set")
    lead.run("screens.datasets.regression:choose_options")
    lead.navigate("#/datasets")
    for shape in EXPORT_FORMATS:
        lead.click_action("screens.datasets.files:export_file")
        page.select_option("[name=shape]", shape)
        lead.record_download("submit", module="screens.datasets.files")
    lead.click_action("screens.experiments.screen:start_experiment")
    with serve_endpoint(lambda body, headers: {"result": payloads.build_long_text("flow")}) as url:
        # The user's own app needs the unredacted input, so only requests to the provider are checked for leaks.
        lead.click_action("screens.experiments.draft:select_option", "kind", "endpoint")
        page.fill('[name="setup.endpoint.url"]', url)
        page.check("[data-evaluator=maliciousness]")
        page.get_by_test_id("start-run").click()
        lead.submit()
        lead.wait_until_idle()
    page.keyboard.press("j")
    expect(page.get_by_test_id("row-details")).to_contain_text("<script data-harm>")
    page.keyboard.press("u")
    lead.record_download("screens.experiments.actions:export_run")
    lead.click_action("screens.experiments.draft:repeat_run")
    lead.click_action("screens.experiments.draft:select_option", "kind", "prompt")
    page.get_by_test_id("start-run").click()
    lead.submit()
    lead.wait_until_idle()
    lead.record_download("screens.experiments.actions:export_run")


def visit_synthesis(lead):
    lead.navigate("#/synthesize")
    lead.click_action("screens.synthesis.sources:add_failures")
    lead.record_download("screens.synthesis.sources:download_spec")
    lead.click_action("screens.synthesis.dimensions:create_plan")
    lead.copy_prompt("screens.synthesis.actions:paste_answers")
    lead.run("screens.synthesis.actions:generate_examples")


def visit_sharing(lead, guest, tabs, payloads, directory):
    lead.navigate("#/settings")
    for label, text in (("Hosted copy", "https://hosted.example/"), ("Your name", payloads.markup[:80])):
        lead.page.get_by_label(label).fill(text)
        lead.page.keyboard.press("Tab")
    lead.navigate("#/review")
    lead.page.fill("#comment", payloads.build_long_text("typed"))
    for scope in ("This conversation", f"The queue ({CONVERSATION_COUNT + 1})", "Categories and judges"):
        lead.click_action("screens.share.dialog:open_share")
        lead.click_action("screens.share.dialog:choose_scope", scope)
        guest.navigate("#" + lead.record_clipboard("screens.share.outbox:copy_link", ".link").partition("#")[2])
        expect(guest.page.get_by_test_id("share-preview")).to_contain_text("<img data-harm")
    lead.crawl_result.screens.add("shared")

    lead.split_review(payloads.markup[:80].upper() + "!", "all", 0)
    lead.click_action("screens.team.rounds:send_assignment")
    lead.record_download("screens.share.outbox:save_file")
    lead.click_action("screens.team.rounds:send_assignment")
    (saved := directory / "packet.html").write_bytes(lead.record_download("screens.share.outbox:save_page")["buffer"])
    guest.page.close()
    guest = PageDriver(tabs(guest.page.context, url=saved.as_uri()))
    guest.page.click("#accept-share")
    guest.page.fill("#comment", f"{payloads.markup} guest@planted.example")
    guest.page.keyboard.press("Escape")
    guest.page.keyboard.type("fj" * CONVERSATION_COUNT)
    returned = guest.download_labels()
    lead.crawl_result.redacted[returned["name"]] = returned["buffer"]
    lead.crawl_result.modules.add("screens.team.returned_labels")
    lead.load(returned)
    lead.page.get_by_test_id("disputes").get_by_role("link").click()
    expect(lead.page.get_by_test_id("sides")).to_contain_text("<script data-harm>")


@pytest.fixture(scope="module")
def crawl_result(browser, built_page, tmp_path_factory):
    crawl_result, tabs = CrawlResult(), Tabs(browser, built_page.as_uri())

    def open_profile():
        context = PageDriver.create_context(tabs)
        context.add_init_script(OBSERVER_SCRIPT % json.dumps(KEY))
        context.on(
            "request", lambda request: "beacon" in request.url[:200] and crawl_result.problems.append(request.url)
        )
        return RecordingDriver(tabs(context), crawl_result)

    def respond(request):
        harmful = json.dumps(f"{request.number} {payloads.markup}")
        example = generate_example(request.schema or {"type": "string"})
        if "categories" in example:  # Clustering rejects an answer that names none of the requested codes.
            example["categories"][0]["codes"] = [entry["code"] for entry in json.loads(request.user)["codes"]]
        if "notes" in example:  # Likewise for suggestions and the requested notes.
            example["notes"][0]["id"] = json.loads(request.user)["notes"][0]["id"]
        return re.sub('"Sample text[^"]*"', lambda _: harmful, json.dumps(example))

    with FakeProvider(respond, key=KEY) as provider:
        payloads, lead = PayloadFactory(provider.origin), open_profile()
        provider.configure_page(lead.page)
        load_payloads(lead, payloads)
        visit_review(lead)
        visit_analyze(lead)
        visit_judges(lead, provider)
        visit_experiments(lead, payloads)
        visit_synthesis(lead)
        visit_sharing(lead, open_profile(), tabs, payloads, tmp_path_factory.mktemp("shared"))
        for screen in SCREEN_PACKAGES.keys() - {"shared"}:
            lead.visit_links(f"#/{screen}")
        lead.navigate("#/privacy")
        lead.click_action("screens.privacy.name_scan:scan_dataset")
        lead.wait_until_idle()
        for action in (
            "screens.privacy.lists:export_lists",
            "screens.exchange.feedback:export_json",
            "screens.exchange.backup:download_backup",
        ):
            lead.record_download(action, is_unredacted=True)
    crawl_result.requests = provider.all_requests
    crawl_result.problems += [problem for problem in tabs.problems if not re.search("status of 40[01]", problem)]
    for context in tabs.contexts:
        context.close()
    return crawl_result


def extract_text(name, content):
    """Return the decoded text of the export `content`, unpacking links, shared pages and archives."""
    if name.endswith(".link"):
        return decode_token(content.decode().rpartition("/")[2]).decode()
    if token := extract_token(content):
        return decode_token(token).decode()
    if name.endswith(".zip"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return b"".join(map(archive.read, archive.namelist())).decode()
    return content.decode("utf-8-sig")


def test_crawl_covers_every_screen_and_export_module(crawl_result):
    def is_export_call(node):
        is_host_attribute = isinstance(node, ast.Attribute) and ast.unparse(node.value).endswith("host")
        return is_host_attribute and node.attr in ("download", "download_stream", "copy_to_clipboard")

    exporters = {
        ".".join(path.relative_to(UI).with_suffix("").parts)
        for path in UI.rglob("*.py")
        if any(map(is_export_call, ast.walk(ast.parse(path.read_text("utf-8")))))
    }
    assert exporters - WITHOUT_TRACE_TEXT == crawl_result.modules
    assert crawl_result.screens == SCREEN_PACKAGES.keys()


def test_private_values_are_in_no_request_link_clipboard_or_shared_file(crawl_result):
    outbound_texts = {name: f"{name}\n{extract_text(name, content)}" for name, content in crawl_result.redacted.items()}
    outbound_texts |= {f"request {request.system[:50]!r}": "" for request in crawl_result.requests}
    for request in crawl_result.requests:
        outbound_texts[f"request {request.system[:50]!r}"] += request.raw
    leaks = {
        name: sorted({text[max(0, match.start() - 60) : match.end()] for match in PII_PATTERN.finditer(text)})[:12]
        for name, text in outbound_texts.items()
        if PII_PATTERN.search(text)
    }
    assert not leaks, json.dumps(leaks, indent=1)
    assert sum("[EMAIL_" in request.raw for request in crawl_result.requests) > CONVERSATION_COUNT
    assert all(PII_PATTERN.search(extract_text(*item)) for item in crawl_result.unredacted.items())


def test_the_key_is_in_no_export_and_on_no_screen(crawl_result):
    assert {request.key for request in crawl_result.requests} == {KEY}
    assert not [
        name
        for name, content in (crawl_result.redacted | crawl_result.unredacted).items()
        if KEY in extract_text(name, content)
    ]
    assert not [request for request in crawl_result.requests if KEY in request.raw]
    assert not [problem for problem in crawl_result.problems if "key at" in problem]


def test_injected_markup_stays_text_on_every_screen(crawl_result):
    assert not set(crawl_result.problems)


class ActiveContentParser(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.active_tags = []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        loads = any(
            name == "data-harm" or name.startswith("on") or "javascript:" in f"{value}"
            for name, value in attrs
            if name != "title"
        )
        if loads or tag in ("script", "img", "iframe", "object", "link"):
            self.active_tags.append(self.get_starttag_text())


def test_injected_markup_and_formulas_stay_text_in_every_export(crawl_result, built_page):
    for name, content in crawl_result.redacted.items():
        text = content.decode("utf-8-sig")
        if token := extract_token(content):
            assert re.fullmatch(r"[\w.-]+", token)
            assert text == embed_token(built_page.read_bytes().decode(), token), name
        elif name.endswith((".html", ".md")):
            html = MarkdownIt("commonmark").render(text) if name.endswith(".md") else text
            assert "data-harm" in html and not ActiveContentParser(html).active_tags, name
        elif name.endswith(".csv"):
            cells = [cell for row in csv.reader(io.StringIO(text)) for cell in row]
            assert any("=1+" in cell for cell in cells), name
            assert not [cell for cell in cells if re.match(r"\s*(?:[=@]|[+-](?![\d.]+$))", cell)], name
