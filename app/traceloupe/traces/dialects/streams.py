"""Join the chunks of a streamed reply into one message."""

from typing import Any

from msgspec import Struct

from traceloupe.traces.values import Json, coerce_identifier, get_first_present, get_nested, parse_embedded_json

EVENT_STREAM_PREFIXES = ("data: {", "event: ")
"""The prefixes of a response body in the server-sent events format."""

_DELTA_TYPES = {
    **dict.fromkeys(("text-delta", "TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_CHUNK"), "text"),
    **dict.fromkeys(("response.output_text.delta", "response.text.delta", "response.refusal.delta"), "text"),
    **dict.fromkeys(("response.audio_transcript.delta", "response.output_audio_transcript.delta"), "text"),
    **dict.fromkeys(("reasoning-delta", "response.reasoning_summary_text.delta"), "reasoning"),
    **dict.fromkeys(("TOOL_CALL_START", "TOOL_CALL_ARGS", "response.function_call_arguments.delta"), "tool_call"),
}
"""Maps an event type of the Responses and Realtime APIs, the Vercel AI SDK or AG-UI to the type of its part."""
_START_TYPES = ("message_start", "messageStart", "TEXT_MESSAGE_START", "response.created")
_EVENT_PREFIXES = (
    *("response.", "content_block_", "message_start", "text-delta", "reasoning-delta"),
    *("TEXT_MESSAGE_", "TOOL_CALL_", "AIMessageChunk"),
)
_CONTROL_TYPES = {
    *("content_block_stop", "message_delta", "message_stop", "ping", "contentBlockStop", "messageStop", "metadata"),
    *("start", "start-step", "text-start", "text-end", "reasoning-start", "reasoning-end", "finish-step", "finish"),
    *("TEXT_MESSAGE_END", "TOOL_CALL_END", "RUN_STARTED", "RUN_FINISHED", "message_end"),
}
_CHUNK_KEYS = {
    *("type", "event", "choices", "candidates", "done", "partial", "lc"),
    *("messageStart", "contentBlockStart", "contentBlockDelta"),
}

GEMINI_KEYS = {
    *("candidates", "usageMetadata", "modelVersion", "responseId", "createTime", "promptFeedback", "sdkHttpResponse"),
    *("usage_metadata", "model_version", "response_id", "create_time", "automatic_function_calling_history"),
}


class _Delta(Struct, gc=False):
    part_type: str
    """`text`, `reasoning` or `tool_call`, or `part` if `value` is a complete content part."""
    value: Any
    index: Any = None
    """Distinguishes interleaved tool calls."""
    name: Any = None
    call_id: Any = None


class _Chunk(Struct, gc=False):
    deltas: list[_Delta]
    message_id: Any = None
    is_first: bool = False
    is_complete: bool = False
    """`deltas` is the complete message, and replaces the earlier deltas."""


def is_chunk(item: Any) -> bool:
    """Return whether `item` can only be a fragment of a streamed reply."""
    if type(item) is not dict or _CHUNK_KEYS.isdisjoint(item) or _parse_chunk(item) is None:
        return False
    # A complete Gemini response has the format of a last chunk.
    return not any(
        get_nested(candidate, "finishReason") or get_nested(candidate, "finish_reason")
        for candidate in _coerce_list(item.get("candidates"))
    )


def _parse_chunk(item: Json) -> _Chunk | None:
    if type(event_type := item.get("type")) is str:
        return _parse_typed_event(item, event_type) if event_type.startswith(_EVENT_PREFIXES) else None
    if type(choices := item.get("choices")) is list:
        return _parse_chat_chunk(item, choices)
    if type(candidates := item.get("candidates")) is list and len(candidates) == 1 and item.keys() <= GEMINI_KEYS:
        content = get_nested(candidates[0], "content")
        return _parse_gemini_chunk(content, item.get("responseId")) if type(content) is dict else None
    if item.get("partial") is True:  # Google's ADK
        return _parse_gemini_chunk(item.get("content"), item.get("author"))
    if "lc" in item and type(path := item.get("id")) is list and path[-1:] == ["AIMessageChunk"]:
        return _parse_langchain_chunk(item.get("kwargs"))
    if type(item.get("done")) is bool and "created_at" in item:  # Ollama
        text = get_nested(item, "message", "content") or item.get("response")
        deltas = [_Delta("reasoning", get_nested(item, "message", "thinking")), _Delta("text", text)]
        is_complete_reply = item["done"] and (text or get_nested(item, "message", "tool_calls"))
        return None if is_complete_reply else _Chunk(deltas + _parse_complete_calls(item.get("message")))
    if item.get("event") in ("message", "agent_message") and "answer" in item and "query" not in item:  # Dify
        return _Chunk([_Delta("text", item["answer"])], item.get("message_id"))
    if len(item) == 1 and type(event := next(iter(item.values()))) is dict:  # Bedrock's ConverseStream
        return _parse_typed_event(event, next(iter(item)))
    return None


