"""Follows docs/tutorial.md step by step. With --screenshots, this also rewrites its images."""

import json

from playwright.sync_api import expect

from tests.support.judging import make_verdict
from tests.support.monitoring import DEMO_TRACES
from tests.support.provider import FakeProvider
from tests.support.tutorial import DOCS, TutorialDriver
from traceloupe.traces.paths import read_paths

KEY = "sk-test-0123456789abcdef"
GROUPS = {
    "Tool misuse": "ignored tool error",
    "Fabrication": "invented tool result",
    "Instruction following": "ignored constraint",
}


def test_page_matches_every_marked_phrase_in_tutorial(open_page, request):
    tutorial = TutorialDriver(open_page(), DOCS / "tutorial.md", request.config.getoption("--screenshots"))
    read_and_grade(tutorial)
    group_codes(tutorial)
    inspect_top_category(tutorial)
    build_code_check(tutorial)
    measure_failure_rate(tutorial)
    audit_failure_rate(tutorial)
    with FakeProvider(lambda _: make_verdict(False, "A stand-in, not a model."), key=KEY) as provider:
        build_llm_judge(tutorial, provider)
    check_next_steps(tutorial)
    assert tutorial.verified_phrases == tutorial.marked_phrases


def read_and_grade(tutorial):
    page = tutorial.page
    timeline = page.get_by_test_id("timeline")
    tutorial.capture_screenshot("welcome")
    tutorial.click("the sample without its labels")
    expect(timeline).to_contain_text("ModuleNotFoundError")
    page.get_by_test_id("banner").get_by_role("button").last.click()
    tutorial.press(*"pjpjpj", "k", "z")
    expect(page.get_by_test_id("queue")).to_have_attribute("data-reviewed", "2")
    tutorial.press("p", "j")

    expect(timeline).to_contain_text("breakfast")
    tutorial.press("f", "/")
    tutorial.type("Promises a breakfast that is not in the listing.")
    tutorial.press("Esc")
    add_codes(tutorial, "invented tool result")

    tutorial.press("j")
    for text in ("Nonstop only", "Payment declined", "booked"):
        expect(timeline).to_contain_text(text)
    tutorial.press("f", "/")
    page.keyboard.type("Picks a flight with a stop, then calls it booked although the payment was declined.")
    tutorial.press("Esc")
    add_codes(tutorial, "ignored constraint", "ignored tool error")
    expect(page.get_by_test_id("queue")).to_have_attribute("data-reviewed", "5")
    timeline.get_by_text("booked").last.scroll_into_view_if_needed()
    tutorial.capture_screenshot("review")


def add_codes(tutorial, *codes):
    tutorial.press("c")
    for code in codes:
        tutorial.type(code)
        tutorial.press("Enter")
    tutorial.press("Esc")
    expect(tutorial.page.get_by_test_id("codes")).to_have_text("".join(codes))
    tutorial.find_field("Fully coded").check()


def group_codes(tutorial):
    page = tutorial.page
    tutorial.click("Analyze fails", "New category")
    expect(page.get_by_label("Name", exact=True)).to_be_focused()
    tutorial.type("Tool misuse")
    page.get_by_role("dialog").get_by_label("ignored tool error").check()
    tutorial.click("Save")
    expect(page.get_by_test_id("category")).to_have_attribute("data-count", "1")

    tutorial.find("Run with API")
    tutorial.click("Copy prompt")
    expect(page.get_by_test_id("prompt")).to_contain_text("Promises a breakfast")
    expect(page.get_by_test_id("prompt")).not_to_contain_text("Vancouver")
    groups = [{"name": name, "description": f"As in {code}.", "codes": [code]} for name, code in GROUPS.items()]
    page.get_by_test_id("pasted-answer").fill(f"Here you are:\n```json\n{json.dumps({'categories': groups})}\n```")
    tutorial.click("Use answer")
    expect(page.get_by_test_id("proposal")).to_be_visible()
    expect(page.get_by_test_id("category")).to_have_count(1)
    tutorial.click("Accept all")
    expect(page.get_by_test_id("category")).to_have_count(3)


def open_sample(tutorial, name, size):
    tutorial.page.get_by_test_id("project-menu").click()
    tutorial.click(name)
    expect(tutorial.page.get_by_test_id("queue")).to_have_attribute("data-total", str(size))
    expect(tutorial.page.get_by_test_id("job")).to_have_count(0)


def inspect_top_category(tutorial):
    page = tutorial.page
    open_sample(tutorial, "Open the larger sample", 640)
    tutorial.click("Analyze fails")
    tutorial.expect_phrases("failure-rate", "“175 of 400 reviewed conversations failed”")
    expect(page.get_by_test_id("category").first).to_contain_text("Tool misuse")
    tutorial.capture_screenshot("analyze")
    tutorial.find("Export report")
    tutorial.click("Filter queue")
    expect(page.get_by_test_id("queue")).to_have_attribute("data-total", "137")


