"""Parses hand-written JSON, which may have trailing commas, comments, single quotes and unquoted keys."""

import json
import re
from collections import Counter
from typing import Any, NoReturn

import pydantic_core

from traceloupe.errors import InputError
from traceloupe.parsing.nesting import is_shallow

# The JSON5 parser is thousands of times slower than the strict one, and longer texts are not hand-written.
MAX_JSON5_LENGTH = 1_000_000
_CURLY_KEY = re.compile(r"[{\[]\s*[“”„‘]")


def parse_json(text: str, source_name: str, first_line: int = 1, check_duplicate_keys: bool = True) -> Any:
    """Parse `text` as JSON or JSON5. `source_name` names the file or field in errors.

    `check_duplicate_keys` applies only to texts of up to `MAX_JSON5_LENGTH` characters.
    """
    if not text.strip():
        raise InputError(f"{source_name} is empty. It should hold JSON.")
    try:
        value = pydantic_core.from_json(text, allow_inf_nan=False)
        if check_duplicate_keys and len(text) <= MAX_JSON5_LENGTH:
            json.loads(text, object_pairs_hook=lambda pairs: _reject_duplicate_keys(pairs, source_name))
        return value
    except ValueError as error:
        if len(text) > MAX_JSON5_LENGTH or not is_shallow(text):
            raise InputError(f"{source_name} is not valid JSON: {error}. Correct it and try again.") from error
    import json5

    try:
        value = json5.loads(text, strict=False, allow_duplicate_keys=False, parse_constant=_reject_constant)
        # Reject text that cannot be serialized, such as a lone surrogate, now instead of on save.
        pydantic_core.to_json(value)
    except (ValueError, RecursionError) as error:
        reason = str(error)
        if line_match := re.match(r"<string>:(\d+) U", reason):
            reason = f"line {int(line_match[1]) + first_line - 1} has an u{reason[line_match.end() :]}"
        advice = 'Type its curly quotes as straight ones (")' if _CURLY_KEY.search(text) else "Correct it"
        raise InputError(f"{source_name} is not valid JSON: {reason}. {advice} and try again.") from error
    return value


def parse_field(text: str, source_name: str) -> Any:
    """Parse `text` as JSON if it starts with a bracket or brace; otherwise return it unchanged."""
    return parse_json(text, source_name) if text.lstrip().startswith(("{", "[")) else text


def parse_schema(text: str, source_name: str) -> dict[str, Any] | None:
    schema = parse_json(text, source_name) if text.strip() else None
    if not isinstance(schema, dict | None):
        raise InputError(f'{source_name} must be an object, such as {{"type": "string"}}. Correct it.')
    return schema


def parse_rows(text: str, source_name: str) -> Any:
    """Parse a JSON document, or JSON Lines into a list of values."""
    lines = [
        (number, line.rstrip().removesuffix(","))
        for number, line in enumerate(re.split(r"\r\n?|\n", text), 1)
        if line.strip() and not line.lstrip().startswith("//")
    ]
    if len(lines) > 1 and _is_json_value(lines[0][1]):
        check_duplicate_keys = len(text) <= MAX_JSON5_LENGTH
        return [
            parse_json(line, f"Line {number} of {source_name}", number, check_duplicate_keys) for number, line in lines
        ]
    return parse_json(text, source_name)


def strip_code_fence(content: bytes) -> bytes:
    """Remove the Markdown code fence around `content` that was copied from a chat. Line numbers are preserved."""
    fenced = re.fullmatch(rb"(\s*)```\w*(\s.*)```\s*", content, re.DOTALL)
    return fenced[1] + fenced[2] if fenced else content


def _is_json_value(line: str) -> bool:
    try:
        parse_json(line, "", check_duplicate_keys=False)
    except InputError:
        return False
    return True


def _reject_duplicate_keys(pairs: list[tuple[str, Any]], source_name: str) -> None:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise InputError(
                f"{source_name} has “{key}” twice in one object, so one value would be lost. Remove or rename one."
            )


def _reject_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value; use null")
