"""Parse one message: its role, text, reasoning, tool calls and tool results."""

from functools import lru_cache
from typing import Any

from traceloupe.traces.dialects.events import EVENT_READERS
from traceloupe.traces.dialects.flattened import unflatten_item
from traceloupe.traces.dialects.markup import add_tagged_results, parse_tool_calls
from traceloupe.traces.dialects.message_part import (
    MessagePart,
    PartKind,
    build_record_part,
    extract_error_text,
    get_call_id,
    get_tool_name,
)
from traceloupe.traces.dialects.parts import (
    add_call,
    add_content,
    add_text,
    build_result_part,
    extract_reasoning,
    get_part_reader,
    get_transcript,
    is_content_parts,
)
from traceloupe.traces.dialects.passages import parse_passages
from traceloupe.traces.fields import KeyIndex
from traceloupe.traces.values import (
    Json,
    coerce_identifier,
    get_first_present,
    get_nested,
    normalize_key,
    parse_embedded_json,
    parse_embedded_object,
    parse_timestamp,
)

_ROLES: dict[PartKind, str] = {
    "system": "system developer instructions systemprompt",
    "user": "user human customer client prompter request userproxy enduser caller patient student visitor",
    "assistant": "assistant ai model gpt bot chatbot agent gemini chatgpt claude bard bing llm response agentbot"
    " virtualagent apimessage",
    "reasoning": "reasoning thinking thought thoughtevent",
    "call": "functioncall toolcall tooluse toolcalls toolcallrequestevent toolcallinvocation",
    "result": """tool function observation ipython toolresponse toolresult functionresponse functionresult toolreturn
        tooloutput toolcallresult environment toolcallexecutionevent functionexecutionresult""",
    "retrieval": "retrieval retriever context documents",
}
_KINDS: dict[str, PartKind] = {role: kind for kind, roles in _ROLES.items() for role in roles.split()}
_CHAT_ROLES: dict[Any, PartKind] = {
    role: kind for role, kind in _KINDS.items() if kind in ("system", "user", "assistant")
}
_TURN_SUFFIXES = ("speech", "utterance", "uttered", "transcript", "turn", "text", "input", "response", "reply")
_KINDS |= {
    f"{role}{suffix}": _KINDS[role]
    for role in ("user", "human", "caller", "customer", "assistant", "agent", "bot", "ai")
    for suffix in _TURN_SUFFIXES
}
_PART_TYPES = ("reasoning", "thinking", "thought", "function", "context", "documents", "retrieval", "retriever")
_ITEM_TYPE_SUFFIXES = ("_call", "_call_output", "tool_result", "tool_use", "_call_result")
_SINGLE_KEY_ROLES = ("system", "user", "human", "assistant", "ai", "model", "tool")
_CONTENT_WRAPPER = {
    "format",
    "content",
    "message",
    "finish_reason",
    "id",
    "role",
    "parts",
    "content_type",
    "tool.result",
}


class _MessageLayout(KeyIndex):
    def __init__(self, keys: tuple[str, ...]) -> None:
        super().__init__(keys)
        find_keys = self.find_keys
        self.speakers = find_keys(
            "role participantrole speakerrole senderrole from speaker sender author source sendertype authorrole"
            " authortype speakertype actor participant who"
        )
        self.directions = find_keys("direction") if self.speakers or find_keys("text") else ()
        self.role_hints = find_keys("user usertype speakertype sendertype authortype")
        """Keys that hold a role in some formats, and a name or an id in others."""
        self.contexts = find_keys("sourcedocuments retrieverresources retrievedcontexts retrieveddocuments")
        self.types = find_keys("type messagetype kind")
        self.events = find_keys("event eventtype")
        self.user_flags = find_keys("iscreatedbyuser isuser fromuser ishuman")
        self.assistant_flags = find_keys("isbot isassistant isai")
        self.replies = find_keys("children replies")
        self.contents = find_keys(
            "parts content contents blocks value text message items utterance msg body messagetext messagecontent"
            " refusal transcript mes"
        )
        self.reasoning_keys = find_keys(
            "reasoningcontent reasoning thinking thoughts reasoningdetails thinkingblocks toolplan"
        )
        self.calls = find_keys(
            "toolcalls functioncall toolcall toolinvocations toolrequests functioncalls toolscalled usedtools"
        )
        self.results = find_keys("observation toolresults toolresponses toolcallstates")
        self.times, self.models = find_keys("timestamp createdat createtime time"), find_keys("model modelname modelid")
        self.names = find_keys("name agent agentname")
        self.wrappers = find_keys("message data content payload item rawitem info chatmessage llmmessage event")
        self.readers = [reader for key, reader in EVENT_READERS.items() if key in keys]
        self.has_role = "role" in self.original_keys
        has_hints = self.user_flags or self.assistant_flags or self.role_hints or self.directions
        self.is_speaker_final = not self.types and (self.has_role or not (has_hints or find_keys("source author")))
        """No other field can override the speaker."""
        self.has_body = bool(self.contents or self.calls or self.reasoning_keys or self.results)
        self.has_body |= bool(find_keys("functioncallname toolcallid"))
        self.is_log_line = not self.has_role and bool(find_keys("severity levelname loglevel logger"))
        self.has_extra_fields = len(keys) > len(self.speakers[:1]) + len(self.contents[:1])


