"""A model provider on loopback. It implements Anthropic's and OpenAI's APIs and validates requests as they do.

    with FakeProvider() as provider:
        provider.answer = lambda request: {"verdict": "present"} if "refund" in request.text else None
        run(["judge", ..., *provider.build_cli_options()])
        assert "ada@example.com" not in provider.sent

`answer` returns the model's text, a JSON value, a FakeResponse, or None for a default that fits the request's schema.
"""

import json
import re
import threading
import time
import zlib
from collections import deque
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from tests.support.provider_rules import find_violation
from traceloupe.llm.client import LLMClient
from traceloupe.llm.requester import RetryPolicy
from traceloupe.llm.settings import ApiKey, ProviderSettings
from traceloupe.native.http import HttpTransport

PAGE_PREFIX = "traceloupe/"


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    raw: str
    body: dict
    number: int = 0

    @property
    def anthropic(self):
        return self.path.endswith("/messages") or "anthropic-version" in self.headers

    @property
    def key(self):
        bearer = self.headers.get("authorization", "").removeprefix("Bearer ")
        return self.headers.get("x-api-key") or self.headers.get("api-key") or bearer

    @property
    def system(self):
        system = self.body.get("system") or "\n".join(self._get_texts("system"))
        return system if isinstance(system, str) else "".join(block["text"] for block in system)

    @property
    def user(self):
        return "\n".join(self._get_texts("user"))

    @property
    def text(self):
        """The system prompt and the user's messages."""
        return f"{self.system}\n{self.user}"

    @property
    def schema(self):
        output_format = self.body.get("output_config", {}).get("format") or self.body.get("response_format", {})
        output_format = output_format or self.body.get("text", {}).get("format", {})
        if schema := output_format.get("json_schema", output_format).get("schema"):
            return schema
        return json.loads(self.system.rpartition("\n")[2]) if "fits this JSON Schema" in self.system else None

    def _get_texts(self, role):
        messages = self.body.get("input" if self.path.endswith("/responses") else "messages", ())
        return [_join_content(message["content"]) for message in messages if message.get("role") == role]


def _join_content(content):
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content) if all("text" in part for part in content) else json.dumps(content)


