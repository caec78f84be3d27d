"""Double clicks, unsubmitted text and interruptions, in the built page."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import wait_until_ready
from tests.support.conversations import make_chat_id, make_chat_record, make_upload
from tests.support.page_driver import PageDriver


@pytest.fixture
def review_page(page):
    PageDriver(page).load(make_upload([make_chat_record(number) for number in range(5)], "chats.json"))
    expect(page.get_by_test_id("banner")).to_contain_text("chats.json")
    expect_conversation(page, 0)
    return page


def expect_conversation(page, number):
    expect(page.get_by_test_id("timeline")).to_have_attribute("data-conversation-id", make_chat_id(number))


def test_double_click_grades_only_the_conversation_on_screen(review_page):
    review_page.get_by_label("Advance after grading").check()
    review_page.locator("button.verdict.fail").dblclick()
    expect_conversation(review_page, 1)
    expect(review_page.get_by_test_id("queue")).to_have_attribute("data-reviewed", "1")


def test_unsubmitted_code_is_added_on_blur_navigation_and_reload(review_page):
    page, codes = review_page, review_page.get_by_test_id("codes")
    page.fill("#code", "by key")
    page.keyboard.press("Escape")
    page.keyboard.press("j")
    page.keyboard.press("k")
    expect(codes).to_contain_text("by key")

    page.fill("#code", "by click")
    page.get_by_label("Fully coded").click()
    expect(codes).to_contain_text("by click")
    expect(page.get_by_label("Fully coded")).to_be_checked()

    page.fill("#code", "by history")
    page.go_back()
    expect_conversation(page, 1)
    expect(codes).to_have_text("")
    page.keyboard.press("k")
    expect(codes).to_contain_text("by history")

    page.fill("#code", "by reload")
    page.reload()
    wait_until_ready(page)
    expect(codes).to_contain_text("by reload")


def test_form_draft_persists_after_escape_and_navigation_but_not_cancel(review_page):
    page, page_driver = review_page, PageDriver(review_page)
    name = page.locator("#dialog [name=text]")
    page_driver.click_action("screens.project.projects:create_project")
    name.fill("Half typed")
    page.keyboard.press("Escape")
    page_driver.wait_until_idle()
    page_driver.click_action("screens.project.projects:create_project")
    expect(name).to_have_value("Half typed")
    page.get_by_role("button", name="Cancel").click()
    page_driver.click_action("screens.project.projects:create_project")
    expect(name).to_have_value("")
    page.keyboard.press("Escape")

    term = page.locator("#main form[data-reset] :is(input, textarea)").first
    page_driver.navigate("#/privacy")
    term.fill("Bluebird")
    page_driver.navigate("#/review")
    page_driver.navigate("#/privacy")
    expect(term).to_have_value("Bluebird")


def test_text_typed_for_one_example_returns_only_to_that_example(open_page):
    page = open_page(fragment="/datasets")
    page_driver, reference = PageDriver(page), page.locator("#example-reference")
    page_driver.load(make_upload([{"input": "first"}, {"input": "second"}], "cases.json"), into="import-dataset")
    page_driver.submit()
    page_driver.wait_until_idle()

    def open_example(text):
        page.get_by_test_id("examples").get_by_text(text).click()

    open_example("first")
    reference.fill("Half typed")
    page.keyboard.press("Escape")
    open_example("second")
    expect(reference).to_have_value("")
    page.keyboard.press("Escape")
    open_example("first")
    expect(reference).to_have_value("Half typed")


def test_switching_projects_returns_to_the_same_conversation(review_page):
    page, page_driver = review_page, PageDriver(review_page)
    page.keyboard.type("jjj")
    page_driver.click_action("screens.project.projects:create_project")
    page.fill("#dialog [name=text]", "Second")
    page_driver.submit()
    expect(page.get_by_test_id("project-menu")).to_have_text("Second")
    page_driver.click_action("screens.project.projects:switch_project")
    expect_conversation(page, 3)


START_ENDLESS_JOB = """
import asyncio, gc
from traceloupe.ui.framework.app import App
gc.unfreeze()
app = next(value for value in gc.get_objects() if type(value) is App)
async def run_forever():
    with app.track_job("Endless job"):
        await asyncio.Event().wait()
app.spawn_task(run_forever())
"""


def test_job_is_reported_as_interrupted_only_after_its_tab_unloads(page, open_page):
    page.evaluate("async code => (await bundle.python).runPython(code)", START_ENDLESS_JOB)
    expect(page.get_by_test_id("job")).to_be_visible()
    second_tab = open_page(page.context)
    PageDriver(second_tab).wait_until_idle()
    expect(second_tab.get_by_test_id("banner")).to_have_count(0)
    page.reload()
    wait_until_ready(page)
    expect(page.get_by_test_id("banner")).to_contain_text("Endless job")
