"""Which parts of each conversation are expanded or collapsed."""

from dataclasses import dataclass, field
from typing import Literal

from traceloupe.ui.framework.actions import action
from traceloupe.ui.framework.app import App

Part = Literal["text", "input", "raw", "media"]

STEP_WINDOW_SIZE = 120
INITIAL_CHARACTER_LIMIT = 20_000
CHARACTER_LIMIT_INCREMENT = 250_000


@dataclass
class ExpansionState:
    toggled: dict[int, frozenset[Part]] = field(default_factory=dict)
    """By step index, the parts whose state differs from the default."""
    limits: dict[int, int] = field(default_factory=dict)
    window_start: int = 0
    window_end: int = STEP_WINDOW_SIZE
    selected_step: int | None = None
    revision: int = 0

    def toggle(self, step: int, *parts: Part) -> None:
        self.toggled[step] = self.toggled.get(step, frozenset()) ^ set(parts)
        self.revision += 1

    def include_step(self, step: int | None) -> None:
        """Move the window to include `step`, if it is newly selected."""
        if step is not None and step != self.selected_step and not self.window_start <= step < self.window_end:
            self.window_start = max(0, step - STEP_WINDOW_SIZE // 2)
            self.window_end = self.window_start + STEP_WINDOW_SIZE
            self.revision += 1
        self.selected_step = step


class _ExpansionStates(dict[str, ExpansionState]):
    pass


def get_expansion_state(app: App, conversation_id: str) -> ExpansionState:
    return app.get_state(_ExpansionStates).setdefault(conversation_id, ExpansionState())


@action
def toggle_part(app: App, conversation_id: str, step: int, part: Part) -> None:
    get_expansion_state(app, conversation_id).toggle(step, part)


@action
def show_more_text(app: App, conversation_id: str, step: int) -> None:
    expansion = get_expansion_state(app, conversation_id)
    expansion.limits[step] = expansion.limits.get(step, INITIAL_CHARACTER_LIMIT) + CHARACTER_LIMIT_INCREMENT
    expansion.revision += 1


@action
def show_more_steps(app: App, conversation_id: str, earlier: bool) -> None:
    expansion = get_expansion_state(app, conversation_id)
    if earlier:
        expansion.window_start = max(0, expansion.window_start - STEP_WINDOW_SIZE)
    else:
        expansion.window_end += STEP_WINDOW_SIZE
    expansion.revision += 1
