"""A judge file of version 1 keeps its requests. `judge-requests/requests.json` was recorded from release 64b9720."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.support.judging import make_verdict
from tests.support.provider import FakeProvider
from traceloupe.cli.main import main
from traceloupe.judges.files import JudgeFile, read_judges

SAMPLES = Path(__file__).parent / "version-1"
RECORDINGS = Path(__file__).parent / "judge-requests"


def remove_cache_hints(body):
    """OpenAI's explicit prompt caching changes how a request is billed, but not what the model reads."""
    if body.pop("prompt_cache_options", None):
        del body["prompt_cache_key"]
        [part] = body["messages"][0]["content"]
        body["messages"][0]["content"] = part["text"]
    return body


@pytest.mark.parametrize("provider_name", ["compatible", "anthropic", "openai"])
def test_exported_judge_sends_the_recorded_requests(provider_name):
    files = [SAMPLES / "judges.json", RECORDINGS / "traces.jsonl", "--terms", SAMPLES / "redaction-lists.json"]
    with FakeProvider(lambda _: make_verdict(False)) as provider:
        base_url = provider.origin if provider_name == "anthropic" else provider.url
        options = ["--provider", provider_name, "--base-url", base_url, "--model", "test-model", "--no-cache"]
        result = CliRunner(env={"TRACELOUPE_API_KEY": "test-key-123"}).invoke(
            main, ["judge", *map(str, files), *options, "--concurrency", "1"]
        )
    assert result.exit_code == 0, result.output
    expected = json.loads((RECORDINGS / "requests.json").read_bytes())[provider_name]
    assert [remove_cache_hints(request.body) for request in provider.requests] == expected


def test_exported_judges_keep_their_fingerprints_and_file_version():
    judges = read_judges((SAMPLES / "judges.json").read_bytes(), "judges.json")
    assert [judge.fingerprint for judge in judges] == ["9c7147ad98f5f3e1", "c477f8841a59eed1"]
    assert json.loads(JudgeFile(judges=judges).to_json())["version"] == 1
