"""The network interface: a transport takes a request and returns a response."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Any, Protocol
from urllib.parse import urlsplit

from traceloupe.errors import TraceloupeError
from traceloupe.parsing.json import loads

MAX_RESPONSE_BYTES = 64 * 2**20


@dataclass(frozen=True)
class HttpRequest:
    url: str
    method: str = "POST"
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    body: bytes | None = field(default=None, repr=False)
    timeout: float = 600
    """Seconds for the whole exchange."""
    max_response_bytes: int = MAX_RESPONSE_BYTES


@dataclass(frozen=True)
class HttpResponse:
    status: int
    headers: Mapping[str, str] = field(default_factory=dict)
    """Names are in lower case. A browser shows only those that the server exposes."""
    body: bytes = b""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    def json(self) -> Any:
        """The parsed body, or None when it is not JSON."""
        try:
            return loads(self.body)
        except ValueError, RecursionError:
            return None


class Transport(Protocol):
    async def send(self, request: HttpRequest) -> HttpResponse:
        """Return the response whatever its status, or raise TransportError. Redirects are never followed."""
        ...


class TransportError(TraceloupeError):
    """No usable response arrived."""


class UnreachableError(TransportError):
    """No connection could be made. In a browser this also stands for a CORS refusal."""


class TimedOutError(TransportError):
    def __init__(self, request: HttpRequest) -> None:
        super().__init__(f"{get_origin(request.url)} did not answer within {request.timeout:g} seconds.")


class RedirectError(TransportError):
    def __init__(self, request: HttpRequest) -> None:
        super().__init__(
            f"{get_origin(request.url)} answered with a redirect. Redirects are not followed, so that keys and data "
            "go only to the address that you entered. Enter the final address instead."
        )


class OversizeError(TransportError):
    def __init__(self, request: HttpRequest) -> None:
        super().__init__(
            f"{get_origin(request.url)} sent more than {request.max_response_bytes >> 20} MB in one response."
        )


def get_origin(url: str) -> str:
    """Return the scheme, host and port of `url`. They are safe to display, whereas the rest may contain a secret."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def normalize_http_url(text: str) -> str | None:
    """Return `text` as a URL, adding a missing scheme, or None unless it is a valid http or https URL."""
    url = text.strip()
    try:
        if "://" not in url:
            url = ("http://" if is_loopback(f"//{url}") else "https://") + url
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return None
    return url if is_valid and not re.search(r"[\s\\]", url) else None


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        ip = ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return ip.is_loopback or ip.is_unspecified
