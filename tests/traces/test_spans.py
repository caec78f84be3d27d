"""Converting spans to conversation steps."""

import base64
import json

import pytest

from tests.support.reading import (
    TRACE,
    format_steps,
    load,
    make_attributes,
    make_message,
    make_otlp,
    make_span,
    make_tool_calls,
    read_single,
    to_jsonl,
)
from traceloupe.traces.sources import format_step_source, get_span_attributes, get_span_input, get_span_output

SYSTEM, USER, REPLY = make_message("system", "S"), make_message("user", "Hi"), make_message("assistant", "Hello")
GREETING_STEPS = ["user: Hi", "assistant: Hello"]
LOOKUP_STEPS = ["user: Hi", 'tool(find): {"q":1} | found', "assistant: Hello"]
TOOL_REQUEST, TOOL_RESULT = make_tool_calls(("a", "find", {"q": 1})), make_message("tool", "found", tool_call_id="a")
TOOL_SPAN = make_attributes("TOOL", {"q": 1}, "found", **{"tool.name": "find"})
FAILED = {"status": {"code": 2, "message": "boom"}}


def build_llm_attributes(prompt, reply):
    return make_attributes("LLM", prompt, reply)


def build_event(name, **fields):
    return {"name": name, "attributes": make_span(0, fields)["attributes"]}


