import json

from playwright.sync_api import expect

from tests.support.browser import wait_until_ready

MESSAGES = [
    "I'm Ana Silva. Is the Zorblat plan on? Write to ana@example.com <b>now</b>",
    "Ana Silva asks about bluebird",
]


def test_privacy_rules_update_preview_export_and_persist(page):
    rows = [{"id": f"c{index}", "messages": [{"role": "user", "content": text}]} for index, text in enumerate(MESSAGES)]
    traces = {"name": "traces.json", "mimeType": "application/json", "buffer": json.dumps(rows).encode()}
    page.set_input_files("[data-testid=load-traces]", traces)
    expect(page.get_by_test_id("timeline")).to_contain_text("Zorblat")
    page.get_by_role("link", name="Privacy").click()

    preview = page.get_by_test_id("redaction-preview")
    page.get_by_label("Your text").fill("bluebird <b>for</b> ana@example.com, the Zorblat plan")
    expect(preview).to_have_text("bluebird <b>for</b> [EMAIL_1], the Zorblat plan")
    page.get_by_label("E-mail addresses").uncheck()
    page.get_by_label("Always hide").fill("Bluebird")
    page.keyboard.press("Enter")
    expect(preview).to_have_text("[TERM_1] <b>for</b> ana@example.com, the Zorblat plan")

    page.get_by_role("button", name="Scan dataset for names").click()
    page.get_by_role("button", name="Accept Zorblat").click()
    expect(preview).to_contain_text("the [TERM_2] plan")
    page.get_by_role("button", name="Already hidden 1").click()
    page.get_by_role("button", name="Reject Ana Silva").click()
    expect(page.get_by_test_id("list-allowed")).to_contain_text("Ana Silva")

    with page.expect_download() as download:
        page.get_by_role("main").get_by_role("button", name="Export", exact=True).click()
    lists = json.loads(download.value.path().read_bytes())
    assert (lists["terms"], lists["allowed"]) == (["Bluebird", "Zorblat"], ["Ana Silva"])
    page.get_by_role("button", name="Remove Bluebird").click()
    expect(preview).to_contain_text("bluebird")
    page.set_input_files("[data-testid=import-lists]", download.value.path())
    expect(preview).to_contain_text("[TERM_1] <b>")

    page.reload()
    wait_until_ready(page)
    expect(page.get_by_label("E-mail addresses")).not_to_be_checked()
    expect(page.get_by_test_id("list-terms")).to_contain_text("Bluebird")
    export_csv = page.locator("#export-menu .menu-item", has_text="Export CSV").locator(".hint")
    expect(export_csv).to_have_text("redacted")
    page.get_by_role("switch").uncheck()
    expect(export_csv).to_have_text("not redacted")
    expect(preview).to_contain_text("Jane Doe")


def test_language_tables_and_numbering_plans_load_in_the_page(page):
    traces = json.dumps([{"messages": [{"role": "user", "content": "Hello"}]}]).encode()
    page.set_input_files("[data-testid=load-traces]", {"name": "t.json", "mimeType": "text/json", "buffer": traces})
    expect(page.get_by_test_id("timeline")).to_contain_text("Hello")
    page.get_by_role("link", name="Privacy").click()
    page.get_by_label("Your text").fill("Ihre Bestellung ist da, Herr Koch. 请联系何小军，备用13912345678也行")
    expect(page.get_by_test_id("redaction-preview")).to_have_text(
        "Ihre Bestellung ist da, Herr [PERSON_1]. 请联系[PERSON_2]，备用[PHONE_1]也行"
    )
