"""Extracts JSON from a model's reply or a pasted answer. Surrounding text is ignored; the JSON must be valid."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pydantic import ValidationError

from traceloupe.formatting import truncate
from traceloupe.llm.failures import CallError
from traceloupe.llm.schemas import build_model_schemas, get_type_adapter, match_enum_case
from traceloupe.parsing.json import loads
from traceloupe.records import format_validation_error

_JSON_START = re.compile(r'\{\s*["}]|\[\s*["{\[\]]|\[\s*[-\d][-\d\s,.]*\]')
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[{}\[\]]', re.DOTALL)
_THINKING_END = re.compile(r"</think(?:ing)?>")
_TRUNCATED_MESSAGE = "The answer stops before its end. Allow more output tokens, or paste the whole answer."


def strip_thinking(text: str) -> str:
    """Return `text` without the `<think>` block that local models write before their answer."""
    text = text.strip()
    has_opening_tag = text.startswith(("<think>", "<thinking>"))
    end = _THINKING_END.search(text)
    if has_opening_tag and not end:
        raise CallError("cut_off", "The model was cut off while still thinking. Allow more output tokens.")
    # Some templates omit the opening tag. But a tag in or after the JSON is a quotation, and the text after it,
    # which may come from a trace, must not be taken for the answer.
    if end and (has_opening_tag or not (text.startswith(("{", "```")) or _is_inside_json(text, end.start()))):
        return text[end.end() :].strip()
    return text


def replace_lone_surrogates(text: str) -> str:
    """Replace lone UTF-16 surrogates, which are valid in JSON but cannot be encoded for storage or output."""
    return text.encode(errors="replace").decode()


def parse_answer[T](text: str, model: type[T], restore: Callable[[Any], Any] = lambda value: value) -> T:
    """Return the single JSON value in `text` that validates as the pydantic `model`. Raises CallError."""
    strict = build_model_schemas(model)[1] or {}  # type: ignore[arg-type]
    validate = get_type_adapter(model).validate_python  # type: ignore[arg-type]
    answer: T = extract_json_answer(text, lambda value: validate(restore(match_enum_case(value, strict))))
    return answer


def parse_by_schema(text: str, schema: Mapping[str, Any], strict: Mapping[str, Any] | None) -> Any:
    """Return the single JSON value in `text` that has the required fields of `schema`.

    The caller validates the rest.
    """

    def convert(value: Any) -> Any:
        if schema.get("type") == "object" and not isinstance(value, dict):
            raise ValueError("it is not an object")
        if missing := [name for name in schema.get("required", ()) if name not in value]:
            raise ValueError(f"it lacks {', '.join(missing)}")
        return match_enum_case(value, strict or {})

    return extract_json_answer(text, convert)


def extract_json_answer[T](text: str, convert: Callable[[Any], T]) -> T:
    """Apply `convert` to each top-level JSON value in `text` and return the only distinct result.

    Raises CallError if there is none or more than one. Invalid JSON is not repaired.
    """
    text = strip_thinking(text)
    answers: list[T] = []
    cause, max_length = f"it holds no JSON, and reads “{truncate(' '.join(text.split()), 120)}”", 0
    for start, end in _iter_json_spans(text):
        if end is None:
            raise CallError("cut_off", _TRUNCATED_MESSAGE)
        try:
            # Lax only about line breaks inside strings, which chat windows introduce.
            answer = convert(loads(text[start:end], strict=False, object_pairs_hook=_build_unambiguous_object))
        except (ValueError, RecursionError) as error:
            if end - start > max_length:
                cause, max_length = (
                    format_validation_error(error) if isinstance(error, ValidationError) else str(error),
                    end - start,
                )
            continue
        if answers and answer != answers[0]:
            # Choosing one would let a verdict quoted from a trace pass for the model's own.
            raise CallError("unreadable", "The answer holds several different JSON values. Exactly one is needed.")
        answers = [answer]
    if not answers:
        raise CallError("unreadable", f"The answer is not in the form that was asked for: {cause}.")
    return answers[0]


def _build_unambiguous_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Reject a key with two different values: an unescaped quotation can inject a second verdict into an answer."""
    fields = dict(pairs)
    if any(fields[name] is not value and fields[name] != value for name, value in pairs):
        raise ValueError("it gives one field two different values")
    return fields


def _iter_json_spans(text: str) -> Iterator[tuple[int, int | None]]:
    """Yield the start and end offset of each top-level bracketed value, in one pass. An unclosed one ends at None."""
    position = 0
    while opening := _JSON_START.search(text, position):
        depth = 0
        for token in _STRING_OR_BRACKET.finditer(text, opening.start()):
            depth += {"{": 1, "[": 1, "}": -1, "]": -1}.get(token[0], 0)
            if depth == 0:
                position = token.end()
                yield opening.start(), position
                break
        else:
            yield opening.start(), None
            return


def _is_inside_json(text: str, position: int) -> bool:
    return any(start < position < (end or len(text)) for start, end in _iter_json_spans(text))
