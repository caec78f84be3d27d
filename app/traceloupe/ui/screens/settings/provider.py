"""This browser's provider settings and API keys. They are stored outside the project, so no export contains them."""

from typing import TYPE_CHECKING

from pydantic import ConfigDict, Field

from traceloupe.llm.settings import ApiKey, ProviderName, ProviderSettings
from traceloupe.records import Record
from traceloupe.services.answer_cache import ProjectCache
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.preferences import Setting

if TYPE_CHECKING:
    from traceloupe.llm.client import LLMClient

_KEY_PREFIX = "keys/"


class ProviderPreferences(Record):
    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    selected: ProviderName = Field(default="anthropic", alias="chosen")
    settings: dict[ProviderName, ProviderSettings] = Field(default_factory=dict)
    """One for each, so that switching to another provider and back loses nothing."""
    remember_key: bool = False


PROVIDERS = Setting("providers", ProviderPreferences)


def get_provider_settings(app: App) -> ProviderSettings:
    providers = app.get_setting(PROVIDERS)
    return providers.settings.get(providers.selected) or ProviderSettings(provider=providers.selected)


def save_provider_settings(app: App, settings: ProviderSettings) -> None:
    providers = app.get_setting(PROVIDERS)
    settings_by_provider = {**providers.settings, settings.provider: settings}
    app.set_setting(PROVIDERS, providers.replace(selected=settings.provider, settings=settings_by_provider))


def create_project_client(app: App) -> LLMClient:
    """Return a new client with this browser's provider and the project's redaction rules and answer cache."""
    from traceloupe.llm.client import LLMClient  # It loads the detectors, which showing a screen does not need.

    settings = get_provider_settings(app)
    return LLMClient(
        settings,
        app.host.transport,
        load_api_key(app, settings.address),
        cache=ProjectCache(app.project),
        rules=app.project.redaction,
        in_browser=True,
    )


def load_api_key(app: App, base_url: str) -> ApiKey | None:
    secret = app.host.tab_journal.get(_KEY_PREFIX + base_url) or app.host.journal.get(_KEY_PREFIX + base_url)
    return ApiKey(secret, base_url) if secret else None


def save_api_key(app: App, key: ApiKey, is_persistent: bool) -> None:
    delete_api_key(app, key.base_url)
    (app.host.journal if is_persistent else app.host.tab_journal).set(_KEY_PREFIX + key.base_url, key.secret)


def delete_api_key(app: App, base_url: str) -> None:
    for store in (app.host.tab_journal, app.host.journal):
        store.remove(_KEY_PREFIX + base_url)


def list_persisted_key_urls(app: App) -> list[str]:
    """Return the base URLs whose API keys persist after this tab closes."""
    return sorted(name.removeprefix(_KEY_PREFIX) for name in app.host.journal.scan(_KEY_PREFIX))
