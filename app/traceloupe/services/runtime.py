"""What a service needs from its entry point: the page, the command or the Python API."""

from contextlib import AbstractAsyncContextManager
from datetime import datetime
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from traceloupe.llm.client import LLMClient
    from traceloupe.llm.settings import ProviderSettings
    from traceloupe.llm.transport import Transport
    from traceloupe.privacy.rules import RedactionRules


class Runtime(Protocol):
    def resolve_settings(self, defaults: ProviderSettings | None = None) -> ProviderSettings:
        """Return the user's provider settings. `defaults`, such as a judge's model, fill in the unset ones."""

    def open_client(
        self, defaults: ProviderSettings | None = None, rules: RedactionRules | None = None
    ) -> AbstractAsyncContextManager[LLMClient]:
        """Open an LLM client for `resolve_settings(defaults)` that redacts by `rules`. Opening needs no API key."""

    def open_transport(self) -> AbstractAsyncContextManager[Transport]:
        """Open an HTTP transport for requests that are not model calls."""

    def is_code_allowed(self, source: str) -> bool:
        """Return whether the user has consented to running the Python `source`, which a project holds."""

    def now(self) -> datetime:
        """Return the current time, with a time zone."""

    def generate_id(self) -> str:
        """Return a new unique id."""
