"""Parse an input or output payload: a message list, a provider's request or response, or application data."""

from functools import lru_cache
from typing import Any

from traceloupe.traces.dialects.markup import parse_bare_calls
from traceloupe.traces.dialects.message_part import MessagePart, PartKind, build_record_part
from traceloupe.traces.dialects.messages import add_item, add_message, extract_message, is_response_item
from traceloupe.traces.dialects.parts import add_call, add_content, add_text, extract_reasoning, is_content_parts
from traceloupe.traces.dialects.passages import is_file_list, parse_passages
from traceloupe.traces.dialects.streams import EVENT_STREAM_PREFIXES, is_chunk, join_chunks, parse_event_stream
from traceloupe.traces.fields import KeyIndex
from traceloupe.traces.values import (
    EMPTY_VALUES,
    Json,
    coerce_text,
    get_first_present,
    get_nested,
    normalize_key,
    parse_embedded_json,
    parse_embedded_object,
    parse_embedded_structure,
)

QUESTION_KEYS = """question query userinput userquery userquestion usermessage userprompt usercontent instruction input
    inputs prompt request inputtext prompttext modelinput llminput requestbody user human customermessage customer
    problem task querystr inputvalue newmessage vars originalinput
    pregunta pergunta frage domanda вопрос 问题 質問 질문"""
ANSWER_KEYS = """response output outputs actualoutput modeloutput modelresponse llmoutput llmresponse generatedanswer
    generatedresponse modelanswer aianswer airesponse botresponse agentresponse assistantresponse assistantmessage
    prediction predictedanswer completion generation generatedtext outputtext responsetext responsebody finalanswer
    finaloutput finalresponse answer reply assistant bot ai result outputvalue chosen solution
    filteredresps sampled respuesta resposta réponse antwort risposta ответ 回答 答案 답변"""
CONTEXT_KEYS = """retrievedcontexts retrievalcontext retrievedcontext contexts context retrieveddocuments retrieveddocs
    retrievedchunks sourcedocuments sourcenodes documents passages sources retrieverresources"""
"""Column and field names, in order of preference."""

_TEXT_KEYS = "text content message raw value"
_METADATA_KEYS = {"tags", "metadata", "kwargs", "config", "label", "display", "tokenusage", "usage", "cached", "cost"}
_METADATA_KEYS |= {
    "latencyms",
    "finishreason",
    "raw",
    "guardrails",
    "model",
    "id",
    "type",
    "role",
    "stream",
    "logprobs",
}
_METADATA_KEYS |= {"additionalkwargs", "responsemetadata", "delta", "class", "contenttype", "self"}
_EXPECTED_PREFIXES = ("expected", "reference", "gold", "groundtruth", "idealanswer", "correctanswer")
"""The prefixes of fields that hold the expected answer, which a judge must not see."""
_STRUCTURE_PREFIXES = ("[", "{", *EVENT_STREAM_PREFIXES)
_MAX_DEPTH = 6


class _PayloadLayout(KeyIndex):
    def __init__(self, keys: tuple[str, ...]) -> None:
        super().__init__(keys)
        find_keys = self.find_keys
        self.systems = find_keys("system systeminstruction systeminstructions systemprompt preamble instructions")
        self.configs = find_keys("config")
        self.histories = find_keys("chathistory history messagehistory")
        self.request_keys = find_keys("messages contents input prompt inputmessages newmessage message parts")
        self.prompt_keys = self.request_keys + find_keys("question query")
        self.is_call = bool(find_keys("model modelid messages contents"))
        self.choices = find_keys("choices candidates generations completions")
        self.response_keys = find_keys(
            "output message messages content response replies newitems steps chatmessage parts"
        )
        self.calls = find_keys("toolcalls")
        self.texts = find_keys(_TEXT_KEYS)
        self.wrappers = find_keys(
            "kwargs args body request inputs outputs result data update value raw state payload params inputbodyjson"
            " outputbodyjson llmrequest llmresponse"
        )
        self.questions = find_keys(f"{QUESTION_KEYS} {_TEXT_KEYS} kwargs args")
        if find_keys("expectedoutput"):  # a CrewAI task
            self.questions = find_keys("description") + self.questions
        self.answers = find_keys(f"{ANSWER_KEYS} {_TEXT_KEYS} object kwargs returnvalues")
        self.final_answers = find_keys("output answer response finalanswer finaloutput finalresponse reply")
        self.contexts = find_keys(CONTEXT_KEYS)
        self.is_list = bool(self.choices or find_keys("messages"))
        self.is_reply = bool(find_keys("raw additionalkwargs usage finishreason stopreason model"))


