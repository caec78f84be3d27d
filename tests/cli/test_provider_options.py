"""The shared options, keys from the environment, and the cache on disk."""

import asyncio
import os

import click
import pytest
from click.testing import CliRunner

from tests.support.provider import FakeProvider, FakeResponse
from traceloupe.cli.progress import report_progress
from traceloupe.cli.provider import ProviderOptions, provider_options
from traceloupe.errors import InputError, StorageError
from traceloupe.llm.batch import run_batch
from traceloupe.llm.calls import Call
from traceloupe.llm.cors_diagnostics import explain_blocked_fetch
from traceloupe.llm.settings import ApiKey, ProviderSettings, clean_base_url
from traceloupe.native.environment import apply_environment, find_api_key
from traceloupe.native.http import find_proxy


@click.command()
@provider_options
def command(provider):
    async def run():
        async with provider.open_client() as client:
            with report_progress("Asking", client) as on_progress:
                calls = [Call(f"Question {number}") for number in range(6)]
                async for reply in run_batch(calls, client.ask, concurrency=1, on_progress=on_progress):
                    click.echo(reply.text)

    asyncio.run(run())


@pytest.fixture(autouse=True)
def clear_proxy_variables(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
def server():
    with FakeProvider() as server:
        yield server


def test_stopped_run_resumes_from_cache(server, tmp_path):
    flags = [*server.build_cli_options(tmp_path / "new" / "cache.sqlite"), "--price", "4/20"]
    server.enqueue("a", "b", "c", "d", FakeResponse.build_quota_error())
    stopped = CliRunner().invoke(command, flags)
    assert stopped.exception.kind == "quota" and "Asking: 4 of 6 · 4 calls" in stopped.stderr
    resumed = CliRunner().invoke(command, flags)
    assert resumed.stdout.startswith("a\nb\nc\nd\n") and len(server.requests) == 7
    assert "6 of 6 · 2 calls · 4 from the cache" in resumed.stderr and "$0.00" in resumed.stderr


def test_corrupt_cache_file_raises_storage_error(server, tmp_path):
    (path := tmp_path / "notes.txt").write_text("Not a database. " * 20)
    result = CliRunner().invoke(command, server.build_cli_options(path))
    assert isinstance(result.exception, StorageError) and "--no-cache" in str(result.exception)
    assert path.read_text().startswith("Not a database")


def test_environment_variables_supply_options(server):
    env = {"TRACELOUPE_BASE_URL": server.url, "TRACELOUPE_MODEL": "small", "TRACELOUPE_API_KEY": "mine\n"}
    assert CliRunner().invoke(command, ["--no-cache", "--max-output-tokens", "50"], env=env).exit_code == 0
    request = server.requests[0]
    assert (request.key, request.body["model"], request.body["max_tokens"]) == ("mine", "small", 50)


def test_vendor_key_is_not_sent_to_other_server(server):
    server.key = "sk-real-secret"
    result = CliRunner().invoke(command, server.build_cli_options(), env={"OPENAI_API_KEY": "sk-real-secret"})
    assert server.requests[0].key == "" and "Set TRACELOUPE_API_KEY" in str(result.exception)


@pytest.mark.parametrize(
    ("provider", "base_url", "environ", "expected"),
    [
        ("anthropic", "", {}, "a"),
        ("openai", "", {}, "o"),
        ("compatible", "https://api.openai.com/v1", {}, "o"),
        ("openai", "https://gateway.test/v1", {}, None),
        ("openai", "http://api.openai.com/v1", {}, None),
        ("anthropic", "https://api.anthropic.com.gateway.test", {}, None),
        ("compatible", "", {"OPENAI_BASE_URL": "https://gateway.test/v1/"}, "o"),
        ("compatible", "https://other.test/v1", {"OPENAI_BASE_URL": "https://gateway.test/v1"}, None),
        ("compatible", "https://other.test/v1", {"TRACELOUPE_API_KEY": "t"}, "t"),
    ],
)
def test_api_key_is_selected_by_base_url(provider, base_url, environ, expected):
    environ = {"ANTHROPIC_API_KEY": "a", "OPENAI_API_KEY": "o", **environ}
    key = find_api_key(apply_environment(ProviderSettings(provider=provider, base_url=base_url), environ), environ)
    assert (key and key.secret) == expected


def test_another_vendor_does_not_inherit_the_model():
    claude = ProviderSettings(model="claude-haiku-5-5")
    assert ProviderOptions().settings(claude).chosen_model == "claude-haiku-5-5"
    assert ProviderOptions(provider="openai").settings(claude).chosen_model.startswith("gpt")


@pytest.mark.parametrize(
    "text", [" http://localhost:11434/v1/ ", "localhost:11434/v1", "HTTP://LocalHost:11434/v1/chat/completions"]
)
def test_pasted_base_url_is_normalized(text):
    assert clean_base_url(text) == "http://localhost:11434/v1"


@pytest.mark.parametrize(
    "text",
    ["ftp://a.test", "http://", "http://a.test:port", "https://me:hunter2@a.test", "https://a.test?key=hunter2", "a b"],
)
def test_invalid_base_url_is_rejected_without_echoing_it(text):
    with pytest.raises(InputError) as failure:
        clean_base_url(text)
    assert "hunter2" not in str(failure.value)


def test_api_key_is_absent_from_repr_and_messages():
    key = ApiKey("sk-proj-abcdef123456", "https://api.openai.com/v1")
    assert "abcdef" not in repr(key)
    assert key.redact_from("Bad: sk-proj-abcdef123456, or sk-proj-ab******3456.") == "Bad: [key], or [key]."


def test_proxy_variables_apply_except_to_loopback(monkeypatch):
    monkeypatch.setenv("https_proxy", "proxy.test:3128")
    monkeypatch.setenv("http_proxy", "proxy.test:3128")
    monkeypatch.setenv("no_proxy", "inside.test")
    assert find_proxy("https://gateway.test") == "http://proxy.test:3128"
    for url in ("http://localhost:11434", "http://127.0.0.1:8080", "http://[::1]:80", "https://llm.inside.test"):
        assert find_proxy(url) is None


@pytest.mark.parametrize(
    ("url", "page", "advice"),
    [
        ("http://localhost:11434/v1/models", "file:///index.html", "traceloupe open"),
        ("http://localhost:11434/v1/models", "https://team.test/app/", "Add https://team.test to OLLAMA_ORIGINS"),
        ("http://localhost:1234/v1/models", "file:///index.html", "Enable CORS"),
        ("http://gpu.test:8000/v1/models", "https://team.test/", "block most http addresses"),
    ],
)
def test_blocked_fetch_advice_depends_on_server_and_page(url, page, advice):
    assert advice in explain_blocked_fetch(url, page)