CASES = {
    "history once": (
        [
            make_span(1, build_llm_attributes([USER], TOOL_REQUEST)),
            make_span(2, TOOL_SPAN),
            make_span(3, build_llm_attributes([USER, TOOL_REQUEST, TOOL_RESULT], REPLY)),
        ],
        LOOKUP_STEPS,
    ),
    "no tool span": (
        [
            make_span(1, build_llm_attributes([USER], TOOL_REQUEST)),
            make_span(3, build_llm_attributes([USER, TOOL_REQUEST, TOOL_RESULT], REPLY)),
        ],
        LOOKUP_STEPS,
    ),
    "a call known only from its span and from history": (
        [
            make_span(1, build_llm_attributes([USER], None)),
            make_span(2, TOOL_SPAN),
            make_span(3, build_llm_attributes([USER, TOOL_REQUEST, TOOL_RESULT], REPLY)),
        ],
        LOOKUP_STEPS,
    ),
    "only the new messages in each prompt": (
        [
            make_span(1, build_llm_attributes([USER], TOOL_REQUEST)),
            make_span(2, TOOL_SPAN),
            make_span(3, build_llm_attributes([make_message("tool", "found")], REPLY)),
        ],
        LOOKUP_STEPS,
    ),
    "a tool span with no kind": (
        [
            make_span(1, build_llm_attributes([USER], TOOL_REQUEST)),
            make_span(2, make_attributes("CHAIN", {"q": 1}, "found"), name="find"),
            make_span(3, build_llm_attributes([USER], REPLY)),
        ],
        LOOKUP_STEPS,
    ),
    "the same call twice": (
        [
            make_span(1, build_llm_attributes([USER], TOOL_REQUEST)),
            make_span(2, TOOL_SPAN),
            make_span(
                3,
                build_llm_attributes(
                    [USER, TOOL_REQUEST, TOOL_RESULT], again := make_tool_calls(("b", "find", {"q": 1}))
                ),
            ),
            make_span(4, TOOL_SPAN),
            make_span(
                5,
                build_llm_attributes(
                    [USER, TOOL_REQUEST, TOOL_RESULT, again, make_message("tool", "found", tool_call_id="b")], REPLY
                ),
            ),
        ],
        [*LOOKUP_STEPS[:2], *LOOKUP_STEPS[1:]],
    ),
    "the same tool run twice with no model": (
        [make_span(1, TOOL_SPAN), make_span(2, TOOL_SPAN)],
        [LOOKUP_STEPS[1]] * 2,
    ),
    "the same turn twice": (
        [
            make_span(1, build_llm_attributes([USER], REPLY)),
            make_span(2, build_llm_attributes([USER, REPLY, USER], REPLY)),
        ],
        GREETING_STEPS + GREETING_STEPS,
    ),
    "the same question again without history": (
        [
            make_span(1, build_llm_attributes([SYSTEM, USER], REPLY)),
            make_span(2, build_llm_attributes([SYSTEM, USER], REPLY)),
        ],
        ["system: S", *GREETING_STEPS, *GREETING_STEPS],
    ),
    "a window of history": (
        [
            make_span(1, build_llm_attributes([USER], REPLY)),
            make_span(2, build_llm_attributes([REPLY, USER], make_message("assistant", "Again?"))),
        ],
        [*GREETING_STEPS, "user: Hi", "assistant: Again?"],
    ),
    "a retry": (
        [make_span(1, build_llm_attributes([USER], None), **FAILED), make_span(2, build_llm_attributes([USER], REPLY))],
        ["user: Hi", "record(span):  !boom", "assistant: Hello"],
    ),
    "a span sent twice": ([make_span(1, build_llm_attributes([USER], REPLY))] * 2, GREETING_STEPS),
    "two instrumentations, nested": (
        [
            make_span(1, build_llm_attributes([SYSTEM, USER], REPLY), end=3),
            make_span(2, build_llm_attributes([USER], REPLY), 1),
        ],
        ["system: S", *GREETING_STEPS],
    ),
    "two instrumentations, side by side": (
        [
            make_span(1, build_llm_attributes([USER], REPLY), end=3),
            make_span(2, {"gen_ai.input.messages": [USER], "gen_ai.output.messages": [REPLY]}),
        ],
        GREETING_STEPS,
    ),
    "two instrumentations of parallel calls": (
        [
            make_span(1, build_llm_attributes([USER], REPLY), end=9),
            make_span(2, build_llm_attributes([make_message("user", "B")], make_message("assistant", "b")), end=9),
            make_span(3, {"gen_ai.input.messages": [USER], "gen_ai.output.messages": [REPLY]}),
        ],
        [*GREETING_STEPS, "user: B", "assistant: b"],
    ),
    "two instrumentations of a tool, nested": (
        [make_span(1, TOOL_SPAN, end=3), make_span(2, TOOL_SPAN, 1)],
        LOOKUP_STEPS[1:2],
    ),
    "two instrumentations of a tool, side by side": (
        [
            make_span(1, TOOL_SPAN, end=3),
            make_span(2, {"gen_ai.tool.name": "find", "gen_ai.tool.call.arguments": {"q": 1}}),
        ],
        LOOKUP_STEPS[1:2],
    ),
    "the root repeats everything": (
        [
            make_span(
                1,
                make_attributes("AGENT", {"messages": [USER]}, {"messages": [USER, TOOL_REQUEST, TOOL_RESULT, REPLY]}),
                end=9,
            ),
            make_span(2, build_llm_attributes([USER], TOOL_REQUEST), 1),
            make_span(3, build_llm_attributes([USER, TOOL_REQUEST, TOOL_RESULT], REPLY), 1),
        ],
        LOOKUP_STEPS,
    ),
    "the root's answer is not the model's": (
        [
            make_span(1, make_attributes("CHAIN", "Hi", "Blocked by policy"), end=9),
            make_span(2, build_llm_attributes([USER], REPLY), 1),
        ],
        [*GREETING_STEPS, "assistant: Blocked by policy"],
    ),
    "only the root has text": (
        [
            make_span(1, make_attributes("AGENT", "Hi", "Hello"), end=9),
            make_span(2, make_attributes("LLM"), 1),
            make_span(3, TOOL_SPAN, 1),
        ],
        LOOKUP_STEPS,
    ),
    "an answer that repeats the question": (
        [make_span(1, make_attributes("CHAIN", "Hi", "Hi"))],
        ["user: Hi", "assistant: Hi"],
    ),
    "retrieval and a template": (
        [
            make_span(1, make_attributes("CHAIN", {"question": "Hi"}, {"answer": "Hello"}), end=9),
            make_span(
                2,
                make_attributes("RETRIEVER", "Hi", **{"retrieval.documents.0.document.content": "doc"}),
                1,
                name="index",
            ),
            make_span(3, make_attributes("CHAIN", {"x": 1}, {"y": 2}), 1),
            make_span(4, build_llm_attributes([make_message("user", "Use doc. Hi")], REPLY), 1),
        ],
        ["user: Hi", "retrieval(index): Hi | doc", "user: Use doc. Hi", "assistant: Hello"],
    ),
    "retrieval before the first prompt": (
        [
            make_span(1, make_attributes("RETRIEVER", "Hi", ["doc"])),
            make_span(2, build_llm_attributes([SYSTEM, USER], REPLY)),
        ],
        ["system: S", "user: Hi", "retrieval(span): Hi | doc", "assistant: Hello"],
    ),
    "a clock too coarse to tell a model from its tool": (
        [
            make_span(1, TOOL_SPAN, end=1.1),
            make_span(2, build_llm_attributes([USER], TOOL_REQUEST), start=1),
            make_span(3, build_llm_attributes([USER, TOOL_REQUEST, TOOL_RESULT], REPLY)),
        ],
        LOOKUP_STEPS,
    ),
    "a sub-agent": (
        [
            make_span(1, build_llm_attributes([USER], TOOL_REQUEST)),
            make_span(2, TOOL_SPAN, end=4),
            make_span(3, build_llm_attributes([make_message("user", "Look")], make_message("assistant", "found")), 2),
            make_span(5, build_llm_attributes([USER, TOOL_REQUEST, TOOL_RESULT], REPLY)),
        ],
        [*LOOKUP_STEPS[:2], ">user: Look", ">assistant: found", LOOKUP_STEPS[2]],
    ),
    "parallel sub-agents": (
        [
            make_span(1, build_llm_attributes([USER], make_tool_calls(("a", "x", 1), ("b", "y", 2)))),
            make_span(2, make_attributes("TOOL", 1, "X"), end=9, name="x"),
            make_span(3, make_attributes("TOOL", 2, "Y"), end=9, name="y"),
            make_span(4, build_llm_attributes([make_message("user", "for y")], None), 3),
            make_span(5, build_llm_attributes([make_message("user", "for x")], None), 2),
        ],
        ["user: Hi", "tool(x): 1 | X", ">user: for x", "tool(y): 2 | Y", ">user: for y"],
    ),
    "a sub-agent recorded beside its caller": (
        [
            make_span(1, make_attributes("AGENT"), end=9, name="lead"),
            make_span(2, build_llm_attributes([USER], TOOL_REQUEST), 1),
            make_span(3, TOOL_SPAN, 1, end=7),
            make_span(4, make_attributes("AGENT"), end=6.5, name="helper"),
            make_span(5, build_llm_attributes([make_message("user", "Look")], make_message("assistant", "found")), 4),
            make_span(8, build_llm_attributes([USER, TOOL_REQUEST, TOOL_RESULT], REPLY), 1),
        ],
        [*LOOKUP_STEPS[:2], ">user: Look", ">assistant: found", LOOKUP_STEPS[2]],
    ),
    "an agent that reports its own turns": (
        [
            make_span(
                1, make_attributes("AGENT", "Hi", [make_message("assistant", "Looking"), TOOL_REQUEST, REPLY]), end=9
            ),
            make_span(2, TOOL_SPAN | {"tool.id": "a"}, 1, end=8),
            make_span(3, TOOL_SPAN | {"tool.id": "b"}, 2),
        ],
        ["user: Hi", "assistant: Looking", LOOKUP_STEPS[1], f">{LOOKUP_STEPS[1]}", LOOKUP_STEPS[2]],
    ),
    "a reply that is also among the messages": (
        [make_span(1, build_llm_attributes([USER, REPLY], REPLY))],
        GREETING_STEPS,
    ),
    "a grader's own model call": (
        [
            make_span(1, build_llm_attributes([USER], REPLY)),
            make_span(2, make_attributes("EVALUATOR")),
            make_span(3, build_llm_attributes("Grade it", "Good"), 2),
        ],
        GREETING_STEPS,
    ),
    "events without content": (
        [make_span(1, {"gen_ai.system": "x"}, events=[build_event("gen_ai.user.message", a="x")])],
        [],
    ),
    "a chat as text": (
        [
            make_span(1, build_llm_attributes({"prompts": ["System: S\nHuman: Hi"]}, TOOL_REQUEST)),
            make_span(
                2,
                build_llm_attributes(
                    "System: S\nHuman: Hi\nAI: [{'name': 'find', 'args': {'q': 1}}]\nTool: found", REPLY
                ),
            ),
        ],
        ["system: S", *LOOKUP_STEPS],
    ),
    "a cycle": (
        [
            make_span(1, build_llm_attributes([USER], TOOL_REQUEST), 2),
            make_span(2, TOOL_SPAN, 1),
            make_span(3, build_llm_attributes([USER], REPLY), 3),
        ],
        LOOKUP_STEPS,
    ),
    "a failed tool, told once": (
        [
            make_span(1, make_attributes("AGENT", "Hi"), end=9, **FAILED),
            make_span(2, make_attributes("TOOL", 1), 1, name="find", **FAILED),
        ],
        ["user: Hi", "tool(find): 1 !boom"],
    ),
    "an exception": (
        [
            make_span(
                1,
                build_llm_attributes([USER], None),
                status={"code": "STATUS_CODE_ERROR"},
                events=[build_event("exception", **{"exception.message": "boom"})],
            )
        ],
        ["user: Hi", "record(span):  !boom"],
    ),
    "message events": (
        [
            make_span(
                1,
                {"gen_ai.system": "x"},
                events=[
                    build_event("gen_ai.user.message", content=[{"text": "Hi"}]),
                    build_event("gen_ai.choice", **{"gen_ai.event.content": {"message": {"content": "Hello"}}}),
                ],
            )
        ],
        GREETING_STEPS,
    ),
    "the oldest events": (
        [
            make_span(
                1,
                {"gen_ai.system": "x"},
                events=[
                    build_event("gen_ai.content.prompt", **{"gen_ai.prompt": [USER]}),
                    build_event("gen_ai.content.completion", **{"gen_ai.completion": "Hello"}),
                ],
            )
        ],
        GREETING_STEPS,
    ),
    "data events": (
        [
            make_span(
                1,
                {"span.type": "inference"},
                events=[
                    build_event("data.input", input=['{"user": "Hi"}']),
                    build_event("data.output", response={"model": "Hello"}),
                ],
            )
        ],
        GREETING_STEPS,
    ),
    "Logfire events": (
        [
            make_span(
                1,
                {"gen_ai.operation.name": "chat", "events": [USER, {"event.name": "gen_ai.choice", "message": REPLY}]},
            )
        ],
        GREETING_STEPS,
    ),
    "a plain completion": (
        [make_span(1, build_llm_attributes({"prompt": "Hi"}, {"text": "Hello", "raw": {"id": 1}}))],
        GREETING_STEPS,
    ),
    "messages without roles": (
        [make_span(1, {"gen_ai.prompt.0.content": "Hi", "gen_ai.completion.0.content": "Hello"})],
        GREETING_STEPS,
    ),
    "the oldest OpenLLMetry": (
        [make_span(1, {"gen_ai.prompt.0.user": "Hi", "gen_ai.completion.0.content": "Hello"})],
        GREETING_STEPS,
    ),
    "flattened messages that lost their text": (
        [
            make_span(
                1,
                build_llm_attributes([USER], REPLY)
                | {"llm.input_messages.0.message.role": "user", "llm.output_messages.0.message.role": "assistant"},
            )
        ],
        GREETING_STEPS,
    ),
    "flattened messages with only the instructions": (
        [
            make_span(
                1,
                build_llm_attributes("Hi", REPLY)
                | {"llm.input_messages.0.message.role": "system", "llm.input_messages.0.message.content": "S"},
            )
        ],
        ["system: S", *GREETING_STEPS],
    ),
    "a cut-off attribute": (
        [make_span(1, build_llm_attributes(json.dumps([SYSTEM, USER, REPLY])[:-12], None))],
        ["system: S", "user: Hi"],
    ),
    "reasoning that only a later prompt shows": (
        [
            make_span(1, build_llm_attributes([USER], TOOL_REQUEST)),
            make_span(2, build_llm_attributes([USER, TOOL_REQUEST | {"reasoning": "Hm"}, TOOL_RESULT], REPLY)),
        ],
        ["user: Hi", "reasoning: Hm", *LOOKUP_STEPS[1:]],
    ),
    "reasoning that only the next turn shows": (
        [
            make_span(1, build_llm_attributes([USER], REPLY)),
            make_span(2, build_llm_attributes([USER, REPLY | {"reasoning": "Hm"}, make_message("user", "Bye")], None)),
        ],
        ["user: Hi", "reasoning: Hm", "assistant: Hello", "user: Bye"],
    ),
    "results numbered apart from their calls": (
        [
            make_span(
                1,
                build_llm_attributes(
                    [
                        make_tool_calls(("1", "f", 1), ("2", "f", 2)),
                        make_message("tool", "one", tool_call_id="0"),
                        make_message("tool", "two", tool_call_id="1"),
                    ],
                    None,
                ),
            )
        ],
        ["tool(f): 1 | one", "tool(f): 2 | two"],
    ),
    "a tool named by an attribute": (
        [
            make_span(1, build_llm_attributes([USER], TOOL_REQUEST)),
            make_span(2, {"name": "find", "input": {"q": 1}, "output": "found"}, name="Function: {name}"),
            make_span(3, build_llm_attributes([USER, TOOL_REQUEST, TOOL_RESULT], REPLY)),
        ],
        LOOKUP_STEPS,
    ),
    "a printed tool message": (
        [make_span(1, TOOL_SPAN | {"output.value": "content='found' name='find' tool_call_id='a'"})],
        LOOKUP_STEPS[1:2],
    ),
    "a retriever around its private twin": (
        [
            make_span(
                1,
                make_attributes("RETRIEVER", "Hi", ["<Node>"], **{"retrieval.documents.0.document.content": "D"}),
                end=3,
            ),
            make_span(2, make_attributes("RETRIEVER", "Hi", ["<Node>"]), 1),
        ],
        ["retrieval(span): Hi | D"],
    ),
    "a template around its filled prompt": (
        [
            make_span(1, build_llm_attributes({"prompt": "Template(x)"}, "Hello"), end=3),
            make_span(2, build_llm_attributes([USER], REPLY), 1),
        ],
        GREETING_STEPS,
    ),
    "a chat as text in lower case": (
        [make_span(1, build_llm_attributes("system: S\nuser: Hi", "Hello"))],
        ["system: S", *GREETING_STEPS],
    ),
    "a workflow that passes events around": (
        [
            make_span(1, make_attributes("CHAIN", {"ctx": "<Context>", "ev": "Start()"}, "Setup(input=[])")),
            make_span(2, build_llm_attributes({"tools": [], "strict": True}, {"messages": [SYSTEM, USER]})),
            make_span(3, build_llm_attributes([SYSTEM, USER], TOOL_REQUEST)),
            make_span(
                4, TOOL_SPAN | {"output.value": {"content": "found", "tool_name": "", "raw_input": 1, "raw_output": 1}}
            ),
            make_span(5, build_llm_attributes([SYSTEM, USER, TOOL_REQUEST, TOOL_RESULT], REPLY)),
            make_span(6, make_attributes("CHAIN", None, "Stop(result=1)")),
        ],
        ["system: S", *LOOKUP_STEPS],
    ),
    "previews that are cut off": (
        [
            make_span(1, make_attributes("CHAIN", "H...", '{"messages": [{"content": "Hi", "ty...'), end=9),
            make_span(2, make_attributes("AGENT", "Hi", "Hel..."), 1, end=8),
            make_span(3, build_llm_attributes([USER], REPLY), 2),
        ],
        GREETING_STEPS,
    ),
    "a task of CrewAI's": (
        [make_span(1, make_attributes("AGENT", {"task": {"description": "Hi", "expected_output": ""}}, "Hello"))],
        GREETING_STEPS,
    ),
    "a result that holds the conversation, around an agent": (
        [
            make_span(
                1,
                make_attributes(
                    "CHAIN",
                    {"a": 1, "b": 2},
                    {"messages": [make_message("user", "Task: Hi"), TOOL_REQUEST, TOOL_RESULT, REPLY]},
                ),
                end=9,
            ),
            make_span(2, make_attributes("AGENT", "Hi", "Hello"), 1, end=8),
            make_span(3, TOOL_SPAN, 2),
        ],
        ["user: Task: Hi", *LOOKUP_STEPS[1:]],
    ),
    "a system prompt listed last": (
        [make_span(1, build_llm_attributes([USER, SYSTEM], REPLY))],
        ["system: S", *GREETING_STEPS],
    ),
    "AutoGen's runtime": (
        [
            make_span(index, {"recipient_agent_class": "Manager", "message": {"message": message}})
            for index, message in enumerate((USER, USER, REPLY), 1)
        ],
        GREETING_STEPS,
    ),
    "calls under the role of a tool": (
        [
            make_span(
                1,
                {
                    "gen_ai.completion.0.role": "tool",
                    "gen_ai.completion.0.content": [TOOL_REQUEST["tool_calls"][0] | {"type": "function"}],
                },
            )
        ],
        ['tool(find): {"q":1}'],
    ),
}


