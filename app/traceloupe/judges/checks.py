"""Code checks: conditions on a conversation that need no model.

A judge flags the conversations in which its check holds. Built-in findings never quote the trace, and those of a Python
function are redacted here.
"""

import re
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, PrivateAttr
from pydantic_core import from_json

from traceloupe.errors import InputError, TraceloupeError
from traceloupe.judges.python_checks import JudgeFunction, call_function, find_function_name, load_function
from traceloupe.judges.time_limit import limit_cpu_time
from traceloupe.parsing.json_schema import InvalidSchemaError, SchemaValidator, UnresolvedReferenceError
from traceloupe.privacy.rules import RedactionRules
from traceloupe.records import Record
from traceloupe.traces.conversation import Conversation, Step

Kind = Literal["contains", "regex", "json_schema", "jmespath", "tool_called", "tool_failed", "length", "python"]
Scope = Literal["reply", "assistant", "user", "tool", "all"]
Unit = Literal["characters", "words", "steps"]

SCOPE_DESCRIPTIONS: dict[Scope, str] = {
    "reply": "the final reply",
    "assistant": "an assistant message",
    "user": "a user message",
    "tool": "a tool or retrieval result",
    "all": "the conversation",
}

CHECK_TIMEOUT_SECONDS = 5.0
"""The longest that a check may take on one conversation."""
TIMEOUT_MESSAGE = (
    "The check ran too long on one conversation and was stopped. Look for an endless loop, or for nested repeats, as "
    "in (a+)+."
)
CODE_NOT_ALLOWED_MESSAGE = "This check is Python code that you have not allowed to run."


class CheckError(TraceloupeError):
    """A check that could not be decided on one conversation. It counts as the outcome `error`."""


@dataclass(frozen=True, slots=True)
class CheckResult:
    holds: bool
    explanation: str
    steps: tuple[int, ...] = ()
    """Indexes of the steps that determined the result."""


class Check(Record):
    """A condition on a conversation."""

    model_config = ConfigDict(extra="forbid")

    kind: Kind
    value: str = Field(
        default="",
        description="The text, pattern, schema (as JSON), JMESPath, Python source, or tool name (empty for any tool).",
    )
    scope: Scope = Field(default="reply", description="The steps to look at. One that meets the condition is enough.")
    match_case: bool = Field(default=False, description="For `contains` and `regex`.")
    limit: int = Field(default=0, ge=0, description="`length` holds above this many units.")
    unit: Unit = "characters"
    negate: bool = Field(default=False, description="Hold when no step meets the condition.")

    # Private attributes are never read from a file, so a file cannot allow its own code.
    _is_allowed: bool = PrivateAttr(default=False)
    _function: JudgeFunction | None = PrivateAttr(default=None)

    def allow_code(self, function: JudgeFunction | None = None) -> Self:
        """Return a copy whose Python may run. With `function`, that is called and `value` is never executed."""
        allowed = self.model_copy()
        allowed._is_allowed, allowed._function = True, function
        return allowed

    def test(self, conversation: Conversation, rules: RedactionRules | None = None) -> CheckResult:
        """Evaluate the check on `conversation`. The term lists of `rules` apply to a Python function's explanation.

        Raises `InputError` if the check is invalid, and `CheckError` if it cannot be evaluated on this conversation.
        """
        if self.kind == "python":
            return self._run_function(conversation, rules or RedactionRules())
        matcher = _compile_check(self)
        try:
            with limit_cpu_time(CHECK_TIMEOUT_SECONDS) if self.may_run_long else nullcontext():
                is_met, steps = matcher(conversation)
        except TimeoutError as error:
            raise CheckError(TIMEOUT_MESSAGE) from error
        except RecursionError as error:
            raise CheckError("The data or the schema is nested too deeply for this check.") from error
        sentence = self._describe_condition(is_met)
        step_suffix = (
            f" (step{'s' * (len(steps) > 1)} {', '.join(str(step + 1) for step in steps[:10])})" if steps else ""
        )
        return CheckResult(is_met != self.negate, f"{sentence[0].upper()}{sentence[1:]}{step_suffix}.", steps)

    def verify(self) -> None:
        """Raise `InputError`, naming the cause, unless the check can run."""
        if self.kind != "python":
            _compile_check(self)
        elif self._function is None:
            find_function_name(self.value)

    def describe(self) -> str:
        """Return the flagging condition as a clause, such as "the final reply contains “refund”"."""
        return self._describe_condition(not self.negate)

    @property
    def may_run_long(self) -> bool:
        """Whether the check runs a user-supplied expression, which cannot be interrupted on the page's main thread."""
        return self.kind in ("regex", "json_schema", "jmespath", "python")

    def _run_function(self, conversation: Conversation, rules: RedactionRules) -> CheckResult:
        from traceloupe.privacy.redactor import Redactor
        from traceloupe.traces.nested_fields import list_nested_fields

        if not self._is_allowed:
            raise InputError(CODE_NOT_ALLOWED_MESSAGE)
        document = build_query_document(conversation) | {"metadata": dict(conversation.metadata)}
        document["fields"] = list_nested_fields(conversation) | conversation.metadata
        try:
            with limit_cpu_time(CHECK_TIMEOUT_SECONDS):
                is_met, text = call_function(self._function or load_function(self.value), document)
        except TimeoutError as error:
            raise CheckError(TIMEOUT_MESSAGE) from error
        # The explanation is stored and may be exported under other settings, so every type stays enabled.
        explanation_rules = RedactionRules(terms=rules.terms, allowed=rules.allowed)
        text = text and Redactor(explanation_rules, conversation, [text]).redact_text(text)
        if is_met is None:
            raise CheckError(text)
        return CheckResult(is_met != self.negate, text or f"The function returned {is_met}.")

    def _describe_condition(self, is_met: bool) -> str:
        if self.kind == "python":
            return f"the function returns {is_met}"
        if self.kind in ("tool_called", "tool_failed"):
            predicate_text = "was called" if self.kind == "tool_called" else "failed"
            tool = f"call to “{self.value}”" if self.kind == "tool_failed" else f"tool named “{self.value}”"
            return f"{'a' if is_met else 'no'} {tool if self.value else 'tool'} {predicate_text}"
        length = f"longer than {self.limit:,} {self.unit}"
        affirmative, negative = {
            "contains": (f"contains “{self.value}”", f"does not contain “{self.value}”"),
            "regex": (f"matches /{self.value}/", f"does not match /{self.value}/"),
            "json_schema": ("is JSON that fits the schema", "is not JSON that fits the schema"),
            "jmespath": (f"satisfies {self.value}", f"does not satisfy {self.value}"),
            "length": (f"is {length}", f"is not {length}"),
        }[self.kind]
        subject = SCOPE_DESCRIPTIONS["all" if self.kind == "length" and self.unit == "steps" else self.scope]
        if is_met:
            return f"{subject} {affirmative}"
        return (
            f"{subject} {negative}" if subject.startswith("the ") else f"no {subject.partition(' ')[2]} {affirmative}"
        )


