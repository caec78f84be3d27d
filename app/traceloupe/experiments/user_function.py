"""Calls a user's Python function with arguments matched by name, and converts its exceptions to `RowError`."""

import asyncio
import contextlib
import copy
import inspect
import sys
import threading
import traceback
from annotationlib import Format
from collections.abc import Callable, Sequence
from pathlib import PurePath
from typing import Any

from traceloupe.errors import InputError
from traceloupe.experiments.runs import RowError


class UserFunction:
    """Passes `available_arguments` by name. A first parameter with any other name receives `first_argument`."""

    def __init__(self, function: Callable[..., Any], available_arguments: Sequence[str], first_argument: str) -> None:
        self.name: str = getattr(function, "__name__", type(function).__name__)
        self._function = function
        self._positional: list[str] = []
        self._named: list[str] = []
        try:
            # An annotation may name what was imported only for type checkers.
            signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
        except ValueError:  # a builtin such as `str`
            signature, self._positional = inspect.Signature(), [first_argument]
        self.return_annotation = str(signature.return_annotation)
        parameters = signature.parameters.values()
        for index, parameter in enumerate(parameters):
            if parameter.kind == parameter.VAR_KEYWORD:
                self._named += [name for name in available_arguments if name not in self.argument_names]
            elif parameter.name in available_arguments:
                (self._positional if parameter.kind == parameter.POSITIONAL_ONLY else self._named).append(
                    parameter.name
                )
            elif index == 0 and parameter.kind != parameter.KEYWORD_ONLY:
                self._positional.append(first_argument)
            elif parameter.default is parameter.empty and parameter.kind != parameter.VAR_POSITIONAL:
                raise InputError(
                    f"{self.name}() has a parameter “{parameter.name}” that cannot be filled. "
                    f"Name its parameters from: {', '.join(available_arguments)}."
                )
        self.required_parameters = {parameter.name for parameter in parameters if parameter.default is parameter.empty}

    @property
    def argument_names(self) -> list[str]:
        return self._positional + self._named

    async def call(self, **values: Any) -> Any:
        # Pass copies, so that a function that mutates an argument cannot affect the next repetition.
        positional = [copy.deepcopy(values[name]) for name in self._positional]
        named = {name: copy.deepcopy(values[name]) for name in self._named}

        def call_function() -> Any:
            try:
                return self._function(*positional, **named)
            except (SystemExit, StopIteration) as error:  # neither can pass through a future
                raise RuntimeError(repr(error)) from error

        try:
            is_inline = sys.platform == "emscripten" or inspect.iscoroutinefunction(self._function)
            result = call_function() if is_inline else await _run_in_daemon_thread(call_function)
            return await result if inspect.isawaitable(result) else result
        except Exception as error:
            raise RowError(format_user_error(error)) from error


async def _run_in_daemon_thread(call: Callable[[], Any]) -> Any:
    """Unlike `asyncio.to_thread`, this lets the process exit while a function that timed out is still running."""
    loop = asyncio.get_running_loop()
    future: asyncio.Future[Any] = loop.create_future()

    def complete_future(setter: Callable[[Any], None], value: Any) -> None:
        with contextlib.suppress(RuntimeError):  # The event loop is closed, so the future has no waiter.
            loop.call_soon_threadsafe(lambda: None if future.done() else setter(value))

    def run_in_thread() -> None:
        try:
            complete_future(future.set_result, call())
        except Exception as error:
            complete_future(future.set_exception, error)

    threading.Thread(target=run_in_thread, daemon=True).start()
    return await future


def format_user_error(error: BaseException) -> str:
    if isinstance(error, SyntaxError):
        return f"SyntaxError: {error.msg} (line {error.lineno})"
    location = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        location = f" ({PurePath(frame.f_code.co_filename).name}, line {line})"
    return f"{type(error).__name__}: {error}{location}"