@pytest.mark.parametrize(("spans", "expected"), CASES.values(), ids=CASES)
def test_spans_convert_to_expected_steps_in_any_order(spans, expected):
    conversation = read_single(make_otlp(*spans))
    assert format_steps(conversation) == expected
    # A flat list takes the general reader, and the order of spans in a file means nothing.
    general = read_single(spans[::-1])
    assert (format_steps(general), general.id) == (expected, TRACE)
    assert [(recorded_span.id, recorded_span.duration, recorded_span.error) for recorded_span in general.spans] == [
        (recorded_span.id, recorded_span.duration, recorded_span.error) for recorded_span in conversation.spans
    ]


CHAT = make_span(1, build_llm_attributes([USER], REPLY))
FLAT = {"input.value": json.dumps([USER]), "output.value": "Hello", "openinference.span.kind": "LLM"}
TIME = "2026-01-01T00:00:00Z"
RUN = {"name": "chat", "input": [USER], "output": REPLY}
SNAKE = json.loads(
    json.dumps(make_otlp(CHAT))
    .replace("resourceSpans", "resource_spans")
    .replace("scopeSpans", "scope_spans")
    .replace("traceId", "trace_id")
    .replace("stringValue", "string_value")
)
ENVELOPES = {
    "snake case": SNAKE,
    "under wrappers": {"result": {"trace": make_otlp(CHAT)}},
    "in a string": {"timestamp": 1, "message": json.dumps(make_otlp(CHAT))},
    "base64 ids": make_otlp(CHAT | {"traceId": base64.b64encode(bytes.fromhex(TRACE)).decode()}),
    "upper-case ids": make_otlp(CHAT | {"traceId": TRACE.upper()}),
    "integer ids": {
        "spans": [
            {
                "name": "x",
                "context": {"trace_id": int(TRACE, 16), "span_id": 2**60},
                "start_time": 1,
                "attributes": FLAT,
            }
        ]
    },
    "JavaScript dump": [
        {"name": "x", "_spanContext": {"traceId": TRACE, "spanId": "1"}, "startTime": [1, 2], "attributes": FLAT}
    ],
    "Go dump": {
        "Name": "x",
        "SpanContext": {"TraceID": TRACE, "SpanID": "1"},
        "StartTime": TIME,
        "Attributes": [{"Key": key, "Value": {"Type": "STRING", "Value": value}} for key, value in FLAT.items()],
    },
    "Zipkin": [[{"traceId": TRACE, "id": "1", "timestamp": 1767225600000000, "duration": 5, "tags": FLAT}]],
    "nested spans": {
        "trace_id": TRACE,
        "spans": [{"span_id": "0", "span_name": "main", "child_spans": [{"span_id": "1", "span_attributes": FLAT}]}],
    },
    "attributes as columns": [{"trace.trace_id": TRACE, "trace.span_id": "1", **FLAT}],
    "a search index": {
        "hits": {"hits": [{"_id": "1", "_source": {"traceId": TRACE, "spanId": "1", "attributes": FLAT}}]}
    },
    "a data frame": [
        {
            "context.trace_id": TRACE,
            "context.span_id": "1",
            "span_kind": "LLM",
            "attributes.llm.input_messages": [{"message.role": "user", "message.content": "Hi"}],
            "attributes.llm.output_messages": "[{'message.role': 'assistant', 'message.content': 'Hello'}]",
            "attributes.tool.name": None,
        }
    ],
    "nested attributes": [
        {
            "context": {"trace_id": TRACE, "span_id": "1"},
            "name": "x",
            "start_time": TIME,
            "attributes": {"llm": {"input_messages": [{"message": USER}]}, "output": {"value": "Hello"}},
        }
    ],
    "Langfuse API": {
        "data": [{"id": "1", "traceId": TRACE, "type": "GENERATION", "startTime": TIME, **RUN}],
        "meta": {},
    },
    "Langfuse trace list": {"data": [{"id": TRACE, "timestamp": TIME, "observations": ["1"], "scores": ["2"], **RUN}]},
    "Langfuse trace table": [{"id": TRACE, "timestamp": TIME, "bookmarked": False, **RUN}],
    "Langfuse batch": {
        "batch": [
            {"id": "e1", "type": "trace-create", "timestamp": TIME, "body": {"id": TRACE, "name": "t"}},
            {"id": "e2", "type": "generation-create", "body": {"id": "1", "traceId": TRACE, "input": [USER]}},
            {"id": "e3", "type": "generation-update", "body": {"id": "1", "traceId": TRACE, "output": "Hello"}},
            {"id": "e4", "type": "score-create", "body": {"id": "2", "traceId": TRACE, "name": "tone", "value": 1}},
        ]
    },
    "LangSmith patches": to_jsonl(
        {"id": TRACE, "trace_id": TRACE, "run_type": "llm", "inputs": {"messages": [USER]}},
        {"id": TRACE, "trace_id": TRACE, "dotted_order": "1", "outputs": {"choices": [{"message": REPLY}]}},
    ),
    "LangSmith tree": {
        "id": TRACE,
        "run_type": "chain",
        "child_runs": [
            {
                "id": "1",
                "run_type": "llm",
                "inputs": {"prompts": ["Hi"]},
                "outputs": {"generations": [[{"text": "Hello"}]]},
            }
        ],
    },
    "LangSmith's new API": {
        "items": [{"id": "1", "trace_id": TRACE, "run_type": "LLM", "parent_run_ids": [TRACE], **RUN}]
    },
    "MLflow 2": {
        "info": {"request_id": "tr-1", "timestamp_ms": 1767225600000},
        "data": {
            "spans": [
                {
                    "name": "x",
                    "context": {"trace_id": f"0x{TRACE}", "span_id": "0x1"},
                    "start_time": 1,
                    "attributes": {"mlflow.spanInputs": '{"question": "Hi"}', "mlflow.spanOutputs": '"Hello"'},
                }
            ]
        },
    },
    "MLflow table": [{"trace_id": f"tr-{TRACE}", "request": "Hi", "response": "Hello", "spans": [CHAT], "tags": {}}],
    "OpenAI Agents": to_jsonl(
        {"object": "trace", "id": TRACE, "workflow_name": "w"},
        {
            "id": "1",
            "trace_id": TRACE,
            "started_at": TIME,
            "span_data": {"type": "generation", "input": [USER], "output": [REPLY]},
        },
    ),
    "Datadog": {
        "data": {
            "attributes": {
                "spans": [
                    {
                        "trace_id": TRACE,
                        "span_id": "1",
                        "start_ns": 1,
                        "meta": {"kind": "llm", "input": {"messages": [USER]}, "output": {"value": "Hello"}},
                    }
                ]
            }
        }
    },
    "Weave": [
        {
            "id": "1",
            "trace_id": TRACE,
            "op_name": "chat",
            "started_at": TIME,
            "inputs": {"self": "c", "messages": [USER]},
            "output": {"choices": [{"message": REPLY}]},
        }
    ],
    "a Langfuse update that names no trace": [
        {"type": "observation-create", "body": {"id": "1", "traceId": TRACE, "type": "GENERATION", "input": "Hi"}},
        {"type": "observation-update", "body": {"id": "1", "output": "Hello"}},
    ],
    "Node's console": f"""listening
{{
  resource: {{ attributes: {{ 'process.args': [ 'node', [Object] ] }} }},
  traceId: '{TRACE}',
  parentSpanContext: undefined,
  traceState: TraceState {{ _state: Map(1) {{ 'a' => "it's" }} }},
  id: '1',
  timestamp: 1767225600000000,
  duration: 5.5,
  attributes: {{
    'ai.prompt': '{{"prompt":\\n' +
      '"Hi"}}',
    'ai.response.text': `Hello`
  }},
  status: {{ code: 0 }}
}}
""",
    "a program's output around its spans": f"starting\n[INFO] ready\n{json.dumps(CHAT, indent=2)}\ndone\n",
}


