"""Follows a page of the manual in the app, and checks that the two agree."""

import json
import re
from pathlib import Path

from playwright.sync_api import expect

DOCS = Path(__file__).parents[2] / "docs"


class TutorialDriver:
    """In the manual, **bold** names a control, “quotes” repeat the screen, and `code` is typed."""

    def __init__(self, page, manual_path, writes_screenshots):
        self.page = page
        self.text = " ".join(manual_path.read_text("utf-8").split())
        self.writes_screenshots = writes_screenshots
        self.marked_phrases = set(re.findall(r"\*\*.+?\*\*|“.+?”|\(images/.+?\)", self.text))
        self.verified_phrases = set()

    def _mark_verified(self, phrase):
        assert phrase in self.marked_phrases, f"the manual does not have {phrase}"
        self.verified_phrases.add(phrase)

    def _get_scope(self):
        dialog = self.page.locator("dialog[open]")
        return dialog if dialog.count() else self.page

    def find(self, name):
        """Return the button, link or summary named `name`, which a count, a shortcut or a hint may follow."""
        self._mark_verified(f"**{name}**")
        scope, pattern = self._get_scope(), re.compile(rf"^\s*{re.escape(name)}( [\d,/]+| \w| (not )?redacted)?\s*$")
        candidates = scope.get_by_role("button", name=pattern).or_(scope.get_by_role("link", name=pattern))
        control = candidates.or_(scope.locator("summary, label.button").filter(has_text=pattern, visible=True)).first
        expect(control).to_be_visible()
        return control

    def click(self, *names):
        for name in names:
            self.find(name).click()

    def find_field(self, label):
        self._mark_verified(f"**{label}**")
        return self._get_scope().get_by_label(label).first

    def choose(self, select, option):
        self._mark_verified(f"**{option}**")
        self.page.select_option(select, label=option)

    def expect_phrases(self, test_id, *phrases):
        """Expect the element `test_id` to contain `phrases`, with the asterisks or quotes of the manual."""
        for phrase in phrases:
            self._mark_verified(phrase)
            expect(self.page.get_by_test_id(test_id).first).to_contain_text(phrase.strip("*“”"))

    def press(self, *keys):
        for key in keys:
            assert f"`{key}`" in self.text
            self.page.keyboard.press("Escape" if key == "Esc" else key)

    def type(self, text):
        assert f"`{text}`" in self.text
        self.page.keyboard.type(text)

    def download_json(self, name):
        with self.page.expect_download() as started:
            self.click(name)
        return json.loads(started.value.path().read_bytes())

    def capture_screenshot(self, name):
        self._mark_verified(f"(images/{name}.png)")
        if self.writes_screenshots:
            expect(self.page.get_by_test_id("save-state")).to_have_attribute("data-state", "saved")
            self.page.mouse.move(640, 719)
            self.page.screenshot(
                path=DOCS / "images" / f"{name}.png", animations="disabled", style="#toast { display: none }"
            )
