"""The current page opens the browser storage that a page of format version 1 wrote."""

from playwright.sync_api import expect

from tests.support.version_1 import TRACE, load_browser_storage

POPULATE_STORAGE_SCRIPT = """async ([objects, items]) => {
  Object.assign(localStorage, items);
  const opening = indexedDB.open("traceloupe", 1);
  opening.onupgradeneeded = () => {
    const store = opening.result.createObjectStore("objects");
    for (const [key, text] of objects) store.put(Uint8Array.from(text, letter => letter.charCodeAt(0)), key);
  };
  await new Promise(done => opening.onsuccess = done);
  opening.result.close();
}"""


def test_version_1_project_opens_at_saved_position(open_page, tmp_path):
    (blank := tmp_path / "blank.html").touch()
    setup_page, (objects, items) = open_page(url=blank.as_uri(), wait=False), load_browser_storage()
    setup_page.evaluate(
        POPULATE_STORAGE_SCRIPT, [[[key, value.decode("latin-1")] for key, value in objects.items()], items]
    )

    page = open_page(setup_page.context)
    expect(page.get_by_test_id("timeline")).to_have_attribute("data-conversation-id", TRACE)
    expect(page.get_by_test_id("queue")).to_have_attribute("data-reviewed", "16")
    expect(page.locator("#comment")).to_have_value("Typed as the tab closed.")
    for screen, text in (
        ("analyze", "10 of 16"),
        ("judges/tool-misuse", "Kappa, held-out"),
        ("monitor/tool-misuse", "6 of 18"),
        ("datasets", "When do you open?"),
        ("experiments", "First try"),
        ("team", "Second reader"),
    ):
        page.evaluate("screen => location.hash = `#/${screen}`", screen)
        expect(page.locator("#panes")).to_contain_text(text)