@pytest.mark.parametrize("content", ENVELOPES.values(), ids=ENVELOPES)
def test_envelope_parses_to_expected_trace(content):
    conversation = read_single(content)
    assert (conversation.id, format_steps(conversation)) == (TRACE, GREETING_STEPS)


def test_monocle_names_tools_in_a_list_of_entities():
    call = {"ai": {"type": "tool_call", "name": "find", "args": {"q": 1}}}
    attributes = [
        {"span.type": "inference", "input": ['{"human": "Hi"}'], "response": json.dumps(call)},
        {"span.type": "agentic.tool.invocation", "entity": [{"name": "find"}], "response": "found"},
    ]
    spans = [
        make_span(index, {}) | {"attributes": span_attributes_entry}
        for index, span_attributes_entry in enumerate(attributes, 1)
    ]
    assert format_steps(read_single(spans)) == LOOKUP_STEPS[:2]


def test_runs_without_a_trace_id_are_one_trace_for_each_root():
    runs = [
        {"id": f"{n}", "run_type": "llm", "parent_id": parent, **RUN} for n, parent in ((1, None), (2, None), (3, "2"))
    ]
    conversations, _ = load(runs)
    assert [len(conversation.spans) for conversation in conversations] == [1, 2]


def test_log_lines_without_a_trace_are_counted():
    noise = [{"level": "INFO", "message": "up"}, {"resourceMetrics": []}, {"severityNumber": 9, "body": "x"}]
    conversations, report = load(
        to_jsonl(noise[0], make_otlp(CHAT), *noise[1:], {"level": "INFO", "query": "select 1"})
    )
    assert (len(conversations), report.notices) == (1, ["Left out 4 log lines with no trace id."])


