"""The vendors' batch APIs, which answer within 24 hours at half the price."""

import json
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol
from urllib.parse import quote

from traceloupe.llm.failures import CallError
from traceloupe.llm.providers.base import MALFORMED_REPLY_ERRORS, ApiRequest
from traceloupe.llm.settings import ProviderSettings
from traceloupe.llm.transport import HttpResponse, get_origin
from traceloupe.parsing.json import loads

_CLOCK_SKEW_SECONDS = 300
_ANTHROPIC_ERROR_STATUSES = {"invalid_request_error": 400, "billing_error": 402, "request_too_large": 413}

type ItemResult = HttpResponse | CallError
"""The response that the request would have had outside a batch, or the reason why it has none."""


@dataclass(frozen=True)
class Submission:
    """Recorded before a batch is created, so that the batch can be found even if the reply with its id is lost."""

    token: str
    request_count: int
    submitted_at: float
    batch_id: str = ""


class Send(Protocol):
    async def __call__(self, url: str, body: bytes | None = None, content_type: str = "") -> HttpResponse:
        """Send an authenticated GET, or a POST of `body`. Raises unless the response is a success."""
        ...


class BatchApi(Protocol):
    """A reply of an unexpected shape raises LookupError, TypeError, ValueError or AttributeError."""

    max_request_count: int
    max_bytes: int

    def encode_item(self, custom_id: str, request: ApiRequest) -> bytes: ...

    async def create_batch(self, submission: Submission, url: str, items: Sequence[bytes]) -> str:
        """Submit `items`, which are requests to `url` for one model, and return the batch's id."""
        ...

    async def find_batches(self, submission: Submission) -> list[str]:
        """Return the ids of the batches that `submission` may have created, oldest first."""
        ...

    async def fetch_results(self, batch_id: str) -> Mapping[str, ItemResult] | CallError | None:
        """Return the results by custom id, an error if the whole batch failed, or None while it is running."""
        ...


class AnthropicBatches:
    max_request_count = 100_000
    max_bytes = 255_000_000

    def __init__(self, settings: ProviderSettings, send: Send) -> None:
        self._url = f"{settings.address.removesuffix('/v1')}/v1/messages/batches"
        self._send = send

    def encode_item(self, custom_id: str, request: ApiRequest) -> bytes:
        return _encode({"custom_id": custom_id, "params": request.body})

    async def create_batch(self, submission: Submission, url: str, items: Sequence[bytes]) -> str:
        return str((await self._send(self._url, b'{"requests":[%s]}' % b",".join(items))).json()["id"])

    async def find_batches(self, submission: Submission) -> list[str]:
        # These batches carry no metadata, so they are matched by size and creation time.
        return [
            str(batch["id"])
            for batch in reversed((await self._send(f"{self._url}?limit=1000")).json()["data"])
            if sum(batch["request_counts"].values()) == submission.request_count
            and datetime.fromisoformat(batch["created_at"]).timestamp() > submission.submitted_at - _CLOCK_SKEW_SECONDS
        ]

    async def fetch_results(self, batch_id: str) -> Mapping[str, ItemResult] | None:
        batch_url = f"{self._url}/{quote(batch_id, safe='')}"
        batch = (await self._send(batch_url)).json()
        if batch["processing_status"] != "ended":
            return None
        # The key is sent with this request, so a reply must not direct it to another server.
        results_url = str(batch.get("results_url") or "")
        if get_origin(results_url) != get_origin(self._url):
            results_url = f"{batch_url}/results"
        return dict(_parse_results(await self._send(results_url), lambda line: self._parse_result(line["result"])))

    @staticmethod
    def _parse_result(result: Any) -> ItemResult:
        match result["type"]:
            case "succeeded":
                return HttpResponse(200, body=_encode(result["message"]))
            case "errored":
                error = result["error"].get("error") or result["error"]
                status = _ANTHROPIC_ERROR_STATUSES.get(error.get("type"), 500)
                return HttpResponse(status, body=_encode({"error": error}))
            case outcome:
                return build_unanswered_error(outcome)


