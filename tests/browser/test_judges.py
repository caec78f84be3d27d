"""Judges in the built page, from file://, against a provider on loopback."""

import json
import subprocess
import sys

from playwright.sync_api import expect

from tests.support.browser import wait_until_ready
from tests.support.judging import SAMPLES, make_verdict
from tests.support.provider import FakeProvider

TRACES = SAMPLES / "demo-100-conversations.json"


def click_button(page, name):
    page.get_by_role("button", name=name).click()


def open_judge(page, category):
    page.locator('.stages a[href^="#/judges"]').click()
    page.get_by_role("link", name=category).click()
    expect(page.locator(".tabs a[aria-current]").first).to_contain_text(category)


def download(page, button):
    with page.expect_download() as started:
        click_button(page, button)
    return started.value.path()


def read_confusion_counts(matrix):
    return {
        name: int(matrix.locator(f"[data-cell={name}] strong").inner_text().split()[0])
        for name in ("tp", "fn", "fp", "tn")
    }


def test_exported_judge_sends_same_requests_from_command_as_from_page(page):
    with FakeProvider(
        lambda request: make_verdict("sorry" in request.user.lower(), "<b>It apologises.</b>")
    ) as provider:
        page.set_input_files("[data-testid=load-traces]", TRACES)
        expect(page.get_by_test_id("queue")).to_have_attribute("data-total", "100")
        page.set_input_files("[data-testid=import-feedback]", SAMPLES / "demo-100-feedback.json")
        expect(page.get_by_test_id("queue")).to_have_attribute("data-reviewed", "100")
        provider.configure_page(page)
        open_judge(page, "Safety and refusal")
        expect(page.get_by_test_id("readiness")).to_contain_text("too small for “ready”")

        click_button(page, "Validate on labeled set")
        page.click("#dialog-submit")
        expect(page.get_by_test_id("headline")).to_contain_text("Kappa, dev")
        dev = read_confusion_counts(page.get_by_test_id("confusion"))
        assert sum(dev.values()) == len(provider.requests)
        click_button(page, "Score held-out split")
        page.click("#dialog-submit")
        expect(page.get_by_test_id("headline")).to_contain_text("Kappa, held-out")
        expect(page.get_by_test_id("looks")).to_have_attribute("data-looks", "1")
        held_out = read_confusion_counts(page.get_by_test_id("confusion").last)

        page.get_by_role("link", name="Disagreements").click()
        expect(page.get_by_test_id("explanation")).to_have_text("<b>It apologises.</b>")
        click_button(page, "Step 2")
        expect(page.locator("#step-1")).to_contain_text("cited by the judge")
        page.keyboard.press("j")
        expect(page.get_by_test_id("disagreement")).to_have_text(f"2 of {dev['fn'] + dev['fp']}")

        page.get_by_role("link", name="Agreement", exact=True).click()
        prompt = page.input_value("#judge-prompt")
        page.locator("#judge-prompt").press("Control+End")
        page.keyboard.type("!?")
        expect(page.get_by_test_id("stale")).to_contain_text("the prompt changed")
        expect(page.get_by_test_id("metrics")).to_have_count(0)
        for _ in "!?":
            page.keyboard.press("Backspace")
        page.reload()
        wait_until_ready(page)
        expect(page.get_by_test_id("headline")).to_contain_text("Kappa, held-out")

        path = download(page, "Export judge")
        [judge] = json.loads(path.read_bytes())["judges"]
        assert (judge["prompt"], judge["model"], judge["test_looks"]) == (prompt, "test-model", 1)
        assert (judge["validation"]["dev"]["counts"], judge["validation"]["test"]["counts"]) == (dev, held_out)
        assert len(json.loads(download(page, "Export all judges").read_bytes())["judges"]) == 5

        page_requests = {request.raw for request in provider.requests}
        provider.requests.clear()
        command = [sys.executable, "-c", "from traceloupe.cli.main import main; main()", "judge", path, TRACES]
        result = subprocess.run(
            [*command, "--json", *provider.build_cli_options()], capture_output=True, text=True, check=True
        )
        assert "does not apply" not in result.stderr
        assert len(page_requests) == sum(dev.values()) + sum(held_out.values())
        assert page_requests < {request.raw for request in provider.requests}


def test_code_check_reaches_ready_and_catastrophic_regex_times_out(open_page):
    page = open_page(fragment="#/demo/large")
    expect(page.get_by_test_id("timeline")).to_be_visible()
    open_judge(page, "Tool misuse")
    click_button(page, "Code check")

    page.select_option("#check-kind", "regex")
    page.fill("#check-value", "(")
    expect(page.locator(".field-error")).to_contain_text("not a regular expression")
    page.fill("#check-value", r"^(.*)*\0$")
    click_button(page, "Validate on labeled set")
    expect(page.locator("#toast")).to_contain_text("ran too long")

    page.select_option("#check-kind", "json_schema")
    page.fill("#check-value", '{"type": "object"}')
    click_button(page, "Validate on labeled set")
    expect(page.get_by_test_id("readiness")).to_have_attribute("data-state", "not_ready")

    page.select_option("#check-kind", "tool_failed")
    click_button(page, "Validate on labeled set")
    click_button(page, "Score held-out split")
    expect(page.get_by_test_id("readiness")).to_have_attribute("data-state", "ready")
