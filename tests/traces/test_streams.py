"""Streamed chunks join into one message, in every provider's format and at every position in a file."""

import json
import random
from itertools import pairwise

import pytest

from tests.support.reading import format_steps, load, make_message, read_single, to_jsonl
from traceloupe.traces.dialects.streams import join_chunks

ANSWER = "Kites fly.\n\nKettles don't: 東京"
USER = make_message("user", "Hi")


def build_chat_chunk(**delta):
    return {"id": "c", "object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta}]}


def build_block_delta(index, **delta):
    return {"type": "content_block_delta", "index": index, "delta": delta}


CHUNK_BUILDERS = {
    "OpenAI chat": lambda text: build_chat_chunk(content=text),
    "OpenAI Responses": lambda text: {"type": "response.output_text.delta", "item_id": "m", "delta": text},
    "Anthropic": lambda text: build_block_delta(0, type="text_delta", text=text),
    "Bedrock": lambda text: {"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": text}}},
    "Gemini": lambda text: {"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}}]},
    "ADK": lambda text: {"partial": True, "author": "a", "content": {"role": "model", "parts": [{"text": text}]}},
    "LangChain": lambda text: {"type": "AIMessageChunk", "id": "run", "content": text},
    "Vercel AI SDK": lambda text: {"type": "text-delta", "id": "t", "delta": text},
    "AG-UI": lambda text: {"type": "TEXT_MESSAGE_CONTENT", "messageId": "m", "delta": text},
    "Ollama": lambda text: {"created_at": "2026-01-01", "message": make_message("assistant", text), "done": False},
    "Dify": lambda text: {"event": "message", "message_id": "m", "answer": text},
}


def build_chunks(provider, seed=0):
    offsets = [0, *sorted(random.Random(seed).sample(range(1, len(ANSWER)), 8)), len(ANSWER)]
    return [CHUNK_BUILDERS[provider](ANSWER[start:end]) for start, end in pairwise(offsets)]


@pytest.mark.parametrize("provider", CHUNK_BUILDERS)
def test_output_chunks_join_at_any_boundaries(provider):
    for seed in range(10):
        conversation = read_single({"input": "Hi", "output": build_chunks(provider, seed)})
        assert format_steps(conversation) == ["user: Hi", f"assistant: {ANSWER}"]


@pytest.mark.parametrize("provider", [provider for provider in CHUNK_BUILDERS if provider != "Gemini"])
def test_chunks_on_separate_lines_join(provider):
    assert format_steps(read_single(to_jsonl(USER, *build_chunks(provider)))) == ["user: Hi", f"assistant: {ANSWER}"]


@pytest.mark.parametrize("provider", CHUNK_BUILDERS)
def test_file_of_chunks_is_one_message(provider):
    assert format_steps(read_single(build_chunks(provider))) == [f"assistant: {ANSWER}"]


def test_server_sent_events_join():
    body = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in build_chunks("OpenAI chat")) + "data: [DONE]\n"
    assert format_steps(read_single({"input": "Hi", "output": body})) == ["user: Hi", f"assistant: {ANSWER}"]


def test_interleaved_tool_calls_join_by_index():
    calls = [
        {"index": 0, "id": "a", "function": {"name": "find", "arguments": '{"q"'}},
        {"index": 1, "id": "b", "function": {"name": "open", "arguments": "{"}},
        {"index": 0, "function": {"arguments": ": 1}"}},
        {"index": 1, "function": {"arguments": "}"}},
    ]
    conversation = read_single([build_chat_chunk(tool_calls=[call]) for call in calls])
    assert format_steps(conversation) == ['tool(find): {"q":1}', "tool(open): {}"]


def test_anthropic_blocks_keep_their_kinds():
    events = [
        {"type": "message_start", "message": {"role": "assistant", "content": []}},
        build_block_delta(0, thinking="Hm"),
        {"type": "content_block_stop", "index": 0},
        build_block_delta(1, text="Hello"),
        {"type": "content_block_start", "index": 2, "content_block": {"type": "tool_use", "id": "a", "name": "find"}},
        build_block_delta(2, partial_json='{"q": 1}'),
        {"type": "message_stop"},
    ]
    assert format_steps(read_single(events)) == ["reasoning: Hm", "assistant: Hello", 'tool(find): {"q":1}']


@pytest.mark.parametrize(
    "complete_message",
    [
        make_message("assistant", ANSWER),
        {"type": "response.completed", "response": {"output": [{"type": "message", "content": [{"text": ANSWER}]}]}},
    ],
)
def test_complete_message_after_its_chunks_appears_once(complete_message):
    conversation = read_single([USER, *build_chunks("OpenAI Responses"), complete_message])
    assert format_steps(conversation) == ["user: Hi", f"assistant: {ANSWER}"]


def test_user_turn_separates_two_streams():
    conversation = read_single([*build_chunks("Anthropic"), USER, *build_chunks("Anthropic")])
    assert format_steps(conversation) == [f"assistant: {ANSWER}", "user: Hi", f"assistant: {ANSWER}"]


def test_malformed_chunks_do_not_raise():
    generator = random.Random(1)

    def mutate_value(value):
        if generator.random() < 0.15:
            return generator.choice([None, 1, "", "x", [], {}, [None], [[]], {"a": []}, True])
        if isinstance(value, dict):
            return {key: mutate_value(item) for key, item in value.items()}
        return [mutate_value(item) for item in value] if isinstance(value, list) else value

    chunks = [build("a") for build in CHUNK_BUILDERS.values()] + [
        build_chat_chunk(tool_calls=[{"index": 0, "id": "a", "function": {"name": "f", "arguments": "{"}}]),
        {"type": "response.completed", "response": {"output": [{"type": "message", "content": [{"text": "a"}]}]}},
        {"type": "content_block_start", "index": 0, "content_block": {"name": "f", "id": "a"}},
    ]
    for _ in range(1000):
        items = [mutate_value(chunk) for chunk in generator.choices(chunks, k=4)]
        assert len(join_chunks(items)) == len(items)


@pytest.mark.parametrize("provider", CHUNK_BUILDERS)
def test_file_of_server_sent_events_is_one_message(provider):
    chunks = build_finished_gemini_chunks() if provider == "Gemini" else build_chunks(provider)
    events = "".join(f"event: chunk\r\ndata: {json.dumps(chunk)}\r\n\r\n" for chunk in chunks)
    assert format_steps(read_single(f": keep-alive\r\n\r\n{events}data: [DONE]\r\n")) == [f"assistant: {ANSWER}"]


def build_finished_gemini_chunks():
    chunks = build_chunks("Gemini")
    chunks[-1]["candidates"][0]["finishReason"] = "STOP"
    return chunks


def test_gemini_chunks_on_separate_lines_join_until_each_finish_reason():
    other_response = {"candidates": [CHUNK_BUILDERS["Gemini"]("Bye")["candidates"][0] | {"finishReason": "STOP"}]}
    conversations, _ = load(to_jsonl(*build_finished_gemini_chunks(), other_response))
    assert list(map(format_steps, conversations)) == [[f"assistant: {ANSWER}"], ["assistant: Bye"]]
