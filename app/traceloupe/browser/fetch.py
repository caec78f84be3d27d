"""The HTTP transport of the page, built on the browser's `fetch`."""

import asyncio

from pyodide.ffi import JsException
from pyscript import window
from pyscript.ffi import to_js

from traceloupe.llm.cors_diagnostics import explain_blocked_fetch
from traceloupe.llm.transport import (
    MAX_RESPONSE_BYTES,
    HttpRequest,
    HttpResponse,
    OversizeError,
    RedirectError,
    TimedOutError,
    TransportError,
    UnreachableError,
    get_origin,
)


class FetchTransport:
    async def send(self, request: HttpRequest) -> HttpResponse:
        controller = window.AbortController.new()
        try:
            async with asyncio.timeout(request.timeout):
                return await _fetch_response(request, controller.signal)
        except TimeoutError as error:
            raise TimedOutError(request) from error
        finally:
            # After a timeout or cancellation this closes the connection, so that the server stops generating.
            controller.abort()


async def _fetch_response(request: HttpRequest, signal: object) -> HttpResponse:
    options = {
        "method": request.method,
        "headers": list(map(list, request.headers.items())),
        "body": request.body,
        "signal": signal,
        "credentials": "omit",
        "referrerPolicy": "no-referrer",
        "redirect": "manual",
        "cache": "no-store",
    }
    try:
        # pyscript.fetch passes its options through JSON, which can hold neither `signal` nor a body of bytes.
        response = await window.fetch(request.url, to_js(options))
    except JsException:
        raise UnreachableError(explain_blocked_fetch(request.url, window.location.href)) from None
    if response.type == "opaqueredirect":
        raise RedirectError(request)
    body = bytearray()
    try:
        reader = response.body.getReader() if response.body else None
        while reader and not (chunk := await reader.read()).done:
            body += chunk.value.to_bytes()
            if len(body) > MAX_RESPONSE_BYTES:
                raise OversizeError(request)
    except JsException:
        raise TransportError(f"The connection to {get_origin(request.url)} broke.") from None
    return HttpResponse(response.status, dict(window.Array.from_(response.headers).to_py()), bytes(body))
