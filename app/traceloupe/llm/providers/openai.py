"""OpenAI, and the servers that imitate its Chat Completions API."""

import json
import re
from collections.abc import Mapping
from hashlib import sha256
from typing import Any
from urllib.parse import urlsplit

from traceloupe.llm.calls import Message, ToolCall
from traceloupe.llm.failures import CallError
from traceloupe.llm.providers.base import ApiRequest, Completion, Prompt, build_refusal_error, build_truncation_error
from traceloupe.llm.providers.errors import ApiErrorResponse
from traceloupe.llm.providers.openai_parsing import parse_arguments, parse_usage
from traceloupe.llm.providers.openai_responses import convert_chat_body, parse_response
from traceloupe.llm.schemas import append_schema_instructions
from traceloupe.llm.settings import ProviderSettings
from traceloupe.llm.tokens import is_prompt_truncated

_REASONING_MODEL = re.compile(r"gpt-([5-9]|\d\d)|o\d")
_BEFORE_GPT_5_6 = re.compile(r"(ft:|chat)?(gpt-([34]|5(?!\.([6-9]|\d\d))|oss)|o\d)")
"""Later models have explicit prompt caching, and take tools only through the Responses API."""
_AZURE_URL = re.compile(r"[^/]*\.azure\.(com|us|cn)(/|$)|.*/openai/deployments/")
_FORMAT_ERROR = re.compile(r"response.format|json.(schema|object|mode)|structured.output|grammar", re.IGNORECASE)
# vLLM and OpenRouter refuse a prompt that fits unless the whole output limit fits beside it.
_OUTPUT_LIMIT_EXCEEDS_CONTEXT = re.compile(
    r"(?=.*context length).*(max_(completion_)?tokens|in the (completion|output))"
)
# Chat templates without a system role (Gemma, Mistral) raise an error of their own, which the server passes on.
_SYSTEM_ROLE_ERROR = re.compile(
    r"roles must alternate|only user(,| and) assistant|(developer|system).instructions? (is|are) not"
    r"|^(?=.*(\bsystem\b|messages\W+0\W+role))(?=.*(role|message|prompt))"
    r"(?=.*(unsupported|n[o']t (be )?(support|allow|accept|permit)|invalid role|unknown role|must be|should be))",
    re.IGNORECASE,
)
_OPTIONS = {"temperature": "temperature", "top_p": "top_p", "stop": "stop", "effort": "reasoning_effort"}


