"""Parse the content parts of a message, in every provider's format.

A part is identified by its `type`, or by a distinctive key where it has none (Gemini, Bedrock, Genkit). To add a
dialect's parts, write a reader and register it in `READERS_BY_TYPE`.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

from traceloupe.traces.dialects.flattened import unflatten_item
from traceloupe.traces.dialects.markup import add_assistant_text, add_tagged_results, parse_tool_calls
from traceloupe.traces.dialects.media import MEDIA_KEYS, NOT_CAPTURED, parse_media
from traceloupe.traces.dialects.message_part import (
    MessagePart,
    PartKind,
    build_call_part,
    build_record_part,
    extract_error_text,
    get_call_id,
    get_tool_name,
    unescape_json,
)
from traceloupe.traces.dialects.passages import parse_passages
from traceloupe.traces.values import (
    Json,
    coerce_identifier,
    coerce_text,
    get_first_present,
    get_nested,
    normalize_key,
    parse_embedded_json,
)

PartReader = Callable[[Json, PartKind, list[MessagePart]], None]

_TYPE_KEYS = ("type", "part_kind", "block_type", "content_type", "kind", "$type")
_TEXT_KEYS = ("text", "content", "value", "refusal", "transcript", "parts")
_AUXILIARY_KEYS = {*_TYPE_KEYS, "id", "index", "annotations", "citations", "logprobs", "cache_control", "state"}
_AUXILIARY_KEYS |= {
    "thought",
    "thought_signature",
    "thoughtSignature",
    "providerOptions",
    "providerMetadata",
    "extras",
}
_REASONING_KEYS = (
    "thinking",
    "think",
    "reasoning",
    "text",
    "content",
    "value",
    "summary",
    "reasoningText",
    "description",
    "thoughts",
)
_RESULT_KEYS = (
    *("content", "output", "result", "response", "results", "value", "outputs", "tool_output"),
    *("server_tool_call_response", "observation"),
)
_INLINE_RESULT_KEYS = ("output", "result", "results", "outputs", "response", "tool_output", "toolOutput", "observation")
_OUTCOME_KEYS = frozenset((*_INLINE_RESULT_KEYS, "error"))
_MCP_RESULT = {"content", "isError", "structuredContent", "_meta", "meta"}
_ERROR_STATUSES = ("error", "failed", "failure", "output-error", "OUTCOME_FAILED")


def add_text(text: str, kind: PartKind, name: str | None, message_parts: list[MessagePart]) -> None:
    if kind == "assistant" and ("<" in text or "Action Input:" in text or text.startswith(("[", "{"))):
        add_assistant_text(text, name, message_parts)
    elif (
        text
        and not text.isspace()
        and not (kind == "user" and text[0] in "<O" and add_tagged_results(text, message_parts))
    ):
        message_parts.append(MessagePart(kind, text, name))


def add_content(content: Any, kind: PartKind, name: str | None, message_parts: list[MessagePart]) -> None:
    """Append `content`, which is text, a part, or a list of either, possibly JSON-encoded in a string."""
    if type(content) is str:
        if content[:1] not in "[{" or not is_content_parts(inner := parse_embedded_json(content)):
            return add_text(content, kind, name, message_parts)
        content = inner
    elif content is None:
        return None
    elif type(content) is not list and not is_content_parts(content):
        return add_text(coerce_text(content), kind, name, message_parts)
    elif (
        type(content) is list and content and all(type(part) is str and part[:1] not in ("[", "{") for part in content)
    ):
        return add_text(_join_strings(content), kind, name, message_parts)
    elif type(content) is list and _is_rich_text(content):
        text = "".join(part if type(part) is str else part["text"] for part in content)
        return add_text(text, kind, name, message_parts)
    content_parts: list[MessagePart] = []
    for part in content if type(content) is list else (content,):
        if type(part) is not dict:
            add_content(part, kind, None, content_parts)
        elif reader := get_part_reader(part := _normalize_key_case(part)):
            reader(part, kind, content_parts)
        else:
            content_parts.append(build_record_part(part, coerce_identifier(get_first_present(part, _TYPE_KEYS))))
    return _merge_adjacent(content_parts, kind, name, message_parts)


def _is_rich_text(content: list[Any]) -> bool:
    """Return whether `content` is one text as strings and inline entities, such as `{"type": "bold", "text": …}`."""
    entities = [part for part in content if type(part) is not str]
    return 0 < len(entities) < len(content) and all(
        type(part) is dict and "type" in part and type(part.get("text")) is str and not get_part_reader(part)
        for part in entities
    )


def _normalize_key_case(part: Json) -> Json:
    """Lower-case the first letter of each key of `part`, which .NET and Go capitalize."""
    if "$type" in part or next(iter(part), "")[:1].isupper():
        lowered = {key[:1].lower() + key[1:]: value for key, value in part.items()}
        return lowered if get_part_reader(lowered) else part
    return part


def _merge_adjacent(
    content_parts: list[MessagePart], kind: PartKind, name: str | None, message_parts: list[MessagePart]
) -> None:
    """Append `content_parts`, merging adjacent text and media of one message into one step."""
    group: list[MessagePart] = []
    for message_part in (*content_parts, None):
        if message_part is not None and message_part.kind == kind:
            group.append(message_part)
            continue
        if group:
            text = _join_texts([member.text for member in group if member.text])
            message_parts.append(
                MessagePart(kind, text, name, media=tuple(item for member in group for item in member.media))
            )
            group = []
        if message_part is not None:
            message_parts.append(message_part)


def _join_strings(strings: list[str]) -> str:
    """Join `strings`, which are lines if an inner one is empty and none ends with whitespace."""
    if "" in strings[1:-1] and not any(string[-1:].isspace() for string in strings) and strings[0]:
        return "\n".join(strings)
    return _join_texts([string for string in strings if string])


def _join_texts(texts: list[str]) -> str:
    """Join `texts` with newlines, except where a citation or streaming split one sentence."""
    joined = texts[:1]
    for previous, text in pairwise(texts):
        joined.append(text if previous[-1].isspace() or text[0] in " \n.,;:" else f"\n{text}")
    return "".join(joined)


def is_content_parts(value: Any) -> bool:
    """Return whether `value` is provider content, as opposed to a model's or tool's JSON that uses the same keys."""
    if type(value) is dict:
        is_typed = get_first_present(value, _TYPE_KEYS) is not None
        return _is_content_part(value) and (is_typed or get_part_reader(value) is not _READERS_BY_KEY["reasoning"])
    return type(value) is list and any(type(part) is dict and _is_content_part(part) for part in value)


def _is_content_part(part: Json) -> bool:
    if (reader := get_part_reader(part)) is None:
        return False
    present_keys = {key for key, value in part.items() if value is not None and key not in _AUXILIARY_KEYS}
    if reader is _read_media:
        return present_keys <= MEDIA_KEYS and (
            ":" in parse_media(part).url or "source" in part or "file_id" in part or "transcript" in part
        )
    if reader is _read_text or reader is _read_reasoning:
        return (
            len(present_keys) <= 2
            and bool(present_keys)
            and present_keys <= {*_TEXT_KEYS, *(_REASONING_KEYS if reader is _read_reasoning else ())}
        )
    if get_first_present(part, _TYPE_KEYS) is None:
        return len(present_keys) == 1
    return "part_kind" in part or bool(
        reader in (_read_call, _read_result, _read_invocation)
        and (get_call_id(part) or "function" in part or "name" in part or "value" in part)
    )


def get_part_reader(part: Json) -> PartReader | None:
    if type(kind := get_first_present(part, _TYPE_KEYS)) is str:
        if reader := READERS_BY_TYPE.get(normalize_key(kind)):
            return reader
        if kind.startswith("tool-") and "toolCallId" in part:
            return _read_invocation
        return _read_result if kind.endswith(("_tool_result", "_call_output")) else None
    for key, value in part.items():
        if value is not None and value != "" and (reader := _READERS_BY_KEY.get(normalize_key(key))):
            return reader
    if "name" in part and "arguments" in part:
        return _read_call
    return _ignore_part if part.get("text") == "" or not part else None


def _read_text(part: Json, kind: PartKind, message_parts: list[MessagePart]) -> None:
    text = get_first_present(part, _TEXT_KEYS)
    if type(text) is dict:  # the Assistants API, and Bedrock's guarded content
        text = text.get("value", text.get("text", text))
    if text is None and part.keys().isdisjoint(_TEXT_KEYS) and len(part) > 1:
        message_parts.append(build_record_part(part))
    elif type(text) is list:
        add_content(text, kind, None, message_parts)
    elif type(text) is str and text.isspace() and message_parts and message_parts[-1].kind == kind:
        message_parts[-1].text += text
    else:
        add_text(coerce_text(text), "reasoning" if part.get("thought") is True else kind, None, message_parts)


def extract_reasoning(value: Any) -> str:
    if type(value) is list:
        return "\n".join(filter(None, map(extract_reasoning, value)))
    if type(value) is dict:
        return next((text for key in _REASONING_KEYS if (text := extract_reasoning(value.get(key)))), "")
    if type(value) is not str:
        return ""
    return (
        extract_reasoning(inner)
        if value.startswith('[{"') and is_content_parts(inner := parse_embedded_json(value))
        else value
    )


def _read_reasoning(part: Json, kind: PartKind, message_parts: list[MessagePart]) -> None:
    if not part.get("redacted") or part.get("summary"):
        text = extract_reasoning(part.get("summary") if part.get("redacted") else part)
        add_text(text, "reasoning", None, message_parts)


def _read_call(part: Json, kind: PartKind, message_parts: list[MessagePart]) -> None:
    call = build_call_part(part)
    if call.name is None:
        inner = get_first_present(
            part, ("value", "content", "toolCall", "tool_call", "functionCall", "function_call", "data")
        )
        if calls := parse_tool_calls(inner) or parse_tool_calls(get_nested(inner, "value")):
            calls[0].call_id = calls[0].call_id or call.call_id
            message_parts += calls
            return
        call.name = (coerce_identifier(part.get("type")) or "").removesuffix("_call") or None
    message_parts.append(call)
    if not _OUTCOME_KEYS.isdisjoint(part) and (
        (result := get_first_present(part, _INLINE_RESULT_KEYS)) is not None or part.get("error")
    ):
        message_parts.append(build_result_part(result, part, call.name, call.call_id))


def add_call(call: Any, message_parts: list[MessagePart]) -> None:
    """Append an entry of `tool_calls`, and its result if the log stores it inline."""
    if type(call := parse_embedded_json(call)) is dict:
        _read_call(unflatten_item(call), "assistant", message_parts)
    elif type(call) is str and call:
        message_parts.append(
            MessagePart("call", name=call) if call.isidentifier() else build_record_part(call, "tool call")
        )


def _read_invocation(part: Json, kind: PartKind, message_parts: list[MessagePart]) -> None:
    """Read a tool call with its state, as chat interfaces store it (Vercel's UI messages, OpenCode)."""
    inner = get_first_present(part, ("toolInvocation", "state"))
    call = part | inner if type(inner) is dict else part
    name = get_tool_name(call) or str(part.get("type")).removeprefix("tool-")
    _read_call(call | {"name": name, "error": get_first_present(call, ("errorText", "error"))}, kind, message_parts)


def _read_result(part: Json, kind: PartKind, message_parts: list[MessagePart]) -> None:
    content = get_first_present(part, _RESULT_KEYS)
    if content is None and type(inner := get_first_present(part, ("toolResult", "data"))) is dict:
        part = part | inner
        content = get_first_present(inner, _RESULT_KEYS) or inner
    message_parts.append(build_result_part(content, part, get_tool_name(part), get_call_id(part)))


def build_result_part(content: Any, container: Json, name: str | None, call_id: str | None) -> MessagePart:
    result = MessagePart("result", "", name, call_id)
    if type(content) is str and not content.startswith(('[{"t', '{"t', '{"content"')):
        result.text = unescape_json(content)
    else:
        _unwrap_result(content, result)
    if len(container) > 2:
        error = container.get("error")
        is_error = container.get("is_error") or container.get("isError") or container.get("status") in _ERROR_STATUSES
        if error or is_error:
            result.error = extract_error_text(error) or result.text or "The tool failed."
    return result


def _unwrap_result(content: Any, result: MessagePart) -> None:
    value = parse_embedded_json(content)
    if type(value) is dict and type(value.get("content")) is list and value.keys() <= _MCP_RESULT:
        _unwrap_result(value["content"], result)
        result.error = result.text if value.get("isError") else None
    elif type(value) is dict and "value" in value and value.get("type") in ("text", "json", "error-text", "error-json"):
        result.text = coerce_text(value["value"])
        result.error = result.text if value["type"].startswith("error") else None
    elif type(value) is list and value and all(type(part) is dict and _is_content_part(part) for part in value):
        content_parts: list[MessagePart] = []
        add_content(value, "system", None, content_parts)
        texts = (
            message_part.text or "\n".join(passage.text for passage in message_part.passages)
            for message_part in content_parts
        )
        result.text = unescape_json("\n".join(filter(None, texts)))
        result.media = tuple(item for message_part in content_parts for item in message_part.media)
    else:
        result.text = unescape_json(coerce_text(content))


def _read_media(part: Json, kind: PartKind, message_parts: list[MessagePart]) -> None:
    if get_nested(part, "source", "type") == "text":
        message_parts.append(MessagePart("retrieval", passages=parse_passages([get_nested(part, "source", "data")])))
        return
    media, transcript = parse_media(part), get_transcript(part)
    has_media = not transcript or media.url != NOT_CAPTURED
    message_parts.append(MessagePart(kind, transcript, media=(media,) if has_media else ()))


def get_transcript(container: Json) -> str:
    """Return the transcript of the audio in `container`, or ""."""
    transcript = container.get("transcript") or get_nested(container, "audio", "transcript")
    return transcript if type(transcript) is str else ""


def _read_source(part: Json, kind: PartKind, message_parts: list[MessagePart]) -> None:
    message_parts.append(MessagePart("retrieval", passages=parse_passages([part])))


def _ignore_part(part: Json, kind: PartKind, message_parts: list[MessagePart]) -> None:
    """Skip a marker without content, such as a cache point."""


def _build_role_reader(kind: PartKind) -> PartReader:
    return lambda part, _, message_parts: add_content(part.get("content"), kind, None, message_parts)


def _build_keyed_reader(name: str, reader: PartReader, /, **defaults: str) -> tuple[str, PartReader]:
    """Return `name` and a reader that applies `reader` to the value under the key `name`."""

    def read(part: Json, kind: PartKind, message_parts: list[MessagePart]) -> None:
        inner = next(value for key, value in part.items() if normalize_key(key) == name)
        reader(defaults | (inner if type(inner) is dict else {"content": inner}), kind, message_parts)

    return name, read


def _read_json(part: Json, kind: PartKind, message_parts: list[MessagePart]) -> None:
    add_text(coerce_text(part.get("json", part)), kind, None, message_parts)


def _index_readers(readers: dict[PartReader, str]) -> dict[str, PartReader]:
    return {normalize_key(name): reader for reader, names in readers.items() for name in names.split()}


READERS_BY_TYPE = _index_readers(
    {
        _read_text: """text input_text output_text refusal text_delta multimodal_text plain_text markdown text_content
            transcription transcript audio_transcription""",
        _read_reasoning: "thinking think reasoning reasoning_text summary_text thought thoughts reasoning_content",
        _read_call: """tool_use tool_call function function_call server_tool_use server_tool_call mcp_tool_use mcp_call
            custom_tool_call web_search_call file_search_call computer_call code_interpreter_call local_shell_call
            shell_call apply_patch_call builtin_tool_call invalid_tool_call tool_request function_call_content""",
        _read_result: """tool_result tool_call_response server_tool_call_response function_response function_result
            tool_return builtin_tool_return tool_response tool_call_result function_call_result retry_prompt
            function_result_content tool_error""",
        _read_invocation: "tool_invocation dynamic_tool tool",
        _read_media: """image image_url input_image output_image image_file audio input_audio video file input_file
            output_audio document blob uri media binary image_asset_pointer image_generation_call""",
        _read_source: "search_result source source_url source_document",
        _read_json: "json",
        _ignore_part: "redacted_thinking redacted_reasoning step_start step_finish cache_point item_reference",
        _build_role_reader("system"): "system_prompt",
        _build_role_reader("user"): "user_prompt",
    }
)
"""Maps a part's type, normalized with `normalize_key`, to its reader."""

_READERS_BY_KEY = _index_readers(
    {
        _read_text: "text",
        _read_media: "inline_data file_data media image image_url document video",
        _read_json: "json",
        _ignore_part: "cache_point",
    }
) | dict(
    [
        *(_build_keyed_reader(key, _read_call) for key in ("functioncall", "tooluse", "toolrequest", "toolcall")),
        *(
            _build_keyed_reader(key, _read_result)
            for key in ("functionresponse", "toolresult", "toolresponse", "toolcallresult")
        ),
        *(_build_keyed_reader(key, _read_reasoning) for key in ("reasoning", "reasoningcontent")),
        *(_build_keyed_reader(key, _read_text) for key in ("guardcontent", "citationscontent")),
        _build_keyed_reader("executablecode", _read_call, name="code_execution"),
        _build_keyed_reader("codeexecutionresult", _read_result, name="code_execution"),
        _build_keyed_reader("root", lambda part, kind, message_parts: add_content([part], kind, None, message_parts)),
        _build_keyed_reader(
            "messagecontent", lambda part, kind, message_parts: add_content([part], kind, None, message_parts)
        ),
    ]
)
