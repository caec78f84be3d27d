"""Team review between separate browser profiles that exchange only links and files."""

import json

from playwright.sync_api import expect

from tests.support.browser import wait_until_ready
from tests.support.judging import SAMPLES
from tests.support.open_command import serve_page
from tests.support.page_driver import PageDriver, make_upload

CHATS = [
    {
        "messages": [
            {"role": "user", "content": f"Case {number}: I am user{number}@shop.example, where is my parcel?"},
            {"role": "assistant", "content": "It is lost." if number < 3 else "It comes tomorrow."},
        ]
    }
    for number in range(6)
]


def grade_queue(page, failing_numbers, comment=""):
    """Grade the queue by keyboard, failing the cases in `failing_numbers`."""
    for _ in CHATS:
        before = page.get_by_test_id("timeline").inner_text()
        is_failure = any(f"Case {number}:" in before for number in failing_numbers)
        page.keyboard.type("f1" if is_failure and comment else "f" if is_failure else "p")
        if is_failure and comment:
            page.fill("#comment", comment)
            page.keyboard.press("Escape")
        page.keyboard.press("j")
    expect(page.get_by_test_id("queue")).to_have_attribute("data-reviewed", "6")


def test_review_round_from_assignment_to_adjudicated_labels(open_page, tmp_path):
    lead = PageDriver(page := open_page())
    lead.load(make_upload("chats.json", CHATS))
    categories = [{"name": "Unhelpful", "codes": ["gave up"]}]
    expect(page.get_by_test_id("queue")).to_have_attribute("data-total", "6")
    lead.load(make_upload("f.json", {"feedback": [], "axial": {"categories": categories}}), into="import-feedback")
    grade_queue(page, failing_numbers=(0, 1, 3))
    lead.split_review("Ana", "all", 0)
    page.get_by_label("Send packet to Ana").click()
    expect(page.get_by_test_id("share-preview")).to_contain_text("[EMAIL_1]")
    (saved := tmp_path / "packet.html").write_bytes(
        (packet := lead.download("screens.share.outbox:save_page"))["buffer"]
    )

    (truncated_page := tmp_path / "cut.html").write_bytes(
        packet["buffer"].partition(b'id="shared">')[0] + b'id="shared">1.9'
    )
    expect(open_page(url=truncated_page.as_uri(), wait=False).locator("#boot-status")).to_contain_text("incomplete")

    ana = PageDriver(open_page(url=saved.as_uri()))
    ana.page.get_by_role("button", name="Start reviewing").click()
    expect(ana.page.get_by_test_id("queue")).to_have_attribute("data-reviewed", "0")
    grade_queue(ana.page, failing_numbers=(0, 1, 2), comment="Nobody wrote to [EMAIL_1]")
    ana.page.reload()
    wait_until_ready(ana.page)
    ana.load(saved)
    ana.page.get_by_role("button", name="Continue in").click()
    expect(ana.page.get_by_test_id("queue")).to_have_attribute("data-reviewed", "6")
    returned = ana.download_labels()

    lead.load(returned, into="import-feedback")
    expect(page.get_by_test_id("agreement")).to_contain_text("same verdict on 4 of the 6")
    expect(page.get_by_role("row", name="Pass or fail")).to_contain_text("0.33 (-0.42 to 1.00)")
    expect(page.get_by_test_id("disputes")).to_have_attribute("data-count", "2")
    page.keyboard.press("s")
    expect(page.get_by_test_id("sides")).to_contain_text("Nobody wrote to user2@shop.example")
    expect(page.get_by_test_id("timeline")).to_contain_text("I am user2@shop.example")
    page.keyboard.type("1z2")
    expect(page.get_by_test_id("timeline")).to_contain_text("Case 3")
    page.keyboard.press("p")
    page.get_by_role("link", name="Back to Team").click()
    lead.load(returned, returned, into="merge-labels")
    expect(page.get_by_test_id("toast")).to_contain_text("Nothing new from Ana")

    labels = json.loads(lead.download("screens.exchange.feedback:export_json")["buffer"])["feedback"]
    assert [(label["verdict"], label["codes"]) for label in labels] == [("fail", ["gave up"])] * 3 + [("pass", [])] * 3
    assert not any(label.get("disputed") for label in labels)


def test_share_link_fits_mobile_stores_nothing_and_reports_truncation(open_page):
    sender = PageDriver(open_page(PageDriver.create_context(open_page), "/demo"))
    expect(sender.page.get_by_test_id("timeline")).to_be_visible()
    sender.click_action("screens.review.bulk:open_current_share")
    expect(sender.page.get_by_test_id("share-summary")).to_contain_text("Save it as a page")
    sender.page.get_by_role("dialog").get_by_role("link", name="Settings").click()
    with serve_page() as url:
        hosted = url.partition("#")[0]
        sender.page.get_by_label("Hosted copy").fill(hosted)
        sender.page.keyboard.press("Tab")
        sender.navigate("#/review")
        sender.click_action("screens.review.bulk:open_queue_share")
        expect(sender.page.get_by_test_id("share-summary")).to_contain_text("which chat tools may cut off")
        sender.click_action("components.dialogs:close_dialog")
        sender.click_action("screens.review.bulk:open_current_share")
        link = sender.copy_text("screens.share.outbox:copy_link")
        assert link.startswith(f"{hosted}#/shared/") and len(link) < 4000

        guest = PageDriver(
            page := open_page(open_page.create_context(viewport={"width": 375, "height": 700}), url=link)
        )
        expect(page.get_by_test_id("timeline")).to_contain_text("Files such as")
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        fragment = "#" + link.partition("#")[2]
        guest.navigate(fragment[:-200])
        expect(page.locator("#main")).to_contain_text("This link was cut off")
        page.get_by_role("link", name="Go to my work").click()
        expect(page.get_by_test_id("queue")).to_have_count(0)

        guest.load(SAMPLES / "demo-100-conversations.json")
        expect(page.get_by_test_id("queue")).to_have_attribute("data-reviewed", "0")
        page.keyboard.press("f")
        guest.navigate(fragment)
        page.get_by_role("button", name="Add to “My project”").click()
        expect(page.get_by_test_id("toast")).to_contain_text("Added 1 label. 1 to settle")
        expect(page.get_by_role("link", name="Settle it")).to_be_visible()
        guest.navigate(fragment)
        page.get_by_role("button", name="Open as a new project").click()
        expect(page.get_by_test_id("queue")).to_have_attribute("data-total", "1")
        expect(page.get_by_test_id("project-menu")).to_have_text("Demo (shared)")
