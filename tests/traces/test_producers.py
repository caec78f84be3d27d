"""Exports of particular products, and applications' own logs."""

import pytest

from tests.support.reading import format_steps, load, make_message, read_single, to_jsonl

EXCHANGE = {"question": "Hi", "answer": "Hello"}
GREETING_STEPS = ["user: Hi", "assistant: Hello"]
LOOKUP_STEPS = ["user: Hi", 'tool(find): {"q":1} | found', "assistant: Hello"]
UPLOAD = {"name": "lease.pdf", "size": 1200, "uploaded_at": "2026-03-04T10:00:00"}
EXECUTED_CALL = {"tool_name": "find", "tool_args": {"q": 1}, "tool_output": "found"}


def build_callback(event, session_id="a", **fields):
    return {"event": event, "session_id": session_id, **fields}


def test_uploaded_files_are_not_a_retrieval():
    chat = {"messages": [make_message("user", "Hi"), make_message("assistant", "Hello")], "documents": [UPLOAD]}
    assert format_steps(read_single(chat)) == GREETING_STEPS


def test_uploaded_files_inside_an_input_are_not_a_retrieval():
    conversation = read_single({"input": {"question": "Hi", "documents": [UPLOAD]}, "output": "Hello"})
    assert [step.kind for step in conversation.steps] == ["user", "record", "assistant"]


@pytest.mark.parametrize("field", [{"text": "Rent is due."}, {"excerpt": "Rent is due."}, {"score": 0.5}])
def test_file_with_text_or_score_is_a_retrieval(field):
    assert read_single(EXCHANGE | {"documents": [UPLOAD | field]}).steps[1].kind == "retrieval"


@pytest.mark.parametrize("items", [[EXECUTED_CALL], [{"agent_name": "router", "tool_info": [EXECUTED_CALL]}]])
def test_executed_calls_under_any_key_are_steps(items):
    assert format_steps(read_single(EXCHANGE | {"activity": items})) == LOOKUP_STEPS


def test_tool_status_marks_an_executed_call_as_failed():
    assert read_single(EXCHANGE | {"activity": [EXECUTED_CALL | {"tool_status": "failure"}]}).steps[1].error == "found"


@pytest.mark.parametrize("key", ["expected_calls", "mock_tools"])
def test_expected_or_mocked_calls_are_not_steps(key):
    assert format_steps(read_single(EXCHANGE | {key: [EXECUTED_CALL]})) == GREETING_STEPS


def test_telegram_bot_is_the_assistant():
    messages = [
        {"type": "message", "from": "Shop", "from_id": "user5", "text": "Welcome"},
        {"type": "message", "from": "Ann", "from_id": "user9", "text": "Hi"},
    ]
    conversation = read_single({"name": "Shop", "type": "bot_chat", "id": 5, "messages": messages})
    assert format_steps(conversation) == ["assistant(Shop): Welcome", "user(Ann): Hi"]


def test_outermost_callback_supplies_question_and_answer():
    log = to_jsonl(
        build_callback("chain_start", inputs={"input": "Hi"}),
        build_callback("chain_start", inputs={"input": "An inner question"}),
        build_callback("chain_end", outputs={"output": "An inner answer"}),
        build_callback("tool_start", tool="find", input={"q": 1}),
        build_callback("tool_end", output="found"),
        build_callback("llm_start", prompts=["Hi"]),
        build_callback("llm_end", output="Hello"),
        build_callback("chain_end", outputs={"output": "Hello"}),
    )
    conversation = read_single(log)
    assert format_steps(conversation) == LOOKUP_STEPS
    assert {field.text for field in conversation.unmapped_fields} == {"An inner question", "An inner answer"}


def test_interleaved_callback_sessions_stay_separate():
    starts = [build_callback("chain_start", session, inputs={"input": f"Hi {session}"}) for session in "ab"]
    ends = [build_callback("chain_end", session, outputs={"output": f"Hello {session}"}) for session in "ab"]
    conversations, _ = load(to_jsonl(*starts, *ends))
    assert list(map(format_steps, conversations)) == [[f"user: Hi {name}", f"assistant: Hello {name}"] for name in "ab"]


def test_opencode_edit_diff_is_not_unmapped():
    state = {"input": {"q": 1}, "output": "found", "metadata": {"diff": "Index: a.py\n- old line\n+ new line"}}
    message = {"info": {"role": "assistant"}, "parts": [{"type": "tool", "tool": "edit", "state": state}]}
    assert read_single({"messages": [message]}).unmapped_fields == ()


def test_failed_model_call_without_text_keeps_its_error():
    conversation = read_single({"provider": "local", "raw_output": None, "error": "The request timed out."})
    assert [step.error for step in conversation.steps] == ["The request timed out."]


def test_chat_without_messages_has_no_steps():
    assert read_single({"uuid": "a", "name": "New chat", "chat_messages": []}).steps == []


def test_weave_call_of_kind_tool_is_a_step():
    common = {"trace_id": "ab" * 16, "display_name": None, "started_at": "2026-03-04T10:00:00Z"}
    root = {"id": "a", "op_name": "weave:///team/shop/op/reply:x1", "inputs": {"question": "Hi"}, "output": "Hello"}
    tool = {"id": "b", "parent_id": "a", "op_name": "weave:///team/shop/op/find:x2", "inputs": {"q": 1}}
    tool |= {"output": "found", "attributes": {"weave": {"kind": "tool"}}}
    conversation = read_single(to_jsonl(common | root, common | tool))
    assert (conversation.format, format_steps(conversation)) == ("Weave", LOOKUP_STEPS)


@pytest.mark.parametrize(("fields", "is_incomplete"), [({}, True), ({"input": "Hi", "response": "Hello"}, False)])
def test_agents_sdk_response_without_text_is_flagged(fields, is_incomplete):
    span = {"id": "span_1", "trace_id": "trace_" + "ab" * 16, "started_at": "2026-03-04T10:00:00Z"}
    conversation = read_single(span | {"span_data": {"type": "response", "response_id": "resp_1"} | fields})
    assert ("incomplete.response_text" in conversation.metadata) == is_incomplete


def test_executed_calls_are_steps_when_the_answer_is_empty():
    record = {"question": "Hi", "answer": None, "activity": [EXECUTED_CALL]}
    assert format_steps(read_single(record)) == LOOKUP_STEPS[:2]


def test_logfire_span_title_is_not_unmapped():
    row = {"trace_id": "ab" * 16, "span_id": "cd" * 8, "start_timestamp": "2026-03-04T10:00:00Z", "is_exception": False}
    row |= {"message": "Chat Completion with 'small'", "attributes": {"input": "Hi", "output": "Hello"}}
    conversation = read_single(row)
    assert (format_steps(conversation), conversation.unmapped_fields) == (GREETING_STEPS, ())


def test_guessed_columns_are_reported_beside_executed_calls():
    _, report = load({"question": "Hi", "draft_response": "Hello", "activity": [EXECUTED_CALL]})
    assert report.guessed_columns == {"input": "question", "output": "draft_response"}
