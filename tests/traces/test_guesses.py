"""Guessed columns and missing content are reported, and ambiguous documents split into the right conversations."""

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
    read_single,
    to_jsonl,
)
from traceloupe.traces.containers import json_stream
from traceloupe.traces.mapping import Mapping, Mappings
from traceloupe.traces.options import ReadOptions

USER, REPLY = make_message("user", "Hi"), make_message("assistant", "Hello")
GREETING_STEPS = ["user: Hi", "assistant: Hello"]


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("question,answer,topic", {}),
        ("ticket_question,bot_reply,topic", {"input": "ticket_question", "output": "bot_reply"}),
        ("question,response,answer", {"input": "question", "output": "response"}),
        ("question,draft_response,context", {"input": "question", "output": "draft_response", "context": "context"}),
    ],
)
def test_report_names_columns_only_when_guessed(header, expected):
    _, report = load(f"{header}\nHi,Hello,Kites\n")
    assert report.guessed_columns == expected
    assert len(report.format_messages("--mapping")) == bool(expected)


@pytest.mark.parametrize(
    "content",
    [
        {"settings": {"input_marker": "Q: ", "output_marker": "A: "}, "states": [{"prompt": "Hi", "result": "Hello"}]},
        {"totals": {"tokens": {"prompt": 9, "completion": 2}}, "states": [{"prompt": "Hi", "result": "Hello"}]},
        {"agent": {"context": {"messages": [USER]}}, "manager": {"thread": [USER, REPLY]}},
        {"agent": {"context": {"messages": [USER, REPLY]}}, "manager": {"thread": [USER, REPLY]}},
        to_jsonl(
            {"event_type": "audio_start", "user": "line_1"},
            {"type": "user_speech", "data": {"text": "Hi"}},
            {"event_type": "bot_utterance", "text": "Hello"},
        ),
    ],
    ids=["settings", "token counts", "partial view", "equal view", "voice events"],
)
def test_document_holds_one_conversation(content):
    assert format_steps(read_single(content)) == GREETING_STEPS


def test_equal_chats_under_separate_keys_stay_apart():
    conversations, _ = load({"monday": {"messages": [USER, REPLY]}, "tuesday": {"messages": [USER, REPLY]}})
    assert len(conversations) == 2


def test_preference_pair_of_message_lists_is_one_labelled_conversation():
    conversation = read_single({"rejected": [USER, make_message("assistant", "No")], "chosen": [USER, REPLY]})
    assert format_steps(conversation) == ["user: Hi", "assistant(chosen): Hello", "record(rejected): No"]


def test_large_record_with_nested_records_is_not_sliced():
    frames = [{"inputs": "a" * 2000, "result": "b"}] * (json_stream.WINDOW // 1000)
    assert format_steps(read_single({"inputs": "Hi", "calls_made": frames, "result": "Hello"})) == GREETING_STEPS


def test_large_member_after_records_adds_no_conversation():
    records = [{"question": "Hi", "answer": str(number)} for number in range(3)]
    conversations, _ = load({"results": records, "config": {"blob": "x" * 2 * json_stream.WINDOW}})
    assert [conversation.steps[-1].text for conversation in conversations] == ["0", "1", "2"]


def test_dropped_attributes_are_recovered_from_the_request_and_reported():
    flattened = {"llm.input_messages.0.message.role": "user", "llm.input_messages.0.message.content": "Hi"}
    attributes = make_attributes("LLM", {"messages": [USER, REPLY, make_message("user", "Bye")]}, "Bye!", **flattened)
    (conversation,), report = load(make_otlp(make_span(1, attributes, droppedAttributesCount=4)))
    assert format_steps(conversation) == [*GREETING_STEPS, "user: Bye", "assistant: Bye!"]
    assert (conversation.metadata["incomplete.dropped_attributes"], len(report.notices)) == (True, 1)


def test_zero_dropped_attributes_are_not_reported():
    _, report = load(make_otlp(make_span(1, make_attributes("LLM", "Hi", "Hello"), droppedAttributesCount=0)))
    assert report.notices == []


@pytest.mark.parametrize(("inline", "notice_count"), [({}, 1), ({"gen_ai.input.messages": [USER]}, 0)])
def test_reference_is_reported_unless_its_content_is_inline(inline, notice_count):
    attributes = {"gen_ai.input.messages_ref": "s3://bucket/1.json", "gen_ai.output.messages": [REPLY]} | inline
    (conversation,), report = load(make_otlp(make_span(1, attributes)))
    assert len(report.notices) == conversation.metadata.get("incomplete.stored_by_reference", 0) == notice_count


def test_documents_without_text_keep_their_id_and_are_reported():
    attributes = {"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": [{"id": "d1", "score": 0.5}]}
    (conversation,), report = load(make_otlp(make_span(1, attributes)))
    assert [(passage.id, passage.score) for passage in conversation.steps[0].passages] == [("d1", 0.5)]
    assert (conversation.metadata["incomplete.document_text"], len(report.notices)) == (True, 1)


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ({"value": {"error": "No port"}}, '{"error":"No port"} !No port'),
        ({"value": 3, "parts": [{"type": "text", "content": "three"}]}, "3\nthree"),
        ({"parts": [{"type": "text", "content": "three"}]}, "three"),
        ({"value": 3}, '{"value": 3}'),
    ],
)
def test_wrapped_tool_result_is_unwrapped(result, expected):
    span = make_span(1, {"gen_ai.tool.name": "tide", "gen_ai.tool.call.result": result})
    assert format_steps(read_single(make_otlp(span))) == [f"tool(tide): {expected}"]


