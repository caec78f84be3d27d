"""The vendors' list prices, in US dollars per million tokens."""

import re
from dataclasses import dataclass

CACHE_WRITE_FACTOR = 1.25
"""Both vendors bill a write to their prompt cache at this multiple of the input price."""
BATCH_FACTOR = 0.5
"""Both vendors bill all tokens of a batched request at this multiple."""
LONG_CONTEXT_TOKENS = 100_000


@dataclass(frozen=True)
class ListPrice:
    input: float
    output: float
    cache_read_factor: float = 0.1
    long_context_factor: float = 1
    """Multiplies both prices for a call with more than LONG_CONTEXT_TOKENS of input."""


_LIST_PRICES = {
    "claude-opus-5-6": ListPrice(4, 20, 0.05),
    "claude-opus-5-5": ListPrice(4, 20, 0.05),
    "claude-opus-5": ListPrice(5, 25),
    "claude-sonnet-5-6": ListPrice(2, 10, 0.05),
    "claude-sonnet-5-5": ListPrice(2, 10, 0.05),
    "claude-sonnet-5": ListPrice(2, 10),
    "claude-fable-5-2": ListPrice(8, 40, 0.025),
    "claude-fable-5-1": ListPrice(10, 50, 0.025),
    "claude-fable-5": ListPrice(10, 50),
    "claude-haiku-5-5": ListPrice(0.1, 0.5, long_context_factor=5),
    "claude-haiku-4-5": ListPrice(1, 5),
    "gpt-6.3-astra": ListPrice(8, 40),
    "gpt-6.2-sol": ListPrice(2, 10, 0.05),
    "gpt-6.1-terra": ListPrice(1, 5),
    "gpt-6-luna": ListPrice(0.1, 0.5),
    "text-embedding-3-small": ListPrice(0.02, 0),
}


_MIN_CACHED_TOKENS = {
    r"claude-(opus-5|sonnet-5-[56]|haiku-5|fable)": 512,
    r"claude-opus-4-7": 2048,
    r"claude-(opus-4-[56]|haiku-4-5)": 4096,
}


def get_min_cached_tokens(model: str) -> int:
    """Return the length of the shortest prefix that the vendor's prompt cache holds for `model`."""
    return next((count for pattern, count in _MIN_CACHED_TOKENS.items() if re.match(pattern, model)), 1024)


def find_list_price(model: str) -> ListPrice | None:
    """Match `model` exactly, apart from a snapshot date: prices within one model family differ by up to 10 times."""
    return _LIST_PRICES.get(re.sub(r"-\d{4}-?\d\d-?\d\d$", "", model))
