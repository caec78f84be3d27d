"""Datasets and synthetic data in the page, against a provider and a flow on loopback."""

import json
import re
import threading
from collections import Counter
from pathlib import Path

from playwright.sync_api import expect

from tests.support.browser import wait_until_ready
from tests.support.pdf import make_pdf
from tests.support.provider import FakeProvider
from tests.support.retrieval import serve_endpoint

SUPPORT = Path(__file__).parents[2] / "test-files" / "datasets" / "support.csv"


def click_in_main(page, name, role="button"):
    page.locator("#main").get_by_role(role, name=name).click()


def submit_dialog(page):
    page.click("#dialog-submit")


def export_rows(page, original=False):
    click_in_main(page, "Export")
    if original:
        page.get_by_label("Keep the original text").check()
    with page.expect_download() as download:
        submit_dialog(page)
    return [json.loads(line) for line in download.value.path().read_text().splitlines()]


def generate_examples(page, button, total):
    click_in_main(page, button)
    submit_dialog(page)
    expect(page.locator(f'[data-testid=synthesis][data-written="{total}"]:not([data-busy])')).to_be_visible()


def build_user_message(request):
    if request.number == 1:
        return "Hello, this is [Your Name] and I need some help"
    issue, mood = re.findall(r"- \w+: (\w+)", request.user)
    return f"{issue} {mood} " + " ".join(f"{word}{request.number}" for word in ("about", "my", "order"))


def classify_intent(body, headers):
    """Return the issue, except for angry users who ask for a refund, which are misclassified."""
    return {"result": "other" if body["data"].startswith("refund angry") else body["data"].split()[0]}


def test_synthesis_to_dataset_experiment_slice_and_gap_filling_workflow(open_page):
    page = open_page(fragment="/synthesize")
    with FakeProvider(build_user_message) as provider, serve_endpoint(classify_intent) as url:
        provider.configure_page(page)
        for name, values in (("issue", "refund, delivery, fraud"), ("mood", "calm, angry")):
            page.fill("#new-dimension", name)
            page.fill("#new-values", values)
            page.keyboard.press("Enter")
        page.get_by_text("Rule out impossible combinations").click()
        page.locator("#new-rule").get_by_label("issue").select_option(label="fraud")
        page.locator("#new-rule").get_by_label("mood").select_option(label="calm")
        click_in_main(page, "Rule out")
        page.get_by_text("More options").click()
        page.get_by_label("Expected output").select_option("issue")
        click_in_main(page, "Every combination")
        page.fill("#size", "3")
        click_in_main(page, "Choose combinations")

        generate_examples(page, "Preview five", 5)
        assert len(provider.requests) == 5 + 1
        page.reload()
        wait_until_ready(page)
        generate_examples(page, "Write the other 10", 15)
        click_in_main(page, "Rejected", "link")
        expect(page.get_by_test_id("slots")).to_contain_text("left-over placeholder: [Your Name]")
        click_in_main(page, "Save as dataset")
        page.get_by_label("Dataset", exact=True).last.fill("Intents")
        submit_dialog(page)
        expect(page.get_by_test_id("examples")).to_have_attribute("data-total", "15")

        click_in_main(page, "Run experiment")
        page.fill('[name="setup.endpoint.url"]', url)
        page.locator("[data-evaluator=regex]").check()
        page.get_by_test_id("start-run").click()
        expect(page.locator("[data-metric=regex]")).to_contain_text("80%")
        page.get_by_label("Slice by").select_option("mood")
        expect(page.get_by_test_id("slices")).to_contain_text("67%")

        page.evaluate("location.hash = '#/datasets/Intents/coverage'")
        expect(page.locator(".heat-cell.ink-bad")).to_have_text(["0% · 3"])
        expect(page.locator("#main")).to_contain_text("The worst is refund × angry")
        page.fill("#gaps-minimum_count", "4")
        click_in_main(page, "Fill gaps with 9 more")
        generate_examples(page, "Write all 9", 9)
        click_in_main(page, "Save 9 as version 2")
        expect(page.get_by_test_id("examples")).to_have_attribute("data-total", "24")

    rows = export_rows(page, original=True)
    assert Counter(tuple(row["metadata"].values()) for row in rows) == {
        ("refund", "angry"): 8,
        ("refund", "calm"): 4,
        ("delivery", "angry"): 4,
        ("delivery", "calm"): 4,
        ("fraud", "angry"): 4,
    }
    assert all(row["input"].startswith(" ".join(row["metadata"].values())) for row in rows)
    assert {row["generated"]["model"] for row in rows} == {"test-model"}


