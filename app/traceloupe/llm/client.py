"""The LLM client: adds redaction, caching, a spending cap and usage totals to the retrying requester."""

import asyncio
import json
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from typing import TYPE_CHECKING, Any, Protocol
from weakref import WeakValueDictionary

from traceloupe.llm.batch import run_batch
from traceloupe.llm.calls import Call, Reply, ToolCall, Usage
from traceloupe.llm.circuit_breaker import CircuitBreaker
from traceloupe.llm.cost import CostTracker, UsageTotals, calculate_cost
from traceloupe.llm.failures import CallError, FatalError
from traceloupe.llm.prompt_cache import PromptCacheWarmer
from traceloupe.llm.prompts import PreparedCall, prepare_call
from traceloupe.llm.providers.anthropic import Anthropic
from traceloupe.llm.providers.base import MALFORMED_REPLY_ERRORS, ApiRequest, Completion, Provider, sum_token_counts
from traceloupe.llm.providers.openai import OpenAI
from traceloupe.llm.requester import RetryingRequester, RetryPolicy
from traceloupe.llm.response_parsing import strip_thinking
from traceloupe.llm.settings import ApiKey, ProviderSettings
from traceloupe.llm.tokens import estimate_tokens
from traceloupe.llm.transport import Transport, get_origin
from traceloupe.privacy.redactor import Redactor
from traceloupe.privacy.rules import RedactionRules

if TYPE_CHECKING:
    from traceloupe.llm.batch_requester import BatchRequester

# With OpenAI's 8,192 tokens a text, this stays under its 300,000 tokens a request.
_TEXTS_PER_EMBEDDING_CALL = 32
_MAX_MODEL_PAGES = 20
_MAX_RESENDS = 2
_MAX_BATCHED_CALLS = 100_000


class Cache(Protocol):
    """A mapping, such as a dict, from request hashes to answers that still contain their placeholders."""

    def get(self, key: str, /) -> str | None: ...

    def __setitem__(self, key: str, answer: str, /) -> None: ...


@dataclass(frozen=True)
class RequestPreview:
    url: str
    body: dict[str, Any]
    """Exactly what is sent, apart from the headers."""
    text: str
    """The same prompt for people to read, or to paste into a chat."""


