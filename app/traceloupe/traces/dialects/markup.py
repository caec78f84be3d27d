"""Extract reasoning, tool calls and turns from markup in plain text."""

import re
from typing import Any

from traceloupe.traces.dialects.message_part import MessagePart, PartKind, build_call_part, get_tool_name, unescape_json
from traceloupe.traces.values import coerce_text, compact_json, get_first_present, parse_embedded_json

_ASSISTANT_MARKUP = re.compile(
    r"<(?P<tag>think|thinking|reasoning|tool_call|tool_use|function_call|function_calls|tool_response)>"
    r"|(?P<open><functioncall>|\[TOOL_CALLS\]|<\|python_tag\|>)"
    r"|<function=(?P<function>[\w.-]+)>"
    r"|^Action: *(?P<action>[\w .-]{1,80}?) *\n+Action Input:",
    re.MULTILINE,
)
_AFTER_OBSERVATION = re.compile(r"^(?:Thought|Action|Final Answer):", re.MULTILINE)
_RESULT_MARKUP = re.compile(r"<(tool_response|tool_result|function_results?)>")
_NAMED_CALL = re.compile(r"""\s*(?:<invoke name="|<function=|\{\s*["']name["']\s*:\s*["'])([\w.-]+)""")
_QUOTED_ARGUMENTS = re.compile(r"""["']arguments["']\s*+:\s*+'""")
_PARAMETER = re.compile(r'<parameter(?: name="|=)([\w.-]+)"?>([^<]*(?:<(?!/?parameter)[^<]*)*)</parameter>')
_KEYED_ARGUMENT = re.compile(r"<arg_key>([^<]*)</arg_key>\s*<arg_value>((?:[^<]|<(?!/?arg_))*+)</arg_value>")
_SPEAKER = re.compile(
    r"^[ \t]*(system|user|human|customer|caller|assistant|ai|bot|agent|tool|function response)"
    r"(?: ?\([\w .-]{1,60}\))? ?:[ \n]"
    r"|### (system|user|human|assistant|ai|bot|tool|instruction|response):"
    r"|<(?:\|im_start\||start_of_turn)>(\w+)\n|<\|start_header_id\|>(\w+)<\|end_header_id\|>"
    r"|<\|(system|user|assistant)\|>|(\[/?INST\]|<</?SYS>>)",
    re.IGNORECASE | re.MULTILINE,
)
_SPEAKER_NAME = re.compile(r"\((.+)\)")
_INLINE_SEPARATOR = re.compile(r" \|\|? (?=[A-Za-z ]{2,17}(?:\([\w .-]{1,60}\))? ?: )")
_PYTHON_CALL = re.compile(r"(?:\A\[|\), ?)([A-Za-z_][\w ./-]{0,80}+)\((?=\w{1,80}=|\))")
_ARGUMENT_KEYS = {"arguments", "parameters", "args"}
_BARE_CALL_KEYS = _ARGUMENT_KEYS | {"name", "id", "type"}
_END_OF_TURN = re.compile(r"<\|(?:endoftext|end|im_end|eot_id|eom_id|begin_of_text)\|>|<(?:/?s|bos|eos|end_of_turn)>")
_PREAMBLE = re.compile(r"Below is an instruction[^\n]*")
_MARKED_ROLES = {
    "[inst]": "user",
    "[/inst]": "assistant",
    "<<sys>>": "system",
    "<</sys>>": "user",
    "instruction": "user",
}
_CHANNEL = re.compile(r"<\|channel\|>(analysis|final)<\|message\|>")


def add_assistant_text(text: str, name: str | None, parts: list[MessagePart]) -> None:
    if text[0] in "[{" and (calls := parse_bare_calls(parse_embedded_json(text)) or _parse_python_calls(text.rstrip())):
        parts += calls
        return
    if text.startswith("<|channel|>") and len(channels := _CHANNEL.split(text)) == 1 + 2 * text.count("<|channel|>"):
        for channel, content in zip(channels[1::2], channels[2::2], strict=True):
            content = content.partition("<|end|>")[0].removesuffix("<|return|>")
            _add_nonblank("assistant" if channel == "final" else "reasoning", content, name, parts)
        return
    reasoning, closed, answer = text.partition("</think>")
    if closed and "<think>" not in reasoning and "`" not in reasoning[-1:] and reasoning.count("```") % 2 == 0:
        _add_nonblank("reasoning", reasoning.strip(), name, parts)  # the chat template opened the tag
        text = answer.strip()
    offset = 0
    # Inside a code block, the model is writing about the markup.
    while (match := _ASSISTANT_MARKUP.search(text, offset)) and text.count("```", offset, match.start()) % 2 == 0:
        tag = match["tag"] or ("function" if match["function"] else None)
        closing = f"</{tag}>" if tag else "\nObservation:"
        end = text.find(closing, match.end())
        if end < 0 and tag and text[offset : match.start()].strip():
            break
        end = len(text) if end < 0 else end
        markup_parts = _parse_markup(match, text[match.end() : end].strip().removeprefix("\\n").removesuffix("\\n"))
        if markup_parts is None:
            break
        _add_nonblank("assistant", text[offset : match.start()].strip(), name, parts)
        parts += markup_parts
        offset = end + len(closing)
        if match["action"] and offset < len(text):
            end = following.start() if (following := _AFTER_OBSERVATION.search(text, offset)) else len(text)
            parts.append(MessagePart("result", text[offset:end].strip()))
            offset = end
    _add_nonblank("assistant", text[offset:].strip() if offset else text, name, parts)