def test_log_lines_alone_are_records():
    conversations, report = load(to_jsonl({"severityNumber": 9, "body": "x"}, {"level": "INFO", "message": "up"}))
    assert (len(conversations), report.unmapped) == (2, 2)


def build_agentcore_log(number, event_name, inputs, outputs):
    body = {"input": {"messages": inputs}, "output": {"messages": outputs}}
    log = {"traceId": TRACE, "spanId": str(number), "timeUnixNano": number, "body": body}
    return {"raw": log | {"attributes": {"event.name": event_name}}}


def test_agentcore_logs_are_converted_to_steps():
    use = json.dumps([{"toolUse": {"toolUseId": "a", "name": "find", "input": {"q": 1}}}])
    question = make_message("user", {"content": '[{"text": "Hi"}]'})
    strands = [
        build_agentcore_log(
            1,
            "strands",
            [question],
            [make_message("assistant", {"content": "Welcome"}), make_message("assistant", {"message": use})],
        ),
        build_agentcore_log(
            2,
            "strands",
            [make_message("tool", {"content": '{"q": 1}', "id": "a"})],
            [make_message("assistant", {"message": "found"})],
        ),
        build_agentcore_log(3, "strands", [SYSTEM, question], [make_message("assistant", {"message": "Hello"})]),
    ]
    assert format_steps(read_single(strands[::-1])) == ["system: S", "assistant: Welcome", *LOOKUP_STEPS]
    langchain = [
        build_agentcore_log(
            1,
            "langchain",
            [USER],
            [make_message("assistant", json.dumps({"generations": [[{"message": TOOL_REQUEST}]]}))],
        ),
        build_agentcore_log(
            2,
            "langchain",
            [make_message("user", "{'q': 1}")],
            [make_message("assistant", json.dumps(TOOL_RESULT | {"name": "find"}))],
        ),
        build_agentcore_log(3, "langchain", [make_message("user", json.dumps({"messages": [USER]}))], [REPLY]),
    ]
    assert format_steps(read_single(langchain)) == LOOKUP_STEPS