class OpenAI:
    def __init__(self, settings: ProviderSettings) -> None:
        self._settings = settings
        self._is_official = settings.provider == "openai"
        self._unsupported: set[tuple[str, str]] = set()
        self._long_prompt_hashes: set[int] = set()
        """Hashes of the prompts that leave less of the model's context than the output limit."""
        self._uses_responses: dict[str, bool] = {}
        """By model, where the server has rejected the API that was tried first."""

    def build_headers(self, key: str) -> dict[str, str]:
        # Any further header fails the CORS preflight of some servers.
        headers = {"content-type": "application/json"}
        url = urlsplit(self._settings.address)
        # Azure takes an API key in a header of its own, and only an Entra ID token (a JWT) as a bearer token.
        if key and _AZURE_URL.match(f"{url.hostname}{url.path}") and not key.startswith("eyJ"):
            headers["api-key"] = key
        elif key:
            headers["authorization"] = f"Bearer {key}"
        return headers

    def build_request(self, prompt: Prompt) -> ApiRequest:
        path, body = "/chat/completions", self._build_chat_body(prompt, self.list_ignored_options(prompt))
        if self._needs_responses(prompt):
            path, body = "/responses", convert_chat_body(body)
        if self.uses_prompt_cache(prompt):
            _add_prompt_caching(body)
        return ApiRequest(self._settings.endpoint(path), body)

    def build_canonical_request(self, prompt: Prompt) -> ApiRequest:
        body = self._build_chat_body(prompt, self._list_rejected_options(prompt))
        return ApiRequest(self._settings.endpoint("/chat/completions"), body)

    def uses_prompt_cache(self, prompt: Prompt) -> bool:
        return self._is_current_model(prompt.model) and (prompt.model, "prompt_cache") not in self._unsupported

    def _is_current_model(self, model: str) -> bool:
        return (self._is_official or self._settings.needs_key) and not _BEFORE_GPT_5_6.match(model)

    def _needs_responses(self, prompt: Prompt) -> bool:
        return bool(prompt.tools) and self._uses_responses.get(prompt.model, self._is_current_model(prompt.model))

    def _build_chat_body(self, prompt: Prompt, ignored_options: list[str]) -> dict[str, Any]:
        response_format = self._build_response_format(prompt)
        system = prompt.system
        # Compatible servers may treat the schema as a hint, or enforce it without showing it to the model.
        if not (self._is_official and "json_schema" in response_format):
            system = append_schema_instructions(system, prompt.strict_schema or prompt.schema)
        messages = list(map(_serialize_message, prompt.messages))
        if system and (prompt.model, "system_role") not in self._unsupported:
            messages.insert(0, {"role": "system", "content": system})
        elif system and messages and messages[0]["role"] == "user":
            messages[0]["content"] = f"{system}\n\n{messages[0]['content']}"
        elif system:
            messages.insert(0, {"role": "user", "content": system})
        body: dict[str, Any] = {"model": prompt.model, "messages": messages}
        # Ollama silently ignores the newer name, and OpenAI's current models reject the older one.
        uses_max_completion_tokens = self._is_official or (prompt.model, "max_tokens") in self._unsupported
        if not (self._long_prompt_hashes and _hash_messages(body) in self._long_prompt_hashes):
            body["max_completion_tokens" if uses_max_completion_tokens else "max_tokens"] = prompt.max_output_tokens
        if self._is_official:
            body["store"] = False
        if response_format:
            body["response_format"] = response_format
        body.update(
            {_OPTIONS[name]: value for name, value in _collect_options(prompt).items() if name not in ignored_options}
        )
        if prompt.tools:
            body["tools"] = [{"type": "function", "function": vars(tool)} for tool in prompt.tools]
        return body

    def _build_response_format(self, prompt: Prompt) -> dict[str, Any]:
        if prompt.strict_schema and (prompt.model, "json_schema") not in self._unsupported:
            schema = {"name": "answer", "strict": True, "schema": prompt.strict_schema}
            return {"type": "json_schema", "json_schema": schema}
        expects_object = prompt.schema and prompt.schema.get("type") == "object"
        if expects_object and (prompt.model, "json_object") not in self._unsupported:
            return {"type": "json_object"}
        return {}

    def list_ignored_options(self, prompt: Prompt) -> list[str]:
        names = self._list_rejected_options(prompt)
        drops_stop = prompt.config.stop and self._needs_responses(prompt) and "stop" not in names
        return [*names, "stop"] if drops_stop else names

    def _list_rejected_options(self, prompt: Prompt) -> list[str]:
        is_reasoning_model = (
            self._is_official and _REASONING_MODEL.match(prompt.model) and prompt.config.effort != "none"
        )
        return [
            name
            for name in _collect_options(prompt)
            if (prompt.model, _OPTIONS[name]) in self._unsupported
            or (is_reasoning_model and name in ("temperature", "top_p"))
        ]

    def parse_completion(self, reply: Any, prompt: Prompt) -> Completion:
        if "output" in reply and "choices" not in reply:
            return parse_response(reply, prompt)
        choice = reply["choices"][0]
        message, finish = choice.get("message") or {}, choice.get("finish_reason")
        usage = parse_usage(reply.get("usage"), "prompt_tokens", "completion_tokens")
        content = message.get("content") or ""
        if not isinstance(content, str):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        is_ollama = reply.get("system_fingerprint") == "fp_ollama"
        failure = None
        if not self._settings.needs_key and is_prompt_truncated(prompt.text, usage.input_tokens, is_ollama):
            failure = CallError(
                "too_long",
                f"The server read only {usage.input_tokens:,} tokens of a longer text, so its answer was discarded. "
                "Give the model a larger context (for Ollama, set OLLAMA_CONTEXT_LENGTH and restart it).",
            )
        elif finish == "error":
            failure = CallError("server", "The server failed while answering. Run again to retry.")
        elif message.get("refusal") or finish == "content_filter":
            failure = build_refusal_error(message.get("refusal") or "content filter")
        elif finish == "length":
            failure = build_truncation_error(prompt)
        return Completion(content, [_parse_tool_call(call) for call in message.get("tool_calls") or ()], usage, failure)

    def disable_unsupported_features(self, request_body: Mapping[str, Any], api_error: ApiErrorResponse) -> None:
        model, error_text, rejected = request_body["model"], api_error.full_text, []
        if "tools" in request_body and model not in self._uses_responses:
            if "input" in request_body and api_error.status in (404, 405, 501) and not self._settings.needs_key:
                self._uses_responses[model] = False  # A gateway that serves only Chat Completions.
            elif (
                "messages" in request_body
                and api_error.status == 400
                and re.search(r"/responses|Responses API", error_text)
            ):
                self._uses_responses[model] = True
                return
        if api_error.status not in (400, 422, 424, 500, 501):
            return
        if _SYSTEM_ROLE_ERROR.search(api_error.message):
            rejected.append("system_role")
        if "prompt_cache" in error_text:
            self._unsupported.add((model, "prompt_cache"))
            return
        if "response_format" in request_body and _FORMAT_ERROR.search(error_text):
            rejected.append(request_body["response_format"]["type"])
        if "messages" in request_body and _OUTPUT_LIMIT_EXCEEDS_CONTEXT.match(error_text):
            self._long_prompt_hashes.add(_hash_messages(request_body))
        if re.search(r"unsupported|not support|deprecated|not permitted", error_text, re.IGNORECASE):
            rejected += [name for name in _OPTIONS.values() if name in request_body and name in error_text]
            if "max_tokens" in request_body and "max_completion_tokens" in error_text:
                rejected.append("max_tokens")
        self._unsupported.update((model, name) for name in rejected)

    def build_models_url(self, previous_page: Any) -> str | None:
        return None if previous_page else self._settings.endpoint("/models")


