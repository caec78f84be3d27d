"""Binds DOM events to Python functions.

An element names its action and arguments in a data attribute, and one delegated listener dispatches them. Equal state
therefore renders equal HTML, and removing an element needs no cleanup.
"""

import json
from collections.abc import Callable
from importlib import import_module
from typing import Any

from traceloupe.ui.framework.app import ActionResult as ActionResult
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.app import KeyBinding as KeyBinding
from traceloupe.ui.framework.host import UserFile

Attributes = dict[str, str]
Form = dict[str, str]
"""Form values by field name. An unchecked checkbox is absent; the submit button is present if it has a name."""

_PACKAGE = "traceloupe.ui."
_encode_json = json.JSONEncoder(separators=(",", ":")).encode
_actions: dict[str, Callable[..., ActionResult]] = {}


def action[F: Callable[..., ActionResult]](function: F) -> F:
    """Register the top-level `function`, sync or async, as an event handler. The page re-renders after it runs."""
    _actions[_get_action_name(function)] = function
    return function


def find_action(name: str) -> Callable[..., ActionResult]:
    """Return the action `name` ("module:function"), importing its module if necessary."""
    import_module(_PACKAGE + name.partition(":")[0])
    return _actions[name]


def on_click[*Args](function: Callable[[App, *Args], ActionResult], *args: *Args) -> Attributes:
    """Bind a click to `function`. `args` are serialized as JSON, so tuples arrive as lists."""
    return _bind_event("click", _get_action_name(function), args)


def on_click_lazy(name: str, *args: object) -> Attributes:
    """Bind a click to the action `name`, whose module is not imported until the click."""
    return _bind_event("click", name, args)


def on_files_lazy(name: str) -> Attributes:
    return _bind_event("change", name, ())


def on_input[*Args](function: Callable[[App, str, *Args], ActionResult], *args: *Args) -> Attributes:
    """Call `function` with the field's value on every keystroke."""
    return _bind_event("input", _get_action_name(function), args)


def on_leave(function: Callable[[App], ActionResult]) -> Attributes:
    """Call `function` when an edited text field loses focus, or before a navigation or unload while it has focus."""
    return _bind_event("leave", _get_action_name(function), ())


def on_change[*Args](function: Callable[[App, str, *Args], ActionResult], *args: *Args) -> Attributes:
    """Call `function` when an option is selected or an edited text field loses focus."""
    return _bind_event("change", _get_action_name(function), args)


def on_toggle[*Args](function: Callable[[App, bool, *Args], ActionResult], *args: *Args) -> Attributes:
    return _bind_event("change", _get_action_name(function), args)


def on_files[*Args](function: Callable[[App, list[UserFile], *Args], ActionResult], *args: *Args) -> Attributes:
    return _bind_event("change", _get_action_name(function), args)


def on_submit[*Args](function: Callable[[App, Form, *Args], ActionResult], *args: *Args) -> Attributes:
    """Bind a form submission.

    Fields keep their input until the view changes their value, or the form has `data-reset`.
    """
    return _bind_event("submit", _get_action_name(function), args)


def on_keys(function: Callable[[App, str], ActionResult], *keys: str) -> Attributes:
    """Call `function` for `keys` pressed inside a text field, where screen shortcuts are disabled."""
    return _bind_event("keydown", _get_action_name(function), ()) | {"data-keys": " ".join(keys)}


def on_scroll[*Args](function: Callable[[App, float, *Args], ActionResult], *args: *Args) -> Attributes:
    return _bind_event("scroll", _get_action_name(function), args)


def _bind_event(event: str, name: str, args: tuple[Any, ...]) -> Attributes:
    return {f"data-{event}": _encode_json([name, *args])}


def _get_action_name(function: Callable[..., Any]) -> str:
    return f"{function.__module__.removeprefix(_PACKAGE)}:{function.__name__}"