_get_layout = lru_cache(maxsize=1024)(_MessageLayout)


@lru_cache(maxsize=1024)
def get_role_kind(role: str) -> PartKind | None:
    """Return the kind of a role such as `human`, `AIMessageChunk` or `MessageRole.USER`; None for a free-form name."""
    name = normalize_key(role.rstrip(".").rpartition(".")[2]).removesuffix("chunk").removesuffix("message")
    return _KINDS.get(name) or _KINDS.get(normalize_key(role))


def extract_message(item: Any) -> Json | None:
    """Return the message that `item` is or wraps, or None."""
    if type(item) is not dict:
        if (
            type(item) is list
            and len(item) == 2
            and type(item[0]) is str
            and len(item[0]) < 20
            and get_role_kind(item[0])
        ):
            return {"role": item[0], "content": item[1]}
        is_object = type(item) is str and item[:1] != "[" and type(item := parse_embedded_object(item)) is dict
        return extract_message(item) if is_object else None
    if type(item.get("role")) is str and ("content" in item or "parts" in item):
        # Logfire has no event type for reasoning, and stores the item under a placeholder event.
        is_placeholder = item.get("event.name") == "gen_ai.unknown" and "data" in item
        return {"role": "assistant", "content": [item["data"]]} if is_placeholder else item
    if "lc" in item and type(fields := item.get("kwargs")) is dict and type(path := item.get("id")) is list and path:
        return fields | {"role": fields.get("role") or path[-1]} if "Message" in str(path[-1]) else None
    if len(item) == 1 and (role := next(iter(item))).lower() in _SINGLE_KEY_ROLES:
        # `{"user": "Hi"}` is a turn, but `{"user": {…}}` is application data.
        content = item[role]
        return (
            {"role": role, "content": content}
            if content is None or type(content) is str or is_response_item(content)
            else None
        )
    item = unflatten_item(item)
    layout = _get_layout(tuple(item))
    for reader in layout.readers:
        if message := reader(item):
            return message
    for key in layout.wrappers:
        inner = item[key]
        if type(inner) is str and inner[:1] == "{" and not layout.speakers and not layout.types:
            inner = parse_embedded_json(inner)  # a JSON column of a table
        if type(inner) is dict and (message := _unwrap_message(item, layout, key, inner)):
            return message
    return item if layout.has_body and not layout.is_log_line and _get_role(item, layout) else None


def _unwrap_message(item: Json, layout: _MessageLayout, key: str, inner: Json) -> Json | None:
    """Return the message inside a log entry, merged with the entry's time, author and tool calls."""
    is_nested_message = "lc" in inner or "message" in key or key == "event"
    if not (is_nested_message or "role" in inner or "content" in inner or "text" in inner):
        return None
    merged = {name: value for name, value in item.items() if name != key} | inner
    if type(inner.get("role")) is str and _get_layout(tuple(merged)).has_body:
        if type(author := item.get("author")) is str and not get_role_kind(author):
            merged.setdefault("name", author)
        return merged
    role = str(item.get("type") or _get_event_role(item, layout))
    has_text = "content" in inner or (type(inner.get("text")) is str and get_role_kind(role) in ("user", "assistant"))
    if has_text and get_role_kind(role) and key != "content":
        return merged | {"role": role}
    return extract_message(inner) if is_nested_message else None


