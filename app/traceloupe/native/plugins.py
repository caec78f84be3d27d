"""Loads the user's Python under CPython, from a file, a module or an installed entry point."""

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from traceloupe.errors import InputError
from traceloupe.experiments.evaluators.base import Evaluator, build_function_evaluator
from traceloupe.experiments.user_code import ENTRY_POINT_GROUP
from traceloupe.experiments.user_function import format_user_error


def is_code_reference(text: str) -> bool:
    """Return whether `text` has the form `file.py`, `file.py:function` or `package.module:function`."""
    source, _, name = text.rpartition(":")
    is_module = all(part.isidentifier() for part in source.split("."))
    return "://" not in text and (
        text.endswith(".py") or (name.isidentifier() and (source.endswith(".py") or is_module))
    )


def load_function(reference: str) -> Callable[..., Any]:
    source, _, name = reference.rpartition(":")
    if not (source and name.isidentifier()):
        raise InputError(f"“{reference}” names no function. Write file.py:function or package.module:function.")
    function: Callable[..., Any] | None = getattr(_import_module(source), name, None)
    if not callable(function):
        raise InputError(f"{source} has no function called {name}. Check the name.")
    return function


def load_evaluators(reference: str) -> list[Evaluator]:
    """Load one function, or every function of a file whose name does not start with an underscore."""
    if not reference.endswith(".py"):
        return [build_function_evaluator(load_function(reference), reference.rpartition(":")[2])]
    module = _import_module(reference)
    evaluators = [
        build_function_evaluator(value, name)
        for name, value in vars(module).items()
        if inspect.isfunction(value) and value.__module__ == module.__name__ and not name.startswith("_")
    ]
    if not evaluators:
        raise InputError(f"{reference} defines no function. Write one such as: def short(output): ...")
    return evaluators


def load_installed_evaluators(predicate: Callable[[str], bool] = lambda name: True) -> list[Evaluator]:
    from importlib.metadata import entry_points

    return [
        build_function_evaluator(_call_loader(entry.value, entry.load), entry.name)
        for entry in entry_points(group=ENTRY_POINT_GROUP)
        if predicate(entry.name)
    ]


@cache
def _import_module(source: str) -> ModuleType:
    path = Path(source)
    # As with `python file.py` and `python -m module`, the code can import sibling modules.
    sys.path.insert(0, str(path.resolve().parent if source.endswith(".py") else Path.cwd()))
    if not source.endswith(".py"):
        return _call_loader(source, lambda: importlib.import_module(source))  # type: ignore[no-any-return]
    name = path.stem if path.stem not in sys.modules else f"_traceloupe_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path)
    if not (path.is_file() and spec and (loader := spec.loader)):
        raise InputError(f"There is no file {source}. Check the path.")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    _call_loader(source, lambda: loader.exec_module(module))
    return module


def _call_loader(source: str, load: Callable[[], Any]) -> Any:
    try:
        return load()
    except (Exception, SystemExit) as error:
        raise InputError(f"{source} could not be loaded. {format_user_error(error)}") from error
