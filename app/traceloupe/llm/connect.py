"""Opens an LLM client for the command and the Python API, with environment keys, HTTP and a file cache."""

import logging
import os
from collections.abc import AsyncGenerator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, closing
from functools import partial
from pathlib import Path

from traceloupe.llm.client import LLMClient
from traceloupe.llm.failures import FatalError, MissingKeyError
from traceloupe.llm.settings import ApiKey, ProviderSettings
from traceloupe.native.environment import apply_environment, find_api_key, get_default_cache_file, get_key_variable
from traceloupe.native.file_cache import FileCache
from traceloupe.native.http import HttpTransport
from traceloupe.privacy.rules import RedactionRules


def _log_stall(client: LLMClient) -> None:
    if client.stalled_seconds:
        logging.getLogger("traceloupe").warning("Traceloupe: %s", client.delay_status)


@asynccontextmanager
async def open_gate(
    settings: ProviderSettings | None = None,
    *,
    api_key: str | None = None,
    cache: bool | Path = True,
    max_cost: float | None = None,
    rules: RedactionRules | None = None,
    timeout: float | None = None,
    environ: Mapping[str, str] = os.environ,
) -> AsyncGenerator[LLMClient]:
    """Open an `LLMClient`. No API key is required until the first request, so a run without calls works without one."""
    settings = apply_environment(settings or ProviderSettings(), environ)
    if timeout is not None:
        settings = settings.replace(timeout=timeout)
    key = ApiKey(api_key, settings.address) if api_key else find_api_key(settings, environ)
    async with AsyncExitStack() as stack:
        transport = await stack.enter_async_context(HttpTransport())
        path = get_default_cache_file(environ) if cache is True else cache
        file_cache = stack.enter_context(closing(FileCache(path))) if path else None
        client = LLMClient(settings, transport, key, cache=file_cache, max_cost=max_cost, rules=rules)
        client.on_change = partial(_log_stall, client)
        try:
            yield client
        except FatalError as error:
            if key or not (error.kind == "key" or isinstance(error, MissingKeyError)):
                raise
            advice = f"Set {get_key_variable(settings)} to the key for this address, or choose another provider."
            raise type(error)(error.kind, f"{error.message}\n{advice}") from None