_get_layout = lru_cache(maxsize=1024)(_PayloadLayout)


def add_messages(value: Any, kind: PartKind, parts: list[MessagePart], depth: int = 0) -> bool:
    """Append the messages in `value`, and return whether it has any. `kind` is the default role."""
    if type(value) is str:
        value = _parse_truncated_messages(value)
    if depth > _MAX_DEPTH:
        return False
    if type(value) is list:
        return _add_list(value, kind, parts, depth)
    if type(value) is not dict:
        return False
    layout = _get_layout(tuple(value))
    if not layout.is_list and (message := extract_message(value)) is not None:
        add_message(message, parts)
        return True
    if is_response_item(value):
        add_item(value, kind, parts)
        return True
    if (_add_response if kind == "assistant" else _add_request)(value, layout, kind, parts, depth + 1):
        return True
    return any(add_messages(value[key], kind, parts, depth + 1) for key in layout.wrappers)


def _parse_truncated_messages(value: Any) -> Any:
    """As `parse_embedded_object`, and also parse an event stream, or messages that a tracer truncated."""
    if value.startswith(EVENT_STREAM_PREFIXES) and any(map(is_chunk, events := parse_event_stream(value))):
        return events
    value = parse_embedded_object(value)
    if type(value) is not str or not value.startswith(('[{"', '{"')) or '"role"' not in value:
        return value
    from pydantic_core import from_json

    try:
        return from_json(value, allow_partial="trailing-strings", allow_inf_nan=False)
    except ValueError:
        return value


def is_message_list(items: list[Any]) -> bool:
    return any(extract_message(item) is not None or is_response_item(item) or is_chunk(item) for item in items[:20])


def _add_list(items: list[Any], kind: PartKind, parts: list[MessagePart], depth: int) -> bool:
    items = join_chunks(items)
    if is_message_list(items) or (items and all(map(_is_without_role, items))):
        for item in items:
            add_item(item, kind, parts)
    elif is_content_parts(items):
        add_content(items, kind, None, parts)
    else:  # LangChain's batches, positional arguments, and an agent's steps
        results = [add_messages(item, kind, parts, depth + 1) for item in items if type(item) in (list, dict)]
        return any(results)
    return True


def _is_without_role(item: Any) -> bool:
    body = {"content", "tool_calls", "parts"}
    return type(item) is dict and bool(item.keys() & body) and item.keys() <= body | {"finish_reason", "role", "index"}


def _add_request(request: Json, layout: _PayloadLayout, kind: PartKind, parts: list[MessagePart], depth: int) -> bool:
    request_parts: list[MessagePart] = []
    add_messages(get_first_present(request, layout.histories), kind, request_parts, depth)
    system = get_first_present(request, layout.systems)
    if type(config := get_first_present(request, layout.configs)) is dict:
        system = system or get_first_present(config, _get_layout(tuple(config)).systems)
    if not any(add_messages(request[key], kind, request_parts, depth) for key in layout.request_keys):
        if not (system or request_parts or layout.is_call) or not (
            texts := _coerce_strings(get_first_present(request, layout.prompt_keys))
        ):
            return False
        request_parts += (MessagePart(kind, text) for text in texts)
    if system and not (request_parts and request_parts[0].kind == "system"):
        add_system_prompt(system, parts)
    parts += request_parts
    return True