def _parse_typed_event(event: Json, event_type: str) -> _Chunk | None:
    if part_type := _DELTA_TYPES.get(event_type):
        text, call_id = get_first_present(event, ("delta", "text", "textDelta")), event.get("toolCallId")
        index = call_id or event.get("item_id")
        return _Chunk([_Delta(part_type, text, index, event.get("toolCallName"), call_id)])
    if event_type in _START_TYPES:
        return _Chunk([], is_first=True) if event.get("role") in (None, "assistant") else None
    index = get_first_present(event, ("index", "contentBlockIndex"))
    if event_type in ("content_block_start", "contentBlockStart"):
        block = event.get("content_block") or get_nested(event, "start", "toolUse")
        if type(block) is not dict:
            return _Chunk([])
        if "name" in block:
            return _Chunk([_Delta("tool_call", "", index, block["name"], block.get("id") or block.get("toolUseId"))])
        return _Chunk([_Delta("text", block.get("text")) if "text" in block else _Delta("part", block)])
    if event_type in ("content_block_delta", "contentBlockDelta") and type(delta := event.get("delta")) is dict:
        reasoning = delta.get("thinking") or get_nested(delta, "reasoningContent", "text")
        arguments = delta.get("partial_json") or get_nested(delta, "toolUse", "input")
        return _Chunk(
            [_Delta("reasoning", reasoning), _Delta("text", delta.get("text")), _Delta("tool_call", arguments, index)]
        )
    if event_type.startswith("response."):
        return _parse_response_event(event, event_type)
    return _parse_langchain_chunk(event) if event_type == "AIMessageChunk" else None


def _parse_response_event(event: Json, event_type: str) -> _Chunk | None:
    """Parse a lifecycle event of the Responses or Realtime API. The last one repeats the complete output."""
    if type(output := get_nested(event, "response", "output")) is list and output:
        parts = [
            part
            for item in output
            for part in (_coerce_list(item.get("content")) if get_nested(item, "type") == "message" else [item])
        ]
        return _Chunk([_Delta("part", part) for part in parts], is_complete=True)
    if event_type == "response.output_item.added" and get_nested(event, "item", "type") == "function_call":
        call = event["item"]
        return _Chunk([_Delta("tool_call", "", call.get("id"), call.get("name"), call.get("call_id"))])
    return _Chunk([]) if event_type.endswith((".added", ".done", ".delta", ".in_progress", ".completed")) else None


def _parse_chat_chunk(chunk: Json, choices: list[Any]) -> _Chunk | None:
    delta = get_nested(choices[0], "delta") if choices else None
    if type(delta) is not dict or get_nested(choices[0], "message") or "messages" in chunk:
        return _Chunk([]) if not choices and chunk.get("object") == "chat.completion.chunk" else None
    text = get_first_present(delta, ("content", "refusal")) or get_nested(delta, "audio", "transcript")
    deltas = [_Delta("reasoning", get_first_present(delta, ("reasoning_content", "reasoning"))), _Delta("text", text)]
    for call in _coerce_list(delta.get("tool_calls")) or [{"function": delta.get("function_call")}]:
        name, arguments = get_nested(call, "function", "name"), get_nested(call, "function", "arguments")
        deltas.append(_Delta("tool_call", arguments, get_nested(call, "index"), name, get_nested(call, "id")))
    return _Chunk(deltas, f"{chunk.get('id')} {choices[0].get('index') or 0}")


def _parse_gemini_chunk(content: Any, message_id: Any) -> _Chunk:
    deltas = [
        _Delta("reasoning" if part.get("thought") else "text", part["text"])
        if get_nested(part, "text")
        else _Delta("part", part)
        for part in _coerce_list(get_nested(content, "parts"))
    ]
    return _Chunk(deltas, message_id)


def _parse_langchain_chunk(message: Any) -> _Chunk | None:
    """Return None for a message with `tool_calls` and no `tool_call_chunks`, which is already joined."""
    if type(get_nested(message, "content")) is not str or (
        message.get("tool_calls") and not message.get("tool_call_chunks")
    ):
        return None
    calls = [
        _Delta("tool_call", *(get_nested(call, key) for key in ("args", "index", "name", "id")))
        for call in _coerce_list(message.get("tool_call_chunks"))
    ]
    reasoning = _Delta("reasoning", get_nested(message, "additional_kwargs", "reasoning_content"))
    return _Chunk([reasoning, _Delta("text", message["content"]), *calls], message.get("id"))