Matcher = Callable[[Conversation], tuple[bool, tuple[int, ...]]]


@lru_cache(maxsize=64)
def _compile_check(check: Check) -> Matcher:
    if not check.value and check.kind in ("contains", "regex", "json_schema", "jmespath"):
        raise InputError("The check is empty. Say what it should look for.")
    match check.kind:
        case "contains":
            return _build_text_matcher(check, _compile_pattern(re.escape(check.value), check.match_case))
        case "regex":
            return _build_text_matcher(check, _compile_pattern(check.value, check.match_case))
        case "json_schema":
            return _build_text_matcher(check, _build_json_predicate(_compile_schema(check.value)))
        case "jmespath":
            return _build_jmespath_matcher(check)
        case "length":
            return _build_length_matcher(check)
        case "tool_called" | "tool_failed":
            return _build_tool_matcher(check)
        case "python":
            raise ValueError('A check of kind "python" has no matcher.')


def _select_texts(conversation: Conversation, scope: Scope) -> list[tuple[int, str]]:
    steps = list(enumerate(conversation.steps))
    if scope == "all":
        return [(index, step.full_text) for index, step in steps]
    if scope == "tool":
        return [(index, _get_result_text(step)) for index, step in steps if step.kind in ("tool", "retrieval")]
    if scope != "reply":
        return [(index, step.text) for index, step in steps if step.kind == scope]
    # Prefer the last top-level reply, since the user never sees a sub-agent's. A non-chat record is its own reply.
    replies = [(-step.depth, index, step.text) for index, step in steps if step.kind == "assistant" and step.text]
    replies = replies or [(0, index, step.text) for index, step in steps if step.kind == "record"]
    return [max(replies)[1:]] if replies else []


def _get_result_text(step: Step) -> str:
    error = step.error if step.error != step.text else None
    return "\n".join(filter(None, (step.text, *(passage.text for passage in step.passages), error)))


