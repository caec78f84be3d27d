"""Provider configuration from environment variables: base URLs, API keys and the cache file."""

import os
from collections.abc import Mapping
from pathlib import Path

from traceloupe.llm.settings import VENDOR_URLS, ApiKey, ProviderSettings, clean_base_url, clean_workspace_id
from traceloupe.llm.transport import get_origin


def _get_vendor(settings: ProviderSettings) -> str:
    return "anthropic" if settings.provider == "anthropic" else "openai"


def apply_environment(settings: ProviderSettings, environ: Mapping[str, str]) -> ProviderSettings:
    """Fill in what `settings` leave unset from ANTHROPIC_BASE_URL, OPENAI_BASE_URL and ANTHROPIC_WORKSPACE_ID."""
    if settings.provider == "anthropic" and not settings.workspace_id:
        settings = settings.replace(workspace_id=clean_workspace_id(environ.get("ANTHROPIC_WORKSPACE_ID", "")))
    if settings.base_url:
        return settings
    return settings.replace(base_url=clean_base_url(environ.get(f"{_get_vendor(settings).upper()}_BASE_URL", "")))


def find_api_key(settings: ProviderSettings, environ: Mapping[str, str]) -> ApiKey | None:
    """Return the API key from `environ`. A vendor's key is used only for that vendor or its *_BASE_URL variable."""
    vendor = _get_vendor(settings)
    vendor_url = clean_base_url(environ.get(f"{vendor.upper()}_BASE_URL", "")) or VENDOR_URLS[vendor]
    secret = environ.get("TRACELOUPE_API_KEY", "").strip()
    if not secret and get_origin(vendor_url) == get_origin(settings.address):
        secret = environ.get(f"{vendor.upper()}_API_KEY", "").strip()
    return ApiKey(secret, settings.address) if secret else None


def get_key_variable(settings: ProviderSettings) -> str:
    """Return the name of the environment variable that supplies the API key for `settings`."""
    return f"{_get_vendor(settings).upper()}_API_KEY" if settings.needs_key else "TRACELOUPE_API_KEY"


def get_default_cache_file(environ: Mapping[str, str]) -> Path:
    if path := environ.get("TRACELOUPE_CACHE_FILE"):
        return Path(path)
    # The XDG layout on macOS too, and no "Cache" subdirectory on Windows: existing caches are at these paths.
    from platformdirs.unix import Unix
    from platformdirs.windows import Windows

    directories = Windows if os.name == "nt" and not environ.get("XDG_CACHE_HOME") else Unix
    return directories("traceloupe", appauthor=False, opinion=False).user_cache_path / "answers.sqlite"
