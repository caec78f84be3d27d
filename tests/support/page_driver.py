"""Drives the page by action names, which stay the same when a button's label changes."""

import json

from playwright.sync_api import expect


def make_upload(name, content):
    buffer = content if isinstance(content, bytes) else json.dumps(content).encode()
    return {"name": name, "mimeType": "application/octet-stream", "buffer": buffer}


class PageDriver:
    def __init__(self, page):
        self.page = page

    @staticmethod
    def create_context(tabs, **options):
        return tabs.create_context(permissions=["clipboard-read", "clipboard-write"], **options)

    def navigate(self, fragment):
        self.page.evaluate(
            """fragment => location.hash === fragment || new Promise(done => {
                addEventListener("hashchange", () => requestAnimationFrame(done), {once: true});
                location.hash = fragment;
            })""",
            fragment,
        )

    def click_action(self, name, *args):
        """Click the first element bound to this action and these leading arguments, even in a closed menu."""
        binding = json.dumps([name, *args], separators=(",", ":"))[:-1]
        self.page.locator(f"[data-click^={json.dumps(binding)}]:not(:disabled)").first.dispatch_event("click")

    def submit(self):
        self.page.click("#dialog-submit")

    def wait_until_idle(self):
        """Wait until no dialog is open and every action has ended.

        A job is rendered only after its dialog has closed.
        """
        expect(self.page.locator("#dialog .dialog, body[data-busy]")).to_have_count(0)

    def assert_no_error(self):
        assert self.page.locator(".dialog-error:not(:empty), .toast.bad").all_inner_texts() == []

    def load(self, *files, into="load-traces"):
        self.page.get_by_test_id(into).first.set_input_files(files)

    def download(self, *steps):
        with self.page.expect_download() as started:
            for step in steps:
                self.submit() if step == "submit" else self.click_action(*([step] if isinstance(step, str) else step))
        return make_upload(started.value.suggested_filename, started.value.path().read_bytes())

    def copy_text(self, *action):
        self.page.bring_to_front()
        self.page.evaluate("navigator.clipboard.writeText('')")
        # An error toast stays until it is replaced, so an earlier one must fail here whatever the clipboard's speed.
        self.assert_no_error()
        self.click_action(*action)
        while not (text := self.page.evaluate("navigator.clipboard.readText()")):
            self.assert_no_error()
        return text

    def split_review(self, names, source, overlap):
        self.navigate("#/team")
        self.click_action("screens.team.rounds:show_round_dialog")
        self.page.get_by_label("Reviewers").fill(names)
        self.page.select_option("[name=source]", source)
        self.page.fill("[name=overlap]", str(overlap))
        self.submit()
        self.wait_until_idle()

    def download_labels(self):
        self.navigate("#/team")
        with self.page.expect_download() as started:
            self.page.get_by_role("button", name="Download my labels").click()
        return make_upload(started.value.suggested_filename, started.value.path().read_bytes())
