"""Convert Python reprs, which `str()` and `default=str` leave in a trace, to JSON."""

import json
import re

# Any other name at the start may be a tool call that a model wrote as code.
_CLASSES = r"(?:(?:Human|AI|System|Tool|Chat)?Message(?:Chunk)?|Document|ChatCompletion\w{0,9}|ModelResponse|RunResult)"
_RESULT = (
    r"[A-Z]\w{1,60}(?:Response|Result|Output)\((?:(?:output|final_output|raw|messages|run_id)="
    r"|(?:content|message|response)=(?=.*, (?:messages|run_id|model|metrics|usage|raw)=))"
)
"""Matches the start of a framework's result object. `JsonResponse(content=…)` alone may be code that a model wrote."""
OBJECT = re.compile(rf"""{_CLASSES}\(\w+=|{_RESULT}|content=['"\[]|\(\{{'""")
ANY_OBJECT = re.compile(r"[A-Z]\w{2,80}\(\w{1,80}=")
# Python quotes a string that contains an apostrophe with double quotes, so a list may start like JSON.
LITERAL = re.compile(rf"""[\[({{\s]++(?:(?:"(?:[^"\\]++|\\.)*+",?\s++)*+'|{_CLASSES}\(\w+=)""")

_TOKEN = re.compile(
    r"""(?P<text>'(?:[^'\\]++|\\.)*+'?|"(?:[^"\\]++|\\.)*+"?)(?P<gap>\s++(?=['"]))?"""
    r"|<(?:[\w.]{1,80}: '(?P<member>[^'<>]{0,80})'|[^<>]{0,300})>"
    r"|(?P<comma>, )?(?P<space> )?\b(?P<field>\w{1,80})="
    r"|\b(?P<class>[\w.]{1,80})\((?=\w{1,80}=|\))"
    r"|(?:\b[\w.]{1,80})?\(|\)|True|False|None|nan"
)
_ESCAPE = re.compile(r"""\\(?:[\\'"bfnrtv]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U000[0-9a-fA-F]{5})""")
_JSON_KEYWORDS = {"True": "true", "False": "false", "None": "null", "nan": "null"}


def convert_to_json(literal: str) -> str:
    """Return `literal` as JSON, which is valid if `literal` is. `Name(a=1)` becomes `{"class": "Name", "a": 1}`."""
    closing_brackets: list[str] = []

    def convert_token(token: re.Match[str]) -> str:
        if token["text"]:
            return json.dumps(unescape_string(token["text"][1:-1])) + ("," if token["gap"] else "")
        if token["field"]:
            return f',"{token["field"]}":'
        if token[0][0] == "<":
            return json.dumps(token["member"] or token[0])
        if token[0][-1] == "(":
            closing_brackets.append("}" if token["class"] else "]")
            key = "type" if "Message" in token[0] else "class"  # a message's class determines its role
            return f'{{"{key}":"{token["class"]}"' if token["class"] else "["
        return _JSON_KEYWORDS.get(token[0]) or (closing_brackets.pop() if closing_brackets else ")")

    if literal.startswith("content="):
        literal = f"{_infer_message_class(literal)}({literal})"
    # NumPy prints arrays without commas, and pandas writes them into CSV cells that way.
    return _TOKEN.sub(convert_token, literal.replace("}\n {", "},{"))


def _infer_message_class(fields: str) -> str:
    """Infer the message class from `fields`, since LangChain prints a message without its class name."""
    if " tool_call_id=" in fields:
        return "ToolMessage"
    return "AIMessage" if " tool_calls=" in fields or " response_metadata={'" in fields else "HumanMessage"


def unescape_string(quoted: str) -> str:
    """Decode the escapes in `quoted`, the body of a Python or JavaScript string literal."""
    return _ESCAPE.sub(lambda escape: escape[0].encode().decode("unicode_escape"), quoted) if "\\" in quoted else quoted
