import json
import re
import threading
import zipfile
from pathlib import Path

from playwright.sync_api import expect

from tests.support.browser import wait_until_ready
from tests.support.provider import FakeProvider
from tests.support.retrieval import QUESTIONS, serve_endpoint, serve_retrieval_app

GENKIT_TRACE = Path(__file__).parents[1] / "experiments" / "genkit-trace.json"
INJECTED_HTML = '<img src="https://evil.example/x" onerror="alert(1)">'


def build_upload(name, value):
    content = value if isinstance(value, bytes) else json.dumps(value).encode()
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def navigate(page, fragment):
    page.evaluate("fragment => location.hash = fragment", fragment)


def import_dataset(page, file):
    navigate(page, "#/datasets")
    page.set_input_files("[data-testid=import-dataset]", file)
    page.click("#dialog-submit")
    expect(page.get_by_text("version 1:")).to_be_visible()
    navigate(page, "#/experiments/new")


def fill_config(page, **fields):
    for name, value in fields.items():
        page.fill(f'[name="setup.{name.replace("__", ".")}"]', value)


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def locate_metric(page, metric):
    return page.locator(f'[data-metric="{metric}"]')


def download_from_menu(page, menu, item):
    click_button(page, menu)
    with page.expect_download() as download:
        page.get_by_role("button", name=item).click()
    return Path(download.value.path())


def test_dataset_to_run_comparison_and_review_queue_workflow(page):
    def grade(request):
        if "List the factual claims" in request.system:
            return {"claims": [] if "could not find" in request.user else ["a claim"]}
        return {"verdicts": [{"reason": "It is in the passage.", "supported": True}]}

    with serve_retrieval_app() as url, FakeProvider() as provider:
        provider.answer = grade
        provider.configure_page(page)
        import_dataset(page, QUESTIONS)
        expect(page.locator("[data-evaluator=faithfulness]")).to_be_disabled()
        page.get_by_text("Retrieved context and traces", exact=True).click()
        fill_config(page, endpoint__url=f"{url}/answer", telemetry=url, name="Before")
        page.uncheck("[data-evaluator=deep_equal]")
        page.check("[data-evaluator=regex]")
        page.check("[data-evaluator=faithfulness]")
        page.click("[data-testid=start-run]")
        expect(page.get_by_test_id("estimate")).to_contain_text("48")
        assert not provider.requests
        page.click("#dialog-submit")
        expect(locate_metric(page, "regex")).to_have_text("54%")
        expect(locate_metric(page, "faithfulness")).to_have_text("0.58")

        page.get_by_label("Slice by").select_option("style")
        page.get_by_test_id("slices").get_by_role("link", name="tidy").click()
        expect(page.locator("[data-testid=run-rows] tbody tr")).to_have_count(12)
        page.keyboard.press("j")
        expect(page.get_by_test_id("row-details")).to_contain_text("It is in the passage.")
        page.keyboard.press("u")

        click_button(page, "Run again")
        fill_config(page, endpoint__url=f"{url}/answerV2", name="After")
        page.uncheck("[data-evaluator=faithfulness]")
        page.click("[data-testid=start-run]")
        expect(locate_metric(page, "regex")).to_have_text("96%")

    page.reload()
    wait_until_ready(page)
    click_button(page, "Compare with")
    page.locator("#compare-with a").click()
    expect(page.get_by_test_id("change")).to_contain_text("Better, beyond noise: 10 better and 0 worse of 24")
    expect(page.locator("[data-movement=better]")).to_have_count(10)
    expect(page.locator("[data-movement=better] ins").first).to_contain_text("30 days")

    page.get_by_label("Runs").get_by_role("link", name="Before").click()
    click_button(page, "Failed 11")
    click_button(page, "Review 11")
    expect(page.get_by_test_id("timeline")).to_contain_text("free of charge")


