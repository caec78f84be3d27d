"""Finds a browser, opens the built page in it and records errors."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

TIMEOUT_MS = 60_000
LOOPBACK = {"127.0.0.1", "localhost", "::1"}
CHROMIUM = (
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome", "microsoft-edge"),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
    r"C:\Program Files (x86)\Microsoft\Edge\Application\msedge.exe",
)
FIREFOX = (
    "firefox-esr",
    "firefox",
    "/Applications/Firefox.app/Contents/MacOS/firefox",
    r"C:\Program Files\Mozilla Firefox\firefox.exe",
)

expect.set_options(timeout=TIMEOUT_MS / 3)


def find_executable(variable, candidates):
    return os.environ.get(variable) or next(filter(None, map(shutil.which, candidates)), None)


def ensure_playwright_browser(browser_type):
    install_command = [sys.executable, "-m", "playwright", "install", browser_type.name]
    if not Path(browser_type.executable_path).exists() and subprocess.run(install_command).returncode:
        raise RuntimeError(
            f"{browser_type.name} was not found and could not be downloaded. Install it, or run .ci/run."
        )
    return browser_type.executable_path


def launch_chromium(driver):
    executable = find_executable("TRACELOUPE_BROWSER", CHROMIUM)
    return driver.chromium.launch(executable_path=executable or ensure_playwright_browser(driver.chromium))


def launch_firefox(driver, **options):
    """Launch an installed Firefox through WebDriver BiDi, or else Playwright's build."""
    if executable := find_executable("TRACELOUPE_FIREFOX", FIREFOX):
        return driver.firefox.launch(channel="moz-firefox", executable_path=executable, **options)
    return driver.firefox.launch(executable_path=ensure_playwright_browser(driver.firefox), **options)


@contextmanager
def open_chromium():
    """Yield a Chromium browser, for scripts. Tests use the `browser` fixture."""
    with sync_playwright() as driver, launch_chromium(driver) as browser:
        yield browser


class Tabs:
    """Opens the app in tabs, and records page errors, console errors and non-loopback requests in `problems`."""

    def __init__(self, browser, url):
        self.browser = browser
        self.url = url
        self.contexts = []
        self.problems = []
        self._allowed = []

    def __call__(self, context=None, fragment="", *, url=None, wait=True):
        """Open a tab, by default in a new profile. Pass `page.context` for a second tab in the same profile."""
        page = (context or self.create_context()).new_page()
        page.goto((url or self.url) + (f"#{fragment.removeprefix('#')}" if fragment else ""))
        if wait:
            wait_until_ready(page)
        return page

    def create_context(self, **options):
        """Return a new profile. `options` are Playwright's, such as `color_scheme="dark"`."""
        context = self.browser.new_context(**options)
        context.set_default_timeout(TIMEOUT_MS)
        context.on("weberror", lambda event: self.problems.append(f"page error: {event.error}"))
        context.on("console", self._check_console)
        context.on("request", self._check_request)
        self.contexts.append(context)
        return context

    def allow(self, text):
        """Expect problems that contain this text, such as "status of 429" or an intercepted host."""
        self._allowed.append(text)

    def close(self):
        for context in self.contexts:
            context.close()
        unexpected = [problem for problem in self.problems if not any(text in problem for text in self._allowed)]
        assert not unexpected, "\n".join(unexpected)

    def _check_console(self, message):
        if message.type == "error":
            self.problems.append(f"console error: {message.text}")

    def _check_request(self, request):
        url_parts = urlsplit(request.url)
        if url_parts.scheme not in ("file", "blob", "data") and url_parts.hostname not in LOOPBACK:
            self.problems.append(f"request: {request.url}")


def wait_until_ready(page):
    """Wait until the app in `page` has started, and assert that it did not fail. Call it after `page.reload()` too."""
    body = page.wait_for_selector("body[data-ready], body[data-failed]", state="attached")
    assert body.get_attribute("data-failed") is None, page.text_content("#boot-status")
