"""The `Evaluator` type, and the evaluators that need no model."""

import inspect
import json
import math
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import msgspec

from traceloupe.datasets.examples import compute_content_id, to_text
from traceloupe.experiments.conversations import build_check_conversation, build_row_conversation, list_produced_steps
from traceloupe.experiments.runs import Metric, Row, RowError, Score
from traceloupe.experiments.user_function import UserFunction
from traceloupe.judges.checks import CHECK_TIMEOUT_SECONDS, TIMEOUT_MESSAGE, Check
from traceloupe.judges.time_limit import limit_cpu_time
from traceloupe.llm.calls import Call

RequiredField = Literal["reference", "context"]
NO_CONTEXT_MESSAGE = (
    "There is no context: nothing was retrieved, or the target did not say what was. "
    "Join the run to its traces, or give the path to the context in the reply."
)


@dataclass(frozen=True)
class Evaluator:
    metric: Metric
    score: Callable[[Row], Awaitable[Score]]
    """Raises `RowError` when it cannot score the row."""
    required_fields: tuple[RequiredField, ...] = ()
    list_calls: Callable[[Row], list[Call[Any]]] | None = None
    """Returns the model calls for a row, for the cost estimate and the preview. None if no model is called."""

    def check_preconditions(self, row: Row) -> Score | None:
        """Return the score to record if `row` lacks one of `required_fields`, or else None."""
        if "reference" in self.required_fields and row.reference is None:
            return build_skipped_score("This example has no reference.")
        if "context" in self.required_fields and not (row.context or row.found_nothing):
            return Score(error=NO_CONTEXT_MESSAGE)
        return None


def build_boolean_score(passed: bool, label: str, explanation: str) -> Score:
    return Score(score=passed, status="PASS" if passed else "FAIL", label=label, explanation=explanation)


def build_skipped_score(reason: str) -> Score:
    return Score(error=reason, skipped=True)


async def _score_regex(row: Row) -> Score:
    if isinstance(row.reference, dict | list):
        return build_skipped_score("The reference is JSON, not a pattern.")
    if row.output is None:  # Otherwise a pattern such as `.+` would match "null".
        return build_boolean_score(False, "no match", "There is no output to match.")
    # A pattern for an object is written against JavaScript's JSON, which has no spaces.
    text = (
        row.output if isinstance(row.output, str) else json.dumps(row.output, ensure_ascii=False, separators=(",", ":"))
    )
    try:
        with limit_cpu_time(CHECK_TIMEOUT_SECONDS):
            match = _compile_javascript_pattern(to_text(row.reference)).search(text)
    except TimeoutError:
        raise RowError(TIMEOUT_MESSAGE) from None
    if match:
        return build_boolean_score(True, "match", "The output matches the reference pattern.")
    return build_boolean_score(False, "no match", "The output does not match the reference pattern.")


_JAVASCRIPT_TOKEN = re.compile(r"\[\^?\]|\{,|\.|\[(?:\\.|[^\]\\])*\]|\\k<\w+>|\\.|\(\?<(?=\w)|\$", re.DOTALL)
_PYTHON_EQUIVALENTS = {
    "[^]": r"[\s\S]",
    "[]": "(?!)",
    "{,": r"\{,",
    ".": "[^\n\r\u2028\u2029]",
    "(?<": "(?P<",
    "$": r"\Z",
    r"\s": r"(?u:\s)",
    r"\S": r"(?u:\S)",
}
_FLAGS = re.compile(r"\(\?([a-z]+)[:)]")


@lru_cache(maxsize=256)
def _compile_javascript_pattern(pattern: str) -> re.Pattern[str]:
    r"""Compile a JavaScript pattern, as Genkit uses: named groups differ, `\\w` is ASCII, and `$` is only the end."""
    flags = "".join(_FLAGS.findall(pattern))

    def translate_token(match: re.Match[str]) -> str:
        if match[0].startswith("\\k<"):
            return f"(?P={match[0][3:-1]})"
        is_flagged = (match[0] == "$" and "m" in flags) or (match[0] == "." and "s" in flags)
        return match[0] if is_flagged else _PYTHON_EQUIVALENTS.get(match[0], match[0])

    try:
        return re.compile(_JAVASCRIPT_TOKEN.sub(translate_token, pattern), re.ASCII)
    except (re.error, ValueError, OverflowError, RecursionError) as error:
        raise RowError(f"The reference is not a regular expression: {getattr(error, 'msg', error)}.") from error


async def _score_deep_equal(row: Row) -> Score:
    difference = _find_first_difference(row.output, row.reference, "output")
    if difference is None:
        return build_boolean_score(True, "equal", "The output equals the reference.")
    return build_boolean_score(False, "different", difference)