def test_trace_without_text_has_note_until_logs_are_merged():
    bare = make_otlp(make_span(1, {"gen_ai.operation.name": "chat"}))
    (conversation,), report = load(bare)
    assert not conversation.has_text
    assert "CAPTURE_MESSAGE_CONTENT" in conversation.note and conversation.note in report.notices[0]
    logs = [
        {"traceId": TRACE, "spanId": f"{1:016x}", "timeUnixNano": time, "eventName": name, "body": body}
        for time, name, body in (
            (2, "gen_ai.choice", {"message": REPLY}),
            (1, "gen_ai.user.message", {"content": "Hi"}),
        )
    ]
    for files in ((bare, logs), (logs, bare)):
        assert (format_steps(read_single(*files)), read_single(*files).note) == (GREETING_STEPS, None)


def test_span_attributes_populate_times_tokens_and_metadata():
    counts = {"llm.token_count.prompt": "3", "llm.token_count.completion": "4", "llm.model_name": "m"}
    attributes = {"session.id": "s", "user.id": "u", "metadata": {"plan": "gold"}, "agent.name": "desk"}
    labels = {"annotations.0.annotation.name": "tone", "annotations.0.annotation.label": "rude"}
    root = make_span(
        1, make_attributes("AGENT", **attributes, **labels, **counts | {"llm.token_count.prompt": "6"}), end=5
    )
    conversation = read_single(
        make_otlp(
            root,
            make_span(2, build_llm_attributes([USER], TOOL_REQUEST) | counts, 1),
            make_span(3, build_llm_attributes([USER], REPLY) | counts, 1),
        )
    )
    assert (conversation.model, conversation.agent, conversation.thread_id) == ("m", "desk", "s")
    assert (conversation.started_at, conversation.duration) == (1_767_225_601, 4)
    assert (conversation.input_tokens, conversation.output_tokens) == (6, 8)
    assert conversation.metadata == {"user_id": "u", "plan": "gold", "score.tone": "rude"}