def _parse_markup(match: re.Match[str], body: str) -> list[MessagePart] | None:
    if match["tag"] in ("think", "thinking", "reasoning"):
        return [MessagePart("reasoning", body)] if body else []
    if match["tag"] == "tool_response":
        return [_parse_result(body)]
    if name := match["function"] or match["action"]:
        return [MessagePart("call", _parse_arguments(body), name)]
    if keyed := _KEYED_ARGUMENT.findall(body):
        return [MessagePart("call", compact_json(dict(keyed)), body.partition("<")[0].strip())]
    return parse_tool_calls(body) or None


def parse_tool_calls(body: Any) -> list[MessagePart]:
    """Parse the tool calls in `body`, which is JSON, malformed JSON or XML."""
    value = parse_embedded_json(body.removeprefix("Calling tools:\n") if type(body) is str else body)
    if type(value) is not str:
        calls = value if type(value) is list else [value]
        return [part for call in calls if type(call) is dict and (part := build_call_part(call)).name]
    parts = []
    for call in value.split("</invoke>"):
        if name_match := _NAMED_CALL.match(call):
            quoted = _QUOTED_ARGUMENTS.search(call)
            parts.append(
                MessagePart(
                    "call", _parse_arguments(call[quoted.end() : call.rfind("'")] if quoted else call), name_match[1]
                )
            )
    return parts


def parse_bare_calls(value: Any) -> list[MessagePart]:
    """Return the calls if `value` is only `{"name": …, "arguments": …}`, or a list of those."""
    calls = value if type(value) is list else [value]
    if not all(type(call) is dict for call in calls):
        return []
    normalized = [{key.removeprefix("tool."): item for key, item in call.items()} for call in calls]
    is_bare = all(len(call.keys() & _ARGUMENT_KEYS) == 1 and call.keys() <= _BARE_CALL_KEYS for call in normalized)
    return parse_tool_calls(normalized) if is_bare else []


def _parse_python_calls(text: str) -> list[MessagePart]:
    """Parse a reply such as `[weather(city="Oslo"), time()]`."""
    calls = list(_PYTHON_CALL.finditer(text)) if text.endswith(")]") else []
    if not calls or calls[0].start():
        return []
    ends = [*(call.start() for call in calls[1:]), len(text) - 2]
    return [MessagePart("call", text[call.end() : end], call[1]) for call, end in zip(calls, ends, strict=True)]


def _parse_arguments(body: str) -> str:
    return compact_json({name: value.strip() for name, value in _PARAMETER.findall(body)} or body)


def add_tagged_results(text: str, parts: list[MessagePart]) -> bool:
    """Append the tagged tool results in `text` to `parts`. Return False if `text` is not such a message."""
    if text.startswith("Observation:") and parts and parts[-1].kind == "call":
        parts.append(MessagePart("result", text.removeprefix("Observation:").strip()))
        return True
    if not (match := _RESULT_MARKUP.match(text)):
        return False
    *bodies, rest = text.split(f"</{match[1]}>")
    parts += (_parse_result(body.strip().removeprefix(match[0]).strip()) for body in bodies)
    _add_nonblank("user", rest.strip(), None, parts)
    return True


def _parse_result(body: str) -> MessagePart:
    value = parse_embedded_json(body)
    if (
        type(value) is dict
        and "name" in value
        and (content := get_first_present(value, ("content", "result"))) is not None
    ):
        return MessagePart("result", coerce_text(content), get_tool_name(value))
    return MessagePart("result", unescape_json(body))


def _add_nonblank(kind: PartKind, text: str, name: str | None, parts: list[MessagePart]) -> None:
    if text and not text.isspace():
        parts.append(MessagePart(kind, text, name))


def _replace_inline_separator(separator: re.Match[str]) -> str:
    return "\n" if _SPEAKER.match(separator.string[separator.end() : separator.end() + 100]) else separator[0]


def parse_transcript(text: str) -> list[dict[str, Any]]:
    """Return the messages of a transcript ("Human: … Assistant: …") or a chat template, or [] for other text."""
    if text.startswith("Below is"):
        text = _PREAMBLE.sub(r"### System: \g<0>", text, count=1)
    if not (first_speaker := _SPEAKER.match(_END_OF_TURN.sub("", text[:200]).lstrip())):
        return []
    text = _END_OF_TURN.sub("", text)
    if " |" in text and not _SPEAKER.search(text, first_speaker.end()):
        text = _INLINE_SEPARATOR.sub(_replace_inline_separator, text)
    # A transcript uses one style of speaker marker. A marker in another style is message content.
    speakers = [speaker for speaker in _SPEAKER.finditer(text) if speaker.lastindex == first_speaker.lastindex]
    ends = [*(speaker.start() for speaker in speakers[1:]), len(text)]
    turns = []
    for speaker, end in zip(speakers, ends, strict=False):
        role = speaker[speaker.lastindex or 0]
        turn: dict[str, Any] = {
            "role": _MARKED_ROLES.get(role.lower(), role),
            "content": text[speaker.end() : end].strip(),
        }
        if name := _SPEAKER_NAME.search(speaker[0]):
            turn["name"] = name[1]
        content, opening, calls = turn["content"].partition("[{'name': ")
        if turn["role"] == "AI" and opening and type(tool_calls := parse_embedded_json(opening + calls)) is list:
            turn |= {"content": content, "tool_calls": tool_calls}  # LangChain's text for a chat prompt
        turns.append(turn)
    return turns
