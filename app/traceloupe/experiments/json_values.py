"""Converts the outputs of applications and functions to plain JSON that can be saved and read back."""

import json
from typing import Any

import pydantic_core

from traceloupe.experiments.runs import RowError
from traceloupe.parsing.json import repair_json

MAX_NESTING = 100
"""Well below the limit of the parser of saved runs, where one deeper value would make every run unreadable."""
_NESTING_LIMIT_MESSAGE = f"The value is nested more than {MAX_NESTING} levels deep, which is more than a run can keep."


def parse_json_value(text: str | bytes, default: Any) -> Any:
    """Parse `text`, or return `default` if it is not JSON. NaN becomes null, and a lone surrogate becomes "?"."""
    try:
        value = json.loads(repair_json(text))
    except RecursionError:
        raise RowError(_NESTING_LIMIT_MESSAGE) from None
    except ValueError:
        return default
    if exceeds_nesting_limit(value):
        raise RowError(_NESTING_LIMIT_MESSAGE)
    return value


def exceeds_nesting_limit(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING):
        containers = (
            node.values() if isinstance(node, dict) else node for node in level if isinstance(node, dict | list | tuple)
        )
        if not (level := [item for items in containers for item in items]):
            return False
    return True


def to_json_value(value: Any) -> Any:
    """Convert `value`, including dataclasses, pydantic models and dates, so that the scored value is the saved one."""
    try:
        return parse_json_value(json.dumps(value, default=pydantic_core.to_jsonable_python), None)
    except (pydantic_core.PydanticSerializationError, ValueError, TypeError, RecursionError) as error:
        raise RowError(f"The function returned a {type(value).__name__}, which is not JSON. {error}") from error