def _find_first_difference(output: Any, reference: Any, path: str) -> str | None:
    if _describe_json_type(output) != _describe_json_type(reference):
        return f"{path} is {_describe_json_type(output)}, but the reference has {_describe_json_type(reference)}."
    if isinstance(output, dict):
        if unshared_keys := sorted(output.keys() ^ reference.keys()):
            return (
                f"{path}.{unshared_keys[0]} is {'not in the reference' if unshared_keys[0] in output else 'missing'}."
            )
        parts = [(output[key], reference[key], f"{path}.{key}") for key in reference]
    elif isinstance(output, list):
        if len(output) != len(reference):
            return f"{path} has a length of {len(output)}, but the reference has {len(reference)}."
        parts = [(item, reference[index], f"{path}[{index}]") for index, item in enumerate(output)]
    else:
        return None if output == reference else f"{path} differs from the reference."
    return next(filter(None, (_find_first_difference(*part) for part in parts)), None)


def _describe_json_type(value: Any) -> str:
    names = {bool: "a boolean", int: "a number", float: "a number", str: "text", list: "a list", dict: "an object"}
    return names.get(type(value), "null")


REGEX = Evaluator(
    Metric(name="regex", title="Regex", description="The reference is a pattern that the output contains."),
    _score_regex,
    required_fields=("reference",),
)
DEEP_EQUAL = Evaluator(
    Metric(name="deep_equal", title="Deep equal", description="The output is exactly the reference."),
    _score_deep_equal,
    required_fields=("reference",),
)


def build_check_evaluator(name: str, check: Check) -> Evaluator:
    """Return an evaluator that passes when `check` holds."""
    check.verify()

    async def score_with_check(row: Row) -> Score:
        finding = check.test(build_check_conversation(row))
        return build_boolean_score(finding.holds, "pass" if finding.holds else "fail", finding.explanation)

    version = compute_content_id(check.model_dump())
    return Evaluator(
        Metric(name=name, description=f"Passes when {check.describe()}.", version=version), score_with_check
    )


_EVALUATOR_PARAMETERS = ("input", "output", "reference", "expected", "context", "metadata", "steps", "new_steps")


def build_function_evaluator(function: Callable[..., Any], name: str = "") -> Evaluator:
    """Return an evaluator that calls `function`.

    It may take any of `input`, `output`, `reference` (or `expected`), `context`, `metadata`, `steps` and `new_steps`.
    `steps` is the complete conversation, and `new_steps` the part that the target produced. Set
    `function.higher_is_better = False` if lower scores are better.
    """
    user_function = UserFunction(function, _EVALUATOR_PARAMETERS, first_argument="output")

    async def score_with_function(row: Row) -> Score:
        steps = (
            msgspec.to_builtins(build_row_conversation(row).steps) if "steps" in user_function.argument_names else None
        )
        new_steps = (
            msgspec.to_builtins(list_produced_steps(row)) if "new_steps" in user_function.argument_names else None
        )
        values = {"input": row.input, "output": row.output, "context": list(row.context), "metadata": row.metadata}
        values |= {"reference": row.reference, "expected": row.reference, "steps": steps, "new_steps": new_steps}
        return coerce_score(await user_function.call(**values))

    metric = Metric(
        name=name or user_function.name,
        description=(function.__doc__ or "").strip().partition("\n")[0],
        higher_is_better=bool(getattr(function, "higher_is_better", True)),
        version=_hash_source(function),
    )
    return Evaluator(
        metric,
        score_with_function,
        required_fields=("reference",) if user_function.required_parameters & {"reference", "expected"} else (),
    )


def _hash_source(function: Callable[..., Any]) -> str:
    """Hash the source of `function`, so that a resumed run discards the scores of an edited evaluator."""
    try:
        return compute_content_id(inspect.getsource(function))
    except OSError, TypeError:  # Defined in a REPL, or not a plain function.
        return ""


def coerce_score(result: Any) -> Score:
    """Convert a boolean, a number, a label, one of those with an explanation, or a dictionary to a `Score`."""
    if isinstance(result, Score):
        return result
    if isinstance(result, Sequence) and not isinstance(result, str) and len(result) == 2:
        result = {"score": result[0], "explanation": result[1]}
    fields = result if isinstance(result, dict) else {"score": result}
    passed, label = fields.get("passed"), fields.get("label") or ""
    score = next((value for value in (fields.get("score"), passed, label or None) if value is not None), None)
    score = score.item() if hasattr(score, "item") and not hasattr(score, "__len__") else score  # type: ignore[union-attr]
    if not isinstance(score, bool | int | float | str) or (isinstance(score, float) and not math.isfinite(score)):
        raise RowError(
            f"The evaluator returned {repr(result if result is fields else score)[:80]}. Return True or False, a "
            "number, a label, or a dictionary with “score”, “passed”, “label” and “explanation”."
        )
    if passed is None:
        passed = score if isinstance(score, bool) else {"pass": True, "fail": False}.get(str(label or score).lower())
    return Score(
        score=score,
        status="UNKNOWN" if passed is None else "PASS" if passed else "FAIL",
        label=str(label or (score if isinstance(score, str) else "")),
        explanation=str(fields.get("explanation") or ""),
    )