class LLMClient:
    """The client for one run. It holds the run's usage totals, its spending cap and the server's rejected features."""

    def __init__(
        self,
        settings: ProviderSettings,
        transport: Transport,
        key: ApiKey | None = None,
        *,
        cache: Cache | None = None,
        max_cost: float | None = None,
        rules: RedactionRules | None = None,
        in_browser: bool = False,
        retry_policy: RetryPolicy | None = None,
    ) -> None:
        self.settings = settings
        self.transport = transport
        self.rules = rules or RedactionRules()
        self.cost_tracker = CostTracker(settings, max_cost)
        self._cache = cache
        self._locks_by_cache_key: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._may_emit_thinking = not settings.needs_key
        self._provider = _create_provider(settings, in_browser)
        self._canonical_provider = _create_provider(settings, in_browser)
        """Never disables a feature, so a call's cache key is the same before and after the server rejects one."""
        self._retry_policy = retry_policy or RetryPolicy()
        self._requester = RetryingRequester(settings, key, self._provider, transport, self._retry_policy)
        self._batch_requester: BatchRequester | None = None
        self._cache_warmer = PromptCacheWarmer(self._provider)
        self.on_change: Callable[[], None] = lambda: None
        """Called when a call's usage is recorded, when a rate limit starts a pause, and while the server is stalled."""
        self._breaker = CircuitBreaker()
        self._requester.limiter.on_pause = self._requester.stall_monitor.on_stall = lambda: self.on_change()

    @contextmanager
    def use_batch_api(self) -> Generator[None]:
        """Send and price this block's calls through the provider's batch API. The cache records the open batches."""
        from traceloupe.llm.batch_requester import BatchRequester  # The page never uses it.

        self._batch_requester = BatchRequester(
            self.settings, self._requester, self._retry_policy, self._cache, lambda: self.on_change()
        )
        try:
            yield
        finally:
            self._batch_requester.close()
            self._batch_requester = None

    @property
    def concurrency(self) -> int:
        """The number of calls that a run should keep pending. A batch holds only calls that are pending together."""
        return _MAX_BATCHED_CALLS if self._batch_requester else self.settings.concurrency

    @property
    def spent(self) -> UsageTotals:
        return self.cost_tracker.spent

    @property
    def stalled_seconds(self) -> float | None:
        """The seconds without a response from the server, once they exceed `RetryPolicy.stall_interval`."""
        return self._requester.stall_monitor.stalled_seconds

    @property
    def delay_status(self) -> str | None:
        """The reason why no call is completing, for a progress display."""
        if self._requester.limiter.is_paused:
            return "rate limited, waiting"
        if seconds := self.stalled_seconds:
            server = get_origin(self.settings.address)
            return f"no response from {server} for {seconds:.0f} s (timeout {self.settings.timeout:g} s)"
        return self._batch_requester.status if self._batch_requester else None

    def raise_if_all_failed(self, min_count: int = 3) -> None:
        """Call at the end of a run that may have been too short to stop early. Raises FatalError.

        Fewer than `min_count` failures stay ordinary row errors.
        """
        if error := self._breaker.find_total_failure(min_count):
            raise error

    @property
    def can_embed(self) -> bool:
        return bool(self.settings.chosen_embedding_model)

    def get_configuration_error(self) -> str | None:
        """Return a message that names the missing base URL or API key, or None. A call may supply its own model."""
        return self._requester.get_configuration_error()

    def validate_configuration(self) -> None:
        """Raise the message of `get_configuration_error()` as a FatalError, if there is one."""
        self._requester.validate_configuration()

    def prepare_call[T](self, call: Call[T]) -> PreparedCall[T]:
        return prepare_call(call, self.settings.chosen_model, self.settings.max_output_tokens, self.rules)

    def preview(self, call: Call[Any]) -> RequestPreview:
        prepared = self.prepare_call(call)
        request = self._provider.build_request(prepared.prompt)
        return RequestPreview(request.url, request.body, prepared.text)

    def estimate(self, calls: Iterable[Call[Any]]) -> UsageTotals:
        total = UsageTotals()
        for call in calls:
            prepared = self.prepare_call(call)
            if self._load_cached_completion(self._compute_cache_key(prepared)):
                total += UsageTotals(cached=1)
            else:
                usage = self._cache_warmer.estimate_caching(prepared.prompt, _estimate_call_usage(prepared))
                is_batched = self._batch_requester is not None and not usage.cache_write_tokens
                cost = calculate_cost(usage, self.settings, prepared.prompt.model, is_batched)
                total += UsageTotals(1, 0, usage, cost)
        return total

    async def ask[T](self, call: Call[T]) -> Reply[T]:
        """Raises CallError when this call fails, and FatalError when the run should stop."""
        prepared = self.prepare_call(call)
        key = self._compute_cache_key(prepared)
        if key is None:
            return await self._resolve_call(prepared, None)
        # Identical calls are serialized, so later ones read the first one's cached answer and are not billed.
        async with self._locks_by_cache_key.setdefault(key, asyncio.Lock()):
            return await self._resolve_call(prepared, key)

    async def _resolve_call[T](self, prepared: PreparedCall[T], key: str | None) -> Reply[T]:
        if cached_completion := self._load_cached_completion(key):
            try:
                reply = self._build_reply(prepared, cached_completion, cached=True)
            except CallError:
                pass  # The cached answer fails the caller's current validation, so request a new one.
            else:
                self.cost_tracker.spent += UsageTotals(cached=1)
                self._breaker.record_success()
                return reply
        call_index = self._breaker.start_call()
        try:
            completion = await self._request_completion(prepared)
            for _ in range(_MAX_RESENDS):
                if completion.is_retryable:
                    completion = await self._request_completion(prepared)
            if completion.failure:
                raise completion.failure
            reply = self._build_reply(prepared, completion, cached=False)
        except CallError as error:
            failure = CallError(error.kind, self._requester.sanitize_message(error.message))
            if failure.kind == "too_long" and prepared.call.is_splittable:
                self._breaker.discard_call(call_index)
                raise failure from None
            fatal_error = self._breaker.record_failure(call_index, failure)
            # A batch is already paid for, so stopping early would save nothing.
            raise (fatal_error if fatal_error and not self._batch_requester else failure) from None
        self._breaker.record_success()
        if key and self._cache is not None:
            self._cache[key] = json.dumps([completion.text, completion.usage, completion.tool_calls], default=vars)
        return reply

    async def embed_texts(self, texts: Sequence[str], redactor: Redactor | None = None) -> list[list[float]]:
        """Return one vector per text. Each text is redacted first, by `redactor` or else by a new one."""
        if not self.can_embed:
            raise FatalError("setup", "No embedding model is set. Choose one from OpenAI or a compatible server.")
        size = _TEXTS_PER_EMBEDDING_CALL
        groups = (
            # OpenAI rejects an empty text.
            [
                (redactor or Redactor.from_values(self.rules, text)).redact_text(text) or " "
                for text in texts[start : start + size]
            ]
            for start in range(0, len(texts), size)
        )
        batches = run_batch(groups, self._embed_batch, concurrency=self.settings.concurrency, ordered=True)
        return [vector async for vectors in batches for vector in vectors]

    async def list_models(self) -> list[str]:
        models: list[str] = []
        page = None
        try:
            for _ in range(_MAX_MODEL_PAGES):
                if not (url := self._provider.build_models_url(page)):
                    break
                page = await self._requester.get(url)
                models += [str(entry["id"]) for entry in page["data"] or ()]
        except MALFORMED_REPLY_ERRORS:
            advice = "Check the base URL, which for most compatible servers ends in /v1."
            raise FatalError(
                "address", f"{get_origin(self.settings.address)} did not list any models. {advice}"
            ) from None
        return models

    async def _request_completion(self, prepared: PreparedCall[Any]) -> Completion:
        prompt, batches = prepared.prompt, self._batch_requester
        if not prompt.model:
            self.validate_configuration()
            raise FatalError("setup", "No model is chosen. Name one in Settings or with --model.")
        is_submitted = batches is not None and batches.is_submitted(self._hash_request(prepared))
        async with nullcontext(False) if is_submitted else self._cache_warmer.wait_until_warm(prompt) as is_warm_up:
            return await self._send_call(prepared, None if is_warm_up else batches)

    async def _send_call(self, prepared: PreparedCall[Any], batches: BatchRequester | None) -> Completion:
        prompt, expected, is_batched = prepared.prompt, _estimate_call_usage(prepared), batches is not None
        post = partial(batches.post, self._hash_request(prepared)) if batches else self._requester.post
        async with self.cost_tracker.reserve_budget(prompt.model, expected, prompt.max_output_tokens, is_batched):
            reply = await post(prompt.model, lambda: self._provider.build_request(prompt))
            try:
                completion = self._provider.parse_completion(reply, prompt)
            except MALFORMED_REPLY_ERRORS:
                advice = "If every call fails like this, check the provider and the base URL."
                completion = Completion("", failure=CallError("unreadable", f"The reply holds no answer. {advice}"))
            # Estimate the usage if the server reports none, so that the cap still applies.
            estimated_usage = Usage(expected.input_tokens, estimate_tokens(completion.text))
            self.cost_tracker.record_usage(
                prompt.model, completion.usage if completion.usage.total else estimated_usage, is_batched
            )
        self.on_change()
        return completion

    def _build_reply[T](self, prepared: PreparedCall[T], completion: Completion, cached: bool) -> Reply[T]:
        text = strip_thinking(completion.text) if self._may_emit_thinking else completion.text
        if not text.strip() and not completion.tool_calls:
            raise CallError("unreadable", "The model's answer is empty.")
        # A reply with tool calls is not the final answer, so it is not validated against the schema.
        value = (
            prepared.restore_value(text)
            if completion.tool_calls and not prepared.call.reply
            else prepared.parse_reply(text)
        )
        return Reply(
            value,
            prepared.restore_value(text),
            prepared.prompt.model,
            completion.usage,
            cached,
            [
                ToolCall(call.id, prepared.restore_tool_name(call.name), prepared.restore_value(call.arguments))
                for call in completion.tool_calls
            ],
            [
                f"{name} was left out: the model does not accept it."
                for name in self._provider.list_ignored_options(prepared.prompt)
            ],
        )

    def _compute_cache_key(self, prepared: PreparedCall[Any]) -> str | None:
        return self._hash_request(prepared) if self._cache is not None and prepared.call.cache else None

    def _hash_request(self, prepared: PreparedCall[Any]) -> str:
        request = self._canonical_provider.build_canonical_request(prepared.prompt)
        return sha256(json.dumps([request.url, request.body, prepared.call.salt]).encode()).hexdigest()[:32]

    def _load_cached_completion(self, key: str | None) -> Completion | None:
        if not key or self._cache is None or not (saved := self._cache.get(key)):
            return None
        text, usage, tool_calls = json.loads(saved)
        return Completion(text, [ToolCall(**call) for call in tool_calls], Usage(**usage))

    async def _embed_batch(self, texts: list[str]) -> list[list[float]]:
        model, expected = self.settings.chosen_embedding_model, Usage(sum(map(estimate_tokens, texts)))
        request = ApiRequest(self.settings.endpoint("/embeddings"), {"model": model, "input": texts})
        async with self.cost_tracker.reserve_budget(model, expected, 0):
            reply = await self._requester.post(model, lambda: request)
            try:
                self.cost_tracker.record_usage(
                    model, Usage(sum_token_counts(reply.get("usage"), "prompt_tokens") or expected.total)
                )
                vectors = {entry.get("index", 0): list(map(float, entry["embedding"])) for entry in reply["data"]}
                return [vectors[index] for index in range(len(texts))]
            except MALFORMED_REPLY_ERRORS:
                raise CallError("unreadable", f"{model} did not return an embedding for each text.") from None


def _create_provider(settings: ProviderSettings, in_browser: bool) -> Provider:
    return Anthropic(settings, in_browser) if settings.provider == "anthropic" else OpenAI(settings)


def _estimate_call_usage(prepared: PreparedCall[Any]) -> Usage:
    output = min(prepared.call.expected_output_tokens, prepared.prompt.max_output_tokens)
    return Usage(estimate_tokens(prepared.text), output)
