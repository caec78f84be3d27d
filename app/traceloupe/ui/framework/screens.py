"""The screen registry. Each screen's module is imported when it is first opened."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from importlib import import_module

from htpy import Node

from traceloupe.ui.framework.actions import KeyBinding
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.host import UserFile


@dataclass(frozen=True)
class Panes:
    """Each pane is patched only when its HTML has changed."""

    main: Node
    side: Node = None
    aside: Node = None


@dataclass(frozen=True)
class DropHandler:
    """Handles files with `suffixes` that are dropped on a screen. Other dropped files are imported as traces."""

    suffixes: tuple[str, ...]
    handle_files: Callable[[App, list[UserFile]], Awaitable[None]]


@dataclass(frozen=True)
class Screen:
    view: Callable[[App], Panes | Node]
    keys: Sequence[KeyBinding] = ()
    drop: DropHandler | None = None


SCREEN_PACKAGES = {
    "review": "review",
    "analyze": "analyze",
    "judges": "judges",
    "monitor": "monitor",
    "datasets": "datasets",
    "synthesize": "synthesis",
    "experiments": "experiments",
    "team": "team",
    "shared": "share",
    "privacy": "privacy",
    "settings": "settings",
}
"""From the name in the URL to the package whose `screen.py` has a `SCREEN`."""


def find_screen(name: str) -> Screen:
    screen: Screen = import_module(f"traceloupe.ui.screens.{SCREEN_PACKAGES.get(name, 'review')}.screen").SCREEN
    return screen