def test_a_call_recorded_twice_counts_its_tokens_once():
    counted = build_llm_attributes([USER], REPLY) | {"llm.token_count.prompt": "3"}
    assert read_single(make_otlp(make_span(1, counted, end=3), make_span(2, counted, name="other"))).input_tokens == 3
    bare = make_attributes("LLM", **{"gen_ai.usage.input_tokens": "3"})
    assert read_single(make_otlp(make_span(1, counted, end=3), make_span(2, bare))).input_tokens == 3


def test_typed_otlp_attributes_are_unwrapped():
    values = {"n": {"intValue": str(2**60)}, "ok": {"boolValue": False}, "none": {}, "empty": {"stringValue": ""}}
    values["map"] = {
        "kvlistValue": {"values": [{"key": "a", "value": {"arrayValue": {"values": [{"doubleValue": 0.5}]}}}]}
    }
    conversation = read_single(
        make_otlp(CHAT | {"attributes": [{"key": key, "value": value} for key, value in values.items()]})
    )
    expected = {"n": 2**60, "ok": False, "none": None, "empty": "", "map": {"a": [0.5]}}
    assert get_span_attributes(conversation, conversation.spans[0]) == expected


def test_step_and_span_sources_are_resolved_on_demand():
    conversation = read_single(
        make_otlp(make_span(1, build_llm_attributes([USER], TOOL_REQUEST)), make_span(2, TOOL_SPAN))
    )
    assert (
        get_span_input(conversation, conversation.spans[1]),
        get_span_output(conversation, conversation.spans[1]),
    ) == (
        {"q": 1},
        "found",
    )
    assert json.loads(format_step_source(conversation, conversation.steps[1])) == make_span(2, TOOL_SPAN)


def test_record_step_source_is_its_own_messages():
    record = read_single({"messages": [USER, TOOL_REQUEST, TOOL_RESULT | {"n": 2**70}, REPLY]})
    assert [json.loads(format_step_source(record, step)) for step in record.steps] == [
        USER,
        [TOOL_REQUEST, TOOL_RESULT | {"n": 2**70}],
        REPLY,
    ]


def test_a_very_deep_trace_needs_no_recursion():
    chain = [make_span(number, make_attributes("CHAIN"), number - 1, end=9000) for number in range(1, 3000)]
    assert (
        format_steps(read_single(make_otlp(*chain, make_span(3000, build_llm_attributes([USER], REPLY), 2999))))
        == GREETING_STEPS
    )
