"""Settings in the page, with the browser's own fetch against loopback servers."""

from playwright.sync_api import expect

from tests.support.browser import wait_until_ready
from tests.support.provider import FakeProvider, FakeResponse

KEY = "sk-test-0123456789abcdef"


def fill_field(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Tab")


def expect_connection_result(page):
    page.get_by_test_id("test-connection").click()
    return expect(page.get_by_test_id("connection"))


def test_api_key_is_bound_to_base_url_and_persists_only_on_request(open_page):
    open_page.allow("status of 401")
    page = open_page(fragment="/settings")
    with FakeProvider(key=KEY) as server, FakeProvider() as other:
        expect_connection_result(page).to_contain_text("no API key")
        fill_field(page, "Base URL", server.origin)
        fill_field(page, "API key", "sk-wrong-0123456789")
        expect_connection_result(page).to_contain_text("did not accept the API key")
        assert "sk-wrong" not in page.locator("#main").inner_html()

        fill_field(page, "API key", KEY)
        expect_connection_result(page).to_contain_text("lists 2 models. “claude-opus-5-6” is not among them")
        page.get_by_role("button", name="test-model", exact=True).click()
        expect(page.get_by_label("Model", exact=True)).to_have_value("test-model")
        headers = server.all_requests[-1].headers
        assert headers["origin"] == "null" and not {"cookie", "referer"} & headers.keys()

        fill_field(page, "Base URL", other.origin)
        expect(page.get_by_label("API key")).to_have_value("")
        expect_connection_result(page).to_contain_text("Connected")
        assert other.all_requests[-1].key == ""
        fill_field(page, "Base URL", server.origin)

        assert KEY not in page.evaluate("JSON.stringify(localStorage)")
        page.reload()
        wait_until_ready(page)
        expect_connection_result(page).to_contain_text("Connected")
        page.get_by_label("Remember key").check()
        second = open_page(page.context, "/settings")
        expect_connection_result(second).to_contain_text("Connected")
        second.get_by_label("Remember key").uncheck()
        assert KEY not in second.evaluate("JSON.stringify(localStorage)")


def test_connection_failures_are_explained_and_settings_persist(open_page):
    for expected in ("CORS policy", "ERR_FAILED", "status of 404"):
        open_page.allow(expected)
    page = open_page(fragment="/settings")
    page.get_by_role("button", name="OpenAI-compatible").click()
    with FakeProvider(cors=False) as server, FakeProvider() as redirect_target:
        fill_field(page, "Base URL", "ftp://nowhere")
        expect(page.get_by_text("not an http or https address")).to_be_visible()
        fill_field(page, "API key", KEY)
        expect(page.get_by_text("Enter a valid base URL, then the key again")).to_be_visible()
        assert KEY not in page.evaluate("JSON.stringify(sessionStorage)")
        fill_field(page, "Base URL", server.url)
        expect_connection_result(page).to_contain_text("must allow the origin “null”")
        server.cors = True
        server.enqueue(FakeResponse.build_raw(307, b"", {"location": f"{redirect_target.url}/models"}))
        expect_connection_result(page).to_contain_text("Redirects are not followed")
        assert not redirect_target.all_requests
        fill_field(page, "Base URL", server.origin)
        expect_connection_result(page).to_contain_text("ends in /v1")
        server.models = ["<img src=x>"]
        fill_field(page, "Base URL", f"{server.url}/chat/completions")
        expect_connection_result(page).to_contain_text("<img src=x>")

    fill_field(page, "Calls at a time", "0")
    expect(page.get_by_test_id("toast")).to_contain_text("It is still 8")
    values = {"Calls at a time": "3", "Input price of <img src=x>": "0.5", "Your name": "Reviewer A"}
    for label, value in values.items():
        fill_field(page, label, value)
    page.reload()
    wait_until_ready(page)
    for label, value in values.items():
        expect(page.get_by_label(label)).to_have_value(value)

    with page.expect_download() as download:
        page.get_by_role("button", name="Download this app").click()
    saved = download.value.path().read_text()
    assert len(saved) > 5_000_000 and "Reviewer A" not in saved
    page.get_by_role("button", name="Licences of bundled parts").click()
    expect(page.get_by_role("dialog")).to_contain_text("pydantic")
