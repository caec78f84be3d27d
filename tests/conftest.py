"""Fixtures for every test."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright

from tests.support.browser import Tabs, launch_chromium, launch_firefox

ROOT = Path(__file__).resolve().parents[1]

settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


def pytest_addoption(parser):
    parser.addoption("--screenshots", action="store_true", help="have the tutorial's test rewrite docs/images")


@pytest.fixture(autouse=True)
def isolated_environment(tmp_path_factory):
    """Isolate each test from the developer's API keys, provider settings and response cache, and from other tests."""
    preserved_names = ("TRACELOUPE_BROWSER", "TRACELOUPE_FIREFOX", "TRACELOUPE_BUILD_CACHE")
    directory = tmp_path_factory.mktemp("user")
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("ANTHROPIC_", "OPENAI_", "TRACELOUPE_")) and name not in preserved_names:
                patch.delenv(name)
        patch.setenv("TRACELOUPE_CACHE_FILE", str(directory / "replies.sqlite"))
        yield


@pytest.fixture(scope="session")
def shared():
    """Real traces and labelled sentences: other people's data, kept beside the repository."""
    directory = ROOT.parent / "shared"
    if not directory.is_dir():
        pytest.skip("the sample data in ../shared is absent")
    return directory


@pytest.fixture(scope="session")
def built_page():
    """Build dist/index.html and return its path. Parallel builds write the same bytes atomically."""
    result = subprocess.run([sys.executable, ROOT / "build.py"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return ROOT / "dist" / "index.html"


# Playwright keeps an event loop running in this thread, which would break `asyncio.run` in later modules.
@pytest.fixture(scope="module")
def driver():
    with sync_playwright() as running:
        yield running


@pytest.fixture(scope="module")
def browser(driver):
    with launch_chromium(driver) as running:
        yield running


@pytest.fixture
def firefox(driver, tmp_path):
    """Use it through `Tabs(firefox, built_page.as_uri())`. Look for its downloads in `tmp_path / "downloads"`."""
    with launch_firefox(driver, downloads_path=tmp_path / "downloads") as running:
        yield running


@pytest.fixture
def open_page(browser, built_page):
    """Opens tabs (see `Tabs`), and fails the test on a page error, a console error or a non-loopback request."""
    tabs = Tabs(browser, built_page.as_uri())
    yield tabs
    tabs.close()


@pytest.fixture
def page(open_page):
    """The app, ready, from file:// in a fresh profile."""
    return open_page()
