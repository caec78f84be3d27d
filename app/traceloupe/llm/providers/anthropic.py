"""Anthropic's Messages API."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from traceloupe.llm.calls import Message, ToolCall, Usage
from traceloupe.llm.failures import CallError
from traceloupe.llm.providers.base import (
    ApiRequest,
    Completion,
    Prompt,
    build_refusal_error,
    build_truncation_error,
    sum_token_counts,
)
from traceloupe.llm.providers.errors import ApiErrorResponse
from traceloupe.llm.schemas import append_schema_instructions
from traceloupe.llm.settings import ProviderSettings
from traceloupe.llm.tokens import estimate_tokens

_MIN_CACHED_PREFIX_TOKENS = 512
"""The lowest minimum among the models. One with a higher minimum ignores `cache_control` on a shorter prefix."""
_CANONICAL_CACHED_PREFIX_TOKENS = 1024


class Anthropic:
    def __init__(self, settings: ProviderSettings, in_browser: bool) -> None:
        self._base_url = settings.address.removesuffix("/v1")
        self._in_browser = in_browser
        self._workspace_id = settings.workspace_id
        self._unsupported: set[tuple[str, str]] = set()
        self._chat_url = f"{self._base_url}/v1/messages"

    def build_headers(self, key: str) -> dict[str, str]:
        headers = {"content-type": "application/json", "anthropic-version": "2026-10-21"}
        if key:
            headers["x-api-key"] = key
        if self._workspace_id:
            headers["anthropic-workspace-id"] = self._workspace_id
        if self._in_browser:
            headers["anthropic-dangerous-direct-browser-access"] = "true"
        return headers

    def build_request(self, prompt: Prompt) -> ApiRequest:
        return ApiRequest(self._chat_url, self._build_body(prompt, _MIN_CACHED_PREFIX_TOKENS))

    def build_canonical_request(self, prompt: Prompt) -> ApiRequest:
        return ApiRequest(self._chat_url, self._build_body(prompt, _CANONICAL_CACHED_PREFIX_TOKENS))

    def uses_prompt_cache(self, prompt: Prompt) -> bool:
        return bool(prompt.schema)

    def _build_body(self, prompt: Prompt, min_cached_tokens: int) -> dict[str, Any]:
        body: dict[str, Any] = {"model": prompt.model, "max_tokens": prompt.max_output_tokens}
        output: dict[str, Any] = {}
        system = prompt.system
        if prompt.strict_schema and (prompt.model, "format") not in self._unsupported:
            output["format"] = {"type": "json_schema", "schema": prompt.strict_schema}
        else:
            system = append_schema_instructions(system, prompt.strict_schema or prompt.schema)
        if prompt.config.effort and "effort" not in self.list_ignored_options(prompt):
            output["effort"] = prompt.config.effort
        if self.uses_prompt_cache(prompt) and estimate_tokens(system) >= min_cached_tokens:
            # A long rubric that is sent with every conversation costs at most a tenth as much from the prompt cache.
            body["system"] = [{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}]
        elif system:
            body["system"] = system
        body["messages"] = [_serialize_message(message) for message in prompt.messages]
        if output:
            body["output_config"] = output
        if prompt.config.stop:
            body["stop_sequences"] = list(prompt.config.stop)
        if prompt.tools:
            body["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                for tool in prompt.tools
            ]
        return body

    def list_ignored_options(self, prompt: Prompt) -> list[str]:
        # This version of the API has no sampling settings at all.
        names = [name for name in ("temperature", "top_p") if getattr(prompt.config, name) is not None]
        return [*names, "effort"] if prompt.config.effort and (prompt.model, "effort") in self._unsupported else names

    def parse_completion(self, reply: Any, prompt: Prompt) -> Completion:
        blocks, usage = reply["content"], reply.get("usage")
        failure = None
        match reply.get("stop_reason"):
            case "end_turn" | "stop_sequence" | "tool_use":
                pass
            case "refusal":
                details = reply.get("stop_details") or {}
                failure = build_refusal_error(details.get("explanation") or details.get("category"))
            case "max_tokens":
                failure = build_truncation_error(prompt)
            case "model_context_window_exceeded":
                failure = CallError("too_long", f"The text and its answer do not fit in {prompt.model}'s context.")
            case "schema_enforcement_failed":
                failure = CallError("unreadable", "The model's answer did not match the schema. Run again to retry.")
            case other:
                failure = CallError("unreadable", f"The model stopped without a finished answer ({other}).")
        return Completion(
            "".join(block["text"] for block in blocks if block["type"] == "text"),
            [ToolCall(block["id"], block["name"], block["input"]) for block in blocks if block["type"] == "tool_use"],
            Usage(
                sum_token_counts(usage, "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"),
                sum_token_counts(usage, "output_tokens"),
                sum_token_counts(usage, "cache_read_input_tokens"),
                sum_token_counts(usage, "cache_creation_input_tokens"),
            ),
            failure,
            is_retryable=reply.get("stop_reason") == "schema_enforcement_failed",
        )

    def disable_unsupported_features(self, request_body: Mapping[str, Any], api_error: ApiErrorResponse) -> None:
        if api_error.status == 400 and "support" in api_error.message:
            features = request_body.get("output_config", ())
            self._unsupported.update((request_body["model"], name) for name in features if name in api_error.message)

    def build_models_url(self, previous_page: Any) -> str | None:
        if previous_page and not previous_page.get("has_more"):
            return None
        after = {"after_id": previous_page["last_id"]} if previous_page else {}
        return f"{self._base_url}/v1/models?{urlencode({'limit': 1000, **after})}"


def _serialize_message(message: Message) -> dict[str, Any]:
    if message.role == "tool":
        result = {"type": "tool_result", "tool_use_id": message.tool_call_id, "content": message.text}
        return {"role": "user", "content": [result]}
    if not message.tool_calls:
        return {"role": message.role, "content": message.text}
    text = [{"type": "text", "text": message.text}] if message.text else []
    uses = [{"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments or {}} for c in message.tool_calls]
    return {"role": message.role, "content": [*text, *uses]}