def _add_prompt_caching(body: dict[str, Any]) -> None:
    """Cache only the system prompt. By default the whole prompt is written, at a surcharge, and never read again."""
    body["prompt_cache_options"] = {"mode": "explicit"}
    messages, part_type = (body["input"], "input_text") if "input" in body else (body["messages"], "text")
    if messages and messages[0].get("role") == "system":
        system = messages[0]["content"]
        part = {"type": part_type, "text": system, "prompt_cache_breakpoint": {"mode": "explicit"}}
        messages[0]["content"] = [part]
        body["prompt_cache_key"] = sha256(system.encode(errors="replace")).hexdigest()[:32]


def _hash_messages(body: Mapping[str, Any]) -> int:
    """The same with and without prompt caching, which turns the system prompt into a list of one part."""
    contents = [message["content"] for message in body["messages"]]
    return hash((body["model"], *(content if isinstance(content, str) else content[0]["text"] for content in contents)))


def _collect_options(prompt: Prompt) -> dict[str, Any]:
    values = {name: getattr(prompt.config, name) for name in _OPTIONS}
    return {name: value for name, value in values.items() if value or value == 0}


def _serialize_message(message: Message) -> dict[str, Any]:
    payload: dict[str, Any] = {"role": message.role, "content": message.text}
    if message.role == "tool":
        payload["tool_call_id"] = message.tool_call_id
    if message.tool_calls:
        payload["tool_calls"] = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": json.dumps(c.arguments or {})}}
            for c in message.tool_calls
        ]
    return payload


def _parse_tool_call(payload: Any) -> ToolCall:
    return ToolCall(
        payload.get("id", ""), payload["function"]["name"], parse_arguments(payload["function"].get("arguments"))
    )
