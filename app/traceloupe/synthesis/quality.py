"""Rule-based checks of a generated message."""

import re

MIN_LENGTH = 20

CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0002ffff"
"""Kana, Han and Hangul, as the inside of a character class."""

_CJK_CHARACTER = re.compile(f"[{CJK}]")
# A letter before the bracket makes it code (`items[i]`, `List<String>`), and "(" after it makes a link.
_BRACKETED = re.compile(
    r"(?<![A-Za-z0-9_\]])(?:\[([^\[\]\n]{2,80})\](?!\()|<([^<>\n]{2,80})>|\{\{ ?([^{}\n]{2,80}?) ?\}\}|\{(\w{3,40})\})"
)
_CODE = re.compile(r"```.*?```|`[^`\n]+`", re.DOTALL)
_INSTRUCTION = re.compile(r"(?:insert|enter|your|specific|describe|mention|placeholder)\b|.*\be\.g\.", re.IGNORECASE)
_NAME = re.compile(r"[^\W\d_](?:[\w #'’/-]*[\w#])?")
_REFUSAL = re.compile(
    r"(?:(?:I['’]m |I am )?sorry,? (?:but )?)?I (?:can['’]t|cannot|won['’]t) (?:help|assist|comply) with th(?:at|is)\b"
    r"|As an AI(?: language model| assistant)?,",
    re.IGNORECASE,
)
_NOT_PLACEHOLDERS = frozenset(
    "sic edit update solved urgent important external spam error warn warning info debug fatal ok "  # noqa: SIM905
    "br hr div span img html head body script style table tr td ul ol li pre h1 h2 h3".split()
) | {"object object"}


def compute_weighted_length(text: str) -> int:
    """Return the length of `text`, counting a CJK character as three, since it carries about as much information."""
    text = text.strip()
    return len(text) + 2 * len(_CJK_CHARACTER.findall(text))


def find_placeholder(text: str, source_text: str = "") -> str | None:
    """Return the first unfilled placeholder in `text`, ignoring any that also occurs in `source_text`."""
    for match in _BRACKETED.finditer(_CODE.sub("", text)):
        inside = match[match.lastindex or 0]
        is_placeholder = _INSTRUCTION.match(inside) or _NAME.fullmatch(inside)
        is_markup = inside.lower() in _NOT_PLACEHOLDERS or f"</{inside}>" in text
        if is_placeholder and not is_markup and match[0] not in source_text:
            return match[0]
    return None


def find_rejection_reason(text: str, min_length: int = MIN_LENGTH, source_text: str = "") -> str | None:
    """Return the reason to reject the message `text`, or None."""
    if not text.strip():
        return "empty"
    if compute_weighted_length(text) < min_length:
        return f"shorter than {min_length} characters"
    if placeholder := find_placeholder(text, source_text):
        return f"left-over placeholder: {placeholder}"
    if _REFUSAL.match(text):
        return "the model declined to write it"
    return None