def _parse_complete_calls(message: Any) -> list[_Delta]:
    calls = _coerce_list(get_nested(message, "tool_calls"))
    return [_Delta("part", {"type": "tool_call"} | call) for call in calls if type(call) is dict]


def _coerce_list(value: Any) -> list[Any]:
    return value if type(value) is list else []


def _is_control_event(item: Any) -> bool:
    if type(item) is not dict:
        return bool(item == "[DONE]")
    name = get_first_present(item, ("type", "event")) or (next(iter(item)) if len(item) == 1 else None)
    return type(name) is str and name in _CONTROL_TYPES


def join_chunks(items: list[Any]) -> list[Any]:
    """Return `items` with the first chunk of each streamed reply replaced by the message, and its other chunks by None.

    Return `items` itself if it has no chunks.
    """
    chunks = {
        position: chunk
        for position, item in enumerate(items)
        if type(item) is dict and not _CHUNK_KEYS.isdisjoint(item) and (chunk := _parse_chunk(item)) is not None
    }
    if not chunks:
        return items
    joined = items.copy()
    open_streams: dict[str | None, list[int]] = {}
    streams: list[tuple[list[int], Any]] = []
    for position, item in enumerate(items):
        chunk = chunks.get(position)
        if chunk is None and _is_control_event(item):
            joined[position] = None
            continue
        if chunk is None or chunk.is_first:
            streams += ((positions, item) for positions in open_streams.values())
            open_streams = {}
        if chunk is not None:
            open_streams.setdefault(coerce_identifier(chunk.message_id), []).append(position)
    streams += ((positions, None) for positions in open_streams.values())
    for positions, next_item in streams:
        first_item = items[positions[0]]
        if len(positions) == 1 and (not is_chunk(first_item) or first_item.keys() & {"lc", "additional_kwargs"}):
            continue  # a complete message in the format of a chunk
        parts = _join_deltas([chunks[position] for position in positions])
        for position in positions:
            joined[position] = None
        if parts and not _is_repeated_by(parts, next_item):
            model = first_item.get("model") or get_nested(first_item, "message", "model")
            joined[positions[0]] = {"role": "assistant", "content": parts, "model": model}
    return joined


def _join_deltas(chunks: list[_Chunk]) -> list[Any]:
    groups: list[tuple[_Delta, list[str]]] = []
    calls: dict[str | None, tuple[_Delta, list[str]]] = {}
    for chunk in chunks:
        if chunk.is_complete:
            groups, calls = [], {}
        for delta in chunk.deltas:
            text = delta.value if type(delta.value) is str else ""
            if delta.part_type == "part":
                groups.append((delta, []))
            elif delta.part_type == "tool_call" and (text or delta.name):
                call = calls.get(index := coerce_identifier(delta.index))
                if call is None or (delta.name and delta.call_id and delta.call_id != call[0].call_id):
                    groups.append(call := (delta, []))
                    calls[index] = call
                call[1].append(text)
            elif text and groups and groups[-1][0].part_type == delta.part_type:
                groups[-1][1].append(text)
            elif text:
                groups.append((delta, [text]))
    return [_build_part(first_delta, "".join(texts)) for first_delta, texts in groups]


def _build_part(delta: _Delta, text: str) -> Any:
    if delta.part_type == "tool_call":
        return {"type": "tool_call", "id": delta.call_id, "name": delta.name, "arguments": text}
    return delta.value if delta.part_type == "part" else {"type": delta.part_type, "text": text}


def _is_repeated_by(parts: list[Any], item: Any) -> bool:
    """Return whether `item`, which follows a stream, is the complete message with the text of `parts`."""
    content = get_nested(item, "content") or get_nested(item, "message", "content")
    role = get_nested(item, "role") or get_nested(content, "role") or get_nested(item, "message", "role")
    if role not in ("assistant", "model"):
        return False
    text = content if type(content) is str else _join_part_texts(get_nested(content, "parts") or content)
    return bool(text) and text == _join_part_texts(parts)


def _join_part_texts(parts: Any) -> str:
    return "".join(text for part in _coerce_list(parts) if type(text := get_nested(part, "text")) is str)


def parse_event_stream(body: str) -> list[Any]:
    """Return the `data` value of each server-sent event in `body`."""
    lines = (line.removeprefix("data:").strip() for line in body.split("\n") if line.startswith("data:"))
    return [parse_embedded_json(line) for line in lines]
