"""The interface between the LLM client and the providers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from traceloupe.llm.calls import Config, Message, Tool, ToolCall, Usage
from traceloupe.llm.failures import CallError
from traceloupe.llm.providers.errors import ApiErrorResponse

MALFORMED_REPLY_ERRORS = (LookupError, TypeError, ValueError, AttributeError)


@dataclass(frozen=True)
class Prompt:
    """A call after redaction: every text is one plain string."""

    model: str
    system: str
    messages: Sequence[Message]
    max_output_tokens: int
    config: Config
    tools: Sequence[Tool]
    schema: Mapping[str, Any] | None
    strict_schema: Mapping[str, Any] | None

    @property
    def text(self) -> str:
        return "\n".join([self.system, *(str(message.text) for message in self.messages)])


@dataclass(frozen=True)
class Completion:
    text: str
    tool_calls: Sequence[ToolCall] = ()
    usage: Usage = field(default_factory=Usage)
    failure: CallError | None = None
    """Carried beside the usage, because a refused or cut-off answer is paid for too."""
    is_retryable: bool = False
    """The same request may succeed when it is sent again."""


@dataclass(frozen=True)
class ApiRequest:
    url: str
    body: dict[str, Any]


class Provider(Protocol):
    def build_headers(self, key: str) -> dict[str, str]: ...

    def build_request(self, prompt: Prompt) -> ApiRequest: ...

    def build_canonical_request(self, prompt: Prompt) -> ApiRequest:
        """Return the request whose hash is the cache key. It is never sent.

        Stored answers depend on its exact JSON, key order included. Anything that only changes how an answer is
        delivered or billed, such as the endpoint or prompt caching, belongs in `build_request`.
        """
        ...

    def uses_prompt_cache(self, prompt: Prompt) -> bool:
        """Whether the request asks the provider to cache the system prompt, if that is long enough."""
        ...

    def list_ignored_options(self, prompt: Prompt) -> list[str]:
        """Return the names of the settings in `prompt.config` that the request body omits."""
        ...

    def parse_completion(self, reply: Any, prompt: Prompt) -> Completion:
        """May raise LookupError, TypeError, ValueError or AttributeError on a reply of another shape."""
        ...

    def disable_unsupported_features(self, request_body: Mapping[str, Any], api_error: ApiErrorResponse) -> None:
        """If `api_error` rejects an optional feature of `request_body`, omit it from the model's later requests."""
        ...

    def build_models_url(self, previous_page: Any) -> str | None:
        """Return the URL of the model list's next page, or None after the last.

        `previous_page` is None for the first.
        """
        ...


def build_truncation_error(prompt: Prompt) -> CallError:
    return CallError(
        "cut_off",
        f"The answer was cut off at {prompt.max_output_tokens:,} output tokens or at the end of the model's context. "
        "Raise “max output tokens”; thinking counts towards it.",
    )


def build_refusal_error(reason: object) -> CallError:
    return CallError("refusal", f"The model declined to answer: {reason or 'no reason given'}")


def sum_token_counts(usage: Any, *names: str) -> int:
    """Return the sum of the counters `names` in `usage`. A server may omit any of them or set it to null."""
    counts = [usage.get(name) for name in names] if isinstance(usage, dict) else []
    return sum(count for count in counts if isinstance(count, int) and count > 0)
