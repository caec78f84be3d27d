"""Approximates token counts without a tokenizer, for cost estimates and for detecting truncated prompts."""

import math

# Mixed prose and JSON. Counting bytes makes other scripts cost more, as they do.
_BYTES_PER_TOKEN = 3.5
_MIN_CONTEXT_TOKENS = 2048


def estimate_tokens(text: str) -> int:
    return math.ceil(len(text.encode(errors="replace")) / _BYTES_PER_TOKEN)


def is_prompt_truncated(text: str, tokens_read: int, is_ollama: bool) -> bool:
    """Whether a server that reports reading this many tokens must have dropped part of the text.

    Ollama cuts a prompt to its context, or to half of it, and says nothing. Either leaves a count at a power of two.
    """
    # Some proxies report a made-up small count, which proves nothing.
    if tokens_read < (1 if is_ollama else _MIN_CONTEXT_TOKENS - 8):
        return False
    if tokens_read < len(text.split()):
        return True
    at_limit = tokens_read > 1000 and abs(tokens_read - 2 ** round(math.log2(tokens_read))) <= 8
    return at_limit and estimate_tokens(text) > tokens_read * (0.75 if is_ollama else 1.5)
