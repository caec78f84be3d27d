import json

import pytest

from traceloupe.traces.conversation import Step
from traceloupe.traces.paths import read_paths
from traceloupe.traces.request_settings import infer_tool_definitions, read_request_settings

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
TOOL = {"name": "get_weather", "description": "Weather.", "parameters": SCHEMA}
ABOUT = {"name": "get_weather", "description": "Weather."}
MESSAGES = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
UPPER_CASE_SCHEMA = {"type": "OBJECT", "properties": {"city": {"type": "STRING", "enum": None}}}


def build_span(attributes):
    content = {"gen_ai.operation.name": "chat", "input.value": "Hi", "output.value": "Hello"}
    return {"traceId": "t", "spanId": "s", "name": "chat", "startTime": 1, "attributes": content | attributes}


def read_settings(tmp_path, record):
    (tmp_path / "trace.json").write_text(json.dumps(record))
    [conversation] = read_paths([tmp_path / "trace.json"])
    return read_request_settings(conversation)


@pytest.mark.parametrize(
    "record",
    [
        {"messages": MESSAGES, "tools": [{"type": "function", "function": TOOL}], "temperature": 0.5},
        {"messages": MESSAGES, "functions": json.dumps([TOOL]), "temperature": "0.5"},
        {"messages": MESSAGES, "tools": [ABOUT | {"input_schema": SCHEMA}], "temperature": 0.5},
        {"request": {"messages": MESSAGES[:1], "tools": [TOOL], "temperature": 0.5}, "response": MESSAGES[1]},
        {
            "messages": MESSAGES,
            "toolConfig": {"tools": [{"toolSpec": ABOUT | {"inputSchema": {"json": SCHEMA}}}]},
            "inferenceConfig": {"temperature": 0.5},
        },
        {
            "contents": [{"role": "user", "parts": [{"text": "Hi"}]}],
            "tools": [{"functionDeclarations": [ABOUT | {"parameters": UPPER_CASE_SCHEMA}]}],
            "generationConfig": {"temperature": 0.5},
        },
        build_span({"gen_ai.tool.definitions": json.dumps([TOOL]), "gen_ai.request.temperature": 0.5}),
        build_span({"ai.prompt.tools": [json.dumps(ABOUT | {"inputSchema": SCHEMA})], "ai.settings.temperature": 0.5}),
        build_span(
            {"llm.tools.0.tool.json_schema": json.dumps(TOOL), "llm.invocation_parameters": '{"temperature": 0.5}'}
        ),
        build_span(
            {f"llm.request.functions.0.{key}": value for key, value in ABOUT.items()}
            | {"llm.request.functions.0.parameters": json.dumps(SCHEMA), "gen_ai.request.temperature": 0.5}
        ),
    ],
)
def test_each_format_gives_the_same_settings(tmp_path, record):
    settings = read_settings(tmp_path, record)
    assert (settings.tools, settings.parameters) == ({"get_weather": TOOL}, {"temperature": 0.5})


def test_a_temperature_in_a_tool_result_is_not_a_sampling_parameter(tmp_path):
    result = {"role": "tool", "content": json.dumps({"model": "GFS", "temperature": 21})}
    record = {"messages": [*MESSAGES, result], "weather": {"temperature": 21}}
    assert read_settings(tmp_path, record).parameters == {}


def test_inferred_definitions_require_only_the_arguments_of_every_call():
    steps = [Step("tool", name="book", input=text) for text in ('{"id": 1, "seats": ["a"]}', '{"id": 2.5}')]
    assert infer_tool_definitions(steps)["book"]["parameters"] == {
        "type": "object",
        "properties": {"id": {"type": "number"}, "seats": {"type": "array", "items": {"type": "string"}}},
        "required": ["id"],
    }
