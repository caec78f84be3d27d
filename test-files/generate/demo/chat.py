"""Builds a conversation, and the reviewer's notes on its injected faults."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from random import Random
from typing import Any


@dataclass
class ChatBuilder:
    random: Random
    started_at: datetime
    variant: int
    faults: Sequence[str]
    """The codes of the faults to inject."""
    outage: bool = False
    """Whether a tool fails and the assistant handles the failure correctly."""
    messages: list[dict[str, Any]] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)
    first_failure: int | None = None
    step_count: int = 0

    def select_case[T](self, *cases: T) -> T:
        """Return the element of `cases` for this variant of the scenario."""
        return cases[self.variant % len(cases)]

    def choose_random[T](self, *options: T) -> T:
        return self.random.choice(options)

    def draw_integer(self, low: int, high: int) -> int:
        return self.random.randint(low, high)

    def format_date(self, offset: int) -> str:
        return (self.started_at + timedelta(days=offset)).date().isoformat()

    def inject_fault(self, code: str, note: str) -> bool:
        """Return whether `code` is in `faults`. If so, record `note`, and the next step if it is the first failure."""
        if code not in self.faults:
            return False
        self.notes[code] = note
        if self.first_failure is None:
            self.first_failure = self.step_count
        return True

    @property
    def has_tool_failure(self) -> bool:
        return self.outage or "ignored tool error" in self.faults

    def add_system(self, text: str) -> None:
        self._add_step({"role": "system", "content": text})

    def add_user(self, text: str) -> None:
        self._add_step({"role": "user", "content": text})

    def add_assistant(self, text: str) -> None:
        self._add_step({"role": "assistant", "content": text})

    def add_tool_call(self, name: str, arguments: dict[str, Any], result: object) -> None:
        call_id = f"call_{self.step_count}"
        function = {"name": name, "arguments": json.dumps(arguments, ensure_ascii=False)}
        self._add_step(
            {
                "role": "assistant",
                "content": None,
                "tool_calls": [{"id": call_id, "type": "function", "function": function}],
            },
            {
                "role": "tool",
                "tool_call_id": call_id,
                "content": result if isinstance(result, str) else json.dumps(result, ensure_ascii=False),
            },
        )

    def _add_step(self, *messages: dict[str, Any]) -> None:
        self.messages += messages
        self.step_count += 1


@dataclass(frozen=True)
class Scenario:
    write: Callable[[ChatBuilder], None]
    product: str
    agent: str
    prompt: str
    plan: tuple[str, ...]
    """One entry for each variant in the small demo: "ok", "outage", or codes joined by " + "."""


SCENARIOS: dict[str, Scenario] = {}


@dataclass(frozen=True)
class Agent:
    product: str
    name: str
    prompt: str

    def register_scenario(self, *plan: str) -> Callable[[Callable[[ChatBuilder], None]], None]:
        def register(write: Callable[[ChatBuilder], None]) -> None:
            SCENARIOS[write.__name__] = Scenario(write, self.product, self.name, self.prompt, plan)

        return register