def _get_event_role(message: Json, layout: _MessageLayout) -> str | None:
    """Return the event's name if it names a speaker. `request` and `response` also name a server's log lines."""
    name = coerce_identifier(get_first_present(message, layout.events))
    is_speaker = name and get_role_kind(name) in ("user", "assistant") and name.lower() not in ("request", "response")
    return name if is_speaker else None


def _get_flagged_role(message: Json, layout: _MessageLayout) -> str | None:
    flag = str(get_first_present(message, layout.user_flags or layout.assistant_flags)).lower()
    if flag not in ("true", "false", "1", "0"):
        return None
    return "user" if (flag in ("true", "1")) == bool(layout.user_flags) else "assistant"


def _get_hinted_role(message: Json, layout: _MessageLayout, speaker: Any) -> str | None:
    """Return the role that another field gives, if `speaker` is absent or only a name or an address."""
    if type(speaker) is dict or (type(speaker) is str and get_role_kind(speaker)):
        return None
    for key in layout.role_hints:
        if type(hint := message[key]) is str and get_role_kind(hint) in ("user", "assistant"):
            return hint
    direction = str(get_first_present(message, layout.directions)).lower()
    if direction in ("inbound", "incoming"):
        return "user"
    return "assistant" if direction.startswith(("outbound", "outgoing")) else None


def _get_role(message: Json, layout: _MessageLayout) -> str | None:
    speaker = get_first_present(message, layout.speakers)
    if layout.is_speaker_final and type(speaker) is str:
        return speaker
    has_flag = (layout.user_flags or layout.assistant_flags) and not layout.has_role
    if has_flag and (role := _get_flagged_role(message, layout)):
        return role
    if speaker is None and layout.events and (role := _get_event_role(message, layout)):
        return role
    if (layout.role_hints or layout.directions) and (role := _get_hinted_role(message, layout, speaker)):
        return role
    if type(speaker) is dict:
        if type(speaker.get("role")) is int:  # Copilot Studio's transcripts
            return "user" if speaker["role"] == 1 else "assistant"
        if speaker.get("type") in ("contact", "lead"):  # a help desk's customer
            return "user"
        speaker = get_first_present(speaker, ("role", "type", "name", "label", "Label"))
    speaker, type_name = coerce_identifier(speaker), coerce_identifier(get_first_present(message, layout.types)) or ""
    type_kind = get_role_kind(type_name) if type_name not in _PART_TYPES else None
    if speaker is None:
        # Calls and results in snake case are parts, which `parts.py` reads.
        return type_name if type_kind and (type_kind not in ("call", "result") or "_" not in type_name) else None
    if layout.has_role and get_role_kind(speaker) in ("user", "system"):
        # Providers send a tool's result under the role `user`. Any other type does not override the role.
        is_tool_message = "tool" in type_name.lower() or "function" in type_name.lower() or "tool_call_id" in message
        return type_name if is_tool_message and type_kind in ("call", "result") else speaker
    if type_kind in ("call", "result", "reasoning") or (
        type_kind and not layout.has_role and not get_role_kind(speaker)
    ):
        return type_name
    # Documents have a `source` and an `author` too.
    is_speaker = layout.speakers[0].lower() not in ("source", "author") or get_role_kind(speaker)
    return speaker if is_speaker or type_name.endswith(("Message", "Event")) else None


def is_named_turn(item: Any) -> bool:
    """Whether an entry in a list of turns has a speaker's name in place of a role."""
    return type(item) is dict and bool(
        (layout := _get_layout(tuple(item))).has_body and (layout.names or layout.speakers)
    )


def is_response_item(item: Any) -> bool:
    """Return whether `item` is a top-level call, result or reasoning item, as in OpenAI's Responses API."""
    if type(item) is not dict or type(kind := item.get("type")) is not str:
        return False
    return (kind == "reasoning" or kind.endswith(_ITEM_TYPE_SUFFIXES)) and get_part_reader(item) is not None


def add_plain_message(role: Any, content: Any, message_parts: list[MessagePart]) -> bool:
    """Append a message with a standard `role` and non-JSON text, the most common case. Return False for any other."""
    if type(role) is not str or type(content) is not str or content[:1] in "[{" or role not in _CHAT_ROLES:
        return False
    add_text(content, _CHAT_ROLES[role], None, message_parts)
    return True