def _coerce_strings(value: Any) -> list[str]:
    values = value if type(value) is list else [value]
    return values if all(type(item) is str for item in values) else []


def add_system_prompt(value: Any, parts: list[MessagePart]) -> None:
    """Append a system prompt, which is text, parts or messages (Gemini's have the role `user`)."""
    system_parts: list[MessagePart] = []
    if not add_messages(value, "system", system_parts):
        add_content(_coerce_strings(parse_embedded_json(value)) or value, "system", None, system_parts)
    for part in system_parts:
        part.kind = "system" if part.kind == "user" else part.kind
    parts += system_parts


def _add_response(response: Json, layout: _PayloadLayout, kind: PartKind, parts: list[MessagePart], depth: int) -> bool:
    choices = get_first_present(response, layout.choices)
    if type(choices) is list:
        start = len(parts)
        for choice in _flatten_choices(choices):
            _add_choice(choice, parts)
        if len(parts) > start:
            return True
    if any(add_messages(response[key], kind, parts, depth) for key in layout.response_keys):
        _add_final_answer(response, layout, parts)
        return True
    if type(calls := parse_embedded_json(get_first_present(response, layout.calls))) is not list:
        # A choice with an empty message is an empty reply, not application data.
        return type(choices) is list and any(
            type(get_nested(choice, "message")) is dict for choice in _flatten_choices(choices)
        )
    text = get_first_present(response, layout.texts)
    if not calls and text is None and get_first_present(response, layout.answers) is not None:
        return False
    add_text(extract_reasoning(response.get("reasoning")), "reasoning", None, parts)
    call_parts: list[MessagePart] = []
    for call in calls:
        add_call(call, call_parts)
    # Text beside calls that have their results was written after them.
    is_after_calls = any(part.kind == "result" for part in call_parts)
    parts += call_parts if is_after_calls else ()
    add_content(text, kind, None, parts)
    parts += () if is_after_calls else call_parts
    if text is None:
        _add_final_answer(response, layout, parts)
    return True


def _add_final_answer(response: Json, layout: _PayloadLayout, parts: list[MessagePart]) -> None:
    """Append the answer field of `response`, unless `parts` ends with an answer."""
    if parts and parts[-1].kind != "assistant":
        answer = parse_embedded_structure(get_first_present(response, layout.final_answers))
        if type(answer) is str and not any(part.kind == "assistant" and part.text == answer for part in parts):
            add_text(answer, "assistant", None, parts)


def _flatten_choices(choices: list[Any]) -> list[Any]:
    return [candidate for choice in choices for candidate in (choice if type(choice) is list else (choice,))]


def _add_choice(choice: Any, parts: list[MessagePart]) -> None:
    if type(choice) is not dict:
        return
    inner = get_first_present(choice, ("message", "delta", "content"))
    start = len(parts)
    if type(inner) is dict:
        add_message(extract_message(inner) or inner | {"role": "assistant"}, parts)
    if len(parts) == start:
        add_content(choice.get("text") or (None if type(inner) is dict else inner), "assistant", None, parts)


def read_payload(
    value: Any, kind: PartKind, *, include_other_fields: bool = False, is_encoded: bool = True
) -> list[MessagePart]:
    """Return the messages in `value`, else the text under a standard key, else all of `value` marked `is_fallback`.

    With `include_other_fields`, the fields beside that text become documents or a record. `is_encoded` means
    that the producer JSON-encodes text, so its enclosing quotes are removed.
    """
    parts: list[MessagePart] = []
    inner = parse_embedded_object(value) if is_encoded else parse_embedded_structure(value)
    if type(inner) is not dict and type(inner) is not list:
        if type(inner) is not str or not inner.startswith(_STRUCTURE_PREFIXES) or not add_messages(inner, kind, parts):
            add_text(text := coerce_text(inner), kind, None, parts)
            if parts and text.startswith(('{"', '[{"')) and not text.rstrip().endswith(("}", "]")):
                parts[0].is_fallback = True  # a truncated preview
    elif not add_messages(inner, kind, parts):
        parts += (kind == "assistant" and parse_bare_calls(inner)) or _read_fields(inner, kind, include_other_fields)
    return parts


