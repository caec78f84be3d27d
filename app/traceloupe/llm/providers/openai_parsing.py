"""The reply fields that Chat Completions and the Responses API have in common."""

from typing import Any

from traceloupe.llm.calls import Usage
from traceloupe.llm.providers.base import sum_token_counts
from traceloupe.parsing.json import loads


def parse_usage(usage: Any, input_name: str, output_name: str) -> Usage:
    input_tokens, output_tokens = sum_token_counts(usage, input_name), sum_token_counts(usage, output_name)
    if input_tokens:
        # Gemini bills thinking tokens as output, but reports them only in `total_tokens`.
        output_tokens = max(output_tokens, sum_token_counts(usage, "total_tokens") - input_tokens)
    details = usage.get(f"{input_name}_details") if isinstance(usage, dict) else None
    read_tokens = min(input_tokens, sum_token_counts(details, "cached_tokens"))
    return Usage(input_tokens, output_tokens, read_tokens, sum_token_counts(details, "cache_write_tokens"))


def parse_arguments(arguments: Any) -> Any:
    """Malformed arguments are a finding about the model, so they are returned as written."""
    try:
        return loads(arguments or "{}")
    except TypeError, ValueError, RecursionError:
        return arguments
