"""Classify the values that no step holds: technical fields, annotations for the metadata, and unmapped text.

Rules name the last key of a path, so that an unknown field inside a technical object is still unmapped text.
"""

import re
from functools import lru_cache
from typing import Literal

type KeyKind = Literal["content", "technical", "other"]
type PathKind = Literal["technical", "annotation", "other"]

_CONTENT_WORDS = """answer answers reply replies response text content message msg output result question query prompt
    input completion comment note notes feedback reference expected gold truth transcript utterance body said
    firstname lastname fullname"""
_TECHNICAL_WORDS = """id ids type kind role source level name code status state reason mode model provider version
    system format language runtime implementation platform library class method event op action tier environment key
    namespace title author sender speaker from to recipient agent path file filename dir cwd url uri timezone locale
    severitytext enum required tags label labels operation service host arch os choice unit category scope object
    tools"""
_KEY_KINDS: dict[str, KeyKind] = dict.fromkeys(_CONTENT_WORDS.split(), "content")
_KEY_KINDS |= dict.fromkeys(_TECHNICAL_WORDS.split(), "technical")
_KEY_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_KEYWORDS = ("None", "True", "False")
_MAX_LABEL_WORDS = 3
_MAX_UNSPACED_LABEL_LENGTH = 8
_OPAQUE_VALUE = re.compile(
    r"(?:[A-Z][a-z]{2}, \d\d \w{3} \d{4}|\d{4}-\d\d-\d\d)[ T]\d\d:\d\d[\d:.,+\- ]*(?:Z|UTC|GMT)?"
    r"|<[\w.<> ]{1,200} at 0x[0-9a-f]+>|<class '[\w.]+'>|data:[\w/+.;=-]+,\S*|\w+://\S+"
    r"|(?=[a-zA-Z_-]*+\d)[\w+/=-]{16,}+|null|None|undefined|<omitted>|\[tool-\w+: [\w.-]+\]|__REDACTED__",
    re.ASCII,
)

_TECHNICAL_PATHS = (
    # Tool definitions and JSON Schema, which `request_settings` reads on demand.
    r"(?:tool|function|definition|schema|properties|parameters|response_?format|agent\.|entity\.).*description$",
    r"(?:tools|functions|definitions|schema|properties)\b.*\.(?:title|type|default|enum|examples?|pattern|const)$",
    # Diagnostics, transport and the process.
    r"(?:stack_?trace|traceback(?:_ansi)?|\.stack|user.?agent(?:\.original)?|cookie|api.client|authorization)$",
    r"headers\.(?:x-[\w-]+|date|content-[\w-]+|accept[\w-]*|cache-control|vary|alt-svc|strict-transport-security)$",
    r"\b(?:process\.(?:command\w*|runtime\.\w+|executable\.\w+)|os\.(?:description|version)|host\.cpu[\w.]+)$",
    r"(?:token|usage|cost|settings)\w*\.(?:prompt|completion|input|output)$",
    r"\b(?:db\.(?:statement|query\.text)|_comment|_deprecation\.(?:message|replacement)|logfire\.msg)$",
    r"(?:encrypted_?content|thought_?signature)$",
    # OpenCode's rendering of an edit, whose arguments are a step.
    r"\bparts?\.state\.metadata\.(?:diff|filediff\.patch)$",
    # Prompt templates, whose rendered form is a step, and the inputs of embeddings.
    r"(?:template|command_docs|parse_function\.error_message)$",
    r"\b(?:ai\.values?|embedding\.text)$",
)
_TECHNICAL_PATHS_BY_FORMAT = {
    "Claude Code": (
        # The structured copy of a tool's result, and the commands of hooks.
        r"^tooluseresult\b.*\b(?:stdout|stderr|content|text|lines|originalfile|(?:old|new)string|activeform)$",
        r"^(?:hookinfos\.command|data\.command)$",
    ),
    "Inspect": (
        r"^events\..*\b(?:cmd|input|output|result|message|content|text|value|answer|explanation|description|web_at)$",
        r"^(?:attachments\.[0-9a-f]{32}|store\.\w+:[\w:]+)$",
        r"^reductions\.samples\.(?:answer|explanation)$",
    ),
    "Logfire": (r"^message$",),  # the column for `logfire.msg`
    "promptfoo": (r"^(?:results\.prompts\.(?:raw|label)|config\.(?:prompts|.*assert\.value))$",),
}
_ANNOTATION_PATH = re.compile(
    r"^(?:doc|scores|gradingresult|info\.(?:task|reward_info))\.|^(?:summary|payload\.base_instructions\.text)$"
    r"|^(?:transcript\.original_message|trajectory\.(?:action|thought|response)|history\.action|config\.description)$"
)
"""What known formats record about a conversation: grades, expected actions, summaries and settings."""
_LIST_INDEX_OR_QUOTE = re.compile(r'\[\*\]|"')


@lru_cache(maxsize=8192)
def classify_key(key: str | None) -> KeyKind:
    """Classify `key` by its last word."""
    words = _KEY_WORD.findall(key or "") or [""]
    return _KEY_KINDS.get("".join(words[-2:]).lower()) or _KEY_KINDS.get(words[-1].lower(), "other")


def is_technical_value(text: str, key: str | None) -> bool:
    """Return whether `text` under `key` is an id, a time, an enum member or a short technical label."""
    kind = classify_key(key)
    if text.isascii() and " " not in text and "\n" not in text and kind != "content":
        return kind == "technical" or not (text.istitle() and text.rstrip(".!?").isalpha()) or text in _KEYWORDS
    if kind == "technical" and len(text.split(maxsplit=_MAX_LABEL_WORDS)) <= _MAX_LABEL_WORDS:
        return text.isascii() or len(text) <= _MAX_UNSPACED_LABEL_LENGTH
    return text.isspace() or _OPAQUE_VALUE.fullmatch(text) is not None


@lru_cache(maxsize=8192)
def classify_path(path: str, format: str) -> PathKind:
    """Classify `path`, a result of `format_path`, in a conversation of `format`."""
    dotted_path = _LIST_INDEX_OR_QUOTE.sub("", path).lower()[-300:]
    if _compile_technical_paths(format).search(dotted_path):
        return "technical"
    is_log_body = dotted_path == "body" and format.startswith(("OTLP", "Spans"))
    return "annotation" if is_log_body or _ANNOTATION_PATH.search(dotted_path) else "other"


@lru_cache(maxsize=64)
def _compile_technical_paths(format: str) -> re.Pattern[str]:
    return re.compile("|".join(_TECHNICAL_PATHS + _TECHNICAL_PATHS_BY_FORMAT.get(format, ())))
