"""The `Runtime` of the page."""

from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from traceloupe.llm.settings import ProviderSettings
from traceloupe.llm.transport import Transport
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.settings.provider import create_project_client, get_provider_settings

if TYPE_CHECKING:
    from traceloupe.llm.client import LLMClient
    from traceloupe.privacy.rules import RedactionRules


@dataclass(frozen=True)
class PageRuntime:
    """Settings always names the provider, so `defaults` have no effect. A call may still name its own model."""

    app: App
    client: LLMClient | None = None
    """The client of a confirmed run, with its spending cap and job bar. None creates one for each `open_client`."""

    def resolve_settings(self, defaults: ProviderSettings | None = None) -> ProviderSettings:
        return self.client.settings if self.client else get_provider_settings(self.app)

    def open_client(
        self, defaults: ProviderSettings | None = None, rules: RedactionRules | None = None
    ) -> AbstractAsyncContextManager[LLMClient]:
        """`rules` default to the project's."""
        client = self.client or create_project_client(self.app)
        if rules is not None:
            client.rules = rules
        return nullcontext(client)

    def open_transport(self) -> AbstractAsyncContextManager[Transport]:
        return nullcontext(self.app.host.transport)

    def is_code_allowed(self, source: str) -> bool:
        from traceloupe.experiments.user_code import build_judge_program
        from traceloupe.ui.screens.experiments.code_consent import has_consent

        return has_consent(self.app, build_judge_program(source))

    def now(self) -> datetime:
        return self.app.host.now()

    def generate_id(self) -> str:
        return self.app.host.generate_id()