def add_item(item: Any, kind: PartKind, message_parts: list[MessagePart]) -> None:
    """Append one entry of a message list, with `kind` as the default role.

    An entry that is not a message becomes a record.
    """
    if type(item) is not dict:
        message = extract_message(item) or _parse_named_pair(item)
    elif len(item) == 2 and add_plain_message(item.get("role"), item.get("content"), message_parts):
        return None
    elif (message := extract_message(item)) is None and not is_response_item(item) and not is_content_parts([item]):
        item = unflatten_item(item)
        if "type" in item or not _get_layout(tuple(item)).has_body:
            if item.keys() - {"role", "finish_reason", "index"}:
                message_parts.append(build_record_part(item, coerce_identifier(item.get("type"))))
            return None
        speaker = get_first_present(item, _get_layout(tuple(item)).speakers)
        message = {"name": speaker} | item | {"role": "assistant" if speaker and kind == "user" else kind}
    if message is None:
        return add_content([item], "assistant" if is_response_item(item) else kind, None, message_parts)
    return add_message(message, message_parts)


def _parse_named_pair(item: Any) -> Json | None:
    """Return the message for a `[speaker, text]` pair whose speaker is not a known role."""
    is_pair = type(item) is list and len(item) == 2 and type(item[0]) is str and 0 < len(item[0]) < 40
    return {"role": item[0], "content": item[1]} if is_pair and item[0][-1].isalnum() else None


def add_message(message: Json, message_parts: list[MessagePart]) -> None:
    layout = _get_layout(tuple(message))
    role = _get_role(message, layout) or "assistant"
    kind = get_role_kind(role)
    content = None
    for key in layout.contents:
        if (content := message[key]) or content == 0:
            break
    if type(content) is dict:
        content = _unwrap_content(content)
    start = len(message_parts)
    name = _get_speaker_name(message, layout) if layout.has_extra_fields else None
    if kind == "result":
        _add_result(message, content, name, message_parts)
    elif kind == "call" and (
        calls := parse_tool_calls(content) or parse_tool_calls(extract_reasoning(content)) or parse_tool_calls(message)
    ):
        message_parts += calls
    elif kind == "retrieval":
        message_parts.append(MessagePart("retrieval", name=name, passages=parse_passages(content)))
    else:
        message_kind: PartKind = "assistant" if kind is None or kind == "call" else kind
        _add_chat_message(message, layout, content, message_kind, name or (None if kind else role), message_parts)
    if layout.times or layout.models:
        started_at, model = (
            parse_timestamp(get_first_present(message, layout.times)),
            coerce_identifier(get_first_present(message, layout.models)),
        )
        for message_part in message_parts[start:]:
            message_part.started_at, message_part.model = started_at, model
    for key in layout.replies:
        if type(replies := message[key]) is list:
            # Sibling `children` are regenerated versions of one turn, and the last one is current.
            for reply in replies[-1:] if key.lower() == "children" else replies:
                if (nested_message := extract_message(reply)) is not None:
                    add_message(nested_message, message_parts)


def _get_speaker_name(message: Json, layout: _MessageLayout) -> str | None:
    if layout.names and (name := coerce_identifier(get_first_present(message, layout.names))):
        return name
    if layout.has_role or not layout.speakers:
        return None
    speaker = get_first_present(message, layout.speakers)
    name = coerce_identifier(get_nested(speaker, "name") or speaker)
    return name if name and not get_role_kind(name) else None


def _unwrap_content(content: Json) -> Any:
    """Remove an additional wrapper around `content`, as in Strands' logs and ChatGPT's export."""
    if content.keys() <= _CONTENT_WRAPPER:
        return get_first_present(content, ("parts", "content", "message")) or content
    return content


