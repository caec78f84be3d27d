"""The transport of the command and the Python API."""

from functools import lru_cache
from typing import TYPE_CHECKING, Self
from urllib.parse import urlsplit

from traceloupe.llm.transport import (
    HttpRequest,
    HttpResponse,
    OversizeError,
    RedirectError,
    TimedOutError,
    TransportError,
    UnreachableError,
    get_origin,
    is_loopback,
)

if TYPE_CHECKING:
    import aiohttp


class HttpTransport:
    """Use it as `async with HttpTransport() as transport`, which closes its connections."""

    def __init__(self) -> None:
        self._session: aiohttp.ClientSession | None = None
        self._find_proxy = lru_cache(maxsize=64)(find_proxy)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._session:
            await self._session.close()

    async def send(self, request: HttpRequest) -> HttpResponse:
        # Importing it takes longer than a whole run that is answered from the cache.
        import aiohttp

        if self._session is None:
            # Callers bound their own concurrency. `trust_env` stays off, as it would add credentials from .netrc.
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar()
            )
        server_origin = get_origin(request.url)
        try:
            async with self._session.request(
                request.method,
                request.url,
                headers=request.headers,
                data=request.body,
                allow_redirects=False,
                proxy=self._find_proxy(server_origin),
                timeout=aiohttp.ClientTimeout(total=request.timeout, sock_connect=15),
            ) as response:
                if response.status in (301, 302, 303, 307, 308):
                    raise RedirectError(request)
                body = bytearray()
                async for chunk in response.content.iter_any():
                    body += chunk
                    if len(body) > request.max_response_bytes:
                        raise OversizeError(request)
                headers = {name.lower(): value for name, value in response.headers.items()}
                return HttpResponse(response.status, headers, bytes(body))
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError) as error:
            cause = getattr(error, "os_error", None) or type(error).__name__
            raise UnreachableError(
                f"Could not connect to {server_origin} ({cause}). Check the address, and that the server is running."
            ) from error
        except TimeoutError as error:
            raise TimedOutError(request) from error
        except ValueError:
            # The library's own message would quote the offending header, which may be a secret.
            raise UnreachableError(f"The address or a header for {server_origin} is not valid. Check both.") from None
        except aiohttp.ClientError as error:
            raise TransportError(f"The connection to {server_origin} broke ({type(error).__name__}).") from error


def find_proxy(url: str) -> str | None:
    """Return the proxy that the standard environment variables set for `url`. Loopback URLs never use one."""
    if is_loopback(url):
        return None
    from urllib.request import getproxies, proxy_bypass

    parts = urlsplit(url)
    proxies = getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(parts.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