def test_dataset_is_imported_edited_with_schema_and_exported(open_page):
    page = open_page(fragment="/datasets")
    page.get_by_test_id("import-dataset").set_input_files(SUPPORT)
    submit_dialog(page)
    click_in_main(page, "More about this dataset")
    click_in_main(page, "Type, schemas and description")
    page.get_by_text("JSON Schemas").click()
    page.get_by_label("Input schema").fill('{type: "string", minLength: 5,}')
    submit_dialog(page)
    expect(page.get_by_test_id("toast")).to_contain_text("Saved the settings")

    page.reload()
    wait_until_ready(page)
    page.keyboard.press("n")
    page.fill("#example-input", "Hi")
    submit_dialog(page)
    expect(page.locator(".field.invalid")).to_contain_text("'Hi' is too short")
    page.fill("#example-input", "<b>Do</b> you sell boots?")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_test_id("examples")).to_contain_text("<b>Do</b> you sell boots?")

    page.fill("#example-search", "shipping")
    expect(page.get_by_test_id("examples")).to_have_attribute("data-total", "2")
    page.locator("#example-search").blur()
    page.keyboard.press("j")
    expect(page.locator("#example-0")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#example-id")).to_have_value("shipping-cost")
    page.keyboard.press("Escape")

    assert export_rows(page)[3]["input"].endswith("I'm [EMAIL_1]")
    assert export_rows(page, original=True)[3]["input"].endswith("I'm ada@example.com")


def test_pdf_generates_questions_and_encrypted_pdf_is_reported(open_page):
    page = open_page(fragment="/synthesize/documents")
    text = "For refunds, write to ada@example.com within thirty days."
    files = {"guide.pdf": make_pdf("", text), "locked.pdf": make_pdf(text, password="secret")}
    page.get_by_test_id("load-documents").set_input_files(
        [{"name": name, "mimeType": "application/pdf", "buffer": content} for name, content in files.items()]
    )
    expect(page.locator("#main")).to_contain_text("locked.pdf is encrypted")
    with FakeProvider(lambda request: {"question": "Where do I ask for a refund?", "answer": "[EMAIL_1]"}) as provider:
        provider.configure_page(page)
        click_in_main(page, "Use these chunks")
        generate_examples(page, "Write all 1", 1)
    assert "ada@example.com" not in provider.sent
    expect(page.get_by_test_id("slots")).to_contain_text(re.compile("page 2.*Expected: ada@example.com"))


def import_support_dataset(open_page):
    page = open_page(fragment="/datasets")
    page.set_input_files("[data-testid=import-dataset]", SUPPORT)
    submit_dialog(page)
    expect(page.locator("#example-0")).to_be_visible()
    return page


def test_example_text_survives_escape_and_stays_with_its_example(open_page):
    page = import_support_dataset(open_page)
    page.click("#example-0")
    page.fill("#example-splits", "typed")
    page.fill("#example-input", "Half a thought")
    page.keyboard.press("Escape")
    page.click("#example-1")
    expect(page.locator("#example-input")).to_be_visible()
    expect(page.locator("#example-splits")).not_to_have_value("typed")
    page.keyboard.press("Escape")
    page.click("#example-0")
    expect(page.locator("#example-input")).to_have_value("Half a thought")


def test_two_tabs_keep_each_others_edits_of_one_example(open_page):
    first = import_support_dataset(open_page)
    second = open_page(first.context, fragment="/datasets")
    for page in (first, second):
        page.click("#example-0")
    first.fill("#example-reference", "From the first tab")
    submit_dialog(first)
    expect(second.get_by_test_id("examples")).to_contain_text("From the first tab")
    second.fill("#example-input", "From the second tab")
    submit_dialog(second)
    expect(first.locator("[data-testid=examples] tbody tr").first).to_contain_text(
        re.compile("From the second tab.*From the first tab")
    )


def test_reload_during_a_synthetic_run_leaves_a_notice(open_page):
    page, is_reloaded = open_page(fragment="/synthesize"), threading.Event()

    def respond_after_reload(request):
        if request.number:
            is_reloaded.wait()

    with FakeProvider(respond_after_reload) as provider:
        provider.configure_page(page)
        page.fill("#new-dimension", "issue")
        page.fill("#new-values", "refund, delivery")
        page.keyboard.press("Enter")
        click_in_main(page, "Choose combinations")
        click_in_main(page, "Preview five")
        submit_dialog(page)
        expect(page.locator('[data-testid=synthesis][data-written="1"]')).to_be_visible()
        page.reload()
        is_reloaded.set()
        wait_until_ready(page)
    expect(page.locator("#banners")).to_contain_text("Preview 5 messages")
    expect(page.get_by_test_id("synthesis")).to_have_attribute("data-written", "1")