@dataclass
class FakeResponse:
    """An HTTP response with one body for each vendor. The constructors build each vendor's format."""

    status: int = 200
    anthropic: object = None
    openai: object = None
    headers: dict = field(default_factory=dict)

    @classmethod
    def build_error(cls, status, message, kind="invalid_request_error", code=None, headers=None):
        anthropic = {"type": "error", "error": {"type": kind, "message": message, "details": {"error_code": code}}}
        return cls(status, anthropic, {"error": {"message": message, "type": kind, "code": code}}, headers or {})

    @classmethod
    def build_raw(cls, status, body, headers=None):
        return cls(status, body, body, headers or {})

    @classmethod
    def build_rate_limit(cls, retry_after="0"):
        headers = {"retry-after": str(retry_after)} if retry_after is not None else {}
        return cls.build_error(429, "Rate limit reached", "rate_limit_error", headers=headers)

    @classmethod
    def build_quota_error(cls):
        anthropic = cls.build_error(429, "Limit reached", "rate_limit_error", "enforced_spend_limit_reached").anthropic
        return cls(429, anthropic, cls.build_error(429, "You exceeded your quota", "insufficient_quota").openai)

    @classmethod
    def build_invalid_key(cls, key=""):
        return cls.build_error(401, f"Incorrect API key provided: {key}", "authentication_error", "invalid_api_key")

    @classmethod
    def build_unknown_model(cls, model="test-model"):
        anthropic = cls.build_error(404, f"model: {model}", "not_found_error").anthropic
        return cls(
            404, anthropic, cls.build_error(404, f"The model `{model}` does not exist", code="model_not_found").openai
        )

    @classmethod
    def build_overloaded(cls):
        return cls.build_error(503, "Overloaded", "overloaded_error", headers={"retry-after": "0"})

    @classmethod
    def build_context_overflow(cls):
        anthropic = cls.build_error(400, "prompt is too long: 250000 tokens > 200000 maximum").anthropic
        return cls(400, anthropic, cls.build_error(400, "Too many words", code="context_length_exceeded").openai)

    @classmethod
    def build_error_in_200(cls):
        return cls.build_raw(200, {"error": {"code": 502, "message": "The upstream provider failed"}})

    @classmethod
    def build_refusal(cls):
        reply = build_completion("", "refusal", "stop")
        reply.anthropic["stop_details"] = {"type": "refusal", "category": "general_harms", "explanation": None}
        reply.openai["choices"][0]["message"].update(content=None, refusal="I cannot help with that.")
        return reply

    @classmethod
    def build_truncated(cls, text='{"explanation": "The assistant'):
        return build_completion(text, "max_tokens", "length")

    @classmethod
    def build_unparsable(cls):
        return build_completion("Well, it depends on how you look at it.")

    @classmethod
    def build_ollama_truncation(cls, text, context=4096):
        reply = build_completion(text, input_tokens=context)
        reply.openai["system_fingerprint"] = "fp_ollama"
        return reply

    @classmethod
    def build_tool_call(cls, name, arguments):
        reply = build_completion("", "tool_use", "tool_calls")
        reply.anthropic["content"] = [{"type": "tool_use", "id": "call_1", "name": name, "input": arguments}]
        call = {"id": "call_1", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        reply.openai["choices"][0]["message"].update(content=None, tool_calls=[call])
        return reply

    @classmethod
    def build_disconnect(cls):
        return cls(status=0)


def build_completion(text, stop_reason="end_turn", finish_reason="stop", input_tokens=100):
    output_tokens = len(text) // 4 + 1
    anthropic = {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "thinking", "thinking": "", "signature": "c2ln"}, {"type": "text", "text": text}],
        "stop_reason": stop_reason,
        "usage": {"input_tokens": input_tokens, "output_tokens": output_tokens, "cache_read_input_tokens": None},
    }
    openai = {
        "choices": [{"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": input_tokens, "completion_tokens": output_tokens},
    }
    return FakeResponse(200, anthropic, openai)


def convert_to_response(body):
    """Return the Responses API's form of a Chat Completions reply. Any other body is returned unchanged."""
    match body:
        case {"choices": [{"message": message, "finish_reason": finish_reason}], "usage": usage}:
            pass
        case _:
            return body
    output = [{"type": "reasoning", "id": "rs_1", "summary": []}]
    if message.get("refusal"):
        output.append({"type": "message", "content": [{"type": "refusal", "refusal": message["refusal"]}]})
    elif message["content"]:
        output.append({"type": "message", "content": [{"type": "output_text", "text": message["content"]}]})
    for call in message.get("tool_calls", ()):
        output.append({"type": "function_call", "id": "fc_1", "call_id": call["id"], **call["function"]})
    reason = {"length": "max_output_tokens", "content_filter": "content_filter"}.get(finish_reason)
    return {
        "object": "response",
        "status": "incomplete" if reason else "completed",
        "error": None,
        "incomplete_details": reason and {"reason": reason},
        "output": output,
        "usage": {
            "input_tokens": usage["prompt_tokens"],
            "input_tokens_details": usage.get("prompt_tokens_details"),
            "output_tokens": usage["completion_tokens"],
        },
    }


def generate_example(schema, number=0):
    """Return a value that fits `schema`. Its strings differ for each `number`."""
    if "anyOf" in schema:
        return generate_example(schema["anyOf"][0], number)
    if "enum" in schema or "const" in schema:
        return schema["enum"][0] if "enum" in schema else schema["const"]
    match schema.get("type"):
        case "object":
            return {name: generate_example(child, number) for name, child in schema.get("properties", {}).items()}
        case "array":
            return [generate_example(schema.get("items", {}), number)]
        case "string":
            return "Sample text " + " ".join(f"{zlib.crc32(f'{number} {word}'.encode()):x}" for word in range(5))
        case other:
            return {"integer": 1, "number": 1, "boolean": True}.get(other)


def compute_embedding(text, size=64):
    """Return hashed word counts, so that texts with the same words have similar vectors."""
    vector = [0.0] * size
    for word in re.findall(r"\w+", text.lower()) or [""]:
        vector[zlib.crc32(word.encode()) % size] += 1
    return vector


class FakeProvider:
    """`dialect` selects the validation rules for /chat/completions: "compatible" or "openai"."""

    def __init__(self, answer=None, *, dialect="compatible", key=None, delay=0.0, cors=True):
        self.answer = answer or (lambda request: None)
        self.embed = compute_embedding
        self.dialect = dialect
        self.key = key
        """When set, any other API key is rejected."""
        self.delay = delay
        self.cors = cors
        self.models = ["test-model", "test-embedder"]
        self.requests = []
        """Chat requests. `all_requests` has embeddings and model lists too."""
        self.all_requests = []
        self.peak_concurrency = 0
        self._active_count = 0
        self._queued_answers = deque()
        self._lock = threading.Lock()

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.origin}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def enqueue(self, *answers):
        """Queue `answers` for the next requests. Later requests use `answer` again."""
        self._queued_answers.extend(answers)

    @property
    def sent(self):
        """Every body received, to search for what must not leave the machine."""
        return "\n".join(request.raw for request in self.all_requests)

    def build_settings(self, provider="compatible", **changes):
        return ProviderSettings(**{"provider": provider, "base_url": self.url, "model": "test-model", **changes})

    def build_cli_options(self, cache_file=None):
        cache = ["--cache-file", str(cache_file)] if cache_file else ["--no-cache"]
        return ["--provider", "compatible", "--base-url", self.url, "--model", "test-model", *cache]

    def configure_page(self, page, settings=None):
        """Point an open page at this server, as filling in Settings would."""
        settings = settings or self.build_settings()
        stored = json.dumps({"chosen": settings.provider, "settings": {settings.provider: settings.model_dump()}})
        page.evaluate(
            "([name, value]) => localStorage.setItem(name, value)", [f"{PAGE_PREFIX}settings/providers", stored]
        )
        if self.key:
            entry = [f"{PAGE_PREFIX}keys/{settings.address}", self.key]
            page.evaluate("([name, value]) => sessionStorage.setItem(name, value)", entry)

    @asynccontextmanager
    async def open_client(self, settings=None, **options):
        """Yield a real LLM client for this server, with no delay between retries."""
        settings = settings or self.build_settings()
        options.setdefault("key", self.key and ApiKey(self.key, settings.address))
        options.setdefault("retry_policy", RetryPolicy(sleep=_skip_sleep))
        async with HttpTransport() as transport:
            yield LLMClient(settings, transport, **options)

    def respond(self, request):
        is_chat = request.path.endswith(("/v1/messages", "/chat/completions", "/v1/responses"))
        with self._lock:
            request.number = len(self.requests)
            self.all_requests.append(request)
            if is_chat:
                self.requests.append(request)
            self._active_count += 1
            self.peak_concurrency = max(self.peak_concurrency, self._active_count)
        try:
            time.sleep(self.delay)
            return self._respond(request, is_chat)
        finally:
            with self._lock:
                self._active_count -= 1

    def _respond(self, request, is_chat):
        if self.key and request.key != self.key:
            return FakeResponse.build_invalid_key(request.key)
        if rule := find_violation(request, self.dialect):
            return FakeResponse.build_error(*rule)
        with self._lock:
            answer = self._queued_answers.popleft() if self._queued_answers else None
        if is_chat:
            answer = self.answer(request) if answer is None else answer
            if answer is None:
                answer = generate_example(request.schema or {"type": "string"}, request.number)
            if isinstance(answer, FakeResponse):
                return answer
            text = answer if isinstance(answer, str) else json.dumps(answer)
            return build_completion(text, input_tokens=len(request.raw) // 4)
        if answer:
            return answer
        if request.path == "/v1/embeddings":
            data = [{"index": i, "embedding": self.embed(text)} for i, text in enumerate(request.body["input"])]
            return FakeResponse.build_raw(200, {"data": data[::-1], "usage": {"prompt_tokens": len(request.raw) // 4}})
        if urlsplit(request.path).path == "/v1/models":
            return self._list_models(parse_qs(urlsplit(request.path).query))
        return FakeResponse.build_raw(404, b"404 page not found")

    def _list_models(self, query):
        entries = [{"id": model} for model in self.models]
        start = self.models.index(query["after_id"][0]) + 1 if "after_id" in query else 0
        page = entries[start : start + int(query.get("limit", [20])[0])]
        pagination = {"has_more": start + len(page) < len(entries), "last_id": page[-1]["id"] if page else None}
        return FakeResponse(200, {"data": page, **pagination}, {"data": entries})


async def _skip_sleep(seconds):
    pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # A cancelled call closes the connection.
            super().handle()

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, raw, json.loads(raw or "{}"))
        reply = self.server.provider.respond(request)
        if reply.status and self.path.endswith("/responses"):
            self._send(reply.status, convert_to_response(reply.openai), reply.headers)
        elif reply.status:
            self._send(reply.status, reply.anthropic if request.anthropic else reply.openai, reply.headers)
        else:
            self.close_connection = True

    do_GET = do_POST

    def do_OPTIONS(self):
        # Compatible servers allow only these two. Anthropic allows its own as well.
        requested_headers = self.headers.get("access-control-request-headers", "")
        allowed = requested_headers if "anthropic-version" in requested_headers else "authorization, content-type"
        self._send(200, b"", {"access-control-allow-headers": allowed, "access-control-max-age": "600"})

    def _send(self, status, body, headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        if self.server.provider.cors:
            self.send_header("access-control-allow-origin", self.headers.get("origin", "*"))
            self.send_header("access-control-expose-headers", "retry-after")
        for name, value in {"content-type": "application/json", "content-length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
