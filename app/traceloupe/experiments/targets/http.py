"""An HTTP target: a Genkit flow, or any endpoint that accepts and returns JSON."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from traceloupe.datasets.examples import compute_content_id, to_list, to_text
from traceloupe.errors import InputError
from traceloupe.experiments.json_values import parse_json_value
from traceloupe.experiments.runs import Row, RowError
from traceloupe.experiments.settings import Endpoint
from traceloupe.experiments.targets import Answer
from traceloupe.experiments.targets.secrets import SecretMasker
from traceloupe.experiments.templates import JsonTemplate, build_scope, compile_path, uses_context
from traceloupe.llm.transport import (
    HttpRequest,
    HttpResponse,
    Transport,
    TransportError,
    get_origin,
    normalize_http_url,
)

_MAX_ERROR_LENGTH = 500
IGNORED_CONTEXT_WARNING = (
    "A flow deployed with Genkit's own server makes its context from the request's headers, so of the auth context "
    "only auth.apiKey reaches it. The rest goes as “context” beside “data”, which it ignores: give it a header."
)


class HttpTarget:
    def __init__(
        self,
        endpoint: Endpoint,
        transport: Transport,
        headers: Mapping[str, str] | None = None,
        auth: Mapping[str, Any] | None = None,
    ) -> None:
        self._endpoint, self._transport, self._auth = endpoint, transport, dict(auth or {})
        self._url = normalize_url(endpoint.url)
        self.description = strip_query(self._url)
        if endpoint.protocol == "genkit-dev":
            self.description = "/flow/" + endpoint.flow.removeprefix("/flow/")
            self._url = f"{get_origin(self._url)}/api/runAction"
        self.fingerprint = compute_content_id(endpoint.replace(url=self.description).model_dump())
        request_headers = {name.lower(): value for name, value in (headers or {}).items()}
        if endpoint.protocol == "genkit" and (key := get_api_key(self._auth)):
            request_headers = parse_headers([f"authorization: {key}"]) | request_headers
        self._headers = {"content-type": "application/json"} | request_headers
        self.secrets = SecretMasker(request_headers, self._auth, dict(parse_qsl(urlsplit(self._url).query)))
        self._body_template = (
            JsonTemplate(endpoint.body, "The body template") if endpoint.protocol == "template" else None
        )
        if self._body_template and not self._body_template.slots:
            raise InputError('The body template never uses the example. Add a slot, as in {"question": {{input}}}.')
        if self._auth and self._body_template and not any(map(uses_context, self._body_template.slots)):
            raise InputError("The body template never uses the auth context. Add {{context}}, or leave it out.")
        self._output_path = compile_path(endpoint.output_path) if endpoint.output_path.strip() else None
        self._context_path = compile_path(endpoint.context_path) if endpoint.context_path.strip() else None

    def has_context(self, rows: Sequence[Row]) -> bool:
        return self._context_path is not None

    async def answer(self, row: Row) -> Answer:
        # The runner enforces the run's timeout, so this request's timeout is effectively unlimited.
        request = HttpRequest(
            self._url, headers=self._headers, body=json.dumps(self._build_request_body(row)).encode(), timeout=86400
        )
        try:
            response = await self._transport.send(request)
        except TransportError as error:
            raise RowError(str(error)) from error
        result = self._parse_response(response)
        output = self._output_path(result) if self._output_path else result
        if self._output_path and output is None:
            raise RowError(f"The reply has nothing at “{self._endpoint.output_path}”: {self._format_excerpt(result)}")
        context = self._context_path(result) if self._context_path else None
        return Answer(output, None if context is None else to_list(context), response.headers.get("x-genkit-trace-id"))

    def _build_request_body(self, row: Row) -> Any:
        if self._body_template:
            return self._body_template.fill(build_scope(row.input, metadata=row.metadata, context=self._auth))
        context = {"context": self._auth} if self._auth else {}
        if self._endpoint.protocol == "genkit-dev":
            return {"key": self.description, "input": row.input, **context}
        return {"data": row.input, **context}

    def _parse_response(self, response: HttpResponse) -> Any:
        reply = parse_json_value(response.body, response.text)
        if not response.ok:
            raise RowError(f"HTTP {response.status}: {self._format_excerpt(_extract_error_message(reply))}")
        if self._body_template:
            return reply
        if isinstance(reply, dict) and reply.get("error"):
            raise RowError(self._format_excerpt(_extract_error_message(reply)))
        # A flow that returns nothing answers with no "result" at all.
        if isinstance(reply, dict) and ("result" in reply or reply.keys() <= {"telemetry"}):
            return reply.get("result")
        raise RowError(
            "The reply has no “result”, so this is not a Genkit flow. Give a body template and an output path. "
            f"It was: {self._format_excerpt(reply)}"
        )

    def _format_excerpt(self, value: Any) -> str:
        # Mask secrets before truncating, since a truncated secret would no longer match.
        text = self.secrets.mask_error(to_text(value)).strip()
        return text[:_MAX_ERROR_LENGTH] + "…" * (len(text) > _MAX_ERROR_LENGTH) or "(empty)"


def get_api_key(context: Mapping[str, Any]) -> str | None:
    """Return `auth.apiKey`. Genkit's `apiKey` context provider reads it from the Authorization header."""
    key = auth.get("apiKey") if isinstance(auth := context.get("auth"), dict) else None
    return key if isinstance(key, str) else None


def _extract_error_message(reply: Any) -> Any:
    """Return the message of an error reply, without the stack trace."""
    while isinstance(reply, dict) and (inner := reply.get("error") or reply.get("message") or reply.get("detail")):
        reply = inner
    return reply


def normalize_url(raw_url: str) -> str:
    if not (url := normalize_http_url(raw_url)):
        raise InputError("That is not an http or https address. Enter one such as http://localhost:3400/myFlow.")
    if "@" in urlsplit(url).netloc:
        raise InputError("The address holds a password. Take it out, and send it in an Authorization header.")
    return url


def strip_query(url: str) -> str:
    """Return `url` without its query, which may contain an API key."""
    return get_origin(url) + urlsplit(url).path


def validate_auth_context(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError('The auth context must be a JSON object, such as {"auth": {"uid": "u1"}}.')
    return value


def parse_headers(lines: Iterable[str]) -> dict[str, str]:
    headers = {}
    for line_number, line in enumerate(filter(str.strip, lines), 1):
        header = re.fullmatch(r"([\w!#$%&'*+.^`|~-]+) *:([ -~\t]*)", line.strip(), re.ASCII)
        if not header:  # the line is not quoted, since it may be a secret
            raise InputError(f"Header {line_number} is not valid. Write it as “Name: value”, in ASCII and on one line.")
        headers[header[1]] = header[2].strip()
    return headers
