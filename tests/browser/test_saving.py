"""Persistence under each storage fault, in a real browser."""

import json
import os
import signal
import zipfile
from contextlib import suppress

import pytest
from playwright.sync_api import Error, expect

from tests.support.browser import CHROMIUM, find_executable, wait_until_ready
from tests.support.conversations import make_chat_id, make_chat_record, make_upload

TRACES = make_upload([make_chat_record(n) for n in range(5)])


def load_traces(page):
    page.get_by_test_id("load-traces").set_input_files(TRACES)
    expect(page.get_by_test_id("queue")).to_have_attribute("data-total", "5")


def launch_with_profile(driver, built_page, profile):
    """Launch a separate browser with its profile in the directory `profile`, and return the ready page."""
    context = driver.chromium.launch_persistent_context(
        profile, executable_path=find_executable("TRACELOUPE_BROWSER", CHROMIUM)
    )
    page = context.pages[0]
    page.goto(built_page.as_uri())
    wait_until_ready(page)
    return page


def expect_state(page, state):
    expect(page.get_by_test_id("save-state")).to_have_attribute("data-state", state)


def expect_reviewed(page, count):
    expect(page.get_by_test_id("queue")).to_have_attribute("data-reviewed", str(count))


def download_export(page, name):
    page.get_by_role("button", name="Export", exact=True).click()
    with page.expect_download() as download:
        page.locator("#export-menu").get_by_role("button", name=name).click()
    return download.value.path()


def test_edits_persist_after_immediate_close_and_sync_between_tabs(open_page):
    page = open_page()
    context = page.context
    load_traces(page)
    expect_state(page, "saved")
    page.keyboard.type("jf/half a thou")
    page.close()

    first = open_page(context)
    expect(first.get_by_label("Comment")).to_have_value("half a thou")
    second = open_page(context)
    second.keyboard.type("jp")
    first.keyboard.type("/ght")
    expect_reviewed(first, 2)
    second.keyboard.type("k")
    expect(second.get_by_label("Comment")).to_have_value("half a thought")
    second.keyboard.type("p")
    first.close()
    second.reload()
    wait_until_ready(second)
    expect(second.get_by_label("Comment")).to_have_value("half a thought")
    expect(second.get_by_role("button", name="Pass", exact=True)).to_have_attribute("aria-pressed", "true")
    expect_reviewed(second, 2)


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_saved_labels_persist_after_browser_is_killed(driver, built_page, tmp_path):
    page = launch_with_profile(driver, built_page, tmp_path)
    load_traces(page)
    page.keyboard.type("pjf")
    expect_state(page, "saved")
    for process in page.context.browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]:
        with suppress(ProcessLookupError):
            os.kill(process["id"], signal.SIGKILL)
    with suppress(Error):
        page.context.close()
    page = launch_with_profile(driver, built_page, tmp_path)
    expect_reviewed(page, 2)
    page.context.close()


def test_denied_storage_shows_warning_and_backup_restores_in_another_profile(open_page, driver, built_page, tmp_path):
    block_site_data = {"profile": {"default_content_setting_values": {"cookies": 2}}}
    (tmp_path / "profile/Default").mkdir(parents=True)
    (tmp_path / "profile/Default/Preferences").write_text(json.dumps(block_site_data))
    page = launch_with_profile(driver, built_page, tmp_path / "profile")
    warning = page.get_by_role("alert").filter(has_text="not being saved")
    expect(warning).to_contain_text("refuses this page its storage")
    load_traces(page)
    page.keyboard.type("f/kept anyway")
    expect_state(page, "failed")
    with page.expect_download() as download:
        warning.get_by_role("button", name="Download backup").click()
    backup = download.value.path().read_bytes()
    page.context.close()

    other = open_page()
    other.get_by_text("Looking for earlier work?").click()
    other.get_by_label("Restore a backup").set_input_files(make_upload(backup[:-40], "cut.zip"))
    expect(other.get_by_test_id("toast")).to_contain_text("cut off")
    with zipfile.ZipFile(tmp_path / "newer.zip", "w") as newer:
        newer.writestr("traceloupe-backup.json", json.dumps({"format": "traceloupe.backup", "version": 2}))
    other.get_by_label("Restore a backup").set_input_files(tmp_path / "newer.zip")
    expect(other.get_by_test_id("toast")).to_contain_text("newer Traceloupe")
    other.get_by_test_id("load-traces").set_input_files(make_upload(backup, "backup.zip"))
    expect(other.get_by_label("Comment")).to_have_value("kept anyway")
    expect_state(other, "saved")


