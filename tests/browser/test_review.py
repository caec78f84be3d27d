"""Reading and coding, in the built page."""

import json

from playwright.sync_api import expect

from tests.support.browser import wait_until_ready
from tests.support.conversations import make_chat_id, make_chat_record, make_upload


def load_files(page, *files):
    page.get_by_test_id("load-traces").set_input_files(list(files))
    expect(page.get_by_test_id("banner")).to_contain_text("Read ")


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def expect_conversation(page, number):
    expect(page.get_by_test_id("timeline")).to_have_attribute("data-conversation-id", make_chat_id(number))


def test_grading_coding_and_search_by_keyboard(open_page):
    page = open_page(open_page.create_context(permissions=["clipboard-read", "clipboard-write"]))
    records = [make_chat_record(n, model="big" if n % 4 else "small") for n in range(200)]
    records[2] = make_chat_record(2, "Mail kim@example.org", "| a | b |\n|---|---|\n| **Zebra** | مرحبا |")
    load_files(page, make_upload(records[:100], "one.json"), make_upload(records[100:], "two.json"))
    queue, comment = page.get_by_test_id("queue"), page.get_by_label("Comment")
    expect(queue).to_have_attribute("data-total", "200")

    press_keys(page, "p", "j", "f", "/")
    page.keyboard.type("jkpf typed")
    press_keys(page, "Home", "x", "y")
    expect(comment).to_have_value("xyjkpf typed")
    press_keys(page, "Escape", "c")
    page.keyboard.type("made it up\n")
    press_keys(page, "Escape", "j", "c")
    page.keyboard.type("MADE")
    press_keys(page, "Tab", "Escape")
    expect(page.get_by_test_id("codes")).to_have_text("made it up")
    expect(queue).to_have_attribute("data-reviewed", "3")

    # A key event during an IME composition is not a shortcut, whichever element has the focus.
    page.evaluate(
        "document.body.dispatchEvent(new KeyboardEvent('keydown', {key: 'j', isComposing: true, bubbles: true}))"
    )
    expect_conversation(page, 2)
    expect(page.locator("td strong")).to_have_text("Zebra")
    press_keys(page, "y")
    expect(page.get_by_test_id("toast")).to_contain_text("Copied")
    assert "Mail [EMAIL_1]" in page.evaluate("navigator.clipboard.readText()")
    press_keys(page, "r")
    expect(page.locator("main")).not_to_contain_text("kim@")
    press_keys(page, "Shift+O")
    expect(page.locator("#step-0 pre")).to_contain_text("[EMAIL_1]")
    press_keys(page, "r", "Shift+O", "]", "]", "x")
    expect(page.locator("#step-1")).to_contain_text("first failure")
    page.locator("td strong").dblclick()
    press_keys(page, "a")
    page.get_by_label("Note", exact=True).fill("wrong animal")
    press_keys(page, "Enter")
    expect(page.locator("#step-1 mark.pinned")).to_have_text("Zebra")

    press_keys(page, "j", "1", "j", "d", "z", "z")
    expect_conversation(page, 3)
    expect(queue).to_have_attribute("data-reviewed", "3")
    press_keys(page, "Shift+Z", "Shift+Z", "k", "k", "k", "k", "n")
    expect_conversation(page, 5)

    page.wait_for_function("id => location.hash.includes(id)", arg=make_chat_id(5))
    press_keys(page, "s")
    page.keyboard.type("zebra")
    expect(queue).to_have_attribute("data-total", "1")
    expect(page.locator("#step-1 mark.found")).to_have_text("Zebra")
    page.wait_for_function("location.hash.endsWith('q=zebra')")
    page.reload()
    wait_until_ready(page)
    expect_conversation(page, 2)
    page.go_back()
    expect_conversation(page, 5)
    expect(queue).to_have_attribute("data-reviewed", "4")

    press_keys(page, "Shift+F")
    page.get_by_role("button", name="model", exact=True).click()
    page.get_by_role("dialog").get_by_role("button", name="small 50").click()
    expect(queue).to_have_attribute("data-total", "50")
    page.get_by_label("Queue actions").click()
    page.get_by_role("button", name="Label all").click()
    page.get_by_label("Verdict").select_option("pass")
    page.get_by_role("button", name="Apply").click()
    expect(queue).to_have_attribute("data-reviewed", "50")
    page.get_by_role("button", name="Undo").click()
    expect(queue).to_have_attribute("data-reviewed", "1")

    page.get_by_label("Remove filter").click()
    for method in ("Diverse", "Outliers", "Stratified", "Random"):
        page.get_by_label("Draw a sample", exact=True).first.click()
        page.get_by_role("button", name=method, exact=True).click()
        page.get_by_label("How many").fill("7")
        page.get_by_role("button", name="Draw sample").click()
        expect(queue).to_have_attribute("data-total", "7")
        press_keys(page, "n", "p")
        expect(page.locator("#aside")).to_contain_text(method.lower().removesuffix("s"))
        page.get_by_label("Remove filter").click()
    press_keys(page, "?")
    expect(page.get_by_role("dialog")).to_contain_text("Next unreviewed")