class OpenAIBatches:
    max_request_count = 50_000
    max_bytes = 199_000_000

    def __init__(self, settings: ProviderSettings, send: Send) -> None:
        self._settings = settings
        self._send = send

    def encode_item(self, custom_id: str, request: ApiRequest) -> bytes:
        return _encode({"custom_id": custom_id, "method": "POST", "url": _get_path(request.url), "body": request.body})

    async def create_batch(self, submission: Submission, url: str, items: Sequence[bytes]) -> str:
        batch = {
            "input_file_id": await self._upload_file(b"\n".join([*items, b""])),
            "endpoint": _get_path(url),
            "completion_window": "24h",
            "metadata": {"traceloupe_submission": submission.token},
        }
        return str((await self._send(self._settings.endpoint("/batches"), _encode(batch))).json()["id"])

    async def find_batches(self, submission: Submission) -> list[str]:
        url = self._settings.endpoint("/batches")
        batches = (await self._send(f"{url}{'&' if '?' in url else '?'}limit=100")).json()["data"]
        return [
            str(batch["id"])
            for batch in batches
            if (batch.get("metadata") or {}).get("traceloupe_submission") == submission.token
        ]

    async def fetch_results(self, batch_id: str) -> Mapping[str, ItemResult] | CallError | None:
        batch = (await self._send(self._settings.endpoint(f"/batches/{quote(batch_id, safe='')}"))).json()
        if batch["status"] not in ("completed", "failed", "expired", "cancelled"):
            return None
        results: dict[str, ItemResult] = {}
        for file_id in filter(None, (batch.get("output_file_id"), batch.get("error_file_id"))):
            content = await self._send(self._settings.endpoint(f"/files/{quote(file_id, safe='')}/content"))
            results.update(_parse_results(content, self._parse_result))
        if results or batch["status"] == "completed":
            return results
        causes = [str(error.get("message")) for error in (batch.get("errors") or {}).get("data") or ()]
        return build_unanswered_error(": ".join([batch["status"], *causes[:1]]))

    @staticmethod
    def _parse_result(line: Any) -> ItemResult:
        if response := line.get("response"):
            return HttpResponse(int(response["status_code"]), body=_encode(response["body"]))
        return build_unanswered_error((line.get("error") or {}).get("message") or "no response")

    async def _upload_file(self, content: bytes) -> str:
        boundary = secrets.token_hex(16)
        part_header = f"--{boundary}\r\nContent-Disposition: form-data; name="
        head = (
            f'{part_header}"purpose"\r\n\r\nbatch\r\n'
            f'{part_header}"file"; filename="traceloupe.jsonl"\r\nContent-Type: application/jsonl\r\n\r\n'
        )
        body = b"".join([head.encode(), content, f"\r\n--{boundary}--\r\n".encode()])
        content_type = f"multipart/form-data; boundary={boundary}"
        return str((await self._send(self._settings.endpoint("/files"), body, content_type)).json()["id"])


def create_batch_api(settings: ProviderSettings, send: Send) -> BatchApi:
    return AnthropicBatches(settings, send) if settings.provider == "anthropic" else OpenAIBatches(settings, send)


def build_unanswered_error(cause: object) -> CallError:
    return CallError("server", f"The batch did not answer this request ({str(cause)[:300]}). Run again to retry.")


def _get_path(url: str) -> str:
    """Return the endpoint of `url` as the batch API names it, whatever the base URL."""
    return "/v1/responses" if url.partition("?")[0].endswith("/responses") else "/v1/chat/completions"


def _encode(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")


def _parse_results(response: HttpResponse, parse: Callable[[Any], ItemResult]) -> Iterator[tuple[str, ItemResult]]:
    """Yield results by custom id. A malformed line is skipped, so only its request becomes an error."""
    for text in response.body.splitlines():
        with suppress(*MALFORMED_REPLY_ERRORS, RecursionError):
            line = loads(text)
            yield str(line["custom_id"]), parse(line)
