"""A browser with a persistent profile, as users have, and the timing probe in each tab."""

import json
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import BrowserContext, Page, sync_playwright

from benchmarks.workloads import ROOT
from tests.support.browser import CHROMIUM, ensure_playwright_browser, find_executable

APP = ROOT / "dist" / "index.html"
IDLE = "!$('[data-testid=job]') && $('[data-testid=save-state]')?.dataset.state === 'saved'"
LIST_SHOWN = "$('.queue-row') && $('[data-testid=timeline]')"


def build_text_condition(selector: str, text: str) -> str:
    return f"$({json.dumps(selector)})?.textContent.includes({json.dumps(text)})"


def build_queue_condition(count: int, attribute: str = "total") -> str:
    return f"$('[data-testid=queue]')?.dataset.{attribute} === '{count}'"


class Tab:
    def __init__(self, context: BrowserContext) -> None:
        self.page: Page = context.new_page()
        self.page.on("pageerror", lambda error: print(error, file=sys.stderr))
        self.page.on("console", lambda message: message.type == "error" and print(message.text, file=sys.stderr))

    def open(self, condition: str, url: str = APP.as_uri()) -> float:
        """Open `url`, and return the milliseconds from the start of navigation until `condition` holds."""
        self.page.goto(url, wait_until="commit")
        return self.wait_until(condition)

    def wait_until(self, condition: str) -> float:
        return float(self.page.evaluate("(condition) => probe.until(condition)", condition))

    def measure_event(self, event: str, act: Callable[[], object], condition: str) -> float:
        self.page.evaluate("([event, condition]) => probe.arm(event, condition)", [event, condition])
        act()
        return float(self.page.evaluate("probe.elapsed"))

    def press(self, key: str, condition: str, pause: float = 0.3) -> float:
        self.page.wait_for_timeout(1000 * pause)
        return self.measure_event("keydown", lambda: self.page.keyboard.press(key), condition)

    def click(self, selector: str, condition: str) -> float:
        self.page.wait_for_timeout(300)
        return self.measure_event("click", lambda: self.page.locator(selector).first.click(), condition)

    def fill(self, selector: str, text: str, condition: str) -> float:
        self.page.wait_for_timeout(300)
        return self.measure_event("input", lambda: self.page.fill(selector, text), condition)

    def select_file(self, path: Path, condition: str, testid: str = "load-traces") -> float:
        return self.measure_event(
            "change", lambda: self.page.set_input_files(f"[data-testid={testid}]", path), condition
        )

    def download(self, selector: str, target: Path) -> float:
        """Return the milliseconds until the download completes, and save it to `target`."""
        with self.page.expect_download() as download:
            self.click(selector, "true")
            start = self.page.evaluate("probe.startedAt")
        elapsed = self.page.evaluate("performance.now()") - start
        download.value.save_as(target)
        return float(elapsed)

    def measure_navigation(self, key: str, pane: str, texts: Sequence[str], pause: float) -> list[float]:
        """Press `key` once for each of `texts`, and return the time until each is in `pane`."""
        return [self.press(key, build_text_condition(pane, text), pause) for text in texts]

    @property
    def longest_task(self) -> float:
        """The longest task since the last timed event. The browser reports only those of 50 ms or more."""
        return float(self.page.evaluate("probe.longestTask()"))

    @property
    def peak_megabytes(self) -> float:
        """The peak memory of the largest renderer process, workers included. Linux only."""
        session = self.page.context.browser.new_browser_cdp_session()
        processes = session.send("SystemInfo.getProcessInfo")["processInfo"]
        return max(read_peak_megabytes(process["id"]) for process in processes if process["type"] == "renderer")


def read_peak_megabytes(process_id: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process_id}/status").read_text())[0]) * 1024 / 1e6


class Profile:
    """A persistent browser profile."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    @contextmanager
    def open_tab(self) -> Generator[Tab]:
        """Open a tab in a newly started browser."""
        with sync_playwright() as driver:
            program = find_executable("TRACELOUPE_BROWSER", CHROMIUM) or ensure_playwright_browser(driver.chromium)
            size = {"width": 1440, "height": 900}
            with driver.chromium.launch_persistent_context(
                self.directory, executable_path=program, viewport=size, bypass_csp=True
            ) as context:
                context.set_default_timeout(120_000)
                context.add_init_script(path=Path(__file__).with_name("probe.js"))
                new_tab = Tab(context)
                time.sleep(1)  # The browser's own start-up is still using the processor.
                yield new_tab


@contextmanager
def create_profile() -> Generator[Profile]:
    directory = Path(tempfile.mkdtemp(prefix="traceloupe-benchmark-"))
    try:
        yield Profile(directory)
    finally:
        shutil.rmtree(directory, ignore_errors=True)