def test_large_conversations_render_partially_and_keep_scroll_position(page):
    turns = [{"role": ("user", "assistant")[n % 2], "content": f"turn {n}."} for n in range(2000)]
    load_files(
        page,
        make_upload(
            [{"id": make_chat_id(0), "messages": turns}, make_chat_record(1, answer="word " * 1_000_000 + "needle")]
        ),
    )
    assert page.locator(".step").count() < 200
    press_keys(page, "[")
    expect(page.locator("#step-1999")).to_be_in_viewport()
    scrolled = "document.querySelector('#main .scroll').scrollTop"
    page.locator("#main .scroll").evaluate("pane => pane.scrollTop = 300")
    press_keys(page, "f", "/", "a")
    assert page.evaluate(scrolled) == 300
    page.get_by_label("Search all text").fill("needle")
    expect(page.locator("mark.found")).to_have_text("needle")
    expect(page.get_by_role("button", name="Show more")).to_be_visible()


def test_dropped_pasted_invalid_and_updated_files_are_handled(open_page):
    page = open_page(wait=False)
    drop = """([name, text]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([text], name));
        dispatchEvent(new DragEvent("drop", {dataTransfer}));
        return document.body.dataset.ready;
    }"""

    def build_trace(*spans):
        return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]})

    def build_span(number, kind, text):
        values = {"openinference.span.kind": kind, "input.value": "Ask", "output.value": text}
        return {
            "traceId": "ab" * 16,
            "spanId": f"{number:016x}",
            "parentSpanId": f"{1:016x}" if number > 1 else "",
            "name": text,
            "startTimeUnixNano": f"{1_800_000_000 + number}000000000",
            "endTimeUnixNano": "1800000009000000000",
            "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in values.items()],
        }

    root = build_span(1, "AGENT", "Answer")
    assert page.evaluate(drop, ["week-1.json", build_trace(root)]) is None, "dropped before the page was ready"
    banner, queue = page.get_by_test_id("banner"), page.get_by_test_id("queue")
    expect(banner).to_contain_text("Read 1 conversation from week-1.json")
    press_keys(page, "p")
    page.evaluate(drop, ["again.json", build_trace(root)])
    expect(banner).to_contain_text("1 already here")
    page.evaluate(drop, ["week-2.json", build_trace(root, build_span(2, "TOOL", "late_tool"))])
    expect(banner).to_contain_text("1 updated")
    expect(page.locator("#aside")).to_contain_text("Changed since review")
    expect(queue).to_have_attribute("data-reviewed", "1")
    page.get_by_role("button", name="Spans").click()
    page.get_by_test_id("spans").get_by_role("link", name="late_tool").click()
    expect(page.locator(".step.current")).to_contain_text("late_tool")
    page.get_by_role("button", name="Keep the verdict").click()
    expect(page.locator("#aside")).not_to_contain_text("Changed since review")

    page.get_by_test_id("load-traces").set_input_files(make_upload(b"\x89PNG\r\n\x1a\n\0\0", "photo.png"))
    expect(banner).to_contain_text("Nothing was loaded")
    expect(queue).to_have_attribute("data-total", "1")
    paste = """text => {
        const clipboardData = new DataTransfer();
        clipboardData.setData("text/plain", text);
        document.body.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true}));
    }"""
    page.evaluate(paste, json.dumps([make_chat_record(n) for n in range(1000)]))
    page.get_by_role("button", name="Load", exact=True).click()
    expect(queue).to_have_attribute("data-total", "1001")
    page.get_by_role("button", name="Start with a random 100").click()
    expect(queue).to_have_attribute("data-total", "100")
