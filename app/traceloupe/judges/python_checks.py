"""Loads and calls the function of a check of kind "python"."""

import ast
import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import lru_cache
from hashlib import sha256
from types import ModuleType
from typing import Any, cast

from traceloupe.errors import InputError

FILE_NAME = "judge.py"
MAX_SOURCE_CHARACTERS = 200_000
TEMPLATE = '''\
def judge(conversation):
    """Return True if the failure is present."""
    calls = [step for step in conversation["steps"] if step["kind"] == "tool"]
    return any(call["error"] for call in calls)
'''

type JudgeFunction = Callable[[dict[str, Any]], object]


def find_function_name(source: str) -> str:
    """Return "judge" if `source` defines it, or else the name of its only public function. Nothing is executed."""
    if len(source) > MAX_SOURCE_CHARACTERS:
        raise InputError(f"The code is over {MAX_SOURCE_CHARACTERS:,} characters, the limit for a judge.")
    try:
        statements = ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"The code cannot be read: {error}.") from error
    names = [node.name for node in statements if isinstance(node, ast.FunctionDef) and not node.name.startswith("_")]
    if "judge" not in names and len(names) != 1:
        raise InputError("The code must define a function: def judge(conversation).")
    return "judge" if "judge" in names else names[0]


@lru_cache(maxsize=16)
def load_function(source: str) -> JudgeFunction:
    """Execute `source`. The caller must have the user's consent."""
    name, module_name = find_function_name(source), f"judge_{sha256(ascii(source).encode()).hexdigest()[:16]}"
    module = sys.modules[module_name] = ModuleType(module_name)  # dataclasses look their module up
    try:
        with redirect_stdout(sys.stderr):
            exec(compile(source, FILE_NAME, "exec"), vars(module))
    except TimeoutError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"The judge's code could not be loaded. {_format_error(error)}") from error
    return cast(JudgeFunction, getattr(module, name))


def call_function(function: JudgeFunction, document: dict[str, Any]) -> tuple[bool | None, str]:
    """Return the verdict and its explanation, or None and the cause of the failure. Both texts are unredacted."""
    try:
        with redirect_stdout(sys.stderr):  # Standard output carries the command's results.
            result = function(document)
    except TimeoutError:
        raise
    except (Exception, SystemExit) as error:
        return None, _format_error(error)
    match result:
        case bool():
            return result, ""
        case (bool() as is_present, str() as explanation):
            return is_present, explanation
    return None, f"The function returned {type(result).__name__}. Return True or False, and optionally an explanation."


def _format_error(error: BaseException) -> str:
    lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == FILE_NAME]
    return f"{type(error).__name__}: {error}" + (f" (line {lines[-1]})" if lines else "")
