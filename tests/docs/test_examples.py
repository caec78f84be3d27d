"""Every `sh` and `python` block in the manual runs: a page at a time, in order, in its own directory.

A comment on the line before a block changes that: `<!-- not run: REASON -->`, or `<!-- exits with 1 -->`.
"""

import json
import os
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from tests.support.provider import FakeProvider, generate_example
from tests.support.retrieval import serve_retrieval_app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LANGUAGES = {"sh": "sh", "bash": "sh", "shell": "sh", "python": "python", "py": "python"}
MARKER = re.compile(r"<!-- (?:not run: \S.*|exits with (\d+)) -->\s*$")
NEVER_RUN = re.compile(r"\b(pipx?|uv|npm|npx|git|curl|wget|pytest|(check|build)\.py|traceloupe open)\s")
ORIGIN = re.compile(r"https?://[^/\s\"']+")
LOCAL = r"(?:http://)?(?:localhost|127\.0\.0\.1)"
STARTS_APP = re.compile(r"^python3? test-files/retrieval-app/app\.py[^&\n]*(&?)(.*)(\nsleep \d+)?", re.MULTILINE)
WORDS = sorted(set(re.findall("[a-z]{4,}", (ROOT / "test-files/demo-100-conversations.json").read_text("utf-8"))))


def iter_examples(text, name):
    tokens = MarkdownIt().parse(text)
    for previous_token, token in zip([None, *tokens], tokens, strict=False):
        if token.type != "fence" or token.info.strip() not in LANGUAGES:
            continue
        marker = (
            MARKER.search(previous_token.content) if previous_token and previous_token.type == "html_block" else None
        )
        if not marker or marker[1]:
            yield {
                "location": f"{name}:{token.map[0] + 1}",
                "language": LANGUAGES[token.info.strip()],
                "code": token.content,
                "exit_code": int(marker[1]) if marker else 0,
            }


EXAMPLES = {page.name: list(iter_examples(page.read_text("utf-8"), page.name)) for page in PAGES}


def redirect_to_test_servers(example, app, provider):
    """Return `example` with its URLs replaced by `app` and `provider`, the only servers that it may reach."""
    # The app already runs on a free port. An idle process replaces it, so that the example has a job to stop.
    code = STARTS_APP.sub(lambda line: f"sleep 60 >/dev/null 2>&1 &{line[2]}" if line[1] else "", example["code"])
    code = re.sub(LOCAL + ":3400", app, code)
    code = re.sub(LOCAL + ":11434", provider, code)
    message = f"{example['location']} cannot run as a test. Put <!-- not run: REASON --> on the line before it."
    assert set(ORIGIN.findall(code)) <= {app, provider}, message
    assert example["language"] == "python" or not NEVER_RUN.search(code), message
    return example | {"code": code}


def generate_varied_response(request):
    """Return a schema-valid response that differs per request, so that synthetic messages pass quality control."""
    generator = random.Random(request.raw)

    def fill(value):
        if isinstance(value, dict):
            return {key: fill(child) for key, child in value.items()}
        if isinstance(value, list):
            return [fill(child) for child in value]
        return " ".join(generator.sample(WORDS, 12)) if isinstance(value, str) and " " in value else value

    return fill(generate_example(request.schema)) if request.schema else None


@pytest.mark.parametrize("page", [name for name, examples in EXAMPLES.items() if examples])
def test_examples_run(page, tmp_path):
    shutil.copytree(ROOT / "test-files", tmp_path / "test-files")
    traces_option = re.search(
        r"retrieval-app/app\.py.*--traces ([\w./-]+)", next(p for p in PAGES if p.name == page).read_text("utf-8")
    )
    with (
        FakeProvider(generate_varied_response) as provider,
        serve_retrieval_app(traces_option and tmp_path / traces_option[1]) as app,
    ):
        examples = [redirect_to_test_servers(example, app, provider.origin) for example in EXAMPLES[page]]
        environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "TRACELOUPE_PROVIDER": "compatible",
            "TRACELOUPE_BASE_URL": provider.url,
            "TRACELOUPE_MODEL": "test-model",
            "ANTHROPIC_BASE_URL": provider.origin,
            "OPENAI_BASE_URL": provider.url,
        }
        result = subprocess.run(
            [sys.executable, Path(__file__).with_name("run_examples.py")],
            input=json.dumps(examples),
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            encoding="utf-8",
            timeout=180,
        )
    assert result.returncode == 0, f"{result.stdout[-1500:]}\n{result.stderr[-3000:]}"


def test_marker_applies_only_to_next_block():
    text = (
        "<!-- not run: installs -->\n```sh\na\n```\n\n```python\nb\n```\n\n<!-- exits with 1 -->\n```sh\nc\n```\n"
        "\n```text\nd\n```\n\n1. In a list:\n\n   ```sh\n   e\n   ```\n"
    )
    examples = [(example["code"], example["exit_code"]) for example in iter_examples(text, "page")]
    assert examples == [("b\n", 0), ("c\n", 1), ("e\n", 0)]
