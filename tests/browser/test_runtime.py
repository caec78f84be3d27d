"""The file as a Python runtime: start-up, embedded libraries, workers and the security policy."""

import hashlib
import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from bundler import contents
from bundler.page import build_page
from tests.support.browser import Tabs
from tests.support.open_command import serve_page

PROBE = Path(__file__).parents[1] / "support" / "probe.py"
DEMO = Path(__file__).parents[2] / "test-files" / "demo-100-conversations.json"

COMMON_MODULES = (
    "bisect calendar collections csv dataclasses datetime decimal difflib email.parser fnmatch fractions gzip hashlib "
    "heapq html.parser ipaddress itertools json math random re shlex sqlite3 statistics string textwrap tomllib "
    "unicodedata urllib.parse uuid xml.etree.ElementTree zipfile encodings.cp1252 encodings.utf_16 "
    "htpy jmespath json5 markdown_it msgspec pydantic pyscript"
)


@pytest.fixture(scope="module")
def probe_page(tmp_path_factory):
    files = contents.read_package_files() | {"traceloupe/browser/main.py": PROBE.read_bytes()}
    path = tmp_path_factory.mktemp("probe") / "index.html"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(contents, "read_package_files", lambda: files)
        path.write_bytes(build_page())
    return path


def evaluate_python(page, expression):
    code = f"import json\nfrom traceloupe.browser.main import *\njson.dumps({expression})"
    return json.loads(page.evaluate("async code => (await bundle.python).runPythonAsync(code)", code))


def build_expected_chunks(size):
    return ["hello", "", f"digits {size} 789 {hashlib.sha256(b'0123456789' * (size // 10)).hexdigest()}"]


def test_libraries_and_assets_are_available_offline(open_page, probe_page):
    page = open_page(open_page.create_context(offline=True), url=probe_page.as_uri())
    evaluate_python(page, f"[__import__(name).__name__ for name in {COMMON_MODULES.split()}]")
    assert evaluate_python(page, "await list_schema_errors()") == ["1 is not of type 'string'"]

    notices = evaluate_python(page, "(await packages.read_asset('notices.txt')).decode()")
    for part in ("pyodide", "Python Software Foundation", "@pyscript/core", "idiomorph", "lucide", "pydantic", "pypdf"):
        assert part in notices

    page.evaluate("document.title = 'changed'; document.body.prepend('changed')")
    assert evaluate_python(page, "await hash_page_source()") == hashlib.sha256(probe_page.read_bytes()).hexdigest()

    # Only the command's dependencies, and the worker's `js`, may be missing in the page.
    assert set(evaluate_python(page, "list_missing_imports()")) <= {
        "aiohttp",
        "yarl",
        "click",
        "dask",
        "pyarrow",
        "distributed",
        "pypdf",
        "js",
    }


def test_background_jobs_stream_raise_apply_backpressure_and_cancel(open_page, probe_page):
    page = open_page(url=probe_page.as_uri())
    assert evaluate_python(page, "await read_file(9_000_000)") == build_expected_chunks(9_000_000)

    refused, crashed = evaluate_python(
        page, "await asyncio.gather(collect(raise_input_error), collect(raise_system_exit))"
    )
    assert refused == "InputError: Not a trace file."
    assert crashed.startswith("RuntimeError: raise_system_exit failed") and "SystemExit: 3" in crashed

    assert evaluate_python(page, "await count_chunks_while_paused()") <= 4
    assert evaluate_python(page, "await collect(import_libraries, libraries=['pypdf'])") == [
        "1 page",
        "from the wheel",
        "broken-1.0-py3-none-any.whl could not be installed",
    ]

    with page.expect_worker() as started:
        evaluate_python(page, "background.start_idle_worker(run_forever)")
    with started.value.expect_event("close"):
        assert evaluate_python(page, "await cancel_endless_job()") == "cancelled"


def test_a_fatal_error_in_a_worker_is_raised_and_later_jobs_run(open_page, probe_page):
    page = open_page(url=probe_page.as_uri())
    open_page.allow("")  # Pyodide logs the fatal error and its stack
    assert evaluate_python(page, "await asyncio.wait_for(collect(abort_runtime), 20)").startswith("RuntimeError")
    assert evaluate_python(page, "await read_file(1000)") == build_expected_chunks(1000)


def test_the_open_command_loads_its_files_once(open_page, tmp_path):
    file = tmp_path / "träces #1.json"
    file.write_bytes(DEMO.read_bytes())
    with serve_page(file) as url:
        page = open_page(url=url)
        expect(page.get_by_test_id("queue")).to_have_attribute("data-total", "100")
        assert "#/open/" not in page.url

        open_page.allow("status of 404")
        expect(open_page(url=url).get_by_text("only once")).to_be_visible()


def test_firefox_runs_the_page_and_its_workers(firefox, probe_page):
    tabs = Tabs(firefox, probe_page.as_uri())
    tabs.allow("page error: undefined")  # how Firefox reports a worker that is stopped in mid-step
    page = tabs()
    assert evaluate_python(page, "await read_file(5_000_000)") == build_expected_chunks(5_000_000)
    assert evaluate_python(page, "await cancel_endless_job()") == "cancelled"
    assert evaluate_python(page, "await list_schema_errors()") == ["1 is not of type 'string'"]
    tabs.close()


def test_content_security_policy_blocks_injected_markup(open_page, probe_page):
    page = open_page(url=probe_page.as_uri())
    open_page.allow("Content Security Policy")
    with serve_page() as url:
        page.evaluate(
            """url => {
                window.blocked = new Set();
                document.addEventListener("securitypolicyviolation", event => blocked.add(event.effectiveDirective));
                document.body.append(document.createRange().createContextualFragment(`
                    <script src="${url}"></script><script>window.ran = true</script><base href="${url}">
                    <img src="${url}" onerror="window.ran = true"><iframe src="${url}"></iframe>
                    <link rel="stylesheet" href="${url}"><form id="leak" action="${url}"></form>`));
                document.getElementById("leak").submit();
            }""",
            url,
        )
        directives = ["script-src-elem", "script-src-attr", "img-src", "frame-src", "style-src-elem", "form-action"]
        page.wait_for_function("names => names.every(name => blocked.has(name))", arg=[*directives, "base-uri"])
    assert page.evaluate("window.ran") is None


def test_start_up_failures_are_explained(open_page, built_page, tmp_path):
    context = open_page.create_context()
    context.add_init_script("delete globalThis.DecompressionStream")
    expect(open_page(context, wait=False).locator("#boot-status")).to_contain_text("This browser cannot run")

    # Without storage, Python must still start, so that the app can show its warning.
    context = open_page.create_context()
    context.add_init_script("IDBFactory.prototype.open = () => { throw new DOMException('denied') }")
    open_page.allow("page error: denied")
    open_page(context)

    truncated_page = tmp_path / "index.html"
    truncated_page.write_bytes(built_page.read_bytes()[:-500_000])
    expect(open_page(url=truncated_page.as_uri(), wait=False).locator("#boot-status")).to_contain_text("download")