@pytest.mark.parametrize(("mime_type", "expected"), [("text/plain", '"Hello"'), ("application/json", "Hello")])
def test_mime_type_decides_whether_quotes_are_encoding(mime_type, expected):
    span = make_span(1, make_attributes("LLM", "Hi", '"Hello"', **{"output.mime_type": mime_type}))
    assert read_single(make_otlp(span)).steps[-1].text == expected


def test_base64_of_hexadecimal_trace_id_is_decoded():
    span = make_span(1, make_attributes("LLM", "Hi", "Hello"), trace=base64.b64encode(TRACE.encode()).decode())
    assert read_single(make_otlp(span)).id == TRACE


def test_tool_inside_a_generation_precedes_its_answer():
    generation = {"spanId": "a", "spanType": "model_generation", "input": [USER], "output": {"text": "Hello"}}
    tool = {"spanId": "b", "parentSpanId": "a", "spanType": "tool_call", "name": "tool: 'find'", "output": "found"}
    spans = [{"traceId": TRACE, "startedAt": "2026-01-01T00:00:00Z"} | span for span in (generation, tool)]
    assert format_steps(read_single(json.dumps(spans))) == ["user: Hi", "tool(find): found", "assistant: Hello"]


def test_span_without_a_kind_is_a_model_call_if_its_input_is_a_request():
    call = {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "find", "arguments": "{}"}}]}
    calls = [
        ("chat", {"model": "m", "messages": [USER]}, {"choices": [{"message": call}]}),
        ("find", {}, "found"),
    ]
    spans = [
        {"id": name, "trace_id": TRACE, "op_name": f"weave:///team/project/op/{name}:v1", "started_at": second}
        | {"inputs": inputs, "output": output}
        for second, (name, inputs, output) in enumerate(calls, 1_767_225_600)
    ]
    assert format_steps(read_single(spans)) == ["user: Hi", "tool(find): {} | found"]


def test_named_columns_with_values_are_rows():
    columns = [{"name": "question", "values": ["Hi"]}, {"name": "answer", "values": ["Hello"]}]
    assert format_steps(read_single({"columns": columns})) == GREETING_STEPS


@pytest.mark.parametrize(("first_speaker", "notice_count"), [("A", 1), ("customer", 0)])
def test_dialogue_without_a_user_is_reported(first_speaker, notice_count):
    _, report = load({"utterances": [{"speaker": first_speaker, "text": "Hi"}, {"speaker": "B", "text": "Hello"}]})
    assert len(report.notices) == notice_count


def test_mapped_answer_keeps_its_quotes():
    options = ReadOptions(Mappings(mappings=(Mapping(input="asked", output="said"),)))
    assert read_single({"asked": "Hi", "said": '"Hello"'}, options=options).steps[-1].text == '"Hello"'


@pytest.mark.parametrize("profile", [{"number": "+15550100"}, {"name": "Test Account"}])
def test_customer_profile_is_not_a_question(profile):
    assert read_single({"id": "call-1", "customer": profile}).format == "Unknown records"


def test_customer_object_with_text_is_a_question():
    assert format_steps(read_single({"id": "call-1", "customer": {"text": "Hi"}})) == ["user: Hi"]


@pytest.mark.parametrize("event", [{"event": "tool_start", "input": "Oslo"}, {"event": "tool_end", "output": "Rain"}])
def test_lifecycle_event_is_not_an_exchange(event):
    assert read_single(event).format == "Unknown records"


def test_regenerated_reply_is_unmapped_instead_of_a_second_turn():
    messages = [
        USER | {"id": "a", "parentMessageId": None},
        make_message("assistant", "A discarded first attempt.") | {"id": "b", "parentMessageId": "a"},
        REPLY | {"id": "c", "parentMessageId": "a"},
    ]
    conversation = read_single({"messages": messages})
    assert format_steps(conversation) == GREETING_STEPS
    assert [field.text for field in conversation.unmapped_fields] == ["A discarded first attempt."]


def test_inline_entities_join_into_one_text():
    reply = {"role": "assistant", "text": ["Open ", {"type": "code", "text": "notes.txt"}, " first."]}
    assert format_steps(read_single([USER, reply])) == ["user: Hi", "assistant: Open notes.txt first."]
