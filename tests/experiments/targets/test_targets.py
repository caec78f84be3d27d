import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.provider import FakeProvider, FakeResponse
from tests.support.retrieval import serve_endpoint
from traceloupe.errors import InputError
from traceloupe.experiments.runner import Experiment
from traceloupe.experiments.runs import Row
from traceloupe.experiments.settings import Endpoint, Prompt
from traceloupe.experiments.targets.http import HttpTarget, parse_headers
from traceloupe.experiments.targets.prompt import PromptTarget
from traceloupe.experiments.templates import JsonTemplate, TextTemplate, build_scope
from traceloupe.native.http import HttpTransport


def run_http_target(answer, input="q", headers=None, auth=None, **settings):
    async def run_scenario():
        async with HttpTransport() as transport:
            rows = [Row(example_id="a", input=input, waiting=True)]
            await Experiment(HttpTarget(Endpoint(url=url, **settings), transport, headers, auth), []).run(rows)
            return rows[0]

    with serve_endpoint(answer) as url:
        return asyncio.run(run_scenario())


def run_prompt_target(provider, rows, cache=None, **prompt):
    async def run_scenario():
        async with provider.open_client(cache=cache) as client:
            await Experiment(PromptTarget(Prompt(**prompt), client), [], max_concurrency=1).run(rows)

    rows = [Row(example_id="a", waiting=True, **fields) for fields in rows]
    asyncio.run(run_scenario())
    return rows


def test_a_flow_gets_the_input_as_written():
    row = run_http_target(lambda body, _: {"result": body}, {"mail": "ada@example.com"}, auth={"auth": {"uid": "u"}})
    assert row.output == {"data": {"mail": "ada@example.com"}, "context": {"auth": {"uid": "u"}}}


def test_an_api_key_in_the_context_goes_where_genkit_reads_it():
    def return_authorization(_, headers):
        return {"result": [headers["authorization"] == "key-12345", headers["authorization"]]}

    assert run_http_target(return_authorization, auth={"auth": {"apiKey": "key-12345"}}).output == [True, "[secret]"]


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        ((400, {"status": "INVALID_ARGUMENT", "message": "no such city"}), "HTTP 400: no such city"),
        ((500, {"error": {"message": "nested"}}), "HTTP 500: nested"),
        ({"error": {"message": "in a 200", "details": {"stack": "at x"}}}, "in a 200"),
        ({"answer": "hi"}, "The reply has no “result”"),
    ],
)
def test_error_response_becomes_row_error(reply, error):
    assert run_http_target(lambda *_: reply).error.startswith(error)


def test_unserializable_reply_is_repaired_or_rejected():
    assert run_http_target(lambda *_: {"result": ["cut \ud83d", float("nan")]}).output == ["cut ?", None]
    assert "100 levels" in run_http_target(lambda *_: {"result": json.loads("[" * 199 + "]" * 199)}).error


def test_body_template_and_paths_map_request_and_response():
    row = run_http_target(
        lambda body, _: {"choices": [{"text": body}], "hits": [{"text": "one"}, {"text": "two"}]},
        {"question": 'say "hi"', "n": 2},
        protocol="template",
        body='{"q": "Q: {{question}}", "all": {{input}}, n: {{ input.n }},}',
        output_path="choices[0].text",
        context_path="hits[].text",
    )
    assert row.output == {"q": 'Q: say "hi"', "all": {"question": 'say "hi"', "n": 2}, "n": 2}
    assert row.context == ("one", "two")


def test_credentials_that_the_app_repeats_are_not_kept():
    credentials = {
        "headers": {"Authorization": "Bearer s3cret-token"},
        "auth": {"uid": "customer-77", "apiKey": "k-123456"},
    }
    row = run_http_target(
        lambda body, headers: {"result": [headers["Authorization"][7:], body["context"]]}, **credentials
    )
    assert row.output == ["[secret]", {"uid": "customer-77", "apiKey": "[secret]"}]
    row = run_http_target(
        lambda _, headers: (401, {"message": "x" * 485 + f"{headers['Authorization']} customer-77"}), **credentials
    )
    assert "s3c" not in row.error and "customer" not in row.error


