"""The Analyze screen in the built page: from notes to a taxonomy and a report."""

import json
from pathlib import Path

from playwright.sync_api import expect

from tests.support.browser import wait_until_ready
from tests.support.provider import FakeProvider

FILES = Path(__file__).parents[2] / "test-files"
FEEDBACK = json.loads((FILES / "demo-100-feedback.json").read_bytes())


def click_button(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def submit_dialog(page):
    page.locator("#dialog-submit").click()


def locate_code(page, name):
    return page.locator(f'[data-testid=code][data-code="{name}"]')


def locate_category(page, key):
    return page.locator(f'[data-testid=category][data-category="{key}"]')


def assert_opens_queue(page, link, count):
    link.click()
    expect(page.get_by_test_id("queue")).to_have_attribute("data-total", str(count))
    page.go_back()


def test_clustering_creates_categories_and_second_run_only_proposes_changes(open_page):
    page = open_page()
    page.get_by_test_id("load-traces").first.set_input_files(FILES / "demo-100-conversations.json")
    expect(page.get_by_test_id("queue")).to_have_attribute("data-total", "100")
    labels = json.dumps({"feedback": FEEDBACK["feedback"]}).encode()
    page.get_by_test_id("import-feedback").first.set_input_files(
        {"name": "labels.json", "mimeType": "application/json", "buffer": labels}
    )
    expect(page.get_by_test_id("queue")).to_have_attribute("data-reviewed", "100")
    page.get_by_role("link", name="Analyze fails").click()
    expect(page.get_by_test_id("failure-rate")).to_contain_text("45 of 100")
    expect(page.get_by_test_id("code")).to_have_count(12)
    assert_opens_queue(page, locate_code(page, "ignored tool error").get_by_role("link"), 7)

    groups = FEEDBACK["axial"]["categories"]
    inexact_categories = [*groups[:4], {**groups[4], "codes": ["Over-Refusal", "bad vibes"]}]
    click_button(page, "Copy prompt")
    expect(page.get_by_test_id("prompt")).to_contain_text("The query failed and it never retried.")
    page.get_by_test_id("pasted-answer").fill("I would rather not.")
    submit_dialog(page)
    expect(page.locator(".dialog-error")).to_contain_text("no JSON")
    page.get_by_test_id("pasted-answer").fill(
        f"Sure!\n```json\n{json.dumps({'categories': inexact_categories})}\n```\nEnjoy."
    )
    submit_dialog(page)
    expect(page.get_by_test_id("category")).to_have_count(5)
    expect(page.get_by_test_id("cluster-slips")).to_contain_text("left out 1 code: “unsafe advice”")
    expect(page.get_by_test_id("cluster-slips")).to_contain_text("“bad vibes”")
    assert_opens_queue(page, locate_category(page, "fabrication").get_by_role("link", name="Filter queue"), 13)

    with FakeProvider(lambda _: {"categories": [{**groups[0], "name": "Made-up facts"}, *groups[1:]]}) as provider:
        provider.configure_page(page)
        click_button(page, "Run with API")
        submit_dialog(page)
        expect(page.get_by_test_id("proposal")).to_contain_text("2 changes")
        assert "current_categories" in provider.requests[0].user
    expect(page.get_by_test_id("save-state")).to_have_attribute("data-state", "saved")
    page.reload()
    wait_until_ready(page)
    expect(locate_category(page, "safety-and-refusal")).to_have_attribute("data-count", "4")
    click_button(page.get_by_test_id("proposal").get_by_role("listitem").filter(has_text="Rename"), "Reject")
    click_button(page, "Accept all")
    expect(locate_category(page, "safety-and-refusal")).to_have_attribute("data-count", "7")
    expect(locate_category(page, "fabrication").get_by_role("heading")).to_have_text("Fabrication")

    for name in ("math error", "wrong conclusion"):
        locate_code(page, name).get_by_role("checkbox").check()
    click_button(page, "Merge 2")
    page.get_by_label("New name").fill("bad logic")
    submit_dialog(page)
    expect(locate_code(page, "bad logic")).to_contain_text("8")
    locate_code(page, "bad logic").get_by_role("checkbox").check()
    click_button(page, "Split")
    page.get_by_label("New code").fill("Bad Logics")
    page.locator(".tick-list input").first.check()
    submit_dialog(page)
    expect(locate_code(page, "bad logic")).to_contain_text("7")
    click_button(page.get_by_test_id("variants"), "Merge into “bad logic”")
    expect(locate_code(page, "bad logic")).to_contain_text("8")
    for _ in range(3):
        page.keyboard.press("z")
    expect(locate_code(page, "math error")).to_contain_text("5")

    locate_code(page, "unsafe advice").get_by_role("checkbox").check()
    click_button(page, "Move to")
    click_button(page.locator("#move-codes"), "New category")
    page.keyboard.type("Harm\n")
    expect(locate_category(page, "harm")).to_have_attribute("data-count", "3")
    expect(locate_category(page, "safety-and-refusal")).to_have_attribute("data-count", "4")
    click_button(page, "Actions for Harm")
    click_button(locate_category(page, "harm"), "Edit")
    page.locator(".tick-list").get_by_label("unsafe advice").uncheck()
    submit_dialog(page)
    expect(locate_code(page, "unsafe advice")).to_contain_text("no category")
    page.keyboard.press("z")
    click_button(page, "Actions for Harm")
    click_button(locate_category(page, "harm"), "Merge into…")
    page.get_by_label("Into").select_option("safety-and-refusal")
    submit_dialog(page)
    expect(locate_category(page, "safety-and-refusal")).to_have_attribute("data-count", "7")
    click_button(page, "Actions for Fabrication")
    click_button(locate_category(page, "fabrication"), "Delete")
    expect(page.get_by_test_id("category")).to_have_count(4)
    click_button(page, "Actions for Tool misuse")
    click_button(locate_category(page, "tool-misuse"), "Make a regression set")
    expect(page.get_by_text("Saved “Tool misuse” version 1: 11 added.")).to_be_visible()


def test_code_suggestions_category_review_charts_and_report_export(open_page, tmp_path):
    page = open_page(fragment="/demo")
    expect(page.get_by_test_id("queue")).to_have_attribute("data-reviewed", "100")
    page.get_by_role("link", name="Analyze fails").click()
    locate_code(page, "unsafe advice").get_by_role("checkbox").check()
    click_button(page, "Delete")
    expect(page.get_by_test_id("uncoded")).to_contain_text("3 failures")

    def suggest_codes(request):
        return {"notes": [{"id": note["id"], "codes": ["risky advice"]} for note in json.loads(request.user)["notes"]]}

    with FakeProvider(suggest_codes) as provider:
        provider.configure_page(page)
        click_button(page, "Suggest codes")
        submit_dialog(page)
        expect(page.get_by_test_id("suggestions")).to_contain_text("risky advice")
    expect(locate_code(page, "risky advice")).to_have_count(0)
    click_button(page, "Accept all")
    expect(locate_code(page, "risky advice")).to_contain_text("3")

    locate_category(page, "safety-and-refusal").get_by_role("link", name="Settle 3 unknown").click()
    expect(page.get_by_test_id("timeline")).to_be_visible()
    page.keyboard.type("yyn")
    page.get_by_role("link", name="Back to the categories").click()
    expect(locate_category(page, "safety-and-refusal")).to_have_attribute("data-count", "6")
    assert_opens_queue(page, locate_category(page, "safety-and-refusal").get_by_role("link", name="Filter queue"), 6)

    page.get_by_role("link", name="Breakdown").click()
    assert_opens_queue(page, page.get_by_role("button", name="atlas-2-mini"), 25)
    page.get_by_label("Field").select_option("agent")
    assert_opens_queue(page, page.get_by_role("button", name="coding-agent"), 3)
    expect(page.get_by_test_id("breakdown")).to_contain_text("Failure rate by agent")
    page.get_by_role("link", name="Where it goes wrong").click()
    assert_opens_queue(page, page.get_by_role("button", name="User message, then Assistant reply"), 10)
    page.get_by_role("link", name="Read enough?").click()
    expect(page.get_by_test_id("saturation")).to_contain_text("stopped finding new failures")

    click_button(page, "Export report")
    with page.expect_download() as download:
        submit_dialog(page)
    download.value.save_as(tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text("utf-8")
    assert len(html) < 60_000
    assert "<script" not in html and "@example.com" not in html and "[EMAIL_1]" in html
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("blockquote")).to_have_count(15)
    assert page.locator(".bar-fill").first.bounding_box()["width"] > 100
