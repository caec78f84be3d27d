"""Warms the provider's prompt cache, whose entry can be read only after the call that writes it has been answered."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from dataclasses import replace

from traceloupe.llm.calls import Usage
from traceloupe.llm.prices import get_min_cached_tokens
from traceloupe.llm.providers.base import Prompt, Provider
from traceloupe.llm.tokens import estimate_tokens


class PromptCacheWarmer:
    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._warmed: dict[int, asyncio.Event] = {}
        self._estimated_prefixes: set[int] = set()

    @asynccontextmanager
    async def wait_until_warm(self, prompt: Prompt) -> AsyncGenerator[bool]:
        """Yield True to the first call with a cacheable prefix. Later calls with that prefix wait until it ends."""
        prefix = _hash_prefix(prompt)
        if prefix in self._warmed:
            await self._warmed[prefix].wait()
            yield False
        elif self._count_cached_tokens(prompt):
            self._warmed[prefix] = asyncio.Event()
            try:
                yield True
            finally:
                self._warmed[prefix].set()
        else:
            yield False

    def estimate_caching(self, prompt: Prompt, usage: Usage) -> Usage:
        """Return `usage` with its prefix written to the cache, or read if an earlier estimate had that prefix."""
        if not (token_count := min(self._count_cached_tokens(prompt), usage.input_tokens)):
            return usage
        if (prefix := _hash_prefix(prompt)) in self._estimated_prefixes:
            return replace(usage, cache_read_tokens=token_count)
        self._estimated_prefixes.add(prefix)
        return replace(usage, cache_write_tokens=token_count)

    def _count_cached_tokens(self, prompt: Prompt) -> int:
        token_count = estimate_tokens(prompt.system) if self._provider.uses_prompt_cache(prompt) else 0
        return token_count if token_count >= get_min_cached_tokens(prompt.model) else 0


def _hash_prefix(prompt: Prompt) -> int:
    return hash((prompt.model, prompt.system))
