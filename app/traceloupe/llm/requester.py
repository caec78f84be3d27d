"""Sends one request to the provider, with authentication, bounded concurrency, retries and error classification."""

import asyncio
import json
import random
import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from traceloupe.llm.failures import CallError, FatalError, MissingKeyError
from traceloupe.llm.limiter import AdaptiveConcurrencyLimiter
from traceloupe.llm.providers.base import ApiRequest, Provider
from traceloupe.llm.providers.errors import (
    ApiErrorResponse,
    classify_api_error,
    is_temporary,
    parse_api_error,
    parse_retry_after,
)
from traceloupe.llm.response_parsing import replace_lone_surrogates
from traceloupe.llm.settings import ApiKey, ProviderSettings
from traceloupe.llm.stalls import StallMonitor
from traceloupe.llm.transport import (
    HttpRequest,
    HttpResponse,
    OversizeError,
    RedirectError,
    TimedOutError,
    Transport,
    TransportError,
    UnreachableError,
    get_origin,
)

_MAX_RETRIES = 3
_MAX_RATE_LIMIT_RETRIES = 8
_MAX_RETRY_AFTER_SECONDS = 300
_TIMEOUT_LIMIT = 3
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_MIN_RATE_LIMITED_CALLS = 3
"""With fewer rate-limited calls, the calls themselves may be the cause, so the run continues."""


@dataclass(frozen=True)
class RetryPolicy:
    sleep: Callable[[float], Awaitable[object]] = asyncio.sleep
    now: Callable[[], float] = time.time
    jitter: Callable[[], float] = random.random
    stall_interval: float = 15
    """Seconds without a response after which the wait is reported."""

    def compute_delay(self, retry: int) -> float:
        return min(0.5 * 2.0**retry, 30) * (1 - self.jitter() / 4)


