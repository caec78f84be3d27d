"""Cost estimates, usage totals and the spending cap of a run."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from traceloupe.errors import InputError
from traceloupe.formatting import format_count
from traceloupe.llm.calls import Usage
from traceloupe.llm.failures import FatalError
from traceloupe.llm.prices import BATCH_FACTOR, CACHE_WRITE_FACTOR, LONG_CONTEXT_TOKENS, find_list_price
from traceloupe.llm.settings import ProviderSettings


def calculate_cost(usage: Usage, settings: ProviderSettings, model: str, is_batched: bool = False) -> float | None:
    """Return the cost of one call in US dollars, or None if `model` has no price."""
    if (price := settings.price(model)) is None:
        return None
    list_price = find_list_price(model)
    # An unknown server's discount for cached input is unknown, so the cap assumes none.
    read_factor = list_price.cache_read_factor if list_price else 0.1 if settings.provider == "anthropic" else 1
    billed_input = (
        usage.input_tokens
        + (read_factor - 1) * usage.cache_read_tokens
        + (CACHE_WRITE_FACTOR - 1) * usage.cache_write_tokens
    )
    cost = (billed_input * price.input + usage.output_tokens * price.output) / 1e6 * (BATCH_FACTOR if is_batched else 1)
    if list_price and model not in settings.prices and usage.input_tokens > LONG_CONTEXT_TOKENS:
        return cost * list_price.long_context_factor
    return cost


def format_dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${max(amount, 0.0001):.4f}".removesuffix("00")


@dataclass(frozen=True)
class UsageTotals:
    """Counts for a run, either estimated beforehand or measured."""

    calls: int = 0
    """The number of calls that are sent to the provider."""
    cached: int = 0
    usage: Usage = field(default_factory=Usage)
    cost: float | None = 0
    """US dollars. None when some model has no price."""

    def __add__(self, other: UsageTotals) -> UsageTotals:
        cost = None if self.cost is None or other.cost is None else self.cost + other.cost
        return UsageTotals(self.calls + other.calls, self.cached + other.cached, self.usage + other.usage, cost)

    def scale_by(self, factor: float) -> UsageTotals:
        """Return these totals multiplied by `factor`, to extrapolate from a sample of a run's calls."""
        usage = Usage(round(self.usage.input_tokens * factor), round(self.usage.output_tokens * factor))
        cached = round(self.cached * factor)
        return UsageTotals(
            round((self.calls + self.cached) * factor) - cached, cached, usage, self.cost and self.cost * factor
        )

    def __str__(self) -> str:
        parts = [format_count(self.calls, "call")]
        if self.cached:
            parts.append(f"{self.cached:,} from the cache")
        if self.usage.total:
            parts.append(f"{self.usage.total:,} tokens")
        if self.cost:
            parts.append(format_dollars(self.cost))
        return " · ".join(parts)


class CostTracker:
    """Totals the usage, and starts a call only if `max_cost` covers it and all calls in flight."""

    def __init__(self, settings: ProviderSettings, max_cost: float | None) -> None:
        if max_cost is not None and not max_cost >= 0:  # NaN too, which no spending would ever exceed
            raise InputError("The spending cap must be a number of dollars, 0 or more.")
        self.spent = UsageTotals()
        self.max_cost = max_cost
        self._settings = settings
        self._reserved_cost = 0.0
        self._reservation_count = 0
        self._max_output_tokens_seen = 0
        self._reservation_released = asyncio.Event()

    def record_usage(self, model: str, usage: Usage, is_batched: bool = False) -> None:
        self.spent += UsageTotals(1, 0, usage, calculate_cost(usage, self._settings, model, is_batched))
        self._max_output_tokens_seen = max(self._max_output_tokens_seen, usage.output_tokens)

    @asynccontextmanager
    async def reserve_budget(
        self, model: str, expected: Usage, max_output_tokens: int, is_batched: bool = False
    ) -> AsyncGenerator[None]:
        if self.max_cost is None:
            yield
            return
        if self._settings.price(model) is None:
            advice = "Enter its price in Settings or with --price, or run without a cap."
            raise FatalError("setup", f"A spending cap needs a price, and none is known for “{model}”. {advice}")

        def estimate_cost(output_tokens: int) -> float:
            usage = Usage(expected.input_tokens, min(output_tokens, max_output_tokens))
            return calculate_cost(usage, self._settings, model, is_batched) or 0

        # A concurrent call reserves the cost of its longest allowed answer. So concurrency drops near the cap, and only
        # the last call, which runs alone, can exceed it.
        worst_case_cost = estimate_cost(max_output_tokens)
        while (
            self._reservation_count and (self.spent.cost or 0) + self._reserved_cost + worst_case_cost > self.max_cost
        ):
            self._reservation_released.clear()
            await self._reservation_released.wait()
        spent = self.spent.cost or 0
        if spent + estimate_cost(self._max_output_tokens_seen or expected.output_tokens) > self.max_cost:
            raise FatalError(
                "cap",
                f"Stopped at the spending cap of {format_dollars(self.max_cost)}, with {format_dollars(spent)} spent. "
                "Raise the cap and run again to go on.",
            )
        self._reserved_cost += worst_case_cost
        self._reservation_count += 1
        try:
            yield
        finally:
            self._reserved_cost -= worst_case_cost
            self._reservation_count -= 1
            self._reservation_released.set()
