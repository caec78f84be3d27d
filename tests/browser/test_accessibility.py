"""Accessibility of every screen and main dialog: keyboard, screen reader and small viewport."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from bundler.downloads import install_node_modules
from tests.support.screen_crawler import ScreenCrawler
from traceloupe.ui.framework.screens import SCREEN_PACKAGES

# A theme changes only colours, so the second one needs only the rules about them.
AUDIT_SCRIPT = """async () => {
  const messages = [];
  const scope = document.querySelector("dialog:modal") ?? document;
  for (const [theme, runOnly] of [["light"], ["dark", ["color-contrast", "link-in-text-block"]]]) {
    document.documentElement.dataset.theme = theme;
    const options = { resultTypes: ["violations"], selectors: false, ...(runOnly && { runOnly }) };
    const { violations } = await axe.run(scope, options);
    for (const { impact, id, nodes } of violations) {
      if (["serious", "critical"].includes(impact)) messages.push(`${theme}, ${id}: ${nodes[0].html.slice(0, 200)}`);
    }
  }
  return messages;
}"""


@pytest.fixture(scope="module")
def axe():
    return (install_node_modules(Path(__file__).parent / "axe") / "axe-core" / "axe.min.js").read_text("utf-8")


def test_no_screen_or_dialog_has_serious_violation_or_overflows_mobile_viewport(open_page, axe):
    page = open_page(ScreenCrawler.create_context(open_page))
    page.evaluate(axe)  # The page's policy would refuse a script element.
    problems, desktop_viewport = {}, page.viewport_size
    for view_name in ScreenCrawler(page):
        assert "could not be shown" not in page.inner_text("#main"), view_name
        problems[view_name] = page.evaluate(AUDIT_SCRIPT)
        page.set_viewport_size({"width": 390, "height": 800})
        if (width := page.evaluate("document.documentElement.scrollWidth")) > 390:
            problems[view_name].append(f"{width} px wide")
        page.set_viewport_size(desktop_viewport)
    assert {view_name: violations for view_name, violations in problems.items() if violations} == {}
    assert {view_name.partition(":")[0] for view_name in problems} >= SCREEN_PACKAGES.keys() - {"settings"}

    page.evaluate("document.querySelector('h1').style.color = 'light-dark(black, #222)'")
    assert [problem.partition(":")[0] for problem in page.evaluate(AUDIT_SCRIPT)] == ["dark, color-contrast"]


def test_menus_dialogs_and_charts_are_keyboard_operable(open_page):
    page = open_page(fragment="/demo")
    expect(page.get_by_test_id("queue")).to_have_attribute("data-reviewed", "100")
    expect(page.get_by_test_id("job")).to_have_count(0)
    focused, opener = page.locator(":focus"), page.get_by_test_id("project-menu")

    opener.press("Enter")
    page.keyboard.press("ArrowUp")
    expect(focused).to_contain_text("Download this app")
    page.get_by_role("button", name="Delete project").press("Enter")
    expect(focused).to_have_text("Cancel")
    page.keyboard.press("Escape")
    expect(opener).to_be_focused()

    page.keyboard.press("Enter")
    for _ in page.locator(":popover-open .menu-item").all():
        page.keyboard.press("ArrowDown")
        if focused.inner_text() == "Rename":
            break
    page.keyboard.press("Enter")
    expect(page.locator("input:focus")).to_have_value("Demo")
    page.keyboard.type(f"{'A very long name ' * 4}\n")
    expect(opener).to_have_text("A very long name " * 4)
    expect(opener).to_be_focused()
    assert page.eval_on_selector(".stages", "nav => nav.scrollWidth <= nav.clientWidth")

    for tab, mark in (("breakdown", ".bars-row"), ("transitions", ".heat-cell"), ("saturation", ".plot-dot")):
        page.evaluate("tab => location.hash = `#/analyze/${tab}`", tab)
        page.locator(mark).first.press("Shift+Tab")
        page.keyboard.press("Tab")
        expect(page.locator(mark).first).to_be_focused()
        expect(focused).to_have_css("outline-style", "solid")
        page.keyboard.press("Enter")
        expect(page.get_by_test_id("timeline")).to_be_visible()

    page.get_by_role("link", name="Settings").press("Enter")
    page.get_by_role("button", name="Dark").press("Space")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
