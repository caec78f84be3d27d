"""The request and reply types of the LLM client."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import add
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from traceloupe.privacy.redactor import Redactor


class Fixed(str):
    """Text that is sent unredacted: built-in instructions, or text that the call's redactor has already processed.

    Joining or formatting it returns a plain string, which is redacted, so a mistake cannot leak data.
    """

    __slots__ = ()


type Text = str | Sequence[str]
"""One string, or parts that are concatenated. Every part except a `Fixed` one is redacted."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str = ""
    parameters: Mapping[str, Any] = field(default_factory=lambda: {"type": "object", "properties": {}})


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: Any


@dataclass(frozen=True)
class Message:
    role: Literal["user", "assistant", "tool"]
    text: Text = ""
    tool_calls: Sequence[ToolCall] = ()
    tool_call_id: str = ""
    """Which call a "tool" message answers."""


@dataclass(frozen=True)
class Config:
    """A setting that the model does not accept is left out, and named in the reply's `notes`."""

    temperature: float | None = None
    top_p: float | None = None
    stop: Sequence[str] = ()
    effort: str = ""
    max_output_tokens: int | None = None


@dataclass(frozen=True)
class Call[T]:
    user: Text = ""
    """The last user message. It follows `messages`."""
    system: Text = ""
    messages: Sequence[Message] = ()
    reply: type[T] | None = None
    """A pydantic model. It gives the schema, and `Reply.value` is an instance of it."""
    schema: Mapping[str, Any] | None = None
    """A JSON Schema, which is sent unredacted. Without `reply`, `Reply.value` is the parsed JSON."""
    check: Callable[[T], object] | None = None
    """Raise ValueError to make a well-formed answer count as unreadable, which keeps it out of the cache."""
    tools: Sequence[Tool] = ()
    config: Config = Config()
    model: str = ""
    redactor: Redactor | None = None
    """None creates a new redactor for the call."""
    redact: bool = True
    restore: bool = False
    """Put the original values back in place of the placeholders in the reply."""
    cache: bool = True
    salt: str = ""
    """Distinguishes identical calls in the cache, so that each is sent once and a resumed run still finds it."""
    expected_output_tokens: int = 400
    """Used for estimates only."""
    is_splittable: bool = False
    """The caller retries a "too_long" error with shorter calls, so the circuit breaker does not count that error."""


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    """The part of the input that came from the provider's own prompt cache."""
    cache_write_tokens: int = 0

    def __add__(self, other: Usage) -> Usage:
        return Usage(*map(add, vars(self).values(), vars(other).values(), strict=True))

    @property
    def total(self) -> int:
        return self.input_tokens + self.output_tokens


@dataclass(frozen=True)
class Reply[T]:
    value: T
    """The reply model, the parsed JSON, or else the text."""
    text: str
    model: str
    usage: Usage
    """The tokens of the original request, also when the reply comes from the cache."""
    cached: bool = False
    tool_calls: Sequence[ToolCall] = ()
    notes: Sequence[str] = ()
