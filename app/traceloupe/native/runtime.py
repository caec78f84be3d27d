"""The `Runtime` of the command and the Python API."""

import os
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from datetime import UTC, datetime

from traceloupe.llm.client import LLMClient
from traceloupe.llm.settings import ProviderSettings
from traceloupe.llm.transport import Transport
from traceloupe.native.http import HttpTransport
from traceloupe.native.options import ProviderOptions
from traceloupe.privacy.rules import RedactionRules


@dataclass(frozen=True)
class NativeRuntime:
    """Picklable, and holds no API key. Each `open_client` starts its own usage totals and spending cap."""

    provider: ProviderOptions

    def resolve_settings(self, defaults: ProviderSettings | None = None) -> ProviderSettings:
        return self.provider.settings(defaults)

    def open_client(
        self, defaults: ProviderSettings | None = None, rules: RedactionRules | None = None
    ) -> AbstractAsyncContextManager[LLMClient]:
        return self.provider.open_client(defaults, rules)

    def open_transport(self) -> AbstractAsyncContextManager[Transport]:
        return HttpTransport()

    def is_code_allowed(self, source: str) -> bool:
        return False  # No consent is stored outside the page. `load_judges` takes it as an argument.

    def now(self) -> datetime:
        return datetime.now(UTC)

    def generate_id(self) -> str:
        return os.urandom(6).hex()


def create_runtime(provider: ProviderOptions | None = None) -> NativeRuntime:
    """Without `provider`, the options come from the TRACELOUPE_ environment variables."""
    return NativeRuntime(provider or ProviderOptions.from_environment())
