"""The ways to launch the page: a hosted copy, `traceloupe open`, and Firefox."""

import json
import subprocess
import sys
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.support.browser import Tabs, wait_until_ready
from tests.support.judging import SAMPLES, make_verdict
from tests.support.open_command import serve_page
from tests.support.provider import FakeProvider

ROOT = Path(__file__).parents[2]
TRACES = SAMPLES / "demo-100-conversations.json"


@contextmanager
def serve_directory(directory):
    """Serve `directory` on loopback. Yield the origin and the list of requested paths."""
    requested_paths = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requested_paths.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=directory)) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requested_paths
        finally:
            server.shutdown()


def click_button(page, name):
    page.get_by_role("button", name=name).first.click()


def expect_queue(page, total, reviewed):
    expect(page.get_by_test_id("queue")).to_have_attribute("data-total", str(total))
    expect(page.get_by_test_id("queue")).to_have_attribute("data-reviewed", str(reviewed))


def test_hosted_copy_under_sub_path_opens_demo_and_downloads_itself(open_page, tmp_path):
    hosted, downloaded = tmp_path / "site" / "traceloupe" / "index.html", tmp_path / "kept.html"
    with serve_directory(tmp_path / "site") as (origin, requested_paths):
        url = f"{origin}/traceloupe/"
        subprocess.run([sys.executable, ROOT / "build.py", "--hosted-url", url, "--output", hosted], check=True)
        page = open_page(url=url)
        with page.expect_download() as download:
            page.locator(".welcome").get_by_role("button", name="Download this app").click()
        download.value.save_as(downloaded)
        assert downloaded.read_bytes() == hosted.read_bytes()

        page = open_page(fragment="/demo", url=url)
        expect_queue(page, 100, 100)
        page.get_by_test_id("project-menu").click()
        expect(page.get_by_role("button", name="Download this app")).to_be_visible()
        assert page.url.startswith(f"{url}#/review")
    assert requested_paths == ["/traceloupe/"] * 2

    expect_queue(open_page(open_page.create_context(offline=True), "/demo", url=downloaded.as_uri()), 100, 100)


def test_open_command_restores_saved_work_on_next_start(open_page):
    with serve_page(TRACES) as url:
        page = open_page(url=url)
        expect(page.get_by_test_id("timeline")).to_be_visible()
        page.keyboard.press("f")
        expect_queue(page, 100, 1)
        expect(page.get_by_test_id("save-state")).to_have_attribute("data-state", "saved")
        page.close()
    with serve_page(f"--port={urlsplit(url).port}") as url:
        expect_queue(open_page(page.context, url=url), 100, 1)


def wait_for_json_download(page, directory):
    """Poll `directory` for a JSON file. Firefox ESR saves downloads, but sends Playwright no download event."""
    for _ in range(200):
        for file in directory.glob("*"):
            with suppress(OSError, ValueError):  # still being written
                return json.loads(file.read_bytes())
        page.wait_for_timeout(100)
    raise AssertionError("nothing was downloaded")


def test_review_to_judge_export_workflow_in_firefox(firefox, built_page, tmp_path):
    tabs = Tabs(firefox, built_page.as_uri())
    tabs.allow("page error: undefined")  # how Firefox reports a worker that is stopped in mid-step
    page = tabs()
    page.get_by_test_id("load-traces").set_input_files(TRACES)
    expect(page.get_by_test_id("timeline")).to_be_visible()
    page.keyboard.type("p" + "jp" * 5)
    for _ in range(6):
        page.keyboard.type("jf/Too curt.")
        page.keyboard.press("Escape")
        page.keyboard.type("ccurt\n")
        page.keyboard.press("Escape")
        page.keyboard.press("Shift+C")
    expect_queue(page, 100, 12)

    categories = {"categories": [{"name": "Tone", "description": "It is curt.", "codes": ["curt"]}]}
    with FakeProvider(lambda _: make_verdict(True)) as provider:
        provider.configure_page(page)
        provider.enqueue(categories)
        page.get_by_role("link", name="Analyze fails").click()
        click_button(page, "Run with API")
        page.click("#dialog-submit")
        expect(page.get_by_test_id("category")).to_have_attribute("data-count", "6")
        page.locator('.stages a[href^="#/judges"]').click()
        for button, split in (("Validate on labeled set", "dev"), ("Score held-out split", "held-out")):
            click_button(page, button)
            page.click("#dialog-submit")
            expect(page.get_by_test_id("headline")).to_contain_text(f"Kappa, {split}")

    click_button(page, "Export judge")
    [judge] = wait_for_json_download(page, tmp_path / "downloads")["judges"]
    counts = [judge["validation"][split]["counts"] for split in ("dev", "test")]
    assert sum(split_counts["tp"] + split_counts["fp"] for split_counts in counts) == len(provider.requests) - 1 == 10

    expect(page.get_by_test_id("save-state")).to_have_attribute("data-state", "saved")
    page.reload()
    wait_until_ready(page)
    expect(page.get_by_test_id("headline")).to_contain_text("Kappa, held-out")
    page.locator('.stages a[href^="#/review"]').click()
    expect_queue(page, 100, 12)
    tabs.close()