def _add_chat_message(
    message: Json,
    layout: _MessageLayout,
    content: Any,
    kind: PartKind,
    name: str | None,
    message_parts: list[MessagePart],
) -> None:
    extra = message.get("additional_kwargs")
    extra = extra if type(extra) is dict else None
    if (layout.reasoning_keys or extra) and (
        reasoning := extract_reasoning(
            get_first_present(message, layout.reasoning_keys) or get_nested(extra, "reasoning_content")
        )
    ):
        message_parts.append(MessagePart("reasoning", reasoning, name))
    if layout.contexts and (passages := parse_passages(get_first_present(message, layout.contexts))):
        message_parts.append(MessagePart("retrieval", passages=passages))
    start = len(message_parts)
    if "author" in message and kind == "assistant" and message.get("recipient") not in (None, "all"):
        message_parts += parse_tool_calls(
            {"name": message["recipient"], "arguments": get_nested(content, "text") or content}
        )
    elif content is not None:
        is_thought = message.get("channel") == "analysis" or message.get("isThought") is True
        add_content(content, "reasoning" if is_thought else kind, name, message_parts)
    if not content and (extra or "audio" in message):
        add_text(get_transcript(message) or get_transcript(extra or {}), kind, name, message_parts)
    calls = None
    for key in layout.calls:
        calls = calls or parse_embedded_json(message[key])
    if extra:
        calls = calls or message.get("invalid_tool_calls") or get_first_present(extra, ("tool_calls", "function_call"))
    if "function_call_name" in message:
        calls = {"name": message["function_call_name"], "arguments": message.get("function_call_arguments_json")}
    if calls:
        end = len(message_parts)
        _add_calls(calls if type(calls) is list else [calls], start, message_parts)
        if "usedTools" in message:  # Flowise lists the tools that ran before the answer
            message_parts[start:] = message_parts[end:] + message_parts[start:end]
    if layout.results and (results := get_first_present(message, layout.results)):
        results = get_nested(results, "results") or results
        for result in results if type(results) is list else (results,):
            container = result if type(result) is dict else {"content": result}
            _add_result(
                container,
                get_first_present(container, ("content", "result", "output", "outputs", "result_value")) or result,
                None,
                message_parts,
            )
    if error := extract_error_text(message.get("error")):
        message_parts.append(MessagePart("record", name="error", error=error))


def _add_calls(calls: list[Any], start: int, message_parts: list[MessagePart]) -> None:
    """Append `calls`, skipping those that the message content already contains, as some libraries store both."""
    in_content = (
        {message_part.name for message_part in message_parts[start:] if message_part.kind == "call"}
        if len(message_parts) > start
        else ()
    )
    for call in calls:
        end = len(message_parts)
        add_call(call, message_parts)
        if len(message_parts) > end and message_parts[end].name in in_content:
            del message_parts[end:]


def _add_result(message: Json, content: Any, name: str | None, message_parts: list[MessagePart]) -> None:
    value = content
    if type(content) is str:
        if content[:1] == "<" and add_tagged_results(content, message_parts):
            return
        may_be_parts = content.startswith('[{"') and ("ool" in content[:40] or "function" in content[:80])
        value = parse_embedded_json(content) if may_be_parts else content
    if (
        type(value) is dict
        and value.get("type") == "function"
        and get_nested(value, "function", "parameters") is not None
    ):
        return  # Langfuse lists tool definitions as messages
    if type(value) is list and value and all(type(part) is dict for part in value):
        content_parts: list[MessagePart] = []
        add_content(value, "user", None, content_parts)
        if any(message_part.kind in ("call", "result") for message_part in content_parts) and not message.get(
            "tool_call_id"
        ):
            message_parts += content_parts
            return
        if results := [message_part for message_part in content_parts if message_part.kind == "result"]:
            message_parts += results
            return
        are_results = all("call_id" in part or {"name", "content"} <= part.keys() for part in value)
        if are_results and message.keys().isdisjoint(("role", "toolCallId")):
            message_parts += (
                build_result_part(part.get("content"), part, get_tool_name(part), get_call_id(part)) for part in value
            )
            return
    call_id = get_call_id(message)
    if call_id is None and type(call_ids := message.get("tool_call_ids")) is list and call_ids:
        call_id = coerce_identifier(call_ids[0])
    if content is None:
        content = get_first_present(message, ("result", "output"))
    name = coerce_identifier(get_first_present(message, ("toolName", "tool_name"))) or (
        name if "source" not in message else None
    )
    message_parts.append(
        build_result_part(content, message, name or (get_tool_name(message) if len(message) > 2 else None), call_id)
    )