class RetryingRequester:
    def __init__(
        self,
        settings: ProviderSettings,
        key: ApiKey | None,
        provider: Provider,
        transport: Transport,
        retry_policy: RetryPolicy,
    ) -> None:
        self.limiter = AdaptiveConcurrencyLimiter(settings.concurrency, retry_policy.sleep)
        self.stall_monitor = StallMonitor(retry_policy.stall_interval)
        self._settings = settings
        self._key = key if key and key.matches_base_url(settings.address) else None
        self._provider = provider
        self._transport = transport
        self._retry_policy = retry_policy
        self._server_origin = get_origin(settings.address)
        self._response_count = 0
        self._rate_limited_calls: set[object] = set()
        """The calls that met a rate limit since the last success."""
        self._timeout_generations: list[int] = []
        """The limiter's generation for each request that timed out while the server sent no response at all."""

    def sanitize_message(self, text: str) -> str:
        text = _CONTROL_CHARACTERS.sub("", text)
        return replace_lone_surrogates(self._key.redact_from(text) if self._key else text)

    def get_configuration_error(self) -> str | None:
        """Return a message that names the missing base URL or API key, or None."""
        if not self._settings.address:
            return "A compatible provider needs a base URL, such as http://localhost:11434/v1."
        if self._settings.needs_key and not self._key:
            return f"There is no API key for {self._server_origin}."
        return None

    def validate_configuration(self) -> None:
        if message := self.get_configuration_error():
            raise (MissingKeyError if self._settings.address else FatalError)("setup", message)

    async def post(self, model: str, build_request: Callable[[], ApiRequest]) -> Any:
        """Return the parsed reply. `build_request` runs for each attempt, so it omits features that were rejected."""
        retries = rate_limit_retries = 0
        initial_response_count, call_token = self._response_count, object()
        while True:
            try:
                async with self.limiter.acquire_slot() as generation:
                    api_request, response_count = build_request(), self._response_count
                    request = self._build_http_request(api_request.url, api_request.body, self._settings.timeout)
                    with self.stall_monitor.track_request():
                        response = await self._transport.send(request)
            except TransportError as error:
                if isinstance(error, TimedOutError):
                    # A local server answers one call at a time, and the others spend their time in its queue.
                    self.limiter.decrease_limit(generation)
                    if self._response_count == response_count:
                        self._record_timeout(generation, error)
                self._raise_unless_retryable(
                    error, retries, has_other_responses=self._response_count > initial_response_count
                )
                initial_response_count = self._response_count
                await self._retry_policy.sleep(self._retry_policy.compute_delay(retries))
                retries += 1
                continue
            self._response_count += 1
            self._timeout_generations.clear()
            reply = response.json()
            api_error = self.inspect_response(api_request, response, reply)
            if api_error is None:
                self.limiter.increase_limit()
                self._rate_limited_calls.clear()
                return reply
            if build_request() != api_request:
                continue
            is_rate_limited = api_error.status in (429, 529)
            is_exhausted = rate_limit_retries >= _MAX_RATE_LIMIT_RETRIES if is_rate_limited else retries >= _MAX_RETRIES
            if is_exhausted or not is_temporary(api_error, response):
                raise self.classify_error(api_error, model)
            retry_after_seconds = parse_retry_after(response, self._retry_policy.now())
            if retry_after_seconds and retry_after_seconds > _MAX_RETRY_AFTER_SECONDS:
                advice = f"asks to wait {retry_after_seconds / 60:,.0f} minutes. Run again then."
                raise FatalError("quota", f"{self._server_origin} {advice} It said: {api_error.message}")
            if is_rate_limited:
                self._raise_if_persistently_rate_limited(call_token, api_error)
                backoff_exponent = max(rate_limit_retries, min(self.limiter.rate_limit_count, _MAX_RATE_LIMIT_RETRIES))
                await self.limiter.pause_calls(
                    generation,
                    self._retry_policy.compute_delay(backoff_exponent)
                    if retry_after_seconds is None
                    else retry_after_seconds,
                )
                rate_limit_retries += 1
            else:
                await self._retry_policy.sleep(
                    self._retry_policy.compute_delay(retries) if retry_after_seconds is None else retry_after_seconds
                )
                retries += 1

    async def get(self, url: str) -> Any:
        """Send a GET request without retries, for an interactive connection test. Returns the parsed reply."""
        try:
            response = await self._transport.send(self._build_http_request(url, None, 20))
        except TransportError as error:
            raise FatalError("unreachable", str(error)) from error
        reply = response.json()
        if api_error := parse_api_error(response, reply, self.sanitize_message):
            raise self.classify_error(api_error, self._settings.chosen_model)
        return reply

    async def send_once(self, url: str, body: bytes | None, content_type: str, max_response_bytes: int) -> HttpResponse:
        """Send an authenticated GET, or a POST of `body`, and return the response whatever its status."""
        request = self._build_http_request(url, None, self._settings.timeout)
        headers = {**request.headers, "content-type": content_type} if content_type else request.headers
        method = "GET" if body is None else "POST"
        return await self._transport.send(HttpRequest(url, method, headers, body, request.timeout, max_response_bytes))

    def inspect_response(self, request: ApiRequest, response: HttpResponse, reply: Any) -> ApiErrorResponse | None:
        """Return the error in `response`, if any, and disable the optional features of `request` that it rejects."""
        if api_error := parse_api_error(response, reply, self.sanitize_message):
            self._provider.disable_unsupported_features(request.body, api_error)
        return api_error

    def classify_error(self, api_error: ApiErrorResponse, model: str) -> CallError | FatalError:
        return classify_api_error(api_error, self._server_origin, model, bool(self._key))

    def _build_http_request(self, url: str, body: dict[str, Any] | None, timeout: float) -> HttpRequest:
        self.validate_configuration()
        headers = self._provider.build_headers(self._key.secret if self._key else "")
        if body is None:
            return HttpRequest(url, "GET", headers, None, timeout)
        # Truncated logs can contain lone UTF-16 surrogates, which UTF-8 cannot encode; errors="replace" substitutes
        # them.
        return HttpRequest(url, "POST", headers, json.dumps(body, ensure_ascii=False).encode(errors="replace"), timeout)

    def _record_timeout(self, generation: int, error: TimedOutError) -> None:
        """Raise FatalError if requests still time out at the reduced concurrency of a second generation."""
        self._timeout_generations.append(generation)
        if len(self._timeout_generations) >= _TIMEOUT_LIMIT and len(set(self._timeout_generations)) > 1:
            raise FatalError(
                "timeout",
                f"Stopped after {len(self._timeout_generations)} timeouts in a row. {error} Check the server, "
                "or raise the timeout in Settings or with --llm-timeout.",
            ) from error

    def _raise_if_persistently_rate_limited(self, call: object, api_error: ApiErrorResponse) -> None:
        self._rate_limited_calls.add(call)
        if (
            self.limiter.rate_limit_count >= _MAX_RATE_LIMIT_RETRIES
            and len(self._rate_limited_calls) >= _MIN_RATE_LIMITED_CALLS
        ):
            raise FatalError(
                "quota",
                f"{self._server_origin} turns every call away, even after {self.limiter.rate_limit_count} waits. "
                "Check your account's rate limits, or run again later. "
                f"It said (HTTP {api_error.status}): {api_error.message}",
            )

    def _raise_unless_retryable(self, error: TransportError, retries: int, has_other_responses: bool) -> None:
        if isinstance(error, RedirectError):
            raise FatalError("address", str(error)) from error
        is_unreachable = isinstance(error, UnreachableError)
        # A server that has never answered is more likely absent than busy, and a timeout has cost minutes already.
        retries_once = isinstance(error, TimedOutError) or (is_unreachable and not self._response_count)
        if retries < (1 if retries_once else _MAX_RETRIES) and not isinstance(error, OversizeError):
            return
        if is_unreachable and not has_other_responses:
            raise FatalError("unreachable", str(error)) from error
        raise CallError("server", str(error)) from error
