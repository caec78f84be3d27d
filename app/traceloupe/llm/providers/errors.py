"""Parses a server's error response and classifies it: retry, fail one row, or stop the run."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC
from typing import Any

from traceloupe.llm.failures import CallError, FatalError
from traceloupe.llm.transport import HttpResponse

_QUOTA_EXHAUSTED = re.compile(
    r"insufficient_quota|credit.balance|billing_(not_active|error)|spend_limit_(reached|exceeded)|insufficient credit"
    r"|specified (workspace )?API usage limits",
    re.IGNORECASE,
)
_TOO_LONG = re.compile(
    r"context.(length|size|window)|prompt is too long|request_too_large|maximum (prompt|input|model) length"
    r"|too many (input )?tokens|input.{0,40}(too (long|large)|exceeds)|string_above_max_length",
    re.IGNORECASE,
)
_REQUEST_EXCEEDS_RATE_LIMIT = "Request too large"
"""OpenAI's 429 message for one request above the account's tokens per minute. Retrying cannot succeed."""
_FILTERED = re.compile(r"content.(filter|policy)|moderation|flagged|invalid_prompt", re.IGNORECASE)
_MODEL_NOT_FOUND = re.compile(
    r"model_not_found|(invalid|unknown|not a valid) model|no models? loaded|^model: "
    r"|model.{0,120}(not found|does not exist|data retention)",
    re.IGNORECASE,
)
_INVALID_KEY = re.compile(
    r"invalid_api_key|authentication_error|api.key.(not valid|invalid)|valid api key", re.IGNORECASE
)
_OUTPUT_CAP = re.compile(r"max_(completion_)?tokens.{0,40}(too large|>|at most|less than)", re.IGNORECASE)


@dataclass(frozen=True)
class ApiErrorResponse:
    status: int
    message: str
    codes: str
    """The error's type, code and parameter, joined."""
    has_success_status: bool
    """Whether the error came in a response with a 2xx status."""

    @property
    def full_text(self) -> str:
        return f"{self.message} {self.codes}"


def parse_api_error(response: HttpResponse, reply: Any, sanitize: Callable[[str], str]) -> ApiErrorResponse | None:
    """Return the error in `response`, even if its status is 2xx, or None. `reply` is its parsed body."""
    if isinstance(reply, list) and len(reply) == 1:
        reply = reply[0]
    match reply:
        case {"error": error} if error:
            pass
        case {"choices": [{"error": error}, *_]}:
            pass
        case _:
            error = None
    if response.ok and not error:
        return None
    error = error or reply
    if not isinstance(error, dict):
        is_html = response.text.lstrip().startswith("<")
        error = {"message": error or ("a web page instead of JSON" if is_html else response.text)}
    details = error.get("details")
    codes = [error.get(name) for name in ("type", "code", "param")]
    codes.append(details.get("error_code") if isinstance(details, dict) else None)
    # Sanitize before truncating, or part of an API key could remain.
    message = sanitize(str(error.get("message") or error.get("detail") or "no details"))
    status = error["code"] if response.ok and isinstance(error.get("code"), int) else response.status
    return ApiErrorResponse(
        status, " ".join(message[:500].split()), " ".join(str(code) for code in codes if code), response.ok
    )


def is_temporary(api_error: ApiErrorResponse, response: HttpResponse) -> bool:
    if _QUOTA_EXHAUSTED.search(api_error.full_text) or _REQUEST_EXCEEDS_RATE_LIMIT in api_error.message:
        return False
    if (advice := response.headers.get("x-should-retry")) in ("true", "false"):
        return advice == "true"
    if api_error.status == 402:
        return "retry-after" in response.headers
    if api_error.has_success_status or api_error.status == 501:
        return api_error.status == 429
    return api_error.status in (408, 409, 429) or (
        api_error.status >= 500 and not _TOO_LONG.search(api_error.full_text)
    )


def classify_api_error(
    api_error: ApiErrorResponse, server_origin: str, model: str, has_key: bool
) -> CallError | FatalError:
    status, full_text = api_error.status, api_error.full_text
    server_message = f"It said{'' if api_error.has_success_status else f' (HTTP {status})'}: {api_error.message}"
    if status == 402 or _QUOTA_EXHAUSTED.search(full_text):
        return FatalError(
            "quota",
            f"Your account at {server_origin} is out of credit or at its limit. Check billing. {server_message}",
        )
    if "CORS requests are not allowed" in full_text:
        advice = "Your organisation does not allow calls from a browser. Use the traceloupe command instead."
        return FatalError("key", f"{advice} {server_message}")
    if status < 429 and "anthropic-workspace-id" in full_text:
        advice = "Enter the workspace ID in Settings or set ANTHROPIC_WORKSPACE_ID, or use a workspace's own key."
        return FatalError(
            "setup", f"{server_origin} needs a valid workspace ID with this API key. {advice} {server_message}"
        )
    if status in (400, 403) and _FILTERED.search(full_text):
        return CallError("refusal", f"The content filter at {server_origin} blocked the request. {server_message}")
    if status == 429 and _REQUEST_EXCEEDS_RATE_LIMIT in full_text:
        return CallError("too_long", f"The text is longer than your account's rate limit allows. {server_message}")
    if status != 429 and (status == 413 or _TOO_LONG.search(full_text)):
        return CallError(
            "too_long", f"The text is too long for {model}. Use a model with a larger context. {server_message}"
        )
    if status < 429 and _MODEL_NOT_FOUND.search(full_text):
        return FatalError(
            "model", f"{server_origin} cannot serve the model “{model}”. Choose one that it lists. {server_message}"
        )
    if status in (401, 403, 407) or _INVALID_KEY.search(full_text):
        cause = "did not accept the API key. Check the key" if has_key else "needs an API key. Give one for it"
        return FatalError("key", f"{server_origin} {cause}. {server_message}")
    if status in (404, 405, 501) or "Unexpected endpoint" in full_text:
        advice = "Check the model and the base URL, which for most compatible servers ends in /v1."
        return FatalError("address", f"{server_origin} does not serve this request. {advice} {server_message}")
    if status == 400 and _OUTPUT_CAP.search(full_text):
        return FatalError("setup", f"“Max output tokens” is more than {model} allows. Lower it. {server_message}")
    if status == 429:
        return CallError(
            "server", f"{server_origin} kept limiting the rate. Lower the concurrency and run again. {server_message}"
        )
    if 400 <= status < 500 and not api_error.has_success_status:
        return CallError("rejected", f"{server_origin} rejected the request. {server_message}")
    return CallError("server", f"{server_origin} failed to answer. Run again to retry. {server_message}")


def parse_retry_after(response: HttpResponse, now: float) -> float | None:
    """Return the delay in seconds that the Retry-After headers of `response` request, or None."""
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value := response.headers.get(name, "").strip()):
            return float(value) / per_second
    from email.utils import parsedate_to_datetime

    try:
        date = parsedate_to_datetime(value)
    except ValueError, OverflowError:
        return None
    return max(0, date.replace(tzinfo=date.tzinfo or UTC).timestamp() - now)