def test_the_description_leaves_out_the_query():
    assert HttpTarget(Endpoint(url="localhost:3400/f?key=abc"), None).description == "http://localhost:3400/f"


def test_bad_settings_are_refused_before_anything_is_sent():
    for fields in ({"url": "ftp://x"}, {"url": "http://a:b@localhost"}, {"protocol": "template", "body": "{}"}):
        with pytest.raises(InputError):
            HttpTarget(Endpoint(**{"url": "localhost"} | fields), None)
    with pytest.raises(InputError, match="Header 1") as error:
        parse_headers(["Bearer s3cret"])
    assert "s3cret" not in str(error.value)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.text(alphabet='{}"\\, inputa:\n'))
def test_a_value_cannot_break_out_of_its_slot(text):
    scope = build_scope(text + "{{input}}")
    assert JsonTemplate('{"a": "<{{input}}>", "b": {{input}}}', "").fill(scope) == {
        "a": f"<{scope['input']}>",
        "b": scope["input"],
    }
    assert TextTemplate("[{{ input }}]").fill(scope) == f"[{scope['input']}]"


def test_only_private_rows_are_redacted_and_the_reply_is_restored():
    with FakeProvider() as provider:
        provider.answer = lambda request: request.user
        rows = [{"input": "ada@example.com", "is_private": True}, {"input": "typed@example.com"}]
        rows = run_prompt_target(provider, rows, template="Cc help@shop.example: {{input}}")
    assert [row.output for row in rows] == [f"Cc help@shop.example: {name}@example.com" for name in ("ada", "typed")]
    assert "ada@" not in provider.sent and "typed@" in provider.sent


def test_repetitions_never_come_from_the_cache():
    with FakeProvider() as provider:
        provider.enqueue("one", "two")
        rows = run_prompt_target(provider, [{"input": "q"}, {"input": "q", "repetition": 1}], cache={})
    assert [row.output for row in rows] == ["one", "two"]


def test_generate_request_is_sent_with_tools_config_and_redaction():
    request = {
        "messages": [
            {"role": "system", "content": [{"text": "old rules"}]},
            {"role": "user", "content": [{"text": "I am ada@example.com"}]},
            {"role": "model", "content": [{"toolRequest": {"name": "find", "ref": "1", "input": {"q": 1}}}]},
            {"role": "tool", "content": [{"toolResponse": {"name": "find", "ref": "1", "output": {"hit": 7}}}]},
        ],
        "config": {"maxOutputTokens": 77},
        "tools": [{"name": "find", "inputSchema": {"type": "object", "properties": {}}}],
    }
    with FakeProvider() as provider:
        provider.enqueue(FakeResponse.build_tool_call("find", {"who": "[EMAIL_1]"}))
        (row,) = run_prompt_target(provider, [{"input": request, "is_private": True}], system="new rules")
    sent = provider.requests[0]
    assert row.output == {"toolCalls": [{"name": "find", "input": {"who": "ada@example.com"}}]}
    assert sent.system == "new rules" and "77" in sent.raw and "hit" in json.dumps(sent.body["messages"][-1])
    assert "ada@" not in provider.sent


def test_a_slot_that_the_example_lacks_is_that_rows_error():
    with FakeProvider() as provider:
        provider.enqueue('```json\n{"ok": true}\n```')
        rows = [{"input": {"town": "x"}}, {"input": {"city": "y"}, "reference": {"ok": True}}]
        missing_slot_row, valid_row = run_prompt_target(provider, rows, template="{{city}}")
    assert "{{city}}" in missing_slot_row.error and "town" in missing_slot_row.error
    assert valid_row.output == {"ok": True}