def test_full_storage_is_announced_and_saving_resumes(open_page):
    page = open_page(url="about:blank", wait=False)
    cdp_session = page.context.new_cdp_session(page)
    cdp_session.send("Storage.overrideQuotaForOrigin", {"origin": "file://", "quotaSize": 1})
    page.goto(open_page.url)
    wait_until_ready(page)
    load_traces(page)
    page.keyboard.press("p")
    expect(page.get_by_role("alert")).to_contain_text("storage is full")
    expect_state(page, "failed")
    cdp_session.send("Storage.overrideQuotaForOrigin", {"origin": "file://"})
    page.keyboard.type("jf")
    expect_state(page, "saved")
    page.reload()
    wait_until_ready(page)
    expect_reviewed(page, 2)


def test_feedback_import_project_deletion_and_newer_format_rejection(page):
    load_traces(page)
    page.keyboard.type("f/mine")
    feedback, sheet = (
        download_export(page, "Export JSON").read_bytes(),
        download_export(page, "Export CSV").read_text("utf-8-sig"),
    )
    importer = page.get_by_test_id("import-feedback")

    importer.set_input_files(make_upload(sheet.replace(",", ";").replace("mine", "theirs").encode(), "edited.csv"))
    expect(page.get_by_role("dialog").get_by_role("row", name="Question 0")).to_contain_text("theirs")
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_label("Comment")).to_have_value("theirs")
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_label("Comment")).to_have_value("mine")

    page.get_by_test_id("project-menu").click()
    page.get_by_role("button", name="New project").click()
    page.get_by_label("Name", exact=True).fill("Second")
    page.keyboard.press("Enter")
    expect(page.get_by_test_id("project-menu")).to_have_text("Second")
    importer.set_input_files(make_upload(feedback, "feedback.json"))
    expect(page.get_by_test_id("toast")).to_contain_text("1 will appear once their traces are loaded")
    load_traces(page)
    expect(page.get_by_test_id("timeline")).to_have_attribute("data-conversation-id", make_chat_id(0))
    expect(page.get_by_label("Comment")).to_have_value("mine")
    page.get_by_test_id("project-menu").click()
    page.get_by_role("button", name="Delete project").click()
    page.locator("#dialog-submit").click()
    expect(page.get_by_test_id("toast")).to_contain_text("Deleted “Second”")
    expect_reviewed(page, 1)

    stored = """async (upgrade) => {
        const done = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
        const database = await done(indexedDB.open("traceloupe"));
        const objects = database.transaction("objects", "readwrite").objectStore("objects");
        const entries = {};
        for (const key of await done(objects.getAllKeys())) {
            entries[key] = new TextDecoder().decode(await done(objects.get(key)));
            if (upgrade && key.startsWith("projects/")) {
                entries[key] = entries[key].replace('"version":1', '"version":2');
                await done(objects.put(new TextEncoder().encode(entries[key]), key));
            }
        }
        return entries;
    }"""
    before = page.evaluate(stored, True)
    assert len({key.split("/")[1] for key in before}) == 1, "the deleted project left nothing behind"
    page.reload()
    wait_until_ready(page)
    expect(page.get_by_test_id("banner")).to_contain_text("newer Traceloupe")
    assert before.items() <= page.evaluate(stored, False).items()


def test_selected_backup_file_is_rewritten_after_edit(open_page, tmp_path):
    context = open_page.create_context()
    # The file picker belongs to the operating system, so it is stubbed with an in-memory file handle.
    context.add_init_script("""window.showSaveFilePicker = async () => Object.create({
        name: "kept.zip",
        async createWritable() {
            const parts = [];
            return {write: async (part) => parts.push(part), close: async () => (window.written = new Blob(parts))};
        },
    });""")
    page = open_page(context)
    load_traces(page)
    page.get_by_test_id("project-menu").click()
    page.get_by_role("button", name="Back up or restore").click()
    page.get_by_role("button", name="Choose a file").click()
    expect(page.get_by_role("dialog")).to_contain_text("kept.zip was last written")
    page.evaluate("window.written = null")
    page.keyboard.press("Escape")
    page.keyboard.type("f")
    page.wait_for_function("window.written")
    (tmp_path / "kept.zip").write_bytes(bytes(page.evaluate("async () => [...await window.written.bytes()]")))
    labels = json.loads(zipfile.ZipFile(tmp_path / "kept.zip").read("tables/labels.json"))
    assert labels[make_chat_id(0)]["verdict"] == "fail"
