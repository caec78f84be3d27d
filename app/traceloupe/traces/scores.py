"""Scores, labels, token counts and costs that came with a file."""

from typing import Any

from traceloupe.traces.conversation import Scalar
from traceloupe.traces.values import (
    add_metadata,
    coerce_count,
    coerce_float,
    coerce_identifier,
    get_first_present,
    parse_embedded_json,
)

_NAME_KEYS = ("name", "key", "annotation_name", "evaluator", "assessment_name", "metric")
_VALUE_KEYS = (
    "stringValue",
    "string_value",
    "label",
    "value",
    "score",
    "avg",
    "feedback",
    "expectation",
    "result",
    "result.label",
    "result.score",
    "status",
)
_LABEL_KEYS = ("label", "result.label", "value")
"""A score with one of these may also have a number under `score`."""
_REASON_KEYS = ("comment", "explanation", "rationale", "reason", "result.explanation")
_INPUT_TOKENS = (
    *("input_tokens", "prompt_tokens", "inputTokens", "promptTokens", "input", "prompt", "promptTokenCount"),
    *("prompt_token_count", "total_prompt_tokens"),
)
_OUTPUT_TOKENS = (
    *("output_tokens", "completion_tokens", "outputTokens", "completionTokens", "output", "completion"),
    *("candidatesTokenCount", "candidates_token_count", "total_completion_tokens"),
)


def add_scores(metadata: dict[str, Scalar], scores: Any) -> None:
    """Add `scores`, a list of named scores or a dict by name, to `metadata` as `score.<name>`."""
    if type(scores) is list:
        scores = {
            coerce_identifier(get_first_present(score, _NAME_KEYS)): score for score in scores if type(score) is dict
        }
    for name, score in scores.items() if type(scores) is dict else ():
        if not name:
            continue
        while type(score) is dict:
            add_metadata(metadata, f"score.{name}.comment", get_first_present(score, _REASON_KEYS))
            if get_first_present(score, _LABEL_KEYS) is not None:
                add_metadata(metadata, f"score.{name}.score", get_first_present(score, ("score", "result.score")))
            if (inner := get_first_present(score, _VALUE_KEYS)) is None:
                break
            score = inner
        add_metadata(metadata, f"score.{name}", score, 2)


def format_target(kind: str, target_id: str) -> str:
    """Return the key of what a score rates. `kind` is "trace", "span" or "thread"."""
    return f"{kind}:{target_id}"


def parse_cost(cost: Any) -> float:
    """Return a recorded cost, which is a number or a breakdown by kind of token. A missing cost is 0."""
    cost = parse_embedded_json(cost)
    if type(cost) is not dict:
        return coerce_float(cost) or 0
    total = coerce_float(get_first_present(cost, ("total", "total_cost")))
    return sum(coerce_float(part) or 0 for part in cost.values()) if total is None else total


def parse_token_usage(usage: Any) -> tuple[int | None, int | None]:
    usage = parse_embedded_json(usage)
    if type(usage) is dict and len(usage) == 1 and type(inner := next(iter(usage.values()))) is dict:
        usage = inner  # keyed by model
    if type(usage) is not dict:
        return None, None
    return coerce_count(get_first_present(usage, _INPUT_TOKENS)), coerce_count(get_first_present(usage, _OUTPUT_TOKENS))
