"""Monitor in the built page, from file://."""

import json
import subprocess
import sys

from playwright.sync_api import expect

from tests.support.browser import wait_until_ready
from tests.support.judging import RUDE, judge_rudeness
from tests.support.monitoring import DEMO_JUDGES, DEMO_TRACES, make_validated_judge
from tests.support.page_driver import PageDriver
from tests.support.provider import FakeProvider, FakeResponse
from traceloupe.judges.files import JudgeFile
from traceloupe.judges.judge import Judge


def click_button(page, name):
    page.get_by_role("button", name=name).click()


def open_stage(page, name):
    page.locator(f'.stages a[href^="#/{name}"]').click()


def download_report(page, kind):
    click_button(page, "Report")
    with page.expect_download() as started:
        page.locator("#monitor-export").get_by_role("button", name=kind).click()
    return started.value.path().read_text("utf-8")


def upload_text(page, test_id, name, text):
    page.get_by_test_id(test_id).first.set_input_files(
        {"name": name, "mimeType": "text/plain", "buffer": text.encode()}
    )


def test_monitor_report_of_large_demo_matches_command_output(open_page, tmp_path):
    page = open_page(fragment="#/demo/large")
    expect(page.get_by_test_id("timeline")).to_be_visible()
    open_stage(page, "judges")
    page.get_by_role("link", name="Tool misuse").click()
    expect(page.locator(".tabs a[aria-current]").first).to_contain_text("Tool misuse")
    click_button(page, "Code check")
    page.select_option("#check-kind", "tool_failed")
    click_button(page, "Validate on labeled set")
    open_stage(page, "monitor")
    page.get_by_test_id("measure").click()
    page.fill("[name=sample]", "400")
    page.click("#dialog-submit")
    rate = page.get_by_test_id("monitor-rate")
    expect(rate).to_contain_text("It rests on 107 random labels")

    open_stage(page, "judges")
    page.get_by_role("link", name="Tool misuse").click()
    click_button(page, "Score held-out split")
    expect(page.get_by_test_id("readiness")).to_have_attribute("data-state", "ready")
    open_stage(page, "monitor")
    expect(rate).to_contain_text("95% interval")
    page.get_by_label("Field").select_option("metadata.prompt_version")
    expect(page.get_by_test_id("monitor-slices")).to_contain_text("v2")

    exported = json.loads(download_report(page, "JSON"))
    [rates] = exported["categories"]
    labels = tmp_path / "feedback.json"  # The page's export has the splits, on which the estimator depends.
    labels.write_bytes(PageDriver(page).download("screens.exchange.feedback:export_json")["buffer"])
    flags = ["--json", "--sample", "400", "--labels", labels, *(f"--by={field}" for field in rates["by"])]
    command = [
        sys.executable,
        "-c",
        "from traceloupe.cli.main import main; main()",
        "monitor",
        DEMO_JUDGES,
        DEMO_TRACES,
    ]
    printed = json.loads(subprocess.run([*command, *flags], capture_output=True, check=True).stdout)
    for key in ("overall", "over_time", "by"):
        assert rates[key] == printed["categories"][0][key]
    assert exported["traffic"] == printed["traffic"]
    assert "<script" not in download_report(page, "HTML")
    assert "prompt_version" in download_report(page, "CSV")

    marks = {".plot-dot": rates["over_time"][0], ".bars-row": rates["by"]["metadata.prompt_version"][0]}
    for mark, figures in marks.items():
        page.locator(mark).first.click()
        expect(page.get_by_test_id("queue")).to_have_attribute("data-total", str(figures["flagged"]))
        page.go_back()
    page.reload()
    wait_until_ready(page)
    expect(rate).to_contain_text(f"{rates['overall']['flagged']} of 400")


def build_traces(numbers):
    def build_line(number):
        reply = "You fool." if number % 4 == 0 else "Gladly."
        messages = [{"role": "user", "content": f"Question {number}."}, {"role": "assistant", "content": reply}]
        return json.dumps({"messages": messages, "metadata": {"customer": f"user{number % 2}@example.com"}})

    return "\n".join(map(build_line, numbers))


def test_imported_judge_measures_unlabelled_traffic_without_repeating_requests(page):
    judge = make_validated_judge(Judge(category=RUDE, prompt="Is it rude?", provider="compatible", model="test-model"))
    with FakeProvider(judge_rudeness) as provider:
        provider.configure_page(page)
        open_stage(page, "monitor")
        upload_text(page, "import-judges", "judges.json", JudgeFile(judges=[judge]).to_json())
        expect(page.get_by_text("No traffic yet")).to_be_visible()
        upload_text(page, "load-traces", "monday.jsonl", build_traces(range(20)))
        expect(page.get_by_test_id("timeline")).to_be_visible()
        open_stage(page, "monitor")
        provider.enqueue(FakeResponse.build_refusal())
        page.get_by_test_id("measure").click()
        page.click("#dialog-submit")
        expect(page.get_by_role("dialog")).to_contain_text("Measure “Rudeness”")
        page.click("#dialog-submit")
        rate = page.get_by_test_id("monitor-rate")
        expect(rate).to_contain_text("1 conversation got no verdict (refusal: 1)")
        expect(rate).to_contain_text("None of this traffic is labelled")
        expect(page.get_by_test_id("monitor-slices")).to_contain_text("no labels of their own")
        click_button(page, "retry")
        page.click("#dialog-submit")
        expect(rate).to_contain_text("About 16% of conversations")
        assert len(provider.requests) == 21
        report = download_report(page, "CSV")
        assert "[EMAIL_2]" in report and "example.com" not in report

        upload_text(page, "load-traces", "tuesday.jsonl", build_traces(range(20, 24)))
        expect(page.get_by_test_id("queue")).to_have_attribute("data-total", "24")
        open_stage(page, "monitor")
        click_button(page, "Bring the figures up to date")
        page.click("#dialog-submit")
        expect(rate).to_contain_text("6 of 24")
        assert len(provider.requests) == 25
        page.keyboard.press("o")
        page.get_by_test_id("timeline").wait_for()
        expect(page.get_by_test_id("queue")).to_have_attribute("data-total", "6")