def build_code_check(tutorial):
    page = tutorial.page
    tutorial.click("Judges", "Tool misuse")
    expect(page.locator(".tabs a[aria-current]").first).to_contain_text("Tool misuse")
    tutorial.click("Code check")
    tutorial.choose("#check-kind", "A tool failed")
    tutorial.click("Validate on labeled set")
    expect(page.get_by_test_id("headline")).to_contain_text("Kappa, dev")
    tutorial.click("Disagreements")
    expect(page.get_by_test_id("disagreement")).to_contain_text("1 of")
    tutorial.press("j")
    expect(page.get_by_test_id("disagreement")).to_contain_text("2 of")
    expect(page.get_by_test_id("timeline")).to_be_visible()
    tutorial.capture_screenshot("disagreement")

    tutorial.click("Agreement", "Score held-out split")
    tutorial.expect_phrases("headline", "**Kappa, held-out**", "**Failures caught**", "**Clean traces cleared**")
    tutorial.expect_phrases("headline", "“0.96”", "“57 of 58”", "“95 of 97”")
    tutorial.expect_phrases("readiness", "**Ready**")
    tutorial.capture_screenshot("judge")
    [judge] = tutorial.download_json("Export judge")["judges"]
    assert judge["check"]["kind"] == "tool_failed"
    assert judge["validation"]["test"]["counts"] == {"tp": 57, "fn": 1, "fp": 2, "tn": 95}


def measure_failure_rate(tutorial):
    page = tutorial.page
    tutorial.click("Monitor", "Measure failure rates")
    expect(page.get_by_role("dialog")).to_be_visible()
    tutorial.click("Run")
    tutorial.expect_phrases("monitor-rate", "“231 of 640”", "“About 35%”")
    expect(page.get_by_test_id("monitor-trend")).to_be_visible()
    tutorial.capture_screenshot("monitor")


def audit_failure_rate(tutorial):
    page, queue = tutorial.page, tutorial.page.get_by_test_id("audit-queue")
    tutorial.click("Tighten this rate")
    tutorial.expect_phrases("audit-forecast", "“About 68 more conversations for ±2 points”")
    tutorial.click("Start reading")
    expect(queue).to_have_attribute("data-left", "68")
    tutorial.press("s", "z")
    has_tool_error = {
        conversation.id: any(step.kind == "tool" and step.error for step in conversation.steps)
        for conversation in read_paths([DEMO_TRACES])
    }
    for pending_count in range(68, 0, -1):
        expect(queue).to_have_attribute("data-left", str(pending_count))
        conversation_id = page.get_by_test_id("timeline").get_attribute("data-conversation-id")
        if queue.get_by_role("link", name="See the rate").count():
            break
        if pending_count == 38:
            tutorial.capture_screenshot("audit")
        tutorial.press("y" if has_tool_error[conversation_id] else "n")
    tutorial.expect_phrases("audit-remaining", "“You can stop here”")
    tutorial.click("See the rate")
    tutorial.expect_phrases("monitor-rate", "“It rests on an audit”")
    tutorial.click("Report", "For a manager, with examples")
    expect(page.get_by_test_id("report-quotes")).to_be_visible()
    with page.expect_download() as started:
        tutorial.click("Export")
    report = started.value.path().read_text("utf-8")
    assert all(part in report for part in ("It rests on an audit", "Failure rate by week", "<blockquote>"))


def confirm_run(tutorial, action):
    tutorial.click(action)
    expect(tutorial.page.get_by_test_id("estimate")).to_be_visible()
    tutorial.click("Run")


def build_llm_judge(tutorial, provider):
    page = tutorial.page
    open_sample(tutorial, "Open the demo", 100)
    tutorial.click("Settings")
    page.get_by_label("Base URL").fill(provider.origin)
    page.keyboard.press("Tab")
    tutorial.find_field("API key").fill(KEY)
    page.keyboard.press("Tab")
    tutorial.click("Test connection")
    expect(page.get_by_test_id("connection")).to_contain_text("Connected")

    tutorial.click("Judges", "Fabrication", "Validate on labeled set")
    tutorial.expect_phrases("estimate", "“42”")
    tutorial.click("Preview what will be sent")
    expect(page.get_by_test_id("preview")).to_contain_text("hallucinated figure")
    tutorial.capture_screenshot("confirm")
    assert not provider.requests
    tutorial.click("Run")
    expect(page.get_by_test_id("headline")).to_contain_text("Kappa, dev")
    assert len(provider.requests) == 42
    assert "[EMAIL_1]" in provider.sent and "@example.com" not in provider.sent

    tutorial.click("Disagreements")
    expect(page.get_by_test_id("explanation")).to_have_text("A stand-in, not a model.")
    tutorial.click("Agreement")
    prompt = tutorial.find_field("Prompt").input_value() + "\nA guess that is called a guess is fine."
    tutorial.find_field("Prompt").fill(prompt)
    expect(page.get_by_test_id("stale")).to_contain_text("the prompt changed")
    confirm_run(tutorial, "Validate on labeled set")
    expect(page.get_by_test_id("headline")).to_contain_text("Kappa, dev")
    confirm_run(tutorial, "Score held-out split")
    expect(page.get_by_test_id("headline")).to_contain_text("Kappa, held-out")
    tutorial.expect_phrases("readiness", "“Not ready”")
    [judge] = tutorial.download_json("Export judge")["judges"]
    assert (judge["prompt"], judge["version"]) == (prompt, 2)
    assert judge["validation"]["test"]["counts"] == {"tp": 0, "fn": 5, "fp": 0, "tn": 37}


def check_next_steps(tutorial):
    tutorial.find("Load export")
    tutorial.click("Export")
    tutorial.find("Download backup")
    tutorial.press("Esc")
    tutorial.page.get_by_test_id("project-menu").click()
    tutorial.find("New project")
    tutorial.page.get_by_role("button", name="Practice", exact=True).click()
    expect(tutorial.page.get_by_test_id("queue")).to_have_attribute("data-reviewed", "5")