def _build_text_matcher(check: Check, predicate: Callable[[str], object]) -> Matcher:
    def match_texts(conversation: Conversation) -> tuple[bool, tuple[int, ...]]:
        texts = _select_texts(conversation, check.scope)
        matching_indexes = tuple(index for index, text in texts if predicate(text))
        return bool(matching_indexes), matching_indexes or (
            tuple(index for index, _ in texts) if check.scope == "reply" else ()
        )

    return match_texts


def _build_json_predicate(predicate: Callable[[Any], object]) -> Callable[[str], object]:
    def matches_json(text: str) -> object:
        try:
            value = from_json(text, allow_inf_nan=False)
        except ValueError:
            return False
        return predicate(value)

    return matches_json


def _compile_pattern(pattern: str, match_case: bool) -> Callable[[str], object]:
    try:
        return re.compile(pattern, 0 if match_case else re.IGNORECASE).search
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(f"The pattern is not a regular expression: {error}.") from error


def _compile_schema(text: str) -> Callable[[Any], bool]:
    try:
        validator = SchemaValidator(from_json(text))
    except (ValueError, InvalidSchemaError) as error:
        raise InputError(f"The schema is not a JSON Schema: {error}.") from error

    def is_valid(value: Any) -> bool:
        try:
            return validator.is_valid(value)
        except UnresolvedReferenceError as error:
            raise CheckError(str(error)) from error

    return is_valid


def _build_jmespath_matcher(check: Check) -> Matcher:
    import jmespath.exceptions

    try:
        expression = jmespath.compile(check.value)
    except (jmespath.exceptions.JMESPathError, RecursionError) as error:
        cause = str(error).partition("\n")[0].removesuffix(", for expression:").rstrip(":")
        raise InputError(f"The expression is not JMESPath: {cause}.") from error

    def search(value: Any) -> Any:
        try:
            return expression.search(value)
        except jmespath.exceptions.JMESPathTypeError as error:
            raise CheckError(
                f"{error.function_name}() was given {error.actual_type}, but takes {' or '.join(error.expected_types)}."
            ) from error
        except (ValueError, TypeError) as error:
            raise CheckError(f"The expression cannot be evaluated: {error}") from error

    def match_conversation(conversation: Conversation) -> tuple[bool, tuple[int, ...]]:
        document = build_query_document(conversation)
        result = search(document)
        selected_object_ids = {id(item) for item in (result if isinstance(result, list) else [result])}
        # JMESPath treats 0 as true. Python truthiness makes `length(steps[?error])` mean "at least one".
        return bool(result), tuple(
            index for index, step in enumerate(document["steps"]) if id(step) in selected_object_ids
        )

    return match_conversation if check.scope == "all" else _build_text_matcher(check, _build_json_predicate(search))


def build_query_document(conversation: Conversation) -> dict[str, Any]:
    """Return the JSON document that a JMESPath check with scope "all" queries."""
    steps = [
        {
            "kind": step.kind,
            "name": step.name or "",
            "text": step.text,
            "input": _parse_json_or_text(step.input),
            "output": _parse_json_or_text(step.text),
            "error": step.error,
            "duration": step.duration,
        }
        for step in conversation.steps
    ]
    fields = ("model", "agent", "duration", "input_tokens", "output_tokens", "metadata")
    return {"steps": steps} | {field: getattr(conversation, field) for field in fields}


def _parse_json_or_text(text: str) -> Any:
    try:
        return from_json(text, allow_inf_nan=False)
    except ValueError:
        return text


def _build_length_matcher(check: Check) -> Matcher:
    def measure_length(text: str) -> int:
        return len(text.split() if check.unit == "words" else text)

    if check.unit == "steps":
        return lambda conversation: (len(conversation.steps) > check.limit, ())
    if check.scope == "all":
        return lambda conversation: (
            sum(measure_length(step.full_text) for step in conversation.steps) > check.limit,
            (),
        )
    return _build_text_matcher(check, lambda text: measure_length(text) > check.limit)


def _build_tool_matcher(check: Check) -> Matcher:
    name = check.value.strip().casefold()

    def match_tool_steps(conversation: Conversation) -> tuple[bool, tuple[int, ...]]:
        matching_indexes = tuple(
            index
            for index, step in enumerate(conversation.steps)
            if step.kind in ("tool", "retrieval")
            and name in ("", (step.name or "").casefold())
            and (check.kind == "tool_called" or step.error is not None)
        )
        return bool(matching_indexes), matching_indexes

    return match_tool_steps