def test_run_cancels_resumes_and_exports_without_secrets(open_page):
    page, released, received_requests = open_page(), threading.Event(), []

    def respond(body, headers):
        received_requests.append((body["data"], headers["Authorization"]))
        if body["data"] == "slow":
            released.wait(30)
        return {"result": f"{body['data']} {INJECTED_HTML} {headers['Authorization']}"}

    rows = [{"input": text, "metadata": {INJECTED_HTML: INJECTED_HTML}} for text in ("ada@example.com", "slow", "last")]
    with serve_endpoint(respond) as url:
        import_dataset(page, build_upload("people.json", rows))
        page.get_by_text("Headers and auth context").click()
        page.fill("[name=headers]", "Authorization: Bearer open-sesame")
        fill_config(page, endpoint__url=f"{url}/f?key=in-the-query", max_concurrency="1", name=INJECTED_HTML)
        page.click("[data-testid=start-run]")
        expect(page.get_by_test_id("run-rows")).to_contain_text(f"ada@example.com {INJECTED_HTML} [secret]")
        click_button(page, "Cancel")
        expect(page.get_by_test_id("run-trouble")).to_contain_text("2 rows to go")
        released.set()
        click_button(page, "Resume")
        page.click("#dialog-submit")
        expect(page.get_by_test_id("run-rows")).to_contain_text("last <img")
    assert received_requests == [(text, "Bearer open-sesame") for text in ("ada@example.com", "slow", "slow", "last")]

    results = download_from_menu(page, "More", "Export results").read_bytes()
    with zipfile.ZipFile(download_from_menu(page, "Export", "Download backup")) as archive:
        backup = b"".join(map(archive.read, archive.namelist()))
    assert b"ada@" not in results and b"ada@" in backup
    assert not re.search(rb"sesame|in-the-query", results + backup)

    other = open_page()
    other.set_input_files("[data-testid=load-traces]", build_upload("results.json", results))
    expect(other.get_by_test_id("run-rows")).to_contain_text("[EMAIL_1]")
    other.keyboard.press("j")
    expect(other.get_by_test_id("row-details")).to_contain_text("<img")
    assert page.locator("#app img").count() == other.locator("#app img").count() == 0


def build_wheel(directory):
    path = directory / "tone-1.0-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("tone.py", "def calm(output):\n    return '!' not in output\n")
        archive.writestr("tone-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tone\nVersion: 1.0\n")
        archive.writestr("tone-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("tone-1.0.dist-info/entry_points.txt", "[traceloupe.evaluators]\ncalm = tone:calm\n")
        archive.writestr("tone-1.0.dist-info/RECORD", "")
    return path


def add_user_code(page, button, source):
    navigate(page, "#/experiments/code")
    click_button(page, button)
    page.fill("[name=source]", source)
    page.click("#dialog-submit")
    expect(page.locator("[name=source]")).to_have_count(0)


def test_user_code_runs_in_worker_after_consent(open_page, tmp_path):
    page = open_page()
    page.set_input_files("[data-testid=load-traces]", GENKIT_TRACE)
    expect(page.get_by_test_id("timeline")).to_be_visible()
    add_user_code(page, "Write an extractor", "def loud(trace):\n    return trace['output'].upper()\n")
    add_user_code(page, "Write an evaluator", "def shouts(output):\n    return output.isupper()\n")
    page.set_input_files("[data-testid=load-code]", build_wheel(tmp_path))
    expect(page.get_by_test_id("code-to-agree")).to_contain_text("'!' not in output")
    page.click("#dialog-submit")
    click_button(page, "Add a check")
    page.fill("[name=name]", "looked up")
    page.select_option("[name=kind]", "tool_called")
    page.click("#dialog-submit")
    page.get_by_role("link", name="Continue to the run").click()
    click_button(page, "Loaded traces")
    page.select_option('[name="setup.output.form"]', "python")
    page.select_option('[name="setup.output.text"]', "loud")
    page.check("[data-evaluator=shouts]")
    page.check("[data-evaluator=calm]")
    page.click("[data-testid=start-run]")
    for metric in ("looked up", "shouts", "calm"):
        expect(locate_metric(page, metric)).to_have_text("100%")
    expect(page.get_by_test_id("run-rows")).to_contain_text("DOGS SLEEP")

    # The page stays responsive during an infinite loop, and Cancel terminates it.
    add_user_code(page, "Write an evaluator", "def forever(output):\n    while True: pass\n")
    backup = download_from_menu(page, "Export", "Download backup").read_bytes()
    page.get_by_role("link", name="Continue to the run").click()
    page.select_option('[name="setup.output.form"]', "")
    for name in ("shouts", "calm"):
        page.uncheck(f"[data-evaluator={name}]")
    page.check("[data-evaluator=forever]")
    page.click("[data-testid=start-run]")
    expect(locate_metric(page, "looked up")).to_have_text("100%")
    click_button(page, "Cancel")
    expect(page.get_by_test_id("run-trouble")).to_contain_text("could not be fully scored")

    other, workers = open_page(), []
    other.set_input_files("[data-testid=load-traces]", build_upload("backup.zip", backup))
    expect(other.get_by_text("as a project of its own")).to_be_visible()
    other.on("worker", lambda worker: workers.append(worker))
    navigate(other, "#/experiments")
    other.get_by_role("button", name="New run").first.click()
    other.click("[data-testid=start-run]")
    expect(other.get_by_test_id("code-to-agree")).to_contain_text("def loud(trace)")
    click_button(other, "Cancel")
    navigate(other, "#/experiments/code")
    expect(other.get_by_text("not allowed yet")).to_have_count(4)
    assert not workers