def _read_fields(payload: Any, kind: PartKind, include_other_fields: bool) -> list[MessagePart]:
    value = payload
    other_fields: Json = {}
    parts: list[MessagePart] = []
    for _ in range(_MAX_DEPTH):
        if type(value) is list and len(value) == 1:
            value = value[0]
        elif kind == "assistant" and _is_result_with_metadata(value):
            value, other_fields = value[0], other_fields | value[1]
        elif type(value) is dict and (key := _find_main_key(value, kind)) is not None:
            other_fields |= {other: item for other, item in value.items() if other != key and item not in EMPTY_VALUES}
            value = parse_embedded_structure(value[key])
            if add_messages(value, kind, parts):
                return parts
        else:
            break
    other_fields = {key: item for key, item in other_fields.items() if _is_message_field(normalize_key(key))}
    if type(value) is not str:
        fallback = payload if other_fields or type(value) is not dict else value
        is_blank = all(item in EMPTY_VALUES for item in (fallback.values() if type(fallback) is dict else fallback))
        return [] if is_blank else [MessagePart(kind, coerce_text(fallback), is_fallback=True)]
    add_text(value, kind, None, parts)
    if include_other_fields and other_fields:
        context_keys = [key for key in _get_layout(tuple(other_fields)).contexts if not is_file_list(other_fields[key])]
        for key in context_keys[:1]:
            retrieval = MessagePart("retrieval", passages=parse_passages(other_fields.pop(key)))
            parts.insert(0 if kind == "assistant" else len(parts), retrieval)
        parts += (
            [build_record_part(other_fields, "other output" if kind == "assistant" else "other input")]
            if other_fields
            else []
        )
    return parts


def _is_message_field(name: str) -> bool:
    return name not in _METADATA_KEYS and not name.startswith(_EXPECTED_PREFIXES)


def _is_result_with_metadata(value: Any) -> bool:
    """Return whether `value` is a function's `(result, metadata)` tuple."""
    if type(value) is not list or len(value) != 2 or type(value[1]) is not dict:
        return False
    has_answer = type(value[0]) is str or (type(value[0]) is dict and _find_main_key(value[0], "assistant"))
    return bool(has_answer) and _get_layout(tuple(value[1])).is_reply and not _find_main_key(value[1], "assistant")


def _find_main_key(fields: Json, kind: PartKind) -> str | None:
    layout = _get_layout(tuple(fields))
    for key in layout.answers if kind == "assistant" else layout.questions:
        if fields[key] not in EMPTY_VALUES:
            return key
    # An input's only field is the input. An output's only field may be a label, so its name must be kept.
    present_keys = [key for key, item in fields.items() if item not in EMPTY_VALUES]
    return present_keys[0] if len(present_keys) == 1 and kind != "assistant" else None


def read_model_output(value: Any) -> list[MessagePart]:
    """As `read_payload`, but JSON that the model generated is its answer, so no field is selected from it."""
    parts: list[MessagePart] = []
    inner = parse_embedded_object(value)
    if add_messages(inner, "assistant", parts):
        return parts
    if type(inner) is dict:
        layout = _get_layout(tuple(inner))
        present_keys = [key for key, item in inner.items() if item not in EMPTY_VALUES]
        if layout.is_reply or (len(present_keys) == 1 and present_keys[0] in layout.texts + layout.answers):
            return read_payload(inner, "assistant")
        inner = inner if present_keys else None
    text = "\n".join(_coerce_strings(inner)) or (coerce_text(inner) if inner not in EMPTY_VALUES else "")
    add_text(
        value if type(value) is str and value[:1] != '"' and text and "\\u" not in value else text,
        "assistant",
        None,
        parts,
    )
    return parts
